"""What a scenario's page opens with: its worlds, its measures and their period."""

from feedsim.api import suggest
from feedsim.api.reports import headline, metric_in
from feedsim.api.simulation import Lesson, MetricSpec, Scenario, metrics_of
from feedsim.classroom.lanes import MOST_LANES
from feedsim.classroom.sliders import page_sliders

MOST_MACHINES = 9
"""One for each digit key."""
READ_AS_TOTALS = {"regret", "gems_found", "good_items_killed", "poor_items_promoted"}
"""One day holds too few cases of these to say much."""
_USUAL_MEASURES = 4
_CLASSIC_RIVALS = ("epsilon_greedy", "ucb", "thompson")


def is_plain_bandit(scenario: Scenario) -> bool:
    """Whether each pull of a machine pays with one fixed chance, whatever came before."""
    items, feed = scenario.items, scenario.feed
    return (
        isinstance(items.ctr, list)
        and 2 <= len(items.ctr) <= MOST_MACHINES
        and feed.slots == 1
        and not (scenario.switched_on() or feed.no_repeat_items or items.initial_impressions)
        and not (items.half_life_days or items.lifetime_days)
        and not any(policy.eligibility for policy in scenario.policies.values())
        and not any(map(scenario.start_day, scenario.policies))
    )


def opening_policies(scenario: Scenario) -> list[str]:
    """The baseline, then its rivals in the file's order."""
    baseline, chosen = scenario.baseline_name, _featured(scenario) or _likely_rivals(scenario)
    return [baseline, *[name for name in scenario.policies if name in chosen and name != baseline]]


def opening_rivals(scenario: Scenario) -> list[str]:
    """Those that the class plays against in the lever game."""
    return _featured(scenario) or _classic_rivals(scenario)


def measures(scenario: Scenario) -> list[MetricSpec]:
    present = {metric.name for metric in metrics_of(scenario)}
    named = [name for name in dict.fromkeys(_lesson(scenario).measures or ()) if name in present]
    return [metric_in(scenario, name) for name in named] or headline(scenario)[:_USUAL_MEASURES]


def opens_on_totals(scenario: Scenario) -> bool:
    asked = _lesson(scenario).all_days
    return measures(scenario)[0].name in READ_AS_TOTALS if asked is None else asked


def healthy_policy(scenario: Scenario) -> str | None:
    """The reference that never falls under the baseline. Without one there is no loop to draw."""
    return scenario.healthy_reference if scenario.creators and scenario.takes_new_items else None


def steered_first(scenario: Scenario) -> list[str]:
    """The policies, with those that a slider steers first."""
    steered = {slider.policy for slider in page_sliders(scenario)}
    return sorted(scenario.policies, key=lambda name: name not in steered)


def left_out(scenario: Scenario) -> list[str]:
    """What the file asks of the page, and the page cannot give."""
    working, lesson = {slider.key for slider in page_sliders(scenario)}, _lesson(scenario)
    named = [
        ("featured", lesson.featured, "policy", list(scenario.policies)),
        ("measures", lesson.measures, "metric", [metric.name for metric in metrics_of(scenario)]),
    ]
    return [
        f"No slider for {entry.key}: it is absent or switched off."
        for entry in scenario.sliders
        if entry.key not in working
    ] + [
        f"lesson.{key}: {name} is not a {kind} here. {suggest(name, known)}"
        for key, names, kind, known in named
        for name in names or ()
        if name not in known
    ]


def _lesson(scenario: Scenario) -> Lesson:
    return scenario.lesson or Lesson()


def _featured(scenario: Scenario) -> list[str]:
    """The policies that the lesson wants on the page, less any that `--set` has removed."""
    named = dict.fromkeys(_lesson(scenario).featured or ())
    return [name for name in named if name in scenario.policies]


def _likely_rivals(scenario: Scenario) -> list[str]:
    """Room is left for a rescue. Policies that wait for the switch are the class's to call on."""
    classics = _classic_rivals(scenario) if is_plain_bandit(scenario) else []
    names = dict.fromkeys(classics + steered_first(scenario))
    rivals = [name for name in names if name != scenario.baseline_name]
    if scenario.switch_day:
        own_day = [name for name in rivals if scenario.policies[name].switch_day is not None]
        rivals = own_day or rivals[:1]
    return rivals[: MOST_LANES - 2]


def _classic_rivals(scenario: Scenario) -> list[str]:
    """One of each classic kind. A scenario with none of them fields its first three."""
    names, policies = steered_first(scenario), scenario.policies
    by_kind = {policies[name].ranker.kind: name for name in reversed(names)}
    return [by_kind[kind] for kind in _CLASSIC_RIVALS if kind in by_kind] or names[:3]
