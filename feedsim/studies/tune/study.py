"""Give each policy the same number of trials on seeds of their own, then compare the best."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from feedsim.errors import InputError
from feedsim.runner.execute import Execution
from feedsim.scenario.problems import refuse
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import TuneSettings
from feedsim.studies.compare.study import Comparison
from feedsim.studies.goal import Goal, Measured
from feedsim.studies.study import MOST_RUNS, Study
from feedsim.studies.tune.findings import Probes, policy_tuning
from feedsim.studies.tune.result import TuneResults, Tuning
from feedsim.studies.tune.search import ROUNDS, Search, Trial
from feedsim.studies.tune.space import knobs_of
from feedsim.studies.tune.trials import run_trials, with_settings

SEED_OFFSET = 1_000_000
"""Trials take seeds this far on, so that no `--seeds` of a later run can reach them."""
_FEWEST_FINAL_SEEDS = 5
"""With fewer, even a much better trial would seldom be clearly so."""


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
        trials, seeds = self._settings.trials, self._settings.seeds or scenario.seeds
        probes = sum(len(knob.ends) for knobs in self._knobs.values() for knob in knobs)
        runs = (
            len(self._knobs) * trials * seeds + (probes + len(scenario.policies)) * scenario.seeds
        )
        if runs > MOST_RUNS:
            raise InputError(
                f"This tuning needs about {runs:,} runs, and the limit is {MOST_RUNS:,}. Try fewer "
                "--trials or --seeds, or leave some policies --fixed."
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
        final_seeds = range(
            seeds.stop, seeds.stop + max(len(seeds), tuned.seeds, _FEWEST_FINAL_SEEDS)
        )
        # The baseline goes first, since the others may take over the world that it leaves.
        baseline = tuned.baseline_name
        for is_baseline in True, False:
            due = {name: own for name, own in searches.items() if (name == baseline) == is_baseline}
            if due:
                self._search(tuned, due, seeds, final_seeds, unlogged)
            for name, search in due.items():
                tuned = tuned.changed(self._adopted(name, search.chosen.values))

        results = Comparison(tuned).answer(on)
        probes = {name: Probes.around(search) for name, search in searches.items()}
        trials = [(name, trial) for name in probes for trial in probes[name].trials()]
        # From the policies as written, under the baseline that was chosen.
        base = self._base
        own = [pair for pair in trials if pair[0] == baseline]
        run_trials(base, own, tuned.seed_list, unlogged, "Measuring the baseline's settings")
        if baseline in searches:
            base = base.changed(with_settings(baseline, searches[baseline].chosen.values))
        others = [pair for pair in trials if pair[0] != baseline]
        run_trials(base, others, tuned.seed_list, unlogged, "Measuring what each setting does")

        retuned = baseline in searches and searches[baseline].chosen.values
        written = probes[baseline].written.metrics if retuned else {}
        policies = results.summary["policies"]
        tuning = Tuning(
            baseline_as_written={name: own["values"] for name, own in written.items()} or None,
            trials=settings.trials,
            seeds=list(seeds),
            final_seeds=list(final_seeds),
            policies={
                name: policy_tuning(
                    search, probes[name], policies[name], written or policies[baseline], self._goal
                )
                for name, search in searches.items()
            },
        )
        findings = results.summary | {"tuning": tuning}
        found = TuneResults.of(tuned, findings, tables=results.tables, logs=results.logs)
        found.summary["decision"], tuning["retuning"] = found.decision, found.retuning
        return found

    def _search(
        self, base: Scenario, due: dict[str, Search], seeds: range, final: range, on: Execution
    ) -> None:
        """Run these policies' trials on `seeds`, and choose among them on the `final` seeds."""
        who = "the baseline" if base.baseline_name in due else "its rivals"

        def limits_base(seeds: range) -> Measured | None:
            if base.baseline_name in due or not any(each.relative for each in self._goal.limits):
                return None
            trial, caption = Trial({}), "Measuring the baseline, for the limits"
            run_trials(self._base, [(base.baseline_name, trial)], seeds, on, caption)
            return trial.metrics

        bars = limits_base(seeds)
        for search in due.values():
            search.limits_base = bars
        for round_ in range(len(ROUNDS)):
            trials = [(name, trial) for name in due for trial in due[name].propose(round_)]
            run_trials(
                base, trials, seeds, on, f"Tuning {who}, round {round_ + 1} of {len(ROUNDS)}"
            )
        if trials := [(name, trial) for name in due for trial in due[name].finalists()]:
            run_trials(base, trials, final, on, f"Tuning {who}: checking the best on other seeds")
            bars = limits_base(final)
            for search in due.values():
                search.settle(bars)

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
