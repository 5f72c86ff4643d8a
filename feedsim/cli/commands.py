"""The core's commands. A function's parameters are its options, and its docstring is its help.

Each command imports what it needs only when it is called, so that `--help` is instant.
"""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from feedsim.cli.options import (
    Animate,
    GoalOptions,
    Json,
    OutputOptions,
    RaceOptions,
    ScenarioName,
    Set,
    StudyOptions,
    WorkerOptions,
    load_scenario,
    print_answer,
)
from feedsim.errors import FeedsimError, InputError, PluginError

_POLICY_HELP = "A policy in the file, a built-in kind, or file.py:Class."


def run(
    scenario: ScenarioName, goal: GoalOptions, options: RaceOptions, animate: Animate = False
) -> None:
    """Run every policy in a scenario, and compare them."""
    from feedsim.report.terminal import for_shell, say_path
    from feedsim.studies.compare.study import Comparison

    loaded = goal.applied_to(options.load(scenario))
    options.run_study(Comparison(loaded.titled(), options.most_seeds()), animate)
    if options.as_json or loaded.log:  # The verdict on a fitted scenario names the next step.
        return
    if loaded.sweep and loaded.sweep.vary:
        say_path("This scenario also has a grid to run: feedsim sweep", for_shell(scenario))
    if loaded.uncertain:
        say_path("To allow for its uncertain values: feedsim sensitivity", for_shell(scenario))


def compare(
    scenario: ScenarioName,
    names: Annotated[
        list[str],
        typer.Argument(metavar="NAME...", help=f"{_POLICY_HELP} The first is the baseline."),
    ],
    goal: GoalOptions,
    options: RaceOptions,
    animate: Animate = False,
) -> None:
    """Run only the named policies in a scenario's world, and compare them."""
    from feedsim.studies.compare.study import Comparison

    loaded = goal.applied_to(options.load(scenario, names).comparing(names))
    options.run_study(Comparison(loaded.titled(), options.most_seeds()), animate)


def sweep(
    scenario: ScenarioName,
    *,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B,C",
            help="An axis of the grid; repeatable. Replaces the scenario's grid.",
        ),
    ] = None,
    goal: GoalOptions,
    choose: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY",
            help="A varied key that is yours to choose; the rest get an answer for each value. "
            "Default: those of policies, and the feed's slots, refresh and no-repeat rule.",
        ),
    ] = None,
    options: StudyOptions,
) -> None:
    """Run a grid of settings: see where the winner changes, and find the best."""
    from feedsim.scenario.keys import parse_assignment
    from feedsim.studies.sweep.grid import with_request
    from feedsim.studies.sweep.study import SweepStudy

    loaded = with_request(options.load(scenario), vary or [], choose or [])
    sweep_has_goal = loaded.sweep and loaded.sweep.is_set
    table = "objective" if loaded.objective and not sweep_has_goal else "sweep"
    loaded = goal.applied_to(loaded, table)
    fixed = [parse_assignment(text)[0] for text in options.assignments or []]
    result = options.run_study(SweepStudy(loaded, fixed))
    if errors := result.errors:
        raise FeedsimError(
            f"{len(errors)} of the sweep's cells failed. The rest are saved: the same command "
            f"with --out {result.folder} tries only these again, unless you edit a plug-in or "
            f"a setting. The first cause:\n{errors[0][1]}"
        )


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
    options: RaceOptions,
) -> None:
    """Give every policy the same number of trials, then compare them on fresh seeds."""
    from feedsim.report.terminal import say_path
    from feedsim.scenario.study_tables import TuneSettings
    from feedsim.studies.tune.result import TUNED
    from feedsim.studies.tune.study import TuneStudy

    loaded = goal.applied_to(options.load(scenario)).titled()
    table = (loaded.tune or TuneSettings()).model_dump(exclude_none=True)
    table["trials"] = trials or table["trials"]
    table["fixed"] += fixed or []
    table["ranges"] |= _parse_ranges(ranges)
    result = options.run_study(TuneStudy(loaded.changed({"tune": table}), options.most_seeds()))
    assert result.folder
    say_path("Tuned:  ", result.folder / TUNED, stderr=options.as_json)


