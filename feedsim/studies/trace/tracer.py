"""What the tracers of an item and of a user share."""

from abc import ABC, abstractmethod
from typing import Any

from feedsim.engine.hooks import ServedRound
from feedsim.engine.simulation import Simulation
from feedsim.studies.trace.result import Event


class Tracer(ABC):
    """An observer that keeps daily sums and a few moments, so that a busy item costs no memory."""

    def __init__(self, number: int) -> None:
        self.id = number
        self.days: dict[int, dict[str, Any]] = {}
        self._moments: dict[object, Event] = {}

    @abstractmethod
    def observe(self, round_: ServedRound) -> None: ...

    @abstractmethod
    def about(self, simulation: Simulation) -> str:
        """The hidden truth, or nothing if the subject never existed in this run."""

    @abstractmethod
    def _from_records(self, simulation: Simulation) -> list[Event]:
        """The events that can be read off the finished run."""

    def events(self, simulation: Simulation) -> list[Event]:
        events = [*self._from_records(simulation), *self._moments.values()]
        return sorted(events, key=lambda event: event.time_days)

    def _note(self, label: object, time_days: float, text: str) -> None:
        """Keep the earliest moment with this label. Rounds do not come in time order."""
        if label not in self._moments or time_days < self._moments[label].time_days:
            self._moments[label] = Event(float(time_days), text)
