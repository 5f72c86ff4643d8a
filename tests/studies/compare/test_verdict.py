import numpy as np
from worlds import small

import feedsim
from feedsim.studies.compare.daily import dips
from feedsim.studies.compare.report import main_table
from feedsim.studies.compare.verdict import findings, gist, verdict

BASE = np.array([[100] * 6, [300] * 6, [200] * 6])
NOISE = np.array([[0], [1], [-1]])


def said(results):
    return " ".join([*verdict(results), *findings(results)])


def test_a_small_steady_gain_wins_because_seeds_are_paired(invented):
    text = said(invented({"old": BASE, "new": BASE + 10 + NOISE}))
    assert text.startswith("Choose new, with 5.00% ±1.24 more clicks than old. That gain is clear")
    assert "Never behind old: new." in text


def test_no_winner_is_named_among_policies_that_cannot_be_told_apart(invented):
    results = invented({"old": BASE, "a": BASE + 50 + NOISE, "b": BASE + 49 - 3 * NOISE})
    assert "But 3 seeds cannot tell it from b. Its difference from b is +0.40% ±3.99" in said(
        results
    )
    assert f"It may take {results.decision['seeds_needed']} or more." in said(results)
    assert "wins" not in said(results)
    assert "cannot be told apart from b" in gist(results)


def test_one_seed_claims_no_winner(invented):
    text = said(invented({"old": BASE[:1], "new": 2 * BASE[:1]}))
    assert "one seed cannot rule out luck" in text
    assert "wins" not in text


def test_identical_and_lone_policies(invented):
    same = verdict(invented({"a": BASE, "b": BASE}))
    assert same[0] == "Keep a. b has exactly the same clicks as a."
    assert "no rival" in said(invented({"a": BASE}))


def test_a_policy_with_its_own_start_is_a_reference_however_well_it_does(invented):
    results = invented(
        {"old": BASE, "new": BASE + 10 + NOISE, "early": 2 * BASE},
        values={"switch_day": 2},
        tables={"early": {"switch_day": 0}},
    )
    assert said(results).startswith("Choose new")
    assert "early ran from day 0, so it is a reference" in said(results)
    assert "100% more clicks" in said(results)
    assert list(dips(results)) == ["new"]


def test_an_oracle_that_leads_is_followed_by_the_best_of_the_rest(invented):
    clicks = {"old": BASE, "new": BASE + 10 + NOISE, "seer": BASE + 90 + NOISE}
    text = said(invented(clicks, tables={"seer": {"kind": "oracle"}}))
    assert (
        text.startswith("Choose new") and "seer reads the truth, so it is only a bound: 45" in text
    )


def test_cost_and_payback_count_from_the_switch(invented):
    extra = np.array([0, -30, -20, 25, 40, 40]) + NOISE * [0, 1, 1, 1, 1, 1]
    text = said(invented({"old": BASE, "new": BASE + extra}, values={"switch_day": 1}))
    assert "new cost 50 clicks (12.5%) over its first 2 days" in text
    assert "paid them back after 4 days." in text
    assert "At first it costs 50 clicks, repaid after 4 days." in text


def test_a_balance_that_slips_back_is_repaid_only_when_it_stays_up(invented):
    results = invented({"old": BASE, "new": BASE + np.array([-30, 40, -20, 5, 10, 50])})
    assert dips(results)["new"].repaid == 5


def test_a_dip_inside_its_interval_is_called_noise(invented):
    extra = np.array([-5, 30, 30, 30, 30, 30]) + NOISE * [20, 0, 0, 0, 0, 0]
    text = said(invented({"old": BASE, "new": BASE + extra}))
    assert "within noise: new (5, repaid after 2 days)" in text


def test_a_loser_has_not_paid_back(invented):
    text = said(invented({"old": BASE, "bad": BASE - 20 + NOISE, "meh": BASE - 2 + 9 * NOISE}))
    assert "at the end: bad by 10% and meh by 1% (within noise)." in text


