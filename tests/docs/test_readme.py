"""The README's headline figures, held to the code or to the page that gives their method.

Those of the main command are checked in scenarios/test_growth_lessons.py, which runs it anyway.
"""

import re

import pytest
from claims import CLAIMS
from guides import DOCS

from feedsim.scenario.limits import MOST_BYTES


def text_of(path):
    return " ".join(path.read_text(encoding="utf-8").split())


README = text_of(DOCS.parent / "README.md")
HEADLINE = README.partition("## Headline figures")[2].partition("## ")[0]


def test_the_count_of_claims_and_the_memory_limit():
    count = sum(map(len, CLAIMS.values()))
    assert f"all {count} " in HEADLINE and f"All {count} claims" in text_of(DOCS / "validation.md")
    assert f"over {MOST_BYTES / 1e9:.0f} GB is refused" in README


@pytest.mark.parametrize(
    ("in_the_readme", "page", "there"),
    [
        (r"serves ([\d,]+) requests a second", "performance.md", r"items: `thompson`, ([\d,]+)"),
        (r"(\d+) times a textbook", "performance.md", r"items: `thompson`.*?loop \| (\d+)"),
        (r"take (\d+) s and ([\d.]+) GB", "performance.md", r"impressions.*?(\d+) s \| ([\d.]+)"),
        (r"within (\d+%) with Chapelle", "validation.md", r"within (\d+%) of the paper"),
    ],
)
def test_a_figure_that_takes_too_long_to_make_is_that_of_its_page(in_the_readme, page, there):
    assert (
        re.search(in_the_readme, README).groups() == re.search(there, text_of(DOCS / page)).groups()
    )
