"""The SQL of MySQL 8.0.17 and later, and of MariaDB 10.7 and later.

A cast of a bad value gives a made-up one and a warning, so each is guarded. No template holds a backslash or
a double quote, whose meanings depend on `sql_mode`.
"""

import json
import re
from bisect import bisect_left
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import Any
from zoneinfo import ZoneInfo

from troth.base.errors import QueryError
from troth.contract.model import Step
from troth.sql.flavor import (
    TIMES,
    Computed,
    DbtTraits,
    Flavor,
    Lacking,
    Quotes,
    Template,
    Tuning,
    WriteLog,
    doubled,
)
from troth.sql.regex_syntax import ICU, PCRE
from troth.sql.relation import Relation
from troth.sql.types import COMMON_TYPES, Kind, Type, spelt

_START = datetime(1970, 1, 1)
_WEEK = 7 * 24 * 60
_END = 69 * 52 * _WEEK  # minutes to late 2038, as far as MySQL's own TIMESTAMP goes

_INTEGERS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64}
_TEXTS = ("tinytext", "mediumtext", "longtext", "set", "inet4", "inet6")
_BYTES = ("tinyblob", "mediumblob", "longblob", "binary", "varbinary")
ESCAPES = {"'": "''", "\\": "\\\\"}
_EXACT = "DECIMAL(65, 30)"
_NO_ZONED_TIME = Lacking("MySQL has no time of day with a zone.")

_CLOCK = "[0-9:]+([.][0-9]{{1,6}})?"
_LOCAL = f"CAST(REGEXP_SUBSTR({{0}}, '^[0-9-]+([ T]{_CLOCK})?') AS DATETIME(6))"
_OFFSET = "REPLACE(COALESCE(REGEXP_SUBSTR({0}, '[+-][0-9:]+$'), ''), ':', '')"
_OFFSET_SECONDS = f"TIME_TO_SEC(CAST(RPAD({_OFFSET}, 7, '0') AS SIGNED))"  # +05:30 is the time 53000
# 0000-00-00 and 2024-06-00 can be stored, and have no age. Each counts as the earliest day that it may mean.
_REAL_DAY = "CAST(REPLACE(REPLACE({0}, '0000-', '0002-'), '-00', '-01') AS DATETIME(6))"
_TO_FILE = re.compile(r"into\b.*(outfile|dumpfile)|load_file", re.IGNORECASE | re.DOTALL)


def _in_zone(sql: str, quoted_zone: str) -> str:
    """The time in UTC when clocks in the zone show this timestamp.

    CONVERT_TZ gives NULL on a server without zone tables, and most are installed that way.
    """
    changes, offsets = _offset_changes(quoted_zone.strip("'"))
    if not changes:
        return f"({sql} - INTERVAL {offsets[0]} SECOND)" if offsets[0] else sql
    minutes = f"TIMESTAMPDIFF(MINUTE, '{_START.date()}', {sql})"
    era = f"INTERVAL({minutes}, {','.join(map(str, changes))})"
    return f"({sql} - INTERVAL ELT(1 + {era}, {','.join(map(str, offsets))}) SECOND)"


@cache
def _offset_changes(name: str) -> tuple[list[int], list[int]]:
    """The local minutes at which the zone's offset changes, and the offsets in seconds around them."""
    zone = ZoneInfo(name)

    def offset(minute: int) -> int:
        # A time that the clocks skip or repeat is standard time, as on PostgreSQL and DuckDB.
        local = (_START + timedelta(minutes=minute)).replace(tzinfo=zone)
        return min(
            int((local.replace(fold=fold).utcoffset() or timedelta()).total_seconds()) for fold in (0, 1)
        )

    changes, offsets = [], [offset(0)]
    for start in range(0, _END, _WEEK):
        if (later := offset(start + _WEEK)) != offsets[-1]:
            changes.append(
                bisect_left(range(_END + 1), True, start, start + _WEEK, key=lambda m: offset(m) == later)
            )
            offsets.append(later)
    return changes, offsets


