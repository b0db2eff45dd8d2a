"""The editor's web server: its pages behind the guard, on a port of the loopback address."""

import gc
import secrets
import signal
import socket
import threading
import webbrowser
from collections.abc import Callable
from types import FrameType

import uvicorn
from fastapi import FastAPI
from nicegui import ui

from troth.base.errors import TrothError
from troth.base.text import first_few, one_line
from troth.editor.desk import Desk
from troth.editor.guard import LOOPBACK, Guard
from troth.editor.home import Home
from troth.editor.page import show_contract
from troth.editor.widgets import RINGS

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 20 20" fill="none" stroke="#2454b8"'
    f' stroke-width="1.7">{RINGS}</svg>'
)
_PATIENCE = 120.0
"""Seconds for which a page may be busy, or out of touch."""


def serve(desk: Desk, port: int, open_browser: bool, say: Callable[[str], None]) -> None:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise TrothError(f"Cannot listen on port {port}: {error.strerror}.", "Leave out --port.") from None
    token = secrets.token_urlsafe(24)
    guard = Guard(_application(desk, token), listener.getsockname()[1], token)
    say(f"The editor is at {guard.address}\nCtrl-C stops it.")
    if open_browser:  # some browsers return only when they are closed
        threading.Thread(target=webbrowser.open, args=[guard.address_for_once], daemon=True).start()
    config = uvicorn.Config(guard, log_level="error", proxy_headers=False, timeout_graceful_shutdown=1)
    gc.freeze()  # or an edit would now and then wait while all the modules are looked through
    with listener:
        _Server(config, desk, say).run([listener])


def _application(desk: Desk, token: str) -> FastAPI:
    @ui.page("/", response_timeout=_PATIENCE)
    def home() -> None:
        Home(desk)

    @ui.page("/contract", response_timeout=_PATIENCE)
    def contract(path: str = "") -> None:
        show_contract(desk, path)

    app = FastAPI(openapi_url=None)
    ui.run_with(
        app,
        mount_path=f"/{token}",
        title="troth",
        favicon=_ICON,
        language="en-US",
        dark=None,
        tailwind=False,
        reconnect_timeout=_PATIENCE,
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    return app


class _Server(uvicorn.Server):
    """A server that stops at Ctrl-C, but not at the first one if that would lose an edit."""

    def __init__(self, config: uvicorn.Config, desk: Desk, say: Callable[[str], None]) -> None:
        super().__init__(config)
        self._desk, self._say = desk, say
        self._warned_of: dict[str, str] = {}

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        unsaved = {path.as_posix(): text for path, text in self._desk.unsaved().items()}
        if sig == signal.SIGINT and unsaved and unsaved != self._warned_of:
            self._warned_of = unsaved
            self._say(
                f"\nNot saved: {one_line(first_few(list(unsaved)))}. Press Ctrl-C again to stop anyway."
            )
        else:
            self.force_exit, self.should_exit = self.should_exit, True
