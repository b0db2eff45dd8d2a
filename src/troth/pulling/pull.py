"""`troth dbt pull`: the function. It observes dbt, merges, plans a sync, and only then writes."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from troth.base import changes, inputs
from troth.base.changes import Change
from troth.base.errors import Mistake, TrothError
from troth.base.findings import Finding
from troth.base.text import first_few, plural
from troth.base.textfile import decode
from troth.checks.compiler import compile_contract
from troth.contract.reader import Library
from troth.contract.variables import Deferred
from troth.dbt.finding import require_dbt_project
from troth.dbt.layout import Layout
from troth.dbt.lock import FILE as LOCK
from troth.dbt.manifest import Resource
from troth.dbt.project import DbtProject
from troth.dbt.sync import markers
from troth.dbt.sync.resolve import Resolver
from troth.dbt.sync.scope import DbtScope, project_contracts, project_lock
from troth.dbt.sync.sync import report_of
from troth.diff.model import Revision
from troth.drafting.review_file import REVIEW_FILE, review_change
from troth.importing.dbt.contracts import NewContracts, left_out
from troth.importing.dbt.project import Relation, collect_tests
from troth.importing.dbt.servers import servers_of
from troth.project.exemptions import Exemptions
from troth.project.git import Commit
from troth.project.settings import FILE, load_project
from troth.project.workspace import StrPath, Workspace
from troth.pulling.document import Document
from troth.pulling.merging import Merge, nodes_of
from troth.pulling.observing import Observed, Observer
from troth.pulling.report import PullReport
from troth.pulling.settings import CONTRACTS, exempting, first_settings
from troth.pulling.successors import Successor, successors
from troth.pulling.versions import raise_version


@inputs.recording()
def dbt_pull(
    *,
    select: str | None = None,
    owner: str | None = None,
    target: str | None = None,
    project_dir: StrPath | None = None,
    profiles_dir: StrPath | None = None,
    dry_run: bool = False,
    config_file: StrPath | None = None,
) -> PullReport:
    """Bring what dbt knows into the contracts, and sync. A project with none also gets its settings.

    Raises `TrothError`, having written nothing, if dbt fails or a contract cannot take a change.
    """
    workspace = Workspace.here(config_file)
    pull = _Pull(
        workspace, require_dbt_project(project_dir, workspace.project), (owner or "").strip() or None
    )
    profiles = Path(profiles_dir) if profiles_dir else None
    observer = Observer(
        pull.layout,
        workspace.library.environment,
        workspace.project.dbt_adapters,
        target,
        profiles,
        may_build=not (dry_run or target),
    )
    report = pull.report(observer.observe(select, pull.is_wanted), dry_run)
    if not dry_run:
        changes.apply(report.changes)
    return report


@dataclass
class _Pull:
    """One pull in one project."""

    workspace: Workspace
    folder: Path
    owner: str | None

    def __post_init__(self) -> None:
        plain = self.workspace.library
        self.library = plain.with_environment(Deferred(plain.environment, only_unset=True))
        self.documents = list(map(self._document, self._contract_files()))
        self.layout = Layout(DbtProject(self.folder))
        self.layout.lock = project_lock(self.workspace.project, self._root)
        self.resolver = Resolver(self.layout, self._remembered.get("model-resolution") == "physicalName")
        self.nodes = nodes_of(self.documents, self.resolver)
        if self.documents and not self._remembered and not self.workspace.project.dbt_has_lock:
            self._start_lock()

    def is_wanted(self, resource: Resource) -> bool:
        """Whether a node has a contract, or needs one."""
        return resource.id in self._contracted or not self._exemptions.covers(self.folder / resource.path)

    def report(self, observed: Observed, is_dry: bool) -> PullReport:
        """All that is to be written, with its account."""
        merge = Merge(self.documents, self.nodes, observed, self.resolver, self.library)
        missing, others = self._missing(observed, merge)
        added = tuple(each.label for each in missing.values())
        if renamed := successors(merge.gone(), list(missing.values()), self.layout):
            merge = self._with_successors(renamed, observed)
            missing = {id: each for id, each in missing.items() if id not in merge.pairs}
        settings = self._settings(observed, missing, others)
        new = self._new_contracts(observed, merge, missing)
        merge.run(new.tests, new)
        self._give_owners()
        revisions = tuple(self._revisions(merge))

        texts = merge.texts() | new.texts(self.owner)
        scope = self._scope(self.library.with_texts(texts), texts)
        _refuse_mistakes(scope, texts)
        plan = scope.plan(scope.options(), layout=self.layout, held=merge.untouched())
        before = {
            each.path: each.original for each in self.documents if each.path in texts and not each.is_new
        }
        contracts = (Change(path, before.get(path), text) for path, text in texts.items())
        # Two branches that each add a model would both add to its end, and so conflict.
        review = self._review(new) if observed.selected is not None or not self.documents else []
        of_sync = (*map(str, plan.replaced), *(plan.notes if plan.changes else ()))
        return PullReport(
            revisions=revisions,
            added=added,
            conflicts=tuple(conflict for each in self.documents for conflict in each.conflicts),
            changes=(*settings, *contracts, *review, *plan.changes),
            notes=(*self._notes(observed, merge, new, review), *of_sync),
            _sync=report_of(plan, scope, "dry run" if is_dry else "write"),
        )

    def _with_successors(self, renamed: Sequence[Successor], observed: Observed) -> Merge:
        """The merge, in which each renamed model has a copy of its old contract."""
        self.library = self.library.with_texts({each.path: each.text() for each in renamed})
        notes = []
        for each in renamed:
            document = Document(self.library.load(each.path), self.library, is_new=True)
            self.documents.append(document)
            self.nodes[document.contract.tables[0]] = each.relation.node
            each.give_lines(self.layout)
            old = each.predecessor.contract.tables[0].name
            notes.append(
                f"{each.relation.label} has the columns of {old}, so its contract is a copy of that one."
            )
        return Merge(self.documents, self.nodes, observed, self.resolver, self.library, notes)

    def _new_contracts(self, observed: Observed, merge: Merge, missing: dict[str, Relation]) -> NewContracts:
        """The drafts for what is missing. Each gets a server only if nothing else tells the engine."""
        project, folder, stated = observed.project, self._folder_for_new(), self.workspace.project
        tests = collect_tests(project, {id: pair.relation for id, pair in merge.pairs.items()} | missing)
        servers = {} if stated.dbt_adapters else servers_of(project, missing, folder)
        taken = [path.name for path in folder.glob("*")]
        return NewContracts(project, missing, tests, folder, servers, stated.dbt_has_lock, taken)

    def _scope(self, library: Library, more: Iterable[Path] = ()) -> DbtScope:
        """The scope for a sync of all contracts as a library has them, on this pull's lock."""
        library = library.with_environment(self.workspace.library.environment)
        files = dict.fromkeys([*(each.path for each in self.documents), *more])
        scope = DbtScope((), self.folder, replace(self.workspace, library=library), files)
        scope.lock = self.layout.lock
        return scope

    def _contract_files(self) -> list[Path]:
        """The project's contracts. Before the first pull, their folder need not be there."""
        project = self.workspace.project
        is_used = any("*" in str(path) or path.exists() for path in (project.root / LOCK, *project.contracts))
        return [] if project.contracts and not is_used else project_contracts(project, self.folder)

    def _document(self, path: Path) -> Document:
        """A contract to merge into. One that cannot be read stops the pull, which would write it anew."""
        try:
            contract = self.library.load(path)
        except Mistake as mistake:
            raise _refusal(mistake.finding) from None
        if contract.faults:
            raise _refusal(contract.faults[0])
        return Document(contract, self.library)

    @cached_property
    def _root(self) -> Path:
        """The folder of the lock, and of troth.toml if there is one or is to be one."""
        project = self.workspace.project
        is_above = not self.documents and not Path.cwd().is_relative_to(self.folder.resolve())
        return project.root if project.file or is_above else self.folder

    @property
    def _remembered(self) -> Mapping[str, object]:
        return self.layout.lock.options(self.layout.project.name)

    @cached_property
    def _contracted(self) -> set[str]:
        return {node.unique_id(self.layout.project.name) for node in self.nodes.values()}

    @cached_property
    def _exemptions(self) -> Exemptions:
        return Exemptions(self.workspace.project)

    def _start_lock(self) -> None:
        """Give a project in the inline layout the lock that a sync of its committed contracts would have."""
        name, library = self.layout.project.name, self.library
        self.layout.lock.set_options(name, {"markers": "inline"})
        with suppress(TrothError):
            committed = Commit.named("HEAD").read(each.path for each in self.documents)
            library = library.with_texts({path: decode(data, path) for path, data in committed.items()})
        scope = self._scope(library)
        synced = {n.unique_id(name) for n, each in self.layout.described.items() if markers.read(each.entry)}
        subjects = scope.plan(scope.options()).lock.subjects
        self.layout.lock.subjects |= {
            id: lines for id, lines in subjects.items() if id in synced or id.rpartition(".v")[0] in synced
        }

    def _missing(self, observed: Observed, merge: Merge) -> tuple[dict[str, Relation], list[Relation]]:
        """The relations that are to get a contract, and those that have none and were not selected."""
        unfit = left_out(observed.project)
        lacking = {
            id: r for id, r in observed.project.relations.items() if id not in merge.pairs and id not in unfit
        }
        if observed.selected is None:
            missing = {id: each for id, each in lacking.items() if self.is_wanted(each.resource)}
        else:
            missing = {id: each for id, each in lacking.items() if id in observed.selected}
        if not (missing or self.documents):
            hint = "Choose some with --select." if lacking else "Write a model first."
            raise TrothError(f"There is nothing to write a contract for in {self.layout.project.name}.", hint)
        return missing, [each for id, each in lacking.items() if id not in missing]

    def _settings(
        self, observed: Observed, missing: Mapping[str, Relation], others: Sequence[Relation]
    ) -> list[Change]:
        """The change to troth.toml, if this is the first pull. The workspace then has its settings."""
        if self.documents:
            return []
        chosen, rest = (
            [self.folder / each.resource.path for each in side] for side in (missing.values(), others)
        )
        exempt = exempting(rest, chosen, self._root) if observed.selected is not None else []
        has_owners = bool(self.owner) or all(each.resource.owners for each in missing.values())
        change = first_settings(self._root / FILE, self.folder, observed.project.adapter, exempt, has_owners)
        project = load_project(change.path, self.workspace.library.environment, change.after)
        self.workspace = replace(self.workspace, project=project)
        if not project.dbt_has_lock:
            self.layout.lock.set_options(self.layout.project.name, {"markers": "inline"})
        return [change] if change.after != change.before else []

    def _folder_for_new(self) -> Path:
        """The folder that most contracts are in, else the first that troth.toml names."""
        folders = Counter(each.path.parent for each in self.documents)
        named = (
            path for path in self.workspace.project.contracts if not path.suffix and "*" not in str(path)
        )
        return Path(
            os.path.normpath(folders.most_common(1)[0][0] if folders else next(named, self._root / CONTRACTS))
        )

    def _give_owners(self) -> None:
        for each in self.documents if self.owner else ():
            if not (each.contract.owners or each.contract.is_retired):
                each.name_owner(str(self.owner))

    def _revisions(self, merge: Merge) -> Iterator[Revision]:
        library, flavor = self.library.with_texts(merge.texts()), merge.observed.project.flavor
        majors = defaultdict(set)
        for each in self.documents:
            majors[each.contract.id].add(each.contract.major)
        for document in (each for each in self.documents if each.is_edited and not each.is_new):
            now = compile_contract(library.load(document.path), library)
            revision = raise_version(document, now, flavor, majors[document.contract.id])
            if revision.least_version:
                merge.notes.append(
                    f"{revision.path} keeps its version, as another contract has the next major one. "
                    "Make the change in a new version of the model."
                )
            yield revision

    def _review(self, new: NewContracts) -> list[Change]:
        if not new.questions:
            return []
        names = first_few([each.label for each in new.relations.values()], 3)
        title = (
            f"Selected later: {names}" if self.documents else f"Import of the dbt project {new.project.name}"
        )
        change = review_change(new.folder / REVIEW_FILE, title, new.questions)
        return [change] if change.after != change.before else []

    def _notes(
        self, observed: Observed, merge: Merge, new: NewContracts, review: list[Change]
    ) -> Iterator[str]:
        pulled = {pair.id: pair.relation for pair in merge.merged} | dict(new.relations)

        def among(ids: Collection[str]) -> str:
            return first_few([each.label for id, each in pulled.items() if id in ids], 4)

        yield from merge.notes
        if observed.built:
            yield f"dbt built only what it needed to tell the columns: {first_few(list(observed.built), 4)}."
        absent = {id for id, each in new.relations.items() if each.node.source and not each.built}
        if names := among(absent):
            yield f"dbt finds no table for {names}, so each has a draft until it does."
        if names := among({id for id in observed.unknown if not id.startswith("source.")}):
            yield f"Only a build can tell the columns of {names}. Run `dbt build`, and pull again."
        if names := among(set(observed.may_change)):
            yield f"The columns of {names} may follow a changed table. Run `dbt build`, and pull again."
        if names := among(observed.outgrown):
            yield f"The table of {names} has other columns than its code. Build it with `--full-refresh`."
        for file in (change.path.as_posix() for change in review):
            yield f"{file} has {plural(len(new.questions), 'question')} that only a person can settle."
        if not self.documents and self.workspace.project.lint.get("no-owner") == "info":
            yield "`troth dbt pull --owner NAME` gives an owner to each contract that has none."


def _refuse_mistakes(scope: DbtScope, texts: Mapping[Path, str]) -> None:
    """Raise `TrothError` if a contract that pull has edited has a mistake. Its sync would be refused."""
    for each in (each for each in scope.chosen if Path(each.run.path) in texts):
        for gap in each.mistakes:
            subject = f" {gap.promise.subject}:" if gap.promise.subject else ""
            message = f"{each.run.path} cannot take what changed in dbt.{subject} {gap.reason}"
            raise TrothError(message, "Nothing was written. Mend or remove that promise, and pull again.")


def _refusal(fault: Finding) -> TrothError:
    return TrothError(f"{fault.span}: {fault.message}", fault.hint or "Mend it, and pull again.")
