"""Give each policy the same number of trials on seeds of their own, then compare the best."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from feedsim.errors import InputError
from feedsim.report.wording import counted
from feedsim.runner.execute import Execution, attempt
from feedsim.runner.identity import as_measured_in, run_id
from feedsim.runner.task import run_key
from feedsim.scenario.keys import as_changes, join_key
from feedsim.scenario.problems import scenario_error
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import TuneSettings
from feedsim.studies.compare.study import Comparison
from feedsim.studies.decision import Contest
from feedsim.studies.goal import Goal, MetricSeries
from feedsim.studies.race import Race, Seeds, most_seeds, with_seeds
from feedsim.studies.study import MOST_RUNS, TUNING_SEED_OFFSET, Study
from feedsim.studies.tasks import policy_tasks, run_briefly
from feedsim.studies.tune.result import Retuned, TuneResults, Tuning
from feedsim.studies.tune.search import ROUNDS, Search, Trial, rungs
from feedsim.studies.tune.space import knobs_of

_FEWEST_FINAL_SEEDS = 5
"""Finalists get at least this many seeds. With fewer, even a large gain is seldom clear."""
_FEWEST_PROBE_SEEDS = 4
"""Probes only show roughly how much a setting matters, so they get this many, or `tune.seeds`."""
_MOST_TOGETHER = 8
"""At most this many trials share a simulation, since each learns and takes memory as it waits."""

PolicyTrial = tuple[str, Trial]
"""A policy's name, and one of its trials."""


