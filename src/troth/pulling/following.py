"""Having dbt's YAML and the lock follow a column that the SQL has renamed or dropped.

An entry or a test for a column that is not there would fail the next build.
"""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from troth.dbt.jinja import Reference, reference_in
from troth.dbt.layout import Entry, Layout
from troth.dbt.lock import Key
from troth.dbt.sync.ownership import column_key, tests_of
from troth.dbt.sync.properties import WrittenTest, columns_in, tests_in
from troth.dbt.sync.spelling import fold
from troth.importing.dbt.project import Relation
from troth.pulling.document import remove


@dataclass
class Follower:
    """Edits a layout in memory. What the versions of a model share is left to its author."""

    layout: Layout

    def rename(self, relation: Relation, old: str, new: str) -> None:
        lines, own = self.layout.lock.subjects[relation.resource.id], relation.entries[0]
        for key in self._keys(relation, old):
            line = lines[(*column_key(new), *key[2:])] = lines.pop(key)
            if "for" in line:  # the keys of promises have their column's name
                line["for"] = json.loads(json.dumps(line["for"]).replace(f"__{old}__", f"__{new}__"))
        listed = {fold(column["name"]): column for column in columns_in(own)}
        was, now = listed.get(fold(old)), listed.get(fold(new))
        if was and now:
            now |= {key: value for key, value in was.items() if key not in now}
            remove(own, "columns", was)
        elif was:
            was["name"] = new.lower() if new.isupper() and str(was["name"]).islower() else new
        node = relation.node
        naming = [(_arguments(test), "column_name") for test in tests_in(own)]
        naming += ((each, "field") for each in self._relationships[Reference(node.name, node.source)])
        for arguments, argument in naming if not node.version else ():
            if fold(arguments.get(argument)) == fold(old):
                arguments[argument] = new

    def drop(self, relation: Relation, name: str) -> str | None:
        """Remove a column. Returns the note that says what a person had written for it, if anything."""
        lines, own = self.layout.lock.subjects[relation.resource.id], relation.entries[0]
        is_generated = lines[column_key(name)].get("generated")
        for key in self._keys(relation, name):
            del lines[key]
        entry = next((column for column in columns_in(own) if fold(column["name"]) == name), None)
        if not entry or not (described := self.layout.find(relation.node)):
            return None
        remove(own, "columns", entry)
        words = {key: value for key, value in entry.items() if key != "name"}
        if is_generated or not words:
            return None
        was = json.dumps(words, ensure_ascii=False, default=str)
        file = described.file.path.as_posix()
        return f"{file}: the entry for {relation.label}.{name} is gone too. It was {was}."

    def _keys(self, relation: Relation, column: str) -> list[Key]:
        return [
            key for key in self.layout.lock.subjects[relation.resource.id] if key[:2] == column_key(column)
        ]

    @cached_property
    def _relationships(self) -> dict[Reference | None, list[Entry]]:
        """The arguments of each `relationships` test in the project, by what it leads to."""
        found = defaultdict(list)
        for test in (test.written for node in self.layout.described for test in tests_of(self.layout, node)):
            if test.name == "relationships":
                found[reference_in(str(test.arguments.get("to")).strip())].append(_arguments(test))
        return found


def _arguments(test: WrittenTest) -> Entry:
    """The mapping in the YAML that holds a test's arguments."""
    inner = test.body.get("arguments")
    return inner if isinstance(inner, dict) else test.body
