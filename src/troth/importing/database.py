"""`troth import` of a database: one contract for each relation, from its catalog alone."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from troth.base import changes
from troth.base.errors import TrothError
from troth.base.text import one_line, plural
from troth.contract.model import Server
from troth.contract.server_types import server_keys, standard_type
from troth.contract.variables import VARIABLE
from troth.drafting.builder import Data, contract_yaml
from troth.drafting.questions import Question
from troth.drafting.relations import (
    catalog_questions,
    database_data,
    default_server_name,
    relative_path,
    server_data,
    table_data,
    undeclared_source,
    with_settings,
)
from troth.drafting.review_file import REVIEW_FILE, sections_change
from troth.drafting.schemas import chosen_entries, contract_paths
from troth.engines.addresses import setting
from troth.engines.catalog import Entry, Place, read_schemas
from troth.engines.protocol import DEFAULT_TIMEOUT, Engine, Located, Settings
from troth.engines.registry import Connections
from troth.importing.folder import against_disk, listing, output_folder
from troth.project.servers import pinned_server, server_for_data
from troth.project.workspace import StrPath, Workspace
from troth.report.base import Display, Report
from troth.sql.relation import Absent, Relation


@dataclass(frozen=True, repr=False)
class DatabaseImport(Report):
    """The report of a database's import: its files, the relations that were left out, and the questions."""

    written: tuple[Path, ...]
    unchanged: tuple[Path, ...]
    kept: tuple[Path, ...]
    """Contracts that differ from the catalog's, and were not to be overwritten."""
    left_out: dict[str, str]
    questions: tuple[Question, ...]
    review: Path

    def to_json(self) -> Any:
        files = {"written": self.written, "unchanged": self.unchanged, "kept": self.kept}
        return {
            **{key: [path.as_posix() for path in paths] for key, paths in files.items()},
            "leftOut": [{"relation": name, "reason": reason} for name, reason in self.left_out.items()],
            "questions": [{"subject": each.subject, "question": each.question} for each in self.questions],
        }

    def to_text(self, display: Display) -> str:
        style = display.style
        lines = list(listing(self.written, self.kept, style))
        for name, reason in self.left_out.items():
            lines.append(f"{style('left out', 'yellow')}  {one_line(f'{name}: {reason}')}")
        asked = plural(len(self.questions), "question")
        summary = [
            f"Wrote {plural(len(self.written), 'contract')}.",
            f"{len(self.unchanged)} already matched the catalog." if self.unchanged else "",
            f"Left {len(self.kept)} as they are; --overwrite would replace them." if self.kept else "",
            f"{style(self.review.as_posix())} has {asked}." if self.questions else "",
        ]
        return "\n\n".join(filter(None, ["\n".join(lines), " ".join(filter(None, summary))]))


def import_database(
    engine: str,
    source: StrPath,
    output: StrPath,
    *,
    port: int | None = None,
    database: str | None = None,
    schema: Sequence[str] = (),
    table: Sequence[str] = (),
    owner: str | None = None,
    overwrite: bool = False,
    config_file: StrPath | None = None,
) -> DatabaseImport:
    """Write a contract for each relation of a database, holding what its catalog establishes."""
    folder, workspace, keys = output_folder(output), Workspace.here(config_file), server_keys(engine)
    server = _server(engine, os.fspath(source), port, database)
    settings = Settings(workspace.library.environment, DEFAULT_TIMEOUT)
    schemas = schema or list(filter(None, [server.schema]))
    if not schemas and engine not in ("duckdb", "postgres"):
        raise TrothError(f"troth lists the tables of {engine} by {keys.schema}.", "Name one with --schema.")
    if engine != "postgres" and keys.port and not setting(engine, "port", server, settings):
        server = with_settings(server, {"port": str(keys.port)})  # so that what is written was tried
    if schemas:  # some engines connect to it
        server = with_settings(server, {keys.schema: schemas[0]})
    with Connections(settings) as connections:
        inventory = _take_inventory(server, schemas, table, connections.engine(server), settings)
    left_out = {str(place): reason for place, reason in inventory.left_out.items()}
    if not inventory.relations:
        name, reason = next(iter(left_out.items()))
        raise TrothError("No table could be imported.", f"{name}: {reason}")

    drafts = _draft_all(inventory, folder, default_server_name(workspace.project) or engine, owner)
    files = against_disk({draft.path: draft.text for draft in drafts}, overwrite)
    asked = {f"Catalog of {draft.place}": draft.questions for draft in drafts if draft.path not in files.kept}
    review = sections_change(folder / REVIEW_FILE, asked)
    changes.apply([*files.to_write, *([review] if review.after != review.before else [])])
    questions = tuple(question for each in asked.values() for question in each)
    return DatabaseImport(files.written, files.unchanged, files.kept, left_out, questions, review.path)