class _InAnyMode(Quotes):
    """Quotes for SQL that runs where troth cannot ask whether a backslash escapes, as in dbt."""

    def __call__(self, text: str) -> str:
        stand_in = next((each for each in "~!@#" if each not in text), None)
        if "\\" not in text:
            return super().__call__(text)
        if not stand_in:
            return f"_utf8mb4 X'{text.encode().hex()}'"
        spelt = super().__call__(text.replace("\\", stand_in))
        return f"REPLACE({spelt}, '{stand_in}', CHAR(92 USING ascii))"


def _vet(query: str) -> None:
    """Strings and comments are searched too: their ends depend on the mode, and some comments are run."""
    if _TO_FILE.search(query):
        raise QueryError("A rule's query may not read or write the server's files.")


def _instant(iso: str) -> str:
    try:
        moment = datetime.fromisoformat(iso).astimezone(UTC).replace(tzinfo=None)
    except OverflowError:  # within hours of the year 1 or 10,000
        moment = datetime.min if iso < "1" else datetime.max
    return f"TIMESTAMP '{moment}'"


def _over_elements(query: str) -> Template:
    """`{rows}` in the query has a row for each element of a JSON array."""

    def fill(array: str, name: str, other: str) -> str:
        type = "LONGTEXT CHARACTER SET utf8mb4" if array.startswith("JSON_KEYS(") else "JSON"
        rows = f"JSON_TABLE({array}, '$[*]' COLUMNS ({name} {type} PATH '$')) AS _of{name}"
        return query.format(array, name, other, rows=rows)

    return Computed(fill)


def _collated(collation: str) -> dict[str, Any]:
    """The templates that must not heed a column's character set, nor ignore case, accents or end spaces."""
    exact = f"(CONVERT({{0}} USING utf8mb4) COLLATE {collation})"
    return {
        "exact_text": exact,
        "trim": f"TRIM({exact})",
        "search": f"({exact} REGEXP {{1}})",
        "rewrite": f"REGEXP_REPLACE({exact}, {{1}}, {{2}})",
    }


def _types() -> dict[str, Type]:
    types = {
        **COMMON_TYPES,
        **{name: Type(Kind.TEXT, name) for name in _TEXTS},
        **{name: Type(Kind.OTHER, name) for name in _BYTES},
        **spelt(Type(Kind.INTEGER, "tinyint", bits=8), "int1"),
        **spelt(Type(Kind.INTEGER, "mediumint", bits=24), "int3"),
        **spelt(Type(Kind.INTEGER, "year")),
        **spelt(Type(Kind.INTEGER, "bit")),
        **dict.fromkeys(("boolean", "bool"), Type(Kind.BOOLEAN, "tinyint", (1,), bits=8)),
        **spelt(COMMON_TYPES["decimal"], "fixed"),
        **spelt(COMMON_TYPES["real"], "float"),
        "timestamp": COMMON_TYPES["timestamptz"],  # an instant, unlike DATETIME
    }
    for name in (*_INTEGERS, "decimal", "float", "double"):
        type = types[name]
        unsigned = replace(type, name=f"{type.name} unsigned", signed=False) if name in _INTEGERS else type
        types |= dict.fromkeys((f"{name} unsigned", f"{name} unsigned zerofill"), unsigned)
    return types | {"serial": types["bigint unsigned"]}


def _of_table(sql: str, flavor: Flavor, table: Relation) -> str:
    schema, name = flavor.text(table.schema or ""), flavor.text(table.name or "")
    listed = f"information_schema.TABLES WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME = {name}"
    return f"SELECT {sql} FROM {listed}"


def _last_write(flavor: Flavor, table: Relation) -> str:
    """InnoDB forgets it when the server restarts."""
    return _of_table("UNIX_TIMESTAMP(MAX(UPDATE_TIME))", flavor, table)


