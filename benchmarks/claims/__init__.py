"""What each bundled lesson says, as code. `benchmarks/lessons.py` and tests/scenarios run it."""

from claims import bandits, items, neural, personal, spiral, users  # noqa: F401
from claims.evidence import CLAIMS, Runs

__all__ = ["CLAIMS", "Runs"]
