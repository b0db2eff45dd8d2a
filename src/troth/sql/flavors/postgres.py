"""PostgreSQL's SQL."""

from troth.contract.model import Step
from troth.sql.flavor import ALL_DDL, NOT_SQL, DbtTraits, Flavor, Hashing, Tuning, WriteLog
from troth.sql.regex_syntax import POSTGRES as POSTGRES_REGEX
from troth.sql.relation import Relation
from troth.sql.types import COMMON_TYPES, Kind, Type, spelt

_ELEMENTS = "FROM (SELECT {0} AS {1}) AS _elements"
_OF_REALS = (("", COMMON_TYPES["real"]),)


def _last_commit(flavor: Flavor, table: Relation) -> str:
    """The commit of the newest row. Unless the server keeps those times, no row is read."""
    return (
        f"SELECT EXTRACT(EPOCH FROM MAX(pg_catalog.pg_xact_commit_timestamp(xmin))) FROM {table.sql} "
        "WHERE pg_catalog.current_setting('track_commit_timestamp') = 'on'"
    )


def _storage(flavor: Flavor, table: Relation) -> str:
    """Its files and those of its partitions, which TRUNCATE replaces too."""
    return (
        f"WITH RECURSIVE tree(oid) AS (SELECT CAST(CAST({flavor.text(table.sql)} AS regclass) AS oid) "
        "UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN tree ON inhparent = tree.oid) "
        "SELECT oid, relfilenode FROM tree JOIN pg_catalog.pg_class USING (oid)"
    )


POSTGRES = Flavor(
    dialect="postgres",
    dbt=DbtTraits(
        narrows={"char", "bit"},
        widens={"decimal", "varchar"},
        foreign={
            *NOT_SQL,
            *("string", "nvarchar", "int16", "int32", "int64", "short", "long", "double", "datetime"),
            *("blob", "binary", "varbinary", "serial", "serial2", "serial4", "serial8"),
            *("smallserial", "bigserial"),
        },
        lookalikes=(
            {"smallint", "integer"},
            {"real", "double"},
            {"text", "varchar", "char", "name"},
            {"time", "timetz"},
        ),
        time_digits=6,
        compares_members=True,
        set_utc="SET LOCAL timezone = 'UTC'",
    ),
    max_columns=1000,  # the server's own limit is 1,664
    ddl=ALL_DDL,
    tuning=Tuning(
        folds_rules=True,
        large=100_000,
        screens="nulls",
        extremes=True,
        byte_length="octet_length({0})",
        groups_patterns=True,
        packs_keys=True,
    ),
    types={
        **COMMON_TYPES,
        **{name: Type(Kind.TEXT, name) for name in ("citext", "name", "xml", "inet", "cidr", "macaddr")},
        **spelt(COMMON_TYPES["smallint"], "smallserial", "serial2"),
        **spelt(COMMON_TYPES["integer"], "serial", "serial4"),
        **spelt(COMMON_TYPES["bigint"], "bigserial", "serial8"),
        **spelt(Type(Kind.DECIMAL, "money")),
        **spelt(Type(Kind.JSON, "jsonb")),
        **spelt(Type(Kind.OTHER, "bit varying"), "varbit"),
        **spelt(Type(Kind.MAP, "hstore", children=(("", COMMON_TYPES["text"]),) * 2)),
        **spelt(Type(Kind.ARRAY, "vector", children=_OF_REALS)),
    },
    type_spellings={
        "double": "double precision",
        "blob": "bytea",
        "enum": "text",
        **dict.fromkeys(("json", "map", "struct"), "jsonb"),
    },
    flat_arrays=True,
    stand_ins={
        "json": ("CAST({0} AS JSONB)", "jsonb"),
        "hstore": ("to_jsonb({0})", "jsonb"),
        "money": ("CAST({0} AS NUMERIC)", "numeric"),
        "vector": ("CAST({0} AS REAL[])", "real[]"),
        "inet": ("abbrev({0})", "text"),  # a cast to text would add /32 to every address
    },
    # `=` on two boxes compares their areas.
    as_whole=dict.fromkeys((Kind.ARRAY, Kind.OTHER), '(CAST({0} AS TEXT) COLLATE "C")'),
    hashing=Hashing("SUM(hashtextextended(CAST(ROW({0}) AS TEXT), 0))"),
    parsed_integer="NUMERIC",
    parsed_number="NUMERIC",
    not_nan=dict.fromkeys((Kind.FLOAT, Kind.DECIMAL), "{0} <> 'NaN'"),
    as_written="CAST(CAST({0} AS TEXT) AS NUMERIC)",
    type_of="CAST(pg_typeof({0}) AS TEXT)",
    type_names={"real": "real", "double": "double precision", "timestamptz": "timestamp with time zone"},
    safe_cast=None,
    regex=POSTGRES_REGEX,
    search='{0} COLLATE "C" ~ {1}',
    rewrite='regexp_replace({0} COLLATE "C", {1}, {2})',
    exact_text='({0} COLLATE "C")',
    has_infinity=True,
    epoch="EXTRACT(EPOCH FROM {0})",
    write_logs=(WriteLog("PostgreSQL's commit times", _last_commit),),
    storage=_storage,
    struct_present="{0} IS DISTINCT FROM NULL",  # IS NOT NULL is false for a row with any NULL in it
    to_json="to_jsonb({0})",
    json_source="CAST(to_jsonb({0}) AS TEXT)",
    json_member="({0} -> {1})",
    json_text="({0} #>> '{{}}')",
    json_kind="jsonb_typeof({0})",
    json_kinds={kind: (kind,) for kind in ("null", "string", "number", "boolean", "array", "object")},
    elements={
        (Kind.ARRAY, Step.ITEMS): "unnest({0})",
        (Kind.JSON, Step.ITEMS): "jsonb_array_elements(CASE WHEN jsonb_typeof({0}) = 'array' THEN {0} END)",
        (Kind.JSON, Step.KEYS): "jsonb_object_keys(CASE WHEN jsonb_typeof({0}) = 'object' THEN {0} END)",
        (Kind.JSON, Step.VALUES): "(jsonb_each(CASE WHEN jsonb_typeof({0}) = 'object' THEN {0} END)).value",
    },
    explode="SELECT {0} AS {1} FROM {2}",
    any_element=f"EXISTS (SELECT 1 {_ELEMENTS} WHERE {{2}})",
    sum_elements=f"(SELECT COALESCE(SUM({{2}}), 0) {_ELEMENTS})",
    distinct_elements=f"(SELECT COUNT(DISTINCT {{2}}) {_ELEMENTS})",
    array_length="COALESCE(array_length({0}, 1), 0)",
)
