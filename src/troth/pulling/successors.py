"""A renamed model. Its old contract is retired, and its new one starts as a copy, with all its promises."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from json import dumps, loads
from pathlib import Path

from troth.base import yamledit
from troth.contract.model import Table
from troth.dbt.layout import Entry, Layout
from troth.dbt.lock import Lines
from troth.dbt.sync.recording import text_digest
from troth.dbt.sync.spelling import fold, slug
from troth.drafting.builder import file_name, put
from troth.importing.dbt.project import Relation
from troth.pulling.document import Document

_TELLING = 3
"""So many columns, all of the same names, do not come together by chance."""


@dataclass(frozen=True)
class Successor:
    """A relation with no contract, and the contract of the one that it was."""

    relation: Relation
    predecessor: Document
    lines: Lines
    """The lock's lines for the one that it was."""

    @property
    def path(self) -> Path:
        return self.predecessor.path.with_name(file_name(self.relation.node.name))

    @property
    def _table(self) -> Table:
        return self.predecessor.contract.tables[0]

    def text(self) -> str:
        """The contract under its new name. The table keeps its `id`, so a relationship to it is the same."""
        original, name = self.predecessor.original, self.relation.node.name
        data = yamledit.load(original, self.predecessor.path.as_posix())
        data |= {"id": self.relation.resource.id, "version": "1.0.0"}
        table = data["schema"][0]
        for entry in (each for each in (data, table) if each.get("name") == self._table.name):
            entry["name"] = name
        identifier = self.relation.resource.identifier
        put(table, "physicalName", None if identifier == name else identifier, after=("name", "id"))
        for each in table.get("customProperties") or ():
            each |= {"value": name} if each.get("property") == "dbtModel" else {}
        for entry, key in _references(data):
            if isinstance(entry[key], str) and entry[key].startswith(f"{self._table.name}."):
                entry[key] = name + entry[key].removeprefix(self._table.name)
        return yamledit.update(original, data, self.path.as_posix())

    def give_lines(self, layout: Layout) -> None:
        """Give the lock what was known of it: only its columns, if its entry in the YAML stayed behind."""
        id, identifier = self.relation.resource.id, self.relation.resource.identifier
        if self.relation.node in layout.described:
            lines = deepcopy(self.lines)
        else:
            lines = {key: {"type": line["type"]} for key, line in self.lines.items() if "type" in line}
        for line in (line for line in lines.values() if "for" in line):  # a key starts with its table's name
            line["for"] = loads(
                dumps(line["for"]).replace(f'"{slug(self._table.label)}__', f'"{identifier}__')
            )
        lines[()] = lines.get((), {}) | {"contract": id, "table": identifier}
        layout.lock.subjects[id] = lines


def successors(gone: Mapping[str, Document], new: Sequence[Relation], layout: Layout) -> list[Successor]:
    """The new relations that each have the columns of just one that went. `gone` is by dbt's ids."""
    found = [
        Successor(relation, document, lines)
        for id, document in gone.items()
        for relation in new
        if id.startswith(f"{relation.node.kind}.")
        and not (relation.node.source or relation.node.version)
        and _is_alike(lines := layout.lock.subjects[id], relation)
    ]
    sides = [side for each in found for side in (each.relation, each.predecessor)]
    once = (each for each in found if sides.count(each.relation) == sides.count(each.predecessor) == 1)
    return [each for each in once if not each.path.exists()]


def _is_alike(lines: Lines, relation: Relation) -> bool:
    """Whether it has the same columns, and enough of them or the same description."""
    columns = {key[1] for key, line in lines.items() if "type" in line}
    if not relation.built or columns != set(map(fold, relation.built.columns)):
        return False
    words = text_digest(relation.resource.description)
    return len(columns) >= _TELLING or bool(words and words == lines[()].get("description"))


def _references(data: Entry) -> Iterator[tuple[Entry, str]]:
    """Each mapping and key that may name a column as `table.column`."""
    table = data["schema"][0]
    holders = (table, *(table.get("properties") or ()))
    links = [link for holder in holders for link in holder.get("relationships") or ()]
    for entry in (data, *links, *(data.get("slaProperties") or ())):
        yield from ((entry, key) for key in ("from", "to", "element", "slaDefaultElement") if key in entry)
