import io
import itertools

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from matplotlib.text import Text
from PIL import Image
from worlds import rich, small

import feedsim
from feedsim.report import style
from feedsim.report.colours import policy_colours
from feedsim.studies.compare.daily import running_totals
from feedsim.studies.compare.figures import each_figure, exposure, main_form
from feedsim.studies.compare.figures.over_time import animation

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def drawn(spiral):
    return feedsim.figures(spiral)


@pytest.fixture(scope="module")
def staged():
    stage = {"kind": "greedy", "candidates": {"kind": "popular", "count": 10}}
    scenario = rich(staged=stage, pooled=stage | {"pool": "explore"}, whole={"kind": "greedy"})
    return feedsim.run(scenario, jobs=1)


def texts(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def curve(axes, colour):
    lines = [line for line in axes.lines if line.get_color() == colour]
    return lines[0] if lines else None


def test_the_spirals_main_figure_shows_each_policys_daily_means(spiral, drawn):
    panels = drawn["main"].axes
    assert [axes.get_title("left") for axes in panels] == [
        "Starved new items",
        "New items seen",
        "Active creators",
        "CTR",
    ]
    for name, colour in policy_colours(spiral.scenario).items():
        own = spiral.daily.filter(pl.col("policy") == name)
        means = own.group_by("day").agg(pl.col("ctr").mean()).sort("day")["ctr"]
        line = curve(panels[3], colour)
        assert line.get_xdata()[0] == (1 if name in ("greedy", "healthy") else 5)
        np.testing.assert_allclose(line.get_ydata(), means[int(line.get_xdata()[0]) - 1 :])
        assert (line.get_linestyle() == "--") == (name == "healthy")


def test_rescues_on_several_days_get_a_figure_of_their_own():
    policies = {f"day_{day}": {"kind": "thompson", "switch_day": day} for day in (0, 2, 4)}
    values = {"days": 10, "switch_day": 4, "seeds": 3, "creators.initial": 20, "retention": {}}
    values |= {"items.half_life_days": 3}
    results = feedsim.run(small(values, greedy={"kind": "greedy"}, **policies), jobs=1)
    found = dict(itertools.islice(each_figure(results), 3))

    assert "day_2" not in texts(found["main"]) and "day_4" in texts(found["main"])
    assert len(found["main"].axes) == 6
    totals = results.daily.group_by("policy", "seed").agg(pl.col("clicks").sum()).sort("seed")
    first, *later = (
        totals.filter(policy=name)["clicks"].to_numpy() for name in (*policies, "greedy")
    )
    bars = [bar.get_width() for bar in found["waiting"].axes[2].patches]
    assert bars == pytest.approx([np.mean(1 - clicks / first) for clicks in later])


def test_the_funnel_says_at_how_many_impressions_items_were_dropped(spiral, drawn):
    dropped = spiral.items.filter(policy="tiers", standing="eliminated", tiers_passed=0)
    mean = spiral.summary["funnels"]["tiers"][0]["eliminated_at_impressions"]
    assert mean == pytest.approx(dropped["impressions_at_verdict"].mean())
    assert (dropped["impressions_at_verdict"] <= dropped["impressions"]).all()
    assert mean > 50  # The tier is 20, but the gate asks for more twice.
    assert f"eliminated at {mean:.0f}" in texts(drawn["funnel"])


def test_the_baseline_only_figure_gives_nothing_away(spiral, drawn):
    hidden, colours = drawn["baseline_only"], policy_colours(spiral.scenario)
    assert "thompson" not in texts(hidden)
    for axes, full in zip(hidden.axes, drawn["main"].axes, strict=True):
        assert [name for name in colours if curve(axes, colours[name])] == ["greedy"]
        assert axes.get_ylim() == full.get_ylim()


def test_the_lorenz_curve_encloses_the_reported_gini(spiral):
    for name in spiral.scenario.policies:
        curves = exposure.lorenz_curves(spiral, name)
        ginis = 1 - 2 * np.trapezoid(curves, dx=1 / (curves.shape[1] - 1))
        assert ginis == pytest.approx(spiral.estimate(name, "exposure_gini")["values"], abs=1e-3)


def test_new_items_are_the_cohort_that_the_starved_share_counts(spiral):
    items = exposure.new_items(spiral, 2).filter(policy="tiers", seed=0).collect()
    starved = (items["impressions_while_new"] < 10).mean()
    assert starved == pytest.approx(spiral.estimate("tiers", "starved_share")["values"][0])


def test_figures_display_in_a_notebook_and_leave_matplotlibs_settings_alone(drawn):
    before = dict(mpl.rcParams)
    assert list(drawn) == [
        *("main", "baseline_only", "differences", "payback"),
        *("funnel", "exploration", "gems", "lorenz"),
    ]
    for figure in drawn.values():
        assert Image.open(io.BytesIO(figure._repr_png_())).size == (1600, 900)
        assert len(figure.get_label() + figure.lead + figure.notes) > 40  # The page's caption.
    assert dict(mpl.rcParams) == before


def test_a_bandits_regret_runs_from_nothing_to_its_total_over_pulls(machines):
    pulls, totals = running_totals(machines, "regret")
    assert (pulls[0], pulls[-1]) == (0, 300)
    assert totals["even"][:, -1] == pytest.approx(machines.estimate("even", "regret")["values"])
    assert not totals["even"][:, 0].any()
    assert "Share of pulls" in texts(next(each_figure(machines))[1])


def test_machines_are_ranked_by_their_chance_of_paying(machines):
    oracle = exposure.machine_shares(machines).filter(pl.col("policy") == "knows")
    assert oracle["true_ctr"].to_list() == pytest.approx([0.7, 0.4, 0.2])
    assert oracle["share"].to_list() == [1, 0, 0]


def test_noisy_curves_give_way_to_paired_differences(invented):
    worlds = np.array([[100], [300], [200]]) * np.ones(8)
    assert main_form(invented({"a": worlds, "b": worlds + 10})) == "forest"
    assert main_form(invented({"a": worlds, "b": worlds + 1000})) == "curves"


def test_every_new_item_has_one_fate(staged):
    table = exposure.retrieval_fates(staged)
    assert table["policy"].to_list() == ["staged", "pooled"]
    assert table.drop("policy").sum_horizontal().to_list() == pytest.approx([1, 1])
    # Popularity retrieves no new item, but a pool shows them all the same.
    assert table["never retrieved"].to_list() == [1, 0]
    assert style.render(exposure.retrieval(staged))


def test_the_bubble_holds_one_users_shares_and_leaves_days_away_blank(staged):
    user, shares = exposure.topic_shares(staged)
    own = staged.topics.filter(pl.col("user") == user, pl.col("policy") == "whole")
    totals = shares["whole"].sum(axis=0)
    assert set(np.flatnonzero(~np.isnan(totals))) == set(own["day"])
    assert totals[own["day"]] == pytest.approx(1)
    assert style.render(exposure.bubble(staged))


def test_a_kind_keeps_its_colour_and_no_two_policies_share_one(spiral):
    colours = policy_colours(spiral.scenario)
    fewer = policy_colours(spiral.scenario.comparing(["greedy", "thompson"]))
    assert fewer["thompson"] == colours["thompson"]
    assert len(set(colours.values())) == len(colours)


def test_names_are_not_read_as_mathematics_or_hidden_from_the_legend(invented):
    clicks = np.arange(1, 9) * np.ones((2, 1))
    names = ["_private", r"$\broken{$", "=ε"]
    figure = next(each_figure(invented({n: clicks * (i + 1) for i, n in enumerate(names)})))[1]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == names
    for suffix, start in ("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF"):
        assert style.render(figure, suffix).startswith(start)


def test_the_animation_has_a_frame_a_day_and_its_curves_grow(spiral):
    gif, inked = Image.open(io.BytesIO(animation(spiral))), []
    assert gif.n_frames == 14
    for frame in 0, 6, 13:
        gif.seek(frame)
        inked.append(np.count_nonzero(np.array(gif.convert("L"))[200:] < 180))
    assert inked[0] < inked[1] < inked[2]


def test_figures_carry_the_caveat_and_have_no_bubble_if_every_followed_user_has_left():
    leaving = {"topics": {}, "switch_day": 5, "retention": {"churn": 0.999, "sensitivity": 0}}
    values = leaving | {"users.visits_per_day": 5, "users.signups_per_day": 20}
    values |= {"caveat": "Mind this."}
    results = feedsim.run(small(values, a={"kind": "greedy"}, b={"kind": "random"}), jobs=1)
    drawn = feedsim.figures(results)
    assert len(results.topics) and "bubble" not in drawn
    assert all("Warning: Mind this." in texts(figure) for figure in drawn.values())
