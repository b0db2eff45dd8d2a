"""One table, as its CREATE TABLE and the statements after it build it up."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from troth.base.errors import Unsupported
from troth.contract.references import match_name
from troth.drafting.builder import Data, logical_type
from troth.drafting.conditions import apply_condition, conjuncts
from troth.engines.catalog import Entry
from troth.importing.draft import Draft
from troth.importing.sql.columns import Types
from troth.importing.sql.statement import Statement

_COMMENTS = (exp.CommentColumnConstraint, exp.SchemaCommentProperty)
_STORAGE = (
    *(exp.IndexColumnConstraint, exp.EngineProperty, exp.CharacterSetProperty, exp.CollateProperty),
    *(exp.CharacterSetColumnConstraint, exp.AutoIncrementProperty, exp.EncodeColumnConstraint),
)
"""The clauses that say nothing of the data, and are not worth a line of the report."""
_KEYS = (exp.PrimaryKey, exp.PrimaryKeyColumnConstraint, exp.UniqueColumnConstraint)
_NEVER_NULL = (exp.DataType.Type.SMALLSERIAL, exp.DataType.Type.SERIAL, exp.DataType.Type.BIGSERIAL)
_CLUSTERING = (exp.ClusteredColumnConstraint, exp.NonClusteredColumnConstraint)
_UNREAD = "SQLGlot cannot read it."


@dataclass
class TableDefinition:
    """A table's columns and constraints so far."""

    parts: tuple[str, ...]
    entry: Entry
    draft: Draft
    types: Types
    columns: dict[str, Data] = field(default_factory=dict)
    """Their `physicalType` is the one that a CHECK compares, beneath any domain."""
    written_types: dict[str, str | None] = field(default_factory=dict)
    references: list[tuple[tuple[str, ...], exp.Reference]] = field(default_factory=list)
    """The foreign keys, which are followed last since a parent may be created later."""

    @property
    def label(self) -> str:
        return ".".join(self.parts)

    def column(self, name: str) -> Data | None:
        return next(iter(match_name(name, self.columns.items())), None)

    def names(self, nodes: Sequence[exp.Expression]) -> tuple[str, ...]:
        """The columns as they were declared. Raises `Unsupported` for an expression or an unknown name."""
        bare = [node.this if isinstance(node, exp.Ordered) else node for node in nodes]
        known = [(name, name) for name in self.columns]
        found = [
            match_name(node.name, known) for node in bare if isinstance(node, exp.Identifier | exp.Column)
        ]
        if not nodes or len(found) < len(nodes) or not all(found):
            raise Unsupported("It is not on plain columns of this table.")
        return tuple(matches[0] for matches in found)

    def add(self, clauses: Sequence[exp.Expression], statement: Statement) -> None:
        """Add columns and constraints. Columns come first, as a constraint may name a later one."""
        declared = [each for each in clauses if isinstance(each, exp.ColumnDef | exp.Identifier)]
        for column in declared:
            self.draft.count_column(self.label, 0)
            self.columns[column.name] = {}
            if isinstance(column, exp.ColumnDef):
                self._declare(column, statement)
        for clause in clauses:
            if isinstance(clause, exp.ColumnDef):
                for each in clause.constraints:
                    self.constrain(each.args.get("kind") or each, statement, clause.name)
            elif not isinstance(clause, exp.Identifier):
                self.constrain(clause, statement)
        while statement.unread_constraints:
            self._leave_out(None, f"{statement.unread_constraints.pop(0)}. {_UNREAD}")

    def constrain(self, clause: exp.Expression, statement: Statement, column: str | None = None) -> None:
        if isinstance(clause, exp.Constraint | exp.Properties):
            for each in _joined(clause.expressions):
                self.constrain(each, statement, column)
        elif isinstance(clause, exp.CheckColumnConstraint):
            for part in conjuncts(clause.this):
                try:
                    apply_condition(part, self.column)
                except Unsupported as error:
                    self._leave_out(column, f"CHECK ({statement.sql(part)}). {error.message}")
        elif isinstance(clause, _KEYS) and statement.dialect == "clickhouse":
            why = "In ClickHouse it sorts rows, and they may repeat."
            self._leave_out(column, f"{statement.sql(clause)}. {why}")
        elif not isinstance(clause, _STORAGE):
            try:
                self._constrain(clause, column)
            except Unsupported as error:
                what = f"{statement.sql(clause) or clause.key}. {error.message}"
                self._leave_out(column, what.rstrip(". "))

    def _constrain(self, clause: exp.Expression, column: str | None) -> None:
        if isinstance(clause, exp.NotNullColumnConstraint) and column:
            if not clause.args.get("allow_null"):
                self.entry.required.add(column)
        elif isinstance(clause, _KEYS):
            listed = clause.this.expressions if isinstance(clause.this, exp.Schema) else clause.expressions
            key = (column,) if column else self.names(listed)
            if isinstance(clause, exp.UniqueColumnConstraint):
                self.entry.add_unique(key)
            else:
                self.entry.primary_key = key
        elif isinstance(clause, exp.Reference) and column:
            self.references.append(((column,), clause))
        elif isinstance(clause, exp.ForeignKey) and (reference := clause.args.get("reference")):
            self.references.append(((column,) if column else self.names(clause.expressions), reference))
        elif isinstance(clause, _COMMENTS):
            self.describe(column, clause.name)
        elif type(clause) is exp.Property and clause.name.lower() == "description":  # BigQuery's OPTIONS
            self.describe(column, clause.args["value"].name)
        else:
            raise Unsupported("")

    def describe(self, column: str | None, text: str) -> None:
        if column:
            self.entry.comments[column] = text
        else:
            self.entry.comment = text

    def _declare(self, column: exp.ColumnDef, statement: Statement) -> None:
        name, unread = column.name, statement.unread(column)
        if written := unread.type:
            flavor, self.written_types[name] = self.types.flavor, written
            logical = logical_type(written, flavor) if flavor else None
            lost: tuple[str, ...] = (
                () if logical else (f"A logical type for {written}. SQLGlot cannot read this type.",)
            )
            self.columns[name] = {"logicalType": logical, "physicalType": written}
        else:
            is_enum = column.kind and column.kind.is_type("enum")
            typed = self.types.read(column.kind)
            self.written_types[name] = "enum" if is_enum else statement.written_type(column)
            self.columns[name], lost = {"physicalType": self.written_types[name]} | typed.keys, typed.left_out
            if self.columns[name].pop("required", None) or (column.kind and column.kind.this in _NEVER_NULL):
                self.entry.required.add(name)
        for what in (*lost, *(f"{clause}. {_UNREAD}" for clause in unread.clauses)):
            self._leave_out(name, what)

    def _leave_out(self, column: str | None, what: str) -> None:
        self.draft.leave_out(f"{self.label}.{column}" if column else self.label, what)


def _joined(clauses: list[exp.Expression]) -> list[exp.Expression]:
    """The clauses with T-SQL's `PRIMARY KEY CLUSTERED (a)` as one. SQLGlot parses it as two."""
    match clauses:
        case [key, clustered, *rest] if isinstance(key, _KEYS) and isinstance(clustered, _CLUSTERING):
            return [type(key)(this=exp.Schema(expressions=clustered.this)), *rest]
    return clauses
