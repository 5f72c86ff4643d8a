"""The page in headless Chromium and Firefox: its controls and keys, its history, and its layout.

These tests are in one module so that they share one server and each browser.
"""

import gc
import itertools
import re

import pytest
from browser import SCREENS, browsers, needs_chromium, needs_firefox
from live_page import ODD_TEXT, PATIENCE_SECONDS, serving
from playwright.sync_api import expect

import feedsim
from feedsim.classroom.server import Tab
from feedsim.report.wording import number

pytestmark = needs_chromium

both_browsers = pytest.mark.parametrize(
    "browser", ["chromium", pytest.param("firefox", marks=needs_firefox)]
)
on_a_phone = pytest.mark.parametrize("screen", ["phone"])
THUMB_PIXELS = 44
CONTROLS = "button, select, summary, input:not([type=checkbox]), label:has([type=checkbox])"
PANELS = "h1, .pace, .bar select, figure, .card, .slider, .heading, .node, .column, .views, .key"
TAUGHT = "#seed=5&day=7&worlds=0,2,1r2&sliders=1:3,0:30@1&truth=0"
"""The address of the lesson that `teach` clicks through."""


@pytest.fixture(scope="module")
def url():
    gc.freeze()  # Bokeh collects garbage after each tab, which need not scan other tests' objects.
    with serving() as address:
        yield address


@pytest.fixture(scope="module")
def contexts():
    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    with browsers() as context_for:
        yield context_for


@pytest.fixture
def browser():
    return "chromium"


@pytest.fixture
def screen():
    return "projector"


