"""What the edits to a dbt project mean for its contracts: tables that moved, and code for review."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from troth.base.errors import Mistake
from troth.base.graph import reachable
from troth.base.text import first_few
from troth.contract.model import Contract, Table
from troth.dbt.jinja import Code
from troth.dbt.layout import Node
from troth.dbt.sync.resolve import Resolver
from troth.diff import pairing
from troth.diff.dbt_edits import DbtEdits, as_written
from troth.diff.dbt_names import Edit
from troth.diff.metadata import canonical
from troth.diff.model import Delta


class DbtTables:
    """The tables of contracts, as the nodes of a dbt project now and at the base."""

    def __init__(self, edits: DbtEdits, pairs: Sequence[tuple[Contract, Contract]]) -> None:
        self.edits, self._pairs = edits, pairs

    @cached_property
    def _contracted(self) -> set[Node | None]:
        """The nodes that answer for their own edits. One whose contract is new has nothing to answer for."""
        resolver = self.edits.resolver
        nodes = (
            _node(now, new, resolver) for old, new in self._pairs for _, now in pairing.tables(old, new).pairs
        )
        return {as_written(node, resolver) for node in nodes if node and not node.source}

    def deltas(self, old: Contract, new: Contract) -> Iterator[Delta]:
        edits = self.edits
        if not (edits.former.changed or edits.has_any or old.texts != new.texts):
            return
        for was, now in pairing.tables(old, new).pairs:
            before, after = _node(was, old, edits.then or edits.resolver), _node(now, new, edits.resolver)
            if not after:
                continue
            if before and was.label == now.label:
                yield from self._moved(before, after, now)
            if causes := self._causes(before, after):
                message = f"{now.label} is built by {_listed(causes)}, which changed."
                yield Delta("model-sql-changed", message, now.node.span, was.label)
            yield from self._rules(now)

    def _causes(self, before: Node | None, after: Node) -> list[Edit]:
        """The edits to a table's own node, and to those without a contract that it is built from."""
        edits = self.edits
        if not (own := as_written(after, edits.resolver)) or after.source:
            return []

        def parents(node: Node) -> list[Node]:
            return [each for each in edits.parents(node) if each not in self._contracted]

        upstream = reachable([own], parents) if edits.by_node else ()
        causes = [edit for node in upstream for edit in edits.by_node.get(node, ())]
        if before and not before.source and as_written(before, edits.then or edits.resolver) != own:
            causes.append(Edit(f"another node than the {before}"))
        return causes

    def _moved(self, before: Node, after: Node, table: Table) -> Iterator[Delta]:
        was, now = _place(before, self.edits.then or self.edits.resolver), _place(after, self.edits.resolver)
        moves = [
            f"its {key} was {was[key] or 'the usual one'}, and is now {now[key] or 'the usual one'}"
            for key in was
            if was[key].casefold() != now[key].casefold() and bool(before.source) == bool(after.source)
        ]
        if moves:
            message = f"dbt has moved {table.label}: {'; '.join(moves)}."
            yield Delta("table-moved", message, table.node.span, table.label)

    def _rules(self, table: Table) -> Iterator[Delta]:
        """The rules for dbt that are written as they were, and run other code."""
        for column, rules in ((None, table.rules), *((each.label, each.rules) for each in table.walk())):
            for rule in (rule for rule in rules if rule.text("engine") == "dbt"):
                if causes := self.edits.names.edits_behind(
                    Code(canonical(rule.get("implementation")), "python")
                ):
                    subject = ".".join(filter(None, (table.label, column)))
                    message = f"{subject} has a rule that runs {_listed(causes)}, which changed."
                    yield Delta("sql-rule-changed", message, rule.span, table.label, column)


def _listed(causes: Sequence[Edit]) -> str:
    return first_few(list(dict.fromkeys(edit.what for edit in causes)), 3)


def _node(table: Table, contract: Contract, resolver: Resolver) -> Node | None:
    with suppress(Mistake):  # lint reports it
        return resolver.existing(table, contract)
    return None


def _place(node: Node, resolver: Resolver) -> dict[str, str]:
    """What the project says of where a node's table is. A target has the rest."""
    layout = resolver.layout
    if node.source:
        table, source = layout.entries_of(node)
        stated = (
            source.get("database"),
            source.get("schema") or node.source,
            table.get("identifier") or node.name,
        )
    elif written := as_written(node, resolver):
        database, schema, alias = (
            layout.setting(written, key) or layout.setting(written, f"target_{key}")
            for key in ("database", "schema", "alias")
        )
        stated = (database, schema, alias or (f"{node.name}_v{node.version}" if node.version else node.name))
    else:
        stated = (None, None, node.name)
    return {key: str(value or "") for key, value in zip(("database", "schema", "name"), stated, strict=True)}
