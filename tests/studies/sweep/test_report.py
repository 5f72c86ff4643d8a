"""The terminal, the figures and report.html."""

import json
import shutil

import pytest
from rich.cells import cell_len
from worlds import small

import feedsim
from feedsim.results.result import open_study
from feedsim.studies.sweep.analysis import SweepView
from feedsim.studies.sweep.figures import curves
from feedsim.studies.sweep.grid import make_grid

ODD = "=<b>[red]$x$新闻"


def test_report_rebuilds_everything_from_the_summary_and_text_stays_text(cli, sweep_cli, home):
    spans = "sweep.trade_off={short_term_days=1,long_term_days=1}"
    first = sweep_cli(
        *("--vary", f'policies.moody.fate="{ODD}",raise', "--vary", "policies.moody.noise=0,0.1,1"),
        *("--set", f'title="{ODD}"', "--set", spans, "--limit", "ctr>1%", "--out", "o"),
    )
    assert ODD in first.out
    assert "3 of 6 cells failed" in first.out
    printed = first.out.partition("To add seeds")[0]  # A command is never folded.
    assert max(map(cell_len, printed.splitlines())) <= 80
    assert f"'{ODD}" in (home / "o/runs.csv").read_text(encoding="utf-8")
    assert not list(home.glob("o/*.png"))

    shutil.rmtree(home / "o/saved")
    assert cli("report", "o").out == printed
    figures = {path.stem for path in home.glob("o/*.png")}
    assert figures == {"trade_off", "lift", "curves", "heat_map", "winners"}
    page = (home / "o/report.html").read_text(encoding="utf-8")
    assert page.count("<figure>") == 5
    assert "<b>" not in page
    assert "&lt;b&gt;[red]$x$新闻" in page
    assert "out of sorts" in page


def test_curves_put_each_mean_at_its_own_value(sweep_cli):
    summary = json.loads(sweep_cli("--vary", "feed.slots=3,1,2", "--json").out)
    layout, palette = SweepView(summary, small()), {"greedy": "black", "moody": "red"}
    figure = curves(layout, layout.slices(layout.axes), [layout.metric], palette)
    means = {
        cell["settings"]["feed.slots"]: cell["policies"]["greedy"]["clicks"]["mean"]
        for cell in summary["cells"]
    }
    assert dict(figure.axes[0].lines[0].get_xydata().tolist()) == means


def test_a_sweep_of_many_worlds_opens_with_a_tally_in_plain_names(cli, home):
    world = {"days": 2, "seeds": 3, "items": {"ctr": [0.9, 0.01, 0.01]}, "feed.slots": 1}
    wasteful = {"kind": "epsilon_greedy", "epsilon": 1}
    scenario = small(world, waste=wasteful, own=wasteful)
    (home / "w.toml").write_text(scenario.to_toml())
    vary = "--vary policies.own.epsilon=0.1,1 --vary users.visits_per_day=3,4,5,6"
    assert cli(f"sweep w.toml {vary} --jobs 1 --no-plots --out o").status == 0
    report = open_study(home / "o").report()
    assert report.verdict[0] == "Choose own (share of random slots 0.1), in all 4 worlds."
    assert [row[0] for row in report.answer[0].rows] == ["3", "4", "5", "6"]
    assert "epsilon" not in report.text() and "visits_per_day" not in report.text()
    assert "--set policies.own.epsilon=0.1" in report.html()


def test_a_sweep_in_which_everything_failed_still_reports(cli, home):
    result = cli("sweep", "world.toml", "--vary", "policies.moody.fate=raise", "--jobs", 1)
    assert result.status == 1
    assert "out of sorts" in (home / "outputs/world/001/report.html").read_text(encoding="utf-8")


def test_the_bundled_sweep_is_valid():
    grid = make_grid(feedsim.load("how_much_to_explore"))
    assert grid.seeks_best
    shares = [cell.scenario.policies["pool"].pool.settings.share for cell in grid.cells]
    assert (min(shares), max(shares)) == pytest.approx((0, 0.3))
    assert {cell.settings["feed_type"] for cell in grid.cells} == {"news", "films"}
