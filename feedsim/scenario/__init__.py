"""Scenarios: reading a TOML file into one validated, frozen object."""
