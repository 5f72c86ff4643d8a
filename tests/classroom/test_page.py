"""The page's controls and keys, in headless Chromium."""

import gc
import re
import time

import pytest
from browser import needs_chromium
from live_page import ODD_TEXT, PATIENCE_SECONDS, both_sizes, curves, numbers, press, settled
from playwright.sync_api import expect

import feedsim
from feedsim.classroom.tab import Tab
from feedsim.report.wording import number

pytestmark = needs_chromium


@both_sizes
def test_play_rescue_slide_and_download(open_tab, tmp_path):
    page = open_tab()
    page.get_by_label("Speed").select_option(label="Fastest")
    press(page, "Play")
    expect(page.get_by_role("status")).to_contain_text("Choose a policy")
    expect(page.locator("#clock")).to_have_text("Day 3 of 7")

    page.get_by_label("Policy", exact=True).select_option("thompson")
    press(page, "Rescue now")
    expect(page.locator(".card .note")).to_have_text(
        ["not rescued", "from day 0", "rescue on day 3"]
    )
    page.get_by_label("New items a day").first.fill("30")
    press(page, "Play")
    expect(page.get_by_role("status")).to_contain_text("The run is over")
    with page.expect_download() as download:
        press(page, "Download")
    download.value.save_as(path := tmp_path / download.value.suggested_filename)

    scenario = feedsim.load(path)
    assert [dict(change) for change in scenario.changes] == [
        {"day": 3, "key": "items.per_day", "value": 30}
    ]
    results = feedsim.run(scenario, jobs=1)
    runs = [results.daily.filter(policy=name) for name in ("greedy", ODD_TEXT, "thompson")]
    assert curves(page) == [run["clicks"].to_list() for run in runs]
    assert numbers(page) == [
        [
            number(run["clicks"][-1]),
            *(number(run[m][-1], "share") for m in ("ctr", "starved_share")),
        ]
        for run in runs
    ]
    page.get_by_label("Period").select_option(label="All days so far")
    assert [card[0] for card in numbers(page)] == [number(run["clicks"].sum()) for run in runs]


def test_the_page_fits_a_projector_and_text_stays_text(open_tab):
    page = open_tab()
    for place in "h1", ".question", ".card:last-child h2":
        expect(page.locator(place)).to_contain_text(ODD_TEXT)
    expect(page.get_by_text("The answer.")).to_be_hidden()
    expect(page.locator(".effect")).to_have_text(["live", "restarts"])
    expect(page.locator(".chart canvas:visible").first).to_be_visible()
    for part in page.locator(".chart, .card, button:visible, input, select").all():
        expect(part).to_be_in_viewport(ratio=0.99)
    assert all(chart.bounding_box()["height"] > 130 for chart in page.locator(".chart").all())


def test_it_works_by_keyboard(open_tab):
    page = open_tab()
    keys, clock = page.keyboard, page.locator("#clock")

    def tab_to(selector):
        for _ in range(30):
            keys.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    keys.press("s")
    keys.press("r")
    expect(page.locator(".card .note").last).to_have_text("rescue on day 1")
    keys.press("t")
    expect(page.locator(".caption").first).to_contain_text("Never shown")
    tab_to("#slider-1")
    keys.press("ArrowLeft")
    expect(clock).to_have_text("Day 0 of 7")
    expect(page.locator("output").last).to_have_text("4")

    keys.press("p")
    expect(clock).not_to_have_text("Day 0 of 7")
    tab_to("#reset")
    keys.press("Enter")
    expect(settled(page).locator("#play")).to_have_text("Play")
    expect(clock).to_have_text("Day 0 of 7")

    tab_to("#pick")
    keys.press("Enter")
    tab_to("a[href$=levers]")
    keys.press("Enter")
    expect(clock).to_have_text("Pull 0 of 1,000")


def test_two_tabs_have_their_own_worlds_and_a_closed_one_is_freed(open_tab):
    def wait_for_tabs(count):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            gc.collect()
            tabs = sum(type(o) is Tab and o.entry.title == ODD_TEXT for o in gc.get_objects())
            if tabs == count:
                return
            assert time.monotonic() < deadline, f"{tabs} tabs are alive, not {count}"
            time.sleep(0.5)

    first, second = open_tab(), open_tab()
    press(first, "Step")
    shown = numbers(first)
    expect(second.locator("#clock")).to_have_text("Day 0 of 7")
    press(second, "Step")
    assert numbers(second) == shown
    second.get_by_label("Seed").fill("5")
    second.get_by_label("Seed").press("Enter")
    press(second, "Step")
    assert numbers(second) != shown == numbers(first)

    wait_for_tabs(2)
    second.close()
    wait_for_tabs(1)
    press(first, "Step")
    expect(first.locator("#clock")).to_have_text("Day 2 of 7")


def test_the_class_pulls_levers_and_posteriors_narrow(open_tab):
    def width_of_first_posterior():
        return settled(page).evaluate(
            """() => {
                const wall = Bokeh.documents[0].get_model_by_name("wall")
                const y = [...wall.renderers[1].data_source.get_column("y")[0]]
                const half = (Math.min(...y) + Math.max(...y)) / 2
                return y.filter((height) => height > half).length
            }"""
        )

    page = open_tab("?scenario=levers")
    page.locator(".lever").first.click()
    expect(page.get_by_role("status")).to_contain_text("Machine A")
    wide = width_of_first_posterior()
    page.get_by_label("Pulls a press").select_option("50")
    page.keyboard.press("1")
    page.keyboard.press("2")
    expect(page.locator("#clock")).to_have_text("Pull 101 of 1,000")
    assert width_of_first_posterior() < wide / 2
    expect(page.locator(".record").first).to_have_text(re.compile(r"won \d+ of 51"))

    expect(page.locator(".rate")).to_have_text(["pays ?"] * 5)
    page.get_by_label("Show the truth").check()
    rates = [f"pays {rate:.0%}" for rate in feedsim.load("slot_machines").items.ctr]
    assert sorted(settled(page).locator(".rate").all_inner_texts()) == sorted(rates)

    page.get_by_label("Speed").select_option(label="Slow")
    page.get_by_label("Pulls a press").select_option("1")
    press(page, "Play")
    expect(page.locator(".record").nth(1)).not_to_have_text(re.compile(r"of 50$"))
    press(page, "Pause")
    expect(settled(page).locator("#play")).to_have_text("Play")
