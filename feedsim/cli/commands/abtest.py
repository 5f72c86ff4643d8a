"""`feedsim abtest`."""

from typing import Annotated

import typer

from feedsim.cli import options, presenting


def command(
    scenario: options.ScenarioName,
    control: Annotated[
        str,
        typer.Argument(
            metavar="CONTROL", help="A policy in the file, a built-in kind, or file.py:Class."
        ),
    ],
    treatment: Annotated[
        str,
        typer.Argument(metavar="TREATMENT", help="Another, or the same again for an A/A test."),
    ],
    share: Annotated[
        float, typer.Option(help="The share of users, and of creators, that is treated.")
    ] = 0.5,
    assignments: options.Set = None,
    seeds: options.Seeds = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    out: options.Out = None,
    no_plots: options.NoPlots = False,
    formats: presenting.Formats = None,
    log: options.Log = False,
    as_json: options.Json = False,
) -> None:
    """Show what each A/B design would report, beside the true effect of a launch."""
    from feedsim.cli.progress import progress_bar
    from feedsim.report.wording import counted
    from feedsim.results.folders import NewFolder
    from feedsim.results.storage import to_json
    from feedsim.studies.abtest.result import save
    from feedsim.studies.abtest.study import AbTest
    from feedsim.views.abtest import present

    wishes = presenting.Wishes(as_json, formats, animate=False, no_plots=no_plots)
    loaded = options.load_scenario(scenario, assignments, seeds, [control, treatment])
    test = AbTest(loaded, control, treatment, share)
    label = f"Simulating {len(test.worlds)} worlds on {counted(loaded.seeds, 'seed')}"
    with NewFolder(loaded.name, out) as folder, progress_bar(label) as on_progress:
        results = test.run(
            jobs=jobs,
            cluster=cluster,
            log_folder=folder.draft if log else None,
            on_progress=on_progress,
        )
        save(results, folder.draft)
    present(results, folder.path, wishes.formats or (), plots=not no_plots, quiet=as_json)
    if as_json:
        print(to_json(results.summary))
