"""What fits where, on a projector and on a phone. In headless Chromium."""

import pytest
from browser import needs_chromium
from live_page import PHONE, both_sizes, press, settled
from playwright.sync_api import expect

pytestmark = needs_chromium

THUMB_PIXELS = 44
CONTROLS = "button, select, summary, input:not([type=checkbox]), label:has([type=checkbox])"


@pytest.mark.parametrize("screen", [PHONE], ids=["phone"])
@pytest.mark.parametrize("query", ["#day=2", "?scenario=levers#pulls=A9", "?scenario=spiral#day=2"])
def test_a_phone_has_the_question_first_and_controls_for_a_thumb(open_tab, query):
    page = open_tab(query)
    assert page.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [390, 390]
    for part in ".question", "#play", "#undo":
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    question = page.locator(".question").bounding_box()["y"]
    parts = page.locator(":is(.chart, .card, .lever, .node, .slider):visible").all()
    for box in (part.bounding_box() for part in parts):
        assert box["y"] > question and box["x"] >= 0 and box["x"] + box["width"] <= 390
    for control in page.locator(f":is({CONTROLS}):visible").all():
        box = control.bounding_box()
        assert min(box["width"], box["height"]) >= THUMB_PIXELS, control.inner_text()


@pytest.mark.parametrize("screen", [PHONE], ids=["phone"])
def test_a_phone_shows_the_wall_of_the_card_that_is_tapped(open_tab):
    page = open_tab()
    page.locator(".card dl").last.tap()
    span = """() => {
        const {start, end} = Bokeh.documents[0].get_model_by_name("wall").x_range
        return [start, end]
    }"""
    last = page.locator(".card").count()
    assert settled(page).evaluate(span) == [last - 1, last]


@both_sizes
def test_the_loop_shows_the_damage_and_where_a_rescue_cuts_in(open_tab, screen):
    page = open_tab("?scenario=spiral#day=5")
    nodes = page.locator(".node")
    titles = ["Exposure", "Data", "Rank", "Creators", "Supply", "Users"]
    expect(nodes.locator("h3")).to_have_text(titles)
    expect(nodes.first).to_have_attribute("data-tone", "broken")
    page.get_by_label("Policy", exact=True).select_option("pool")
    expect(page.locator("#description")).to_contain_text("keeps up to 10% of slots")
    press(page, "Rescue now")
    expect(nodes.first).to_contain_text("the rescue cuts in")
    expect(page.locator(".hub")).to_contain_text("pool against healthy")

    for node in nodes.all():
        assert node.evaluate("n => n.scrollWidth <= n.clientWidth")
        if screen is not PHONE:
            expect(node).to_be_in_viewport(ratio=0.99)
            # A twentieth of the screen's height can be read from the back of a room.
            assert node.locator(".gap").bounding_box()["height"] >= 720 / 20

    page.get_by_label("Creators react").uncheck()
    assert "sliders=0:0@5" in settled(page).url
    press(page, "Items")
    expect(page.locator(".for-items canvas").first).to_be_visible()
    expect(nodes.first).to_be_hidden()
