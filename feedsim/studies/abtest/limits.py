"""What a design cannot measure, so that it reports nothing in place of a wrong number."""

from feedsim.scenario.scenario import Scenario
from feedsim.studies.goal import Goal

_OF_CREATORS = ("active_creators", "items_published")
_FEWEST_IN_AN_ARM = 3


SUMS = ("clicks", "new_item_impressions", "impressions", "watch_hours", *_OF_CREATORS)
"""Over users or creators, so that an arm's scales up to the whole feed."""
RATIOS = {"ctr": ("clicks", "impressions"), "finish_rate": ("finishes", "clicks")}
RATIOS |= {"like_rate": ("likes", "clicks")}


def measured_in(scenario: Scenario) -> list[str]:
    """The objective, those that mean something in this world, and the limits."""
    objective, *limited = Goal.of(scenario).metrics
    usual = ["new_item_impressions", *(_OF_CREATORS if scenario.creators else ())]
    return list(dict.fromkeys([objective, "clicks", *usual * scenario.takes_new_items, *limited]))


def why_not(scenario: Scenario, design: str, metric: str, share: float) -> str | None:
    """Why the design says nothing of the metric. One that cannot count clicks cannot be run."""
    if metric in scenario.own_metrics:
        return "A metric of your own is measured for a whole feed, not for each arm."
    if metric not in (*SUMS, *RATIOS) or (metric in _OF_CREATORS and not scenario.creators):
        return "It is no total or rate of what an arm was shown."
    if design == "user" and metric in _OF_CREATORS:
        return "Every creator is seen by both arms' users, so there are no two groups to compare."
    if design == "creator" and len(_ask_for_topics(scenario)) > 1:
        return "Only one policy asks for topics at sign-up, and a user is either asked or not."
    smaller = min(share, 1 - share)
    for unit, count in _fixed_counts(scenario, design).items():
        if round(count * smaller, 9) < 1:
            return f"There are too few {unit} ({count}) to have some in each arm."
    return None


def too_concentrated(effective_creators: float, share: float) -> str | None:
    """A warning if so few creators matter that estimates are far from normal over seeds."""
    if not 0 < effective_creators * min(share, 1 - share) < _FEWEST_IN_AN_ARM:
        return None
    return (
        f"In effect, the impressions go to only about {effective_creators:.0f} of the creators. "
        "The splits by creator and by both then show mostly which arm drew them, so do not trust "
        "their intervals."
    )


def _ask_for_topics(scenario: Scenario) -> set[bool]:
    ladders = (policy.newcomers for policy in scenario.policies.values())
    return {bool(ladder and ladder.picked_topics) for ladder in ladders}


def _fixed_counts(scenario: Scenario, design: str) -> dict[str, int]:
    """How many there are of what the design splits, where no more will come."""
    counts = {}
    if design != "creator" and "signups" not in scenario.switched_on():
        counts["users"] = scenario.users.initial
    if design != "user":
        if scenario.creators and not scenario.creators.joining_per_day:
            counts["creators"] = scenario.creators.initial
        elif not scenario.takes_new_items:
            counts["items"] = scenario.items.starting
    return counts
