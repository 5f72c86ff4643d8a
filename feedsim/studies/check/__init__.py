"""`feedsim check`: whether a scenario's policies keep the contract, and what a run will cost."""
