"""The one rule by which every study chooses: change, keep the baseline, or not yet known.

`decide` takes each option's values seed by seed. `studies/verdict.py` puts its answer in words.
"""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypedDict

from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import MOST_SEEDS
from feedsim.statistics import (
    NOTHING,
    Interval,
    Series,
    clear_sign,
    count_known,
    differences,
    gap_interval,
    interval,
    leaders,
    series,
    signs_against,
    widened,
)
from feedsim.studies.goal import Goal, Measured, Standing, State, worst_state

Outcome = Literal["change", "keep", "unknown", "nothing", "withheld"]
"""In "nothing" no option can be chosen. In "withheld" the scenario is not fit to choose by."""
_FEWEST_SEEDS_ADVISED = 5
_LARGEST_STEP = 4
"""Advice multiplies the seeds by at most this, since a few seeds say little about their noise."""


class Decision(TypedDict):
    objective: str
    higher_is_better: bool
    baseline: str
    seeds: int
    outcome: Outcome
    recommended: str | None
    """The option to use, which may be the baseline. None where nothing can be recommended."""
    candidate: str | None
    """The recommended change, or else the most promising one."""
    gain: Interval
    """The candidate's paired difference from the baseline, allowing for its having been picked."""
    gain_is_clear: bool
    picked_from: int
    """The number of comparisons that the interval allows for."""
    means: dict[str, float | None]
    """Each option's mean objective."""
    ranking: list[str]
    """The options that could be chosen, from the most promising to the least."""
    best: list[str]
    """The options not outside a limit that may be the best, the leader first."""
    contenders: list[str]
    """The same without an oracle, which no platform can choose."""
    oracle_gain: Interval | None
    """If an oracle leads, its paired difference from the baseline."""
    lead: Interval | None
    """The first contender's paired difference from the second."""
    limits: dict[str, list[Standing]]
    """How each option stands by each limit."""
    outside_limits: list[str]
    undecided_limits: list[str]
    settled: bool
    """Whether more seeds could no longer change the choice by an amount that matters."""
    seeds_needed: int | None
    """The number of seeds to try next. None if it is settled, or if no more are allowed."""


@dataclass(frozen=True)
class Contest:
    """The options that a decision is made among, measured on the same seeds."""

    options: Mapping[str, Measured]
    """All that the reader is shown, the baseline too. The tests allow for their number."""
    baseline: str
    rivals: Collection[str] | None = None
    """The options that could be chosen. None is all of them."""
    oracles: Collection[str] = ()
    """Options that may be the best, but cannot be chosen."""
    limits_base: Measured | None = None
    """What relative limits are multiples of, if that is not the baseline."""
    signs: Mapping[str, int] | None = None
    """Each option's clear sign against the baseline, if it was tested in a wider family."""
    family_size: int | None = None
    """The number of gaps in that wider family."""
    most_seeds: int = MOST_SEEDS

    @classmethod
    def of(cls, scenario: Scenario, policies: Mapping[str, Measured]) -> "Contest":
        """Return the contest among a scenario's policies. Oracles compete only if all are such."""
        real = [name for name in scenario.rivals if not scenario.is_oracle(name)] or scenario.rivals
        oracles = [name for name in scenario.rivals if name not in real]
        return cls(policies, scenario.baseline_name, real, oracles)


def decide(goal: Goal, contest: Contest) -> Decision:
    """Choose the best option within the limits, if the seeds are enough to tell.

    A change is recommended if it clearly meets the limits, and its own gain over the baseline is
    clear and more than negligible. It needs no gain if the baseline is clearly outside a limit.
    The baseline is kept if every change is ruled out. Anything else is not yet known.
    """
    found = _Evidence(goal, contest)
    candidate, contenders = found.candidate, found.contenders
    entrants = {*found.rivals, *contest.oracles}
    compared = [name for name in contest.options if name in entrants]
    best = found.may_be_best(compared) if contest.oracles else contenders
    oracle_leads = bool(best) and best[0] in contest.oracles
    recommended = {"change": candidate, "keep": contest.baseline}.get(found.outcome)
    return Decision(
        objective=goal.metric,
        higher_is_better=goal.higher_is_better,
        baseline=contest.baseline,
        seeds=found.seeds,
        outcome=found.outcome,
        recommended=recommended,
        candidate=candidate,
        gain=found.gain(candidate) if candidate else NOTHING,
        gain_is_clear=bool(candidate and found.signs[candidate]),
        picked_from=found.picked_from(candidate) if candidate else 1,
        means={name: own["mean"] for name, own in found.objective.items()},
        ranking=found.ranking,
        best=best,
        contenders=contenders,
        oracle_gain=interval(found.gaps(best[0], contest.baseline)) if oracle_leads else None,
        lead=interval(found.gaps(*contenders[:2])) if contenders[1:] else None,
        limits=found.standings if goal.limits else {},
        outside_limits=found.in_state("broken", compared),
        undecided_limits=found.in_state("undecided", compared),
        settled=found.settled,
        seeds_needed=None if found.settled else _seeds_to_try(goal, contest, found.seeds),
    )


