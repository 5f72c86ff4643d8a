"""Evaluating a target file on a user's log, and refusing where the log cannot answer."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from feedsim.data.evaluate.checks import check_weights
from feedsim.data.evaluate.study import evaluate
from feedsim.data.readers.click_log import LogChoice
from feedsim.errors import InputError

REQUESTS, ITEMS = 3_000, 6
BEST = {"item_id": [5, 4], "position": [1, 2], "probability": [1.0, 1.0]}


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    item = rng.random((REQUESTS, ITEMS)).argsort()[:, :2].ravel()
    request = np.repeat(np.arange(REQUESTS), 2)
    return pl.DataFrame(
        {
            "request_id": request,
            "time_days": request / 1_000,
            "user_id": rng.integers(300, size=REQUESTS)[request],
            "position": np.tile([1, 2], REQUESTS),
            "item_id": item,
            "click": rng.random(len(item)) < 0.05 * (item + 1),
            "propensity": 1 / ITEMS,
        }
    )


@pytest.fixture
def run(tmp_path):
    def run(log, target, items=None, **options):
        log.write_parquet(tmp_path / "log.parquet")
        pl.DataFrame(target).write_csv(tmp_path / "target.csv")
        if items is not None:
            pl.DataFrame(items).write_csv(tmp_path / "items.csv")
        choice = LogChoice(tmp_path / "log.parquet", items=items and tmp_path / "items.csv")
        return evaluate(choice, tmp_path / "target.csv", **options)

    return run


def by_request(log):
    return log.select("request_id", "position", "item_id", probability=1.0)


def test_ips_is_the_weighted_mean_and_finds_the_truth(log, run):
    found = run(log, BEST)
    matches = log.filter(pl.col("item_id") + pl.col("position") == 6)
    assert found.estimates.ips.mean == pytest.approx(matches["click"].sum() * ITEMS / len(log))
    assert found.estimates.snips.mean == pytest.approx(matches["click"].mean())
    error = np.sqrt(0.275 * 0.725 / len(matches))
    assert found.estimates.snips.mean == pytest.approx(0.275, abs=3 * error)
    assert (found.clustered_by, found.warnings) == ("user", [])


def test_dm_and_dr_find_the_truth_of_a_random_target_however_it_is_stated(log, run):
    once = pl.DataFrame(
        {"item_id": [5, 0, 4], "position": [1, 1, 2], "probability": [0.75, 0.25, 1.0]}
    )
    found = run(log, once)
    truth, error = (0.75 * 0.3 + 0.25 * 0.05 + 0.25) / 2, np.sqrt(0.25 * 0.75 / 1_000)
    each = run(log, log.select("request_id").unique().join(once, how="cross")).estimates
    for method in "dm", "dr":
        mean = found.as_json()[method]["mean"]
        assert mean == pytest.approx(truth, abs=3 * error)
        assert mean == pytest.approx(getattr(each, method).mean)
    assert found.as_json()["recommended"] == "dr"
    assert found.report().verdict[1].startswith("Trust DR")
    assert f"CTR is {100 * found.estimates.dr.mean:.3g}%" in found.report().verdict[0]
    assert "Ignore DM" not in found.report().verdict[1]


def test_a_target_that_knows_tastes_fools_dm_and_the_report_says_so(log, run):
    favourite = pl.col("user_id") % ITEMS
    log = log.filter(position=1).with_columns(click=pl.col("item_id") == favourite)
    found = run(log, log.select("request_id", item_id=favourite))
    assert found.estimates.dm.mean < 0.25
    assert found.estimates.dr.mean == pytest.approx(1, abs=3 * np.sqrt((ITEMS - 1) / REQUESTS))
    assert "Ignore DM" in found.report().verdict[-1]


def test_a_thin_log_earns_no_recommendation(log, run):
    short = run(log.head(200), BEST)
    alone = run(log.with_columns(user_id=7), BEST)
    assert short.estimates.dm.mean > 0
    assert alone.estimates.dm.mean is alone.estimates.dr.mean is None
    for found in short, alone:
        assert found.recommended is None
        assert found.report().verdict[0].startswith("Trust none")


@pytest.mark.parametrize(
    "ids",
    [
        [pl.col("user_id", "request_id")],
        [pl.col("request_id")],
        [pl.when(pl.col("user_id") > 100).then("user_id")],
        [],
    ],
    ids=["users", "requests", "some users", "none"],
)
def test_the_order_of_the_rows_changes_neither_dm_nor_dr(log, run, ids):
    log = log.select(*ids, "position", "item_id", "click", "propensity")
    first, second = (
        run(rows, BEST, no_repeat=0).estimates
        for rows in (log, log.sample(fraction=1, shuffle=True, seed=0))
    )
    assert (first.dm.mean, first.dr.mean) == pytest.approx((second.dm.mean, second.dr.mean), 1e-9)


def test_a_log_of_counts_is_refused(log, run):
    counts = log.group_by("item_id", "position", "propensity").agg(
        pl.sum("click"), impressions=pl.len()
    )
    with pytest.raises(InputError, match="needs a row for each"):
        run(counts, BEST)


def test_a_target_by_request_equals_the_same_target_stated_once(log, run):
    target = log.select("request_id", "position", item_id=6 - pl.col("position"))
    assert run(log, target).estimates == run(log, BEST).estimates


def test_working_in_parts_changes_nothing(log, run, monkeypatch):
    def outcomes():
        with pytest.raises(InputError) as refusal:
            run(log, by_request(log), no_repeat=3)
        target = by_request(log).with_columns(item_id=6 - pl.col("position"))
        return run(log, target), run(log, BEST), str(refusal.value)

    whole = outcomes()
    monkeypatch.setattr("feedsim.data.evaluate.target.ROWS_IN_A_PART", 1_000)
    assert outcomes() == whole


def test_the_open_bandit_columns(log, run):
    theirs = log.select(
        "item_id",
        "position",
        "click",
        timestamp=(pl.col("time_days") * 86_400e6 + 1.6e15).cast(pl.Datetime("us", "UTC")),
        propensity_score="propensity",
        user_feature_0=pl.lit("a"),
    ).with_row_index("")
    assert run(theirs, BEST).estimates.ips.mean == run(log, BEST).estimates.ips.mean


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"probability": [1.0, 0.5]}, "row 3: .*position 2 add up to 0.5"),
        ({"probability": [1.0, 1.5]}, "row 3: the probability 1.5"),
        ({"position": [0, 1]}, "positions 1, 2, but .* 0, 1"),
        ({"item_id": [5, 9]}, "row 3: item 9 never appears"),
        ({"request_id": [0, 0]}, "row 3: .*says nothing for this request"),
    ],
)
def test_bad_targets(log, run, change, message):
    with pytest.raises(InputError, match=message):
        run(log, BEST | change)


def test_rows_without_a_propensity_are_left_out_only_on_request(log, run):
    sliced = log.with_columns(pl.when(pl.col("request_id") % 2 == 0).then("propensity"))
    with pytest.raises(InputError, match=r"row 3: .*--random-only"):
        run(sliced, BEST)
    found = run(sliced, BEST, random_only=True)
    assert found.estimates == run(sliced.drop_nulls(), BEST).estimates
    assert "3,000 of 6,000" in found.notes[0]


@pytest.mark.parametrize(
    ("propensity", "message"),
    [
        (2 / ITEMS, r"weights average 0\.[45].*anywhere in the slate"),
        (1 / (ITEMS * (ITEMS - 1)), r"weights average [45]\..*the whole slate"),
        (1 / pl.when(position=1).then(9).otherwise(3), r"weights in position . average"),
    ],
)
def test_wrong_propensities_are_refused(log, run, propensity, message):
    with pytest.raises(InputError, match=message):
        run(log.with_columns(propensity=propensity), BEST)


def test_a_target_that_copies_the_log_is_refused(log, run):
    with pytest.raises(InputError, match=r"average 6,.*copied"):
        run(log, by_request(log))


def test_a_short_log_can_prove_its_propensities_wrong_too(log, run):
    with pytest.raises(InputError, match="too small"):
        run(log.head(120).with_columns(propensity=1 / 120), BEST)


def test_a_log_too_short_for_proof_still_draws_a_warning(log, run):
    found = run(log.head(12).with_columns(propensity=1 / 120), BEST)
    assert any("should average 1" in warning for warning in found.warnings)


def test_right_propensities_are_not_refused_however_uneven_or_few():
    rng, chances = np.random.default_rng(0), np.array([0.7, 0.2, 0.08, 0.018, 0.002])
    for rows in np.repeat([30, 300, 3_000], 40):
        item, wanted = rng.choice(5, rows, p=chances), rng.integers(4)
        used = pl.DataFrame({"position": 1, "propensity": chances[item]}).with_row_index("row")
        weights = (item == wanted) / chances[item]
        if weights.any():
            assert check_weights(Path("log.csv"), used, weights) is None


@pytest.mark.parametrize(
    ("away", "column", "message"),
    [
        (pl.col("time_days") < 1, "published", "not yet published"),
        (pl.col("time_days") >= 1, "retired", "retired"),
    ],
)
def test_an_item_that_was_not_on_offer(log, run, away, column, message):
    log = log.filter(~(away & (pl.col("item_id") == 5)))
    items = {"item": range(ITEMS), "published_day": [0] * ITEMS, "retired_day": [None] * ITEMS}
    items[f"{column}_day"][5] = 1
    for catalogue in (items, None):
        with pytest.raises(InputError, match=f"row 2: item 5 .*{message}"):
            run(log, BEST, catalogue)
        assert run(log, BEST | {"item_id": [3, 4]}, catalogue).estimates.ips.mean > 0


def test_an_item_that_the_user_had_seen(run):
    log = pl.DataFrame(
        {"request_id": [0, 1, 2, 3], "user_id": [1, 2, 1, 1], "item_id": ["a", "c", "b", "c"]}
    ).with_columns(position=1, click=1, propensity=0.25)
    target = by_request(log).with_columns(item_id=pl.Series(["a", "a", "b", "a"]))
    assert run(log, target, no_repeat=1).estimates.ips.mean == 2
    with pytest.raises(InputError, match=r"row 5: the user in row 4 .*already seen item a"):
        run(log, target, no_repeat=2)
    with pytest.raises(InputError, match=r"user in row 3 .*already seen item a"):
        run(log, {"item_id": ["a"]}, no_repeat=1)


def test_a_no_repeat_rule_is_noticed_without_being_told(log, run):
    never_twice = log.filter(pl.struct("user_id", "item_id").is_first_distinct())
    with pytest.raises(InputError, match=r"already seen.*--no-repeat 0"):
        run(never_twice, BEST)


def test_a_slot_that_was_certain_says_nothing_of_another_item(run, log):
    certain = log.filter(pl.col("position") == 1).with_columns(propensity=1.0)
    target = certain.select("request_id", "position", "item_id").to_dict(as_series=False)
    assert run(certain, target).estimates.ips.mean == pytest.approx(certain["click"].mean())
    target["item_id"][7] = (target["item_id"][7] + 1) % ITEMS
    with pytest.raises(InputError, match="had propensity 1"):
        run(certain, target)
