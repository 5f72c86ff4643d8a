"""The panels of the loop and of the rescue's day, against the numbers of `feedsim run`."""

from collections import Counter

import polars as pl
import pytest
from live_page import caught_up, opened, small_cliff, small_spiral
from worlds import small

import feedsim
from feedsim.classroom.cliff import Outcome, cliff_state
from feedsim.classroom.loop import Comparison, allowing_for_drift, diagram, remedied_node
from feedsim.classroom.protocol import Command
from feedsim.classroom.runs import Run
from feedsim.classroom.truth import Seen


def obey(presenter, action, **details):
    presenter.obey(Command(action=action, **details))
    return caught_up(presenter).draw()


def loop_of(presenter):
    """Return the loop's nodes by key, and its arrows by their two ends."""
    layout, loop = presenter.layout(), presenter.draw()["loop"]
    nodes = dict(zip((node.key for node in layout["nodes"]), loop["nodes"], strict=True))
    return nodes, dict(zip((arrow[:2] for arrow in layout["arrows"]), loop["arrows"], strict=True))


def test_each_node_and_arrow_is_the_last_weeks_level_against_the_healthy_world(tmp_path):
    values = {"seeds": 1, "metrics.first_impressions": 20, "items.per_day": 30}
    scenario = small_cliff(values)
    results = feedsim.run(scenario, jobs=1, log=(path := tmp_path / "log.parquet"))
    presenter = opened(scenario, "day=9&watch=1")
    assert presenter.draw()["loop"]["heading"] == "pool against healthy, last 7 days, on seed 0"

    def levels(policy):
        week = results.daily.filter(pl.col("day") >= 2, policy=policy)
        items = results.items.filter(policy=policy)
        log = pl.read_parquet(path).filter(policy=policy)
        judged = clicked = risen = 0
        for midnight in range(3, 10):
            so_far = log.filter(pl.col("time_days") < midnight)
            age = midnight - pl.col("published_day")
            cohort = items.filter(age > 2, age <= 3, ~pl.col("starting"))
            judged += len(cohort)
            with_a_click = so_far.filter(pl.col("click").cast(bool))["item_id"]
            clicked += len(set(cohort["item"]) & set(with_a_click))
            won = Counter(so_far.filter(source="ranker")["item_id"])
            best = items.filter(pl.col("listed_day") < midnight).top_k(50, by="true_ctr")["item"]
            history = scenario.items.initial_impressions
            risen += sum(won[i] + history * (i < scenario.items.starting) >= 20 for i in best)
        metrics = "daily_active_users signups new_creators active_creators items_published"
        means = week.select(metrics.split()).mean().row(0)
        return [week["new_items_seen"].sum() / judged, clicked / judged, risen / 350, *means]

    nodes, arrows = loop_of(presenter)
    stated = 0
    worlds = map(levels, ("pool", "greedy", "healthy"))
    for shown, own, unrescued, healthy in zip(nodes.values(), *worlds, strict=True):
        assert shown["level"] in (f"{own:.0%}", f"{own:,.0f}")
        for text, level in (shown["gap"], own), (shown["other"], unrescued):
            if (gap := text.split()[-1]) != "≈":
                stated += 1
                assert gap.replace("−", "-") == f"{level / healthy - 1:+.0%}"
    assert 2 <= stated < 2 * len(nodes)

    week = results.daily.filter(pl.col("day") >= 2, policy="pool")
    start = results.daily.filter(pl.col("day") < 7, policy="healthy")
    for ends, flow in (("signups", "users"), "signups"), (("rank", "users"), "clicks"):
        assert arrows[ends]["weight"] == pytest.approx(week[flow].mean() / start[flow].mean())


@pytest.mark.parametrize(
    ("day", "pull", "stated"),
    [(14, 1, {"users", "creators"}), (84, 0.5, {"creators"}), (84, 1, set())],
)
def test_a_steady_gap_of_a_tenth_is_not_stated_once_luck_can_have_grown_so_large(day, pull, stated):
    def level(size):
        days = [{"daily_active_users": size, "active_creators": size}] * day
        return [Seen(Run(None, "", 0, None, days), truth=True)]

    scenario, comparison = (
        small_cliff({"growth.audience_pull": pull}),
        Comparison(*map(level, (9, 10))),
    )
    nodes = allowing_for_drift(diagram(scenario)[0], scenario, day)
    assert {node.key for node in nodes if comparison.gap(node, day)[1]} == stated


def test_without_growth_there_are_no_arrivals_and_a_missing_reference_is_asked_for():
    presenter = opened(small_spiral(), "day=4&worlds=0")
    nodes, arrows = loop_of(presenter)
    assert "signups" not in nodes and ("users", "creators") in arrows
    assert "Add healthy" in presenter.draw()["loop"]["heading"]


