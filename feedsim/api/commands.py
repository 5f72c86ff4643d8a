"""For an add-on's commands: the common options. Importing this loads only Typer."""

from feedsim.cli.options import (
    Json,
    NoPlots,
    ScenarioName,
    Set,
    StudyOptions,
    WorkerOptions,
    load_scenario,
    print_answer,
)
