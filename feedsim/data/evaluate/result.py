"""Offline estimates of a policy's click rate."""

from dataclasses import asdict, dataclass
from typing import Any

from feedsim.api.simulation import OfflineEstimates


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
