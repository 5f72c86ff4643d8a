"""A report's blocks as one HTML file that needs no network."""

import base64
import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib import resources
from typing import NamedTuple

from rich.cells import cell_len

from feedsim.report.blocks import Block, Code, Heading, Table, Terms, Text
from feedsim.version import __version__

_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_NOTEBOOK_STYLE = (
    ".feedsim .strong{font-weight:600}.feedsim .quiet{opacity:.7}"
    ".feedsim .good{color:#2b8cc4;font-weight:600}.feedsim .bad{color:#d55e00;font-weight:600}"
    ".feedsim :is(th,td):not(.number){text-align:left}"
)
_PHONE_LETTERS = 42
"""The letters that fit across a table on a screen of 390 pixels."""
_SCROLL_HINT = "Scroll the chart sideways to see it all."


class Image(NamedTuple):
    """A rendered figure with its caption."""

    png: bytes
    title: str
    explanation: str = ""
    heading_share: float = 0.0
    """The height to crop from the top, which repeats the caption, as a share of the width."""
    narrow: bytes | None = None
    """A PNG that is laid out for a phone, if there is one."""


class Verdict(NamedTuple):
    """The highlighted box at the top of the page."""

    lines: Sequence[Text]


Element = Block | Image | Verdict


def html(title: str, elements: Iterable[Element]) -> str:
    """Return a whole page, with its style and images embedded."""
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    body = "\n".join(filter(None, [_tag("h1", title), *map(_element, elements)]))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_SECURITY_POLICY}">\n'
        f"{_tag('title', title)}\n<style>\n{style}</style></head>\n"
        f"<body><main>\n{body}\n<footer>feedsim {__version__}</footer></main></body></html>\n"
    )


def fragment(elements: Iterable[Element]) -> str:
    """Return HTML to embed in a notebook."""
    # Without these classes, MathJax would take the text between two $ signs for a formula.
    body = f"<style>{_NOTEBOOK_STYLE}</style>{''.join(map(_element, elements))}"
    return f'<div class="feedsim tex2jax_ignore mathjax_ignore">{body}</div>'


def _element(element: Element) -> str:
    match element:
        case Text(text, tone):
            return _tag("p", text, f"{tone} indented" if text.startswith("  ") else tone)
        case Heading(text):
            return _tag("h2", text)
        case Table():
            return _tag("h3", element.title) + _table(element) + _tag("p", element.note, "quiet")
        case Terms(meanings):
            rows = "".join(_tag("dt", t) + _tag("dd", text) for t, text in meanings.items() if text)
            return rows and f"<dl>{rows}</dl>"
        case Code(name, text):
            return text and f"<details>{_tag('summary', name)}{_tag('pre', text)}</details>"
        case Verdict(lines):
            body = "".join(map(_element, lines))
            return body and f'<section class="verdict">{body}</section>'
        case Image():
            return _figure(element)


def _figure(image: Image) -> str:
    def tag(png: bytes, attributes: str) -> str:
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        return f'<img alt="{escape(image.title or image.explanation)}" src="{source}" {attributes}>'

    wide = tag(image.png, f'style="margin-top: -{image.heading_share:.2%}"')
    parts = [f'<div class="scroll wide"><div>{wide}</div></div>']
    parts.append(
        tag(image.narrow, 'class="narrow"') if image.narrow else _tag("p", _SCROLL_HINT, "hint")
    )
    caption = f"<figcaption>{_tag('h3', image.title)}{_tag('p', image.explanation)}</figcaption>"
    return f"<figure>{caption}{''.join(parts)}</figure>"


def _table(table: Table) -> str:
    def line(tag: str, row: Iterable[str | Text]) -> str:
        return "".join(
            _cell(tag, text, tone)
            if column < table.text_columns
            else _cell(tag, _unbroken(text), f"{tone} number")
            for column, (text, tone) in enumerate(map(Text.of, row))
        )

    body = "".join(
        f"<tr>{line('td', row)}</tr>" if row else "</tbody><tbody>" for row in table.rows
    )
    head = line("th", table.headers).replace("<th", '<th scope="col"')
    return (
        f'<div class="scroll"><table {_phone_layout(table)}>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def _phone_layout(table: Table) -> str:
    """Return the attributes that keep a table's first two numbers, which decide, on a phone.

    If the rows' names leave them no room, each row is `stacked`: its names, and then its numbers.
    """
    columns = zip(table.headers, *filter(None, table.rows), strict=True)
    texts = (" ".join(_unbroken(Text.of(cell).text) for cell in cells) for cells in columns)
    letters = [max(map(cell_len, text.split(" "))) for text in texts]
    if not (numbers := letters[table.text_columns :]):
        return 'class="stacked prose"'
    if sum(width + 1 for width in letters[: table.text_columns + 2]) <= _PHONE_LETTERS:
        return 'class="figures"'
    return f'class="stacked figures" style="--letters: {len(numbers) * (max(numbers) + 1)}"'


def _unbroken(text: str) -> str:
    """Keep the two ends of each interval, as in "[1.2, 3.4]", on one line."""
    return re.sub(r", (?=\S+\])", ",\u00a0", text)


def _cell(name: str, text: str, classes: str) -> str:
    return f'<{name} class="{classes.strip()}">{escape(text)}</{name}>'


def _tag(name: str, text: str, classes: str = "") -> str:
    """Return an element that holds the escaped text, or nothing if the text is empty."""
    attribute = f' class="{escape(classes.strip())}"' if classes else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>" if text else ""
