import pytest
from browser import chromium
from live_page import PATIENCE_SECONDS, PROJECTOR, serving, settled
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def url():
    with serving() as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE_SECONDS)
    with chromium() as started:
        yield started


@pytest.fixture
def screen():
    return PROJECTOR


@pytest.fixture
def open_tab(browser, url, screen):
    """Opens tabs, and afterwards checks that none logged an error or asked another host."""
    context = browser.new_context(**screen)
    context.set_default_timeout(1000 * PATIENCE_SECONDS)
    requested, errors = [], []
    context.on("request", lambda request: requested.append(request.url))
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("console", lambda line: line.type in ("error", "warning") and errors.append(line))

    def open_tab(query=""):
        page = context.new_page()
        page.on("websocket", lambda socket: requested.append(socket.url))
        page.goto(query if query.startswith(url) else url + query)
        return settled(page)

    yield open_tab
    context.close()
    assert not errors
    own = url, url.replace("http", "ws"), f"blob:{url}", "data:"
    assert requested and [address for address in requested if not address.startswith(own)] == []
