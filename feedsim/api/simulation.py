"""The engine, its world and its metrics, and the tasks that run them in a worker."""

from feedsim.engine.branches import arms_of, branch, run_until
from feedsim.engine.hooks import Router, ServedRound, SinglePolicy
from feedsim.engine.simulation import Simulation
from feedsim.measures import MetricSpec
from feedsim.metrics.definitions import METRICS, metrics_of
from feedsim.metrics.recorder import Values
from feedsim.runner.task import Run, Task
from feedsim.studies.sensitivity.baseline_run import baseline_alone, run_baseline
from feedsim.studies.sensitivity.log_statistics import (
    MOST_USER_ROWS,
    STATISTICS,
    ImpressionCounts,
    UserRows,
    log_scale,
    measure_items,
    measure_users,
    new_items,
    taste_lift,
)
from feedsim.studies.tasks import log_entry, log_writers
from feedsim.world.dataset import Cast, DatasetFacts
from feedsim.world.items import GivenItems
from feedsim.world.mechanisms.novelty import novelty
from feedsim.world.mechanisms.signals import DepthBlend
from feedsim.world.mechanisms.topics import MOST_TOPICS
from feedsim.world.round import Round
