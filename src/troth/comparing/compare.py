"""The function `compare`: the tables of contracts, against an older version of them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from troth.base.credentials import without_credentials
from troth.base.errors import Changed, TrothError
from troth.comparing.model import Comparison
from troth.comparing.report import CompareReport
from troth.comparing.sides import Side, engine_for, old_source
from troth.comparing.table import Scheme, TableComparer
from troth.contract.model import Contract, Table
from troth.contract.variables import conceal
from troth.engines.protocol import DEFAULT_TIMEOUT, Located, Source, require_timeout
from troth.project.contracts import Prepared, prepare, require_table
from troth.project.discovery import find_contracts
from troth.project.workspace import StrPath, Workspace
from troth.run.execution import Executor
from troth.run.loop import Access
from troth.sql.relation import Absent, Relation
from troth.testing.source import DataSource, Places


def compare(
    *paths: StrPath,
    against: StrPath,
    server: str | None = None,
    data: StrPath | None = None,
    target: str | None = None,
    profiles_dir: StrPath | None = None,
    project_dir: StrPath | None = None,
    engine: str | None = None,
    spark: object = None,
    schema_name: str | None = None,
    include_failed_samples: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    config_file: StrPath | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> CompareReport:
    """Compare the tables of contracts with an older version. The arguments are those of `troth compare`.

    `against` is a server's name, a dbt target, or a path or URL as for `data`. What keeps a table from being
    compared is a result. `TrothError` is raised only when the call itself makes no sense.
    """
    require_timeout(timeout)
    if not all(isinstance(each, str | os.PathLike) for each in (against, "" if data is None else data)):
        raise TrothError(
            "`data` and `against` must be paths, URLs or names.", "Write a frame to Parquet first."
        )
    workspace = Workspace.here(config_file)
    prepared = [prepare(path, workspace) for path in find_contracts(paths, workspace.project)]
    if table := None if schema_name == "all" else schema_name:
        require_table(table, prepared)
    contracts = [each.compiled.contract for each in prepared if each.compiled]
    new = DataSource(server, data, engine, spark, target, profiles_dir, project_dir)
    sides = [
        Places(each, workspace, prepared, timeout)
        for each in (old_source(os.fspath(against), new, contracts, workspace), new)
    ]
    for side in sides:
        side.require_valid()
    before, after = (side.access() for side in sides)
    comparer = _Comparer(
        before, after, workspace.variables, table, include_failed_samples, bool(engine or spark)
    )
    found: list[Comparison] = []
    with before.connections, after.connections:
        for done, each in enumerate(prepared):
            if progress:
                progress(done / len(prepared), each.run.path)
            found += comparer.contract(each)
    return CompareReport(tuple(concealed(each, workspace.variables) for each in found))


@dataclass(frozen=True)
class _Comparer:
    """Compares contracts one by one, each in a snapshot of its own."""

    old: Access
    new: Access
    variables: Mapping[str, str]
    table: str | None
    """The name of the only table to compare."""
    with_samples: bool
    is_spark: bool

    def contract(self, prepared: Prepared) -> list[Comparison]:
        run = prepared.run
        if not prepared.compiled or prepared.has_mistakes:  # it may have lost its key, or a classification
            faults = (
                f"{gap.promise.span}: {gap.reason} `troth lint` lists every fault."
                for gap in prepared.mistakes
            )
            return [Comparison(run.contract_id or run.path, run.path, error=next(faults, run.error))]
        contract = prepared.compiled.contract
        if not (tables := [each for each in contract.tables if not self.table or each.is_called(self.table)]):
            return []
        try:
            with suppress(Changed):
                return list(self._tables(contract, tables))
            return list(self._tables(contract, tables))
        except TrothError as error:
            return [replace(Scheme.of(contract, table).blank, error=str(error)) for table in tables]

    def _tables(self, contract: Contract, tables: list[Table]) -> Iterator[Comparison]:
        old, new = Side.of(contract, tables, self.old), Side.of(contract, tables, self.new)
        engine, sources = engine_for(old, new, self.is_spark), [*new.sources, *old.sources]
        with engine.snapshot(sources) if sources else nullcontext(dict[Source, Located]()) as located:
            for table in tables:
                before, after = old.found(table, located), new.found(table, located)
                if not (contract.is_retired and isinstance(after, Absent)):
                    found = self._table(
                        Scheme.of(contract, table), before, after, Executor(engine, self.variables)
                    )
                    yield replace(found, places=(old.where(before), new.where(after)))

    def _table(self, scheme: Scheme, old: Located, new: Located, executor: Executor) -> Comparison:
        if isinstance(new, Absent) and scheme.contract.is_draft:
            return replace(scheme.blank, notes=("The contract is a draft, and the table is not built yet.",))
        if not isinstance(new, Relation):
            return replace(scheme.blank, error=f"The new version cannot be read: {_why(new)}")
        if isinstance(old, Absent):
            return replace(scheme.blank, notes=(f"It has no old version: {_why(old)}",))
        if not isinstance(old, Relation):
            return replace(scheme.blank, error=f"The old version cannot be read: {_why(old)}")
        if old.sql == new.sql:
            return replace(scheme.blank, error="Both sides are the same table. Name another with --against.")
        found = TableComparer(scheme, old, new, executor, self.with_samples).compare()
        return replace(found, notes=(*found.notes, *_notes(old.notes, new.notes)))


def _notes(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """What was assumed in order to read the two sides. A note on one alone says which."""
    for note in dict.fromkeys((*old, *new)):
        yield note if note in old and note in new else f"{'Old' if note in old else 'New'} version: {note}"


def _why(found: Absent | TrothError) -> str:
    return f"found {found.reason}. {found.hint or ''}".strip() if isinstance(found, Absent) else str(found)


def concealed(found: Comparison, variables: Mapping[str, str]) -> Comparison:
    """The comparison, with no credential or variable's value in what the engine said."""

    def hide(text: str) -> str:
        return without_credentials(conceal(text, variables))

    samples = {
        kind: tuple({name: cell and conceal(cell, variables) for name, cell in row.items()} for row in rows)
        for kind, rows in found.samples.items()
    }
    return replace(
        found,
        places=found.places and (hide(found.places[0]), hide(found.places[1])),
        samples=samples,
        notes=tuple(map(hide, found.notes)),
        error=found.error and hide(found.error),
    )