def sensitivity(
    scenario: ScenarioName,
    *,
    worlds: Annotated[
        int | None,
        typer.Option(
            min=4,
            help="Worlds to compare in. Default: 32. Each gets --seeds seeds, by default 1, or up "
            "to 4 in a small feed.",
        ),
    ] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option(
            "--range",
            metavar="KEY=LOW..HIGH",
            help="Draw from this range, or from A,B,C; `off` keeps it as written. Repeatable.",
        ),
    ] = None,
    goal: GoalOptions,
    options: StudyOptions,
) -> None:
    """Compare the policies across the worlds that the scenario's uncertain values allow."""
    from feedsim.studies.sensitivity.study import SensitivityStudy
    from feedsim.studies.sensitivity.worlds import uncertain_table

    loaded = goal.applied_to(options.load(scenario)).titled()
    table = uncertain_table(
        loaded.uncertain or {}, options.assignments or [], _parse_ranges(ranges)
    )
    options.run_study(SensitivityStudy(loaded.changed({"uncertain": table}), worlds, options.seeds))


def _parse_ranges(options: list[str] | None) -> dict[str, Any]:
    """Return what `--range` options give for each key, as a scenario's table would hold it."""
    from feedsim.scenario.keys import OFF, parse_assignment, parse_value, split_values

    def parse(text: str) -> Any:
        if (".." in text and "{" not in text) or text.strip() == OFF:
            return text.strip()
        return [OFF if value is None else value for value in map(parse_value, split_values(text))]

    return {key: parse(text) for key, text in map(parse_assignment, options or [])}


def abtest(
    scenario: ScenarioName,
    control: Annotated[str, typer.Argument(metavar="CONTROL", help=_POLICY_HELP)],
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

    loaded = goal.applied_to(options.load(scenario, [control, treatment]))
    options.run_study(AbTest(loaded, control, treatment, share))


def trace(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's results folder.")],
    *,
    item: Annotated[int | None, typer.Option(metavar="N", min=0, help="An item's id.")] = None,
    user: Annotated[int | None, typer.Option(metavar="N", min=0, help="A user's id.")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the run's first.")] = None,
    trust: Annotated[
        bool, typer.Option("--trust", help="Run the folder's plug-ins, which are Python.")
    ] = False,
    workers: WorkerOptions,
    as_json: Json = False,
) -> None:
    """Tell one item's or user's story under each policy, by simulating one seed again."""
    number = user if item is None else item
    if number is None or None not in (item, user):
        raise InputError("Name one of the two: --item N or --user N.")

    from feedsim.studies.trace import report, study

    subject: Literal["item", "user"] = "user" if item is None else "item"
    stories = study.trace(folder, subject, number, workers.execution(), seed, trust)
    print_answer(report.report(stories), asdict(stories), as_json)


def check(scenario: ScenarioName, assignments: Set = None, as_json: Json = False) -> None:
    """Validate a scenario, check that its policies keep the contract, and time it."""
    from feedsim.studies.check.study import check_scenario

    result = check_scenario(load_scenario(scenario, assignments))
    print_answer(result.report(scenario), result.as_json(), as_json)
    if result.failures:
        raise PluginError("\n\n".join(result.failures))


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Saved results, such as outputs/death_spiral/001.")
    ],
    options: OutputOptions,
    animate: Animate = False,
) -> None:
    """Redraw the table, the figures and report.html from saved results."""
    from feedsim.results.result import open_study
    from feedsim.results.tables import expecting_shape, refusing_damage

    options.refuse_conflicts(animate)
    result = open_study(folder)
    with ExitStack() as stack:
        if result.manifest is None:  # In format 1, nothing has checked the shape of the summary.
            stack.enter_context(refusing_damage(folder))
            stack.enter_context(expecting_shape("summary.json"))
        options.present(result, animate)


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The file to write: NAME.toml.")],
    like: Annotated[
        str | None, typer.Option(metavar="SCENARIO", help="Start from this bundled scenario.")
    ] = None,
) -> None:
    """Write a commented scenario to edit."""
    from feedsim.report.terminal import for_shell, say_path
    from feedsim.scenario.loading import write_new

    path = write_new(name, like)
    say_path("Wrote", path)
    say_path("Edit it, then: feedsim run", for_shell(path))


def list_(
    only: Annotated[
        Literal["scenarios", "policies", "metrics", "settings"] | None,
        typer.Argument(metavar="[WHAT]", help="scenarios, policies, metrics or settings."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the bundled scenarios, the policies and their settings, and the metrics."""
    from feedsim.cli import listing

    print_answer(listing.report(only), listing.as_data(only), as_json)
