"""`troth import dbt`: a contract for each relation of a dbt project, with a server from its profile."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from troth.base import changes
from troth.base.errors import TrothError
from troth.base.text import one_line, plural
from troth.contract.server_types import DATABASE_KEYS, ENGINES
from troth.dbt.jinja import rendered, with_env_vars
from troth.dbt.layout import Entry
from troth.dbt.profile import Target, read_profile
from troth.dbt.sync import markers
from troth.dbt.sync.spelling import reference
from troth.dbt.targets.external import file_readers
from troth.drafting.builder import contract_yaml, custom_properties, stable_id
from troth.drafting.questions import REVIEW_FILE, Question, review_change
from troth.importing.dbt.draft import ColumnReader, DraftContract, DraftTable
from troth.importing.dbt.project import Artifacts, Relation, collect_tests, read_project
from troth.importing.folder import against_disk, listing, output_folder
from troth.project.workspace import StrPath
from troth.report.base import Display, Report

_SHOWN = 5


@dataclass(frozen=True, repr=False)
class ImportReport(Report):
    """What `import_dbt` wrote, and what it left alone."""

    written: tuple[Path, ...]
    unchanged: tuple[Path, ...]
    kept: tuple[Path, ...]
    """Contracts that differ from what would be written, and were not to be overwritten."""
    notes: tuple[str, ...]
    review: Path | None
    """The review file, if anything is in doubt."""

    def to_text(self, display: Display) -> str:
        style = display.style
        files = listing(self.written, self.kept, style)
        summary = [
            f"Wrote {plural(len(self.written), 'contract')}.",
            f"{len(self.unchanged)} already matched the project." if self.unchanged else "",
            f"Kept {len(self.kept)} as found; --overwrite would replace them." if self.kept else "",
            f"{style(self.review.as_posix())} has what is in doubt." if self.review else "",
            "Next, run `troth dbt sync`." if self.written else "",
        ]
        notes = [f"{style('NOTE', 'dim')} {one_line(note)}" for note in self.notes]
        return "\n\n".join(
            filter(None, ["\n".join(files), "\n".join(notes), " ".join(filter(None, summary))])
        )


def import_dbt(source: StrPath, output: StrPath, *, overwrite: bool = False) -> ImportReport:
    """Write a contract for each model, seed, snapshot and source into the folder `output`.

    `source` is a dbt project or its manifest.json. It needs neither dbt nor a warehouse.
    """
    folder = output_folder(output)
    try:
        imported = _import_project(project := read_project(Path(source)), folder)
    except (AttributeError, KeyError, TypeError) as error:
        hint = "Run `dbt docs generate` in the project."
        raise TrothError(f"The manifest or catalog of {source} is not as dbt writes it.", hint) from error
    if not imported.contracts:
        raise TrothError(
            f"The dbt project {project.name} has no relation to import.", " ".join(imported.notes[1:])
        )

    files = against_disk(imported.contracts, overwrite)
    review = review_change(
        folder / REVIEW_FILE, f"Import of the dbt project {project.name}", imported.questions
    )
    changes.apply([*files.to_write, *([review] if review.after != review.before else [])])
    return ImportReport(
        written=files.written,
        unchanged=files.unchanged,
        kept=files.kept,
        notes=tuple(imported.notes),
        review=review.path if imported.questions else None,
    )


@dataclass(frozen=True)
class _Imported:
    """The contracts' texts by their paths, with the questions and notes that go with them."""

    contracts: dict[Path, str]
    questions: list[Question]
    notes: list[str]