MYSQL = Flavor(
    dialect="mysql",
    dbt=DbtTraits(
        narrows={"decimal", "varchar", "char", "bit", *TIMES},
        time_digits=6,
        names="as written",
        set_utc="SET time_zone = '+00:00'",
    ),
    max_columns=500,
    name_quotes=doubled("`"),
    text_quotes=_InAnyMode("'", ESCAPES),
    fold=str,
    lenient_equality=True,
    tuning=Tuning(folds_rules=True, hash_joins=False),
    ddl=frozenset({"not null"}),
    types=_types(),
    type_spellings={
        **dict.fromkeys(("array", "map", "struct"), "json"),
        "enum": "text",
        "uuid": "char(36)",
        "number": "decimal(65, 30)",
        "real": "float",
        "timestamp": "datetime(6)",
        "timestamptz": "timestamp(6)",
        "time": "time(6)",
        "timetz": _NO_ZONED_TIME,
    },
    stand_ins={"year": ("({0} + 0)", "smallint")},  # beside a YEAR, the number 70 is 1970
    casts={
        "TEXT": "CAST({0} AS CHAR)",
        "DOUBLE PRECISION": "CAST({0} AS DOUBLE)",
        **dict.fromkeys(("TIMESTAMP", "TIMESTAMPTZ"), "CAST({0} AS DATETIME(6))"),
    },
    safe_cast=None,
    parsers={
        "DATE": "CAST(REGEXP_SUBSTR({0}, '^[0-9-]+') AS DATE)",
        "TIME": f"CAST(REGEXP_SUBSTR({{0}}, '^{_CLOCK}') AS TIME(6))",
        "TIMESTAMP": _LOCAL,
        "TIMESTAMPTZ": f"({_LOCAL} - INTERVAL {_OFFSET_SECONDS} SECOND)",
        "JSON": "CASE WHEN JSON_VALID({0}) THEN JSON_EXTRACT({0}, '$') END",
        _EXACT: "CASE WHEN {0} REGEXP '^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]{{1,2}})? *$' "
        f"THEN IF(ABS(CAST({{0}} AS DOUBLE)) < 1e34, CAST({{0}} AS {_EXACT}), NULL) END",
    },
    literals={
        "REAL": "CAST('{0}' AS FLOAT)",
        "DOUBLE PRECISION": "CAST('{0}' AS DOUBLE)",
        "TIMESTAMPTZ": Computed(_instant),
        "TIMETZ": _NO_ZONED_TIME,
    },
    as_text={
        Kind.INTEGER: "CAST({0} + 0 AS CHAR)",  # a BIT would be bytes, and ZEROFILL would pad
        Kind.BOOLEAN: "CASE {0} WHEN 1 THEN 'true' WHEN 0 THEN 'false' ELSE CAST({0} AS CHAR) END",
    },
    parsed_integer="DECIMAL(65, 0)",
    parsed_number="DOUBLE",
    tie_breaker=_EXACT,
    pair="CONCAT({0} + 0, ' ', COALESCE({1}, ''))",
    not_nan={},
    remainder="ABS({0} % {1})",  # a decimal can come out as -0, which is not 0
    as_written="CAST(CAST({0} AS CHAR) AS DECIMAL(65, 30))",
    type_of="JSON_TYPE(JSON_EXTRACT(JSON_ARRAY({0}), '$[0]'))",
    type_names={"timestamptz": "TIMESTAMP"},
    differs="NOT ({0} <=> {1})",
    regex=ICU,
    length="CHAR_LENGTH({0})",
    **_collated("utf8mb4_0900_bin"),
    epoch=f"(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {_REAL_DAY}) * 0.000001)",
    in_zone=Computed(lambda sql, zone: sql if zone == "'UTC'" else _in_zone(_REAL_DAY.format(sql), zone)),
    # The last day, a common way to write "never", has none after it.
    next_day=f"(LEAST(CAST({_REAL_DAY} AS DATE), DATE '9999-12-29') + INTERVAL 1 DAY)",
    has_infinity=True,  # in that 0000-00-00 lies before every day
    now="UTC_TIMESTAMP(6)",
    utc_now="UTC_TIMESTAMP(6)",
    storage=partial(_of_table, "CREATE_TIME"),
    write_logs=(WriteLog("the table's UPDATE_TIME", _last_write),),
    months_ago="(UTC_TIMESTAMP(6) - INTERVAL {0} MONTH)",
    to_json="JSON_EXTRACT(JSON_ARRAY({0}), '$[0]')",
    json_member="JSON_EXTRACT({0}, {1})",
    json_path=lambda key: "$." + json.dumps(key, ensure_ascii=False),
    json_text="CASE WHEN JSON_TYPE({0}) <> 'NULL' THEN JSON_UNQUOTE({0}) END",
    json_kind="JSON_TYPE({0})",
    json_kinds={
        "null": ("NULL",),
        "string": ("STRING", "DATE", "TIME", "DATETIME", "TIMESTAMP"),
        "number": ("INTEGER", "UNSIGNED INTEGER", "DOUBLE", "DECIMAL"),
        "boolean": ("BOOLEAN",),
        "array": ("ARRAY",),
        "object": ("OBJECT",),
    },
    elements={
        (Kind.JSON, Step.ITEMS): "{0}",
        (Kind.JSON, Step.KEYS): "JSON_KEYS({0})",
        (Kind.JSON, Step.VALUES): "JSON_EXTRACT({0}, '$.*')",
    },
    explode=_over_elements("SELECT {1} FROM {2}, {rows}"),
    # Not EXISTS, which the optimiser would turn into a join that loses sight of the outer row.
    any_element=_over_elements("(SELECT COUNT(CASE WHEN {2} THEN 1 END) FROM {rows}) > 0"),
    sum_elements=_over_elements("(SELECT COALESCE(SUM({2}), 0) FROM {rows})"),
    distinct_elements=_over_elements("(SELECT COUNT(DISTINCT {2}) FROM {rows})"),
    array_length="JSON_LENGTH({0})",
    vet=_vet,
)

