"""The figures of a plain run, one kind to a module."""
