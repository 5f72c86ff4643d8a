"""`trace` tells the story of the saved run, or none."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from worlds import FORMAT_1, small

import feedsim

RANKER = """
import os, feedsim
class Mine(feedsim.Ranker):
    def score(self, requests, items): return items.mean * float(os.environ["SIGN"])
    def estimate(self, items): return items.mean
"""


@pytest.fixture
def saved(monkeypatch):
    monkeypatch.setenv("SIGN", "1")
    Path("p.py").write_text(RANKER)
    results = feedsim.run(small({"days": 2}, mine={"kind": "p.py:Mine"}), jobs=1)
    results.write_numbers(Path())
    return results


def why_not(cli, folder="."):
    done = cli(f"trace {folder} --item 0 --jobs 1 --trust --json")
    assert (done.status, done.out) == (1, "")
    assert "mine did not repeat" in done.err or "greedy did not repeat" in done.err
    return done.err


@pytest.mark.parametrize("method", ["return items.mean * ", "return items.mean\n"])
def test_a_plugin_edited_to_rank_or_to_believe_otherwise(cli, saved, method):
    Path("p.py").write_text(RANKER.replace(method, method.replace("mean", "mean * -1")))
    assert "p.py has been edited" in why_not(cli)


def test_an_edit_that_changes_nothing_is_no_obstacle(cli, saved):
    Path("p.py").write_text(RANKER + "# A remark\n")
    story = json.loads(cli("trace . --item 0 --jobs 1 --trust --json").out)["policies"]["mine"]
    assert story["impressions"] == saved.items["impressions"][0]


def test_a_plugin_with_luck_of_its_own_and_another_version(cli, saved, monkeypatch):
    monkeypatch.setenv("SIGN", "-1")
    assert "random numbers of its own" in why_not(cli)
    manifest = json.loads(Path("manifest.json").read_bytes())
    manifest["code"]["numpy"] = "1.0"
    Path("manifest.json").write_text(json.dumps(manifest))
    assert "made with numpy 1.0, not" in why_not(cli)


def test_equal_totals_do_not_pass_for_the_same_run(cli, saved):
    items = saved.items.with_columns(pl.col("impressions", "clicks").reverse())
    replace(saved, tables=saved.tables | {"items.parquet": items}).write_numbers(Path())
    assert "its items differ in impressions" in why_not(cli)


def test_old_results_whose_ties_fell_otherwise(cli):
    shutil.copytree(FORMAT_1 / "tiered_run", "old")
    assert "format 1, from an earlier feedsim" in why_not(cli, "old")
