"""The creator split's merge, and the assignment of arms."""

import numpy as np
import pytest

from feedsim.arrays import EMPTY
from feedsim.feed.messages import Slates, Source
from feedsim.studies.abtest.merge import merge
from feedsim.studies.abtest.split import Split

_ = EMPTY


def merged(control, treatment, treatment_first, so_far=(_, _, _, _)):
    return merge(
        Slates.of(np.array([so_far]), Source.RANKER),
        Slates.of(np.array([control]), Source.RANKER),
        Slates.of(np.array([treatment]), Source.POOL),
        np.full((1, 4), treatment_first),
    )


def test_items_keep_their_ranks_where_the_arms_want_different_slots():
    slates = merged([1, _, _, 2], [_, 11, 12, _], True)
    assert slates.item.tolist() == [[1, 11, 12, 2]]
    assert slates.source.tolist() == [[Source.RANKER, Source.POOL, Source.POOL, Source.RANKER]]


def test_a_tie_pushes_the_rest_down_and_the_last_out():
    assert merged([1, 2, _, 3], [_, 11, 12, _], True).item.tolist() == [[1, 11, 2, 12]]
    assert merged([1, 2, _, 3], [_, 11, 12, _], False).item.tolist() == [[1, 2, 11, 12]]


def test_gaps_close_up_and_a_later_page_fills_what_is_left():
    first = merged([_, _, _, 1], [_, 11, _, _], True).item[0].tolist()
    assert first == [11, 1, _, _]
    assert merged([_, 2, _, 3], [12, _, _, _], True, first).item.tolist() == [[11, 1, 12, 2]]


@pytest.mark.parametrize("share", [0.01, 0.1, 0.37, 0.5, 0.99])
def test_any_run_of_ids_holds_the_treated_share(share):
    treated = Split(3, share).users(np.arange(123, 900))
    assert abs(treated.sum() - share * len(treated)) < 1


def test_each_id_is_treated_with_the_stated_chance_and_users_apart_from_creators():
    ids, seeds = np.arange(3), 2_000
    splits = [Split(seed, 0.3) for seed in range(seeds)]
    users = np.array([split.users(ids) for split in splits])
    creators = np.array([split.creators(ids) for split in splits])
    for treated, chance in (users, 0.3), (creators, 0.3), (users & creators, 0.09):
        error = np.sqrt(chance * (1 - chance) / seeds)
        assert treated.mean(axis=0) == pytest.approx(chance, abs=4 * error)


def test_an_item_goes_with_its_creator_or_else_by_itself():
    split, ids = Split(0, 0.5), np.arange(4)
    assert split.items(ids, np.array([7, 7, 7, 2])).tolist() == [
        *split.creators(np.array([7, 7, 7, 2]))
    ]
    assert split.items(ids, np.full(4, -1)).sum() == 2
