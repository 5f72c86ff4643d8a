"""The results of comparing a scenario's policies over its seeds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from feedsim.errors import InputError, suggest
from feedsim.measures import MetricSpec
from feedsim.metrics.recorder import Record, Values
from feedsim.report.headline import headline, metric_in
from feedsim.results.result import Result, open_study
from feedsim.results.tables import (
    DamageError,
    item_table,
    labelled,
    read_csv,
    read_table,
    with_integer_counts,
)
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import (
    Estimate,
    count_known,
    differences,
    estimate,
    estimates,
    interval,
    series,
    signs_against,
    widened,
)
from feedsim.studies.decision import Contest, Decision, Evidence, decide
from feedsim.studies.goal import Goal, MetricSeries
from feedsim.studies.race import Race

_FEW_POLICIES = 4


class Measurements:
    """Policies' metrics over seeds, and day by day."""

    scenario: Scenario
    summary: dict[str, Any]
    tables: Mapping[str, pl.DataFrame]

    @property
    def daily(self) -> pl.DataFrame:
        """A table with the columns policy, seed and day, and then one for each metric."""
        return self.tables["daily.csv"]

    @property
    def metrics(self) -> list[str]:
        return self.daily.columns[3:]

    def estimate(self, policy: str, metric: str) -> Estimate:
        """Return a metric's mean, interval, values by seed and difference from the baseline."""
        policies: dict[str, dict[str, Estimate]] = self.summary["policies"]
        if policy not in policies:
            raise InputError(f"{policy} is no policy of these results. {suggest(policy, policies)}")
        if metric not in policies[policy]:
            hint = suggest(metric, policies[policy])
            raise InputError(f"{metric} is no metric of these results. {hint}")
        return policies[policy][metric]

    def mean(self, policy: str, metric: str) -> float | None:
        """Return a metric's mean over seeds, or None if it has no value or was not measured."""
        return self.estimate(policy, metric)["mean"] if metric in self.metrics else None

    def seeds_of(self, policy: str) -> int:
        """Return the number of seeds on which a policy ran."""
        return self.scenario.seeds

    @property
    def looks(self) -> int:
        """The number of looks that tests allow for."""
        raise NotImplementedError

    def compare(self, policy: str, against: str, metrics: str | Sequence[str] = ()) -> pl.DataFrame:
        """Return a row for each metric: two means, and their paired difference and its interval.

        After a race, all are over the seeds that both ran, and the interval allows for its looks.
        """
        rows, shared = [], min(self.seeds_of(policy), self.seeds_of(against))
        for metric in [metrics] if isinstance(metrics, str) else metrics or self.metrics:
            one, other = (
                series(self.estimate(name, metric)["values"][:shared]) for name in (policy, against)
            )
            gaps = differences(one["values"], other["values"])
            gap = widened(interval(gaps), count_known(gaps), self.looks)
            rows.append([metric, one["mean"], other["mean"], gap["mean"], gap["low"], gap["high"]])
        numbers = dict.fromkeys(["value", "against", "difference", "low", "high"], pl.Float64)
        return pl.DataFrame(rows, {"metric": pl.String, **numbers}, orient="row")


@dataclass(repr=False)
class LoopCut(Measurements):
    """The control for `[growth]`: some of the policies again, with arrivals held as on day 0."""

    scenario: Scenario
    summary: dict[str, Any]
    tables: Mapping[str, pl.DataFrame]
    race_looks: int

    @property
    def looks(self) -> int:
        return self.race_looks

    def __repr__(self) -> str:
        return f"<LoopCut with the policies {', '.join(self.summary['policies'])}>"


