"""The roles that a column can have, the headings that they go by, and the user's hints."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from feedsim.api import InputError, suggest

ValueKind = Literal["name", "key", "count", "chance", "time"]
"""How a column is read. A name is an id that is kept as text, and a key one kept as a number."""


@dataclass(frozen=True)
class Role:
    """One meaning that a column can have."""

    kind: ValueKind
    names: str
    """The usual headings, separated by spaces. A file that has two of them is ambiguous."""
    otherwise: str = ""
    """Headings that serve when the file has none of the usual ones."""
    may_be_empty: bool = False


ROLES = {
    "item": Role(
        "name",
        "item_id",
        "item content_id video_id article_id post_id product_id news_id ad_id arm action 物品 内容",
    ),
    "clicks": Role(
        "count", "click clicks clicked is_click is_clicked 点击 点击量 点击数", "reward"
    ),
    "impressions": Role("count", "impressions impression views shows 曝光 曝光量 曝光数 展示量"),
    "weight": Role("chance", ""),
    "position": Role("count", "position pos slot 位置", "rank"),
    "user": Role("key", "user_id", "user uid visitor_id 用户"),
    "request": Role("key", "request_id", "request slate_id"),
    "time": Role(
        "time",
        "timestamp time_days datetime event_time ts 时间",
        "time time_ms timestamp_ms date day 日期",
    ),
    "propensity": Role("chance", "propensity propensity_score pscore", may_be_empty=True),
    "probability": Role("chance", "probability prob"),
    "published": Role("time", "published published_at published_day publish_time publish_date"),
    "listed": Role("time", "listed listed_at listed_day", may_be_empty=True),
    "retired": Role("time", "retired retired_at retired_day", may_be_empty=True),
    "source": Role("name", "source", may_be_empty=True),
    "topic": Role("name", "topic topic_id"),
    "creator": Role("name", "creator creator_id", "author author_id"),
}
_SHOWN = "(impression|imp|view|show|shown|exposure)s?"
_SAMPLED = "(down)?sampl(e|ing)(weights?|rate|ratio)"
_ALIKE = {
    "impressions": f"(n|num|total|times){_SHOWN}|{_SHOWN}(count|cnt)|imps|exposures|isexposed",
    "weight": f"{_SAMPLED}|(row|event)?(weights?|count|cnt)|n|freq(uency)?",
}
"""Patterns that also serve when there is no usual heading. To ignore them would change a result."""


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. The rest is worked out from the file."""

    columns: dict[str, str] = field(default_factory=dict)
    """The heading for each role that the user named. An empty one leaves that role out."""
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["day-first", "month-first"] | None = None
    encoding: str | None = None
    roles: Mapping[str, Role] = field(default_factory=dict)
    """The roles that this kind of file reads differently from `ROLES`."""
    most_rows: int | None = None
    needed: Collection[str] = "clicks", "impressions", "item", "propensity", "probability"
    """The roles that an error never advises doing without."""

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"{self.option('encoding')} {self.encoding} is unknown. Try utf-8, gbk or cp1252."
            ) from None

    def option(self, name: str) -> str:
        """Return what the user calls a hint, such as `--decimal`, for use in a message."""
        return f"--{name}"

    def column_option(self, role: str, heading: str = "NAME") -> str:
        """Return what the user writes to give a role this heading, for use in a message."""
        return f"--column {role}={heading}"


class HeadingsError(InputError):
    """A file lacks the headings that were looked for. The error holds those that it has."""

    def __init__(self, headings: Sequence[str], message: str) -> None:
        super().__init__(message)
        self.headings = headings


def normalised(heading: str) -> str:
    """Return a heading without its case, spaces and punctuation, so `Item ID` equals `item_id`."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def parse_mapping(pairs: Sequence[str]) -> dict[str, str]:
    """Return the heading for each role, from `--column ROLE=NAME` options."""
    mapping = {}
    for pair in pairs:
        word, equals, heading = pair.partition("=")
        if not equals:
            raise InputError(f"--column {pair}: write ROLE=NAME, as in --column clicks=taps.")
        role = role_of(word)
        if role is None:
            raise InputError(f"--column {pair}: {word} is not a role. {suggest(word, ROLES)}")
        mapping[role] = heading.strip()
    return mapping


def count_known(headings: Sequence[str], mapping: Mapping[str, str]) -> int:
    """Return how many of these cells look like headings."""
    mapped = {normalised(name) for name in mapping.values()} - {""}
    return sum(normalised(cell) in mapped or role_of(cell) is not None for cell in headings)


def match_roles(
    headings: Sequence[str], roles: Collection[str], mapping: Mapping[str, str]
) -> dict[str, list[int]]:
    """Return the indices of the columns that could have each role, omitting roles with none."""
    names = [normalised(heading) for heading in headings]
    taken = {normalised(name) for name in mapping.values()}
    free = [index for index, name in enumerate(names) if name not in taken]
    matches = {}
    for role in roles:
        if mapping.get(role) == "":
            continue
        wanted = mapping.get(role, "")
        fitting = [index for index in free if role_of(headings[index]) == role]
        hits = (
            [index for index, heading in enumerate(headings) if wanted and heading == wanted]
            or [index for index, name in enumerate(names) if name and name == normalised(wanted)]
            or [index for index in fitting if is_usual(headings[index])]
            or fitting
        )
        if hits:
            matches[role] = hits
    return matches


def role_of(heading: str) -> str | None:
    """Return the role of which this is a usual or a fallback heading, if any."""
    name = normalised(heading)
    alike = (role for role, pattern in _ALIKE.items() if re.fullmatch(pattern, name))
    return _USUAL.get(name) or _OTHERWISE.get(name) or next(alike, None)


def is_usual(heading: str) -> bool:
    return normalised(heading) in _USUAL


def only_match(role: str, hits: Sequence[int], headings: Sequence[str], hints: Hints) -> int:
    """Return the one column that matches a role, or refuse a file in which several do."""
    if len(hits) > 1:
        first, second = (headings[index] for index in hits[:2])
        fix = "Rename one." if first == second else f"Choose with {hints.column_option(role)}."
        raise InputError(f"columns {first!r} and {second!r} could both be the {role}. {fix}")
    return hits[0]


_USUAL = {normalised(name): key for key, role in ROLES.items() for name in role.names.split()}
_OTHERWISE = {
    normalised(name): key for key, role in ROLES.items() for name in role.otherwise.split()
}
