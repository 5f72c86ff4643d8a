import json
import re
import sys
from pathlib import Path

import pytest

import feedsim
from feedsim.scenario.loading import bundled


def test_the_new_scenario_runs(cli):
    quote = '"' if sys.platform == "win32" else "'"
    assert f"feedsim run {quote}我的 $feed.toml{quote}" in cli("new '我的 $feed'").out
    done = cli("run '我的 $feed.toml' --seeds 1 --set days=3 --jobs 1 --no-plots --json")
    summary = json.loads(done.out)
    assert summary["title"] == "我的 $feed"
    assert summary["policies"]["explore_pool"]["starved_share"]["mean"] < 1


def test_what_it_comments_out_is_valid_too(cli):
    cli("new mine.toml")
    file = Path("mine.toml")
    file.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", file.read_text("utf-8")), "utf-8")
    scenario = feedsim.load(file)
    assert scenario.switch_day
    assert scenario.changes
    assert scenario.retention


def test_it_can_start_from_a_bundled_scenario(cli):
    cli("new mine --like filter_bubble")
    assert Path("mine.toml").read_text("utf-8") == bundled()["filter_bubble"].read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("mine", "already exists"),
        ("''", "not a file name"),
        ("absent/other", "cannot be made"),
        ("other --like filter_buble", "Did you mean filter_bubble?"),
    ],
)
def test_a_refusal_writes_nothing(cli, arguments, told):
    Path("mine.toml").write_text("precious")
    done = cli(f"new {arguments}")
    assert done.status == 2
    assert told in done.err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"mine.toml": "precious"}
