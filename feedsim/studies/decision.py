"""How every study reaches its verdict: change, keep the baseline, or not yet known.

`decide` takes a `Goal` and a `Contest`, which holds each option's metrics seed by seed. One option
is the baseline, and the others are changes. `Evidence` then takes these steps, in order:

1. Judge each option by the goal's limits, as met, broken or undecided.
2. Test each change's gain over the baseline, paired by seed, allowing for the number of changes.
3. Call a change *proven* if it meets the limits, and its gain is clear and more than negligible.
   Call it *possible* while more seeds could still prove it. Otherwise it is ruled out.
4. Pick the *candidate*: the best proven change, or else the most promising one.
5. Give the outcome: "change" if the candidate is proven, "unknown" if it is only possible, and
   "keep" if every change is ruled out and the baseline meets the limits.
6. Call the choice *settled* if no *contender*, which is an option that may be the best, could beat
   it by an amount that matters. If it is not settled, `decide` advises more seeds.

`studies/verdict.py` puts the resulting `Decision` in words.
"""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NotRequired, TypedDict

from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import MOST_SEEDS
from feedsim.statistics import (
    NO_INTERVAL,
    Interval,
    Series,
    clear_sign,
    count_known,
    differences,
    gap_interval,
    interval,
    series,
    signs_against,
    unbeaten,
    widened,
)
from feedsim.studies.goal import Goal, MetricSeries, Standing, State, worst_state

Outcome = Literal["change", "keep", "unknown", "nothing", "withheld"]
"""In "nothing" no option can be chosen. In "withheld" a fitted world is too little to go on."""
_FEWEST_SEEDS_ADVISED = 5
_LARGEST_STEP = 4
"""Advice multiplies the seeds by at most this, since a few seeds say little about their noise."""


@dataclass(frozen=True)
class Contest:
    """The options that a decision is made among, measured on the same seeds."""

    options: Mapping[str, MetricSeries]
    """Every option that the reader is shown, the baseline too. The tests allow for their number."""
    baseline: str
    rivals: Collection[str] | None = None
    """The options that could be chosen, usually including the baseline. None means all."""
    oracles: Collection[str] = ()
    """Options that read the truth, so that they give a bound but cannot be chosen."""
    limits_base: MetricSeries | None = None
    """The metrics that relative limits are multiples of, if those are not the baseline's."""
    signs: Mapping[str, int] | None = None
    """Each option's clear sign against the baseline, if it was tested among more differences."""
    family_size: int | None = None
    """The number of differences among which `signs` were tested."""
    gains: Mapping[str, Interval] | None = None
    """Each option's difference from the baseline, if its range covers more than the seeds' luck."""
    most_seeds: int = MOST_SEEDS
    looks: int = 1
    """The number of times that a race may test these options. Every test allows for it."""

    @classmethod
    def of(cls, scenario: Scenario, policies: Mapping[str, MetricSeries]) -> "Contest":
        """Return the contest among a scenario's policies. Oracles compete only if all are such."""
        real = [name for name in scenario.rivals if not scenario.is_oracle(name)] or scenario.rivals
        oracles = [name for name in scenario.rivals if name not in real]
        return cls(policies, scenario.baseline_name, real, oracles)


class Decision(TypedDict):
    """A verdict as data. It is saved as "decision" in summary.json, so its keys are fixed."""

    objective: str
    higher_is_better: bool
    baseline: str
    seeds: int
    outcome: Outcome
    recommended: str | None
    """The option to use, which may be the baseline. None if nothing can be recommended."""
    candidate: str | None
    gain: Interval
    """The candidate's paired difference from the baseline, widened for its having been picked."""
    gain_is_clear: bool
    picked_from: int
    """The number of comparisons that the gain's interval allows for."""
    looks: NotRequired[int]
    """In a race, the number of looks that every interval allows for too."""
    means: dict[str, float | None]
    """Each option's mean objective."""
    ranking: list[str]
    """All the rivals that have a value, from the most promising to the least."""
    best: list[str]
    """The contenders that there would be if oracles could be chosen too."""
    contenders: list[str]
    """The rivals that break no limit and that no other clearly beats, the best mean first."""
    oracle_gain: Interval | None
    """The paired difference from the baseline of an oracle that comes first in `best`."""
    lead: Interval | None
    """The first contender's paired difference from the second."""
    limits: dict[str, list[Standing]]
    """Each option's standing by each limit."""
    outside_limits: list[str]
    undecided_limits: list[str]
    settled: bool
    seeds_needed: int | None
    """The number of seeds to try next. None if the choice is settled, or no more are allowed."""


