"""GAUC, log loss and calibration."""

import numpy as np
import pytest

from feedsim.neural.poso.measures import (
    calibration,
    expected_gauc,
    expected_log_loss,
    gauc,
    log_loss,
)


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


def test_expected_gauc_weighs_each_pair_by_its_chance_of_a_yes_and_a_no():
    rng = np.random.default_rng(0)
    user, chance = 7 * rng.integers(60, size=200), rng.integers(1, 6, 200) / 10
    weight, truth = rng.random((2, 200))
    aucs, rows = [], []
    for own in (user == each for each in np.unique(user)):
        if own.sum() > 1:
            pairs = np.outer((weight * truth)[own], (weight * (1 - truth))[own])
            np.fill_diagonal(pairs, 0)
            gaps = chance[own, None] - chance[own]
            aucs.append(np.average((gaps > 0) + (gaps == 0) / 2, weights=pairs))
            rows.append(weight[own].sum())
    assert len(aucs) < len(np.unique(user))
    found = expected_gauc(user, weight, truth, chance)
    assert found == pytest.approx(np.average(aucs, weights=rows))
    assert expected_gauc(user, weight, truth, truth) > found
    assert expected_gauc(np.arange(200), weight, truth, chance) is None


def test_expected_scores_are_what_scores_against_labels_come_to():
    rng = np.random.default_rng(1)
    user, (weight, truth) = rng.integers(10, size=3000), rng.random((2, 3000))
    chance = (truth + rng.random(3000)) / 2
    sampled = []
    for _ in range(200):
        has, happened = rng.random((2, 3000)) < [weight, truth]
        labels = happened[has], chance[has]
        sampled.append([gauc(user[has], *labels), log_loss(*labels)])
    expected = expected_gauc(user, weight, truth, chance), expected_log_loss(weight, truth, chance)
    assert (abs(np.mean(sampled, 0) - expected) < 4 * np.std(sampled, 0) / np.sqrt(200)).all()