@pytest.fixture
def open_tab(contexts, url, browser, screen):
    """Open tabs, and afterwards check that none logged an error or asked another host."""
    context, requested, errors = contexts(browser, screen), [], []

    def open_tab(query=""):
        page = context.new_page()
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        page.on("request", lambda request: requested.append(request.url))
        page.on("websocket", lambda socket: requested.append(socket.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: line.type in ("error", "warning") and errors.append(line))
        page.goto(query if query.startswith(url) else url + query)
        return settled(page)

    yield open_tab
    for page in context.pages:
        page.close()
    assert not errors
    local = url, url.replace("http", "ws"), f"blob:{url}", "data:"
    assert requested and [address for address in requested if not address.startswith(local)] == []


def settled(page):
    """Wait until the page has its answers to all commands, and return it."""
    page.wait_for_function("document.body?.dataset.busy === 'false'")
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def numbers(page):
    """Return the numbers on each card, as text."""
    texts = "cards => cards.map(card => [...card.querySelectorAll('dd')].map(dd => dd.innerText))"
    return settled(page).locator(".card").evaluate_all(texts)


def curves(page):
    """Return the first chart's lines as the browser holds them, in the order of the worlds."""
    return settled(page).evaluate(
        """() => Bokeh.documents[0].get_model_by_name("curves_0").renderers.at(-1)
            .data_source.get_column("y").map((line) => [...line])"""
    )


def boxes(page, selector):
    """Return the position, size and text of each visible element that matches."""
    spills = "e.scrollWidth > e.clientWidth + 2"
    box = f"e => ({{...e.getBoundingClientRect().toJSON(), text: e.innerText, spills: {spills}}})"
    found = page.locator(f":is({selector}):visible").evaluate_all(f"all => all.map({box})")
    assert found
    return found


def shown(page):
    """Return all that the page shows of a lesson, for comparing two pages."""
    settled(page)
    texts = page.locator("#clock, .card h2, .card .note, output, .record").all_inner_texts()
    switches = [page.locator("#truth").is_checked(), page.get_by_label("Seed").input_value()]
    return texts, switches, numbers(page), curves(page)


def enter_seed(page, seed):
    page.get_by_label("Seed").fill(seed)
    page.get_by_label("Seed").press("Enter")


def teach(page):
    """Play a lesson with a seed, both kinds of slider and a rescue, and return what it shows."""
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
    clicks = [run["clicks"].to_list() for run in runs]
    assert curves(page) == [*clicks[:2], clicks[2][2:]]
    assert numbers(page) == [
        [
            number(run["clicks"].mean()),
            *(number(run[m].mean(), "share") for m in ("ctr", "starved_share")),
        ]
        for run in runs
    ]
    page.get_by_label("Period").select_option(label="All days so far")
    assert [card[0] for card in numbers(page)] == [number(run["clicks"].sum()) for run in runs]


def test_text_stays_text(open_tab):
    page = open_tab()
    for place in "h1", ".question", ".card:last-child h2":
        expect(page.locator(place)).to_contain_text(ODD_TEXT)
    expect(page.get_by_text("The answer.")).to_be_hidden()
    expect(page.locator(".effect")).to_have_text(["live", "restarts"])


@both_browsers
def test_no_panels_overlap_at_any_size(open_tab):
    page = open_tab("?scenario=spiral#day=9&worlds=0,1,2,3r2,3r4&tried=1,2,3,4,5,6,7,8")
    for view, (screen, options) in itertools.product(["Loop", "Rescue day"], SCREENS.items()):
        press(page, view)
        page.set_viewport_size(size := options["viewport"])
        found = boxes(settled(page), PANELS)
        for one, other in itertools.combinations(found, 2):
            across = min(one["right"], other["right"]) - max(one["left"], other["left"])
            down = min(one["bottom"], other["bottom"]) - max(one["top"], other["top"])
            assert min(across, down) < 1, (screen, one["text"], other["text"])
        for box in found:
            assert box["right"] <= size["width"] and not box["spills"], (screen, box["text"])
            assert screen == "phone" or box["bottom"] <= size["height"], (screen, box["text"])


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


def test_two_tabs_have_their_own_worlds_and_a_closed_one_is_freed(open_tab, wait_for):
    def live_tabs():
        gc.collect()
        return sum(type(o) is Tab and o.entry.title == ODD_TEXT for o in gc.get_objects())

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

    wait_for(lambda: live_tabs() == 2)
    second.close()
    wait_for(lambda: live_tabs() == 1)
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


def test_whatever_restarts_the_lesson_can_be_undone(open_tab):
    page = open_tab(TAUGHT)
    expect(page.locator("#undo")).to_be_disabled()
    lesson = shown(page)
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

    expect(page.get_by_role("status")).to_contain_text("Undid the restart. The run is over")
    page.keyboard.press("u")
    expect(page.locator("#undo")).to_be_disabled()
    assert shown(page) == lesson


@both_browsers
def test_undo_and_redo_outlast_a_reload_in_play_and_leave_the_truth_hidden(open_tab):
    page = open_tab("#day=3")
    press(page, "Rescue now")
    page.get_by_label("Show the truth").uncheck()
    page.get_by_label("Speed").select_option(label="Slow")
    press(page, "Play")
    expect(page.locator("#clock")).not_to_have_text("Day 3 of 7")
    page.reload()
    played = shown(page)
    assert "Day 3 of 7" not in played[0]
    press(page, "Undo")
    expect(settled(page).locator(".card")).to_have_count(2)
    expect(page.locator("#truth")).not_to_be_checked()
    press(page, "Redo")
    assert shown(page) == played


def test_a_variant_keeps_the_seed_and_the_truth_hidden_and_can_be_undone(open_tab):
    lesson = shown(page := open_tab("?scenario=spiral#seed=5&day=2&truth=0"))
    page.get_by_label("Kind").select_option("that")
    expect(page.locator("#clock")).to_have_text("Day 0 of 7")
    expect(page.get_by_label("Seed")).to_have_value("5")
    expect(page.locator("#truth")).not_to_be_checked()
    press(page, "Undo")
    expect(page.locator("#clock")).to_have_text("Day 2 of 9")
    assert shown(page) == lesson
    expect(page.locator("#undo")).to_be_disabled()


def test_a_double_click_closes_one_world(open_tab):
    page = open_tab("#worlds=0,1r1,1r2,1r4,2")
    assert not any(name["spills"] for name in boxes(page, ".watch"))
    page.locator(".close").nth(2).dblclick()
    expect(settled(page).locator(".card")).to_have_count(4)


@on_a_phone
def test_a_finger_that_scrolls_from_a_slider_does_not_move_it(open_tab):
    lesson = shown(page := open_tab("#day=2"))
    slider, finger = page.get_by_label("Slots"), page.context.new_cdp_session(page)
    slider.evaluate("slider => slider.scrollIntoView({block: 'center'})")
    box, top = slider.bounding_box(), page.evaluate("scrollY")
    for step, kind in enumerate(["touchStart", *["touchMove"] * 10, "touchEnd"]):
        at = [] if kind == "touchEnd" else [{"x": box["x"] + 10, "y": box["y"] + 20 + 15 * step}]
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": at})
    page.wait_for_function("top => scrollY < top", arg=top)
    expect(slider).to_have_value("5")
    assert shown(page) == lesson
    slider.tap(position={"x": 10, "y": 20})
    expect(page.locator("#clock")).to_have_text("Day 0 of 7")


def test_a_live_slider_after_the_last_day_keeps_the_run(open_tab):
    _, _, *before = shown(page := open_tab(TAUGHT))
    page.get_by_label("New items a day").fill("5")
    expect(page.get_by_role("status")).to_contain_text("waits for Reset")
    assert [numbers(page), curves(page)] == before
    press(page, "Reset")
    expect(settled(page).locator("output").first).to_have_text("5")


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


def test_keys_are_shortcuts_except_while_one_types(open_tab):
    page = open_tab()
    keys, clock = page.keyboard, page.locator("#clock")
    press(page, "Reset")
    keys.press("s")
    expect(clock).to_have_text("Day 1 of 7")
    keys.press("Space")
    expect(clock).to_have_text("Day 3 of 7")

    lesson = shown(page)
    for field in "#policy", "#seed":
        page.locator(field).focus()
        keys.type("trsup ")
    keys.press("Escape")
    assert shown(page) == lesson

    page.locator("#policy").dispatch_event("pointerdown")
    page.locator("#policy").focus()
    page.locator("#policy").select_option("thompson")
    keys.press("r")
    expect(page.locator(".card .note").last).to_have_text("rescue on day 3")


def test_a_game_is_kept_and_its_pulls_can_be_undone(open_tab):
    page = open_tab("?scenario=levers#pulls=A900B98&truth=1")
    page.locator(".lever").nth(2).click()
    page.keyboard.press("4")
    expect(page.locator(".card.winner").first).to_contain_text("★")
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
    for pull in "2", "1", "0", "1,000":
        press(page, "Undo")
        expect(page.locator("#clock")).to_have_text(f"Pull {pull} of 1,000")


@on_a_phone
@pytest.mark.parametrize("query", ["#day=2", "?scenario=levers#pulls=A9", "?scenario=spiral#day=2"])
def test_a_phone_has_the_question_first_and_controls_for_a_thumb(open_tab, query):
    page = open_tab(query)
    assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [390, 390]
    for part in ".question", "#play", "#undo":
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    question = page.locator(".question").bounding_box()["y"]
    for box in boxes(page, ".chart, .card, .lever, .node, .slider"):
        assert box["y"] > question and box["x"] >= 0 and box["x"] + box["width"] <= 390
    for box in boxes(page, CONTROLS):
        assert min(box["width"], box["height"]) >= THUMB_PIXELS, box["text"]


@on_a_phone
def test_a_phone_shows_the_wall_of_the_card_that_is_tapped(open_tab):
    page = open_tab()
    page.locator(".card dl").last.tap()
    span = """() => {
        const {start, end} = Bokeh.documents[0].get_model_by_name("wall").x_range
        return [start, end]
    }"""
    last = page.locator(".card").count()
    assert settled(page).evaluate(span) == [last - 1, last]


def test_the_loop_shows_the_damage_a_rescue_and_the_cut(open_tab):
    page = open_tab("?scenario=spiral#day=8")
    nodes = page.locator(".node")
    expect(nodes.locator("h3")).to_contain_text(["Exposure", "Sign-ups", "New creators"])
    page.get_by_label("Policy", exact=True).select_option("pool")
    expect(page.locator("#description")).to_contain_text("keeps up to 10% of slots")
    press(page, "Rescue now")
    expect(nodes.first).to_contain_text("rescue cuts in")
    starved, fed = (
        page.locator(f".arrow[data-source={source}] polygon").first.bounding_box()["height"]
        for source in ("exposure", "creators")
    )
    assert starved < fed

    page.get_by_label("Arrivals follow the feed").uncheck()
    expect(page.locator(".arrow.is-cut")).to_have_count(2)
    assert "sliders=1:0@8" in settled(page).url
    page.get_by_label("Day", exact=True).fill("2")
    expect(page.locator("#cliff .column.current")).to_contain_text("%")
    expect(nodes.first).to_be_hidden()
