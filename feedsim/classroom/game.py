"""The lever game: the class plays a plain bandit by hand, against policies with the same luck."""

import itertools
import string
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from feedsim.api import InputError
from feedsim.api.arrays import Bools, Floats, Ints, KeyedRng
from feedsim.api.policies import Policy, Requests, Slates, Source
from feedsim.api.scenario import Scenario
from feedsim.api.simulation import Router, ServedRound, Simulation, SinglePolicy
from feedsim.classroom.export import scenario_file
from feedsim.classroom.lesson import PageSlider, is_plain_bandit, opening_rivals, page_sliders
from feedsim.classroom.protocol import MOST_COLUMNS, MOST_PULLS, Address, Move, World, pick

_DEFAULT_PULLS = 1_000


class Pulls(NamedTuple):
    """One player's pulls in order: the item that each chose, and whether it paid."""

    item: Ints
    won: Bools

    @classmethod
    def of(cls, outcomes: list[tuple[int, bool]]) -> "Pulls":
        items, won = np.array(outcomes, np.int64).reshape(-1, 2).T
        return cls(items, won.astype(bool))

    def tally(self, machines: int) -> tuple[Ints, Ints]:
        """Return the wins and the pulls of each item, both shaped (machines,)."""
        wins = np.bincount(self.item[self.won], minlength=machines)
        return wins, np.bincount(self.item, minlength=machines)


