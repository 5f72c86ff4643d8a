from pathlib import Path

import pytest

from feedsim import files


def test_a_failed_rewrite_keeps_the_old_file(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(OSError), files.whole_file(path) as draft:
        draft.write_text("half")
        raise OSError
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["old"]


def test_a_file_that_windows_holds_open_is_waited_for_and_then_named(monkeypatch):
    replace, refusals = Path.replace, [2]

    def held_open(source, target):
        if refusals[0]:
            refusals[0] -= 1
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", held_open)
    monkeypatch.setattr(files.time, "sleep", lambda _: None)
    files.write_whole(Path("table.csv"), b"old")
    refusals[0] = 99
    with pytest.raises(PermissionError, match=r"Close any program.*table\.csv"):
        files.write_whole(Path("table.csv"), b"new")
    assert Path("table.csv").read_bytes() == b"old"
