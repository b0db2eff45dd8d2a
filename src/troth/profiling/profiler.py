"""From the tables in scope to their figures, drafts and questions. It writes nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.checks.compiler import compile_contract
from troth.contract.model import Server
from troth.contract.reader import Library
from troth.contract.variables import VARIABLE, conceal
from troth.drafting.builder import Data
from troth.drafting.questions import Question, Rank
from troth.drafting.relations import FileOf, relative_path, undeclared_source
from troth.engines.catalog import Place
from troth.engines.protocol import Settings, Source
from troth.profiling.drafts import draft_text, place_data
from troth.profiling.measure import Profile
from troth.profiling.promised import promised_by
from troth.profiling.questions import open_questions
from troth.profiling.report import Figures
from troth.profiling.scope import Scope
from troth.profiling.survey import Survey, Surveyor
from troth.profiling.target import Declared, Target, require_readable
from troth.profiling.trial import Tried, try_proposals
from troth.project.contracts import prepare
from troth.project.workspace import Workspace
from troth.sql.relation import Absent
from troth.testing.source import DataSource, Places

_NO_FILE = Path("draft.odcs.yaml")
"""Where a table that has no contract, and is to get none, is drafted in memory."""


@dataclass(frozen=True)
class Measured:
    target: Target
    server: Server
    source: Source
    survey: Survey
    where: Data | None
    """The server for its draft, unless troth.toml or its contract has that."""

    @property
    def home(self) -> Path | None:
        """Its contract's file."""
        return self.target.draft or (self.target.declared and self.target.declared.contract.path)


@dataclass(frozen=True)
class Profiled:
    measured: Measured
    draft: str | None
    figures: Figures
    without_values: Figures


