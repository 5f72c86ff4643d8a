"""Running every design on every seed, and scaling each one's arms up to a launch."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from feedsim.errors import InputError
from feedsim.results.folders import scratch
from feedsim.results.storage import save_log
from feedsim.runner.cores import Workers, tracked
from feedsim.runner.meter import OnProgress
from feedsim.scenario.keys import join_key
from feedsim.scenario.limits import memory_problems
from feedsim.scenario.migration import FORMAT
from feedsim.scenario.problems import refuse
from feedsim.scenario.scenario import Scenario
from feedsim.studies.abtest.limits import measured_in, too_concentrated, why_not
from feedsim.studies.abtest.result import DESIGNS, AbResults, Effect, Reading, effect, reading
from feedsim.studies.abtest.task import Outcome, run_seed, work
from feedsim.studies.check.timing import default_jobs, worker_bytes
from feedsim.studies.compare.result import item_table
from feedsim.version import __version__

Worlds = dict[str, Outcome]


class AbTest:
    """Tests the treatment on `share` of the users, of the creators and of both, and launches it.

    Policies are named as for `Scenario.comparing`. Naming one twice makes an A/A test.
    """

    def __init__(
        self, scenario: Scenario, control: str, treatment: str, share: float = 0.5
    ) -> None:
        if not 0.01 <= share <= 0.99:
            raise InputError(f"The treated share is {share:g}. Give one from 0.01 to 0.99.")
        self.scenario, self.share = _two_policies(scenario, control, treatment).runnable(), share
        if too_large := list(memory_problems(self.scenario, always_forks=True)):
            raise refuse(scenario.source, too_large)
        obstacles = {name: why_not(self.scenario, name, "clicks", share) for name in DESIGNS}
        if all(obstacles.values()):
            reasons = " ".join(dict.fromkeys(filter(None, obstacles.values())))
            raise InputError(f"No design can be run. {reasons} Try a larger world.")
        self.worlds = ["control", "treatment", *(name for name in DESIGNS if not obstacles[name])]

    def run(
        self,
        *,
        jobs: int | None = None,
        cluster: str | None = None,
        log_folder: Path | None = None,
        on_progress: OnProgress | None = None,
    ) -> AbResults:
        """`log_folder` receives log.parquet, items.parquet and arms.parquet."""
        scenario, each = self.scenario, work(self.scenario, self.worlds)
        with ExitStack() as stack:
            parts = stack.enter_context(scratch(log_folder.resolve())) if log_folder else None
            jobs = jobs or default_jobs(worker_bytes(scenario, always_forks=True))
            workers = Workers(jobs, cluster, parts)
            meter, finish = stack.enter_context(
                tracked(scenario.seeds * each, on_progress, workers)
            )
            tasks = [
                (scenario, seed, self.worlds, self.share, meter, parts)
                for seed in scenario.seed_list
            ]
            seeds: list[Worlds] = [{} for _ in tasks]
            for number, worlds in workers.run(run_seed, tasks):
                seeds[number] = worlds
                finish(each)
            if log_folder:
                _save_logs(seeds, log_folder)
        return _collect(scenario, seeds, self.share)


def _two_policies(scenario: Scenario, control: str, treatment: str) -> Scenario:
    """The scenario with these two alone, switching on the day that the treatment starts."""
    if control == treatment:
        alone = scenario.comparing([control])
        return alone.twinned(alone.baseline_name, f"{alone.baseline_name[:53]} (copy)")
    pair = scenario.comparing([control, treatment])
    _, second = pair.policies
    own_day = join_key(["policies", second, "switch_day"])
    return pair.changed({"switch_day": pair.start_day(second), own_day: None})


def _collect(scenario: Scenario, seeds: Sequence[Worlds], share: float) -> AbResults:
    def launch(metric: str) -> Effect:
        control, treatment = (
            [float(worlds[name].totals[metric].sum()) for worlds in seeds]
            for name in ("control", "treatment")
        )
        return effect(control, treatment)

    def test(design: str, metric: str) -> Reading:
        if reason := why_not(scenario, design, metric, share):
            return Reading(estimate=None, bias=None, why_not=reason)
        # Dividing by the users who came would hide those whom an arm drove away.
        arms = np.array([worlds[design].totals[metric] for worlds in seeds]) / [1 - share, share]
        return reading(effect(*arms.T.tolist()), truth[metric])

    truth = {metric: launch(metric) for metric in measured_in(scenario)}
    control, treatment = scenario.policies
    creators = min(
        float(np.mean([worlds[name].effective_creators for worlds in seeds]))
        for name in ("control", "treatment")
    )
    summary = {
        "format": FORMAT,
        "version": __version__,
        "study": "abtest",
        "title": scenario.title or scenario.name,
        "control": control,
        "treatment": treatment,
        "treated_share": share,
        "seeds": list(scenario.seed_list),
        "from_day": scenario.switch_day,
        "truth": truth,
        "designs": {design: {name: test(design, name) for name in truth} for design in DESIGNS},
        "warning": too_concentrated(creators, share) if {"creator", "both"} & {*seeds[0]} else None,
    }
    return AbResults(scenario, summary)


def _save_logs(seeds: Sequence[Worlds], folder: Path) -> None:
    records = [worlds[name].record for name in seeds[0] for worlds in seeds]
    save_log(records, folder / "log.parquet")
    item_table(records).write_parquet(folder / "items.parquet")
    arms = [
        pl.DataFrame({"id": np.arange(len(treated)), "treated": treated}).select(
            pl.lit(outcome.record.seed, pl.Int64).alias("seed"),
            pl.lit(unit).alias("unit"),
            pl.all(),
        )
        for outcome in (worlds["control"] for worlds in seeds)
        for unit, treated in (("user", outcome.treated_users), ("item", outcome.treated_items))
        if treated is not None
    ]
    pl.concat(arms).write_parquet(folder / "arms.parquet")
