"""The `[tune]` table: how `feedsim tune` searches each policy's settings."""

import math
from collections.abc import Collection, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from feedsim.errors import suggest
from feedsim.scenario.keys import OFF, split_key
from feedsim.scenario.problems import Problem
from feedsim.scenario.sweep import dotted_keys
from feedsim.settings import Settings, setting

MOST_TRIALS = 1_000


def parse_range(text: str) -> tuple[float, float]:
    """The two ends of LOW..HIGH."""
    try:
        low, high = map(float, text.split(".."))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise ValueError(f'must be a range such as "0.01..2", a list of values, or "{OFF}".')
    return low, high


def _a_range(value: Any) -> Any:
    if value != OFF and not (isinstance(value, list) and value):
        parse_range(str(value))
    return value


class TuneSettings(Settings):
    """What `feedsim tune` searches. Other commands run the scenario as it stands."""

    trials: int = setting(20, "Settings that each policy tries", ge=2, le=MOST_TRIALS)
    seeds: int | None = setting(
        None, "Seeds for each trial. Absent: as many as the scenario has", ge=1, le=10_000
    )
    fixed: list[str] = setting([], "Policies to leave as they are, such as the one in production")
    ranges: Annotated[
        dict[str, Annotated[Any, AfterValidator(_a_range)]], BeforeValidator(dotted_keys)
    ] = setting(
        {},
        'Dotted keys of policies, each with "LOW..HIGH", a list of values to try, or "off". '
        "They replace or add to the built-in ranges",
    )

    def problems(self, policies: Collection[str]) -> Iterator[Problem]:
        """Asked only by `tune`, so that removing a policy troubles no other command."""
        for name in self.fixed:
            if name not in policies:
                yield Problem(
                    "tune.fixed", f"is not a policy here. {suggest(name, policies)}", name
                )
        for key, asked in self.ranges.items():
            if isinstance(asked, str) and "..." in asked:
                fix = "has three dots, so its ends are unclear. Write two, as in 0.1..2."
                yield Problem(f"tune.ranges.{key}", fix, asked)
            top, *rest = split_key(key)
            if top != "policies" or len(rest) < 2 or rest[1] == "switch_day":
                fix = "is no setting to tune. Name one such as policies.NAME.pool.share."
                yield Problem("tune.ranges", fix, key)
            elif rest[0] not in policies:
                yield Problem("tune.ranges", f"names no policy. {suggest(rest[0], policies)}", key)

    def about(self, policies: Collection[str]) -> dict[str, Any]:
        """The table, less what it says of other policies."""
        return self.model_dump(exclude_none=True) | {
            "fixed": [name for name in self.fixed if name in policies],
            "ranges": {
                key: own for key, own in self.ranges.items() if {*split_key(key)[1:2]} & {*policies}
            },
        }