class Profiler:
    """One profile of one scope. `run` fills `failures` with the tables that could not be measured."""

    def __init__(self, scope: Scope, server: str | None, workspace: Workspace, timeout: float) -> None:
        self.scope, self.workspace = scope, workspace
        self.failures: dict[str, str] = {}
        self._settings = Settings(workspace.library.environment, timeout)
        self._surveyor = Surveyor()
        paths = dict.fromkeys(each.declared.contract.path for each in scope.targets if each.declared)
        self._prepared = {path: prepare(path, workspace) for path in paths}
        unplaced = [
            each.declared.contract.path for each in scope.targets if each.declared and not each.server
        ]
        self._access = Places(
            DataSource(server), workspace, [self._prepared[each] for each in unplaced], timeout
        ).access()

    def run(self, progress: Callable[[float, str], None] | None = None) -> list[Profiled]:
        with self._access.connections:
            measured = []
            fault = TrothError("No table can be read.", next(iter(self.scope.left_out.values()), None))
            for done, target in enumerate(self.scope.targets):
                if progress:
                    progress(done / len(self.scope.targets), target.name)
                try:
                    measured.append(self._measure(target))
                except TrothError as error:
                    fault = self._fail(target, error)
            if not measured:
                raise fault
            homes = {each.target.place: each.target.draft for each in measured if each.target.draft}
            drafts = [self._draft(each, homes) for each in measured]
            texts = {
                each.target.draft: text
                for each, text in zip(measured, drafts, strict=True)
                if each.target.draft and text
            }
            library = Library(self.workspace.library.environment).with_texts(texts)
            return [
                self._profiled(each, text, homes, library)
                for each, text in zip(measured, drafts, strict=True)
            ]

    def _fail(self, target: Target, error: TrothError) -> TrothError:
        """Note that a table is left out. Returns the error with its variables concealed."""
        variables = self.workspace.variables
        error = TrothError(conceal(error.message, variables), error.hint and conceal(error.hint, variables))
        home = f" of {target.declared.contract.path.as_posix()}" if target.declared else ""
        self.failures[f"{target.place or target.name}{home}"] = str(error)
        return error

    def _measure(self, target: Target) -> Measured:
        if target.declared:
            require_readable(target.declared.contract)
            if target.draft and not (target.server and target.server.pinned):
                hint = "Leave out --output to get its open questions, or give --data to draft it afresh."
                raise TrothError(
                    f"{target.name} already has a contract, {target.declared.contract.path}.", hint
                )
        elif target.place and target.draft and target.draft.exists():
            raise TrothError(
                f"{target.draft} is there already, and is not its contract.", "Rename that file."
            )
        server, source = self._located(target)
        engine = self._access.connections.engine(server)
        survey = self._surveyor.survey(source, server, target.declared, engine)
        is_drafted = target.draft or not target.declared
        if is_drafted and any(map(VARIABLE.search, [*survey.profile.place, *survey.relation.columns])):
            raise TrothError("A name in it cannot be written in a contract, where ${...} is a variable.")
        where = (
            place_data(target.name, server, engine, self._settings) if is_drafted and server.pinned else None
        )
        return Measured(target, server, source, survey, where)

    def _located(self, target: Target) -> tuple[Server, Source]:
        """The server to connect to, and the table on it. A contract's is where `troth test` finds it."""
        if target.server:
            return target.server, undeclared_source(target.name, target.server)
        assert target.declared
        contract, table = target.declared
        server, *others = self._access.servers_of(contract)
        if others:
            raise TrothError("A profile is of one server.", "Name it with --server NAME.")
        locator = self._access.locator_of(contract)
        if not locator or server.holds_files or target.name != table.physical_name:
            return server, undeclared_source(target.name, server)
        found = locator.locate(Source(table, server), contract)
        if isinstance(found, Source):
            return server, replace(found, table=undeclared_source(found.table.physical_name, server).table)
        raise TrothError(f"Found {found.reason}.", found.hint) if isinstance(found, Absent) else found

    def _file_of(self, measured: Measured, homes: Mapping[Place | None, Path]) -> FileOf:
        own = measured.home or _NO_FILE

        def file_of(parent: Place) -> str | None:
            if parent == measured.survey.profile.place:
                return ""
            file = homes.get(parent) or self.scope.known.file_of(parent)
            if file is None:
                return None
            return "" if file.resolve() == own.resolve() else relative_path(file, own)

        return file_of

    def _draft(self, measured: Measured, homes: Mapping[Place | None, Path]) -> str | None:
        target, path = measured.target, measured.home or _NO_FILE
        if target.declared and not target.draft:
            return None
        file_of = self._file_of(measured, homes)
        return draft_text(measured.survey, target, measured.where, path, file_of, self.workspace.project)

    def _profiled(
        self, measured: Measured, draft: str | None, homes: Mapping[Place | None, Path], library: Library
    ) -> Profiled:
        survey, path, declared = measured.survey, measured.home or _NO_FILE, measured.target.declared
        if draft is None:
            assert declared
            compiled, table = self._prepared[path].compiled, declared.table
            assert compiled
        else:
            library = library.with_texts({path: draft})
            compiled = compile_contract(library.load(path), library)
            table = compiled.contract.tables[0]
        promised = promised_by(compiled, table, survey.relation, survey.flavor)
        file_of = self._file_of(measured, homes)

        def questions(profile: Profile) -> list[Question]:
            found = open_questions(profile, survey.entry, promised, file_of)
            return [replace(each, contract=measured.home) for each in found]

        asked, tried = questions(survey.profile), Tried()
        if not survey.relation.hidden:  # or no promise on its rows could be judged
            access = replace(self._access, servers_of=lambda _: [measured.server])
            if measured.target.server:
                access = replace(access, locator_of=lambda _: None)
            tried = try_proposals(asked, compiled, measured.source, access, library, self.workspace)
        profile = self._annotated(survey.profile, None if draft else declared, tried)
        bare = profile.without_values()
        figures = Figures(profile, _holding(asked, tried)), Figures(bare, _holding(questions(bare), tried))
        return Profiled(measured, draft, *figures)

    def _annotated(self, profile: Profile, against: Declared | None, tried: Tried) -> Profile:
        """The profile with variables concealed, and a note on the contract that it was held against."""
        variables = self.workspace.variables
        notes = [conceal(note, variables) for note in (*profile.notes, tried.note) if note]
        if against and not self.scope.is_whole:
            notes.append(
                f"Compared with {against.contract.path.as_posix()}. Only `troth test` gives a verdict."
            )
        place = profile.place._replace(schema=conceal(profile.place.schema, variables))
        return replace(profile, place=place, notes=tuple(notes), queries=profile.queries + tried.queries)


def _holding(questions: Sequence[Question], tried: Tried) -> list[Question]:
    """The questions less those whose proposal fails. That a key or a constraint fails is worth knowing."""
    said = "The data breaks it today, so it can be promised only once that is mended."
    return [
        replace(each, evidence=f"{each.evidence} {said}", settle_yaml="")
        if each.key in tried.broken
        else each
        for each in questions
        if each.key not in tried.broken or each.rank <= Rank.KEY
    ]
