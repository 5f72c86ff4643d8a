"""The `feedsim poso` command. It imports the study only when run, so that help stays fast."""

from typing import Annotated

import typer

from feedsim.api import EXTRAS, InputError, missing_extra
from feedsim.api.commands import ScenarioName, StudyOptions


def poso(
    scenario: ScenarioName = "poso",
    *,
    variants: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Train only these variants, and flag. Default: all."),
    ] = None,
    logged_by: Annotated[
        str | None,
        typer.Option(
            metavar="POLICY",
            help="The policy whose log is used. Default: the first personal one with no network.",
        ),
    ] = None,
    train_days: Annotated[int, typer.Option(help="Days to train on, after a warm-up.")] = 10,
    test_days: Annotated[int, typer.Option(help="Later days to test on.")] = 30,
    passes: Annotated[float, typer.Option(help="Passes over the training rows.")] = 2.0,
    no_control: Annotated[
        bool,
        typer.Option("--no-control", help="Skip the world in which newcomers are like regulars."),
    ] = False,
    strengths: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="How far new users and young items differ in what is liked, each from 0 to 1; "
            "or none. Default: 0,0.5,1.",
        ),
    ] = None,
    options: StudyOptions,
) -> None:
    """Train plain and POSO networks on one log, and test them on later days."""
    from importlib.util import find_spec

    if not all(map(find_spec, EXTRAS["neural"])):
        raise InputError(f"`feedsim poso` {missing_extra('neural')}")

    from feedsim.neural.poso.plan import Plan
    from feedsim.neural.poso.result import VARIANTS
    from feedsim.neural.poso.study import PosoStudy

    names = list(VARIANTS) if variants is None else [name.strip() for name in variants.split(",")]
    levels = None if strengths is None else _parse_strengths(strengths)
    plan = Plan(logged_by, names, train_days, test_days, passes, not no_control, levels)
    options.run_study(PosoStudy(options.load(scenario), plan))


def _parse_strengths(text: str) -> list[float]:
    try:
        return [] if text.strip() == "none" else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"--strengths is {text!r}. Write numbers such as 0,0.5,1, or none."
        ) from None
