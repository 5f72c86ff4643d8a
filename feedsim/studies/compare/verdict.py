"""A comparison in words: its verdict, its main figure's caption, and its further findings."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from feedsim.measures import MetricSpec
from feedsim.report.headline import request_noun
from feedsim.report.wording import (
    abridged,
    counted,
    listed,
    more_clicks,
    number,
    starved_definition,
)
from feedsim.scenario.scenario import Scenario
from feedsim.statistics import clear_signs
from feedsim.studies.compare.daily import clicks_lost, dips, rescue_series, seeds_ever_behind
from feedsim.studies.compare.result import LoopCut, Results
from feedsim.studies.decision import Contest, Evidence
from feedsim.studies.goal import Goal
from feedsim.studies.price import price, priced
from feedsim.studies.verdict import Gain, gain_in_words, in_words

_NOTABLE_STARVATION = 0.1
_REPORTED_ELSEWHERE = ("clicks", "ctr", "regret", "starved_share")
_POOL_PHRASES = {
    "good_items_killed": "{} of good items killed",
    "poor_items_promoted": "{} of poor items promoted",
    "guarantee_met": "the guarantee was met for {} of new items",
}


def verdict(results: Results) -> list[str]:
    """Return the verdict that every study gives, with the costs of the change added."""
    results = results.balanced
    decision, goal, cut = results.decision, results.goal, results.loop_cut
    candidate, details, direct = decision["candidate"], [], None
    if name := priced(decision):
        losses = price(goal, results.scenario, results.contest, name)
        details = [*_early_cost(results, name), *losses]
    pair = [str(candidate), decision["baseline"]]
    if cut and set(pair) <= set(cut.summary["policies"]):
        option, baseline = (cut.estimate(name, goal.metric) for name in pair)
        direct = Gain.of(option, baseline, decision["picked_from"] * results.looks)
    if (race := results.race) and not race.settled:
        why = "was interrupted after" if race.interrupted else "reached its limit of"
        details.append(f"This is the answer so far: the race {why} {decision['seeds']:,} seeds.")
    if results.is_interrupted and results.scenario.compounds:
        details.append("Gains include the growth loop, since its control was not run.")
    next_step = _next_step(results)
    return in_words(decision, goal, direct=direct, details=details, when_settled=next_step)


def _early_cost(results: Results, name: str) -> Iterator[str]:
    scenario, goal = results.scenario, results.goal
    if results.decision["baseline"] != scenario.baseline_name:
        return  # A tuning has no daily numbers for the baseline as written.
    if (dip := dips(results)[name]) is None:
        behind = seeds_ever_behind(results)[name]
        caveat = f", though it is behind for a time on {behind} of {scenario.seeds} seeds"
        yield f"It costs no clicks at first{caveat if behind else ''}."
    elif dip.repaid is not None:
        cost = _noted(counted(dip.clicks, "click"), dip.may_be_noise)
        yield f"At first it costs {cost}, repaid after {_time_until(scenario, dip.repaid)}."
    elif goal.metric != "clicks" and results.signs("clicks")[name] >= 0:
        # A clear loss of clicks is reported as part of the price.
        yield f"It ends with {difference(goal, results.contest, name, 'clicks')}."


def difference(goal: Goal, contest: Contest, name: str, metric: str, picked_from: int = 1) -> str:
    """Return a policy's difference from the baseline, such as "12.5% ±2.0 more clicks"."""
    option, baseline = contest.options[name][metric], contest.options[contest.baseline][metric]
    return gain_in_words(goal, metric, Gain.of(option, baseline, picked_from))


