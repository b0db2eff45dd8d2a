"""From a script's statements to a contract's tables. A statement that is not applied is reported."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import SqlglotError

from troth.base.errors import TrothError, Unsupported
from troth.base.textfile import read_text
from troth.contract.server_types import dialect_of
from troth.drafting.builder import Data, in_order, logical_type
from troth.drafting.relations import table_data
from troth.engines.catalog import Entry, ForeignKey, Place
from troth.importing.draft import Draft
from troth.importing.sql.columns import Typed, Types
from troth.importing.sql.statement import Statement
from troth.importing.sql.table import TableDefinition
from troth.sql.flavor import Flavor
from troth.sql.relation import Relation
from troth.sql.types import LOOSE_TEXT

# What a database's own client reads, and its server never sees: psql's commands and rows, and T-SQL's GO.
_FOR_THE_CLIENT = re.compile(
    r"^COPY [^\n]* FROM stdin;\n(?:[^\n]*\n)*?\\\.$|^\\[a-z][^\n]*|^GO[ \t]*$", re.IGNORECASE | re.MULTILINE
)
_CREATES_A_TABLE = re.compile(r"\bCREATE\s+((?!FOR\b)\w+\s+){0,4}TABLE\s(?!\s*FUNCTION\b)", re.IGNORECASE)
_ALTERS_A_TABLE = re.compile(r"\bALTER\s+TABLE\s", re.IGNORECASE)
_CREATES_A_DOMAIN = re.compile(r"CREATE\s+DOMAIN\s", re.IGNORECASE)
_BEARS_ON_TABLES = re.compile(
    r"(CREATE|ALTER|DROP|RENAME)\s+(\w+\s+){0,4}(TABLE|VIEW|TYPE)\s|CREATE\s+(UNIQUE|DOMAIN)\s|DROP\s+INDEX\s"
    r"|ALTER\s+DOMAIN\s|COMMENT\s+ON\s+(TABLE|COLUMN)\s",
    re.IGNORECASE,
)
_ONLY_AN_OWNER = re.compile(r'ALTER\s+\w+\s+(?:"[^"]*"|[^\s"])+\s+OWNER\s+TO\s+\S+', re.IGNORECASE)
_NOT_APPLIED = "It is not applied, so compare the contract with the table."


def read(path: Path, dialect: str | None, flavor: Flavor | None) -> Draft:
    """The draft of a script's tables. `flavor` is troth's own for that dialect, if it has one."""
    try:
        parser = Dialect.get_or_raise(dialect_of(dialect) or dialect)
    except ValueError as error:
        hint = str(error).partition(". ")[2] or None
        raise TrothError(f"SQLGlot has no dialect `{dialect}`.", hint) from None
    schema = _Schema(Draft(), Types(flavor))
    with _sqlglot_silenced():
        for statement in _statements(path, parser):
            try:
                schema.apply(statement)
            except Unsupported as error:
                where = f"{path.name}:{statement.line}"
                schema.draft.leave_out(where, f"{statement.text[:120]}. {error.message}")
        schema.finish()
    if not schema.draft.tables:
        raise TrothError(f"{path} has no CREATE TABLE with a list of columns.")
    return schema.draft


def _statements(path: Path, dialect: Dialect) -> Iterator[Statement]:
    """The statements of a script or a dump that bear on tables, each parsed by itself."""
    script = _FOR_THE_CLIENT.sub(lambda match: ";" + "\n" * match[0].count("\n"), read_text(path))
    try:
        tokens = dialect.tokenize(script)
    except SqlglotError:
        hint = "Look for a quote or a comment that does not end, and check --dialect."
        raise TrothError(f"{path} cannot be read as SQL.", hint) from None
    for is_end, group in groupby(tokens, lambda token: token.token_type is TokenType.SEMICOLON):
        own = list(group)
        opening = " ".join(token.text for token in own[:8]) + " "
        text = script[own[0].start : own[-1].end + 1]
        if is_end or _ONLY_AN_OWNER.fullmatch(text):
            continue
        statement = Statement(own, script, dialect)
        if not _BEARS_ON_TABLES.match(opening):
            is_within = _CREATES_A_TABLE.search(text) or _ALTERS_A_TABLE.search(text)
            if is_within and not opening.upper().startswith(("CREATE", "INSERT")):
                yield statement  # under an IF, or after a missing semicolon
            continue
        if _CREATES_A_DOMAIN.match(opening):
            statement.parse_domain()
        elif _CREATES_A_TABLE.match(opening) or _ALTERS_A_TABLE.match(opening):
            statement.parse_table()
        else:
            statement.parse()
        if statement.tree is None and _CREATES_A_TABLE.match(opening):
            message = f"{path}:{own[0].line}: this CREATE TABLE cannot be read{statement.fault}."
            raise TrothError(message, "Check --dialect, or take out the clause that only concerns storage.")
        yield statement


@contextmanager
def _sqlglot_silenced() -> Iterator[None]:
    """A block in which SQLGlot does not log what it cannot parse, since the draft reports that."""
    log = logging.getLogger("sqlglot")
    before, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = before


@dataclass
class _Schema:
    """The tables, types and indexes that the statements so far have created."""

    draft: Draft
    types: Types
    tables: dict[tuple[str, ...], TableDefinition] = field(default_factory=dict)
    indexes: list[tuple[str, TableDefinition, tuple[str, ...]]] = field(default_factory=list)
    """The unique indexes, by name. They become keys last, since one may be dropped."""

    def find(self, parts: tuple[str, ...]) -> TableDefinition:
        """The table of that whole name, else the only one whose name is a shorter or a longer form of it."""
        wanted = _folded(parts)
        if wanted in self.tables:
            return self.tables[wanted]
        alike = [t for key, t in self.tables.items() if key[-len(wanted) :] == wanted[-len(key) :]]
        if len(alike) != 1:
            raise Unsupported(f"The source does not create {'.'.join(parts)}.")
        return alike[0]

    def apply(self, statement: Statement) -> None:
        tree = statement.tree
        kind = str(tree.args.get("kind") or "").upper() if tree else ""
        if isinstance(tree, exp.Create) and statement.tokens[1].text.upper() == "DOMAIN":
            self._domain(tree.this, statement)
        elif isinstance(tree, exp.Create) and kind == "TABLE":
            self._create(tree, statement)
        elif isinstance(tree, exp.Create) and kind == "VIEW":
            raise Unsupported("Only a database knows a view's types: import its catalog.")
        elif isinstance(tree, exp.Create) and kind == "TYPE" and isinstance(tree.expression, exp.DataType):
            is_enum = tree.expression.is_type("enum")
            self._name_type(tree.this, self.types.read(tree.expression) if is_enum else Typed({}))
        elif isinstance(tree, exp.Create) and isinstance(tree.this, exp.Index):
            self._index(tree.this)
        elif isinstance(tree, exp.Alter) and kind == "TABLE":
            self._alter(tree, statement)
        elif isinstance(tree, exp.Comment):
            parts = _name_parts(tree.this)
            table = self.find(parts[:-1] if kind == "COLUMN" else parts)
            table.describe(table.names([tree.this])[0] if kind == "COLUMN" else None, tree.expression.name)
        elif isinstance(tree, exp.Drop):
            for name in tree.find_all(exp.Table):
                if kind == "TABLE":
                    self._drop_table(_name_parts(name))
                elif kind == "INDEX":
                    self._drop_index(name.name, tree)
        else:
            raise Unsupported(_NOT_APPLIED)

    def _name_type(self, name: exp.Expression, typed: Typed) -> None:
        self.types.created[".".join(_folded(_name_parts(name)))] = typed

    def _domain(self, schema: exp.Schema, statement: Statement) -> None:
        """A domain is read as a table of one column, whose keys each column of that domain then gets."""
        parts = _name_parts(schema)
        table = TableDefinition(parts, Entry(Place("", "")), Draft(), self.types)
        table.add(schema.expressions, statement)
        if "VALUE" not in table.columns:
            raise Unsupported(_NOT_APPLIED)
        keys = table.columns["VALUE"] | ({"required": True} if table.entry.required else {})
        lost = tuple(f"Domain {parts[-1]}: {what}" for _, what in table.draft.left_out)
        self._name_type(schema, Typed(keys, lost))

    def _create(self, tree: exp.Create, statement: Statement) -> None:
        parts, clauses = _name_parts(tree.this), tree.this.expressions
        if not any(isinstance(clause, exp.ColumnDef | exp.Identifier) for clause in clauses):
            raise Unsupported("It lists no columns.")
        if tree.args.get("exists") and _folded(parts) in self.tables:
            return
        if (earlier := self.tables.get(_folded(parts))) and not tree.args.get("replace"):
            what = f"The whole table, since line {statement.line} takes its name."
            self.draft.leave_out(earlier.label, what)
        table = TableDefinition(parts, Entry(Place("", parts[-1])), self.draft, self.types)
        self.tables[_folded(parts)] = table
        table.add(clauses, statement)
        if properties := tree.args.get("properties"):
            for partitions in properties.find_all(exp.PartitionedByProperty):  # Hive declares columns there
                table.add(list(partitions.find_all(exp.ColumnDef)), statement)
            table.constrain(properties, statement)

    def _index(self, index: exp.Index) -> None:
        table, details = self.find(_name_parts(index.args["table"])), index.args["params"]
        if details.args.get("where"):
            raise Unsupported("It covers only the rows that meet a condition.")
        self.indexes.append((index.name.casefold(), table, table.names(details.args.get("columns") or [])))

    def _drop_table(self, parts: tuple[str, ...]) -> None:
        namesake = None
        if not self.tables.pop(_folded(parts), None):
            with suppress(Unsupported):
                namesake = self.find(parts)
        if namesake:
            raise Unsupported(f"It may mean {namesake.label}, which is kept.")

    def _drop_index(self, name: str, tree: exp.Drop) -> None:
        named = [index for index in self.indexes if index[0] == name.casefold()]
        if len(named) == 1 and not tree.args.get("cluster"):
            self.indexes.remove(named[0])
        elif named or (tree.args.get("cluster") and self.tables):  # `ON table`: it may be a key of that one
            raise Unsupported(_NOT_APPLIED)

    def _alter(self, tree: exp.Alter, statement: Statement) -> None:
        table = self.find(_name_parts(tree.this))
        if tree.args.get("not_valid"):
            raise Unsupported("Older rows were never checked.")
        others = []
        for action in tree.args.get("actions") or ():
            stated = {key for key, value in action.args.items() if value is not None and key != "this"}
            if isinstance(action, exp.ColumnDef):
                if not (action.args.get("exists") and table.column(action.name) is not None):
                    table.add([action], statement)
            elif isinstance(action, exp.AddConstraint | exp.Schema):
                table.add(action.expressions, statement)
            elif isinstance(action, exp.AlterColumn) and stated in ({"allow_null"}, {"allow_null", "drop"}):
                (column,) = table.names([action.this])
                if action.args["allow_null"]:
                    table.entry.required.discard(column)
                else:
                    table.entry.required.add(column)
            else:
                others.append(action)
        if others or not tree.args.get("actions"):
            raise Unsupported(_NOT_APPLIED)

    def finish(self) -> None:
        for _, table, columns in self.indexes:
            table.entry.add_unique(columns)
        namesakes = Counter(key[-1] for key in self.tables)
        for key, table in self.tables.items():
            name = table.parts[-1] if namesakes[key[-1]] == 1 else "_".join(table.parts)
            table.entry.place = Place("", name)
        for table in self.tables.values():
            for columns, reference in table.references:
                where = f"{table.label} ({', '.join(columns)})"
                try:
                    table.entry.add_foreign_key(self._follow(columns, reference))
                except Unsupported as error:
                    self.draft.leave_out(where, f"A foreign key. {error.message}")
                if len(columns) > 1 and "MATCH FULL" in reference.args.get("options", ()):
                    what = "MATCH FULL. A relationship excuses a key that is partly NULL."
                    self.draft.leave_out(where, what)
            self.draft.tables.append(_table_data(table))

    def _follow(self, columns: tuple[str, ...], reference: exp.Reference) -> ForeignKey:
        parent, listed = self.find(_name_parts(reference.this)), reference.this.expressions
        theirs = parent.names(listed) if listed else parent.entry.primary_key
        if len(theirs) != len(columns):
            raise Unsupported(f"It does not match a key of {parent.label}.")
        return ForeignKey(columns, parent.entry.place, theirs)


def _name_parts(name: exp.Expression) -> tuple[str, ...]:
    table = name.this if isinstance(name, exp.Schema) else name
    return tuple(part.name for part in table.parts) if isinstance(table, exp.Table | exp.Column) else ()


def _folded(parts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.casefold() for part in parts)


def _table_data(table: TableDefinition) -> Data:
    data = table_data(table.entry, Relation("", dict.fromkeys(table.columns, LOOSE_TEXT)), lambda _: "")
    columns = [keys | table.columns[keys["name"]] for keys in data["properties"]]
    flavor = table.types.flavor
    for column in columns:
        if flavor and column.get("physicalType"):  # `troth test` reads a few types otherwise than SQLGlot
            column["logicalType"] = logical_type(column["physicalType"], flavor) or column.get("logicalType")
        column["physicalType"] = table.written_types.get(column["name"])
    named = {"name": data["name"], "physicalName": table.label if len(table.parts) > 1 else None}
    return named | data | {"properties": list(map(in_order, columns))}
