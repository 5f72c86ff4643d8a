"""The built-in metrics, and which of them apply to a scenario. Mechanisms add their own."""

from collections.abc import Callable

import numpy as np

from feedsim.errors import suggest
from feedsim.measures import MetricSpec, Ratio, mean
from feedsim.metrics.period import RETURN_DAYS, RunPeriod
from feedsim.policies.pools.guarantee import Guarantee
from feedsim.scenario.problems import Problem, scenario_error
from feedsim.scenario.scenario import Scenario
from feedsim.world.settings import MECHANISMS

Measure = Callable[[RunPeriod], float | None]

_BY_EXPERIENCE = "ctr daily_active_users watch_minutes_per_user finish_rate like_rate topic_entropy"
"""The metrics that are also given for newcomers and for regulars apart."""
_NOT_FOR_METRICS = (
    "policy seed day metric mean low high log trial setting value chosen new_item_impressions"
)
"""The names that tables of results use for other columns, so that no metric may take them."""


def _total(name: str) -> Measure:
    return lambda period: period.tally[name]


def _regret(period: RunPeriod) -> float | None:
    return period.tally["regret"] if period.settings.regret else None


def _hours_to_first_look(period: RunPeriod) -> float | None:
    if not period.has_new_items:
        return None
    # Averaging only the items that made it would flatter a policy that starves the rest.
    settings = period.settings
    cohort = period.cohort(period.born, settings.wait_days)
    days = period.days_to(settings.first_impressions)[cohort]
    return mean(24 * np.minimum(days, settings.wait_days))


def _gems_found(period: RunPeriod) -> float:
    if not period.has_new_items:
        return 0
    in_period = period.during(period.items.found_day[period.rows])
    return int(np.count_nonzero(in_period & period.in_top(0.1) & ~np.isnan(period.born)))


def _gems_found_share(period: RunPeriod) -> float | None:
    if not period.has_new_items:
        return None
    settings = period.settings
    gems = period.cohort(period.born, settings.wait_days) & period.in_top(0.1)
    return mean((period.items.found_day[period.rows] - period.born)[gems] <= settings.wait_days)


def _discoverable_corpus(period: RunPeriod) -> float:
    day = period.items.discovered_day[period.rows]
    in_time = day - period.born <= period.settings.discoverable_days
    return int(np.count_nonzero(period.during(day) & in_time))


def _gini(period: RunPeriod) -> float | None:
    exposure = np.sort(period.exposure).astype(float)
    if not (total := exposure.sum()):
        return None
    ranks = np.arange(1 - len(exposure), len(exposure), 2)
    return float((ranks * exposure).sum() / (len(exposure) * total))


def _good_items_killed(period: RunPeriod) -> float | None:
    judged, passed = period.first_verdicts()
    return mean(~passed[judged & period.in_top(0.2)])


def _poor_items_promoted(period: RunPeriod) -> float | None:
    judged, passed = period.first_verdicts()
    return mean(passed[judged & ~period.in_top(0.5)])


def _guarantee_met(period: RunPeriod) -> float | None:
    pool = period.policy.settings.pool
    if pool is None or not issubclass(pool.part, Guarantee):
        return None
    allowed = pool.settings.within_hours / 24
    days = period.days_to(pool.settings.impressions)
    return mean(days[period.cohort(period.born, allowed)] <= allowed)


def _never_retrieved(period: RunPeriod) -> float | None:
    if (retrieval := period.policy.retrieval) is None:
        return None
    born, age = period.born, period.settings.new_item_days
    retrieval.grow(len(period.world.items))
    return mean((retrieval.first_day[period.rows] - born >= age)[period.cohort(born, age)])


def _retention(days: int) -> Measure:
    def measure(period: RunPeriod) -> float | None:
        # The return day must be over, so the cohort comes of age in its last moment.
        users = period.users
        rows = slice(None) if period.is_summary else users.latest(days + 1)
        cohort = period.cohort(users.first_day[rows], days + 1 - 1e-9)
        return mean(users.returned[rows, RETURN_DAYS.index(days)][cohort])

    return measure


