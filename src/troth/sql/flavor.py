"""What one engine's SQL can do, as data. The defaults are standard SQL, so a flavor states its differences.

Templates are written by hand for each engine, because transpiled SQL can change its meaning in silence.
Their `{0}`, `{1}` are filled with SQL only: a user's text enters through `name` and `text` alone.
"""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, Protocol

from troth.base.errors import Unsupported
from troth.contract.model import Step
from troth.sql.regex import substitution, translate
from troth.sql.regex_syntax import RegexSyntax
from troth.sql.relation import Relation
from troth.sql.types import Kind, Type, parse_type

ALL_DDL = frozenset({"not null", "check", "unique", "references", "comment on"})

NOT_SQL = frozenset(
    {"str", "varchar2", "number", "float32", "float64", "timestamp_ntz", "timestamp_tz", "bytes"}
)
"""Spellings of types that a contract may use, and that neither DuckDB nor PostgreSQL knows."""
TIMES = frozenset({"timestamp", "timestamptz", "time", "timetz"})
DELTA_WRITES = (
    "'WRITE', 'MERGE', 'UPDATE', 'STREAMING UPDATE', 'COPY INTO', 'RESTORE', 'CLONE', "
    "'CREATE TABLE AS SELECT', 'REPLACE TABLE AS SELECT', 'CREATE OR REPLACE TABLE AS SELECT'"
)
"""The operations in a Delta table's history that bring data, as DELETE, OPTIMIZE and VACUUM do not."""
_USUAL = {"array": "{0}[]", "map": "map({0}, {1})", "struct": "struct({0})", "member": "{0} {1}"}


class Template(Protocol):
    """A piece of SQL with gaps to fill: usually a string with `{0}` and `{1}` in it."""

    def format(self, *parts: str) -> str: ...


@dataclass(frozen=True)
class Computed:
    """A template that a string cannot express."""

    format: Callable[..., str]


@dataclass(frozen=True)
class Lacking:
    """What an engine cannot do. A promise that needs it is reported as unchecked."""

    reason: str
    hint: str = "State it as a `type: sql` rule."

    def format(self, *parts: str) -> str:
        raise Unsupported(self.reason, self.hint)


@dataclass(frozen=True)
class Quotes:
    """How a user's text becomes one token."""

    mark: str
    escapes: Mapping[str, str]
    """The escape for each character that cannot stand for itself."""

    def escape(self, text: str) -> str:
        if "\0" in text:  # drivers end the statement there
            raise Unsupported("Text that holds a NUL character cannot be sent to the engine.")
        return text.translate({ord(character): escape for character, escape in self.escapes.items()})

    def __call__(self, text: str) -> str:
        return self.mark + self.escape(text) + self.mark


def doubled(mark: str) -> Quotes:
    return Quotes(mark, {mark: mark * 2})


def backslashed(mark: str) -> Quotes:
    return Quotes(mark, {"\\": "\\\\", mark: "\\" + mark, "\n": "\\n", "\r": "\\r"})


@dataclass(frozen=True)
class Bitmaps:
    """Sets of small whole numbers, as strings of bits."""

    of: str
    """The aggregate: the set of all `{0}`, which lie from 0 to `{1}`."""
    size: str
    without: str
    """The set `{0}`, less the set `{1}`."""
    lacks: str
    """Whether the set `{0}` lacks `{1}`."""
    max_bits: int


@dataclass(frozen=True)
class Hashing:
    """How an engine proves two tables equal without a join."""

    digest: str
    """The aggregate: the exact sum of a 64-bit hash of each row's values, which `{0}` lists."""
    unusual: str = "{0}"
    """A value that is over 64 bits wide, or of another type than its counterpart, made fit for that hash."""


