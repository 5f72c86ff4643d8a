"""The command: where it listens, and what it says when it cannot."""

import http.client
import itertools
import os
import re
import signal
import socket
import sys
import urllib.request
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from command_line import FeedsimProcess
from live_page import serving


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


def status_of(url, host, origin, path="/ws"):
    """Of a request on loopback that says it was sent to `host` by a page of `origin`."""
    port = urlsplit(url).port
    headers = {"Host": f"{host}:{port}", "Origin": origin.format(port=port)}
    if path == "/ws":
        headers |= {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers |= {"Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg=="}
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def test_open_to_the_network_it_accepts_the_pages_own_origin_and_no_other():
    with serving("0.0.0.0") as url:
        for name in "lab.example.edu", "192.0.2.7", "[2001:db8::7]", "localhost":
            assert status_of(url, name, f"http://{name}:{{port}}") == 101
        others = "http://a.b.example.com:{port}", "http://lab.example.edu:1", "null"
        for origin, path in itertools.product(others, ["/ws", "/autoload.js"]):
            assert status_of(url, "lab.example.edu", origin, path) == 403


def test_on_loopback_it_answers_to_no_name_that_another_site_could_own():
    with serving() as url:
        assert status_of(url, "localhost", "http://localhost:{port}") == 101
        assert status_of(url, "localhost", "http://localhost:1") == 403
        assert status_of(url, "lab.example.edu", "http://lab.example.edu:{port}") == 403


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
            server.send_signal(signal.SIGINT)
            status, _, errors = server.finish(timeout=120)
        finally:
            server.kill()
    assert status == 130 and "Traceback" not in errors
