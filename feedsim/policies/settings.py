"""A `[policies.NAME]` table: a ranker, and the stages around it."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ValidationInfo, field_validator

from feedsim.feed.counts import Counting
from feedsim.feed.items import BYTES_PER_IMPRESSION
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.feed.messages import TASTE_STRENGTH
from feedsim.plugins.choice import Choice, OneOf, TableWithChoice, choices_in
from feedsim.policies.newcomers import NewcomerSettings
from feedsim.policies.part import Part, needs
from feedsim.policies.stages import BoostSettings, ScoreWeights
from feedsim.settings import ON_OR_OFF, Settings, setting


class _WithRanker(TableWithChoice):
    choice_field = "ranker"
    ranker: Annotated[Choice, OneOf("ranker")]


class CandidateSettings(_WithRanker):
    """A first ranker, named by `kind`, that picks the items which the main one scores."""

    count: int = setting(50, "Candidates for each request", ge=1, le=1000)


def _name_the_prior(value: Any) -> Any:
    """Add the `kind` to a prior's table that leaves it out."""
    if isinstance(value, dict) and "kind" not in value:
        if "mean" in value:
            return {"kind": "constant", **value}
        return {"kind": "fitted" if set(value) <= {"strength"} else "fixed", **value}
    return value


class PersonalSettings(Settings):
    """Multiplies scores by the user's estimated taste, and allows for it in the items' counts.

    Write `personal = true` for the defaults. It needs `[topics]`.
    """

    strength: float = setting(
        TASTE_STRENGTH,
        "Clicks' worth of belief that a user is average",
        ge=0.01,
        le=1e6,
        tune=(0.2, 50),
    )


