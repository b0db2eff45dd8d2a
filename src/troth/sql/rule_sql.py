"""The SQL that a contract's author wrote. It is read with SQLGlot but edited as text, never regenerated.

SQLGlot takes longer to import than a small contract takes to test, so only what parses imports it.
"""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from troth.base import limits
from troth.base.errors import QueryError
from troth.contract.variables import COLUMN_PLACEHOLDERS, SERVER_PLACEHOLDERS, TABLE_PLACEHOLDERS
from troth.sql.flavor import Quotes, doubled
from troth.sql.relation import Relation

if TYPE_CHECKING:
    from sqlglot import exp

logging.getLogger("sqlglot").addHandler(logging.NullHandler())  # its warnings would reach stderr

PLACEHOLDERS = (*TABLE_PLACEHOLDERS, *COLUMN_PLACEHOLDERS, *SERVER_PLACEHOLDERS)

_PLACEHOLDER = rf"\$?\{{(?:{'|'.join(PLACEHOLDERS)})\}}"
_COMMENT = r"--[^\n]*|/\*.*?(?:\*/|\Z)"
_STANDARD_TEXT = doubled("'")
_SELECTS_COUNT = re.compile(r"\s*select\s+count\s*\(\s*[*1]\s*\)(?:\s+as\s+\w+)?\s+(?=from\b)", re.IGNORECASE)
_WORD = r'(?:\w+|"[^"]+"|`[^`]+`)'
_TABLE = rf"((?:{_WORD}\.){{0,2}}{_WORD})"
_ALIAS = rf"(?:\s+(?:as\s+)?{_WORD})?"
_FROM = re.compile(rf"\b(?:from|join)\s+(?:only\s+)?((?:{_TABLE}{_ALIAS}\s*,\s*)*+{_TABLE}?)", re.IGNORECASE)

# The grammar of `plain_count`.
_NAME = r'(?:\w+|"(?:[^"]|"")+"|`[^`\\.]+`)'
_COUNT = re.compile(
    rf"select\s+count\s*\(\s*[*1]\s*\)(?:\s+as\s+{_NAME})?\s+from\s+(?!only\b|lateral\b)"
    rf"(?P<table>(?:(?:{_NAME}\.)?(?P<schema>{_NAME})\.)?(?P<name>{_NAME}))"
    rf"(?P<alias>\s+(?:as\s+)?{_NAME})??\s+where\s+(?P<predicate>.+)",
    re.IGNORECASE | re.DOTALL,
)
_TOKEN = re.compile(
    rf"(?P<plain>\s+|'(?:[^'\\]|'')*'|[0-9]+(?:\.[0-9]+)?|[<>=!+*,]|-(?!-))|(?P<name>{_NAME})|(?P<other>.)"
)
# What is known to depend on the row alone. Division is left out, since a WHERE clause may be guarding it.
_WORDS = frozenset(
    {"and", "or", "not", "is", "null", "in", "between", "like", "true", "false", "date", "timestamp"}
    | {"abs", "coalesce", "length", "lower", "trim", "upper"}
)
_CLAUSES = frozenset({"select", "from", "table", "values", "into", "for"})
"""These are no columns without quotes, even in a table that has such columns."""


class Unparseable(QueryError):
    """A query that SQLGlot cannot read. The engine may know better."""


class TooInvolved(QueryError):
    """A query over which SQLGlot would take too long, in any dialect."""


def fill(
    query: str,
    names: Mapping[str, str],
    sql: Mapping[str, str],
    quote: Callable[[str], str],
    strings: Quotes = _STANDARD_TEXT,
) -> str:
    """Replace placeholders, and drop a closing semicolon.

    One that stands alone becomes its `sql` or else its quoted name. In a string or a longer name it is text.
    """

    def spell(text: str, escape: Callable[[str], str] = str) -> str:
        def name(placeholder: re.Match[str]) -> str:
            key = placeholder[0].strip("${}")
            if key not in names:
                raise _unknown(key)
            return escape(names[key])

        return re.sub(_PLACEHOLDER, name, text)

    def identifier(text: str, qualified: bool) -> str:
        alone = re.fullmatch(_PLACEHOLDER, text) and not qualified
        return (alone and sql.get(text.strip("${}"))) or quote(spell(text))

    def replace(token: re.Match[str]) -> str:
        text, qualified = token[0], query.endswith(".", 0, token.start())
        if token["end"]:
            return "" if token.end() == len(query) else text
        if token["comment"] or not re.search(_PLACEHOLDER, text):
            return text
        if token["string"]:
            return spell(text, strings.escape)
        parts = text[1:-1].replace('""', '"').split(".") if token["quoted"] else [text]
        return ".".join(identifier(part, qualified or len(parts) > 1) for part in parts)

    return _tokens(backslashes="\\" in strings.escapes).sub(replace, query).strip()


