"""A checked log of impressions and clicks, with what is known of the catalogue behind it."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from feedsim.api import InputError, suggest
from feedsim.data.readers.columns import ROLES, plain
from feedsim.data.readers.reading import Hints
from feedsim.data.readers.table import LoggedRun, LogTable, Propensities, list_runs, read_table

CONTEXT = ("item", "impressions", "position", "user", "request", "time", "propensity", "source")
_MAY_BE_MISSING = {role: replace(ROLES[role], may_be_empty=True) for role in ("user", "item")}
LIFE = ("published", "listed", "retired")
# Dates without a clock, or in another zone, can put an impression this far before publication.
CLOCK_SLACK_DAYS = 1.0
# Something that chance would produce this often is not missing by chance: e^-20 is 2 in 10^9.
CONCLUSIVE_COUNT = 20


@dataclass(frozen=True)
class LogChoice:
    """Which log to read, and how."""

    path: Path
    hints: Hints = field(default_factory=Hints)
    items: Path | None = None
    policy: str | None = None
    seed: int | None = None


@dataclass
class ClickLog(LogTable):
    """Each row is one impression, unless the file has an `impressions` column.

    Rows that name no user are marked `anonymous`, and each such visit has a user of its own.
    """

    catalogue: pl.DataFrame | None = None
    """`item`, `published`, `listed`, `retired`. A null time is unknown, or never came."""
    catalogue_is_whole: bool = False
    """Whether it also lists the items that the log never shows."""
    no_repeat_items: int | None = None
    """The platform's rule, if the log comes from a run."""
    item_headings: list[str] = field(default_factory=list)

    def anonymise(self, rows: pl.Expr) -> None:
        """Mark these rows as nobody's, and give each of their visits a user of its own."""
        visit = next(role for role in ("request", "time", "row") if self.has(role))
        stand_in = pl.col(visit).hash(seed=1).reinterpret(signed=True)
        self.frame = self.frame.with_columns(
            user=pl.when(rows).then(stand_in).otherwise("user"),
            anonymous=rows | pl.col("anonymous") if self.has("anonymous") else rows,
        )

    def check_mapping(self, hints: Hints, *others: LogTable) -> None:
        """A name given with --column may belong to any of the files, but must belong to one."""
        headings = self.headings + self.item_headings + [h for t in others for h in t.headings]
        for role, name in hints.columns.items():
            if name and plain(name) not in map(plain, headings):
                hint = suggest(name, dict.fromkeys(filter(None, headings)))
                raise InputError(f"--column {role}={name}: no column has that name. {hint}")


def read_log(choice: LogChoice, required: Sequence[str] = (), *, any_run: bool = False) -> ClickLog:
    """With `any_run`, a file of several runs gives its most useful one and does not ask."""
    path = choice.path
    if (path / "scenario.toml").is_file():
        path /= "log.parquet"
        if (choice.path / "logs").is_dir():
            raise InputError(f"{choice.path} has a log for each run. Name one that runs.csv lists.")
        if not path.exists():
            raise InputError(f"{choice.path} has no log.parquet. Run the scenario with --log.")
    run, notes = _choose_run(path, choice, any_run=any_run)
    optional = [role for role in (*CONTEXT, *LIFE, "weight") if role not in required]
    hints = replace(choice.hints, roles=_MAY_BE_MISSING)
    table = read_table(path, ["clicks", *required], optional, hints, run)
    log = ClickLog(table.path, table.frame, table.headings, notes + table.notes)
    _drop_missing_items(log)
    _name_missing_users(log)
    _check_counts(log)
    _check_propensities(log)

    items = choice.items
    if run and log.has("request", "item"):
        log.no_repeat_items = _no_repeat_items(path.with_name("scenario.toml"))
        beside = path.with_suffix(".items.parquet"), path.with_name("items.parquet")
        items = items or next(filter(Path.is_file, beside), None)
    if items:
        log.require("item", " to match with --items")
        hints = choice.hints if choice.items else Hints()
        listing = read_table(items, ["item", "published"], LIFE[1:], hints, run)
        log.notes += listing.notes
        log.item_headings = listing.headings
        _attach_catalogue(log, listing)
        log.catalogue_is_whole = True
    elif log.has("item", "published"):
        _attach_catalogue(log, log)
    if log.catalogue is not None:
        log.frame = log.frame.drop(LIFE, strict=False)
    return log