class PolicySettings(_WithRanker):
    """`kind` names the ranker, and the ranker's own settings stand beside it."""

    prior: Annotated[Choice | None, OneOf("prior"), BeforeValidator(_name_the_prior)] = setting(
        None, "{ a, b }, or a prior's kind. Absent: fitted, but raw means for ucb"
    )
    counts: Literal["age_corrected", "lifetime"] = setting(
        "age_corrected",
        "Whether counts allow for the average item's ageing. Lifetime counts take an old hit for "
        "as good as ever",
    )
    memory_days: float | None = setting(
        None, "Counts halve in this time. Absent: never", ge=0.001, le=1e6, tune=(0.5, 100)
    )
    freshness_days: float | None = setting(
        None,
        "The score also halves with this much age. Absent: no tilt",
        ge=0.001,
        le=1e6,
        live=True,
        tune=(0.5, 100),
    )
    eligibility: Annotated[Choice | None, OneOf("eligibility")] = setting(
        None, "file.py:Class, which says what each user may be shown by any stage"
    )
    personal: Annotated[PersonalSettings | None, ON_OR_OFF] = None
    score_weights: ScoreWeights | None = None
    candidates: CandidateSettings | None = None
    boost: BoostSettings | None = None
    diversity: Annotated[Choice | None, OneOf("reranker", "mmr")] = setting(
        None, "Re-ranks the ranker's best items"
    )
    pool: Annotated[Choice | None, OneOf("pool", "explore")] = setting(
        None, "Sets slots aside for new items"
    )
    newcomers: NewcomerSettings | None = None
    random_traffic: float = setting(
        0.0, "Share of requests served uniformly at random", ge=0, le=1, live=True
    )
    switch_day: int | None = setting(
        None,
        "Overrides the scenario's switch_day; 0 is from the start. "
        'A share such as "50%" is that far along the way to it',
        ge=0,
    )

    @field_validator("switch_day", mode="before")
    @classmethod
    def _share_as_a_day(cls, day: Any, info: ValidationInfo) -> Any:
        if not isinstance(day, str):
            return day
        if not re.fullmatch(r"(\d\d?|100)%", day):
            raise ValueError('must be a whole number with no quotes, or from "0%" to "100%".')
        return round(int(day[:-1]) / 100 * (info.context or {}).get("switch_day", 0))

    @property
    def rankers(self) -> list[Choice]:
        """The main ranker, and then the candidate stage's if there is one."""
        return [self.ranker, self.candidates.ranker] if self.candidates else [self.ranker]

    @property
    def pool_is_matched(self) -> bool:
        """Whether it has a pool that gives each item only to the users most likely to want it."""
        if self.pool is None:
            return False
        audience = getattr(self.pool.settings, "audience", None)  # An unloaded plug-in may lack it.
        return audience == "matched" if audience else self.personal is not None

    @property
    def keeps_items_as_shown(self) -> bool:
        """Whether any of its parts may read `feedback.as_shown`."""
        return any(
            choice.part.reads_as_shown or (choice.is_plugin and choice.part.learn is not Part.learn)
            for choice in choices_in(self)
        )

    def without_switch_day(self) -> dict[str, Any]:
        """Return its table without `switch_day`, to tell whether two policies act alike."""
        return self.model_dump(exclude={"switch_day"})

    def counting(self, layout: Layout) -> Counting:
        """Return the way in which this policy wants items' impressions counted."""
        ageing = layout.ageing if self.counts == "age_corrected" else None
        # A matched pool picks an item's audience, so it must allow for that audience too.
        personal = self.personal or (PersonalSettings() if self.pool_is_matched else None)
        return Counting(ageing, self.memory_days, personal.strength if personal else None)

    def bytes_needed(self, layout: Layout, load: PeakLoad) -> float:
        """Estimate the memory of the policy and its parts at the peak."""
        listed = self.candidates.count if self.candidates else 0
        listed += self.diversity.settings.depth if self.diversity else 0
        parts = sum(
            choice.part.bytes_needed(choice.settings, layout, load) for choice in choices_in(self)
        )
        as_shown = BYTES_PER_IMPRESSION * layout.slots if self.keeps_items_as_shown else 0
        return 200 * load.items + 80 * listed * load.batch + as_shown * load.feedback + parts

    def objections(self, layout: Layout) -> Iterator[tuple[str, str]]:
        """Yield each key that conflicts with another or with this world, and the reason."""
        parts = {
            "kind": self.ranker,
            "eligibility": self.eligibility,
            "candidates": self.candidates and self.candidates.ranker,
            "prior": self.prior,
            "diversity": self.diversity,
            "pool": self.pool,
            "newcomers": self.newcomers,
        }
        for key, part in parts.items():
            if part and (objection := part.objection(layout)):
                yield key, objection

        yield from self._objections_to_tastes(layout)
        other_readers = self.pool or (self.newcomers and self.newcomers.steps())
        if self.memory_days and not (other_readers or any(r.part.learns for r in self.rankers)):
            yield "memory_days", f"{self.ranker.kind} learns nothing to forget. Remove it."
        if self.prior:
            if not (other_readers or any(ranker.part.default_prior for ranker in self.rankers)):
                yield "prior", f"{self.ranker.kind} takes no prior. Remove it."
            for ranker in self.rankers:
                if ranker.part.needs_prior and self.prior.kind == "none":
                    yield "prior", f"{ranker.kind} needs a prior. Try {{ a = 1, b = 1 }}."
        for ranker in self.rankers:
            raw = self.prior is None or self.prior.kind == "none"
            if raw and not getattr(ranker.settings, "untried_first", True):
                yield "prior", 'untried_first = false needs one. Add prior = "fitted".'
        for key in "boost", "diversity", "score_weights":
            if getattr(self, key) and not self.ranker.part.scores_are_rates:
                yield key, f"{self.ranker.kind} has no scores to adjust. Remove it."
        if self.score_weights and (objection := needs(layout, "signals", "score_weights")):
            yield "score_weights", objection
        too_few = f"cannot fill a slate. Raise it to {layout.slots} or more."
        if self.candidates:
            if self.candidates.count < layout.slots:
                yield "candidates.count", too_few
            if getattr(self.candidates.ranker.settings, "epsilon", 0):
                yield "candidates", "random slots belong to the main ranker. Set epsilon there."
        if self.diversity and self.diversity.settings.depth < layout.slots:
            yield "diversity.depth", too_few

    def _objections_to_tastes(self, layout: Layout) -> Iterator[tuple[str, str]]:
        has_tastes = "topics" in layout.mechanisms
        no_tastes = "this world has no tastes to {}. Add a [topics] table, which may be empty."
        if self.personal and not has_tastes:
            yield "personal", no_tastes.format("learn")
        elif self.personal and not any(ranker.part.takes_taste for ranker in self.rankers):
            reason = "is personal already" if self.ranker.part.learns else "reads no counts"
            yield "personal", f"{self.ranker.kind} {reason}. Remove it, or use a kind like greedy."
        if self.pool is None:
            return
        if self.pool.settings.audience == "matched" and not has_tastes:
            yield "pool.audience", no_tastes.format("match items to")
        if self.pool.settings.audience_share and not self.pool_is_matched:
            yield "pool.audience_share", 'this pool is for anyone. Set audience = "matched".'
