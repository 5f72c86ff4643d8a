"""Reading the files of a `[matrix]` table, and the settings that follow from them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from feedsim.errors import InputError
from feedsim.feed.layout import LONGEST_WINDOW
from feedsim.files import content_digest, find_file, parts_of
from feedsim.plugins.code import file_name
from feedsim.scenario.limits import expected_days, requests_per_day
from feedsim.scenario.problems import Problem, value_at
from feedsim.scenario.schema import RunSettings
from feedsim.world.matrix import MOST_MATRIX_BYTES, ClickMatrix, MatrixFacts, MatrixSettings

_KEENEST_DEVIATIONS = 3


@dataclass(frozen=True)
class LoadedMatrix:
    """It travels with its scenario, so a study reads the files once, and a worker never."""

    as_written: MatrixSettings
    settings: MatrixSettings
    """With the facts, and with only the names of its files, so that no result tells their place."""
    paths: dict[str, Path]
    """Where the files are, by their keys: `file`, and perhaps `items`."""
    matrix: ClickMatrix


def load_matrix(settings: MatrixSettings, folder: Path) -> LoadedMatrix:
    written = {"file": settings.file} | ({"items": settings.items} if settings.items else {})
    recorded = settings.recorded.sha256 if settings.recorded else {}
    paths = {key: find_file(text, folder) for key, text in written.items()}
    for key, text in written.items():
        # Results may have been moved away from their data. The digest vouches for a namesake.
        if text in recorded and not paths[key].exists() and Path(file_name(text)).exists():
            paths[key] = Path(file_name(text)).resolve()
    digests = {key: _digest(path) for key, path in paths.items()}
    for key, text in written.items():
        if recorded.get(text, digests[key]) != digests[key]:
            raise InputError(
                f"{paths[key]} has changed since these results were made. Restore it, or to run on "
                "it as it is now, remove matrix.recorded."
            )
    located = {key: str(path) for key, path in paths.items()} | {"recorded": None}
    matrix = _read(settings.model_copy(update=located).model_dump_json(), *digests.values())
    names = {key: path.name for key, path in paths.items()}
    if names.get("items") == names["file"]:
        names["items"] = f"items/{names['items']}"
    facts = matrix.facts({names[key]: digest for key, digest in digests.items()})
    return LoadedMatrix(
        settings, settings.model_copy(update={**names, "recorded": facts}), paths, matrix
    )


def _digest(path: Path) -> str:
    try:
        if not (path.is_file() or path.is_dir()):
            raise InputError(f"{path} is no file. A path starts from the scenario's folder.")
        if sum(part.stat().st_size for part in parts_of(path)) > MOST_MATRIX_BYTES:
            raise InputError(
                f"{path} is over the limit of {MOST_MATRIX_BYTES / 1e9:g} GB. Keep only the "
                "columns that are needed, or a sample of the users."
            )
        return content_digest(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


@lru_cache(maxsize=2)
def _read(located: str, *digests: str) -> ClickMatrix:
    """The digests only keep an edited file from being taken for the one already read."""
    from feedsim.logs.matrix import read_matrix  # Polars is slow to load.

    settings = MatrixSettings.model_validate_json(located)
    try:
        "a".encode(settings.encoding or "utf-8")
    except LookupError:
        raise InputError("its encoding is unknown. Try utf-8, gbk or cp1252.") from None
    try:
        items = Path(settings.items) if settings.items else None
        return read_matrix(settings, Path(settings.file), items)
    except InputError as error:
        raise InputError(_in_keys(str(error))) from None


def _in_keys(message: str) -> str:
    """The common reader names its remedies as options of the commands that read logs."""
    message = message.replace("--column clicks=", "--column click=")
    message = re.sub(r"--column (\w+)=(NAME)?", r'matrix.columns.\1 = "\2"', message)
    return re.sub(r"--(column|decimal|encoding)", r"matrix.\1", message).replace(
        "matrix.column ", "matrix.columns "
    )


def matrix_summary(settings: RunSettings) -> dict[str, Any]:
    """For summary.json."""
    assert settings.matrix and settings.matrix.recorded
    facts = settings.matrix.recorded.model_dump()
    return {"file": settings.matrix.file, **facts, "warnings": matrix_warnings(settings)}


def implied_values(data: dict[str, Any], facts: MatrixFacts) -> dict[str, Any]:
    """By dotted key, what the matrix settles of that which the tables leave open."""
    values: dict[str, Any] = {
        "users.initial": facts.users,
        "items.initial": 0 if value_at(data, "items.per_day") else facts.items,
    }
    if facts.topics:
        values["topics.count"] = facts.topics
    if facts.topics or "topics" in data:
        values["topics.taste_spread"] = 0.0
    if facts.creators:
        values["creators.initial"] = facts.creators
    if facts.creators and "creators" not in data:
        values["creators.react"] = False
    return {
        key: value
        for key, value in values.items()
        if value_at(data, key) is None and isinstance(data.get(key.partition(".")[0], {}), dict)
    }


def matrix_problems(settings: RunSettings, facts: MatrixFacts) -> Iterator[Problem]:
    """Settings that would contradict the table, or be ignored."""
    items, topics, creators = settings.items, settings.topics, settings.creators
    if items.ctr is not None:
        yield Problem("items.ctr", "the clicks come from the matrix. Remove it.")
    if items.starting > facts.items:
        fix = f"the matrix has only {facts.items:,} items. Lower it."
        yield Problem("items.initial", fix, items.starting)
    elif items.starting == facts.items and settings.takes_new_items:
        fix = "that is all the matrix's items, and leaves none to release. Lower it."
        yield Problem("items.initial", fix, items.starting)
    if topics and topics.taste_spread:
        fix = "tastes come from the matrix. Remove it."
        yield Problem("topics.taste_spread", fix, topics.taste_spread)
    if topics and topics.niches > 1:
        yield Problem("topics.niches", "tastes come from the matrix. Remove it.", topics.niches)
    if topics and facts.topics not in (0, topics.count):
        yield Problem("topics.count", f"the matrix has {facts.topics}. Remove it.", topics.count)
    if creators and facts.creators not in (0, creators.initial):
        fix = f"the matrix has {facts.creators:,} creators. Remove it."
        yield Problem("creators.initial", fix, creators.initial)
    if creators and facts.creators and settings.ever_has("creators.joining_per_day"):
        fix = "the matrix's creators join as their first items are released. Remove it."
        yield Problem("creators.joining_per_day", fix)
    elif settings.growth and settings.ever_has("creators.joining_per_day"):
        fix = "under [growth], creators who never join would use up the matrix's items. Remove it."
        yield Problem("creators.joining_per_day", fix)


def matrix_warnings(settings: RunSettings) -> list[str]:
    """What a matrix's world does that its user may not expect."""
    if not (settings.matrix and (facts := settings.matrix.recorded)):
        return []
    found, days, feed = [], expected_days(settings), settings.feed
    if (last := _last_release(settings, facts, days)) is not None:
        when = f"after about day {last}" if last >= 0 else "by day 0"
        found.append(f"The matrix has no more items to release {when}.")
    seen = _impressions_a_user(settings)
    if feed.no_repeat_items < min(seen - feed.slots, facts.items):
        found.append(
            "A user can click the same item again and again, which inflates clicks. To meet each "
            "cell once, remove feed.no_repeat_items."
        )
    elif feed.no_repeat_items and seen > facts.items:
        found.append(
            f"An average user runs through all {facts.items:,} items, and is then shown nothing, "
            "so policies end much alike. Shorten the run, or allow repeats with "
            "feed.no_repeat_items = 0."
        )
    return found