@pytest.mark.parametrize(("day", "cut_from"), [(4, 4), (9, 0)])
def test_the_switch_cuts_the_loop_and_the_uncut_worlds_stay_for_comparison(day, cut_from):
    def lines(layer):
        return [
            y.tolist() for y in presenter.charts[-2].plot.renderers[layer].data_source.data["y"]
        ]

    scenario = small_cliff()
    (presenter := opened(scenario, "day=9")).draw()
    uncut = lines(-1)
    presenter = opened(scenario, f"day={day}")
    obey(presenter, "slide", index=1, value=0)
    while not presenter.activity.finished:
        obey(presenter, "step")
    nodes, arrows = loop_of(presenter)
    assert [ends for ends, arrow in arrows.items() if arrow["cut"]] == [
        ("users", "signups"),
        ("users", "joiners"),
    ]
    assert nodes["users"]["other"].startswith("with the loop")
    assert [(c.day, c.value) for c in presenter.activity.scenario.changes] == [(cut_from, False)]
    assert lines(-2)[0] == uncut[0][max(cut_from - 1, 0) :] and lines(-1) != uncut

    obey(presenter, "slide", index=1, value=1)
    assert (lines(-1), lines(-2)) == (uncut, [])


def test_where_each_remedy_cuts_in():
    spiral = feedsim.load("death_spiral").policies
    content = small({"content": {}}, a={"kind": "greedy", "prior": "content"}).policies["a"]
    places = {
        name: remedied_node(policy, spiral["greedy"])
        for name, policy in {**spiral, "content": content}.items()
    }
    expected = {"explore_pool": "exposure", "epsilon_greedy": "exposure", "content": "data"}
    assert places.items() >= (expected | {"ucb": "rank", "freshness": "rank"}).items()


def test_a_dragged_rescue_is_played_to_its_end_on_each_seed_while_the_clock_stays():
    presenter = opened(small_cliff(), "day=1")
    for day in 7, 2:
        state = obey(presenter, "slide", index=0, value=day)
    assert (state["clock"], state["view"], state["offers_seeds"]) == ("Day 1 of 9", "cliff", True)
    assert state["cliff"]["heading"].startswith("On seed 0, ")
    early, late = obey(presenter, "more_seeds")["cliff"]["columns"]
    assert (early["day"], early["current"], late["day"]) == ("2", True, "7")

    scenario = small_cliff({"policies.pool.switch_day": 7, "seeds": 6})
    daily = feedsim.run(scenario.comparing(["greedy", "pool", "healthy"]), jobs=1).daily
    week = daily.filter(pl.col("day") >= 2).group_by("policy", "seed").mean().sort("seed")
    users, usual = (week.filter(policy=name)["daily_active_users"] for name in ("pool", "healthy"))
    assert late["dots"] == pytest.approx((users / usual).to_list())
    creators = daily.filter(day=6, policy="pool")["active_creators"].mean()
    ctr = daily.filter(pl.col("day") >= 7, policy="pool")["ctr"].mean()
    assert late["reasons"][:2] == [f"{creators:.0f}", f"{ctr:.1%}"]


@pytest.mark.parametrize(
    ("kept", "heading"),
    [
        ({7: [0.9], 14: [0.5]}, "On seed 3, day 14 still works. Try a later day."),
        ({7: [0.4], 14: [0.1]}, "On seed 3, day 7 is already too late. Try an earlier day."),
        ({7: [1], 21: [0.1]}, "On seed 3, day 7 works and day 21 is too late. Try a day between."),
        (
            {7: [1], 14: [0.1]},
            "On seed 3, it becomes too late between days 7 and 14. Other seeds may differ.",
        ),
        ({7: [1, 1], 14: [0, 0]}, "On all 2 seeds, it becomes too late between days 7 and 14."),
        ({7: [0.4], 14: [0.6]}, "From day 7 to 14, luck decides."),
        (
            {7: [1, 1], 14: [1, 0], 21: [0, 0]},
            "On all 2 seeds, day 7 works and day 21 is too late. On day 14, luck decides.",
        ),
        ({7: [1, 0], 14: [1], 21: []}, "On seed 3, day 14 still works. Try a later day."),
    ],
)
def test_the_last_day_is_claimed_only_for_the_seeds_that_were_run(kept, heading):
    outcomes = {day: [Outcome(share, 1, 1, 1) for share in each] for day, each in kept.items()}
    assert cliff_state(outcomes, seed=3, today=7, step=7)["heading"] == heading
