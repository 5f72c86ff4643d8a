"""Fitting a scenario to a real feed's log. `study` lists the stages, and is the place to start."""