def _import_project(project: Artifacts, folder: Path) -> _Imported:
    relations, notes = _choose(project)
    found, target = collect_tests(project, relations), _read_target(project)
    on_files = file_readers(project.manifest)  # a server would not say from which folder their paths start
    places = {
        id: _server(project, target, each, folder) if target and id not in on_files else None
        for id, each in relations.items()
    }
    questions: dict[str, list[Question]] = {id: [] for id in relations}
    tables = {}
    for (id, relation), file in zip(relations.items(), _file_names(relations), strict=True):
        tested = [test.column for test in found.generic.get(id, ()) if test.column]
        tested += filter(None, [relation.resource.entry.get("loaded_at_field")])
        columns = ColumnReader(project, relation, bool(places[id])).read(tested, questions[id])
        is_built = project.catalog is None or relation.built is not None
        tables[id] = DraftTable(file, relation.node.name, columns, project.adapter, is_built)

    parents = {reference(relations[id].node): table for id, table in tables.items()}
    drafts = [
        DraftContract(project, relations[id], table, parents, questions[id], bool(places[id]))
        for id, table in tables.items()
    ]
    for draft in drafts:
        id = draft.relation.resource.id
        draft.declare(found.generic.get(id, ()), found.singular.get(id, ()))
    sources = {
        name.casefold() for each in project.relations.values() if each.node.source for name in _names(each)
    }
    contracts = {
        folder / each.table.file: _text(each, places[each.relation.resource.id], sources) for each in drafts
    }

    native, custom = sum(each.native for each in drafts), sum(each.custom for each in drafts)
    notes.insert(0, f"Of dbt's tests, {native} became promises and {custom} became rules with `engine: dbt`.")
    if project.catalog is None:
        notes.append("There is no catalog.json, so most types are missing. `dbt docs generate` writes it.")
    notes += _note(
        "Not built, so drafts", [relations[id].label for id, t in tables.items() if not t.is_built]
    )
    serverless = [relations[id].label for id, place in places.items() if not place and id not in on_files]
    notes += _note("With no server, as no dbt profile gives one", serverless)
    readers = [each.label for id, each in relations.items() if id in on_files]
    notes += _note("With no server, so that their files are read as dbt's target reads them", readers)
    notes += _note("Tests that stay dbt's alone", found.left)
    notes += _note("Tests in the manifest and not in the files, so run `dbt docs generate`", found.gone)
    return _Imported(contracts, [question for asked in questions.values() for question in asked], notes)


def _choose(project: Artifacts) -> tuple[dict[str, Relation], list[str]]:
    chosen: dict[str, Relation] = {}
    others: dict[str, list[str]] = {}
    taken: set[str] = set()
    # A source may be another name for what dbt builds, and a relation has one contract.
    for id, relation in sorted(project.relations.items(), key=lambda item: bool(item[1].node.source)):
        place = ".".join(relation.resource.place).casefold()
        repeated = "Left out, as another name for a relation that has a contract" if place in taken else None
        if reason := _why_not(relation, project) or repeated:
            others.setdefault(reason, []).append(relation.label)
        else:
            chosen[id] = relation
            taken.add(place)
    return chosen, [note for reason, labels in others.items() for note in _note(reason, labels)]


def _why_not(relation: Relation, project: Artifacts) -> str | None:
    if not project.manifest.owns(relation.resource):
        return "Left out, as sync cannot write into a package"
    if relation.resource.ephemeral:
        return "Left out, as an ephemeral model is no relation"
    if markers.read(relation.entries[-1]).get("contract_id") not in (None, _id(relation)):
        return "Left out, as another contract is synced there"
    return None


def _id(relation: Relation) -> str:
    """A contract's id: dbt's own, which tells a source from a model of its name. Versions share it."""
    id, version = relation.resource.id, relation.node.version
    return id.removesuffix(f".v{version}") if version else id


def _names(relation: Relation) -> tuple[str, str]:
    return relation.node.name, relation.resource.identifier


def _file_names(relations: dict[str, Relation]) -> Iterator[str]:
    """A file name for each relation, distinct also where a file system ignores letter case."""
    taken: set[str] = set()
    for node in (relation.node for relation in relations.values()):
        stem = ".".join(map(stable_id, filter(None, (node.source, node.name))))
        stem += f"-v{stable_id(node.version)}" if node.version else ""
        while stem.casefold() in taken:
            stem += "_"
        taken.add(stem.casefold())
        yield f"{stem}.odcs.yaml"


