"""`troth edit` in a process of its own, and its pages under a mouse and a keyboard."""

import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

from tests.support.browser import PATIENCE

_ASKING = "(() => {{ try {{ const found = {}; return found instanceof Node || found }} catch {{}} }})()"
_CODES = {"Enter": 13, "Escape": 27, "Tab": 9, "Backspace": 8, "End": 35, "ArrowDown": 40, " ": 32}
_MODIFIERS = {"Alt": 1, "Control": 2, "Shift": 8}


@dataclass
class Editor:
    process: subprocess.Popen
    address: str
    log: object

    def address_of(self, path):
        return f"{self.address}contract?{urlencode({'path': str(path)})}"

    def errors(self):
        """What it has written to standard error since this was last asked."""
        return self.log.read()


@contextmanager
def editing(folder=".", *arguments, env=None):
    command = [sys.executable, "-m", "troth", "edit", *(arguments or ["--no-open"])]
    with (
        tempfile.NamedTemporaryFile("a") as errors,
        open(errors.name) as log,  # noqa: PTH123
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True, env=env
        ) as process,
    ):
        try:
            found = re.search(r"http\S+", process.stdout.readline())
            assert found, log.read()
            yield Editor(process, found[0], log)
        finally:
            process.kill()


class Screen:
    """Finds things by the names that a screen reader would give them."""

    def __init__(self, tab):
        self.tab = tab
        tab.ask(
            "Emulation.setDeviceMetricsOverride", width=1440, height=900, deviceScaleFactor=1, mobile=False
        )
        tab.ask("Emulation.setFocusEmulationEnabled", enabled=True)

    def open(self, address):
        self.tab.open(address)
        self.wait("window.did_handshake")

    def wait(self, script):
        """The script's value, once that is true."""
        deadline = time.monotonic() + PATIENCE
        while not (value := self.tab.run(_ASKING.format(script))):
            assert time.monotonic() < deadline, f"{script}\n{self.tab.run('document.body.innerText')}"
            time.sleep(0.01)
        return value

    def shows(self, text, within="body"):
        self.wait(f"document.querySelector({json.dumps(within)}).innerText.includes({json.dumps(text)})")

    def named(self, name):
        """The script for the element of that name, or for the option or link of that text."""
        name = json.dumps(name)
        return (
            "[...document.querySelectorAll('[aria-label], [role=option], a')].findLast(each => each.checkVisibility()"
            f" && (each.ariaLabel ?? each.innerText.trim()) === {name})"
        )

    def click(self, name=None, script=None):
        element, last = script or self.named(name), None
        centre = (
            f"(each => {{ each.scrollIntoView({{block: 'nearest'}}); const box = each.getBoundingClientRect();"
            f" const at = [box.x + box.width / 2, box.y + box.height / 2], top = document.elementFromPoint(...at);"
            f" return (each.closest('.q-field') ?? each).contains(top) && at }})({element})"
        )
        while (at := self.wait(centre)) != last:  # a menu or a dialog may still be moving
            last = at
            self.tab.run("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        for type in ("mousePressed", "mouseReleased"):
            self.tab.ask("Input.dispatchMouseEvent", type=type, x=at[0], y=at[1], button="left", clickCount=1)

    def go(self, name, title):
        self.click(name)
        self.wait(f"document.querySelector('h1').innerText === {json.dumps(title)}")

    def choose(self, name, option):
        self.click(name)
        self.click(option)

    def fill(self, name, text):
        self.click(name)
        self.press("Control+a")
        self.type(text) if text else self.press("Backspace")

    def type(self, text):
        for character in text:
            self.tab.ask("Input.insertText", text=character)

    def press(self, *combinations):
        for combination in combinations:
            *held, key = combination.split("+")
            event = {
                "key": key,
                "code": f"Digit{key}" if key.isdigit() else f"Key{key.upper()}" if len(key) == 1 else key,
                "windowsVirtualKeyCode": _CODES.get(key) or ord(key.upper()),
                "modifiers": sum(_MODIFIERS[each] for each in held),
            }
            text = {"Enter": "\r", " ": " "}.get(key, "") if not held else ""
            self.tab.ask("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.tab.ask("Input.dispatchKeyEvent", type="keyUp", **event)

    @property
    def view(self):
        return "getElement(document.querySelector('.source')).editor"

    def has_yaml(self, text):
        return self.wait(
            f"(text => text.includes({json.dumps(text)}) && text)({self.view}.state.doc.toString())"
        )

    def put_cursor_after(self, text):
        at = f"{self.view}.state.doc.toString().indexOf({json.dumps(text)}) + {len(text)}"
        self.has_yaml(text)
        self.tab.run(
            f"{self.view}.focus(); {self.view}.dispatch({{selection: {{anchor: {at}}}, scrollIntoView: true}})"
        )

    def save(self):
        self.shows("Not saved", "[role=status]")
        self.press("Control+s")
        self.shows("Saved", "[role=status]")
