"""Cells: what they are, and the mistakes that stop a sweep before it starts."""

import json

import polars as pl
import pytest
from worlds import small

import feedsim
from feedsim.studies.sweep.grid import make_grid, with_request
from feedsim.studies.sweep.study import run_sweep

POLICIES = {
    "greedy": {"kind": "greedy"},
    "epsilon": {"kind": "epsilon_greedy"},
    "early": {"kind": "thompson", "switch_day": 0},
}


def test_every_cell_has_the_numbers_of_a_plain_run(tmp_path):
    change = {"day": 3, "key": "policies.epsilon.random_traffic", "value": 0.5}
    values = {"days": 4, "seeds": 2, "switch_day": 2, "changes": [change]}
    scenario = small(values | {"feed.refresh_minutes": 1440}, **POLICIES)
    vary = ["policies.epsilon.epsilon=0.1,0.4", "policies.greedy.random_traffic=0,0.3"]
    cells = run_sweep(with_request(scenario, vary), out=tmp_path, jobs=1).summary["cells"]
    assert len(cells) == 4
    for cell in cells:
        plain = feedsim.run(scenario.changed(cell["settings"]), jobs=1).summary
        assert (cell["policies"], cell["leaders"]) == (plain["policies"], plain["leaders"])


@pytest.mark.parametrize(
    ("axis", "shared"),
    [
        ("policies.epsilon.epsilon=0.1,0.4", {"greedy", "early"}),
        ("policies.greedy.random_traffic=0,0.3", {"early"}),  # It serves before the switch.
        ("items.per_day=1,2", set()),
        ("metrics.starved_impressions=1,2", set()),
    ],
)
def test_cells_share_only_the_runs_that_the_axis_cannot_touch(axis, shared):
    one, other = make_grid(with_request(small({"switch_day": 2}, **POLICIES), [axis])).cells
    assert {name for name in POLICIES if one.run_ids[name] == other.run_ids[name]} == shared


def test_values_may_be_tables_lists_and_off():
    axes = ["policies.greedy.pool={share=0.2,positions=[1,2]},tiered,off", "items.half_life_days=3"]
    pools = [
        c.scenario.policies["greedy"].pool for c in make_grid(with_request(small(), axes)).cells
    ]
    assert pools[0].settings.positions == [1, 2]
    assert (pools[1].kind, pools[2]) == ("tiered", None)


def test_a_bundle_moves_its_keys_together_and_survives_saving(tmp_path):
    bundles = {
        "news": {"items": {"per_day": 50, "half_life_days": 1}},
        "films": {"items.per_day": 2, "items.half_life_days": "off"},
    }
    table = {"vary": {"kind": ["news", "films"], "feed": {"slots": [2]}}}
    scenario = small({"items.half_life_days": 9, "sweep": table | {"bundles": {"kind": bundles}}})
    (tmp_path / "saved.toml").write_text(scenario.to_toml())
    for version in scenario, feedsim.load(tmp_path / "saved.toml"):
        worlds = [cell.scenario for cell in make_grid(version).cells]
        found = [(w.items.per_day, w.items.half_life_days, w.items.initial) for w in worlds]
        assert found == [(50, 1, 120), (2, None, 120)]
        assert [world.feed.slots for world in worlds] == [2, 2]
    assert len(make_grid(with_request(scenario, ["kind=films"])).cells) == 1


MANY = ",".join(map(str, range(1, 101)))


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("", "nothing to vary"),
        ("--vary feed.slots", "lists no values"),
        ("--vary feed.slots=1,", "empty value"),
        ("--vary feed.slots=1,1", "listed twice"),
        ("--vary feed.slots=1 --vary feed.slots=2", "twice"),
        ("--vary feed.slot=1,2", "Did you mean slots?"),
        ("--vary feed.slots=1,2,0", "1 of 3 cells"),
        ("--vary items.per_day=1,nan", "finite"),
        ("--vary policies.mody.noise=1,2", "Did you mean moody?"),
        ("--vary seed=1,2", "--seeds"),
        ("--vary feed.slots=1,2 --set feed.slots=3", "no effect"),
        (f"--vary feed.slots={MANY} --vary days={MANY}", "10,000 cells"),
        ("--vary feed.slots=1,2 --maximize click", "Did you mean clicks?"),
        ("--vary feed.slots=1,2 --maximize watch_hours", "not a metric of this scenario"),
        ("--vary feed.slots=1,2 --maximize ctr --minimize regret", "not both"),
        ("--vary feed.slots=1,2 --limit starved_share", "is not a limit"),
        ("--vary feed.slots=1,2 --limit starved_share<10", "Write 10%"),
        ("--vary feed.slots=1,2 --limit clicks>10%", "no share"),
        ("--vary feed.slots=1,2 --choose days", "not varied"),
        ("--vary feed.slots=1,2 --minimize regret --set creators={}", "Regret cannot rank"),
        ("--vary feed.slots=1,2 --reuse nowhere", "holds no saved runs"),
    ],
)
def test_a_mistake_is_told_before_anything_is_run(sweep_cli, home, arguments, told):
    result = sweep_cli(*arguments.split())
    assert (result.status, result.out) == (2, "")
    assert told in result.err
    assert not (home / "outputs").exists()


def test_the_tables_are_tidy_and_match_the_json(sweep_cli, home):
    axes = "--vary", "requests=100,200", "--vary", "policies.moody.fate=fine,chatter"
    (home / "world.toml").write_text(
        (home / "world.toml").read_text().replace("days =", "requests =")
    )
    result = sweep_cli(*axes, "--json", "--log", "--out", "o")
    summary = json.loads(result.out)  # What the plug-in printed is not in it.
    assert summary == json.loads((home / "o/summary.json").read_text())

    runs, cells = pl.read_csv("o/runs.csv"), pl.read_csv("o/cells.csv")
    assert runs.columns[:4] == ["vary.requests", "policies.moody.fate", "policy", "seed"]
    assert runs["requests"].to_list() == [100] * 8 + [200] * 8
    last = summary["cells"][-1]["policies"]["moody"]["clicks"]
    assert runs["clicks"].to_list()[-2:] == last["values"]
    assert cells.filter(metric="clicks")["high"][-1] == last["high"]
    for log, clicks in runs.select("log", "clicks").iter_rows():
        assert pl.read_parquet(home / "o" / log)["click"].sum() == clicks


def test_the_saved_scenario_repeats_a_sweep_over_kinds(cli, sweep_cli, home):
    (home / "more").mkdir()
    (home / "more/other.py").write_text((home / "moody.py").read_text())
    kinds = "policies.greedy.kind=epsilon_greedy,more/other.py:Moody"
    first = sweep_cli(
        "--set", "policies.greedy={kind='ucb'}", "--vary", kinds, "--json", "--out", "o"
    )
    again = cli("sweep", "o/scenario.toml", "--jobs", 1, "--no-plots", "--json")
    numbers = [[c["policies"] for c in json.loads(each.out)["cells"]] for each in (first, again)]
    assert numbers[0] == numbers[1]


def test_varying_the_policy_that_warms_up_leaves_the_past_alone(tmp_path):
    scenario = small({"days": 2, "warm_up": {"days": 3, "policy": "epsilon"}}, **POLICIES)
    swept = with_request(scenario, ["policies.epsilon.epsilon=0,0.9"])
    runs = run_sweep(swept, out=tmp_path / "out", jobs=1).runs()
    assert runs.filter(policy="greedy")["clicks"].n_unique() == 1
    assert runs.filter(policy="epsilon")["clicks"].n_unique() == 2
