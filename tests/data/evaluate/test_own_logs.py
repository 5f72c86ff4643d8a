"""Offline evaluation on the logs that a run saves."""

import numpy as np
import polars as pl
import pytest
from offline_accuracy import judge_best_slates
from worlds import logged, small

import feedsim
from feedsim.data.evaluate.study import evaluate
from feedsim.data.readers.click_log import LogChoice
from feedsim.errors import InputError


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    scenario = small(
        {"seeds": 2, "feed.slots": 1, "feed.no_repeat_items": 3, "items.lifetime_days": 4},
        greedy={"kind": "greedy"},
        sliced={"kind": "greedy", "random_traffic": 0.5},
    )
    feedsim.run(scenario, jobs=1, log=folder / "log.parquet").write_numbers(folder)
    return folder


@pytest.fixture
def judge(folder, tmp_path):
    def judge(target, **choice):
        pl.DataFrame(target).write_csv(tmp_path / "target.csv")
        return evaluate(LogChoice(folder, **choice), tmp_path / "target.csv")

    return judge


def one_run(folder, name, seed):
    return pl.read_parquet(folder / name).filter(policy="sliced", seed=seed)


def with_newest_unseen(folder, seed):
    """For each request, the newest listed item that is not among the user's last three."""
    log, items = one_run(folder, "log.parquet", seed), one_run(folder, "items.parquet", seed)
    items = items.drop_nulls("listed_day").sort("listed_day")
    listed = np.searchsorted(items["listed_day"], log["time_days"])
    recent = [pl.col("item_id").shift(back, fill_value=-1).over("user_id") for back in (1, 2, 3)]
    newest = [pl.lit(items["item"].gather(listed - back)) for back in (1, 2, 3, 4)]
    unseen = (
        pl.when(pl.all_horizontal(item != seen for seen in recent)).then(item) for item in newest
    )
    return log.with_columns(wanted=pl.coalesce(unseen))


def test_the_random_slice_of_the_chosen_run_is_used(folder, judge):
    seed = feedsim.load(folder).seed + 1
    log = with_newest_unseen(folder, seed)
    found = judge(log.select("request_id", item_id="wanted"), seed=seed)
    random = log.filter(source="random")
    assert found.estimates.impressions == len(random)
    earned = random["click"] * (random["item_id"] == random["wanted"]) / random["propensity"]
    assert found.estimates.ips.mean == pytest.approx(earned.mean())


def test_it_asks_which_run(judge):
    with pytest.raises(InputError, match=r"2 runs with propensities.*--policy \(sliced\)"):
        judge({"item_id": [0]})
    with pytest.raises(InputError, match="no row has a propensity"):
        judge({"item_id": [0]}, policy="greedy")


@pytest.mark.parametrize(("item", "message"), [(0, "already retired"), (160, "not yet published")])
def test_a_fixed_target_is_refused_where_the_catalogue_changes(judge, item, message):
    with pytest.raises(InputError, match=message):
        judge({"item_id": [item]}, seed=1)


@pytest.mark.parametrize("back", [3, 4])
def test_the_no_repeat_window_is_the_simulators(folder, judge, back):
    log = with_newest_unseen(folder, 1)
    earlier = pl.when(pl.col("time_days") < 4).then(pl.col("item_id").shift(back).over("user_id"))
    target = log.select("request_id", item_id=earlier.fill_null(pl.col("wanted")))
    if back == 3:
        with pytest.raises(InputError, match="already seen"):
            judge(target, seed=1)
    else:
        assert judge(target, seed=1).estimates.impressions > 0


def test_ips_and_dr_are_unbiased_and_their_intervals_cover_where_tastes_mislead_dm(tmp_path):
    seeds = 40
    runs = [judge_best_slates(tmp_path, seed, users=1_500, share=0.6) for seed in range(seeds)]
    for method in "ips", "dr":
        rates = [(truth, getattr(found, method)) for truth, found in runs]
        errors = np.array([rate.mean - truth for truth, rate in rates])
        assert abs(errors.mean()) < 3 * errors.std(ddof=1) / seeds**0.5
        covered = [rate.low <= truth <= rate.high for truth, rate in rates if rate.low]
        assert len(covered) > 0.9 * seeds
        assert np.mean(covered) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / seeds)
    errors = np.array([found.dm.mean - truth for truth, found in runs])
    assert errors.mean() < -5 * errors.std(ddof=1) / seeds**0.5


@pytest.mark.parametrize(
    "logger", [{"kind": "random"}, {"kind": "epsilon_greedy", "epsilon": 0.5}], ids=str
)
def test_it_allows_for_users_who_stop_scrolling(logger, tmp_path):
    ctr = np.array([0.7, 0.3, 0.1, 0.05, 0.05, 0.05])
    values = {"days": 1, "items": {"ctr": ctr.tolist()}, "users.initial": 40_000}
    scenario = small(values | {"feed.slots": 3, "scrolling.stop_chance": 0.8}, own=logger)
    feedsim.run(scenario, jobs=1, log=tmp_path / "log.parquet").write_numbers(tmp_path)
    for slate in [0, 1, 2], [2, 1, 0]:
        pl.DataFrame({"position": [1, 2, 3], "item_id": slate}).write_csv(tmp_path / "target.csv")
        found = evaluate(LogChoice(tmp_path), tmp_path / "target.csv")
        reach = np.append(1, np.cumprod(1 - 0.8 * ctr[slate])[:2])
        for rate in found.estimates.ips, found.estimates.snips, found.estimates.dr:
            error = (rate.high - rate.mean) / 2
            assert rate.mean == pytest.approx(reach @ ctr[slate] / reach.sum(), abs=4 * error)
        # The click model is right here, so DM is at least as precise as DR.
        assert found.estimates.dm.mean == pytest.approx(rate.mean, abs=4 * error)
        assert any("stop scrolling" in note for note in found.notes)


@pytest.mark.parametrize("form", ["sampled", "without requests"])
def test_stops_are_not_read_off_a_log_without_whole_slates(form, tmp_path):
    values = {"days": 1, "items": {"ctr": [0.5, 0.3, 0.2, 0.1]}, "users.initial": 10_000}
    _, log = logged(small(values | {"feed.slots": 3, "scrolling": {}}, own={"kind": "random"}))
    log = log.select("request_id", "position", "item_id", "click", "propensity")
    log = log.sample(fraction=0.4, seed=0) if form == "sampled" else log.drop("request_id")
    log.write_csv(tmp_path / "log.csv")
    pl.DataFrame({"position": [1, 2, 3], "item_id": [0, 1, 2]}).write_csv(tmp_path / "target.csv")
    notes = " ".join(evaluate(LogChoice(tmp_path / "log.csv"), tmp_path / "target.csv").notes)
    assert "give whole slates" in notes and "IPS equals SNIPS" not in notes