def _next_step(results: Results) -> str:
    """Return the advice for when more seeds would not help, or "" if there is none."""
    decision, is_tuned = results.decision, "tuning" in results.summary
    if decision["outcome"] == "nothing" and decision["outside_limits"]:
        other = "try other policies" if is_tuned else "let feedsim tune aim for them"
        return f"Next: loosen the limits, or {other}."
    if not (decision["recommended"] and decision["candidate"]):
        return ""
    if not is_tuned:
        return "Next: feedsim tune checks that no rival is only badly tuned."
    if decision["outcome"] == "change":
        return "Next: test it on real users. feedsim abtest shows which design to trust."
    return ""


def gist(results: Results) -> str:
    """Return the answer in a line or two for the main figure, or "" if no policies differ."""
    scenario, first = results.scenario, results.headline_metrics[0]
    baseline, decision = scenario.baseline_name, results.decision
    clicks = [results.estimate(name, "clicks")["values"] for name in scenario.rivals]
    if all(values == clicks[0] for values in clicks):
        return ""
    if results.goal != Goal():
        return verdict(results)[0]
    if cut := results.loop_cut:
        return " ".join([*audience_lost(results, cut), verdict(results)[0]])
    if lead := _leader_in(results, first):
        return lead
    if (best := decision["recommended"]) is None or best == baseline:
        return verdict(results)[0]
    gain = _click_gain(results, best)
    text = f"{best} gets {gain}"
    has_moved = results.estimate(best, first.name)["vs_baseline"]["mean"]
    if has_moved and first.name not in ("clicks", "ctr", "regret"):
        before, after = (number(results.mean(n, first.name), first.unit) for n in (baseline, best))
        opening = f"{first.label}: {before}"
        if first.name == "starved_share":
            opening = f"{before} of new items starve"
        text = f"{opening} under {baseline}, and {after} under {best}, "
        text += f"which gets {gain.removesuffix(f' than {baseline}')}"
    if tied := [name for name in decision["contenders"] if name != best]:
        return f"{text}. On clicks it cannot be told apart from {abridged(tied)}."
    return f"{text}."


def audience_lost(results: Results, cut: LoopCut) -> Iterator[str]:
    """Compare the baseline's final audience with the healthy feed's, if there is such a feed."""
    baseline, healthy = results.scenario.baseline_name, results.scenario.healthy_reference
    shares = [
        (runs.mean(baseline, "final_daily_users") or 0) / healthy_users
        for runs in (results, cut)
        if healthy and (healthy_users := runs.mean(healthy, "final_daily_users"))
    ]
    if len(shares) == 2:
        yield (
            f"{baseline} ends with {shares[0]:.0%} of the daily users of {healthy}, "
            f"or {shares[1]:.0%} with the loop cut."
        )


def findings(results: Results) -> list[str]:
    """Return paragraphs on what else the comparison found, the most important first."""
    leads = filter(None, (_leader_in(results, metric) for metric in results.headline_metrics))
    parts = _starvation(results), leads, _payback(results), _references(results), _backlogs(results)
    return list(filter(None, [*map(" ".join, parts), "\n".join(_pool_outcomes(results))]))


def _leader_in(results: Results, metric: MetricSpec) -> str | None:
    """Say which rival leads in a metric, unless none does or another finding covers it."""
    scenario, baseline = results.scenario, results.scenario.baseline_name
    means = {name: results.mean(name, metric.name) for name in scenario.rivals}
    all_are_equal = len(set(means.values()) - {None}) < 2
    if metric.name in _REPORTED_ELSEWHERE or metric.better is None or all_are_equal:
        return None
    contest = Contest(results.summary["policies"], baseline, scenario.rivals)
    best, *tied = Evidence(Goal(metric.name, metric.better == "higher"), contest).contenders
    end = "highest" if metric.better == "higher" else "lowest"
    text = f"{metric.label}: {end} under {best}, at {number(means[best], metric.unit)}"
    if best != baseline and means[baseline] is not None:
        text += f" against {number(means[baseline], metric.unit)} under {baseline}"
    if tied and scenario.seeds > 1:
        text += f", though it cannot be told apart from {abridged(tied)}"
    return f"{text}."


