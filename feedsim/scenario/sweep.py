"""The `[sweep]` table: a grid of runs, and what to look for in it."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from feedsim.errors import suggest
from feedsim.scenario.keys import join_key
from feedsim.scenario.objective import Aim
from feedsim.settings import Settings, setting


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for part, inner in value.items():
            yield from _leaves(f"{key}.{join_key([part])}", inner)
    else:
        yield key, value


def dotted_keys(table: Any) -> Any:
    """TOML nests `a.b = 1` but not `"a.b" = 1`. Here they mean the same."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        for dotted, leaf in [(key, value)] if "." in key else _leaves(key, value):
            if dotted in flat:
                raise ValueError(f"has {dotted} twice. Keep one.")
            flat[dotted] = leaf
    return flat


Bundle = Annotated[dict[str, Any], BeforeValidator(dotted_keys)]


class TradeOffSettings(Settings):
    """Plots each setting's early cost in clicks against its late gain, both beside the baseline."""

    short_term_days: int = setting(..., "The first days, counted from the switch", ge=1)
    long_term_days: int = setting(..., "The last days of the run", ge=1)


class SweepSettings(Aim):
    """The grid that `feedsim sweep` runs. Other commands run the scenario as it stands.

    Without an objective or a limit of its own, it takes those of `[objective]`.
    """

    vary: Annotated[dict[str, list[Any]], BeforeValidator(dotted_keys)] = setting(
        {}, 'Dotted keys, or names of bundles, each with the values to try. "off" removes a key'
    )
    bundles: dict[str, dict[str, Bundle]] = setting(
        {}, "Keys that move together: [sweep.bundles.NAME.VALUE] holds the settings for one value"
    )
    choose: list[str] | None = setting(
        None,
        "The varied keys that are yours to choose; the rest get an answer for each value. "
        "Absent: those of policies, and the feed's slots, refresh and no-repeat rule",
    )
    trade_off: TradeOffSettings | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, bundles in self.bundles.items():
            if name not in self.vary:
                raise ValueError(f"never uses the bundles of {name}. List them in sweep.vary.")
            for value in self.vary[name]:
                if not isinstance(value, str) or value not in bundles:
                    raise ValueError(
                        f"{name} has no bundle {value}. {suggest(str(value), bundles)}"
                    )
        for name in self.choose or ():
            if name not in self.vary:
                raise ValueError(
                    f"cannot choose {name}: it is not varied. {suggest(name, self.vary)}"
                )
        return self