def _server(engine: str, place: str, port: int | None, database: str | None) -> Server:
    if engine == "duckdb":
        return pinned_server({"type": "duckdb", "database": place})
    if engine == "spark":
        if "://" in place:  # it may hold a token
            raise TrothError("This must be a catalog's name.", "Name a Spark Connect server in SPARK_REMOTE.")
        return pinned_server({"type": "spark", "catalog": place})
    if "://" not in place and any(character in place for character in "@= "):  # it may hold a password
        raise TrothError(f"--source must be a name, or a URL that starts with {_scheme(engine)}://.")
    outermost, within = server_keys(engine).levels[:2]
    try:
        is_url = "://" in place
        server = server_for_data(place) if is_url else pinned_server({"type": engine, outermost: place})
    except TrothError as error:
        raise TrothError(error.message.replace("--data", "--source"), error.hint) from None
    if standard_type(server.type) != engine:
        raise TrothError(f"--source is not a URL for {engine}.", f"Start it with {_scheme(engine)}://.")
    given = {"port": port, within: database}
    return with_settings(server, {key: str(value) for key, value in given.items() if value})


def _scheme(engine: str) -> str:
    return "postgresql" if engine == "postgres" else engine


@dataclass(frozen=True)
class _Inventory:
    """The relations that were asked for, as the catalog has them."""

    server: Data
    relations: dict[Place, tuple[Entry, Relation]]
    left_out: dict[Place, str]
    """The relations that cannot be imported, each with the reason."""
    everything: tuple[Place, ...]


@dataclass(frozen=True)
class _Drafted:
    """The contract that was drafted for one relation."""

    place: Place
    path: Path
    text: str
    questions: tuple[Question, ...]


def _take_inventory(
    server: Server, schemas: Sequence[str], tables: Sequence[str], engine: Engine, settings: Settings
) -> _Inventory:
    key = server_keys(server.type).schema
    with engine.snapshot([undeclared_source("_", server)]):
        where = database_data(server, engine, settings)
        catalog = read_schemas(engine, schemas, where.get("catalog"))
    chosen = chosen_entries(catalog.values(), schemas, tables)
    sources = {}
    for place in (entry.place for entry in chosen):
        source = undeclared_source(place.name, with_settings(server, {key: place.schema}))
        sources[place] = replace(source, shape_only=True)
    relations, left_out = {}, {}
    with engine.snapshot(list(sources.values())) as located:
        for entry in chosen:
            found = located[sources[entry.place]]
            if reason := entry.obstacle or _why_left_out(found, entry.place):
                left_out[entry.place] = reason
            elif isinstance(found, Relation):
                relations[entry.place] = entry, found
    return _Inventory(where, relations, left_out, tuple(catalog))


def _draft_all(
    inventory: _Inventory, folder: Path, server_name: str | None, owner: str | None
) -> list[_Drafted]:
    paths = contract_paths(inventory.everything, folder)

    def draft(entry: Entry, relation: Relation) -> _Drafted:
        place, path = entry.place, paths[entry.place]

        def file_of(parent: Place) -> str | None:
            if parent == place:
                return ""
            has_contract = parent in inventory.relations or (parent in paths and paths[parent].is_file())
            return relative_path(paths[parent], path) if has_contract else None

        contract = {
            "id": str(place),
            "servers": [server_data(inventory.server, server_name, place.schema, path)],
            "schema": [table_data(entry, relation, file_of)],
            "team": {"name": owner},
        }
        questions = tuple(replace(each, contract=path) for each in catalog_questions(entry, file_of))
        return _Drafted(place, path, contract_yaml(contract, has_data=True), questions)

    return [draft(*each) for each in inventory.relations.values()]


def _why_left_out(found: Located, place: Place) -> str | None:
    if isinstance(found, Absent):
        return f"Found {found.reason}."
    if isinstance(found, TrothError):
        return found.message
    if any(map(VARIABLE.search, [*place, *found.columns])):
        return "A name in it would be read as a variable."
    return None if found.columns else "It has no columns."
