"""The rankers that may stand for the one behind a log, and the worlds that they are tried in.

A candidate is a kind of ranker with a value for each of its knobs. A knob is a number that is
fitted: a setting of the ranker, such as its memory, or one of the world that the log left loose.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from feedsim.api.scenario import Scenario, requests_per_day, value_at
from feedsim.data.calibrate.refining import Knob
from feedsim.data.calibrate.result import FORESIGHT, NEARLY_ALL_RANDOM, Observed, PolicyTable

_LONGEST_TIME_SCALE = 7
"""A feed's time scale, in days, is the least of this, its half-life and its items' lifetime."""


_RANKER_KNOBS = {
    # These two are in units of the feed's time scale.
    "freshness": Knob(1 / 200, 16, 0.4, (4, 1, 1 / 4, 1 / 16)),
    "memory": Knob(1 / 200, 16, 0.45, (2, 1 / 2, 1 / 8, 1 / 32)),
    "random_slots": Knob(0.001, 0.9, 0.4, (0.01, 0.04, 0.15, 0.5)),
    "optimism": Knob(0.05, 5, 0.3, (0.15, 0.4, 1, 2.5)),
    # The share of impressions that the pool uses.
    "pool": Knob(0.001, 0.6, 0.4, (0.005, 0.02, 0.08, 0.3)),
    # A fixed guess at a new item's CTR, in units of the mean CTR, and its strength in clicks.
    "prior": Knob(0.05, 6, 0.13, (0.35, 0.6, 1, 1.7)),
    # A guess for each item, from its content.
    FORESIGHT: Knob(0.1, 0.95, 0.25, (0.15, 0.3, 0.55, 0.9)),
    "prior_strength": Knob(0.1, 20, 0.45),
    "taste_strength": Knob(0.2, 40, 0.45),
}
_USUAL_STRENGTHS = {"prior_strength": 1.4, "taste_strength": 2.0}
_FORGETTING, _EXPLORING = {"freshness", "memory"}, {"random_slots", "optimism", "pool"}
PRIORS = "prior", FORESIGHT


@dataclass(frozen=True)
class Candidate:
    """A ranker, with a value for each of its knobs and for each loose setting of the world."""

    kind: str
    knobs: tuple[tuple[str, float], ...] = ()
    lifetime_counts: bool = False

    @property
    def values(self) -> dict[str, float]:
        return dict(self.knobs)

    @property
    def stages(self) -> frozenset[str]:
        """The knobs that the ranker could do without."""
        return frozenset(self.values.keys() & {*_FORGETTING, *_EXPLORING, *PRIORS})

    @property
    def form(self) -> tuple[object, ...]:
        """What candidates share if they differ only in their knobs' values."""
        return self.kind, self.lifetime_counts, *self.values

    def with_values(self, values: Mapping[str, float]) -> "Candidate":
        return replace(self, knobs=tuple(sorted({**self.values, **values}.items())))

    def with_stage(self, stage: str, value: float) -> "Candidate":
        """Return a copy with one more stage, or with another value for one that it has."""
        if stage in PRIORS and stage not in self.stages:
            return self.with_values(
                {stage: value, "prior_strength": _USUAL_STRENGTHS["prior_strength"]}
            )
        return self.with_values({stage: value})


Addition = tuple[Candidate, str]
"""A candidate, and a further stage to try on it."""


