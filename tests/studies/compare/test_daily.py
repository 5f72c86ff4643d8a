import numpy as np
import polars as pl
import pytest

from feedsim.statistics import interval
from feedsim.studies.compare.daily import band, by_whole_day

pytestmark = pytest.mark.filterwarnings("error")


def test_a_band_is_the_summarys_interval_with_missing_seeds_left_out():
    rows = np.array([[1, np.nan, np.nan, 4], [2, 5, np.nan, np.nan], [6, np.nan, np.nan, 9]])
    for found, column in zip(np.array(band(rows)).T, rows.T, strict=True):
        expected = interval([None if np.isnan(value) else value for value in column])
        np.testing.assert_allclose(found, np.array(list(expected.values()), float))


def test_a_day_cut_short_by_the_request_limit_is_not_drawn(machines):
    shortest = machines.daily.group_by("seed").agg(pl.col("day").max())["day"].min()
    assert by_whole_day(machines, "requests")["even"].shape == (3, shortest)
