"""`troth import dbt`: a contract for each relation of a dbt project, with a server from its profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from troth.base import changes
from troth.base.errors import TrothError
from troth.base.text import one_line, plural
from troth.dbt.targets.external import file_readers
from troth.drafting.review_file import REVIEW_FILE, review_change
from troth.importing.dbt.contracts import NewContracts, left_out
from troth.importing.dbt.project import Artifacts, collect_tests, read_project
from troth.importing.dbt.servers import servers_of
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
            f"Left {len(self.kept)} as they are; --overwrite would replace them." if self.kept else "",
            f"{style(self.review.as_posix())} has questions for you." if self.review else "",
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
        imported = _drafted(project := read_project(Path(source)), folder)
        contracts, notes = imported.texts(), _notes(imported)
    except (AttributeError, KeyError, TypeError) as error:
        hint = "Run `dbt docs generate` in the project."
        raise TrothError(f"The manifest or catalog of {source} is not as dbt writes it.", hint) from error
    if not contracts:
        raise TrothError(f"The dbt project {project.name} has no table to import.", " ".join(notes[1:]))

    files = against_disk(contracts, overwrite)
    review = review_change(
        folder / REVIEW_FILE, f"Import of the dbt project {project.name}", imported.questions
    )
    changes.apply([*files.to_write, *([review] if review.after != review.before else [])])
    return ImportReport(
        written=files.written,
        unchanged=files.unchanged,
        kept=files.kept,
        notes=tuple(notes),
        review=review.path if imported.questions else None,
    )


def _drafted(project: Artifacts, folder: Path) -> NewContracts:
    unfit = left_out(project)
    relations = {id: each for id, each in project.relations.items() if id not in unfit}
    new = NewContracts(
        project, relations, collect_tests(project, relations), folder, servers_of(project, relations, folder)
    )
    new.declare(new.tables.get)
    return new


def _notes(new: NewContracts) -> list[str]:
    project, drafts = new.project, new.drafts.values()
    native, custom = sum(each.native for each in drafts), sum(each.custom for each in drafts)
    notes = [f"Of dbt's tests, {native} became promises and {custom} became rules with `engine: dbt`."]
    unfit = left_out(project)
    generate = project.layout.project.command("docs generate") if project.layout else "`dbt docs generate`"
    for reason in dict.fromkeys(unfit.values()):
        notes += _note(reason, [project.relations[id].label for id in unfit if unfit[id] == reason])
    if project.catalog is None:
        notes.append(f"There is no catalog.json, so most types are missing. Run {generate}.")
    notes += _note(
        "Not built, so drafts", [each.relation.label for each in drafts if not each.table.is_built]
    )
    on_files = file_readers(project.manifest)
    serverless = {id: each.label for id, each in new.relations.items() if not new.servers[id]}
    others = [label for id, label in serverless.items() if id not in on_files]
    notes += _note("With no server, as no dbt profile gives one", others)
    readers = [label for id, label in serverless.items() if id in on_files]
    notes += _note("With no server, so that their files are read as dbt's target reads them", readers)
    notes += _note("Tests that stay dbt's alone", new.tests.left)
    notes += _note(f"Tests in the manifest and not in the files, so run {generate}", new.tests.gone)
    return notes


def _note(what: str, names: Sequence[str]) -> list[str]:
    more = f" and {plural(len(names) - _SHOWN, 'other')}" if len(names) > _SHOWN else ""
    return [f"{what}: {', '.join(names[:_SHOWN])}{more}."] if names else []
