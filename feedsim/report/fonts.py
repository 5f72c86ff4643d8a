"""The fonts of figures, and what a figure writes in place of a character that they lack.

Systems have emoji only as colour pictures, which Matplotlib cannot draw. So a rocket is written as
"[rocket]", by its Unicode name. A letter, whose name would tell a reader little, gets its code.
"""

import functools
import re
import unicodedata
from contextlib import suppress

from matplotlib import font_manager
from rich.cells import cell_len

from feedsim.report.wording import legible

_CJK_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "PingFang SC",
    "Hiragino Sans GB", "Heiti SC", "Heiti TC", "Microsoft YaHei", "SimHei", "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei", "Droid Sans Fallback", "Arial Unicode MS",
)  # fmt: skip
_INVISIBLE = re.compile("[\u200d\ufe00-\ufe0f\U000e0020-\U000e007f]")
"""The joiners, selectors and tags that only say how the emoji around them are to be drawn."""
_FLAG = re.compile("[\U0001f1e6-\U0001f1ff]{2}")


def families() -> list[str]:
    """Return the names of the fonts to draw with, in order of preference."""
    return ["DejaVu Sans", *filter(None, [cjk_font()])]


def drawable(text: str) -> str:
    """Return a user's text with no control character, and none that would be drawn as a box."""
    text = legible(text)
    if text.isascii():
        return text
    text = _FLAG.sub(_flag_name, _INVISIBLE.sub("", text))
    names = tuple(families())
    return "".join(c if c.isspace() or _has_glyph(c, names) else _spelled(c) for c in text)


def advice(text: str) -> str | None:
    """Return advice for the user if installing a font would let figures show this text."""
    if any(c.isalpha() and cell_len(c) == 2 for c in set(text)) and not cjk_font():
        return (
            "No font here has Chinese characters, so figures give their codes. Install Noto "
            "Sans CJK (Debian and Ubuntu: apt install fonts-noto-cjk), then run `feedsim report` "
            "on the results folder."
        )
    return None


@functools.cache
def cjk_font() -> str | None:
    """Return the name of an installed font that has Chinese characters, if there is one."""
    manager = font_manager.fontManager

    def known_font() -> str | None:
        names = {font.name for font in manager.ttflist}
        return next((name for name in _CJK_FONTS if name in names), None)

    if not known_font():
        # Matplotlib lists the fonts once, and would never see one installed on our advice.
        for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
            with suppress(OSError, RuntimeError):
                manager.addfont(path)
    return known_font()


@functools.cache
def _has_glyph(character: str, names: tuple[str, ...]) -> bool:
    """Return whether one of these fonts has a character, both in plain and in bold type."""

    def is_in(name: str, weight: str) -> bool:
        path = font_manager.findfont(font_manager.FontProperties(family=[name], weight=weight))
        return bool(font_manager.get_font(path).get_char_index(ord(character)))

    return any(is_in(name, "normal") and is_in(name, "bold") for name in names)


def _spelled(character: str) -> str:
    is_symbol = unicodedata.category(character).startswith("S")
    name = unicodedata.name(character, "").lower() if is_symbol else ""
    return f"[{name or f'U+{ord(character):04X}'}]"


def _flag_name(flag: re.Match[str]) -> str:
    """Return a flag as "[FR]". It is a pair of symbols that stand for the letters A to Z."""
    return f"[{''.join(unicodedata.name(symbol)[-1] for symbol in flag[0])}]"
