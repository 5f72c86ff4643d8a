"""A scenario's table that names data files, which then supply the users, items and clicks."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

from feedsim.randomness import KeyedRng
from feedsim.scenario.problems import Problem
from feedsim.scenario.schema import RunSettings
from feedsim.settings import Settings
from feedsim.world.dataset import Cast, DatasetFacts


class DatasetContent(Protocol):
    """What was read from a dataset's files."""

    def cast(self, users: int, items: int, keyed_rng: KeyedRng) -> Cast:
        """Assign the data's users and items to a run that starts with so many of each."""

    def bytes_needed(self) -> int:
        """Return the memory that the data takes in a worker."""


class DatasetSettings(Settings):
    """The base class of a dataset's table. An add-on registers its subclass in `DATASETS`."""

    table: ClassVar[str]
    """The name of the table, under which the class is registered."""
    file_keys: ClassVar[tuple[str, ...]]
    """The settings that hold paths, with the main file's first."""
    limits: ClassVar[Mapping[str, str]]
    """The limits on the files' size, as rows for the settings reference."""

    recorded: DatasetFacts | None = None

    @abstractmethod
    def load(self, folder: Path) -> "LoadedDataset":
        """Read the files, whose paths start from this folder, or raise an InputError."""

    @abstractmethod
    def implied_values(self, tables: dict[str, Any]) -> dict[str, Any]:
        """Return, by dotted key, the values that the data settles and the tables leave open."""

    @abstractmethod
    def default_no_repeat_items(self, scenario: RunSettings) -> int:
        """Return the `feed.no_repeat_items` of a scenario that does not set it."""

    @abstractmethod
    def problems(self, scenario: RunSettings) -> Iterator[Problem]:
        """Yield the settings that would contradict the data, or be ignored."""

    @abstractmethod
    def warnings(self, scenario: RunSettings) -> list[str]:
        """Return sentences on what this world does that its user may not expect."""

    @abstractmethod
    def describe(self) -> str:
        """Return a sentence for the report on where the clicks come from."""

    @abstractmethod
    def summary(self, scenario: RunSettings) -> dict[str, Any]:
        """Return the dataset's section of summary.json."""


@dataclass(frozen=True)
class LoadedDataset:
    """A dataset that has been read. It travels with its scenario, so no worker reads the files."""

    as_written: DatasetSettings
    """The table that it was read from. A changed scenario with the same table reuses it."""
    settings: DatasetSettings
    """The table with `recorded` filled in, and with bare file names, so no result holds a path."""
    paths: dict[str, Path]
    """Where the files are, by the keys that name them."""
    content: DatasetContent
