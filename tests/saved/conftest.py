import pytest
from guides import command_line

from feedsim.report import style


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(style, "render", lambda *_: b"")  # Figures are laid out, but not painted.


@pytest.fixture
def cli(monkeypatch, capsys):
    return lambda line: command_line(line, monkeypatch, capsys)
