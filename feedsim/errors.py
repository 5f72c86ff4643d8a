"""The errors that users see as a message instead of a traceback, and help with their wording."""

import difflib
from collections.abc import Iterable


class FeedsimError(Exception):
    """Something failed, and the message says what. The command exits with status 1."""


class InputError(FeedsimError):
    """A file or option is wrong, and the message says how to mend it. The exit status is 2."""


class PluginError(FeedsimError):
    """A plug-in raised or broke its contract. The message holds the plug-in's traceback."""


class Stopped(KeyboardInterrupt):
    """A signal has stopped the command.

    A plain KeyboardInterrupt that passes through `exec` ends Python by SIGINT even if it is caught.
    """

    is_heeded = False
    """Whether a study has caught it, and is finishing with the answer so far."""


def heed_interrupt(error: BaseException | None) -> bool:
    """Return whether an error is Ctrl-C, or was caused by it. If so, the caller must stop soon."""
    # Compiled code and plug-ins turn an interrupt into other errors.
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    if isinstance(error, Stopped):
        error.is_heeded = True
    return error is not None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest choice to a wrong word, or lists them all."""
    known = list(choices)
    if close := difflib.get_close_matches(word.lower(), known, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(known)}." if known else "Remove it."


def missing_extra(extra: str) -> str:
    """Return the words that follow a feature's name when its pip extra is not installed."""
    return f'needs the {extra} extra. In the feedsim folder, run: pip install ".[{extra}]"'


def printable(text: str) -> str:
    """Escape control characters, so that text from a user's file cannot steer the terminal."""
    return "".join(c if c.isprintable() or c in "\n\u00a0\u3000" else ascii(c)[1:-1] for c in text)
