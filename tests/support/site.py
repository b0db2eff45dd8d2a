"""Writing the catalog, and reading its pages."""

import html
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import troth
from troth.history.file import HistoryFile
from troth.history.writer import Entry, append
from troth.site.build import catalog

ORDERS = """
schema:
- name: orders
  properties:
  - {name: id, logicalType: integer, physicalType: integer, required: true}
  quality: [{id: some, metric: rowCount, mustBeGreaterThan: 0}]
"""
REQUIRED, TYPED, SOME = "orders__id__field_required", "orders__id__field_physical_type", "orders__some"


def page(*paths, name="contracts/c.html", **options):
    """Write the catalog, and return one of its pages."""
    catalog(*paths, **options)
    return Path("catalog", name).read_text(encoding="utf-8")


def index():
    return page(name="index.html")


def result():
    return re.search(r'data-result="(\w+)"', index())[1]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def row(page, key):
    return re.search(rf'<tr data-key="{re.escape(key)}">.*?</tr>', page, re.S)[0]


def notes(page):
    """The tone and the words of each note at the top of a page."""
    found = re.findall(r'<p class="note (\w+)">(.*?)</p>', page.partition("<nav")[0], re.S)
    return [(tone, words(markup)) for tone, markup in found]


def record(days_ago=0, scope="full", **options):
    file, when = HistoryFile.locate(None, Path()), datetime.now(UTC) - timedelta(days=days_ago)
    with file.writing() as connection:
        for run in troth.test(**options).runs:
            append(connection, file, Entry(replace(run, started=when, finished=when), scope))
    return f"{when:%Y-%m-%d %H:%M}"
