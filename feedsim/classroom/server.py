"""The web server: where it listens, who may connect, and how it answers each browser tab.

The browser keeps the clock. It asks for the next days only once it has drawn the last, so a slow
laptop never falls behind, Pause is instant, and a closed tab costs nothing.
"""

import asyncio
import errno
import ipaddress
import json
import logging
import socket
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from importlib import resources
from typing import Any

import bokeh
import jinja2
from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.core.properties import String
from bokeh.document import Document
from bokeh.events import ConnectionLost, DocumentReady
from bokeh.model import DataModel
from bokeh.models import CustomJS
from bokeh.server.contexts import BokehSessionContext
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from pydantic import ValidationError
from threadpoolctl import threadpool_limits
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.ioloop import IOLoop, PeriodicCallback
from tornado.netutil import bind_sockets
from tornado.web import ErrorHandler, OutputTransform

from feedsim.api import FeedsimError, InputError
from feedsim.classroom.game_presenter import GamePresenter
from feedsim.classroom.lab_presenter import LabPresenter
from feedsim.classroom.lesson import MenuEntry
from feedsim.classroom.memory import MemoryRelease
from feedsim.classroom.protocol import MOST_SEED, UNDOABLE_ACTIONS, Command, State
from feedsim.classroom.runs import Shelf

MOST_TABS = 60
_WORK_SECONDS = 0.25
"""How long a tab simulates before it answers, so that a control never waits for a long job."""
_REDRAW_SECONDS = 1.0
"""The time between redraws of the charts during a long job."""
_CONNECT_MILLISECONDS = 90_000
"""How long a page that was sent may take to connect."""
_MOST_MESSAGE_BYTES = 100_000
_RELEASE_MILLISECONDS = 2_000

_PAGE_SOURCE, _STYLE, _SCRIPT = (
    (resources.files(__package__) / "assets" / f"page.{ending}").read_text("utf-8")
    for ending in ("html", "css", "js")
)
_PAGE = jinja2.Template(_PAGE_SOURCE, autoescape=True, trim_blocks=True)
_REFUSAL = jinja2.Template(
    '<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>feedsim</title>'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    '<p style="font: 20px system-ui; margin: 2em">{{ reason }} <a href="/">Start again</a></p>',
    autoescape=True,
)
_log = logging.getLogger(__name__)


def listen(host: str, port: int) -> list[socket.socket]:
    """Return listening sockets, or raise an InputError with advice. Port 0 takes any free one."""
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


async def serve(
    menu: Mapping[str, MenuEntry],
    sockets: list[socket.socket],
    host: str,
    on_ready: Callable[[str], None],
    stop: asyncio.Event,
) -> None:
    """Serve until `stop` is set. The first entry is the front page, and `on_ready` gets its URL."""
    application = _SameOriginOnly(
        Application(FunctionHandler(partial(_open_tab, menu, Shelf()))),
        extra_websocket_origins=["*"],
        check_unused_sessions_milliseconds=1_000,
        unused_session_lifetime_milliseconds=_CONNECT_MILLISECONDS,
        websocket_max_message_size_bytes=_MOST_MESSAGE_BYTES,
        # Other programs' cookies for localhost would otherwise swell the session's token.
        include_headers=[],
        include_cookies=[],
    )
    application.add_transform(_NeverCachePages)
    everywhere, name = host in ("0.0.0.0", "::"), f"[{host}]" if ":" in host else host.lower()
    if is_loopback(sockets) and not everywhere:
        # Otherwise another site could point its name at this computer (DNS rebinding).
        application.host_names = {name, "localhost", "127.0.0.1", "[::1]"}
    http = HTTPServer(application)
    http.add_sockets(sockets)
    server = BaseServer(IOLoop.current(), application, http)
    server.start()
    releasing = PeriodicCallback(MemoryRelease(), _RELEASE_MILLISECONDS)
    releasing.start()
    on_ready(f"http://{'localhost' if everywhere else name}:{sockets[0].getsockname()[1]}/")
    # One BLAS thread, as in `feedsim run`, since more could round sums differently.
    with threadpool_limits(1):
        await stop.wait()
    releasing.stop()
    server.stop()


def _open_tab(menu: Mapping[str, MenuEntry], shelf: Shelf, document: Document) -> None:
    """Fill a new session's document with the page that it asks for, or with a refusal."""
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
        Tab(entry, shelf).fill(document, menu)
        document.on_event(DocumentReady, lambda _: _free_on_closing(context))
        return
    document.template = _REFUSAL
    document.template_variables["reason"] = reason


def _free_on_closing(context: BokehSessionContext) -> None:
    """Mark a session as expired, so that Bokeh frees its worlds as soon as it disconnects."""
    assert context.session
    context.session.request_expiration()


