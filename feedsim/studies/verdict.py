"""A decision in words, the same for every study: what to do, by how much, how sure, what next."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from feedsim.report.wording import abridged, change, listed, number, with_interval
from feedsim.scenario.study_tables import Limit
from feedsim.statistics import NO_INTERVAL, Interval, Series, clear_sign, relative
from feedsim.studies.decision import Decision, gain_of
from feedsim.studies.goal import Goal, Standing

WITHHELD = [
    "Nothing can be recommended: the baseline does not match the log that this scenario was "
    "fitted to.",
    "Next: calibrate again, naming your ranker with --baseline and what you know with --set.",
]
AFTER_ONE_WORLD = "Next: feedsim sensitivity compares the policies in all those worlds."
_MARKS = {"undecided": "? ", "broken": "! "}
LIMIT_NOTES = {"! ": "!\u00a0Outside a limit.", "? ": "?\u00a0A limit is undecided."}


class Gain(NamedTuple):
    """A paired difference from the baseline, with the mean that turns it into a percentage."""

    gap: Interval
    baseline_mean: float | None

    @classmethod
    def of(cls, option: Series, baseline: Series, picked_from: int = 1) -> Self:
        """Return an option's gain, with its interval widened for the best of `picked_from`."""
        return cls(gain_of(option, baseline, picked_from), baseline["mean"])

    def text(self, unit: str) -> str:
        """Format the gain briefly, as "+12.5% ±2.0"."""
        return change(self.gap, unit, self.baseline_mean)


class MoreSeeds(str):
    """A line of a verdict that advises more seeds. The terminal adds the command that runs them."""

    needed: int

    @classmethod
    def advise(cls, text: str, needed: int) -> Self:
        line = cls(text)
        line.needed = needed
        return line


def in_words(
    decision: Decision,
    goal: Goal,
    *,
    direct: Gain | None = None,
    details: Iterable[str] = (),
    when_settled: str = "",
) -> list[str]:
    """Return the verdict's lines. The first is the answer, and can stand alone.

    `direct` is the candidate's gain with the growth loop cut. A study's own `details` come before
    the next step, which is `when_settled` if more seeds would not help.
    """
    if decision["outcome"] == "withheld":
        return _for_one_world(decision, goal) if goal.matches_log else list(WITHHELD)
    lines = [*_Verdict(decision, goal, direct).lines(), *details]
    next_step = when_settled if decision["settled"] else more_seeds(decision["seeds_needed"])
    return [*lines, next_step] if next_step else lines


def _for_one_world(decision: Decision, goal: Goal) -> list[str]:
    """Return the verdict on a fitted scenario, whose intervals omit the doubt about the world."""
    answer = "Not yet known for your feed: this is only one of the worlds that match your log."
    if (candidate := decision["candidate"]) and decision["gain"]["mean"] is not None:
        baseline, gap = decision["baseline"], NO_INTERVAL | {"mean": decision["gain"]["mean"]}
        gain = gain_in_words(goal, goal.metric, Gain(gap, decision["means"][baseline]), baseline)
        answer += f" Here {candidate} has {gain}, but in another that can change size, or sign."
    return [answer, AFTER_ONE_WORLD]


def more_seeds(needed: int | None) -> str:
    """Return the next step for a decision that is not settled."""
    if needed is None:
        return "Next: no more seeds are allowed, so try more users, or fewer options."
    return MoreSeeds.advise(f"Next: add seeds. It may take {needed:,} or more.", needed)


def gain_in_words(goal: Goal, metric: str, gain: Gain, baseline: str = "") -> str:
    """Return a phrase such as "12.5% ±2.0 more clicks than greedy", to follow "with" or "has"."""
    unit, label, mean = goal.units[metric], goal.labels[metric], gain.gap["mean"]
    if mean is None:
        return f"no value of {metric} to compare" + (f" with {baseline}'s" if baseline else "")
    if gain.gap["low"] == gain.gap["high"] == 0:
        return f"exactly the same {label}" + (f" as {baseline}" if baseline else "")
    is_up, than = mean >= 0, f" than {baseline}" if baseline else ""
    size = change(relative(gain.gap, 1 if is_up else -1), unit, gain.baseline_mean).lstrip("+")
    if unit == "count" and label.endswith("s"):
        return f"{size} {'more' if is_up else 'fewer'} {label}{than}"
    return f"{label} {size} {'higher' if is_up else 'lower'}{than}"


def limit_marks(goal: Goal, standings: Sequence[Standing]) -> dict[str, str]:
    """Return, by metric, the mark that a table puts before one policy's value."""
    return {
        limit.metric: mark
        for state, mark in _MARKS.items()
        for limit, standing in zip(goal.limits, standings, strict=True)
        if standing["state"] == state
    }


