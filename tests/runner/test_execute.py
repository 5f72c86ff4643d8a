"""Every study that simulates takes the same options, and resumes to the same numbers."""

import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from worlds import small

import feedsim
from feedsim.results.result import Result
from feedsim.runner import execute
from feedsim.runner.task import Task
from feedsim.studies.study import Study
from feedsim.studies.tasks import policy_tasks

POSO = "poso --variants flag --train-days 2 --test-days 2 --passes 0.1 --set users.initial=500"
STUDIES = {
    "run": "run world.toml --set switch_day=1",
    "compare": "compare world.toml greedy ucb",
    "offline": "run random_traffic --set days=3 --set switch_day=1 --set users.initial=200",
    "abtest": "abtest world.toml greedy moody",
    "sweep": "sweep world.toml --vary policies.moody.noise=0,0.1 --maximize clicks",
    "poso": f"{POSO} --strengths none",
    "tune": "tune world.toml --trials 4 --fixed greedy --range policies.moody.noise=0..0.1",
}
QUICK = "--seeds", 2, "--jobs", 1, "--no-plots", "--json"

MATRIX = """
days = 1
seeds = 1
feed.slots = 2
matrix.file = "m.csv"
policies.greedy.kind = "greedy"
"""
READER = """
import pathlib
import feedsim


class Reader(feedsim.Ranker):
    class Settings(feedsim.Settings):
        file: str = "sign.txt"

    def score(self, requests, items):
        return float(pathlib.Path(self.settings.file).read_text()) * items.mean
"""


@pytest.fixture
def made(monkeypatch):
    """The keys of the runs that this process makes. Once there are `made.most`, Ctrl-C comes."""

    class Made(list):
        most = None

    def counted(task, keep_going):
        if keys.most is not None and len(keys) >= keys.most:
            raise KeyboardInterrupt
        keys.extend(map(task.key, task.names))
        return perform(task, keep_going)

    keys, perform = Made(), execute.perform
    monkeypatch.setattr(execute, "perform", counted)
    return keys


def interrupted(cli, made, most, *command):
    made.clear()
    made.most = most
    done = cli(*command, "--out", "o")
    assert (done.status, "To resume, repeat with --out o" in done.err) == (130, True)
    before = list(made)
    made.clear()
    made.most = None
    return before


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {
        path.relative_to(folder): (
            pl.read_parquet(path).rows() if path.suffix == ".parquet" else path.read_bytes()
        )
        for path in files
        if path.suffix != ".gz"  # A zip file holds the time.
    }


@pytest.mark.parametrize("command", ["run", "compare", "sweep", "abtest", "poso", "tune"])
def test_the_options_are_the_same(cli, command):
    options = set(re.findall(r"^  (--[\w-]+)", cli(command, "--help").out, re.MULTILINE))
    shared = "set seeds jobs cluster out reuse log no-plots format json"
    assert options >= {f"--{name}" for name in shared.split()}