class Tab:
    """One browser tab, which has its own worlds and answers each command with a state."""

    def __init__(self, entry: MenuEntry, shelf: Shelf | None = None) -> None:
        assert entry.scenario
        self.entry, scenario = entry, entry.scenario
        self.presenter = GamePresenter(scenario) if entry.game else LabPresenter(scenario, shelf)
        self._failure = ""
        self._redraw_at = 0.0

    def fill(self, document: Document, menu: Mapping[str, MenuEntry]) -> None:
        """Give a document the page's template, its charts, and the channel to this tab."""
        channel = Channel(name="channel")
        channel.on_change("command", partial(self._receive, document, channel))
        for root in channel, *(chart.plot for chart in self.presenter.charts):
            document.add_root(root)
        # Reconnecting would reach a new, empty Tab. Reloading instead sends it the address.
        document.config.update(reconnect_session=False, notify_connection_status=False)
        connect = CustomJS(args={"channel": channel}, code="window.connect(channel)")
        document.js_on_event(DocumentReady, connect)
        document.js_on_event(ConnectionLost, CustomJS(code="window.disconnect()"))
        document.title = f"{self.entry.title} · feedsim"
        document.template = _PAGE
        lesson = self.presenter.activity.scenario.lesson
        document.template_variables.update(
            self.presenter.layout(),
            sequel=lesson and menu.get(lesson.followed_by),
            current=self.entry,
            menu=[entry for entry in menu.values() if entry.listed],
            sliders=self.presenter.activity.sliders,
            bokeh_version=bokeh.__version__,
            most_seed=MOST_SEED,
            style=_STYLE,
            script=_SCRIPT,
        )

    def carry_out(self, text: str) -> State:
        """Obey a JSON command, simulate for a moment, and return the address and any error.

        It touches no chart, so it may run in any thread.
        """
        try:
            command = Command.model_validate_json(text)
        except ValidationError:
            return {"error": "That value is out of bounds."}
        began = time.monotonic()
        # In the game, Step and Play pull a lever.
        action = "pull" if self.entry.game and command.action == "step" else command.action
        reply: State = {"serial": command.serial, "undoable": UNDOABLE_ACTIONS.get(action)}
        if command.action == "step":
            self._redraw_at = began + _REDRAW_SECONDS
        elif command.action != "work":
            self._redraw_at = 0.0
        if command.action in ("open", "revisit", "reset", "restore", "seed"):
            self._failure = ""
        try:
            if not self._failure:
                self.presenter.obey(command)
            if command.action == "download":
                reply["file"] = self.presenter.activity.to_toml()
        except FeedsimError as error:
            reply["error"] = str(error)
        self._work()
        if command.action == "step" and isinstance(self.presenter, LabPresenter):
            self._play_on(self.presenter, command.times - 1, began + _WORK_SECONDS)
        reply["address"] = str(self.presenter.address())
        return reply | ({"error": self._failure} if self._failure else {})

    def state(self) -> State:
        """Redraw the charts and return the page's state, or only "busy" if no redraw is due."""
        if self._failure:  # A world that broke off in mid-day has no numbers to trust.
            return {"busy": False}
        busy = self.presenter.busy
        if busy and time.monotonic() < self._redraw_at:
            return {"busy": True}
        self._redraw_at = time.monotonic() + _REDRAW_SECONDS
        return self.presenter.draw() | {"busy": busy}

    def _work(self) -> None:
        presenter, deadline = self.presenter, time.monotonic() + _WORK_SECONDS
        try:
            while not self._failure and presenter.busy and time.monotonic() < deadline:
                presenter.work()
        except Exception as error:
            _log.error("The run stopped: %s", error, exc_info=not isinstance(error, FeedsimError))
            cause = str(error).strip().splitlines() or [type(error).__name__]
            self._failure = f"The run stopped: {cause[0]} See the terminal, then press Reset."

    def _play_on(self, presenter: LabPresenter, days: int, deadline: float) -> None:
        """Add up to this many days to a step, so that a slow screen does not slow Play down."""
        lab = presenter.activity
        for _ in range(days):
            pauses = self._failure or lab.finished or lab.awaits_rescue
            if pauses or presenter.busy or time.monotonic() > deadline:
                return
            presenter.obey(Command(action="step"))
            self._work()

    def _receive(
        self, document: Document, channel: "Channel", attr: str, old: str, new: str
    ) -> None:
        async def answer() -> None:
            # A thread keeps one tab's long day from holding up the other tabs.
            reply = await asyncio.to_thread(self.carry_out, new)
            channel.update(state=json.dumps(self.state() | reply))

        document.add_next_tick_callback(answer)  # type: ignore[arg-type]


class Channel(DataModel):
    """The JSON that passes between page and server. The server acts on nothing but `command`."""

    command = String("")
    state = String("")


class _SameOriginOnly(BokehTornado):
    """An application that refuses requests from other sites' pages.

    Bokeh's own check needs a list of origins, but a network's name for this computer is unknown.
    """

    host_names: Collection[str] | None = None
    """The names by which a request may address the server, or None for any."""

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        origin = request.headers.get("Origin")
        same_origin = origin is None or origin.lower().partition("://")[2] == request.host.lower()
        if same_origin and (self.host_names is None or request.host_name in self.host_names):
            return super().find_handler(request, **kwargs)
        return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})


class _NeverCachePages(OutputTransform):
    """Forbids caching of pages, since a cached one would join a dead session or another tab's."""

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        if headers.get("Content-Type", "").startswith("text/html"):
            headers["Cache-Control"] = "no-store"
        return status_code, headers, chunk
