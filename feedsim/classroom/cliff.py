"""The panel in which a class looks for the last day on which a rescue works, and sees why."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from feedsim.api.reports import MISSING, counted
from feedsim.classroom.protocol import State
from feedsim.classroom.truth import WEEK, Seen, mean_of

WORKS = 0.5
"""A rescue works if it ends with at least this share of the healthy world's users."""
_USERS = "daily_active_users"


class Outcome(NamedTuple):
    """What became of one rescue on one seed. The last three fields are the steps of the reason."""

    kept: float | None
    """The users of the last week, as a share of the healthy world's."""
    creators: float | None
    """The creators who were still active when the rescue came."""
    ctr: float | None
    """The mean daily CTR from the rescue on."""
    replaced: float | None
    """The sign-ups for each user who left, from the rescue on."""


def outcome_of(rescue: Seen, healthy: Seen, day: int) -> Outcome:
    users, usual = (world.latest(_USERS, False, WEEK) for world in (rescue, healthy))
    eve = max(day - 1, 0)
    members, joined = rescue.series("members"), rescue.series("signups")[eve + 1 :].sum()
    left = joined + members[eve] - members[-1]
    return Outcome(
        kept=users / usual if users is not None and usual else None,
        creators=rescue.mean("active_creators", eve, eve + 1),
        ctr=rescue.mean("ctr", day, rescue.day),
        replaced=float(joined / left) if left > 0 else None,
    )


def cliff_state(
    outcomes: Mapping[int, Sequence[Outcome]], seed: int, today: float, step: float
) -> State:
    """Return a column for each day that was tried, given its outcomes on the seeds so far.

    The first outcome is on the page's own `seed`. Every day is read on the same seeds, so that one
    with fewer of them finished does not look better or worse for it. `today` and `step` are the
    slider's.
    """
    done = {day: found for day, found in sorted(outcomes.items()) if found}
    seeds = min(map(len, done.values()), default=0)
    works = {day: [(o.kept or 0) >= WORKS for o in found[:seeds]] for day, found in done.items()}
    columns = []
    for day in sorted(outcomes):
        found = outcomes[day][:seeds]
        kept, creators, ctr, replaced = (mean_of([o[i] for o in found]) for i in range(4))
        worked = works.get(day, [])
        tone = "well" if all(worked) else "hurt" if any(worked) else "broken"
        verdict = "works" if all(worked) else "too late"
        column = {
            "day": f"{day:,}",
            "current": day == today,
            "tone": tone if worked else "",
            "verdict": "…"
            if not worked
            else verdict
            if seeds == 1
            else f"{sum(worked)} of {seeds}",
            "height": kept or 0,
            "dots": [o.kept or 0 for o in found] if seeds > 1 else [],
            "kept": _text(kept, ".0%"),
            "reasons": [_text(creators, ",.0f"), _text(ctr, ".1%"), _text(replaced, ".0%")],
        }
        columns.append(column)
    return {"heading": _heading(works, seeds, seed, step), "columns": columns}


def _heading(works: Mapping[int, Sequence[bool]], seeds: int, seed: int, step: float) -> str:
    """Say where it becomes too late, claiming no more than the seeds that were run."""
    if not works:
        return "Drag the day of the rescue, to see where the feed ends up."
    days = list(works)
    first_failure = next((day for day in days if not all(works[day])), None)
    last_success = max((day for day in days if any(works[day])), default=None)
    safe = max((day for day in days if first_failure is None or day < first_failure), default=None)
    lost = min((day for day in days if last_success is None or day > last_success), default=None)
    where = f"On seed {seed}" if seeds == 1 else f"On all {counted(seeds, 'seed')}"
    if first_failure is None:
        return f"{where}, day {safe:,} still works. Try a later day."
    if last_success is None:
        return f"{where}, day {lost:,} is already too late. Try an earlier day."
    if first_failure > last_success:
        if first_failure - last_success > step:
            return f"{where}, day {safe:,} works and day {lost:,} is too late. Try a day between."
        doubt = " Other seeds may differ." if seeds == 1 else ""
        return f"{where}, it becomes too late between days {safe:,} and {lost:,}.{doubt}"
    findings = [f"day {safe:,} works"] if safe is not None else []
    findings += [f"day {lost:,} is too late"] if lost is not None else []
    text = f"{where}, {' and '.join(findings)}. " if findings else ""
    if first_failure == last_success:
        return f"{text}On day {first_failure:,}, luck decides."
    return f"{text}From day {first_failure:,} to {last_success:,}, luck decides."


def _text(value: float | None, format_spec: str) -> str:
    return MISSING if value is None else format(value, format_spec)
