"""What a sweep looks for, checked against its cells before any of them runs."""

from feedsim.errors import InputError
from feedsim.scenario.scenario import Scenario
from feedsim.scenario.study_tables import Aim
from feedsim.studies.goal import Goal
from feedsim.studies.sweep.grid import Grid


def aim_of(grid: Grid) -> Aim:
    return grid.sweep if grid.sweep.is_set else grid.scenario.objective or grid.sweep


def seeks_best(grid: Grid) -> bool:
    """Without an objective or a limit, each cell has a winner, but no best setting is sought."""
    return aim_of(grid).is_set or grid.sweep.choose is not None


def make_goal(grid: Grid) -> Goal:
    scenarios = [cell.scenario for cell in grid.cells]
    causes = (key for scenario in scenarios for key in _keys_that_change_the_world(grid, scenario))
    goal, sweep = Goal.of(grid.scenario, aim_of(grid)).checked(scenarios, causes), grid.sweep
    for cell in grid.cells:
        if spans := sweep.trade_off:
            days = (cell.scenario.days or 0) - cell.scenario.switch_day
            if (needed := spans.short_term_days + spans.long_term_days) > days:
                raise InputError(
                    f"sweep.trade_off needs {needed} days after the switch, and a cell has {days}. "
                    "Raise days, shorten the two terms, or --set sweep.trade_off=off."
                )
    return goal


def _keys_that_change_the_world(grid: Grid, scenario: Scenario) -> list[str]:
    """Those that let the settings which are compared face different best slates."""
    chosen = sorted(key for axis in grid.axes if axis.chosen for key in axis.keys)
    harmless = [("policies",), ("feed", "early_days"), ("feed", "click_delay_minutes")]
    if not scenario.takes_new_items and scenario.items.lifetime_days is None:
        harmless += [("feed", "refresh_minutes"), ("feed", "refresh_requests")]
    return [
        ".".join(key)
        for key in chosen
        if "eligibility" in key[2:3] or not any(key[: len(h)] == h for h in harmless)
    ]
