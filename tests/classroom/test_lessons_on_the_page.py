"""Each bundled lesson can be taught from its page alone.

The claims in benchmarks/claims say what evidence each sentence of a lesson needs. Here that
evidence is asked of the page, through its controls.
"""

import itertools
import re
from functools import cache

import numpy as np
import pytest
from claims import CLAIMS, Runs
from claims.evidence import Figure

import feedsim
from feedsim.classroom.commands import Command
from feedsim.classroom.estimates import METHODS
from feedsim.classroom.game_presenter import GamePresenter
from feedsim.classroom.lab_presenter import LabPresenter
from feedsim.classroom.lesson import left_out
from feedsim.classroom.menu import scenario_menu
from feedsim.metrics.definitions import metrics_of
from feedsim.scenario.loading import bundled

NEURAL = {"two_towers", "poso", "poso_new_items"}
ALWAYS_THERE = {"Show the truth", "Policy"}
EVERYDAY_WORDS = {"impressions", "requests", "exploration_share"}
"""Metrics whose labels a lesson cannot do without, whether or not it means the metric."""


@cache
def menu():
    return scenario_menu(feedsim.load("death_spiral"))


def entry_of(name):
    if name in NEURAL:
        pytest.importorskip("jax")
    return menu().get(f"{name}.watch", menu()[name])


def names(text, word):
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text)


def callable_policies(presenter):
    """Those that the lesson tells the class to bring in."""
    lesson, suggested = presenter.activity.scenario.lesson, presenter.layout()["suggested"]
    added = [name for name in presenter.policies if f"add {name} under “Policy”" in lesson.try_next]
    return {"add": added, "rescue": [suggested] * (f"rescue by {suggested}" in lesson.notice)}


class Page(Runs):
    """A claim's runs, which fail unless the page shows them. Unplayed, its numbers are noise."""

    def __init__(self, entry, played, moves=()):
        self.entry, self.played, self.moves = entry, played, moves
        self.scenario, self.presenter = entry.scenario, LabPresenter(entry.scenario)
        self.may_change, self._variants = False, {}
        for place, value in moves:
            self.presenter.obey(Command(action="slide", place=place, value=float(value)))

    def varied(self, values, policies=None):
        if not values:
            return self
        sliders, moves = self.presenter.activity.sliders, []
        for key, value in values.items():
            places = [place for place, slider in enumerate(sliders) if slider.key == key]
            assert places, f"{key} has no control"
            self._expect(sliders[places[0]].label, "off" if value is False else f"to {value:g}")
            moves.append((places[0], value))
        return self._variant(self.entry, (*self.moves, *moves))

    def bundle(self, axis, name, values=None):
        self._expect(self.entry.axis, f"to {name}")
        return self._variant(menu()[self.entry.variants[name]], ()).varied(values)

    def _expect(self, label, value):
        assert self.may_change, "What to notice must need no change of the settings"
        assert f"“{label}” {value}" in self.scenario.lesson.try_next

    def _variant(self, entry, moves):
        if (entry.key, moves) not in self._variants:
            self._variants[entry.key, moves] = Page(entry, self.played, moves)
        return self._variants[entry.key, moves]

    def _lane(self, policy):
        lab, calls = self.presenter.activity, callable_policies(self.presenter)
        there = [lane.policy for lane in lab.lanes]
        assert policy in there + calls["add"] + calls["rescue"], f"{policy} is not on the page"
        while self.played and (lab.busy or not lab.finished):
            if lab.busy:
                lab.work()
                continue
            for name in calls["rescue"] * lab.awaits_rescue:
                lab.rescue(name)
            lab.step()
        if self.played and policy not in [lane.policy for lane in lab.lanes]:
            lab.add(policy)
            return self._lane(policy)
        return next((lane for lane in lab.lanes if lane.policy == policy), None)

    def _figure(self, label, read):
        # One world has no interval, so its number must satisfy a check by itself.
        value = read() if self.played else np.random.default_rng(list(label.encode())).random()
        return Figure(label, np.array([value, value], float))

    def __call__(self, policy, metric, days=None):
        assert metric in [shown.name for shown in self.presenter.metrics], f"{metric} is not shown"
        lane = self._lane(policy)

        def read():
            if days is None and self.presenter.totals:
                return lane.so_far[-1][metric]
            first, last = days or (self.scenario.switch_day, lane.day)
            return np.nanmean(np.array([d[metric] for d in lane.daily[first : last + 1]], float))

        return self._figure(f"{policy}.{metric}{days or ''}", read)

    def judged(self, log, target, method=None):
        lane, presenter = self._lane(log), self.presenter
        assert presenter.view == "estimates" and lane is presenter.activity.lanes[presenter.watched]
        label = METHODS[method] if method else "The truth"

        def read():
            (found,) = (t for t in presenter.draw()["estimates"]["targets"] if t["name"] == target)
            (text,) = (bar["text"] for bar in found["bars"] if bar["label"] == label)
            return float(text.removesuffix("%")) / 100

        return self._figure(f"{target}: {label}", read)


def checks_on_the_page(name, played):
    page = Page(entry_of(name), played)
    for claim in CLAIMS[name]:
        page.may_change = claim.quote in page.scenario.lesson.try_next
        yield from ((claim, check) for check in claim.checks(page))


@pytest.mark.parametrize("name", bundled())
def test_the_evidence_of_every_claim_is_on_the_page(name):
    assert len(list(checks_on_the_page(name, played=False))) >= len(CLAIMS[name])


# The networks would take minutes to train.
@pytest.mark.parametrize("name", sorted(set(bundled()) - NEURAL))
def test_the_page_bears_the_lesson_out_on_the_seed_that_it_opens_with(name):
    for claim, check in checks_on_the_page(name, played=True):
        of_a_mean = check.of_size and re.search("on average|over many seeds", claim.quote.lower())
        assert check.held or of_a_mean, check.text


@pytest.mark.parametrize("name", bundled())
def test_what_the_text_names_is_there(name):
    entry = entry_of(name)
    scenario, presenter = entry.scenario, LabPresenter(entry.scenario)
    lesson, lab = scenario.lesson, presenter.activity
    assert lesson.question and lesson.predict and lesson.notice and lesson.try_next
    assert not left_out(scenario)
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
