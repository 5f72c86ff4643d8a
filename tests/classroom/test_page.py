"""The page in headless Chromium. Every wait is for a condition; the limits only catch a hang."""

import asyncio
import gc
import queue
import re
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from browser import chromium, needs_chromium
from playwright.sync_api import expect
from worlds import small

import feedsim
from feedsim.classroom import server
from feedsim.classroom.menu import MenuEntry
from feedsim.classroom.tab import Tab
from feedsim.report.numbers import number

pytestmark = needs_chromium

PATIENCE_SECONDS = 180
ODD_TEXT = "<b>冷启动</b> $$x$$ {{ 1 }} </script>"
WORLD = {
    "days": 7,
    "switch_day": 3,
    "metrics.headline": ["clicks", "ctr", "starved_share"],
    "lesson": {"question": ODD_TEXT, "predict": "Guess first.", "notice": "The answer."},
    "sliders": [
        {"key": "items.per_day", "label": "New items a day", "low": 0, "high": 40, "step": 5},
        {"key": "feed.slots", "label": "Slots", "low": 1, "high": 8, "step": 1},
    ],
}
POLICIES = {
    "greedy": {"kind": "greedy"},
    "thompson": {"kind": "thompson"},
    ODD_TEXT: {"kind": "ucb", "switch_day": 0},
}


@contextmanager
def serving():
    menu = [
        MenuEntry("small", ODD_TEXT, small(WORLD, **POLICIES)),
        MenuEntry("levers", "Levers", feedsim.load("slot_machines"), game=True),
    ]
    sockets, ready = server.listen("127.0.0.1", 0), queue.Queue()

    def announce(url):
        ready.put((url, asyncio.current_task()))

    def run():
        with suppress(asyncio.CancelledError):
            asyncio.run(server.serve({o.key: o for o in menu}, sockets, "127.0.0.1", announce))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    url, task = ready.get(timeout=PATIENCE_SECONDS)
    try:
        yield url
    finally:
        task.get_loop().call_soon_threadsafe(task.cancel)
        thread.join(PATIENCE_SECONDS)


@pytest.fixture(scope="module")
def url():
    with serving() as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    with chromium() as started:
        yield started


@pytest.fixture
def open_tab(browser, url):
    """Opens tabs, and afterwards checks that none logged an error or asked another host."""
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    context.set_default_timeout(1000 * PATIENCE_SECONDS)
    requested, errors = [], []
    context.on("request", lambda request: requested.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda line: line.type in ("error", "warning") and errors.append(line))

    def open_tab(query=""):
        page = context.new_page()
        page.on("websocket", lambda socket: requested.append(socket.url))
        page.goto(url + query)
        return settled(page)

    yield open_tab
    context.close()
    assert not errors
    own = url, url.replace("http", "ws"), f"blob:{url}", "data:"
    assert requested and [address for address in requested if not address.startswith(own)] == []


def settled(page):
    page.wait_for_selector("body[data-busy=false]")
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def numbers(page):
    return [card.locator("dd").all_inner_texts() for card in settled(page).locator(".card").all()]


def curves(page):
    """The first chart's lines as the browser holds them, the first world's first."""
    return settled(page).evaluate(
        """() => Bokeh.documents[0].get_model_by_name("curves_0").renderers.at(-1)
            .data_source.get_column("y").map((line) => [...line]).reverse()"""
    )


def test_play_rescue_slide_and_download(open_tab, tmp_path):
    page = open_tab()
    page.get_by_label("Speed").select_option(label="Fastest")
    press(page, "Play")
    expect(page.get_by_role("status")).to_contain_text("Choose a policy")
    expect(page.locator("#clock")).to_have_text("Day 3 of 7")

    page.get_by_label("Policy", exact=True).select_option("thompson")
    press(page, "Rescue now")
    expect(page.locator(".card .note")).to_have_text(
        ["not rescued", "from day 0", "rescue on day 3"]
    )
    page.get_by_label("New items a day").first.fill("30")
    press(page, "Play")
    expect(page.get_by_role("status")).to_contain_text("The run is over")
    with page.expect_download() as download:
        press(page, "Download")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)

    scenario = feedsim.load(path)
    assert [dict(change) for change in scenario.changes] == [
        {"day": 3, "key": "items.per_day", "value": 30}
    ]
    results = feedsim.run(scenario, jobs=1)
    runs = [results.daily.filter(policy=name) for name in ("greedy", ODD_TEXT, "thompson")]
    assert curves(page) == [run["clicks"].to_list() for run in runs]
    assert numbers(page) == [
        [
            number(run["clicks"][-1]),
            *(number(run[m][-1], "share") for m in ("ctr", "starved_share")),
        ]
        for run in runs
    ]
    page.get_by_label("Period").select_option(label="All days so far")
    assert [card[0] for card in numbers(page)] == [number(run["clicks"].sum()) for run in runs]


