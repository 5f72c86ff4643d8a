"""The items' CTRs, position bias and ageing, as far as the fit supports them."""

import numpy as np
from scipy.special import expit, gammaincinv

from feedsim.data.calibrate import click_checks
from feedsim.data.calibrate.likelihood import BIAS, DECAY, MEAN, ClickFit
from feedsim.data.calibrate.result import Findings
from feedsim.data.calibrate.samples import ENOUGH_CLICKS, Doubt, SampleFit
from feedsim.data.calibrate.scaling import DAYS

CTR, SPREAD = "items.ctr.mean", "items.ctr.spread"
POSITION, HALF_LIFE = "feed.position_bias", "items.half_life_days"
TYPICAL_MEAN, TYPICAL_SPREAD, TYPICAL_BIAS, TYPICAL_HALF_LIFE = 0.05, 0.6, 0.6, 7
SPREADS = (0.3, 1.0)
# An effect whose interval holds 0 counts as measured only if it cannot be stronger than this.
NEGLIGIBLE_BIAS, NEGLIGIBLE_HALF_LIFE = 0.15, 3 * DAYS


def report_appeal(attempt: SampleFit, overruled: SampleFit | None, found: Findings) -> None:
    fit = attempt.kept
    if attempt.thinned > 1:
        found.notes.append(
            f"The click model is fitted to a random 1 in {attempt.thinned:,} of the items."
        )
    if overruled:
        found.notes.append(
            f"Only the {attempt.sample.name} rows are fitted, since the logging policy can bias "
            f"the rest. Fitting {overruled.sample.name} gives a mean CTR of "
            f"{overruled.kept.mean:.2%}."
        )
    _report_mean(attempt, found)
    _report_spread(fit, found, warn=not attempt.doubt)
    _report_position(fit, attempt.tried, found)
    _report_ageing(fit, attempt.tried, found)
    if fit.counts.item_clicks.sum() >= ENOUGH_CLICKS:
        found.panels[:0] = click_checks.compare(fit, found)
    if attempt.doubt:
        _withdraw(fit, attempt.doubt, found)
    elif not attempt.sample.is_random:
        found.notes.append(
            "Nothing shows that these items were served at random. The fit allows for a ranker "
            "that went by the clicks in the log, but not for what it or an editor knew beforehand."
        )


def _evidence(fit: ClickFit) -> str:
    clicks = fit.counts.item_clicks
    return f"{int(clicks.sum()):,} clicks on {len(clicks):,} items"


def _report_mean(attempt: SampleFit, found: Findings) -> None:
    fit = attempt.kept
    if (clicks := fit.counts.item_clicks.sum()) < ENOUGH_CLICKS:
        # Even so few clicks rule most rates out: keep to their 95% Poisson interval.
        rates = gammaincinv(clicks + 0.5, [0.025, 0.975]) / fit.counts.impressions.sum()
        low, high = np.clip(rates, 1e-6, 0.9).tolist()
        nearest = min(max(TYPICAL_MEAN, low), high)
        found.assume(CTR, nearest, f"too sparse: {_evidence(fit)}", (low, high))
        return
    # An effect that was left out may still be there.
    ends = expit([*fit.interval(MEAN), *attempt.tried.interval(MEAN)])
    found.fit(CTR, fit.mean, f"{attempt.sample.name}: {_evidence(fit)}", (ends.min(), ends.max()))


def _report_spread(fit: ClickFit, found: Findings, *, warn: bool) -> None:
    low, high = fit.spread_interval
    has_clicks = fit.counts.item_clicks.sum() >= ENOUGH_CLICKS
    if has_clicks and ((low >= fit.spread / 2 and high <= fit.spread * 2) or high - low <= 0.2):
        found.fit(SPREAD, fit.spread, "Beta-binomial likelihood", (low, high))
        return
    mean = found.number(CTR)
    typical = min(TYPICAL_SPREAD, ((1 - mean) / mean) ** 0.5 / 2)
    others = list(SPREADS)
    if has_clicks:
        typical, *others = np.clip([typical, *others], low, high).tolist()
    found.assume(SPREAD, typical, "too sparse; public feeds have 0.5 to 0.7", others)
    what = "spread is" if has_clicks else "mean CTR and its spread are"
    allowed = f" (any spread from {low:.2f} to {high:.2f} fits)" * bool(has_clicks)
    if warn:
        found.warnings.append(
            f"The log is too sparse: {_evidence(fit)} are too few to tell how much the items "
            f"differ{allowed}. The {what} assumed, and the worth of exploring depends on it."
        )


