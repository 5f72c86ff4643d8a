"""Playing a FeedEnv, and agents that copy the built-in rankers."""

import math
from typing import NamedTuple

import numpy as np

import feedsim


class Episode(NamedTuple):
    observations: list
    rewards: list
    info: dict


def play(env, agent, seed=0):
    observations, rewards, done = [env.reset(seed=seed)[0]], [], False
    while not done:
        seen, reward, done, truncated, info = env.step(agent(observations[-1]))
        assert not truncated
        observations.append(seen)
        rewards.append(reward)
    return Episode(observations, rewards, info)


def greedy(seen):
    return seen["mean"]


def popular(seen):
    return seen["clicks"] * (seen["looks"] / np.maximum(seen["trials"], 1e-300))


def ucb(seen, c=0.3):
    reach = c * math.sqrt(2 * math.log(max(seen["total_trials"][0], 1)))
    bonus = reach / np.sqrt(np.maximum(seen["trials"], 1e-300))
    return np.where(seen["trials"] > 0, seen["mean"] + bonus, np.inf)


def reported(scenario, policy, seed=0):
    """Return what `feedsim.run` finds for a policy and seed, shaped like the last `info`."""
    results = feedsim.run(scenario.changed({"seed": seed, "seeds": 1}), jobs=1)
    daily = results.daily.filter(policy=policy).drop("policy", "seed", "day")
    metrics = {name: results.estimate(policy, name)["mean"] for name in daily.columns}
    return {"metrics": metrics, "daily": daily.to_dicts()}


def numbers(episode):
    return {key: episode.info[key] for key in ("metrics", "daily")}
