"""The lines of a table's files that do not parse. They are kept on disk, so that any number fits."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace

from troth.base.errors import Unreadable
from troth.base.text import plural
from troth.checks.rejection import UNPARSED
from troth.engines.files.discovery import Dataset
from troth.engines.files.sandbox import Sandbox
from troth.sql.relation import FAULT, FILE_INDEX, ROW_NUMBER, Relation, Unparsed


class SetAside(AbstractContextManager["SetAside"]):
    """Collects such lines while a reader numbers the others."""

    def __init__(self, dataset: Dataset, sandbox: Sandbox) -> None:
        self.count = 0
        self._dataset, self._sandbox = dataset, sandbox
        self._path = sandbox.new_folder() / "unparsed.jsonl"
        self._file = self._path.open("w", encoding="utf-8")
        self._first: Unreadable | None = None
        self._names: dict[str, None] = {}

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def add(
        self, at: tuple[int, int], place: str, fault: Unreadable, came: str | Mapping[str, str | None]
    ) -> None:
        """`at` is the file's index and the line. `fault` is worded to follow `place`, and quotes no value."""
        self._first = self._first or Unreadable(f"{place} {fault.message}.", fault.hint)
        if self._dataset.strictness == "strict":
            raise self._first
        cells = {UNPARSED: came} if isinstance(came, str) else came
        record = json.dumps({**cells, FILE_INDEX: at[0], ROW_NUMBER: at[1], FAULT: fault.message})
        self._file.write(record + "\n")
        self.count, self._names = self.count + 1, self._names | dict.fromkeys(cells)

    def beside(self, relation: Relation) -> Relation:
        """The relation of the other lines, which now knows of these."""
        if not self._first:
            return relation
        if not relation.columns:
            raise self._first
        names = [*self._names, FILE_INDEX, ROW_NUMBER, FAULT]
        numbers = ", ".join(f"CAST({name} AS BIGINT) AS {name}" for name in (FILE_INDEX, ROW_NUMBER))
        sql = f"(SELECT * REPLACE ({numbers}) FROM {self._sandbox.records(self._path, names)})"
        note = f"Left out {plural(self.count, 'row')} that cannot be read. The checks are of the others."
        return replace(
            relation,
            unparsed=Unparsed(self.count, self._first, sql, tuple(self._names)),
            notes=(*relation.notes, note),
        )
