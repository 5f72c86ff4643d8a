"""The failures that users are told about in words, without a traceback of feedsim's own."""

import difflib
from collections.abc import Iterable


class FeedsimError(Exception):
    """Something failed, and the message says what. Exit status 1."""


class InputError(FeedsimError):
    """A file or option is wrong, and the message says how to mend it. Exit status 2."""


class PluginError(FeedsimError):
    """A plug-in raised or broke its contract. The message holds its own traceback."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The likely fix for a word that is not one of the choices."""
    known = list(choices)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(known)}." if known else "Remove it."


def missing_extra(extra: str) -> str:
    """What to tell a user who asks for a feature whose packages are not installed."""
    return f'needs the {extra} extra. In the feedsim folder, run: pip install ".[{extra}]"'


def printable(text: str) -> str:
    """With control characters spelled out, so that a user's file cannot steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\u00a0\u3000" else ascii(c)[1:-1] for c in text)
