"""The lessons on offer: the menu of scenarios, and the policies, metrics and sliders of each."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from feedsim.api import InputError, suggest
from feedsim.api.policies import is_personal
from feedsim.api.reports import headline, metric_in
from feedsim.api.scenario import (
    LOOP_SWITCH,
    Lesson,
    Scenario,
    as_changes,
    bundled,
    is_live,
    load,
    look_up,
    number_type,
    split_key,
)
from feedsim.api.simulation import MetricSpec, metrics_of
from feedsim.classroom.protocol import MOST_COLUMNS

READ_AS_TOTALS = {"regret", "gems_found", "good_items_killed", "poor_items_promoted"}
"""The metrics that are too noisy to read day by day."""
_MOST_MACHINES = 9  # The lever game has one digit key for each machine.
_DEFAULT_METRIC_COUNT = 4
_CLASSIC_KINDS = ("epsilon_greedy", "ucb", "thompson")


class MenuEntry(NamedTuple):
    """A page that the server offers. A browser can open these, and no other scenario."""

    key: str
    """The entry's name in the page's URL."""
    title: str
    scenario: Scenario | None
    game: bool = False
    """Whether the page is the lever game, and not the lab."""
    obstacle: str = ""
    """The reason why `scenario` is None, such as a missing extra."""
    listed: bool = True
    """Whether the menu shows it. A variant is reached only from its scenario's page."""
    axis: str = ""
    """The label of the control that picks a variant, such as "Feed type"."""
    variants: Mapping[str, str] = {}
    """The key of each variant of the scenario by its name, this entry included."""


class PageSlider(NamedTuple):
    """A `[[sliders]]` entry, with what the page needs to know of its setting."""

    key: str
    label: str
    low: float
    high: float
    step: float
    live: bool
    """Whether the setting can change in mid-run. Moving any other slider restarts the run."""
    kind: type[bool] | type[int] | type[float]
    moves_rescue: bool = False
    """Whether it sets the day on which a policy takes over, which replays only that world."""

    @property
    def cuts_loop(self) -> bool:
        return self.key == LOOP_SWITCH

    @property
    def policy(self) -> str | None:
        return policy_of(self.key)

    @property
    def is_switch(self) -> bool:
        return self.kind is bool

    def read(self, scenario: Scenario) -> float:
        """Return the setting's value in a scenario."""
        field_and_value = look_up(scenario, self.key)
        assert field_and_value
        return float(field_and_value[1])

    def checked(self, value: float) -> float:
        """Return the value in the setting's type, or raise an InputError if it is out of range."""
        if not self.low <= value <= self.high:
            raise InputError(f"{self.label} goes from {self.low:g} to {self.high:g}.")
        return value if self.kind is float else self.kind(round(value))


def scenario_menu(first: Scenario) -> dict[str, MenuEntry]:
    """Return the menu by key: `first`, and then the bundled scenarios that have other names."""
    entries = _entries_of(first)
    for name, path in bundled().items():
        if name != first.name:
            try:
                entries += _entries_of(load(path))
            except InputError as error:
                obstacle = str(error).splitlines()[-1].partition(": ")[2]
                entries.append(MenuEntry(name, name, None, obstacle=f"It {obstacle}"))
    return {entry.key: entry for entry in entries}


def _entries_of(scenario: Scenario) -> list[MenuEntry]:
    """Return a scenario's entry, and a variant for each bundle on its sweep's first axis."""
    key, title = scenario.name, scenario.title or scenario.name
    if is_plain_bandit(scenario):
        return [
            MenuEntry(key, f"{title}: pull the levers", scenario, game=True),
            MenuEntry(f"{key}.watch", f"{title}: watch the policies", scenario),
        ]
    axes = scenario.sweep.bundles if scenario.sweep else {}
    # A lone bundle only prepares the scenario for its sweep, and is no choice for a class.
    axis, bundles = next(((name, each) for name, each in axes.items() if len(each) > 1), ("", {}))
    original_name, variants = "as in the file", {}
    for name, values in bundles.items():
        try:
            variant = scenario.changed(as_changes(values.items()))
        except InputError:  # `--set` may have removed a setting that the bundle changes.
            continue
        if variant.to_toml() == scenario.to_toml():
            original_name = name
        else:
            variants[name] = variant
    keys = {original_name: key} | {name: f"{key}.{name}" for name in variants}
    entry = MenuEntry(key, title, scenario, axis=axis.replace("_", " ").capitalize(), variants=keys)
    others = [entry._replace(key=keys[n], scenario=v, listed=False) for n, v in variants.items()]
    return [entry, *others]


def is_plain_bandit(scenario: Scenario) -> bool:
    """Return whether the items are slot machines, each of which pays with one fixed chance."""
    items, feed = scenario.items, scenario.feed
    return (
        isinstance(items.ctr, list)
        and 2 <= len(items.ctr) <= _MOST_MACHINES
        and feed.slots == 1
        and not (scenario.switched_on() or feed.no_repeat_items or items.initial_impressions)
        and not (items.half_life_days or items.lifetime_days)
        and not any(policy.eligibility for policy in scenario.policies.values())
        and not any(map(scenario.start_day, scenario.policies))
    )


def opening_policies(scenario: Scenario) -> list[str]:
    """Return the policies that the lab opens with: the baseline, then rivals in file order."""
    baseline, rivals = scenario.baseline_name, _featured(scenario) or _default_rivals(scenario)
    return [baseline, *[name for name in scenario.policies if name in rivals and name != baseline]]


