"""For code that runs in a worker: scenarios, worlds, policies and the engine."""

from feedsim.arrays import (
    EMPTY,
    Array,
    Batch,
    Bools,
    Floats,
    GrowingColumns,
    Index,
    Ints,
    Keys,
    read_only,
)
from feedsim.engine.branches import arms_of, branch, run_until
from feedsim.engine.hooks import Router, ServedRound, SinglePolicy
from feedsim.engine.simulation import Simulation
from feedsim.feed.items import Feedback, Items
from feedsim.feed.layout import LONGEST_WINDOW, MINUTES_PER_DAY, Layout, PeakLoad, needs_newcomers
from feedsim.feed.messages import Context, Requests, Slates, Source
from feedsim.feed.platform import RECENT_CLICKS, VETERAN
from feedsim.files import content_digest, encoding_of, find_file, parts_of, whole_file
from feedsim.kernels.barred import Barred, empty_marks, mark
from feedsim.kernels.compiler import kernel
from feedsim.kernels.counts import CLICKS, TRIALS
from feedsim.kernels.draws import unit
from feedsim.kernels.ridge import pairs
from feedsim.kernels.tally import CLICKED, RANKED, SHOWN
from feedsim.kernels.top_k import Ranking, pad, push, room_for
from feedsim.measures import MetricSpec
from feedsim.metrics.definitions import metrics_of
from feedsim.metrics.recorder import Values
from feedsim.plugins.choice import Choice, choices_in
from feedsim.plugins.code import file_name
from feedsim.policies.part import Part, needs
from feedsim.policies.policy import Policy, is_personal
from feedsim.policies.ranker import Ranker
from feedsim.policies.rankers.linear import Regressions
from feedsim.policies.settings import PolicySettings
from feedsim.randomness import KeyedRng
from feedsim.runner.task import Run, Task
from feedsim.scenario.dataset import DatasetSettings, LoadedDataset
from feedsim.scenario.keys import (
    as_changes,
    flattened,
    join_key,
    look_up,
    parse_assignment,
    parse_value,
    split_key,
)
from feedsim.scenario.limits import MOST_BYTES, expected_days, requests_per_day
from feedsim.scenario.loading import bundled, from_tables, load
from feedsim.scenario.problems import Problem, problems_in, refuse, value_at
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import FORMAT, MOST_DAYS, Lesson, RunSettings
from feedsim.scenario.sliders import number_type
from feedsim.settings import Settings, is_live, setting
from feedsim.stamp import code_stamp, digest
from feedsim.statistics import (
    NOTHING,
    Interval,
    PerSeed,
    differences,
    estimate,
    interval,
    series,
    signs_of,
)
from feedsim.studies.offline.estimators import (
    CONCLUSIVE_ERRORS,
    OfflineEstimates,
    RateEstimate,
    Reach,
    offline_estimates,
    target_reach,
)
from feedsim.studies.tasks import log_of, log_writers
from feedsim.world.dataset import Cast, DatasetFacts
from feedsim.world.items import GivenItems
from feedsim.world.mechanisms.novelty import novelty
from feedsim.world.mechanisms.signals import DepthBlend
from feedsim.world.mechanisms.topics import MOST_TOPICS
from feedsim.world.round import Round
