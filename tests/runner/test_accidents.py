"""Accidents end early and clearly, and what is saved is never stale and can be moved."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from command_line import NEURAL_EXTRA, FeedsimProcess
from worlds import small

import feedsim
from feedsim import files
from feedsim.scenario import limits
from feedsim.studies.sensitivity import baseline_run as calibration

QUICK = "--jobs 1 --no-plots"
PARTS = """
from pathlib import Path

import numpy as np
import polars as pl

import feedsim


class Odd(feedsim.Settings):
    value: str = "1"


class Keen(feedsim.Mechanism):
    class Settings(Odd):
        trait: str = "habit"

    def end_day(self, day):
        getattr(self.users, self.settings.trait)[:] *= float(self.settings.value)


class Hooked(feedsim.Mechanism):
    Settings = Odd

    def after_round(self, round):
        self.users.habit[round.impressions().user] = float(self.settings.value)


class Lift(feedsim.Mechanism):
    Settings = Odd

    def appeal(self, users, items, time_days):
        return float(self.settings.value)


class Taste(feedsim.Mechanism):
    Settings = Odd

    def taste(self, users, affinity):
        return np.full((len(users), 1), float(self.settings.value))


class Count(feedsim.Metric):
    Settings, tallies = Odd, ("n",)

    def measure(self, sums):
        return float(self.settings.value)


class Guess(feedsim.Ranker):
    Settings = Odd

    def score(self, requests, items):
        return items.mean

    def estimate(self, items):
        return np.full(len(items), float(self.settings.value))


class Belief(feedsim.Prior):
    class Settings(feedsim.Prior.Settings, Odd):
        pass

    def predict(self, items):
        return np.full(len(items), float(self.settings.value))


class Waiting(feedsim.Pool):
    class Settings(feedsim.Pool.Settings, Odd):
        pass

    def queue(self, items, served, dealt):
        return feedsim.Queue(items.id, float(self.settings.value))


class Bonus(feedsim.Ranker):
    class Settings(feedsim.Settings):
        weight: float = 0.0
        reader: str = "python"

    def setup(self):
        if self.settings.reader == "polars":  # It opens the file by itself.
            self.bonus = pl.scan_csv("bonus.csv").collect()["bonus"][0]
        else:  # It has no effect, so only the file itself can show a change.
            self.bonus = 0 * len(Path("bonus.csv").read_text())

    def score(self, requests, items):
        return items.mean + self.settings.weight * self.bonus * items.id
