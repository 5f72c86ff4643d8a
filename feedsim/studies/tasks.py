"""The task code that several studies share. Every worker loads it, so it imports little."""

from feedsim.engine.branches import arms_of, branch, run_until
from feedsim.engine.hooks import Observer
from feedsim.engine.log import LogWriter
from feedsim.engine.simulation import Simulation
from feedsim.runner.task import Run, Task


def log_writers(task: Task) -> list[Observer]:
    """Return an observer that logs every impression, in a list, if the task asks for a log."""
    return [LogWriter(task.log_folder)] if task.log_folder else []


def log_of(simulation: Simulation) -> Run:
    """Return the entry of a `Run` that lists its log files. It is empty if nothing was logged."""
    writers = [observer for observer in simulation.observers if isinstance(observer, LogWriter)]
    return {"log": {"files": writers[0].parts()}} if writers else {}


def recorded(task: Task, simulation: Simulation) -> Run:
    """Run a simulation to its end, and return a `Run` that `Record.of` can read."""
    return vars(run_until(simulation, None, task.add_work).record()) | log_of(simulation)


def run_policies(task: Task) -> dict[str, Run]:
    """Simulate the task's policies on its seed, and return each policy's run."""
    arms, writers = arms_of(task.scenario, task.names), log_writers(task)
    return branch(
        task.scenario, task.seed, arms, lambda _, run: recorded(task, run), writers, task.add_work
    )