def _report_position(fit: ClickFit, tried: ClickFit, found: Findings) -> None:
    low, high = (fit if fit.errors[BIAS] else tried).interval(BIAS)
    bias = float(fit.parameters[BIAS])
    if not tried.errors[BIAS]:
        found.assume(POSITION, 0, "the log has no positions to compare", [TYPICAL_BIAS])
    elif low > 0:
        found.fit(POSITION, bias, "position k gets k^-bias", (low, high))
    elif tried.is_negative(BIAS):
        found.assume(POSITION, 0, "lower positions do better", [TYPICAL_BIAS])
        found.warnings.append("Lower positions get more clicks. Is position 1 the top?")
    elif high < NEGLIGIBLE_BIAS:
        found.fit(POSITION, bias, "no clear effect of position", (0, high))
    else:
        why = f"too few clicks: anything up to {min(high, 3):.2f} fits"
        found.assume(POSITION, bias, why, [0, min(high, 3)])


def _report_ageing(fit: ClickFit, tried: ClickFit, found: Findings) -> None:
    if not tried.errors[DECAY]:
        why = "the log does not follow items over time"
        found.assume(HALF_LIFE, None, why, [TYPICAL_HALF_LIFE])
        return
    low, high = (fit if fit.errors[DECAY] else tried).interval(DECAY)
    age, decay = fit.counts.mean_age, float(fit.parameters[DECAY])
    half_life, shortest = age / decay if decay else None, age / high
    if low > 0:
        found.fit(HALF_LIFE, half_life, "CTR against age, within items", (shortest, age / low))
    elif tried.is_negative(DECAY):
        why = "items gain appeal with age, which the simulator cannot show"
        found.assume(HALF_LIFE, None, why, [TYPICAL_HALF_LIFE])
    elif shortest > NEGLIGIBLE_HALF_LIFE:
        found.fit(HALF_LIFE, None, f"no ageing shows: any half-life is above {shortest:,.0f} days")
    else:
        why = f"too little to go on: any half-life above {shortest:,.3g} days fits"
        if half_life is None and shortest < DAYS and found.number("items.per_day"):
            # A freshness ranker shows no old items. That is no reason to say that none age.
            half_life = max(2 * shortest, TYPICAL_HALF_LIFE)
        found.assume(HALF_LIFE, half_life, why, [shortest, None])


def _withdraw(fit: ClickFit, doubt: Doubt, found: Findings) -> None:
    """A ranker's knowledge raises the mean and the position bias, and hides spread and ageing."""
    mean, spread = fit.mean, found.number(SPREAD)
    bias, half_life = found.number(POSITION), found.values[HALF_LIFE].value
    why = f"{doubt.why}; its rows give"
    found.assume(
        CTR, mean / 2 if doubt.is_proven else mean, f"{why} {mean:.3g}", [mean / 4, mean / 2, mean]
    )
    assumed = max(spread, TYPICAL_SPREAD) if doubt.is_proven else spread
    others = [TYPICAL_SPREAD, max(SPREADS[1], 1.5 * spread)]
    found.assume(SPREAD, assumed, f"{why} {fit.spread:.3g}", others)
    if fit.errors[BIAS] and not doubt.spares_slopes:
        found.assume(POSITION, bias, doubt.why, [bias / 2])
    if np.ptp(fit.counts.age) and not doubt.spares_slopes:
        # A personalised ranker matches an item better as it ages, which can hide all ageing.
        usual = min(half_life or TYPICAL_HALF_LIFE, TYPICAL_HALF_LIFE)
        longest = [None] if None in found.values[HALF_LIFE].others else []
        found.assume(HALF_LIFE, half_life, doubt.why, [*longest, usual, usual / 3])
    outcome = "so the CTRs are assumed, and the scenario's sweep varies them."
    if doubt.blames_logger:
        outcome = (
            f"so its mean CTR of {mean:.1%} may be severalfold too high. The CTRs are assumed, and "
            "the scenario's sweep varies them. A few per cent of traffic drawn from the whole "
            "catalogue at random, logged with propensities, would settle it."
        )
    found.warnings.append(f"This log cannot show the items' true CTRs. {doubt.evidence}, {outcome}")
