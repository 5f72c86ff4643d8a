import pytest

from feedsim.report import style


@pytest.fixture(autouse=True)
def figures_are_laid_out_but_not_painted(monkeypatch):
    monkeypatch.setattr(style, "render", lambda *_: b"")
