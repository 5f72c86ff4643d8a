"""Linear contextual bandits, with a ridge regression of clicks on the user for each item.

Disjoint LinUCB is from Li, Chu, Langford and Schapire (2010), and linear Thompson sampling from
Agrawal and Goyal (2013).
"""

import math
from typing import Literal

import numpy as np

from feedsim.arrays import Floats, GrowingColumns, Ints
from feedsim.feed.items import Feedback, Items
from feedsim.feed.layout import Layout, PeakLoad
from feedsim.feed.messages import Requests
from feedsim.kernels.ridge import add_roots, add_rows, pairs, solve
from feedsim.policies.part import needs
from feedsim.policies.ranker import Ranker
from feedsim.settings import Settings, setting


class Regressions(GrowingColumns):
    """A ridge regression for each item id, with A = ridge·I + Σ x xᵀ and b = Σ click·x.

    A symmetric matrix is kept as its upper triangle. With `pairs(x)` for the products xᵢxⱼ, the
    variance xᵀA⁻¹x of all requests and items is one matrix product.
    """

    def __init__(self, width: int, ridge: float) -> None:
        super().__init__()
        diagonal = np.equal(*np.triu_indices(width))
        self._prior = ridge * diagonal
        self.a = self.column("a", float, self._prior, width=len(diagonal))
        self.b = self.column("b", float, width=width)
        self.weights = self.column("weights", np.float32, width=width)
        self.inverse = self.column("inverse", np.float32, diagonal / ridge, width=len(diagonal))

    @staticmethod
    def bytes_needed(width: int, load: PeakLoad) -> float:
        """Estimate the memory of A, the copies of its inverse, and the requests' products."""
        return width * (width + 1) / 2 * (20 * load.items + 24 * load.feedback)

    def fade(self, ids: Ints, kept: float) -> None:
        """Multiply these items' evidence by `kept`, and solve their regressions again."""
        self.grow(int(ids.max(initial=-1)) + 1)
        self.a[ids] = self._prior + kept * (self.a[ids] - self._prior)
        self.b[ids] *= kept
        solve(np.array(ids), self.a, self.b, self.weights, self.inverse)

    def update(self, x: Floats, request: Ints, item: Ints, trials: Floats, clicks: Floats) -> None:
        """Add impressions and solve again. `request` holds each impression's row of `x`."""
        ids = np.flatnonzero(np.bincount(item))
        self.grow(int(ids[-1]) + 1)
        add_rows(self.a, item, trials.astype(float, copy=False), pairs(x), request)
        add_rows(self.b, item, clicks, x, request)
        solve(ids, self.a, self.b, self.weights, self.inverse)


class LinearSettings(Settings):
    context: Literal["all", "history", "profile", "constant"] = setting(
        "all", "The user's log topic affinities, their profile, both, or neither"
    )
    ridge: float = setting(
        1.0, "Trials' worth of belief that a weight is 0", ge=0.001, le=1e6, tune=(0.3, 300)
    )


def _inputs(settings: LinearSettings, layout: Layout) -> tuple[int, tuple[int, ...], int]:
    """Return the number of topics that are read, the sizes of the traits, and the width of x."""
    topics = layout.topics if settings.context in ("all", "history") and layout.topics > 1 else 0
    sizes = layout.profile_sizes if settings.context in ("all", "profile") else ()
    return topics, sizes, 1 + topics + sum(size - 1 for size in sizes)


