"""The class pulls a plain bandit's levers itself, against policies that get the same luck."""

import itertools
import string
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from feedsim.api import InputError
from feedsim.api.simulation import (
    Bools,
    Floats,
    Ints,
    KeyedRng,
    Policy,
    Requests,
    Router,
    Scenario,
    ServedRound,
    Simulation,
    SinglePolicy,
    Slates,
    Source,
)
from feedsim.classroom.address import MOST_PULLS, Address, Move, World
from feedsim.classroom.commands import chosen
from feedsim.classroom.export import scenario_file
from feedsim.classroom.lanes import MOST_LANES, Lane
from feedsim.classroom.lesson import is_plain_bandit, opening_rivals
from feedsim.classroom.sliders import PageSlider, page_sliders

_PULLS_IF_UNSAID = 1_000


@dataclass(frozen=True)
class Pulls:
    """One player's pulls, in order."""

    item: Ints
    won: Bools

    def tally(self, machines: int) -> tuple[Ints, Ints]:
        """Each machine's wins and pulls."""
        wins = np.bincount(self.item[self.won], minlength=machines)
        return wins, np.bincount(self.item, minlength=machines)


@dataclass(frozen=True)
class _OneMachine(SinglePolicy):
    """A router that never changes machine, to learn what that one would pay on every pull."""

    item: int

    def serve(self, policies: Mapping[str, Policy], requests: Requests) -> tuple[Requests, Slates]:
        return requests, Slates.of(np.full((len(requests), 1), self.item), Source.RANKER)


class _BufferedRun:
    """A run of the engine that is kept ahead of the class, and read one pull at a time."""

    def __init__(self, scenario: Scenario, serving: str | Router) -> None:
        self._pulls: dict[int, tuple[int, bool]] = {}
        self.simulation = Simulation(scenario, scenario.seed, serving, observers=[self])

    def __len__(self) -> int:
        return len(self._pulls)

    def observe(self, round_: ServedRound) -> None:
        requests, slates, reactions = round_.requests, round_.slates, round_.reactions
        outcomes = zip(slates.item[:, 0].tolist(), reactions.click[:, 0].tolist(), strict=True)
        self._pulls.update(zip(requests.id.tolist(), outcomes, strict=True))

    def won(self, pull: int) -> bool:
        while len(self) <= pull:
            self.simulation.advance(1)
        return self._pulls[pull][1]

    def first(self, count: int) -> Pulls:
        rows = [self._pulls[pull] for pull in range(min(count, len(self)))]
        items, won = np.array(rows, np.int64).reshape(-1, 2).T
        return Pulls(items, won.astype(bool))