def test_starvation_falls_or_rises_only_when_its_interval_says_so(invented):
    starved = {
        "old": [0.8, 0.8, 0.8],
        "cure": [0.01, 0.02, 0.03],
        "harm": [0.98, 0.99, 1.0],
        "luck": [0.2, 0.9, 1.0],
    }
    text = said(invented(dict.fromkeys(starved, BASE), starved_share=starved))
    assert "Under old, 80% of new items starved" in text
    assert "That fell to 2% under cure. It rose to 99% under harm." in text
    assert "With no clear change, it was 70% under luck." in text


def test_overload_names_the_pool_whose_items_wait(invented):
    def by_pool(even, queued):
        return {"old": [None] * 3, "even": [even] * 3, "queued": [queued] * 3}

    text = said(
        invented(
            dict.fromkeys(["old", "even", "queued"], BASE),
            pool_load=by_pool(1.5, 0.9),
            pool_backlog=by_pool(4, 412),
            items_published=by_pool(240, 240),
            guarantee_met=by_pool(0.75, None),
        )
    )
    overload, backlog = text[text.index("Overload") :].split("Backlog")
    assert "412 under queued" in overload and "under even" not in overload
    assert "4 under even" in backlog
    assert "the guarantee was met for 75%" in text


def test_a_backlog_that_is_being_worked_off_is_no_overload():
    def verdict_with(graduate_at):
        pool = {"kind": "greedy", "pool": {"share": 0.2, "graduate_at": graduate_at}}
        pool["pool"]["order"] = "best_first"
        values = {"days": 22, "switch_day": 14, "seeds": 2, "items.initial_impressions": 1_000}
        return said(feedsim.run(small(values, old={"kind": "greedy"}, pool=pool), jobs=1))

    assert "Overload" not in (text := verdict_with(10)) and "at the end)" in text
    assert "Overload" in verdict_with(60)


def test_never_behind_is_said_only_if_it_holds_on_every_seed(invented):
    extra = np.array([[-5, 50, 50, 50, 50, 50], [30] + [42] * 5, [30] + [44] * 5])
    text = said(invented({"old": BASE, "new": BASE + extra}))
    assert "Never behind" not in text
    assert "behind for a time on some seeds: new on 1 of 3." in text


def test_the_cost_of_waiting_counts_the_whole_run(invented):
    def from_day(day):
        return BASE * np.where(np.arange(6) < day, 1, 2)

    starts = {"always": 0, "soon": 3, "late": 4}
    results = invented(
        {"old": BASE, "other": BASE} | {name: from_day(day) for name, day in starts.items()},
        values={"switch_day": 4},
        tables={name: {"kind": "ucb", "switch_day": day} for name, day in starts.items()},
    )
    assert (
        "Starting always on day 3 or 4 instead of day 0 lost 25% or 33.3% of the whole run's "
        "clicks, and never starting lost 50%."
    ) in said(results)
    assert "soon ran from" not in said(results)


def test_waiting_costs_nothing_where_the_seeds_disagree(invented):
    starts = {"always": 0, "soon": 3, "late": 4}
    results = invented(
        {"old": BASE + NOISE, "always": BASE, "soon": BASE - NOISE, "late": BASE + 2 * NOISE},
        values={"switch_day": 4},
        tables={name: {"kind": "ucb", "switch_day": day} for name, day in starts.items()},
    )
    assert "whether it does, makes no clear difference" in said(results)


def test_a_headline_metric_has_a_leader_of_its_own_in_its_own_direction(invented):
    results = invented(
        {"old": BASE + 10 + NOISE, "new": BASE},
        values={"metrics.headline": ["hours_to_first_100"], "metrics.first_impressions": 50},
        hours_to_first_100={"old": [30, 31, 32], "new": [4, 6, 5]},
    )
    assert gist(results) == "Hours to first 50: lowest under new, at 5 h against 31 h under old."
    assert said(results).startswith("Keep old")


def test_the_funnel_and_the_gates_mistakes_are_told(spiral):
    first, second = (round(tier["entered"]) for tier in spiral.summary["funnels"]["tiers"])
    assert f"Under tiers, {first} → {second} items entered" in said(spiral)
    assert "of good items killed" in said(spiral)
    assert "of poor items promoted" in said(spiral)


