"""The Bokeh server: where it listens, who may connect, and when a tab's worlds are freed."""

import asyncio
import errno
import ipaddress
import socket
from collections.abc import Callable, Collection, Mapping
from typing import Any

import jinja2
from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.document import Document
from bokeh.events import DocumentReady
from bokeh.server.contexts import BokehSessionContext
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from threadpoolctl import threadpool_limits
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.web import ErrorHandler, OutputTransform

from feedsim.api import InputError
from feedsim.api.simulation import Scenario, Simulation
from feedsim.classroom.menu import MenuEntry
from feedsim.classroom.tab import Tab

MOST_TABS = 60
_LOAD_MILLISECONDS = 90_000
"""How long a page that was sent may take to connect."""
_MOST_MESSAGE_BYTES = 100_000
_REFUSAL = jinja2.Template(
    '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>feedsim</title>'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<p style="font: 20px system-ui; margin: 2em">{{ reason }} <a href="/">Start again</a></p>',
    autoescape=True,
)


def listen(host: str, port: int) -> list[socket.socket]:
    """Port 0 takes any free one."""
    try:
        return bind_sockets(port, host)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use, perhaps by another `feedsim serve`. Stop that, or choose "
                "another with --port; --port 0 takes any free one."
            ) from None
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. --host must be an address "
            "of this computer, and a --port below 1024 needs an administrator."
        ) from None


def is_loopback(sockets: list[socket.socket]) -> bool:
    return all(ipaddress.ip_address(s.getsockname()[0]).is_loopback for s in sockets)


def _is_own(request: HTTPServerRequest, names: Collection[str] | None) -> bool:
    """Whether it comes from a page of the very address that it asks, under one of these names."""
    origin = request.headers.get("Origin")
    same_origin = origin is None or origin.lower().partition("://")[2] == request.host.lower()
    return same_origin and (names is None or request.host_name in names)


class _OwnOriginOnly(BokehTornado):
    """Bokeh can only list origins beforehand, and a network's name for this computer is unknown."""

    names: Collection[str] | None = None

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        if _is_own(request, self.names):
            return super().find_handler(request, **kwargs)
        return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})


class _NeverCachePages(OutputTransform):
    """A page names its session, so Back or a duplicated tab would join a dead or another's one."""

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        if headers.get("Content-Type", "").startswith("text/html"):
            headers["Cache-Control"] = "no-store"
        return status_code, headers, chunk


def warm_up(scenario: Scenario) -> None:
    """Compile the kernels that the scenario needs, so that the class does not wait for them."""
    for policy in scenario.policies:
        Simulation(scenario, scenario.seed, policy).advance(1)


def _free_on_closing(context: BokehSessionContext) -> None:
    """Bokeh keeps an expired session for as long as it is connected, and no longer."""
    assert context.session
    context.session.request_expiration()


async def serve(
    menu: Mapping[str, MenuEntry],
    sockets: list[socket.socket],
    host: str,
    on_ready: Callable[[str], None],
) -> None:
    """Serve until cancelled. The first entry is the front page."""

    def open_tab(document: Document) -> None:
        context = document.session_context
        assert isinstance(context, BokehSessionContext) and context.request
        asked = context.request.arguments.get("scenario")
        entry = menu.get(asked[0].decode(errors="replace") if asked else next(iter(menu)))
        tabs = [session for session in context.server_context.sessions if session.document.roots]
        if len(tabs) >= MOST_TABS:
            reason = f"{MOST_TABS} tabs are open, which is the limit. Close one, and wait a moment."
        elif entry is None:
            reason = "This page offers no such scenario."
        elif entry.scenario is None:
            reason = entry.obstacle
        else:
            Tab(entry).fill(document, menu)
            document.on_event(DocumentReady, lambda _: _free_on_closing(context))
            return
        document.template = _REFUSAL
        document.template_variables["reason"] = reason

    application = _OwnOriginOnly(
        Application(FunctionHandler(open_tab)),
        extra_websocket_origins=["*"],
        check_unused_sessions_milliseconds=1_000,
        unused_session_lifetime_milliseconds=_LOAD_MILLISECONDS,
        websocket_max_message_size_bytes=_MOST_MESSAGE_BYTES,
        # Other programs' cookies for localhost would otherwise swell the session's token.
        include_headers=[],
        include_cookies=[],
    )
    application.add_transform(_NeverCachePages)
    everywhere, name = host in ("0.0.0.0", "::"), f"[{host}]" if ":" in host else host.lower()
    if is_loopback(sockets) and not everywhere:
        # Or another site could point a name of its own at this computer, and so be the origin.
        application.names = {name, "localhost", "127.0.0.1", "[::1]"}
    http = HTTPServer(application)
    http.add_sockets(sockets)
    server = BaseServer(IOLoop.current(), application, http)
    server.start()
    on_ready(f"http://{'localhost' if everywhere else name}:{sockets[0].getsockname()[1]}/")
    try:
        # As in `feedsim run`: more BLAS threads could round sums differently.
        with threadpool_limits(1):
            await asyncio.Event().wait()
    finally:
        server.stop()
