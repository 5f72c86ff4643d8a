"""`feedsim trace`: follow one item or one user through a run that is simulated again."""
