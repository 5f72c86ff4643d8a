"""The scenarios that the page offers. A browser can pick among them, and name no other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from feedsim.api import InputError
from feedsim.api.simulation import Scenario, as_changes, bundled, load
from feedsim.classroom.lesson import is_plain_bandit


@dataclass(frozen=True)
class MenuEntry:
    key: str
    """Stands in the page's address."""
    title: str
    scenario: Scenario | None
    game: bool = False
    obstacle: str = ""
    """Why there is no scenario, such as a missing extra."""
    listed: bool = True
    """A variant is reached from its scenario's page, and not from the menu."""
    axis: str = ""
    """What its variants differ in, such as the feed type."""
    variants: Mapping[str, str] = field(default_factory=dict)
    """Their keys, by name. This entry is one of them."""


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
    if is_plain_bandit(scenario):
        return [
            MenuEntry(name, f"{title}: pull the levers", scenario, game=True),
            MenuEntry(f"{name}.watch", f"{title}: watch the policies", scenario),
        ]
    axis, variants = _variants_of(scenario)
    keys = {each: name if own is scenario else f"{name}.{each}" for each, own in variants.items()}
    return [
        MenuEntry(keys[each], title, own, listed=own is scenario, axis=axis, variants=keys)
        for each, own in variants.items()
    ]


def _variants_of(scenario: Scenario) -> tuple[str, dict[str, Scenario]]:
    """The scenario, and then what each bundle of its sweep's first set makes of it."""
    sets = scenario.sweep.bundles if scenario.sweep else {}
    axis, bundles = next(iter(sets.items()), ("", {}))
    own, others = "as in the file", {}
    for name, keys in bundles.items():
        try:
            variant = scenario.changed(as_changes(keys.items()))
        except InputError:  # `--set` may have removed what it changes. A sweep would say so.
            continue
        if variant.to_toml() == scenario.to_toml():
            own = name
        else:
            others[name] = variant
    return axis.replace("_", " ").capitalize(), {own: scenario, **others}