def _tokens(backslashes: bool) -> re.Pattern[str]:
    string = r"'(?:[^'\\]|''|\\.)*'" if backslashes else "'(?:[^']|'')*'"
    return re.compile(
        rf"""(?P<comment>{_COMMENT})|(?P<string>{string})|(?P<quoted>"(?:[^"]|"")*"|`[^`]*`)"""
        rf"|(?P<word>(?:{_PLACEHOLDER}|\w)+)|(?P<end>;(?:\s|;|--[^\n]*+|/\*(?:(?!\*/).)*+\*/)*+)",
        re.DOTALL,
    )


def parse_select(query: str, dialect: str | None) -> "exp.Query | exp.Values":
    """The query's tree. Raises `QueryError` unless it is one SELECT that writes nothing."""
    import sqlglot
    from sqlglot import exp

    try:
        parsed = sqlglot.parse(query, dialect, max_nodes=limits.SQL_STEPS + len(query))
        statements = [s for s in parsed if s and not isinstance(s, exp.Semicolon)]
    except sqlglot.errors.ParseError as error:
        if "Maximum number of AST nodes" in str(error):
            message = f"Reading the query takes more than the limit of {limits.SQL_STEPS:,} extra steps."
            raise TooInvolved(message, "Nest it less deeply, and give each JOIN its ON.") from None
        near = f" near `{error.errors[0]['highlight']}`" if error.errors else ""
        raise Unparseable(f"The query does not parse{near}.") from None
    except (sqlglot.errors.SqlglotError, RecursionError):
        raise Unparseable("The query does not parse.", "Check its quotes and brackets.") from None
    if (
        len(statements) != 1
        or not isinstance(statements[0], exp.Query | exp.Values)
        or statements[0].find(exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into, exp.Lock)
    ):
        raise QueryError("A rule's query must be one SELECT that only reads.")
    return statements[0]


def point_at(query: str, dialect: str, locate: Callable[[str, str], str | None]) -> str:
    """Replace each table's name by what `locate(schema, name)` gives for it. The schema may be empty."""
    try:
        tree = parse_select(query, dialect)
    except Unparseable:
        return query
    for table in sorted(_stored_tables(tree), key=lambda table: -table.this.meta["start"]):
        start, name, end = table.parts[0].meta["start"], table.this.meta["start"], table.this.meta["end"] + 1
        if relation := locate(table.db, table.name):
            is_one_token = table.db and start == name  # as BigQuery's `dataset.table`
            alias = (
                "" if table.alias else f" AS {table.this.sql(dialect) if is_one_token else query[name:end]}"
            )
            query = query[:start] + relation + alias + query[end:]
    return query


def tables_named(query: str) -> list[str]:
    """A guess without a parser: the names after FROM and JOIN, less quotes and the server's own schema."""
    query = re.sub(rf"{_PLACEHOLDER}\.", "", query)
    lists = (found[1] for found in _FROM.finditer(query))
    return [
        re.sub('["`]', "", name)
        for each in lists
        for name in re.findall(_TABLE + _ALIAS, each, re.IGNORECASE)
    ]


def without_database(tree: "exp.Query | exp.Values") -> set[tuple[str, str]]:
    """The schema and the name of each table that a query nowhere names with its database."""
    tables = _stored_tables(tree)
    return {(t.db, t.name) for t in tables if t.db} - {(t.db, t.name) for t in tables if t.catalog}


def _stored_tables(tree: "exp.Query | exp.Values") -> "list[exp.Table]":
    """The tables that a query names and does not define itself."""
    from sqlglot import exp

    def defined(table: exp.Table) -> bool:
        inside = table.find_ancestor(exp.CTE)
        return any(
            cte.alias.lower() == table.name.lower()
            and (cte is not inside or cte.parent.args.get("recursive"))
            for cte in tree.find_all(exp.CTE)
            if cte.parent
        )

    named = (table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier))
    return [
        table
        for table in named
        if all("start" in part.meta for part in table.parts) and (table.db or not defined(table))
    ]