def _choose_run(
    path: Path, choice: LogChoice, *, any_run: bool
) -> tuple[LoggedRun | None, list[str]]:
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
        raise InputError(f"{path} has no such run. {_choices(list(runs))}")
    wanted = Propensities.OF_RANDOM_SLATES if any_run else max(runs[run] for run in matching)
    useful = [run for run in matching if runs[run] == wanted] or matching
    if len(useful) > 1 and not any_run and runs[useful[0]]:
        raise InputError(f"{path} holds {len(useful)} runs with propensities. {_choices(useful)}")
    run = useful[0]
    note = f"Read policy {run.policy}, seed {run.seed}, of {len(runs)} runs (--policy, --seed)."
    return run, [note] if len(matching) > 1 else []


def _choices(runs: list[LoggedRun]) -> str:
    policies = ", ".join(dict.fromkeys(run.policy for run in runs))
    seeds = [run.seed for run in runs]
    return f"Choose with --policy ({policies}) and --seed ({min(seeds)} to {max(seeds)})."


def _drop_missing_items(log: ClickLog) -> None:
    if not log.has("item") or not len(missing := log.frame.filter(pl.col("item").is_null())):
        return
    if len(missing) == len(log.frame):
        log.refuse(missing, lambda _: "the item has no value.")
    log.warnings.append(
        f"Rows whose item has no value are left out: {len(missing):,} of {len(log.frame):,}, with "
        f"{missing['clicks'].sum():,.0f} clicks, from row {missing['row'][0]} on."
    )
    log.frame = log.frame.drop_nulls("item")


def _name_missing_users(log: ClickLog) -> None:
    """Their impressions still count, but must not pass for those of one very keen user."""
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
    frame, clicks = log.frame, pl.col("clicks")
    if not log.has("impressions"):
        log.refuse(
            frame.filter(clicks > 1),
            lambda row: (
                f"{row['clicks']:,.0f} clicks on one impression. If each row counts many "
                "impressions, name their column with --column impressions=NAME."
            ),
        )
        return
    log.refuse(
        frame.filter(clicks > pl.col("impressions")),
        lambda row: (
            f"{row['clicks']:,.0f} clicks exceed its {row['impressions']:,.0f} impressions. "
            "Mend the row, or check that the two columns are not swapped."
        ),
    )
    shown = pl.col("impressions")
    pairs = (shown * (shown - 1)).sum() / 2 * (clicks.sum() / shown.sum()) ** 2
    if frame.select((clicks.max() == 1) & (pairs > CONCLUSIVE_COUNT)).item():
        log.refuse(
            frame.filter(shown > 1).head(1),
            lambda row: (
                f"it counts {row['impressions']:,.0f} impressions, yet no row has more than one "
                "click. If each row is one impression, add --column impressions="
            ),
        )
    if len(frame) > 4:
        is_half = pl.col("clicks", "impressions") * 2 == pl.col("clicks", "impressions").sum()
        log.refuse(
            frame.filter(pl.all_horizontal(is_half), clicks > 0),
            lambda _: "its counts are the sum of all other rows. If it is a total, delete it.",
        )


def _check_propensities(log: ClickLog) -> None:
    if log.has("propensity"):
        log.refuse(
            log.frame.filter(~pl.col("propensity").is_between(0, 1, closed="right")),
            lambda row: (
                f"the propensity {row['propensity']:g} is outside (0, 1]. It is the chance that "
                "the logging policy put this item in this position."
            ),
        )


def _attach_catalogue(log: ClickLog, listing: LogTable) -> None:
    unknown = pl.lit(None, pl.Float64)
    lives = listing.frame.select(
        "row",
        "item",
        "published",
        listed="listed" if listing.has("listed") else "published",
        retired="retired" if listing.has("retired") else unknown,
    ).unique(["item", *LIFE], keep="first", maintain_order=True)
    listing.refuse(
        lives.filter(~pl.col("item").is_first_distinct()),
        lambda row: f"item {row['item']} has other dates in an earlier row.",
    )
    log.catalogue = lives.drop("row")
    times = ["time"] if log.has("time") else []
    shown = log.frame.group_by("item").agg(pl.col("row", *times).sort_by(*times, "row").first())
    log.refuse(
        shown.join(log.catalogue, "item", "anti"),
        lambda row: f"item {row['item']} is not in {listing.path}.",
    )
    if times:
        early = pl.col("published") - pl.col("time")
        log.refuse(
            shown.join(log.catalogue, "item").filter(early > CLOCK_SLACK_DAYS),
            lambda row: (
                f"item {row['item']} is shown {row['published'] - row['time']:,.1f} days before "
                "it is published. Both times must count from the same day."
            ),
        )


def _no_repeat_items(scenario: Path) -> int | None:
    if not scenario.is_file():
        return None
    try:
        feed = tomllib.loads(scenario.read_text("utf-8")).get("feed", {})
        return int(feed.get("no_repeat_items", 0))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{scenario} is not as the run left it: {error}.") from None