class Game:
    """The machines, the class's pulls and the rivals of one tab.

    The class pulls at once. The caller then repeats `work` while the game is `busy`, so that the
    rivals catch up.
    """

    levers: Ints
    """The item behind each lever. They are shuffled, so that a new seed is a new puzzle."""
    last_press: tuple[int, int] | None
    """The lever that the class pressed last, and how many pulls that made."""

    def __init__(self, scenario: Scenario, address: Address | None = None) -> None:
        address = address or Address()
        self.sliders = page_sliders(scenario)
        pulls = min(scenario.requests or _DEFAULT_PULLS, MOST_PULLS)
        self._original = scenario.changed({"days": None, "requests": pulls})
        moves = [(pick(self.sliders, index), value) for index, value, _ in address.sliders]
        values = {slider: slider.checked(value) for slider, value in moves}
        self._set_scenario(address.seed_or(scenario.seed), values)
        self._rival_runs: dict[str, _BufferedRun] = {}
        self.reset()
        rivals = [pick(list(scenario.policies), world.policy) for world in address.worlds]
        for rival in rivals or opening_rivals(scenario):
            self.add(rival)
        if len(address.pulls) > self.most_pulls:
            raise InputError(f"The game has only {self.most_pulls:,} pulls.")
        for lever, run in itertools.groupby(address.pulls):
            self.pull(lever, len(list(run)))

    @property
    def rivals(self) -> list[str]:
        return list(self._rival_runs)

    @property
    def most_pulls(self) -> int:
        return min(self.scenario.requests or 0, MOST_PULLS)

    @property
    def pulls(self) -> int:
        """The number of pulls that the class has made."""
        return len(self._outcomes)

    @property
    def finished(self) -> bool:
        return self.pulls >= self.most_pulls

    @property
    def busy(self) -> bool:
        return any(len(run) < self.pulls for run in self._rival_runs.values())

    @property
    def rates(self) -> Floats:
        """Each item's true chance of paying."""
        return np.array(self.scenario.items.ctr)

    @property
    def letters(self) -> str:
        """The levers' labels, one letter each."""
        return string.ascii_uppercase[: len(self.levers)]

    def class_pulls(self) -> Pulls:
        return Pulls.of(self._outcomes)

    def rival_pulls(self, rival: str) -> Pulls:
        """Return as many of a rival's pulls as the class has made, or fewer if it is behind."""
        run = self._rival_runs[rival]
        return Pulls.of([run.outcome(pull) for pull in range(min(self.pulls, len(run)))])

    def slider_values(self) -> list[float]:
        return [slider.read(self.scenario) for slider in self.sliders]

    def address(self) -> Address:
        policies = list(self.scenario.policies)
        return Address(
            seed=self.scenario.seed,
            worlds=[World(policies.index(rival)) for rival in self.rivals],
            sliders=[Move(self.sliders.index(s), float(v)) for s, v in self._values.items()],
            pulls=np.argsort(self.levers)[self.class_pulls().item].tolist(),
        )

    def to_toml(self) -> str:
        """Return a scenario file that repeats the rivals' pulls so far, but not the class's."""
        played = self.scenario.changed({"requests": self.pulls or self.most_pulls})
        return scenario_file(played, {rival: (rival, 0) for rival in self.rivals})

    def work(self) -> None:
        """Simulate one more day of the rival that is furthest behind."""
        min(self._rival_runs.values(), key=len).simulation.advance(1)

    def pull(self, lever: int, times: int) -> None:
        if not 0 <= lever < len(self.levers):
            raise InputError(f"There are only {len(self.levers)} machines.")
        if self.finished:
            return
        times = min(times, self.most_pulls - self.pulls)
        self.last_press = lever, times
        for _ in range(times):
            self._outcomes.append(self._machines[self.levers[lever]].outcome(self.pulls))

    def reset(self) -> None:
        """Go back to pull 0, with the same seed, sliders and rivals."""
        items = range(len(self.rates))
        self.levers = KeyedRng(self.scenario.seed).generator("levers").permutation(len(items))
        self.last_press = None
        self._outcomes: list[tuple[int, bool]] = []
        # Nothing learns from these runs, so a whole day can be one batch.
        daily = self.scenario.changed({"feed.refresh_requests": None, "feed.refresh_minutes": 1440})
        self._machines = [_BufferedRun(daily, _OneMachine(daily.baseline_name, i)) for i in items]
        self._rival_runs = {rival: _BufferedRun(self.scenario, rival) for rival in self.rivals}

    def restore(self) -> None:
        """Reset, and put the sliders back to the file's values."""
        self._set_scenario(self.scenario.seed, {})
        self.reset()

    def reseed(self, seed: int) -> None:
        self._set_scenario(seed, self._values)
        self.reset()

    def slide(self, slider: PageSlider, value: float) -> None:
        """Change a setting. A rival's setting replays that rival, and any other resets the game."""
        self._set_scenario(self.scenario.seed, {**self._values, slider: slider.checked(value)})
        if slider.policy is None:
            self.reset()
        elif slider.policy in self._rival_runs:
            self._rival_runs[slider.policy] = _BufferedRun(self.scenario, slider.policy)

    def add(self, policy: str) -> None:
        if policy in self.rivals:
            raise InputError(f"{policy} is already playing.")
        if len(self.rivals) + 1 >= MOST_COLUMNS:
            raise InputError(f"The page holds {MOST_COLUMNS} players. Close one with its × first.")
        self._rival_runs[policy] = _BufferedRun(self.scenario, policy)

    def close(self, index: int) -> None:
        """Remove the rival in a column of the page. Column 0 is the class."""
        if not 0 < index <= len(self.rivals) or len(self.rivals) == 1:
            raise InputError("The class needs a rival. Add another first.")
        del self._rival_runs[self.rivals[index - 1]]

    def _set_scenario(self, seed: int, values: Mapping[PageSlider, float]) -> None:
        """Apply a seed and the sliders' values, or raise an InputError and keep the old ones."""
        scenario = self._original.changed({s.key: v for s, v in values.items()} | {"seed": seed})
        if not is_plain_bandit(scenario):
            raise InputError("With that value these would no longer be plain slot machines.")
        self.scenario, self._values = scenario, values


class _BufferedRun:
    """A simulation that runs a day at a time, and is read one pull at a time."""

    def __init__(self, scenario: Scenario, serving: str | Router) -> None:
        self._outcomes: dict[int, tuple[int, bool]] = {}
        self.simulation = Simulation(scenario, scenario.seed, serving, observers=[self])

    def __len__(self) -> int:
        return len(self._outcomes)

    def observe(self, round_: ServedRound) -> None:
        items, clicks = round_.slates.item[:, 0].tolist(), round_.reactions.click[:, 0].tolist()
        for pull, item, won in zip(round_.requests.id.tolist(), items, clicks, strict=True):
            self._outcomes[pull] = item, won

    def outcome(self, pull: int) -> tuple[int, bool]:
        """Return a pull's item and whether it paid, simulating as far as that takes."""
        while len(self) <= pull:
            self.simulation.advance(1)
        return self._outcomes[pull]


@dataclass(frozen=True)
class _OneMachine(SinglePolicy):
    """A router that always serves one item, to find what that machine would pay on every pull."""

    item: int

    def serve(self, policies: Mapping[str, Policy], requests: Requests) -> tuple[Requests, Slates]:
        return requests, Slates.of(np.full((len(requests), 1), self.item), Source.RANKER)
