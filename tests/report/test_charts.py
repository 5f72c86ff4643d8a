"""The shared charts, drawn from plain numbers."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from feedsim.report import charts


@pytest.mark.parametrize("means", [[-5, -3, -4], [-2, 0, 6], [-3, -3, -3], [1, 2, 9]])
def test_every_mean_is_on_the_scale_and_inside_its_band(means):
    means = np.array(means, float)
    values = charts.possible([means, means - 0.5, means + 0.5], "index")
    charts.fit_scale(axes := Figure().subplots(), [values], "index")
    bottom, top = axes.get_ylim()
    assert bottom < means.min() and means.max() < top
    assert (values[1] < means).all() and (means < values[2]).all()


def test_a_shares_band_stays_between_0_and_1():
    values = charts.possible(np.array([[0.1, 0.9], [-0.2, 0.5], [0.4, 1.3]]), "share")
    assert values[1:].tolist() == [[0, 0.5], [0.4, 1]]
