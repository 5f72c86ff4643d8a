from types import SimpleNamespace

import numpy as np
import pytest

from feedsim.policies.stages import MaximalMarginalRelevance

ITEMS = SimpleNamespace(id=np.array([3, 5, 8, 9, 12]), topic_of_id=np.zeros(13, int))
ITEMS.topic_of_id[ITEMS.id] = np.array([0, 0, 0, 1, 2])


def rerank(weight, listed, scores):
    settings = MaximalMarginalRelevance.Settings(weight=weight)
    reranker = MaximalMarginalRelevance(settings, SimpleNamespace(slots=3, topics=3), None)
    return reranker.rerank(None, ITEMS, np.array([listed]), np.array([scores]))[0].tolist()


@pytest.mark.parametrize(
    ("weight", "slate"), [(0.0, [3, 5, 8]), (0.3, [3, 9, 5]), (0.5, [3, 9, 12]), (1.0, [3, 9, 12])]
)
@pytest.mark.parametrize("scale", [1, 1e-4])
def test_weight_trades_relevance_for_new_topics_at_any_scale(weight, slate, scale):
    assert rerank(weight, ITEMS.id, scale * np.array([1, 0.9, 0.8, 0.6, 0])) == slate


def test_short_lists_and_infinite_scores_leave_no_gap():
    assert rerank(0.5, [5, 3, -1, -1], [np.inf, 0.1, -np.inf, -np.inf]) == [5, 3, -1]
    assert rerank(0.5, [-1] * 4, [-np.inf] * 4) == [-1, -1, -1]
