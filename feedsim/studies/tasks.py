"""What workers run for several studies. Every worker loads this module, so it imports little."""

from feedsim.engine.branches import arms_of, branch, run_until
from feedsim.engine.hooks import Observer
from feedsim.engine.log import LogWriter
from feedsim.engine.simulation import Simulation
from feedsim.runner.task import Run, Task


def log_writers(task: Task) -> list[Observer]:
    return [LogWriter(task.log_folder)] if task.log_folder else []


def log_of(simulation: Simulation) -> Run:
    """What a run says of its log: nothing, unless one of `log_writers` watched it."""
    writers = [observer for observer in simulation.observers if isinstance(observer, LogWriter)]
    return {"log": {"files": writers[0].parts()}} if writers else {}


def recorded(task: Task, simulation: Simulation) -> Run:
    """Run it to the end. `Record.of` turns the result back into its record."""
    return vars(run_until(simulation, None, task.add_work).record()) | log_of(simulation)


def run_policies(task: Task) -> dict[str, Run]:
    arms, writers = arms_of(task.scenario, task.names), log_writers(task)
    return branch(
        task.scenario, task.seed, arms, lambda _, run: recorded(task, run), writers, task.add_work
    )
