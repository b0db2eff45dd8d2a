"""Merging a whole project: which table is which relation, and the steps that each pair goes through."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from troth.base.errors import Mistake
from troth.base.text import first_few
from troth.checks.compiler import compile_contract
from troth.contract.model import Table
from troth.contract.reader import Library
from troth.dbt.graph import Graph
from troth.dbt.layout import Entry, Layout, Node
from troth.dbt.sync.ownership import column_key
from troth.dbt.sync.recording import text_digest
from troth.dbt.sync.resolve import Resolver
from troth.dbt.sync.spelling import fold, reference
from troth.importing.dbt.columns import ANY_TYPE, DraftColumn
from troth.importing.dbt.contracts import NewContracts
from troth.importing.dbt.draft import DraftContract, DraftTable, Parents
from troth.importing.dbt.project import ProjectTests
from troth.pulling.document import Document, Pair, name_of, remove
from troth.pulling.edits import edits_of
from troth.pulling.following import Follower
from troth.pulling.observing import Observed
from troth.pulling.promises import PromiseMerge
from troth.pulling.relationships import follow_ends
from troth.pulling.renames import Renames
from troth.pulling.shape import ShapeMerge


def nodes_of(documents: Sequence[Document], resolver: Resolver) -> dict[Table, Node]:
    """The node of each table that has one in the project's files."""
    nodes = {}
    for contract in (document.contract for document in documents):
        for table in contract.tables:
            with suppress(Mistake):  # it names a node that is gone
                if (node := resolver.existing(table, contract)) and resolver.code(node):
                    nodes[table] = node
    return nodes


