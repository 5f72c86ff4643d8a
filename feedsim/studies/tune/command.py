"""`feedsim tune`."""

from typing import Annotated, Any

import typer

from feedsim.studies.options import GoalOptions, ScenarioName, StudyOptions


def tune(
    scenario: ScenarioName,
    *,
    trials: Annotated[
        int | None, typer.Option(min=2, help="Settings that each policy tries. Default: 20.")
    ] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range",
            metavar="KEY=LOW..HIGH",
            help="Search this range, or the values A,B,C; `off` keeps it as written. Repeatable.",
        ),
    ] = None,
    fixed: Annotated[
        list[str] | None,
        typer.Option(metavar="POLICY", help="Leave this policy as it is. Repeatable."),
    ] = None,
    goal: GoalOptions,
    options: StudyOptions,
) -> None:
    """Give every policy the same number of trials, then compare them on fresh seeds."""
    from feedsim.report.terminal import say_path
    from feedsim.scenario.keys import OFF, parse_assignment, parse_value, split_values
    from feedsim.scenario.tune import TuneSettings
    from feedsim.studies.tune.result import TUNED
    from feedsim.studies.tune.study import TuneStudy

    def parse(text: str) -> Any:
        if ".." in text or text.strip() == OFF:
            return text.strip()
        return [OFF if value is None else value for value in map(parse_value, split_values(text))]

    loaded = goal.set_on(options.load(scenario)).titled()
    table = (loaded.tune or TuneSettings()).model_dump(exclude_none=True)
    table["trials"] = trials or table["trials"]
    table["fixed"] += fixed or []
    table["ranges"] |= {key: parse(text) for key, text in map(parse_assignment, ranges or [])}
    result = options.conduct(TuneStudy(loaded.changed({"tune": table})))
    assert result.folder
    say_path("Tuned:  ", result.folder / TUNED, stderr=options.as_json)