def _by_experience(metric: MetricSpec) -> list[MetricSpec]:
    """Return two variants of a ratio metric: for newcomers alone, and for regulars alone."""
    ratio = metric.measure
    assert isinstance(ratio, Ratio)
    return [
        MetricSpec(
            f"{group}_{metric.name}",
            f"{metric.label}, {group}s",
            metric.unit,
            metric.better,
            f"The metric {metric.name}, counting only users who are {status}",
            Ratio(f"{group} {ratio.numerator}", f"{group} {ratio.denominator}"),
            f"{metric.needs} signups",
        )
        for group, status in (("newcomer", "new"), ("regular", "no longer new"))
    ]


# fmt: off
_ALL = [
    MetricSpec("impressions", "Impressions", "count", None,
           "Items shown", _total("impressions")),
    MetricSpec("clicks", "Clicks", "count", "higher",
           "Clicks, counted on the day of their impression", _total("clicks")),
    MetricSpec("ctr", "CTR", "share", "higher",
           "Clicks ÷ impressions", Ratio("clicks", "impressions")),
    MetricSpec("regret", "Regret", "count", "lower",
           "Expected clicks of the best slate that each user could have been shown, less those of "
           "the slate shown. It cannot rank policies whose worlds have diverged", _regret),
    MetricSpec("requests", "Requests", "count", None,
           "Slates asked for", _total("requests")),
    MetricSpec("starved_share", "Starved new items", "share", "lower",
           "Share of new items with under 10 impressions at 2 days old (both are settings)",
           lambda period: mean(period.starved())),
    MetricSpec("new_items_seen", "New items seen", "count", "higher",
           "New items that turned 2 days old (a setting) without starving. Unlike the starved "
           "share, it falls when fewer are published",
           lambda period: int(np.count_nonzero(~period.starved())), "new_items"),
    MetricSpec("shown_age_days", "Age of items shown, days", "days", None,
           "Mean age of the item in an impression", Ratio("ages", "impressions"), "new_items"),
    MetricSpec("new_item_share", "New items' impressions", "share", None,
           "Share of impressions that went to items under 2 days old (a setting)",
           Ratio("new", "impressions")),
    MetricSpec("exploration_share", "Exploration", "share", None,
           "Share of impressions that went to items with under 100 impressions (a setting)",
           Ratio("unproven", "impressions")),
    MetricSpec("hours_to_first_100", "Hours to first 100", "hours", "lower",
           "Mean time for a new item to get 100 impressions; one that takes over 3 days counts "
           "as 3 days (both are settings)", _hours_to_first_look),
    MetricSpec("gems_found", "Gems found", "count", "higher",
           "New items of the top tenth by true CTR that won 500 impressions (a setting) by "
           "their score. Impressions in pool slots and random slots do not count",
           _gems_found),
    MetricSpec("gems_found_share", "Gems found in time", "share", "higher",
           "Share of new gems (see gems_found) that were found within 3 days (a setting)",
           _gems_found_share),
    MetricSpec("discoverable_corpus", "Discoverable items", "count", "higher",
           "New items that won 10 clicks by their score within 7 days (both are settings), "
           "counted on the day of the tenth. Clicks in pool and random slots do not count",
           _discoverable_corpus, "new_items"),
    MetricSpec("exposure_gini", "Exposure Gini", "index", None,
           "Inequality of impressions among live items: 0 is equal, 1 is winner takes all", _gini),
    MetricSpec("coverage", "Coverage", "share", "higher",
           "Share of live items that were shown at all", lambda period: mean(period.exposure > 0)),
    MetricSpec("items_published", "Items published", "count", "higher",
           "New items that were published",
           lambda period: int(np.count_nonzero(period.during(period.born)))),
    MetricSpec("estimate_error", "CTR estimate error", "share", "lower",
           "Mean gap between the ranker's CTR estimate and the current truth, over live items",
           Ratio("estimate error", "days with estimates")),
    MetricSpec("daily_active_users", "Daily active users", "count", "higher",
           "Users with a request, as a daily mean", Ratio("whole days' users", "whole days")),
    MetricSpec("pool_share", "Pool's impressions", "share", None,
           "Share of impressions that the pool placed", Ratio("pooled", "impressions"), "pool"),
    MetricSpec("pool_ctr", "Pool's CTR", "share", "higher",
           "Clicks ÷ impressions in the slots that the pool filled",
           Ratio("pool clicks", "pooled"), "pool"),
    MetricSpec("pool_load", "Pool load", "index", None,
           "Impressions promised to new items ÷ the pool's slots. Above 1 it cannot keep up",
           Ratio("pool promises", "pool capacity"), "pool"),
    MetricSpec("pool_backlog", "Pool backlog", "count", "lower",
           "Items that wait for their first pool slot at the day's end, as a daily mean",
           Ratio("pool backlog", "days with a pool"), "pool"),
    MetricSpec("good_items_killed", "Good items killed", "share", "lower",
           "Of the top fifth by true CTR, the share that the first tier's gate eliminated",
           _good_items_killed, "tiered"),
    MetricSpec("poor_items_promoted", "Poor items promoted", "share", "lower",
           "Of the bottom half by true CTR, the share that the first tier's gate promoted",
           _poor_items_promoted, "tiered"),
    MetricSpec("guarantee_met", "Guarantee met", "share", "higher",
           "Share of new items that got the promised impressions in time",
           _guarantee_met, "guarantee"),
    MetricSpec("never_retrieved_share", "Never retrieved", "share", "lower",
           "Share of new items that were no request's candidate by 2 days old (a setting)",
           _never_retrieved, "candidates"),
    MetricSpec("signups", "Sign-ups", "count", "higher",
           "Users who finished signing up", _total("signups"), "signups"),
    MetricSpec("next_day_retention", "Next-day retention", "share", "higher",
           "Share of newcomers who came back on the day after signing up",
           _retention(1), "signups"),
    MetricSpec("day_7_retention", "7-day retention", "share", "higher",
           "Share of newcomers who came back on the seventh day after signing up",
           _retention(7), "signups"),
]
# fmt: on

