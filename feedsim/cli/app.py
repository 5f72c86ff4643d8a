"""The `feedsim` program: it starts a command, and turns errors and signals into exit statuses."""

import atexit
import errno
import gc
import io
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from feedsim.cli import commands
from feedsim.cli.options import with_groups_expanded
from feedsim.errors import FeedsimError, InputError, Stopped, printable
from feedsim.registry import COMMANDS
from feedsim.streams import ForgivingStream
from feedsim.version import __version__

GRACE_SECONDS = 5.0
"""The time allowed for tidying up after a signal, before the signal is raised again."""
_RETRY_SECONDS = 0.05
_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]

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
    app.command(_command.__name__.removesuffix("_"))(with_groups_expanded(_command))


def main() -> None:
    """Run the command that `sys.argv` names, and exit with its status."""
    # Runs are the unit of parallel work. Set before NumPy loads, this also spares starting threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing and drawing make millions of lasting objects, and at exit none needs collecting.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8")
    with _forgiving_streams(), stoppable():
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


@contextmanager
def _forgiving_streams() -> Iterator[None]:
    """Let a command finish and save its results even if its output cannot be written."""
    before = sys.stdout, sys.stderr
    sys.stdout, sys.stderr = out, err = [stream and ForgivingStream(stream) for stream in before]
    try:
        yield
    finally:
        try:
            for stream in filter(None, (out, err)):
                stream.flush()
            # A closed pipe is no error, but a cut-off file must not be taken for a whole one.
            if out and out.failure and not isinstance(out.failure, ConnectionError):
                _fail(f"The output could not be written: {out.failure.strerror}.", 1)
        finally:
            sys.stdout, sys.stderr = before


@contextmanager
def stoppable() -> Iterator[None]:
    """Make Ctrl-C, `kill` and a hang-up raise KeyboardInterrupt, and exit with 128 + signal."""
    received: list[int] = []
    timer: threading.Timer | None = None
    tidying = False

    def stop(number: int, _: object) -> None:
        nonlocal tidying
        if tidying:
            return  # `timeout` and a closing terminal each send their signal twice.
        received.append(number)
        tidying = True
        interrupt = Stopped()
        repeat_after(GRACE_SECONDS, interrupt)
        raise interrupt

    def repeat_after(seconds: float, interrupt: Stopped) -> None:
        nonlocal timer
        if timer:
            timer.cancel()
        timer = threading.Timer(seconds, stop_again, [interrupt])
        timer.start()

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        # Python prints and drops an exception that is raised in a finaliser or a callback from C.
        if isinstance(dropped.exc_value, Stopped):
            repeat_after(_RETRY_SECONDS, dropped.exc_value)
        else:
            print_dropped(dropped)

    def stop_again(interrupt: Stopped) -> None:
        nonlocal tidying
        tidying = False
        if not interrupt.is_heeded:
            signal.raise_signal(received[0])

    # A signal that `nohup` or a shell's `&` has set to be ignored stays ignored.
    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in heeded}
    print_dropped, sys.unraisablehook = sys.unraisablehook, on_dropped
    try:
        yield
    finally:
        tidying, sys.unraisablehook = True, print_dropped
        if timer:
            timer.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            # This replaces any exception, since compiled code turns an interrupt into other errors.
            sys.exit(128 + received[0])
