"""`troth compare` counts what a plain comparison in Python counts."""

import json
import math
from collections import Counter

import duckdb
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import troth
from tests.support import DUCKDB_SERVER, contract, postgres_server

NAN = float("nan")
VALUES = {
    "n": [None, -1, 0, 1],
    "wide": [None, -1, 0, 10**30, 10**30 + 1],
    "x": [None, NAN, math.inf, 0.0, -0.0, 1.5, 1e308, -1e308, 5e-324],
    "s": [None, "", "a", "A", "a ", "NULL"],
    "tags": [None, [], [None], ["a, b"], ["a", "b"], ["b", "a"], ["NULL"]],
    "place": [None, (None, None), ("a", None), (None, 1), ("a", 1)],
    "doc": [None, "null", "{}", '{"a": 1, "b": [2]}', '{"b":[2],"a":1}', '{"a": 1, "b": [3]}'],
}
TYPES = {"n": "int", "wide": "decimal(38, 0)", "x": "float8", "s": "text", "tags": "text[]", "place": "place"}
KEYS = st.tuples(st.sampled_from([None, 1, 2]), st.sampled_from([None, "a", "A"]))


@st.composite
def versions(draw):
    """Two lists of rows, of which the second is mostly the first."""
    is_keyed = draw(st.booleans())
    keys = draw(st.sampled_from([KEYS, KEYS.filter(all)]))
    row = st.tuples(keys, *map(st.sampled_from, VALUES.values())).map(lambda each: (*each[0], *each[1:]))
    old = draw(st.lists(row, max_size=5, unique_by=(lambda each: each[:2]) if is_keyed else None))
    new = [list(each) for each in old]
    for _ in range(draw(st.integers(0, 3))):
        edit = draw(st.sampled_from(["add", "drop", "repeat", "set", "set", "swap"])) if new else "add"
        at, other = (draw(st.integers(0, max(0, len(new) - 1))) for _ in range(2))
        column = draw(st.integers(0, len(VALUES) - 1))
        if edit in ("add", "repeat"):
            new.append(list(draw(row) if edit == "add" else new[at]))
        elif edit == "drop":
            del new[at]
        elif edit == "set":
            new[at][column + 2] = draw(st.sampled_from(list(VALUES.values())[column]))
        else:
            new[at][column + 2], new[other][column + 2] = new[other][column + 2], new[at][column + 2]
    return is_keyed, old, draw(st.permutations(new))


def _meaning(row):
    *others, x, s, tags, place, doc = row
    doc = doc and json.dumps(json.loads(doc), sort_keys=True)
    return (*others, "nan" if x != x else x, s, tags if tags is None else tuple(tags), place, doc)


def _in_python(is_keyed, old, new):
    """Added, removed and changed rows, with the changes by column. None if the key is not unique."""
    old, new = [list(map(_meaning, side)) for side in (old, new)]
    if not is_keyed:
        return (Counter(new) - Counter(old)).total(), (Counter(old) - Counter(new)).total(), 0, None
    before, after = ({row[:2]: row[2:] for row in side} for side in (old, new))
    if len(after) < len(new):
        return None
    both = before.keys() & after.keys()
    columns = Counter(
        name for key in both for name, a, b in zip(VALUES, before[key], after[key], strict=True) if a != b
    )
    return len(after) - len(both), len(before) - len(both), sum(before[k] != after[k] for k in both), columns


def _literal(value):
    if isinstance(value, list | tuple):
        inner = ", ".join(map(_literal, value))
        return f"array[{inner}]::text[]" if isinstance(value, list) else f"row({inner})::place"
    return "null" if value is None else f"'{value}'"


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_counts_are_those_of_python(engine, request):
    cluster = request.getfixturevalue("postgres") if engine == "postgres" else None
    if cluster:
        with cluster.connect() as connection:
            connection.execute(
                "create type place as (city text, zip int); create schema was; create schema now"
            )
    servers = [
        (postgres_server(cluster, schema, username="postgres") if cluster else DUCKDB_SERVER)
        | {"server": schema, "schema": schema}
        for schema in ("was", "now")
    ]
    columns = ", ".join(f"{name} {TYPES.get(name, 'json')}" for name in VALUES)

    def load(old, new):
        with cluster.connect() if cluster else duckdb.connect("data.duckdb") as connection:
            if not cluster:
                connection.execute("create type if not exists place as struct(city text, zip int)")
            for schema, rows in (("was", old), ("now", new)):
                connection.execute(f"create schema if not exists {schema}; drop table if exists {schema}.t")
                connection.execute(f"create table {schema}.t (a int, b text, {columns})")
                for row in rows:
                    connection.execute(f"insert into {schema}.t values ({', '.join(map(_literal, row))})")

    @settings(max_examples=80, suppress_health_check=[HealthCheck.too_slow])
    @given(versions())
    def check(case):
        is_keyed, old, new = case
        load(old, new)
        key = json.dumps([{"name": name, "primaryKey": is_keyed} for name in "ab"])
        path = contract(f"schema: [{{name: t, properties: {key}}}]", servers=servers)
        report = troth.compare(path, server="now", against="was")
        (found,) = report.tables
        if not (expected := _in_python(*case)):
            assert "is not unique" in found.error
            assert report.exit_code() == 2
            return
        *counts, changes = expected
        assert not found.error
        assert (found.rows.old, found.rows.new) == (len(old), len(new))
        assert [found.rows.added, found.rows.removed, found.rows.changed] == counts
        assert changes is None or {each.name: each.changed for each in found.columns} == changes
        assert report.exit_code() == any(counts[1:])

    check()