class TuneStudy(Study[TuneResults]):
    """A tuning uses three sets of seeds: for trials, for finalists, and for the comparison."""

    command = "tune"

    def __init__(self, scenario: Scenario, most_seeds: int | None = None) -> None:
        """With `most_seeds`, the comparison is a race."""
        self.scenario = scenario = scenario.runnable()
        self._most_seeds = most_seeds
        # Every policy runs on these in the comparison, even one that leaves a race at once.
        shared = Race.up_to(most_seeds).schedule[0] if most_seeds else scenario.seeds
        self._fresh_seeds = range(scenario.seed, scenario.seed + shared)
        self._goal = Goal.of(scenario).checked([scenario])
        self._settings = scenario.tune or TuneSettings()
        if problems := list(self._settings.problems(scenario.policies)):
            raise scenario_error(scenario.source, problems)
        # The lesson and the sliders were written for other settings.
        self._base = scenario.with_fixed_warm_up().changed({"lesson": None, "sliders": None})
        free = [name for name in scenario.rivals if name not in self._settings.fixed]
        self._knobs = {name: knobs for name in free if (knobs := knobs_of(self._base, name))}
        if not self._knobs:
            raise InputError(
                "No policy has a setting to tune. Give one a range, such as "
                "--range policies.NAME.freshness_days=1..30."
            )
        first, count = scenario.seed + TUNING_SEED_OFFSET, self._settings.seeds or scenario.seeds
        self._trial_seeds = range(first, first + count)
        final_count = max(count, scenario.seeds, _FEWEST_FINAL_SEEDS)
        self._final_seeds = range(first + count, first + count + final_count)
        probes = sum(len(knob.ends) for knobs in self._knobs.values() for knob in knobs)
        runs = len(self._knobs) * self._settings.trials * count
        runs += (probes + len(scenario.policies)) * scenario.seeds
        if runs > MOST_RUNS:
            raise InputError(
                f"This tuning needs about {runs:,} runs, and the limit is {MOST_RUNS:,}. Try fewer "
                "--trials or --seeds, or leave some policies --fixed."
            )

    @property
    def name(self) -> str:
        return f"{self.scenario.name}_tuning"

    def choices(self) -> dict[str, Any]:
        return {"the list of seeds, or its limit": self._most_seeds}

    def answer(self, execution: Execution) -> TuneResults:
        tuned, baseline, budget = self._base, self._base.baseline_name, self._settings.trials
        unlogged = replace(execution, log_folder=None)
        searches = {
            name: Search(knobs, budget, len(self._trial_seeds), self._goal)
            for name, knobs in self._knobs.items()
        }
        # The baseline goes first, since its rivals may take over the world that it leaves.
        for is_baseline in True, False:
            if group := {n: searches[n] for n in searches if (n == baseline) == is_baseline}:
                self._search(self._goal.enough_of(tuned), group, unlogged)
                self._probe(tuned, group, unlogged)
            for name, search in group.items():
                tuned = tuned.changed(self._adopted(name, search.chosen.values))
        is_retuned = baseline in searches and searches[baseline].chosen.values
        written = searches[baseline].as_written if is_retuned else None
        contest_of = partial(self._racing_contest, tuned, written, unlogged)
        comparison = Comparison(tuned, self._most_seeds).answer(execution, contest_of)
        tuned, policies = comparison.scenario, comparison.summary["policies"]
        as_written = written.metrics(tuned.seeds) if written else {}
        limits_base = as_written or policies[baseline]
        tuning = Tuning(
            baseline_as_written={name: each["values"] for name, each in as_written.items()} or None,
            trials=budget,
            seeds=list(self._trial_seeds),
            final_seeds=list(self._final_seeds),
            policies={n: searches[n].findings(policies[n], limits_base) for n in searches},
        )
        summary = comparison.summary | {"tuning": tuning}
        results = TuneResults.of(tuned, summary, tables=comparison.tables, logs=comparison.logs)
        results.summary["decision"], tuning["retuning"] = results.decision, results.retuning
        return replace(results, has_current_decision=True)

    def _racing_contest(
        self,
        tuned: Scenario,
        written: Trial | None,
        execution: Execution,
        policies: Mapping[str, MetricSeries],
        race: Race,
    ) -> Contest:
        """Return the options at one look of a race, with the untuned baseline brought level."""
        contest, baseline = Contest.of(tuned, policies), tuned.baseline_name
        if written is None or written.error:
            return contest
        count = len(policies[baseline]["clicks"]["values"])

        def so_far() -> Contest:
            return Retuned(self._goal, contest, written.metrics(count), race.looks).contest

        if so_far().baseline not in race.stopped:
            seeds, caption = (
                range(tuned.seed, tuned.seed + count),
                "Simulating the untuned baseline",
            )
            _run_trials(self._base, [(baseline, written)], seeds, execution, caption)
        return so_far()

    def _search(self, base: Scenario, searches: dict[str, Search], execution: Execution) -> None:
        """Run these policies' trials round by round, and choose among them on the final seeds."""
        baseline = base.baseline_name
        doing = "Tuning the baseline" if baseline in searches else "Tuning its rivals"

        def limits_base(seeds: range) -> Trial | None:
            if baseline in searches or not any(limit.relative for limit in self._goal.limits):
                return None
            trial, caption = Trial({}), "Measuring the baseline, for the limits"
            _run_trials(self._base, [(baseline, trial)], seeds, execution, caption)
            return trial

        measured, steps = limits_base(self._trial_seeds), rungs(len(self._trial_seeds))
        for search in searches.values():
            search.limits_base = measured
        for round_ in range(len(ROUNDS)):
            trials = [(name, t) for name in searches for t in searches[name].propose(round_)]
            for count in steps:
                caption = f"{doing}, round {round_ + 1} of {len(ROUNDS)}: "
                caption += f"{counted(len(trials), 'trial')} on {counted(count, 'seed')}"
                _run_trials(base, trials, self._trial_seeds[:count], execution, caption)
                if count < steps[-1]:
                    trials = [(name, t) for name in searches for t in searches[name].promote(count)]
        if trials := [(name, trial) for name in searches for trial in searches[name].finalists()]:
            caption = f"{doing}: checking the best on other seeds"
            _run_trials(base, trials, self._final_seeds, execution, caption)
            measured = limits_base(self._final_seeds)
            for search in searches.values():
                search.choose(measured)

    def _probe(self, base: Scenario, searches: dict[str, Search], execution: Execution) -> None:
        """Run these policies' probes on the fresh seeds, and those that changed as written."""
        seeds = self._fresh_seeds
        few = seeds[: max(self._settings.seeds or 0, _FEWEST_PROBE_SEEDS)]
        probes = [(name, trial) for name in searches for trial in searches[name].probes()]
        written = [(name, own.as_written) for name, own in searches.items() if own.chosen.values]
        _run_trials(base, probes + written, few, execution, "Measuring what each setting does")
        _run_trials(base, written, seeds, execution, "Measuring what tuning has gained")

    def _adopted(self, name: str, values: dict[str, Any]) -> dict[str, Any]:
        """Return the changes that set these values on a policy, and on references that copy it."""
        policies, changes = self._base.policies, _as_changes(name, values)
        for other, policy in policies.items():
            is_copy = policy.without_switch_day() == policies[name].without_switch_day()
            if is_copy and other not in [*self._base.rivals, *self._settings.fixed]:
                changes |= _as_changes(other, values)
        return changes


