"""Trino. On a user's server, the catalog must be one that takes CREATE SCHEMA and CREATE TABLE AS."""

import os
from contextlib import closing, contextmanager
from dataclasses import dataclass

from tests.conformance.data import as_json, column_type, scalar
from tests.conformance.warehouses import CannotHold, Missing
from tests.support.servers import trino_server
from troth.engines.protocol import Settings
from troth.engines.trino import address
from troth.project.servers import pinned_server
from troth.sql.flavors.trino import TRINO
from troth.sql.types import Kind

AGAINST = "Trino 434, with the memory connector"
COSTLY = True
STRIDE = 2


@dataclass
class Warehouse:
    keys: dict
    engine: object
    throwaway: bool
    flavor = TRINO
    environment = {}  # noqa: RUF012

    def server(self, schema):
        return {**self.keys, "schema": schema}

    def load(self, schema, tables):
        statements = [self._create(schema, table) for table in tables]
        for sql in (f"CREATE SCHEMA {self._name(schema)}", *statements):
            self.engine.fetch(sql)

    def drop(self, schema):
        if not self.throwaway:
            self.engine.fetch(f"DROP SCHEMA {self._name(schema)} CASCADE")

    def _name(self, *parts):
        return TRINO.name(self.keys["catalog"], *parts)

    def _create(self, schema, table):
        types = table.columns.values()
        if not table.rows and not table.is_view:  # far cheaper than a query
            columns = (f"{TRINO.name(name)} {_type(type)}" for name, type in table.columns.items())
            return f"CREATE TABLE {self._name(schema, table.name)} ({', '.join(columns)})"
        rows = (", ".join(map(_value, row, types)) for row in table.rows or [[None] * len(types)])
        values = ", ".join(f"ROW({row})" for row in rows)
        source = f"(VALUES {values})"
        if len(table.rows) > 50:  # the planner would take minutes over so long a list
            row = ", ".join(map(_type, types))
            read = ", ".join("VARCHAR" if type.kind is Kind.DATE else _type(type) for type in types)
            source = f"UNNEST(CAST(CAST(JSON {TRINO.text(as_json(table.rows))} AS ARRAY(ROW({read}))) AS ARRAY(ROW({row}))))"
        query = f"SELECT * FROM {source} AS _rows ({', '.join(map(TRINO.name, table.columns))})"
        kind = "VIEW" if table.is_view else "TABLE"
        return f"CREATE {kind} {self._name(schema, table.name)} AS {query}{' LIMIT 0' * (not table.rows)}"


def _type(type):
    if type.name not in TRINO.types and not type.name.startswith("interval"):
        raise CannotHold(f"the type {type.name}")
    return "interval day to second" if type.name == "interval" else column_type(type, TRINO)


def _value(value, type):
    return f"CAST({'NULL' if value is None else _bare(value, type)} AS {_type(type)})"


def _bare(value, type):
    inner = [child for _, child in type.children]
    match type.kind:
        case Kind.JSON:
            return f"JSON {TRINO.text(value)}"
        case Kind.ARRAY:
            return _array(value, inner[0])
        case Kind.MAP:
            return f"MAP({_array(value, inner[0])}, {_array(value.values(), inner[1])})"
        case Kind.STRUCT:
            return f"ROW({', '.join(map(_value, value.values(), inner))})"
    if type.kind is Kind.TEXT and type.size and len(value) > type.size[0]:
        raise CannotHold("a text longer than its type")
    return scalar(value, type, TRINO)


def _array(values, type):
    return f"ARRAY[{', '.join(_value(value, type) for value in values)}]"


@contextmanager
def local():
    if not trino_server.JAVA.exists():
        raise Missing(trino_server.INSTALL_HINT)
    with trino_server.running() as server, remote(server.keys, throwaway=True) as warehouse:
        yield warehouse


@contextmanager
def remote(server, throwaway=False):
    settings = Settings({} if throwaway else os.environ, timeout=600)
    place = address(pinned_server({key: str(value) for key, value in server.items()}), settings)
    with closing(place.connect(settings)) as engine:
        yield Warehouse(server, engine, throwaway)
