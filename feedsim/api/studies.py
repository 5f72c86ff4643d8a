"""For an add-on's studies: the runner, saved results and the verdict. This loads Polars."""

from feedsim.results.folders import claim_folder
from feedsim.results.result import Result
from feedsim.results.tables import joined_log
from feedsim.runner.cores import worker_bytes
from feedsim.runner.execute import Execution, execute
from feedsim.runner.saved import resumable
from feedsim.studies.check.timing import run_jobs, seconds_needed
from feedsim.studies.decision import Contest, Decision, decide
from feedsim.studies.goal import Goal
from feedsim.studies.offline.shadow import LogEstimates, Shadow
from feedsim.studies.price import priced
from feedsim.studies.study import TUNING_SEED_OFFSET, Study
from feedsim.studies.verdict import in_words
