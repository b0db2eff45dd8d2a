"""`troth import`, for the formats that give one contract."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from troth.base import changes, inputs
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.base.text import one_line
from troth.base.textfile import read_existing
from troth.contract.reader import Library
from troth.contract.variables import VARIABLE, conceal
from troth.drafting.builder import API_VERSION, contract_yaml
from troth.drafting.relations import default_server_name, table_name_for
from troth.engines.protocol import DEFAULT_TIMEOUT, Settings
from troth.engines.registry import flavor_for
from troth.importing.draft import Draft, name_of
from troth.linting.linter import errors_in
from troth.project.contracts import prepare
from troth.project.workspace import StrPath, Workspace
from troth.report.base import Display, Report

_DATA_FORMATS = ("csv", "parquet", "json")
FORMATS = ("sql", *_DATA_FORMATS, "jsonschema", "avro", "odcs")


@dataclass(frozen=True, repr=False)
class DraftReport(Report):
    """A drafted contract, and what its source says that it does not."""

    text: str
    """The contract."""
    left_out: tuple[tuple[str, str], ...]
    """The things that the contract does not say, each after its place in the source."""
    notes: tuple[str, ...]
    written: Path | None

    def to_text(self, display: Display) -> str:
        style = display.style
        lines = [
            *(f"{style('LEFT OUT', 'yellow')} {one_line(where)}: {what}" for where, what in self.left_out),
            *(f"{style('NOTE', 'dim')} {one_line(note)}" for note in self.notes),
        ]
        wrote = f"Wrote {style(self.written.as_posix())}." if self.written else ""
        return "\n\n".join(filter(None, ["\n".join(lines), wrote]))


@inputs.recording()
def import_contract(
    format: str,
    source: StrPath,
    output: StrPath | None = None,
    *,
    dialect: str | None = None,
    id: str | None = None,
    owner: str | None = None,
    overwrite: bool = False,
) -> DraftReport:
    """Draft one contract from a file in another format. The arguments are those of `troth import`.

    Without `output` nothing is written, except that `odcs` upgrades `source` in place.
    """
    if format not in FORMATS:
        hint = did_you_mean(format, FORMATS) or f"It reads {', '.join(FORMATS)}."
        raise TrothError(f"troth imports no file of a format called `{format}`.", hint)
    workspace, path, file = Workspace.here(), Path(source), Path(output) if output else None
    keeps_format = file and format == "odcs" and file.suffix == path.suffix  # JSON is upgraded as JSON
    if file and file.suffix.lower() not in (".yaml", ".yml") and not keeps_format:
        raise TrothError(f"{file} is not a name for a YAML file.", f"Try {name_of(file)}.odcs.yaml.")
    file = file or (path if format == "odcs" else None)
    inputs.add(path)
    if file and (format != "odcs" or file.resolve() != path.resolve()):
        inputs.spare(file)
    before = read_existing(file) if file else None
    if file and format == "odcs":
        draft = Draft()
        text = _upgraded(path, workspace, draft)
        overwrite = overwrite or file.resolve() == path.resolve()
    else:
        home = file or Path("draft.odcs.yaml")
        draft = _read(format, os.fspath(source), dialect and dialect.lower(), home, workspace)
        text = _contract_text(draft, id or table_name_for(os.fspath(source)), owner, home)
    if file and before == text and (format == "odcs" or not overwrite):
        draft.notes.append(f"{file.as_posix()} is already as it would be written.")
    elif file and before is not None and not overwrite:
        raise TrothError(f"{file} already exists.", "To replace it, pass --overwrite.")
    elif file:
        changes.apply([Change(file, before, text)])
        return DraftReport(text, tuple(draft.left_out), tuple(draft.notes), file)
    return DraftReport(text, tuple(draft.left_out), tuple(draft.notes), None)


def _read(format: str, source: str, dialect: str | None, contract: Path, workspace: Workspace) -> Draft:
    if format in _DATA_FORMATS:
        from troth.importing import files

        settings = Settings(workspace.library.environment, DEFAULT_TIMEOUT)
        server = default_server_name(workspace.project)
        return files.read(format, source, table_name_for(source), settings, contract, server)
    if format == "sql":
        from troth.importing.sql import script

        return script.read(Path(source), dialect, flavor_for(dialect or ""))
    draft: Draft = import_module(f"troth.importing.{format}").read(Path(source))
    return draft


def _contract_text(draft: Draft, id: str, owner: str | None, path: Path) -> str:
    for name in _names(draft.tables):
        if not name or VARIABLE.search(name):
            raise TrothError(
                f"A contract cannot have the name `{one_line(name)}`.", "Rename it in the source."
            )
    contract = {"id": id, "servers": draft.servers, "schema": draft.tables, "team": {"name": owner}}
    text = contract_yaml(contract, has_data=bool(draft.servers))
    if errors := errors_in(path, text, Library({})):
        message = f"The source gives no valid contract. {errors[0].message}"
        raise TrothError(message, "Mend that in the source.")
    return text


def _names(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        if isinstance(data.get("name"), str):
            yield data["name"]
        data = list(data.values())
    if isinstance(data, list):
        for inner in data:
            yield from _names(inner)


def _upgraded(path: Path, workspace: Workspace, draft: Draft) -> str:
    from troth.importing.odcs import upgrade

    contract, library = workspace.library.load(path), workspace.library
    before, compiled = read_existing(path) or "", prepare(path, workspace).compiled
    if contract.api_version == API_VERSION or not compiled:
        return before
    if contract.faults:  # such as a key given twice, of which editing would keep one
        fault = contract.faults[0]
        raise TrothError(f"{fault.span}: {fault.message}", fault.hint)
    after = upgrade(before, contract.path, library, draft)
    faults = [
        conceal(f"{each.span}: {each.message}", contract.variables)
        for each in errors_in(path, after, library)
    ]
    if faults and not errors_in(path, before, library):
        raise TrothError(f"{path} is left as it is, since it would not be valid in 3.2. {faults[0]}")
    draft.notes += [f"It had faults before, and lint still finds this: {fault}" for fault in faults]
    return after
