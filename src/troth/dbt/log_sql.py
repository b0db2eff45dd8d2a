"""The SQL that one run in dbt's log sent for each node."""

import json
import re
from functools import cached_property

from troth.dbt.manifest import Resource

_NODE = r"((?:model|seed|snapshot)\.\S+):[ \n]"
_IN_JSON = re.compile(rf'"msg": "On {_NODE}((?:[^"\\]+|\\.)*+)"')
_IN_TEXT = re.compile(
    rf" (?:On|Query executed on node) {_NODE}(.*(?:\n(?!(?:\x1b\[0m)?\d\d:\d\d:\d\d(?:\.\d+ \[|  )).*)*)"
)
_COMMENT = re.compile(r"^/\* .* \*/;?$", re.MULTILINE)
_SCRATCH_NAME = re.compile(r"(?<=__dbt_tmp)\w+")
_CHORES = re.compile(
    r"(?:\s*(?:begin|commit|rollback|close|drop|grant|revoke|show|describe|comment on"
    r"|alter (?:table|view) \S+ rename to|select version\(\)"
    r"|select(?=[^;]*\b(?:information_schema|duckdb_\w+|pg_\w+)[.(]))(?!\w)[^;]*+;?)*+\s*",
    re.IGNORECASE,
)
"""What dbt sends around a build, and what changes no row. Anything else may, as a hook."""
_CREATED = re.compile(r"create table (\S+) \((.+)")
_QUOTES = str.maketrans("", "", "\"`'[]")


class RunSql:
    """One run of dbt. A log that is thinner than dbt's default has no SQL."""

    def __init__(self, text: str) -> None:
        self._text = text

    def work(self, node: Resource) -> list[str]:
        """The statements that gave a node its rows, less what differs from one run to the next."""
        bare = (_SCRATCH_NAME.sub("", _COMMENT.sub("", sql)) for sql in self._statements.get(node.id, ()))
        return [sql.strip() for sql in bare if not _CHORES.fullmatch(sql)]

    def only_created(self, node: Resource) -> bool:
        """Whether its work was to store a query as it now would: with no hook, header, type or option."""
        kind = rf"(or replace\s+)?(transient\s+)?{re.escape(node.materialized or '?')}"
        stores = rf"create\s+{kind}\s+(\S+\.)?{_table(node)}\s+as\b"
        work = self.work(node)
        return len(work) == 1 and bool(re.match(stores, _bare(work[0])))

    def only_loaded(self, node: Resource) -> bool:
        """Whether its work was to make or empty a seed's table and to fill it: with no hook or delimiter."""
        steps = (_clears(node), rf"(copy|insert\s+into)\s+(\S+\.)?{_table(node)}(?!.*delimiter [^,])")
        work = list(map(_bare, self.work(node)))
        return node.kind == "seed" and len(work) == len(steps) and all(map(re.match, steps, work))

    def only_cleared(self, node: Resource) -> bool:
        """Whether it made or emptied a seed's table, and loaded nothing into it."""
        sql = _bare("\n".join(self.work(node)))
        return bool(re.search(_clears(node), sql)) and not re.search(r"\b(copy|insert)\s", sql)

    def columns_created(self, node: Resource) -> str | None:
        """The SQL of the columns with which it created a seed's table. None if it kept the table."""
        if _bare(node.identifier) not in self._created:
            return None
        return next((found[2] for sql in self.work(node) if (found := _CREATED.match(sql))), None)

    def databases(self, node: Resource) -> set[str]:
        """The databases in which a node's SQL names a table such as its own, in folded case."""
        sql = _bare("\n".join(self._statements.get(node.id, ())))
        return set(re.findall(rf"(?<![\w-])([\w-]+)\.{_table(node)}", sql))

    @cached_property
    def _created(self) -> set[str]:
        """The names of the tables that it created from a list of columns, found without reading it all."""
        tables = (found[1].replace("\\", "") for found in _CREATED.finditer(self._text))
        return {_bare(table).rpartition(".")[2] for table in tables}

    @cached_property
    def _statements(self) -> dict[str, list[str]]:
        found = dict[str, list[str]]()
        unescaped = ((id, json.loads(f'"{sql}"', strict=False)) for id, sql in _IN_JSON.findall(self._text))
        for id, sql in (*_IN_TEXT.findall(self._text), *unescaped):
            found.setdefault(id, []).append(sql)
        return found


def names(sql: str, relation: str, database: str = "") -> bool:
    """Whether SQL names a relation, however it is quoted. It may leave out the database."""
    sql, relation, database = map(_bare, (sql, relation, database))
    pattern = rf"(?<![\w.])(?:{re.escape(database)}\.)?{re.escape(relation)}(?![\w$])"
    return relation in sql and bool(re.search(pattern, sql))


def defines(columns: str, header: list[str]) -> bool:
    """Whether the SQL of a table's columns has these names, and no others, in this order."""
    type = r"(?:[^,()]|\([^()]*\))++"
    each = (rf'\s*(?:"{name}"|`{name}`|{name})\s{type}' for name in map(re.escape, header))
    return bool(re.match(",".join(each) + r"\)", columns, re.IGNORECASE))


def _clears(seed: Resource) -> str:
    return rf"(create|truncate)\s+table\s+(\S+\.)?{_table(seed)}"


def _table(node: Resource) -> str:
    """A pattern for a node's table, and for those that dbt makes on the way to it."""
    return re.escape(_bare(f"{node.schema}.{node.identifier}")) + r"(?:__dbt_\w+)?\b"


def _bare(sql: str) -> str:
    return sql.translate(_QUOTES).casefold()
