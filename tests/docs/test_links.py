"""Every relative link in the manual leads somewhere, and every benchmark that it names exists."""

import re
from collections import Counter
from urllib.parse import unquote

import pytest
from guides import DOCS

ROOT = DOCS.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: p.relative_to(ROOT).as_posix())


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them, with a number after a heading that is repeated."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    slugs = Counter(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and not (target.is_file() and anchor in anchors(target))):
            broken.append(link)
    return broken


@each_page
def test_its_links_lead_somewhere(page):
    assert broken_links(page) == []


@each_page
def test_the_benchmarks_that_it_names_exist(page):
    named = re.findall(r"benchmarks/[\w/]+\.py", page.read_text(encoding="utf-8"))
    assert [name for name in named if not (ROOT / name).is_file()] == []


@each_page
def test_its_tables_keep_a_row_to_a_line(page):
    assert re.findall(r"(?m)^.*[^|\-\s].*\|---.*$", prose(page)) == []


def test_a_broken_link_is_noticed(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# `[A.b]`, c\n[1](#ab-c) [2](a.md#ab-c) [3](https://example.org) `x[0](y)`\n"
        "```\n# code\n```\n[4](#code) [5](b.md)"
    )
    assert broken_links(page) == ["#code", "b.md"]