# MariaDB, as its differences from MySQL. Its JSON is text, which it compares as written.
_COLLATION = "utf8mb4_nopad_bin"
_COLLATED = _collated(_COLLATION)
_exact = _COLLATED["exact_text"].format


def _member(json: str, path: str) -> str:
    if re.fullmatch(r"""'\$\."[\w .-]*"'""", path, re.ASCII):
        return f"JSON_EXTRACT({json}, {path})"
    # A path for `ü` misses the key `\u00fc`, so the key is first looked up in the document's own spelling.
    keys = f"JSON_TABLE(JSON_KEYS({json}), '$[*]' COLUMNS (_key JSON PATH '$')) AS _members"
    wanted = f"{_exact('JSON_UNQUOTE(_key)')} = JSON_UNQUOTE(SUBSTRING({path}, 3))"
    return f"JSON_EXTRACT({json}, (SELECT CONCAT('$.', MIN(_key)) FROM {keys} WHERE {wanted}))"


def _among(query: str, _equal: str, *keys: str) -> str:
    """IN is answered from an index, if the keys are short. EXISTS would scan once for each row."""
    short = ["UNHEX(SHA2({0}, 256))" if key.endswith(f"{_COLLATION})") else "{0}" for key in keys]
    ours = ", ".join(each.format(key) for each, key in zip(short, keys, strict=True))
    theirs = ", ".join(each.format(f"_k{number}") for number, each in enumerate(short))
    return f"COALESCE(({ours}) IN (SELECT {theirs} FROM ({query}) AS _keys), FALSE)"


MARIADB = replace(
    MYSQL,
    type_spellings={**MYSQL.type_spellings, "uuid": "uuid"},
    type_names={},
    regex=PCRE,
    among=Computed(_among),
    **_COLLATED,
    json_member=Computed(_member),
    as_key={
        Kind.JSON: _exact("IF(JSON_TYPE({0}) = 'STRING', JSON_QUOTE(JSON_UNQUOTE({0})), JSON_NORMALIZE({0}))")
    },
)
