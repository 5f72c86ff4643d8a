"""report.html, as a stranger with a phone meets it."""

from itertools import islice
from pathlib import Path

import pytest
from browser import SCREENS, browsers, needs_chromium, needs_firefox
from worlds import small

from feedsim.report.blocks import Table, Text
from feedsim.report.page import html
from feedsim.studies.compare import figures

PHONE = 390
SMALLEST_POINTS, DOTS_AN_INCH = 12, 125
POLICIES = {"greedy": {"kind": "greedy"}, "an_explore_pool": {"kind": "greedy", "pool": "explore"}}
STUDIES = {
    "run": ("run w.toml", "Clicks against greedy"),
    "sweep": (
        "sweep w.toml --vary policies.an_explore_pool.pool.share=0.1,0.2,0.4",
        "Clicks against greedy",
    ),
    "abtest": ("abtest w.toml greedy an_explore_pool", "Bias"),
}


@pytest.fixture(scope="module")
def context():
    with browsers() as started:
        yield started


@pytest.mark.parametrize(
    "browser",
    [pytest.param("chromium", marks=needs_chromium), pytest.param("firefox", marks=needs_firefox)],
)
def test_however_long_the_names_the_first_numbers_are_on_every_screen(context, browser):
    headers, numbers = (
        ["Share", "Policy", "Gain", "Level", *"abcdef"],
        ["+1,234 [+987, +1,481]"] * 8,
    )
    tables = [
        Table(headers, [["0.1", name, "+12.5% ±2.0", "97,092", *numbers[:6]]], text_columns=2)
        for name in ("greedy", "a_policy_with_a_long_name", "long_" * 30)
    ]
    tables.append(Table(headers[:4], [["0.1", "greedy", *numbers[:2]]], text_columns=2))
    Path("r.html").write_text(html("x" * 99, [Text("y" * 99), *tables]), encoding="utf-8")
    for screen, settings in SCREENS.items():
        with context(browser, screen).new_page() as page:
            page.goto(Path("r.html").resolve().as_uri())
            width = settings["viewport"]["width"]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            gains = page.locator("td:nth-child(3)").evaluate_all(
                "all => all.map(cell => [cell.getBoundingClientRect().right, "
                "cell.scrollWidth - cell.clientWidth])"
            )
            assert len(gains) == len(tables)
            assert all(right <= width and cut_off <= 1 for right, cut_off in gains), screen


@needs_chromium
@pytest.mark.parametrize("study", STUDIES)
def test_on_a_phone_the_decision_its_column_and_the_charts_can_be_read(
    context, cli, monkeypatch, study
):
    # A comparison's later figures all have one width, and its own tests paint them.
    each_figure, count = figures.each_figure, 3 if study == "run" else 1
    monkeypatch.setattr(figures, "each_figure", lambda results: islice(each_figure(results), count))
    values = {"days": 4, "seeds": 3, "switch_day": 2, "users.initial": 100, "caveat": "Mind this."}
    scenario = small(values | {"lesson": {"question": "Guess!", "notice": "Look."}}, **POLICIES)
    Path("w.toml").write_text(scenario.to_toml())
    command, deciding = STUDIES[study]
    assert "Warning: Mind this." in cli(command, "--jobs", 1, "--out", "o").out
    page = context("chromium", "phone").new_page()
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
    assert study == "abtest" or text.index("Guess!") > text.index("How to read")
    assert all(len(caption) > 40 for caption in page.locator("figcaption").all_inner_texts())
    page.close()
