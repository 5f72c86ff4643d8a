"""A bundled lesson's page, as the source of evidence for the claims in benchmarks/claims."""

import re
from functools import cache

import numpy as np
import pytest
from claims import CLAIMS, Runs
from claims.evidence import Figure

import feedsim
from feedsim.classroom.lab_presenter import LabPresenter
from feedsim.classroom.lesson import scenario_menu
from feedsim.classroom.panels import ESTIMATORS
from feedsim.classroom.protocol import Command
from feedsim.classroom.runs import Shelf

NEURAL = {"two_towers", "poso", "poso_new_items"}
IN_THE_TEACHING_GUIDE = {"death_spiral", "point_of_no_return", "random_traffic"}
IN_THE_TEACHING_GUIDE |= {"item_cold_start", "new_users", "whole_new_system"}
"""The lessons whose claims docs/test_teaching.py checks, since it plays them anyway."""


@cache
def menu():
    return scenario_menu(feedsim.load("death_spiral"))


def entry_of(name):
    if name in NEURAL:
        pytest.importorskip("jax")
    return menu().get(f"{name}.watch", menu()[name])


def callable_policies(presenter):
    """Return the policies that the lesson tells the class to add, and to rescue with."""
    lesson, suggested = presenter.activity.scenario.lesson, presenter.layout()["suggested"]
    added = [name for name in presenter.policies if f"add {name} under “Policy”" in lesson.try_next]
    rescues = [suggested] if f"rescue by {suggested}" in lesson.notice else []
    return {"add": added, "rescue": rescues}


class NoShelf(Shelf):
    """Keeps nothing, since copying the worlds takes time and these pages never undo."""

    def keep(self, run, passing=False):
        pass


class Page(Runs):
    """A claim's runs, which fail unless the page shows them. Unplayed, its numbers are noise."""

    def __init__(self, entry, played=True, moves=()):
        self.entry, self.played, self.moves = entry, played, moves
        self.scenario, self.presenter = entry.scenario, LabPresenter(entry.scenario, NoShelf())
        self.may_change, self._variants = False, {}
        for index, value in moves:
            self.presenter.obey(Command(action="slide", index=index, value=float(value)))

    def varied(self, values, policies=None):
        if not values:
            return self
        sliders, moves = self.presenter.activity.sliders, []
        for key, value in values.items():
            places = [index for index, slider in enumerate(sliders) if slider.key == key]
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

    def play(self, until=None):
        """Play to a day or to the end, with the lesson's rescue. Return the runs by name."""
        lab, rescues = self.presenter.activity, callable_policies(self.presenter)["rescue"]
        while lab.busy or not (lab.finished or lab.day == until):
            if lab.busy:
                lab.work()
                continue
            if lab.awaits_rescue and rescues:
                self.obey("rescue", *rescues)
            lab.step()
        return {lane.name: lab.run_of(lane) for lane in lab.lanes}

    def obey(self, action, policy):
        self.presenter.obey(Command(action=action, index=self.presenter.policies.index(policy)))

    def _lane(self, policy):
        lab, calls = self.presenter.activity, callable_policies(self.presenter)
        there = [lane.policy for lane in lab.lanes]
        assert policy in there + calls["add"] + calls["rescue"], f"{policy} is not on the page"
        if self.played:
            self.play()
        if self.played and policy not in [lane.policy for lane in lab.lanes]:
            self.obey("add", policy)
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
                return lane.run.totals[-1][metric]
            first, last = days or (self.scenario.switch_day, lane.day)
            daily = lane.run.daily[first : last + 1]
            return np.nanmean(np.array([day[metric] for day in daily], float))

        return self._figure(f"{policy}.{metric}{days or ''}", read)

    def judged(self, log, target, method=None):
        lane, presenter = self._lane(log), self.presenter
        assert presenter.view == "estimates" and lane is presenter.activity.lanes[presenter.watched]
        label = ESTIMATORS[method] if method else "The truth"

        def read():
            (found,) = (t for t in presenter.draw()["estimates"]["targets"] if t["name"] == target)
            (text,) = (bar["text"] for bar in found["bars"] if bar["label"] == label)
            return float(text.removesuffix("%")) / 100

        return self._figure(f"{target}: {label}", read)

    def checks(self):
        """Yield each of the lesson's claims with each of its checks."""
        for claim in CLAIMS[self.scenario.name]:
            self.may_change = claim.quote in self.scenario.lesson.try_next
            yield from ((claim, check) for check in claim.checks(self))

    def assert_claims_hold(self):
        for claim, check in self.checks():
            about_a_mean = re.search("on average|over many seeds", claim.quote.lower())
            assert check.held or (check.of_size and about_a_mean), check.text
