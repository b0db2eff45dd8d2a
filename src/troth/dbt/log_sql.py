"""What one run in dbt's log did for each node: the SQL that it sent, and how it stored the result."""

import json
import re
from functools import cached_property

from troth.dbt.manifest import Resource

_NODE = r"((?:model|seed|snapshot)\.\S+):[ \n]"
_IN_JSON = re.compile(rf'"msg": "On {_NODE}((?:[^"\\]+|\\.)*+)"')
_IN_TEXT = re.compile(
    rf"\]: (?:On|Query executed on node) {_NODE}(.*(?:\n(?!(?:\x1b\[0m)?\d\d:\d\d:\d\d\.\d+ \[).*)*)"
)
_HOW = "(?P<how>table|view|incremental)"
"""Other words there need not be a model's `materialized`, as `microbatch` is not."""
_STORED = re.compile(rf"OK created \w+ {_HOW} model (?P<table>\S+)")
_STORED_BY_DBT_2 = re.compile(rf"Succeeded \[[^]\n]*\] model (?P<table>\S+) \({_HOW}\)")
# Nothing marks a hook but the white space that dbt's macro `run_hooks` puts around it.
_HOOK = re.compile(r"(?:/\* .* \*/\n)?\n {8}\S(?s:.*)\n {6}")
_QUOTES = str.maketrans("", "", "\"`'[]")


class RunSql:
    """One run of dbt. A log that is thinner than dbt's default has no SQL."""

    def __init__(self, text: str) -> None:
        self._text = text

    def statements(self, node: Resource) -> list[str]:
        return self._statements.get(node.id, [])

    def hooks(self, node: Resource) -> int:
        """How many of a node's hooks sent a statement."""
        return sum(bool(_HOOK.fullmatch(each)) for each in self.statements(node))

    def databases(self, node: Resource) -> set[str]:
        """The databases in which a node's SQL names a table such as its own, in folded case."""
        sql, table = _bare("\n".join(self.statements(node))), _bare(f"{node.schema}.{node.identifier}")
        return set(re.findall(rf"(?<![\w-])([\w-]+)\.{re.escape(table)}(?:__dbt_\w+)?\b", sql))

    def materialized(self, node: Resource) -> str | None:
        return self._materialized.get(f"{node.schema}.{node.identifier}".casefold())

    @cached_property
    def _statements(self) -> dict[str, list[str]]:
        found = dict[str, list[str]]()
        unescaped = ((id, json.loads(f'"{sql}"', strict=False)) for id, sql in _IN_JSON.findall(self._text))
        for id, sql in (*_IN_TEXT.findall(self._text), *unescaped):
            found.setdefault(id, []).append(sql)
        return found

    @cached_property
    def _materialized(self) -> dict[str, str]:
        lines = (*_STORED.finditer(self._text), *_STORED_BY_DBT_2.finditer(self._text))
        return {".".join(each["table"].split(".")[-2:]).casefold(): each["how"] for each in lines}


def names(sql: str, relation: str, database: str = "") -> bool:
    """Whether SQL names a relation, however it is quoted. It may leave out the database."""
    sql, relation, database = map(_bare, (sql, relation, database))
    pattern = rf"(?<![\w.])(?:{re.escape(database)}\.)?{re.escape(relation)}(?![\w$])"
    return relation in sql and bool(re.search(pattern, sql))


def _bare(sql: str) -> str:
    return sql.translate(_QUOTES).casefold()
