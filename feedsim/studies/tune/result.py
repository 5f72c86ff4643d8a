"""The results of tuning: a comparison's, and how its policies came by their settings."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NotRequired, TypedDict

import polars as pl

from feedsim.report.wording import value_text
from feedsim.scenario.origin import Locate
from feedsim.statistics import Interval, series
from feedsim.studies.compare.result import Results
from feedsim.studies.decision import Contest, Decision, decide

TUNED = "tuned.toml"


class Move(TypedDict):
    value: Any
    change: Interval
    """In the objective, from the tuned policy's, paired by seed."""
    sign: int
    """1 or -1 if the change is clear among all of its policy's, and else 0."""
    within_limits: bool


class SettingFindings(TypedDict):
    written: Any
    chosen: Any
    range: list[Any]
    """Its two ends, or all its choices."""
    scale: str
    edge: str | None
    """"low" or "high" if a better value may lie beyond that end."""
    moves: list[Move]


class TrialRecord(TypedDict):
    values: dict[str, Any]
    means: dict[str, float | None]
    """Of the objective and the limits, on the tuning seeds. The best one's are flattered."""
    within_limits: bool
    chosen: bool
    error: str | None


class PolicyTuning(TypedDict):
    final: NotRequired[Decision | None]
    """The first trial against the most promising, on the final seeds. None if it led itself."""
    excludes_written: NotRequired[bool]
    """Whether a range that was asked for leaves out the written value."""
    as_written: Move
    settings: dict[str, SettingFindings]
    trials: list[TrialRecord]


class Tuning(TypedDict):
    trials: int
    seeds: list[int]
    retuning: NotRequired[Decision | None]
    final_seeds: NotRequired[list[int]]
    policies: dict[str, PolicyTuning]
    baseline_as_written: dict[str, list[float | None]] | None
    """If tuning changed it, each metric's values on the fresh seeds."""


class TuneResults(Results):
    study = "tune"
    told_by = "feedsim.studies.tune.report:report"

    @property
    def tuning(self) -> Tuning:
        tuning: Tuning = self.summary["tuning"]
        return tuning

    @cached_property
    def against_written(self) -> Contest | None:
        """If tuning changed the baseline, the contest in which it stays as written."""
        if not (values := self.tuning["baseline_as_written"]):
            return None
        tuned = Contest.of(self.scenario, self.summary["policies"])
        name, written = f"{tuned.baseline} as written", {m: series(v) for m, v in values.items()}
        rivals = [name, *(tuned.rivals or ())]
        return Contest({name: written, **tuned.options}, name, rivals, tuned.oracles)

    @cached_property
    def retuning(self) -> Decision | None:
        """If tuning changed the baseline, whether that change is itself worth making."""
        if (written := self.against_written) is None:
            return None
        pair = {n: written.options[n] for n in (written.baseline, self.scenario.baseline_name)}
        return decide(self.goal, Contest(pair, written.baseline))

    @cached_property
    def contest(self) -> Contest:
        """The tuned baseline is the one to beat only if it is worth the change."""
        tuned, written = Contest.of(self.scenario, self.summary["policies"]), self.against_written
        if not (written and self.retuning):
            return tuned
        if self.retuning["outcome"] != "change":
            return written
        return replace(tuned, limits_base=written.options[written.baseline])

    @cached_property
    def decision(self) -> Decision:
        """Where the baseline should stay as written, none of the tuned policies is recommended."""
        found = decide(self.goal, self.contest)
        is_tuned = found["recommended"] in self.scenario.policies
        return found if is_tuned else found | {"recommended": None}

    def summary_tables(self) -> dict[str, pl.DataFrame]:
        """A row for each policy, trial and setting."""
        rows = [
            {"policy": name, "trial": number, "setting": key, "value": value_text(value)}
            | trial["means"]
            | {"chosen": int(trial["chosen"])}
            for name, policy in self.tuning["policies"].items()
            for number, trial in enumerate(policy["trials"], 1)
            for key, value in trial["values"].items()
        ]
        return {"trials.csv": pl.DataFrame(rows, infer_schema_length=None)}

    def other_files(self, locate: Locate) -> dict[str, str]:
        return {TUNED: self.scenario.to_toml(locate)}