@pytest.mark.parametrize("study", STUDIES)
def test_an_interrupted_study_makes_only_what_is_missing_and_ends_the_same(cli, home, made, study):
    if study == "poso":
        pytest.importorskip("jax")
    command = STUDIES[study], *QUICK, "--log"
    whole = cli(*command, "--out", "whole")
    assert whole.status == 0
    every = list(made)
    saved = interrupted(cli, made, len(every) // 2 + (study == "poso"), *command)
    assert "repeat that command with --out o" in cli("report o").err

    assert cli(*command, "--out", "o").out == whole.out
    assert set(made) - set(saved) == set(every) - set(saved) != set()
    # One seed is repeated of each run with a plug-in. In an A/B test, that is all five worlds.
    repeated = {"run": 1, "abtest": 5, "sweep": 2, "tune": 6}.get(study, 0)
    assert len(set(made) & set(saved)) == repeated
    assert contents("o") == contents("whole")
    assert cli("report o --no-plots --json").out == whole.out


@pytest.mark.parametrize("study", ["compare", "abtest", "sensitivity", "tune"])
def test_more_seeds_cost_only_the_new_runs(cli, home, made, study):
    command = {
        "compare": STUDIES["compare"],
        "abtest": "abtest world.toml greedy ucb",
        "sensitivity": "sensitivity plain.toml --worlds 4 --range items.per_day=4..8",
        "tune": "tune plain.toml --trials 3 --fixed greedy --set tune.seeds=1",
    }[study]
    Path("plain.toml").write_text(feedsim.load("world.toml").comparing(["greedy", "ucb"]).to_toml())
    cli(command, *QUICK, "--out", "old")
    old = set(made)
    made.clear()
    reused, new = cli(command, *QUICK, "--seeds", 3, "--reuse", "old"), set(made)
    made.clear()
    assert reused.out == cli(command, *QUICK, "--seeds", 3).out
    assert new == set(made) - old != set(made)


@pytest.mark.parametrize("switch_day", [0, 1])
@pytest.mark.parametrize(
    "added",
    [
        {"kind": "thompson", "pool": {"kind": "explore"}},
        {"kind": "greedy", "pool": {"kind": "tiered"}},
        {"kind": "greedy", "pool": {"kind": "guarantee"}},
        {"kind": "moody.py:Moody"},
    ],
)
def test_one_more_policy_costs_only_its_own_runs(home, made, added, switch_day):
    scenario = feedsim.load("world.toml", {"switch_day": switch_day}).comparing(["greedy", "ucb"])
    feedsim.run(scenario, out="old", jobs=1)
    made.clear()
    larger = scenario.changed({"policies.added": added, "objective.maximize": "ctr"})
    reused = feedsim.run(larger, reuse="old", jobs=1)
    assert len(made) == larger.seeds
    fresh = feedsim.run(larger, jobs=1)
    assert reused.summary == fresh.summary
    assert all(table.equals(fresh.tables[name]) for name, table in reused.tables.items())


@pytest.mark.parametrize(
    ("changed", "again"),
    [({"policies.ucb.c": 0.3}, 1), ({"policies.greedy.prior": {"a": 1, "b": 9}}, 2)],
)
def test_a_changed_policy_is_run_again_with_those_that_follow_it(home, made, changed, again):
    scenario = feedsim.load("world.toml", {"switch_day": 1}).comparing(["greedy", "ucb"])
    feedsim.run(scenario, out="old", jobs=1)
    made.clear()
    feedsim.run(scenario.changed(changed), reuse="old", jobs=1)
    assert len(made) == again * scenario.seeds


def test_no_run_is_reused_once_a_matrix_has_changed(home, made):
    def run(liked, **folders):
        rows = (
            f"{user},{item},{0.9 if item == liked else 0.1}" for user in "abc" for item in "wxyz"
        )
        Path("m.csv").write_text("\n".join(["user,item,click", *rows]))
        Path("m.toml").write_text(MATRIX)
        made.clear()
        feedsim.run(feedsim.load("m.toml"), jobs=1, **folders)
        return len(made)

    assert [run("x", out="old"), run("x", reuse="old"), run("y", reuse="old")] == [1, 0, 1]


@pytest.mark.parametrize("study", ["run", "abtest"])
def test_finished_results_are_not_overwritten(cli, home, study):
    cli(STUDIES[study], *QUICK, "--out", "o")
    before, again = contents("o"), cli(STUDIES[study], *QUICK, "--out", "o")
    assert (again.status, "already holds something" in again.err) == (2, True)
    assert contents("o") == before


@pytest.mark.parametrize(
    ("other", "told"),
    [
        ("abtest world.toml greedy moody --share 0.3", "the treated share has changed"),
        ("abtest world.toml moody greedy", "the scenario has changed"),
        ("run world.toml", "already holds something (abtest.json)"),
    ],
)
def test_another_study_is_refused_and_harms_nothing(cli, home, made, other, told):
    interrupted(cli, made, 1, STUDIES["abtest"], *QUICK)
    before, refused = sorted(Path("o").rglob("*")), cli(other, *QUICK, "--out", "o")
    assert (refused.status, told in refused.err) == (2, True)
    assert sorted(Path("o").rglob("*")) == before


@pytest.fixture
def reader(home):
    """The plug-in, which is the second policy, reads a data file."""
    Path("reader.py").write_text(READER)
    Path("sign.txt").write_text("1")
    return "--set", 'policies.moody.kind="reader.py:Reader"'


@pytest.mark.parametrize(
    ("study", "most"),
    [
        ("run world.toml", 3),
        ("abtest world.toml greedy moody", 1),
        ("sweep world.toml --vary feed.slots=2,3", 3),
    ],
)
def test_a_changed_data_file_cannot_mix_old_numbers_with_new(cli, made, reader, study, most):
    command = study, *QUICK, *reader
    whole = cli(*command)
    interrupted(cli, made, most, *command)
    before = sorted(Path("o").rglob("*"))
    Path("sign.txt").write_text("-1")
    for log in [], ["--log"]:
        refused = cli(*command, *log, "--out", "o")
        assert (refused.status, "sign.txt has changed" in refused.err) == (2, True)
        assert [path for path in sorted(Path("o").rglob("*")) if path.name != "logs"] == before
    Path("sign.txt").write_text("1")
    assert cli(*command, "--out", "o").out == whole.out


def test_reuse_takes_nothing_that_a_changed_data_file_has_outdated(cli, reader):
    Path("second.txt").write_text("1")
    command = "sweep world.toml --vary policies.moody.file=sign.txt,second.txt", *QUICK, *reader
    old = cli(*command, "--out", "old")
    Path("second.txt").write_text("-1")
    reused = cli(*command, "--reuse", "old")
    assert "second.txt has changed" in reused.err
    assert reused.out == cli(*command).out != old.out


def test_after_a_plugin_fails_the_same_command_resumes_or_begins_again(cli, made, reader):
    command = "run world.toml", *QUICK, *reader
    whole = cli(*command)
    Path("sign.txt").unlink()
    assert cli(*command, "--out", "resumed").status == cli(*command, "--out", "mended").status == 1

    Path("sign.txt").write_text("1")
    made.clear()
    assert cli(*command, "--out", "resumed").out == whole.out
    assert len(made) == 2  # The plug-in's two runs.
    assert cli(*command, "--seeds", 3, "--out", "mended").status == 2
    Path("reader.py").write_text(READER.replace("* items.mean", "* -items.mean"))
    mended = cli(*command, "--out", "mended")
    assert mended.out == cli(*command).out != whole.out


def test_runs_without_their_log_are_made_again_for_one(cli, home, made):
    command = STUDIES["compare"], *QUICK
    interrupted(cli, made, 2, *command)
    summary = json.loads(cli(*command, "--log", "--out", "o").out)
    shown = sum(sum(p["impressions"]["values"]) for p in summary["policies"].values())
    assert len(pl.read_parquet("o/log.parquet")) == shown


def test_a_damaged_log_is_made_again(cli, home, made):
    command = STUDIES["compare"], *QUICK, "--log"
    cli(*command, "--out", "whole")
    interrupted(cli, made, 2, *command)
    next(Path("o/saved/logs").glob("*.parquet")).write_bytes(b"PAR1")
    cli(*command, "--out", "o")
    assert contents("o") == contents("whole")


def test_a_users_file_with_the_plans_name_makes_no_folder_resumable(cli, home):
    Path("o/saved").mkdir(parents=True)
    Path("o/saved/model.bin").touch()
    Path("o/run.json").write_text('{"code": "mine"}')
    before = contents("o")
    assert cli(STUDIES["run"], *QUICK, "--out", "o").status == 2
    assert contents("o") == before


@pytest.mark.parametrize("sign", ["-1", "no number"])
def test_a_finished_sweep_never_gets_other_numbers(cli, reader, sign):
    command = "sweep world.toml --vary feed.slots=2,3 --out o", *QUICK, *reader
    cli(*command)
    shutil.rmtree("o/saved")
    before = contents("o")
    Path("sign.txt").write_text(sign)
    refused = cli(*command)
    assert (refused.status, "are left as they are" in refused.err) == (2, True)
    assert contents("o") == before


def test_a_new_study_needs_only_its_own_classes(home, monkeypatch):
    class Counts(Result):
        study = "counts"

    class Counting(Study):
        command, scenario = "count", feedsim.load("world.toml")

        def answer(self, on):
            tasks = [
                Task(lambda t: {"n": {"seed": t.seed}}, self.scenario, s, ("n",)) for s in (0, 1)
            ]
            table = pl.DataFrame([runs["n"] for runs in execute.execute(tasks, on, "")])
            return Counts.of(self.scenario, {"n": 2}, tables={"t.csv": table, "t.parquet": table})

    saved = Counting().run_into(Path("o"), execute.Execution(1))
    opened = Counts.open("o")
    assert opened.summary == saved.summary
    assert [table["seed"].to_list() for table in opened.tables.values()] == [[0, 1]] * 2


@pytest.mark.parametrize("compiled", [False, True])
def test_a_first_run_says_that_it_compiles(cli, home, monkeypatch, compiled):
    monkeypatch.setattr(execute, "is_compiled", lambda _: compiled)
    done = cli("run world.toml --jobs 1 --no-plots")
    assert (done.status, "Compiling" in done.err) == (0, not compiled)


def test_one_policy_and_seed_in_two_scenarios_are_two_runs():
    tasks = [policy_tasks(small({"days": days, "seeds": 1}), ["greedy"])[0] for days in (2, 3)]
    done = execute.execute(tasks, execute.Execution(jobs=1), "")
    assert [len(runs["greedy"]["daily"]) for runs in done] == [2, 3]
