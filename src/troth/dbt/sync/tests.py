"""From a table's checks to its dbt tests: one of dbt's four built-in tests, or SQL, or else a gap."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from troth.base.errors import Mistake, QueryError, Unsupported
from troth.checks import conditions as c
from troth.checks import measures as m
from troth.checks.model import NONE, Check, Gap, gap
from troth.checks.rejection import simplified
from troth.checks.times import parse_moment
from troth.contract.model import Contract, Field, Logical, Table
from troth.contract.nodes import as_number
from troth.contract.variables import SERVER_PLACEHOLDERS, TABLE_PLACEHOLDERS
from troth.dbt.layout import Node
from troth.dbt.sync import facts
from troth.dbt.sync.adapters import Adapters
from troth.dbt.sync.facts import Risk, risk_of
from troth.dbt.sync.properties import column_spellings, columns_in, holders, tests_in
from troth.dbt.sync.resolve import COLLATION, Model, Resolver
from troth.dbt.sync.singular import NO_SQL, by_adapter, in_utc, with_variables
from troth.dbt.sync.spelling import Template, fold, marker_key, needs_quotes, reference, slug
from troth.dbt.sync.wanted import Generic, Singular, Test
from troth.engines.registry import flavor_named
from troth.sql.assertions import Assertion, assertion, now
from troth.sql.assumed import assume, type_of, with_time_columns
from troth.sql.flavor import Flavor
from troth.sql.lowering import Scope
from troth.sql.relation import Relation
from troth.sql.shape import ByValues, inspect
from troth.sql.types import NUMERIC, TEMPORAL, Kind, Type

# dbt puts values between quotes unescaped, renders them, and calls those that look like a call.
_PLAIN_VALUE = re.compile(r"[\w .,:;/@+*#&%<>=!?|~^-]*")
_PLAIN_NAME = re.compile(r"[\w .-]+")
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,8})")
_NOT_COMPARED_AS_STORED = ("citext", "xml", "char", "uuid", "enum", "inet", "cidr", "macaddr")

_TypeOf = Callable[[Table, Field], Type]
_NameOf = Callable[[Table, Field], tuple[Node | None, str]]
"""Gives a column's node, and its name as SQL."""


