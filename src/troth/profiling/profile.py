"""`troth profile`: the function, and the drafts and review files that it writes."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from troth.base import changes, inputs
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.textfile import read_existing
from troth.drafting.questions import Question
from troth.drafting.review_file import REVIEW_FILE, read_review, sections_change
from troth.engines.protocol import DEFAULT_TIMEOUT, Settings, require_timeout
from troth.profiling.drafts import refuse_values_as_names
from troth.profiling.profiler import Profiled, Profiler
from troth.profiling.report import Figures, ProfileReport
from troth.profiling.scope import Request, find_scope
from troth.project.workspace import StrPath, Workspace


@inputs.recording()
def profile(
    table: StrPath | None = None,
    *,
    data: StrPath | None = None,
    server: str | None = None,
    contract: StrPath | None = None,
    schema: str | Sequence[str] = (),
    output: StrPath | None = None,
    review: StrPath | None = None,
    values: bool = False,
    overwrite: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    config_file: StrPath | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> ProfileReport:
    """Measure a table, a database, a folder or contracts. The arguments are those of `troth profile`.

    `output` is the file for a drafted contract, or the folder for many. Raises `TrothError` if nothing can
    be measured.
    """
    require_timeout(timeout)
    request = Request(
        None if table is None else os.fspath(table),
        os.fspath(data or "") or None,
        server,
        Path(contract) if contract else None,
        [schema] if isinstance(schema, str) else schema,
        Path(output) if output else None,
    )
    review_file = Path(review) if review else None
    _refuse_bad_files(request, review_file, overwrite)
    workspace = Workspace.here(config_file)
    if request.draft_file:
        inputs.spare(request.draft_file)  # before any contract is read, since --overwrite may redraft one
    replaced = read_existing(request.draft_file) if request.draft_file else None
    scope = find_scope(request, workspace, Settings(workspace.library.environment, timeout))
    profiler = Profiler(scope, server, workspace, timeout)
    tables = profiler.run(progress)

    edits = [
        Change(each.measured.target.draft, replaced, each.draft)
        for each in tables
        if each.measured.target.draft
    ]
    reviews = review_changes(tables, review_file, values)
    edits = [edit for edit in (*edits, *reviews) if edit.after != edit.before]
    changes.apply(edits)
    answered = {
        (block.owner, question.key)
        for change in reviews
        for block in read_review(change.path)
        for question in block.questions
        if block.reply and block.reply.settles
    }
    return ProfileReport(
        tuple(edit.path for edit in edits),
        [_unanswered(each.figures, answered) for each in tables],
        [_unanswered(each.without_values, answered) for each in tables],
        scope.is_whole,
        scope.left_out | profiler.failures,
        bool(profiler.failures),
        partial(_require_names, tables),
    )


def profile_contract(path: Path, server: str | None, workspace: Workspace) -> list[Profiled]:
    """The tables of one contract, as this workspace reads it. Nothing is written."""
    settings = Settings(workspace.library.environment, DEFAULT_TIMEOUT)
    scope = find_scope(Request(server=server, contract=path), workspace, settings)
    return Profiler(scope, server, workspace, DEFAULT_TIMEOUT).run()


def review_changes(
    tables: Sequence[Profiled], file: Path | None = None, values: bool = False
) -> list[Change]:
    """The changes that put each table's questions into `file`, or else into the one beside its contract."""
    files: dict[Path, dict[str, Sequence[Question]]] = {}
    for each in tables:
        home, figures = each.measured.home, each.figures if values else each.without_values
        if path := file or (home and home.with_name(REVIEW_FILE)):
            if not values:
                _require_names([each])
            sections, title = files.setdefault(path, {}), _title(figures)
            if title in sections and home:  # two versions of a contract may have one table
                title = f"{title} in {home.name}"
            sections[title] = figures.questions
    return [sections_change(path, sections) for path, sections in files.items()]


def _require_names(tables: Sequence[Profiled]) -> None:
    for each in tables:
        refuse_values_as_names(each.measured.survey, each.measured.target.declared)


def _title(figures: Figures) -> str:
    return f"Profile of {figures.profile.place}"


def _unanswered(figures: Figures, answered: Collection[tuple[Path | str, str]]) -> Figures:
    def is_open(question: Question) -> bool:
        return (
            question.contract.resolve() if question.contract else _title(figures),
            question.key,
        ) not in answered

    return replace(figures, questions=list(filter(is_open, figures.questions)))


def _refuse_bad_files(request: Request, review: Path | None, overwrite: bool) -> None:
    draft, folder = request.draft_file, request.folder
    if folder and (folder.is_file() or (folder.suffix and not folder.is_dir())):
        raise TrothError(
            f"{folder} is not a name for a YAML file or a folder.", f"Try {folder.stem}.odcs.yaml."
        )
    if folder and overwrite:
        raise TrothError(
            "--overwrite replaces one file, and not a folder.", "Delete the contracts to draft afresh."
        )
    if draft and draft.exists() and not overwrite:
        hint = f"To profile against it, run `troth profile {draft}`. To replace it, pass --overwrite."
        raise TrothError(f"{draft} already exists.", hint)
    if review and review.suffix.lower() != ".md":
        raise TrothError(f"{review} is not a name for a Markdown file.", f"Try {REVIEW_FILE}.")
