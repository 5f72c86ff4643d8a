"""Opening results runs none of the code that they name, and needs none of it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import NEURAL_EXTRA, FeedsimProcess, hiding
from worlds import FORMAT_1, small

import feedsim
from feedsim.scenario import limits

PARTS = """
import pathlib, numpy as np, feedsim
pathlib.Path("RAN").touch()
class Ranker(feedsim.Ranker):
    class Settings(feedsim.Settings):
        bonus: float = feedsim.setting(0.1, "Added to every score", live=True)
    def score(self, requests, items): return items.mean + self.settings.bonus
class Prior(feedsim.Prior):
    def predict(self, items): return None
class Reranker(feedsim.Reranker):
    def rerank(self, requests, items, listed, scores): return listed[:, :5]
class Gate(feedsim.Gate):
    def judge(self, evidence): return np.full(len(evidence.rate), feedsim.DROP)
class Pool(feedsim.Pool):
    def queue(self, items, served, dealt): return feedsim.Queue(items.id, 5)
"""
WORLD = {"days": 2, "users.initial": 40, "policies.mine.kind": "greedy"}
PLACES = {
    "ranker": lambda kind: {
        "policies.mine.kind": kind("Ranker"),
        "changes": [{"day": 1, "key": "policies.mine.bonus", "value": 0.2}],
        "sliders": [{"key": "policies.mine.bonus", "label": "b", "low": 0, "high": 1, "step": 1}],
    },
    "candidates": lambda kind: {"policies.mine.candidates.kind": kind("Ranker")},
    "prior": lambda kind: {"policies.mine.prior": kind("Prior")},
    "diversity": lambda kind: {"policies.mine.diversity": kind("Reranker")},
    "pool": lambda kind: {"policies.mine.pool": kind("Pool")},
    "gate": lambda kind: {"policies.mine.pool": {"kind": "tiered", "gate": kind("Gate")}},
    "warm_up": lambda kind: {"warm_up": {"days": 1, "policy": {"kind": kind("Ranker")}}},
}


def in_a_file(name):
    return f"parts.py:{name}"


def installed(name):
    return f"my_{name}"


@pytest.fixture(autouse=True)
def parts(monkeypatch):
    """As a file, and as a package that pip has installed."""
    Path("parts.py").write_text(PARTS)
    (info := Path("site/parts-1.0.dist-info")).mkdir(parents=True)
    Path("site/installed_parts.py").write_text(PARTS)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: parts\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[feedsim.{name.lower()}s]\nmy_{name} = installed_parts:{name}\n"
            for name in ("Ranker", "Prior", "Reranker", "Gate", "Pool")
        )
    )
    monkeypatch.syspath_prepend(Path("site").resolve())
    forget()


def forget():
    """From here on, importing a plug-in leaves its mark again."""
    Path("RAN").unlink(missing_ok=True)
    for name in [name for name in sys.modules if name.startswith(("plugin_", "installed_parts"))]:
        del sys.modules[name]


def ran():
    return Path("RAN").exists()


def sent(values):
    Path("sent").mkdir()
    (results := feedsim.run(small(WORLD | values), jobs=1)).write_numbers(Path("sent"))
    forget()
    return results


@pytest.mark.parametrize("kind", [in_a_file, installed])
@pytest.mark.parametrize("place", PLACES)
def test_only_trust_runs_a_plugin_wherever_it_is_named(cli, place, kind):
    results = sent(PLACES[place](kind))
    opened = feedsim.open_results("sent")
    assert opened.summary == results.summary
    assert opened.scenario.to_toml() == results.scenario.to_toml()
    named = str(Path("sent/parts.py").resolve()) if kind is in_a_file else "(installed)"
    for scenario in opened.scenario, opened.scenario.changed({"seeds": 2}).on_day(1):
        with pytest.raises(feedsim.InputError, match=r"feedsim\.load") as refusal:
            feedsim.run(scenario, jobs=1)
        assert named in str(refusal.value)
    refused = cli("trace sent --item 0 --jobs 1")
    assert (refused.status, refused.out) == (2, "")
    assert named in refused.err and "--trust" in refused.err
    assert not ran()

    assert "Under mine" in cli("trace sent --item 0 --jobs 1 --trust").out
    assert ran()


@pytest.mark.parametrize(
    "command",
    [
        "run w.toml",
        "abtest w.toml greedy mine",
        "sweep w.toml --vary feed.slots=5 --set policies.greedy.prior=my_Prior",
    ],
)
def test_a_report_is_the_same_with_the_plugins_and_without_them(cli, command):
    Path("w.toml").write_text(small(WORLD | PLACES["ranker"](in_a_file)).to_toml())
    first = cli(f"{command} --jobs 1 --no-plots --out sent")
    forget()
    assert cli("report sent")[:2] == (0, first.answer)
    assert "class Gate" in Path("sent/report.html").read_text("utf-8")
    Path("sent/parts.py").unlink()
    shutil.rmtree("site")
    assert cli("report sent --no-plots")[:2] == (0, first.answer)
    assert not ran()


def test_a_sweep_does_not_run_the_plugins_in_its_bundles_either(cli):
    bundles = {
        "a": {"policies.mine.kind": "greedy"},
        "b": {"policies.mine.kind": "parts.py:Ranker"},
    }
    sweep = {"sweep": {"vary": {"way": ["a", "b"]}, "bundles": {"way": bundles}}}
    feedsim.run_sweep(small(WORLD | sweep), out="swept", jobs=1)
    sent(sweep)
    shutil.copy("parts.py", "sent")
    assert cli("report swept --no-plots").status == 0
    with pytest.raises(feedsim.InputError, match=r"not loaded: .*parts\.py"):
        feedsim.run_sweep(feedsim.open_results("sent").scenario, jobs=1)
    assert not ran()


def test_an_opened_scenario_runs_all_but_the_folders_code():
    results = sent(PLACES["ranker"](in_a_file))
    scenario = feedsim.open_results("sent").scenario
    assert scenario.policies["mine"].ranker.settings.bonus == 0.1
    Path("own.py").write_text(PARTS.replace("RAN", "OWN"))
    again = feedsim.run(scenario.comparing(["greedy", "own.py:Ranker"]), jobs=1)
    assert again.estimate("greedy", "clicks") == results.estimate("greedy", "clicks")
    assert Path("OWN").exists()
    with pytest.raises(feedsim.InputError, match="not loaded"):
        feedsim.run(scenario.comparing(["greedy", "sent/../sent/parts.py:Ranker"]), jobs=1)
    with pytest.raises(feedsim.InputError, match="takes no prior"):
        scenario.comparing(["random"]).changed({"policies.random.prior": "fitted"})
    assert not ran()
    assert feedsim.run(feedsim.load("sent"), jobs=1).summary == results.summary


@pytest.mark.parametrize("linked", [False, True])
def test_a_report_shows_no_code_but_what_ran(cli, linked):
    if linked:
        shutil.copytree(FORMAT_1 / "run", "sent")
        Path("private.py").write_text("something_else = 1")
        Path("sent/p.py").unlink()
        Path("sent/p.py").symlink_to(Path("private.py").resolve())
    else:
        sent(PLACES["prior"](in_a_file))
        Path("sent/parts.py").write_text("something_else = 1")
    Path("sent/report.html").unlink(missing_ok=True)
    assert cli("report sent --no-plots").status == 0
    assert "something_else" not in Path("sent/report.html").read_text("utf-8")


def test_the_memory_limit_is_for_running_and_not_for_reading(cli, monkeypatch):
    sent({})
    monkeypatch.setattr(limits, "MOST_BYTES", 1)
    assert cli("report sent --no-plots").status == 0
    with pytest.raises(feedsim.InputError, match="GB of memory"):
        feedsim.run(feedsim.open_results("sent").scenario, jobs=1)
    assert "GB of memory" in cli("trace sent --item 0").err


def test_a_networks_results_need_the_extra_only_to_run_again():
    pytest.importorskip("jax")
    results = feedsim.run(small(WORLD), jobs=1)
    with_network = results.scenario.changed({"policies.mine.kind": "two_tower", "topics": {}})
    Path("sent").mkdir()
    feedsim.Results(**vars(results) | {"scenario": with_network}).write_numbers(Path("sent"))
    report = FeedsimProcess("report sent --json --no-plots", without=NEURAL_EXTRA).finish()
    assert json.loads(report.out) == results.summary
    script = hiding(NEURAL_EXTRA) + "import feedsim as f; f.run(f.open_results('sent').scenario)"
    again = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "needs the neural extra" in again.stderr