@dataclass(frozen=True)
class WriteLog:
    """Where an engine keeps the time at which a table was last written."""

    name: str
    """What a report calls it, to follow "by"."""
    query: Callable[["Flavor", Relation], str]
    """A SELECT of that time in seconds since 1970. It may fail or give NULL where there is no such log."""
    proves_fresh: bool = True
    """False if maintenance moves it too."""


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """Which of the planner's passes pay on an engine, and the SQL that they need there.

    With the defaults, every check is measured as `lowering.py` says. Only `folds_rules` and `groups_keys`
    suit an engine that bills by the bytes read: the others may read a table a second time.
    """

    folds_rules: bool = False
    """Whether a rule that only counts rows may join its table's scan."""
    groups_keys: bool = False
    """Whether all the keys of a table are counted in one query, by GROUPING SETS."""
    large: int | None = None
    """The rows from which a table is worth the passes below. None if no table is."""
    screens: Literal["statistics", "nulls"] | None = None
    """`statistics` if a WHERE clause skips the blocks that cannot meet it; `nulls` if aggregates are dear."""
    extremes: bool = False
    """Whether MIN and MAX cost less than a comparison with a constant."""
    is_columnar: bool = False
    """Whether reading one column again costs little, and the plainest aggregate is the fastest."""
    byte_length: str | None = None
    """The bytes of a text, if that costs less than its characters."""
    listed: str | None = None
    """The text `{0}` if it is exactly one of `{1}`, else NULL; if that costs less than IN."""
    groups_patterns: bool = False
    """Whether grouping a column of few values costs less than matching a pattern in every row."""
    packs_keys: bool = False
    """Whether distinct BIGINTs are counted faster than rows are grouped."""
    bitmaps: Bitmaps | None = None
    hash_joins: bool = True
    """Whether it joins two large tables without an index in less than quadratic time."""

    def is_large(self, rows: int | None) -> bool:
        """Whether a table is worth the passes. One of unknown size is."""
        return self.large is not None and (rows is None or rows >= self.large)


@dataclass(frozen=True, kw_only=True)
class DbtTraits:
    """How dbt behaves on an engine, where it creates a table from a contract's types and compares them."""

    narrows: Set[str] = frozenset({"decimal", "varchar", "char"})
    """Types that it creates, given no size, too small for some values, or not at all.

    With no size, a contract's type stands for every size. `CREATE TABLE` has to choose one."""
    decimal: str = "whole numbers"
    """The words for what it narrows a decimal of no size to, if it does."""
    widens: Set[str] = frozenset()
    """Types that it creates with no limit, which dbt takes for a change of type in an incremental model."""
    foreign: Set[str] | None = None
    """Spellings that only troth knows. Where they are not listed, the engine's own spelling is written."""
    lookalikes: tuple[Set[str], ...] = ()
    """Types to which its driver gives one name, so that dbt cannot tell them apart."""
    time_digits: int = 9
    """The most digits that it keeps of a second."""
    compares_members: bool = False
    compares_sizes: bool = False
    names: Literal["folded", "as written", "lower case"] = "folded"
    """How a column is named: folded unless it is quoted, always as written, or always in lower case."""
    shortens: str = ""
    """A pattern for the names of the types whose text has fewer digits than their value."""
    set_utc: str | None = None
    """The statement that puts a test in UTC, if each node has a session that ends with it."""