def decide(goal: Goal, contest: Contest) -> Decision:
    """Choose the best option within the limits, if the seeds are enough to tell."""
    evidence = Evidence(goal, contest)
    baseline, candidate, contenders = contest.baseline, evidence.candidate, evidence.contenders
    entrants = [name for name in contest.options if name in [*evidence.rivals, *contest.oracles]]
    with_oracles = evidence.contenders_among(entrants) if contest.oracles else contenders
    oracle_leads = bool(with_oracles) and with_oracles[0] in contest.oracles
    return Decision(
        objective=goal.metric,
        higher_is_better=goal.higher_is_better,
        baseline=baseline,
        seeds=evidence.seeds,
        outcome=evidence.outcome,
        recommended={"change": candidate, "keep": baseline}.get(evidence.outcome),
        candidate=candidate,
        gain=evidence.gain(candidate) if candidate else NO_INTERVAL,
        gain_is_clear=bool(candidate and evidence.signs[candidate]),
        picked_from=evidence.picked_from(candidate) if candidate else 1,
        means=evidence.means,
        ranking=evidence.ranking,
        best=with_oracles,
        contenders=contenders,
        oracle_gain=evidence.gap(with_oracles[0], baseline) if oracle_leads else None,
        lead=evidence.gap(*contenders[:2]) if len(contenders) > 1 else None,
        limits=evidence.standings if goal.limits else {},
        outside_limits=evidence.in_state("broken", entrants),
        undecided_limits=evidence.in_state("undecided", entrants),
        settled=evidence.settled,
        seeds_needed=None if evidence.settled else _seeds_to_try(goal, contest, evidence.seeds),
    )


