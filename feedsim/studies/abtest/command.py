"""`feedsim abtest`."""

from typing import Annotated

import typer

from feedsim.studies.options import POLICY_HELP, GoalOptions, ScenarioName, StudyOptions


def abtest(
    scenario: ScenarioName,
    control: Annotated[str, typer.Argument(metavar="CONTROL", help=POLICY_HELP)],
    treatment: Annotated[
        str, typer.Argument(metavar="TREATMENT", help="Another, or the same again for an A/A test.")
    ],
    *,
    share: Annotated[
        float, typer.Option(help="The share of users, and of creators, that is treated.")
    ] = 0.5,
    goal: GoalOptions,
    options: StudyOptions,
) -> None:
    """Show what each A/B design would report, beside the true effect of a launch."""
    from feedsim.studies.abtest.study import AbTest

    loaded = goal.set_on(options.load(scenario, [control, treatment]))
    options.conduct(AbTest(loaded, control, treatment, share))
