"""An item's or a user's story, as a report."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from feedsim.report.blocks import Table, Text
from feedsim.report.report import Report
from feedsim.report.wording import MISSING, counted, number
from feedsim.studies.trace.study import Trace
from feedsim.studies.trace.tracers import Story

_MOST_ROWS = 5

Days = list[dict[str, Any]]


def report(trace: Trace) -> Report:
    stories, rows = list[Text | Table](), []
    for name, story in trace.policies.items():
        stories += [Text(f"Under {name}", "strong"), *_story(trace, story)]
        ctr = _rate(story.clicks, story.impressions)
        rows.append([name, number(story.impressions), number(story.clicks), ctr])
    note = ""
    if trace.subject == "item":
        note = "Believed and true CTRs are for the top slot, at the start of a stretch's last day."
    totals = Table(["Policy", "Impressions", "Clicks", "CTR"], rows, "In all", note)
    title = f"{trace.subject.capitalize()} {trace.id}, seed {trace.seed}"
    return Report(title, trace.about, [*stories, totals], _verdict(trace))


def _verdict(trace: Trace) -> list[str]:
    """Set the baseline beside the policy under which the story differs most."""
    is_item = trace.subject == "item"
    counts = {n: s.impressions if is_item else s.clicks for n, s in trace.policies.items()}
    usual = counts[trace.baseline]
    other = max(counts, key=lambda name: abs(counts[name] - usual))
    did = f"got {counted(usual, 'impression')}" if is_item else f"made {counted(usual, 'click')}"
    text = f"{trace.subject.capitalize()} {trace.id} {did} under {trace.baseline}"
    if counts[other] != usual:
        text += f", and {number(counts[other])} under {other}"
    elif len(counts) > 1:
        text += ", as under every other policy"
    return [f"{text}.", "One story is no evidence. To choose a policy, read the run's verdict."]


def _story(trace: Trace, story: Story) -> Iterator[Text | Table]:
    """Yield a story's events and a table of its days, from where it parts from the baseline's."""
    if not story.events:
        never = "Never published: its creator let this chance go."
        yield Text(never if trace.subject == "item" else "Never visited.")
        return
    events, days, lines = story.events, story.daily, []
    baseline = trace.policies[trace.baseline]
    if story.start_day and events[0].time_days < story.start_day:
        lines.append(f"As under {trace.baseline} until day {story.start_day}.")
        shared = {event for event in baseline.events if event.time_days <= story.start_day}
        events = [event for event in events if event not in shared]
        days = [day for day in days if day["day"] >= story.start_day]
    for event in events:
        day, minute = divmod(math.floor(event.time_days * 1440 + 1e-6), 1440)
        lines.append(f"  Day {day:>3}, {minute // 60:02}:{minute % 60:02}  {event.text}")
    yield Text("\n".join(lines))
    if days:
        make_row = _item_row if trace.subject == "item" else _user_row
        size = math.ceil(len(days) / _MOST_ROWS)
        rows = [make_row(days[start : start + size]) for start in range(0, len(days), size)]
        yield Table(list(rows[0]), [list(row.values()) for row in rows])


def _item_row(days: Days) -> dict[str, str]:
    return {
        "Days": _span(days),
        "Impressions": _sum(days, "impressions"),
        "From the pool": _sum(days, "pool_impressions"),
        "Clicks": _sum(days, "clicks"),
        "Believed CTR": number(days[-1]["believed_ctr"], "share"),
        "True CTR": number(days[-1]["true_ctr"], "share"),
    }


def _user_row(days: Days) -> dict[str, str]:
    row = {"Days": _span(days)}
    row |= {key.capitalize(): _sum(days, key) for key in ("requests", "impressions", "clicks")}
    if "topics" in days[0]:
        counts = np.sum([day["topics"] for day in days], axis=0)
        row["Topics seen"] = str(np.count_nonzero(counts))
        row["Main topic"] = str(counts.argmax()) if counts.any() else MISSING
        row["Its share"] = _rate(counts.max(), counts.sum())
    return row


def _span(days: Days) -> str:
    first, last = days[0]["day"], days[-1]["day"]
    return str(first) if first == last else f"{first}–{last}"


def _sum(days: Days, key: str) -> str:
    return number(sum(day[key] for day in days))


def _rate(part: int, whole: int) -> str:
    return number(part / whole if whole else None, "share")
