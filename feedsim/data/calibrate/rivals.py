"""The policies of the written scenario: the baseline, and what one would try on top of it."""

from feedsim.api.simulation import PolicySettings
from feedsim.data.calibrate.candidates import Policy

CURRENT = "current"
CLICKS_TO_GRADUATE = 5


def rivals(baseline: Policy, mean_ctr: float, half_life: float | None) -> dict[str, Policy]:
    """All but `greedy` change one thing in the baseline, so that a gain is that change's own."""
    traffic = {key: baseline[key] for key in baseline.keys() & {"random_traffic"}}
    if baseline["kind"] == "random":
        baseline = {"kind": "greedy"}
    # A new way of exploring takes the old one's place.
    exploiting = {key: value for key, value in baseline.items() if key not in ("epsilon", "pool")}
    if baseline["kind"] in ("epsilon_greedy", "thompson"):
        exploiting["kind"] = "greedy"
    # Another ranker takes none of this one's own settings, and Thompson sampling needs a prior.
    shared = {
        k: v for k, v in exploiting.items() if k in PolicySettings.model_fields and v != "none"
    }
    graduate_at = int(float(f"{CLICKS_TO_GRADUATE / mean_ctr:.1g}"))
    policies = {"greedy": {"kind": "greedy"} | traffic}
    if half_life:
        policies["freshness"] = baseline | {"freshness_days": half_life}
    pool = {"kind": "explore", "share": 0.1, "graduate_at": graduate_at}
    return policies | {
        "pool": exploiting | {"pool": pool},
        "thompson": {"kind": "thompson"} | shared,
    }


def line_up(baseline: Policy, mean_ctr: float, half_life: float | None) -> dict[str, Policy]:
    """The baseline comes first. If it is one of the usual rivals, it keeps that one's name."""
    others = rivals(baseline, mean_ctr, half_life)
    name = next((name for name, policy in others.items() if policy == baseline), CURRENT)
    return {name: baseline} | others