class _Verdict:
    """The sentences that state one decision."""

    def __init__(self, decision: Decision, goal: Goal, direct: Gain | None) -> None:
        self.decision, self.goal, self.direct = decision, goal, direct
        self.baseline, self.candidate = decision["baseline"], decision["candidate"]
        self.outside, self.undecided = decision["outside_limits"], decision["undecided_limits"]
        self.means, self.unit = decision["means"], goal.units[goal.metric]
        self.gain = Gain(decision["gain"], self.means[self.baseline])
        self.least_gain = goal.least_gain(self.gain.baseline_mean)
        self.is_race = "looks" in decision
        self.within_limits = " within the limits" if self.outside else ""
        self.has_rival = self.candidate is not None and self.candidate not in self.outside

    def lines(self) -> Iterator[str]:
        """Yield the answer, and then notes on the limits, on missing values and on an oracle."""
        decision = self.decision
        answers = {
            "change": self._change,
            "keep": self._keep,
            "unknown": self._unknown,
            "nothing": self._nothing,
        }
        yield from answers[decision["outcome"]]()
        if decision["outcome"] != "nothing" or decision["contenders"]:
            yield from self._limits()
        if decision["ranking"] and (missing := [n for n in self.means if self.means[n] is None]):
            yield f"There is no value of {self.goal.metric} for {abridged(missing)}."
        if bound := decision["oracle_gain"]:
            oracle, size = decision["best"][0], ""
            # In a race an oracle runs on fewer seeds than the baseline's mean is taken over. The
            # race's table gives its gain, on the seeds that both ran.
            if oracle != self.baseline and bound["mean"] is not None and not self.is_race:
                size = f": {self._phrase(self.gain._replace(gap=bound))}"
            yield f"{oracle} reads the truth, so it is only a bound{size}."

    def _change(self) -> Iterator[str]:
        chosen, direct = str(self.decision["recommended"]), self.direct
        choice = f"Choose {chosen}"
        opening = f"{choice}, with"
        if self.baseline in self.outside:
            choice += f", since {self.baseline} breaks a limit"
            opening = f"{choice}. It has"
        if self.gain.gap["mean"] is None:
            yield f"{choice}. Its gain over {self.baseline} cannot be measured."
        elif direct and clear_sign(direct.gap) != clear_sign(self.gain.gap):
            yield (
                f"{opening} {self._phrase(self.gain)}. That rests on the growth loop: with the "
                f"loop cut it is {direct.text(self.unit)}."
            )
        else:
            yield f"{opening} {self._candidates_gain()}"
        beaten = set(self.decision["ranking"]) - {chosen, *self.outside}
        if tied := [name for name in self.decision["contenders"] if name != chosen]:
            yield " ".join([*self._widening(), self._tie(chosen, tied)])
        elif beaten == {self.baseline}:
            yield f"That gain is clear, and over the {self._size(self.least_gain)} that matters."
        elif beaten and self.is_race:  # One that was dropped may have lost to another rival.
            yield "It wins: every rival is ruled out, allowing for their number and for each look."
        elif beaten:
            rivals = f"every rival{self.within_limits}"
            yield f"It wins: it clearly beats {rivals}, allowing for their number."

    def _keep(self) -> Iterator[str]:
        if len(self.means) == 1:
            yield f"{self.baseline} has no rival to be compared with."
        elif not self.has_rival and self.is_race and len(self.decision["ranking"]) > 1:
            yield f"Keep {self.baseline}: every change is ruled out."
        elif not self.has_rival:
            yield f"Keep {self.baseline}: it has no real rival{self.within_limits}."
        else:
            is_only_rival = len(set(self.decision["ranking"]) - set(self.outside)) == 2
            rival = self.candidate if is_only_rival else f"Its best rival, {self.candidate},"
            yield f"Keep {self.baseline}. {rival} has {self._candidates_gain()}"
            least = f"over {self._size(self.least_gain)}, the least that matters"
            amount = least if self.gain.baseline_mean else "at all"
            yield " ".join([*self._widening(), f"No change{self.within_limits} gains {amount}."])

    def _unknown(self) -> Iterator[str]:
        doubt = self._doubt()
        if not self.has_rival:
            yield f"Not yet known: {doubt}."
            return
        is_named = doubt.removeprefix("whether ").startswith(f"{self.candidate} ")
        subject = "It" if is_named else self.candidate
        yield f"Not yet known: {doubt}. {subject} has {self._candidates_gain()}"
        yield from self._widening()

    def _nothing(self) -> Iterator[str]:
        ranking, opening = self.decision["ranking"], "Nothing can be recommended:"
        if not ranking:
            yield f"No real policy has a value of {self.goal.metric}, so none can be chosen."
        elif (nearest := ranking[0]) in self.outside:
            standings = zip(self.goal.limits, self.decision["limits"][nearest], strict=True)
            levels = listed([self._level(lim, s) for lim, s in standings if s["state"] == "broken"])
            real = " real" if self.decision["best"] else ""
            yield f"No{real} policy meets the limits. The nearest is {nearest}, with {levels}."
        elif self.gain.baseline_mean is None:
            yield f"{opening} no gain over {self.baseline} can be measured."
        else:
            yield f"{opening} no rival gains, and {self.baseline} has no value to limit."

    def _tie(self, chosen: str, tied: list[str]) -> str:
        """Say how the chosen change compares with the other contenders."""
        leader, lead = self.decision["contenders"][0], self.decision["lead"]
        if leader != chosen:
            is_undecided = leader in self.undecided
            doubt = "it may break a limit" if is_undecided else "its own gain is not clear"
            return f"{leader} may be better still, but {doubt}."
        if lead and lead["low"] == lead["high"] == 0 and len(tied) == 1:
            tie_break = "" if self.goal.metric == "clicks" else " Clicks decide among exact ties."
            return f"It ties exactly with {tied[0]}.{tie_break}"
        if self.decision["settled"]:
            margin = self.goal.tie_margin(self.means[chosen], self.gain.baseline_mean)
            size = self._size(margin)
            return f"{abridged(tied, 'and')} may be as good, but not better by over {size}."
        text = f"But {self.decision['seeds']:,} seeds cannot tell it from {abridged(tied)}."
        if lead:
            gap = change(lead, self.unit, self.means[tied[0]])
            text += f" Its difference from {tied[0]} is {gap}."
        return text

    def _doubt(self) -> str:
        """Return the main reason why nothing is recommended yet."""
        baseline, candidate, gap = self.baseline, self.candidate, self.gain.gap
        is_clear, needs_no_gain = self.decision["gain_is_clear"], baseline in self.outside
        may_gain = self.goal.at_best(gap) > self.least_gain
        has_gain = is_clear and self.goal.sign * (gap["mean"] or 0) > self.least_gain
        if self.decision["seeds"] == 1:
            return "one seed cannot rule out luck"
        if not (self.has_rival and (may_gain or needs_no_gain)):
            if baseline in self.undecided:
                return f"whether the baseline, {baseline}, meets the limits is undecided"
            return f"{candidate} falls short, but other changes are not ruled out"
        if candidate in self.undecided and (has_gain or needs_no_gain):
            return f"whether {candidate} meets the limits is undecided"
        if is_clear:
            return f"the gain may be under the {self._size(self.least_gain)} that matters"
        return f"{candidate} cannot be told from the baseline, {baseline}"

    def _limits(self) -> Iterator[str]:
        """Name, for each limit, the options that break it and those for which it is undecided."""
        names = [*self.outside, *self.undecided]
        names.sort(key=lambda name: (name != self.candidate, name != self.baseline))
        for index, limit in enumerate(self.goal.limits):
            standings = {name: self.decision["limits"][name][index] for name in names}
            words = self.goal.limit_in_words(limit)
            if broken := [name for name in names if standings[name]["state"] == "broken"]:
                yield f"Outside the limit ({words}): {abridged(broken, 'and')}."
            undecided = [name for name in names if standings[name]["state"] == "undecided"]
            if undecided := [name for name in undecided if name not in self.outside]:
                first = standings[undecided[0]]
                looks_met = limit.allows(first["low"]) and limit.allows(first["high"])
                yield (
                    f"The limit ({words}) is undecided for {abridged(undecided, 'and')}"
                    f"{', allowing for the number compared' if looks_met else ''}. "
                    f"{undecided[0]} has {self._level(limit, first)}."
                )

    def _level(self, limit: Limit, standing: Standing) -> str:
        """Return a phrase such as "CTR at 4.56% [4.41, 4.71]", to follow "with" or "has"."""
        label = self.goal.labels[limit.metric]
        if standing["room"] is None:
            return f"no value of {label}"
        if standing["mean"] is None:
            return f"{label} set against a baseline of 0"
        if limit.relative:
            return f"{label} at {with_interval(standing, 'multiple')} × baseline"
        return f"{label} at {with_interval(standing, self.goal.units[limit.metric])}"

    def _candidates_gain(self) -> str:
        """Return the end of a sentence on the candidate's gain, with any direct gain first."""
        if not self.direct:
            return f"{self._phrase(self.gain)}."
        with_loop = f"With the growth loop it is {self.gain.text(self.unit)}."
        return f"{self._phrase(self.direct)}. That is the direct gain. {with_loop}"

    def _phrase(self, gain: Gain) -> str:
        return gain_in_words(self.goal, self.goal.metric, gain, self.baseline)

    def _widening(self) -> Iterator[str]:
        picked_from = self.decision["picked_from"]
        reasons = [f"picking one of {picked_from}"] if picked_from > 1 else []
        if self.is_race:
            reasons.append("looking again as seeds were added")
        if reasons and self.decision["seeds"] > 1 and self.gain.gap["high"]:
            yield f"That interval is widened, to allow for {' and for '.join(reasons)}."

    def _size(self, margin: float) -> str:
        """Format a negligible difference as gains are: in points for a share, or in per cent."""
        is_share = self.unit == "share"
        return f"{100 * margin:.2g} pt" if is_share else number(self.goal.negligible, "share")
