"""Give each policy the same number of trials on seeds of their own, then compare the best."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from feedsim.errors import InputError
from feedsim.runner.execute import Execution
from feedsim.scenario.problems import refuse
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.tune import TuneSettings
from feedsim.studies.compare.study import Comparison
from feedsim.studies.goal import Goal
from feedsim.studies.study import Study
from feedsim.studies.tune.findings import Probes, policy_tuning
from feedsim.studies.tune.result import TuneResults, Tuning
from feedsim.studies.tune.search import ROUNDS, Search
from feedsim.studies.tune.space import knobs_of
from feedsim.studies.tune.trials import run_trials, with_settings

SEED_OFFSET = 1_000_000
"""Trials take seeds this far on, so that no `--seeds` of a later run can reach them."""


class TuneStudy(Study[TuneResults]):
    command = "tune"

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario = scenario.runnable()
        self._goal = Goal.of(scenario).checked([scenario])
        self._settings = scenario.tune or TuneSettings()
        if problems := list(self._settings.problems(scenario.policies)):
            raise refuse(scenario.source, problems)
        # The lesson and the sliders were written for other settings.
        self._base = scenario.with_fixed_past().changed({"lesson": None, "sliders": None})
        free = [name for name in scenario.rivals if name not in self._settings.fixed]
        self._knobs = {name: knobs for name in free if (knobs := knobs_of(self._base, name))}
        if not self._knobs:
            raise InputError(
                "No policy has a setting to tune. Give one a range, such as "
                "--range policies.NAME.freshness_days=1..30."
            )

    @property
    def name(self) -> str:
        return f"{self.scenario.name}_tuning"

    def answer(self, on: Execution) -> TuneResults:
        tuned, settings, unlogged = self._base, self._settings, replace(on, log_folder=None)
        first = tuned.seed + SEED_OFFSET
        seeds = range(first, first + (settings.seeds or tuned.seeds))
        searches = {
            name: Search(knobs, settings.trials, self._goal) for name, knobs in self._knobs.items()
        }
        # The baseline goes first, since the others may take over the world that it leaves.
        baseline = tuned.baseline_name
        for who, is_baseline in ("the baseline", True), ("its rivals", False):
            due = {name: own for name, own in searches.items() if (name == baseline) == is_baseline}
            for round_ in range(len(ROUNDS)) if due else ():
                trials = [(name, trial) for name in due for trial in due[name].propose(round_)]
                caption = f"Tuning {who}, round {round_ + 1} of {len(ROUNDS)}"
                run_trials(tuned, trials, seeds, unlogged, caption)
            for name, search in due.items():
                tuned = tuned.changed(self._adopted(name, search.best.values))

        results = Comparison(tuned).answer(on)
        probes = {name: Probes.around(search) for name, search in searches.items()}
        trials = [(name, trial) for name in probes for trial in probes[name].trials()]
        # From the policies as written, under the baseline that was chosen.
        base = self._base
        own = [pair for pair in trials if pair[0] == baseline]
        run_trials(base, own, tuned.seed_list, unlogged, "Measuring the baseline's settings")
        if baseline in searches:
            base = base.changed(with_settings(baseline, searches[baseline].best.values))
        others = [pair for pair in trials if pair[0] != baseline]
        run_trials(base, others, tuned.seed_list, unlogged, "Measuring what each setting does")

        retuned = baseline in searches and searches[baseline].best.values
        written = probes[baseline].written.metrics if retuned else {}
        tuning = Tuning(
            baseline_as_written={name: own["values"] for name, own in written.items()} or None,
            trials=settings.trials,
            seeds=list(seeds),
            policies={
                name: policy_tuning(
                    search, probes[name], results.summary["policies"][name], self._goal
                )
                for name, search in searches.items()
            },
        )
        findings = results.summary | {"tuning": tuning}
        return TuneResults.of(tuned, findings, tables=results.tables, logs=results.logs)

    def _adopted(self, name: str, values: dict[str, Any]) -> dict[str, Any]:
        """A reference that differs from the policy only in its start is tuned along with it."""
        policies, rivals = self._base.policies, self._base.rivals
        own = policies[name].apart_from_start()
        copies = [
            other
            for other, policy in policies.items()
            if other not in [*rivals, *self._settings.fixed] and policy.apart_from_start() == own
        ]
        return {k: v for each in [name, *copies] for k, v in with_settings(each, values).items()}


def tune(
    scenario: Scenario,
    trials: int | None = None,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> TuneResults:
    """The comparison of the tuned policies, whose `scenario` is the tuned one.

    Nothing is written without `out`. With it, the study can be resumed.
    """
    study = TuneStudy(scenario if trials is None else scenario.changed({"tune.trials": trials}))
    if out is None:
        return study.run(jobs=jobs, cluster=cluster)
    return study.run_into(Path(out), Execution(jobs, cluster))
