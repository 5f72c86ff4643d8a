"""Reading the examples in the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def blocks(guide, language):
    text = (DOCS / "guides" / guide).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def write_files(guide):
    """Its Python and TOML blocks, each added to the file that its first line names."""
    for block in blocks(guide, "python") + blocks(guide, "toml"):
        if block.startswith("# "):
            with Path(block.splitlines()[0].split()[-1]).open("a", encoding="utf-8") as file:
                file.write(block)
