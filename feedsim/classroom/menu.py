"""The scenarios that the page offers. A browser can pick among them, and name no other."""

from dataclasses import dataclass

from feedsim.classroom.game import is_plain_bandit
from feedsim.errors import InputError
from feedsim.scenario.loading import bundled, load
from feedsim.scenario.scenario import Scenario


@dataclass(frozen=True)
class MenuEntry:
    key: str
    """Stands in the page's address."""
    title: str
    scenario: Scenario | None
    game: bool = False
    obstacle: str = ""
    """Why there is no scenario, such as a missing extra."""


def scenario_menu(first: Scenario) -> dict[str, MenuEntry]:
    """`first` leads, and replaces a bundled scenario of its name."""
    found = _entries_of(first)
    for name, path in bundled().items():
        if name != first.name:
            try:
                found += _entries_of(load(path))
            except InputError as error:
                obstacle = str(error).splitlines()[-1].partition(": ")[2]
                found.append(MenuEntry(name, name, None, obstacle=f"It {obstacle}"))
    return {entry.key: entry for entry in found}


def _entries_of(scenario: Scenario) -> list[MenuEntry]:
    name, title = scenario.name, scenario.title or scenario.name
    if not is_plain_bandit(scenario):
        return [MenuEntry(name, title, scenario)]
    return [
        MenuEntry(name, f"{title}: pull the levers", scenario, game=True),
        MenuEntry(f"{name}.watch", f"{title}: watch the policies", scenario),
    ]
