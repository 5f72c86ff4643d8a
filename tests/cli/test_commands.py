import errno
import json
import re
import sys
from pathlib import Path

import pytest
from worlds import small

import feedsim
from feedsim.report import style
from feedsim.results import result
from feedsim.scenario.loading import bundled

RUN = "run", "tiny.toml", "--jobs", "1"
NUMBERS = {"scenario.toml", "summary.json", "manifest.json", "daily.csv", "items.parquet"}


@pytest.fixture(autouse=True)
def tiny_scenario(tmp_path):
    scenario = small({"days": 4, "seeds": 2}, greedy={"kind": "greedy"}, ucb={"kind": "ucb"})
    (tmp_path / "tiny.toml").write_text(scenario.to_toml(), encoding="utf-8")


def files(folder):
    """Return the names of the files in a folder, apart from the saved runs."""
    paths = Path(folder).rglob("*")
    return {path.name for path in paths if path.is_file() and path.parent.name != "saved"}


def test_json_is_alone_on_stdout_and_no_plots_still_writes_the_report(cli):
    status, out, err = cli(*RUN, "--json", "--no-plots", "--log")
    folder = Path("outputs/tiny/001")
    assert status == 0
    assert json.loads(out) == json.loads((folder / "summary.json").read_bytes())
    assert str(folder) in err
    assert files(folder) == NUMBERS | {"report.html", "log.parquet"}
    assert "<img" not in (folder / "report.html").read_text(encoding="utf-8")


def test_report_prints_what_run_did_and_adds_the_pictures(cli):
    first = cli(*RUN, "--no-plots", "--out", "here").answer
    saved = {name: Path("here", name).read_bytes() for name in NUMBERS}
    status, again, _ = cli("report", "here", "--format", "svg", "--animate")
    assert (status, again) == (0, first)
    assert files("here") >= {"main.png", "main.svg", "baseline_only.png", "animation.gif"}
    assert "data:image/png" in Path("here/report.html").read_text(encoding="utf-8")
    assert saved == {name: Path("here", name).read_bytes() for name in NUMBERS}


def test_compare_takes_the_first_name_as_its_baseline(cli):
    _, out, _ = cli("compare", "tiny.toml", "random", "ucb", "--jobs", "1", "--no-plots", "--json")
    summary = json.loads(out)
    assert (summary["baseline"], list(summary["policies"])) == ("random", ["random", "ucb"])


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["compare", "tiny.toml", "greedy", "tompson"], "Did you mean thompson?"),
        ([*RUN, "--no-plots", "--animate"], "Drop one"),
        ([*RUN, "--format", "jpg"], "svg"),
        (["report", "."], "no summary.json"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, arguments, hint):
    status, out, err = cli(*arguments)
    assert (status, out) == (2, "")
    assert hint in err
    assert files(".") == {"tiny.toml"}


@pytest.mark.parametrize("study", ["unheard_of", "colours", 7])
def test_report_refuses_a_study_that_it_cannot_redraw(cli, study):
    Path("summary.json").write_text(json.dumps({"format": 1, "study": study}))
    status, _, err = cli("report", ".")
    assert status == 2
    assert "cannot redraw" in err


FAILURES = [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space left on device"), 1)]


@pytest.mark.parametrize(("failure", "expected"), FAILURES)
def test_a_failure_while_saving_leaves_only_the_runs_to_resume_from(
    cli, monkeypatch, failure, expected
):
    def fail(table, path):
        path.write_text("policy,se")
        raise failure

    monkeypatch.setattr(result, "save_table", fail)
    assert cli(*RUN).status == expected
    assert files("outputs") == {"run.json"}
    assert len(list(Path("outputs").rglob("*.npz.gz"))) == 4


@pytest.mark.parametrize(("failure", "expected"), FAILURES)
def test_a_failure_while_drawing_keeps_the_numbers(cli, monkeypatch, failure, expected):
    def fail(path, content, write=Path.write_bytes):
        if path.suffix != ".png":
            return write(path, content)
        path.write_text("half")
        raise failure

    monkeypatch.setattr(style, "render", lambda *_: b"")
    monkeypatch.setattr(Path, "write_bytes", fail)
    status, _, err = cli(*RUN)
    assert status == expected
    assert files("outputs") == NUMBERS
    assert f"feedsim report {Path('outputs/tiny/001')}" in err


def test_the_death_spirals_whole_answer_fits_a_screen(cli):
    tiny = "--set users.initial=100 --set items.initial=100 --set items.per_day=2 --seeds 2"
    done = cli(f"run death_spiral {tiny} --set days=8 --set switch_day=6 --jobs 1 --no-plots")
    # Only a slow machine prints lines of progress.
    lines = [line for line in (done.answer + done.err).splitlines() if not line.endswith(" s left")]
    assert (done.status, len(lines) <= 42, max(map(len, lines)) <= 80) == (0, True, True)


@pytest.mark.parametrize("command", ["run tiny.toml", "abtest tiny.toml greedy ucb"])
@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("--maximize watch_hours", "not a metric of this scenario"),
        ("--maximize ctr --minimize regret", "not both"),
        ("--limit ctr>5", "above 100%"),
        ("--limit ctr=5%", "is not a limit"),
        ("--minimize regret --set creators={}", "Regret cannot rank"),
    ],
)
def test_an_objective_that_cannot_be_met_is_refused_at_once(cli, command, options, told):
    done = cli(f"{command} {options}")
    assert (done.status, told in done.err, files(".")) == (2, True, {"tiny.toml"})


def test_the_new_scenario_runs(cli):
    quote = '"' if sys.platform == "win32" else "'"
    assert f"feedsim run {quote}我的 $feed.toml{quote}" in cli("new '我的 $feed'").out
    done = cli("run '我的 $feed.toml' --seeds 1 --set days=3 --jobs 1 --no-plots --json")
    summary = json.loads(done.out)
    assert summary["title"] == "我的 $feed"
    assert summary["policies"]["explore_pool"]["starved_share"]["mean"] < 1


def test_what_new_comments_out_is_valid_too(cli):
    cli("new mine.toml")
    file = Path("mine.toml")
    file.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", file.read_text("utf-8")), "utf-8")
    scenario = feedsim.load(file)
    assert scenario.switch_day
    assert scenario.changes
    assert scenario.retention


def test_new_can_start_from_a_bundled_scenario(cli):
    cli("new mine --like filter_bubble")
    assert Path("mine.toml").read_text("utf-8") == bundled()["filter_bubble"].read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("mine", "already exists"),
        ("''", "not a file name"),
        ("absent/other", "cannot be made"),
        ("other --like filter_buble", "Did you mean filter_bubble?"),
    ],
)
def test_a_refused_new_writes_nothing(cli, arguments, told):
    Path("tiny.toml").unlink()
    Path("mine.toml").write_text("precious")
    done = cli(f"new {arguments}")
    assert done.status == 2
    assert told in done.err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"mine.toml": "precious"}
