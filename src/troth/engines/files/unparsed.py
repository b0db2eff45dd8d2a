"""The lines of a table's files that do not parse. They are kept on disk, so that any number fits."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace

from troth.base.errors import Unreadable
from troth.base.text import plural
from troth.engines.files.discovery import Dataset
from troth.engines.files.sandbox import Sandbox
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import FAULT, FILE_INDEX, ROW_NUMBER, Relation, Unparsed

_WHOLE_LINE = "_troth_line"


class SetAside(AbstractContextManager["SetAside"]):
    """Collects such lines while a reader numbers the others."""

    def __init__(self, dataset: Dataset, sandbox: Sandbox) -> None:
        self.count = 0
        self._dataset, self._sandbox = dataset, sandbox
        self._path = sandbox.new_folder() / "unparsed.jsonl"
        self._file = self._path.open("w", encoding="utf-8")
        self._first: Unreadable | None = None

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def add(
        self, at: tuple[int, int], place: str, fault: Unreadable, came: str | Mapping[str, str | None]
    ) -> None:
        """`at` is the file's index and the line. `fault` is worded to follow `place`, and quotes no value."""
        self._first = self._first or Unreadable(f"{place} {fault.message}.", fault.hint)
        if self._dataset.strictness == "strict":
            raise self._first
        cells = {_WHOLE_LINE: came} if isinstance(came, str) else came
        record = json.dumps({**cells, FILE_INDEX: at[0], ROW_NUMBER: at[1], FAULT: fault.message})
        self._file.write(record + "\n")
        self.count += 1

    def beside(self, relation: Relation) -> Relation:
        """The relation of the other lines, which now knows of these."""
        if not self._first:
            return relation
        if not relation.columns:
            raise self._first
        names = [*relation.columns, _WHOLE_LINE, FILE_INDEX, ROW_NUMBER, FAULT]
        records = self._sandbox.records(self._path, names)
        first = DUCKDB.name(names[0])
        numbers = (f"CAST({name} AS BIGINT) AS {name}" for name in (FILE_INDEX, ROW_NUMBER))
        changed = ", ".join([f"COALESCE({_WHOLE_LINE}, {first}) AS {first}", *numbers])
        note = f"Left out {plural(self.count, 'row')} that cannot be read. The checks are of the others."
        return replace(
            relation,
            unparsed=Unparsed(self.count, self._first, f"(SELECT * REPLACE ({changed}) FROM {records})"),
            notes=(*relation.notes, note),
        )