def _starvation(results: Results) -> Iterator[str]:
    """Say how many new items starved under the baseline, and how each rival changed that."""
    scenario, baseline = results.scenario, results.scenario.baseline_name
    means = {name: results.mean(name, "starved_share") for name in scenario.rivals}
    shares = {name: share for name, share in means.items() if share is not None}
    if baseline not in shares or max(shares.values()) < _NOTABLE_STARVATION:
        return
    before = number(shares.pop(baseline), "share")
    yield f"Under {baseline}, {before} of new items starved ({starved_definition(scenario)})."
    signs = results.signs("starved_share")
    by_sign: dict[int, dict[str, list[str]]] = {-1: {}, 1: {}, 0: {}}
    for name in sorted(shares, key=lambda name: shares[name]):
        by_sign[signs[name]].setdefault(number(shares[name], "share"), []).append(name)
    unclear = "It was" if scenario.seeds == 1 else "With no clear change, it was"
    for sign, opening in (-1, "That fell to"), (1, "It rose to"), (0, unclear):
        if levels := [f"{share} under {listed(names)}" for share, names in by_sign[sign].items()]:
            yield f"{opening} {'; '.join(levels)}."
    # A share hides how many items there were.
    seen = {name: results.mean(name, "new_items_seen") or 0 for name in scenario.policies}
    most = max(seen, key=lambda name: seen[name])
    if scenario.creators and seen[most] > seen[baseline]:
        before, after = number(seen[baseline]), number(seen[most])
        yield f"{before} new items were seen under {baseline}, and {after} under {most}."


def _payback(results: Results) -> Iterator[str]:
    """Say how many clicks each rival cost at first, and when it had earned them back."""
    scenario, baseline = results.scenario, results.scenario.baseline_name
    never_behind, sometimes_behind, slight_dips, not_repaid = [], [], [], []
    seeds_behind, signs = seeds_ever_behind(results), results.signs("clicks")
    for name, dip in dips(results).items():
        gain = results.estimate(name, "clicks")["vs_baseline"]["mean"] or 0
        is_noise = scenario.seeds > 1 and not signs[name]
        if dip is None:
            if gain and not is_noise and seeds_behind[name]:
                sometimes_behind.append(f"{name} on {seeds_behind[name]} of {scenario.seeds}")
            elif gain and not is_noise:
                never_behind.append(name)
        elif dip.repaid is None:
            loss = number(-gain / (results.mean(baseline, "clicks") or 1), "share")
            not_repaid.append(_noted(f"{name} by {loss}", is_noise))
        elif dip.may_be_noise:
            repaid = _time_until(scenario, dip.repaid)
            slight_dips.append(f"{name} ({number(dip.clicks)}, repaid after {repaid})")
        else:
            first = _time_until(scenario, dip.moment).removeprefix("about ").removeprefix("1 ")
            caveat = ", though its final gain is within noise" if is_noise else ""
            yield (
                f"{name} cost {counted(dip.clicks, 'click')} ({number(dip.share, 'share')}) over "
                f"its first {first}, and had paid them back after "
                f"{_time_until(scenario, dip.repaid)}{caveat}."
            )
    groups = {
        "Early costs in clicks that are within noise": slight_dips,
        f"Never behind {baseline}": never_behind,
        "No early cost on average, but behind for a time on some seeds": sometimes_behind,
        f"Not paid back, and behind {baseline} on clicks at the end": not_repaid,
    }
    yield from (f"{heading}: {listed(group)}." for heading, group in groups.items() if group)


def _references(results: Results) -> Iterator[str]:
    """Describe the policies that start on a day of their own, and so are no rivals."""
    scenario, rescues = results.scenario, rescue_series(results.scenario)
    for name in scenario.policies:
        if name not in scenario.rivals and name not in rescues[1:]:
            yield (
                f"{name} ran from day {scenario.start_day(name)}, so it is a reference and no "
                f"rival. Over the table's days it got {_click_gain(results, name)}."
            )
    if rescues:
        yield waiting_cost(results)


