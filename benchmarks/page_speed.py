"""How long the live page takes to answer in each lesson, in headless Chromium on the same machine.

pip install ".[test]" && python benchmarks/page_speed.py [SCENARIO ...]

Each cell gives the wait in seconds, and in brackets the server's processor time, which a loaded
machine disturbs far less. Every lesson is played once, since a second play would reuse its runs.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

import psutil
from playwright.sync_api import Page, sync_playwright

from feedsim.scenario.loading import bundled

COLUMNS = "Open", "Step", "Play to end", "Reset", "Undo", "Reload", "Drag a rescue"


def actions(page: Page, url: str) -> Iterator[Callable[[], object]]:
    """Yield what a teacher does, in the order of `COLUMNS`."""

    def press(name: str) -> None:
        page.get_by_role("button", name=name, exact=True).click()

    def play() -> None:
        page.get_by_label("Speed").select_option(label="Fastest")
        while page.locator("#play").is_enabled():  # It pauses on the day of the switch.
            press("Play")
            page.get_by_role("button", name="Play", exact=True).wait_for()
            page.wait_for_selector("body[data-busy=false]")

    yield from (partial(page.goto, url), partial(press, "Step"), play)
    yield from (partial(press, "Reset"), partial(press, "Undo"), page.reload)
    if (rescue := page.get_by_label("Day of the rescue")).count():
        yield partial(rescue.fill, "42")


def timed(page: Page, server: psutil.Process, act: Callable[[], object]) -> str:
    start, used = time.perf_counter(), sum(server.cpu_times()[:2])
    act()
    page.wait_for_selector("body[data-busy=false]")
    return f"{time.perf_counter() - start:.1f} ({sum(server.cpu_times()[:2]) - used:.1f})"


def main(lessons: list[str]) -> None:
    command = [sys.executable, "-m", "feedsim", "serve", "--port", "0", "--no-browser"]
    server = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        url = server.stdout.readline().split()[-1]
        print(" " * 22 + "".join(f"{column:>15}" for column in COLUMNS))
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            context = browser.new_context()
            context.set_default_timeout(1_200_000)
            for name in lessons:
                key = f"{name}.watch" if name == "slot_machines" else name
                with context.new_page() as page:
                    acts = actions(page, f"{url}?scenario={key}")
                    cells = "".join(f"{timed(page, server, act):>15}" for act in acts)
                print(f"{name:22}{cells}", flush=True)
    finally:
        server.terminate()


if __name__ == "__main__":
    main(sys.argv[1:] or list(bundled()))