@dataclass
class TestWriter:
    """Writes the tests for the tables of one contract."""

    contract: Contract
    resolver: Resolver
    template: Template
    warn_only: bool
    """Whether every test only warns."""
    adapters: Adapters
    only_yaml: bool
    """Whether no file of SQL is written, so that dbt's own test is better than none."""
    is_plain: bool
    """Whether the YAML is to say only what a person would."""

    def tests(self, table: Table, node: Node, checks: Sequence[Check]) -> Iterator[Test | Gap | Check]:
        """Each check's test or gap, or the check itself if only the database's catalog can answer it."""
        scopes = {
            name: self.scope(table, node, checks, flavor) for name, flavor in self.adapters.flavors.items()
        }
        alike: dict[object, list[Check]] = {}
        for check in map(simplified, checks):
            alike.setdefault((check.measure, check.thresholds, check.percent), []).append(check)
        for group in alike.values():
            if self._is_only_shape(group[0].measure):
                yield from group
                continue
            try:
                tests = self._tests(tuple(group), node, scopes)
                yield from tests or group  # with no test, the checks are left for dbt's model contract
            except (Unsupported, Mistake) as error:
                yield from (gap(check.promise, error, check.severity) for check in group)
            except QueryError as error:
                yield from (
                    Gap(check.promise, "mistake", error.message, error.hint, "invalid-sql") for check in group
                )

    def _is_only_shape(self, measure: m.Measure) -> bool:
        """Whether it is plain that no row could tell. Most checks are such, so this saves much time."""
        if not isinstance(measure, m.ColumnPresent | m.LogicalType | m.PhysicalType) or measure.field.parent:
            return False
        field = measure.field
        return isinstance(measure, m.ColumnPresent) or all(
            _is_answered_by_type(isinstance(measure, m.LogicalType), field.logical, field.physical, name)
            for name in self.adapters.flavors
        )

    def _tests(self, checks: tuple[Check, ...], node: Node, scopes: Mapping[str, Scope]) -> list[Test]:
        """The tests for checks that are alike: dbt's own, or exact SQL, or both if dbt's could pass wrongly.

        There are none if only the database's catalog can answer them.
        """
        check = checks[0]
        severity = "warn" if self.warn_only or all(each.severity == "warning" for each in checks) else "error"
        head = Test(marker_key(check.promise), checks, severity, versions=(self.contract.version or "0",))
        generic, risks = self._generic(head, scopes), self._risks(check, node)
        if generic and self.adapters.is_rust and not self.only_yaml and self._may_be_hidden(generic, node):
            generic = None
        can_write_sql = any(name in self.adapters.names for name in scopes)
        if generic and (self.only_yaml or not can_write_sql or not risks):
            return [generic]
        if not can_write_sql and not isinstance(check.measure, m.Shape):
            hint = "`not_null`, `unique`, `accepted_values` and `relationships` work on any adapter."
            raise Unsupported(f"troth writes no SQL for {' or '.join(self.adapters.names)}.", hint)
        if not (singular := self._singular(head, node, scopes)):
            return []
        singular = replace(singular, backs_up=bool(risks - {Risk.MAY_FAIL}) and not self.only_yaml)
        if generic and risks == {Risk.MAY_PASS}:
            return [generic, singular]
        return [replace(singular, instead_of=generic)]

    def _generic(self, head: Test, scopes: Mapping[str, Scope]) -> Generic | None:
        """One of dbt's built-in tests, if any states the check."""
        check = head.checks[0]

        def stored_as(table: Table, field: Field) -> Type:
            relation = next(s for s in scopes.values() if s.flavor is self.adapters.main).relations[table]
            return relation.columns[relation.find(str(field)) or ""]

        if self._has_variable(check) or self.declines_generic(check):
            return None
        built_in = _as_generic(check, stored_as, partial(self._named, check), self.adapters.are_usual)
        if not built_in or self.resolver.layout.test_macros.is_own(built_in[0]):
            return None
        (name, arguments), (field,) = built_in, m.fields_of(check.measure)
        return Generic(**vars(head), column=str(field), name=name, arguments=arguments)

    def _may_be_hidden(self, test: Generic, node: Node) -> bool:
        """Whether it is new to a column that a version inherits, where it could hide tests or be hidden.

        In dbt 2 a version's tests of a column replace the model's. dbt 1 runs both.
        """
        entries = Model.of(node, self.resolver).entries if node.version else ()
        listed = [column for column, name, _ in holders(entries) if name and fold(name) == fold(test.column)]
        is_inherited = bool(listed) and any(listed[-1] is column for column in columns_in(entries[-1]))
        running = next(filter(None, map(tests_in, listed)), [])
        return is_inherited and all(each.name != test.name for each in running)

    def _singular(self, head: Test, node: Node, scopes: Mapping[str, Scope]) -> Singular | None:
        """A test in SQL for each adapter, unless no row could tell on those that the contract names."""
        check = head.checks[0]
        named = {
            name: self._assertion(check, scope)
            for name, scope in scopes.items()
            if name in self.adapters.names
        }
        if not (first := next(filter(None, named.values()), None)):
            return None
        sql = by_adapter(
            {name: self._sql(check, node, scope, named.get(name)) for name, scope in scopes.items()}
        )
        if _may_heed_the_zone(check, self.adapters.main):
            sql = in_utc(sql, scopes)
        within_table = head.key.removeprefix(f"{slug(check.promise.table or '')}__")
        label = re.sub(r"__(field|servicelevel)_", "__", within_table)
        return Singular(**vars(head), label=label, sql=sql, graded=first.graded)

    def _has_variable(self, check: Check) -> bool:
        return bool(self.template.variables) and check.has_variable

    def _risks(self, check: Check, node: Node) -> set[Risk]:
        if not (fact := facts.of_check(check, node)):  # only its kind matters, so any parent will do
            return set()
        flavors = self.adapters.flavors.values()
        risks = {risk_of(fact.kind, type, flavors) for type in _types(check, self.adapters.main)}
        if Risk.MAY_FAIL in risks and not self._shows_a_collation(check, node):
            risks.remove(Risk.MAY_FAIL)  # a test that is wrong will be noticed, and dbt reads keys from it
        return {each for each in risks if each}

    def _shows_a_collation(self, check: Check, node: Node) -> bool:
        stated = (field.physical or "" for field in m.fields_of(check.measure))
        return any(map(COLLATION.search, stated)) or node in self.resolver.collations

    def _assertion(self, check: Check, scope: Scope) -> Assertion | None:
        measure = check.measure
        assert not isinstance(measure, m.Untimed)
        if not isinstance(measure, m.Shape):
            return assertion(check, measure, scope)
        if (
            isinstance(measure, m.PhysicalType)
            and scope.reach(measure.field).value.type.assumed
            and not measure.field.parent
        ):
            return None
        answer = (
            inspect(measure, scope.relation, scope.flavor) if isinstance(measure, m.ColumnShape) else None
        )
        return assertion(check, answer, scope) if isinstance(answer, ByValues) else None

    def _sql(self, check: Check, node: Node, scope: Scope, known: Assertion | None) -> str:
        """The check's SQL for one adapter. `known` is its assertion there, if that is made already."""
        try:
            found = known or self._assertion(check, scope)
        except (Unsupported, QueryError):  # on an adapter that the contract is not meant for
            return NO_SQL
        sql = found.sql if found else f"SELECT 1 FROM {scope.source} WHERE FALSE"
        if found and self._has_variable(check):
            sql = with_variables(sql, check, scope.flavor, self.template)
        if self.template.relation(node) not in sql:
            sql = f"-- depends_on: {self.template.relation(node)}\n{sql}"
        return self.template.render(sql)

    def declines_generic(self, check: Check) -> bool:
        """Whether the column is known to compare otherwise, so that no test of its bare values is adopted."""
        fields = m.fields_of(check.measure)
        columns = check.table.columns if check.table else ()
        if not (column := next((each for each in columns if each.field in fields[:1]), None)):
            return False
        if column.custom("dbtGenericTests") == "false":  # its author knows a collation
            return True
        return not check.counts_nulls and any(
            flavor.lenient_equality and type_of(column, flavor).kind in (Kind.TEXT, Kind.OTHER)
            for flavor in self.adapters.flavors.values()
        )

    def node(self, table: Table, contract: Contract) -> Node | None:
        """A table's node. This contract's tables are in dbt, or will be; another's may lie outside it."""
        if contract.path == self.contract.path:
            return self.resolver.node(table, contract)
        return self.resolver.existing(table, contract, self.contract)

    def _named(self, check: Check, table: Table, field: Field) -> tuple[Node | None, str]:
        assert isinstance(check.measure, m.Orphans)
        node = self.node(table, check.measure.parent_contract)
        if not node:
            return None, ""
        (name,) = column_spellings(self.resolver.layout, node, [str(field)], str.lower).values()
        sql = self.adapters.agreed(lambda flavor: flavor.name(name)) if needs_quotes(name) else name
        return (node, sql) if sql else (None, "")

    def _relation(self, table: Table, contract: Contract, beside: Node, flavor: Flavor) -> Relation:
        if node := self.node(table, contract):
            relation = assume(table, None, flavor)
            spelt = column_spellings(self.resolver.layout, node, relation.columns, flavor.fold)
            types = {spelt[name]: type for name, type in relation.columns.items()}
            return replace(relation, sql=self.template.relation(node), columns=types)
        schemas = {server.schema for server in contract.servers if server.schema}
        schema = _folded(schemas.pop(), flavor) if len(schemas) == 1 else self._part(beside, "schema", flavor)
        name = ".".join(_folded(part, flavor) for part in table.physical_name.split("."))
        relation = assume(replace(table, physical_name=name), schema, flavor)
        return replace(relation, columns={_folded(name, flavor): t for name, t in relation.columns.items()})

    def _part(self, node: Node, part: str, flavor: Flavor) -> str:
        """A stand-in for a node's `database`, `schema` or `identifier`, as the engine stores it."""
        upper = " | upper" if flavor.fold(part).isupper() else ""  # dbt quotes no name on such an engine
        return self.template.text(f"{reference(node)}.{part}{upper}")

    def scope(self, table: Table, node: Node, checks: Sequence[Check], flavor: Flavor) -> Scope:
        measures = [check.measure for check in checks]
        tables = {table: self.contract} | {
            each.parent: each.parent_contract for each in measures if isinstance(each, m.Orphans)
        }
        if any(isinstance(measure, m.Query) for measure in measures):
            tables |= dict.fromkeys(self.contract.tables, self.contract)
        relations = {each: self._relation(each, contract, node, flavor) for each, contract in tables.items()}
        relations[table] = with_time_columns(relations[table], measures, partial(_folded, flavor=flavor))
        schema, database = self._part(node, "schema", flavor), self._part(node, "database", flavor)
        spelt = {name: schema if name in ("schema", "dataset") else database for name in SERVER_PLACEHOLDERS}
        spelt |= dict.fromkeys(TABLE_PLACEHOLDERS, self._part(node, "identifier", flavor))
        own_schemas = [server.schema for server in self.contract.servers if server.schema]

        def redirect(qualifier: str, name: str) -> str | None:
            if self.template.is_slot(name):
                return None
            if found := self.resolver.named("" if qualifier == schema else qualifier, name, own_schemas):
                return self.template.relation(found)
            # dbt's session has no search path, so a table that it does not know is taken to lie beside this.
            is_catalog = name.lower().startswith(("pg_", "duckdb_"))
            return None if qualifier or is_catalog else flavor.name(schema, flavor.fold(name))

        return Scope(flavor, relations[table], relations, self.contract.tables, now(flavor), spelt, redirect)


