"""Fitting the items' CTRs, position bias and ageing, as far as the log can show them.

The likelihood is fitted to the rows that the logging policy biases least. It holds where that
policy reacted to the clicks in the log. Where the policy knew more, such as users' tastes, earlier
clicks or what an item is about, the settings are marked as assumed.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import betainc, expit, gammaincinv

from feedsim.api.arrays import Floats, Ints
from feedsim.data.calibrate.likelihood import BIAS, DECAY, MEAN, ClickFit, Counts, fit_clicks
from feedsim.data.calibrate.logging_policy import LoggingPolicy, knew_beforehand
from feedsim.data.calibrate.result import NEARLY_ALL_RANDOM, Findings, Panel
from feedsim.data.calibrate.scenario_file import DAYS

_CTR, _SPREAD = "items.ctr.mean", "items.ctr.spread"
_POSITION, _HALF_LIFE = "feed.position_bias", "items.half_life_days"
_TYPICAL_MEAN, _TYPICAL_SPREAD, _TYPICAL_BIAS, _TYPICAL_HALF_LIFE = 0.05, 0.6, 0.6, 7
_OTHER_SPREADS = (0.3, 1.0)
_NEGLIGIBLE_BIAS, _NEGLIGIBLE_HALF_LIFE = 0.15, 3 * DAYS
"""An effect whose interval holds 0 counts as measured only if it cannot be stronger than this."""
_ENOUGH_ITEMS, _ENOUGH_CLICKS = 30, 10
_MOST_ITEMS, _MOST_ROWS = 100_000, 4_000_000
_SHOWN_ENOUGH = 0.8
"""A log that shows under this share of the items may have left out the worst."""
_DRAWN_ITEMS, _AGE_GROUPS = 200_000, 12


@dataclass(frozen=True)
class Sample:
    """A choice of the log's rows to fit the click model to."""

    rows: pl.Expr
    name: str
    tolerance: float
    """No further sample is tried once the spread's interval is under this share of the spread."""
    is_random: bool = False
    is_new: bool = False
    """Whether the log holds all the clicks that its items ever had."""
    shown: float = 1.0
    """The share of the items of this kind that the log shows at all."""


class Doubt(NamedTuple):
    """A reason why a fit may be no more than an upper bound on the true CTRs."""

    why: str
    evidence: str
    is_proven: bool = False
    spares_slopes: bool = False
    """Whether position bias and ageing still hold, since they are measured within items."""
    blames_logger: bool = True


@dataclass(frozen=True)
class SampleFit:
    """The click model as fitted to one sample."""

    sample: Sample
    kept: ClickFit
    """The fit with only the effects that the data shows."""
    tried: ClickFit
    """The fit with every effect that the columns allow."""
    thinned: int
    """One in this many items is fitted."""
    doubt: Doubt | None


def fit_click_model(
    frame: pl.DataFrame, lifespans: pl.DataFrame | None, logger: LoggingPolicy, findings: Findings
) -> None:
    """Record the CTRs' mean and spread, the position bias and the half-life, with their charts."""
    attempt, overruled = _choose_fit(frame, lifespans, logger)
    fit = attempt.kept
    if attempt.thinned > 1:
        findings.notes.append(
            f"The click model is fitted to a random 1 in {attempt.thinned:,} of the items."
        )
    if overruled:
        findings.notes.append(
            f"Only the {attempt.sample.name} rows are fitted, since the logging policy can bias "
            f"the rest. Fitting {overruled.sample.name} gives a mean CTR of "
            f"{overruled.kept.mean:.2%}."
        )
    _record_mean(attempt, findings)
    _record_spread(fit, findings, warn=not attempt.doubt)
    _record_position(fit, attempt.tried, findings)
    _record_ageing(fit, attempt.tried, findings)
    if fit.counts.item_clicks.sum() >= _ENOUGH_CLICKS:
        panels = _panels(fit, findings)
        if attempt.doubt:  # The rows then show the ranker's choices as much as the world.
            panels = [replace(panel, title=f"{panel.title}, as served") for panel in panels[1:]]
        findings.panels[:0] = panels
    if attempt.doubt:
        _mark_as_assumed(fit, attempt.doubt, findings)
    elif not attempt.sample.is_random:
        findings.notes.append(
            "Nothing shows that these items were served at random. The fit allows for a ranker "
            "that went by the clicks in the log, but not for what it or an editor knew beforehand."
        )


