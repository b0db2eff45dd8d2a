"""Trino's SQL."""

import re

from troth.base.errors import QueryError
from troth.contract.model import Step
from troth.sql.flavor import DELTA_WRITES, TIMES, Computed, DbtTraits, Flavor, Tuning, WriteLog
from troth.sql.regex_syntax import JONI
from troth.sql.relation import Relation
from troth.sql.types import COMMON_TYPES, Kind, Type, spelt

_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|--[^\r\n]*|/\*.*?\*/""", re.DOTALL)
_TABLE_FUNCTION = re.compile(r"\btable\s*\((?!\s*(?:sequence|exclude_columns)\s*\()", re.IGNORECASE)

# A cast would take the session's zone for a timestamp that has none, and drop the zone of one that has.
_INSTANT = "IF(typeof({0}) LIKE '%zone', {0}, with_timezone(CAST({0} AS TIMESTAMP(6)), 'UTC'))"
# A cast takes no `T`, and would round what other engines cut off.
_ISO = r"regexp_replace(regexp_replace({0}, '(\d)T', '$1 '), '(\.\d{{6}})\d+', '$1')"
_AS_JSON_TEXT = "json_format(CAST({0} AS JSON))"
_MEMBERS = "TRY_CAST({0} AS MAP(VARCHAR, JSON))"


def _vet(query: str) -> None:
    if _TABLE_FUNCTION.search(_QUOTED_OR_COMMENT.sub(" ", query)):
        raise QueryError(
            "A rule's query may not call a connector's table function, which could write.",
            "Put the call in a view.",
        )


def _number(digits: str) -> str:
    return digits if "." in digits or len(digits) < 19 else f"DECIMAL '{digits}'"


def _log_of(flavor: Flavor, table: Relation, log: str) -> str:
    return table.sql.removesuffix(flavor.name(table.name or "")) + flavor.name(f"{table.name}${log}")


def _last_snapshot(flavor: Flavor, table: Relation) -> str:
    """A `replace` only compacts files."""
    log = _log_of(flavor, table, "snapshots")
    return f"SELECT to_unixtime(MAX(committed_at)) FROM {log} WHERE operation NOT IN ('replace', 'delete')"


def _first_snapshot(flavor: Flavor, table: Relation) -> str:
    """An Iceberg table that is replaced starts a new line of snapshots."""
    return f"SELECT MAX(committed_at) FROM {_log_of(flavor, table, 'snapshots')} WHERE parent_id IS NULL"


def _last_commit(flavor: Flavor, table: Relation) -> str:
    log = _log_of(flavor, table, "history")
    return f'SELECT to_unixtime(MAX("timestamp")) FROM {log} WHERE operation IN ({DELTA_WRITES})'


TRINO = Flavor(
    dialect="trino",
    dbt=DbtTraits(narrows={"decimal", "char", *TIMES}, time_digits=12, names="lower case"),
    max_columns=200,  # each query is compiled to Java methods, whose size is limited
    tuning=Tuning(folds_rules=True),
    types={
        **COMMON_TYPES,
        **spelt(COMMON_TYPES["varchar"], "text", "string", "str"),
        **spelt(Type(Kind.INTEGER, "tinyint", bits=8), "int1"),
        **spelt(Type(Kind.TEXT, "ipaddress")),
    },
    type_spellings={
        **dict.fromkeys(("text", "enum"), "varchar"),
        "number": "decimal(38, 9)",
        "timestamp": "timestamp(6)",
        "timestamptz": "timestamp(6) with time zone",
        "time": "time(6)",
        "timetz": "time(6) with time zone",
        "blob": "varbinary",
        "array": "array({0})",
        "struct": "row({0})",
    },
    stand_ins={"char": ("rtrim(CAST({0} AS VARCHAR), ' ')", "varchar")},  # the padding is not part of it
    casts={
        "TEXT": "CAST({0} AS VARCHAR)",
        "TIMESTAMP": "CAST({0} AS TIMESTAMP(6))",
        "TIMESTAMPTZ": _INSTANT,
    },
    parsers={
        "DATE": "TRY_CAST(regexp_extract({0}, '^[0-9-]+') AS DATE)",
        "TIME": r"TRY_CAST(regexp_extract({0}, '^[0-9:]+(\.\d{{1,6}})?') AS TIME(6))",
        "TIMESTAMP": f"TRY_CAST({_ISO} AS TIMESTAMP(6))",
        "TIMESTAMPTZ": f"TRY_CAST({_ISO} AS TIMESTAMP(6) WITH TIME ZONE)",
        "JSON": "TRY(json_parse({0}))",
    },
    safe_cast="TRY_CAST(trim({0}) AS {1})",
    literals={"DECIMAL": Computed(_number), "TIMETZ": "TIME '{0}'", "TIMESTAMPTZ": "TIMESTAMP '{0}'"},
    as_text={
        Kind.FLOAT: "IF({0} IS NOT NULL, format('%s', {0}))",  # a cast writes 0.1 as 1.0E-1
        **dict.fromkeys((Kind.ARRAY, Kind.MAP, Kind.STRUCT), _AS_JSON_TEXT),
        Kind.JSON: "json_format({0})",
    },
    as_key={Kind.JSON: r"regexp_replace(json_format({0}), '\A(-?\d+)\.0\z', '$1')"},
    parsed_integer="DECIMAL(38, 0)",
    parsed_number="DOUBLE",
    tie_breaker="DECIMAL(38, 18)",
    # Rows that hold a NULL are neither equal nor unequal.
    pair="concat(CAST({0} + 0 AS VARCHAR), ' ', COALESCE(CAST({1} AS VARCHAR), ''))",
    not_nan={Kind.FLOAT: "NOT is_nan({0})"},
    type_of=r"regexp_replace(typeof({0}), '\(\d+\)')",
    type_names={"real": "real", "double": "double", "timestamptz": "timestamp with time zone"},
    regex=JONI,
    search="regexp_like({0}, {1})",
    rewrite="regexp_replace({0}, {1}, {2})",
    trim="TRIM(' ' FROM {0})",
    epoch=f"to_unixtime({_INSTANT})",
    utc_now="CAST(CURRENT_TIMESTAMP AT TIME ZONE 'UTC' AS TIMESTAMP(6))",
    storage=_first_snapshot,
    write_logs=(
        WriteLog("the Iceberg table's last snapshot", _last_snapshot),
        WriteLog("the Delta table's last commit", _last_commit),
    ),
    in_zone="with_timezone({0}, {1})",
    on_clocks="CAST(at_timezone({0}, {1}) AS TIMESTAMP(6))",
    next_day="(CAST({0} AS TIMESTAMP(6)) + INTERVAL '1' DAY)",
    to_json="CAST({0} AS JSON)",
    json_member=f"element_at({_MEMBERS}, {{1}})",  # a path would take the key `0` for a place in an array
    json_text="COALESCE(json_extract_scalar({0}, '$'), NULLIF(json_format({0}), 'null'))",
    json_kind="translate(substr(json_format({0}), 1, 1), 'f-123456789', 't0000000000')",
    json_kinds={
        "null": ("n",),
        "string": ('"',),
        "number": ("0",),
        "boolean": ("t",),
        "array": ("[",),
        "object": ("{",),
    },
    elements={
        (Kind.ARRAY, Step.ITEMS): "{0}",
        (Kind.MAP, Step.KEYS): "map_keys({0})",
        (Kind.MAP, Step.VALUES): "map_values({0})",
        (Kind.JSON, Step.ITEMS): "TRY_CAST({0} AS ARRAY(JSON))",
        (Kind.JSON, Step.KEYS): f"map_keys({_MEMBERS})",
        (Kind.JSON, Step.VALUES): f"map_values({_MEMBERS})",
    },
    # UNNEST spreads a row over columns, so each element is first put in one.
    explode="SELECT {1} FROM {2} CROSS JOIN UNNEST(transform({0}, _e -> ROW(_e))) AS _elements ({1})",
    any_element="cardinality(filter({0}, {1} -> {2})) > 0",
    sum_elements="COALESCE(reduce({0}, 0e0, (_sum, {1}) -> _sum + COALESCE({2}, 0), _sum -> _sum), 0)",
    distinct_elements="cardinality(array_distinct(filter(transform({0}, {1} -> {2}), _e -> _e IS NOT NULL)))",
    array_length="cardinality({0})",
    vet=_vet,
)
