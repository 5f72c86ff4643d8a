"""One worker's share of a comparison. It imports little, since every worker must load it."""

from feedsim.engine.branches import arms_of, branch
from feedsim.runner.task import Run, Task
from feedsim.studies.recording import log_writers, recorded


def run_policies(task: Task) -> dict[str, Run]:
    arms, writers = arms_of(task.scenario, task.names), log_writers(task)
    return branch(
        task.scenario, task.seed, arms, lambda _, run: recorded(task, run), writers, task.add_work
    )