"""
PLACES = {
    "Keen": lambda table: {"mechanisms.own": table},
    "Hooked": lambda table: {"mechanisms.own": table},
    "Lift": lambda table: {"mechanisms.own": table},
    "Taste": lambda table: {"mechanisms.own": table},
    "Count": lambda table: {"metrics.own": table},
    "Guess": lambda table: {"policies.greedy": table},
    "Belief": lambda table: {"policies.greedy.prior": table},
    "Waiting": lambda table: {"policies.greedy.pool": table},
}


@pytest.fixture(autouse=True)
def parts(in_an_empty_folder):
    Path("parts.py").write_text(PARTS)


def with_part(part, value, **more):
    table = {"kind": f"parts.py:{part}", "value": value, **more}
    return small({"days": 12, "seeds": 1} | PLACES[part](table), greedy={"kind": "greedy"})


@pytest.mark.parametrize(
    ("part", "value"),
    [(part, value) for part in PLACES for value in ("nan", "inf", "1e+300")]
    + [(part, "-2") for part in ("Keen", "Hooked", "Lift", "Belief")],
)
def test_a_plugins_impossible_number_is_told_with_its_name(part, value):
    with pytest.raises(feedsim.PluginError) as failure:
        feedsim.run(with_part(part, value), jobs=1)
    assert f"parts.py:{part}" in str(failure.value) and f" {value}," in str(failure.value)


def test_activity_is_held_to_the_same():
    with pytest.raises(feedsim.PluginError, match="activity to nan"):
        feedsim.run(with_part("Keen", "nan", trait="activity"), jobs=1)


def test_a_world_that_runs_away_is_stopped_before_its_visits_are_drawn():
    with pytest.raises(feedsim.PluginError, match=r"run away: day 2 .*own \(parts.py:Keen\)"):
        feedsim.run(with_part("Keen", "150"), jobs=1)


def test_a_smaller_excess_is_stopped_only_if_it_would_not_fit(monkeypatch):
    scenario = small({"users.initial": 100_000, "feed.refresh_minutes": 1440})
    limits.check_traffic(scenario, 3, visits=2e6)
    monkeypatch.setattr(limits, "total_bytes", lambda: 1e9)
    with pytest.raises(feedsim.FeedsimError, match=r"the limit is 1\.0"):
        limits.check_traffic(scenario, 3, visits=2e6)


def test_an_impossible_tuning_is_refused_at_once(cli):
    Path("w.toml").write_text(small().to_toml())
    done = cli("tune w.toml --trials 1000 --seeds 500")
    assert (done.status, "the limit is 100,000" in done.err) == (2, True)
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("reader", "told"), [("python", "bonus.csv has"), ("polars", "other numbers")]
)
def test_no_run_is_taken_up_after_a_plugins_data_has_changed(cli, reader, told):
    policy = {"kind": "parts.py:Bonus", "reader": reader}
    grid = {"days": 2, "seeds": 2, "sweep.vary": {"policies.own.weight": [0, 1]}}
    Path("bonus.csv").write_text("bonus\n0\n")
    Path("w.toml").write_text(small(grid, own=policy).to_toml())
    assert cli(f"sweep w.toml {QUICK} --out old").status == 0
    assert "4 of 4 runs were taken" in cli(f"sweep w.toml {QUICK} --reuse old --out copy").err

    Path("bonus.csv").write_text("bonus\n5\n")
    fresh = json.loads(cli(f"sweep w.toml {QUICK} --json").out)
    for folder in "old", "copy":
        reused = cli(f"sweep w.toml {QUICK} --json --reuse {folder}")
        assert (json.loads(reused.out), told in reused.err) == (fresh, True)
    resumed = cli(f"sweep w.toml {QUICK} --out old")
    assert (resumed.status, told in resumed.err) == (2, True)


@pytest.mark.parametrize(
    "command",
    [
        "run w.toml",
        "compare w.toml greedy parts.py:Guess",
        "tune w.toml --trials 2",
        "abtest w.toml random greedy",
        "sweep w.toml --vary matrix.file=HERE/data/m.csv,HERE/other/m.csv",
        "sweep w.toml --vary policies.greedy.kind=greedy,HERE/parts.py:Bonus",
    ],
)
def test_results_hold_no_whole_path_and_run_wherever_the_project_goes(cli, monkeypatch, command):
    (project := Path("private_project").resolve()).mkdir()
    shutil.copy("parts.py", project)
    monkeypatch.chdir(project)
    for folder, chance in ("data", 0.2), ("other", 0.4):
        Path(folder).mkdir()
        cells = {"user": [0, 0, 1, 1], "item": [0, 1, 0, 1], "click": chance}
        pl.DataFrame(cells).write_csv(f"{folder}/m.csv")
    Path("w.toml").write_text(
        f"days = 1\nseeds = 2\nmatrix.file = '{project / 'data' / 'm.csv'}'\n"
        "policies = { random.kind = 'random', greedy.kind = 'greedy' }\n"
    )
    # Bonus fails for want of its file, and the cause is saved.
    first = cli(*command.replace("HERE", project.as_posix()).split(), *f"{QUICK} --out o".split())
    assert first.status == ("Bonus" in command)
    for path in files.parts_of(Path("o")):
        assert not any(place.encode() in path.read_bytes() for place in (project.name, sys.prefix))

    monkeypatch.chdir(project.parent)
    moved = project.rename("moved")
    verb = "sweep" if "matrix.file" in command else "run"
    again = cli(f"{verb} moved/o {QUICK} --json")
    assert again.status == 0, again.err
    if command == "run w.toml":
        assert json.loads(again.out) == json.loads((moved / "o/summary.json").read_bytes())


def test_results_that_are_saved_again_elsewhere_still_find_their_matrix():
    pl.DataFrame({"user": [0, 0], "item": [0, 1], "click": 0.5}).write_csv("m.csv")
    tables = {"days": 1, "matrix": {"file": "m.csv"}, "policies": {"a": {"kind": "random"}}}
    feedsim.run(feedsim.from_tables(tables), jobs=1).save("first")
    feedsim.open_results("first").save("deep/down/second")
    assert 'file = "../../../m.csv"' in Path("deep/down/second/scenario.toml").read_text("utf-8")
    assert feedsim.load("deep/down/second").matrix.recorded.items == 2


def test_calibrate_resumes_to_the_same_scenario(cli, monkeypatch):
    world = small({"days": 4, "seeds": 1}, greedy={"kind": "greedy"})
    feedsim.run(world, jobs=1, log="log.parquet")
    line, measure, made, most = (
        f"calibrate log.parquet {QUICK}",
        calibration.measure_items,
        [],
        10**6,
    )

    def counted(*arguments):
        if len(made) == most:
            raise KeyboardInterrupt
        made.append(1)
        return measure(*arguments)

    monkeypatch.setattr(calibration, "measure_items", counted)
    assert cli(f"{line} --out whole.toml").status == 0
    needed, most = len(made), len(made) + len(made) // 2
    stopped = cli(f"{line} --out feed.toml")
    assert stopped.status == 130 and "repeat with --out feed.toml" in stopped.err
    most = 10**6
    assert cli(f"{line} --out feed.toml").status == 0
    assert len(made) == 2 * needed
    assert Path("feed.toml").read_bytes() == Path("whole.toml").read_bytes()
    assert not list(Path().glob("*.unfinished"))


def printed_by(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return done.stdout.strip() + done.stderr


def test_gymnasium_makes_the_environment_without_an_import_of_feedsim():
    Path("w.toml").write_text(small().to_toml())
    made = "gymnasium.make('feedsim:feedsim/Feed-v0', scenario='w.toml', render_mode=None)"
    assert printed_by(f"import gymnasium; print(type({made}.unwrapped).__name__)") == "FeedEnv"


@pytest.mark.parametrize("imports", ["feedsim, gymnasium", "gymnasium, feedsim"])
def test_gymnasium_knows_the_environment_whichever_is_imported_first(imports):
    code = f"import {imports}; print(gymnasium.spec('feedsim/Feed-v0').entry_point)"
    assert printed_by(code) == "feedsim:FeedEnv"


def test_the_command_needs_none_of_the_extras():
    Path("w.toml").write_text(small({"days": 1, "seeds": 2}).to_toml())
    extras = "gymnasium", "bokeh", "dask", *NEURAL_EXTRA
    status, _, said = FeedsimProcess(f"run w.toml {QUICK}", without=extras).finish()
    assert status == 0, said


def test_an_action_that_rounding_took_past_its_bound_is_the_bound():
    key = "policies.own.epsilon"
    env = feedsim.FeedEnv(small(own={"kind": "epsilon_greedy"}), settings={key: (0.1, 0.3)})
    env.reset(seed=0)
    taken = [env.step(a)[4]["settings"][key] for a in ([-1.000001], [1.000001], {key: 0.30000001})]
    assert taken == [0.1, 0.3, 0.3]
    with pytest.raises(feedsim.InputError):
        env.step([1.01])


def test_a_plugin_is_found_in_the_working_folder_whatever_the_scenarios():
    Path("elsewhere").mkdir()
    Path("elsewhere/w.toml").write_text(small().to_toml())
    for name in "slot_machines", "elsewhere/w.toml":
        changed = feedsim.load(name).changed({"policies.own.kind": "parts.py:Guess"})
        assert list(changed.plugin_files) == ["parts.py"]