class Game:
    """As in the lab, controls set the goal, and `work` brings the rivals up to it."""

    def __init__(self, scenario: Scenario, address: Address | None = None) -> None:
        address = address or Address()
        self.sliders = page_sliders(scenario)
        pulls = min(scenario.requests or _PULLS_IF_UNSAID, MOST_PULLS)
        self._file = scenario.changed({"days": None, "requests": pulls})
        moves = [(chosen(self.sliders, place), value) for place, value, _ in address.sliders]
        values = {slider: slider.checked(value) for slider, value in moves}
        self._settle(address.seed_or(scenario.seed), values)
        self.rivals: list[str] = []
        self.last: tuple[int, int] | None = None
        """The latest lever, and how many times it was pulled."""
        self.reset()
        asked = [chosen(list(scenario.policies), world.policy) for world in address.worlds]
        for rival in asked or opening_rivals(scenario):
            self.add(rival)
        if len(address.pulls) > self.most_pulls:
            raise InputError(f"The game has only {self.most_pulls:,} pulls.")
        for lever, run in itertools.groupby(address.pulls):
            self.pull(lever, len(list(run)))

    def address(self) -> Address:
        policies = list(self.scenario.policies)
        return Address(
            seed=self.scenario.seed,
            worlds=[World(policies.index(rival)) for rival in self.rivals],
            sliders=[Move(self.sliders.index(s), float(v)) for s, v in self._values.items()],
            pulls=np.argsort(self.levers)[self.mine().item].tolist(),
        )

    @property
    def most_pulls(self) -> int:
        return min(self.scenario.requests or 0, MOST_PULLS)

    @property
    def pulls(self) -> int:
        return len(self._won)

    @property
    def finished(self) -> bool:
        return self.pulls >= self.most_pulls

    @property
    def busy(self) -> bool:
        return any(len(run) < self.pulls for run in self._rival_runs.values())

    @property
    def rates(self) -> Floats:
        return np.array(self.scenario.items.ctr)

    @property
    def letters(self) -> str:
        return string.ascii_uppercase[: len(self.levers)]

    def slider_values(self) -> list[float]:
        return [slider.read(self.scenario) for slider in self.sliders]

    def mine(self) -> Pulls:
        return Pulls(np.array(self._items, np.int64), np.array(self._won, bool))

    def theirs(self, rival: str) -> Pulls:
        return self._rival_runs[rival].first(self.pulls)

    def work(self) -> None:
        min(self._rival_runs.values(), key=len).simulation.advance(1)

    def pull(self, lever: int, times: int) -> None:
        if not 0 <= lever < len(self.levers):
            raise InputError(f"There are only {len(self.levers)} machines.")
        if self.finished:
            return
        self.last = lever, min(times, self.most_pulls - self.pulls)
        item = int(self.levers[lever])
        for _ in range(self.last[1]):
            self._won.append(self._machines[item].won(self.pulls))
            self._items.append(item)

    def reset(self) -> None:
        items = range(len(self.rates))
        self.levers = KeyedRng(self.scenario.seed).generator("levers").permutation(len(items))
        """The item behind each lever: shuffled, so that a new seed is a new puzzle."""
        self.last = None
        self._items: list[int] = []
        self._won: list[bool] = []
        # Nothing learns from these runs, so a whole day can be one batch.
        daily = self.scenario.changed({"feed.refresh_requests": None, "feed.refresh_minutes": 1440})
        self._machines = [_BufferedRun(daily, _OneMachine(daily.baseline_name, i)) for i in items]
        self._rival_runs = {rival: _BufferedRun(self.scenario, rival) for rival in self.rivals}

    def restore(self) -> None:
        self._settle(self.scenario.seed, {})
        self.reset()

    def reseed(self, seed: int) -> None:
        self._settle(seed, self._values)
        self.reset()

    def slide(self, slider: PageSlider, value: float) -> None:
        """A rival's slider replays that rival, and leaves the class's pulls as they are."""
        self._settle(self.scenario.seed, {**self._values, slider: slider.checked(value)})
        if slider.policy is None:
            self.reset()
        elif slider.policy in self._rival_runs:
            self._rival_runs[slider.policy] = _BufferedRun(self.scenario, slider.policy)

    def add(self, policy: str) -> None:
        if policy in self.rivals:
            raise InputError(f"{policy} is already playing.")
        if len(self.rivals) + 1 >= MOST_LANES:
            raise InputError(f"The page holds {MOST_LANES} players. Close one with its × first.")
        self._rival_runs[policy] = _BufferedRun(self.scenario, policy)
        self.rivals.append(policy)

    def close(self, place: int) -> None:
        if not 0 < place <= len(self.rivals) or len(self.rivals) == 1:
            raise InputError("The class needs a rival. Add another first.")
        del self._rival_runs[self.rivals.pop(place - 1)]

    def to_toml(self) -> str:
        """The rivals' game up to this pull. The class's own pulls are no policy."""
        played = self.scenario.changed({"requests": self.pulls or self.most_pulls})
        return scenario_file(played, [Lane(rival, name=rival) for rival in self.rivals])

    def _settle(self, seed: int, values: Mapping[PageSlider, float]) -> None:
        """Take over these settings, or raise an InputError and keep the old ones."""
        scenario = self._file.changed({s.key: v for s, v in values.items()} | {"seed": seed})
        if not is_plain_bandit(scenario):
            raise InputError("With that value these would no longer be plain slot machines.")
        self.scenario, self._values = scenario, values
