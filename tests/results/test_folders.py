import os
from pathlib import Path

import pytest

import feedsim
from feedsim.results.folders import claim_folder


def test_folders_are_numbered_and_never_overwritten():
    with claim_folder("s", None) as first, claim_folder("s", None) as second:
        (first / "a").touch()
        (second / "b").touch()
    assert sorted(Path("outputs/s").glob("*/*")) == [
        Path("outputs/s/001/a"),
        Path("outputs/s/002/b"),
    ]
    with pytest.raises(feedsim.InputError, match="already holds"), claim_folder("s", first):
        pass


def test_only_feedsims_own_leavings_are_cleared(tmp_path):
    (tmp_path / ".unfinished-0123abcd").mkdir()
    with claim_folder("s", tmp_path):
        (tmp_path / ".unfinished-notes").mkdir()
    assert [path.name for path in tmp_path.iterdir()] == [".unfinished-notes"]
    with (
        pytest.raises(feedsim.InputError, match=r"\(.unfinished-notes\)"),
        claim_folder("s", tmp_path),
    ):
        pass


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_link_to_nowhere_is_refused_before_the_work():
    Path("o").symlink_to("absent")
    with pytest.raises(feedsim.InputError), claim_folder("s", Path("o")):
        pass
