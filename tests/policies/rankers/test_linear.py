"""The linear bandits' two matrix products, against a regression solved item by item."""

import numpy as np
from worlds import simulate, small

from feedsim.policies.rankers.linear import LinUcb


def test_linucb_scores_are_the_ridge_mean_plus_the_bonus(monkeypatch):
    rows, learn = [], LinUcb.learn

    def keeping(self, feedback, items):
        x = self._features(feedback.requests)[feedback.request]
        rows.extend(zip(feedback.item, x, feedback.attention, feedback.click, strict=True))
        learn(self, feedback, items)

    monkeypatch.setattr(LinUcb, "learn", keeping)
    values = {"topics.count": 3, "profiles": {}, "feed.position_bias": 1, "items.initial": 50}
    run = simulate(small(values, only={"kind": "linucb", "alpha": 0.7, "ridge": 2}))
    policy, users = run.policies["only"], np.arange(5)
    requests = run.platform.receive(users, users, np.zeros(5), users.astype(np.uint64))
    x = policy.ranker._features(requests)

    scores = policy.ranker.score(requests, policy.items)

    for column, item in enumerate(policy.items.id):
        own = [row for row in rows if row[0] == item]
        a = 2 * np.eye(x.shape[1]) + sum(weight * np.outer(v, v) for _, v, weight, _ in own)
        b = np.zeros(x.shape[1]) + sum(click * v for _, v, _, click in own)
        bonus = np.sqrt(np.einsum("ij,jk,ik->i", x, np.linalg.inv(a), x))
        assert np.allclose(scores[:, column], x @ np.linalg.solve(a, b) + 0.7 * bonus, atol=1e-4)
