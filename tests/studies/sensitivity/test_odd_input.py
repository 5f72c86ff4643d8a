"""`feedsim sensitivity` on odd ranges, objectives and logs, and other studies of a fitted world."""

import json
from pathlib import Path

import pytest

import feedsim

WORLD = """
days = 3
items = { initial = 60, per_day = 10, ctr = { mean = 0.1, spread = 0.7 } }
users = { initial = 200 }
feed = { slots = 3, refresh_minutes = 720 }
policies.greedy.kind = "greedy"
policies.thompson.kind = "thompson"

[uncertain]
"items.ctr.spread" = "0.5..1.2"
"policies.greedy" = [{ kind = "greedy", memory_days = "1..3" }, { kind = "greedy" }]
"""
FITTED = "--set log.window={start=1,days=2}"
COMMAND = "sensitivity world.toml --jobs 1 --worlds 4 --seeds 1 --no-plots"


@pytest.fixture(autouse=True)
def world(in_an_empty_folder):
    Path("world.toml").write_text(WORLD)


def told(cli, *options):
    _, output, errors = cli(COMMAND, *(word for each in options for word in each.split(" ")))
    return " ".join((output + errors).split())


def values(cli, options):
    summary = json.loads(cli(f"{COMMAND} --json", *options.split()).out)
    return [world["values"] for world in summary["worlds"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--range items.ctr.spread=0.1...2", "three dots"),
        ("--range items.ctr.sprad=off", "Did you mean items.ctr.spread"),
        ('--range policies.thompson=off,{kind="random"}', "compared in every world"),
        ('--range policies.greedy=off,{kind="random"}', "compared in every world"),
        ("--range policies.thomson.kind=greedy,random", "Did you mean thompson"),
        ("--range policies.thompson.kind=oracle,random", "an oracle in every world"),
        ("--set policies.thompson.kind=oracle", "Oracles and references do not count"),
        ("--set policies.o.kind=oracle", "o reads the truth"),
        (f"{FITTED} --set log.allowed.ctr=[0.9,0.1]", "the lower one first"),
        (f"{FITTED} --set log.allowed.ctr=[-1,1]", "from 0 up"),
        (f"{FITTED} --set log.allowed.week_ctr=[0,9]", "4 could have made your log"),
        (FITTED, "4 worlds within the ranges"),
        ("--range days=3..5", "over each world's own period"),
        ("--range items.ctr.mean=0.2..0.6 --range items.ctr.spread=0.3..2", "their values clash"),
        ("--limit ctr>90%", "no policy meets the limits. The best rival, thompson,"),
        (
            "--set policies.thompson.pool={graduate_at=5} --minimize pool_load",
            "the baseline has no pool_load",
        ),
    ],
)
def test_odd_input_is_explained(cli, options, message):
    assert message in told(cli, options)


def test_set_fixes_a_value_inside_drawn_tables_and_a_table_around_a_range(cli):
    worlds = values(cli, "--set policies.greedy.memory_days=7 --set items.ctr={mean=0.1}")
    assert {world["policies.greedy.memory_days"] for world in worlds} == {7}
    assert not any("items.ctr.spread" in world for world in worlds)


def test_range_takes_tables_with_ranges_and_a_keys_own_range_comes_first(cli):
    worlds = values(cli, '--range items.ctr={mean="0.1..0.2",spread="0.1..0.2"},{mean=0.05}')
    assert min(world["items.ctr.spread"] for world in worlds) >= 0.5
    assert any(0.1 <= world.get("items.ctr.mean", 0) <= 0.2 for world in worlds)


def test_a_list_that_begins_with_zero_cannot_be_scaled():
    scenario = feedsim.load("world.toml", {"items": {"ctr": [0.0, 0.1], "per_day": 0}})
    with pytest.raises(feedsim.InputError, match="no size to scale"):
        feedsim.sensitivity(scenario.changed({"uncertain": {"items.ctr": "0.1..0.2"}}))


@pytest.mark.parametrize("vary", ["items.ctr.spread=0.4,1", "policies.thompson.memory_days=1,2"])
def test_a_sweep_without_an_objective_says_that_its_worlds_are_only_fitted(cli, vary):
    line = f"sweep world.toml --jobs 1 --seeds 2 --no-plots --vary {vary}"
    output = " ".join(cli(line, *FITTED.split()).out.split())
    assert "Not yet known for your feed" in output
    assert "feedsim sensitivity" in output


def test_figures_of_gains_say_that_their_worlds_are_only_fitted():
    scenario = feedsim.load("world.toml", {"seeds": 2, "log.window": {"start": 1, "days": 2}})
    pictures = dict(picture[:2] for picture in feedsim.run(scenario, jobs=1).report().pictures())
    assert "fitted world" in pictures["payback"].notes
    grid = scenario.changed({"sweep.vary": {"items.ctr.spread": [0.4, 1]}})
    for picture in feedsim.run_sweep(grid, jobs=1).report().pictures():
        assert "fitted world" in picture.figure.notes
