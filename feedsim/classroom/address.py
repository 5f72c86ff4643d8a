"""A lesson as the end of the page's address, from which its worlds can be made again.

It holds bounded numbers only. Policies and sliders are named by their places on the page.
"""

import itertools
import re
import zlib
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from pydantic import ValidationError

from feedsim.api import InputError, __version__
from feedsim.api.simulation import MOST_DAYS, Scenario, Settings, setting
from feedsim.classroom.commands import MOST_SEED
from feedsim.classroom.lanes import MOST_LANES

MOST_MOVES = 500
MOST_PULLS = 10_000
NEXT_RUN = -1
"""The day of a move that came after the last one, and waits for a restart."""

_WORLD = re.compile(r"(\d{1,4})(?:([rf])(\d{1,7}))?")
_MOVE = re.compile(r"(\d):(-?\d+\.?\d*(?:e-?\d+)?)(?:@(\d{1,7}|next))?")
_PULLS = re.compile(r"([A-I])(\d{0,5})")


class World(NamedTuple):
    """Written as 3, as 3r42 for a rescue, and as 3f5 for a takeover that was brought forward."""

    policy: int
    rescue_day: int | None = None
    declared: bool = True


class Move(NamedTuple):
    """Written as 2:0.5, and as 2:0.5@10 if it counts from a day."""

    slider: int
    value: float
    day: int | None = None


class Address(Settings):
    seed: int | None = setting(None, "Absent: the scenario's", ge=0)
    day: int = setting(0, "Days that have passed", ge=0, le=MOST_DAYS)
    worlds: list[World] = setting([], "The line-up. Empty: the scenario's", max_length=MOST_LANES)
    sliders: list[Move] = setting([], "The sliders' moves", max_length=MOST_MOVES)
    pulls: list[int] = setting([], "The class's levers, written as A20BC3", max_length=MOST_PULLS)
    truth: int | None = setting(None, "1 shows it", ge=0, le=1)
    totals: int | None = setting(None, "1 is all days so far", ge=0, le=1)
    view: int = setting(0, "Which of the lower panels is open", ge=0, le=3)
    watch: int | None = setting(None, "The world that a panel follows", ge=0, lt=MOST_LANES)
    check: int | None = setting(None, "The checksum of the scenario that it was made for", ge=0)

    @classmethod
    def parse(cls, text: str) -> "Address":
        readers = {"worlds": _read_worlds, "sliders": _read_moves, "pulls": _read_pulls}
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
        runs = [(lever, len(list(run))) for lever, run in itertools.groupby(self.pulls)]
        fields = dict(self) | {
            "day": self.day or None,
            "view": self.view or None,
            "worlds": ",".join(map(_write_world, self.worlds)),
            "sliders": ",".join(map(_write_move, self.sliders)),
            "pulls": "".join(chr(ord("A") + at) + str(times) * (times > 1) for at, times in runs),
        }
        return "&".join(f"{name}={v}" for name, v in fields.items() if v not in (None, ""))

    def seed_or(self, own: int) -> int:
        """A scenario's own seed may be past the limit of the page's box."""
        if self.seed is not None and self.seed > MOST_SEED and self.seed != own:
            raise InputError(f"Its seed must be at most {MOST_SEED:,}.")
        return own if self.seed is None else self.seed


def checksum(scenario: Scenario) -> int:
    """It differs if the same address could give other numbers."""
    settings = scenario.changed({"seed": 0, "seeds": 1, "lesson": None}).to_toml()
    return zlib.crc32(repr([__version__, settings, scenario.plugin_files]).encode()) % 100_000


def _each(pattern: re.Pattern[str], text: str) -> list[tuple[str, ...]]:
    matches = [pattern.fullmatch(piece) for piece in text.split(",")]
    if not all(matches):
        raise ValueError
    return [match.groups("") for match in matches if match]


def _read_worlds(text: str) -> list[World]:
    return [
        World(int(policy), int(day) if day else None, declared=kind != "r")
        for policy, kind, day in _each(_WORLD, text)
    ]


def _write_world(world: World) -> str:
    if world.rescue_day is None:
        return str(world.policy)
    return f"{world.policy}{'f' if world.declared else 'r'}{world.rescue_day}"


def _read_moves(text: str) -> list[Move]:
    return [
        Move(int(slider), float(value), NEXT_RUN if day == "next" else int(day) if day else None)
        for slider, value, day in _each(_MOVE, text)
    ]


def _write_move(move: Move) -> str:
    day = "" if move.day is None else "@next" if move.day == NEXT_RUN else f"@{move.day}"
    # In an address a plus stands for a space.
    return f"{move.slider}:{str(move.value).removesuffix('.0').replace('+', '')}{day}"


def _read_pulls(text: str) -> list[int]:
    runs = [(ord(letter) - ord("A"), int(times or 1)) for letter, times in _PULLS.findall(text)]
    if _PULLS.sub("", text) or sum(times for _, times in runs) > MOST_PULLS:
        raise ValueError
    return [lever for lever, times in runs for _ in range(times)]