@cache
def _is_answered_by_type(
    is_logical: bool, logical: Logical | None, physical: str | None, adapter: str
) -> bool:
    """Whether a column of a plain type keeps its logical or its physical one, whatever its values."""
    flavor, measure = flavor_named(adapter), m.LogicalType if is_logical else m.PhysicalType
    if (stored := flavor.type(physical or "")).kind not in (*NUMERIC, *TEMPORAL, Kind.TEXT, Kind.BOOLEAN):
        return False
    with suppress(Unsupported):
        answer = inspect(measure(Field("c", None, logical, physical)), Relation("", {"c": stored}), flavor)
        return not isinstance(answer, ByValues)
    return False


def _types(check: Check, flavor: Flavor) -> list[Type]:
    """The types of the columns that a check reads in its own table."""
    fields = {field.lineage[0] for field in m.fields_of(check.measure)}
    return [
        type_of(each, flavor) for each in (check.table.columns if check.table else ()) if each.field in fields
    ]


def _may_heed_the_zone(check: Check, flavor: Flavor) -> bool:
    """Whether the session's zone may matter: a rule may ask for today's date, or an instant be spelt."""
    return isinstance(check.measure, m.Query) or any(
        type.zoned or type.children or (type.assumed and type.kind in (Kind.TIMESTAMP, Kind.JSON, Kind.OTHER))
        for type in _types(check, flavor)
    )