def _choose_fit(
    frame: pl.DataFrame, lifespans: pl.DataFrame | None, logger: LoggingPolicy
) -> tuple[SampleFit, SampleFit | None]:
    """Return the first sound fit that is precise enough, and any later fit that it overruled."""
    chosen = None
    for sample in _samples(frame, lifespans):
        attempt = _fit_sample(frame, lifespans, sample, logger)
        if chosen and not chosen.doubt and (attempt.doubt or _contradicts(chosen, attempt)):
            return chosen, attempt
        chosen = attempt
        low, high = attempt.kept.spread_interval
        if high - low < max(0.15, sample.tolerance * attempt.kept.spread):
            break
    assert chosen
    return chosen, None


def _contradicts(first: SampleFit, later: SampleFit) -> bool:
    """Return whether a ranker's rows give a clearly different mean CTR from random traffic's."""
    gap = first.tried.parameters[MEAN] - later.tried.parameters[MEAN]
    error = math.hypot(first.tried.errors[MEAN], later.tried.errors[MEAN])
    return first.sample.is_random and not later.sample.is_random and abs(gap) > 3 * error


def _samples(frame: pl.DataFrame, lifespans: pl.DataFrame | None) -> Iterator[Sample]:
    """Yield the samples to try, from the one that the logging policy biases least to all rows."""

    def items(flag: str) -> pl.Expr | None:
        if lifespans is None or len(chosen := lifespans.filter(flag, "shown")) < _ENOUGH_ITEMS:
            return None
        return pl.col("item").is_in(chosen["item"].implode())

    def share(flag: str, among: pl.Expr) -> float:
        return 1.0 if lifespans is None else float(lifespans.filter(among)[flag].to_numpy().mean())

    def has_clicks(rows: pl.Expr) -> bool:
        return bool(frame.select(pl.col("clicks").filter(rows).sum()).item() >= _ENOUGH_CLICKS)

    random, everything = pl.col("random"), pl.lit(value=True)
    all_random = frame.select(random.mean()).item() >= NEARLY_ALL_RANDOM
    new, dated = None if all_random else items("new"), items("dated")
    if has_clicks(rows := random if dated is None else random & dated):
        yield Sample(rows, "random traffic", 0.6 if new is None else 0.25, is_random=True)
    if new is not None and has_clicks(new):
        are_new = share("dated", pl.col("new")) == 1
        yield Sample(new, "new items", 0.6, is_new=are_new, shown=share("shown", pl.col("new")))
    yield Sample(everything, "all rows", math.inf, all_random, shown=share("shown", everything))


