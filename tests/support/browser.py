"""Headless Chromium, driven over its debugging pipe, so that no driver and no port is needed."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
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
        """A file, or an address."""
        self.ask(
            "Page.navigate",
            until="Page.loadEventFired",
            url=place if isinstance(place, str) else place.resolve().as_uri(),
        )

    def run(self, script):
        answer = self.ask("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def press(self, *keys):
        for key in keys:
            self.ask("Input.dispatchKeyEvent", type="keyDown", key=key, text=key if len(key) == 1 else "")
            self.ask("Input.dispatchKeyEvent", type="keyUp", key=key)

    def _message(self):
        while b"\0" not in self.unread:
            assert select([self.process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium has gone"
            self.unread += chunk
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)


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
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        ) as process:
            try:
                yield Tab(process)
            finally:
                os.killpg(process.pid, signal.SIGKILL)
