"""Reading the examples in the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def blocks(guide, language):
    text = (DOCS / "guides" / guide).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
