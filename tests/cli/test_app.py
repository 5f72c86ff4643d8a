"""A signal, a second run or a closed pipe loses nothing, and leaves nothing in the way."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from command_line import FeedsimProcess

from feedsim.cli import app

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

RUN = "run", "world.toml", "--jobs", "1", "--no-plots", "--log"


def hidden(folder):
    return list(folder.glob("**/.*"))


@pytest.mark.parametrize(
    ("how", "made"), [("SIGTERM", True), ("SIGKILL", True), ("SIGKILL", False)]
)
def test_a_folder_is_refused_while_its_run_lives_and_no_longer(cli, home, wait_for, how, made):
    if made:
        (home / "o").mkdir()
    (home / "hold").touch()
    command = *RUN, "--out", "o", "--set", "policies.moody.noise=0.2"
    with FeedsimProcess(*command, env=os.environ | {"TMPDIR": str(home)}) as process:
        try:
            wait_for(lambda: process.poll() is not None or list(home.glob("held-*")))
            drafts = hidden(home)
            second = cli(*RUN, "--out", "o")
            assert (second.status, "Another run is writing to o" in second.err) == (2, True)
            assert cli(*RUN, "--out", "beside").status == 0
            assert hidden(home) == drafts != []
        finally:
            process.send_signal(signal.Signals[how])
        status = process.finish().status
    if how == "SIGTERM":
        assert status == 143
        assert not hidden(home) + list(home.glob("feedsim-*"))

    (home / "hold").unlink()
    assert cli(*command).status == 0
    assert (home / "o/report.html").exists()
    assert not hidden(home)


def test_a_second_signal_does_not_break_into_the_tidying():
    tidied = False
    with pytest.raises(SystemExit, match="143"), app.stoppable():
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            signal.raise_signal(signal.SIGTERM)
            tidied = True
    assert tidied


def test_a_swallowed_signal_comes_again(monkeypatch, wait_for):
    monkeypatch.setattr(app, "GRACE_SECONDS", 0.2)
    with pytest.raises(SystemExit, match="143") as ended, app.stoppable():
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        wait_for(lambda: False)
    assert isinstance(ended.value.__context__, KeyboardInterrupt)


def test_a_signal_that_a_finaliser_drops_comes_again_without_a_traceback(monkeypatch, wait_for):
    class Unlucky:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    printed = []
    monkeypatch.setattr("sys.unraisablehook", printed.append)
    with pytest.raises(SystemExit, match="143") as ended, app.stoppable():
        Unlucky()
        wait_for(lambda: False)
    assert isinstance(ended.value.__context__, KeyboardInterrupt) and not printed


def test_under_nohup_a_hang_up_stops_nothing():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with app.stoppable():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)


@contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", buffering=1) as pipe:
        yield pipe


@pytest.mark.parametrize(
    "command",
    [
        RUN,
        ("compare", "world.toml", "greedy", "ucb", "--jobs", 1, "--no-plots", "--json"),
        ("abtest", "world.toml", "greedy", "ucb", "--jobs", 1, "--no-plots"),
        ("sweep", "world.toml", "--vary", "feed.slots=2,3", "--jobs", 1, "--no-plots"),
    ],
    ids=lambda command: command[0],
)
def test_a_closed_pipe_loses_no_file(cli, home, command):
    assert cli(*command, "--out", "read").status == 0
    with closed_pipe() as out, closed_pipe() as err:
        assert cli(*command, "--out", "unread", stdout=out, stderr=err).status == 0
    read, unread = (sorted(os.listdir(name)) for name in ("read", "unread"))  # noqa: PTH208
    assert "report.html" in unread
    assert unread == read


def test_a_pipe_that_closes_under_a_printing_worker_fails_no_run(home, wait_for):
    plugin = home / "moody.py"
    plugin.write_text(plugin.read_text().replace("  return items", "  print(1); return items"))
    (home / "hold").touch()
    held = "compare", "world.toml", "moody", "--set", "policies.moody.noise=0.2"
    with FeedsimProcess(
        *held, "--jobs", "2", "--no-plots", "--out", "o", stderr=subprocess.STDOUT
    ) as process:
        try:
            wait_for(lambda: process.poll() is not None or list(home.glob("held-*")))
            process.stdout.close()
        finally:
            (home / "hold").unlink()
    assert process.returncode == 0
    assert (home / "o/report.html").exists()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_that_a_full_disk_cuts_off_is_an_error_after_saving(cli, home):
    with Path("/dev/full").open("w") as full:
        result = cli(*RUN, "--out", "o", stdout=full)
    assert (result.status, "No space left" in result.err) == (1, True)
    assert (home / "o/report.html").exists()
