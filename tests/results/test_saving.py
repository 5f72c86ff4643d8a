"""Results come back whole, and a failure leaves nothing behind."""

import json
from pathlib import Path

import polars as pl
import pytest
from worlds import FORMAT_1, rich, small

import feedsim
from feedsim.results.folders import NewFolder, whole_file
from feedsim.results.storage import save
from feedsim.scenario.migration import FORMAT

NAMES = ["贪心", "=1+1", "'quoted", "[red]$x$", "007"]


@pytest.fixture(scope="module")
def results():
    policies = {name: {"kind": "epsilon_greedy", "pool": "tiered"} for name in NAMES}
    return feedsim.run(rich({"days": 3, "seeds": 2, "switch_day": 1}, **policies), jobs=1)


def test_saved_results_open_whole_and_their_scenario_gives_the_same_numbers(results, tmp_path):
    save(results, tmp_path)
    opened = feedsim.open_results(tmp_path)
    assert opened.summary == results.summary == feedsim.run(opened.scenario, jobs=1).summary
    for table in "daily", "items", "topics":
        assert getattr(opened, table).equals(getattr(results, table))


def test_a_spreadsheet_sees_names_as_text(results, tmp_path):
    save(results, tmp_path)
    cells = {
        line.split(",")[0] for line in (tmp_path / "daily.csv").read_text("utf-8-sig").splitlines()
    }
    assert {"贪心", "'=1+1"} < cells


def test_results_of_a_newer_format_are_refused(results, tmp_path):
    save(results, tmp_path)
    (tmp_path / "summary.json").write_text(json.dumps(results.summary | {"format": FORMAT + 1}))
    with pytest.raises(feedsim.InputError, match="Upgrade"):
        feedsim.open_results(tmp_path)


def test_folders_are_numbered_and_never_overwritten(tmp_path):
    with NewFolder("s") as first, NewFolder("s") as second:
        (first.draft / "a").touch()
        (second.draft / "b").touch()
    assert sorted(map(str, Path("outputs/s").rglob("*/*"))) == [
        str(Path("outputs/s/001/b")),
        str(Path("outputs/s/002/a")),
    ]
    with pytest.raises(feedsim.InputError, match="already holds"):
        NewFolder("s", first.path)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("out", ["", "new"])
def test_a_failure_leaves_nothing_half_written(tmp_path, failure, out):
    with pytest.raises(failure), NewFolder("s", tmp_path / out) as folder:
        (folder.draft / "daily.csv").write_text("half")
        raise failure
    assert not list(tmp_path.iterdir())


def test_a_failed_rewrite_keeps_the_old_file(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(OSError), whole_file(path) as draft:
        draft.write_text("half")
        raise OSError
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_a_run_that_nobody_visits_has_an_empty_log(tmp_path):
    feedsim.run(small({"users.visits_per_day": 1e-9}), jobs=1, log=tmp_path / "log.parquet")
    assert pl.read_parquet(tmp_path / "log.parquet").is_empty()


def test_results_saved_in_format_1_still_open_and_run():
    """The folder stands for users' files, so it is never regenerated."""
    opened = feedsim.open_results(FORMAT_1 / "tiered_run")
    since_switch = opened.daily.filter(pl.col("policy") == "tiers", pl.col("day") >= 1)
    assert since_switch["clicks"].sum() == sum(opened.estimate("tiers", "clicks")["values"])
    assert opened.items["impressions"].sum() == opened.daily["impressions"].sum()
    assert len(opened.topics)
    assert set(feedsim.run(opened.scenario, jobs=1).metrics) >= set(opened.metrics)
