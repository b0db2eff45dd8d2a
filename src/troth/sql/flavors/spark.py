"""Spark's SQL. No template depends on ANSI mode or the session's time zone, which dbt's tests cannot set."""

import re
from dataclasses import replace

from troth.base.errors import QueryRefused, Unsupported
from troth.contract.model import Step
from troth.sql.flavor import (
    Computed,
    DbtTraits,
    Flavor,
    Hashing,
    Lacking,
    Quotes,
    Tuning,
    backslashed,
    doubled,
)
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.regex_syntax import JAVA
from troth.sql.types import COMMON_TYPES, LOOSE_TEXT, Kind, Type, spelt

_FUNCTIONS = (
    r"(try_)?reflect|java_method|identifier|with"  # IDENTIFIER spells any name, and WITH (...) sets a `path`
    r"|(from|to|schema_of)_(avro|protobuf|xml)"  # their options name files and URLs
    r"|read_\w+|cloud_files\w*|(try_|list_)?secrets?|http_request|remote_query|ai_\w+|vector_search"
)
_REACHES_OUT = re.compile(
    rf"""(?<![a-z_])(?P<call>{_FUNCTIONS})[`"]?\s*(\(|--|/\*)"""
    r"""|(?<![a-z_])(?P<script>using)\s*(r?['"]|\$|--|/\*)"""
    r"""|(?P<path>(\.|\*/|--.*\n)\s*(`([^`]|``)*|"([^"]|"")*)[/\\:])"""
    r"|(?P<variable>\$\{)",
    re.IGNORECASE,
)


def _vet(query: str) -> None:
    """Strings and comments are searched too, so that nothing rests on splitting the text as Spark does."""
    if found := _REACHES_OUT.search(query):
        reasons = {
            "call": f"use {found['call']}(...)",
            "script": "run a script with USING",
            "path": "name a file as a table",
            "variable": "use Spark's ${...}",
        }
        what = next(words for group, words in reasons.items() if found[group])
        raise QueryRefused(
            f"A rule's SQL may not {what} on Spark, where that can read files or run code.",
            "If the words are only in a string or a comment, spell them otherwise.",
        )


class _Names(Quotes):
    def escape(self, text: str) -> str:
        if "${" in text:
            raise Unsupported("A name that holds `${` cannot be sent to Spark, which would fill it in.")
        return super().escape(text)


class _Strings(Quotes):
    def escape(self, text: str) -> str:
        """The text escaped, `${` too: Spark fills in `${env:HOME}` before it parses, also within quotes."""
        return super().escape(text).replace("${", r"$\{")


def _json_member(value: str, key: str) -> str:
    """A path has no escapes, so any other key goes through a map."""
    if re.fullmatch(r"'\w+'", key, re.ASCII):
        return f"try_variant_get({value}, '$.{key[1:]})"
    return f"try_element_at({_MEMBERS.format(value)}, {key})"


_EXACT = "string(binary({0}))"  # sheds a collation, also on versions that have none
_NAIVE_EPOCH = "CAST({0} - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(20, 6))"
_WITH_SECONDS = "regexp_replace({0}, '^[^:]*:[0-9]++(?!:)', '$0:00')"  # a cast wants them before an offset
_JSON_OPTIONS = (
    "map('ignoreNullFields', 'false', 'timeZone', 'UTC', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSSXXX',"
    " 'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
)
_AS_JSON_TEXT = f"to_json(array({{0}}), {_JSON_OPTIONS})"
_JSON_KIND = r"regexp_extract(schema_of_variant({0}), '^[A-Z]+', 0)"
_MEMBERS = "TRY_CAST({0} AS MAP<STRING, VARIANT>)"
_INSTANT = Type(Kind.TIMESTAMP, "timestamptz", zoned=True)

