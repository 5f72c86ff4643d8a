"""The last day on which a rescue works, from a sweep over the day on which it starts.

Where the baseline loses most of a healthy feed's users, a rescue works if it ends with half of
them. Elsewhere it works if it keeps half the gain of the earliest start.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from feedsim.report.wording import counted, listed
from feedsim.scenario.keys import split_key
from feedsim.statistics import PerSeed, clear_sign, differences, gap_interval, interval
from feedsim.studies.sweep.analysis import SweepView, other_settings
from feedsim.studies.sweep.result import CellResult, SweptAxis, is_numeric

_USERS = "final_daily_users"
_ENOUGH = 0.5


class Rescues(NamedTuple):
    """One policy's starts on several days, with all the other axes held still."""

    policy: str
    axis: str
    where: dict[str, object]
    yardstick: str
    """What a rescue must keep half of, in words."""
    kept: dict[int, float]
    """The mean share of the yardstick that is kept, by day, the earliest first."""
    working: list[int]
    too_late: list[int]
    seeds: int

    def in_words(self) -> list[str]:
        """Return the answer, and then a line on how sure it is."""
        days, name = list(self.kept), self.policy
        unclear = [str(day) for day in days if day not in self.working + self.too_late]
        if self.working:
            day = self.working[-1]
            answer = f"Start {name} by day {day}, the last of the days tried that clearly works."
            if day == days[-1]:
                answer = f"{name} works on every day tried, up to day {day}."
        elif unclear:
            day, answer = days[0], f"Not yet known: whether {name} works on any day tried."
        else:
            day, answer = days[0], f"Even day {days[0]} is too late for {name}."
        answer += f" A start on day {day} keeps {self.kept[day]:.0%} of {self.yardstick}."
        sentences = [f"To work, it must keep half, judged on {counted(self.seeds, 'seed')}."]
        if unclear:
            subject = "Days {} are" if unclear[1:] else "Day {} is"
            sentences.append(f"{subject.format(listed(unclear))} too close to call.")
        if self.too_late and (late := self.too_late[0]) != day:
            sentences.append(f"From day {late}, which keeps {self.kept[late]:.0%}, it is too late.")
        return [answer, " ".join(sentences)]


def find_rescues(view: SweepView) -> Iterator[Rescues]:
    """Yield the findings along each axis that moves a start day, where there is loss to rescue."""
    for axis in view.axes:
        if split_key(axis["name"])[-1] != "switch_day" or not is_numeric(axis):
            continue
        for line in view.slices([axis]).values():
            cells = {cell["settings"][axis["name"]]: cell for cell in line if not cell["error"]}
            if len(cells) > 1 and (found := _judge(view, axis, dict(sorted(cells.items())))):
                yield found


def _judge(view: SweepView, axis: SweptAxis, cells: dict[int, CellResult]) -> Rescues | None:
    first_day, first = next(iter(cells.items()))
    baseline, healthy = first["baseline"], view.scenario.healthy_reference
    # The scenario's own switch_day moves every rival, so the best of them is the rescue.
    owner = split_key(axis["name"])[1:-1]
    policy = next(iter(owner or first["leaders"]), baseline)
    if policy == baseline or any(policy not in cell["policies"] for cell in cells.values()):
        return None

    def values(cell: CellResult, name: str | None, metric: str = _USERS) -> PerSeed:
        estimate = cell["policies"].get(name or "", {}).get(metric)
        return estimate["values"] if estimate else [None] * len(view.summary["seeds"])

    def gains(cell: CellResult) -> PerSeed:
        return differences(*(values(cell, name, view.metric.name) for name in (policy, baseline)))

    whole = values(first, healthy)
    if healthy != policy and _side(values(first, baseline), whole) < 0:
        yardstick, sign = f"the final daily users of {healthy}", 1
        parts = {day: values(cell, policy) for day, cell in cells.items()}
    elif owner and view.signs(first)[policy] == view.goal.sign:
        # The scenario's switch_day also moves the period measured, so those gains are not alike.
        label, whole, sign = view.goal.labels[view.metric.name], gains(first), view.goal.sign
        yardstick = f"the gain in {label} that day {first_day} brings"
        parts = {day: gains(cell) for day, cell in cells.items()}
    else:
        return None
    # Testing in a fixed order, and stopping at the first doubt, needs no allowance for many days.
    sides = {day: sign * _side(part, whole) for day, part in parts.items()}
    working = list(takewhile(lambda day: sides[day] > 0, sides))
    too_late = sorted(takewhile(lambda day: sides[day] < 0, reversed(sides)))
    total = interval(whole)["mean"] or 1
    kept = {day: (interval(part)["mean"] or 0) / total for day, part in parts.items()}
    where = other_settings(first, [axis])
    return Rescues(policy, axis["name"], where, yardstick, kept, working, too_late, len(whole))


def _side(part: PerSeed, whole: PerSeed) -> int:
    """Return 1 if `part` is clearly over half of `whole`, seed by seed, and -1 if clearly under."""
    enough = [None if value is None else _ENOUGH * value for value in whole]
    return clear_sign(gap_interval(differences(part, enough)))