class Candidates:
    """The candidates that make sense in one world, in the order in which they are tried.

    `loose` holds the knobs of the world, by dotted key. A `given` ranker is the only candidate.
    """

    def __init__(
        self,
        world: Scenario,
        observed: Observed,
        loose: Mapping[str, Knob],
        given: PolicyTable | None,
    ) -> None:
        self._world, self._observed, self._given = world, observed, given
        self.loose, self.knobs = list(loose), _RANKER_KNOBS | dict(loose)
        self._is_open = not given and observed.random_share < NEARLY_ALL_RANDOM

    def plain(self, like: Mapping[str, float]) -> list[Candidate]:
        """Return the candidates without stages, the usual first, with `like`'s other values."""
        blank = Candidate("given" if self._given else "random")
        blank = blank.with_values({key: like[key] for key in self.loose})
        if not self._is_open:
            return [blank]
        strength = like.get("taste_strength", _USUAL_STRENGTHS["taste_strength"])
        personal = blank.with_values({"taste_strength": strength})
        is_personalised = self._observed.is_personalised
        usual, other = (personal, blank) if is_personalised else (blank, personal)
        plain = [*self._counting(usual, "greedy"), *self._counting(usual, "thompson")]
        if not is_personalised:
            plain += [self._counting(usual, "popular")[-1], blank]
        # The tests of personalisation can err either way.
        return plain + self._counting(other, "greedy") if self._world.topics else plain

    def _counting(self, base: Candidate, kind: str) -> list[Candidate]:
        """Return this kind with age-corrected counts and, if items age, with lifetime counts."""
        return [base := replace(base, kind=kind), *self._recounted(base)]

    def with_prior(self, like: Mapping[str, float]) -> list[Addition]:
        """Return greedy ranking with each prior, which decides how many new items it tries."""
        return [pair for pair in self.additions(self.plain(like)[0]) if pair[1] in PRIORS]

    def first_stages(self, nearest: Candidate) -> list[Addition]:
        """Return the stages to try on greedy ranking, since the `nearest` candidate can mislead."""
        if not self._is_open:
            return []
        greedy = self.plain(nearest.values)[0]
        by_lifetime = (self._recounted(greedy) or [greedy])[0]
        usual = [pair for pair in self.additions(greedy) if pair[1] != "memory"]
        return [*usual, (by_lifetime, "freshness"), (by_lifetime, "memory")]

    def additions(self, base: Candidate) -> list[Addition]:
        """Return the stages that `base` can still take: one each for age, exploring and a prior."""
        stages, has_new_items = [], bool(self._world.items.per_day)
        if not base.stages & _FORGETTING:
            stages += ["freshness"] if base.kind == "random" else ["freshness", "memory"]
        if base.kind in ("greedy", "popular") and not base.stages & _EXPLORING:
            stages += ["random_slots", "optimism"] if base.kind == "greedy" else []
            stages += ["pool"] if has_new_items else []
        if base.kind in ("greedy", "thompson") and base.stages.isdisjoint(PRIORS) and has_new_items:
            stages += PRIORS if "favouritism" in self._observed.values else ["prior"]
        return [(base, stage) for stage in stages] if self._is_open else []

    def variants(self, base: Candidate) -> list[Candidate]:
        """Return `base` with the other way of counting, and with the other usual kind."""
        if not self._is_open or base.kind == "random":
            return []
        other = {"greedy": "thompson", "thompson": "greedy"}.get(base.kind)
        swapped = [replace(base, kind=other)] if other and not base.stages & _EXPLORING else []
        return [*self._recounted(base), *swapped]

    def _recounted(self, base: Candidate) -> list[Candidate]:
        if self._world.items.half_life_days is None:
            return []
        return [replace(base, lifetime_counts=not base.lifetime_counts)]

    def settings(self, candidate: Candidate) -> dict[str, float]:
        """Return the candidate's values for the world's settings, by dotted key."""
        return {key: _rounded(value, 3) for key, value in candidate.knobs if "." in key}

    def policy(self, candidate: Candidate) -> PolicyTable:
        """Return the candidate's table, rounded so that what is checked is what is written."""
        if self._given:
            return self._given
        items, knobs = self._world.items, candidate.values
        days = min(filter(None, [items.half_life_days, items.lifetime_days, _LONGEST_TIME_SCALE]))
        policy: dict[str, Any] = {"kind": candidate.kind}
        if "random_slots" in knobs:
            policy = {"kind": "epsilon_greedy", "epsilon": _rounded(knobs["random_slots"])}
        if "optimism" in knobs:
            policy = {"kind": "bayes_ucb", "z": _rounded(knobs["optimism"])}
        if "taste_strength" in knobs:
            policy["personal"] = {"strength": _rounded(knobs["taste_strength"])}
        if "prior_strength" in knobs:
            mean = value_at(items.model_dump(), "ctr.mean")
            guess: PolicyTable = {"kind": "content"}
            if "prior" in knobs:
                guess = {"mean": _rounded(min(knobs["prior"] * mean, 0.99), 3)}
            policy["prior"] = guess | {"strength": _rounded(knobs["prior_strength"] / mean)}
        if candidate.lifetime_counts:
            policy["counts"] = "lifetime"
        for stage in _FORGETTING & candidate.stages:
            policy[f"{stage}_days"] = max(_rounded(knobs[stage] * days), 0.001)
        if used := knobs.get("pool"):
            # A log shows what each new item gets, but hardly the share that the pool may use.
            # Twice what it needs lets it keep up.
            daily = requests_per_day(self._world, 0) * self._world.feed.slots
            graduate_at = min(max(round(_rounded(used * daily / items.per_day)), 1), 10**9)
            share = _rounded(min(2 * used, _RANKER_KNOBS["pool"].most))
            policy["pool"] = {"kind": "explore", "share": share, "graduate_at": graduate_at}
            if "personal" in policy:
                policy["pool"]["audience"] = "anyone"
        if self._observed.random_share and candidate.kind != "random":
            policy["random_traffic"] = max(_rounded(self._observed.random_share), 0.001)
        return policy


def _rounded(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")
