"""The variants, as networks to train."""

from dataclasses import dataclass, replace

import numpy as np

from feedsim.api.simulation import Floats, KeyedRng, Layout
from feedsim.neural.poso.log import TrainingLog
from feedsim.neural.poso.scores import labelled
from feedsim.neural.rankers.layers import parameter_count
from feedsim.neural.rankers.multitask_network import Design, MultitaskModel, MultitaskNetwork
from feedsim.neural.rankers.training import TASKS

LEARNING_RATES = (0.003, 0.01, 0.03)
USUAL_RATE = 0.01
TUNING_MARGIN = 0.002
"""A smaller saving in log loss is within one seed's noise. To follow it would give the variants
different rates by luck, and the gaps between rates would pass for gaps between variants."""

POSO = Design(forms=("mlp", "mha", "mmoe"))
_DESIGNS = {
    "no_flag": Design(newness="none"),
    "flag": Design(),
    "count": Design(newness="impressions"),
    "poso_mlp": Design(forms=("mlp",)),
    "poso_mha": Design(forms=("mha",)),
    "poso_mmoe": Design(forms=("mmoe",)),
    "poso": POSO,
    "poso_flag": replace(POSO, gate="flag"),
    "poso_item_age": replace(POSO, gate="item_age"),
}


@dataclass(frozen=True)
class Tuning:
    learning_rate: float
    passes: float


@dataclass(frozen=True)
class Recipe:
    """One network of a variant."""

    design: Design
    group: str | None = None
    """The users whom it is trained on and predicts for. None is everyone."""

    def tunings(self, learning_rate: float, passes: float) -> list[Tuning]:
        # A pass over newcomers alone is very few steps, so their network may also take more.
        times = (1, 3, 9) if self.group == "new" else (1,)
        return [Tuning(learning_rate, passes * factor) for factor in times]

    def fit(self, log: TrainingLog, layout: Layout, tuning: Tuning, seed: int) -> MultitaskModel:
        """On one seed, all networks of one width start alike and meet the same batches."""
        keyed_rng, examples = KeyedRng(seed), log.of(self.group).examples
        model = MultitaskModel(self.design, layout, keyed_rng.generator("network"))
        requests = tuning.passes * len(examples)
        model.train(examples, requests, tuning.learning_rate, keyed_rng.generator("batches"))
        return model


def recipes(variant: str, layout: Layout) -> list[Recipe]:
    if variant == "separate":
        return [Recipe(Design(), "new"), Recipe(Design(), "regular")]
    if variant == "wide":
        return [Recipe(widened(_DESIGNS["count"], layout))]
    return [Recipe(_DESIGNS[variant])]


def widened(design: Design, layout: Layout) -> Design:
    """With at least as many parameters as POSO."""
    least = parameters(POSO, layout)
    while parameters(design, layout) < least:
        design = replace(design, width=design.width + 1)
    return design


def parameters(design: Design, layout: Layout) -> int:
    return parameter_count(MultitaskNetwork.random(design, layout, np.random.default_rng(0)))


def predict(model: MultitaskModel, log: TrainingLog) -> Floats:
    return _at_position(model.chances(log.examples.inputs), log)


def predict_constant(train: TrainingLog, log: TrainingLog) -> Floats:
    happened = train.examples.happened
    rates = [happened[labelled(train, task), task].mean() for task in range(len(TASKS))]
    rates[0] = min(happened[..., 0].sum() / train.examples.attention.sum(), 1)
    return _at_position(np.full(log.truth.shape, rates), log)


def _at_position(chances: Floats, log: TrainingLog) -> Floats:
    chances[..., 0] *= log.examples.attention
    return chances
