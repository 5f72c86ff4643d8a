"""Finding crossovers along an axis."""

import pytest

from feedsim.studies.sweep.analysis import changes_of_leader


@pytest.mark.parametrize(
    ("leaders", "expected"),
    [
        (["a", "a", "b"], [(1, 2, True)]),
        (["a", "ab", "ba", "b"], [(0, 3, True)]),
        (["a", "ba", "a"], [(0, 1, False), (1, 2, False)]),
        (["a", "b", "c"], [(0, 1, True), (1, 2, True)]),
        (["ab", "b"], [(0, 1, False)]),
        (["a", "ab"], []),
    ],
)
def test_a_change_is_clear_only_if_each_end_beats_the_other(leaders, expected):
    assert changes_of_leader(leaders) == expected
