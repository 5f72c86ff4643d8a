"""Every policy at its best, compared on seeds that had no say in tuning it: `feedsim tune`."""
