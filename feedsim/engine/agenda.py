"""SimPy processes whose wake times are plain data, so that a run can be paused and forked."""

from collections.abc import Callable, Generator, Mapping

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

    def run(self, steps: Mapping[str, Step], until: int, after: str) -> None:
        """Start a process for each step, and stop at `until`, once `after` has had its turn.

        At one tick, steps take turns in the order given. A step first wakes at its entry in
        `wakes`.
        """
        env, steps = simpy.Environment(self.now * _TURNS), dict(steps)
        turns = {name: 2 * number for number, name in enumerate(steps)}
        end = env.event()

        def at(tick: int, turn: int) -> simpy.Timeout:
            return env.timeout(tick * _TURNS + turn - env.now)

        def process(name: str) -> Generator[simpy.Event, None, None]:
            while True:
                yield at(self.wakes[name], turns[name])
                self.next_event = int(env.peek()) // _TURNS
                if (wake := steps[name](self.wakes[name])) is None:
                    end.succeed()
                    return
                self.wakes[name] = wake

        for name in steps:
            env.process(process(name))
        error = None
        try:
            env.run(end | at(until, turns[after] + 1))
        except Exception as copy:
            # SimPy raises a copy of a step's error, without its notes and its traceback.
            error = copy.__cause__ or copy
        if error is not None:
            raise error  # In the handler it would chain to its copy, a cycle that Dask cannot send.
        self.now = int(env.now) // _TURNS
        steps.clear()  # The processes linger in cycles, and must not keep a finished world alive.
