"""`feedsim run` and `feedsim compare`."""

from typing import Annotated

import typer

from feedsim.studies.options import POLICY_HELP, Animate, GoalOptions, ScenarioName, StudyOptions


def run(
    scenario: ScenarioName, goal: GoalOptions, options: StudyOptions, animate: Animate = False
) -> None:
    """Run every policy in a scenario, and compare them."""
    from feedsim.report.terminal import for_shell, say_path
    from feedsim.studies.compare.study import Comparison

    loaded = goal.set_on(options.load(scenario))
    options.conduct(Comparison(loaded.titled()), animate)
    if loaded.sweep and loaded.sweep.vary and not options.as_json:
        say_path("This scenario also has a grid to run: feedsim sweep", for_shell(scenario))


def compare(
    scenario: ScenarioName,
    names: Annotated[
        list[str],
        typer.Argument(metavar="NAME...", help=f"{POLICY_HELP} The first is the baseline."),
    ],
    goal: GoalOptions,
    options: StudyOptions,
    animate: Animate = False,
) -> None:
    """Run only the named policies in a scenario's world, and compare them."""
    from feedsim.studies.compare.study import Comparison

    loaded = goal.set_on(options.load(scenario, names).comparing(names))
    options.conduct(Comparison(loaded.titled()), animate)
