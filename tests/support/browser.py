"""Headless browsers that need no driver: Chromium over its debugging pipe, and Firefox over Marionette.

A tab of either can `open`, `run`, `press` and `resize`.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from select import select

INSTALL_HINT = "Chromium is missing: apt-get install chromium"
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--remote-debugging-pipe"),
    *(
        ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    ),  # as root it will not start otherwise
]
PATIENCE = 60
# Marionette turns off updates, safe browsing and the like itself. With no names, nothing else is reached.
PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.unified": False,
    "app.normandy.enabled": False,
}
WEBDRIVER_KEYS = {"Enter": "\ue006", "Escape": "\ue00c", "ArrowUp": "\ue013", "ArrowDown": "\ue015"}


class Tab:
    def __init__(self, process):
        self.process, self.unread, self.ids, self.session = process, b"", count(1), {}
        target = self.ask("Target.createTarget", url="about:blank")
        self.session = self.ask("Target.attachToTarget", flatten=True, **target)
        self.ask("Page.enable")

    def ask(self, method, until=None, **params):
        """The answer. With `until`, that event is waited for too."""
        id, answer = next(self.ids), None
        self.process.stdin.write(
            json.dumps({"id": id, "method": method, "params": params, **self.session}).encode() + b"\0"
        )
        self.process.stdin.flush()
        while answer is None or until:
            message = self._message()
            if message.get("id") == id:
                assert "result" in message, message
                answer = message["result"]
            elif message.get("method") == until:
                until = None
        return answer

    def open(self, place):
        self.ask("Page.navigate", until="Page.loadEventFired", url=_address(place))

    def run(self, script):
        answer = self.ask("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def press(self, *keys):
        for key in keys:
            self.ask("Input.dispatchKeyEvent", type="keyDown", key=key, text=key if len(key) == 1 else "")
            self.ask("Input.dispatchKeyEvent", type="keyUp", key=key)

    def resize(self, width):
        self.ask(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )

    def _message(self):
        while b"\0" not in self.unread:
            assert select([self.process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium has gone"
            self.unread += chunk
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)


class FirefoxTab:
    def __init__(self, stream):
        self.stream, self.ids = stream, count(1)
        self._message()  # a greeting
        self.ask("NewSession")

    def ask(self, command, **params):
        body = json.dumps([0, next(self.ids), f"WebDriver:{command}", params]).encode()
        self.stream.write(b"%d:%s" % (len(body), body))
        self.stream.flush()
        *_, error, answer = self._message()
        assert not error, error
        return answer

    def open(self, place):
        self.ask("Navigate", url=_address(place))

    def run(self, script):
        return self.ask("ExecuteScript", script=f"return ({script})", args=[])["value"]

    def press(self, *keys):
        values = (WEBDRIVER_KEYS.get(key, key) for key in keys)
        strokes = [{"type": type, "value": value} for value in values for type in ("keyDown", "keyUp")]
        self.ask("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def resize(self, width):
        self.ask("SetWindowRect", width=width, height=900)

    def _message(self):
        length = b""
        while (digit := self.stream.read(1)) != b":":
            assert digit, "Firefox has gone"
            length += digit
        return json.loads(self.stream.read(int(length)))


def _address(place):
    """That of a file, or the one that is given."""
    return place if isinstance(place, str) else place.resolve().as_uri()


@contextmanager
def _started(command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def find_firefox():
    return shutil.which("firefox-esr") or shutil.which("firefox")


@contextmanager
def firefox(program):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
        Path(profile, "user.js").write_text("".join(lines))
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        # None of the developer's proxies, and none of their files.
        with _started(command, env={"PATH": os.environ["PATH"], "HOME": profile}) as process:
            port, deadline = Path(profile, "MarionetteActivePort"), time.monotonic() + PATIENCE
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline, "Firefox does not start"
                time.sleep(0.05)
            with (
                socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield FirefoxTab(stream)


def find_chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextmanager
def chromium(program):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # It reads commands from descriptor 3, and answers on 4.
        command = [
            "sh",
            "-c",
            'exec "$@" 3<&0 4>&1 </dev/null >&2',
            "sh",
            program,
            *FLAGS,
            f"--user-data-dir={profile}",
        ]
        with _started(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield Tab(process)
