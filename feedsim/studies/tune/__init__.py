"""Tune every policy, then compare them on seeds that played no part in it: `feedsim tune`."""