@dataclass
class Merge:
    """One pull's edits, to the contracts that are there, to the lock and to dbt's YAML. All are in memory."""

    documents: Sequence[Document]
    nodes: dict[Table, Node]
    observed: Observed
    resolver: Resolver
    library: Library
    notes: list[str] = field(default_factory=list)
    _tables: dict[str, DraftTable] = field(default_factory=dict)

    @property
    def layout(self) -> Layout:
        return self.resolver.layout

    @cached_property
    def pairs(self) -> dict[str, Pair]:
        """The table that stands for each relation, by its id. A retired contract yields to any other."""
        relations, name = self.observed.project.relations, self.layout.project.name
        return {
            id: Pair(document, table, relations[id])
            for document in sorted(self.documents, key=lambda each: not each.contract.is_retired)
            for table in document.contract.tables
            if table in self.nodes
            and (id := self.nodes[table].unique_id(name)) in relations
            and relations[id].resource.is_stored
        }

    @cached_property
    def merged(self) -> list[Pair]:
        """The pairs that this pull is about, parents first."""
        selected = self.observed.selected
        manifest, resources = (
            self.observed.project.manifest,
            (p.relation.resource for p in self.pairs.values()),
        )
        ids = (node.id for node in Graph(manifest).in_order(resources) if node.id in self.pairs)
        pairs = (self.pairs[id] for id in ids if selected is None or id in selected)
        # One that was retired while dbt still had its model stays so.
        return [
            each for each in pairs if not (each.document.contract.is_retired and self._was_there(each.id))
        ]

    def run(self, tests: ProjectTests, new: NewContracts) -> None:
        """Merge the shapes, and then the tests, which may be on any table's new columns."""

        def parent(call: str) -> DraftTable | None:
            return self._table(self._by_call[call]) if call in self._by_call else new.tables.get(call)

        self._merge_shapes()
        self._merge_tests(tests, parent)
        new.declare(parent)
        self._remember(new)
        self.notes += (note for pair in self.merged for note in _rules_left_behind(pair))

    def _merge_shapes(self) -> None:
        renames = Renames(self.observed.project.manifest, self.layout.project.folder, self.layout.lock.path)
        follower = Follower(self.layout)
        for pair in self.merged:
            if pair.document.contract.is_retired:  # its model is back
                pair.document.data["status"] = "active"
            ShapeMerge(pair, self.observed, follower, renames, self.notes).run()
        if self.observed.selected is None:
            for document in self.documents:
                self._let_go(document)
        follow_ends(self.documents)

    def _merge_tests(self, tests: ProjectTests, parents: Parents) -> None:
        reshaped = self.library.with_texts(self.texts())
        edits = [(pair, edits_of(pair.relation, tests, self.layout)) for pair in self.merged]
        for pair, found in (each for each in edits if each[1]):
            compiled = compile_contract(reshaped.load(pair.document.path), reshaped)
            at = next(at for at, each in enumerate(pair.document.data["schema"]) if each is pair.entry)
            draft = DraftContract(self.observed.project, pair.relation, self._table(pair), parents, [], True)
            merge = PromiseMerge(
                pair, compiled, compiled.contract.tables[at], draft, self.resolver, self.notes
            )
            merge.run(found)

    def texts(self) -> dict[Path, str]:
        """The text of each contract that has been edited so far."""
        return {each.path: each.text for each in self.documents if each.is_edited}

    def untouched(self) -> set[str]:
        """The ids of the contracts that sync must leave alone, lest it undo an edit that was not pulled."""
        merged = {pair.table for pair in self.merged}

        def is_passed_over(document: Document) -> bool:
            tables = (table for table in document.contract.tables if table in self.nodes)
            return not (document.is_edited or document.contract.is_retired or merged.issuperset(tables))

        return {each.contract.id for each in self.documents if each.conflicts or is_passed_over(each)}

    def _was_there(self, id: str) -> bool:
        return "table" in self.layout.lock.line(id) or "unbuilt" in self.layout.lock.line(id)

    def gone(self) -> dict[str, Document]:
        """The contracts of one table whose model dbt has no more, by the id that the model had."""
        lock, name = self.layout.lock, self.layout.project.name
        single = (each for each in self.documents if len(each.contract.tables) == 1)
        lost = {
            e.contract.id: e
            for e in single
            if e.contract.tables[0] not in self.nodes and not e.contract.is_retired
        }
        owners = {id: lock.line(id).get("contract") for id in lock.of_project(name) if self._was_there(id)}
        return {
            id: lost[owner]
            for id, owner in owners.items()
            if owner in lost and not id.rpartition(".v")[2].isdigit()
        }

    def _let_go(self, document: Document) -> None:
        """Take out the tables whose models dbt has no more. A contract that has only those is retired."""
        contract = document.contract
        had = self._had.get(contract.id, ())
        gone = [table for table in contract.tables if self._is_gone(table) and fold(table.label) in had]
        if contract.is_retired or not gone:
            return
        document.removed.update(gone)
        if len(gone) == len(contract.tables):
            document.data["status"] = "retired"
        else:
            for table in gone:
                remove(document.data, "schema", document.entry(table))

    def _is_gone(self, table: Table) -> bool:
        node = self.nodes.get(table)
        relation = node and self.observed.project.relations.get(node.unique_id(self.layout.project.name))
        return not node or bool(relation and relation.resource.ephemeral)

    @cached_property
    def _had(self) -> dict[str, set[str]]:
        """The names of the tables that dbt had at the last pull, by their contracts' ids."""
        had: dict[str, set[str]] = {}
        for id, lines in self.layout.lock.of_project(self.layout.project.name).items():
            if self._was_there(id):
                names = (lines[()].get("table"), id.rpartition(".")[2])
                had.setdefault(lines[()].get("contract", ""), set()).update(map(fold, names))
        return had

    @cached_property
    def _by_call(self) -> dict[str, Pair]:
        return {reference(pair.relation.node): pair for pair in self.pairs.values()}

    def _table(self, pair: Pair) -> DraftTable:
        """A table that is there, in the form in which tests are declared on it."""
        if pair.id not in self._tables:
            project, contract = self.observed.project, pair.document.contract
            columns = {
                name_of(each): DraftColumn(
                    each, project.flavor.type(each["physicalType"]) if each.get("physicalType") else ANY_TYPE
                )
                for each in pair.entry.get("properties") or ()
            }
            has_enum = not (contract.api_version or "").lstrip("v").startswith(("3.0", "3.1"))
            self._tables[pair.id] = DraftTable(
                contract.path,
                pair.table.name,
                columns,
                project.adapter,
                bool(pair.relation.built),
                pair.entry,
                has_enum,
            )
        return self._tables[pair.id]

    def _remember(self, new: NewContracts) -> None:
        """Give the lock what dbt has for each new contract."""
        for id, relation in new.relations.items():
            head: Entry = {"table": relation.resource.identifier} if relation.built else {"unbuilt": True}
            lines = self.layout.lock.subjects[id] = {(): head}
            for name, type in relation.built.columns.items() if relation.built else ():
                lines[column_key(name)] = {"type": type}
            described = {
                column_key(name): each.get("description") for name, each in relation.resource.columns.items()
            }
            for key, words in (described | {(): relation.resource.description}).items():
                if key in lines and (digest := text_digest(words)):
                    lines[key]["description"] = digest


def _rules_left_behind(pair: Pair) -> Iterator[str]:
    """A note for each rule whose SQL still names a column that is gone. Pull rewrites nobody's SQL."""
    document = pair.document
    gone = [each.label for each in pair.table.columns if each in document.renamed or each in document.removed]
    for holder in (pair.entry, *(pair.entry.get("properties") or ())) if gone else ():
        for rule in holder.get("quality") or ():
            words = set(re.findall(r"\w+", str(rule.get("query") or rule.get("implementation")).casefold()))
            if names := [name for name in gone if name.casefold() in words]:
                yield (
                    f"The rule {rule.get('id') or 'without an id'} of {pair.table.label} still names "
                    f"{first_few(names)}. Edit its test in dbt and pull again, or edit the rule."
                )
