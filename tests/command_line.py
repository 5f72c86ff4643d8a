"""Running `feedsim`. Tests use the `cli` fixture, unless they need a process of its own.

`run_here` and `FeedsimProcess` take a line, which is split as a shell would split it, and then
any arguments to pass as they are.
"""

import io
import shlex
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from feedsim.cli.app import main

NEURAL_EXTRA = "jax", "jaxlib", "equinox", "optax"


class Finished(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def answer(self):
        """The output without the command that adds seeds, which is one line however long."""
        return self.out.partition("To add seeds to these runs:")[0]


def _words(line, arguments):
    if sys.platform == "win32":  # There a backslash is part of a path.
        line = line.replace("\\", "\\\\")
    return [*shlex.split(line), *map(str, arguments)]


def run_here(line, *arguments, stdout=None, stderr=None):
    """Run a command in this process. Its output is captured, unless a stream is given for it."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["feedsim", *_words(line, arguments)]),
        redirect_stdout(stdout or out),
        redirect_stderr(stderr or err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    return Finished(stop.value.code or 0, out.getvalue(), err.getvalue())


def hiding(modules):
    """Return a line of Python after which these modules cannot be imported."""
    return f"import sys; sys.modules.update(dict.fromkeys({modules!r}))\n"


class FeedsimProcess(subprocess.Popen):
    """A command in a new process, which cannot import the modules in `without`."""

    def __init__(self, line, *arguments, without=(), **options):
        start = "-m", "feedsim"
        if without:
            start = "-c", hiding(without) + "from feedsim.cli.app import main; main()"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        super().__init__([sys.executable, *start, *_words(line, arguments)], **pipes | options)

    def finish(self, timeout=None):
        out, err = self.communicate(timeout=timeout)
        return Finished(self.returncode, out, err)
