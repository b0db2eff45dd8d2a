"""The picture of a contract's neighbours."""

import re
from itertools import pairwise

import pytest

from tests.support import DUCKDB_SERVER, contract, database
from tests.support.manifests import project
from tests.support.site import page, record, words


def describe(table, id, **server):
    body = f"schema: [{{name: {table}, properties: [{{name: x, required: true}}]}}]"
    contract(body, f"{id}.odcs.yaml", [DUCKDB_SERVER | server], id=id)


def links(id):
    """The pages that a contract's picture leads to, each with the words in its box."""
    picture = re.search(r'<svg class="lineage".*?</svg>', page(name=f"contracts/{id}.html"), re.S)[0]
    found = re.findall(r'<a href="([\w-]+)\.html">.*?</title>(.*?)</a>', picture, re.S)
    return {id: words(box) for id, box in found}


def test_a_namesake_in_another_database_does_not_stand_for_a_broken_source():
    project(mart="select x from @t")
    describe("t", "a-partner", database="other.duckdb", schema="partner")
    describe("t", "source", schema="raw")
    describe("mart", "mart")
    database("create schema partner; create table partner.t as select 1 as x", "other.duckdb")
    database("create schema raw; create table raw.t as select null as x")
    record()
    assert links("mart") == {"source": "raw.t source Broken"}
    assert 'class="lineage"' not in page(name="contracts/a-partner.html")


def test_of_two_contracts_for_one_table_the_box_shows_the_worse():
    project(mart="select x from @t")
    contract("schema: [{name: t, properties: [{name: x}]}]", "lax.odcs.yaml", id="lax")
    describe("t", "strict")
    describe("mart", "mart")
    database("create table t as select null as x")
    record()
    assert links("mart") == {"strict": "raw.t source Broken"}


@pytest.mark.parametrize(("between", "is_dotted"), [(1, False), (2, False), (3, True), (30, True)])
def test_models_without_contracts_do_not_end_the_way(between, is_dotted):
    chain = ["t", *(f"m{n}" for n in range(between)), "mart"]
    project(**{child: f"select x from @{parent}" for parent, child in pairwise(chain)})
    describe("t", "source")
    describe("mart", "mart")
    assert (list(links("source")), list(links("mart"))) == (["mart"], ["source"])
    assert ('class="skips"' in page(name="contracts/mart.html")) == is_dotted


def test_a_crowded_column_keeps_what_leads_to_a_contract():
    dead_ends = {f"a{n}": "select x from @t" for n in range(12)}
    project(**dead_ends, z1="select x from @t", z2="select x from @z1", mart="select x from @z2")
    describe("t", "source")
    describe("mart", "mart")
    assert list(links("source")) == ["mart"] and "what is not drawn" in page(name="contracts/source.html")
