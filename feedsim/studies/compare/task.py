"""One worker's share of a comparison. It imports little, since every worker must load it."""

from collections.abc import Sequence
from pathlib import Path

from feedsim.engine.branches import run_family
from feedsim.metrics.record import Record
from feedsim.runner.meter import Meter
from feedsim.scenario.scenario import Scenario


def run_task(
    scenario: Scenario,
    seed: int,
    names: Sequence[str],
    meter: Meter | None = None,
    log_folder: Path | None = None,
) -> list[Record]:
    """Run one family of policies on one seed."""
    writers = []
    if log_folder:
        from feedsim.engine.log import LogWriter

        writers.append(LogWriter(log_folder))
    records = []
    for run in run_family(scenario, seed, names, writers, meter.add if meter else None):
        records.append(record := run.record())
        for writer in run.observers:
            assert isinstance(writer, LogWriter)
            record.log_parts = writer.parts()
        del run
    return records
