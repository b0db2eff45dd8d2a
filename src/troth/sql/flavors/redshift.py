"""Redshift's SQL, as its differences from PostgreSQL's."""

import re
from dataclasses import replace

from troth.checks import regex
from troth.contract.model import Step
from troth.sql.flavor import Computed, DbtTraits, Flavor, Lacking, Quotes, Tuning
from troth.sql.flavors.postgres import POSTGRES
from troth.sql.regex_syntax import PCRE
from troth.sql.relation import Relation
from troth.sql.types import COMMON_TYPES, Kind, Type, spelt

_LONGEST = "VARCHAR(65535)"  # TEXT is VARCHAR(256), and a cast to it cuts the rest off
_PLAIN = "COLLATE({0}, 'case_sensitive')"
# Its reference promises patterns in UTF-8, and neither `\x{2028}` nor `\p{L}`.
_REGEX = replace(PCRE, start=r"\A", last_escaped=0x7F, categories=frozenset())
_NO_ELEMENTS = Lacking("troth cannot look at each element of a collection on Redshift.")
_NO_MEMBER = Lacking("On Redshift, troth can only follow lower-case keys into a SUPER column.")
_NO_TYPE = Lacking("On Redshift, its SQL depends on the column's type.", "Give the column a `physicalType`.")


class _Redshift(Flavor):
    def matches(self, sql: str, pattern: str) -> str:
        """The regex functions start at the first character, so they find nothing in an empty text."""
        found = super().matches(sql, pattern)
        return f"(LENGTH({sql}) = 0 OR {found})" if _matches_empty(regex.parse(pattern)) else found


def _matches_empty(node: regex.Regex) -> bool:
    match node:
        case regex.Chars():
            return False
        case regex.WordBoundary():
            return node.negated
        case regex.Lookaround():
            return _matches_empty(node.body) != node.negated
        case regex.Repeat():
            return node.least == 0 or _matches_empty(node.body)
        case regex.Group():
            return _matches_empty(node.body)
        case regex.Choice(options):
            return any(map(_matches_empty, options))
        case regex.Concat(parts):
            return all(map(_matches_empty, parts))
        case _:
            return True


def _member(value: str, key: str) -> str:
    """What a capital in a key means depends on the session, and only a column can be navigated."""
    if not re.fullmatch(r'"[^"]*"(\."[^"]*")*', value) or not re.fullmatch(r"'[a-z0-9_ -]+'", key):
        return _NO_MEMBER.format()
    return f'{value}."{key[1:-1]}"'


def _sum(elements: str, name: str, term: str) -> str:
    return f"COALESCE(GET_ARRAY_LENGTH({elements}), 0)" if term == "1" else _NO_ELEMENTS.format()


def _identity(flavor: Flavor, table: Relation) -> str:
    return (
        "SELECT c.oid FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace "
        f"WHERE n.nspname = {flavor.text(table.schema or '')} AND c.relname = {flavor.text(table.name or '')}"
    )