def tune(
    scenario: Scenario,
    trials: int | None = None,
    *,
    seeds: Seeds = None,
    max_seeds: int | None = None,
    out: str | Path | None = None,
    reuse: str | Path | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> TuneResults:
    """Tune the policies and return their comparison, whose `scenario` is the tuned one.

    `seeds`, `max_seeds`, `out` and `reuse` are as in `feedsim.run`.
    """
    scenario = scenario if trials is None else scenario.changed({"tune.trials": trials})
    study = TuneStudy(with_seeds(scenario, seeds), most_seeds(seeds, max_seeds))
    return study.run(out=out, reuse=reuse, jobs=jobs, cluster=cluster)


def _run_trials(
    base: Scenario, trials: Sequence[PolicyTrial], seeds: range, execution: Execution, caption: str
) -> None:
    """Run the trials on those of the seeds that they lack, which must be the same for them all."""
    trials = [(name, trial) for name, trial in trials if not trial.error]
    if not trials or not (seeds := seeds[len(trials[0][1].summaries) :]):
        return
    groups = list(_grouped(base, trials))
    tasks = [
        task
        for scenario, group in groups
        for task in policy_tasks(
            scenario, group, run_briefly, seeds=seeds, ids={n: group[n].run_id for n in group}
        )
    ]
    runs, failures = attempt(sorted(tasks, key=lambda task: task.seed), execution, caption)
    for trial, alone, id_ in (entry for _, group in groups for entry in group.values()):
        keys = [run_key(id_, seed) for seed in seeds]
        trial.error = next((failures[key] for key in keys if key in failures), None)
        if not trial.error:
            own = as_measured_in(alone, [runs[key] for key in keys])
            trial.summaries += [run["summary"] for run in own]


class _Entry(NamedTuple):
    """A trial, with the scenario that holds only it and the baseline, and its run's id there."""

    trial: Trial
    alone: Scenario
    run_id: str


def _grouped(
    base: Scenario, trials: Sequence[PolicyTrial]
) -> Iterator[tuple[Scenario, dict[str, _Entry]]]:
    """Yield scenarios that hold the trials as policies, each with its trials by their labels.

    Rivals' trials are grouped, so that they share the baseline's days before the switch.
    """
    baseline = base.baseline_name
    scenario, group = base.comparing([baseline]), dict[str, _Entry]()
    for number, (name, trial) in enumerate(trials):
        try:
            changed = base.changed(_as_changes(name, trial.values))
            alone = changed.comparing(list(dict.fromkeys([baseline, name])))
        except InputError as error:  # Settings that are each valid can conflict.
            trial.error = str(error)
            continue
        entry = _Entry(trial, alone, run_id(run_briefly, alone, name))
        if name == baseline:  # Its settings alter the days before the switch too.
            yield alone, {name: entry}
            continue
        label, larger = f"{name[:40]} (trial {number})", None
        if len(group) < _MOST_TOGETHER:
            with suppress(InputError):  # Together they may need too much memory.
                larger = scenario.with_policy(label, alone, name)
        if larger is None:
            yield scenario, group
            larger, group = alone.with_policy(label, alone, name).comparing([baseline, label]), {}
        scenario, group[label] = larger, entry
    yield scenario, group


def _as_changes(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a policy's settings under their full keys, as `Scenario.changed` takes them."""
    policy = join_key(["policies", name])
    return as_changes((f"{policy}.{key}", value) for key, value in values.items())
