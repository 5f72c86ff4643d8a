"""The commands in the two guides run, on files like a reader's."""

import re
from pathlib import Path

import pytest
from guides import DOCS, blocks, write_files
from log_accuracy import LOGGERS, logged_run, write_exports

import feedsim

QUICK = "--jobs 1 --no-plots --seeds 2 --set days=12"
RANKER = '{kind="greedy",random_traffic=0.05}'
QUICKER = {
    "calibrate": f"--jobs 1 --set feed.refresh_minutes=720 --baseline '{RANKER}'",
    "sensitivity": "--jobs 1 --no-plots --seeds 1 --set days=12 --worlds 4",
    "tune": f"{QUICK} --trials 2",
}


def follow(guide, cli):
    """Save the guide's files and run its commands. Returns what each printed."""
    text = (DOCS / "guides" / guide).read_text("utf-8")
    for name, content in re.findall(r"`([\w.]+)`:\n\n```(?:toml|csv)\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(content, "utf-8")
    printed, is_fitted = [], guide == "your-data.md"
    for command in "".join(blocks(guide, "sh")).replace("\\\n", " ").splitlines():
        line = command.removeprefix("feedsim ")
        status, output, errors = cli(f"{line} {QUICKER.get(line.split()[0], '') * is_fitted}")
        assert status == 0, errors
        printed.append(output)
    return printed


def test_from_a_csv_to_a_recommendation(cli, tmp_path):
    smaller = {"days": 6, "users.initial": 2_000, "feed.refresh_minutes": 720}
    write_exports(logged_run(tmp_path / "run", LOGGERS["greedy, 5% random"], smaller), tmp_path)
    fitted, compared, tuned, again = follow("your-data.md", cli)
    assert "matches your log" in fitted
    assert re.search(r"items.ctr.spread +fitted", fitted)
    assert re.search(r"A run should take roughly \d+ (second|minute)", fitted)
    assert Path("my_feed.png").read_bytes().startswith(b"\x89PNG")
    assert "thompson" in compared
    assert "tuned.toml" in tuned
    written, best = map(feedsim.load, ["my_feed.toml", "tuned/tuned.toml"])
    assert best.policies[best.baseline] == written.policies[written.baseline]
    for answer in compared, again:
        assert "could have made your log" in " ".join(answer.split())
    assert max(map(len, fitted.splitlines())) <= 80


def test_a_scenario_of_your_own_with_ranges(cli):
    write_files("sensitivity.md")
    (command,) = blocks("sensitivity.md", "sh")
    status, output, _ = cli(command.removeprefix("feedsim ") + " --jobs 1 --no-plots --seeds 1")
    assert status == 0
    assert "hangs on how much the items differ" in " ".join(output.split())


def test_offline_evaluation(cli):
    _, printed = follow("offline-evaluation.md", cli)
    ips, low, high = map(float, re.search(r"IPS +(.+)% +(.+)% to (.+)%", printed).groups())
    assert ips == pytest.approx(10.5, abs=0.9 * (high - low))
