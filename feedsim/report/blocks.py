"""The blocks that a report is made of. Their content is shown as text, never as markup."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from feedsim.measures import MetricSpec

if TYPE_CHECKING:
    from feedsim.report.style import Slide

Tone = Literal["", "good", "bad", "strong", "quiet"]


class Text(NamedTuple):
    """A paragraph or a table's cell, with the tone that styles it."""

    text: str
    tone: Tone = ""

    @classmethod
    def of(cls, cell: "str | Text") -> "Text":
        return cls(cell) if isinstance(cell, str) else cell


class Lead(str):
    """A line of a verdict that stands out as its first does, such as a second world's answer."""


Row = list[str | Text]


@dataclass(frozen=True)
class Table:
    """A table of text, with an optional title above it and note below it."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str | Text]]
    """An empty row draws a rule."""
    title: str = ""
    note: str = ""
    text_columns: int = 1
    """The number of leading columns that are aligned left. The rest hold numbers."""


class Heading(NamedTuple):
    """A section's heading on the HTML page."""

    text: str


class Terms(NamedTuple):
    """A list of definitions. A term with an empty meaning is left out."""

    meanings: Mapping[str, str]


class Code(NamedTuple):
    """Preformatted text, which is folded away under its name until it is clicked."""

    name: str
    text: str


class Picture(NamedTuple):
    """A figure that is saved to files and, if `on_page`, also shown in report.html."""

    name: str
    """The name of its files, without a suffix."""
    figure: "Slide"
    title: str = ""
    """The title on the page, if it is to differ from the figure's."""
    on_page: bool = True


Block = Text | Table | Heading | Terms | Code


def marked(text: str, gain: int, otherwise: Tone = "quiet") -> Text:
    """Return text in a good tone if `gain` is positive, and in a bad tone if it is negative."""
    return Text(text, "good" if gain > 0 else "bad" if gain < 0 else otherwise)


def remarks(warnings: Iterable[str], notes: Iterable[str] = ()) -> list[Text]:
    """Return paragraphs for the warnings, which stand out, followed by the quiet notes."""
    loud = [Text(f"Warning: {warning}", "bad") for warning in warnings]
    return loud + [Text(note, "quiet") for note in notes]


def metric_meanings(metrics: Iterable[MetricSpec]) -> list[Block]:
    """Return the section of a report that explains these metrics."""
    rows = [[metric.label, metric.name, metric.better or "", metric.meaning] for metric in metrics]
    headers = ["Metric", "Column", "Better", "Meaning"]
    return [Heading("What the metrics mean"), Table(headers, rows, text_columns=4)]