class _Linear(Ranker):
    """The regressions and the inputs that both linear rankers share."""

    settings: LinearSettings
    default_prior = None
    takes_taste = False

    @classmethod
    def objection(cls, settings: LinearSettings, layout: Layout) -> str | None:
        table = {"history": "topics", "profile": "profiles"}.get(settings.context)
        return needs(layout, table, f'context = "{settings.context}"') if table else None

    @classmethod
    def bytes_needed(cls, settings: LinearSettings, layout: Layout, load: PeakLoad) -> float:
        return Regressions.bytes_needed(_inputs(settings, layout)[2], load)

    def setup(self) -> None:
        self._topics, sizes, width = _inputs(self.settings, self.layout)
        flags = [(trait, value) for trait, size in enumerate(sizes) for value in range(1, size)]
        self._traits, self._values = np.array(flags, int).reshape(-1, 2).T.copy()
        self._model = Regressions(width, self.settings.ridge)
        self._typical_user = np.zeros(width)
        self._learned_day = -math.inf
        self._scratch = np.empty(0, np.float32)

    def _features(self, requests: Requests) -> Floats:
        """Return x, shaped (requests, width): 1, log topic affinities, and profile flags."""
        context, x = requests.context, np.ones((len(requests), len(self._typical_user)))
        if self._topics:
            x[:, 1 : 1 + self._topics] = np.log(context.affinity())
        if len(self._traits):
            x[:, 1 + self._topics :] = context.profile.take(self._traits, axis=1) == self._values
        return x

    def learn(self, feedback: Feedback, items: Items) -> None:
        x = self._features(feedback.requests)
        # Like the platform's counts, the models describe the items as they were when new.
        trials, clicks = items.exposure_of(feedback), feedback.click.astype(float)
        if items.fades:
            self._model.fade(items.id, float(items.kept_since(self._learned_day)))
            self._learned_day = items.now_days
            kept = items.kept_since(feedback.requests.time_days)[feedback.request]
            trials, clicks = trials * kept, clicks * kept
        self._model.update(x, feedback.request, feedback.item, trials, clicks)
        self._typical_user = x.mean(axis=0)

    def estimate(self, items: Items) -> Floats:
        return np.asarray(np.clip(self._typical_user @ self._columns(items)[0], 0, 1))

    def _columns(self, items: Items) -> tuple[Floats, Floats]:
        """Return the weights and A⁻¹, with a column for each item, scaled to its age today."""

        def aged() -> tuple[Floats, Floats]:
            model, ageing = self._model, items.ageing.astype(np.float32)
            model.grow(int(items.id.max()) + 1)
            return model.weights[items.id].T * ageing, model.inverse[items.id].T * ageing**2

        return items.keep(self, aged)

    def _predict(self, requests: Requests, items: Items, scale: float) -> tuple[Floats, Floats]:
        """Return predicted CTRs and their variances × scale², both shaped (requests, items)."""
        x = self._features(requests).astype(np.float32)
        weights, inverse = self._columns(items)
        # Fresh memory for each batch would cost a quarter as much again, in page faults.
        if len(self._scratch) < (size := len(x) * len(items)):
            self._scratch = np.empty(size, np.float32)
        variance = self._scratch[:size].reshape(len(x), -1)
        return x @ weights, np.matmul(pairs(x * np.float32(scale)), inverse, out=variance)


class LinUcb(_Linear):
    """Ranks by a per-item linear model of the user, plus alpha standard errors."""

    class Settings(LinearSettings):
        alpha: float = setting(0.3, "Weight of the bonus", ge=0, le=1000, live=True, tune=(0.01, 2))

    settings: Settings

    def score(self, requests: Requests, items: Items) -> Floats:
        mean, variance = self._predict(requests, items, self.settings.alpha)
        add_roots(mean.reshape(-1), variance.reshape(-1))
        return mean


class LinearThompson(_Linear):
    """Ranks by a per-item linear model of the user, with weights drawn afresh."""

    class Settings(LinearSettings):
        noise: float = setting(
            0.2, "Assumed standard deviation of a click", ge=0, le=1000, live=True, tune=(0.01, 1)
        )

    settings: Settings

    def score(self, requests: Requests, items: Items) -> Floats:
        # Drawing weights and multiplying by x is the same as drawing this one normal.
        mean, variance = self._predict(requests, items, self.settings.noise)
        error = np.sqrt(np.abs(variance, out=variance), out=variance)
        return np.asarray(mean + error * self.rng.standard_normal(mean.shape, np.float32))
