"""A discrete-event simulator of a recommendation feed.

This is the only module that knows both the core and the add-ons. The public names load on first
use, so that `feedsim --help` stays instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

from feedsim import agents, classroom, data, neural  # noqa: F401  Each registers what it adds.
from feedsim.version import __version__

if TYPE_CHECKING:
    # Not in __all__, since `from feedsim import *` must work without the gym extra.
    from feedsim.agents.env import FeedEnv as FeedEnv
    from feedsim.errors import FeedsimError, InputError, PluginError
    from feedsim.feed.items import Feedback, Items
    from feedsim.feed.messages import Requests
    from feedsim.metrics.own import Metric
    from feedsim.policies.pools.pool import Pool, Queue
    from feedsim.policies.pools.tiered import DROP, PROMOTE, WAIT, Evidence, Gate
    from feedsim.policies.priors import Prior
    from feedsim.policies.ranker import Ranker
    from feedsim.policies.stages import Eligibility, Reranker
    from feedsim.scenario.loading import from_tables, load
    from feedsim.scenario.scenario import Scenario
    from feedsim.settings import Settings, setting
    from feedsim.studies.compare.figures import figures
    from feedsim.studies.compare.result import Results, open_results
    from feedsim.studies.compare.study import run
    from feedsim.studies.sensitivity.study import sensitivity
    from feedsim.studies.sweep.study import run_sweep
    from feedsim.studies.tune.study import tune
    from feedsim.world.mechanism import Mechanism

_HOMES = {
    "agents.env": "FeedEnv",
    "errors": "FeedsimError InputError PluginError",
    "feed.items": "Feedback Items",
    "feed.messages": "Requests",
    "metrics.own": "Metric",
    "policies.pools.pool": "Pool Queue",
    "policies.pools.tiered": "DROP PROMOTE WAIT Evidence Gate",
    "policies.priors": "Prior",
    "policies.ranker": "Ranker",
    "policies.stages": "Eligibility Reranker",
    "scenario.loading": "from_tables load",
    "scenario.scenario": "Scenario",
    "settings": "Settings setting",
    "studies.compare.figures": "figures",
    "studies.compare.result": "Results open_results",
    "studies.compare.study": "run",
    "studies.sensitivity.study": "sensitivity",
    "studies.sweep.study": "run_sweep",
    "studies.tune.study": "tune",
    "world.mechanism": "Mechanism",
}

__all__ = [
    "DROP", "PROMOTE", "WAIT", "Eligibility", "Evidence", "Feedback", "FeedsimError", "Gate",
    "InputError", "Items", "Mechanism", "Metric", "PluginError", "Pool", "Prior", "Queue", "Ranker",
    "Requests", "Reranker", "Results", "Scenario", "Settings", "__version__", "figures",
    "from_tables", "load", "open_results", "run", "run_sweep", "sensitivity", "setting", "tune",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(f"feedsim.{home}"), name)
    raise AttributeError(f"module 'feedsim' has no attribute {name!r}")