def opening_rivals(scenario: Scenario) -> list[str]:
    """Return the policies that the class plays against when the lever game opens."""
    return _featured(scenario) or _classic_rivals(scenario)


def shown_metrics(scenario: Scenario) -> list[MetricSpec]:
    """Return the metrics that the lesson names, or else the first few headline metrics."""
    present = {metric.name for metric in metrics_of(scenario)}
    names = [name for name in dict.fromkeys(_lesson(scenario).measures or ()) if name in present]
    return [metric_in(scenario, n) for n in names] or headline(scenario)[:_DEFAULT_METRIC_COUNT]


def opens_on_totals(scenario: Scenario) -> bool:
    """Return whether the page opens on "All days so far", and not on "Day by day"."""
    asked = _lesson(scenario).all_days
    return shown_metrics(scenario)[0].name in READ_AS_TOTALS if asked is None else asked


def healthy_policy(scenario: Scenario) -> str | None:
    """Return the policy that the loop panel compares with, or None if there is no such panel."""
    return scenario.healthy_reference if scenario.creators and scenario.takes_new_items else None


def rescue_slider(scenario: Scenario) -> PageSlider | None:
    """Return the slider with which the class looks for the last day that works, if there is one."""
    sliders = page_sliders(scenario) if scenario.growth and healthy_policy(scenario) else []
    return next((slider for slider in sliders if slider.moves_rescue), None)


def shows_audience(scenario: Scenario) -> bool:
    """Return whether the page shows who gets new items: in a personal feed whose pools differ."""
    policies = scenario.policies.values()
    audiences = {policy.pool_is_matched for policy in policies if policy.pool}
    has_tastes = scenario.topics and scenario.topics.taste_spread and not scenario.dataset
    return bool(has_tastes) and len(audiences) > 1 and all(map(is_personal, policies))


def page_sliders(scenario: Scenario) -> list[PageSlider]:
    """Return the sliders whose settings are switched on, widened to hold the scenario's values.

    A page that draws a growth loop always has the switch that cuts it.
    """
    sliders = []
    takeovers = [["policies", name, "switch_day"] for name in scenario.policies]
    takeovers.remove(["policies", scenario.baseline_name, "switch_day"])
    for entry in scenario.sliders:
        field, value = look_up(scenario, entry.key) or (None, None)
        if field and value is not None:
            kind = number_type(field) or bool
            ends = [0, 1] if kind is bool else [entry.low or 0, entry.high or 0, value]
            span = min(ends), max(ends), entry.step or 1
            moves = bool(scenario.days) and split_key(entry.key) in takeovers
            sliders.append(PageSlider(entry.key, entry.label, *span, is_live(field), kind, moves))
    if scenario.growth and healthy_policy(scenario) and not any(s.cuts_loop for s in sliders):
        sliders.append(PageSlider(LOOP_SWITCH, "Arrivals follow the feed", 0, 1, 1, True, bool))
    return sliders


def policy_of(key: str) -> str | None:
    """Return the policy that a setting belongs to, or None for a setting of the world."""
    parts = split_key(key)
    return parts[1] if parts[0] == "policies" and len(parts) > 1 else None


def policies_with_sliders_first(scenario: Scenario) -> list[str]:
    with_slider = {slider.policy for slider in page_sliders(scenario)}
    return sorted(scenario.policies, key=lambda name: name not in with_slider)


def lesson_warnings(scenario: Scenario) -> list[str]:
    """Return a sentence for each slider, policy or metric that the page has to leave out."""
    working, lesson = {slider.key for slider in page_sliders(scenario)}, _lesson(scenario)
    lists: list[tuple[str, Iterable[str] | None, str, list[str]]] = [
        ("featured", lesson.featured, "policy", list(scenario.policies)),
        ("measures", lesson.measures, "metric", [metric.name for metric in metrics_of(scenario)]),
        ("followed_by", filter(None, [lesson.followed_by]), "bundled scenario", list(bundled())),
    ]
    return [
        f"No slider for {entry.key}: it is absent or switched off."
        for entry in scenario.sliders
        if entry.key not in working
    ] + [
        f"lesson.{key}: {name} is not a {kind} here. {suggest(name, valid)}"
        for key, names, kind, valid in lists
        for name in names or ()
        if name not in valid
    ]


def _lesson(scenario: Scenario) -> Lesson:
    return scenario.lesson or Lesson()


def _featured(scenario: Scenario) -> list[str]:
    """Return the lesson's featured policies, without any that `--set` has removed."""
    names = dict.fromkeys(_lesson(scenario).featured or ())
    return [name for name in names if name in scenario.policies]


def _default_rivals(scenario: Scenario) -> list[str]:
    """Return the baseline's rivals for a lesson that features none, leaving room for a rescue."""
    classics = _classic_rivals(scenario) if is_plain_bandit(scenario) else []
    names = dict.fromkeys(classics + policies_with_sliders_first(scenario))
    rivals = [name for name in names if name != scenario.baseline_name]
    if scenario.switch_day:  # The policies that wait for that day are left for the class to add.
        scheduled = [name for name in rivals if scenario.policies[name].switch_day is not None]
        rivals = scheduled or rivals[:1]
    return rivals[: MOST_COLUMNS - 2]


def _classic_rivals(scenario: Scenario) -> list[str]:
    """Return one policy of each classic kind, or the first three if there is none of them."""
    names = policies_with_sliders_first(scenario)
    by_kind = {scenario.policies[name].ranker.kind: name for name in reversed(names)}
    return [by_kind[kind] for kind in _CLASSIC_KINDS if kind in by_kind] or names[:3]
