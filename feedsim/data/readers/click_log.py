"""A checked log of impressions and clicks, with its catalogue and its users' histories."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from feedsim.api import InputError, suggest
from feedsim.data.readers.columns import ROLES, Hints, normalised
from feedsim.data.readers.table import LoggedRun, LogTable, Propensities, list_runs, read_table

_OPTIONAL_ROLES = (
    "item",
    "impressions",
    "position",
    "user",
    "request",
    "time",
    "propensity",
    "source",
)
_MAY_BE_MISSING = {
    role: replace(ROLES[role], may_be_empty=True) for role in ("user", "item", "topic")
}
_TOPIC_MAY_BE_MISSING = {"topic": _MAY_BE_MISSING["topic"]}
_LIFE_ROLES = ("published", "listed", "retired")
_CLOCK_SLACK_DAYS = 1.0
"""Dates without a clock, or in another zone, can put an impression this far before publication."""
CONCLUSIVE_COUNT = 20
"""An event that is expected this many times is not missing by chance: e^-20 is 2 in 10^9."""
_MOST_HISTORY_ROWS = 1_000_000
_MOST_EXCEPTIONS = 0.001
"""The share of rows that may break a no-repeat rule, as when a request is logged twice."""


@dataclass(frozen=True)
class LogChoice:
    """The user's choice of a log, of how to read it, and of any catalogue and run within it."""

    path: Path
    hints: Hints = field(default_factory=Hints)
    items: Path | None = None
    policy: str | None = None
    seed: int | None = None


@dataclass
class ClickLog(LogTable):
    """A log in which each row is one impression, unless the file has an `impressions` column.

    Rows that name no user are marked `anonymous`, and each such visit has a user of its own.
    """

    catalogue: pl.DataFrame | None = None
    """Rows of `item`, `published`, `listed` and `retired`. A null time is unknown or never came."""
    catalogue_is_whole: bool = False
    """Whether the catalogue also lists the items that the log never shows."""
    topics: pl.DataFrame | None = None
    """Rows of `item` and `topic`, for the items whose topic is known."""
    no_repeat_items: int | None = None
    """The platform's no-repeat window, if the log comes from a run."""
    item_headings: list[str] = field(default_factory=list)

    def anonymise(self, rows: pl.Expr) -> None:
        """Mark these rows as anonymous, and give each of their visits a user of its own."""
        visit = next(role for role in ("request", "time", "row") if self.has(role))
        stand_in = pl.col(visit).hash(seed=1).reinterpret(signed=True)
        self.frame = self.frame.with_columns(
            user=pl.when(rows).then(stand_in).otherwise("user"),
            anonymous=rows | pl.col("anonymous") if self.has("anonymous") else rows,
        )

    def check_mapping(self, *others: LogTable) -> None:
        """Refuse a `--column` name that is in neither the log, its catalogue nor the `others`."""
        headings = self.headings + self.item_headings + [h for t in others for h in t.headings]
        for role, name in self.hints.columns.items():
            if name and normalised(name) not in map(normalised, headings):
                hint = suggest(name, dict.fromkeys(filter(None, headings)))
                raise InputError(f"--column {role}={name}: no column has that name. {hint}")


def read_log(
    choice: LogChoice,
    required: Sequence[str] = (),
    *,
    any_run: bool = False,
    with_topics: bool = False,
) -> ClickLog:
    """Read and check a log, which must have clicks and the `required` roles.

    With `any_run`, a file of several runs gives its most useful one instead of asking which.
    """
    path = choice.path
    if (path / "scenario.toml").is_file():
        path /= "log.parquet"
        if (choice.path / "logs").is_dir():
            raise InputError(f"{choice.path} has a log for each run. Name one that runs.csv lists.")
        if not path.exists():
            raise InputError(f"{choice.path} has no log.parquet. Run the scenario with --log.")
    run, notes = _choose_run(path, choice, any_run=any_run)
    optional = [role for role in (*_OPTIONAL_ROLES, *_LIFE_ROLES, "weight") if role not in required]
    topic = ["topic"] if with_topics else []
    hints = replace(choice.hints, roles=_MAY_BE_MISSING)
    table = read_table(path, ["clicks", *required], optional + topic, hints, run)
    log = ClickLog(table.path, table.frame, table.headings, choice.hints, notes + table.notes)
    _drop_missing_items(log)
    _anonymise_missing_users(log)
    _check_counts(log)
    _check_propensities(log)

    items = choice.items
    if run and log.has("request", "item"):
        log.no_repeat_items = _no_repeat_items(path.with_name("scenario.toml"))
        beside = path.with_suffix(".items.parquet"), path.with_name("items.parquet")
        items = items or next(filter(Path.is_file, beside), None)
    if items:
        log.require("item", " to match with --items")
        hints = replace(choice.hints if choice.items else Hints(), roles=_TOPIC_MAY_BE_MISSING)
        listing = read_table(items, ["item", "published"], [*_LIFE_ROLES[1:], *topic], hints, run)
        log.notes += listing.notes
        log.item_headings = listing.headings
        _attach_catalogue(log, listing)
        log.catalogue_is_whole = True
        _attach_topics(log, listing)
    elif log.has("item", "published"):
        _attach_catalogue(log, log)
    if log.topics is None:
        _attach_topics(log, log)
    if log.catalogue is not None:
        log.frame = log.frame.drop(_LIFE_ROLES, strict=False)
    return log


