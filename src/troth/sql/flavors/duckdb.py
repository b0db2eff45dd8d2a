"""DuckDB's SQL, in which files are tested too."""

from dataclasses import replace

from troth.contract.model import Step
from troth.sql.flavor import ALL_DDL, NOT_SQL, Bitmaps, DbtTraits, Flavor, Hashing, Tuning
from troth.sql.regex_syntax import RE2
from troth.sql.types import COMMON_TYPES, LOOSE_TEXT, Kind, Type, spelt

# After a space, a cast expects the name of a zone.
_CLOSE_OFFSET = r"regexp_replace(replace({0}, 'UTC', 'Z'), ' ([Z+-])', '\1')"
_DBT = DbtTraits(
    narrows={"decimal"},
    decimal="DECIMAL(18,3)",
    foreign={*NOT_SQL, "jsonb", "null"},
    compares_members=True,
    compares_sizes=True,
    names="as written",
    set_utc="SET SESSION TimeZone = 'UTC'",
)
_INTEGERS = {
    sign + name for sign in ("", "u") for name in ("tinyint", "smallint", "integer", "bigint", "hugeint")
}
_ALIKE_TO_DBT_2 = (
    {*_INTEGERS, "decimal"},
    {"real", "double", "decimal"},
    {"text", "uuid", "json", "enum"},
    {"timestamp", "timestamptz", "time", "timetz"},
    {"blob", "bit"},
    {"map"},
)

DUCKDB = Flavor(
    dialect="duckdb",
    dbt=_DBT,
    dbt_2=replace(_DBT, compares_sizes=False, lookalikes=_ALIKE_TO_DBT_2),
    max_columns=1000,
    ddl=ALL_DDL,
    tuning=Tuning(
        folds_rules=True,
        large=100_000,
        screens="statistics",
        extremes=True,
        is_columnar=True,
        byte_length="strlen({0})",
        listed="TRY_CAST({0} AS ENUM({1}))",  # it casts a dictionary once, where IN compares every row
        packs_keys=True,
        bitmaps=Bitmaps(
            of="bitstring_agg({0}, 0, {1})",
            size="bit_count({0})",
            without="({0} & ~{1})",
            lacks="get_bit({0}, CAST({1} AS INTEGER)) = 0",
            max_bits=2**29,  # 64 MiB, for each of its threads
        ),
    ),
    types={
        **COMMON_TYPES,
        **{
            name: COMMON_TYPES["text"]
            for name, type in COMMON_TYPES.items()
            if type.name in ("varchar", "char")
        },
        **spelt(Type(Kind.INTEGER, "tinyint", bits=8), "int1"),
        **spelt(Type(Kind.INTEGER, "hugeint", bits=128), "int128"),
        **spelt(Type(Kind.INTEGER, "utinyint", bits=8, signed=False), "uint8"),
        **spelt(Type(Kind.INTEGER, "usmallint", bits=16, signed=False), "uint16"),
        **spelt(Type(Kind.INTEGER, "uinteger", bits=32, signed=False), "uint32"),
        **spelt(Type(Kind.INTEGER, "ubigint", bits=64, signed=False), "uint64"),
        **spelt(Type(Kind.INTEGER, "uhugeint", bits=128, signed=False), "uint128"),
        **spelt(Type(Kind.INTEGER, "bignum"), "varint"),
        **spelt(COMMON_TYPES["real"], "float"),
        **{
            f"timestamp_{unit}": Type(Kind.TIMESTAMP, "timestamp", (digits,))
            for unit, digits in (("s", 0), ("ms", 3), ("us", 6), ("ns", 9))
        },
        **spelt(COMMON_TYPES["json"], "jsonb"),
        "null": LOOSE_TEXT,  # what a data frame's column of nothing but None is called
        "timestamptz_ns": replace(COMMON_TYPES["timestamptz"], size=(9,)),
        "time_ns": replace(COMMON_TYPES["time"], size=(9,)),
        **spelt(Type(Kind.JSON, "variant", loose=True)),
    },
    keeps_length=False,
    stand_ins={"variant": ("CAST({0} AS JSON)", "json")},
    parsers={
        "TIMESTAMPTZ": f"COALESCE(TRY_CAST({{0}} AS TIMESTAMPTZ), TRY_CAST({_CLOSE_OFFSET} AS TIMESTAMPTZ))"
    },
    # The hash of a list or a wide number is weak: -1 and 0 have the same.
    as_whole={
        Kind.ARRAY: "CAST({0} AS TEXT)",
        Kind.OTHER: "CAST(to_json({0}) AS TEXT)",  # a union's text lacks its tag
        Kind.MAP: "CAST(list_sort(map_entries({0})) AS TEXT)",
        Kind.JSON: "CAST(json_normalize({0}) AS TEXT)",
    },
    hashing=Hashing("SUM(hash(hash({0})))", "CAST({0} AS TEXT)"),
    parsed_integer="HUGEINT",
    parsed_number="DOUBLE",
    tie_breaker="DECIMAL(38, 18)",
    written_digits={
        Kind.FLOAT: "trim(replace(split_part(lower({0}), 'e', 1), '.', ''), ' +-0')",
        **dict.fromkeys((Kind.TIMESTAMP, Kind.TIME), r"regexp_extract({0}, '\.\d{{6}}(\d*[1-9])', 1)"),
    },
    not_nan={Kind.FLOAT: "NOT isnan({0})"},
    type_names={"real": "FLOAT", "double": "DOUBLE", "timestamptz": "TIMESTAMP WITH TIME ZONE"},
    regex=RE2,
    search="regexp_matches({0}, {1})",
    rewrite="regexp_replace({0}, {1}, {2})",
    exact_text='({0} COLLATE "C")',
    has_infinity=True,
    epoch="epoch({0})",
    struct_present="{0} IS DISTINCT FROM NULL",
    to_json="to_json({0})",
    json_source="CAST(to_json({0}) AS TEXT)",
    json_member="json_extract({0}, {1})",
    json_path=lambda key: "/" + key.replace("~", "~0").replace("/", "~1"),
    json_text="json_extract_string({0}, '$')",
    json_kind="json_type({0})",
    json_kinds={
        "null": ("NULL",),
        "string": ("VARCHAR",),
        "number": ("BIGINT", "UBIGINT", "DOUBLE"),
        "boolean": ("BOOLEAN",),
        "array": ("ARRAY",),
        "object": ("OBJECT",),
    },
    elements={
        (Kind.ARRAY, Step.ITEMS): "{0}",
        (Kind.MAP, Step.KEYS): "map_keys({0})",
        (Kind.MAP, Step.VALUES): "map_values({0})",
        (Kind.JSON, Step.ITEMS): "json_extract({0}, '$[*]')",
        (Kind.JSON, Step.KEYS): "json_keys({0})",
        (Kind.JSON, Step.VALUES): "json_extract({0}, '$.*')",
    },
    explode="SELECT unnest({0}) AS {1} FROM {2}",
    any_element="len(list_filter({0}, lambda {1}: {2})) > 0",
    sum_elements="COALESCE(list_sum(list_transform({0}, lambda {1}: {2})), 0)",
    distinct_elements="list_unique(list_transform({0}, lambda {1}: {2}))",
    array_length="len({0})",
)
