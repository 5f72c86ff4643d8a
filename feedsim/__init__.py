"""A discrete-event simulator of a recommendation feed.

The public names load on first use, so that `feedsim --help` stays instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

from feedsim.gym_registration import register_environment as _register_environment
from feedsim.version import __version__

if TYPE_CHECKING:
    # Not in __all__, since `from feedsim import *` must work without the gym extra.
    from feedsim.agents.env import FeedEnv as FeedEnv
    from feedsim.errors import FeedsimError, InputError, PluginError
    from feedsim.feed.items import Items
    from feedsim.feed.messages import Feedback, Requests
    from feedsim.metrics.own import Metric
    from feedsim.policies.diversity import Reranker
    from feedsim.policies.eligibility import Eligibility
    from feedsim.policies.pools.gates import DROP, PROMOTE, WAIT, Evidence, Gate
    from feedsim.policies.pools.pool import Pool, Queue
    from feedsim.policies.priors import Prior
    from feedsim.policies.ranker import Ranker
    from feedsim.scenario.loading import from_tables, load
    from feedsim.scenario.scenario import Scenario
    from feedsim.settings import Settings, setting
    from feedsim.studies.compare.figures import figures
    from feedsim.studies.compare.result import Results, open_results
    from feedsim.studies.compare.study import run
    from feedsim.studies.sweep.study import run_sweep
    from feedsim.studies.tune.study import tune
    from feedsim.world.mechanism import Mechanism

_HOMES = {
    "agents.env": "FeedEnv",
    "errors": "FeedsimError InputError PluginError",
    "feed.items": "Items",
    "feed.messages": "Feedback Requests",
    "metrics.own": "Metric",
    "world.mechanism": "Mechanism",
    "policies.eligibility": "Eligibility",
    "policies.diversity": "Reranker",
    "policies.pools.gates": "DROP PROMOTE WAIT Evidence Gate",
    "policies.pools.pool": "Pool Queue",
    "policies.priors": "Prior",
    "policies.ranker": "Ranker",
    "studies.compare.result": "Results open_results",
    "scenario.loading": "from_tables load",
    "scenario.scenario": "Scenario",
    "settings": "Settings setting",
    "studies.compare.study": "run",
    "studies.sweep.study": "run_sweep",
    "studies.tune.study": "tune",
    "studies.compare.figures": "figures",
}

__all__ = [
    "DROP", "PROMOTE", "WAIT", "Eligibility", "Evidence", "Feedback", "FeedsimError", "Gate",
    "InputError", "Items", "Mechanism", "Metric", "PluginError", "Pool", "Prior", "Queue", "Ranker",
    "Requests", "Reranker", "Results", "Scenario", "Settings", "__version__", "figures",
    "from_tables", "load", "open_results", "run", "run_sweep", "setting", "tune",
]  # fmt: skip

_register_environment()


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(f"feedsim.{home}"), name)
    raise AttributeError(f"module 'feedsim' has no attribute {name!r}")