_ALL += [metric for mechanism in MECHANISMS.values() for metric in mechanism.metrics]

METRICS = {metric.name: metric for metric in _ALL}
"""Every built-in metric, by name."""
METRICS |= {
    split.name: split for name in _BY_EXPERIENCE.split() for split in _by_experience(METRICS[name])
}


def known_metrics(scenario: Scenario) -> dict[str, MetricSpec]:
    """Return every built-in metric and the scenario's own, by name."""
    # Saved results keep a name that a later release has taken.
    for name in scenario.own_metrics:
        if (name in METRICS or name in _NOT_FOR_METRICS.split()) and scenario.is_for_running():
            raise scenario_error(
                scenario.source, [Problem(f"metrics.{name}", "that name is taken.")]
            )
    return METRICS | {name: table.spec(name) for name, table in scenario.own_metrics.items()}


def metrics_of(scenario: Scenario) -> list[MetricSpec]:
    """Return the metrics whose needs the scenario meets. Refuse a headline that is no metric."""
    features = set(scenario.switched_on())
    if scenario.creators_join:
        features.add("joining")
    if scenario.takes_new_items:
        features.add("new_items")
    for policy in scenario.policies.values():
        if policy.pool:
            features |= {"pool", policy.pool.kind}
        if policy.candidates:
            features.add("candidates")
    known = known_metrics(scenario)
    usable = {name: spec for name, spec in known.items() if features >= {*spec.needs.split()}}
    if not scenario.metrics.regret:
        del usable["regret"]
    for name in scenario.metrics.headline or ():
        if name not in known:
            problem = Problem("metrics.headline", f"is not a metric. {suggest(name, usable)}", name)
            raise scenario_error(scenario.source, [problem])
    return list(usable.values())