def shallow(invented, **objective):
    """bait gets the most clicks, deep the most watch time, and bold starves new items."""
    clicks = {"old": BASE, "bait": BASE + 50 + NOISE, "deep": BASE - 20 + NOISE, "bold": BASE}
    hours = {"old": [100, 110, 120], "bait": [83, 91, 100], "deep": [120, 131, 140]}
    hours["bold"] = [150, 161, 170]
    starved = {name: [0.5 if name == "bold" else 0.01] * 3 for name in clicks}
    values = {"signals": {}} | ({"objective": objective} if objective else {})
    return invented(clicks, values=values, watch_hours=hours, starved_share=starved)


def test_the_winner_on_clicks_is_not_crowned_without_its_price(invented):
    lines = verdict(shallow(invented))
    assert lines[0].startswith("Choose bait")
    assert "The price: watch time 17.0% ±3.4 lower." in lines
    assert len(lines) == 5


def test_the_objective_and_its_limits_decide(invented):
    assert shallow(invented, maximize="watch_hours").summary["decision"]["best"] == ["bold"]
    assert shallow(invented, minimize="watch_hours").summary["decision"]["best"] == ["bait"]
    results = shallow(invented, maximize="watch_hours", limits=["starved_share<10%"])
    decision, lines = results.summary["decision"], verdict(results)
    assert (decision["objective"], decision["best"]) == ("watch_hours", ["deep"])
    assert decision["seeds_needed"] is None
    assert results.summary["leaders"] == ["bait"]
    assert lines[0] == gist(results) == "Choose deep, with watch time 18.5% ±1.3 higher than old."
    assert "Outside the limit (starved new items < 10%): bold." in lines
    assert "The price: 10.0% ±1.2 fewer clicks" in said(results)
    assert "Outside a limit" in main_table(results).note
    assert "Outside" not in main_table(shallow(invented, limits=["starved_share<=100%"])).note


def test_where_none_meets_the_limits_none_is_chosen(invented):
    results = shallow(invented, limits=["watch_hours>200"])
    assert results.summary["decision"]["best"] == []
    assert verdict(results)[0].endswith("The nearest is bold, with watch time at 160 h [135, 185].")


def test_a_gap_known_to_be_tiny_needs_no_more_seeds(invented):
    results = invented({"old": BASE, "a": BASE + 10_000 + NOISE, "b": BASE + 10_000 - NOISE})
    assert results.decision["seeds_needed"] is None
    assert "b may be as good, but not better by over 1%." in said(results)


def test_an_exact_tie_goes_to_the_most_clicks(invented):
    starved = {"old": [0.5, 0.51, 0.52], "poor": [0.0] * 3, "good": [0.0] * 3}
    clicks = {"old": BASE, "poor": BASE / 2, "good": BASE}
    results = invented(
        clicks, values={"objective.minimize": "starved_share"}, starved_share=starved
    )
    assert results.decision["best"] == ["good", "poor"]
    assert "It ties exactly with poor" in said(results)


def test_nobody_is_said_to_beat_an_oracle_an_outsider_or_one_without_a_value(invented):
    steady = np.full((3, 6), 200) + NOISE
    clicks, seer = {"old": steady, "new": steady + 90 + NOISE}, {"new": {"kind": "oracle"}}
    assert verdict(invented(clicks, tables=seer))[0] == "Keep old: it has no real rival."
    high = invented(clicks, tables=seer, values={"objective.limits": ["clicks>1500"]})
    assert verdict(high)[0].startswith("No real policy meets the limits")
    low = invented(clicks, values={"objective.limits": ["clicks<1500"]})
    assert verdict(low)[0] == "Keep old: it has no real rival within the limits."
    unknown = {"old": [1, 2, 3], "new": [None] * 3}
    lone = invented(clicks, values={"objective.minimize": "regret"}, regret=unknown)
    assert "There is no value of regret for new." in verdict(lone)
    assert "wins" not in said(high) + said(low) + said(lone)


def test_a_negligible_gap_is_a_share_of_the_leaders_and_not_of_a_hopeless_baseline(invented):
    regret = {"old": [2000, 2001, 2002], "a": [40, 44, 42], "b": [46, 43, 46]}
    results = invented(
        dict.fromkeys(regret, BASE), values={"objective.minimize": "regret"}, regret=regret
    )
    assert results.decision["contenders"] == ["a", "b"]
    assert results.decision["seeds_needed"] > 3
