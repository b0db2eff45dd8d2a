"""Snowflake's SQL."""

from dataclasses import replace
from functools import partial

from troth.contract.model import Step
from troth.sql.flavor import Computed, DbtTraits, Flavor, Hashing, Lacking, Quotes, Tuning, WriteLog
from troth.sql.regex import translate
from troth.sql.regex_syntax import POSIX
from troth.sql.relation import Relation
from troth.sql.types import COMMON_TYPES, LOOSE_JSON, LOOSE_TEXT, Kind, Type, spelt

_PLAIN = "COLLATE({0}, '')"  # the regex functions refuse a text that has a collation
_KEYS = "OBJECT_KEYS(AS_OBJECT({0}))"
_MEMBERS = (("", LOOSE_TEXT), ("", LOOSE_JSON))
_ITEMS = (("", LOOSE_JSON),)
_NO_TIMETZ = Lacking("Snowflake has no time of day with a zone.")
_ONE_WIDTH = {Kind.INTEGER: Type(Kind.DECIMAL, "decimal", (38, 0)), Kind.FLOAT: COMMON_TYPES["double"]}
_MOMENTS = ("DATE", "TIME", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ")
# Of the ways to write an offset, only +hh:mm is read after every form of the time. The 00 stands for no mm.
_WITH_OFFSET = (
    f"REGEXP_REPLACE(REGEXP_REPLACE({_PLAIN}, '(Z|UTC)$', '+00') || '00', "
    r"'(:[0-9.]+) ?([-+][0-9][0-9]):?([0-9][0-9])(00)?$', '\\1\\2:\\3')"
)
_REGEX = replace(POSIX, name="Snowflake", ascii_word_boundary=True)

# JSON's tokens, each beside those that it may stand beside. Whether the brackets match is left to the parser.
_BLANKS = r"[ \t\n\r]*"
_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_KEY = f"{_BLANKS}{_STRING}{_BLANKS}:"
_LEAF = rf"(?:{_STRING}|{_NUMBER}|true|false|null|\[{_BLANKS}\]|\{{{_BLANKS}\}})"
_ITEM = rf"(?:[ \t\n\r\[]|\{{{_KEY})*{_LEAF}[ \t\n\r\]}}]*"
_JSON_TOKENS = f"^{_ITEM}(?:,(?:{_KEY})?{_ITEM})*$"


def _search(text: str, pattern: str) -> str:
    """REGEXP_LIKE has to match the whole text. Under `s`, a dot matches a line break too."""
    return f"REGEXP_LIKE({_PLAIN.format(text)}, '.*({pattern[1:-1]}).*', 's')"


def _json(text: str) -> str:
    """TRY_PARSE_JSON alone also takes single quotes, bare keys, NaN and stray commas."""
    is_strict = _search(text, SNOWFLAKE.text(translate(_JSON_TOKENS, _REGEX)))
    return f"TRY_PARSE_JSON(CASE WHEN {is_strict} THEN {text} END)"


def _sum(elements: str, name: str, term: str) -> str:
    if term == "1":
        return f"COALESCE(ARRAY_SIZE({elements}), 0)"
    return f"COALESCE(REDUCE({elements}, CAST(0 AS DOUBLE), (_sum, {name}) -> _sum + COALESCE({term}, 0)), 0)"


def _of_table(sql: str, flavor: Flavor, table: Relation) -> str:
    database = table.sql.removesuffix(flavor.name(table.schema or "", table.name or ""))
    schema, name = flavor.text(table.schema or ""), flavor.text(table.name or "")
    listed = f"{database}INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME = {name}"
    return f"SELECT {sql} FROM {listed}"


def _last_altered(flavor: Flavor, table: Relation) -> str:
    return _of_table(flavor.epoch.format("MAX(LAST_ALTERED)"), flavor, table)


SNOWFLAKE = Flavor(
    dialect="snowflake",
    dbt=DbtTraits(narrows={"decimal"}, shortens="float|double|time"),
    max_columns=500,
    text_quotes=Quotes("'", {"'": "''", "\\": "\\\\"}),
    fold=str.upper,
    tuning=Tuning(folds_rules=True),
    ddl=frozenset({"not null", "comment on"}),
    types={
        **COMMON_TYPES,
        **spelt(COMMON_TYPES["varchar"], "text", "string", "str", "char", "character", "nchar", "nvarchar2"),
        **spelt(COMMON_TYPES["varchar"], "char varying", "nchar varying"),
        **{name: _ONE_WIDTH[type.kind] for name, type in COMMON_TYPES.items() if type.kind in _ONE_WIDTH},
        **dict.fromkeys(("tinyint", "byteint"), _ONE_WIDTH[Kind.INTEGER]),
        **spelt(Type(Kind.DECIMAL, "decfloat")),
        **spelt(COMMON_TYPES["timestamp"], "timestampntz"),
        **spelt(
            Type(Kind.TIMESTAMP, "timestamp_ltz", zoned=True),
            "timestampltz",
            "timestamp with local time zone",
        ),
        **spelt(COMMON_TYPES["json"], "variant"),
        # The catalog does not say what these hold, so their values are judged.
        **spelt(Type(Kind.ARRAY, "array", children=_ITEMS)),
        **spelt(Type(Kind.ARRAY, "vector", children=_ITEMS)),
        **spelt(Type(Kind.MAP, "object", children=_MEMBERS)),
        **spelt(Type(Kind.MAP, "map", children=_MEMBERS)),
    },
    type_spellings={
        **dict.fromkeys(("text", "uuid", "enum"), "VARCHAR"),
        **dict.fromkeys(("real", "double"), "FLOAT"),
        **dict.fromkeys(("struct", "map"), "OBJECT"),
        "decimal": "NUMBER",
        "number": "NUMBER(38, 9)",  # with no size it would hold whole numbers only
        "timestamp": "TIMESTAMP_NTZ",
        "timestamptz": "TIMESTAMP_TZ",
        "timetz": _NO_TIMETZ,
        "json": "VARIANT",
        "blob": "BINARY",
        "array": "ARRAY",
    },
    stand_ins={
        **dict.fromkeys(("array", "object", "map"), ("CAST({0} AS VARIANT)", "variant")),
        "vector": ("CAST(CAST({0} AS ARRAY) AS VARIANT)", "variant"),
    },
    casts={"TIMESTAMP": "CAST({0} AS TIMESTAMP_NTZ)", "TIMESTAMPTZ": "CAST({0} AS TIMESTAMP_TZ)"},
    safe_cast="TRY_CAST(TRIM({0}) AS {1})",
    parsers={
        "DATE": f"TRY_CAST(REGEXP_SUBSTR({_PLAIN}, '^[-0-9]+') AS DATE)",
        "TIME": f"TRY_CAST(REGEXP_SUBSTR({_PLAIN}, '^[0-9:.]+') AS TIME)",
        "TIMESTAMP": "TRY_CAST({0} AS TIMESTAMP_NTZ)",
        "TIMESTAMPTZ": f"TRY_CAST({_WITH_OFFSET} AS TIMESTAMP_TZ)",
        "JSON": Computed(_json),
    },
    literals={
        "TIMESTAMP": "CAST('{0}' AS TIMESTAMP_NTZ)",
        "TIMESTAMPTZ": "CAST('{0}' AS TIMESTAMP_TZ)",
        "TIMETZ": _NO_TIMETZ,
    },
    hashing=Hashing("SUM(HASH({0}))"),
    opaque_key="GREATEST({0}, {0})",
    parsed_integer="NUMBER(38, 0)",
    parsed_number="DOUBLE",
    tie_breaker="NUMBER(38, 18)",
    pair="ARRAY_CONSTRUCT({0}, {1})",
    not_nan={Kind.FLOAT: "{0} <> 'NaN'"},
    type_of="REPLACE(TYPEOF(TO_VARIANT({0})), '_LTZ', '_TZ')",
    type_names={"double": "DOUBLE", "timestamptz": "TIMESTAMP_TZ"},
    regex=_REGEX,
    search=Computed(_search),
    rewrite=f"REGEXP_REPLACE({_PLAIN}, {{1}}, {{2}})",
    exact_text=_PLAIN,
    epoch="(DATE_PART(EPOCH_MICROSECOND, {0}) * 0.000001)",
    in_zone="TO_TIMESTAMP_TZ(DATE_PART(EPOCH_MICROSECOND, CONVERT_TIMEZONE({1}, 'UTC', {0})), 6)",
    on_clocks="CAST(CONVERT_TIMEZONE({1}, {0}) AS TIMESTAMP_NTZ)",
    next_day="DATEADD(DAY, 1, CAST({0} AS TIMESTAMP_NTZ))",
    utc_now="SYSDATE()",
    storage=partial(_of_table, "CREATED"),
    write_logs=(WriteLog("Snowflake's LAST_ALTERED", _last_altered, proves_fresh=False),),
    months_ago="DATEADD(MONTH, -{0}, SYSDATE())",
    to_json="CAST({0} AS VARIANT)",
    json_member="GET({0}, {1})",
    json_text="CAST({0} AS VARCHAR)",
    json_kind="TYPEOF({0})",
    json_kinds={
        "null": ("NULL_VALUE",),
        "string": ("VARCHAR", *_MOMENTS),
        "number": ("INTEGER", "DECIMAL", "DOUBLE"),
        "boolean": ("BOOLEAN",),
        "array": ("ARRAY",),
        "object": ("OBJECT",),
    },
    elements={
        (Kind.JSON, Step.ITEMS): "AS_ARRAY({0})",
        (Kind.JSON, Step.KEYS): f"CAST({_KEYS} AS ARRAY(VARCHAR))",
        (Kind.JSON, Step.VALUES): f"TRANSFORM({_KEYS}, _key -> GET({{0}}, CAST(_key AS VARCHAR)))",
    },
    # Lambdas, since Snowflake cannot evaluate a correlated subquery over FLATTEN.
    explode="SELECT _flat.value AS {1} FROM {2}, LATERAL FLATTEN(INPUT => {0}) AS _flat",
    any_element="ARRAY_SIZE(FILTER({0}, {1} -> {2})) > 0",
    sum_elements=Computed(_sum),
    distinct_elements="ARRAY_SIZE(ARRAY_DISTINCT(ARRAY_COMPACT(TRANSFORM({0}, {1} -> {2}))))",
    array_length="ARRAY_SIZE({0})",
)
