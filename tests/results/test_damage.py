"""A damaged folder is refused and left untouched. One that was only saved again still opens."""

import json
import re
import shutil
import tomllib
from pathlib import Path

import polars as pl
import pytest
import tomli_w
from worlds import FORMAT_1

import feedsim
from feedsim.neural.poso.result import PosoResults
from feedsim.runner.execute import Execution
from feedsim.scenario.keys import with_values
from feedsim.studies.abtest.study import AbTest
from feedsim.studies.compare.study import Comparison


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    """The same four studies, as they are saved today."""
    root = tmp_path_factory.mktemp("new")
    for study in "run", "abtest", "poso":
        (root / study).mkdir()
    scenario = feedsim.load(FORMAT_1 / "run")
    Comparison(scenario).run_into(root / "run", Execution(1), log=True)
    AbTest(scenario, "greedy", "mine").run(jobs=1).write_numbers(root / "abtest")
    feedsim.run_sweep(feedsim.load(FORMAT_1 / "sweep"), out=root / "sweep", jobs=1)
    PosoResults.open(FORMAT_1 / "poso").write_numbers(root / "poso")
    return root


@pytest.fixture(params=["old", "new"])
def copy_of(request):
    root = FORMAT_1 if request.param == "old" else request.getfixturevalue("new")
    return lambda study: Path(shutil.copytree(root / study, "sent"))


with_manifest = pytest.mark.parametrize("copy_of", ["new"], indirect=True)
"""Marks a test of edits, which are not looked for in format 1."""


def contents():
    return {path: path.read_bytes() for path in Path("sent").rglob("*") if path.is_file()}


def refusal(cli):
    before, done = contents(), cli("report sent")
    assert (done.status, done.out) == (2, "")
    assert contents() == before
    return done.err


def edit_table(path, change):
    if path.suffix == ".csv":
        change(pl.read_csv(path)).write_csv(path)
    else:
        change(pl.read_parquet(path)).write_parquet(path)


def edit_settings(folder, values):
    path = folder / "scenario.toml"
    path.write_text(tomli_w.dumps(with_values(tomllib.loads(path.read_text("utf-8")), values)))


TABLES = [
    ("run", "daily.csv"),
    ("run", "items.parquet"),
    ("run", "topics.parquet"),
    ("run", "log.parquet"),
    ("abtest", "estimates.csv"),
    ("sweep", "runs.csv"),
    ("sweep", "cells.csv"),
    ("poso", "scores.csv"),
]
CUTS = {
    "the last rows": lambda table: table[:-5],
    "the first row": lambda table: table[1:],
    "all rows": lambda table: table.clear(),
    "a row doubled": lambda table: pl.concat([table, table[-1:]]),
}


@pytest.mark.parametrize("study", ["run", "abtest", "sweep", "poso"])
def test_an_intact_folder_reports_again_and_again(cli, copy_of, study):
    folder = copy_of(study)
    summary = json.loads((folder / "summary.json").read_bytes())
    for options in "--json", "--json --no-plots":
        assert json.loads(cli(f"report sent {options}").out) == summary


def test_an_old_report_keeps_its_own_settings_and_gains_none_of_todays(cli):
    shutil.copytree(FORMAT_1 / "run", "sent")
    before = re.search("<pre>.*?</pre>", Path("sent/report.html").read_text("utf-8"), re.S)[0]
    Path("sent/report.html").unlink()
    assert cli("report sent --no-plots").status == 0
    assert before in Path("sent/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("copy_of", "study", "name", "cut"),
    [
        (age, study, name, cut)
        for age in ("old", "new")
        for study, name in TABLES
        for cut in CUTS
        # Nothing in format 1 gives the length of topics.parquet.
        if age == "new" or name != "topics.parquet" or cut == "all rows"
    ],
    indirect=["copy_of"],
)
def test_a_table_with_other_rows_is_refused(cli, copy_of, study, name, cut):
    edit_table(copy_of(study) / name, CUTS[cut])
    assert name in refusal(cli)


@pytest.mark.parametrize("content", [None, b"", b"\xff\x00 no table"])
@pytest.mark.parametrize(
    ("study", "name"),
    [
        *(table for table in TABLES if table[1] != "log.parquet"),
        *((study, "scenario.toml") for study in ("run", "abtest", "sweep", "poso")),
        ("run", "summary.json"),
    ],
)
def test_a_missing_or_unreadable_file_is_refused(cli, copy_of, study, name, content):
    path = copy_of(study) / name
    path.unlink() if content is None else path.write_bytes(content)
    assert name in refusal(cli)


def test_a_missing_manifest_is_refused_but_a_missing_log_is_not(cli, new):
    shutil.copytree(new / "run", "sent")
    Path("sent/log.parquet").unlink()
    assert feedsim.open_results("sent").daily.equals(feedsim.open_results(new / "run").daily)
    Path("sent/manifest.json").unlink()
    assert "manifest.json is missing" in refusal(cli)


@with_manifest
@pytest.mark.parametrize(
    ("study", "name", "column"),
    [
        ("run", "daily.csv", "clicks"),
        ("run", "daily.csv", "ctr"),
        ("run", "daily.csv", "regret"),
        ("run", "items.parquet", "impressions"),
        ("abtest", "estimates.csv", "bias"),
        ("sweep", "cells.csv", "mean"),
        ("poso", "scores.csv", "value"),
    ],
)
def test_changed_numbers_are_refused(cli, copy_of, study, name, column):
    edit_table(copy_of(study) / name, lambda table: table.with_columns(pl.col(column) + 1))
    told = refusal(cli)
    assert name in told and column in told


