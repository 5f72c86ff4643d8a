"""What else a comparison found, for the report. Every claim is computed from the numbers."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from feedsim.measures import MetricSpec
from feedsim.report.wording import counted, few, listed, more_clicks, number, starving
from feedsim.statistics import clear_signs
from feedsim.studies.compare.compounding import audience_lost
from feedsim.studies.compare.payback import dips, seeds_ever_behind, span
from feedsim.studies.compare.rescues import clicks_lost, rescue_series
from feedsim.studies.compare.result import Results
from feedsim.studies.compare.tables import headline_metrics, signs
from feedsim.studies.compare.verdict import verdict
from feedsim.studies.decision import Contest, may_be_best
from feedsim.studies.goal import Goal

_NOTABLE_STARVATION = 0.1
_TOLD_ELSEWHERE = ("clicks", "ctr", "regret", "starved_share")


def findings(results: Results) -> list[str]:
    """Paragraphs, the most important first."""
    parts = [_starvation, _headline_leads, _payback, _references, _pool_loads]
    paragraphs = [" ".join(part(results)) for part in parts]
    return [text for text in [*paragraphs, "\n".join(_pools(results))] if text]


def gist(results: Results) -> str:
    """The verdict in a line or two, for the main figure."""
    scenario, first = results.scenario, headline_metrics(results)[0]
    baseline, decision = scenario.baseline_name, results.decision
    if len(scenario.rivals) == 1 or _same_clicks(results):
        return ""
    if results.goal != Goal():
        return verdict(results)[0]
    if cut := results.loop_cut:
        return " ".join([*audience_lost(results, cut), verdict(results)[0]])
    if first.name not in _TOLD_ELSEWHERE and (lead := _lead_on(results, first)):
        return lead
    if (best := decision["recommended"]) is None or best == baseline:
        return verdict(results)[0]
    text = f"{best} gets {click_gain(results, best)}"
    moved = results.estimate(best, first.name)["vs_baseline"]["mean"]
    if moved and first.name not in ("clicks", "ctr", "regret"):
        before, after = (_value(results, name, first.name, first.unit) for name in (baseline, best))
        opening = f"{first.label}: {before}"
        if first.name == "starved_share":
            opening = f"{before} of new items starve"
        text = f"{opening} under {baseline}, and {after} under {best}, "
        text += f"which gets {click_gain(results, best).removesuffix(f' than {baseline}')}"
    if tied := [name for name in decision["contenders"] if name != best]:
        return f"{text}. On clicks it cannot be told apart from {few(tied)}."
    return f"{text}."


def click_gain(results: Results, policy: str) -> str:
    """Such as "12.5% more clicks than greedy"."""
    baseline = results.scenario.baseline_name
    if not (gap := results.estimate(policy, "clicks")["vs_baseline"]["mean"]):
        return f"as many clicks as {baseline}"
    return f"{more_clicks(gap, _mean(results, baseline, 'clicks'))} than {baseline}"


def _value(results: Results, policy: str, metric: str, unit: str = "count") -> str:
    return number(results.estimate(policy, metric)["mean"], unit)


def _same_clicks(results: Results) -> bool:
    clicks = [results.estimate(name, "clicks")["values"] for name in results.scenario.rivals]
    return all(values == clicks[0] for values in clicks)


def _headline_leads(results: Results) -> Iterator[str]:
    for metric in headline_metrics(results):
        if metric.name not in _TOLD_ELSEWHERE and (lead := _lead_on(results, metric)):
            yield lead


def _lead_on(results: Results, metric: MetricSpec) -> str | None:
    scenario = results.scenario
    means = {name: results.estimate(name, metric.name)["mean"] for name in scenario.rivals}
    if metric.better is None or len(set(means.values()) - {None}) < 2:
        return None
    contest = Contest(results.summary["policies"], scenario.baseline_name, scenario.rivals)
    best, *tied = may_be_best(Goal(metric.name, metric.better == "higher"), contest)
    end = "highest" if metric.better == "higher" else "lowest"
    text = f"{metric.label}: {end} under {best}, at {number(means[best], metric.unit)}"
    if best != (baseline := scenario.baseline_name) and means[baseline] is not None:
        text += f" against {number(means[baseline], metric.unit)} under {baseline}"
    if tied and scenario.seeds > 1:
        text += f", though it cannot be told apart from {few(tied)}"
    return f"{text}."


def _starvation(results: Results) -> Iterator[str]:
    scenario, baseline = results.scenario, results.scenario.baseline_name
    shares = {
        name: share
        for name in scenario.rivals
        if (share := results.estimate(name, "starved_share")["mean"]) is not None
    }
    if baseline not in shares or max(shares.values()) < _NOTABLE_STARVATION:
        return
    before = number(shares.pop(baseline), "share")
    yield f"Under {baseline}, {before} of new items starved ({starving(scenario)})."
    ways = signs(results, "starved_share")
    moves: dict[int, dict[str, list[str]]] = {-1: {}, 1: {}, 0: {}}
    for name in sorted(shares, key=lambda name: shares[name]):
        moves[ways[name]].setdefault(number(shares[name], "share"), []).append(name)
    unclear = "It was" if scenario.seeds == 1 else "With no clear change, it was"
    for way, opening in (-1, "That fell to"), (1, "It rose to"), (0, unclear):
        if levels := [f"{share} under {listed(names)}" for share, names in moves[way].items()]:
            yield f"{opening} {'; '.join(levels)}."
    # A share hides how many items there were.
    seen = {name: _mean(results, name, "new_items_seen") or 0 for name in scenario.policies}
    most = max(seen, key=lambda name: seen[name])
    if scenario.creators and seen[most] > seen[baseline]:
        before, after = number(seen[baseline]), number(seen[most])
        yield f"{before} new items were seen under {baseline}, and {after} under {most}."


def _payback(results: Results) -> Iterator[str]:
    scenario, baseline = results.scenario, results.scenario.baseline_name

    ahead, mostly, slight, behind = [], [], [], []
    ever_behind, clear = seeds_ever_behind(results), signs(results, "clicks")
    for name, dip in dips(results).items():
        clicks = results.estimate(name, "clicks")["vs_baseline"]
        unsure = scenario.seeds > 1 and not clear[name]
        if dip is None:
            if clicks["mean"] and not unsure:
                if seeds := ever_behind[name]:
                    mostly.append(f"{name} on {seeds} of {scenario.seeds}")
                else:
                    ahead.append(name)
        elif dip.repaid is None:
            size = number(
                -(clicks["mean"] or 0) / (_mean(results, baseline, "clicks") or 1), "share"
            )
            behind.append(f"{name} by {size}{' (within noise)' * unsure}")
        elif dip.may_be_noise:
            slight.append(
                f"{name} ({number(dip.clicks)}, repaid after {span(scenario, dip.repaid)})"
            )
        else:
            first = span(scenario, dip.moment).removeprefix("about ").removeprefix("1 ")
            yield (
                f"{name} cost {counted(dip.clicks, 'click')} ({number(dip.share, 'share')}) over "
                f"its first {first}, and "
                f"had paid them back after {span(scenario, dip.repaid)}"
                f"{', though its final gain is within noise' * unsure}."
            )
    if slight:
        yield f"Early costs in clicks that are within noise: {listed(slight)}."
    if ahead:
        yield f"Never behind {baseline}: {listed(ahead)}."
    if mostly:
        yield f"No early cost on average, but behind for a time on some seeds: {listed(mostly)}."
    if behind:
        yield f"Not paid back, and behind {baseline} on clicks at the end: {listed(behind)}."


def _references(results: Results) -> Iterator[str]:
    scenario, series = results.scenario, rescue_series(results.scenario)
    for name in scenario.policies:
        if name not in scenario.rivals and name not in series[1:]:
            yield (
                f"{name} ran from day {scenario.start_day(name)}, so it is a reference and no "
                f"rival. Over the table's days it got {click_gain(results, name)}."
            )
    if series:
        yield waiting_cost(results)


def waiting_cost(results: Results) -> str:
    scenario, series = results.scenario, rescue_series(results.scenario)
    first, *later = (str(scenario.start_day(name)) for name in series)
    lost = clicks_lost(results, [*series, scenario.baseline_name])
    clear = clear_signs(lost, scenario.seeds)
    if not any(clear.values()):
        return f"When {series[0]} starts, or whether it does, makes no clear difference to clicks."
    *delayed, never = (
        number(share["mean"], "share") + " (within noise)" * (not clear[name])
        for name, share in lost.items()
    )
    return (
        f"Starting {series[0]} on day {listed(later, 'or')} instead of day {first} lost "
        f"{listed(delayed, 'or')} of the whole run's clicks, and never starting lost {never}."
    )


def _mean(results: Results, policy: str, metric: str) -> float | None:
    return results.estimate(policy, metric)["mean"] if metric in results.metrics else None


def _pool_loads(results: Results) -> Iterator[str]:
    """A pool is overloaded if more items wait than a day brings, and it is not catching up."""
    scenario, overloaded, others = results.scenario, [], []
    days = max(results.daily["day"].n_unique() - scenario.switch_day, 1)
    for name in scenario.policies:
        if (backlog := _mean(results, name, "pool_backlog")) is None:
            continue
        daily = (_mean(results, name, "items_published") or 0) / days
        last = results.daily.filter(pl.col("day") == pl.max("day"), policy=name)
        left = float(np.nan_to_num(last["pool_backlog"].to_numpy()).mean())
        # After a switch a pool inherits a backlog, which one with room to spare works off.
        if min(backlog, left) > max(daily, 1) and left > 0.75 * backlog:
            overloaded.append(f"{number(backlog)} under {name}")
        elif backlog >= 1 and name in scenario.rivals:
            falling = f" (down to {number(left)} at the end)" * (left < backlog / 2)
            others.append(f"{number(backlog)} under {name}{falling}")
    if overloaded:
        matched = any(policy.pool_is_matched for policy in scenario.policies.values())
        yield (
            "Overload: more items wait for their first pool slot than a day brings. On average "
            f"there are {listed(overloaded)}. A larger share or smaller promise shortens the wait."
            + (" So does a wider audience_share, in a matched pool." if matched else "")
        )
    if others:
        yield f"Backlog, in items waiting on an average day: {listed(others)}."


def _pools(results: Results) -> Iterator[str]:
    for name in results.scenario.policies:
        facts = []
        if funnel := results.summary["funnels"].get(name):
            steps = " → ".join(f"{tier['entered']:,.0f}" for tier in funnel)
            facts.append(
                f"{steps} items entered the tiers and {funnel[-1]['promoted']:,.0f} graduated"
            )
        for metric, phrase in {
            "good_items_killed": "{} of good items killed",
            "poor_items_promoted": "{} of poor items promoted",
            "guarantee_met": "the guarantee was met for {} of new items",
        }.items():
            if (share := _mean(results, name, metric)) is not None:
                facts.append(phrase.format(number(share, "share")))
        if facts:
            yield f"Under {name}, {'; '.join(facts)}."