def rows_behind(query: str) -> str:
    """For a plain count, the rows that it counts. Any other query speaks for itself."""
    if re.search(r"\b(group|having|union|except|intersect|qualify)\b", query, re.IGNORECASE):
        return query
    return "SELECT * " + query[count.end() :] if (count := _SELECTS_COUNT.match(query)) else query


def _unknown(key: str) -> QueryError:
    if key in COLUMN_PLACEHOLDERS:
        hint = "Move the rule under a property that is not inside a collection, or name the column."
        return QueryError(f"`{{{key}}}` stands for no column here.", hint)
    return QueryError(f"`{{{key}}}` stands for nothing, since the server has no `{key}`.")


@dataclass(frozen=True)
class Count:
    """The commonest rule, `SELECT COUNT(*) FROM t WHERE ...`."""

    parts: re.Match[str]

    @property
    def table(self) -> tuple[int, int]:
        """Where its name stands in the query."""
        return self.parts.span("table")

    @property
    def predicate(self) -> str:
        return self.parts["predicate"]

    def pointed_at(self, locate: Callable[[str, str], str | None]) -> str:
        """The query as `point_at` would give it."""
        parts, query = self.parts, self.parts.string
        if not (relation := locate(_unquoted(parts["schema"] or ""), _unquoted(parts["name"]))):
            return query
        alias = "" if parts["alias"] else f" AS {parts['name']}"
        return query[: self.table[0]] + relation + alias + query[self.table[1] :]


def plain_count(query: str, relation: Relation) -> Count | None:
    """The query as a `Count`, recognised without a parser, since SQLGlot is slow to import.

    It must compare only the table's own columns and constants, with nothing after them. So it names no other
    table and writes nothing, and its predicate means the same in any query on that table.
    """
    parts = _COUNT.fullmatch(query)
    return Count(parts) if parts and _is_simple(parts["predicate"], relation) else None


def own_count(query: str, relation: Relation) -> str | None:
    """The predicate of a `plain_count` of this very relation's rows."""
    # Each engine has its own way to write a table, so one letter stands in for it.
    table = relation.view or relation.sql
    count, start = plain_count(query.replace(table, "t", 1), relation), query.find(table)
    return count.predicate if count and count.table == (start, start + 1) else None


class RowRule(NamedTuple):
    """A rule that counts the rows of its table which meet a predicate, and reads them nowhere else."""

    alias: str
    """What the predicate calls the table."""
    predicate: str


def row_rule(query: str, relation: Relation, dialect: str) -> RowRule | None:
    """The query as a `RowRule`. Unlike that of a `plain_count`, its predicate may be anything."""
    import sqlglot
    from sqlglot import exp

    def name(table: exp.Table) -> list[str]:
        return [part.name.lower() for part in table.parts]

    tree, own = parse_select(query, dialect), exp.to_table(relation.view or relation.sql, dialect=dialect)
    clauses = {key for key, value in tree.args.items() if value}
    if not isinstance(tree, exp.Select) or clauses != {"expressions", "from_", "where"}:
        return None
    table, (count, *others) = tree.args["from_"].this, (each.unalias() for each in tree.expressions)
    counts_all = (
        isinstance(count, exp.Count) and isinstance(count.this, exp.Star | exp.Literal) and not others
    )
    reads = [each for each in tree.find_all(exp.Table) if name(each) == name(own)]
    is_plain = {key for key, value in table.args.items() if value} <= {"this", "db", "catalog", "alias"}
    if not (counts_all and len(reads) == 1 and reads[0] is table and is_plain) or table.alias_column_names:
        return None
    where = next(token for token in sqlglot.tokenize(query, dialect) if token.token_type.name == "WHERE")
    alias, predicate = (table.args.get("alias") or table).this.sql(dialect), query[where.end + 1 :].strip()
    return RowRule(alias, predicate.replace(f"{relation.view or relation.sql}.", f"{alias}."))


def _is_simple(predicate: str, relation: Relation) -> bool:
    depth = 0
    for token in _TOKEN.finditer(predicate):
        if name := token["name"]:
            if name.lower() in _CLAUSES or not (name.lower() in _WORDS or relation.find(_unquoted(name))):
                return False
        elif token["other"]:
            depth += 1 if token[0] == "(" else -1
            if token[0] not in "()" or depth < 0:
                return False
    return depth == 0


def _unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name.startswith(('"', "`")) else name
