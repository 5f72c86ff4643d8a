"""The `[matrix]` table: finding its files, and what follows from them for the other settings."""

import math
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Literal

from feedsim.api import InputError
from feedsim.api.policies import LONGEST_WINDOW
from feedsim.api.reports import counted, number
from feedsim.api.scenario import (
    DatasetSettings,
    LoadedDataset,
    Problem,
    RunSettings,
    content_digest,
    expected_days,
    file_name,
    find_file,
    parts_of,
    requests_per_day,
    setting,
    value_at,
)
from feedsim.api.simulation import DatasetFacts
from feedsim.data.matrix.cast import MOST_MATRIX_ROWS, ClickMatrix

MOST_MATRIX_BYTES = 1e9
_Column = Literal["user", "item", "click", "impressions", "weight", "topic", "creator"]
_KEENEST_DEVIATIONS = 3
"""The keenest user is taken to be this many standard deviations above the typical one."""


class MatrixSettings(DatasetSettings):
    """Clicks come from a user × item table, in place of `items.ctr` and of tastes."""

    table = "matrix"
    file_keys = "file", "items"
    limits: ClassVar[Mapping[str, str]] = {
        "Rows of a matrix's file": f"{MOST_MATRIX_ROWS:,}",
        "Size of a matrix's file": f"{MOST_MATRIX_BYTES / 1e9:g} GB",
    }

    file: str = setting(
        ..., "A table of user_id, item_id and, optionally, click, impressions, topic and creator"
    )
    missing: Literal["refuse", "no_click"] = setting("refuse", "What an absent cell means")
    items: str | None = setting(None, "A second file, with item_id and topic, creator or both")
    columns: dict[_Column, str] = setting(
        {}, 'Other headings, such as { click = "liked" }. "" does without a column'
    )
    decimal: Literal["point", "comma"] | None = setting(None, "The decimal mark, if ambiguous")
    encoding: str | None = setting(None, 'Such as "shift_jis". Absent: detected')

    @property
    def _facts(self) -> DatasetFacts:
        assert self.recorded, "The files have not been read."
        return self.recorded

    def load(self, folder: Path) -> LoadedDataset:
        written = {"file": self.file} | ({"items": self.items} if self.items else {})
        recorded = self.recorded.sha256 if self.recorded else {}
        paths = {key: find_file(text, folder) for key, text in written.items()}
        for key, text in written.items():
            # Results may have been moved away from their data. The digest vouches for a namesake.
            if text in recorded and not paths[key].exists() and Path(file_name(text)).exists():
                paths[key] = Path(file_name(text)).resolve()
        digests = {key: _digest(path) for key, path in paths.items()}
        for key, text in written.items():
            if recorded.get(text, digests[key]) != digests[key]:
                raise InputError(
                    f"{paths[key]} has changed since these results were made. Restore it, or to "
                    "run on it as it is now, remove matrix.recorded."
                )
        located = {key: str(path) for key, path in paths.items()} | {"recorded": None}
        matrix = _read(self.model_copy(update=located).model_dump_json(), *digests.values())
        names = {key: path.name for key, path in paths.items()}
        if names.get("items") == names["file"]:
            names["items"] = f"items/{names['items']}"
        facts = matrix.facts({names[key]: digest for key, digest in digests.items()})
        return LoadedDataset(
            self, self.model_copy(update={**names, "recorded": facts}), paths, matrix
        )

    def implied_values(self, tables: dict[str, Any]) -> dict[str, Any]:
        facts = self._facts
        values: dict[str, Any] = {
            "users.initial": facts.users,
            "items.initial": 0 if value_at(tables, "items.per_day") else facts.items,
        }
        if facts.topics:
            values["topics.count"] = facts.topics
        if facts.topics or "topics" in tables:
            values["topics.taste_spread"] = 0.0
        if facts.creators:
            values["creators.initial"] = facts.creators
        if facts.creators and "creators" not in tables:
            values["creators.react"] = False
        return {
            key: value
            for key, value in values.items()
            if value_at(tables, key) is None
            and isinstance(tables.get(key.partition(".")[0], {}), dict)
        }

    def default_no_repeat_items(self, scenario: RunSettings) -> int:
        """Return a `feed.no_repeat_items` that outlasts the keenest user.

        A window as long as the catalogue would do the same, but cost more time and memory.
        """
        facts = self._facts
        keenest = math.exp(_KEENEST_DEVIATIONS * scenario.users.activity_spread)
        visit = scenario.feed.slots * (scenario.sessions.requests if scenario.sessions else 1)
        with_luck = 2 * keenest * _impressions_a_user(scenario) + 20 * visit
        if scenario.changes or scenario.mechanisms:  # Either could make users keener than that.
            with_luck = facts.items
        return math.ceil(min(with_luck, facts.items, LONGEST_WINDOW))

    def problems(self, scenario: RunSettings) -> Iterator[Problem]:
        facts = self._facts
        items, topics, creators = scenario.items, scenario.topics, scenario.creators
        if items.ctr is not None:
            yield Problem("items.ctr", "the clicks come from the matrix. Remove it.")
        if items.starting > facts.items:
            fix = f"the matrix has only {facts.items:,} items. Lower it."
            yield Problem("items.initial", fix, items.starting)
        elif items.starting == facts.items and scenario.takes_new_items:
            fix = "that is all the matrix's items, and leaves none to release. Lower it."
            yield Problem("items.initial", fix, items.starting)
        if topics and topics.taste_spread:
            fix = "tastes come from the matrix. Remove it."
            yield Problem("topics.taste_spread", fix, topics.taste_spread)
        if topics and topics.niches > 1:
            yield Problem("topics.niches", "tastes come from the matrix. Remove it.", topics.niches)
        if topics and facts.topics not in (0, topics.count):
            yield Problem(
                "topics.count", f"the matrix has {facts.topics}. Remove it.", topics.count
            )
        if creators and facts.creators not in (0, creators.initial):
            fix = f"the matrix has {facts.creators:,} creators. Remove it."
            yield Problem("creators.initial", fix, creators.initial)
        if creators and facts.creators and scenario.ever_has("creators.joining_per_day"):
            fix = "the matrix's creators join as their first items are released. Remove it."
            yield Problem("creators.joining_per_day", fix)
        elif scenario.growth and scenario.ever_has("creators.joining_per_day"):
            fix = "under [growth], those who never join would use up the matrix's items. Remove it."
            yield Problem("creators.joining_per_day", fix)

    def warnings(self, scenario: RunSettings) -> list[str]:
        if not (facts := self.recorded):
            return []
        warnings, days, feed = [], expected_days(scenario), scenario.feed
        if (last := _last_release(scenario, facts, days)) is not None:
            when = f"after about day {last}" if last >= 0 else "by day 0"
            warnings.append(f"The matrix has no more items to release {when}.")
        seen = _impressions_a_user(scenario)
        if feed.no_repeat_items < min(seen - feed.slots, facts.items):
            warnings.append(
                "A user can click the same item again and again, which inflates clicks. To meet "
                "each cell once, remove feed.no_repeat_items."
            )
        elif feed.no_repeat_items and seen > facts.items:
            warnings.append(
                f"An average user runs through all {facts.items:,} items, and is then shown "
                "nothing, so policies end much alike. Shorten the run, or allow repeats with "
                "feed.no_repeat_items = 0."
            )
        return warnings

    def describe(self) -> str:
        facts = self._facts
        return (
            f"Clicks come from {file_name(self.file)}, a table of {counted(facts.users, 'user')} "
            f"by {counted(facts.items, 'item')} with a mean of {number(facts.mean_ctr, 'share')}."
        )

    def summary(self, scenario: RunSettings) -> dict[str, Any]:
        return {"file": self.file, **self._facts.model_dump(), "warnings": self.warnings(scenario)}


