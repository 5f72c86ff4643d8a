"""The `feedsim` command line: the program, the core's commands and their shared options."""
