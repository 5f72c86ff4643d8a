"""What a browser may send to the server: commands, and the address that reopens a lesson.

Both hold only bounded numbers. Policies and sliders are identified by their index on the page, so
a browser can never name a setting or a file.
"""

import itertools
import re
import zlib
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from pydantic import ValidationError

from feedsim.api import InputError, __version__
from feedsim.api.scenario import MOST_DAYS, Scenario, Settings, setting

MOST_COLUMNS = 5
"""The most worlds, or players of the lever game, that a page shows side by side."""
MOST_SEED = 999_999_999
MOST_MOVES = 500
MOST_PULLS = 10_000
MOST_TRIED = 8
"""The most days of a rescue whose outcomes are shown side by side."""
NEXT_RUN = -1
"""The `day` of a slider's move that was made after the last day, and waits for a restart."""
RESTARTING_ACTIONS = ("reset", "restore", "seed", "slide")
UNDOABLE_ACTIONS = {
    "reset": "Reset",
    "restore": "the restart",
    "seed": "the new seed",
    "slide": "the change of a setting",
    "rescue": "the rescue",
    "add": "adding a policy",
    "close": "closing a card",
    "pull": "the pull",
}
"""The actions that Undo takes back, each with its name in the status line."""

_NUMBER = re.compile(r"(\d{1,7})")
_WORLD = re.compile(r"(\d{1,4})(?:([rf])(\d{1,7}))?")
_MOVE = re.compile(r"(\d):(-?\d+\.?\d*(?:e-?\d+)?)(?:@(\d{1,7}|next))?")
_PULLS = re.compile(r"([A-I])(\d{0,5})")

T = TypeVar("T")
State = dict[str, Any]
"""The server's answer: plain data, which the page's script writes into the page as text."""


class Command(Settings):
    """One use of a control. Each action reads only the fields that it needs.

    "open" follows a link. "revisit" is Undo or Redo, which leave the truth as it is.
    """

    serial: int = setting(0, "A running number, so that a repeated command is noticed", ge=0)
    action: Literal[
        "open", "revisit", "work", "step", "reset", "restore", "seed", "slide", "rescue", "add",
        "close", "pull", "truth", "totals", "view", "watch", "more_seeds", "download",
    ]  # fmt: skip
    index: int = setting(0, "Which slider, policy, world, lever or panel", ge=0, le=1_000)
    value: float = setting(0.0, "A slider's value")
    seed: int = setting(0, "The new seed", ge=0, le=MOST_SEED)
    times: int = setting(1, "How many pulls, or at most how many days", ge=1, le=100)
    checked: bool = setting(False, "Whether a switch is on")
    address: str = setting("", "The lesson to open, as `Address` writes it", max_length=40_000)


class World(NamedTuple):
    """A world in an address: "3" for policy 3 as declared, or "3r42" for its rescue on day 42.

    "3f5" is a rescue that brought the policy's declared takeover forward to day 5.
    """

    policy: int
    rescue_day: int | None = None
    declared: bool = True

    def __str__(self) -> str:
        if self.rescue_day is None:
            return str(self.policy)
        return f"{self.policy}{'f' if self.declared else 'r'}{self.rescue_day}"


class Move(NamedTuple):
    """A slider's move in an address: "2:0.5", or "2:0.5@10" if it applies from day 10."""

    slider: int
    value: float
    day: int | None = None

    def __str__(self) -> str:
        day = "" if self.day is None else "@next" if self.day == NEXT_RUN else f"@{self.day}"
        # In an address a plus stands for a space.
        return f"{self.slider}:{str(self.value).removesuffix('.0').replace('+', '')}{day}"


