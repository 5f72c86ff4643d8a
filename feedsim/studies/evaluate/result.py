"""Offline estimates of a policy's click rate."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class RateEstimate:
    """A value with its 95% interval. What the data cannot support is None."""

    mean: float | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class OfflineEstimates:
    ips: RateEstimate
    snips: RateEstimate
    impressions: int
    clicks: int
    effective_sample_size: float
    """How many of the target's own impressions would be as informative: (Σw)² / Σw²."""
    effective_clicks: float
    """The same, over the clicked impressions."""
    mean_weight: RateEstimate
    """Near 1 if the propensities are right and the log covers the target."""
    no_interval: str | None
    """Why the estimates have no intervals, if they have none."""


@dataclass(frozen=True)
class Evaluation:
    """The estimates from one log, and what their reader has to know."""

    estimates: OfflineEstimates
    logged_ctr: float
    clustered_by: str
    warnings: list[str]
    notes: list[str]

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        return {"format": 1, **fields.pop("estimates"), **fields}
