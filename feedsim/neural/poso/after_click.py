"""A worker's share of the study along the strength: networks for what follows a click.

The strength leaves clicks alone, so these networks learn from clicked rows only, which are a fifth
of all. For the same work they get much further, and differ less by luck.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from feedsim.api.simulation import Bools, Floats, KeyedRng, Layout, Run, Task
from feedsim.neural.poso.log import TrainingLog, simulate_log
from feedsim.neural.poso.plan import Plan
from feedsim.neural.poso.scores import expected_scores
from feedsim.neural.poso.variants import POSO, widened
from feedsim.neural.rankers.multitask_network import Design, MultitaskModel
from feedsim.neural.rankers.rows import Rows
from feedsim.neural.rankers.training import Examples

LEARNING_RATE = 0.02
"""On seeds 100 to 105, neither 0.01 nor 0.04 was clearly better for POSO or the plain input."""
_HISTORY = 4
"""Of a user's latest clicks. All 16 are nearly twice the work, and did not help POSO."""


def designs(question: str, layout: Layout) -> dict[str, Design]:
    """The plain input has the buckets that the gates read, and all three are of about one size."""
    wide = widened(Design(), layout)
    if question == "new_users":
        return {"flag": wide, "plain": replace(wide, newness="impressions"), "poso": POSO}
    gated = replace(POSO, gate="item_age")
    return {"flag": replace(wide, age_as_flag=True), "plain": wide, "poso": gated}


def run_strength(plan: Plan, questions: Sequence[str], task: Task) -> dict[str, Run]:
    """By question, the rows that it rests on and each model's scores."""
    train, test, _ = simulate_log(task, plan)
    layout, clicks = task.scenario.layout(), _clicked(train.examples)
    models: dict[Design, MultitaskModel] = {}
    run: Run = {}
    for question in questions:
        # The test days hold every newcomer but few regulars, so together they are no fair sample.
        log = test.of("new" if question == "new_users" else "regular")
        slots, rows = _asked_about(question, log), _short_history(log.examples.inputs)
        chances: dict[str, Floats] = {}
        for name, design in designs(question, layout).items():
            if design not in models:
                models[design] = _fit(design, layout, clicks, plan.passes, task.seed)
            chances[name] = models[design].chances(rows)
        chances["truth"] = log.truth
        learned_from = train.examples.happened[_asked_about(question, train), 0]
        run[question] = {
            "rows": {
                "train_clicks": float(len(clicks)),
                "own_train_clicks": float(learned_from.sum()),
                "test": float(slots.sum()),
            },
            "scores": {name: expected_scores(log, slots, own) for name, own in chances.items()},
        }
        task.add_work(task.work / len(questions))
    return {task.names[0]: run}


def _asked_about(question: str, log: TrainingLog) -> Bools:
    """The slots of new users, or of young items."""
    young = log.examples.inputs.age_days < Design.new_item_days
    own: Bools = log.is_new[:, None] if question == "new_users" else young
    return own & (log.examples.attention > 0)


def _fit(
    design: Design, layout: Layout, clicks: Examples, passes: float, seed: int
) -> MultitaskModel:
    keyed_rng = KeyedRng(seed)
    model = MultitaskModel(design, layout, keyed_rng.generator("network"))
    order = keyed_rng.generator("batches")
    model.train_after_click(clicks, passes * len(clicks), LEARNING_RATE, order)
    return model


def _clicked(examples: Examples) -> Examples:
    """Each click as a request with one slot."""
    request, slot = np.nonzero(examples.happened[..., 0])
    rows, at = _short_history(examples.inputs), (request, slot, None)
    inputs = Rows(
        rows.user[request],
        rows.impressions[request],
        rows.history[request],
        rows.remembered[request],
        rows.item[at],
        rows.age_days[at],
    )
    return Examples(inputs, examples.attention[at], examples.happened[at])


def _short_history(rows: Rows) -> Rows:
    history, remembered = rows.history[:, :_HISTORY], rows.remembered[:, :_HISTORY]
    return replace(rows, history=history, remembered=remembered)
