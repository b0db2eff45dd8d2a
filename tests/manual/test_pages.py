"""The manual says what the product does."""

import re
import runpy
import shlex

import click
import pytest

import troth
from tests.support import ROOT
from troth.cli import troth as command_line

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BESIDE_THE_MANUAL = [ROOT / name for name in ("CHANGELOG.md", "tests/README.md", "benchmarks/README.md")]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(path):
    return path.read_text(encoding="utf-8")


def exists(folder, link):
    """The file, and the heading under GitHub's name for it."""
    path, _, anchor = link.partition("#")
    if not anchor or not (folder / path).exists():
        return (folder / path).exists()
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", read(folder / path)), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_generated_pages_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    for path, text in runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]().items():
        assert read(path) == text, "run `make docs`"


@pytest.mark.parametrize("page", [*PAGES, *BESIDE_THE_MANUAL], ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", FENCED.sub("", read(page)))
    assert [link for link in links if not exists(page.parent, re.sub("^#", f"{page.name}#", link))] == []


def test_pages_that_the_code_names_exist():
    files = [path for folder in ("src", "benchmarks", "scripts") for path in (ROOT / folder).rglob("*.py")]
    links = {link for path in files for link in re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", read(path))}
    assert links and [link for link in links if not exists(ROOT, link)] == []


@pytest.mark.parametrize("page", PAGES[1:], ids=lambda page: page.name)
def test_every_page_is_listed(page):
    """In the README, or in the page that has its folder's name."""
    index = PAGES[0] if page.parent.name in ("docs", "jobs") else page.parent.with_suffix(".md")
    assert f"{page.parent.name}/{page.name}" in read(index)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_flags_exist(page):
    scripts = "".join(body for language, body in FENCED.findall(read(page)) if language == "sh")
    for line in re.findall(r"(?:^|&& )(?:\w+=\S+ )*troth ([^&|>\n\\]*)", scripts, re.MULTILINE):
        command, words = command_line, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command, line
        command.make_parser(click.Context(command)).parse_args(words)


def test_every_public_name_is_described():
    named = set(re.findall(r"`(\w+)[`(]", read(ROOT / "docs/python.md")))
    assert set(troth.__all__) - named == {"__version__"}
