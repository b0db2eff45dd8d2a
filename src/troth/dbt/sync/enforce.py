"""dbt's own model contracts: a build that fails when a column is gained, lost or retyped.

dbt then creates the table from the YAML and copies the model's rows into it. So a model gets one only if that
table would be the one which its SQL makes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from troth.base.errors import Mistake, Unsupported
from troth.checks import measures as m
from troth.checks.model import NONE, Check
from troth.contract.model import Field, Logical, Table
from troth.dbt.jinja import UNREADABLE
from troth.dbt.layout import Entry
from troth.dbt.sync import markers
from troth.dbt.sync.adapters import USUAL, Adapters, DataType, named_flavors
from troth.dbt.sync.properties import (
    column_spellings,
    columns_in,
    constraints_in,
    declared_columns,
    holders,
    tests_in,
)
from troth.dbt.sync.resolve import ENFORCED, Model
from troth.dbt.sync.spelling import literal, needs_quotes
from troth.dbt.sync.tests import TestWriter
from troth.dbt.sync.wanted import Wanted
from troth.sql.flavor import Flavor
from troth.sql.types import NUMERIC, TEMPORAL, Kind

if TYPE_CHECKING:
    from troth.dbt.sync.model_code import Selected, Selection, Selections

LEFT_TO_THE_RUNNER = "`troth test` checks them."
_PULL = "Declare it, as `troth dbt pull` does."
_CONVERTED = "Nor can `troth test`, since dbt converts the model's values to fit the table's column."
CHECKED = ("table", "view", "incremental")
_SAFE_ON_CHANGE = ("fail", "append_new_columns")
_KEY_KINDS = (*NUMERIC, *TEMPORAL, Kind.BOOLEAN)
_KEY_TYPES = ("text", "varchar", "char", "uuid", "blob")


@dataclass(frozen=True)
class Enforcement:
    """dbt's model contract for one table: whether it can be turned on, and which checks it then covers."""

    table: Table
    checks: Sequence[Check]
    model: Model
    wanted: Wanted
    writer: TestWriter
    prune: bool

    @property
    def adapters(self) -> Adapters:
        return self.writer.adapters

    def turn_on(self, constrain: bool) -> None:
        """Add its settings to `wanted`, or raise `Unsupported` if dbt could not enforce it without harm."""
        model, wanted = self.model, self.wanted
        self._require_materialization()
        on_change = self._on_schema_change()
        spellings = dict(self._spellings())
        if not model.is_enforced_by_author:
            if self._hook:
                hint = "Do that in the model's SQL, or set `contract.enforced` yourself."
                raise _refusal(f", since the model's post-hook {self._hook}", hint)
            if not model.is_enforced_by_sync:
                self._require_same_names()
                if self._is_table:
                    self._require_promised_constraints()
            self._require_same_types()
            wanted.order = self._order() if self._is_table else ()
        for name, spelling in spellings.items():
            wanted.columns[name].properties["data_type"] = literal(spelling)
        for column in wanted.columns.values():
            column.is_enforced = True
        wanted.settings |= on_change | {ENFORCED: True}
        can_constrain = constrain and model.code and self._is_table and not self._hook
        if can_constrain and self.adapters.all_enforce("not null"):
            self._constrain()

    def why_not_covered(self, check: Check) -> tuple[str, str] | None:
        """Why a build would let a promise about shape be broken, and a hint."""
        measure, hint = check.measure, "`troth test` checks it."
        uncovered = "dbt's model contract does not cover this."
        if isinstance(measure, m.Undeclared) and self._undeclared:
            listed = ", ".join(self._undeclared)
            return uncovered, f"{hint} The model's YAML also lists {listed}; --prune removes that."
        if isinstance(measure, m.TableKind):
            return "dbt's model contract does not say whether it is a table or a view.", hint
        fields = [f for f in measure.declared if f.parent] if isinstance(measure, m.Undeclared) else []
        for field in fields or m.fields_of(measure):
            if isinstance(measure, m.ColumnPresent) and not field.parent:
                continue
            if not (type := DataType.of_field(field.lineage[0], self.adapters)):
                return uncovered, hint
            if not (type.is_compared or _is_settled_by_kind(measure, field, type)):
                hint = _CONVERTED if self._is_table else LEFT_TO_THE_RUNNER
                return (
                    "dbt cannot check this type exactly: it ignores sizes, and takes similar types as one.",
                    hint,
                )
        return None

    @cached_property
    def _is_table(self) -> bool:
        return self.model.materialized != "view"

    @cached_property
    def _types(self) -> Mapping[str, DataType]:
        """Each column's type. One that only the YAML states counts once dbt holds the model to it."""
        is_held = self.model.is_enforced_by_author or self.model.is_enforced_by_sync
        stated = self.model.stated_types() if is_held else {}
        declared, types = declared_columns(self.table, self.writer.template), {}
        for name, column in declared.items():
            if type := DataType.of_field(column.field, self.adapters):
                types[name] = type
            elif name.casefold() in stated:
                types[name] = DataType.of(stated[name.casefold()], self.adapters)
        if not types or len(types) < len(declared):
            untyped = ", ".join(name for name in declared if name not in types) or "any column"
            raise _refusal(f" without a `physicalType` for {untyped}", "Add it.")
        return types

    @cached_property
    def _hook(self) -> str | None:
        from troth.dbt.sync.model_code import changing_hook

        return changing_hook(self.model) if self._is_table else None

    @cached_property
    def _selections(self) -> "Selections":
        from troth.dbt.sync.model_code import Selections

        resolver, dialect = self.writer.resolver, named_flavors(self.adapters)[0].dialect
        return resolver.selections.setdefault(dialect, Selections(resolver, dialect))

    @property
    def _selection(self) -> "Selection":
        return self._selections.of(self.model)

    @cached_property
    def _listed(self) -> list[tuple[Entry, bool]]:
        """The columns in the YAML that dbt sees, each with whether a version inherits it."""
        return [(entry, inherited) for entry, name, inherited in holders(self.model.entries) if name]

    @cached_property
    def _undeclared(self) -> list[str]:
        """Columns that someone listed in the YAML, which dbt's contract will therefore ask for."""
        declared = {name.casefold() for name in self.wanted.columns}
        return [
            str(column["name"])
            for column, _ in self._listed
            if str(column["name"]).casefold() not in declared
            and (
                not (self.prune or markers.read(column).get("generated"))
                or any(test.is_authored for test in tests_in(column))
            )
        ]

    def _require_materialization(self) -> None:
        model = self.model
        if model.node.kind != "model":
            raise _refusal(f" on a {model.node.kind}")
        if model.code and model.code.suffix == ".py":
            raise _refusal(" on a Python model")
        if UNREADABLE in (model.materialized, model.enforced_in_code):
            raise _refusal(", since the model's Jinja does not parse, and a contract might reorder columns")
        if model.materialized not in CHECKED:
            raise _refusal(f" when `materialized` is {model.materialized}")
        if model.enforced_in_code is not None and "true" not in str(model.enforced_in_code).lower():
            message = f"`config(contract=...)` in {model.code} switches off what the contract is to enforce."
            raise Mistake("dbt-node", message, self.table.node.span, "Remove it there.")

    def _on_schema_change(self) -> dict[str, object]:
        if self.model.materialized != "incremental":
            return {}
        on_change = self.model.setting("on_schema_change")
        if on_change and on_change not in _SAFE_ON_CHANGE:
            raise _refusal(f" under `on_schema_change: {on_change}`", "Set it to `fail`.")
        return {} if on_change else {"on_schema_change": "fail"}

    def _spellings(self) -> Iterator[tuple[str, str]]:
        stated = self.model.stated_types() if self.model.is_enforced_by_author else {}
        for name, type in self._types.items():
            if name.casefold() in stated and type.accepts(stated[name.casefold()]):
                continue
            if fault := type.fault:
                raise _refusal(f", since `{type.physical}` for {name} {fault[0]}", fault[1])
            yield name, str(type.spelling)

    def _require_same_names(self) -> None:
        """Refuse undeclared columns and names in another letter case. `troth test` lets both pass."""
        if self._undeclared:
            hint = "Declare it, or take it out of the YAML: --prune removes it."
            raise _refusal(f", since the model's YAML also lists {', '.join(self._undeclared)}", hint)
        selected, declared = self._selection.columns, {name.lower() for name in self.wanted.columns}
        others = [
            column.name or "a column with no name" for column in selected if column.name not in declared
        ]
        if others and len(selected) > len(declared) and not self._forbids_other_columns:
            raise _refusal(f", since the model also selects {', '.join(others)}", _PULL)
        flavors, model = named_flavors(self.adapters), self.model
        spelt = [column_spellings(model.layout, model.node, self.wanted.columns, _fold(f)) for f in flavors]
        for name in self.wanted.columns:
            alias = (column := self._selection.find(name)) and column.alias
            if alias and all(
                names[name] != (alias.name if alias.quoted else _fold(flavor)(alias.name))
                and flavor.dbt.names != "lower case"
                for flavor, names in zip(flavors, spelt, strict=True)
            ):
                hint = "Spell it as the database does, in the contract and in the model's YAML."
                raise _refusal(f", since the model's {alias.sql()} is not {name} to dbt", hint)

    @property
    def _forbids_other_columns(self) -> bool:
        return any(isinstance(c.measure, m.Undeclared) and c.severity == "error" for c in self.checks)

    def _require_promised_constraints(self) -> None:
        """Refuse constraints in the YAML that no promise backs. Idle so far, they would now be created."""
        promised = {(kind, frozenset(map(str.casefold, names))) for kind, names in self._constraints()}
        for holder, column, _ in holders(self.model.entries):
            if column and column.casefold() not in map(str.casefold, self._types):  # it is being pruned
                continue
            for each in constraints_in(holder):
                names = frozenset(str(name).casefold() for name in each.get("columns") or [column])
                if (each.get("type"), names) not in promised:
                    hint = "Remove it, or set `contract.enforced` yourself."
                    raise _refusal(
                        f", since the model's own `{each.get('type')}` constraint would start to act", hint
                    )

    def _require_same_types(self) -> None:
        if not self.model.code:
            return
        # A table that sync already enforces has been widened, and with no server the engine may be DuckDB.
        minds_width = self.model.materialized == "incremental" or (
            self._is_table and not self.model.is_enforced_by_sync and self.adapters.names is not USUAL
        )
        for name, type in self._types.items():
            column = self._selection.find(name)
            if column and self._would_change(column, type):
                made = "gives it a collation" if column.is_collated else f"casts it to {column.cast}"
                hint = "" if column.is_collated else "Make the two the same."
                raise _refusal(f", since {name} is declared `{type.physical}` and the model {made}", hint)
            if self._would_round(name, type):
                hint = f"Cast it to {type.spelling} in the model."
                raise _refusal(f", since it would round {name}, which has no cast to `{type.physical}`", hint)
            if minds_width and type.widens and not (column and column.cast and type.is_same(column.cast)):
                hint = "Give it the column's own, or cast the column to this type in the model."
                raise _refusal(f", since `{type.physical}` for {name} has no size, and may widen it", hint)

    def _would_round(self, name: str, type: DataType) -> bool:
        """Whether dbt may round a column, so that a value which breaks the contract comes to keep it."""
        casts = self._selections.casts(self.model, name) if self._is_table and type.rounds else ()
        return any(not cast or type.is_mistaken_for(cast) for cast in casts)

    def _would_change(self, column: "Selected", type: DataType) -> bool:
        """Whether dbt would refuse a column that keeps the contract, or convert any in silence."""
        if not column.cast or type.is_same(column.cast):
            return column.is_collated and self._is_table
        if type.accepts(column.cast):
            return self._is_table or not type.is_mistaken_for(column.cast)
        return self._is_table and type.is_mistaken_for(column.cast)

    def _order(self) -> Sequence[str]:
        """The order of the columns in the SQL, since whatever reads the table by position depends on it."""
        selection, declared = self._selection, {name.lower() for name in self.wanted.columns}
        if not self.model.code or len(declared) < 2:
            return ()
        order = [column.name for column in selection.columns]
        missing = declared.difference(order)
        cannot_build = len(missing) > order.count("") and not (selection.may_expand or selection.has_macros)
        if not selection.is_ordered or (missing and not cannot_build):
            if self.model.is_enforced_by_sync:  # the table keeps the order that it has
                return ()
            hint = "Name them in its last SELECT, or order the YAML and set `contract.enforced` yourself."
            raise _refusal(
                ", since it would reorder columns, and troth cannot read their order from the SQL", hint
            )
        # A version's inherited columns come first, and other versions depend on their order.
        first = [str(column["name"]).lower() for column, inherited in self._listed if inherited]
        first = [name for name in first if name in declared]
        if not missing and first != [name for name in order if name in declared][: len(first)]:
            hint = "List the columns under each version, in the order of its SQL."
            raise _refusal(", since it would move the columns that this version inherits to the front", hint)
        return order

    def _constraints(self) -> Iterator[tuple[str, list[str]]]:
        """The constraints that refuse only what breaks the contract, each with its columns.

        No foreign keys: they keep a parent from being rebuilt. No key on a table that is merged into.
        """
        for check in self.checks:
            names = [str(field) for field in m.fields_of(check.measure)]
            if check.severity != "error" or check.thresholds != NONE or not self._types.keys() >= set(names):
                continue
            types = [(f, f.type(self._types[n].physical)) for n in names for f in self._types[n].flavors]
            if check.counts_nulls:
                if all(flavor.takes_not_null(type) for flavor, type in types):
                    yield "not_null", names
            elif self.model.materialized == "table" and check.constraint:
                is_indexed = all(type.kind in _KEY_KINDS or type.name in _KEY_TYPES for _, type in types)
                if is_indexed and isinstance(check.measure, m.Duplicates):
                    yield "unique", names
                    if check.constraint == "primary_key":
                        yield "primary_key", names

    def _constrain(self) -> None:
        # A warehouse's optimizer trusts a key that nothing enforces, and would then find no duplicates.
        with_key = self.adapters.all_enforce("unique") and not _has_own_key(self.model)
        for kind, names in self._constraints():
            if kind == "not_null" or (kind == "primary_key" and with_key and len(names) == 1):
                self.wanted.columns[names[0]].settings[f"constraints.{kind}"] = {"type": kind}
            elif kind == "primary_key" and with_key and not any(map(needs_quotes, names)):
                self.wanted.settings[f"constraints.{kind}"] = {"type": kind, "columns": names}


