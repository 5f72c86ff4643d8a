"""The rankers that may stand for the one behind a log."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from feedsim.api.reports import describe_settings
from feedsim.api.simulation import PolicySettings, Scenario, requests_per_day

Knob = Literal["freshness", "memory", "random_slots", "pool"]
Policy = dict[str, Any]
"""A `[policies.NAME]` table."""

EXPLORING: tuple[Knob, ...] = "random_slots", "pool"
LONGEST_TIME_SCALE = 7
NEARLY_ALL = 0.95


class Range(NamedTuple):
    scanned: tuple[float, ...]
    least: float
    most: float


RANGES: dict[Knob, Range] = {
    # These two are in units of the feed's time scale.
    "freshness": Range((1 / 16, 1 / 4, 1, 4), 1 / 200, 16),
    "memory": Range((1 / 32, 1 / 8, 1 / 2, 2), 1 / 200, 16),
    "random_slots": Range((0.01, 0.04, 0.15, 0.5), 0.001, 0.9),
    # The share of impressions that the pool uses.
    "pool": Range((0.005, 0.02, 0.08, 0.3), 0.001, 0.6),
}


@dataclass(frozen=True)
class Candidate:
    kind: str = "greedy"
    lifetime_counts: bool = False
    knobs: tuple[tuple[Knob, float], ...] = ()

    @property
    def explores(self) -> bool:
        return any(knob in EXPLORING for knob, _ in self.knobs)

    def turned(self, knob: Knob, value: float) -> "Candidate":
        value = min(max(value, RANGES[knob].least), RANGES[knob].most)
        return replace(self, knobs=tuple(sorted({**dict(self.knobs), knob: value}.items())))


Addition = tuple[Candidate, Knob]


@dataclass(frozen=True)
class Candidates:
    """Those that make sense in one world."""

    world: Scenario
    random_share: float

    def plain(self) -> list[Candidate]:
        """Those with no number to choose, the most usual first."""
        if self.random_share >= NEARLY_ALL:
            return [Candidate("random")]
        return [*self._counting("greedy"), *self._counting("thompson"), *self._rare()]

    def _counting(self, kind: str) -> list[Candidate]:
        """Without ageing, the two ways of counting are one."""
        ages = self.world.items.half_life_days is not None
        return [Candidate(kind, lifetime) for lifetime in (False, True)[: 1 + ages]]

    def _rare(self) -> list[Candidate]:
        return [self._counting("popular")[-1], Candidate("random")]

    def first_knobs(self, nearest: Candidate) -> list[Addition]:
        """The usual ones are tried whichever plain ranker is nearest, since that can mislead."""
        if self.random_share >= NEARLY_ALL:
            return []
        greedy = self._counting("greedy")
        usual = [(each, "freshness") for each in greedy]
        usual += [(greedy[-1], "memory"), *((greedy[0], knob) for knob in EXPLORING)]
        additions = [pair for base in greedy for pair in self._additions(base) if pair in usual]
        return additions + self._additions(nearest) * (nearest.kind != "greedy")

    def second_knobs(self, best: Candidate, ranked: list[Candidate]) -> list[Addition]:
        """For the best so far, and for the best greedy ranker that does not yet explore."""
        exploiting = [each for each in ranked if each.kind == "greedy" and not each.explores]
        return [pair for base in (best, *exploiting[:1]) for pair in self._additions(base)]

    def _additions(self, base: Candidate) -> list[Addition]:
        """A ranker has at most one knob for age, and one for exploring."""
        knobs: list[Knob] = []
        if all(knob in EXPLORING for knob, _ in base.knobs):
            knobs += ["freshness"] if base.kind == "random" else ["freshness", "memory"]
        if base.kind in ("greedy", "popular") and not base.explores:
            knobs += ["random_slots"] if base.kind == "greedy" else []
            knobs += ["pool"] if self.world.items.per_day else []
        return [(base, knob) for knob in knobs]

    def recounted(self, base: Candidate) -> list[Candidate]:
        """It with the other way of counting, if there is one."""
        ways = [] if base.kind == "random" else self._counting(base.kind)
        return [
            replace(way, knobs=base.knobs)
            for way in ways
            if way.lifetime_counts != base.lifetime_counts
        ]

    def policy(self, candidate: Candidate) -> Policy:
        """Rounded as the scenario will hold it, so that what is checked is what is written."""
        items, knobs = self.world.items, dict(candidate.knobs)
        days = min(filter(None, [items.half_life_days, items.lifetime_days, LONGEST_TIME_SCALE]))
        policy: Policy = {"kind": candidate.kind}
        if "random_slots" in knobs:
            policy = {"kind": "epsilon_greedy", "epsilon": _rounded(knobs["random_slots"])}
        if candidate.lifetime_counts:
            policy["counts"] = "lifetime"
        for knob, value in candidate.knobs:
            if knob not in EXPLORING:
                policy[f"{knob}_days"] = _rounded(value * days)
        if used := knobs.get("pool"):
            # A log shows what each new item gets, but hardly the share that the pool may use.
            # Twice what it needs lets it keep up.
            daily = requests_per_day(self.world, 0) * self.world.feed.slots
            graduate_at = min(max(round(_rounded(used * daily / items.per_day)), 1), 10**9)
            share = _rounded(min(2 * used, RANGES["pool"].most))
            policy["pool"] = {"kind": "explore", "share": share, "graduate_at": graduate_at}
        if self.random_share and candidate.kind != "random":
            policy["random_traffic"] = _rounded(self.random_share)
        return policy


def describe(policy: Policy) -> str:
    return describe_settings(PolicySettings.model_validate(policy))


def _rounded(value: float) -> float:
    return max(float(f"{value:.2g}"), 0.001)