def _sample_rows(
    frame: pl.DataFrame, lifespans: pl.DataFrame | None, sample: Sample
) -> tuple[pl.DataFrame, int]:
    """Return the sample's rows with their item's `age`, and n if only one item in n was kept."""
    item = pl.col("item")
    rows, items = frame.select(
        rows=item.filter(sample.rows).len(),
        items=item.filter(sample.rows).to_physical().sort().n_unique(),
    ).row(0)
    every = max(-(-items // _MOST_ITEMS), min(-(-rows // _MOST_ROWS), items // 1_000), 1)
    kept = frame.lazy().filter(sample.rows)
    if every > 1:
        kept = kept.filter(item.cast(pl.String).hash() % every == 0)
    age = pl.lit(0.0)
    if lifespans is not None:
        kept = kept.join(lifespans.lazy().select("item", "born"), "item", maintain_order="left")
        age = (pl.col("time") - pl.col("born")).clip(0)
    return kept.with_columns(age=age).collect(), every


def _fit_sample(
    frame: pl.DataFrame, lifespans: pl.DataFrame | None, sample: Sample, logger: LoggingPolicy
) -> SampleFit:
    """Fit the model to one sample, and look for a reason to doubt the fit."""
    rows, thinned = _sample_rows(frame, lifespans, sample)
    counts = Counts(rows)
    varied = [(BIAS, counts.position), (DECAY, counts.age)]
    terms = [term for term, values in varied if np.ptp(values) > 0]
    tried = fit_clicks(counts, terms)
    showing = [term for term in terms if tried.parameters[term] > tried.errors[term]]
    kept = tried if showing == terms else fit_clicks(counts, showing)
    if counts.item_clicks.sum() < _ENOUGH_CLICKS:
        return SampleFit(sample, kept, tried, thinned, None)

    doubt = _selection_bias(sample, kept, logger)
    if not doubt and not (kept.is_peak and tried.is_peak):
        evidence = "Its likelihood has no peak within the simulator's bounds"
        doubt = Doubt("the click model does not fit", evidence, blames_logger=False)
    if not doubt and sample.is_new and logger.has_order and knew_beforehand(rows, kept, frame):
        evidence = "Its ranker favoured the better items before their clicks could tell them apart"
        doubt = Doubt("the ranker knew the items beforehand", evidence, spares_slopes=True)
    return SampleFit(sample, kept, tried, thinned, doubt)


def _selection_bias(sample: Sample, fit: ClickFit, logger: LoggingPolicy) -> Doubt | None:
    """Return a doubt if the way in which the items were chosen may have raised their CTRs."""
    if sample.is_random:
        return None
    shortlist = f"The propensities are a shortlist's: {logger.shortlist}"
    if logger.is_personalised:
        evidence = "The logging policy showed users what they like"
        if logger.shortlist:
            evidence += f". {shortlist}"
        return Doubt("the log is personalised", evidence, is_proven=True)
    same_for_all = logger.is_personalised is False
    if logger.shortlist and not (same_for_all and sample.is_new):
        return Doubt("the log draws on a shortlist", shortlist, spares_slopes=same_for_all)
    if sample.shown < _SHOWN_ENOUGH:
        kind = "new items" if sample.is_new else "items"
        evidence = f"It shows only {sample.shown:.0%} of the {kind}, and the rest may be worse"
        return Doubt(f"many {kind} are never shown", evidence, spares_slopes=same_for_all)
    if not logger.is_ranked and not _exposure_follows_ctr(fit):
        return None
    if not sample.is_new:
        evidence = "A ranker chose its items, perhaps by clicks that came before the log"
        return Doubt("a ranker chose the items", evidence, spares_slopes=same_for_all)
    if not same_for_all:
        evidence = "Without returning users, it cannot show whether its ranker is personalised"
        return Doubt("the log may be personalised", evidence)
    return None


def _exposure_follows_ctr(fit: ClickFit) -> bool:
    """Return whether the items with higher CTRs clearly got more impressions."""
    (a, b), exposed = fit.beta, fit.exposure
    surplus = (fit.counts.item_clicks - fit.mean * exposed) / (a + b + exposed)
    shown = np.log(fit.counts.impressions.sum(axis=1))
    terms = (surplus - surplus.mean()) * (shown - shown.mean())
    noise = max(3 * np.sqrt(terms @ terms), 0.1 * len(terms) * surplus.std() * shown.std())
    return bool(shown.std() > 0.1 and terms.sum() > noise)


def _evidence(fit: ClickFit) -> str:
    clicks = fit.counts.item_clicks
    return f"{int(clicks.sum()):,} clicks on {len(clicks):,} items"


def _record_mean(attempt: SampleFit, findings: Findings) -> None:
    fit = attempt.kept
    if (clicks := fit.counts.item_clicks.sum()) < _ENOUGH_CLICKS:
        # Even so few clicks rule most rates out: keep to their 95% Poisson interval.
        rates = gammaincinv(clicks + 0.5, [0.025, 0.975]) / fit.counts.impressions.sum()
        low, high = np.clip(rates, 1e-6, 0.9).tolist()
        nearest = min(max(_TYPICAL_MEAN, low), high)
        findings.assume(_CTR, nearest, f"too sparse: {_evidence(fit)}", (low, high))
        return
    # An effect that was left out may still be there.
    ends = expit([*fit.interval(MEAN), *attempt.tried.interval(MEAN)])
    findings.fit(
        _CTR, fit.mean, f"{attempt.sample.name}: {_evidence(fit)}", (ends.min(), ends.max())
    )


def _record_spread(fit: ClickFit, findings: Findings, *, warn: bool) -> None:
    low, high = fit.spread_interval
    has_clicks = fit.counts.item_clicks.sum() >= _ENOUGH_CLICKS
    if has_clicks and ((low >= fit.spread / 2 and high <= fit.spread * 2) or high - low <= 0.2):
        findings.fit(_SPREAD, fit.spread, "Beta-binomial likelihood", (low, high))
        return
    mean = findings.number(_CTR)
    typical = min(_TYPICAL_SPREAD, ((1 - mean) / mean) ** 0.5 / 2)
    others = list(_OTHER_SPREADS)
    if has_clicks:
        typical, *others = np.clip([typical, *others], low, high).tolist()
    findings.assume(_SPREAD, typical, "too sparse; public feeds have 0.5 to 0.7", others)
    what = "spread is" if has_clicks else "mean CTR and its spread are"
    allowed = f" (any spread from {low:.2f} to {high:.2f} fits)" if has_clicks else ""
    if warn:
        findings.warnings.append(
            f"The log is too sparse: {_evidence(fit)} are too few to tell how much the items "
            f"differ{allowed}. The {what} assumed, and the worth of exploring depends on it."
        )


def _record_position(fit: ClickFit, tried: ClickFit, findings: Findings) -> None:
    low, high = (fit if fit.errors[BIAS] else tried).interval(BIAS)
    bias = float(fit.parameters[BIAS])
    if not tried.errors[BIAS]:
        findings.assume(_POSITION, 0, "the log has no positions to compare", [_TYPICAL_BIAS])
    elif low > 0:
        findings.fit(_POSITION, bias, "position k gets k^-bias", (low, high))
    elif tried.is_negative(BIAS):
        findings.assume(_POSITION, 0, "lower positions do better", [_TYPICAL_BIAS])
        findings.warnings.append("Lower positions get more clicks. Is position 1 the top?")
    elif high < _NEGLIGIBLE_BIAS:
        findings.fit(_POSITION, bias, "no clear effect of position", (0, high))
    else:
        why = f"too few clicks: anything up to {min(high, 3):.2f} fits"
        findings.assume(_POSITION, bias, why, [0, min(high, 3)])


def _record_ageing(fit: ClickFit, tried: ClickFit, findings: Findings) -> None:
    if not tried.errors[DECAY]:
        why = "the log does not follow items over time"
        findings.assume(_HALF_LIFE, None, why, [_TYPICAL_HALF_LIFE])
        return
    low, high = (fit if fit.errors[DECAY] else tried).interval(DECAY)
    age, decay = fit.counts.mean_age, float(fit.parameters[DECAY])
    half_life, shortest = age / decay if decay else None, age / high
    if low > 0:
        findings.fit(_HALF_LIFE, half_life, "CTR against age, within items", (shortest, age / low))
    elif tried.is_negative(DECAY):
        why = "items gain appeal with age, which the simulator cannot show"
        findings.assume(_HALF_LIFE, None, why, [_TYPICAL_HALF_LIFE])
    elif shortest > _NEGLIGIBLE_HALF_LIFE:
        findings.fit(
            _HALF_LIFE, None, f"no ageing shows: any half-life is above {shortest:,.0f} days"
        )
    else:
        why = f"too little to go on: any half-life above {shortest:,.3g} days fits"
        if half_life is None and shortest < DAYS and findings.number("items.per_day"):
            # A freshness ranker shows no old items. That is no reason to say that none age.
            half_life = max(2 * shortest, _TYPICAL_HALF_LIFE)
        findings.assume(_HALF_LIFE, half_life, why, [shortest, None])


def _mark_as_assumed(fit: ClickFit, doubt: Doubt, findings: Findings) -> None:
    """Replace doubtful settings with assumed ranges, and warn of it.

    A ranker's knowledge raises the mean and the position bias, and hides spread and ageing.
    """
    mean, spread = fit.mean, findings.number(_SPREAD)
    bias, half_life = findings.number(_POSITION), findings.values[_HALF_LIFE].value
    why = f"{doubt.why}; its rows give"
    # These guesses are only where the baseline's search begins.
    lower, wider = (0.7, 1.2) if doubt.is_proven else (1, 1)
    findings.assume(_CTR, lower * mean, f"{why} {mean:.3g}", [mean / 4, min(1.2 * mean, 0.95)])
    others = [min(0.6 * spread, _TYPICAL_SPREAD), max(_OTHER_SPREADS[1], 2 * spread)]
    findings.assume(_SPREAD, max(wider * spread, 0.1), f"{why} {fit.spread:.3g}", others)
    if fit.errors[BIAS] and not doubt.spares_slopes:
        findings.assume(_POSITION, bias, doubt.why, [0, min(1.3 * bias + 0.1, 3)])
    if np.ptp(fit.counts.age) and not doubt.spares_slopes:
        # A personalised ranker matches an item better as it ages, which can hide all ageing.
        usual = min(half_life or _TYPICAL_HALF_LIFE, _TYPICAL_HALF_LIFE)
        is_slow = half_life is None or None in findings.values[_HALF_LIFE].others
        longest = None if is_slow else 2.5 * findings.number(_HALF_LIFE)
        findings.assume(_HALF_LIFE, half_life, doubt.why, [longest, usual / 3])
    outcome = "so the CTRs are assumed."
    if doubt.blames_logger:
        outcome = (
            f"so its mean CTR of {mean:.1%} may be severalfold too high, and the CTRs are assumed. "
            "A few per cent of traffic drawn from the whole catalogue at random, logged with "
            "propensities, would settle it."
        )
    findings.ctr_warning = f"This log cannot show the items' true CTRs. {doubt.evidence}, {outcome}"
    findings.warnings.append(findings.ctr_warning)


def _panels(fit: ClickFit, findings: Findings) -> list[Panel]:
    """Return charts of the log's clicks beside the fitted world's, for the same impressions."""
    counts = fit.counts
    bias, decay = fit.parameters[[BIAS, DECAY]]
    panels = [_ctr_histogram(fit, findings)]
    if np.ptp(counts.position):
        groups = np.unique(counts.position, return_inverse=True)[1]
        x, real = _relative_ctr(fit, groups, counts.position, counts.factors(0, decay))
        labels = _title("Position", _POSITION, findings), "Position", "Relative CTR"
        panels.append(Panel(*labels, x, real, x**-bias))
    if np.ptp(counts.age):
        order = np.argsort(counts.age)
        younger = np.cumsum(counts.impressions.sum(axis=0)[order])
        parts = int(np.clip(counts.item_clicks.sum() / 10, 2, _AGE_GROUPS))
        groups = (younger * parts / (younger[-1] + 1)).astype(np.int64)[np.argsort(order)]
        x, real = _relative_ctr(fit, groups, counts.age, counts.factors(bias, 0))
        labels = _title("Ageing", _HALF_LIFE, findings), "Item's age (days)", "Relative CTR"
        panels.append(Panel(*labels, x, real, np.exp2(-decay * x / counts.mean_age)))
    return panels


def _title(subject: str, key: str, findings: Findings) -> str:
    return subject if findings.values[key].basis == "fitted" else f"{subject} (assumed)"


def _ctr_histogram(fit: ClickFit, findings: Findings) -> Panel:
    """Return the chart of the items' CTRs, and note if the log has more hits than a Beta allows."""
    mean, spread = findings.number(_CTR), findings.number(_SPREAD)
    strength = (1 - mean) / (mean * spread**2) - 1
    a, b = mean * strength, (1 - mean) * strength
    exposed, shown = fit.exposure, fit.counts.impressions.sum(axis=1)
    # An item that was hardly shown has a CTR of 0 in any world, which would compare nothing.
    enough = exposed >= min(3 / mean, float(np.median(exposed)) / 2)
    exposed, shown, clicks = exposed[enough], shown[enough], fit.counts.item_clicks[enough]

    rng = np.random.default_rng(0)
    drawn = rng.integers(len(shown), size=_DRAWN_ITEMS)
    chance = np.minimum(rng.beta(a, b, _DRAWN_ITEMS) * (exposed / shown)[drawn], 1)
    simulated = rng.binomial(shown[drawn].astype(np.int64), chance) / exposed[drawn]
    real = clicks / exposed
    rare = np.quantile(simulated, 0.99)
    expected = (simulated > rare).mean() * len(real)
    if (beyond := (real > rare).sum()) > 1.5 * expected + 4 * expected**0.5 + 1:
        findings.notes.append(
            f"The log has more hits than a Beta allows: {beyond:,} items have a CTR above "
            f"{rare:.1%}, against {expected:,.0f} in the fitted world. Exploring may be worth "
            "more than the scenario says."
        )
    top = max(np.quantile(real, 0.995), np.quantile(simulated, 0.99), mean) * 1.001
    edges = np.linspace(0, top, int(np.clip(np.sqrt(len(real)), 8, 40)) + 1)
    return Panel(
        "CTRs of the items" if enough.mean() > 0.9 else "CTRs of well-shown items",
        "CTR when new, in the top slot (%)",
        "Share of items (%)",
        x=50 * (edges[1:] + edges[:-1]),
        real=100 * np.histogram(real, edges)[0] / len(real),
        fitted=100 * np.histogram(simulated, edges)[0] / _DRAWN_ITEMS,
        latent=100 * np.diff(betainc(a, b, np.minimum(edges, 1))),
    )


def _relative_ctr(fit: ClickFit, groups: Ints, x: Floats, others: Floats) -> tuple[Floats, Floats]:
    """Return each group's mean `x`, and its clicks ÷ those expected from the `others` factors."""
    counts, (a, b) = fit.counts, fit.beta
    ctr = (a + counts.item_clicks) / (a + b + fit.exposure)
    expected = (counts.impressions.T @ ctr) * others
    total = np.bincount(groups, expected)
    filled = total >= min(5, total.max())
    centre, clicks = np.bincount(groups, expected * x), np.bincount(groups, counts.condition_clicks)
    return centre[filled] / total[filled], clicks[filled] / total[filled]
