import pytest
from guides import DOCS

from feedsim.cli.reference import PAGES, REGENERATE


@pytest.mark.parametrize("page", PAGES)
def test_the_reference_is_current(page):
    pytest.importorskip("equinox")
    current = (DOCS / "reference" / page).read_text(encoding="utf-8") == PAGES[page]()
    assert current, f"Run: {REGENERATE}"
