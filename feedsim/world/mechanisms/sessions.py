"""Visits of several requests."""

import numpy as np

from feedsim.arrays import Bools, Floats
from feedsim.kernels.draws import children
from feedsim.kernels.tally import end_visits
from feedsim.randomness import uniforms
from feedsim.settings import Settings, setting
from feedsim.world.mechanism import Mechanism
from feedsim.world.mechanisms.novelty import Novelty
from feedsim.world.round import Draw, Round
from feedsim.world.users import Visits

_SECONDS_PER_DAY = 86_400


class SessionSettings(Settings):
    """Visits of several requests."""

    requests: float = setting(3.0, "Mean requests in a visit (geometric)", ge=1, le=1000)
    gap_seconds: float = setting(60.0, "Time between a visit's requests", gt=0, le=86_400)
    leave_chance: float = setting(
        0.0, "Chance that a slate without a click ends the visit early", ge=0, le=1
    )


class Sessions(Mechanism):
    """Turns each visit into a run of requests, which a slate without a click may cut short."""

    settings: SessionSettings

    @classmethod
    def describe(cls, settings: SessionSettings) -> str | None:
        requests = settings.requests
        return f"a visit has {requests:g} requests on average" if requests > 1 else None

    @classmethod
    def diverges(cls, settings: SessionSettings) -> bool:
        return settings.leave_chance > 0

    def setup(self) -> None:
        self._novelty: Novelty | None = self.mechanisms.get("novelty")
        self.remembers = self.settings.leave_chance > 0
        # The two arrays have an entry for each visit from number `_first` on. The rest are over.
        self._first = 0
        self._ended: Bools = np.empty(0, bool)
        self._last_request_day: Floats = np.empty(0)

    def plan_visits(self, day: int, visits: Visits) -> Visits:
        further = np.full(len(visits), self.settings.requests - 1)
        if self._novelty is not None:
            further *= self._novelty.session_factor(visits.user)
        stays = np.maximum(further / (1 + further), 1e-300)
        draws = uniforms(visits.world_key, purpose=-2)[:, 0]
        lengths = 1 + (np.log(draws) / np.log(stays)).astype(np.int64)
        visit = np.repeat(np.arange(len(visits)), lengths)
        step = np.arange(len(visit)) - (np.cumsum(lengths) - lengths)[visit]
        requests = visits[visit]
        requests.time_days += step * self.settings.gap_seconds / _SECONDS_PER_DAY
        requests.world_key = children(requests.world_key, step)
        if self.remembers:
            requests.visit = visit + self._track(day, requests.time_days[lengths.cumsum() - 1])
        return requests

    def _track(self, day: int, last_request_day: Floats) -> int:
        """Make room for the day's visits, and return the number of the first."""
        over = int(np.append(self._last_request_day >= day, True).argmax())
        self._first += over
        self._last_request_day = np.append(self._last_request_day[over:], last_request_day)
        self._ended = np.append(self._ended[over:], np.zeros(len(last_request_day), bool))
        return self._first + len(self._ended) - len(last_request_day)

    def cancelled(self, visits: Visits) -> Bools | None:
        return None if visits.visit is None else self._ended[visits.visit - self._first]

    def after_round(self, round: Round) -> None:
        if (visit := round.visits.visit) is not None:
            draw, click = (round.visits.world_key, Draw.LEAVE.value), round.reactions.click
            end_visits(*draw, click, self.settings.leave_chance, visit, self._first, self._ended)
