"""What docs/teaching.md tells a teacher to expect on the page.

A lesson takes seconds to play, so the test that plays one also checks the lesson's own claims.
"""

import pytest
from lesson_pages import Page, entry_of
from live_page import caught_up

import feedsim
from feedsim.classroom.game import Game
from feedsim.classroom.protocol import Command
from feedsim.classroom.runs import Run, Setup


def on_day(lanes, day=-1):
    return {name: lane.daily[day] for name, lane in lanes.items()}


def totals(lanes):
    return {name: lane.totals[-1] for name, lane in lanes.items()}


def slider(activity, ending):
    return next(slider for slider in activity.sliders if slider.key.endswith(ending))


def test_ucb_with_a_large_bonus_loses_several_times_as_much():
    game, regrets = Game(feedsim.load("slot_machines")), []
    bonus = slider(game, ".c")
    game.pull(0, game.most_pulls)
    for c in bonus.read(game.scenario), 2:
        game.slide(bonus, c)
        while game.busy:
            game.work()
        regrets.append((game.rates.max() - game.rates[game.rival_pulls(bonus.policy).item]).sum())
    assert regrets[1] > 3 * regrets[0]


def test_the_spiral_travels_round_the_loop_and_its_rescues_follow_it():
    page = Page(entry_of("death_spiral"))
    presenter, lab = page.presenter, page.presenter.activity

    def tones(day):
        page.play(until=day)
        nodes = zip(presenter.layout()["nodes"], presenter.draw()["loop"]["nodes"], strict=True)
        return {node.key: shown["tone"] for node, shown in nodes}

    def harmed(day):
        return {key for key, tone in tones(day).items() if tone in ("hurt", "broken")}

    assert harmed(3) == {"exposure", "data"}
    assert harmed(7) - {"rank"} == {"exposure", "data", "creators", "supply"}
    assert "users" in harmed(14) and len(harmed(42)) == 8
    assert lab.awaits_rescue
    for policy in "epsilon_greedy", "explore_pool", "tiered_pools":
        page.obey("rescue", policy)
    assert {"creators", "users"} <= harmed(56) and not harmed(56) & {"exposure", "data"}

    lanes = page.play()
    early, middle, day = lanes["greedy"].daily[6], lanes["greedy"].daily[20], on_day(lanes)
    assert early["starved_share"] > 0.75
    ctr, users = ({n: day[n][metric] for n in day} for metric in ("ctr", "daily_active_users"))
    assert ctr["greedy"] / middle["ctr"] > 0.9
    assert users["greedy"] / middle["daily_active_users"] == pytest.approx(0.6, abs=0.04)

    assert lab.day == 84 and day["epsilon_greedy"]["starved_share"] > 0.3
    assert users["epsilon_greedy"] == pytest.approx(users["greedy"], rel=0.05)
    for pool in "explore_pool", "tiered_pools":
        assert day[pool]["starved_share"] == 0 and ctr[pool] > 1.15 * ctr["greedy"]
    assert users["greedy"] < users["explore_pool"] < users["tiered_pools"]
    assert users["tiered_pools"] / users["always_explored"] == pytest.approx(0.8, abs=0.04)
    page.assert_claims_hold()


def test_the_late_rescue_ends_with_a_sixth_of_the_users_and_the_early_one_with_most():
    page = Page(entry_of("point_of_no_return"))
    users = {name: day["daily_active_users"] for name, day in on_day(page.play()).items()}
    assert users["early_rescue"] / users["always_explored"] > 0.9
    assert users["late_rescue"] / users["always_explored"] == pytest.approx(1 / 6, abs=0.04)
    page.assert_claims_hold()
    for day in 35, 42:
        page.presenter.obey(Command(action="slide", index=0, value=day))
    assert "between days 35 and 42" in caught_up(page.presenter).draw()["cliff"]["heading"]


def test_the_random_slice_errs_either_way_and_the_item_rates_one_way():
    page = Page(entry_of("random_traffic"))
    findings, errors = [page.play()["random_5"].estimates()], []
    for seed in 1, 2, 3:
        run = Run.begin(Setup(page.scenario.changed({"seed": seed})), "random_5", 0)
        findings.append(run.simulation.advance().router.findings()["targets"])
    for targets in findings:
        found = targets["one_list"]
        errors.append(
            [found["estimates"][m]["mean"] > found["truth"] for m in ("item_rates", "ips")]
        )
    by_rates, by_slice = map(set, zip(*errors, strict=True))
    assert by_rates == {True} and by_slice == {True, False}
    page.assert_claims_hold()


def test_a_new_item():
    page = Page(entry_of("item_cold_start"))
    total = totals(page.play())
    for prior in "content_prior", "creator_prior":
        assert total[prior]["ctr"] > total["blind_pool"]["ctr"]
        assert total[prior]["starved_share"] > 0.3
        assert total[prior]["new_creator_survival"] == pytest.approx(2 / 3, abs=0.08)
    assert total["blind_pool"]["starved_share"] == 0
    for policy in "blind_pool", "guarantee":
        assert total[policy]["new_creator_survival"] > 0.9
    page.assert_claims_hold()


def test_a_new_user():
    page = Page(entry_of("new_users"))
    retention = {name: total["next_day_retention"] for name, total in totals(page.play()).items()}
    assert retention["add_picks"] - retention["no_ladder"] == pytest.approx(0.07, abs=0.015)
    assert retention["add_picks"] > retention["add_profiles"]
    page.assert_claims_hold()

    page.may_change = True
    total = totals(page.varied({slider(page.presenter.activity, "dropout").key: 0.3}).play())
    asked, baseline = total["add_picks"], total["no_ladder"]
    assert asked["next_day_retention"] > baseline["next_day_retention"]
    assert asked["daily_active_users"] < baseline["daily_active_users"]


def test_a_whole_new_system():
    page = Page(entry_of("whole_new_system"))
    day = on_day(lanes := page.play(), 11)
    assert day["thompson"]["daily_active_users"] < 0.9 * day["greedy"]["daily_active_users"]
    day = on_day(lanes)
    assert day["thompson"]["ctr"] > day["greedy"]["ctr"]
    assert day["thompson"]["daily_active_users"] > 0.9 * day["greedy"]["daily_active_users"]
    for metric in "ctr", "daily_active_users":
        assert max(day, key=lambda name: day[name][metric]) == "thompson_content"
    assert day["thompson_flat"]["daily_active_users"] < 0.8 * day["greedy"]["daily_active_users"]
    page.assert_claims_hold()
