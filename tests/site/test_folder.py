"""Which files the catalog reads, and what it does to its folder."""

import re
from pathlib import Path

import pytest

from tests.support import contract, write
from tests.support.site import ORDERS, index, page, result


def pages():
    return sorted(path.name for path in Path("catalog/contracts").iterdir())


def test_any_id_gets_a_page_of_its_own():
    ids = ["../../up", "a/b", "a:b", "A-B", "a-b", "con", "日本", "x" * 400, "index", ".", "twin", "twin"]
    for number, id in enumerate(ids):
        contract(ORDERS, f"{number}.odcs.yaml", id=id)
    linked = re.findall(r'href="contracts/([^"]*)"', index())
    assert sorted(linked) == pages() and len(linked) == len(ids)
    assert all(re.fullmatch(r"[a-z0-9_-]{1,95}\.html", name) for name in linked)
    assert "a-b.html" in linked and "con.html" not in linked


def test_regenerating_removes_only_what_troth_wrote(cli):
    contract(ORDERS)
    contract(ORDERS, "old.odcs.yaml", id="old")
    write("catalog/contracts/copy.html", page(name="contracts/old.html"))
    write("catalog/contracts/mine.html", "mine")
    Path("old.odcs.yaml").unlink()
    assert "Removed 1 old page." in cli("catalog").out
    assert pages() == ["c.html", "copy.html", "mine.html"]


@pytest.mark.parametrize("name", ["catalog/index.html", "catalog"])
def test_someone_elses_file_is_not_replaced(cli, name):
    contract(ORDERS)
    write(name, "mine")
    done = cli("catalog")
    assert (done.code, Path(name).read_text(), Path("catalog/contracts").exists()) == (2, "mine", False)
    assert "--output" in done.err


def test_files_matches_at_any_depth_and_passes_over_other_yaml(cli):
    contract(ORDERS, "deep/down/orders.yaml")
    contract(ORDERS, "other.odcs.yml", id="other")
    write("compose.yaml", "services: {}")
    assert cli("catalog", "--files", "*.yaml", "--output", "site/").code == 0
    assert [path.name for path in Path("site/contracts").iterdir()] == ["c.html"]
    assert [cli("catalog", "--files", pattern).code for pattern in ("*.nope", "", "a**b")] == [2, 2, 2]


def test_a_contract_that_cannot_be_read_is_listed_with_its_mistake(cli):
    write("bad.odcs.yaml", "schema: [")
    assert result() == "mistake"
    assert "WARNING bad.odcs.yaml:" in cli("catalog").out
