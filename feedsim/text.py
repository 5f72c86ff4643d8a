"""The encoding of a file that a user saved."""

from collections.abc import Sequence

from charset_normalizer import from_bytes

# Tables and settings have too little prose to tell a hundred code pages apart.
_NARROW = ["utf_8", "gb18030", "cp1252"]
# Almost any bytes are valid UTF-16, but real text has zero bytes in its digits and line ends.
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# On the library's scale, ids and symbols reach about 2, and UTF-16 taken for UTF-8 scores 4.
_MOST_MESS = 3


def encoding_of(raw: bytes, prefer: Sequence[str] = ("utf_8",)) -> str | None:
    """The first of `prefer` that fits, or else the likeliest. None if this is not text.

    The library ranks readings as prose, and alone would take a √ or → in UTF-8 for cp1252.
    """
    likely = _NARROW + _WIDE if b"\0" in raw else _NARROW
    matches = from_bytes(raw, cp_isolation=likely, threshold=_MOST_MESS)
    fitting = [name for match in matches for name in match.could_be_from_charset]
    return next((name for name in (*prefer, *fitting) if name in fitting), None)
