"""Results come back whole, and a failure leaves nothing behind."""

import json
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
from worlds import FORMAT_1, FORMAT_2, rich, small

import feedsim
from feedsim.results.tables import save_table
from feedsim.scenario.schema import FORMAT

NAMES = ["贪心", "=1+1", "'quoted", "[red]$x$", "007"]


@pytest.fixture(scope="module")
def results():
    policies = {name: {"kind": "epsilon_greedy", "pool": "tiered"} for name in NAMES}
    return feedsim.run(rich({"days": 3, "seeds": 2, "switch_day": 1}, **policies), jobs=1)


def test_saved_results_open_whole_and_their_scenario_gives_the_same_numbers(results, tmp_path):
    results.write_numbers(tmp_path)
    opened = feedsim.open_results(tmp_path)
    assert opened.summary == results.summary == feedsim.run(opened.scenario, jobs=1).summary
    for table in "daily", "items", "topics":
        assert getattr(opened, table).equals(getattr(results, table))


def test_a_spreadsheet_sees_names_as_text(results, tmp_path):
    results.write_numbers(tmp_path)
    cells = {
        line.split(",")[0] for line in (tmp_path / "daily.csv").read_text("utf-8-sig").splitlines()
    }
    assert {"贪心", "'=1+1"} < cells


def test_results_of_a_newer_format_are_refused(results, tmp_path):
    results.write_numbers(tmp_path)
    (tmp_path / "summary.json").write_text(json.dumps(results.summary | {"format": FORMAT + 1}))
    with pytest.raises(feedsim.InputError, match="Upgrade"):
        feedsim.open_results(tmp_path)


def test_save_writes_what_the_command_does_and_overwrites_nothing(cli):
    results = feedsim.run(small({"days": 2, "topics": {}}), jobs=1)
    results.save("mine")
    assert cli("run mine --jobs 1 --out theirs").status == 0
    mine, theirs = ({path.name for path in Path(name).iterdir()} for name in ("mine", "theirs"))
    assert mine == theirs - {"saved"}
    with pytest.raises(feedsim.InputError, match="already holds"):
        results.save("theirs")


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("out", ["", "new/er"])
def test_a_failure_leaves_nothing_half_written(results, tmp_path, monkeypatch, failure, out):
    monkeypatch.setattr(Path, "write_text", Mock(side_effect=failure))
    with pytest.raises(failure):
        results.save(tmp_path / out)
    assert not list(tmp_path.iterdir())


def test_an_interrupt_among_the_last_moves_leaves_all_the_files(results, tmp_path, monkeypatch):
    def interrupted(source, target):
        patch.undo()
        source.replace(target)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupted)
        results.save(tmp_path)
    assert feedsim.open_results(tmp_path).summary == results.summary


@pytest.mark.skipif(sys.platform != "linux", reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["full.csv", "full.parquet"])
def test_a_full_disk_is_told_in_words(results, name):
    Path(name).symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"could not be written.*No space left"):
        save_table(results.daily, Path(name))


def test_a_run_that_nobody_visits_has_an_empty_log(tmp_path):
    feedsim.run(small({"users.visits_per_day": 1e-9}), jobs=1, log=tmp_path / "log.parquet")
    assert pl.read_parquet(tmp_path / "log.parquet").is_empty()


@pytest.mark.parametrize("study", ["run", "own_parts", "abtest", "sweep"])
def test_results_saved_in_format_2_still_open(study, cli):
    shutil.copytree(FORMAT_2 / study, study)
    assert cli(f"report {study} --no-plots").status == 0


def test_a_scenario_saved_in_format_2_gives_its_numbers_again():
    opened = feedsim.open_results(FORMAT_2 / "run")
    again = feedsim.run(opened.scenario, jobs=1)
    counts = "policy", "seed", "item", "impressions", "clicks", "pool_impressions"
    assert again.items.select(counts).equals(opened.items.select(counts))


def test_results_saved_in_format_1_still_open_and_run():
    """The folder stands for users' files, so it is never regenerated."""
    opened = feedsim.open_results(FORMAT_1 / "tiered_run")
    since_switch = opened.daily.filter(pl.col("policy") == "tiers", pl.col("day") >= 1)
    assert since_switch["clicks"].sum() == sum(opened.estimate("tiers", "clicks")["values"])
    assert opened.items["impressions"].sum() == opened.daily["impressions"].sum()
    assert len(opened.topics)
    assert set(feedsim.run(opened.scenario, jobs=1).metrics) >= set(opened.metrics)