@with_manifest
@pytest.mark.parametrize(
    ("study", "key", "value"),
    [
        *((study, "switch_day", 2) for study in ("run", "abtest", "sweep")),
        *((study, "users.visits_per_day", 7.0) for study in ("run", "abtest", "sweep", "poso")),
        ("run", "days", 9),
        ("run", "seeds", 3),
        ("run", "baseline", "mine"),
        ("run", "policies.mine.switch_day", 0),
        ("run", "policies.mine.pool.tiers", [5, 20]),
        ("run", "metrics.starved_impressions", 3),
        ("run", "topics", None),
        ("sweep", "sweep.trade_off.long_term_days", 2),
    ],
)
def test_an_edited_setting_is_named(cli, copy_of, study, key, value):
    edit_settings(copy_of(study), {key: value})
    assert re.search(rf"{key}\S* is .* in scenario.toml, but .* it was", refusal(cli))


@pytest.mark.parametrize("name", ["daily.csv", "items.parquet", "topics.parquet", "summary.json"])
def test_a_file_whose_copying_broke_off_is_refused(cli, copy_of, name):
    path = copy_of("run") / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert name in refusal(cli)


def test_an_old_scenario_that_lost_a_policy_is_refused(cli):
    shutil.copytree(FORMAT_1 / "run", "sent")
    edit_settings(Path("sent"), {"policies.mine": None})
    assert "mine on seed 0, which scenario.toml lacks" in refusal(cli)


def test_an_old_summary_that_lost_a_part_never_gives_a_traceback(cli):
    path = Path(shutil.copytree(FORMAT_1 / "run", "sent")) / "summary.json"
    whole = json.loads(path.read_bytes())
    for lost in whole:
        path.write_text(json.dumps({key: whole[key] for key in whole if key != lost}))
        done = cli("report sent --no-plots")
        assert done.status == 0 or "summary.json" in done.err


@with_manifest
@pytest.mark.parametrize("study", ["run", "abtest", "sweep", "poso"])
def test_an_edited_mean_in_the_summary_is_refused(cli, copy_of, study):
    path = copy_of(study) / "summary.json"
    pattern = r'("mean": )[-\d.e]+(,\s*"low": [^,]+,\s*"high": [^,]+,\s*"values")'
    path.write_text(re.sub(pattern, r"\g<1>12345.5\2", path.read_text("utf-8"), count=1))
    assert "summary.json" in refusal(cli)


@with_manifest
def test_a_summary_that_lost_a_part_or_changed_its_winner_is_refused(cli, copy_of):
    path = copy_of("run") / "summary.json"
    whole = json.loads(path.read_bytes())
    (loser,) = set(whole["policies"]) - {whole["leaders"][0]}
    lost = [{k: v for k, v in whole.items() if k != key} for key in whole if key != "version"]
    for summary in [*lost, whole | {"leaders": [loser]}]:
        path.write_text(json.dumps(summary))
        assert "summary.json" in refusal(cli)


def as_on_windows(path):
    path.write_bytes(
        b"\xef\xbb\xbf" + path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
    )


def test_files_that_were_only_saved_again_give_the_same_results(copy_of):
    folder = copy_of("run")
    before = feedsim.open_results(folder)
    shuffled = pl.read_csv(folder / "daily.csv").reverse().with_columns(note=pl.lit("mine"))
    text = shuffled.select(reversed(shuffled.columns)).write_csv(quote_style="always")
    (folder / "daily.csv").write_text(text + "," * (shuffled.width - 1) + "\n\n")
    pl.read_parquet(folder / "items.parquet").write_parquet(
        folder / "items.parquet", compression="gzip"
    )
    with (folder / "scenario.toml").open("a") as file:
        file.write("# A remark\n")
    for name in "daily.csv", "scenario.toml", "summary.json", "p.py":
        as_on_windows(folder / name)
    after = feedsim.open_results(folder)
    assert after.summary == before.summary
    assert after.scenario.plugin_files == before.scenario.plugin_files != {}
    assert after.daily.equals(before.daily) and after.items.equals(before.items)


@pytest.mark.parametrize(
    ("copy_of", "options", "told"),
    [
        *((age, {"separator": ";"}, "commas between them") for age in ("old", "new")),
        *((age, {"decimal_comma": True}, "not a plain number") for age in ("old", "new")),
        ("new", {"float_precision": 3}, "daily.csv"),
    ],
    indirect=["copy_of"],
)
def test_a_spreadsheets_other_ways_are_refused(cli, copy_of, options, told):
    path = copy_of("run") / "daily.csv"
    pl.read_csv(path).write_csv(path, **options)
    assert told in refusal(cli)


@pytest.mark.parametrize("end", ["", ",inf", ",1,2,3,4"])
def test_a_last_row_that_is_broken_off_or_spoilt_is_refused(cli, copy_of, end):
    path = copy_of("run") / "daily.csv"
    path.write_text(path.read_text().rpartition(",")[0] + end)
    assert "daily.csv" in refusal(cli)


def test_resuming_mends_a_sweep_and_does_not_bless_its_edits(cli, new):
    folder = Path(shutil.copytree(new / "sweep", "sent"))
    edit_settings(folder, {"switch_day": 2})
    (folder / "runs.csv").unlink()
    feedsim.run_sweep(feedsim.load(FORMAT_1 / "sweep"), out=folder, jobs=1)
    assert feedsim.load(folder).switch_day == 1
    assert cli("report sent --no-plots").status == 0
