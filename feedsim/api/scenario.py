"""Scenarios and their settings, dotted keys, and the files that they name."""

from feedsim.files import content_digest, encoding_of, find_file, parts_of, whole_file
from feedsim.plugins.choice import Choice, choices_in
from feedsim.plugins.code import file_name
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
from feedsim.scenario.problems import Problem, problems_in, scenario_error, value_at
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.schema import FORMAT, LOOP_SWITCH, MOST_DAYS, Lesson, RunSettings
from feedsim.scenario.sliders import number_type
from feedsim.scenario.study_tables import LogWindow
from feedsim.settings import Settings, is_live, setting
from feedsim.stamp import code_stamp, digest
