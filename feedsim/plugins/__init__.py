"""Choosing a class by its `kind`: built in, installed, or a user's own."""
