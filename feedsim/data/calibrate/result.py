"""The result of a calibration: each setting with its evidence, the baseline and its rivals."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from feedsim.api.arrays import Floats
from feedsim.api.policies import PolicySettings
from feedsim.data.calibrate.log_statistics import Observed

PolicyTable = dict[str, Any]
"""A scenario's `[policies.NAME]` table."""

GIVEN = "given with --set"
_CLICKS_TO_GRADUATE = 5
"""The suggested pool keeps an item for about the impressions that earn this many clicks."""


@dataclass(frozen=True)
class Setting:
    """One setting of the real feed, before any scaling."""

    value: float | None
    """The setting's value. None switches its mechanism off."""
    basis: Literal["fitted", "assumed"]
    why: str
    """The evidence for a fitted value, or the reason for an assumed one."""
    low: float | None = None
    high: float | None = None
    """With `low`, the 95% interval, if there is one."""
    others: tuple[float | None, ...] = ()
    """Values that the log allows just as well, for the scenario's sweep to try."""

    @property
    def is_given(self) -> bool:
        return self.why == GIVEN

    @property
    def interval_text(self) -> str:
        """The interval as "low to high", or "" if there is none."""
        if self.low is None or self.high is None:
            return ""
        return f"{format_setting(self.low)} to {format_setting(self.high)}"


@dataclass(frozen=True)
class Panel:
    """One chart of the figure: an aspect of the log, beside the same in the fitted world."""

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
    """The settings, remarks and charts that the stages of a calibration add to in turn."""

    values: dict[str, Setting] = field(default_factory=dict)
    """The settings, by dotted scenario key."""
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    panels: list[Panel] = field(default_factory=list)

    def fit(
        self, key: str, value: float | None, why: str, interval: tuple[float, float] | None = None
    ) -> None:
        """Record a value that the log supports, with any 95% interval."""
        self.values[key] = Setting(value, "fitted", why, *(interval or ()))

    def assume(
        self, key: str, value: float | None, why: str, others: Iterable[float | None] = ()
    ) -> None:
        """Record a value that the log cannot settle, with `others` for the sweep to try."""
        others = tuple(other for other in others if other != value)
        self.values[key] = Setting(value, "assumed", why, others=others)

    def number(self, key: str) -> float:
        """Return a setting's value, or 0 if it is switched off."""
        return self.values[key].value or 0.0

    def fitted(self, key: str) -> float | None:
        """Return a setting's value if it was fitted, and None if it was assumed."""
        setting = self.values[key]
        return setting.value if setting.basis == "fitted" else None


@dataclass(frozen=True)
class Scale:
    """The factors by which the real feed's items, requests and users are divided."""

    items: float = 1.0
    traffic: float = 1.0
    users: float = 1.0


@dataclass(frozen=True)
class WarmUp:
    """The length of a warm-up, and the real feed's catalogue on its first day."""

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
    """With `low`, the range in which the log's value counts as a match."""

    @property
    def matches(self) -> bool:
        return self.low <= self.log <= self.high


@dataclass(frozen=True)
class Baseline:
    """The policy that stands for the log's ranker, or comes nearest to it."""

    policy: PolicyTable
    checks: dict[str, Check]
    unchecked: dict[str, str]
    """The reason why each of the other statistics was not checked, by its name."""
    period: str = ""
    """The days of the log that were compared, in words."""
    seeds: int = 0
    search_runs: int = 0
    search_scale: float = 1.0
    """How many times smaller than the real feed the search's world was."""
    check_scale: float = 1.0
    is_given: bool = False

    @property
    def matches(self) -> bool:
        return bool(self.checks) and all(check.matches for check in self.checks.values())


class Timing(NamedTuple):
    """An estimate of how long the written scenario takes to run."""

    cpu_seconds: float
    jobs: int
    quicker_scale: float | None
    """For a long run, a `--scale` that gives a rough look sooner."""


@dataclass(frozen=True)
class Calibration:
    """A world fitted to the log named `source`, whose totals are the next three fields."""

    source: str
    impressions: int
    clicks: int
    items: int
    findings: Findings
    observed: Observed
    scale: Scale = Scale()
    scaled: dict[str, float | None] = field(default_factory=dict)
    """The settings after scaling and rounding, as the scenario holds them."""
    swept: dict[str, list[float | None]] = field(default_factory=dict)
    """The other values that the scenario's sweep tries, by key."""
    warm_up: WarmUp | None = None
    baseline: Baseline = Baseline({"kind": "greedy"}, {}, {})
    """The fitted or given baseline. Until there is one, greedy ranking stands in, unchecked."""

    @property
    def policies(self) -> dict[str, PolicyTable]:
        """The scenario's policies by name, with the baseline first."""
        mean = self.findings.number("items.ctr.mean")
        return scenario_policies(self.baseline.policy, mean, self.scaled["items.half_life_days"])

    @property
    def baseline_name(self) -> str:
        return next(iter(self.policies))


def scenario_policies(
    baseline: PolicyTable, mean_ctr: float, half_life: float | None
) -> dict[str, PolicyTable]:
    """Return the baseline and then its rivals. A baseline that equals a rival takes its name."""
    others = rival_policies(baseline, mean_ctr, half_life)
    name = next((name for name, policy in others.items() if policy == baseline), "current")
    return {name: baseline} | others


def rival_policies(
    baseline: PolicyTable, mean_ctr: float, half_life: float | None
) -> dict[str, PolicyTable]:
    """Return the policies that the scenario suggests trying against the baseline.

    All but `greedy` change one thing in the baseline, so that a gain is due to that change alone.
    """
    traffic = {key: baseline[key] for key in baseline.keys() & {"random_traffic"}}
    if baseline["kind"] == "random":
        baseline = {"kind": "greedy"}
    # A new way of exploring takes the old one's place.
    exploiting = {key: value for key, value in baseline.items() if key not in ("epsilon", "pool")}
    if baseline["kind"] in ("epsilon_greedy", "thompson"):
        exploiting["kind"] = "greedy"
    # Another ranker takes none of this one's own settings, and Thompson sampling needs a prior.
    shared = {
        key: value
        for key, value in exploiting.items()
        if key in PolicySettings.model_fields and value != "none"
    }
    graduate_at = int(float(f"{_CLICKS_TO_GRADUATE / mean_ctr:.1g}"))
    policies = {"greedy": {"kind": "greedy"} | traffic}
    if half_life:
        policies["freshness"] = baseline | {"freshness_days": half_life}
    pool = {"kind": "explore", "share": 0.1, "graduate_at": graduate_at}
    return policies | {
        "pool": exploiting | {"pool": pool},
        "thompson": {"kind": "thompson"} | shared,
    }


def format_setting(value: float | None) -> str:
    """Format a setting to three significant digits, or as a whole number from 100 up."""
    if value is None:
        return "off"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
