import json
import os
import shutil
from pathlib import Path

import pytest
from command_line import FeedsimProcess
from worlds import small

import feedsim

QUICK = "--seeds 2 --set days=2 --no-plots --json"


def install(module, entry_points):
    """Lay out a package in the working folder, as pip would."""
    info = Path(f"{module}-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(entry_points)


def test_files_and_entry_points_give_the_same_numbers_in_worker_processes(guide_files, cli):
    install("my_ranker", "[feedsim.rankers]\nrecent = my_ranker:Recent\n")
    by_file = json.loads(cli(f"run mine.toml {QUICK} --jobs 1").out)
    line = f"run mine.toml {QUICK} --jobs 2 --set policies.recent.kind=recent"
    path = os.pathsep.join([str(Path.cwd()), str(Path(feedsim.__file__).parents[1])])
    done = FeedsimProcess(line, env=os.environ | {"PYTHONPATH": path}).finish()
    assert done.status == 0, done.err
    assert json.loads(done.out)["policies"] == by_file["policies"]


@pytest.mark.parametrize(
    ("family", "target", "key"),
    [
        ("prior", "my_parts:TopicMean", "policies.parts.prior.kind"),
        ("pool", "my_parts:NewestFirst", "policies.parts.pool.kind"),
        ("reranker", "my_parts:YoungOnTop", "policies.parts.diversity"),
        ("gate", "my_gate:Confident", "policies.recent.pool.gate.kind"),
    ],
)
def test_every_family_has_entry_points(guide_files, cli, monkeypatch, family, target, key):
    install("mine", f"[feedsim.{family}s]\ninstalled = {target}\nbroken = nowhere:Nothing\n")
    monkeypatch.syspath_prepend(Path.cwd())
    assert '"installed"' in feedsim.load("mine.toml", {key: "installed"}).to_toml()
    listed = json.loads(cli("list policies --json").out)["policies"][f"{family}s"]
    assert listed["installed"]["available"]
    assert "No module named 'nowhere'" in listed["broken"]["meaning"]


def test_saved_results_run_again_without_the_original_files(guide_files, cli):
    Path("parts").mkdir()
    Path("my_ranker.py").rename("parts/my_ranker.py")
    moved = "--set policies.recent.kind=parts/my_ranker.py:Recent"
    first = cli(f"run mine.toml {QUICK} --jobs 1 {moved} --out first")
    shutil.rmtree("parts")
    for name in "my_gate.py", "my_parts.py":
        Path(name).unlink()
    again = cli("run first/scenario.toml --no-plots --json --jobs 1")
    assert json.loads(again.out)["policies"] == json.loads(first.out)["policies"]


@pytest.mark.parametrize(
    ("key", "value", "told"),
    [
        ("keep", 2, "policies.recent.keep = 2: must be at most 1"),
        ("keep", True, "must be a number"),
        ("kep", 0.5, "Did you mean keep?"),
        ("pool.gate.confidence", 0.2, "pool.gate.confidence = 0.2: must be above 0.5"),
        ("kind", "my_ranker.py:Recnt", "Did you mean Recent?"),
        ("kind", "my_ranker.py", 'Write "my_ranker.py:ClassName"'),
        ("kind", "absent.py:Recent", "cannot be read"),
        ("kind", "my_gate.py:Confident", "must be a subclass of feedsim.Ranker"),
    ],
)
def test_a_plugins_settings_are_validated(guide_files, key, value, told):
    with pytest.raises(feedsim.InputError) as refusal:
        feedsim.load("mine.toml", {f"policies.recent.{key}": value})
    assert told in str(refusal.value)


def test_settings_that_drop_the_inherited_ones_are_refused():
    Path("p.py").write_text(
        "import feedsim\nclass P(feedsim.Pool):\n  class Settings(feedsim.Settings): goal: int = 5"
    )
    with pytest.raises(feedsim.InputError, match=r"class Settings\(Pool.Settings\)"):
        small(p={"kind": "greedy", "pool": "p.py:P"})


@pytest.mark.parametrize("change", [{"key": "bonus", "value": 5.0}, {"key": "keep", "value": 0.5}])
def test_only_a_plugins_live_settings_change_in_mid_run(guide_files, change):
    plain = feedsim.load("mine.toml", {"days": 2, "seeds": 1}).comparing(["recent"])
    changes = [{"day": 1, "key": f"policies.recent.{change['key']}", "value": change["value"]}]
    if change["key"] == "keep":
        with pytest.raises(feedsim.InputError, match="cannot change in mid-run"):
            plain.changed({"changes": changes})
        return
    before, after = (
        feedsim.run(scenario, jobs=1).daily["clicks"]
        for scenario in (plain, plain.changed({"changes": changes}))
    )
    assert before[0] == after[0]
    assert before[1] > after[1]


@pytest.mark.parametrize(
    ("base", "method", "table"),
    [
        ("Ranker", "score", {"kind": "bad.py:Bad"}),
        ("Ranker", "setup", {"kind": "bad.py:Bad"}),
        ("Prior", "predict", {"prior": "bad.py:Bad"}),
        ("Pool", "queue", {"pool": "bad.py:Bad"}),
        ("Reranker", "rerank", {"diversity": "bad.py:Bad"}),
        ("Gate", "judge", {"pool": {"kind": "tiered", "tiers": [5], "gate": "bad.py:Bad"}}),
        ("Gate", "learn", {"pool": {"kind": "tiered", "gate": "bad.py:Bad"}}),
    ],
)
def test_a_failure_is_told_with_its_name_and_its_own_traceback(base, method, table):
    Path("bad.py").write_text(
        f"import feedsim\nclass Bad(feedsim.{base}):\n  def {method}(*_):\n    return {{}}['oops']"
    )
    with pytest.raises(feedsim.PluginError) as failure:
        feedsim.run(small(mine={"kind": "greedy"} | table), jobs=1)
    told = str(failure.value)
    assert "mine (bad.py:Bad)" in told
    assert f'File "bad.py", line 4, in {method}\n    return {{}}[' in told
    assert told.count("File ") == 1
    assert told.endswith("KeyError: 'oops'")


def test_a_failed_run_exits_with_1_and_leaves_no_results(guide_files, cli):
    Path("my_ranker.py").write_text(Path("my_ranker.py").read_text().replace("np.sqrt", "np.sqr"))
    done = cli(f"run mine.toml {QUICK} --jobs 1 --out first")
    assert (done.status, done.out) == (1, "")
    assert 'File "my_ranker.py"' in done.err
    assert {path.name for path in Path("first").iterdir()} == {"run.json", "saved"}


def test_a_file_that_cannot_be_loaded_shows_where():
    Path("bad.py").write_text("import feedsim\nclass Bad(feedsim.Ranker)\n")
    with pytest.raises(feedsim.InputError, match=r'(?s)File "bad.py", line 2.*SyntaxError'):
        small(mine={"kind": "bad.py:Bad"})


def test_what_a_plugin_prints_stays_out_of_the_json(guide_files, cli):
    source = Path("my_ranker.py").read_text()
    Path("my_ranker.py").write_text(
        "print('loading')\n" + source.replace("np.zeros(3)", "np.zeros(3); print('hi')")
    )
    done = cli(f"run mine.toml {QUICK} --jobs 1")
    assert json.loads(done.out)["baseline"] == "greedy"
    assert "loading\n" in done.err
    assert "hi\n" in done.err


def test_two_different_files_may_not_share_a_name(guide_files):
    Path("other").mkdir()
    other = Path(shutil.copy("my_ranker.py", "other"))
    values = {"policies.other.kind": f"{other}:Recent"}
    assert len(feedsim.load("mine.toml", values).plugin_files) == 4
    other.write_text(other.read_text() + "# Edited\n")
    with pytest.raises(feedsim.InputError, match="shares its file name"):
        feedsim.load("mine.toml", values)


def test_a_setting_that_the_policy_table_would_swallow_is_refused(guide_files):
    Path("my_ranker.py").write_text(Path("my_ranker.py").read_text().replace("bonus", "boost"))
    with pytest.raises(feedsim.InputError, match="has a setting boost, which this table uses"):
        feedsim.load("mine.toml")
