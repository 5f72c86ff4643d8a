"""A scenario's [[sliders]]."""

import pytest
from worlds import small

from feedsim.classroom.sliders import page_sliders
from feedsim.errors import InputError


def slider_table(key="items.per_day", **more):
    return {"key": key, "label": "A slider", "low": 1, "high": 5, "step": 1} | more


@pytest.mark.parametrize(
    ("sliders", "message"),
    [
        ([slider_table("items.per_dya")], "Did you mean per_day"),
        ([slider_table("item.per_day")], "Did you mean items"),
        ([slider_table("items.ctr")], "is not a number"),
        ([slider_table("items..")], "is not a key"),
        ([slider_table("seeds")], "runs one seed"),
        ([slider_table(low=5)], "low must be below high"),
        ([slider_table(step=9)], "step is longer"),
        ([slider_table(low=-1)], r"sliders\[0\].low = -1.0: items.per_day must be at least 0"),
        ([slider_table("policies.greedy.random_traffic")], "must be at most 1"),
        ([slider_table("feed.slots", step=0.5)], "must be a whole number"),
        ([slider_table(), slider_table()], "already has a slider"),
        ([{"key": "items.per_day", "label": "A slider"}], "needs low, high and step"),
        ([slider_table("creators.react")], "is true or false"),
        ([slider_table()] * 9, "room for 8"),
    ],
)
def test_a_mistake_is_named(sliders, message):
    with pytest.raises(InputError, match=message):
        small({"sliders": sliders, "creators": {}})


def test_a_slider_whose_setting_is_off_is_left_out():
    keys = "items.half_life_days", "creators.joining_per_day", "policies.gone.c", "feed.slots"
    sliders = page_sliders(small({"sliders": [slider_table(key) for key in keys]}))
    assert [(slider.key, slider.live, slider.kind) for slider in sliders] == [
        ("feed.slots", False, int)
    ]


def test_a_slider_reaches_the_scenarios_own_value():
    (slider,) = page_sliders(small({"sliders": [slider_table()], "items.per_day": 12}))
    assert (slider.low, slider.high, slider.live) == (1, 12, True)
