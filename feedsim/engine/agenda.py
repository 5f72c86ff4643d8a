"""What is still to happen in a run: each process's next event, requests, and late clicks.

All of it is plain data, so that a run can be paused and forked.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any

import numpy as np
import simpy

from feedsim.feed.messages import Served
from feedsim.kernels.ordering import stable_order
from feedsim.world.users import Visits

TICKS_PER_DAY = 86_400_000
"""Events fall on whole milliseconds, so that a refresh at midnight is exactly at midnight."""
_TURNS = 16
"""The units of SimPy's clock in a tick, one for each process. Timeouts at one and the same time
would fire in the order in which they were made, which a fork could not reproduce.
"""

Step = Callable[[int], int]
"""One process's work, as a function from the current tick to the tick at which it next wakes."""


class Agenda:
    """Runs steps as SimPy processes, and can pause, be copied and go on."""

    def __init__(self, now: int) -> None:
        self.now = now
        self.wakes: dict[str, int] = {}
        """The tick at which each step next wakes, by its name."""
        self.next_event = now
        """While a step runs, the tick at which another wakes or the run pauses."""
        self._paused: simpy.Environment | None = None
        """The environment, which is kept between runs because starting its processes is slow."""
        self._steps: Mapping[str, Step] = {}
        self._pause, self.stopped = 0, False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_paused": None}  # A copy starts its processes anew, from `wakes`.

    def run(self, steps: Mapping[str, Step], until: int, after: str) -> None:
        """Run a process for each step, and stop at `until`, once `after` has had its turn.

        At one tick, steps take turns in the order given, which must be the same each time. A step
        first wakes at its entry in `wakes`.
        """
        env, self._paused = self._paused or self._start(steps), None
        self._pause = until * _TURNS + list(steps).index(after)
        self._steps, self.stopped, error = steps, False, None
        try:
            while not self.stopped and env.peek() <= self._pause:
                env.step()
        except Exception as copy:
            # SimPy raises a copy of a step's error, without its notes and its traceback.
            error = copy.__cause__ or copy
        self._steps = {}  # The processes linger in cycles, and must not keep a world alive.
        if error is not None:
            raise error  # In the handler it would chain to its copy, a cycle that Dask cannot send.
        self.now, self._paused = int(env.now) // _TURNS if self.stopped else until, env

    def stop(self) -> None:
        """End `run` as soon as the step that is under way has returned."""
        self.stopped = True

    def _start(self, names: Iterable[str]) -> simpy.Environment:
        env = simpy.Environment(self.now * _TURNS)

        def process(name: str, turn: int) -> Generator[simpy.Event, None, None]:
            while True:
                yield env.timeout(self.wakes[name] * _TURNS + turn - env.now)
                self.next_event = int(min(env.peek(), self._pause)) // _TURNS
                self.wakes[name] = self._steps[name](self.wakes[name])

        for turn, name in enumerate(names):
            env.process(process(name, turn))
        return env


class Schedule:
    """The requests that are still to come, in time order."""

    def __init__(self) -> None:
        self._visits: Visits | None = None
        self._next = 0
        self.next_id = 0
        """The id of the next request. Cancelled requests use up ids too."""

    def add(self, visits: Visits) -> None:
        """Add a day's requests to those of sessions that ran past midnight."""
        if self._visits is not None:
            visits = Visits.join([self._visits[self._next :], visits])
        self._visits, self._next = visits[stable_order(visits.time_days)], 0
        self._visits.id = self.next_id + np.arange(len(visits))

    def due_before(self, time_days: float) -> int:
        """Return how many of the remaining requests come before this time."""
        assert self._visits is not None
        return int(self._visits.time_days.searchsorted(time_days)) - self._next

    def upcoming(self, count: int) -> Visits:
        assert self._visits is not None
        return self._visits[self._next : self._next + count]

    def skip(self, count: int) -> None:
        self._next += count
        self.next_id += count


class LateClicks:
    """Served requests that the platform may not count yet, because clicks can still arrive."""

    def __init__(self, delay_days: float) -> None:
        self._delay_days = delay_days
        self._waiting: deque[Served] = deque()

    def add(self, served: Served) -> None:
        """Queue served requests, which must be added in time order."""
        self._waiting.append(served)

    def release(self, now: float) -> list[Served]:
        """Remove and return the requests whose click window has closed by `now`, in days."""
        waiting, closed = self._waiting, []
        while waiting:
            if self._delay_days:
                times = waiting[0].requests.time_days
                count = int(times.searchsorted(now - self._delay_days, side="right"))
                if count < len(times):
                    if count:
                        closed.append(waiting[0][:count])
                        waiting[0] = waiting[0][count:]
                    break
            closed.append(waiting.popleft())
        return closed