@dataclass(frozen=True, repr=False)
class Results(Result, Measurements):
    """What `feedsim.run` returns: each policy's metrics, its items, and the decision."""

    study: ClassVar[str | None] = None
    report_function = "feedsim.studies.compare.report:report"

    has_current_decision: bool = False
    """Whether the summary's decision was just made. An opened one may follow an older rule."""

    @property
    def items(self) -> pl.DataFrame:
        """A table with a row for each policy, seed and published item."""
        return self.tables["items.parquet"]

    @property
    def topics(self) -> pl.DataFrame:
        """A few users' impressions by policy, seed, user, day and topic. Empty without topics."""
        return self.tables.get("topics.parquet", pl.DataFrame())

    @cached_property
    def loop_cut(self) -> LoopCut | None:
        """The control runs with the growth loop cut, if the scenario has such a loop."""
        if (control := self.summary.get("loop_cut")) is None:
            return None
        daily = {"daily.csv": self.tables["loop_cut.csv"]}
        return LoopCut(self.scenario.with_loop_cut(), control, daily, self.looks)

    @cached_property
    def goal(self) -> Goal:
        return Goal.of(self.scenario)

    @cached_property
    def contest(self) -> Contest:
        """The options that the decision is made among."""
        return Contest.of(self.scenario, self.summary["policies"])

    @cached_property
    def decision(self) -> Decision:
        """The choice by today's rule. For opened results it is worked out again."""
        return self.summary["decision"] if self.has_current_decision else self._decide()

    def _decide(self) -> Decision:
        return (self.race.decide if self.race else decide)(self.goal, self.contest)

    @cached_property
    def race(self) -> Race | None:
        """How the policies left the race, if the seeds were "auto"."""
        return Race(**self.summary["race"]) if "race" in self.summary else None

    @property
    def looks(self) -> int:
        return self.race.looks if self.race else 1

    @property
    def is_interrupted(self) -> bool:
        return bool(self.race and self.race.interrupted)

    def seeds_of(self, policy: str) -> int:
        stop = self.race.stopped.get(policy) if self.race else None
        return stop["seeds"] if stop else self.scenario.seeds

    @cached_property
    def balanced(self) -> "Results":
        """The results on the baseline's seeds, without any policy that left a race before it.

        Means over different seeds cannot be set side by side, so tables and figures show these.
        """
        scenario, baseline = self.scenario, self.scenario.baseline_name
        if all(self.seeds_of(name) == scenario.seeds for name in scenario.policies):
            return self
        seeds = self.seeds_of(baseline)
        kept = {n: policy for n, policy in scenario.policies.items() if self.seeds_of(n) >= seeds}

        def shortened(name: str, metric: str) -> Estimate:
            return estimate(*(self.estimate(n, metric)["values"][:seeds] for n in (name, baseline)))

        summary = self.summary | {
            "policies": {name: {m: shortened(name, m) for m in self.metrics} for name in kept},
            "funnels": {n: funnel for n, funnel in self.summary["funnels"].items() if n in kept},
        }
        is_kept = pl.col("policy").is_in(list(kept)) & (pl.col("seed") < scenario.seed + seeds)
        return _Balanced(
            scenario.model_copy(update={"policies": kept, "seeds": seeds, "baseline": baseline}),
            summary,
            {name: table.filter(is_kept) for name, table in self.tables.items()},
            whole=self,
        )

    def signs(self, metric: str) -> dict[str, int]:
        """Return 1 or -1 for each policy that is clearly above or below the baseline, else 0."""
        policies = {name: self.estimate(name, metric) for name in self.scenario.policies}
        return signs_against(self.scenario.baseline_name, policies, self.looks)

    def has_values(self, metric: str) -> bool:
        """Return whether any policy has a value for the metric."""
        return any(self.mean(name, metric) is not None for name in self.scenario.policies)

    @property
    def headline_metrics(self) -> list[MetricSpec]:
        """The metrics of the objective, limits and headline that have values, or else clicks."""
        names = [metric.name for metric in headline(self.scenario)]
        names[:0] = [name for name in self.goal.metrics if name not in [*names, "clicks"]]
        names = list(filter(self.has_values, names)) or ["clicks"]
        return [metric_in(self.scenario, name) for name in names]

    @property
    def headline_and_clicks(self) -> list[MetricSpec]:
        metrics, clicks = self.headline_metrics, metric_in(self.scenario, "clicks")
        return metrics if clicks in metrics else [*metrics, clicks]

    @property
    def main_policies(self) -> list[str]:
        """All the policies if they are few, or the baseline, its best rival and a healthy feed."""
        scenario, baseline = self.scenario, self.scenario.baseline_name
        if len(scenario.policies) <= _FEW_POLICIES:
            return list(scenario.policies)
        by_clicks = sorted(scenario.rivals, key=lambda name: -(self.mean(name, "clicks") or 0))
        rivals = [name for name in [self.decision["candidate"], *by_clicks] if name]
        best_rival = next((name for name in rivals if name != baseline), None)
        main = baseline, best_rival, scenario.healthy_reference
        return [name for name in scenario.policies if name in main]

    @classmethod
    def read_tables(
        cls, folder: Path, summary: dict[str, Any], names: list[str]
    ) -> dict[str, pl.DataFrame]:
        daily = ["daily.csv", "loop_cut.csv"] if "loop_cut" in summary else ["daily.csv"]
        tables = {name: _read_daily(folder / name, summary) for name in daily}
        tables["items.parquet"] = read_table(folder / "items.parquet")
        if (topics := folder / "topics.parquet").exists():
            tables[topics.name] = read_table(topics)
        return tables


@dataclass(frozen=True, repr=False, kw_only=True)
class _Balanced(Results):
    """A part of a race's results, which keeps the decision of the whole."""

    whole: Results

    @cached_property
    def contest(self) -> Contest:
        return self.whole.contest

    @cached_property
    def balanced(self) -> Results:
        return self

    def _decide(self) -> Decision:
        return self.whole.decision


def open_results(folder: str | Path) -> Results:
    """Open what `run` or `tune` saved. Its plug-ins are not loaded; `load(folder)` does that."""
    if not isinstance(result := open_study(Path(folder)), Results):
        raise InputError(f"{folder} holds the results of `{result.study}`, not of `run`.")
    return result


