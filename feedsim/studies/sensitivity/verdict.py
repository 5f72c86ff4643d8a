"""A sensitivity study in words: the choice, its range and price, its cause, and a remedy."""

import math
from collections import Counter
from collections.abc import Iterator

from feedsim.report.headline import metric_in
from feedsim.report.labels import setting_label
from feedsim.report.wording import abridged, counted, in_a_sentence, number, value_text
from feedsim.scenario.keys import split_key
from feedsim.scenario.limits import requests_per_day
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import clear_sign
from feedsim.studies.price import price_in_words, priced, watched_metrics
from feedsim.studies.sensitivity.analysis import FEWEST_WORLDS, Range, as_interval, range_in
from feedsim.studies.sensitivity.log_statistics import STATISTICS
from feedsim.studies.sensitivity.result import Sensitivity
from feedsim.studies.verdict import WITHHELD, MoreSeeds
from feedsim.world.items import CtrDistribution

_SEEN_IN_RANDOM_TRAFFIC = {
    "items.ctr.mean": "the items' mean CTR",
    "items.ctr.spread": "how much the items differ",
    "items.half_life_days": "how fast items age",
    "feed.position_bias": "the effect of position",
    "topics.taste_spread": "how much tastes differ",
    "content.quality_correlation": "how well content foretells an item's CTR",
}
_OF_THE_RANKER = {
    "": "which ranker you run",
    "prior.mean": "your ranker's guess at a new item's CTR",
    "prior.strength": "how firmly your ranker holds its first guess",
    "personal.strength": "how slowly your ranker learns tastes",
    "memory_days": "your ranker's memory",
    "freshness_days": "your ranker's liking for fresh items",
    "epsilon": "your ranker's share of random slots",
}
_OTHERS = {
    "items.per_day": "the number of new items",
    "items.lifetime_days": "how long items stay",
    "users.visits_per_day": "how often users come",
    "feed.refresh_minutes": "how often your ranker learns",
    "feed.no_repeat_items": "how long repeats are barred",
    "scrolling.stop_chance": "how often a click ends the scrolling",
}
_LITTLE = 0.03
_MOST_RANDOM, _MOST_ADVISED = 0.05, 0.25
"""Random traffic is spread out to stay under the first share, and never passes the second."""
_PRECISION = 0.05
"""The standard error, as a share of the spread of CTRs, that random traffic should reach."""


def verdict(result: Sensitivity) -> list[str]:
    """Return the verdict's lines. The first is the answer, and can stand alone."""
    decision = result.decision
    if decision["outcome"] == "withheld":
        return list(WITHHELD)
    candidate = decision["candidate"]
    if not candidate or not (decision["recommended"] or decision["gain"]["mean"] is not None):
        return [f"{_subject(result)} cannot tell: {_why_nothing(result)}.", _basis(result)]
    lines = _answer(result, candidate), _range(result, candidate), *_price(result)
    return [*lines, cause(result), _what_would_settle(result, candidate), _basis(result)]


def _subject(result: Sensitivity) -> str:
    return "This log" if result.scenario.log else "These ranges"


def _why_nothing(result: Sensitivity) -> str:
    if len(result.worlds) < FEWEST_WORLDS:
        return "too few worlds count. Narrow the ranges in [uncertain], or raise --worlds"
    if result.summary["policies"][result.summary["baseline"]]["loses_in"] is None:
        return f"the baseline has no {result.goal.metric} to compare with"
    return f"too few worlds have a value of {result.goal.metric}"


def _answer(result: Sensitivity, candidate: str) -> str:
    decision, baseline = result.decision, result.decision["baseline"]
    within = " within the limits" if result.goal.limits else ""
    if decision["outcome"] == "change":
        if baseline in decision["outside_limits"]:
            return f"Launch {candidate}, since {baseline} breaks a limit."
        return f"Launch {candidate}."
    if decision["outcome"] == "keep":
        least = number(result.goal.negligible, "share")
        return f"Keep {baseline}: no change{within} is likely to gain over {least}."
    if decision["outcome"] == "nothing":
        return "Nothing can be recommended: no policy meets the limits."
    undecided = [name for name in (candidate, baseline) if name in decision["undecided_limits"]]
    doubt = f" In some worlds {abridged(undecided)} may break a limit." if undecided else ""
    gains = (result.summary["policies"][name]["gain"] for name in result.changes)
    if not doubt and max(result.goal.at_best(as_interval(gain)) for gain in gains) < _LITTLE:
        doubt = f" But no change is likely to gain over {_LITTLE:.0%}."
    return f"{_subject(result)} cannot tell whether to launch {candidate}.{doubt}"


def _range(result: Sensitivity, candidate: str) -> str:
    findings, goal = result.summary["policies"][candidate], result.goal
    if (gain := findings["gain"])["median"] is None:
        return f"Too few worlds have a value of {goal.metric} to give a range."
    is_named = result.decision["outcome"] in ("change", "unknown")
    subject = "It" if is_named else f"The best rival, {candidate},"
    return (
        f"{subject} changes {goal.labels[goal.metric]} by {_ends(gain)}, "
        f"most likely {signed(gain['median'])}, and loses in "
        f"{findings['loses_in']:.0%} of the worlds."
    )


