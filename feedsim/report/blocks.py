"""What a report is made of. Whatever a block holds is shown as text, never as markup."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from feedsim.measures import MetricSpec

if TYPE_CHECKING:
    from feedsim.report.style import Slide

Tone = Literal["", "good", "bad", "strong", "quiet"]


class Text(NamedTuple):
    """A paragraph, or a table's cell."""

    text: str
    tone: Tone = ""

    @classmethod
    def of(cls, cell: "str | Text") -> "Text":
        return cls(cell) if isinstance(cell, str) else cell


Row = list[str | Text]


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str | Text]]
    """An empty row draws a rule."""
    title: str = ""
    note: str = ""
    text_columns: int = 1
    """So many leading columns are set to the left; the rest hold numbers."""


class Heading(NamedTuple):
    text: str


class Terms(NamedTuple):
    meanings: Mapping[str, str]
    """A term without a meaning is left out."""


class Code(NamedTuple):
    """Folded away under its name until it is clicked."""

    name: str
    text: str


class Picture(NamedTuple):
    name: str
    """Of its files, without the suffix."""
    figure: "Slide"
    title: str = ""
    """On the page, in place of the figure's own."""
    on_page: bool = True


Block = Text | Table | Heading | Terms | Code


def marked(text: str, gain: int, otherwise: Tone = "quiet") -> Text:
    """Coloured if it is clearly for the better (1) or for the worse (-1)."""
    return Text(text, "good" if gain > 0 else "bad" if gain < 0 else otherwise)


def remarks(warnings: Iterable[str], notes: Iterable[str] = ()) -> list[Text]:
    loud = [Text(f"Warning: {warning}", "bad") for warning in warnings]
    return loud + [Text(note, "quiet") for note in notes]


def metric_meanings(metrics: Iterable[MetricSpec]) -> list[Block]:
    rows = [[metric.label, metric.name, metric.better or "", metric.meaning] for metric in metrics]
    headers = ["Metric", "Column", "Better", "Meaning"]
    return [Heading("What the metrics mean"), Table(headers, rows, text_columns=4)]
