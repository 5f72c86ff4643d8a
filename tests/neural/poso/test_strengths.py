"""The sweep over strength in `feedsim poso`."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from worlds import FORMAT_1, rich, small

import feedsim
from feedsim.errors import InputError
from feedsim.neural.poso import report, strengths
from feedsim.neural.poso.log import simulate_log
from feedsim.neural.poso.plan import Plan, control_of
from feedsim.neural.poso.result import QUESTIONS, PosoResults, clear_gaps
from feedsim.neural.poso.strengths import designs
from feedsim.neural.rankers.features import AGE_COLUMN
from feedsim.neural.rankers.multitask import MultitaskModel, MultitaskNetwork
from feedsim.runner.task import Task

LOGGING = {"kind": "personal_greedy", "pool": {"kind": "explore", "share": 0.5}}
# At strength 1 the trait alone decides what is finished and liked.
WORLD = {
    "seeds": 2,
    "items": {"initial": 100, "per_day": 100, "lifetime_days": 2, "ctr": {"mean": 0.5}},
    "users": {"initial": 200, "signups_per_day": 40},
    "feed": {"slots": 5, "refresh_minutes": 1440},
    "content": {},
    "topics": {"count": 4},
    "profiles": {},
    "signals": {"depth_spread": 2, "quality_correlation": 0, "length_effect": 0, "taste_effect": 0},
    "newcomer_likes": {"half_life_impressions": 1e6},
    "young_item_likes": {"half_life_days": 1e6},
}


@pytest.fixture(scope="module")
def saved(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("strengths")
    (path := folder / "world.toml").write_text(small(WORLD, p=LOGGING).to_toml())
    options = "--variants flag --no-control --strengths 1 --train-days 6 --test-days 3 --jobs 1"
    status, out, _ = cli(f"poso {options} --json --no-plots", path, "--out", folder / "out")
    assert status == 0
    return folder / "out", json.loads(out)


@pytest.mark.parametrize("question", QUESTIONS)
def test_every_network_learns_the_trait_and_none_beats_the_truth(saved, question):
    off, on = saved[1]["strengths"][question]
    assert (off["strength"], on["strength"]) == (0, 1)
    for name in "flag", "plain", "poso":
        own, truth = (np.array(on["scores"][each]["gauc"]["values"]) for each in (name, "truth"))
        assert (own - 0.5 > (truth - 0.5) / 2).all()
        for scores in off["scores"][name], on["scores"][name]:
            assert scores["gauc"]["vs_truth"]["mean"] < 0 < scores["log_loss"]["vs_truth"]["mean"]


def test_the_table_file_and_the_figure_are_redrawn_from_the_folder(cli, saved):
    folder, summary = saved
    found = summary["strengths"]["young_items"][1]["scores"]
    table = pl.read_csv(folder / "strengths.csv").filter(
        question="young_items", strength=1, model="poso", metric="gauc"
    )
    assert table["value"].to_list() == found["poso"]["gauc"]["values"]
    status, printed, _ = cli("report", folder)
    assert (status, (folder / "strengths.png").exists()) == (0, True)
    gap = found["poso"]["gauc"]["mean"] - found["plain"]["gauc"]["mean"]
    assert f"{100 * gap:+.2f} ±" in printed.split("Young items, by strength")[1]


def test_results_without_strengths_have_no_table_of_them():
    assert list(PosoResults.open(FORMAT_1 / "poso").summary_tables()) == ["scores.csv"]


def made_up(gains):
    """Findings in which POSO gains so much GAUC at each strength, on seeds that differ a little."""

    def run(gain, luck):
        gauc = {"flag": 0.6, "plain": 0.6, "poso": None if gain is None else 0.6 + gain + luck}
        gauc["truth"] = None if gain is None else 0.7
        return {"rows": {}, "scores": {n: {"gauc": v, "log_loss": 0.5} for n, v in gauc.items()}}

    points = [
        strengths._point(at, [run(gain, luck) for luck in (-0.001, 0, 0.001)])
        for at, gain in gains.items()
    ]
    return dict.fromkeys(QUESTIONS, points)


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ({0: 0, 1: 0.001}, "POSO never clearly beat the plain count. "),
        ({0: 0, 1: 0.05}, "POSO clearly beat the plain count in GAUC at strength 1. "),
        ({0: -0.05, 1: 0}, "the plain count; it did worse in GAUC at strength 0. "),
        # With a p-value of 0.003, this would be clear among three gaps, but is not among 36.
        ({0: 0, 0.5: 0, 1: 0.01}, "POSO never clearly beat the plain count. "),
        ({0: None}, "too few seeds or rows"),
    ],
)
def test_the_verdict_follows_from_the_numbers(gains, expected):
    found = made_up(gains)
    signs = clear_gaps({"networks": {}, "gain_over_control": {}, "strengths": found})
    assert expected in report._strength_findings(found, signs)[0]


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_plain_input_has_the_gates_buckets_and_as_many_parameters(question):
    layout = feedsim.load("poso").layout()
    flag, plain, poso = (
        MultitaskNetwork.random(design, layout, np.random.default_rng(0))
        for design in designs(question, layout).values()
    )
    edges = "newness_edges" if question == "new_users" else "age_edges"
    assert np.array_equal(getattr(plain, edges), poso.gate_edges)
    assert np.count_nonzero(getattr(flag, edges)) == 1
    sizes = [design.parameter_count(layout) for design in designs(question, layout).values()]
    assert sizes[2] <= sizes[0] == sizes[1] < 1.05 * sizes[2]


def test_the_flag_tells_only_whether_an_item_is_young():
    plan = Plan(train_days=1, test_days=1)
    world = plan.world(small(WORLD, p=LOGGING))
    rows = simulate_log(Task(None, world, 0, ("log",)), plan)[0].examples.inputs[:32]
    assert rows.item[..., AGE_COLUMN] == pytest.approx(np.log1p(rows.age_days) - 2, abs=1e-5)

    def chances(name, age):
        aged = replace(rows, item=rows.item.copy(), age_days=np.full_like(rows.age_days, age))
        aged.item[..., AGE_COLUMN] = np.log1p(age) - 2
        aged = replace(aged, history=aged.history[:, :4], remembered=aged.remembered[:, :4])
        design = designs("young_items", world.layout())[name]
        return MultitaskModel(design, world.layout(), np.random.default_rng(0)).chances(aged)

    assert np.array_equal(chances("flag", 0.1), chances("flag", 0.9))
    assert not np.array_equal(chances("flag", 0.9), chances("flag", 1.1))
    assert not np.array_equal(chances("plain", 0.1), chances("plain", 0.9))


def test_one_mechanism_is_on_at_a_time_and_the_control_has_no_newcomers_likes():
    both = {"newcomer_likes.strength": 0.3, "young_item_likes.half_life_days": 3}
    world = Plan().world(rich(both, p=LOGGING))
    varied = strengths.at_strength(world, "young_items", 0.7)
    assert (varied.newcomer_likes.strength, varied.young_item_likes.strength) == (0, 0.7)
    assert varied.young_item_likes.half_life_days == 3
    assert control_of(world).newcomer_likes is None


def test_a_world_without_content_has_no_strengths_unless_they_are_asked_for():
    world = rich({"content": None}, p=LOGGING)
    assert Plan().strengths_in(Plan().world(world)) == []
    with pytest.raises(InputError, match=r"--strengths needs .* \[content\]"):
        Plan(strengths=[1]).world(world)


@pytest.mark.parametrize("text", ["2", "nan", "0,,1", "strong"])
def test_bad_strengths_are_refused(cli, text):
    done = cli("poso --strengths", text)
    assert (done.status, "--strengths" in done.err) == (2, True)