class Address(Settings):
    """The part of the page's URL after "#", from which a lesson can be rebuilt exactly."""

    seed: int | None = setting(None, "The seed, by default the scenario's", ge=0)
    day: int = setting(0, "The number of days that have passed", ge=0, le=MOST_DAYS)
    worlds: list[World] = setting([], "The worlds, or [] for the usual", max_length=MOST_COLUMNS)
    sliders: list[Move] = setting([], "The sliders' moves", max_length=MOST_MOVES)
    pulls: list[int] = setting([], "The levers pulled, written as A20BC3", max_length=MOST_PULLS)
    tried: list[int] = setting([], "The days that a rescue was dragged to", max_length=MOST_TRIED)
    more_seeds: int = setting(0, "1 repeats the lesson on more seeds", ge=0, le=1)
    colours: list[int] = setting([], "The cards' places in the palette", max_length=MOST_COLUMNS)
    truth: int | None = setting(None, "1 shows the truth, and 0 hides it", ge=0, le=1)
    totals: int | None = setting(None, "1 shows all days so far, and 0 each day", ge=0, le=1)
    view: int = setting(0, "Which of the lower panels is open", ge=0, le=5)
    watch: int | None = setting(None, "The world that a panel follows", ge=0, lt=MOST_COLUMNS)
    check: int | None = setting(None, "The checksum of the scenario that it was made for", ge=0)

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Read what `str` wrote, or raise an InputError that names the field at fault."""
        readers: dict[str, Callable[[str], Any]] = {
            "worlds": _read_worlds,
            "sliders": _read_moves,
            "pulls": _read_pulls,
            "tried": _read_numbers,
            "colours": _read_numbers,
        }
        fields: dict[str, Any] = {}
        for name, value in parse_qsl(text):
            try:
                fields[name] = readers.get(name, int)(value)
            except ValueError:
                raise InputError(f"Its {name[:20]} cannot be read.") from None
        try:
            return cls(**fields)
        except ValidationError as failure:
            fault = failure.errors()[0]
            raise InputError(f"Its {str(fault['loc'][0])[:20]} {fault['msg']}") from None

    def __str__(self) -> str:
        runs = [(chr(ord("A") + i), len(list(run))) for i, run in itertools.groupby(self.pulls)]
        fields = dict(self) | {
            "day": self.day or None,
            "view": self.view or None,
            "more_seeds": self.more_seeds or None,
            "pulls": "".join(f"{lever}{times}" if times > 1 else lever for lever, times in runs),
        }
        for name in "worlds", "sliders", "tried", "colours":
            fields[name] = ",".join(map(str, getattr(self, name)))
        return "&".join(f"{name}={v}" for name, v in fields.items() if v not in (None, ""))

    def seed_or(self, default: int) -> int:
        """Return the seed, or else the scenario's `default`, which alone may exceed MOST_SEED."""
        if self.seed is not None and self.seed > MOST_SEED and self.seed != default:
            raise InputError(f"Its seed must be at most {MOST_SEED:,}.")
        return default if self.seed is None else self.seed


def pick(choices: Sequence[T], index: int) -> T:
    """Return the choice at an index that a browser sent, or raise an InputError."""
    if index >= len(choices):
        raise InputError("The page has no such choice.")
    return choices[index]


def checksum(scenario: Scenario) -> int:
    """Return a short hash of all that could make one address give different numbers."""
    settings = scenario.changed({"seed": 0, "seeds": 1, "lesson": None}).to_toml()
    return zlib.crc32(repr([__version__, settings, scenario.plugin_files]).encode()) % 100_000


def _match_list(pattern: re.Pattern[str], text: str) -> list[tuple[str, ...]]:
    """Return the groups of each comma-separated entry, or raise a ValueError if one differs."""
    matches = [pattern.fullmatch(entry) for entry in text.split(",")]
    if not all(matches):
        raise ValueError
    return [match.groups("") for match in matches if match]


def _read_numbers(text: str) -> list[int]:
    return [int(digits) for (digits,) in _match_list(_NUMBER, text)]


def _read_worlds(text: str) -> list[World]:
    return [
        World(int(policy), int(day) if day else None, declared=kind != "r")
        for policy, kind, day in _match_list(_WORLD, text)
    ]


def _read_moves(text: str) -> list[Move]:
    return [
        Move(int(slider), float(value), NEXT_RUN if day == "next" else int(day) if day else None)
        for slider, value, day in _match_list(_MOVE, text)
    ]


def _read_pulls(text: str) -> list[int]:
    runs = [(ord(letter) - ord("A"), int(times or 1)) for letter, times in _PULLS.findall(text)]
    if _PULLS.sub("", text) or sum(times for _, times in runs) > MOST_PULLS:
        raise ValueError
    return [lever for lever, times in runs for _ in range(times)]
