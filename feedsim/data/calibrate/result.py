"""The result of a calibration: each setting with its evidence, the baseline and its rivals."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from feedsim.api.arrays import Floats
from feedsim.api.policies import PolicySettings, is_personal
from feedsim.api.scenario import LogWindow

PolicyTable = dict[str, Any]
"""A scenario's `[policies.NAME]` table."""

GIVEN = "given with --set"
NEARLY_ALL_RANDOM = 0.95
"""A log with this share of random impressions is treated as wholly random."""
BASELINE = "current"
FORESIGHT = "content.quality_correlation"
"""The setting that says how well a ranker can judge an untried item, from its content."""
SIZE_STATISTICS = "effective_items", "items_shown", "shared_items", "topic_focus"
"""The statistics that change when a feed is shrunk, since its slates stay as long."""
_TIGHT = 0.1
"""A fitted value is taken as known if its interval is under this share of it."""
_POOL_SHARE, _POOL_LOAD = 0.1, 0.6
"""The suggested pool's share of the slots, and the most of that which it plans to use."""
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
    """With `low`, its interval, if there is one."""
    others: tuple[float | None, ...] = ()
    """Values that the log allows just as well, which `[uncertain]` then spans."""

    @property
    def is_given(self) -> bool:
        return self.why == GIVEN

    @property
    def open_values(self) -> list[float | None]:
        """The values that `[uncertain]` must span, or none if the value is known well enough."""
        if self.low is not None and self.high is not None:
            is_loose = self.high - self.low > _TIGHT * max(self.value or 0, 0.01)
            return [self.value, self.low, self.high] if is_loose else []
        return [self.value, *self.others] if self.others else []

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
    ctr_warning: str = ""
    """The one of the warnings that no longer applies once simulation has fitted the CTRs."""

    def fit(
        self, key: str, value: float | None, why: str, interval: tuple[float, float] | None = None
    ) -> None:
        """Record a value that the log supports, with any 95% interval."""
        self.values[key] = Setting(value, "fitted", why, *(interval or ()))

    def assume(
        self, key: str, value: float | None, why: str, others: Iterable[float | None] = ()
    ) -> None:
        """Record a value that the log cannot settle, with `others` that it allows too."""
        others = tuple(other for other in others if other != value)
        self.values[key] = Setting(value, "assumed", why, others=others)

    def number(self, key: str) -> float:
        """Return a setting's value, or 0 if it is switched off."""
        return self.values[key].value or 0.0

    def is_loose(self, key: str) -> bool:
        """Return whether a setting was assumed, with other values that the log allows too."""
        return key in self.values and bool(self.values[key].others)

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
class Observed:
    """The statistics of the real log, and how to measure the same in a simulation."""

    values: dict[str, float]
    unchecked: dict[str, str]
    """The reason why each of the other statistics that apply is missing, by its name."""
    period: str
    """The days of the log that were measured, in words."""
    window: LogWindow
    """The corresponding stretch of a simulated run."""
    random_share: float
    """The share of impressions that the propensities show to be drawn at random."""
    is_personalised: bool = False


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
    matching: list[PolicyTable] = field(default_factory=list)
    """This policy and any others that come as near, with a range for each fitted number."""
    allowed: dict[str, list[float]] = field(default_factory=dict)
    """Each statistic's bounds, for a single run of a world that could have made the log."""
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
    open_values: dict[str, list[float | None]] = field(default_factory=dict)
    """The values that each uncertain setting's range spans, after scaling, in rising order."""
    warm_up: WarmUp | None = None
    baseline: Baseline = Baseline({"kind": "greedy"}, {}, {})
    """The fitted or given baseline. Until there is one, greedy ranking stands in, unchecked."""

    @property
    def policies(self) -> dict[str, PolicyTable]:
        """The scenario's policies by name, with the baseline first."""
        return {BASELINE: self.baseline.policy} | self.rivals_of(self.baseline.policy)

    def rivals_of(self, ranker: PolicyTable) -> dict[str, PolicyTable]:
        """Return the `rival_policies` of a ranker, with settings that suit the fitted world."""
        number = self.findings.number
        requests = number("users.initial") * number("users.visits_per_day")
        requests *= number("sessions.requests") if "sessions.requests" in self.scaled else 1
        pooled = _POOL_SHARE * requests * number("feed.slots")
        # A pool that promises more than it has would only build a backlog.
        affordable = _POOL_LOAD * pooled / (number("items.per_day") or 1)
        graduate_at = min(_CLICKS_TO_GRADUATE / number("items.ctr.mean"), max(affordable, 1))
        half_life = self.scaled["items.half_life_days"]
        has_tastes = bool(self.scaled.get("topics.taste_spread"))
        return rival_policies(ranker, int(float(f"{graduate_at:.1g}")), half_life, has_tastes)


def rival_policies(
    baseline: PolicyTable, graduate_at: int, half_life: float | None, has_tastes: bool
) -> dict[str, PolicyTable]:
    """Return the policies that the scenario suggests trying against the baseline.

    `greedy` is the baseline without its extra stages. Each of the others changes one thing in the
    baseline, so that a gain is due to that change alone.
    """
    kept = {k: baseline[k] for k in baseline if k in ("personal", "prior", "random_traffic")}
    ranker = {"kind": "greedy"} if baseline["kind"] == "random" else baseline
    # A new way of exploring takes the old one's place.
    exploiting = {key: value for key, value in ranker.items() if key not in ("epsilon", "pool")}
    if ranker["kind"] in ("epsilon_greedy", "thompson"):
        exploiting["kind"] = "greedy"
    # Another ranker takes none of this one's own settings, and Thompson sampling needs a prior.
    shared = {
        key: value
        for key, value in exploiting.items()
        if key in PolicySettings.model_fields and value != "none"
    }
    if is_personal(PolicySettings.model_validate(baseline)) and has_tastes:
        personal = {"personal": baseline.get("personal") or True}
        kept, shared = personal | kept, personal | shared
    pool = {"kind": "explore", "share": _POOL_SHARE, "graduate_at": graduate_at}
    policies = {"greedy": {"kind": "greedy"} | kept}
    if half_life:
        policies["freshness"] = ranker | {"freshness_days": half_life}
    policies["pool"] = exploiting | {"pool": pool}
    if has_tastes:
        policies["pool"] = exploiting | {"pool": pool | {"audience": "anyone"}}
        policies["matched_pool"] = exploiting | {"pool": pool | {"audience": "matched"}}
    policies["thompson"] = {"kind": "thompson"} | shared
    return {name: policy for name, policy in policies.items() if policy != baseline}


def format_setting(value: float | None) -> str:
    """Format a setting to three significant digits, or as a whole number from 100 up."""
    if value is None:
        return "off"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
