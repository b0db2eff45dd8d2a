"""New contracts for some of a project's relations: which relations can have one, and each one's file."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from troth.dbt.aliases import source_aliases
from troth.dbt.layout import Entry
from troth.dbt.sync import markers
from troth.dbt.sync.spelling import reference
from troth.drafting.builder import contract_yaml, stable_id
from troth.drafting.questions import Question
from troth.importing.dbt.columns import ColumnReader
from troth.importing.dbt.draft import DraftContract, DraftTable, Parents
from troth.importing.dbt.project import Artifacts, ProjectTests, Relation


def left_out(project: Artifacts) -> dict[str, str]:
    """The relations that get no contract, by their ids, each with the reason."""
    aliases, reasons = source_aliases(project.manifest), {}
    for id, relation in project.relations.items():
        synced = markers.read(relation.entries[-1]).get("contract_id")
        if not project.manifest.owns(relation.resource):
            reasons[id] = "Left out, as sync cannot write into a package"
        elif relation.resource.ephemeral:
            reasons[id] = "Left out, as an ephemeral model is no relation"
        elif id in aliases:
            reasons[id] = "Left out, as another name for a relation that has a contract"
        elif synced not in (None, contract_id(relation)):
            reasons[id] = "Left out, as another contract is synced there"
    return reasons


def contract_id(relation: Relation) -> str:
    """A contract's id: dbt's own, which tells a source from a model of its name. Versions share it."""
    id, version = relation.resource.id, relation.node.version
    return id.removesuffix(f".v{version}") if version else id


@dataclass
class NewContracts:
    """The drafts for these relations. Once `declare` has made promises of their tests, they have `texts`."""

    project: Artifacts
    relations: Mapping[str, Relation]
    tests: ProjectTests
    folder: Path
    servers: Mapping[str, Entry | None]
    """Each relation's server. With none at all, troth.toml says what the project builds on."""
    is_plain: bool = False
    """Whether sync leaves a `data_type` as it is, as it does in the lock layout."""
    taken: Collection[str] = ()
    """The names of the files that are in the folder already."""
    drafts: dict[str, DraftContract] = field(default_factory=dict)
    _asked: dict[str, list[Question]] = field(default_factory=dict)

    @cached_property
    def tables(self) -> dict[str, DraftTable]:
        """The tables, by the `ref` or `source` that leads to each."""
        project, tables = self.project, {}
        for (id, relation), name in zip(self.relations.items(), self._file_names(), strict=True):
            tested = [test.column for test in self.tests.generic.get(id, ()) if test.column]
            tested += filter(None, [relation.resource.entry.get("loaded_at_field")])
            reader = ColumnReader(project, relation, self._knows_engine(id), self.is_plain)
            columns = reader.read(tested, self._asked.setdefault(id, []))
            is_built = project.catalog is None or relation.built is not None
            table = DraftTable(self.folder / name, relation.node.name, columns, project.adapter, is_built)
            tables[reference(relation.node)] = table
        return tables

    def declare(self, parents: Parents) -> None:
        for id, relation in self.relations.items():
            table, asked = self.tables[reference(relation.node)], self._asked[id]
            draft = DraftContract(self.project, relation, table, parents, asked, self._knows_engine(id))
            draft.declare(self.tests.generic.get(id, ()), self.tests.singular.get(id, ()))
            self.drafts[id] = draft

    @property
    def questions(self) -> list[Question]:
        files = {id: self.tables[reference(relation.node)].file for id, relation in self.relations.items()}
        return [replace(each, contract=files[id]) for id, asked in self._asked.items() for each in asked]

    def texts(self, owner: str | None = None) -> dict[Path, str]:
        """Each contract's YAML, by its path. `owner` is for those that dbt has none for."""
        return {draft.table.file: self._text(id, draft, owner) for id, draft in self.drafts.items()}

    def _knows_engine(self, id: str) -> bool:
        return not self.servers or bool(self.servers[id])

    def _file_names(self) -> Iterator[str]:
        """A file name for each relation, distinct also where a file system ignores letter case."""
        taken = {name.casefold() for name in self.taken}
        for node in (relation.node for relation in self.relations.values()):
            stem = ".".join(map(stable_id, filter(None, (node.source, node.name))))
            stem += f"-v{stable_id(node.version)}" if node.version else ""
            while f"{stem}.odcs.yaml".casefold() in taken:
                stem += "_"
            taken.add(f"{stem}.odcs.yaml".casefold())
            yield f"{stem}.odcs.yaml"

    def _text(self, id: str, draft: DraftContract, owner: str | None) -> str:
        relation, node, server = draft.relation, draft.relation.node, self.servers.get(id)
        is_numbered = (node.version or "").isdigit()
        has_namesake = not node.source and not self._source_names.isdisjoint(_names(relation))
        members = [
            {
                "username": each.contact or each.name,
                "name": each.name if each.contact else None,
                "role": "owner",
            }
            for each in relation.resource.owners
        ]
        head = {
            "id": contract_id(relation),
            "name": relation.label,
            "version": f"{int(node.version or 1) if is_numbered else 1}.0.0",
            "servers": [server] if server else None,
        }
        body = draft.data(
            names_its_node=has_namesake or bool(node.version and not is_numbered),
            with_kind=bool(self.servers),
        )
        body["team"] = {"members": members} if members else {"name": owner}
        return contract_yaml(head | body, has_data=draft.table.is_built)

    @cached_property
    def _source_names(self) -> set[str]:
        sources = (each for each in self.project.relations.values() if each.node.source)
        return {name for source in sources for name in _names(source)}


def _names(relation: Relation) -> tuple[str, str]:
    return relation.node.name.casefold(), relation.resource.identifier.casefold()
