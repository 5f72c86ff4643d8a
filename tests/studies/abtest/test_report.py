"""`feedsim abtest`, as a user meets it."""

import json
import re
from pathlib import Path

import polars as pl
import pytest
from worlds import small

from feedsim.statistics import clear_sign
from feedsim.studies.abtest.report import judgement
from feedsim.studies.abtest.result import effect, reading

ODD_NAME = "[red]<b>$x$"


@pytest.fixture
def scenario(tmp_path):
    world = {"days": 3, "switch_day": 1, "seeds": 2, "creators": {"initial": 20}}
    world["feed.refresh_minutes"] = 1440
    policies = {"greedy": {"kind": "greedy"}, ODD_NAME: {"kind": "greedy", "pool": "explore"}}
    (tmp_path / "feed.toml").write_text(small(world, **policies).to_toml(), encoding="utf-8")
    return "feed.toml"


def test_it_prints_a_table_and_saves_what_a_report_can_redraw(cli, scenario, tmp_path):
    done = cli("abtest", scenario, "greedy", ODD_NAME, "--jobs", "1")
    printed = done.answer
    assert done.status == 0
    assert ODD_NAME in printed and "cannot measure" in printed
    assert max(map(len, printed.splitlines())) <= 80
    folder = tmp_path / "outputs" / "feed" / "001"
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "data:image/png" in page and ODD_NAME not in page and "&lt;b&gt;" in page

    for name in "abtest.png", "report.html":
        (folder / name).unlink()
    assert cli("report outputs/feed/001 --format svg")[:2] == (0, printed)
    assert (folder / "report.html").read_text(encoding="utf-8") == page
    assert (folder / "abtest.svg").exists()

    summary = json.loads((folder / "summary.json").read_bytes())
    del summary["designs"]["user"]
    (folder / "summary.json").write_text(json.dumps(summary))
    status, _, err = cli("report", folder)
    assert status == 2 and "damaged" in err


def test_json_stands_alone_and_the_log_gives_its_numbers(cli, scenario, tmp_path):
    options = "--json", "--no-plots", "--log", "--share", "0.25", "--jobs", "1", "--out", "out"
    status, out, _ = cli("abtest", scenario, "greedy", "thompson", *options)
    assert status == 0
    summary = json.loads(out)
    folder = tmp_path / "out"
    assert summary == json.loads((folder / "summary.json").read_bytes())
    assert not list(folder.glob("*.png")) and not list(folder.glob(".*"))

    log, arms = (pl.read_parquet(folder / f"{name}.parquet") for name in ("log", "arms"))
    assert set(log["item_id"]) <= set(pl.read_parquet(folder / "items.parquet")["item"])
    saved = pl.read_csv(folder / "estimates.csv")
    for design, unit in ("user", "user"), ("creator", "item"):
        rows = log.filter(policy=design, seed=1).join(
            arms.filter(unit=unit, seed=1), left_on=f"{unit}_id", right_on="id"
        )
        treated, others = (rows.filter(treated=arm)["click"].sum() for arm in (True, False))
        estimate = pytest.approx(treated / 0.25 - others / 0.75)
        assert summary["designs"][design]["clicks"]["estimate"]["values"][1] == estimate
        assert saved.filter(metric="clicks", design=design, seed=1)["estimate"].item() == estimate


def test_no_bias_is_claimed_where_one_item_decides_a_creator_split(cli, scenario):
    one_winner = "--set", "requests=200", "--seeds", "3", "--jobs", "1", "--no-plots"
    status, out, _ = cli("abtest slot_machines oracle oracle", *one_winner)
    assert status == 0
    printed = " ".join(out.split())
    assert "only about 1 of the creators" in printed
    assert "*-" not in printed and "*+" not in printed and "Split by creator" not in printed


def test_one_seed_passes_no_judgement(cli, scenario):
    status, printed, _ = cli("abtest", scenario, "greedy", "random", "--seeds", "1", "--no-plots")
    assert status == 0
    assert "one seed cannot rule out luck" in printed and "*" not in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gredy", "random"], "Did you mean greedy"),
        (["greedy", "random", "--share", "50"], "from 0.01 to 0.99"),
        (["greedy", "random", "--share", "nan"], "from 0.01 to 0.99"),
        (["greedy", "ucb", "--set", "users.initial=1", "--set", "creators.initial=1"], "too few"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    cli, scenario, tmp_path, arguments, message
):
    status, _, err = cli("abtest", scenario, *arguments)
    assert status == 2 and message in err
    assert not (tmp_path / "outputs").exists()


@pytest.mark.parametrize(
    ("truth", "estimate", "words"),
    [
        ([99, 100, 101], [100, 99, 101], "shows no clear bias"),
        ([99, 100, 101], [-100, 100, 300], "is too noisy to see the effect"),
        ([99, 100, 101], [-1, 0, 1], "misses the effect"),
        ([99, 100, 101], [-11, -10, -9], "gets the sign wrong"),
        ([99, 100, 101], [49, 50, 51], "reports 50% of the effect"),
        ([-99, -100, -101], [-199, -200, -201], "reports 2 times the effect"),
        ([-1, 0, 1], [49, 50, 51], "reads too high"),
    ],
)
def test_the_verdict_says_how_an_estimate_is_off(truth, estimate, words):
    truth, estimate = effect([0, 0, 0], truth), effect([0, 0, 0], estimate)
    bias = clear_sign(reading(estimate, truth)["bias"])
    assert judgement(estimate, clear_sign(estimate), bias, truth) == words


def test_the_headline_has_its_interval_and_names_the_design_to_use(cli):
    world = small({"seeds": 6, "days": 3, "signals": {}, "items.initial_impressions": 500})
    Path("w.toml").write_text(world.to_toml())
    goal = "--maximize", "ctr", "--limit", "watch_hours>1000", "--limit", "exposure_gini<1"
    done = cli("abtest w.toml random oracle --jobs 1 --no-plots --out o", *goal)
    said, summary = " ".join(done.out.split()), json.loads(Path("o/summary.json").read_bytes())
    assert re.search(r"Launching oracle gives CTR [\d.]+ ±[\d.]+ pt higher than random", said)
    assert "No policy meets the limits. The nearest is random, with watch time at" in said
    # Neither policy learns, so users' arms cannot affect each other.
    assert (summary["decision"]["design"], "Use a split by user" in said) == ("user", True)
    for metric in "ctr", "watch_hours":
        bias = summary["designs"]["user"][metric]["bias"]
        assert (
            abs(bias["mean"]) < 2 * (bias["high"] - bias["mean"]) < summary["truth"][metric]["mean"]
        )
    assert summary["designs"]["user"]["exposure_gini"]["why_not"]