class Evidence:
    """What the seeds say about each option. Use it directly for just `contenders` or `ranking`."""

    def __init__(self, goal: Goal, contest: Contest) -> None:
        options, baseline = contest.options, contest.baseline
        self._goal, self._options, self._baseline = goal, options, baseline
        self._looks = contest.looks
        self.seeds = len(next(iter(options[baseline].values()))["values"])
        self.rivals = [name for name in options if contest.rivals is None or name in contest.rivals]
        missing = series([None] * self.seeds)
        self._objective = {name: options[name].get(goal.metric, missing) for name in options}
        self.means = {name: self._objective[name]["mean"] for name in options}

        # Step 1: the limits. A baseline that breaks one cannot stay, and nor can an oracle, which
        # is no rival. A change then needs no gain to replace it.
        # A limit for which the baseline has no value (and so no room) is no reason to take a loss.
        limits_base = contest.limits_base or options[baseline]
        self.standings = goal.standings(options, baseline, limits_base, self._looks)
        self._states = {name: worst_state(self.standings[name]) for name in options}
        self._baseline_must_go = baseline not in self.rivals or any(
            standing["state"] == "broken" and standing["room"] is not None
            for standing in self.standings[baseline]
        )

        # Step 2: the gains. A sign is 1 or -1 for a clear difference from the baseline, or else 0.
        self._gains = contest.gains or {}
        signs = contest.signs or {name: clear_sign(gain) for name, gain in self._gains.items()}
        self.signs = signs or signs_against(baseline, self._objective, self._looks)
        self._family_size = contest.family_size or len(options) - 1
        self._least_gain = goal.least_gain(self.means[baseline])

    # Step 3: which changes are proven, and which are still possible.

    def is_proven(self, name: str) -> bool:
        """Return whether a change meets the limits, with a gain that is clear and matters."""
        if self._states[name] != "met" or self.seeds < 2:
            return False
        is_clear = self.signs[name] == self._goal.sign
        gain = self._goal.sign * (self.gain(name)["mean"] or 0)
        return self._baseline_must_go or (is_clear and gain > self._least_gain)

    def is_possible(self, name: str) -> bool:
        """Return whether a change is proven, or could yet be proven by more seeds."""
        if self._states[name] == "broken":
            return False
        return self._baseline_must_go or self._goal.at_best(self.gain(name)) > self._least_gain

    def gain(self, name: str) -> Interval:
        """Return a change's difference from the baseline, widened for its having been picked."""
        if self._gains:
            return self._gains[name]
        gain = self._widened_gain(name, self.picked_from(name))
        mean, high = gain["mean"], gain["high"]
        if self.signs[name] and mean is not None and high is not None and high - mean > abs(mean):
            # Holm's test is a little sharper than Bonferroni's interval, and has ruled out zero.
            return Interval(mean=mean, low=mean - abs(mean), high=mean + abs(mean))
        return gain

    def picked_from(self, name: str) -> int:
        """Count the changes that luck could have put first, leaving out clearly beaten ones."""
        count = max(len(set(self.contenders) - {self._baseline}), 1)
        if clear_sign(self._widened_gain(name, count)) and not self.signs[name]:
            # A gain that step 2 left in doubt must not get an interval that excludes zero.
            return self._family_size
        return count

    # Step 4: the candidate.

    @cached_property
    def candidate(self) -> str | None:
        """The best proven change, or else the most promising one."""
        changes = [name for name in self.ranking if name != self._baseline]
        allowed = [name for name in changes if self._states[name] != "broken"]
        if allowed and not self.is_possible(allowed[0]):
            return max(allowed, key=self._score)  # All are ruled out, so name the best of them.
        proven = max(filter(self.is_proven, changes), key=self._score, default=None)
        return proven or next(iter(changes), None)

    @cached_property
    def ranking(self) -> list[str]:
        """The rivals that have a value, the most promising first, whether or not that is clear."""
        baseline = self._baseline
        may_lose = self._baseline_must_go or self._shortfall(baseline) > 0

        def promise(name: str) -> tuple[object, ...]:
            is_allowed = self._states[name] != "broken"
            may_be_chosen = is_allowed and (name == baseline or self.is_possible(name))
            is_no_loss = is_allowed and (may_lose or self._score(name) >= self._score(baseline))
            is_safe = all(standing["is_safe"] for standing in self.standings[name])
            nearness = -self._shortfall(name)  # To the limits that it does not meet.
            return is_allowed, may_be_chosen, is_no_loss, nearness, is_safe, self._score(name)

        measured = [name for name in self.rivals if self.means[name] is not None]
        return sorted(measured, key=promise, reverse=True)

    # Step 5: the outcome.

    @cached_property
    def outcome(self) -> Outcome:
        if not self._goal.may_recommend:
            return "withheld"
        if self.candidate and self.is_proven(self.candidate):
            return "change"
        if self.means[self._baseline] is None and not self._baseline_must_go:
            return "nothing"
        if self.candidate and self.is_possible(self.candidate):
            return "unknown"
        if self._baseline_must_go or self._states[self._baseline] == "broken":
            return "nothing"
        return "keep" if self._states[self._baseline] == "met" else "unknown"

    # Step 6: whether more seeds could still alter the choice.

    @cached_property
    def settled(self) -> bool:
        if self.outcome == "change" and self.candidate:
            return not self.may_be_beaten(self.candidate, self.contenders)
        return self.outcome != "unknown"

    def may_be_beaten(self, chosen: str, others: Collection[str]) -> bool:
        """Return whether any of `others` may beat the chosen change by an amount that matters."""
        margin = self._goal.tie_margin(self.means[chosen], self.means[self._baseline])
        return any(self._goal.at_best(self.gap(name, chosen)) > margin for name in others)

    @cached_property
    def contenders(self) -> list[str]:
        """The rivals that may be the best, the best mean first."""
        return self.contenders_among(self.rivals)

    def contenders_among(self, names: Collection[str]) -> list[str]:
        """Return the named options that break no limit, and that no other of them clearly beats."""
        allowed = [name for name in names if self._states[name] != "broken"]
        allowed.sort(key=self._score, reverse=True)
        values = {name: self._objective[name]["values"] for name in allowed}
        kept = {*unbeaten(values, self._goal.higher_is_better, self._looks), self._baseline}
        # Step 2 alone says whether the baseline is beaten, so the verdict agrees with the table.
        if any(self.signs[name] == self._goal.sign for name in allowed):
            kept.remove(self._baseline)
        return [name for name in allowed if name in kept and self.means[name] is not None]

    # What the steps share.

    def gap(self, name: str, other: str) -> Interval:
        """Return one option's paired difference from another in the objective."""
        gaps = differences(*(self._objective[n]["values"] for n in (name, other)))
        return widened(interval(gaps), count_known(gaps), self._looks)

    def in_state(self, state: State, names: Collection[str]) -> list[str]:
        """Return the named options that are in this state by all the limits together."""
        return [name for name in names if self._states[name] == state]

    def _widened_gain(self, name: str, picked_from: int) -> Interval:
        change, baseline = self._objective[name], self._objective[self._baseline]
        return gain_of(change, baseline, picked_from * self._looks)

    def _score(self, name: str) -> tuple[float, float]:
        """Return a sort key that is higher for a better mean. Clicks break an exact tie."""
        clicks = self._options[name].get("clicks", NO_INTERVAL)["mean"]
        return self._goal.sign * (self.means[name] or 0), clicks or 0

    def _shortfall(self, name: str) -> float:
        """Return how far an option's means lie outside the limits, summed as shares of each."""
        rooms = [standing["room"] for standing in self.standings[name]]
        return sum(float("inf") if room is None else max(-room, 0) for room in rooms)


