"""What every study's report does with its figures."""

import pytest
from worlds import small

from feedsim.report import style


@pytest.fixture
def saved_figures(cli, tmp_path, monkeypatch):
    """Run a command on a scenario, and return the figures that it saves, without painting them."""

    def run(command, scenario):
        figures = []
        monkeypatch.setattr(style, "render", lambda figure, *_: figures.append(figure) or b"")
        monkeypatch.setattr(style, "restack", lambda _: False)
        (tmp_path / "w.toml").write_text(scenario.to_toml())
        assert cli(f"{command} --jobs 1 --out o").status == 0
        return figures

    return run


@pytest.mark.parametrize(
    "command", ["run w.toml", "abtest w.toml greedy thompson", "sweep w.toml --vary feed.slots=2,3"]
)
def test_every_figure_carries_the_scenarios_caveat(saved_figures, command):
    policies = {kind: {"kind": kind} for kind in ("greedy", "thompson")}
    scenario = small({"days": 2, "seeds": 2, "caveat": "Mind $this$."}, **policies)
    assert_all_warn(saved_figures(command, scenario), "Mind $this$.")


def test_a_tunings_figures_show_absent_values_and_the_baseline_as_written(saved_figures):
    values = {"days": 2, "seeds": 3, "caveat": "Mind this.", "tune.trials": 3}
    wasteful = {"kind": "epsilon_greedy", "epsilon": 1}
    scenario = small(values, wasteful=wasteful, greedy={"kind": "greedy"})
    figures = saved_figures("tune w.toml", scenario)
    assert_all_warn(figures, "Mind this.")
    main, tuning = figures[:2]
    for axes in tuning.axes:
        markers = [line.get_marker() for line in axes.lines]
        assert (markers.count("*"), markers.count("o"), markers.count("s")) == (1, 2, 1)
    assert "not set" in [label.get_text() for label in tuning.axes[-1].get_xticklabels()]
    assert main.axes[0].get_yticklabels()[-1].get_text() == "wasteful as\u00a0written"


def test_a_bundle_that_every_cell_shares_stays_out_of_the_captions(saved_figures):
    sweep = {"vary": {"feed.slots": [2, 3], "b": ["lone"]}, "bundles": {"b": {"lone": {"days": 2}}}}
    (figure,) = saved_figures("sweep w.toml", small({"sweep": sweep}))
    assert figure.notes == "Means on one seed"


def assert_all_warn(figures, caveat):
    assert figures
    for figure in figures:
        assert f"Warning: {caveat}" in [text.get_text() for text in figure.texts]
