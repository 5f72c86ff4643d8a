"""GAUC, log loss and calibration."""

import numpy as np
import pytest

from feedsim.studies.poso.scores import calibration, gauc, log_loss


def test_gauc_is_the_row_weighted_mean_of_each_users_pairwise_auc():
    rng = np.random.default_rng(0)
    user = 7 * rng.integers(60, size=400)
    chance = rng.integers(1, 6, 400) / 10
    happened = rng.random(400) < chance
    aucs, rows = [], []
    for own in (user == each for each in np.unique(user)):
        gaps = chance[own & happened, None] - chance[own & ~happened]
        if gaps.size:
            aucs.append(np.mean((gaps > 0) + (gaps == 0) / 2))
            rows.append(own.sum())
    assert len(aucs) < len(np.unique(user))
    assert gauc(user, happened, chance) == pytest.approx(np.average(aucs, weights=rows))


def test_there_is_no_gauc_without_a_user_who_has_both_labels():
    assert gauc(np.array([1, 1, 2]), np.array([True, True, False]), np.ones(3) / 2) is None


def test_log_loss_and_calibration():
    happened, chance = np.array([True, False]), np.array([0.5, 0.75])
    assert log_loss(happened, chance) == pytest.approx(1.5 * np.log(2))
    assert calibration(happened, chance) == 1.25
    assert calibration(np.zeros(2, bool), chance) is None
