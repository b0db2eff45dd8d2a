"""`troth catalog`: gathering each contract's entry, and bringing the site's folder up to date."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from troth.base import changes
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.findings import Span
from troth.base.text import plural
from troth.contract.variables import conceal
from troth.history.file import HistoryFile
from troth.history.records import read_records
from troth.project.contracts import Prepared, prepare
from troth.project.discovery import find_contracts, is_contract
from troth.project.workspace import StrPath, Workspace
from troth.report.base import Display, Report
from troth.site.enforcement import Enforcement
from troth.site.lineage import Neighbours
from troth.site.model import Entry
from troth.site.pages import Site
from troth.site.paths import Paths


@dataclass(frozen=True, repr=False)
class SiteReport(Report):
    """What `troth catalog` wrote."""

    index: Path
    entries: Sequence[Entry]
    removed: int
    notes: Sequence[str]

    def to_text(self, display: Display) -> str:
        style, entries = display.style, self.entries
        warnings = (*self.notes, *(problem for entry in entries for problem in entry.problems))
        lines = [f"{style('WARNING', 'bold', 'yellow')} {style(warning)}" for warning in warnings]
        enforced, checkable = sum(each.enforced for each in entries), sum(each.checkable for each in entries)
        summary = (
            f"{plural(len(entries), 'contract')}, {enforced:,} of {plural(checkable, 'promise')} enforced"
        )
        removed = f" Removed {plural(self.removed, 'old page')}." if self.removed else ""
        return "\n".join([*lines, f"Wrote {style(self.index.as_posix(), 'bold')}: {summary}.{removed}"])


def catalog(
    *paths: StrPath,
    files: str | None = None,
    output: StrPath = "catalog",
    history: StrPath | None = None,
    config_file: StrPath | None = None,
    openmetadata: bool = False,
) -> SiteReport:
    """Write the site. It runs neither dbt nor dlt, and connects to no server unless `openmetadata`."""
    workspace = Workspace.here(config_file)
    chosen = [*paths, *(_matching(files) if files is not None else ())]
    prepared = {path: prepare(path, workspace) for path in find_contracts(chosen, workspace.project)}
    compiled = [each.compiled for each in prepared.values() if each.compiled]

    file = HistoryFile.locate(history, workspace.project.root)
    records = read_records(file, prepared, workspace.project) if history or file.path.exists() else {}
    enforcement = Enforcement(workspace, prepared, chosen, openmetadata)
    neighbours = Neighbours(workspace, [each.contract for each in compiled])
    shown = Paths(workspace.project.root)

    def entry(path: Path, each: Prepared) -> Entry:
        if not each.compiled:
            return Entry(each.run.path, shown.of_file(path), None, list(_problems(each)))
        contract, recorded = each.compiled.contract, records.get(path, ())
        # A misspelt key may be a promise that is lost, so it counts as one that nothing enforces.
        promised = replace(each.compiled, gaps=(*each.run.gaps, *each.compiled.gaps))
        return Entry(
            contract.path.as_posix(),
            shown.of_file(path),
            contract,
            list(_problems(each)),
            [_located(each, found.span, found.message, found.hint) for found in each.run.findings],
            enforcement.coverage(promised, recorded),
            recorded,
            neighbours.around(contract),
        )

    entries = [entry(path, each) for path, each in prepared.items()]
    planned = _plan_changes(Path(output), Site(entries, enforcement.notes, shown).files())
    changes.apply(planned)
    removed = sum(change.after is None for change in planned)
    return SiteReport(Path(output, "index.html"), entries, removed, enforcement.notes)


def _matching(pattern: str) -> list[Path]:
    """The contracts that match --files. As in datacontract-cli, the pattern applies at any depth."""
    given = Path(pattern)
    top = Path(given.anchor)
    below = given.relative_to(top) if given.anchor else "**" / given
    try:
        found = sorted(path for path in top.glob(str(below)) if path.is_file())
    except ValueError:
        raise TrothError(f"--files does not understand `{pattern}`.", "Write it as '*.odcs.yaml'.") from None
    if not (matches := list(filter(is_contract, found))):
        raise TrothError(f"No contract in or below {Path.cwd()} matches --files {pattern}.")
    return matches


def _problems(prepared: Prepared) -> Iterator[str]:
    """What is wrong with a contract, as sentences for its page."""
    if prepared.run.error:
        yield prepared.run.error
    yield from (_located(prepared, gap.promise.span, gap.reason, gap.hint) for gap in prepared.mistakes)


def _located(prepared: Prepared, span: Span, message: str, hint: str | None) -> str:
    variables = prepared.compiled.contract.variables if prepared.compiled else {}
    return f"{span}: {conceal(message + ' ' + (hint or ''), variables).rstrip()}"


def _plan_changes(folder: Path, pages: Iterable[tuple[str, str]]) -> list[Change]:
    """The changes that bring the folder up to date. Someone else's file in the way is an error."""
    if folder.exists() and not folder.is_dir():
        raise TrothError(f"{folder} is a file, and the catalog is a folder.", "Choose another with --output.")
    left = {path.relative_to(folder).as_posix() for path in folder.glob("contracts/*.html")}
    changes = []
    for name, text in pages:
        left.discard(name)
        path, after = folder / name, text.rstrip() + _stamp(name)
        before = _own_text(path, name)
        if before is None and (path.exists() or path.is_symlink()):
            hint = "Move it away, or choose another folder with --output."
            raise TrothError(f"{path.as_posix()} was not written by troth, so nothing was written.", hint)
        if before != after:
            changes.append(Change(path, before, after))
    gone = (Change(folder / name, _own_text(folder / name, name), None) for name in sorted(left))
    return [*changes, *(change for change in gone if change.before)]


def _stamp(name: str) -> str:
    """A page's last line. It holds the file's name, so that a copy under another name is not troth's."""
    words = f"`troth catalog` wrote {name}, and will replace or remove it."
    return f"\n<!-- {words} -->\n" if name.endswith(".html") else f"\n/* {words} */\n"


def _own_text(path: Path, name: str) -> str | None:
    """The text of a file that troth wrote. None for any other."""
    try:
        text = path.read_text("utf-8", "replace")
    except OSError:
        return None
    return text if text.endswith(_stamp(name)) else None
