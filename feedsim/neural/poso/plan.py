"""The study's options and the worlds that they call for, checked before anything runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from feedsim.api import InputError, suggest
from feedsim.api.policies import is_personal
from feedsim.api.scenario import MOST_BYTES, Scenario, join_key, requests_per_day
from feedsim.neural.mechanisms import OtherLikes
from feedsim.neural.poso.result import BASELINE, VARIANTS

WARM_UP_DAYS = 10
"""The days left out of the log, since at first no user has a history and no item is typical."""
ONE_REGULAR_IN = 10
"""The test days keep one regular user in this many, since regulars are so numerous."""
_DEFAULT_STRENGTHS = (0.0, 0.5, 1.0)


@dataclass(frozen=True)
class Plan:
    """The options of `feedsim poso`."""

    logged_by: str | None = None
    """The policy whose log is used. None means the first personal one that has no network."""
    variants: Sequence[str] = tuple(VARIANTS)
    train_days: int = 10
    test_days: int = 30
    passes: float = 2.0
    control: bool = True
    strengths: Sequence[float] | None = None
    """The strengths to try. None means the default ones, if the world can have them."""

    def __post_init__(self) -> None:
        for name in self.variants:
            if name not in VARIANTS:
                raise InputError(f"{name} is not a variant. {suggest(name, VARIANTS)}")
        if not (math.isfinite(self.passes) and 0 < self.passes <= 100):
            raise InputError(f"--passes is {self.passes:g}. It must be above 0 and at most 100.")
        if min(self.train_days, self.test_days) < 1:
            raise InputError("--train-days and --test-days must be at least 1.")
        for strength in self.strengths or ():
            if not 0 <= strength <= 1:
                raise InputError(f"--strengths has {strength:g}. Each must be from 0 to 1.")

    @property
    def names(self) -> list[str]:
        """The variants to train, in their usual order and always with the baseline."""
        return [name for name in VARIANTS if name in self.variants or name == BASELINE]

    @property
    def split_day(self) -> int:
        """The day on which the training rows end and the test rows begin."""
        return WARM_UP_DAYS + self.train_days

    def world(self, scenario: Scenario) -> Scenario:
        """Return the scenario to log: only the logging policy, for as long as the study needs."""
        if not scenario.signals:
            raise InputError("The networks predict finishes and likes. Add a [signals] table.")
        if "signups" not in scenario.switched_on():
            raise InputError("There are no newcomers. Set users.signups_per_day above 0.")
        if self.strengths and (objection := OtherLikes.objection(None, scenario.layout())):
            raise InputError(f"--strengths {objection}")
        alone = scenario.comparing([self.logged_by or _default_logging_policy(scenario)])
        world = until(alone, self.split_day + self.test_days)
        for arm in [world, control_of(world)] if self.control else [world]:
            if not is_personal(arm.policies[arm.baseline_name]):
                raise InputError(
                    f"The ranker of {arm.baseline_name} keeps no users' histories, and the "
                    "networks need them. Try --logged-by personal_greedy."
                )
        if (needed := self.log_bytes(world)) > MOST_BYTES:
            raise InputError(
                f"The log needs about {needed / 1e9:,.0f} GB of memory, and the limit is "
                f"{MOST_BYTES / 1e9:g} GB. Lower --train-days or users.initial."
            )
        return world

    def strengths_in(self, world: Scenario) -> list[float]:
        """Return the strengths to try in this world, rising from 0, or an empty list."""
        if self.strengths is None:
            return [] if OtherLikes.objection(None, world.layout()) else list(_DEFAULT_STRENGTHS)
        return sorted({0.0, *self.strengths}) if self.strengths else []

    def log_bytes(self, world: Scenario) -> float:
        """Estimate the memory that one seed's log needs."""
        layout, kept_days = world.layout(), self.train_days + self.test_days / ONE_REGULAR_IN
        features = (layout.slots + 16) * (layout.topics + layout.content_features + 10)
        # The log is held twice while its parts are joined.
        return 8 * features * kept_days * requests_per_day(world, self.split_day)


def until(world: Scenario, days: int) -> Scenario:
    """Return the world set to last `days` days, without a switch or any later change."""
    changes = [change.model_dump() for change in world.changes if change.day < days]
    return world.changed({"days": days, "requests": None, "switch_day": None, "changes": changes})


def control_of(world: Scenario) -> Scenario:
    """Return the control world, in which newcomers behave and are served like regulars."""
    ladder = join_key(["policies", world.baseline_name, "newcomers"])
    changes = [change.model_dump() for change in world.changes if not change.key.startswith(ladder)]
    removed = dict.fromkeys(["novelty", "newcomer_likes", ladder])
    return world.changed(removed | {"changes": changes})


def _default_logging_policy(scenario: Scenario) -> str:
    """Return the first personal policy that has no network, or else the baseline."""
    for name, policy in scenario.policies.items():
        parts = [ranker.part for ranker in policy.rankers]
        neural = any(part.__module__.startswith("feedsim.neural.rankers") for part in parts)
        if not neural and any(part.personal for part in parts):
            return name
    return scenario.baseline_name