def _refusal(reason: str, remedy: str = "") -> Unsupported:
    hint = f"{remedy} Until then, {LEFT_TO_THE_RUNNER}" if remedy else LEFT_TO_THE_RUNNER
    return Unsupported(f"dbt enforces no columns or types{reason}.", hint)


def _is_settled_by_kind(measure: m.Measure, field: Field, type: DataType) -> bool:
    """Whether the check holds for all the types that dbt takes for this one, which share their kind."""
    kinds = {flavor.type(type.physical).kind for flavor in type.flavors}
    if isinstance(measure, m.Zoned):
        is_blind = all(
            type.is_mistaken_for(each) or type.is_same(each) for each in ("timestamp", "timestamptz")
        )
        return not (field.parent or is_blind) and kinds == {Kind.TIMESTAMP}
    by_scale = field.logical is Logical.INTEGER and Kind.DECIMAL in kinds
    return isinstance(measure, m.LogicalType) and not (field.parent or by_scale or Kind.OTHER in kinds)


def _fold(flavor: Flavor) -> Callable[[str], str]:
    return str if flavor.dbt.names == "as written" else flavor.fold


def _has_own_key(model: Model) -> bool:
    """Whether the model's author gave it a primary key. dbt refuses a second one."""
    entries = (holder for entry in model.entries for holder in (entry, *columns_in(entry)))
    path = "constraints.primary_key"
    return any(markers.setting(each, path) and path not in markers.managed(each) for each in entries)
