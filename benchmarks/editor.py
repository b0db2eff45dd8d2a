"""How soon the editor answers an edit to a contract of 500 columns: python -m benchmarks.editor

It is timed in headless Chromium, from the key until the page shows the YAML, lint's findings and
the verdict on the change for that very edit.
"""

import compileall
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median

import troth
from tests.support.browser import chromium, find_chromium
from tests.support.editor import Screen, editing
from tests.support.git import commit

COLUMNS, EDITS = 500, 15
HEAD = """\
apiVersion: v3.2.0
kind: DataContract
id: wide
version: 1.0.0
status: active
servers: [{server: dev, type: duckdb, database: data.duckdb}]
schema:
  - name: wide
    properties:
"""
COLUMN = """\
      - name: column_{n}
        description: What column {n} holds, in a sentence of the usual length.
        logicalType: string
        physicalType: varchar
        required: true
        logicalTypeOptions:
          maxLength: 100
"""
CHANGE = ".panel-body[aria-label=Change]"
WATCH = """window.answered = new Promise((done) => {{
  let start;
  const begin = (event) => (start ??= event.timeStamp);
  for (const type of ["beforeinput", "keydown"]) addEventListener(type, begin, true);
  const isAnswered = () => start && !document.querySelector(".tabs .stale") && {signs};
  const look = () => (isAnswered() ? done(performance.now() - start) : requestAnimationFrame(look));
  look();
}}); true"""


def timed(screen, act, *signs):
    """The seconds from a key until the first frame that has all signs of its answer."""
    time.sleep(1)  # the last edit's work is over
    screen.tab.run(WATCH.format(signs=" && ".join(signs)))
    act()
    return screen.tab.run("answered") / 1000


def says(selector, text):
    return f"document.querySelector({selector!r})?.textContent.includes({text!r})"


def holds(screen, text):
    return f"{screen.view}.state.doc.toString().includes({text!r})"


def in_the_form(screen):
    screen.click("Name of column_3")
    screen.press("End")
    for count in range(1, EDITS + 1):
        name = "column_3" + "x" * count
        yield timed(screen, lambda: screen.type("x"), holds(screen, f"{name}\n"), says(CHANGE, name))


def a_tick(screen):
    for number in range(4, 4 + EDITS):
        screen.tab.run(f"{screen.named(f'Required of column_{number}')}.focus()")
        yield timed(screen, lambda: screen.press(" "), says(CHANGE, f"column_{number} "))


def in_the_yaml(screen):
    screen.put_cursor_after("name: column_400")
    for count in range(1, EDITS + 1):
        name = "column_400" + "x" * count
        yield timed(screen, lambda: screen.type("x"), says("h1", name), says(CHANGE, name))


def a_slip(screen):
    screen.put_cursor_after(
        "column 450 holds, in a sentence of the usual length.\n        logicalType: string"
    )
    for count in range(1, EDITS + 1):
        yield timed(screen, lambda: screen.type("x"), says(".form .finding", "string" + "x" * count))


def main():
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("wide.odcs.yaml").write_text(HEAD + "".join(COLUMN.format(n=n) for n in range(COLUMNS)))
        commit()
        with editing() as editor, chromium(find_chromium()) as tab:
            screen = Screen(tab)
            screen.open(editor.address_of("wide.odcs.yaml"))
            screen.wait(says(CHANGE, "main"))
            print(f"Opening: {screen.tab.run('performance.now()') / 1000:.2f} s")
            for title, edits in (
                ("A letter in a column's name, in the form", in_the_form),
                ("A tick", a_tick),
                ("A letter in a column's name, in the YAML", in_the_yaml),
                ("A slip in the YAML, until its finding stands at the field", a_slip),
            ):
                times = list(edits(screen))
                print(f"{title}: median {median(times):.2f} s, slowest {max(times):.2f} s")


if __name__ == "__main__":
    main()
