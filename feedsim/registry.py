"""What feedsim can be asked for by name: kinds of policy parts, commands, tables and results.

The core's own entries are written here, and each add-on adds its own when feedsim is imported. An
entry is a path such as "module:Class", so nothing is imported until it is needed.
"""

from collections.abc import Mapping
from typing import NamedTuple


class Kind(NamedTuple):
    """A class that a scenario can choose by name, as in `kind = "greedy"`."""

    path: str
    phrase: str
    """How a report describes it. Each name in braces is replaced by that setting's value."""
    words: Mapping[str, str] = {}
    """Words to use in the phrase in place of some of the settings' values."""
    extra: str | None = None
    """The pip extra whose packages it needs, if any."""


_RANKERS = "feedsim.policies.rankers"
_PRIORS = "feedsim.policies.priors"
_POOLS = "feedsim.policies.pools"
_CONTEXTS = {
    "all": "the user's profile and clicks",
    "history": "the user's clicks",
    "profile": "the user's profile",
    "constant": "the item alone",
}

# fmt: off
KINDS: dict[str, dict[str, Kind]] = {
    "ranker": {
        "random": Kind(f"{_RANKERS}.uniform:Uniform", "at random"),
        "oracle": Kind(f"{_RANKERS}.oracle:Oracle",
            "by their true click rate, which no real platform knows"),
        "popular": Kind(f"{_RANKERS}.popular:Popular", "by their total clicks"),
        "greedy": Kind(f"{_RANKERS}.greedy:Greedy", "by their click rate so far"),
        "epsilon_greedy": Kind(f"{_RANKERS}.greedy:EpsilonGreedy", "by their click rate so far"),
        "ucb": Kind(f"{_RANKERS}.ucb:UpperConfidenceBound",
            "by their click rate so far, plus a bonus for doubt (UCB, c = {c})"),
        "bayes_ucb": Kind(f"{_RANKERS}.bayes_ucb:BayesUcb",
            "by their click rate so far, plus {z} times its standard deviation"),
        "thompson": Kind(f"{_RANKERS}.thompson:Thompson",
            "by a random draw from what their click rate may be (Thompson sampling)"),
        "personal_greedy": Kind(f"{_RANKERS}.personal:PersonalGreedy",
            "by their click rate so far and the user's taste for their topic"),
        "linucb": Kind(f"{_RANKERS}.linear:LinUcb",
            "by a linear model of {context}, plus a bonus for doubt (LinUCB)", _CONTEXTS),
        "linear_thompson": Kind(f"{_RANKERS}.linear:LinearThompson",
            "by a random draw from a linear model of {context}", _CONTEXTS),
    },
    "prior": {
        "fitted": Kind(f"{_PRIORS}:Fitted",
            "takes an item for average until it has had about {strength} impressions"),
        "fixed": Kind(f"{_PRIORS}:Fixed",
            "starts each item from a record of clicks to misses of {a} to {b}"),
        "constant": Kind(f"{_PRIORS}:Constant",
            "guesses a click rate of {mean} until an item has had about {strength} impressions"),
        "none": Kind(f"{_PRIORS}:NoPrior", "makes no guess about an untried item"),
        "content": Kind(f"{_PRIORS}:FromContent",
            "guesses a new item's click rate from its content"),
        "creator": Kind(f"{_PRIORS}:FromCreator",
            "guesses a new item's click rate from its creator's record"),
        "search": Kind(f"{_PRIORS}:FromSearch",
            "guesses a new item's click rate from its clicks in search"),
        "combined": Kind(f"{_PRIORS}:Combined",
            "guesses a new item's click rate from its content, creator and search together"),
    },
    "pool": {
        "explore": Kind(f"{_POOLS}.explore:ExplorePool",
            "for items with under {graduate_at} impressions"),
        "tiered": Kind(f"{_POOLS}.tiered:TieredPool",
            "to try new items in tiers of {tiers} impressions, promoting {gate}"),
        "guarantee": Kind(f"{_POOLS}.guarantee:Guarantee",
            "to give each new item {impressions} impressions in {within_hours} hours"),
    },
    "gate": {
        "three_way": Kind(f"{_POOLS}.tiered:ThreeWay",
            "those that clearly pass, and trying again if in doubt"),
        "raw": Kind(f"{_POOLS}.tiered:Raw", "by their raw rate"),
        "lower_bound": Kind(f"{_POOLS}.tiered:LowerBound", "only those that clearly pass"),
        "smoothed": Kind(f"{_POOLS}.tiered:Smoothed", "by their smoothed rate"),
    },
    "reranker": {
        "mmr": Kind("feedsim.policies.stages:MaximalMarginalRelevance",
            "puts a weight of {weight} on variety"),
    },
    "eligibility": {},
    "mechanism": {},
    "metric": {},
}
"""The kinds of each family. Only users' plug-ins belong to the last three families."""
# fmt: on

BASES: dict[str, str] = {
    "ranker": "feedsim.policies.ranker:Ranker",
    "prior": f"{_PRIORS}:Prior",
    "pool": f"{_POOLS}.pool:Pool",
    "gate": f"{_POOLS}.tiered:Gate",
    "reranker": "feedsim.policies.stages:Reranker",
    "eligibility": "feedsim.policies.stages:Eligibility",
    "mechanism": "feedsim.world.mechanism:Mechanism",
    "metric": "feedsim.metrics.own:Metric",
}
"""The class that every member of a family extends."""

COMMANDS: list[str] = [
    f"feedsim.cli.commands:{name}"
    for name in ("run", "compare", "sweep", "tune", "sensitivity", "abtest", "trace", "check")
]
"""Functions whose name, parameters and docstring each make a command."""

RESULTS: dict[str | None, str] = {
    None: "feedsim.studies.compare.result:Results",
    "sweep": "feedsim.studies.sweep.result:Sweep",
    "tune": "feedsim.studies.tune.result:TuneResults",
    "sensitivity": "feedsim.studies.sensitivity.result:Sensitivity",
    "abtest": "feedsim.studies.abtest.result:AbResults",
}
"""The class that opens a results folder, by the "study" in its summary.json."""

ADDED_MECHANISMS: dict[str, str] = {}
"""Add-ons' mechanisms, by the name of their table. The core's are in `world/settings.py`."""

DATASETS: dict[str, str] = {}
"""Add-ons' subclasses of `DatasetSettings`, by the name of their table."""

EXTRAS: dict[str, tuple[str, ...]] = {}
"""For each pip extra that a kind needs, the packages on which its numbers depend."""