def repeats_barred(settings: RunSettings, facts: MatrixFacts) -> int:
    """Return a `feed.no_repeat_items` that outlasts the keenest user, for a matrix's default.

    A window as long as the catalogue would do the same, but cost more time and memory.
    """
    keenest = math.exp(_KEENEST_DEVIATIONS * settings.users.activity_spread)
    visit = settings.feed.slots * (settings.sessions.requests if settings.sessions else 1)
    with_luck = 2 * keenest * _impressions_a_user(settings) + 20 * visit
    if settings.changes or settings.mechanisms:  # Either could make users keener than that.
        with_luck = facts.items
    return math.ceil(min(with_luck, facts.items, LONGEST_WINDOW))


def _impressions_a_user(settings: RunSettings) -> float:
    """Return the impressions that an average user has within an item's life."""
    days = expected_days(settings)
    users = settings.users.initial + settings.users.signups_per_day * days
    life = min(days - settings.first_day, settings.items.lifetime_days or math.inf)
    return requests_per_day(settings, days) / max(users, 1) * life * settings.feed.slots


def _last_release(settings: RunSettings, facts: MatrixFacts, days: float) -> int | None:
    """The day on which the items are expected to run out, if that is before the last."""
    left, creators = float(facts.items - settings.items.starting), settings.creators
    made_up = creators if creators and not facts.creators else None
    rates = {"items.per_day": settings.items.per_day}
    for name in "joining_per_day", "turnover_per_day":
        rates[f"creators.{name}"] = getattr(made_up, name, 0.0)
    share = 1.0  # Of the starting number of creators, each of whom has the same chances.
    for day in range(settings.first_day, math.ceil(days) - 1) if settings.takes_new_items else ():
        rates |= {change.key: change.value for change in settings.changes if change.day == day}
        joining = rates["creators.joining_per_day"]
        if (left := left - share * rates["items.per_day"] - joining) <= 0:
            return day + 1
        if made_up:
            share = share * (1 - rates["creators.turnover_per_day"]) + joining / made_up.initial
    return None
