"""Compare a scenario's policies over its seeds: `feedsim run` and `feedsim compare`."""
