"""A tab's commands and states without a browser, and who may connect."""

import gc
import http.client
import itertools
import math
import platform
import time
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
import pytest
from live_page import PATIENCE_SECONDS, POLICIES, send, serving, small_tab
from worlds import small

import feedsim
from feedsim.classroom import memory, server
from feedsim.classroom.lesson import MenuEntry
from feedsim.classroom.server import Tab
from feedsim.errors import InputError
from feedsim.scenario.loading import bundled


@pytest.mark.parametrize("name", bundled())
def test_every_bundled_scenario_opens_and_its_sliders_reach_both_ends(name):
    try:
        scenario = feedsim.load(name)
    except InputError as error:
        if "neural extra" not in str(error):
            raise
        pytest.skip("needs the neural extra")
    if scenario.warm_up:  # The tests that play each lesson run its whole warm-up.
        scenario = scenario.changed({"warm_up.days": 1})
    tab = Tab(MenuEntry(name, name, scenario))
    assert len(send(tab, "work")["cards"]) >= 2
    for slider in tab.presenter.activity.sliders:
        for value in slider.low, slider.high:
            tab.presenter.activity.slide(slider, value)
        tab.presenter.activity.restore()
    # Compiling a model for its first day would take longer than all the other tests.
    rankers = [ranker for policy in scenario.policies.values() for ranker in policy.rankers]
    if not any("neural" in ranker.part.__module__ for ranker in rankers):
        state = send(tab, "step")
        assert state["clock"].startswith("Day 1") and "error" not in state


def test_a_step_of_several_days_stops_for_the_rescue_and_when_time_is_up(monkeypatch):
    monkeypatch.setattr(server, "time", SimpleNamespace(monotonic=lambda: 0))
    tab, daily = small_tab({"switch_day": 3, "lesson.featured": ["greedy"]}), small_tab()
    clocks = [send(tab, "step", times=times)["clock"] for times in (2, 7, 7)]
    assert clocks == ["Day 2 of 6", "Day 3 of 6", "Day 6 of 6"]
    cards = [send(daily, "step")["cards"] for _ in range(6)]
    assert tab.state()["cards"][0] == cards[-1][0]

    server.time.monotonic = itertools.count(step=0.1).__next__
    assert send(small_tab(), "step", times=6)["clock"] == "Day 1 of 6"


@pytest.mark.parametrize(
    "command",
    [
        "not json",
        '{"action": "load", "path": "mine.toml"}',
        '{"action": "add", "index": "mine.py:Ranker"}',
        '{"action": "add", "index": 2}',
        '{"action": "add", "index": -1}',
        '{"action": "slide", "key": "users.initial", "value": 5}',
        '{"action": "slide", "index": 1, "value": 5}',
        '{"action": "slide", "value": 1e9}',
        '{"action": "slide", "value": NaN}',
        '{"action": "seed", "seed": -1}',
        '{"action": "seed", "seed": 1.5}',
        '{"action": "pull"}',
    ],
)
def test_a_command_out_of_bounds_is_refused(command):
    tab = small_tab()
    before = send(tab, "download")
    assert tab.carry_out(command)["error"]
    assert send(tab, "download") == before


def test_a_failing_plug_in_stops_the_run_until_a_reset(tmp_path):
    (tmp_path / "late.py").write_text(
        "import feedsim\n"
        "class Late(feedsim.Ranker):\n"
        "    def score(self, requests, items):\n"
        "        assert items.now_days < 1\n"
        "        return items.mean\n"
    )
    scenario = small(greedy=POLICIES["greedy"], late={"kind": f"{tmp_path / 'late.py'}:Late"})
    tab = Tab(MenuEntry("late", "Late", scenario))
    assert "error" not in send(tab, "step")
    for _ in range(2):
        state = send(tab, "step")
        assert "Policy late" in state["error"] and "cards" not in state
    state = send(tab, "reset")
    assert state["clock"] == "Day 0 of 6" and "error" not in state


def status_of(url, host, origin, path="/ws"):
    """Return the status of a loopback request that claims to go to `host` from `origin`."""
    port = urlsplit(url).port
    headers = {"Host": f"{host}:{port}", "Origin": origin.format(port=port)}
    if path == "/ws":
        headers |= {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers |= {"Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg=="}
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def test_open_to_the_network_it_accepts_the_pages_own_origin_and_no_other():
    with serving("0.0.0.0") as url:
        for name in "lab.example.edu", "192.0.2.7", "[2001:db8::7]", "localhost":
            assert status_of(url, name, f"http://{name}:{{port}}") == 101
        others = "http://a.b.example.com:{port}", "http://lab.example.edu:1", "null"
        for origin, path in itertools.product(others, ["/ws", "/autoload.js"]):
            assert status_of(url, "lab.example.edu", origin, path) == 403


def test_on_loopback_it_answers_to_no_name_that_another_site_could_own():
    with serving() as url:
        assert status_of(url, "localhost", "http://localhost:{port}") == 101
        assert status_of(url, "localhost", "http://localhost:1") == 403
        assert status_of(url, "lab.example.edu", "http://lab.example.edu:{port}") == 403


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is asked to release it")
def test_the_server_gives_freed_memory_back(monkeypatch):
    monkeypatch.setattr(server, "_RELEASE_MILLISECONDS", 10)
    with serving():
        world = [b"x" * 50_000 for _ in range(2_000)]
        world.append(world)
        _kept = world[:-1:20]  # These keep the heap from shrinking by itself.
        gc.collect(1)  # The world is now old, as a real one would be.
        held, deadline = psutil.Process().memory_info().rss, time.monotonic() + PATIENCE_SECONDS
        del world
        monkeypatch.setattr(memory, "_COLLECT_BYTES", -math.inf)
        while psutil.Process().memory_info().rss > held - 50e6:
            assert time.monotonic() < deadline
            time.sleep(0.01)
