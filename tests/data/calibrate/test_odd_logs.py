"""Odd logs and settings still give a scenario that is right, and that `sensitivity` accepts."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from feedsim.data.calibrate.result import FORESIGHT
from feedsim.data.calibrate.scenario_file import scenario_of
from feedsim.data.calibrate.study import fit_world
from feedsim.data.readers.click_log import LogChoice
from feedsim.policies.settings import PolicySettings
from feedsim.studies.sensitivity.study import SensitivityStudy

ITEM = pl.col("item_id")


@pytest.fixture
def log(in_an_empty_folder):
    """Ten days of slates of four, shown to users who each like one topic of four."""
    rng, requests = np.random.default_rng(0), 6_000
    request = np.repeat(np.arange(requests), 4)
    day, user = np.sort(10 * rng.random(requests))[request], rng.integers(0, 400, requests)[request]
    item = (8 * day).astype(int) + rng.integers(0, 60, len(request))
    click = rng.random(len(request)) < np.where(item % 4 == user % 4, 0.35, 0.06)
    return pl.DataFrame(
        {
            "timestamp": (1.74e9 + 86_400 * day).astype(int),
            "request_id": request,
            "user_id": user,
            "item_id": item,
            "position": np.tile(np.arange(1, 5), requests),
            "click": click.astype(int),
        }
    )


def fitted(log, **options):
    log.write_csv("log.csv")
    world = fit_world(LogChoice(Path("log.csv")), **options)
    SensitivityStudy(scenario_of(world), 4, 1)
    return world


def test_dates_alone_do_not_show_where_slates_end(log):
    log = log.filter(pl.col("click").cum_sum().over("request_id") == pl.col("click"))
    assert fitted(log.drop("request_id")).scaled["scrolling.stop_chance"] == pytest.approx(1, 0.01)
    dated = log.drop("request_id").with_columns(timestamp=pl.from_epoch("timestamp").dt.date())
    assert "scrolling.stop_chance" not in fitted(dated).scaled


@pytest.mark.parametrize("topic", [pl.when(ITEM < 2).then(ITEM), ITEM])
def test_topics_are_inferred_where_the_column_is_nearly_blank_or_names_each_item(log, topic):
    world = fitted(log.with_columns(topic=topic))
    assert 3 <= world.scaled["topics.count"] <= 6
    assert any("topic column is ignored" in text for text in world.findings.warnings)


def test_tastes_and_content_can_be_set_to_zero(log):
    ranker = PolicySettings.model_validate({"kind": "greedy", "prior": "content"})
    world = fitted(log, overrides={"topics.taste_spread": 0, FORESIGHT: 0}, ranker=ranker)
    assert "matched_pool" not in world.policies
