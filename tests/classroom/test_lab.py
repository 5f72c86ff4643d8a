"""The worlds behind a tab, and the promise that `feedsim run` repeats them."""

import itertools
import tomllib

import pytest
from worlds import rich, small

import feedsim
from feedsim.classroom.lab import Lab
from feedsim.classroom.lesson import lesson_warnings
from feedsim.errors import InputError

POLICIES = {
    "greedy": {"kind": "greedy"},
    "my.pool": {"kind": "greedy", "pool": {"kind": "explore", "graduate_at": 30}},
    "thompson": {"kind": "thompson"},
}
SLIDERS = [
    {"key": 'policies."my.pool".pool.share', "label": "Share", "low": 0, "high": 0.6, "step": 0.1},
    {"key": "items.per_day", "label": "Supply", "low": 0, "high": 40, "step": 5},
    {"key": "feed.slots", "label": "Slots", "low": 1, "high": 8, "step": 1},
    {"key": "users.signups_per_day", "label": "Sign-ups", "low": 0, "high": 50, "step": 5},
]
SHARE, SUPPLY, SLOTS, SIGNUPS = range(4)


def lab_of(values=None, world=small, **more):
    return Lab(world({"days": 8, "sliders": SLIDERS} | (values or {}), **POLICIES, **more))


def play(lab, days=0):
    for day in range(days + 1):
        if day:
            lab.step()
        while lab.busy:
            lab.work()
    return lab


def slide(lab, index, value):
    lab.slide(lab.sliders[index], value)


def assert_a_run_repeats(lab, folder):
    path = folder / "class.toml"
    path.write_text(lab.to_toml(), encoding="utf-8")
    results = feedsim.run(feedsim.load(path), jobs=1)
    assert list(results.summary["policies"]) == [lane.name for lane in lab.lanes]
    for lane in lab.lanes:
        world = lab.run_of(lane)
        days = results.daily.filter(policy=lane.name).select(results.metrics).to_dicts()
        shown = [{name: day[name] for name in results.metrics} for day in world.daily]
        assert len(shown) == lab.day > 0
        assert shown == days[: lab.day]
    if lab.finished:
        whole = feedsim.run(feedsim.load(path, {"switch_day": 0}), jobs=1)
        for lane, name in itertools.product(lab.lanes, whole.metrics):
            assert lane.run.totals[-1][name] == whole.estimate(lane.name, name)["mean"]


@pytest.mark.parametrize("world", [small, rich])
def test_a_run_repeats_rescues_and_slider_moves(world, tmp_path):
    lab = lab_of({"switch_day": 5}, world)
    lab.reseed(7)
    slide(lab, SLOTS, 4)
    slide(play(lab, 2), SUPPLY, 30)
    lab.rescue("my.pool")
    slide(play(lab, 1), SHARE, 0.5)
    play(lab, 1).rescue("my.pool")
    lab.add("thompson")
    slide(play(lab, 2), SHARE, 0.2)
    play(lab, 2)

    starts = [(lane.name, lane.start_day) for lane in lab.lanes]
    assert starts == [("greedy", 0), ("my.pool", 2), ("my.pool_2", 4), ("thompson", 5)]
    assert len({lane.run.totals[-1]["clicks"] for lane in lab.lanes}) == 4
    assert "[[changes]]" in lab.to_toml()
    assert tomllib.loads(lab.to_toml())["switch_day"] == 2
    assert_a_run_repeats(lab, tmp_path)


def test_a_run_repeats_controls_that_came_faster_than_the_work(tmp_path):
    lab = lab_of({"switch_day": 6})
    for day in range(7):
        lab.step()
        if day in (1, 4):
            lab.rescue("thompson")
            slide(lab, SUPPLY, 5 * day)
        if day % 2:
            lab.work()
    assert_a_run_repeats(play(lab), tmp_path)


def test_a_learner_that_was_not_waiting_replays_to_the_same_numbers(tmp_path):
    lab = play(lab_of({"switch_day": 6}, rich, linear={"kind": "linucb"}), 3)
    assert "linear" not in lab.lanes[0].run.simulation.policies
    lab.rescue("linear")
    assert_a_run_repeats(play(lab, 2), tmp_path)


def test_a_run_repeats_the_first_sign_ups(tmp_path):
    lab = play(lab_of(), 3)
    slide(lab, SIGNUPS, 40)
    play(lab, 5)
    assert lab.lanes[0].run.daily[-1]["signups"] > 0
    assert_a_run_repeats(lab, tmp_path)


def test_a_run_that_ends_by_requests_takes_live_moves_but_no_rescue(tmp_path):
    lab = play(lab_of({"days": None, "requests": 1_000}), 1)
    slide(lab, SHARE, 0.5)
    with pytest.raises(InputError, match="ends by requests"):
        lab.rescue("thompson")
    play(lab, 10)
    assert lab.finished
    assert lab.lanes[0].run.totals[-1]["requests"] == 1_000
    assert_a_run_repeats(lab, tmp_path)


def test_a_rescue_shares_the_past_and_leaves_the_baseline_alone():
    lab, untouched = play(lab_of(), 4), play(lab_of(), 8)
    lab.rescue("thompson")
    baseline, *_, rescued = (lane.run for lane in play(lab, 4).lanes)
    assert baseline.daily == untouched.lanes[0].run.daily
    assert rescued.daily[:4] == baseline.daily[:4]
    assert rescued.daily[-1]["starved_share"] < baseline.daily[-1]["starved_share"]