def _price(result: Sensitivity) -> Iterator[str]:
    """State the other metrics in which a change to be launched loses, over its whole range."""
    scenario, goal, decision = result.scenario, result.goal, result.decision
    if not (name := priced(decision)):
        return
    rows, losses, spared = result.tables["runs.parquet"].to_dicts(), [], []
    for metric in watched_metrics(goal, scenario):
        if (gap := range_in(rows, name, decision["baseline"], metric))["median"] is None:
            continue
        label = goal.labels[metric]
        if clear_sign(as_interval(gap)) == -metric_in(scenario, metric).sign:
            losses.append(f"a change in {label} of {_ends(gap)}")
        elif decision["outcome"] == "change":
            spared.append(label)
    yield from price_in_words(losses, spared)


def _ends(gap: Range) -> str:
    return f"{signed(gap['low'] or 0)} to {signed(gap['high'] or 0)}"


def cause(result: Sensitivity) -> str:
    """Say which unknowns move the candidate's gain, and how far."""
    if not (influences := result.summary["hangs_on"]):
        return "No one unknown clearly moves that gain."
    first, *others = influences
    name = in_plain_words(result.scenario, first["key"])
    (low, high), (at_low, at_high) = map(signed, first["gains"]), map(value_text, first["values"])
    hangs = "The answer hangs" if result.decision["outcome"] == "unknown" else "Its size hangs"
    text = f"{hangs} on {name}: {low} at {at_low}, and {high} at {at_high}."
    if others:
        names = [in_plain_words(result.scenario, other["key"]) for other in others]
        text += f" Less so on {abridged(names, 'and')}."
    return text


def _what_would_settle(result: Sensitivity, candidate: str) -> str:
    scenario, outcome = result.scenario, result.decision["outcome"]
    if outcome == "nothing":
        return "Next: loosen the limits, or try other policies."
    aim = "To settle it" if outcome == "unknown" else "To narrow the range"
    key = next((influence["key"] for influence in result.summary["hangs_on"]), None)
    if scenario.log and key and _key_in_baseline(scenario, key) is not None:
        return f"{aim}, look that up in your ranker, and calibrate again with --baseline."
    is_measurable = key in _SEEN_IN_RANDOM_TRAFFIC or (scenario.log and key is None)
    if is_measurable and (plan := random_traffic_plan(scenario)):
        return (
            f"{aim}, serve {100 * plan[0]:g}% of requests at random for {plan[1]} days, "
            "log their propensities, and calibrate on that log."
        )
    if key is None:
        seeds = 4 * result.summary["seeds_per_world"]
        advice = f"{aim}, try --seeds {seeds}, which halves the luck in each world."
        return MoreSeeds.advise(advice, seeds)
    fix = f"calibrate again with --set {key}=VALUE" if scenario.log else f"narrow {key}"
    return f"{aim}, measure that on your feed, and {fix}."


def random_traffic_plan(scenario: Scenario) -> tuple[float, int] | None:
    """Return a share of requests and a number of days that would measure the items' CTRs.

    With c clicks on each of n items, a spread s has the relative error (1 + 1/cs²) ÷ √2n.
    """
    items, feed = scenario.items, scenario.feed
    if not isinstance(items.ctr, CtrDistribution) or not items.ctr.spread:
        return None
    appeal = 1.0
    if items.half_life_days:
        e_folds = math.log(2) * (items.lifetime_days or 28) / items.half_life_days
        appeal = -math.expm1(-e_folds) / e_folds
    daily_clicks = requests_per_day(scenario, 0) * feed.attention().sum() * items.ctr.mean * appeal
    for days in 7, 14, 28, 56:
        count = items.starting + items.per_day * days
        # A small catalogue cannot show its spread exactly, however much each item is shown.
        room = max(_PRECISION * math.sqrt(2 * count) - 1, 0.5)
        share = count / (room * items.ctr.spread**2) / max(daily_clicks * days, 1e-9)
        if share <= _MOST_RANDOM:
            break
    return (math.ceil(200 * share) / 200, days) if share <= _MOST_ADVISED else None


def _basis(result: Sensitivity) -> str:
    worlds, drawn = len(result.worlds), len(result.drawn)
    each = counted(result.summary["seeds_per_world"], "seed")
    text = f"That is from {counted(worlds, 'world')} within the ranges, with {each} each."
    if (log := result.scenario.log) and log.allowed:
        text = f"Of {drawn:,} worlds tried, {worlds:,} could have made your log."
    if not result.decision["candidate"] and drawn > worlds:
        text += f" Most were unlike it in {next(usual_misses(result))[0]}."
    if result.summary.get("conflict"):
        text += " Others were skipped, since their values clash: see report.html."
    return text


def usual_misses(result: Sensitivity) -> Iterator[tuple[str, int]]:
    """Yield each statistic's label with the number of worlds that missed it, the most first."""
    misses = Counter(name for world in result.drawn for name in world["missed"])
    return ((in_a_sentence(STATISTICS[name].label), count) for name, count in misses.most_common())


def in_plain_words(scenario: Scenario, key: str) -> str:
    """Return a phrase for an uncertain key, such as "how fast items age"."""
    label = f"the {setting_label(scenario, key)}"
    if scenario.log and (inner := _key_in_baseline(scenario, key)) is not None:
        return _OF_THE_RANKER.get(inner, label)
    return (_SEEN_IN_RANDOM_TRAFFIC | _OTHERS).get(key, label)


def _key_in_baseline(scenario: Scenario, key: str) -> str | None:
    parts = split_key(key)
    return ".".join(parts[2:]) if parts[:2] == ["policies", scenario.baseline_name] else None


def signed(gain: float) -> str:
    """Format a relative change, as +4.5%."""
    return f"{gain:+z.1%}"