def _read_daily(path: Path, summary: dict[str, Any]) -> pl.DataFrame:
    """Read a daily table, and restore its saved order if a spreadsheet has sorted it since."""
    policies = list(summary["policies"])
    labels = {"policy": pl.String, "seed": pl.Int64, "day": pl.Int64}
    metrics = dict.fromkeys(summary["policies"][summary["baseline"]], pl.Float64)
    daily = read_csv(path, {**labels, **metrics})
    if unknown := set(daily["policy"].fill_null("")) - set(policies):
        raise DamageError(f"{path.name} has a policy {min(unknown)!r}, which summary.json lacks")
    return with_integer_counts(daily.sort(pl.col("policy").cast(pl.Enum(policies)), "seed", "day"))


def collect(scenario: Scenario, records: Sequence[Record], race: Race | None = None) -> Results:
    """Make results of the runs' records, which are ordered by policy and then by seed."""
    policies, items = _estimates(scenario, records), item_table(records)
    decision = (race.decide if race else decide)(Goal.of(scenario), Contest.of(scenario, policies))
    summary = {
        "title": scenario.title,
        "baseline": scenario.baseline_name,
        "seeds": list(scenario.seed_list),
        "from_day": scenario.switch_day,
        "policies": policies,
        "leaders": _leaders(scenario, policies, race),
        "decision": decision,
        "funnels": _funnels(scenario, items, Counter(record.policy for record in records)),
        **({"race": asdict(race)} if race else {}),
    }
    topics = pl.concat([labelled(_topic_columns(r), r.policy, r.seed) for r in records])
    tables = {"daily.csv": _daily_table(records), "items.parquet": items}
    if len(topics):
        tables["topics.parquet"] = topics
    return Results.of(scenario, summary, tables=tables, has_current_decision=True)


def _leaders(
    scenario: Scenario, policies: Mapping[str, MetricSeries], race: Race | None
) -> list[str]:
    """Return the rivals that may have most clicks, the leader first."""
    contest = Contest(policies, scenario.baseline_name, scenario.rivals)
    if race and Goal.of(scenario) == Goal():
        contest = race.among_those_left(contest)
    elif race:  # It dropped policies for other reasons, so only the seeds that all ran can tell.
        shared = min((stop["seeds"] for stop in race.stopped.values()), default=scenario.seeds)
        clicks = {n: {"clicks": series(policies[n]["clicks"]["values"][:shared])} for n in policies}
        contest = replace(contest, options=clicks, looks=race.looks)
    return Evidence(Goal(), contest).contenders


def add_control(results: Results, records: Sequence[Record]) -> Results:
    """Add the records of the runs with the growth loop cut, ordered as for `collect`."""
    return replace(
        results,
        summary=results.summary | {"loop_cut": {"policies": _estimates(results.scenario, records)}},
        tables={**results.tables, "loop_cut.csv": _daily_table(records)},
    )


def _estimates(scenario: Scenario, records: Sequence[Record]) -> dict[str, dict[str, Estimate]]:
    summaries: dict[str, list[Values]] = {}
    for record in records:
        summaries.setdefault(record.policy, []).append(record.summary)
    return estimates(summaries, scenario.baseline_name)


def _daily_table(records: Sequence[Record]) -> pl.DataFrame:
    return with_integer_counts(
        pl.concat([labelled(_daily_columns(r), r.policy, r.seed) for r in records])
    )


def _daily_columns(record: Record) -> dict[str, Any]:
    metrics = {
        name: np.array([day[name] for day in record.daily], float) for name in record.summary
    }
    return {"day": np.arange(len(record.daily)), **metrics}


def _topic_columns(record: Record) -> dict[str, Any]:
    day, user, topic = np.nonzero(record.topics)
    impressions = record.topics[day, user, topic].astype(np.int64)
    return {"user": user, "day": day, "topic": topic, "impressions": impressions}


def _funnels(
    scenario: Scenario, items: pl.DataFrame, seeds: Mapping[str, int]
) -> dict[str, list[dict[str, Any]]]:
    """Return, for each tiered policy and tier, the fates of the items that entered the tier."""
    funnels = {}
    for name, policy in scenario.policies.items():
        if policy.pool and policy.pool.kind == "tiered":
            standings = items.select("policy", "tiers_passed", "standing", "impressions_at_verdict")
            entered = standings.filter(
                pl.col("policy") == name, ~pl.col("standing").is_in(["unseen", "bypassed"])
            )
            funnels[name] = [
                {"impressions": size} | _fates(entered, tier, seeds[name])
                for tier, size in enumerate(policy.pool.settings.tiers)
            ]
    return funnels


def _fates(items: pl.DataFrame, tier: int, seeds: int) -> dict[str, Any]:
    """Count one tier's items by their fate, as means over the seeds."""
    passed, standing = items["tiers_passed"], items["standing"]
    fates = {
        "entered": passed >= tier,
        "promoted": passed > tier,
        "eliminated": (passed == tier) & (standing == "eliminated"),
        "undecided": (passed == tier) & (standing == "testing"),
    }
    # A gate that waits for more evidence decides well past the tier's own size.
    dropped_at = items["impressions_at_verdict"].filter(fates["eliminated"]).mean()
    counts = {fate: int(rows.sum()) / seeds for fate, rows in fates.items()}
    return counts | {"eliminated_at_impressions": dropped_at}
