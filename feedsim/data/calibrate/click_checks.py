"""The log's clicks beside those that the fitted world gives for the same impressions."""

import numpy as np
from scipy.special import betainc

from feedsim.api.simulation import Floats, Ints
from feedsim.data.calibrate.likelihood import BIAS, DECAY, ClickFit
from feedsim.data.calibrate.result import Findings, Panel

DRAWN_ITEMS = 200_000
AGE_GROUPS = 12


def exposure(fit: ClickFit) -> Floats:
    """Each item's impressions, counted as so many of a brand-new item in the top slot."""
    factors = fit.counts.factors(fit.parameters[BIAS], fit.parameters[DECAY])
    return np.asarray(fit.counts.impressions @ factors)


def compare(fit: ClickFit, found: Findings) -> list[Panel]:
    counts = fit.counts
    bias, decay = fit.parameters[[BIAS, DECAY]]
    panels = [_item_ctrs(fit, found)]
    if np.ptp(counts.position):
        groups = np.unique(counts.position, return_inverse=True)[1]
        x, real = _relative_ctr(fit, groups, counts.position, counts.factors(0, decay))
        labels = _title("Position", "feed.position_bias", found), "Position", "Relative CTR"
        panels.append(Panel(*labels, x, real, x**-bias))
    if np.ptp(counts.age):
        order = np.argsort(counts.age)
        younger = np.cumsum(counts.impressions.sum(axis=0)[order])
        parts = int(np.clip(counts.item_clicks.sum() / 10, 2, AGE_GROUPS))
        groups = (younger * parts / (younger[-1] + 1)).astype(np.int64)[np.argsort(order)]
        x, real = _relative_ctr(fit, groups, counts.age, counts.factors(bias, 0))
        labels = (
            _title("Ageing", "items.half_life_days", found),
            "Item's age (days)",
            "Relative CTR",
        )
        panels.append(Panel(*labels, x, real, np.exp2(-decay * x / counts.mean_age)))
    return panels


def _title(subject: str, key: str, found: Findings) -> str:
    return subject if found.values[key].basis == "fitted" else f"{subject} (assumed)"


def _item_ctrs(fit: ClickFit, found: Findings) -> Panel:
    mean, spread = found.number("items.ctr.mean"), found.number("items.ctr.spread")
    strength = (1 - mean) / (mean * spread**2) - 1
    a, b = mean * strength, (1 - mean) * strength
    exposed, shown = exposure(fit), fit.counts.impressions.sum(axis=1)
    # An item that was hardly shown has a CTR of 0 in any world, which would compare nothing.
    enough = exposed >= min(3 / mean, float(np.median(exposed)) / 2)
    exposed, shown, clicks = exposed[enough], shown[enough], fit.counts.item_clicks[enough]

    rng = np.random.default_rng(0)
    drawn = rng.integers(len(shown), size=DRAWN_ITEMS)
    chance = np.minimum(rng.beta(a, b, DRAWN_ITEMS) * (exposed / shown)[drawn], 1)
    simulated = rng.binomial(shown[drawn].astype(np.int64), chance) / exposed[drawn]
    real = clicks / exposed
    rare = np.quantile(simulated, 0.99)
    expected = (simulated > rare).mean() * len(real)
    if (beyond := (real > rare).sum()) > 1.5 * expected + 4 * expected**0.5 + 1:
        found.notes.append(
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
        fitted=100 * np.histogram(simulated, edges)[0] / DRAWN_ITEMS,
        latent=100 * np.diff(betainc(a, b, np.minimum(edges, 1))),
    )


def _relative_ctr(fit: ClickFit, groups: Ints, x: Floats, others: Floats) -> tuple[Floats, Floats]:
    """Clicks in each group of conditions, over those expected from everything but `x`."""
    counts, (a, b) = fit.counts, fit.beta
    ctr = (a + counts.item_clicks) / (a + b + exposure(fit))
    expected = (counts.impressions.T @ ctr) * others
    total = np.bincount(groups, expected)
    filled = total >= min(5, total.max())
    centre, clicks = np.bincount(groups, expected * x), np.bincount(groups, counts.condition_clicks)
    return centre[filled] / total[filled], clicks[filled] / total[filled]
