"""A world fitted to a log: its settings, where each came from, and how well it matches."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from feedsim.api.simulation import Floats
from feedsim.data.calibrate.candidates import Policy
from feedsim.data.calibrate.rivals import line_up

if TYPE_CHECKING:
    from feedsim.data.calibrate.observed import Observed

GIVEN = "given with --set"


@dataclass(frozen=True)
class Value:
    """One setting of the real feed, before any scaling."""

    value: float | None
    """None switches the mechanism off."""
    basis: Literal["fitted", "assumed"]
    why: str
    low: float | None = None
    high: float | None = None
    others: tuple[float | None, ...] = ()
    """Values that the log allows just as well, for the scenario's sweep to try."""

    @property
    def is_given(self) -> bool:
        return self.why == GIVEN


@dataclass(frozen=True)
class Panel:
    """One aspect of the data, beside what the fitted world gives for it."""

    title: str
    x_label: str
    y_label: str
    x: Floats
    real: Floats
    fitted: Floats
    latent: Floats | None = None
    """The distribution behind `fitted`, free of sampling noise."""
    logarithmic: bool = False


@dataclass
class Findings:
    values: dict[str, Value] = field(default_factory=dict)
    """By scenario key."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    panels: list[Panel] = field(default_factory=list)

    def fit(
        self, key: str, value: float | None, why: str, interval: tuple[float, float] | None = None
    ) -> None:
        self.values[key] = Value(value, "fitted", why, *(interval or ()))

    def assume(
        self, key: str, value: float | None, why: str, others: Iterable[float | None] = ()
    ) -> None:
        self.values[key] = Value(
            value, "assumed", why, others=tuple(o for o in others if o != value)
        )

    def number(self, key: str) -> float:
        return self.values[key].value or 0.0

    def fitted(self, key: str) -> float | None:
        found = self.values[key]
        return found.value if found.basis == "fitted" else None


@dataclass(frozen=True)
class Scale:
    """What the real feed is divided by. Equal factors keep the impressions per new item."""

    items: float = 1.0
    traffic: float = 1.0
    users: float = 1.0


@dataclass(frozen=True)
class Past:
    """A warm-up, and the real feed's catalogue when it begins."""

    days: int
    initial: float
    initial_age_days: float


@dataclass(frozen=True)
class Check:
    """One statistic of the log, beside the simulated baseline's."""

    log: float
    simulated: float
    low: float
    high: float
    """The log's value matches from `low` to here."""

    @property
    def matches(self) -> bool:
        return self.low <= self.log <= self.high


@dataclass(frozen=True)
class Baseline:
    """The policy that stands for the log's ranker, or comes nearest to it."""

    policy: Policy
    checks: dict[str, Check]
    unchecked: dict[str, str]
    """Why each of the other statistics is missing."""
    period: str = ""
    seeds: int = 0
    search_runs: int = 0
    search_scale: float = 1.0
    """How many times smaller than the feed the world of the search was."""
    check_scale: float = 1.0
    is_given: bool = False

    @property
    def matches(self) -> bool:
        return bool(self.checks) and all(check.matches for check in self.checks.values())


@dataclass(frozen=True)
class Calibration:
    source: str
    impressions: int
    clicks: int
    items: int
    findings: Findings
    scale: Scale
    scaled: dict[str, float | None]
    """The settings as the scenario has them."""
    swept: dict[str, list[float | None]]
    """The other values that the scenario's sweep tries."""
    observed: "Observed"
    past: Past | None = None
    baseline: Baseline | None = None
    """None while only the world is fitted."""

    @property
    def policies(self) -> dict[str, Policy]:
        """The scenario's, the baseline first."""
        baseline = self.baseline.policy if self.baseline else {"kind": "greedy"}
        mean = self.findings.number("items.ctr.mean")
        return line_up(baseline, mean, self.scaled["items.half_life_days"])

    @property
    def baseline_name(self) -> str:
        return next(iter(self.policies))

    def as_json(self) -> dict[str, Any]:
        findings = self.findings
        return {
            "format": 1,
            "impressions": self.impressions,
            "clicks": self.clicks,
            "items": self.items,
            "ctr": {part: findings.fitted(f"items.ctr.{part}") for part in ("mean", "spread")},
            "settings": {
                key: {**asdict(value), "in_scenario": self.scaled[key]}
                for key, value in findings.values.items()
            },
            "scale": asdict(self.scale),
            "warm_up_days": self.past.days if self.past else 0,
            "warnings": findings.warnings,
            "notes": findings.notes,
        }


def brief(value: float | None) -> str:
    """A setting to three significant digits, and every whole one."""
    if value is None:
        return "off"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
