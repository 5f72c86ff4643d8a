"""The `feedsim serve` command. `--help` imports this module, so slow imports wait for a call."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from feedsim.api import InputError, missing_extra
from feedsim.api.commands import ScenarioName, Set, load_scenario


def serve(
    scenario: ScenarioName = "death_spiral",
    assignments: Set = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 5006,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="0.0.0.0 lets anyone on your network in.")
    ] = "127.0.0.1",
    browser: Annotated[
        bool | None,
        typer.Option(
            "--browser/--no-browser",
            help="Open the page in your browser. Default: when run from a desktop's terminal.",
        ),
    ] = None,
) -> None:
    """Open the live classroom page."""
    import asyncio
    import importlib.util
    import logging
    import socket
    import threading
    import webbrowser

    if importlib.util.find_spec("bokeh") is None:
        raise InputError(f"`feedsim serve` {missing_extra('classroom')}")
    if not host.strip():
        raise InputError("--host is empty. Leave it out, or give an address such as 127.0.0.1.")
    loaded = load_scenario(scenario, assignments)

    from feedsim.api.reports import say, say_path
    from feedsim.api.simulation import Simulation
    from feedsim.classroom import lesson, server

    sockets = server.listen(host, port)
    say("Warming up. The first time, this takes up to a minute.", "quiet", stderr=True)
    for warning in lesson.lesson_warnings(loaded):
        say(warning, stderr=True)
    menu = lesson.scenario_menu(loaded)
    for policy in loaded.policies:  # This compiles the kernels, so that the class does not wait.
        Simulation(loaded, loaded.seed, policy).advance(1)

    def announce(url: str) -> None:
        say_path("The live page is at", url)
        if not server.is_loopback(sockets):
            say("Anyone who can reach this computer can open it: there is no password.")
            if "//localhost:" in url:
                named = url.replace("localhost", socket.gethostname().lower())
                say(f"A link for students needs this computer's address or name, as in {named}")
        say("Press Ctrl-C to stop.", "quiet")
        if _at_a_desktop() if browser is None else browser:
            # With some browsers the call returns only when they close.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    stop = asyncio.Event()
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        with _signals_postponed(lambda: loop.call_soon_threadsafe(stop.set)):
            runner.run(server.serve(menu, sockets, host, announce, stop))
            # Closing the loop cancels the answers under way, which Tornado would log as errors.
            logging.disable()


@contextmanager
def _signals_postponed(on_signal: Callable[[], object]) -> Iterator[None]:
    """Call a function when a signal asks the program to stop, and let that signal act afterwards.

    An interrupt that is raised in the middle of a tab's answer would be logged with its traceback.
    """
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)
        on_signal()

    # The program has given a handler to each signal that should stop it, and to no other.
    heeded = [number for number in signal.Signals if callable(signal.getsignal(number))]
    before = {number: signal.signal(number, note) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])


def _at_a_desktop() -> bool:
    """Return whether a browser would open in a window, and not take over the terminal."""
    has_screen = sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ))
    return has_screen and sys.stdout.isatty()
