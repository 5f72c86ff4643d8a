"""A comparison's task for a scenario with an `[offline]` table."""

from feedsim.engine.branches import arms_of, branch, run_until
from feedsim.engine.simulation import Simulation
from feedsim.runner.task import Run, Task
from feedsim.studies.offline.shadow import Shadow
from feedsim.studies.tasks import log_writers, recorded


def run_shadowed(task: Task) -> dict[str, Run]:
    """The plain task's very runs, with the targets shadowing every policy that is not one."""
    scenario = task.scenario
    assert scenario.offline
    targets = scenario.offline.targets

    def finish(name: str, run: Simulation) -> Run:
        if name in targets:
            return recorded(task, run)
        run_until(run, max(run.day, scenario.switch_day), task.add_work)
        run.router = shadow = Shadow(run, name, targets)
        run.observers = [*run.observers, shadow]
        return recorded(task, run) | {"offline": shadow.findings()}

    arms = [
        arm if arm.name in targets else arm._replace(waiting=targets)
        for arm in arms_of(scenario, task.names)
    ]
    return branch(scenario, task.seed, arms, finish, log_writers(task), task.add_work)