def _text(draft: DraftContract, server: Entry | None, sources: set[str]) -> str:
    relation, node = draft.relation, draft.relation.node
    is_numbered = (node.version or "").isdigit()
    has_namesake = not node.source and any(name.casefold() in sources for name in _names(relation))
    members = [
        {
            "username": owner.contact or owner.name,
            "name": owner.name if owner.contact else None,
            "role": "owner",
        }
        for owner in relation.resource.owners
    ]
    head = {
        "id": _id(relation),
        "name": relation.label,
        "version": f"{int(node.version or 1) if is_numbered else 1}.0.0",
        "status": "active" if draft.table.is_built else "draft",
        "servers": [server] if server else None,
    }
    body = draft.data(names_its_node=has_namesake or bool(node.version and not is_numbered))
    return contract_yaml(head | body | {"team": {"members": members}})


def _note(what: str, names: Sequence[str]) -> list[str]:
    more = f" and {plural(len(names) - _SHOWN, 'other')}" if len(names) > _SHOWN else ""
    return [f"{what}: {', '.join(names[:_SHOWN])}{more}."] if names else []


def _read_target(project: Artifacts) -> Target | None:
    """The target that dbt would choose, if it is of the manifest's adapter, else the only one that is."""
    if not project.layout:
        return None
    try:
        profile = read_profile(project.layout.project)
    except TrothError:
        return None
    fitting = [target for target in profile.targets.values() if target.adapter == project.adapter]
    chosen = [target for target in fitting if target.name == profile.default] or fitting
    return chosen[0] if len(chosen) == 1 else None


def _server(project: Artifacts, target: Target, relation: Relation, folder: Path) -> Entry | None:
    """A relation's server, or None if the profile does not tell. A relative path starts at `folder`."""
    settings, database, schema = dict(target.written), relation.resource.database, relation.resource.schema
    head: Entry = {"server": target.name, "type": project.adapter}
    if project.adapter == "duckdb" and project.layout:
        file = _duckdb_file(settings, database)
        if file and not Path(file).is_absolute():
            absolute = (project.layout.project.folder / file).resolve()
            file = Path(os.path.relpath(absolute, folder.resolve())).as_posix()
        return head | {"database": file, "schema": schema} if file else None
    if not (keys := DATABASE_KEYS.get(project.adapter)):
        return None
    if keys.address:
        if not (address := _with_variables(settings.get(keys.address))):
            return None
        head[keys.address] = address
    port = target.get("port") or ""
    place: Entry = {"port": int(port) if port.isdigit() else keys.port} if keys.port else {}
    if keys.database:
        place[keys.database] = database or None
    return head | place | {keys.schema: schema} | _beyond_the_standard(project.adapter, settings)


def _beyond_the_standard(adapter: str, settings: Entry) -> Entry:
    """The custom property for a connection setting that the standard has no key for."""
    if not (setting := ENGINES[adapter].dbt_setting):
        return {}
    theirs, ours, usual = setting
    value = _with_variables(settings.get(theirs))
    return custom_properties({ours: value}) if value != usual else {}


def _duckdb_file(settings: Entry, database: object) -> str | None:
    """The DuckDB file that holds a database. None for a URL or a hosted one, which may hold a token."""
    path = rendered(settings.get("path"))
    for attached in (each for each in settings.get("attach") or [] if isinstance(each, dict)):
        other = rendered(attached.get("path"))
        if other and database == (attached.get("alias") or Path(other).stem):
            path = other
    return None if not path or re.search(r"^\w{2,}:|^:|[?=]", path) else Path(path).expanduser().as_posix()


def _with_variables(value: object) -> str | None:
    """A profile's setting, with each `env_var()` as a contract's variable."""

    def variable(name: str, default: str | None) -> str:
        return f"${{{name}:-{default}}}" if default else f"${{{name}}}"

    return with_env_vars(str(value or ""), variable)
