"""`feedsim sweep`: run a grid of settings, and find the crossovers and the best setting."""
