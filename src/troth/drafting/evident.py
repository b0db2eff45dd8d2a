"""The types that the values of a CSV or JSON file have, in any spelling that `troth test` reads.

A sample suggests a type. The file is then read as a contract of that type would have it read, and the type
stands only if every value has it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from troth.base.errors import Ambiguous, Unsupported
from troth.base.findings import Span
from troth.contract.model import Column, Field, Logical, Table
from troth.contract.nodes import Map
from troth.drafting.relations import require_relation
from troth.engines.protocol import Engine, Source
from troth.sql.relation import Relation
from troth.sql.types import Kind, Type
from troth.sql.values import Value

_SAMPLE_ROWS = 1000
_OF_LOOKS = {"HUGEINT": "integer", "DOUBLE": "number", "BOOLEAN": "boolean", "DATE": "date"}
_OF_LOOKS |= {"TIMESTAMPTZ": "timestamp", "TEXT": "string"}
_JSON_KINDS = ("string", "number", "boolean", "object", "array")


@dataclass(frozen=True)
class Evident:
    """A relation, and what its values show of the columns that have no type."""

    stored: Relation
    typed: Relation
    """The same rows with those types, so that 9 is less than 10."""
    mixed: dict[str, dict[str, int]] = field(default_factory=dict)
    """For a column whose values have several types, how many have each."""
    ambiguous: Sequence[tuple[Ambiguous, Logical]] = ()
    """The columns that can be read in two ways, each with the type that it has either way."""


@contextmanager
def evident(source: Source, engine: Engine, contracts: Table | None = None) -> Iterator[Evident]:
    """A snapshot of a table that declares nothing. `contracts` may say how its times are written."""
    tried: dict[str, Column] | None = None
    current, misfits, ambiguous = source, dict[str, dict[str, int]](), []
    while True:
        with engine.snapshot([current]) as located:
            found = located[current]
            if isinstance(found, Ambiguous) and tried and found.column in tried:
                ambiguous.append((found, tried[found.column].field.logical or Logical.NUMBER))
                wanted = {name: column for name, column in tried.items() if name != found.column}
            else:
                stored = require_relation(found)
                if tried is None:
                    wanted = _suggested(stored, engine, contracts)
                else:
                    wanted = _borne_out(tried, stored, engine, misfits)
                if wanted == (tried or {}):
                    typed = with_inferred_types(stored, engine)
                    yield Evident(stored, typed, _mixed(stored, typed, engine) | misfits, ambiguous)
                    return
        tried, columns = wanted, (wanted.get(name) or _column(name) for name in stored.columns)
        current = replace(source, table=replace(source.table, columns=tuple(columns)))


def with_inferred_types(relation: Relation, engine: Engine) -> Relation:
    """A CSV or JSON file with the types that a rule's SQL would see."""
    if not (relation.view and any(type.loose for type in relation.columns.values())):
        return relation
    described = engine.fetch(f"DESCRIBE SELECT * FROM {relation.view}")
    types = {name: engine.flavor.type(type) for name, type, *_ in described}
    # A column of nothing but NULLs has no type even so.
    types = {name: Type(Kind.OTHER, "null") if type.loose else type for name, type in types.items()}
    return replace(relation, sql=relation.view, columns=types)


def _column(name: str, logical: Logical | None = None) -> Column:
    return Column(name, name, Field(name, logical=logical), (), Map({}, Span(""), {}))


def _value(name: str, relation: Relation, engine: Engine) -> Value:
    return Value.stored(engine.flavor, engine.flavor.name(name), relation.columns[name], Field(name))


def _sample(relation: Relation) -> str:
    return f"(SELECT * FROM {relation.sql} LIMIT {_SAMPLE_ROWS})"


