"""Pools, which set slots aside for items that the ranker would not show. Each has its own file."""
