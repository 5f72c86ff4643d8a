"""`feedsim poso`."""

from typing import Annotated

import typer

from feedsim.cli import options, presenting
from feedsim.errors import InputError, missing_extra


def command(
    scenario: options.ScenarioName = "poso",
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
    assignments: options.Set = None,
    seeds: options.Seeds = None,
    jobs: options.Jobs = None,
    out: options.Out = None,
    no_plots: options.NoPlots = False,
    formats: presenting.Formats = None,
    as_json: options.Json = False,
) -> None:
    """Train plain and POSO networks on one log, and test them on later days."""
    from importlib.util import find_spec

    if not all(map(find_spec, ("jax", "equinox", "optax"))):
        raise InputError(f"`feedsim poso` {missing_extra('neural')}")

    from feedsim.cli.progress import progress_bar
    from feedsim.report.wording import counted
    from feedsim.results.folders import NewFolder
    from feedsim.results.storage import to_json
    from feedsim.studies.poso.plan import Plan
    from feedsim.studies.poso.report import present
    from feedsim.studies.poso.result import VARIANTS
    from feedsim.studies.poso.study import run_study

    presenting.Wishes(as_json, formats, animate=False, no_plots=no_plots)
    names = list(VARIANTS) if variants is None else [name.strip() for name in variants.split(",")]
    plan = Plan(logged_by, names, train_days, test_days, passes, control=not no_control)
    loaded = options.load_scenario(scenario, assignments, seeds)
    plan.world(loaded)  # Whatever is wrong is told before a folder is made.
    label = f"Training {counted(len(plan.names), 'variant')} on {counted(loaded.seeds, 'seed')}"
    with NewFolder(f"{loaded.name}_study", out) as folder, progress_bar(label) as on_progress:
        results = run_study(loaded, plan, jobs=jobs, on_progress=on_progress)
        results.save(folder.draft)
    present(results, folder.path, formats or (), plots=not no_plots, quiet=as_json)
    if as_json:
        print(to_json(results.summary))
