"""The manual says what the product does."""

import re
import runpy
import shutil
import subprocess
import sys

import pytest
from support import ROOT

import troth

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.fixture(params=["duckdb", "postgres"])
def shop(request, monkeypatch):
    """A copy of the example, and a function that loads its data."""
    shutil.copytree(ROOT / "examples/shop", "shop", ignore=shutil.ignore_patterns("*.duckdb"))
    monkeypatch.chdir("shop")
    target = []
    if request.param == "postgres":
        cluster = request.getfixturevalue("postgres")
        with cluster.connect() as connection:
            connection.execute("drop database if exists shop")
            connection.execute("create database shop")
        for key, value in {"HOST": cluster.host, "PORT": cluster.port, "USERNAME": "postgres"}.items():
            monkeypatch.setenv(f"DATACONTRACT_POSTGRES_{key}", str(value))
        target = ["--postgres", f"postgresql://postgres@{cluster.host}:{cluster.port}/shop"]
    return request.param, lambda *flags: subprocess.run(
        [sys.executable, "load.py", *target, *flags], check=True
    )


def test_the_shop_is_green_until_a_negative_order(shop):
    server, load = shop
    load()
    assert (troth.lint().result, troth.test(server=server).result) == ("passed", "passed")
    load("--negative-order")
    failure = repr(troth.test(server=server)).split("\n\n")[0]
    assert failure.startswith("FAILED orders.total_amount")
    assert server == "postgres" or failure in PAGES[0].read_text(encoding="utf-8")
