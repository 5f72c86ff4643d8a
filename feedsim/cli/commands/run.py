"""`feedsim run`."""

from feedsim.cli import options, presenting


def command(
    scenario: options.ScenarioName,
    assignments: options.Set = None,
    seeds: options.Seeds = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    out: options.Out = None,
    no_plots: options.NoPlots = False,
    formats: presenting.Formats = None,
    animate: presenting.Animate = False,
    log: options.Log = False,
    as_json: options.Json = False,
) -> None:
    """Run every policy in a scenario, and compare them."""
    wishes = presenting.Wishes(as_json, formats, animate, no_plots)
    loaded = options.load_scenario(scenario, assignments, seeds)
    presenting.simulate(loaded, wishes, jobs=jobs, cluster=cluster, out=out, log=log)
    if loaded.sweep and loaded.sweep.vary and not as_json:
        from feedsim.report.terminal import say_path

        say_path("This scenario also has a grid to run: feedsim sweep", scenario)