def has_histories(log: ClickLog) -> bool:
    """Return whether the log tells which items each user was shown, and in what order."""
    one_per_row = not log.has("impressions")
    return one_per_row and log.has("user", "item") and (log.has("time") or log.has("request"))


def histories(frame: pl.DataFrame) -> pl.DataFrame:
    """Return `row`, `user` and `item`, with two counts along each user's impressions.

    `turn` is the number of impressions before this one, and `start` the number before its request.
    With a window of n, the item of turn t is barred while t < start <= t + n.
    """
    request = "request" if "request" in frame.columns else "time"
    order = ["user", "time", "row"] if "time" in frame.columns else ["user", "row"]
    ordered = frame.select(*dict.fromkeys([*order, request, "item"])).sort(order)
    index = pl.int_range(pl.len(), dtype=pl.Int32)

    def opening(*columns: str) -> pl.Expr:
        changed = pl.any_horizontal(pl.col(columns).ne_missing(pl.col(columns).shift()))
        return pl.when(changed).then(index).forward_fill()

    first = opening("user")
    return ordered.select(
        "row", "user", "item", turn=index - first, start=opening("user", request) - first
    )


def repeat_window(frame: pl.DataFrame) -> int | None:
    """Return how many of a user's last items are hardly ever repeated, or None if it is unclear."""
    every = -(-len(frame) // _MOST_HISTORY_ROWS)
    seen = histories(frame.filter(pl.col("user").hash() % every == 0))
    # Sorted so, a repeat follows its last showing. Grouping by the pair is many times slower.
    by_item = seen.sort(pl.col("item").to_physical(), maintain_order=True)
    is_repeat = pl.all_horizontal(pl.col(id_) == pl.col(id_).shift() for id_ in ("user", "item"))
    between = pl.col("start") - pl.col("turn").shift() - 1
    gaps = by_item.select(between.filter(is_repeat, between >= 0).sort()).to_series().to_numpy()
    starts = np.sort(seen["start"].to_numpy()).astype(float)
    # Each window that is tried has so many repeats within it. The last has no repeat beyond it.
    exceptions = np.arange(min(int(_MOST_EXCEPTIONS * len(seen)) + 1, len(gaps)) + 1)
    windows = np.append(gaps, starts[-1])[exceptions]
    shorter = np.searchsorted(starts, windows)
    barred = np.append(0, starts.cumsum())[shorter] + windows * (len(starts) - shorter)
    by_chance = barred * float(((seen["item"].unique_counts() / len(seen)) ** 2).sum())
    # A stray repeat is excused only by a conclusive number of others that chance would have made.
    best = int(np.argmax(by_chance - CONCLUSIVE_COUNT * exceptions))
    if by_chance[best] >= CONCLUSIVE_COUNT:
        return int(windows[best])
    return 0 if len(gaps) else None


def _choose_run(
    path: Path, choice: LogChoice, *, any_run: bool
) -> tuple[LoggedRun | None, list[str]]:
    """Return the run to read, or None if the file is not from a run, and any note on the choice."""
    runs = list_runs(path, choice.hints)
    if not runs and choice.policy is None and choice.seed is None:
        return None, []
    if not runs:
        raise InputError(f"--policy and --seed need columns of those names, and {path} lacks them.")
    matching = [
        run
        for run in runs
        if choice.policy in (None, run.policy) and choice.seed in (None, run.seed)
    ]
    if not matching:
        raise InputError(f"{path} has no such run. {_how_to_choose(list(runs))}")
    wanted = Propensities.OF_RANDOM_SLATES if any_run else max(runs[run] for run in matching)
    useful = [run for run in matching if runs[run] == wanted] or matching
    if len(useful) > 1 and not any_run and runs[useful[0]]:
        raise InputError(
            f"{path} holds {len(useful)} runs with propensities. {_how_to_choose(useful)}"
        )
    run = useful[0]
    note = f"Read policy {run.policy}, seed {run.seed}, of {len(runs)} runs (--policy, --seed)."
    return run, [note] if len(matching) > 1 else []


def _how_to_choose(runs: list[LoggedRun]) -> str:
    policies = ", ".join(dict.fromkeys(run.policy for run in runs))
    seeds = [run.seed for run in runs]
    return f"Choose with --policy ({policies}) and --seed ({min(seeds)} to {max(seeds)})."


def _drop_missing_items(log: ClickLog) -> None:
    if not log.has("item") or not len(missing := log.frame.filter(pl.col("item").is_null())):
        return
    if len(missing) == len(log.frame):
        log.refuse(missing, "the item has no value.")
    log.warnings.append(
        f"Rows whose item has no value are left out: {len(missing):,} of {len(log.frame):,}, with "
        f"{missing['clicks'].sum():,.0f} clicks, from row {missing['row'][0]} on."
    )
    log.frame = log.frame.drop_nulls("item")


def _anonymise_missing_users(log: ClickLog) -> None:
    """Keep the impressions of rows without a user, but not as those of one very keen user."""
    if not log.has("user") or not (missing := log.frame["user"].null_count()):
        return
    if missing == len(log.frame):
        log.notes.append("No row names a user, so that column is left out.")
        log.frame = log.frame.drop("user")
        return
    is_missing = pl.col("user").is_null()
    log.warnings.append(
        f"Rows whose user has no value: {missing:,} of {len(log.frame):,}, from row "
        f"{log.frame.filter(is_missing)['row'][0]} on. They count as impressions, but what is said "
        "of users rests on the other rows."
    )
    log.anonymise(is_missing)


def _check_counts(log: ClickLog) -> None:
    """Refuse counts that are impossible, or that suggest a misread column or a row of totals."""
    frame, clicks = log.frame, pl.col("clicks")
    if not log.has("impressions"):
        log.refuse(
            frame.filter(clicks > 1),
            "{clicks:,.0f} clicks on one impression. If each row counts many impressions, name "
            "their column with --column impressions=NAME.",
        )
        return
    log.refuse(
        frame.filter(clicks > pl.col("impressions")),
        "{clicks:,.0f} clicks exceed its {impressions:,.0f} impressions. Mend the row, or check "
        "that the two columns are not swapped.",
    )
    shown = pl.col("impressions")
    pairs = (shown * (shown - 1)).sum() / 2 * (clicks.sum() / shown.sum()) ** 2
    if frame.select((clicks.max() == 1) & (pairs > CONCLUSIVE_COUNT)).item():
        log.refuse(
            frame.filter(shown > 1).head(1),
            "it counts {impressions:,.0f} impressions, yet no row has more than one click. If each "
            "row is one impression, add --column impressions=",
        )
    if len(frame) > 4:
        is_half = pl.col("clicks", "impressions") * 2 == pl.col("clicks", "impressions").sum()
        log.refuse(
            frame.filter(pl.all_horizontal(is_half), clicks > 0),
            "its counts are the sum of all other rows. If it is a total, delete it.",
        )


def _check_propensities(log: ClickLog) -> None:
    if log.has("propensity"):
        log.refuse(
            log.frame.filter(~pl.col("propensity").is_between(0, 1, closed="right")),
            "the propensity {propensity:g} is outside (0, 1]. It is the chance that the logging "
            "policy put this item in this position.",
        )


def _attach_catalogue(log: ClickLog, listing: LogTable) -> None:
    """Set the log's catalogue from the listing, refusing one that contradicts itself or the log."""
    unknown = pl.lit(None, pl.Float64)
    dates = listing.frame.select(
        "row",
        "item",
        "published",
        listed="listed" if listing.has("listed") else "published",
        retired="retired" if listing.has("retired") else unknown,
    ).unique(["item", *_LIFE_ROLES], keep="first", maintain_order=True)
    listing.refuse(
        dates.filter(~pl.col("item").is_first_distinct()),
        "item {item} has other dates in an earlier row.",
    )
    log.catalogue = dates.drop("row")
    times = ["time"] if log.has("time") else []
    shown = log.frame.group_by("item").agg(pl.col("row", *times).sort_by(*times, "row").first())
    log.refuse(
        shown.join(log.catalogue, "item", "anti"),
        "item {item} is not in {path}.",
        path=listing.path,
    )
    if times:
        early = pl.col("published") - pl.col("time")
        log.refuse(
            shown.join(log.catalogue, "item")
            .filter(early > _CLOCK_SLACK_DAYS)
            .with_columns(days=early),
            "item {item} is shown {days:,.1f} days before it is published. Both times must count "
            "from the same day.",
        )


def _attach_topics(log: ClickLog, listing: LogTable) -> None:
    """Set the log's topics from the listing, if it has several. An item keeps its first one."""
    if listing.has("item", "topic"):
        topics = listing.frame.select("item", "topic").drop_nulls()
        topics = topics.unique("item", keep="first", maintain_order=True)
        log.topics = topics if topics["topic"].n_unique() > 1 else None


def _no_repeat_items(scenario: Path) -> int | None:
    """Return the no-repeat window in a run's saved scenario, or None without that file."""
    if not scenario.is_file():
        return None
    try:
        feed = tomllib.loads(scenario.read_text("utf-8")).get("feed", {})
        return int(feed.get("no_repeat_items", 0))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{scenario} is not as the run left it: {error}.") from None
