"""Take the README's pictures from real runs on the shop: python -m scripts.pictures. It needs Chromium."""

import base64
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from markdown_it import MarkdownIt

import troth
from tests.support import ROOT
from tests.support.browser import chromium, find_chromium
from tests.support.editor import Screen, editing
from tests.support.git import commit

STYLE = """<!doctype html><meta charset="utf-8"><style>
body { margin: 0; font: 14px/1.5 system-ui, sans-serif; color: #1f2328; background: white }
main { padding: 4px 20px 16px; border: 1px solid #d1d9e0; border-radius: 6px }
h2 { margin: 12px 0; padding-bottom: 6px; border-bottom: 1px solid #d1d9e0 }
table { border-collapse: collapse } th, td { padding: 4px 12px; border: 1px solid #d1d9e0 }
code { padding: 2px 5px; border-radius: 6px; background: #f0f1f2; font-size: 85% }
</style>"""


def replace(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def save(tab, name, **options):
    picture = tab.ask("Page.captureScreenshot", **options)["data"]
    (ROOT / "docs/pictures" / name).write_bytes(base64.b64decode(picture))


def the_gate(tab):
    replace("models/marts/daily_revenue.sql", "sum(total_amount)", "sum(total_amount) * 100")
    markdown = MarkdownIt().enable("table").render(troth.ci().to_markdown())
    Path("comment.html").write_text(f"{STYLE}<main>{markdown}</main>")
    tab.resize(840)
    tab.open(Path("comment.html"))
    height = tab.run("document.querySelector('main').offsetHeight")
    save(tab, "gate.png", clip={"x": 0, "y": 0, "width": 840, "height": height, "scale": 1.5})


def the_editor(tab):
    subprocess.run([sys.executable, "load.py", "--negative-order"], check=True)
    with editing() as editor:
        screen = Screen(tab)
        screen.open(editor.address_of("contracts/orders.odcs.yaml"))
        screen.click("orders")
        screen.press("Control+Enter")
        screen.shows("1 bad row")
        tab.run("new Promise(done => setTimeout(done, 1000))")  # until nothing moves
        save(tab, "editor.png")


def main():
    with tempfile.TemporaryDirectory() as folder:
        left_by_runs = shutil.ignore_patterns("*.duckdb", "target", "logs")
        shop = shutil.copytree(ROOT / "examples/shop", Path(folder, "shop"), ignore=left_by_runs)
        with chdir(shop), chromium(find_chromium()) as tab:
            commit()
            subprocess.run([sys.executable, "load.py"], check=True)
            the_gate(tab)
            the_editor(tab)


if __name__ == "__main__":
    main()
