"""BigQuery's SQL."""

from decimal import Decimal
from functools import partial

from troth.contract.model import Step
from troth.sql.flavor import Computed, DbtTraits, Flavor, Hashing, Lacking, Tuning, WriteLog, backslashed
from troth.sql.regex_syntax import RE2
from troth.sql.relation import Relation
from troth.sql.types import COMMON_TYPES, Kind, Type, spelt


def _exact(digits: str) -> str:
    """Bare digits are a float if they hold a point, and an error if they pass 64 bits."""
    number = Decimal(digits)
    fraction = len(digits.partition(".")[2])
    if not fraction and abs(number) < 2**63:
        return digits
    if fraction <= 9 and number.adjusted() < 29:
        return f"NUMERIC '{digits}'"
    return f"BIGNUMERIC '{digits}'" if number.adjusted() < 38 else f"CAST('{digits}' AS FLOAT64)"


def _clock(sql: str) -> str:
    """A cast wants the seconds, and no more than six digits after them."""
    with_seconds = rf"REGEXP_REPLACE({sql}, r'^([^:]*:\d+)([^:\d]|$)', r'\1:00\2')"
    return rf"REGEXP_REPLACE({with_seconds}, r'(\.\d{{{{6}}}})\d+', r'\1')"


_PLAIN = "COLLATE({0}, '')"  # the regex functions refuse a text that has a collation
# Of the ways to write an offset, only +hh:mm is read. The 00 stands for no mm.
_WITH_OFFSET = (
    f"REGEXP_REPLACE(REGEXP_REPLACE({_PLAIN}, r'(Z|UTC)$', '+00') || '00', "
    r"r'(:[\d.]+) ?([-+]\d\d):?(\d\d)(00)?$', r'\1\2:\3')"
)
_AS_JSON = "TO_JSON_STRING({0})"
# JSON_KEYS puts a key in quotes if it is not a plain word.
_KEY = """IF(STARTS_WITH(_key, '"'), JSON_VALUE(SAFE.PARSE_JSON(_key)), _key)"""
_KEYS = "FROM UNNEST(JSON_KEYS({0}, 1)) AS _key"
_ONE_WIDTH = {Kind.INTEGER: COMMON_TYPES["bigint"], Kind.FLOAT: COMMON_TYPES["double"]}
_NO_TIMETZ = Lacking("BigQuery has no time of day with a zone.")


def _latest(column: str, view: str, flavor: Flavor, table: Relation) -> str:
    dataset = table.sql.removesuffix(flavor.name(table.name or ""))
    return (
        f"SELECT {flavor.epoch.format(f'MAX({column})')} "
        f"FROM {dataset}INFORMATION_SCHEMA.{view} WHERE table_name = {flavor.text(table.name or '')}"
    )


# A table's own time of modification also moves with its description. That of its partitions does not.
_last_write = partial(_latest, "last_modified_time", "PARTITIONS")


