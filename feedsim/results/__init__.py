"""Saves any study's result to a folder, and opens it again unless it is damaged."""
