"""Nothing is lost: the address, Undo, and the slips of a hand on the keys. In headless Chromium."""

import pytest
from browser import needs_chromium
from live_page import PHONE, both_sizes, curves, numbers, press, settled
from playwright.sync_api import expect

pytestmark = needs_chromium


def shown(page):
    settled(page)
    texts = page.locator("#clock, .card h2, .card .note, output, .record").all_inner_texts()
    switches = [page.locator("#truth").is_checked(), page.get_by_label("Seed").input_value()]
    return texts, switches, numbers(page), curves(page)


def enter_seed(page, seed):
    page.get_by_label("Seed").fill(seed)
    page.get_by_label("Seed").press("Enter")


def teach(page):
    """A lesson with a seed, both kinds of slider and a rescue, played to the end."""
    enter_seed(page, "5")
    page.get_by_label("Slots").fill("3")
    press(page, "Step")
    page.get_by_label("New items a day").fill("30")
    press(page, "Step")
    page.get_by_label("Policy", exact=True).select_option("thompson")
    press(page, "Rescue now")
    page.get_by_label("Show the truth").uncheck()
    page.get_by_label("Speed").select_option(label="Fastest")
    press(page, "Play")
    expect(page.get_by_role("status")).to_contain_text("The run is over")
    return shown(page)


@both_sizes
def test_reload_a_link_and_back_from_another_scenario_restore_the_lesson(open_tab):
    lesson = teach(page := open_tab())
    assert "rescue on day 2" in lesson[0]
    page.reload()
    assert shown(page) == lesson == shown(open_tab(page.url))

    page.locator("#pick").click()
    page.get_by_role("link", name="Levers").click()
    expect(page.locator("#clock")).to_have_text("Pull 0 of 1,000")
    page.go_back()
    expect(page.locator("#clock")).to_have_text("Day 7 of 7")
    assert shown(page) == lesson


@both_sizes
def test_whatever_restarts_the_lesson_can_be_undone(open_tab):
    page = open_tab()
    expect(page.locator("#undo")).to_be_disabled()
    lesson = teach(page)
    for restart in (
        lambda: press(page, "Reset"),
        lambda: enter_seed(page, "6"),
        lambda: [page.get_by_label("Slots").fill(slots) for slots in "45"],
        lambda: press(page, "Restart with the original values"),
    ):
        restart()
        expect(page.get_by_role("status")).to_contain_text("Undo returns to day 7")
        press(page, "Undo")
        assert shown(page) == lesson

    press(page, "Close thompson")
    closed = shown(page)
    page.go_back()
    expect(page.locator(".card")).to_have_count(3)
    assert shown(page) == lesson != closed
    press(page, "Redo: day 7")
    expect(page.locator(".card")).to_have_count(2)
    assert shown(page) == closed


def test_a_variant_keeps_the_seed_and_can_be_undone(open_tab):
    lesson = shown(page := open_tab("?scenario=spiral#seed=5&day=2"))
    page.get_by_label("Kind").select_option("that")
    expect(page.locator("#clock")).to_have_text("Day 0 of 7")
    expect(page.get_by_label("Seed")).to_have_value("5")
    press(page, "Undo")
    expect(page.locator("#clock")).to_have_text("Day 2 of 9")
    assert shown(page) == lesson


def test_a_double_click_closes_one_world(open_tab):
    page = open_tab("#worlds=0,1r1,1r2,1r4,2")
    page.locator(".close").nth(2).dblclick()
    expect(settled(page).locator(".card")).to_have_count(4)


@pytest.mark.parametrize("screen", [PHONE], ids=["phone"])
def test_a_finger_that_scrolls_from_a_slider_does_not_move_it(open_tab):
    lesson = shown(page := open_tab("#day=2"))
    slider, finger = page.get_by_label("Slots"), page.context.new_cdp_session(page)
    slider.evaluate("slider => slider.scrollIntoView({block: 'center'})")
    box, top = slider.bounding_box(), page.evaluate("scrollY")
    for step, kind in enumerate(["touchStart", *["touchMove"] * 10, "touchEnd"]):
        at = [{"x": box["x"] + 10, "y": box["y"] + 20 + 15 * step}] * (kind != "touchEnd")
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": at})
    page.wait_for_function("top => scrollY < top", arg=top)
    expect(slider).to_have_value("5")
    assert shown(page) == lesson
    slider.tap(position={"x": 10, "y": 20})
    expect(page.locator("#clock")).to_have_text("Day 0 of 7")


def test_a_live_slider_after_the_last_day_keeps_the_run(open_tab):
    _, _, *before = teach(page := open_tab())
    page.get_by_label("New items a day").fill("5")
    expect(page.get_by_role("status")).to_contain_text("waits for Reset")
    assert [numbers(page), curves(page)] == before
    press(page, "Reset")
    expect(settled(page).locator("output").first).to_have_text("5")


@both_sizes
def test_a_bad_seed_or_link_is_named_and_the_lesson_stays(open_tab):
    page = open_tab("#seed=3&day=2")
    lesson = shown(page)
    for bad in "-1", "1.5", "", "1e3", "9" * 10:
        enter_seed(page, bad)
        expect(page.get_by_role("status")).to_contain_text("This is still seed 3")
        assert shown(page) == lesson
    page.evaluate("location.hash = 'day=8'")
    expect(page.get_by_role("status")).to_contain_text("The run has only 7 days")
    assert shown(page) == lesson and page.url.endswith("#day=8")
    press(page, "Reset")
    press(page, "Undo")
    assert shown(page) == lesson


def test_space_plays_and_letters_work_wherever_the_focus_is(open_tab):
    page = open_tab()
    keys, clock = page.keyboard, page.locator("#clock")
    press(page, "Reset")
    keys.press("s")
    expect(clock).to_have_text("Day 1 of 7")
    keys.press("Space")
    expect(clock).to_have_text("Day 3 of 7")

    page.get_by_label("Policy", exact=True).select_option("thompson")
    for focused in "#policy", "#seed":
        page.locator(focused).focus()
        truth = settled(page).locator("#truth").is_checked()
        keys.press("t")
        assert settled(page).locator("#truth").is_checked() != truth
    page.locator("#policy").focus()
    keys.press("r")
    expect(page.locator(".card .note").last).to_have_text("rescue on day 3")
    page.locator("#seed").focus()
    keys.press("p")
    expect(clock).to_have_text("Day 7 of 7")


@both_sizes
def test_a_game_is_kept_and_ends_with_a_winner_in_full_colour(open_tab):
    page = open_tab("?scenario=levers#pulls=A900B98&truth=1")
    page.locator(".lever").nth(2).click()
    page.keyboard.press("4")
    expect(page.locator(".card.winner").first).to_contain_text("winner")
    expect(page.get_by_role("status")).to_contain_text(
        page.locator(".winner h2").first.inner_text()
    )
    for lever in page.locator(".lever").all():
        expect(lever).to_have_css("opacity", "1")
    expect(page.locator(".lever.best")).to_contain_text("pays 60%")
    game = shown(page)
    page.reload()
    assert shown(page) == game

    enter_seed(page, "7")
    page.keyboard.type("12")
    page.locator(".lever").first.click()
    expect(page.locator("#clock")).to_have_text("Pull 3 of 1,000")
    expect(page.get_by_label("Seed")).to_have_value("7")
    expect(page.locator(".rate")).to_have_text(["pays ?"] * 5)
    press(page, "Undo")
    assert shown(page) == game
