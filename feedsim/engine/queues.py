"""What waits in the engine, out of any policy's reach."""

from collections import deque

import numpy as np

from feedsim.feed.messages import Served
from feedsim.kernels.ordering import stable_order
from feedsim.world.users import Visits


class Schedule:
    """The requests that are still to come, in time order."""

    def __init__(self) -> None:
        self._visits: Visits | None = None
        self._next = 0
        self.next_id = 0

    def add(self, visits: Visits) -> None:
        """Add a day's requests to those of sessions that ran past midnight."""
        if self._visits is not None:
            visits = Visits.join([self._visits[self._next :], visits])
        self._visits, self._next = visits[stable_order(visits.time_days)], 0
        self._visits.id = self.next_id + np.arange(len(visits))

    def due_before(self, time_days: float) -> int:
        assert self._visits is not None
        return int(self._visits.time_days.searchsorted(time_days)) - self._next

    def upcoming(self, count: int) -> Visits:
        assert self._visits is not None
        return self._visits[self._next : self._next + count]

    def take(self, count: int) -> Visits:
        visits = self.upcoming(count)
        self._next += count
        self.next_id += count
        return visits


class LateClicks:
    """Impressions that the platform may not count yet."""

    def __init__(self, delay_days: float) -> None:
        self._delay_days = delay_days
        self._waiting: deque[Served] = deque()

    def add(self, served: Served) -> None:
        """Requests must come in time order."""
        self._waiting.append(served)

    def release(self, now: float) -> list[Served]:
        """Those whose click window has closed."""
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