def _suggested(relation: Relation, engine: Engine, contracts: Table | None) -> dict[str, Column]:
    """The columns whose first values are times, or numbers that are not plain."""
    if not (names := [name for name, type in relation.columns.items() if type.loose]):
        return {}
    from troth.engines.files.csv.spelling import seems_like

    def texts(value: Value) -> str:
        is_text = value.is_json("string") if value.type.kind is Kind.JSON else value.present
        return f"list(DISTINCT {value.text}) FILTER ({is_text})"

    samples: dict[str, list[str]] = {}
    for source in (_sample(relation), relation.sql):  # a column may be empty in the first rows
        if lacking := [name for name in names if not samples.get(name)]:
            lists = (f"({texts(_value(name, relation, engine))})[:{_SAMPLE_ROWS}]" for name in lacking)
            samples |= zip(lacking, engine.fetch(f"SELECT {', '.join(lists)} FROM {source}")[0], strict=True)
    likely = {name: seems_like(sample or ()) for name, sample in samples.items()}
    stated = {
        name: column
        for column in (contracts.columns if contracts else ())
        if (column.field.format or column.field.zone) and column.field.logical
        if (name := relation.find(str(column.field)) or "") in samples
    }
    return {name: _column(name, logical) for name, logical in likely.items() if logical} | stated


def _borne_out(
    tried: Mapping[str, Column], relation: Relation, engine: Engine, misfits: dict[str, dict[str, int]]
) -> dict[str, Column]:
    """The columns of which every value has the type. Those of which only most do are added to `misfits`."""
    counts = {}
    for name, column in tried.items():
        value, logical = replace(_value(name, relation, engine), field=column.field), column.field.logical
        wider = Logical.TIMESTAMP if logical is Logical.DATE else logical
        try:
            parsed = [value.parse(each, column.field.format).sql for each in (logical, wider) if each]
        except Unsupported:  # a format that cannot be followed, which `troth test` reports
            continue
        counts[name] = f"[count_if({value.present}), count({parsed[0]}), count({parsed[1]})]"
    kept = {}
    row = engine.fetch(f"SELECT {', '.join(counts.values())} FROM {relation.sql}")[0] if counts else ()
    for name, (present, fitting, with_times) in zip(counts, row, strict=True):
        if fitting == present:
            kept[name] = tried[name]
        elif with_times == present:
            kept[name] = _column(name, Logical.TIMESTAMP)
        elif 2 * with_times >= present:
            misfits[name] = {str(tried[name].field.logical): with_times, "string": present - with_times}
    return kept


def _mixed(stored: Relation, typed: Relation, engine: Engine) -> dict[str, dict[str, int]]:
    """In JSON, any two types are a mix. In CSV, where all is text, most values must look like another."""
    names = [name for name, type in stored.columns.items() if type.loose]
    if not (names := [name for name in names if typed.columns[name].kind in (Kind.TEXT, Kind.JSON)]):
        return {}
    from troth.engines.files.views import look_in_duckdb

    def type_of(value: Value) -> str:
        if value.type.kind is not Kind.JSON:
            return look_in_duckdb(value)
        return f"CASE {' '.join(f'WHEN {value.is_json(kind)} THEN {kind!r}' for kind in _JSON_KINDS)} END"

    def counted(names: Sequence[str], source: str) -> dict[str, dict[str, int]]:
        histograms = (f"histogram({type_of(_value(name, stored, engine))})" for name in names)
        row = engine.fetch(f"SELECT {', '.join(histograms)} FROM {source}")[0] if names else ()
        return {
            name: {_OF_LOOKS.get(look, str(look)): rows for look, rows in Counter(found).most_common()}
            for name, found in zip(names, row, strict=True)
        }

    def may_be_mixed(name: str, counts: Mapping[str, int]) -> bool:
        return stored.columns[name].kind is Kind.JSON or 2 * counts.get("string", 0) <= sum(counts.values())

    first = counted(names, _sample(stored))
    whole = counted([name for name in names if may_be_mixed(name, first[name])], stored.sql)
    return {name: counts for name, counts in whole.items() if len(counts) > 1 and may_be_mixed(name, counts)}
