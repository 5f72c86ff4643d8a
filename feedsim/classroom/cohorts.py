"""What has become of some items, for the two links of the loop that no metric measures."""

import numpy as np

from feedsim.api.simulation import CLICKED, RANKED, Simulation, Values

BEST_ITEMS = 50
"""They last for weeks, so their count is steady. A week's count of gems found swings by a half."""


def cohort_counts(simulation: Simulation) -> Values:
    """At midnight: of the items that ceased to be new today, those with a click; and of the live
    ones that are now truly best, those whose score has won them a first look."""
    scenario, now = simulation.scenario, simulation.day
    ledger, live = simulation.recorder.items, simulation.world.items.live
    judged = (ledger.new_until >= now - 1) & (ledger.new_until < now)
    best = live[np.argsort(-simulation.world.usual_ctr(live, now), kind="stable")[:BEST_ITEMS]]
    won = ledger.counts[best, RANKED] + ledger.history[best]
    return {
        "judged": float(judged.sum()),
        "clicked": float((ledger.counts[judged, CLICKED] > 0).sum()),
        "best": len(best),
        "ranked": float((won >= scenario.metrics.first_impressions).sum()),
    }
