"""The few lines of NumPy that a user would write for a bandit that learns after every request."""

import numpy as np

CTR = np.array([0.5] + [0.4] * 11)


def thompson(requests: int) -> int:
    rng, wins, losses = np.random.default_rng(0), np.ones(len(CTR)), np.ones(len(CTR))
    for _ in range(requests):
        arm = rng.beta(wins, losses).argmax()
        (wins if rng.random() < CTR[arm] else losses)[arm] += 1
    return requests


def ucb1(requests: int) -> int:
    rng, wins, pulls = np.random.default_rng(0), np.zeros(len(CTR)), np.full(len(CTR), 1e-9)
    for step in range(1, requests + 1):
        arm = (wins / pulls + np.sqrt(2 * np.log(step) / pulls)).argmax()
        wins[arm] += rng.random() < CTR[arm]
        pulls[arm] += 1
    return requests


def epsilon(requests: int) -> int:
    rng, wins, pulls = np.random.default_rng(0), np.zeros(len(CTR)), np.full(len(CTR), 1e-9)
    for _ in range(requests):
        arm = rng.integers(len(CTR)) if rng.random() < 0.1 else (wins / pulls).argmax()
        wins[arm] += rng.random() < CTR[arm]
        pulls[arm] += 1
    return requests
