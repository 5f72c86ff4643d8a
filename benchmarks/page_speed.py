"""How long the live page takes to answer, in headless Chromium on the same machine.

pip install ".[test]" && python benchmarks/page_speed.py [SCENARIO]
"""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

from playwright.sync_api import Page, sync_playwright

REPEATS = 5


def timed(page: Page, act: Callable[[], object]) -> float:
    start = time.perf_counter()
    act()
    page.wait_for_selector("body[data-busy=false]")
    return time.perf_counter() - start


def lesson(page: Page, url: str) -> Iterator[tuple[str, float]]:
    def press(name: str) -> None:
        page.get_by_role("button", name=name, exact=True).click()

    yield "Opening the page", timed(page, partial(page.goto, url))
    yield "Step", timed(page, partial(press, "Step"))
    page.get_by_label("Speed").select_option(label="Fastest")
    while page.locator("#play").is_enabled():  # It pauses on the day of the switch.
        press("Play")
        page.get_by_role("button", name="Play", exact=True).wait_for()
        page.wait_for_selector("body[data-busy=false]")
    yield "Reset", timed(page, partial(press, "Reset"))
    yield "Undo, back to the last day", timed(page, partial(press, "Undo"))
    yield "Reloading on the last day", timed(page, page.reload)


def main(scenario: str = "death_spiral") -> None:
    command = [sys.executable, "-m", "feedsim", "serve", scenario, "--port", "0", "--no-browser"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        url = server.stdout.readline().split()[-1]
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            rounds = []
            for _ in range(REPEATS):
                with browser.new_page() as page:
                    page.set_default_timeout(600_000)
                    rounds.append(dict(lesson(page, url)))
    finally:
        server.terminate()
    for name in rounds[0]:
        print(f"{name:28}{statistics.median(each[name] for each in rounds):6.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
