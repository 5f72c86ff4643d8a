"""Every policy of a scenario on every seed: `feedsim run` and `feedsim compare`."""
