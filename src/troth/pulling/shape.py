"""Merging a relation's name, columns, types and descriptions into its table.

Each thing has three values: dbt's, the contract's, and the one in the lock, on which they last agreed. The
side that differs from the lock has changed it, and wins. If both do, that is a conflict.
"""

from dataclasses import dataclass
from functools import cached_property

from troth.base.text import first_few
from troth.contract.model import Column, Table, dates_cover_times
from troth.dbt.layout import Entry
from troth.dbt.lock import Lines
from troth.dbt.sync.adapters import Adapters, DataType
from troth.dbt.sync.ownership import column_key
from troth.dbt.sync.properties import holders
from troth.dbt.sync.recording import text_digest
from troth.dbt.sync.spelling import fold
from troth.drafting.builder import pruned, put, takes_option
from troth.importing.dbt.columns import ColumnReader, computes_description
from troth.pulling.document import Pair, name_of, remove
from troth.pulling.following import Follower
from troth.pulling.observing import Observed
from troth.pulling.renames import Renames
from troth.sql.types import KINDS

_BARE = {"name", "id", "logicalType", "physicalType"}
_SIZED = ("duckdb", "postgres")
"""The adapters whose catalogs give a type's size."""


@dataclass
class ShapeMerge:
    """The merge for one table. It also gives the lock what dbt has now."""

    pair: Pair
    observed: Observed
    follower: Follower
    renames: Renames
    notes: list[str]

    def __post_init__(self) -> None:
        self._has_base = "table" in self._lines.get((), {})

    def run(self) -> None:
        resource, renamed = self.pair.relation.resource, {}
        if self.pair.id not in self.observed.unknown and self.pair.relation.built:
            renamed = self._columns()
            self._table_name()
            self._release_draft()
        self._description(self.pair.table, (), resource.description)
        declared = {fold(name): column.get("description") for name, column in resource.columns.items()}
        for old, column in self._ours.items():
            name = renamed.get(old, old)
            if column not in self.pair.document.removed and (name in self._theirs or name in declared):
                self._description(column, column_key(name), declared.get(name) or declared.get(old))

    @cached_property
    def _lines(self) -> Lines:
        return self.follower.layout.lock.subjects.setdefault(self.pair.id, {})

    @cached_property
    def _ours(self) -> dict[str, Column]:
        return {fold(each.field): each for each in self.pair.table.columns if not each.is_measure}

    @cached_property
    def _theirs(self) -> dict[str, tuple[str, str]]:
        """Each column's spelling and type in dbt, in order."""
        built = self.pair.relation.built
        return {fold(name): (name, type) for name, type in built.columns.items()} if built else {}

    def _columns(self) -> dict[str, str]:
        """Merge the columns, and return the new names of those that were renamed."""
        base = {key[1]: line["type"] for key, line in self._lines.items() if len(key) == 2 and "type" in line}
        gone = [name for name in base if name not in self._theirs]
        new = [name for name in self._theirs if name not in self._ours]
        ours = [name for name in gone if name in self._ours]
        came = [name for name in new if name not in base]
        renamed = self.renames.of(self.pair.relation.resource, ours, came, self._by_words(ours, came))
        for old, name in renamed.items():
            self._rename(self._ours[old], self._theirs[name][0])
        for name in (name for name in gone if name not in renamed):
            self._remove(name, base[name])
        former, previous = {name: old for old, name in renamed.items()}, None
        self._note_doubt([each for each in ours if each not in renamed], [n for n in came if n not in former])
        for name, (_, type) in self._theirs.items():
            old = former.get(name, name)
            if name in new and name not in former:
                self._add(name, previous)
            is_settled = old not in self._ours or self._retype(self._ours[old], name, base.get(old))
            if is_settled and not self._is_same(type, base.get(old)):
                self._lines.setdefault(column_key(name), {})["type"] = type
            previous = name
        return renamed

    def _by_words(self, gone: list[str], new: list[str]) -> dict[str, str]:
        declared = {fold(name): each for name, each in self.pair.relation.resource.columns.items()}
        return {
            old: name
            for old in gone
            for name in new
            if old not in declared
            and (words := self._ours[old].description)
            and text_digest(declared.get(name, {}).get("description")) == text_digest(words)
        }

    def _drafted(self, name: str) -> Entry:
        """A column's entry, as a new contract would have it."""
        relation = self.pair.relation
        declared = next((c for key, c in relation.resource.columns.items() if fold(key) == name), {})
        reader = ColumnReader(self.observed.project, relation, has_server=True, is_plain=True)
        data: Entry = pruned(reader.column(self._theirs[name][0], declared, []).data)
        is_time = data.get("logicalType") in ("timestamp", "time")
        if is_time and dates_cover_times(self.pair.document.contract.api_version):
            data["logicalType"] = "date"
        return data

    def _add(self, name: str, previous: str | None) -> None:
        listed = self.pair.entry.get("properties") or []
        at = next((at for at, each in enumerate(listed, 1) if name_of(each) == previous), 0)
        entry = self._drafted(name)
        put(self.pair.entry, "properties", [*listed[:at], entry, *listed[at:]])
        line = self._lines.setdefault(column_key(name), {})
        put(line, "description", text_digest(entry.get("description")))

    def _remove(self, name: str, base_type: str | None) -> None:
        if column := self._ours.get(name):
            base_words = self._lines[column_key(name)].get("description")
            is_reworded = text_digest(column.description) not in (None, base_words)
            if is_reworded or (base_type and not self._accepts(column, base_type)):
                message = f"{self.pair.table.label}.{name} is gone in dbt, and changed in the contract."
                self.pair.conflict(column.node.span, message)
                return
            remove(self.pair.entry, "properties", self.pair.document.entry(column))
            self.pair.document.removed.add(column)
        self.notes += filter(None, [self.follower.drop(self.pair.relation, name)])

    def _rename(self, column: Column, name: str) -> None:
        entry = self.pair.document.entry(column)
        self.pair.document.renamed[column] = name
        self.follower.rename(self.pair.relation, column.label, name)
        if "physicalName" in entry:
            entry["physicalName"] = name
        else:
            entry["name"] = name
            self._rename_in_contract(column.name, name)

    def _note_doubt(self, gone: list[str], new: list[str]) -> None:
        """Say so if a column that had more than a type went while another came."""
        had_more = [name for name in gone if self._ours[name].node.entries.keys() - _BARE]
        if had_more and new:
            self.notes.append(
                f"{self.pair.table.label} lost {first_few(had_more)} and gained {first_few(new)}. "
                "If that is a rename, copy over what the contract said, such as a classification."
            )

    def _rename_in_contract(self, old: str, name: str) -> None:
        """Follow a column's new name where the contract lists it outside the column's own entry."""
        label = self.pair.table.name
        for rule in self.pair.entry.get("quality") or ():
            if isinstance(listed := (rule.get("arguments") or {}).get("properties"), list):
                listed[:] = [name if each == old else each for each in listed]
        for level in self.pair.document.data.get("slaProperties") or ():
            if level.get("element") in (old, f"{label}.{old}"):
                level["element"] = level["element"].removesuffix(old) + name

    def _retype(self, column: Column, name: str, base: str | None) -> bool:
        """Merge a column's type. False if that is a conflict."""
        type = self._theirs[name][1]
        if self._is_same(type, base) or self._is_converted(type, base):
            return True
        is_untyped = not (column.physical_type or column.logical_type)
        if not is_untyped and self._accepts(column, type):
            return True
        if not is_untyped and not (base and self._accepts(column, base)):
            stated = column.physical_type or column.logical_type
            message = f"{self.pair.table.label}.{name} is {type} in dbt, and {stated} in the contract."
            self.pair.conflict(column.node.span_of("physicalType"), message)
            return False
        entry, drafted = self.pair.document.entry(column), self._drafted(name)
        for key in column.options.entries:
            if takes_option(entry, key) and not takes_option(drafted, key):
                message = f"{self.pair.table.label}.{name} is {type} in dbt, which can have no `{key}`."
                self.pair.conflict(column.options.span_of(key), message)
                return False
        for key in ("logicalType", "physicalType"):
            if is_untyped or key in entry:
                put(entry, key, drafted.get(key), ("name", "id", "description", "logicalType"))
        return True

    def _accepts(self, column: Column, type: str) -> bool:
        """Whether a column of this type keeps what the contract says of it."""
        if column.field.physical:
            stated = DataType.of(column.field.physical, self._adapters)
            return stated.accepts(type) or self._is_same(type, column.field.physical)
        kinds = KINDS.get(column.field.logical) if column.field.logical else None
        return not kinds or bool(column.field.format) or self.observed.project.flavor.type(type).kind in kinds

    def _is_same(self, type: str, other: str | None) -> bool:
        if type == other or not other:
            return type == other
        ours, theirs = map(self.observed.project.flavor.type, (type, other))
        lacks_size = self.observed.project.adapter not in _SIZED and not (ours.size and theirs.size)
        return ours.name == theirs.name if lacks_size and not ours.children else ours == theirs

    def _is_converted(self, type: str, base: str | None) -> bool:
        """Whether dbt will store what the SQL selects as the type that it had, so that nothing changes."""
        resource = self.pair.relation.resource
        if not base or self.pair.id not in self.observed.probed or not resource.has_contract:
            return False
        is_authors = "contract.enforced" not in self._lines.get((), {}).get("managed", ())
        return (
            is_authors
            and resource.materialized != "view"
            and DataType.of(base, self._adapters).is_mistaken_for(type)
        )

    def _description(self, element: Table | Column, key: tuple[str, ...], theirs: str | None) -> None:
        if key in self._computed:
            return
        line = self._lines.setdefault(key, {})
        base, ours, now = line.get("description"), text_digest(element.description), text_digest(theirs)
        if now == base:
            return
        if ours not in (base, now):
            subject = ".".join((self.pair.table.label, *key[1:]))
            how = "has changed in dbt and in" if self._has_base else "in dbt is not that in"
            message = f"The description of {subject} {how} the contract."
            self.pair.conflict(element.node.span_of("description"), message)
            return
        put(line, "description", now)
        if ours != now:
            words = (theirs or "").strip() or None
            put(self.pair.document.entry(element), "description", words, ("name", "id", "physicalName"))

    @cached_property
    def _computed(self) -> set[tuple[str, ...]]:
        """The keys of those whose description has Jinja, which no contract can hold."""
        entries = holders(self.pair.relation.entries)
        return {column_key(name) if name else () for entry, name, _ in entries if computes_description(entry)}

    def _table_name(self) -> None:
        table, name = self.pair.table, self.pair.relation.resource.identifier
        line = self._lines.setdefault((), {})
        schema, dot, base = line.setdefault("table", name).rpartition(".")
        if fold(name) == fold(base) or table.label != line["table"]:
            return
        # A project's own macro may name a table otherwise for each target.
        if all(each.name != "generate_alias_name" for each in self.observed.project.manifest.macros.values()):
            line["table"] = physical = schema + dot + name
            put(self.pair.entry, "physicalName", None if physical == table.name else physical, ("name", "id"))

    def _release_draft(self) -> None:
        """A contract that pull wrote before its table could be seen is a draft no longer."""
        if self._lines.get((), {}).pop("unbuilt", None) and self.pair.document.contract.is_draft:
            self.pair.document.data["status"] = "active"

    @cached_property
    def _adapters(self) -> Adapters:
        return Adapters([self.observed.project.adapter])
