"""The built-in kinds of each family of parts. They are imported only when chosen."""

_RANKERS = "feedsim.policies.rankers"
_POOLS = "feedsim.policies.pools"

BUILT_IN: dict[str, dict[str, str]] = {
    "ranker": {
        "random": f"{_RANKERS}.uniform:Uniform",
        "oracle": f"{_RANKERS}.oracle:Oracle",
        "popular": f"{_RANKERS}.popular:Popular",
        "greedy": f"{_RANKERS}.greedy:Greedy",
        "epsilon_greedy": f"{_RANKERS}.greedy:EpsilonGreedy",
        "ucb": f"{_RANKERS}.ucb:UpperConfidenceBound",
        "bayes_ucb": f"{_RANKERS}.bayes_ucb:BayesUcb",
        "thompson": f"{_RANKERS}.thompson:Thompson",
        "personal_greedy": f"{_RANKERS}.personal:PersonalGreedy",
        "linucb": f"{_RANKERS}.linear:LinUcb",
        "linear_thompson": f"{_RANKERS}.linear:LinearThompson",
        "two_tower": "feedsim.neural.two_tower:TwoTower",
        "neural_bandit": "feedsim.neural.bandit:NeuralBandit",
        "multitask": "feedsim.neural.multitask:Multitask",
        "poso": "feedsim.neural.multitask:Poso",
    },
    "prior": {
        "fitted": "feedsim.policies.priors:Fitted",
        "fixed": "feedsim.policies.priors:Fixed",
        "none": "feedsim.policies.priors:NoPrior",
        "content": "feedsim.policies.learned_priors:FromContent",
        "creator": "feedsim.policies.learned_priors:FromCreator",
        "search": "feedsim.policies.learned_priors:FromSearch",
        "combined": "feedsim.policies.learned_priors:Combined",
    },
    "pool": {
        "explore": f"{_POOLS}.explore:ExplorePool",
        "tiered": f"{_POOLS}.tiered:TieredPool",
        "guarantee": f"{_POOLS}.guarantee:Guarantee",
    },
    "gate": {
        "three_way": f"{_POOLS}.gates:ThreeWay",
        "raw": f"{_POOLS}.gates:Raw",
        "lower_bound": f"{_POOLS}.gates:LowerBound",
        "smoothed": f"{_POOLS}.gates:Smoothed",
    },
    "reranker": {
        "mmr": "feedsim.policies.diversity:MaximalMarginalRelevance",
    },
    "eligibility": {},
    "mechanism": {},
    "metric": {},
}

BASES: dict[str, str] = {
    "ranker": "feedsim.policies.ranker:Ranker",
    "prior": "feedsim.policies.priors:Prior",
    "pool": f"{_POOLS}.pool:Pool",
    "gate": f"{_POOLS}.gates:Gate",
    "reranker": "feedsim.policies.diversity:Reranker",
    "eligibility": "feedsim.policies.eligibility:Eligibility",
    "mechanism": "feedsim.world.mechanism:Mechanism",
    "metric": "feedsim.metrics.own:Metric",
}
