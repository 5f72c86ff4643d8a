"""`feedsim sensitivity` as a user meets it, and the worlds that a log rules out."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import feedsim
from feedsim.studies.sensitivity import study

WORLD = """
days = 6
items = { initial = 60, per_day = 10, ctr = { mean = 0.1, spread = 0.7 } }
users = { initial = 600 }
feed = { slots = 3, refresh_minutes = 720 }
policies.random.kind = "random"
policies.thompson.kind = "thompson"

[uncertain]
items.ctr.spread = "0.5..1.2"
"users.peak_hour" = [8, 20]
"""
LOG = """
[log]
window = { start = 1, days = 2 }
allowed.ctr = [0.08, 0.12]
"""
COMMAND = "sensitivity world.toml --jobs 1 --worlds 12 --seeds 1"


@pytest.fixture(autouse=True)
def world(in_an_empty_folder):
    Path("world.toml").write_text(WORLD)
    Path("fitted.toml").write_text(WORLD + LOG)


def test_the_command_answers_saves_and_redraws(cli):
    status, output, _ = cli(f"{COMMAND} --out one --log")
    assert status == 0
    assert "Launch thompson." in output
    summary = json.loads(Path("one/summary.json").read_text())
    gain = summary["policies"]["thompson"]["gain"]
    assert 0 < gain["low"] < gain["median"] < gain["high"]
    assert [each["key"] for each in summary["hangs_on"]] == ["items.ctr.spread"]

    log = pl.read_parquet("one/log.parquet").group_by("world", "policy").agg(pl.sum("click"))
    clicks = log.pivot("policy", index="world").sort("world")
    worlds = pl.read_csv("one/worlds.csv")
    assert np.allclose(worlds["gain_of_thompson"], clicks["thompson"] / clicks["random"] - 1)

    Path("one/hangs_on.png").unlink()
    assert cli("report one").out.partition("Results:")[0] == output.partition("Results:")[0]
    assert Path("one/hangs_on.png").exists()
    again = cli(f"{COMMAND} --jobs 2 --json --no-plots")
    assert json.loads(again.out) == summary


def test_range_and_set_replace_what_the_file_says(cli):
    options = "--json --no-plots --set items.ctr.spread=0.5 --range feed.slots=2..4"
    worlds = json.loads(cli(f"{COMMAND} {options} --range users.peak_hour=off").out)["worlds"]
    assert {key for world in worlds for key in world["values"]} == {"feed.slots"}


def test_a_stopped_study_resumes(cli, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(study, "analyse", stop)
        assert cli(f"{COMMAND} --out one --no-plots").status
    assert cli(f"{COMMAND} --out one --no-plots --worlds 13").status == 2
    resumed = cli(f"{COMMAND} --out one --no-plots --json")
    assert json.loads(resumed.out) == json.loads(cli(f"{COMMAND} --no-plots --json").out)


def test_a_world_that_could_not_have_made_the_log_does_not_count():
    ranges = {"uncertain": {"items.ctr.mean": "0.05..0.4", "users.peak_hour": "0..24"}}
    scenario = feedsim.load("fitted.toml", ranges | {"items.ctr.spread": 0.3})
    result = feedsim.sensitivity(scenario, 12, seeds=1, jobs=1)
    means = [world["values"]["items.ctr.mean"] for world in result.worlds]
    assert len(means) == 12
    assert 0.06 < min(means) < max(means) < 0.14
    assert result.tables["runs.parquet"]["world"].n_unique() == 12
    # After the first batch, the hopeless worlds are no longer simulated.
    later = [world["values"]["items.ctr.mean"] for world in result.drawn[32:]]
    assert later
    assert max(later) < 0.2


def test_where_no_world_counts_nothing_is_recommended(cli):
    line = "sensitivity fitted.toml --jobs 1 --worlds 4 --range items.ctr.mean=0.25..0.3 --out one"
    assert "unlike it in CTR" in " ".join(cli(line).out.split())
    summary = json.loads(cli("report one --json").out)
    assert (summary["decision"]["recommended"], summary["hangs_on"]) == (None, [])


@pytest.mark.parametrize(
    "command",
    [
        "run",
        "tune --trials 2",
        "sweep --vary policies.thompson.prior.strength=2,20 --maximize clicks",
    ],
)
def test_one_fitted_world_recommends_nothing(cli, command):
    name, _, options = command.partition(" ")
    fitted, plain = (
        " ".join(cli(f"{name} {file} {options} --jobs 1 --no-plots --seeds 3").out.split())
        for file in ("fitted.toml", "world.toml")
    )
    assert "Choose" in plain
    assert "Choose" not in fitted
    assert "only one of the worlds" in fitted
    assert "feedsim sensitivity" in fitted