def _digest(path: Path) -> str:
    """Return the digest of a file or folder, refusing one that is absent or too large."""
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
    """Read the matrix for these settings, as JSON. The digests only keep the cache fresh."""
    from feedsim.data.matrix.reading import MatrixHints, read_matrix  # Polars is slow to load.

    settings = MatrixSettings.model_validate_json(located)
    columns = {"clicks" if key == "click" else key: name for key, name in settings.columns.items()}
    hints = MatrixHints(columns, settings.decimal, encoding=settings.encoding)
    items = Path(settings.items) if settings.items else None
    return read_matrix(Path(settings.file), items, hints, settings.missing)


def _impressions_a_user(settings: RunSettings) -> float:
    """Return the impressions that an average user has within an item's life."""
    days = expected_days(settings)
    users = settings.users.initial + settings.users.signups_per_day * days
    life = min(days - settings.first_day, settings.items.lifetime_days or math.inf)
    return requests_per_day(settings, days) / max(users, 1) * life * settings.feed.slots


def _last_release(settings: RunSettings, facts: DatasetFacts, days: float) -> int | None:
    """Return the day on which the items are expected to run out, if that is before the last."""
    if not settings.takes_new_items:
        return None
    left, creators = float(facts.items - settings.items.starting), settings.creators
    made_up = creators if creators and not facts.creators else None
    rates = {"items.per_day": settings.items.per_day}
    for name in "joining_per_day", "turnover_per_day":
        rates[f"creators.{name}"] = getattr(made_up, name, 0.0)
    share = 1.0  # The active creators, as a share of their starting number.
    for day in range(settings.first_day, math.ceil(days) - 1):
        rates |= {change.key: change.value for change in settings.changes if change.day == day}
        joining = rates["creators.joining_per_day"]
        if (left := left - share * rates["items.per_day"] - joining) <= 0:
            return day + 1
        if made_up:
            share = share * (1 - rates["creators.turnover_per_day"]) + joining / made_up.initial
    return None
