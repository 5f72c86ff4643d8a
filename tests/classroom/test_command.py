"""The command: where it listens, and what it says when it cannot."""

import json
import os
import re
import signal
import socket
import sys
import threading
import urllib.request
from contextlib import suppress

import pytest
from bokeh.client import pull_session
from command_line import FeedsimProcess

from feedsim.classroom.server import Channel


def refusal(cli, *arguments):
    status, _, err = cli("serve", *arguments)
    assert status == 2
    return err


def test_a_busy_port_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal(cli, "--port", port)


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    assert 'pip install ".[classroom]"' in refusal(cli)


def test_a_misspelt_scenario_is_named(cli):
    assert "Did you mean death_spiral?" in refusal(cli, "death_spirl")


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_it_serves_on_loopback_until_ctrl_c():
    with FeedsimProcess(
        "serve slot_machines --port 0",
        env=os.environ | {"BOKEH_RESOURCES": "cdn"},
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/", url)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            page = direct.open(url).read().decode()
            assert "pull the levers" in page and not re.search(r"https?://", page)
            assert "no such scenario" in direct.open(f"{url}?scenario=a.toml").read().decode()
            with pull_session(url=url, arguments={"scenario": "slot_machines.watch"}) as tab:
                # The signal comes while commands are waiting, as they do during Play.
                channel = tab.document.select_one({"type": Channel})
                for seed in range(200):
                    command = {"action": "open", "address": f"seed={seed}&day=5"}
                    channel.command = json.dumps(command)
                threading.Timer(0.3, server.send_signal, [signal.SIGINT]).start()
                with suppress(RuntimeError):  # The connection is lost.
                    tab.force_roundtrip()
            status, _, errors = server.finish(timeout=120)
        finally:
            server.kill()
    assert status == 130 and "Traceback" not in errors
