"""The menu and the sliders, and that each bundled lesson can be taught from its page alone.

The claims in benchmarks/claims say what evidence each sentence of a lesson needs. Here that
evidence is asked of the page, through its controls.
"""

import itertools
import re

import pytest
from claims import CLAIMS
from lesson_pages import IN_THE_TEACHING_GUIDE, NEURAL, Page, callable_policies, entry_of, menu
from worlds import small

import feedsim
from feedsim.classroom.game_presenter import GamePresenter
from feedsim.classroom.lab_presenter import LabPresenter
from feedsim.classroom.lesson import lesson_warnings, page_sliders, scenario_menu
from feedsim.errors import InputError
from feedsim.metrics.definitions import metrics_of
from feedsim.scenario.loading import bundled

ALWAYS_THERE = {"Show the truth", "Policy"}
EVERYDAY_WORDS = {"impressions", "requests", "exploration_share"}
"""Metrics whose labels a lesson cannot do without, whether or not it means the metric."""


def names(text, word):
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text)


@pytest.mark.parametrize("name", bundled())
def test_the_evidence_of_every_claim_is_on_the_page(name):
    assert len(list(Page(entry_of(name), played=False).checks())) >= len(CLAIMS[name])


# The networks would take minutes to train.
@pytest.mark.parametrize("name", sorted(set(bundled()) - NEURAL - IN_THE_TEACHING_GUIDE))
def test_the_page_bears_the_lesson_out_on_the_seed_that_it_opens_with(name):
    Page(entry_of(name)).assert_claims_hold()


@pytest.mark.parametrize("name", bundled())
def test_what_the_text_names_is_there(name):
    entry = entry_of(name)
    scenario, presenter = entry.scenario, LabPresenter(entry.scenario)
    lesson, lab = scenario.lesson, presenter.activity
    assert lesson.question and lesson.predict and lesson.notice and lesson.try_next
    assert not lesson_warnings(scenario)
    text = f"{lesson.predict} {lesson.notice} {lesson.try_next}"
    assert not re.search(r"[a-z]\.[a-z]|feedsim|`", text), "a key or a command, not a control"

    called = set(itertools.chain(*callable_policies(presenter).values()))
    named = {policy for policy in scenario.policies if names(text, policy)}
    assert named - called <= {lane.policy for lane in lab.lanes}
    assert set(re.findall(r"\w+_\w+", text)) <= named
    if menu()[name].game:
        assert named - called <= set(GamePresenter(scenario).activity.rivals)

    shown = " ".join(metric.label.lower() for metric in presenter.metrics)
    prose = re.sub("“.*?”", "", text).lower()
    for metric in metrics_of(scenario):
        if names(prose, label := metric.label.lower()) and metric.name not in EVERYDAY_WORDS:
            assert label in shown
    if "topics" in lesson.notice and "topic_entropy" in [m.name for m in presenter.metrics]:
        assert presenter.view == "topics"

    sliders = {slider.label: slider for slider in lab.sliders}
    quoted = re.findall(r"“(.*?)”", text)
    assert set(quoted) <= {*sliders, entry.axis, *ALWAYS_THERE}
    assert re.search(r"“.*”", lesson.try_next), "nothing to try"
    for label, value in re.findall(r"“([^”]*)” to (\d+(?:\.\d+)?)", text):
        if label == entry.axis:
            assert any(f"“{label}” to {variant}" in text for variant in entry.variants)
            continue
        slider = sliders[label]
        steps = (slider.checked(float(value)) - slider.low) / slider.step
        assert steps == pytest.approx(round(steps)), f"{label} cannot stop at {value}"


def test_a_claim_whose_evidence_is_missing_is_caught():
    page = Page(entry_of("death_spiral"), played=False)
    for missing, ask in {
        "ucb is not on the page": lambda: page("ucb", "ctr"),
        "regret is not shown": lambda: page("greedy", "regret"),
        "feed.slots has no control": lambda: page.varied({"feed.slots": 3}),
        "must need no change": lambda: page.varied({"creators.react": False}),
    }.items():
        with pytest.raises(AssertionError, match=missing):
            ask()


def test_the_menu_leads_with_the_scenario_that_was_named():
    entries = scenario_menu(feedsim.load("slot_machines", {"seed": 9}))
    assert list(entries)[:2] == ["slot_machines", "slot_machines.watch"]
    assert entries["slot_machines"].game and entries["slot_machines"].scenario.seed == 9
    assert set(bundled()) < set(entries)


def test_a_sweeps_bundles_are_variants_of_the_page():
    entries = scenario_menu(feedsim.load("how_much_to_explore"))
    news = entries["how_much_to_explore"]
    assert (news.axis, list(news.variants)) == ("Feed type", ["news", "films"])
    films = entries[news.variants["films"]]
    assert not films.listed and films.scenario.items.lifetime_days is None
    assert len(entries["point_of_no_return"].variants) == 1


def slider_table(key="items.per_day", **more):
    return {"key": key, "label": "A slider", "low": 1, "high": 5, "step": 1} | more


@pytest.mark.parametrize(
    ("sliders", "message"),
    [
        ([slider_table("items.per_dya")], "Did you mean per_day"),
        ([slider_table("item.per_day")], "Did you mean items"),
        ([slider_table("items.ctr")], "is not a number"),
        ([slider_table("items..")], "is not a key"),
        ([slider_table("seeds")], "runs one seed"),
        ([slider_table(low=5)], "low must be below high"),
        ([slider_table(step=9)], "step is longer"),
        ([slider_table(low=-1)], r"sliders\[0\].low = -1.0: items.per_day must be at least 0"),
        ([slider_table("policies.greedy.random_traffic")], "must be at most 1"),
        ([slider_table("feed.slots", step=0.5)], "must be a whole number"),
        ([slider_table(), slider_table()], "already has a slider"),
        ([{"key": "items.per_day", "label": "A slider"}], "needs low, high and step"),
        ([slider_table("creators.react")], "is true or false"),
        ([slider_table()] * 9, "room for 8"),
    ],
)
def test_a_mistake_is_named(sliders, message):
    with pytest.raises(InputError, match=message):
        small({"sliders": sliders, "creators": {}})


def test_a_slider_whose_setting_is_off_is_left_out():
    keys = "items.half_life_days", "creators.joining_per_day", "policies.gone.c", "feed.slots"
    sliders = page_sliders(small({"sliders": [slider_table(key) for key in keys]}))
    assert [(slider.key, slider.live, slider.kind) for slider in sliders] == [
        ("feed.slots", False, int)
    ]


def test_a_slider_reaches_the_scenarios_own_value():
    (slider,) = page_sliders(small({"sliders": [slider_table()], "items.per_day": 12}))
    assert (slider.low, slider.high, slider.live) == (1, 12, True)
