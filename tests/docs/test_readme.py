"""The README's headline figures, held to the code or to the page that gives their method."""

import re

import pytest
import spiral_robustness as spiral
from claims import CLAIMS
from guides import DOCS

from feedsim.scenario.limits import MOST_BYTES


def text_of(path):
    return " ".join(path.read_text(encoding="utf-8").split())


README = text_of(DOCS.parent / "README.md")
HEADLINE = README.partition("## Headline figures")[2].partition("## ")[0]


def rounded(gap):
    size, reach = map(float, re.findall(r"-?[\d.]+", gap))
    return f"{size:.0f}% ± {reach:.0f}"


def test_the_spirals_losses():
    assert "loses a third of its creators and a fifth of its CTR in six weeks" in HEADLINE
    results = spiral.run({"seeds": 12, "days": 43}, "always_explored")
    for metric, share in ("active_creators", 1 / 3), ("ctr", 1 / 5):
        gap = spiral.gap(results, "greedy", "always_explored", metric, range(35, 42))
        assert float(gap.partition("%")[0]) / 100 == pytest.approx(-share, abs=0.03)


def test_the_best_remedys_gains():
    results = spiral.run({"seeds": 24}, "ucb", "freshness")
    tuned = spiral.run({"seeds": 24} | spiral.TUNED_BASELINE, "ucb")
    gaps = [
        spiral.gap(found, "ucb", other, "clicks", range(42, 84))
        for found, other in ((results, "greedy"), (tuned, "greedy"), (results, "freshness"))
    ]
    assert re.findall(r"\d+% ± \d+", HEADLINE) == [rounded(gap) for gap in gaps]
    page = text_of(DOCS / "death-spiral.md")
    assert [gap for gap in gaps if gap.removeprefix("+") not in page] == []


def test_the_count_of_claims_and_the_memory_limit():
    count = sum(map(len, CLAIMS.values()))
    assert f"all {count} " in HEADLINE and f"All {count} claims" in text_of(DOCS / "validation.md")
    assert f"over {MOST_BYTES / 1e9:.0f} GB is refused" in README


@pytest.mark.parametrize(
    ("in_the_readme", "page", "there"),
    [
        (r"serves ([\d,]+) requests a second", "performance.md", r"items: `thompson` \| ([\d,]+)"),
        (r"(\d+) times a textbook", "performance.md", r"items: `thompson`.*?(\d+)×"),
        (r"take (\d+) s and ([\d.]+) GB", "performance.md", r"impressions.*?(\d+) s \| ([\d.]+)"),
        (r"within (\d+%) with Chapelle", "validation.md", r"within (\d+%) of the paper"),
    ],
)
def test_a_figure_that_takes_too_long_to_make_is_that_of_its_page(in_the_readme, page, there):
    assert (
        re.search(in_the_readme, README).groups() == re.search(there, text_of(DOCS / page)).groups()
    )
