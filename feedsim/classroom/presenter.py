"""What the lab and the lever game have in common on the page."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from feedsim.api import InputError
from feedsim.api.simulation import Scenario
from feedsim.classroom.address import Address, checksum
from feedsim.classroom.charts import Chart
from feedsim.classroom.commands import Command, chosen
from feedsim.classroom.game import Game
from feedsim.classroom.lab import Lab

State = dict[str, Any]
"""Plain data, which the page's script writes into the page as text."""

Activity = TypeVar("Activity", Lab, Game)


class Presenter(ABC, Generic[Activity]):
    """Turns commands into calls on an activity, and the activity into charts and a state."""

    activity: Activity
    truth: bool
    watched: int
    """The world or player of a panel that shows only one. On a phone all panels do."""

    def __init__(self, scenario: Scenario) -> None:
        self._file, self._checksum = scenario, checksum(scenario)
        self.policies = list(scenario.policies)
        self._left = 0
        """The day or pull that a restart has just left."""
        self.open(Address())

    @property
    @abstractmethod
    def charts(self) -> list[Chart]: ...

    @property
    @abstractmethod
    def elapsed(self) -> int:
        """Days or pulls."""

    @property
    @abstractmethod
    def columns(self) -> int:
        """Worlds or players."""

    @abstractmethod
    def open(self, address: Address) -> None:
        """Go to the lesson at an address, or raise an InputError and stay."""

    @abstractmethod
    def layout(self) -> State:
        """What the template needs, and never changes."""

    @abstractmethod
    def draw(self) -> State:
        """Bring the charts up to date, and return the rest of what the page shows."""

    def address(self) -> Address:
        shown = {"truth": int(self.truth), "watch": self.watched, "check": self._checksum}
        return self.activity.address().model_copy(update=shown)

    def obey(self, command: Command) -> None:
        if command.action == "open":
            self._open_text(command.address)
            return
        before = self.elapsed
        self._obey(command)
        if self.elapsed:
            self._left = 0
        elif before:
            self._left = before

    def _open_text(self, text: str) -> None:
        self._left = 0
        try:
            self.open(address := Address.parse(text))
        except InputError as error:
            cause = str(error).strip().splitlines()[-1].strip()
            raise InputError(f"This link was not opened. {cause}") from None
        if address.check not in (None, self._checksum):
            raise InputError(
                "This link was made with other settings or another feedsim. Its actions were "
                "repeated, but its numbers may differ."
            )

    def _obey(self, command: Command) -> None:
        activity = self.activity
        match command.action:
            case "work" | "download":
                pass
            case "reset":
                activity.reset()
            case "restore":
                activity.restore()
            case "seed":
                activity.reseed(command.seed)
            case "slide":
                activity.slide(chosen(activity.sliders, command.place), command.value)
            case "add":
                activity.add(chosen(self.policies, command.place))
            case "close":
                activity.close(command.place)
                self.watched -= self.watched >= command.place
            case "watch":
                self.watched = chosen(range(self.columns), command.place)
            case "truth":
                self.truth = command.on
            case _:
                raise InputError(f"This page cannot {command.action}.")

    def _controls(self, on_page: list[str]) -> State:
        activity = self.activity
        return {
            "finished": activity.finished,
            "seed": str(activity.scenario.seed),
            "truth": self.truth,
            "watched": self.watched,
            "sliders": [
                {
                    "value": float(value),
                    "absent": "" if slider.policy in (None, *on_page) else slider.policy,
                }
                for slider, value in zip(activity.sliders, activity.slider_values(), strict=True)
            ],
        }