BIGQUERY = Flavor(
    dialect="bigquery",
    dbt=DbtTraits(narrows=set(), compares_members=True, names="as written"),
    max_columns=500,  # a query may be a megabyte long
    name_quotes=backslashed("`"),
    text_quotes=backslashed("'"),
    fold=str,
    aliases_tables=True,
    tuning=Tuning(folds_rules=True),
    ddl=frozenset({"not null"}),
    null_arrays=False,
    types={
        **COMMON_TYPES,
        **spelt(COMMON_TYPES["varchar"], "string", "text", "str"),
        **{name: _ONE_WIDTH[type.kind] for name, type in COMMON_TYPES.items() if type.kind in _ONE_WIDTH},
        **spelt(COMMON_TYPES["bigint"], "tinyint", "byteint"),
        **spelt(Type(Kind.DECIMAL, "bignumeric"), "bigdecimal"),
        "timestamp": COMMON_TYPES["timestamptz"],  # the one without a zone is DATETIME
    },
    type_spellings={
        **dict.fromkeys(("text", "varchar", "char", "uuid", "enum"), "STRING"),
        **dict.fromkeys(("smallint", "integer", "bigint"), "INT64"),
        **dict.fromkeys(("real", "double"), "FLOAT64"),
        **dict.fromkeys(("json", "map"), "JSON"),
        "decimal": "NUMERIC",
        "boolean": "BOOL",
        "timestamp": "DATETIME",
        "timestamptz": "TIMESTAMP",
        "timetz": _NO_TIMETZ,
        "blob": "BYTES",
        "array": "ARRAY<{0}>",
        "struct": "STRUCT<{0}>",
    },
    casts={
        "TEXT": "CAST({0} AS STRING)",
        "DOUBLE PRECISION": "CAST({0} AS FLOAT64)",
        "TIMESTAMP": "CAST({0} AS DATETIME)",
        "TIMESTAMPTZ": "CAST({0} AS TIMESTAMP)",
    },
    casts_to_sizes=False,
    safe_cast="SAFE_CAST({0} AS {1})",
    parsers={
        "DATE": rf"SAFE_CAST(REGEXP_EXTRACT({_PLAIN}, r'^[\d-]+') AS DATE)",
        "TIME": "SAFE_CAST(" + _clock(rf"REGEXP_EXTRACT({_PLAIN}, r'^[\d:.]+')") + " AS TIME)",
        "TIMESTAMP": f"SAFE_CAST({_clock(_PLAIN)} AS DATETIME)",
        "TIMESTAMPTZ": f"SAFE_CAST({_clock(_WITH_OFFSET)} AS TIMESTAMP)",
        "JSON": "SAFE.PARSE_JSON({0}, wide_number_mode => 'round')",
    },
    literals={
        "DECIMAL": Computed(_exact),
        **dict.fromkeys(("REAL", "DOUBLE PRECISION"), "CAST('{0}' AS FLOAT64)"),
        "TIMESTAMP": "DATETIME '{0}'",
        "TIMESTAMPTZ": "TIMESTAMP '{0}'",
        "TIMETZ": _NO_TIMETZ,
    },
    as_text={
        **dict.fromkeys((Kind.ARRAY, Kind.STRUCT), f"NULLIF({_AS_JSON}, 'null')"),
        Kind.OTHER: "IF({0} IS NULL, NULL, FORMAT('%t', {0}))",
    },
    as_key=dict.fromkeys((Kind.ARRAY, Kind.STRUCT, Kind.JSON, Kind.OTHER), _AS_JSON),
    hashing=Hashing("SUM(CAST(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({0}))) AS NUMERIC))"),
    opaque_key="GREATEST({0}, {0})",
    parsed_integer="BIGNUMERIC",
    parsed_number="FLOAT64",
    tie_breaker="BIGNUMERIC",
    pair="TO_JSON_STRING(({0}, {1}))",
    not_nan={},  # every comparison with NaN is false
    remainder="MOD({0}, {1})",
    as_written="CAST(CAST({0} AS STRING) AS BIGNUMERIC)",
    type_names={"double": "FLOAT64", "timestamptz": "TIMESTAMP"},
    regex=RE2,
    search=f"REGEXP_CONTAINS({_PLAIN}, {{1}})",
    rewrite=f"REGEXP_REPLACE({_PLAIN}, {{1}}, {{2}})",
    trim="TRIM({0}, ' ')",
    exact_text=_PLAIN,
    epoch="(UNIX_MICROS({0}) * NUMERIC '0.000001')",
    epoch_takes_local=False,  # a cast would read it in the project's default zone
    in_zone="TIMESTAMP({0}, {1})",
    on_clocks="DATETIME({0}, {1})",
    next_day="SAFE.DATETIME_ADD(CAST({0} AS DATETIME), INTERVAL 1 DAY)",  # 9999-12-31 has none
    now="CURRENT_TIMESTAMP()",
    utc_now="CURRENT_DATETIME('UTC')",
    storage=partial(_latest, "creation_time", "TABLES"),
    write_logs=(WriteLog("BigQuery's time of the last write", _last_write),),
    months_ago="TIMESTAMP(DATETIME_SUB(CURRENT_DATETIME('UTC'), INTERVAL {0} MONTH), 'UTC')",
    to_json="TO_JSON({0})",
    json_member="({0})[{1}]",
    json_text=f"COALESCE(JSON_VALUE({{0}}), NULLIF({_AS_JSON}, 'null'))",
    json_kind="JSON_TYPE({0})",
    json_kinds={kind: (kind,) for kind in ("null", "string", "number", "boolean", "array", "object")},
    elements={
        (Kind.ARRAY, Step.ITEMS): "{0}",
        (Kind.JSON, Step.ITEMS): "JSON_QUERY_ARRAY({0})",
        (Kind.JSON, Step.KEYS): f"ARRAY(SELECT {_KEY} {_KEYS})",
        (Kind.JSON, Step.VALUES): f"ARRAY(SELECT ({{0}})[{_KEY}] {_KEYS})",
    },
    explode="SELECT {1} FROM {2}, UNNEST({0}) AS {1}",
    any_element="EXISTS (SELECT 1 FROM UNNEST({0}) AS {1} WHERE {2})",
    sum_elements="(SELECT COALESCE(SUM({2}), 0) FROM UNNEST({0}) AS {1})",
    distinct_elements="(SELECT COUNT(DISTINCT {2}) FROM UNNEST({0}) AS {1})",
    array_length="ARRAY_LENGTH({0})",
)
