"""What the lab and the lever game have in common on the page."""

from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

from feedsim.classroom.charts import Chart
from feedsim.classroom.commands import Command
from feedsim.classroom.game import Game
from feedsim.classroom.lab import Lab
from feedsim.errors import InputError

State = dict[str, Any]
"""Plain data, which the page's script writes into the page as text."""

Activity = TypeVar("Activity", Lab, Game)


class Presenter(ABC, Generic[Activity]):
    """Turns commands into calls on an activity, and the activity into charts and a state."""

    def __init__(self, activity: Activity, *, truth: bool) -> None:
        self.activity: Activity = activity
        self.truth = truth
        self.policies = list(activity.scenario.policies)

    @property
    @abstractmethod
    def charts(self) -> list[Chart]: ...

    @abstractmethod
    def layout(self) -> State:
        """What the template needs, and never changes."""

    @abstractmethod
    def draw(self) -> State:
        """Bring the charts up to date, and return the rest of what the page shows."""

    def obey(self, command: Command) -> None:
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
                activity.slide(command.among(activity.sliders), command.value)
            case "add":
                activity.add(command.among(self.policies))
            case "close":
                activity.close(command.place)
            case "truth":
                self.truth = command.on
            case _:
                raise InputError(f"This page cannot {command.action}.")

    def _controls(self, values: list[float], on_page: list[str]) -> State:
        activity = self.activity
        return {
            "finished": activity.finished,
            "seed": str(activity.scenario.seed),
            "truth": self.truth,
            "sliders": [
                {
                    "value": value,
                    "absent": "" if slider.policy in (None, *on_page) else slider.policy,
                }
                for slider, value in zip(activity.sliders, values, strict=True)
            ],
        }
