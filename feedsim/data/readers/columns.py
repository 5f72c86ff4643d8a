"""What a column can mean, and the names that it usually goes by."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from feedsim.api import InputError, suggest

Kind = Literal["name", "key", "count", "chance", "time"]


class HeadingsError(InputError):
    """The headings are not those that were looked for."""

    def __init__(self, headings: Sequence[str], message: str) -> None:
        super().__init__(message)
        self.headings = headings


@dataclass(frozen=True)
class Role:
    kind: Kind
    names: str
    """Usual headings. A file that has two of them is ambiguous."""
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
"""Headings that also serve when the file has no usual one. To ignore them would change a result."""


def plain(heading: str) -> str:
    """A heading without its case, spaces and punctuation: `Item ID` is `item_id`."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def parse_mapping(pairs: Sequence[str]) -> dict[str, str]:
    """`--column ROLE=NAME` options. An empty name leaves that role out."""
    mapping = {}
    for pair in pairs:
        word, equals, heading = pair.partition("=")
        if not equals:
            raise InputError(f"--column {pair}: write ROLE=NAME, as in --column clicks=taps.")
        role = _role_of(word) or _role_of(word, usual=False)
        if role is None:
            raise InputError(f"--column {pair}: {word} is not a role. {suggest(word, ROLES)}")
        mapping[role] = heading.strip()
    return mapping


def count_known(headings: Sequence[str], mapping: Mapping[str, str]) -> int:
    """How many of these cells look like headings."""
    mapped = {plain(name) for name in mapping.values()} - {""}
    return sum(
        bool(plain(cell) in mapped or _role_of(cell) or _role_of(cell, usual=False))
        for cell in headings
    )


def match(
    headings: Sequence[str], roles: Collection[str], mapping: Mapping[str, str]
) -> dict[str, list[int]]:
    """The columns that could have each role, for the roles that the headings have."""
    names = [plain(heading) for heading in headings]
    taken = {plain(name) for name in mapping.values()}
    free = [index for index, name in enumerate(names) if name not in taken]
    found = {}
    for role in roles:
        if mapping.get(role) == "":
            continue
        wanted = mapping.get(role, "")
        hits = (
            [index for index, heading in enumerate(headings) if wanted and heading == wanted]
            or [index for index, name in enumerate(names) if name and name == plain(wanted)]
            or [index for index in free if _role_of(names[index]) == role]
            or [index for index in free if _role_of(names[index], usual=False) == role]
        )
        if hits:
            found[role] = hits
    return found


def has_role(heading: str, role: str) -> bool:
    return role in (_role_of(heading), _role_of(heading, usual=False))


def is_usual(heading: str) -> bool:
    return _role_of(heading) is not None


def is_free(heading: str, role: str) -> bool:
    """Whether a column could be named for a role: its heading is not the usual one of another."""
    return _role_of(heading) in (None, role)


def only(role: str, hits: Sequence[int], headings: Sequence[str]) -> int:
    if len(hits) > 1:
        first, second = (headings[index] for index in hits[:2])
        fix = "Rename one." if first == second else f"Choose with --column {role}=NAME."
        raise InputError(f"columns {first!r} and {second!r} could both be the {role}. {fix}")
    return hits[0]


def _role_of(heading: str, *, usual: bool = True) -> str | None:
    if usual:
        return _USUAL.get(plain(heading))
    alike = (role for role, pattern in _ALIKE.items() if re.fullmatch(pattern, plain(heading)))
    return _OTHERWISE.get(plain(heading)) or next(alike, None)


_USUAL = {plain(name): key for key, role in ROLES.items() for name in role.names.split()}
_OTHERWISE = {plain(name): key for key, role in ROLES.items() for name in role.otherwise.split()}