def may_be_best(goal: Goal, contest: Contest) -> list[str]:
    """Return the decision's `contenders` alone, for a finding that recommends nothing."""
    return _Evidence(goal, contest).contenders


def with_fresh_seeds(goal: Goal, contest: Contest, fresh: Mapping[str, Measured]) -> Decision:
    """Decide by the baseline and a few finalists, run again on seeds that did not pick them.

    Only the fresh seeds can prove a change. The first seeds still speak for the other options.
    """
    final = decide(goal, replace(contest, options=fresh))
    found = _Evidence(goal, contest)
    others = [name for name in found.ranking if name not in fresh]
    in_doubt = [name for name in found.contenders if name in others]
    final |= {
        "limits": (found.standings if goal.limits else {}) | final["limits"],
        "ranking": final["ranking"] + others,
        "outside_limits": final["outside_limits"] + found.in_state("broken", others),
        "undecided_limits": final["undecided_limits"] + found.in_state("undecided", others),
    }
    if final["outcome"] == "change" and (chosen := final["recommended"]):
        is_behind = chosen not in found.contenders
        ranked = [*in_doubt, *final["contenders"]] if is_behind else final["contenders"] + in_doubt
        final |= {"best": ranked, "contenders": ranked, "lead": None if in_doubt else final["lead"]}
        is_open = found.may_beat(chosen, in_doubt)
    elif is_open := any(map(found.is_open, others)):
        final |= {"outcome": "unknown", "recommended": None}
    if is_open and final["settled"]:
        final |= {"settled": False, "seeds_needed": _seeds_to_try(goal, contest, found.seeds)}
    return final


def with_fallback(decision: Decision, change: str) -> list[str]:
    """Return the changes to judge on fresh seeds: this one, and a safer one if there are limits.

    The best change often lies near a limit, where fresh seeds may leave it undecided. The fallback
    is the best that looks better than the baseline with twice as much room.
    """
    rooms = {
        name: min(standing["room"] or 0 for standing in standings)
        for name, standings in decision["limits"].items()
    }
    ahead = itertools.takewhile(lambda name: name != decision["baseline"], decision["ranking"])
    safer = [name for name in ahead if rooms and rooms[name] > max(2 * rooms[change], 0)]
    return [change, *safer[:1]]


def gain_of(own: Series, baseline: Series, picked_from: int) -> Interval:
    """Return a paired difference, with an interval for the best of so many."""
    gaps = differences(own["values"], baseline["values"])
    return widened(gap_interval(gaps), count_known(gaps), picked_from)


def tie_margin(goal: Goal, means: Mapping[str, float | None], chosen: str, baseline: str) -> float:
    """Return the largest gap between two changes that does not matter.

    It is a share of the chosen one's level. A share can be 0, so there the baseline's counts too.
    """
    names = [chosen, baseline] if goal.units[goal.metric] == "share" else [chosen]
    return goal.negligible * max(abs(means[name] or 0) for name in names)


