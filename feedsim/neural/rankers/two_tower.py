"""Two towers as a ranker, or as the candidate stage."""

import numpy as np
from scipy.special import expit

from feedsim.api.simulation import Feedback, Floats, Ints, Items, Requests, setting
from feedsim.neural.rankers.features import distinct, user_features
from feedsim.neural.rankers.learner import Learner, TrainingSettings
from feedsim.neural.rankers.towers import ItemTower, TowerInputs, TowerModel
from feedsim.neural.rankers.training import Examples, by_slot


class TowerSettings(TrainingSettings):
    dimensions: int = setting(8, "Length of a user's or an item's vector", ge=2, le=64)


class TowerRanker(Learner):
    settings: TowerSettings

    @property
    def item_tower(self) -> ItemTower:
        return "content"

    def setup(self) -> None:
        super().setup()
        self.model = TowerModel(self.item_tower, self.settings.dimensions, self.layout, self.rng)

    def examples(self, feedback: Feedback, items: Items) -> Examples:
        requests, slots = feedback.requests, self.layout.slots
        ids, places = distinct(feedback.item)
        shown = items.with_ids(ids)
        age_days = requests.time_days[feedback.request] - shown.published_day[places]
        inputs = TowerInputs(
            user_features(requests.context, self.layout),
            by_slot(self.model.content(shown, age_days, places), feedback, slots),
            by_slot(feedback.item, feedback, slots),
        )
        return Examples.of(inputs, feedback, items, slots)

    def train(self, memory: Examples, requests: float) -> None:
        self.model.train(memory, requests, self.settings.learning_rate, self.rng)

    def user_vectors(self, requests: Requests) -> Floats:
        return self.model.user_vectors(user_features(requests.context, self.layout))

    def item_vectors(self, items: Items) -> Floats:
        model = self.model
        return items.keep(
            self, lambda: model.item_vectors(model.content(items, items.age_days), items.id)
        )

    def chances(self, users: Floats, items: Items) -> Floats:
        """The chance of a click, for each user's vector and item."""
        # The logistic function, in place: SciPy's is several times slower on a matrix this large.
        odds_against: Floats = -users @ self.item_vectors(items).T
        np.exp(np.minimum(odds_against, 80, out=odds_against), out=odds_against)
        odds_against += 1
        return np.asarray(
            np.divide(items.ageing.astype(np.float32), odds_against, out=odds_against)
        )


class TwoTower(TowerRanker):
    """Ranks by the product of a user's vector and an item's, from its ID, its content or both."""

    class Settings(TowerSettings):
        item_tower: ItemTower = setting(
            "sum", "An item's vector comes from its ID, from its content, or is their sum"
        )

    settings: Settings

    @property
    def item_tower(self) -> ItemTower:
        return self.settings.item_tower

    def score(self, requests: Requests, items: Items) -> Floats:
        if not self.trained:
            return np.zeros(len(items))
        return self.chances(self.user_vectors(requests), items)

    def score_listed(self, requests: Requests, items: Items, listed: Ints) -> Floats:
        if not self.trained:
            return np.zeros(listed.shape)
        places = np.searchsorted(items.id, listed)
        logits = np.einsum(
            "rd,rcd->rc", self.user_vectors(requests), self.item_vectors(items)[places]
        )
        return np.asarray(expit(logits) * items.ageing[places])
