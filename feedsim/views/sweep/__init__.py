"""A sweep's tables, figures and report."""

from collections.abc import Sequence
from pathlib import Path

from feedsim.studies.sweep.report import show_sweep, write_report
from feedsim.studies.sweep.result import open_sweep

__all__ = ["redraw", "show_sweep", "write_report"]


def redraw(folder: Path, formats: Sequence[str] = ()) -> None:
    """Rebuild the figures and the report from a sweep's saved files, and print its table."""
    sweep, scenario = open_sweep(folder)
    write_report(sweep, scenario, formats=formats)
    show_sweep(sweep, scenario)