_LITERALS: Mapping[str, Template] = {
    "DECIMAL": "{0}",
    **{type: f"{type} '{{0}}'" for type in ("DATE", "TIME", "TIMESTAMP")},
    **{type: f"CAST('{{0}}' AS {type})" for type in ("REAL", "DOUBLE PRECISION", "TIMETZ", "TIMESTAMPTZ")},
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Flavor:
    """One engine's SQL: its quotes, types and templates."""

    dialect: str
    """SQLGlot's name for it, used to read the SQL of a contract's own rules."""
    max_columns: int
    name_quotes: Quotes = field(default=doubled('"'))
    text_quotes: Quotes = field(default=doubled("'"))
    fold: Callable[[str], str] = str.lower
    """What becomes of a name that was written without quotes."""
    aliases_tables: bool = False
    """Whether a table needs an alias, lest a column of the same name be taken for its whole row."""
    tuning: Tuning = field(default_factory=Tuning)
    """Which passes of the planner pay here. By default, none."""
    dbt: DbtTraits = field(default_factory=DbtTraits)
    dbt_2: DbtTraits | None = None
    """How dbt 2 behaves on it, if that is known to differ."""
    ddl: frozenset[str] = frozenset()
    """Those of `ALL_DDL` that it takes, and enforces as troth means them. A warehouse's keys only inform."""

    types: Mapping[str, Type]
    type_spellings: Mapping[str, Template] = field(default_factory=dict)
    """Its DDL for each name in `COMMON_TYPES` that it spells otherwise. `number` is a decimal of no size.
    `array`, `map` and `struct` take their inner types, and `member` a name and a type."""
    keeps_length: bool = True
    """Whether `varchar(10)` differs from `varchar`."""
    flat_arrays: bool = False
    """Whether an array's type says nothing of its length and of arrays within it."""
    null_arrays: bool = True
    """Whether a table can hold a NULL array. Where it cannot, NOT NULL on one is refused."""
    stand_ins: Mapping[str, tuple[Template, str]] = field(default_factory=dict)
    """Types with too few operators of their own: how to convert each, and the type that results."""

    casts: Mapping[str, Template] = field(default_factory=dict)
    """Where `CAST(x AS T)` will not do. T is TEXT, TIMESTAMP, TIMESTAMPTZ or DOUBLE PRECISION."""
    casts_to_sizes: bool = True
    """Whether a cast may name a length, or a precision and scale."""
    safe_cast: Template | None = "TRY_CAST({0} AS {1})"
    """A cast that gives NULL for a bad value, if there is one."""
    parsers: Mapping[str, Template] = field(default_factory=dict)
    """Where `safe_cast` of a text will not do: for DATE, TIME, TIMESTAMP, TIMESTAMPTZ, JSON or a number."""
    literals: Mapping[str, Template] = field(default_factory=dict)
    """Where it departs from `_LITERALS`. Each takes digits or ISO 8601, without quotes."""
    as_text: Mapping[Kind, Template] = field(default_factory=dict)
    """For each kind whose cast to text is not the usual spelling of its values."""
    as_key: Mapping[Kind, Template] = field(default_factory=dict)
    """For each kind whose values cannot be grouped and compared as they are."""
    as_whole: Mapping[Kind, Template] = field(default_factory=dict)
    """For each kind in which two versions of a table need more than that to tell all values apart."""
    hashing: Hashing | None = None

    opaque_key: Template = "{0}"
    """A number or a date, such that the optimizer cannot answer for it from a key that nothing enforces."""

    parsed_integer: str
    parsed_number: str
    """The types into which numbers are read from text."""
    tie_breaker: str | None = None
    """An exact type that settles a comparison where `parsed_number` is a float, and equal."""
    written_digits: Mapping[Kind, Template] = field(default_factory=dict)
    """The significant digits in a float's text, and those beyond the microsecond in a time's."""
    pair: Template = "({0}, {1})"
    """Two values as one key."""
    not_nan: Mapping[Kind, Template]
    """For each kind of number that can be NaN."""
    remainder: Template = "{0} % {1}"
    as_written: Template = "{0}"
    """A number in a form in which a 32-bit 0.1 equals the literal 0.1."""
    type_of: Template = "typeof({0})"
    type_names: Mapping[str, str] = field(default_factory=dict)
    """What `type_of` answers for `real`, `double` and `timestamptz`, as far as it has them."""
    differs: Template = "{0} IS DISTINCT FROM {1}"

    regex: RegexSyntax
    search: Template
    rewrite: Template
    length: Template = "LENGTH({0})"
    prefix: Template = "SUBSTRING({0}, 1, {1})"
    """The start of a text. Both this and `length` count characters."""
    exact_text: Template = "{0}"
    """The text, compared by its characters whatever the column's collation."""
    lenient_equality: bool = False
    """Whether `=` on text ignores letter case or trailing spaces unless it is told not to."""
    exact_literal: Template = "{0}"
    """A literal, ready to be compared with that."""
    trim: Template = "TRIM({0})"
    """A text without the spaces around it. Other white space stays."""

    epoch: Template
    """Seconds since 1970, with their fraction."""
    epoch_takes_local: bool = True
    """Whether `epoch` also takes a timestamp without a zone, as UTC in any session."""
    in_zone: Template = "({0} AT TIME ZONE {1})"
    """The instant at which clocks in a zone show this timestamp."""
    on_clocks: Template = "({0} AT TIME ZONE {1})"
    """The timestamp that clocks in a zone show at this instant."""
    next_day: Template = "({0} + INTERVAL '1' DAY)"
    """The midnight that ends a date, as `epoch` and `in_zone` take it."""
    has_infinity: bool = False
    """Whether a date can be `infinity` or `-infinity`."""
    now: str = "CURRENT_TIMESTAMP"
    utc_now: str = "(CURRENT_TIMESTAMP AT TIME ZONE 'UTC')"
    """What clocks in UTC show, as `in_zone` takes it."""
    months_ago: Template = "((CURRENT_TIMESTAMP AT TIME ZONE 'UTC') - INTERVAL '{0}' MONTH)"
    write_logs: tuple[WriteLog, ...] = ()
    """The ways to learn when a table was last written. The first that answers counts."""
    storage: Callable[["Flavor", Relation], str] | None = None
    """A SELECT of rows that name where a table is stored. One of them goes when it is built anew."""

    member: Template = "({0}).{1}"
    struct_present: Template = "{0} IS NOT NULL"
    to_json: Template
    json_source: Template | None = None
    """A number, a boolean or a text as the text of its JSON, if each of them can become JSON."""
    json_member: Template
    json_path: Callable[[str], str] = str
    """A function from a key to the text that `json_member` takes."""
    json_text: Template
    json_kind: Template
    json_kinds: Mapping[str, tuple[str, ...]]
    """What `json_kind` answers for each of JSON's six kinds."""

    elements: Mapping[tuple[Kind, Step], Template]
    """What a collection holds, in the form that the next four templates take as `{0}`."""
    explode: Template
    """A SELECT with a row for each element, called `{1}`, in the rows of `{2}`."""
    any_element: Template
    sum_elements: Template
    distinct_elements: Template
    """These three call each element `{1}` in the expression `{2}`. The last counts no NULL."""
    array_length: Template

    among: Template = "EXISTS (SELECT 1 FROM ({0}) AS _keys WHERE {1})"
    """Whether the query `{0}` has a row that meets `{1}`, which compares it with the keys from `{2}` on."""

    vet: Callable[[str], None] = lambda query: None
    """Refuses a rule's SQL that reaches beyond the tables, where the engine itself cannot be confined."""

    def name(self, *parts: str) -> str:
        return ".".join(map(self.name_quotes, parts))

    def text(self, value: str) -> str:
        return self.text_quotes(value)

    def type(self, spelling: str) -> Type:
        return _type(self, spelling)

    def takes_not_null(self, type: Type) -> bool:
        return "not null" in self.ddl and (self.null_arrays or type.kind is not Kind.ARRAY)

    def literal(self, value: object, type: str) -> str:
        return self.literals.get(type, _LITERALS[type]).format(str(value))

    def convert(self, sql: str, type: str) -> str:
        """A cast that cannot fail."""
        return self.casts[type].format(sql) if type in self.casts else f"CAST({sql} AS {type})"

    def coerce(self, sql: str, type: str) -> str:
        """A cast that standard SQL makes by itself, as from a date to a timestamp."""
        return self.casts.get(type, "{0}").format(sql)

    def cast(self, sql: str, type: str) -> str:
        """A cast of a text, safe where the engine has such a one. Callers guard it for the others."""
        if type in self.parsers:
            return self.parsers[type].format(sql)
        return (self.safe_cast or "CAST({0} AS {1})").format(sql, type)

    def is_type(self, sql: str, name: str) -> str:
        return f"{self.type_of.format(sql)} = {self.text(self.type_names[name])}"

    def matches(self, sql: str, pattern: str) -> str:
        """Whether an ECMA-262 pattern is found in a text."""
        return self.search.format(sql, self.text(translate(pattern, self.regex)))

    def rewritten(self, sql: str, pattern: str, replacement: str) -> str:
        """A text with the pattern's match replaced. `\\1` in the replacement is the first group."""
        own = substitution(pattern, replacement, self.regex)
        return self.rewrite.format(sql, self.text(translate(pattern, self.regex)), self.text(own))


def spell(type: Type, flavor: Flavor) -> str:
    """A type of `COMMON_TYPES` or of the flavor, in its DDL. Raises `Unsupported` if it has none like it."""

    def own(name: str, *parts: str) -> str:
        return flavor.type_spellings.get(name, _USUAL.get(name, name)).format(*parts)

    if type.kind is Kind.STRUCT and type.children:
        members = (own("member", flavor.name(name), spell(child, flavor)) for name, child in type.children)
        return own("struct", ", ".join(members))
    if type.name in ("array", "map") and type.children:
        return own(type.name, *(spell(child, flavor) for _, child in type.children))
    if type.name in _USUAL:
        return own("json")
    if type.name in ("varchar", "char") and not (type.size and flavor.keeps_length):
        return own("text")
    if type.name == "decimal" and not type.size:
        return own("number") if "number" in flavor.type_spellings else own("decimal")
    name = own(type.name)
    sized = type.size and type.name in ("varchar", "char", "decimal")
    return f"{name}({', '.join(map(str, type.size))})" if sized else name


@cache
def _type(flavor: Flavor, spelling: str) -> Type:
    return parse_type(spelling, flavor.types)
