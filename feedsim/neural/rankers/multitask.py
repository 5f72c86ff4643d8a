"""Ranking by predicted clicks, finishes and likes, with or without POSO."""

import numpy as np

from feedsim.api.simulation import (
    EMPTY,
    Feedback,
    Floats,
    Ints,
    Items,
    Layout,
    Requests,
    needs,
    setting,
)
from feedsim.neural.rankers.learner import Learner, TrainingSettings
from feedsim.neural.rankers.multitask_network import (
    Design,
    Form,
    GateInput,
    MultitaskModel,
    Newness,
)
from feedsim.neural.rankers.rows import counts_of, rows_of
from feedsim.neural.rankers.training import Examples, by_slot

_REQUESTS_AT_ONCE, _ITEMS_AT_ONCE = 256, 64


class MultitaskSettings(TrainingSettings):
    newness: Newness = setting(
        "flag", "The user's newness as an ordinary input: none, a flag, or bucketed impressions"
    )
    newcomer_impressions: int = setting(
        100, "The flag is on below this count; the buckets end at 8 times it", ge=1, le=100_000
    )
    new_item_days: float = setting(
        1.0, "The buckets of an item's age run from an eighth of this to 8 times it", gt=0, le=1e4
    )
    width: int = setting(32, "Units in each of the MLP's two layers", ge=2, le=512)
    finish_weight: float = setting(1.0, "A finish is worth so many clicks", ge=0, le=1e3, live=True)
    like_weight: float = setting(1.0, "A like is worth so many clicks", ge=0, le=1e3, live=True)

    def design(self) -> Design:
        return Design(**{k: v for k, v in self if k in Design.__dataclass_fields__})


class Multitask(Learner):
    """Attention over the user's history, an MLP and an MMoE predict click, finish and like."""

    class Settings(MultitaskSettings):
        pass

    settings: MultitaskSettings
    reads_as_shown = True

    @classmethod
    def objection(cls, settings: MultitaskSettings, layout: Layout) -> str | None:
        return needs(layout, "signals", "predicting finishes and likes")

    def setup(self) -> None:
        super().setup()
        self.model = MultitaskModel(self.settings.design(), self.layout, self.rng)

    def examples(self, feedback: Feedback, items: Items) -> Examples:
        slots = self.layout.slots
        shown = by_slot(feedback.item, feedback, slots, EMPTY)
        counts = by_slot(counts_of(feedback.as_shown), feedback, slots)
        rows = rows_of(feedback.requests, items, shown, self.layout, counts)
        return Examples.of(rows, feedback, items, slots)

    def train(self, memory: Examples, requests: float) -> None:
        self.model.train(memory, requests, self.settings.learning_rate, self.rng)

    def score_listed(self, requests: Requests, items: Items, listed: Ints) -> Floats:
        if not self.trained or (listed == EMPTY).all():
            return np.zeros(listed.shape)
        step = _REQUESTS_AT_ONCE  # Features for all requests at once could fill the memory.
        parts = (slice(start, start + step) for start in range(0, len(requests), step))
        chances = [
            self.model.chances(rows_of(requests[part], items, listed[part], self.layout))
            for part in parts
        ]
        click, finish, like = np.moveaxis(np.concatenate(chances), -1, 0)
        worth = 1 + self.settings.finish_weight * finish + self.settings.like_weight * like
        return np.asarray(click * worth * items.ageing[np.searchsorted(items.id, listed)])

    def score(self, requests: Requests, items: Items) -> Floats:
        # The catalogue is cut into lists of one length, so its growth changes no shape.
        lists = np.resize(items.id, (-(-len(items) // _ITEMS_AT_ONCE), _ITEMS_AT_ONCE))
        repeated = requests[np.repeat(np.arange(len(requests)), len(lists))]
        scores = self.score_listed(repeated, items, np.tile(lists, (len(requests), 1)))
        return scores.reshape(len(requests), -1)[:, : len(items)]


class Poso(Multitask):
    """The multi-task ranker, with gates that read how new the user or the item is."""

    class Settings(Multitask.Settings):
        forms: list[Form] = setting(
            ["mlp", "mha", "mmoe"], "The modules that take their POSO form", min_length=1
        )
        gate: GateInput = setting(
            "impressions", "What the gates read: the user's flag or impressions, or the item's age"
        )
