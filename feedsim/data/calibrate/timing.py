"""How long the calibrated scenario will take to run."""

from typing import NamedTuple

from feedsim.api.studies import run_jobs, seconds_needed, worker_bytes
from feedsim.data.calibrate.result import Calibration
from feedsim.data.calibrate.scaling import LARGEST_FACTOR, at_scale, halved, quicker_factor
from feedsim.data.calibrate.scenario_file import scenario_of

PILOT_BYTES = 600e6
LONG_SECONDS, QUICK_SECONDS = 300, 60


class Timing(NamedTuple):
    cpu_seconds: float
    jobs: int
    quicker_scale: float | None
    """For a long run, a `--scale` that gives a rough look sooner."""


def time_run(calibration: Calibration) -> Timing:
    """A world too large to build just for this is timed in small, since time follows traffic."""
    found, scale, pilot = calibration.findings, calibration.scale, calibration
    while worker_bytes(scenario_of(pilot)) > PILOT_BYTES and pilot.scale.traffic < LARGEST_FACTOR:
        pilot = at_scale(pilot, halved(found, pilot.scale))
    cpu_seconds = seconds_needed(scenario_of(pilot)) * pilot.scale.traffic / scale.traffic
    jobs = run_jobs(scenario_of(calibration))
    if (seconds := cpu_seconds / jobs) < LONG_SECONDS:
        return Timing(cpu_seconds, jobs, None)
    return Timing(cpu_seconds, jobs, quicker_factor(found, scale, seconds / QUICK_SECONDS))
