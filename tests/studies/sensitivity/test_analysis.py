"""The range, the decision and the keys that it hangs on, from gains that are made up."""

import numpy as np
import polars as pl
import pytest
from worlds import small

from feedsim.studies.sensitivity.analysis import analyse, gain_range
from feedsim.studies.sensitivity.result import Sensitivity
from feedsim.studies.sensitivity.screening import Tried
from feedsim.studies.sensitivity.worlds import Worlds

RANGES = {"items.ctr.spread": "0.2..1", "items.per_day": "5..20", "feed.slots": [3, 4, 5]}


def studied(gain, values=None, count=24, starved=lambda drawn: 0.0, usual=0.0):
    """Return the result in which `change` has the `gain` that each world's values give it."""
    scenario = small(
        {"uncertain": RANGES} | (values or {}), base={"kind": "greedy"}, change={"kind": "thompson"}
    )
    worlds = Worlds(scenario)
    tried, rows = [Tried(world, scenario, []) for world in worlds.draw(count)], []
    for (number, drawn, _), *_ in tried:
        level = 1_000 * (1 + number % 5)
        rows.append({"world": number, "policy": "base", "clicks": level, "starved_share": usual})
        clicks = level * (1 + gain(drawn))
        rows.append(
            rows[-1] | {"policy": "change", "clicks": clicks, "starved_share": starved(drawn)}
        )
    summary = analyse(scenario, worlds, tried, rows, 1)
    return Sensitivity.of(scenario, summary, tables={"runs.parquet": pl.DataFrame(rows)})


def spread(drawn):
    return drawn["items.ctr.spread"]


@pytest.mark.parametrize(
    ("gain", "recommended", "answer"),
    [
        (lambda drawn: 0.1 * spread(drawn), "change", "Launch change."),
        (lambda drawn: 0.005 - 0.1 * spread(drawn), "base", "Keep base"),
        (lambda drawn: 0.005 * spread(drawn), "base", "Keep base"),
        # The mean gain is beyond doubt here, but a quarter of the worlds lose.
        (lambda drawn: 0.3 * (spread(drawn) - 0.4), None, "These ranges cannot tell"),
        (lambda drawn: 0.3 * (spread(drawn) - 0.8), None, "These ranges cannot tell"),
    ],
)
def test_a_choice_must_hold_in_nearly_every_world(gain, recommended, answer):
    result = studied(gain, count=64)
    lines = result.report().verdict
    assert (result.decision["recommended"], len(lines)) == (recommended, 5)
    assert lines[0].startswith(answer)
    losing = np.mean([gain(world["values"]) < 0 for world in result.worlds])
    assert result.summary["policies"]["change"]["loses_in"] == losing


@pytest.mark.parametrize(
    ("starved", "price"),
    [
        (lambda _: 0.3, "a change in starved new items of +50.0% to +50.0%."),
        (lambda drawn: 0.4 * spread(drawn), "no clear loss in starved new items."),
    ],
)
def test_the_price_is_a_loss_that_holds_over_its_whole_range(starved, price):
    lines = studied(lambda _: 0.1, starved=starved, usual=0.2).report().verdict
    assert lines[2] == f"The price: {price}"


def test_a_limit_must_hold_in_nearly_every_world():
    limited = {"objective.limits": ["starved_share<10%"]}
    for most, recommended in (0.08, "change"), (0.13, None), (2, "base"):
        result = studied(lambda _: 0.1, limited, 64, lambda d, most=most: most * spread(d))
        assert result.decision["recommended"] == recommended
        assert result.decision["undecided_limits"] == ([] if recommended else ["change"])


def test_less_is_a_gain_where_the_objective_is_minimised():
    result = studied(lambda drawn: -0.1 * spread(drawn), {"objective.minimize": "clicks"})
    assert result.decision["recommended"] == "change"
    assert result.summary["policies"]["change"]["loses_in"] == 0


def test_the_keys_that_matter_come_in_order_with_their_effects():
    rng = np.random.default_rng(0)
    result = studied(
        lambda d: 0.2 * spread(d) + 0.02 * (d["feed.slots"] == 4) + rng.normal(0, 0.002)
    )
    first, second = result.summary["hangs_on"]
    assert (first["key"], second["key"], second["values"][1]) == (
        "items.ctr.spread",
        "feed.slots",
        4,
    )
    assert np.ptp(first["gains"]) == pytest.approx(0.2 * np.ptp(first["values"]), rel=0.1)
    assert "at random for" in result.report().verdict[3]


def test_luck_alone_seldom_names_a_key():
    rng, tries = np.random.default_rng(1), 100
    named = [bool(studied(lambda _: rng.normal(0, 0.05)).summary["hangs_on"]) for _ in range(tries)]
    assert np.mean(named) <= 0.05 + 3 * (0.05 / tries) ** 0.5


@pytest.mark.parametrize("worlds", [4, 10, 24, 100])
def test_a_range_holds_another_world_nine_times_in_ten(worlds):
    draws = np.random.default_rng(2).normal(size=(1_500, worlds + 1))
    ranges = [gain_range(row[1:]) for row in draws]
    held = [each["low"] <= row[0] <= each["high"] for each, row in zip(ranges, draws, strict=True)]
    assert np.mean(held) == pytest.approx(0.9, abs=4 * (0.09 / len(draws)) ** 0.5)


def test_a_fitted_scenario_allows_for_the_models_own_error():
    fitted = {"log": {"window": {"start": 1, "days": 2}}}
    assert studied(lambda _: 0.02).summary["policies"]["change"]["gain"]["low"] == pytest.approx(
        0.02
    )
    assert studied(lambda _: 0.02, fitted).summary["policies"]["change"]["gain"]["low"] < 0.015


def starving(baseline, change):
    """Return the summary of worlds with these shares of starved items, which are minimised."""
    values = {"uncertain": RANGES, "objective.minimize": "starved_share"}
    scenario = small(values, base={"kind": "greedy"}, change={"kind": "thompson"})
    worlds = Worlds(scenario)
    tried = [Tried(world, scenario, []) for world in worlds.draw(len(baseline))]
    rows = [
        {"world": number, "policy": name, "clicks": 100, "starved_share": share}
        for name, shares in [("base", baseline), ("change", change)]
        for number, share in enumerate(shares)
    ]
    return analyse(scenario, worlds, tried, rows, 1)


def test_a_world_in_which_the_baseline_has_zero_still_counts():
    summary = starving([0.2, 0.0] * 8, [0.1, 0.1] * 8)
    assert summary["policies"]["change"]["loses_in"] == 0.5
    assert summary["decision"]["recommended"] is None


def test_a_share_cannot_fall_by_more_than_all_of_it():
    summary = starving([0.5] * 4, [0.0, 0.1, 0.2, 0.3])
    assert summary["policies"]["change"]["gain"]["low"] == -1
