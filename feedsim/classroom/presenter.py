"""The base of the presenters, which apply the page's commands and say what it shows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from feedsim.api import InputError
from feedsim.api.reports import INK, PALETTE, policy_colours, unlike_colours
from feedsim.api.scenario import Scenario
from feedsim.classroom.charts import Chart
from feedsim.classroom.game import Game
from feedsim.classroom.lab import Lab
from feedsim.classroom.protocol import Address, Command, State, checksum, pick

_COLOURS = (INK, *PALETTE)

Activity = TypeVar("Activity", Lab, Game)
Column = tuple[str | None, int]
"""A world or player on the page: its policy, or None for the class, and that policy's first day."""


class Presenter(ABC, Generic[Activity]):
    """The controls and state that the lab's page and the game's page have in common."""

    activity: Activity
    charts: list[Chart]
    truth: bool
    """Whether the page shows what only the simulator knows, such as true click rates."""
    watched: int
    """The index of the world or player in a panel that shows only one, as all do on a phone."""
    colours: list[str]
    """The colour of each world or player, which it keeps while others come and go."""

    def __init__(self, scenario: Scenario) -> None:
        self._original, self._checksum = scenario, checksum(scenario)
        self.policies = list(scenario.policies)
        self._report_colours = policy_colours(scenario)
        self._restarted_from = 0  # The day or pull to which Undo would return, or else 0.
        self.open(Address())

    @property
    @abstractmethod
    def elapsed(self) -> int:
        """The number of days that have passed, or of pulls that the class has made."""

    @property
    @abstractmethod
    def columns(self) -> list[Column]:
        """The worlds or players on the page, from left to right."""

    @property
    def busy(self) -> bool:
        """Whether something on the page is behind. If so, the caller repeats `work`."""
        return self.activity.busy

    def work(self) -> None:
        self.activity.work()

    @abstractmethod
    def open(self, address: Address) -> None:
        """Go to the lesson at an address, or raise an InputError and change nothing."""

    @abstractmethod
    def layout(self) -> State:
        """Return the template's variables, which never change while the page is open."""

    @abstractmethod
    def draw(self) -> State:
        """Bring the charts up to date, and return the rest of what the page shows."""

    def address(self) -> Address:
        shown = {"truth": int(self.truth), "watch": self.watched, "check": self._checksum}
        unusual = self.colours != self._colours_beside({})
        colours = [_COLOURS.index(colour) for colour in self.colours if unusual]
        return self.activity.address().model_copy(update={**shown, "colours": colours})

    def obey(self, command: Command) -> None:
        """Apply a command, or raise an InputError whose message the page shows."""
        if command.action in ("open", "revisit"):
            self._open_link(command.address, keeps_truth=command.action == "revisit")
            return
        before, coloured = self.elapsed, dict(zip(self.columns, self.colours, strict=True))
        self._apply(command)
        self.colours = self._colours_beside(coloured)
        if self.elapsed:
            self._restarted_from = 0
        elif before:
            self._restarted_from = before

    def _open_link(self, text: str, keeps_truth: bool) -> None:
        self._restarted_from = 0
        try:
            address = Address.parse(text)
            if keeps_truth:
                address = address.model_copy(update={"truth": int(self._shows_truth_at(address))})
            self.open(address)
        except InputError as error:
            cause = str(error).strip().splitlines()[-1].strip()
            raise InputError(f"This link was not opened. {cause}") from None
        if address.check not in (None, self._checksum):
            raise InputError(
                "This link was made with other settings or another feedsim. Its actions were "
                "repeated, but its numbers may differ."
            )

    def _shows_truth_at(self, address: Address) -> bool:
        """Return whether the truth is shown once Undo or Redo has led to an address."""
        return self.truth

    def _recolour(self, places: Sequence[int]) -> None:
        """Colour the columns as an address says. One that does not fit gets the usual colours."""
        fits = len(places) == len(self.columns) and max(places) < len(_COLOURS)
        wishes = [_COLOURS[place] for place in places] if fits else self._colours_beside({})
        self.colours = unlike_colours(wishes)

    def _colours_beside(self, before: dict[Column, str]) -> list[str]:
        """Return the columns' colours. Each keeps the one it had, even if its first day moved."""
        kept: dict[Column, str] = {
            column: before[column] for column in self.columns if column in before
        }
        freed = {column[0]: colour for column, colour in before.items() if column not in kept}
        for column in self.columns:
            if column not in kept:
                policy = column[0]
                wish = freed.pop(policy, None) or (self._report_colours[policy] if policy else INK)
                kept[column] = unlike_colours([*kept.values(), wish])[-1]
        return [kept[column] for column in self.columns]

    def _apply(self, command: Command) -> None:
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
                activity.slide(pick(activity.sliders, command.index), command.value)
            case "add":
                activity.add(pick(self.policies, command.index))
            case "close":
                activity.close(command.index)
                if self.watched >= command.index:
                    self.watched -= 1
            case "watch":
                self.watched = pick(range(len(self.columns)), command.index)
            case "truth":
                self.truth = command.checked
            case _:
                raise InputError(f"This page cannot {command.action}.")

    def _controls(self) -> State:
        """Return the state of the controls that both pages have."""
        activity, present = self.activity, [None, *(policy for policy, _ in self.columns)]
        sliders = zip(activity.sliders, activity.slider_values(), strict=True)
        absent = "{} is not on the page yet"
        return {
            "finished": activity.finished,
            "seed": str(activity.scenario.seed),
            "truth": self.truth,
            "watched": self.watched,
            "sliders": [
                {"value": float(v), "note": "" if s.policy in present else absent.format(s.policy)}
                for s, v in sliders
            ],
        }
