"""A scenario fitted to a real feed."""
