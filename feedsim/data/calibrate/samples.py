"""Which rows the click model is fitted to, and whether they can show the items' true CTRs.

The fit holds where the logging policy reacted to the clicks in the log. It fails where the policy
knew more: users' tastes, earlier clicks, or what an item is about.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from feedsim.data.calibrate.click_checks import exposure
from feedsim.data.calibrate.foreknowledge import knew_beforehand
from feedsim.data.calibrate.likelihood import BIAS, DECAY, MEAN, ClickFit, Counts, fit_clicks
from feedsim.data.calibrate.serving import Serving

ENOUGH_ITEMS = 30
ENOUGH_CLICKS = 10
MOST_ITEMS, MOST_ROWS = 100_000, 4_000_000
RANDOM_ENOUGH = 0.95
SHOWN_ENOUGH = 0.8


@dataclass(frozen=True)
class Sample:
    rows: pl.Expr
    name: str
    tolerance: float
    """The widest interval of the spread, as a share of it, for which no other rows are tried."""
    is_random: bool = False
    is_new: bool = False
    """Whether the log holds all the clicks that its items ever had."""
    shown: float = 1.0
    """The share of such items that the log shows at all."""


class Doubt(NamedTuple):
    """Why a fit may be no more than an upper bound."""

    why: str
    evidence: str
    is_proven: bool = False
    spares_slopes: bool = False
    """Position bias and ageing are seen within items, so the choice of items leaves them be."""
    blames_logger: bool = True


@dataclass(frozen=True)
class SampleFit:
    sample: Sample
    kept: ClickFit
    """With only the effects that show."""
    tried: ClickFit
    """With every effect that the columns allow."""
    thinned: int
    """One in this many items is fitted."""
    doubt: Doubt | None


def choose_fit(
    frame: pl.DataFrame, lives: pl.DataFrame | None, serving: Serving, personalised: bool | None
) -> tuple[SampleFit, SampleFit | None]:
    """The first sound fit that is precise enough, and the one that it overruled, if any."""
    chosen = None
    for sample in _samples(frame, lives):
        rows, thinned = _rows(frame, lives, sample)
        kept, tried = _fit(rows)
        doubt = None
        if kept.counts.item_clicks.sum() >= ENOUGH_CLICKS:
            doubt = _bias(sample, kept, serving, personalised) or _misfit(kept, tried)
            if not doubt and sample.is_new and serving.has_order:
                doubt = _foreknowledge(rows, kept, frame)
        attempt = SampleFit(sample, kept, tried, thinned, doubt)
        if chosen and not chosen.doubt and (doubt or _contradicts(chosen, attempt)):
            return chosen, attempt
        chosen = attempt
        low, high = kept.spread_interval
        if high - low < max(0.15, sample.tolerance * kept.spread):
            break
    assert chosen
    return chosen, None


def _contradicts(first: SampleFit, later: SampleFit) -> bool:
    gap = first.tried.parameters[MEAN] - later.tried.parameters[MEAN]
    error = math.hypot(first.tried.errors[MEAN], later.tried.errors[MEAN])
    return first.sample.is_random and not later.sample.is_random and abs(gap) > 3 * error


def _samples(frame: pl.DataFrame, lives: pl.DataFrame | None) -> Iterator[Sample]:
    """Rows to fit, from those that the logging policy biases least to all of them."""

    def items(flag: str) -> pl.Expr | None:
        chosen = None if lives is None else lives.filter(flag, "shown")["item"]
        if chosen is None or len(chosen) < ENOUGH_ITEMS:
            return None
        return pl.col("item").is_in(chosen.implode())

    def share(flag: str, among: pl.Expr) -> float:
        return 1.0 if lives is None else float(lives.filter(among)[flag].to_numpy().mean())

    def has_clicks(rows: pl.Expr) -> bool:
        return bool(frame.select(pl.col("clicks").filter(rows).sum()).item() >= ENOUGH_CLICKS)

    random, everything = pl.col("random"), pl.lit(value=True)
    all_random = frame.select(random.mean()).item() >= RANDOM_ENOUGH
    new, dated = None if all_random else items("new"), items("dated")
    if has_clicks(rows := random if dated is None else random & dated):
        yield Sample(rows, "random traffic", 0.6 if new is None else 0.25, is_random=True)
    if new is not None and has_clicks(new):
        are_new = share("dated", pl.col("new")) == 1
        yield Sample(new, "new items", 0.6, is_new=are_new, shown=share("shown", pl.col("new")))
    yield Sample(everything, "all rows", math.inf, all_random, shown=share("shown", everything))


def _rows(
    frame: pl.DataFrame, lives: pl.DataFrame | None, sample: Sample
) -> tuple[pl.DataFrame, int]:
    """The sample's rows with their item's `age`, for one in so many items."""
    item = pl.col("item")
    rows, items = frame.select(
        rows=item.filter(sample.rows).len(),
        items=item.filter(sample.rows).to_physical().sort().n_unique(),
    ).row(0)
    every = max(-(-items // MOST_ITEMS), min(-(-rows // MOST_ROWS), items // 1_000), 1)
    kept = frame.lazy().filter(sample.rows)
    if every > 1:
        kept = kept.filter(item.cast(pl.String).hash() % every == 0)
    age = pl.lit(0.0)
    if lives is not None:
        kept = kept.join(lives.lazy().select("item", "born"), "item", maintain_order="left")
        age = (pl.col("time") - pl.col("born")).clip(0)
    return kept.with_columns(age=age).collect(), every


def _fit(rows: pl.DataFrame) -> tuple[ClickFit, ClickFit]:
    counts = Counts(rows)
    varied = [(BIAS, counts.position), (DECAY, counts.age)]
    terms = [term for term, values in varied if np.ptp(values) > 0]
    tried = fit_clicks(counts, terms)
    showing = [term for term in terms if tried.parameters[term] > tried.errors[term]]
    return tried if showing == terms else fit_clicks(counts, showing), tried


def _bias(
    sample: Sample, fit: ClickFit, serving: Serving, personalised: bool | None
) -> Doubt | None:
    if sample.is_random:
        return None
    shortlist = f"The propensities are a shortlist's: {serving.shortlist}"
    if personalised:
        evidence = "The logging policy showed users what they like"
        evidence += f". {shortlist}" * bool(serving.shortlist)
        return Doubt("the log is personalised", evidence, is_proven=True)
    same_for_all = personalised is False
    if serving.shortlist and not (same_for_all and sample.is_new):
        return Doubt("the log draws on a shortlist", shortlist, spares_slopes=same_for_all)
    if sample.shown < SHOWN_ENOUGH:
        kind = "new items" if sample.is_new else "items"
        evidence = f"It shows only {sample.shown:.0%} of the {kind}, and the rest may be worse"
        return Doubt(f"many {kind} are never shown", evidence, spares_slopes=same_for_all)
    if not serving.is_ranked and not _exposure_follows_ctr(fit):
        return None
    if not sample.is_new:
        evidence = "A ranker chose its items, perhaps by clicks that came before the log"
        return Doubt("a ranker chose the items", evidence, spares_slopes=same_for_all)
    if not same_for_all:
        evidence = "Without returning users, it cannot show whether its ranker is personalised"
        return Doubt("the log may be personalised", evidence)
    return None


def _misfit(*fits: ClickFit) -> Doubt | None:
    if all(fit.is_peak for fit in fits):
        return None
    evidence = "Its likelihood has no peak within the simulator's bounds"
    return Doubt("the click model does not fit", evidence, blames_logger=False)


def _foreknowledge(rows: pl.DataFrame, fit: ClickFit, frame: pl.DataFrame) -> Doubt | None:
    if not knew_beforehand(rows, fit, frame["time"].sort()):
        return None
    evidence = "Its ranker favoured the better items before their clicks could tell them apart"
    return Doubt("the ranker knew the items beforehand", evidence, spares_slopes=True)


def _exposure_follows_ctr(fit: ClickFit) -> bool:
    (a, b), exposed = fit.beta, exposure(fit)
    surplus = (fit.counts.item_clicks - fit.mean * exposed) / (a + b + exposed)
    shown = np.log(fit.counts.impressions.sum(axis=1))
    terms = (surplus - surplus.mean()) * (shown - shown.mean())
    noise = max(3 * np.sqrt(terms @ terms), 0.1 * len(terms) * surplus.std() * shown.std())
    return bool(shown.std() > 0.1 and terms.sum() > noise)
