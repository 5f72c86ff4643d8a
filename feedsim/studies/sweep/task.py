"""One worker's share of a sweep. It imports little, since every worker must load it."""

from dataclasses import replace
from typing import Any

import numpy as np

from feedsim.metrics.record import Record
from feedsim.studies.compare.task import run_task


def run_briefly(*task: Any) -> list[Record]:
    """As `run_task`, less the tables of topics and items. Only a log needs its items."""
    return [
        replace(record, items=record.items if record.log_parts else {}, topics=np.empty(0))
        for record in run_task(*task)
    ]
