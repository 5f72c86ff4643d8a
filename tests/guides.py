"""Reading the examples in the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
EXAMPLES = DOCS / "examples"
_FURTHER = {
    "plugins.md": ["my_gate.py", "my_parts.py", "mine.toml"],
    "own-world.md": ["trend.py", "bait.toml"],
}
"""The examples that build on a guide's own."""


def blocks(guide, language):
    text = (DOCS / "guides" / guide).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def write_files(guide, *, further=True):
    """Its Python and TOML blocks, each added to the file that its first line names."""
    for block in blocks(guide, "python") + blocks(guide, "toml"):
        if block.startswith("# "):
            _add(block.splitlines()[0].split()[-1], block)
    for name in _FURTHER.get(guide, ()) if further else ():
        _add(name, (EXAMPLES / name).read_text(encoding="utf-8"))


def _add(name, text):
    with Path(name).open("a", encoding="utf-8") as file:
        file.write(text)
