import numpy as np
import pytest

from feedsim.report import charts
from feedsim.report.charts import Curve, Entry, Look
from feedsim.report.colours import BLUE, INK
from feedsim.report.style import slide
from feedsim.statistics import NOTHING

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def axes():
    return slide("").subplots()


@pytest.mark.parametrize("fit_bands", [False, True])
def test_a_lone_value_gets_a_dot_and_bands_widen_the_scale_only_if_asked(axes, fit_bands):
    mean = np.array([1, 2, 3, np.nan, 5])
    curve = Curve(np.arange(5.0), (mean, mean - 90, mean + 90), Look(BLUE))
    charts.curves(axes, [curve], fit_bands=fit_bands)
    assert axes.lines[1].get_xydata().tolist() == [[4, 5]]
    assert (axes.get_ylim()[1] > 90) == fit_bands


def test_a_hidden_bar_keeps_its_room_and_a_missing_one_its_text(axes):
    level = {"mean": 8, "low": 6, "high": 10}
    charts.bars(axes, [Entry(level, BLUE, "8", hidden=True), Entry(NOTHING, BLUE, "–")], room=0.5)
    assert not axes.patches and axes.get_xlim() == (0, 15)
    assert [text.get_text() for text in axes.texts] == ["?", "–"]


def test_a_heat_map_is_white_where_a_value_is_missing_and_its_text_can_be_read(axes):
    charts.heat_map(axes, np.array([[1, np.nan]]), charts.share_scale(), [["all", "–"]])
    assert axes.images[0].get_array()[0, 1].tolist() == [1, 1, 1, 1]
    assert [text.get_color() for text in axes.texts] == ["white", INK]