SPARK = Flavor(
    dialect="spark",
    dbt=DbtTraits(names="as written"),
    max_columns=1000,
    name_quotes=_Names("`", doubled("`").escapes),
    text_quotes=_Strings("'", backslashed("'").escapes),
    tuning=Tuning(folds_rules=True, groups_keys=True),
    ddl=frozenset({"not null"}),
    vet=_vet,
    types={
        **COMMON_TYPES,
        **spelt(Type(Kind.INTEGER, "tinyint", bits=8), "byte"),
        **spelt(COMMON_TYPES["real"], "float"),
        **spelt(_INSTANT, "timestamp", "timestamp_ltz", "timestamp with local time zone"),
        **spelt(Type(Kind.JSON, "json"), "variant"),
        "void": LOOSE_TEXT,  # a column of nothing but None
    },
    type_spellings={
        **dict.fromkeys(("text", "uuid", "enum"), "string"),
        **dict.fromkeys(("time", "timetz"), Lacking("Spark has no type for a time of day.")),
        "integer": "int",
        "number": "decimal(38, 18)",
        "array": "array<{0}>",
        "map": "map<{0}, {1}>",
        "struct": "struct<{0}>",
        "member": "{0}: {1}",
        "real": "float",
        "timestamp": "timestamp_ntz",
        "timestamptz": "timestamp",
        "json": "variant",
        "blob": "binary",
    },
    stand_ins={
        "char": ("rtrim({0})", "text"),  # its padding is no part of the value
        # Few versions have TIME, so a time of day is held as that time on 1 January 1970.
        "time": ("CAST('1970-01-01 ' || string({0}) AS TIMESTAMP_NTZ)", "time"),
    },
    casts={
        "TEXT": "CAST({0} AS STRING)",
        "TIMESTAMP": "CAST({0} AS TIMESTAMP_NTZ)",
        "TIMESTAMPTZ": f"timestamp_seconds({_NAIVE_EPOCH.format('CAST({0} AS TIMESTAMP_NTZ)')})",
        "DOUBLE PRECISION": "CAST({0} AS DOUBLE)",
    },
    parsers={
        "TIME": f"TRY_CAST('1970-01-01 ' || {_WITH_SECONDS} AS TIMESTAMP_NTZ)",
        "TIMESTAMP": "TRY_CAST({0} AS TIMESTAMP_NTZ)",
        "TIMESTAMPTZ": f"TRY_CAST({_WITH_SECONDS} AS TIMESTAMP_LTZ)",
        # Alone, the parser stops after the first value and takes `{} junk` for JSON.
        "JSON": (
            "transform(array(try_parse_json('[' || {0} || ',\"troth:end\"]')), _j -> CASE WHEN "
            "try_variant_get(_j, '$[1]', 'string') = 'troth:end' THEN try_variant_get(_j, '$[0]') END)[0]"
        ),
    },
    literals={
        "TIME": "TIMESTAMP_NTZ '1970-01-01 {0}'",
        "TIMESTAMP": "TIMESTAMP_NTZ '{0}'",
        "TIMESTAMPTZ": "TIMESTAMP_LTZ '{0}'",
        "DOUBLE PRECISION": "CAST('{0}' AS DOUBLE)",
    },
    as_text={Kind.TIME: "substring(string({0}), 12)"},
    as_key=dict.fromkeys((Kind.JSON, Kind.ARRAY, Kind.MAP, Kind.STRUCT), _AS_JSON_TEXT),
    # Of JSON, since the hash of the values themselves passes over each NULL.
    hashing=Hashing(f"SUM(CAST(xxhash64({_AS_JSON_TEXT.format('struct({0})')}) AS DECIMAL(20, 0)))"),
    parsed_integer="DECIMAL(38, 0)",
    parsed_number="DOUBLE",
    tie_breaker="DECIMAL(38, 18)",
    written_digits={
        Kind.FLOAT: "btrim(replace(split_part(lower({0}), 'e', 1), '.', ''), ' +-0')",
        **dict.fromkeys((Kind.TIMESTAMP, Kind.TIME), "regexp_extract({0}, '[.][0-9]{{6}}([0-9]*[1-9])', 1)"),
    },
    pair="named_struct('a', {0}, 'b', {1})",
    not_nan={Kind.FLOAT: "NOT isnan({0})"},
    as_written="CAST(string({0}) AS DECIMAL(38, 18))",
    type_names={"real": "float", "double": "double", "timestamptz": "timestamp"},
    regex=JAVA,
    search=f"({_EXACT} RLIKE {{1}})",
    rewrite=f"regexp_replace({_EXACT}, {{1}}, {{2}})",
    exact_text=_EXACT,
    epoch=(
        "CASE WHEN typeof({0}) = 'timestamp' THEN unix_micros(CAST({0} AS TIMESTAMP_LTZ)) * 0.000001 "
        f"ELSE {_NAIVE_EPOCH.format('CAST({0} AS TIMESTAMP_NTZ)')} END"
    ),
    in_zone="timestamp_seconds(" + _NAIVE_EPOCH.format("convert_timezone({1}, 'UTC', {0})") + ")",
    on_clocks="convert_timezone(current_timezone(), {1}, CAST({0} AS TIMESTAMP_NTZ))",
    next_day="(CAST({0} AS TIMESTAMP_NTZ) + INTERVAL '1' DAY)",
    utc_now="convert_timezone(current_timezone(), 'UTC', localtimestamp())",
    months_ago="(convert_timezone(current_timezone(), 'UTC', localtimestamp()) - INTERVAL '{0}' MONTH)",
    to_json=f"variant_get(parse_json({_AS_JSON_TEXT}), '$[0]')",
    json_member=Computed(_json_member),
    json_text="CAST({0} AS STRING)",
    json_kind=_JSON_KIND,
    json_kinds={
        "null": ("VOID",),
        "string": ("STRING", "DATE", "TIMESTAMP", "BINARY", "UUID"),
        "number": ("BIGINT", "DECIMAL", "DOUBLE", "FLOAT"),
        "boolean": ("BOOLEAN",),
        "array": ("ARRAY",),
        "object": ("OBJECT",),
    },
    elements={
        (Kind.ARRAY, Step.ITEMS): "{0}",
        (Kind.MAP, Step.KEYS): "map_keys({0})",
        (Kind.MAP, Step.VALUES): "map_values({0})",
        (Kind.JSON, Step.ITEMS): "TRY_CAST({0} AS ARRAY<VARIANT>)",
        (Kind.JSON, Step.KEYS): f"map_keys({_MEMBERS})",
        (Kind.JSON, Step.VALUES): f"map_values({_MEMBERS})",
    },
    explode="SELECT explode({0}) AS {1} FROM {2}",
    any_element="COALESCE(exists({0}, {1} -> {2}), FALSE)",
    sum_elements="COALESCE(aggregate({0}, 0D, (_sum, {1}) -> _sum + COALESCE({2}, 0)), 0)",
    distinct_elements="COALESCE(array_size(array_distinct(array_compact(transform({0}, {1} -> {2})))), 0)",
    array_length="array_size({0})",
)

SPARK_FILES = replace(SPARK, types=DUCKDB.types, keeps_length=False)
"""A file's types have the same names whichever engine reads it: there, `timestamp` has no zone."""
