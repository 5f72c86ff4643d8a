"""The `feedsim` command: its subcommands, and its failures as exit statuses."""

import atexit
import errno
import gc
import io
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from feedsim.cli import commands
from feedsim.cli.options import with_groups_spread
from feedsim.cli.stopping import stoppable
from feedsim.errors import FeedsimError, InputError, printable
from feedsim.registry import COMMANDS
from feedsim.streams import Forgiving
from feedsim.version import __version__

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"feedsim {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Simulate a recommendation feed, and compare policies. Try: feedsim run death_spiral"""


for _command in *map(pkgutil.resolve_name, COMMANDS), commands.report, commands.new, commands.list_:
    app.command(_command.__name__.removesuffix("_"))(with_groups_spread(_command))


def main() -> None:
    # Runs are the unit of parallel work. Set before NumPy loads, this also spares starting threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and drawing make millions of lasting objects, and at exit none needs collecting.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    with _forgiving_streams(), stoppable():
        _run()


@contextmanager
def _forgiving_streams() -> Iterator[None]:
    """A command saves all that it would, whatever becomes of its output."""
    before = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = out, err = [stream and Forgiving(stream) for stream in before]
    try:
        yield
    finally:
        try:
            for stream in filter(None, (out, err)):
                stream.flush()
            # A reader that has left wanted no more, but a cut-off file must not pass for whole.
            if out and out.failure and not isinstance(out.failure, ConnectionError):
                _fail(f"The output could not be written: {out.failure.strerror}.", 1)
        finally:
            sys.stdout, sys.stderr = before


def _run() -> None:
    try:
        app(prog_name="feedsim")
    except FeedsimError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except MemoryError:
        _fail("Out of memory. Try --jobs 1, or a smaller world.", 1)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        _fail(f"{error}.{' Free some space, or name another --out.' if full else ''}", 1)


def _fail(message: str, status: int) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