def test_the_page_fits_a_projector_and_text_stays_text(open_tab):
    page = open_tab()
    for place in "h1", ".question", ".card:last-child h2":
        expect(page.locator(place)).to_contain_text(ODD_TEXT)
    expect(page.get_by_text("The answer.")).to_be_hidden()
    expect(page.locator(".effect")).to_have_text(["live", "restarts"])
    expect(page.locator(".chart canvas:visible").first).to_be_visible()
    for part in page.locator(".chart, .card, button:visible, input, select").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    assert all(chart.bounding_box()["height"] > 130 for chart in page.locator(".chart").all())


def test_it_works_by_keyboard(open_tab):
    page = open_tab()
    keys, clock = page.keyboard, page.locator("#clock")

    def tab_to(selector):
        for _ in range(30):
            keys.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    keys.press("s")
    keys.press("r")
    expect(page.locator(".card .note").last).to_have_text("rescue on day 1")
    keys.press("t")
    expect(page.locator(".caption").first).to_contain_text("Never shown")
    tab_to("#slider-1")
    keys.press("ArrowLeft")
    expect(clock).to_have_text("Day 0 of 7")
    expect(page.locator("output").last).to_have_text("4")

    keys.press("p")
    expect(clock).not_to_have_text("Day 0 of 7")
    tab_to("#reset")
    keys.press("Enter")
    expect(settled(page).locator("#play")).to_have_text("Play")
    expect(clock).to_have_text("Day 0 of 7")

    tab_to("#pick")
    keys.press("Enter")
    tab_to("a[href$=levers]")
    keys.press("Enter")
    expect(clock).to_have_text("Pull 0 of 1,000")


def test_two_tabs_have_their_own_worlds_and_a_closed_one_is_freed(open_tab):
    def wait_for_tabs(count):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            gc.collect()
            tabs = sum(type(o) is Tab and o.entry.title == ODD_TEXT for o in gc.get_objects())
            if tabs == count:
                return
            assert time.monotonic() < deadline, f"{tabs} tabs are alive, not {count}"
            time.sleep(0.5)

    first, second = open_tab(), open_tab()
    press(first, "Step")
    shown = numbers(first)
    expect(second.locator("#clock")).to_have_text("Day 0 of 7")
    press(second, "Step")
    assert numbers(second) == shown
    second.get_by_label("Seed").fill("5")
    second.get_by_label("Seed").press("Enter")
    press(second, "Step")
    assert numbers(second) != shown == numbers(first)

    wait_for_tabs(2)
    second.close()
    wait_for_tabs(1)
    press(first, "Step")
    expect(first.locator("#clock")).to_have_text("Day 2 of 7")


def test_the_class_pulls_levers_and_posteriors_narrow(open_tab):
    def width_of_first_posterior():
        return settled(page).evaluate(
            """() => {
                const wall = Bokeh.documents[0].get_model_by_name("wall")
                const y = [...wall.renderers[1].data_source.get_column("y")[0]]
                const half = (Math.min(...y) + Math.max(...y)) / 2
                return y.filter((height) => height > half).length
            }"""
        )

    page = open_tab("?scenario=levers")
    page.locator(".lever").first.click()
    expect(page.get_by_role("status")).to_contain_text("Machine A")
    wide = width_of_first_posterior()
    page.get_by_label("Pulls a press").select_option("50")
    page.keyboard.press("1")
    page.keyboard.press("2")
    expect(page.locator("#clock")).to_have_text("Pull 101 of 1,000")
    assert width_of_first_posterior() < wide / 2
    expect(page.locator(".record").first).to_have_text(re.compile(r"won \d+ of 51"))

    expect(page.locator(".rate")).to_have_text(["pays ?"] * 5)
    page.get_by_label("Show the truth").check()
    rates = [f"pays {rate:.0%}" for rate in feedsim.load("slot_machines").items.ctr]
    assert sorted(settled(page).locator(".rate").all_inner_texts()) == sorted(rates)

    page.get_by_label("Speed").select_option(label="Slow")
    page.get_by_label("Pulls a press").select_option("1")
    press(page, "Play")
    expect(page.locator(".record").nth(1)).not_to_have_text(re.compile(r"of 50$"))
    press(page, "Pause")
    expect(settled(page).locator("#play")).to_have_text("Play")
