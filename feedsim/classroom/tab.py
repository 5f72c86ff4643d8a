"""One browser tab: its own worlds, and the loop of a command in and a state out.

The browser keeps the clock. It asks for the next day only once it has drawn the last, so a slow
laptop never falls behind, Pause is instant, and a closed tab costs nothing.
"""

import asyncio
import json
import logging
import time
from collections.abc import Mapping
from functools import partial
from importlib import resources

import bokeh
import jinja2
from bokeh.core.properties import String
from bokeh.document import Document
from bokeh.events import ConnectionLost, DocumentReady
from bokeh.model import DataModel
from bokeh.models import CustomJS
from pydantic import ValidationError

from feedsim.api import FeedsimError
from feedsim.classroom.commands import MOST_SEED, UNDOABLE, Command
from feedsim.classroom.game_presenter import GamePresenter
from feedsim.classroom.lab_presenter import LabPresenter
from feedsim.classroom.menu import MenuEntry
from feedsim.classroom.presenter import State

WORK_SECONDS = 0.25
"""After simulating for this long the tab answers, so that a control never waits for a long job."""
REDRAW_SECONDS = 1.0
"""In the middle of a long job, the charts are redrawn only this often."""

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "assets"), autoescape=True, trim_blocks=True
)
_ASSETS = resources.files(__package__) / "assets"
_STYLE, _SCRIPT = (
    "\n".join(_ASSETS.joinpath(name).read_text("utf-8") for name in names)
    for names in (
        ("page.css", "panels.css", "phone.css"),
        ("show.js", "history.js", "connection.js", "controls.js"),
    )
)
_log = logging.getLogger(__name__)


class Channel(DataModel):
    """`command` is the only thing from the browser that the server acts on."""

    command = String("")
    state = String("")


class Tab:
    def __init__(self, entry: MenuEntry) -> None:
        assert entry.scenario
        self.entry = entry
        self.presenter = (
            GamePresenter(entry.scenario) if entry.game else LabPresenter(entry.scenario)
        )
        self._failure = ""
        self._redraw_at = 0.0

    def fill(self, document: Document, menu: Mapping[str, MenuEntry]) -> None:
        channel = Channel(name="channel")
        channel.on_change("command", partial(self._receive, document, channel))
        for root in channel, *(chart.plot for chart in self.presenter.charts):
            document.add_root(root)
        # A new connection would be to a new tab. Reloading makes one, and gives it the address.
        document.config.update(reconnect_session=False, notify_connection_status=False)
        connect = CustomJS(args={"channel": channel}, code="window.connect(channel)")
        document.js_on_event(DocumentReady, connect)
        document.js_on_event(ConnectionLost, CustomJS(code="window.disconnect()"))
        document.title = f"{self.entry.title} · feedsim"
        document.template = _TEMPLATES.get_template("page.html")
        document.template_variables.update(
            self.presenter.layout(),
            current=self.entry,
            menu=[entry for entry in menu.values() if entry.listed],
            scenario=self.presenter.activity.scenario,
            policies=self.presenter.policies,
            sliders=self.presenter.activity.sliders,
            bokeh_version=bokeh.__version__,
            most_seed=MOST_SEED,
            style=_STYLE,
            script=_SCRIPT,
        )

    def carry_out(self, text: str) -> State:
        """Obey a command, and simulate for a moment. It touches no chart, so any thread will do."""
        try:
            command = Command.model_validate_json(text)
        except ValidationError:
            return {"error": "That value is out of bounds."}
        reply: State = {"serial": command.serial, "undoable": command.action in UNDOABLE}
        if command.action == "step":
            self._redraw_at = time.monotonic() + REDRAW_SECONDS
        elif command.action != "work":
            self._redraw_at = 0.0
        if command.action in ("open", "reset", "restore", "seed"):
            self._failure = ""
        try:
            if not self._failure:
                self.presenter.obey(command)
            if command.action == "download":
                reply["file"] = self.presenter.activity.to_toml()
        except FeedsimError as error:
            reply["error"] = str(error)
        self._work()
        reply["address"] = str(self.presenter.address())
        return reply | ({"error": self._failure} if self._failure else {})

    def state(self) -> State:
        if self._failure:  # A world that broke off in mid-day has no numbers to trust.
            return {"busy": False}
        busy = self.presenter.activity.busy
        if busy and time.monotonic() < self._redraw_at:
            return {"busy": True}
        self._redraw_at = time.monotonic() + REDRAW_SECONDS
        return self.presenter.draw() | {"busy": busy}

    def _work(self) -> None:
        activity, deadline = self.presenter.activity, time.monotonic() + WORK_SECONDS
        try:
            while not self._failure and activity.busy and time.monotonic() < deadline:
                activity.work()
        except Exception as error:
            _log.error("The run stopped: %s", error, exc_info=not isinstance(error, FeedsimError))
            cause = str(error).strip().splitlines() or [type(error).__name__]
            self._failure = f"The run stopped: {cause[0]} See the terminal, then press Reset."

    def _receive(self, document: Document, channel: Channel, attr: str, old: str, new: str) -> None:
        async def answer() -> None:
            # In a thread, so that one tab's long day does not hold up the others.
            reply = await asyncio.to_thread(self.carry_out, new)
            channel.update(state=json.dumps(self.state() | reply))

        document.add_next_tick_callback(answer)  # type: ignore[arg-type]
