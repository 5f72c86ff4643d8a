"""Which of the study's many gaps are clear, and which variant to choose."""

import itertools
from typing import Any

from feedsim.api.simulation import PerSeed, Scenario, differences, series, signs_of
from feedsim.api.studies import Contest, Decision, Goal, decide
from feedsim.neural.poso.result import BASELINE, GROUPS, QUESTIONS, SUMMED_UP

Summary = dict[str, Any]
Key = tuple[str | float, ...]
Signs = dict[Key, int]
"""For each gap, 1 or -1 if it is clear, and else 0. A key is one of:

- ("variants" or "control", variant, group, task, metric), for a gap to the baseline;
- ("difference", variant, metric), for new users' gap less that in the control;
- ("strengths", question, strength, model, other model, metric).
"""

TASKS = ("click", "finish", "like")
METRICS = {"gauc": "GAUC", "log_loss": "log loss"}
PAIRS = (("plain", "flag"), ("poso", "flag"), ("poso", "plain"))
_GAUC_BY_CHANCE = 0.5


def clear_gaps(summary: Summary) -> Signs:
    """Test together all the gaps that the answer shows. Those task by task are a second family."""

    def gaps(arm: str, name: str, group: str, task: str, metric: str) -> PerSeed:
        own, base = (summary[arm][each][group][task][metric]["values"] for each in (name, BASELINE))
        return differences(own, base)

    shown, by_task = dict[Key, PerSeed](), dict[Key, PerSeed]()
    variants = [name for name in summary["networks"] if name != BASELINE]
    for key in itertools.product(["variants"], variants, GROUPS, [SUMMED_UP, *TASKS], METRICS):
        (shown if key[3] == SUMMED_UP else by_task)[key] = gaps(*key)
    for name, metric in itertools.product(summary["gain_over_control"], METRICS):
        here, there = ((arm, name, "new", SUMMED_UP, metric) for arm in ("variants", "control"))
        shown[there] = gaps(*there)
        shown["difference", name, metric] = differences(shown[here], shown[there])
    for question in QUESTIONS if "strengths" in summary else ():
        for point, pair, metric in itertools.product(
            summary["strengths"][question], PAIRS, METRICS
        ):
            values = (point["scores"][model][metric]["values"] for model in pair)
            shown["strengths", question, point["strength"], *pair, metric] = differences(*values)
    return signs_of(shown) | signs_of(by_task)


def goal_of(scenario: Scenario) -> Goal:
    """Variants are chosen by new users' GAUC, as in the paper."""
    return Goal(
        "gauc",
        negligible=scenario.negligible,
        may_recommend=Goal.of(scenario).may_recommend,
        units={"gauc": "share"},
        labels={"gauc": "new users' GAUC"},
    )


def choose_variant(scenario: Scenario, summary: Summary) -> Decision:
    """GAUC is counted from chance, so that a negligible gain is a share of what was learned."""
    signs, options = clear_gaps(summary), {}
    for name in summary["networks"]:
        values = summary["variants"][name]["new"][SUMMED_UP]["gauc"]["values"]
        options[name] = {"gauc": series(differences(values, [_GAUC_BY_CHANCE] * len(values)))}
    clear = {name: signs.get(("variants", name, "new", SUMMED_UP, "gauc"), 0) for name in options}
    shown = sum(not set(key) & set(TASKS) for key in signs)
    return decide(goal_of(scenario), Contest(options, BASELINE, signs=clear, family_size=shown))
