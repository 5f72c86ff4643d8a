"""The live page, on loopback. Every wait is for a condition; the limits only catch a hang."""

import asyncio
import json
import queue
import threading
from contextlib import contextmanager, suppress

import pytest
from worlds import small

import feedsim
from feedsim.classroom import server
from feedsim.classroom.menu import MenuEntry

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
SPIRAL = {"days": 9, "switch_day": 5, "creators": {"initial": 10}, "lesson": {"question": "Why?"}}
SPIRAL |= {"sliders": [{"key": "creators.react", "label": "Creators react"}]}
VARIANTS = {"this": "spiral", "that": "small"}
POOL = {"kind": "greedy", "pool": {"kind": "explore", "graduate_at": 30}}

PROJECTOR = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
both_sizes = pytest.mark.parametrize("screen", [PROJECTOR, PHONE], ids=["projector", "phone"])


def small_spiral(values=None):
    policies = {"greedy": POLICIES["greedy"], "pool": POOL, "healthy": POOL | {"switch_day": 0}}
    return small(SPIRAL | (values or {}), **policies, thompson=POLICIES["thompson"])


@contextmanager
def serving(host="127.0.0.1"):
    """Whatever host the server is told of, it listens on loopback alone."""
    menu = [
        MenuEntry("small", ODD_TEXT, small(WORLD, **POLICIES)),
        MenuEntry("levers", "Levers", feedsim.load("slot_machines"), game=True),
        MenuEntry("spiral", "Spiral", small_spiral(), axis="Kind", variants=VARIANTS),
    ]
    sockets, ready = server.listen("127.0.0.1", 0), queue.Queue()

    def announce(url):
        ready.put((url, asyncio.current_task()))

    def run():
        with suppress(asyncio.CancelledError):
            asyncio.run(server.serve({o.key: o for o in menu}, sockets, host, announce))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    url, task = ready.get(timeout=PATIENCE_SECONDS)
    try:
        yield url
    finally:
        task.get_loop().call_soon_threadsafe(task.cancel)
        thread.join(PATIENCE_SECONDS)


def send(tab, action, **details):
    reply = tab.carry_out(json.dumps({"action": action, **details}))
    while (state := tab.state())["busy"]:
        reply |= tab.carry_out('{"action": "work"}')
    return state | reply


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
