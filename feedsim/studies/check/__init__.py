"""Whether a scenario's policies keep the contract, and what a run will cost: `feedsim check`."""