REDSHIFT = replace(
    _Redshift(**vars(POSTGRES)),
    dialect="redshift",
    dbt=DbtTraits(
        narrows={"decimal", "varchar", "char", "blob"}, shortens="real|double", set_utc=POSTGRES.dbt.set_utc
    ),
    json_source="JSON_SERIALIZE(CAST({0} AS SUPER))",  # it cannot cast a boolean to text
    max_columns=500,
    text_quotes=Quotes("'", {"'": "''", "\\": "\\\\"}),
    tuning=Tuning(folds_rules=True),
    ddl=frozenset({"not null", "comment on"}),
    types={
        **COMMON_TYPES,
        **spelt(COMMON_TYPES["varchar"], "text", "string", "str"),
        **dict.fromkeys(("varchar(max)", "character varying(max)"), Type(Kind.TEXT, "varchar", (65535,))),
        **spelt(COMMON_TYPES["json"], "super"),
        **spelt(COMMON_TYPES["blob"], "varbyte", "binary varying"),
    },
    type_spellings={
        **dict.fromkeys(("text", "enum"), _LONGEST),
        **dict.fromkeys(("json", "array", "map", "struct"), "SUPER"),
        "uuid": "VARCHAR(36)",
        "number": "DECIMAL(38, 9)",  # with no size it would hold whole numbers only
        "double": "DOUBLE PRECISION",
        "blob": "VARBYTE",
    },
    flat_arrays=False,
    stand_ins={},
    casts={"TEXT": f"CAST({{0}} AS {_LONGEST})"},
    safe_cast="TRY_CAST({0} AS {1})",
    parsers={
        "DATE": "TRY_CAST(REGEXP_SUBSTR({0}, '^[-0-9]+') AS DATE)",
        "JSON": "CASE WHEN CAN_JSON_PARSE({0}) THEN JSON_PARSE({0}) END",
    },
    as_text={Kind.BOOLEAN: "CASE WHEN {0} THEN 'true' WHEN NOT {0} THEN 'false' END"},
    as_key={Kind.JSON: "JSON_SERIALIZE({0})"},
    as_whole={},
    hashing=None,
    opaque_key="GREATEST({0}, {0})",
    parsed_integer="DECIMAL(38, 0)",
    parsed_number="DOUBLE PRECISION",
    tie_breaker="DECIMAL(38, 18)",
    pair="(CAST({0} AS VARCHAR) || ' ' || COALESCE(CAST({1} AS VARCHAR), ''))",
    not_nan={Kind.FLOAT: "{0} <> 'NaN'"},
    as_written=_NO_TYPE,
    # There is no pg_typeof, but only a timestamp with a zone is written with an offset.
    type_of="CASE WHEN CAST({0} AS VARCHAR) SIMILAR TO '%:%[-+]%' THEN 'zoned' END",
    type_names={"timestamptz": "zoned"},
    differs="({0} <> {1} OR ({0} IS NULL) <> ({1} IS NULL))",
    regex=_REGEX,  # not `~`, under which `^` and `$` also match at a line break
    search=f"REGEXP_INSTR({_PLAIN}, {{1}}, 1, 1, 0, 'p') > 0",
    rewrite=f"REGEXP_REPLACE({_PLAIN}, {{1}}, {{2}}, 1, 'p')",
    # Comparisons ignore blanks at the end of a text, so none may end in one.
    lenient_equality=True,
    exact_text=f"({_PLAIN} || '.')",
    exact_literal=Computed(lambda literal: literal[:-1] + ".'"),
    epoch="DATE_PART('epoch', {0})",  # EXTRACT gives a 32-bit integer
    next_day="({0} + INTERVAL '1 day')",
    now="CAST(GETDATE() AS TIMESTAMPTZ)",
    utc_now="(CAST(GETDATE() AS TIMESTAMPTZ) AT TIME ZONE 'UTC')",
    write_logs=(),
    storage=_identity,
    months_ago="DATEADD('month', -{0}, CAST(GETDATE() AS TIMESTAMPTZ) AT TIME ZONE 'UTC')",
    member=_NO_MEMBER,
    struct_present=_NO_MEMBER,
    to_json=_NO_TYPE,
    json_member=Computed(_member),
    json_text=f"CASE WHEN JSON_TYPEOF({{0}}) = 'string' THEN CAST({{0}} AS {_LONGEST}) "
    "ELSE NULLIF(JSON_SERIALIZE({0}), 'null') END",
    json_kind="JSON_TYPEOF({0})",
    elements={
        **{(kind, step): _NO_ELEMENTS for kind in (Kind.ARRAY, Kind.MAP, Kind.JSON) for step in Step},
        (Kind.JSON, Step.ITEMS): "{0}",
    },
    explode=_NO_ELEMENTS,
    any_element=_NO_ELEMENTS,
    sum_elements=Computed(_sum),
    distinct_elements=_NO_ELEMENTS,
    array_length=_NO_ELEMENTS,
)
