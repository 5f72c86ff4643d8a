"""Small lessons, and a server for them on loopback. The time limits only catch a hang."""

import asyncio
import json
import queue
import threading
from contextlib import contextmanager, suppress

from worlds import small

import feedsim
from feedsim.classroom import server
from feedsim.classroom.lesson import MenuEntry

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


def small_spiral(values=None):
    policies = {"greedy": POLICIES["greedy"], "pool": POOL, "healthy": POOL | {"switch_day": 0}}
    return small(SPIRAL | (values or {}), **policies, thompson=POLICIES["thompson"])


@contextmanager
def serving(host="127.0.0.1"):
    """Yield the URL of a server that is set up for `host`, but listens on loopback alone."""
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
    """Send a command as the page does, and return the state once the tab has caught up."""
    reply = tab.carry_out(json.dumps({"action": action, **details}))
    while (state := tab.state())["busy"]:
        reply |= tab.carry_out('{"action": "work"}')
    return state | reply


def small_tab(values=None):
    slider = {"key": "items.per_day", "label": "Supply", "low": 0, "high": 40, "step": 5}
    policies = {name: POLICIES[name] for name in ("greedy", "thompson")}
    scenario = small({"sliders": [slider]} | (values or {}), **policies)
    return server.Tab(MenuEntry("small", "Small", scenario))