def waiting_cost(results: Results) -> str:
    """Say how many clicks are lost by starting the same remedy later, or never."""
    scenario, rescues = results.scenario, rescue_series(results.scenario)
    first, *later = (str(scenario.start_day(name)) for name in rescues)
    lost = clicks_lost(results, [*rescues, scenario.baseline_name])
    signs = clear_signs(lost, scenario.seeds)
    if not any(signs.values()):
        return f"When {rescues[0]} starts, or whether it does, makes no clear difference to clicks."
    *delayed, never = (_noted(number(lost[n]["mean"], "share"), not signs[n]) for n in lost)
    return (
        f"Starting {rescues[0]} on day {listed(later, 'or')} instead of day {first} lost "
        f"{listed(delayed, 'or')} of the whole run's clicks, and never starting lost {never}."
    )


def _backlogs(results: Results) -> Iterator[str]:
    """Say how many items wait for each pool, and whether the pool is overloaded."""
    scenario, overloaded, others = results.scenario, [], []
    days = max(results.daily["day"].n_unique() - scenario.switch_day, 1)
    for name in scenario.policies:
        if (backlog := results.mean(name, "pool_backlog")) is None:
            continue
        new_per_day = (results.mean(name, "items_published") or 0) / days
        last_day = results.daily.filter(pl.col("day") == pl.max("day"), policy=name)
        final = float(np.nan_to_num(last_day["pool_backlog"].to_numpy()).mean())
        # After a switch a pool inherits a backlog, which is no overload if it is being worked off.
        if min(backlog, final) > max(new_per_day, 1) and final > 0.75 * backlog:
            overloaded.append(f"{number(backlog)} under {name}")
        elif backlog >= 1 and name in scenario.rivals:
            falling = f" (down to {number(final)} at the end)" if final < backlog / 2 else ""
            others.append(f"{number(backlog)} under {name}{falling}")
    if overloaded:
        yield (
            "Overload: more items wait for their first pool slot than a day brings. On average "
            f"there are {listed(overloaded)}. A larger share or smaller promise shortens the wait."
        )
        if any(policy.pool_is_matched for policy in scenario.policies.values()):
            yield "So does a wider audience_share, in a matched pool."
    if others:
        yield f"Backlog, in items waiting on an average day: {listed(others)}."


def _pool_outcomes(results: Results) -> Iterator[str]:
    """Say how many items passed each pool's tiers, and how well the pool judged them."""
    for name in results.scenario.policies:
        facts = []
        if funnel := results.summary["funnels"].get(name):
            steps = " → ".join(f"{tier['entered']:,.0f}" for tier in funnel)
            graduated = funnel[-1]["promoted"]
            facts.append(f"{steps} items entered the tiers and {graduated:,.0f} graduated")
        for metric, phrase in _POOL_PHRASES.items():
            if (share := results.mean(name, metric)) is not None:
                facts.append(phrase.format(number(share, "share")))
        if facts:
            yield f"Under {name}, {'; '.join(facts)}."


def _click_gain(results: Results, policy: str) -> str:
    """Return a phrase such as "12.5% more clicks than greedy"."""
    baseline = results.scenario.baseline_name
    if not (gap := results.estimate(policy, "clicks")["vs_baseline"]["mean"]):
        return f"as many clicks as {baseline}"
    return f"{more_clicks(gap, results.mean(baseline, 'clicks'))} than {baseline}"


def _time_until(scenario: Scenario, moment: float) -> str:
    """Return the time from the switch to one of the moments of `running_totals`, in words."""
    if scenario.days:
        return counted(moment - scenario.switch_day, "day")
    return f"about {counted(moment, request_noun(scenario))}"


def _noted(text: str, is_noise: bool) -> str:
    return f"{text} (within noise)" if is_noise else text
