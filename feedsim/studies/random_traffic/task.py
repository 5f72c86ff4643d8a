"""A comparison's task for a scenario with an `[offline]` table."""

from collections.abc import Sequence
from pathlib import Path

from feedsim.engine.branches import run_until
from feedsim.engine.log import LogWriter
from feedsim.engine.simulation import Simulation
from feedsim.metrics.record import Record
from feedsim.runner.meter import Meter
from feedsim.scenario.scenario import Scenario
from feedsim.studies.random_traffic.result import LoggerRecord
from feedsim.studies.random_traffic.shadow import Shadow


def run_shadowed(
    scenario: Scenario,
    seed: int,
    names: Sequence[str],
    meter: Meter | None = None,
    log_folder: Path | None = None,
) -> list[Record]:
    """The plain task's very runs, with the targets shadowing every policy that is not one."""
    assert scenario.offline
    targets, records = scenario.offline.targets, []
    on_work = meter.add if meter else None
    writers = [LogWriter(log_folder)] if log_folder else []
    trunk = Simulation(scenario, seed, scenario.baseline_name, [*names, *targets], writers)
    for name in sorted(names, key=scenario.start_day):
        run_until(trunk, scenario.start_day(name), on_work)
        if name in targets:
            run = run_until(trunk.fork(name), None, on_work)
            record = run.record()
        else:
            run = trunk.fork(name, targets)
            run_until(run, max(run.day, scenario.switch_day), on_work)
            run.router = shadow = Shadow(run, name, targets)
            run.observers = [*run.observers, shadow]
            record = LoggerRecord(
                **vars(run_until(run, None, on_work).record()),
                random_share=shadow.random_share,
                direct_cost=shadow.direct_cost,
                attempts=shadow.attempts(),
            )
        for observer in run.observers:
            if isinstance(observer, LogWriter):
                record.log_parts = observer.parts()
        records.append(record)
        run = shadow = None  # type: ignore[assignment]  # Or the next fork would make three worlds.
    return records