def gain_of(change: Series, baseline: Series, picked_from: int) -> Interval:
    """Return a paired difference, with its interval widened for the best of `picked_from`."""
    gaps = differences(change["values"], baseline["values"])
    return widened(gap_interval(gaps), count_known(gaps), picked_from)


def _seeds_to_try(goal: Goal, contest: Contest, seeds: int) -> int | None:
    """Return the least multiple of the seeds that would settle the choice, if results repeated."""

    def repeated(metrics: MetricSeries, times: int) -> MetricSeries:
        needed = [name for name in ["clicks", *goal.metrics] if name in metrics]
        return {name: series(metrics[name]["values"] * times) for name in needed}

    def settles(times: int) -> bool:
        options = {name: repeated(metrics, times) for name, metrics in contest.options.items()}
        limits_base = contest.limits_base and repeated(contest.limits_base, times)
        larger = replace(contest, options=options, limits_base=limits_base, signs=None)
        return Evidence(goal, larger).settled

    if seeds >= contest.most_seeds:
        return None
    times = next(filter(settles, range(2, _LARGEST_STEP)), _LARGEST_STEP)
    return min(max(times * seeds, _FEWEST_SEEDS_ADVISED), contest.most_seeds)


# The best of many options is flattered by luck, so a sweep or a tuning confirms it on fresh seeds.


def with_fallback(decision: Decision, change: str) -> list[str]:
    """Return the changes to run on fresh seeds: this one, and a safer one if there are limits.

    The best change often lies near a limit, where fresh seeds may leave it undecided. The fallback
    is the best one that ranks above the baseline and has twice as much room within the limits.
    """
    rooms = {
        name: min(standing["room"] or 0 for standing in standings)
        for name, standings in decision["limits"].items()
    }
    ahead = itertools.takewhile(lambda name: name != decision["baseline"], decision["ranking"])
    safer = [name for name in ahead if rooms and rooms[name] > max(2 * rooms[change], 0)]
    return [change, *safer[:1]]


def with_fresh_seeds(goal: Goal, contest: Contest, fresh: Mapping[str, MetricSeries]) -> Decision:
    """Decide among the baseline and a few finalists, run again on seeds that did not pick them.

    Only the fresh seeds can prove a change. The first seeds still speak for the other options.
    """
    final, first = decide(goal, replace(contest, options=fresh)), Evidence(goal, contest)
    others = [name for name in first.ranking if name not in fresh]
    final |= {
        "limits": first.standings | final["limits"] if goal.limits else {},
        "ranking": final["ranking"] + others,
        "outside_limits": final["outside_limits"] + first.in_state("broken", others),
        "undecided_limits": final["undecided_limits"] + first.in_state("undecided", others),
    }
    if final["outcome"] == "change" and (chosen := final["recommended"]):
        untested, tested = [n for n in first.contenders if n in others], final["contenders"]
        merged = tested + untested if chosen in first.contenders else untested + tested
        final |= {"best": merged, "contenders": merged, "lead": None if untested else final["lead"]}
        is_in_doubt = first.may_be_beaten(chosen, untested)
    elif is_in_doubt := any(map(first.is_possible, others)):
        final |= {"outcome": "unknown", "recommended": None}
    if is_in_doubt and final["settled"]:
        final |= {"settled": False, "seeds_needed": _seeds_to_try(goal, contest, first.seeds)}
    return final
