"""What a catalog says of a column's values: the labels of an enum, and CHECK constraints.

Each is declared if the database vouches for it and a column's keys say the same. Otherwise it is a question.
"""

import re
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal

from troth.base.errors import Unsupported
from troth.base.text import first_few
from troth.checks import conditions as c
from troth.contract.model import Column
from troth.contract.references import match_name
from troth.contract.variables import VARIABLE
from troth.drafting.builder import Data, column_yaml, logical_type, set_enum, set_option, short_hash, snippet
from troth.drafting.questions import Question
from troth.engines.catalog import Entry, Labels
from troth.sql.rule_sql import PLACEHOLDERS
from troth.sql.types import Kind, Type

_COMPARED_ALIKE = ("text", "varchar", "char", "enum", "decimal", "real", "double", "date")
"""Beside integers, the types that an engine compares as troth does, unlike citext, inet or money."""
_LOWER, _UPPER = ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")
_KINDS: Mapping[str, type] = {
    "required": c.IsNull,
    "enum": c.OneOf,
    **dict.fromkeys(("minLength", "maxLength"), c.LengthIn),
    **dict.fromkeys((*_LOWER, *_UPPER), c.InRange),
}
_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*\"""")
_FILLED_IN = re.compile(rf"(?<=\$)\{{|\{{(?=(?:{'|'.join(PLACEHOLDERS)})\}})")
_NAN = "NaN meets it, and would fail a `minimum`."
_UNPROMISED = "The contract does not promise it."

_Part = tuple[str, Data]
"""A column, and the keys that say one of the parts that AND joins in a condition."""


@dataclass
class _Sorted:
    """An entry's labels and checks, sorted into what is declared and what is asked."""

    columns: dict[str, Data] = field(default_factory=dict)
    asked_labels: dict[str, str] = field(default_factory=dict)
    """The columns whose labels are not declared, each with the reason."""
    asked_checks: dict[str, str] = field(default_factory=dict)
    """The conditions that are not declared in full, each with the reason if there is more to say."""


def declared_values(entry: Entry) -> dict[str, Data]:
    """The keys that labels and checks establish, by column."""
    return _sort(entry).columns


def value_questions(entry: Entry) -> Iterator[Question]:
    found, table = _sort(entry), entry.place.name
    for name, why in found.asked_labels.items():
        labels = entry.labels[name]
        listed = first_few(sorted(labels.values, key=lambda label: not VARIABLE.search(label)), 20)
        evidence = f"Its type is an enum of {listed or 'no labels'}. {why}"
        yaml = column_yaml(name, **_within(labels.depth, _settling(labels))) if labels.values else ""
        yield Question(f"{table}.{name}", "Is its list of values closed?", evidence, yaml)
    for condition, why in found.asked_checks.items():
        rule = {
            "id": f"check_{short_hash(condition)}",
            "type": "sql",
            "query": _query(condition),
            "mustBe": 0,
        }
        owner = f"domain {entry.domains[condition]}" if condition in entry.domains else "table"
        evidence = f"The {owner} has this CHECK constraint, whose SQL is this engine's own. {why}".rstrip()
        yield Question(table, f"Are consumers promised {condition}?", evidence, snippet({"quality": [rule]}))


def unpromised_values(
    entry: Entry,
    columns: Mapping[str, Column],
    restricts: Callable[[str, type], bool],
    queries: Sequence[str],
) -> Entry:
    """An entry of only the labels and checks that a contract lacks, each with a doubt so that it is asked.

    `restricts` tells whether the contract holds a column to a kind of condition, whatever the threshold.
    """

    def has_labels(name: str, depth: int) -> bool:
        if not depth:
            return restricts(name, c.OneOf) or restricts(name, c.Matches)
        inner = [columns[name]] if name in columns else []
        for _ in range(depth):
            inner = [child for each in inner for child in each.children]
        return any(each.node.entries.keys() & {"enum", "logicalTypeOptions"} for each in inner)

    def has_check(condition: str) -> bool:
        is_a_rule = any(_as_written(condition) in query for query in queries)
        return is_a_rule or all(
            part and all(restricts(part[0], _KINDS[key]) for key in part[1])
            for part in _parts(condition, entry)
        )

    found = _sort(entry)
    labels = {
        name: replace(each, doubt=found.asked_labels.get(name, _UNPROMISED))
        for name, each in entry.labels.items()
        if not has_labels(name, each.depth)
    }
    checks = [each for each in entry.checks if not has_check(each)]
    doubts = {each: found.asked_checks.get(each) or _UNPROMISED for each in checks}
    return Entry(entry.place, checks=checks, labels=labels, doubts=doubts, domains=entry.domains)