class _Evidence:
    """What the seeds say about each option."""

    def __init__(self, goal: Goal, contest: Contest) -> None:
        self._goal, self._options, self._baseline = goal, contest.options, contest.baseline
        base = contest.options[contest.baseline]
        self.seeds = len(next(iter(base.values()))["values"])
        missing = series([None] * self.seeds)
        self.objective = {n: own.get(goal.metric, missing) for n, own in contest.options.items()}
        self.rivals = [n for n in contest.options if contest.rivals is None or n in contest.rivals]
        self.signs = contest.signs or signs_against(contest.baseline, self.objective)
        self.standings = goal.standings(
            contest.options, contest.baseline, contest.limits_base or base
        )
        self.states: dict[str, State] = {n: worst_state(s) for n, s in self.standings.items()}
        self.contenders = self.may_be_best(self.rivals)
        self._family_size = contest.family_size or len(contest.options) - 1
        self._margin = goal.least_gain(self.objective[contest.baseline]["mean"])
        # A limit that the baseline has no value for is no reason to accept a loss.
        self._baseline_must_go = contest.baseline not in self.rivals or any(
            own["state"] == "broken" and own["room"] is not None
            for own in self.standings[contest.baseline]
        )

    def gaps(self, name: str, other: str) -> list[float | None]:
        return differences(self.objective[name]["values"], self.objective[other]["values"])

    def picked_from(self, name: str) -> int:
        """Count the changes that luck could have put first. A clearly beaten one is not such."""
        count = max(len(self.contenders) - (self._baseline in self.contenders), 1)
        found = gain_of(self.objective[name], self.objective[self._baseline], count)
        # A gain that the table leaves in doubt must not get an interval that excludes zero.
        return self._family_size if clear_sign(found) and not self.signs[name] else count

    def gain(self, name: str) -> Interval:
        """Return a change's difference from the baseline, allowing for its having been picked."""
        own, base = self.objective[name], self.objective[self._baseline]
        found = gain_of(own, base, self.picked_from(name))
        mean, high = found["mean"], found["high"]
        if self.signs[name] and mean is not None and high is not None and high - mean > abs(mean):
            # Holm's test is a little sharper than Bonferroni's interval, and has ruled out zero.
            return Interval(mean=mean, low=mean - abs(mean), high=mean + abs(mean))
        return found

    def may_be_best(self, names: Collection[str]) -> list[str]:
        """Return those not outside a limit that no other clearly beats, the leader first."""
        names = sorted(
            (n for n in names if self.states[n] != "broken"), key=self._merit, reverse=True
        )
        values = {name: self.objective[name]["values"] for name in names}
        kept = set(leaders(values, self._goal.higher_is_better))
        # The baseline is beaten exactly where the table says so.
        is_beaten = any(self.signs[name] == self._goal.sign for name in names)
        kept = kept - {self._baseline} if is_beaten else kept | {self._baseline}
        return [name for name in names if name in kept and self._has_value(name)]

    @cached_property
    def ranking(self) -> list[str]:
        """Order the rivals for a search, which must go on with one even where nothing is clear."""
        base = self._baseline
        any_will_do = self._baseline_must_go or self._shortfall(base) > 0

        def promise(name: str) -> tuple[object, ...]:
            is_in_reach = self.states[name] != "broken"
            return (
                is_in_reach,
                is_in_reach and (name == base or self.is_open(name)),
                is_in_reach and (any_will_do or self._merit(name) >= self._merit(base)),
                -self._shortfall(name),
                all(own["is_safe"] for own in self.standings[name]),
                self._merit(name),
            )

        return sorted(filter(self._has_value, self.rivals), key=promise, reverse=True)

    @cached_property
    def candidate(self) -> str | None:
        changes = [name for name in self.ranking if name != self._baseline]
        proven = max(filter(self._is_proven, changes), key=self._merit, default=None)
        in_reach = [name for name in changes if self.states[name] != "broken"]
        if not in_reach or self.is_open(in_reach[0]):
            return proven or next(iter(changes), None)
        return max(in_reach, key=self._merit)

    @cached_property
    def outcome(self) -> Outcome:
        base, candidate = self._baseline, self.candidate
        if not self._goal.may_recommend:
            return "withheld"
        if candidate and self._is_proven(candidate):
            return "change"
        if not (self._has_value(base) or self._baseline_must_go):
            return "nothing"
        if candidate and self.is_open(candidate):
            return "unknown"
        if self._baseline_must_go or self.states[base] == "broken":
            return "nothing"
        return "keep" if self.states[base] == "met" else "unknown"

    @cached_property
    def settled(self) -> bool:
        if self.outcome != "change" or not (chosen := self.candidate):
            return self.outcome != "unknown"
        return not self.may_beat(chosen, self.contenders)

    def may_beat(self, chosen: str, names: Collection[str]) -> bool:
        """Tell whether any of these may be better than the chosen change, by a gap that matters."""
        means = {name: own["mean"] for name, own in self.objective.items()}
        margin = tie_margin(self._goal, means, chosen, self._baseline)
        return any(self._goal.at_best(interval(self.gaps(name, chosen))) > margin for name in names)

    def in_state(self, state: State, names: Collection[str]) -> list[str]:
        return [name for name in names if self.states[name] == state]

    def _is_proven(self, name: str) -> bool:
        """Tell whether a change has earned a recommendation."""
        if self.states[name] != "met" or self.seeds < 2:
            return False
        gain = self._goal.sign * (interval(self.gaps(name, self._baseline))["mean"] or 0)
        return self._baseline_must_go or (
            self.signs[name] == self._goal.sign and gain > self._margin
        )

    def is_open(self, name: str) -> bool:
        """Tell whether more seeds could yet prove a change."""
        return self.states[name] != "broken" and (
            self._baseline_must_go or self._goal.at_best(self.gain(name)) > self._margin
        )

    def _has_value(self, name: str) -> bool:
        return self.objective[name]["mean"] is not None

    def _merit(self, name: str) -> tuple[float, float]:
        """Clicks break an exact tie, such as that of two policies under which nothing starves."""
        clicks = self._options[name].get("clicks", NOTHING)["mean"]
        return self._goal.sign * (self.objective[name]["mean"] or 0), clicks or 0

    def _shortfall(self, name: str) -> float:
        rooms = [own["room"] for own in self.standings[name]]
        return sum(float("inf") if room is None else max(-room, 0) for room in rooms)


def _seeds_to_try(goal: Goal, contest: Contest, seeds: int) -> int | None:
    """Return the least multiple of the seeds that would settle it, if the new were like the old."""

    def repeated(metrics: Measured, times: int) -> Measured:
        needed = [name for name in ["clicks", *goal.metrics] if name in metrics]
        return {name: series(metrics[name]["values"] * times) for name in needed}

    def settles(times: int) -> bool:
        options = {name: repeated(own, times) for name, own in contest.options.items()}
        limits_base = contest.limits_base and repeated(contest.limits_base, times)
        larger = replace(contest, options=options, limits_base=limits_base, signs=None)
        return _Evidence(goal, larger).settled

    times = next(filter(settles, range(2, _LARGEST_STEP)), _LARGEST_STEP)
    advised = min(max(times * seeds, _FEWEST_SEEDS_ADVISED), contest.most_seeds)
    return advised if advised > seeds else None
