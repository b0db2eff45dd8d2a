"""When a table of files was last written: by its newest file, or by the last commit of a Delta table."""

import json
import re
from collections.abc import Collection
from contextlib import closing
from dataclasses import replace

from troth.base.errors import TrothError
from troth.engines.files.datafile import File, Object, shown
from troth.engines.files.discovery import DELTA_LOG, Dataset, Format
from troth.engines.files.opening import open_table
from troth.engines.files.sandbox import Sandbox
from troth.engines.protocol import Settings
from troth.sql.relation import Relation, Written

_COMMIT = re.compile(rf"{DELTA_LOG}[/\\]\d{{20}}\.json")


def last_write(dataset: Dataset, settings: Settings, among: Collection[int] = ()) -> Written | None:
    """The time for a table that is known to have a row. `among` has the indexes of the files with one."""
    try:
        if dataset.format is Format.DELTA:
            return _last_commit(dataset)
        files = [dataset.files[index] for index in among] or dataset.files
        *newer, oldest = sorted(files, key=_modified, reverse=True)
        newest = next((file for file in newer if among or _has_a_row(file, dataset, settings)), oldest)
        return Written(_modified(newest), "the time of its newest file")
    except OSError as error:
        raise TrothError(f"Cannot tell when {dataset.table.label} was written: {error.strerror}.") from None


def _has_a_row(file: File, dataset: Dataset, settings: Settings) -> bool:
    """A job whose source has run dry goes on writing files, with only a header."""
    with closing(Sandbox(settings)) as sandbox:
        rows, _ = open_table(replace(dataset, files=(file,), pattern="", covered=None), sandbox)
        return isinstance(rows, Relation) and bool(sandbox.fetch(f"SELECT 1 FROM {rows.sql} LIMIT 1"))


def _modified(file: File) -> float:
    return file.modified if isinstance(file, Object) else file.stat().st_mtime


def _last_commit(dataset: Dataset) -> Written | None:
    """The last that brought data, as OPTIMIZE does not. If the log has none, it was before the oldest."""
    commits = (file for file in dataset.files if _COMMIT.fullmatch(str(file).removeprefix(dataset.pattern)))
    seconds = None
    for file in sorted(commits, key=str, reverse=True):
        try:
            with file.open("rb") as lines:
                actions = [json.loads(line) for line in lines if line.strip()]
        except ValueError:
            raise TrothError(f"{shown(file)} is no commit of a Delta table.") from None
        info = {key: value for each in actions for key, value in each.get("commitInfo", {}).items()}
        stated = info.get("inCommitTimestamp") or info.get("timestamp")
        seconds = stated / 1000 if isinstance(stated, int) else _modified(file)
        has_added = any(each.get("add", {}).get("dataChange") for each in actions)
        if has_added and info.get("operation") != "DELETE":  # which adds the rest of each file
            return Written(seconds, "the Delta table's last commit")
    return None if seconds is None else Written(seconds, "the Delta log's oldest commit", proves_fresh=False)
