"""Small lessons, and a server for them on loopback. The time limits only catch a hang."""

import asyncio
import json
import queue
import threading
from contextlib import contextmanager

from worlds import small

import feedsim
from feedsim.classroom import server
from feedsim.classroom.lab_presenter import LabPresenter
from feedsim.classroom.lesson import MenuEntry
from feedsim.classroom.protocol import Address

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
VARIANTS = {"this": "spiral", "that": "spiral.that"}
POOL = {"kind": "greedy", "pool": {"kind": "explore", "graduate_at": 30}}


def small_spiral(values=None):
    policies = {"greedy": POLICIES["greedy"], "pool": POOL, "healthy": POOL | {"switch_day": 0}}
    return small(SPIRAL | (values or {}), **policies, thompson=POLICIES["thompson"])


def small_cliff(values=None):
    """Return a spiral with a growth loop, whose first slider drags the rescue by `pool`."""
    key = "policies.pool.switch_day"
    world = {"growth": {}, "retention": {}, "users.signups_per_day": 20, key: 5}
    world |= {"creators": {"initial": 10, "joining_per_day": 2}}
    world |= {"lesson": {"question": "When?", "featured": ["pool", "healthy"]}}
    world |= {"sliders": [{"key": key, "label": "Day", "low": 1, "high": 8, "step": 1}]}
    return small_spiral(world | (values or {}))


@contextmanager
def serving(host="127.0.0.1"):
    """Yield the URL of a server that is set up for `host`, but listens on loopback alone."""
    menu = [
        MenuEntry("small", ODD_TEXT, small(WORLD, **POLICIES)),
        MenuEntry("levers", "Levers", feedsim.load("slot_machines"), game=True),
        MenuEntry("spiral", "Spiral", small_cliff(), axis="Kind", variants=VARIANTS),
        MenuEntry("spiral.that", "Spiral", small_spiral({"days": 7}), listed=False),
    ]
    sockets, ready = server.listen("127.0.0.1", 0), queue.Queue()

    def announce(url):
        ready.put((url, asyncio.get_running_loop()))

    stop = asyncio.Event()
    serve = server.serve({entry.key: entry for entry in menu}, sockets, host, announce, stop)
    thread = threading.Thread(target=asyncio.run, args=[serve], daemon=True)
    thread.start()
    url, loop = ready.get(timeout=PATIENCE_SECONDS)
    try:
        yield url
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join(PATIENCE_SECONDS)


def send(tab, action, **details):
    """Send a command as the page does, and return the state once the tab has caught up."""
    reply = tab.carry_out(json.dumps({"action": action, **details}))
    while (state := tab.state())["busy"]:
        reply |= tab.carry_out('{"action": "work"}')
    return state | reply


def caught_up(presenter):
    while presenter.busy:
        presenter.work()
    return presenter


def opened(scenario, address, shelf=None):
    """Return a lab's presenter that has caught up with an address."""
    presenter = LabPresenter(scenario, shelf)
    presenter.open(Address.parse(address))
    return caught_up(presenter)


def small_tab(values=None):
    slider = {"key": "items.per_day", "label": "Supply", "low": 0, "high": 40, "step": 5}
    policies = {name: POLICIES[name] for name in ("greedy", "thompson")}
    scenario = small({"sliders": [slider]} | (values or {}), **policies)
    return server.Tab(MenuEntry("small", "Small", scenario))
