"""Headless Chromium and Firefox, at the sizes of a phone, a projector and a laptop."""

import shutil
from contextlib import ExitStack, contextmanager
from functools import cache

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM, FIREFOX = shutil.which("chromium"), shutil.which("firefox-esr")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="there is no `chromium` on PATH")
needs_firefox = pytest.mark.skipif(not FIREFOX, reason="there is no `firefox-esr` on PATH")

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
BROWSERS = {
    "chromium": {"executable_path": CHROMIUM, "args": FLAGS},
    # This channel drives a stock Firefox over WebDriver BiDi, and needs Playwright 1.64.
    # Firefox 153 works, but 140 lacks a command that Playwright sends.
    "firefox": {"executable_path": FIREFOX, "channel": "moz-firefox"},
}
SCREENS = {
    # Firefox takes a phone's size, but emulates neither its touch nor its zoom.
    "phone": {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True},
    "projector": {"viewport": {"width": 1024, "height": 768}},
    "laptop": {"viewport": {"width": 1440, "height": 800}},
}


@contextmanager
def browsers():
    """Yield a function that gives the browser context for a browser's and a screen's names.

    A browser starts when it is first asked for, which takes Firefox seconds. Contexts are shared,
    so close the pages that you open.
    """
    with sync_playwright() as playwright, ExitStack() as running:

        @cache
        def start(browser):
            return running.enter_context(getattr(playwright, browser).launch(**BROWSERS[browser]))

        yield cache(lambda browser, screen: start(browser).new_context(**SCREENS[screen]))


@contextmanager
def chromium():
    with sync_playwright() as playwright, playwright.chromium.launch(**BROWSERS["chromium"]) as b:
        yield b