def _folded(name: str, flavor: Flavor) -> str:
    return name if needs_quotes(name) else flavor.fold(name)


def _as_generic(
    check: Check, stored_as: _TypeOf, name_of: _NameOf, casts: bool
) -> tuple[str, dict[str, Any]] | None:
    """The name and arguments of the built-in test for a check. With `casts`, the engine reads '1' as 1."""
    fields = m.fields_of(check.measure)
    if check.thresholds != NONE or len(fields) != 1 or not check.table or not _is_column(field := fields[0]):
        return None
    type = stored_as(check.table, field)
    match check.measure:
        # JSON and structs have NULLs of their own.
        case m.RowsWhere(_, c.IsNull()) if type.kind not in (Kind.JSON, Kind.STRUCT):
            return "not_null", {}
        case m.Duplicates() if _compares_as_stored(field, type):
            return "unique", {}
        case m.RowsWhere(_, c.Not(c.OneOf(texts))) if (
            _compares_as_stored(field, type) and type.name not in _NOT_COMPARED_AS_STORED
        ):
            values = _values(sorted(texts), type)
            fits = casts or type.kind is Kind.TEXT
            return ("accepted_values", {"values": values}) if values and fits else None
        case m.Orphans(_, (theirs,), parent) if _is_column(theirs):
            node, name = name_of(parent, theirs)
            other = stored_as(parent, theirs)
            are_comparable = _compares_as_stored(field, type) and _compares_as_stored(theirs, other)
            one_is_zoned = type.zoned != other.zoned and not (type.assumed or other.assumed)
            if node and are_comparable and are_alike(type, other) and not one_is_zoned:
                return "relationships", {"to": reference(node), "field": name}
    return None


def _is_column(field: Field) -> bool:
    return field.parent is None and _PLAIN_NAME.fullmatch(str(field)) is not None


def _compares_as_stored(field: Field, type: Type) -> bool:
    """Whether the engine's own equality on the stored value is ours."""
    if type.kind is Kind.TEXT:
        return type.name not in ("citext", "xml") and field.logical in (None, type.logical)
    if type.kind is Kind.OTHER:
        return "collate" not in (field.physical or "").lower()
    return type.kind not in (Kind.JSON, Kind.ARRAY, Kind.MAP, Kind.STRUCT)


def are_alike(ours: Type, theirs: Type) -> bool:
    if Kind.OTHER in (ours.kind, theirs.kind):
        return True
    if ours.kind is Kind.TEXT and theirs.kind is Kind.TEXT:
        return (ours.name == "uuid") == (theirs.name == "uuid")
    return ours.kind is theirs.kind or (ours.kind in NUMERIC and theirs.kind in NUMERIC)


def _values(texts: list[str], type: Type) -> list[Any]:
    """The list as dbt's argument. dbt quotes each value, and the engine casts it to the column's type."""
    if all(map(_WHOLE_NUMBER.fullmatch, texts)) and type.kind in (*NUMERIC, Kind.OTHER):
        numbers, limits = sorted(map(int, texts)), type.limits
        return numbers if not limits or all(limits[0] <= each <= limits[1] for each in numbers) else []
    if not all(map(_PLAIN_VALUE.fullmatch, texts)):
        return []
    if type.kind is Kind.BOOLEAN:
        return texts if set(texts) <= {"true", "false"} else []
    is_text = type.kind is Kind.TEXT or (type.kind is Kind.OTHER and all(map(_is_word, texts)))
    return texts if is_text else []


def _is_word(text: str) -> bool:
    """Whether only a column of text could hold this value."""
    return as_number(text) is None and parse_moment(text) is None and text.lower() not in ("true", "false")
