import pytest

from feedsim.report import wording


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (None, "count", "–"),
        (1234567.8, "count", "1,234,568"),
        (0.04567, "share", "4.57%"),
        (0.007, "share", "0.70%"),
        (1.0, "share", "100%"),
        (2.608, "hours", "2.61 h"),
    ],
)
def test_numbers(value, unit, text):
    assert wording.number(value, unit) == text


def test_differences_of_shares_are_in_points():
    gap = {"mean": 0.012, "low": 0.0085, "high": 0.0155}
    assert wording.difference(gap, "share") == "+1.20 pt [+0.85, +1.55]"
    assert wording.plus_minus(gap, "share") == "+1.20 ±0.35"
    assert wording.plus_minus({"mean": -0.2, "low": -450.2, "high": 449.8}) == "+0 ±450"
    rare = {"mean": 0.01, "low": -0.01, "high": 0.03}
    assert wording.with_interval(rare, "share") == "1.00% [0, 3.00]"
    assert wording.plus_minus({"mean": -3.0, "low": None, "high": None}) == "-3.00"
