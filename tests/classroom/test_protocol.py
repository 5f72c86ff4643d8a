"""An address brings a lesson back exactly, and holds nothing but bounded numbers."""

import random

import pytest
from live_page import send, small_cliff
from worlds import rich, small

import feedsim
from feedsim.classroom.lesson import MenuEntry
from feedsim.classroom.protocol import MOST_PULLS, NEXT_RUN, Address, Move, World
from feedsim.classroom.server import Tab

POLICIES = {
    "greedy": {"kind": "greedy"},
    "pool": {"kind": "greedy", "pool": {"kind": "explore", "graduate_at": 30}},
    "thompson": {"kind": "thompson"},
}
SLIDERS = [
    {"key": "policies.pool.pool.share", "label": "Share", "low": 0, "high": 0.6, "step": 0.1},
    {"key": "items.per_day", "label": "Supply", "low": 0, "high": 40, "step": 5},
    {"key": "feed.slots", "label": "Slots", "low": 1, "high": 8, "step": 1},
    {"key": "days", "label": "Days", "low": 5, "high": 8, "step": 1},
]


def lab(values=None, world=small):
    values = {"switch_day": 3, "sliders": SLIDERS} | (values or {})
    return MenuEntry("lab", "Lab", world(values, **POLICIES))


def cliff():
    return MenuEntry("cliff", "Cliff", small_cliff({"warm_up": {"days": 2, "policy": "healthy"}}))


def game():
    return MenuEntry("game", "Game", feedsim.load("slot_machines", {"requests": 150}), game=True)


def any_command(dice, tab):
    if tab.entry.game:
        common, rare = ["pull"] * 6, []
    else:
        common, rare = ["step"] * 9, ["rescue", "rescue", "totals", "view"]
    action = dice.choice([*common, *rare, "slide", "slide", "add", "close", "watch", "truth"])
    action = dice.choice(["reset", "restore", "seed"]) if dice.random() < 0.08 else action
    details = {
        "index": dice.randrange(3),
        "seed": dice.randrange(9),
        "checked": dice.random() < 0.5,
    }
    if action == "slide":
        index, slider = dice.choice(list(enumerate(tab.presenter.activity.sliders)))
        details |= {"index": index, "value": dice.uniform(slider.low, slider.high)}
    return {"action": action, "times": dice.randint(1, 20), **details}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "entry",
    [lab, lambda: lab({"warm_up": {"days": 2, "policy": "pool"}}, rich), cliff, game],
    ids=["small", "rich", "cliff", "game"],
)
def test_after_any_commands_the_address_gives_the_same_page_and_file(entry, seed):
    dice, tab = random.Random(seed), Tab(entry())
    for _ in range(4):
        for _ in range(8):
            send(tab, **any_command(dice, tab))
        page = send(tab, "download")
        # A new tab simulates every day again, and this one takes its runs from the shelf.
        for copy in Tab(tab.entry), tab:
            assert "error" not in send(copy, "open", address=page["address"])
            assert send(copy, "download") | {"prompt": ""} == page | {"prompt": ""}


def test_it_reads_what_it_writes():
    address = Address(
        seed=0,
        day=9,
        worlds=[World(0), World(3, 0, declared=False), World(12, 7)],
        sliders=[Move(0, 1e-07), Move(1, -2.0, 4), Move(2, 1e22, 0), Move(1, 0.1 + 0.2, NEXT_RUN)],
        pulls=[0, 0, 8, 1, 1, 1],
        tried=[84, 7],
        colours=[0, 3],
        more_seeds=1,
        truth=0,
    )
    assert Address.parse(str(address)) == address
    longest = Address(pulls=[pull % 2 for pull in range(MOST_PULLS)])
    assert Address.parse(str(longest)) == longest


@pytest.mark.parametrize(
    ("entry", "address", "cause"),
    [
        (lab, "users.initial=5", "is not a setting"),
        (lab, "worlds=0,mine.py:Ranker", "worlds cannot be read"),
        (lab, "seed=-1", "seed must be at least 0"),
        (lab, "seed=1000000000", "seed must be at most"),
        (lab, "seed=" + "9" * 5000, "seed cannot be read"),
        (lab, "day=7", "only 6 days"),
        (lab, "worlds=0,3", "no such choice"),
        (lab, "worlds=1,0", "baseline's world comes first"),
        (lab, "worlds=0,1,1", "already on the page"),
        (lab, "worlds=0,1r6", "before day 6"),
        (lab, "worlds=0,1r0,1r1,1r2,1r4,1r5", "at most 5"),
        (lab, "sliders=1:41", "from 0 to 40"),
        (lab, "sliders=1:1e999", "finite|from 0 to 40"),
        (lab, "sliders=4:1", "no such choice"),
        (lab, "sliders=1:5@99", "day"),
        (lab, "view=1", "no such choice"),
        (lab, "watch=4", "no such choice"),
        (lab, "tried=3", "No rescue can be dragged"),
        (cliff, "tried=0", "from 1 to 8"),
        (cliff, "tried=1,x", "tried cannot be read"),
        (game, "pulls=A151", "only 150 pulls"),
        (game, "pulls=A99999", "pulls cannot be read"),
        (game, "pulls=F", "only 5 machines"),
        (game, "worlds=1,1", "already playing"),
    ],
)
def test_a_bad_address_is_named_and_changes_nothing(entry, address, cause):
    tab = Tab(entry())
    send(tab, "pull" if tab.entry.game else "step")
    before = send(tab, "download")
    error = send(tab, "open", address=address)["error"]
    assert error.startswith("This link was not opened.")
    assert any(words in error for words in cause.split("|")), error
    assert send(tab, "download") == before


def test_a_link_from_other_settings_opens_and_says_so():
    address = send(Tab(lab()), "step")["address"]
    assert "error" not in send(Tab(lab({"seed": 4, "lesson": {}})), "open", address=address)
    state = send(Tab(lab({"users.initial": 99})), "open", address=address)
    assert "numbers may differ" in state["error"] and state["clock"] == "Day 1 of 6"
