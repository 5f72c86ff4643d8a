"""The shared charts, drawn from plain numbers."""

import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from feedsim.report import charts, style
from feedsim.report.colours import colours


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


def test_many_lines_look_different_and_the_choice_is_on_top():
    looks = charts.line_looks(colours("abcdefghijklmnopqrst"), baseline="a", choice="c")
    assert len({(look.colour, look.marker, look.line) for look in looks.values()}) == 20
    layers = {name: look.style()["zorder"] for name, look in looks.items()}
    assert layers.pop("c") > layers.pop("a") > max(layers.values())
    assert [name for name, look in looks.items() if look.has_band] == ["a", "c"]


def test_the_labels_of_crowded_points_do_not_touch():
    x = np.array([[0, 0.5, 0.501, 0.502, 0.503, 1]] * 3)
    figure = style.slide("")
    charts.labelled_paths(axes := figure.subplots(), [(x, x, charts.Look("red"))], "abcdef")
    style.render(figure)
    boxes = [Text.get_window_extent(text) for text in axes.texts if text.get_visible()]
    assert len(boxes) == 6
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
