"""report.html, as a stranger with a phone meets it."""

from itertools import islice
from pathlib import Path

import pytest
from browser import chromium, needs_chromium
from worlds import small

from feedsim.studies.compare import figures

PHONE = 390
SMALLEST_POINTS, DOTS_AN_INCH = 12, 125
POLICIES = {"greedy": {"kind": "greedy"}, "an_explore_pool": {"kind": "greedy", "pool": "explore"}}
STUDIES = {
    "run": ("run w.toml", "Clicks against greedy"),
    "tune": ("tune w.toml --trials 2", "Clicks against greedy"),
    "sweep": (
        "sweep w.toml --vary policies.an_explore_pool.pool.share=0.1,0.2,0.4",
        "Clicks against greedy",
    ),
    "abtest": ("abtest w.toml greedy an_explore_pool", "Bias"),
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@needs_chromium
@pytest.mark.parametrize("study", STUDIES)
def test_on_a_phone_the_decision_its_column_and_the_charts_can_be_read(
    browser, cli, monkeypatch, study
):
    # A comparison's later figures all have one width, and its own tests paint them.
    each_figure, count = figures.each_figure, 3 if study == "run" else 1
    monkeypatch.setattr(figures, "each_figure", lambda results: islice(each_figure(results), count))
    values = {"days": 4, "seeds": 3, "switch_day": 2, "users.initial": 100, "caveat": "Mind this."}
    scenario = small(values | {"lesson": {"question": "Guess!", "notice": "Look."}}, **POLICIES)
    Path("w.toml").write_text(scenario.to_toml())
    command, deciding = STUDIES[study]
    assert "Warning: Mind this." in cli(command, "--jobs", 1, "--out", "o").out
    page = browser.new_page(viewport={"width": PHONE, "height": 800})
    page.goto(Path("o/report.html").resolve().as_uri())

    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert page.locator(".verdict").bounding_box()["y"] < 300
    assert "Mind this." in page.locator(".verdict").inner_text()
    column = page.get_by_role("columnheader", name=deciding).first.bounding_box()
    assert column["x"] + column["width"] <= PHONE
    charts = page.locator("img:visible").evaluate_all(
        "all => all.map(i => [i.width, i.naturalWidth])"
    )
    assert charts[0][0] <= PHONE
    for shown, drawn in charts:
        assert SMALLEST_POINTS / 72 * DOTS_AN_INCH * shown / drawn >= 10  # Pixels.

    text = page.locator("main").inner_text()
    for words in "not a measurement of real people", "One simulated world", "keeps up to":
        assert words in text
    assert study in ("tune", "abtest") or text.index("Guess!") > text.index("How to read")
    assert all(len(caption) > 40 for caption in page.locator("figcaption").all_inner_texts())
