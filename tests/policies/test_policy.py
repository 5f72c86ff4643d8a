"""Random worlds and pipelines: no crash, repeated item, needlessly short slate or broken budget."""

import json

import numpy as np
from hypothesis import HealthCheck, given, settings, strategies as st

import feedsim
from feedsim.arrays import EMPTY
from feedsim.engine.simulation import Simulation
from feedsim.feed.messages import Source
from feedsim.policies.part import check_slates

one_of = st.sampled_from


def table(required=None, /, **optional):
    def drawn(options):
        return {k: v if isinstance(v, st.SearchStrategy) else one_of(v) for k, v in options.items()}

    return st.fixed_dictionaries(drawn(required or {}), optional=drawn(optional))


@st.composite
def worlds(draw):
    world = draw(
        table(
            {
                "items": table(
                    {
                        "initial": [0, 1, 4, 40, 150],
                        "per_day": [0.5, 30],
                        "ctr": table({"mean": [0.001, 0.1, 0.9]}, spread=[0, 0.3]).map(
                            lambda ctr: {"spread": 0.2} | ctr
                        ),
                    },
                    half_life_days=[0.01, 2],
                    lifetime_days=[0.1, 2],
                    capacity=[150],
                    initial_impressions=[50],
                ),
                "users": table(
                    {"initial": [1, 25], "visits_per_day": [0.3, 3], "signups_per_day": [0, 8]},
                    activity_spread=[1],
                    daily_rhythm=[1],
                ),
                "feed": table(
                    {"slots": [1, 3, 10]},
                    position_bias=[1],
                    no_repeat_items=[2, 60],
                    click_delay_minutes=[200],
                ),
            },
            creators=table({"initial": [1, 9]}, joining_per_day=[3]),
            **{name: [{}] for name in ("content", "search", "signals", "retention")},
            topics=[{}, {"count": 3, "niches": 3}],
            scrolling=[{"stop_chance": 0.8}],
            sessions=[{"requests": 2}],
        )
    )
    world["feed"] |= draw(one_of([{"refresh_minutes": 300}, {"refresh_requests": 30}, {}]))
    extras = ["profiles", "fatigue", "drift"] * ("topics" in world)
    if world["users"]["signups_per_day"]:
        extras += ["novelty", "growth"] + ["onboarding"] * ("topics" in world)
    return world | {name: {} for name in extras if draw(st.booleans())}


@st.composite
def pipelines(draw, world):
    def only(options):
        return [option for option, needed in options.items() if needed is None or needed in world]

    kinds = ["random", "oracle", "popular", "greedy", "epsilon_greedy", "ucb", "thompson"]
    kinds += ["bayes_ucb", "linucb", "linear_thompson", *only({"personal_greedy": "topics"})]
    shares = [0, 0.07, 0.5, 1]
    audience = {"audience": only({"anyone": None, "matched": "topics"})}
    paced = audience | {"pace_hours": [0.01, 30]}
    stages = {
        "random_traffic": [0.05, 1],
        "counts": ["lifetime"],
        "freshness_days": [0.001, 2],
        "candidates": table({"kind": [k for k in kinds if k != "epsilon_greedy"]}, count=[10]),
        "pool": st.one_of(
            table({"share": shares, "graduate_at": [1, 12]}, order=["even", "best_first"], **paced),
            table({"share": shares, "graduate_at": [3], "quality_power": [10]}, **paced),
            table({"kind": ["guarantee"], "share": shares, "impressions": [12]}, **audience),
            table(
                {"kind": ["tiered"], "share": shares, "tiers": [[2, 4]]},
                gate=["raw", "smoothed", "lower_bound"],
                signals=[[signal] * 2 for signal in only({"ctr": None, "finish": "signals"})],
                **paced,
            ),
        ),
    }
    kind = draw(one_of(kinds))
    if "greedy" in kind or kind in ("ucb", "bayes_ucb", "thompson"):
        sources = only({"content": "content", "creator": "creators", "combined": "search"})
        stages["prior"] = [{"a": 0.01, "b": 0.01}, "fitted", *sources]
    if kind not in ("random", "oracle"):
        stages["memory_days"] = [0.001, 2]
    counts = "popular", "greedy", "epsilon_greedy", "ucb", "bayes_ucb", "thompson"
    if kind in counts and "topics" in world:
        stages["personal"] = [True, {"strength": 0.01}]
    if kind != "random":
        stages |= {"boost": [{}]} | ({"diversity": ["mmr"]} if "topics" in world else {})
    if world["users"]["signups_per_day"]:
        needs = {"similar_profiles": "profiles", "picked_topics": "onboarding", "curated": None}
        steps = only(needs | {"topic_thompson": "topics", "shorter_items": "signals"})
        stages["newcomers"] = table({"epsilon": [0, 0.5]}, **{step: [True] for step in steps})
    return draw(table({"kind": [kind]}, **stages))


class Inspector:
    def observe(self, round_):
        requests, slates, reactions, chances, *_ = round_
        slots, catalogue = round_.scenario.feed.slots, round_.platform.catalogue
        check_slates(slates.item, requests, catalogue.live, slots)
        eligible = [len(set(catalogue.live) - set(seen)) for seen in requests.seen]
        depth = (slates.item != EMPTY).sum(axis=1)
        stopped = reactions.click[np.arange(len(depth)), depth - 1] & bool(
            round_.scenario.scrolling
        )
        assert ((depth == np.minimum(eligible, slots)) | stopped).all()
        assert not reactions.click[slates.item == EMPTY].any()
        assert (chances.clicks <= chances.best_clicks + 1e-9).all()
        ids, counts = np.unique(slates.item[slates.source == Source.POOL], return_counts=True)
        assert (catalogue.served[ids] + counts <= 12).all()  # The largest goal of any pool above.


@settings(
    max_examples=250,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.data())
def test_any_valid_scenario_runs_and_keeps_the_rules(data):
    world = data.draw(worlds())
    policies = {"only": data.draw(pipelines(world))}
    scenario = feedsim.from_tables({"days": 3, **world, "policies": policies})

    with np.errstate(divide="raise", invalid="raise", over="raise"):
        record = Simulation(scenario, 0, "only", observers=[Inspector()]).advance().record()

    json.dumps([record.summary, record.daily], allow_nan=False)
    if pool := scenario.policies["only"].pool:
        offered = pool.settings.share * scenario.feed.slots * record.summary["requests"]
        assert record.items["pool_impressions"].sum() <= offered + 1e-6
