"""A report as one offline HTML file. Whatever is passed in is shown as text."""

import base64
from collections.abc import Iterable, Mapping
from html import escape
from importlib import resources
from pathlib import Path

from feedsim.metrics.definitions import METRICS
from feedsim.report.terminal import Cell, Table
from feedsim.results.folders import whole_file
from feedsim.scenario.scenario import Scenario
from feedsim.version import __version__

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Page:
    """Call the methods in reading order, then `save`."""

    def __init__(self, title: str, subtitle: str = "") -> None:
        self._title = title
        self._parts = [_tag("h1", title), _tag("p", subtitle, "quiet")]

    def heading(self, text: str) -> None:
        self._parts.append(_tag("h2", text))

    def paragraph(self, text: str, tone: str = "") -> None:
        self._parts.append(_tag("p", text, tone))

    def verdict(self, paragraphs: Iterable[str]) -> None:
        body = "".join(_tag("p", text) for text in paragraphs)
        self._parts.append(f'<section class="verdict">{body}</section>')

    def table(self, table: Table) -> None:
        def line(tag: str, row: Iterable[str | Cell]) -> str:
            cells = (Cell(cell) if isinstance(cell, str) else cell for cell in row)
            return "".join(
                _tag(tag, cell.text, cell.tone + " number" * (column >= table.text_columns))
                or f"<{tag}></{tag}>"
                for column, cell in enumerate(cells)
            )

        body = "".join(
            f"<tr>{line('td', row)}</tr>" if row else "</tbody><tbody>" for row in table.rows
        )
        self._parts += [
            _tag("h3", table.title),
            f'<div class="scroll"><table><thead><tr>{line("th", table.headers)}</tr></thead>'
            f"<tbody>{body}</tbody></table></div>",
            _tag("p", table.note, "quiet"),
        ]

    def figure(self, image: bytes, description: str, caption: str = "") -> None:
        """A PNG or GIF. The description is for those who cannot see it."""
        kind = "gif" if image.startswith(b"GIF") else "png"
        source = f"data:image/{kind};base64,{base64.b64encode(image).decode()}"
        self._parts.append(
            f'<figure><img alt="{escape(description)}" src="{source}">'
            f"{_tag('figcaption', caption)}</figure>"
        )

    def terms(self, meanings: Mapping[str, str]) -> None:
        """A list of terms and their meanings. One without a meaning is left out."""
        rows = [_tag("dt", term) + _tag("dd", text) for term, text in meanings.items() if text]
        self._parts.append(f"<dl>{''.join(rows)}</dl>" if rows else "")

    def code(self, summary: str, text: str) -> None:
        """Folded away until it is clicked."""
        self._parts.append(f"<details>{_tag('summary', summary)}{_tag('pre', text)}</details>")

    def metric_meanings(self, names: Iterable[str]) -> None:
        self.heading("What the metrics mean")
        rows = [
            [(metric := METRICS[name]).label, name, metric.better or "", metric.meaning]
            for name in names
            if name in METRICS
        ]
        self.table(Table(["Metric", "Column", "Better", "Meaning"], rows, text_columns=4))

    def scenario(self, scenario: Scenario) -> None:
        self.heading("The scenario")
        self.code("scenario.toml, with every default filled in", scenario.to_toml())
        for name, source in scenario.plugin_files.items():
            self.code(name, source)

    def html(self) -> str:
        style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
        body = "\n".join(filter(None, self._parts))
        return (
            '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
            '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
            f"{_tag('title', self._title)}\n<style>\n{style}</style></head>\n"
            f"<body><main>\n{body}\n<footer>feedsim {__version__}</footer></main></body></html>\n"
        )

    def save(self, folder: Path) -> None:
        """Write report.html, whole or not at all."""
        with whole_file(folder / "report.html") as draft:
            draft.write_text(self.html(), encoding="utf-8")


def _tag(name: str, text: str, classes: str = "") -> str:
    attribute = f' class="{escape(classes.strip())}"' if classes else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>" if text else ""
