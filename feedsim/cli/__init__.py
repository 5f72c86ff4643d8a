"""The `feedsim` program, and those of its commands that are no study."""
