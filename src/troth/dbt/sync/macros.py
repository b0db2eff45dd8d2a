"""The macro that splits a table's input into its valid and its rejected rows, for a table that asks for it.

The input's types are unknown here, and one bad value may have made a whole column text. So each plain column
is read as text and judged value by value, as in a file.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from troth.base.errors import Mistake, QueryError, Unsupported
from troth.checks import measures as m
from troth.checks.model import Check, Subject
from troth.checks.rejection import REASONS, fitting
from troth.contract.model import Column, Logical, Table
from troth.dbt.layout import Node
from troth.dbt.sync.markers import MACRO_HEADER
from troth.dbt.sync.singular import NO_SQL, by_adapter, with_variables
from troth.dbt.sync.spelling import plain_stem, reference, slug, string_literal
from troth.dbt.sync.tests import TestWriter
from troth.sql import marking
from troth.sql.conversion import capacity, converted, for_cast, target_of
from troth.sql.lowering import Scope
from troth.sql.marking import Fault, Where
from troth.sql.relation import Relation
from troth.sql.rule_sql import RowRule
from troth.sql.types import ANY_COLLECTION, LOOSE_TEXT, Kind
from troth.sql.values import CONTAINERS, Value

PROPERTY = "dbtSplit"
FOLDER = "troth"

_TEXT = r"^(character varying|varchar|text|string)(\(\d+\))?$"
_COPY = "_troth_copy"
_FINE = (Logical.NUMBER, Logical.TIMESTAMP, Logical.TIME, Logical.MOMENT)
_MACRO = """\
%(header)s from the contract %(contract)s. Do not edit. #}
{%% macro %(name)s(relation, part, order_by=none) -%%}
{%%- if part not in ['valid', 'rejected'] -%%}
  {{ exceptions.raise_compiler_error("%(name)s takes a relation, then 'valid' or 'rejected'.") }}
{%%- endif -%%}
{%%- set found = adapter.get_columns_in_relation(relation) if execute and relation is not string else [] -%%}
{%%- set others -%%}
  {%%- for column in found if column.name | lower not in %(declared)s -%%}
    , {{ adapter.quote(column.name) }}
  {%%- endfor -%%}
{%%- endset -%%}
%(sql)s
{%% endmacro %%}
"""
_SELECT = """\
{%% if part == 'valid' -%%}
SELECT
  %(valid)s
{%%- else -%%}
SELECT
  %(rejected)s
{%%- endif %%}
FROM %(marked)s AS _marked
WHERE {{ 'NOT ' if part == 'rejected' }}(%(is_valid)s)"""


@dataclass(frozen=True)
class Macro:
    name: str
    text: str
    left_out: Sequence[str]
    """The keys of the checks that reject rows in `troth split`, and cannot here."""


def macro_for(table: Table, node: Node, checks: Sequence[Check], writer: TestWriter) -> Macro | None:
    """Raises `Mistake`."""
    if not table.custom_properties.flag(PROPERTY):
        return None
    adapters, span = writer.adapters, table.custom_properties.span_of(PROPERTY)
    splits = {
        name: _Split(table, node, checks, writer, writer.scope(table, node, checks, flavor))
        for name, flavor in adapters.flavors.items()
        if name != "mysql"
    }
    named = [split for name, split in splits.items() if name in adapters.names]
    if not named:
        raise Mistake("dbt-node", f"troth writes no split for {' or '.join(adapters.names)}.", span)
    if not named[0].columns:
        raise Mistake("dbt-node", f"{table.label} has no column to split by.", span, "List its `properties`.")
    try:
        sql = by_adapter({name: split.sql(is_needed=split in named) for name, split in splits.items()})
    except Unsupported as error:
        raise Mistake(
            "dbt-node", f"{table.label} cannot be split. {error.message}", span, error.hint
        ) from None
    name = f"split_{plain_stem(node, '').removesuffix('__')}"
    declared = json.dumps([*(name.lower() for name in named[0].columns), REASONS], ensure_ascii=False)
    parts = {"header": MACRO_HEADER, "contract": slug(writer.contract.id), "name": name, "declared": declared}
    left_out = dict.fromkeys(key for split in named for key in split.left_out)
    return Macro(name, _MACRO % (parts | {"sql": sql}), list(left_out))


@dataclass(eq=False)
class _Split:
    """The macro's SQL for one adapter."""

    table: Table
    node: Node
    checks: Sequence[Check]
    writer: TestWriter
    scope: Scope
    """That of the table's tests, in which its columns have the contract's types."""
    left_out: list[str] = field(default_factory=list)

    @cached_property
    def columns(self) -> dict[str, Column]:
        stored = (column for column in self.table.columns if not column.is_measure)
        return {self.scope.relation.find(str(column.field)) or "": column for column in stored}

    @cached_property
    def _texts(self) -> dict[str, Value]:
        """The columns that are read as text: those of a plain type."""
        flavor, texts = self.scope.flavor, {}
        for name, column in self.columns.items():
            value = Value(flavor, flavor.name(name), LOOSE_TEXT, column.field)
            is_plain = not column.field.physical or flavor.type(column.field.physical).logical
            if is_plain and value.meant not in (None, *CONTAINERS):
                texts[name] = value
        return texts

    def sql(self, is_needed: bool) -> str:
        try:
            return self._sql()
        except Unsupported:
            if is_needed:
                raise
            return NO_SQL

    def _sql(self) -> str:
        flavor, template = self.scope.flavor, self.writer.template
        quote, others = flavor.name, template.text("others")
        came = {name: f"_troth_came_{position}" for position, name in enumerate(self.columns)}
        relation, order = self._input([f"{quote(name)} AS {alias}" for name, alias in came.items()], others)
        carried = [", ".join(came.values()) + others]
        if sum(isinstance(check.measure, m.Duplicates) for check in self.checks) > 1:
            copy = f"ROW_NUMBER() OVER (PARTITION BY {order} ORDER BY {order}) AS {_COPY}"  # of equal rows
            relation = replace(relation, sql=f"(SELECT _t.*, {copy}\nFROM {relation.sql} AS _t)")
            order, carried = f"{order}, {_COPY}", [*carried, _COPY]
        scope = replace(
            self.scope, relation=relation, relations={**self.scope.relations, self.table: relation}
        )
        found = list(self._faults(scope))
        order = template.text("order_by ~ ', ' if order_by else ''") + order
        as_they_came = ", ".join(f"{alias} AS {quote(name)}" for name, alias in came.items()) + others
        reasons = marking.reasons([check for check, _ in found], flavor)
        parts = {
            "valid": ",\n  ".join(f"{self._valid(name, came[name])} AS {quote(name)}" for name in came),
            "rejected": f"{as_they_came},\n  {reasons} AS {REASONS}",
            "marked": marking.marked(scope, [fault for _, fault in found], carried, order),
            "is_valid": marking.is_valid(map(marking.mark, range(len(found)))),
        }
        return _SELECT % {key: template.render(sql) for key, sql in parts.items()}

    def _valid(self, name: str, came: str) -> str:
        """A valid value as the contract's type. One that has a type already must not lose digits as text."""
        if not (value := self._texts.get(name)):
            return self.scope.flavor.name(name)
        flavor, target = self.scope.flavor, target_of(value, self.columns[name])
        typed = converted(value, target)
        if not flavor.dbt.shortens or value.meant not in _FINE:
            return typed
        kept = f"CAST({came} AS {for_cast(target, flavor)})" if target else came
        return self._by_type(name, flavor.dbt.shortens, kept, typed)

    def _by_type(self, name: str, pattern: str, sql: str, otherwise: str) -> str:
        """The first SQL if the input column's type, as dbt finds it at the build, has the pattern."""
        stored = (
            f"found | selectattr('name', 'equalto', {string_literal(name)}) | map(attribute='dtype') | join"
        )
        fits = f"modules.re.search({string_literal(pattern)}, {stored} | lower)"
        return self.writer.template.text(f"{string_literal(sql)} if {fits} else {string_literal(otherwise)}")

    def _read(self, name: str) -> str:
        """An input column as it is judged. Text that is no JSON stays text, and so is no object or list."""
        flavor, column = self.scope.flavor, self.scope.flavor.name(name)
        if name in self._texts:
            return flavor.convert(column, "TEXT")
        if not self._holds_others(name):
            return column
        with suppress(Unsupported):
            parsed, as_text = (flavor.to_json.format(sql) for sql in (flavor.cast(column, "JSON"), column))
            return self._by_type(name, _TEXT, f"COALESCE({parsed}, {as_text})", column)
        return column

    def _holds_others(self, name: str) -> bool:
        return Value(self.scope.flavor, "", LOOSE_TEXT, self.columns[name].field).meant in CONTAINERS

    def _input(self, came: Sequence[str], others: str) -> tuple[Relation, str]:
        """The rows as they are judged, and their order. Both models must keep the same row of a key."""
        flavor, stored, given = self.scope.flavor, self.scope.relation, self.writer.template.text("relation")
        types = {name: LOOSE_TEXT if name in self._texts else stored.columns[name] for name in self.columns}
        types |= {name: ANY_COLLECTION for name in self.columns if self._holds_others(name)}
        read = [f"{self._read(name)} AS {flavor.name(name)}" for name in self.columns]
        relation = replace(
            stored,
            sql=f"(SELECT {', '.join([*read, *came])}{others}\nFROM {given} AS _input)",
            columns=types,
            view=flavor.name(flavor.fold(slug(self.node.name))),
            retyped={name: _for_rules(value, self.columns[name]) for name, value in self._texts.items()},
        )
        values = (
            Value.stored(flavor, flavor.name(n), types[n], column.field) for n, column in self.columns.items()
        )
        return relation, ", ".join(flavor.exact_text.format(value.text) for value in values)

    def _faults(self, scope: Scope) -> Iterator[tuple[Check, Fault]]:
        subject = Subject(self.writer.contract, self.table)
        limits = {self.columns[n]: capacity(v, target_of(v, self.columns[n])) for n, v in self._texts.items()}
        # One value that does not fit would fail the build.
        for check in (
            *self.checks,
            *(fitting(subject, column, each) for column, each in limits.items() if each),
        ):
            try:
                if fault := marking.fault_of(check, scope):
                    yield check, self._for_dbt(check, fault)
            except (Unsupported, QueryError):
                self.left_out.append(check.promise.key)

    def _for_dbt(self, check: Check, fault: Fault) -> Fault:
        template = self.writer.template
        if isinstance(fault, Where | RowRule):
            if template.variables and check.has_variable:
                sql = with_variables(fault.predicate, check, self.scope.flavor, template)
                fault = fault._replace(predicate=sql)
            reads_itself = reference(self.node) in template.render(fault.predicate)
        else:
            reads_itself = isinstance(fault, m.Orphans) and fault.parent is self.table
        if reads_itself:
            raise Unsupported("A model cannot read itself.")
        return fault


def _for_rules(value: Value, column: Column) -> str:
    """What an SQL rule sees of a value. It may be a bad one, so no cast may fail."""
    target = target_of(value, column)
    is_safe = target and (
        target.kind is Kind.TIMESTAMP or (target.kind is Kind.DECIMAL and value.flavor.safe_cast)
    )
    return converted(value, target if is_safe else None)