def test_a_live_slider_acts_from_today_and_another_restarts():
    lab = play(lab_of(), 3)
    slide(lab, SUPPLY, 0)
    published = [day["items_published"] for day in play(lab, 2).lanes[0].run.daily]
    assert all(published[:3]) and published[3:] == [0, 0]

    slide(lab, SLOTS, 2)
    assert lab.day == 0
    first = play(lab, 1).lanes[0].run.daily[0]
    assert first["impressions"] == 2 * first["requests"]

    lab.restore()
    assert play(lab, 1).lanes[0].run.daily == play(lab_of(), 1).lanes[0].run.daily


@pytest.mark.parametrize(
    "restart", [lambda lab: lab.reseed(9), Lab.reset, lambda lab: slide(lab, SLOTS, 2)]
)
def test_a_move_stays_on_its_day_through_a_restart(restart):
    slide(lab := play(lab_of(), 3), SUPPLY, 0)
    restart(lab)
    assert (lab.slider_values()[SUPPLY], lab.moves_of(lab.sliders[SUPPLY])) == (10, {3: 0})
    published = [day["items_published"] for day in play(lab, 5).lanes[0].run.daily]
    assert all(published[:3]) and published[3:] == [0, 0]


def test_a_dragged_rescue_replays_only_its_own_world(tmp_path):
    key = "policies.thompson.switch_day"
    day = {"key": key, "label": "Day", "low": 1, "high": 7, "step": 1}
    lab = play(lab_of({key: 5, "sliders": [SLIDERS[SUPPLY], day]}), 1)
    slide(lab, 0, 30)
    baseline = play(lab, 5).lanes[0].run
    slide(lab, 1, 2)
    assert (lab.day, line_up(lab)[-1]) == (6, ("thompson", 2)) and lab.lanes[0].run is baseline
    assert_a_run_repeats(play(lab), tmp_path)

    lab.rescue("thompson")
    before = lab.address()
    with pytest.raises(InputError, match="already on the page"):
        slide(lab, 1, 6)
    assert lab.address() == before


def test_a_slider_follows_the_files_own_changes():
    lab = lab_of({"changes": [{"day": 2, "key": "items.per_day", "value": 35}]})
    assert [play(lab, 1).slider_values()[SUPPLY] for _ in range(2)] == [10, 35]


def test_the_page_waits_for_the_class_on_the_files_switch_day():
    reference = {"kind": "thompson", "switch_day": 0}
    lab = lab_of({"switch_day": 2}, healthy=reference)
    assert [lane.name for lane in lab.lanes] == ["greedy", "healthy"]
    assert [play(lab, 1).awaits_rescue for _ in range(3)] == [False, True, False]


def test_a_lesson_can_say_which_policies_open():
    lab = lab_of({"lesson.featured": ["thompson", "thomson"]})
    assert [lane.name for lane in lab.lanes] == ["greedy", "thompson"]
    (notice,) = lesson_warnings(lab.scenario)
    assert "Did you mean thompson?" in notice


def test_what_is_refused_changes_nothing():
    lab = play(lab_of({"policies.thompson.candidates": {"kind": "greedy", "count": 5}}), 2)
    lab.rescue("thompson")
    lab.rescue("my.pool")
    before = play(lab, 1).to_toml()
    for refused, reason in [
        (lambda: slide(lab, SUPPLY, 41), "from 0 to 40"),
        (lambda: slide(lab, SLOTS, 8), "cannot fill a slate"),
        (lambda: lab.rescue("greedy"), "Choose another"),
        (lambda: lab.rescue("thompson"), "holds 5 worlds"),
        (lambda: lab.add("thompson"), "already on the page"),
        (lambda: lab.close(0), "beside the baseline"),
    ]:
        with pytest.raises(InputError, match=reason):
            refused()
    assert (lab.day, lab.to_toml()) == (3, before)


def test_a_closed_world_takes_its_changes_and_sliders_out_of_the_file(tmp_path):
    lab = play(lab_of(), 1)
    slide(lab, SHARE, 0.3)
    lab.close([lane.name for lane in lab.lanes].index("my.pool"))
    tables = tomllib.loads(play(lab, 1).to_toml())
    assert "changes" not in tables and len(tables["sliders"]) == len(SLIDERS) - 1
    assert_a_run_repeats(lab, tmp_path)


def line_up(lab):
    return [(lane.name, lane.start_day) for lane in lab.lanes]


def test_reset_gives_back_the_line_up_of_day_0():
    lab = lab_of({"switch_day": 5, "lesson.featured": ["my.pool"]})
    lab.rescue("thompson")
    opening = line_up(lab)
    assert opening == [("greedy", 0), ("my.pool", 5), ("thompson", 0)]
    play(lab, 2).rescue("my.pool")
    lab.rescue("thompson")
    assert line_up(lab) == [("greedy", 0), ("my.pool", 2), ("thompson", 0), ("thompson_2", 2)]
    lab.reset()
    assert line_up(lab) == opening


def test_another_seed_or_setting_repeats_the_rescues(tmp_path):
    lab = play(lab_of(), 3)
    lab.rescue("thompson")
    before = line_up(play(lab, 5))
    lab.reseed(4)
    slide(lab, SLOTS, 2)
    assert (lab.day, line_up(lab)) == (0, before)
    assert_a_run_repeats(play(lab, 8), tmp_path)


@pytest.mark.parametrize("length", [{}, {"days": None, "requests": 1_000}])
def test_a_live_slider_after_the_last_day_waits_for_a_reset(length):
    lab = play(lab_of(length), 8)
    before = lab.day, lab.to_toml(), [lane.run.totals for lane in lab.lanes]
    slide(lab, SIGNUPS, 40)
    assert (play(lab).day, lab.to_toml(), [lane.run.totals for lane in lab.lanes]) == before
    assert lab.slider_values()[SIGNUPS] == 40
    lab.reset()
    assert play(lab, 1).lanes[0].run.daily[0]["signups"] > 0
