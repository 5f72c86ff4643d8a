"""`feedsim poso`."""

import json

import polars as pl
import pytest
from worlds import rich

import feedsim
from feedsim.errors import InputError
from feedsim.neural.poso import study
from feedsim.neural.poso.plan import Plan, control_of
from feedsim.neural.poso.variants import Tuning
from feedsim.runner.execute import Execution

LOGGING = {"kind": "personal_greedy", "newcomers": {"shorter_items": True}}
WORLD = {
    "seeds": 2,
    "items.ctr": {"mean": 0.2, "spread": 0.7},
    "novelty.like_factor": 20,
    "feed.refresh_minutes": 1440,
}


@pytest.fixture(scope="module")
def saved(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (path := folder / "world.toml").write_text(rich(WORLD, **{"<b>": LOGGING}).to_toml())
    options = "--variants no_flag,separate,poso --train-days 4 --test-days 3 --jobs 1 --json"
    status, out, _ = cli(
        f"poso {options} --strengths none --no-plots", path, "--out", folder / "out"
    )
    assert status == 0
    return folder / "out", json.loads(out)


def mean_of(summary, name, group, task, metric, arm="variants"):
    return summary[arm][name][group][task][metric]["mean"]


def test_every_variant_lies_between_the_constant_and_the_truth(saved):
    _, summary = saved
    assert list(summary["networks"]) == ["no_flag", "flag", "separate", "poso"]
    for name in summary["networks"]:
        for group in "new", "regular":
            for metric, better in ("gauc", 1), ("log_loss", -1):
                low, own, high = (
                    better * mean_of(summary, each, group, "mean", metric)
                    for each in ("constant", name, "truth")
                )
                assert low < own < high, (name, group, metric)


def test_the_flags_gain_shrinks_when_newcomers_behave_like_regulars(saved):
    _, summary = saved
    here, control = (
        summary[arm]["no_flag"]["new"]["like"]["log_loss"]["vs_baseline"]["mean"]
        for arm in ("variants", "control")
    )
    assert here > 3 * abs(control)
    shrinkage = summary["gain_over_control"]["no_flag"]["like"]["log_loss"]["mean"]
    assert shrinkage == pytest.approx(here - control)


def test_it_measures_behaviour_submergence_and_gates(saved):
    _, summary = saved
    ratios = {name: each["ratio"]["mean"] for name, each in summary["behaviour"].items()}
    assert ratios["like_rate"] > 1.5
    assert max(ratios["items_per_visit"], ratios["item_seconds"]) < 1
    # The flag is off in regulars' rows, so masking it there changes nothing.
    newness = summary["submergence"]["flag"]["newness"]
    assert 0 < newness["all"]["mean"] < newness["new"]["mean"]
    gates = summary["gates"]["poso"]
    assert gates["from"] == [0, 12.5, 25, 50, 100, 200, 400, 800]
    assert any(abs(unit[0] - unit[-1]) > 0.05 for unit in gates["values"]["mlp_layer_2"])


def test_the_saved_files_agree_with_the_json_and_can_be_redrawn(cli, saved):
    folder, summary = saved
    assert json.loads((folder / "summary.json").read_text()) == summary
    scores = pl.read_csv(folder / "scores.csv").filter(
        world="scenario", variant="poso", users="new", task="like", metric="gauc"
    )
    assert scores["value"].to_list() == summary["variants"]["poso"]["new"]["like"]["gauc"]["values"]
    assert not list(folder.glob("*.png"))

    status, printed, _ = cli("report", folder)
    assert status == 0
    pictures = {path.stem for path in folder.glob("*.png")}
    assert pictures == {"gains", "behaviour", "submergence", "gates"}
    assert "POSO is meant for" in printed
    assert all(len(line) <= 80 for line in printed.splitlines() if str(folder) not in line)
    assert "<b>" not in (folder / "report.html").read_text()


def test_every_network_takes_its_own_clearly_best_rate_on_a_seed_that_is_not_reported(
    saved, monkeypatch
):
    assert saved[1]["tuning"]["seed"] not in saved[1]["seeds"]
    world = Plan().world(rich(p=LOGGING))
    slopes = {"flag": 1, "poso": -1, "count": -0.05}

    def tried(plan, layout, rate):
        return [(name, Tuning(rate, 2)) for name in slopes]

    def losses(plan, rate, task):
        assert task.seed not in world.seed_list
        return {task.names[0]: {"losses": [slope * rate for slope in slopes.values()]}}

    monkeypatch.setattr(study, "candidates", tried)
    monkeypatch.setattr(study, "try_rate", losses)
    chosen = study.PosoStudy(world, Plan())._tune(Execution(1))
    assert [chosen[name].learning_rate for name in slopes] == [0.003, 0.03, 0.01]


def test_the_bundled_world_is_logged_by_the_ladder_and_its_control_has_no_novelty():
    world = Plan().world(feedsim.load("poso"))
    control = control_of(world)
    assert world.novelty and world.policies["ladder"].newcomers
    assert control.novelty is None and control.policies["ladder"].newcomers is None


@pytest.mark.parametrize(
    ("plan", "values", "advice"),
    [
        ({"variants": ["posso"]}, {}, "Did you mean poso"),
        ({"passes": float("nan")}, {}, "--passes"),
        ({"test_days": 0}, {}, "--test-days"),
        ({"logged_by": "greedy"}, {}, "--logged-by personal_greedy"),
        ({}, {"signals": None}, r"\[signals\]"),
        ({}, {"users.signups_per_day": 0, "novelty": None, "onboarding": None}, "signups_per_day"),
        ({}, {"users.initial": 10**6}, "Lower --train-days"),
    ],
)
def test_bad_input_is_refused_with_the_fix(plan, values, advice):
    with pytest.raises(InputError, match=advice):
        Plan(**plan).world(rich(values, p={"kind": "personal_greedy"}))