def _sort(entry: Entry) -> _Sorted:
    found = _Sorted()
    for name, labels in entry.labels.items():
        try:
            if labels.doubt:
                raise Unsupported(labels.doubt)
            listed: Data = {}
            set_enum(listed, labels.values)
            found.columns[name] = _within(labels.depth, listed)
        except Unsupported as error:
            found.asked_labels[name] = error.message

    parts = {each: [None] if each in entry.doubts else _parts(each, entry) for each in entry.checks}
    known = [part for each in parts.values() for part in each if part]
    capped = {name for name, keys in known if keys.keys() & {*_UPPER, "enum"}}
    for condition, each in parts.items():
        for part in each:
            if part is None:
                found.asked_checks.setdefault(condition, entry.doubts.get(condition, ""))
                continue
            name, keys = part
            if name not in capped and keys.keys() & {*_LOWER} and _holds_nan(entry, name):
                found.asked_checks[condition] = _NAN
                continue
            try:
                found.columns[name] = _joined(found.columns.get(name, {}), keys, entry.types.get(name))
            except Unsupported as error:
                found.asked_checks[condition] = error.message
    return found


def _parts(condition: str, entry: Entry) -> list[_Part | None]:
    """The parts of a condition. None stands for one that no column's keys can say."""
    import sqlglot  # slow to import, and many tables have no CHECK

    from troth.drafting.conditions import apply_condition, conjuncts

    def part(node: sqlglot.exp.Expression) -> _Part | None:
        touched: dict[str, Data] = {}

        def column_of(written: str) -> Data | None:
            # In PostgreSQL "A" is not a, which may be among the types when "A" is not.
            loose = match_name(written, ((name, name) for name in entry.types))
            name = next(iter(loose), None) if entry.dialect == "duckdb" else written
            return touched.setdefault(name, _typed(entry.types[name])) if name in entry.types else None

        with suppress(Unsupported):
            apply_condition(node, column_of)
            ((name, column),) = touched.items()
            keys = {key: column[key] for key in ("required", "enum") if key in column}
            keys |= column.get("logicalTypeOptions", {})
            if entry.types[name].name != "real" or all(map(_is_a_real, _limits(keys))):
                return name, keys
        return None

    try:
        tree = sqlglot.parse_one(condition, entry.dialect)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return [None]
    return list(map(part, conjuncts(tree))) if isinstance(tree, sqlglot.exp.Expression) else [None]


def _typed(type: Type | None) -> Data:
    if type and (type.kind is Kind.INTEGER or type.name in _COMPARED_ALIKE):
        return {"logicalType": logical_type(type), "physicalType": str(type)}
    return {}


def _holds_nan(entry: Entry, column: str) -> bool:
    """Both engines sort NaN above every number, so only an upper bound keeps it out."""
    kind = entry.types[column].kind
    return kind is Kind.FLOAT or (kind is Kind.DECIMAL and entry.dialect == "postgres")


def _limits(keys: Data) -> list[object]:
    bounds = [keys[key] for key in (*_LOWER, *_UPPER) if key in keys]
    return [*bounds, *(each["value"] for each in keys.get("enum", ()))]


def _is_a_real(number: object) -> bool:
    """Whether 32 bits hold it. The engine and troth may round any other limit, such as 0.1, differently."""
    exact = Decimal(str(number))
    return abs(exact) < 2**127 and Decimal(struct.unpack("f", struct.pack("f", exact))[0]) == exact


def _joined(column: Data, keys: Data, type: Type | None) -> Data:
    """A column's keys with more. Raises `Unsupported` if a contract cannot have them all."""
    joined = _typed(type) | column | {"logicalTypeOptions": dict(column.get("logicalTypeOptions", {}))}
    for key, value in keys.items():
        if key == "required":
            joined[key] = value
        elif key == "enum":
            set_enum(joined, [each["value"] for each in value])
        else:
            set_option(joined, key, value)
    if _allows_nothing(joined["logicalTypeOptions"]):
        raise Unsupported("It allows no value.")
    return {key: value for key, value in joined.items() if key not in ("logicalType", "physicalType")}


def _allows_nothing(options: Data) -> bool:
    pairs = [("minLength", "maxLength"), *((low, high) for low in _LOWER for high in _UPPER)]
    return any(
        options[low] >= options[high] if "exclusive" in low + high else options[low] > options[high]
        for low, high in pairs
        if low in options and high in options
    )


def _within(depth: int, keys: Data) -> Data:
    """A column's keys, given those of the text that lies so many arrays deep in it."""
    if not depth:
        return keys
    return {"items": {"logicalType": "array" if depth > 1 else "string", **_within(depth - 1, keys)}}


def _settling(labels: Labels) -> Data:
    """The keys that allow just these labels. In a pattern, `${...}` can be escaped."""
    keys: Data = {}
    with suppress(Unsupported):
        set_enum(keys, labels.values)
    escaped = (re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", label) for label in labels.values)
    return keys or {"logicalTypeOptions": {"pattern": f"^(?:{'|'.join(escaped)})$"}}


def _query(condition: str) -> str:
    return f"SELECT COUNT(*) FROM {{table}} WHERE NOT ({_as_written(condition)})"


def _as_written(condition: str) -> str:
    """The condition with each text split where a contract would fill in a variable or a placeholder."""

    def split(quoted: re.Match[str]) -> str:
        joined, splits = _FILLED_IN.subn("{' || '", quoted[0])
        return f"({joined})" if splits and joined.startswith("'") else quoted[0]

    return _QUOTED.sub(split, condition)
