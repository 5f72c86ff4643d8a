"""SimPy processes whose wake times are plain data, so that a run can be paused and forked."""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any

import simpy

TICKS_PER_DAY = 86_400_000
"""Events fall on whole milliseconds, so that a refresh at midnight is exactly at midnight."""
_TURNS = 16
"""SimPy's clock has so many turns to a tick, one for each process. Timeouts at one and the same
time would fire in the order they were made, which a fork could not reproduce."""

Step = Callable[[int], int | None]
"""Given the tick, does a process's work. Returns when it next wakes, or None to stop the run."""


class Agenda:
    def __init__(self, now: int) -> None:
        self.now = now
        self.wakes: dict[str, int] = {}
        self.next_event = now
        """While a step runs, the tick at which another wakes or the run pauses."""
        self._paused: simpy.Environment | None = None
        """Kept between runs, since starting processes costs more than a short interval does."""
        self._steps: Mapping[str, Step] = {}
        self._pause, self._stopped = 0, False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_paused": None}  # A copy starts its processes anew, from `wakes`.

    def run(self, steps: Mapping[str, Step], until: int, after: str) -> None:
        """Run a process for each step, and stop at `until`, once `after` has had its turn.

        At one tick, steps take turns in the order given, which must be the same each time. A step
        first wakes at its entry in `wakes`. One that stopped the run goes first in the next.
        """
        env, self._paused = self._paused or self._start(steps), None
        self._pause = until * _TURNS + list(steps).index(after)
        self._steps, self._stopped, error = steps, False, None
        try:
            while not self._stopped and env.peek() <= self._pause:
                env.step()
        except Exception as copy:
            # SimPy raises a copy of a step's error, without its notes and its traceback.
            error = copy.__cause__ or copy
        self._steps = {}  # The processes linger in cycles, and must not keep a world alive.
        if error is not None:
            raise error  # In the handler it would chain to its copy, a cycle that Dask cannot send.
        self.now, self._paused = int(env.now) // _TURNS if self._stopped else until, env

    def _start(self, names: Iterable[str]) -> simpy.Environment:
        env = simpy.Environment(self.now * _TURNS)

        def process(name: str, turn: int) -> Generator[simpy.Event, None, None]:
            while True:
                yield env.timeout(self.wakes[name] * _TURNS + turn - env.now)
                self.next_event = int(min(env.peek(), self._pause)) // _TURNS
                if (wake := self._steps[name](self.wakes[name])) is None:
                    self._stopped = True
                else:
                    self.wakes[name] = wake

        for turn, name in enumerate(names):
            env.process(process(name, turn))
        return env
