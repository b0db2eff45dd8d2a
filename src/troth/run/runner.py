"""One contract against one server: bind, plan, execute, judge."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache, partial
from typing import Protocol

from troth.base.errors import Changed, Mistake, TrothError, Unreachable, Unreadable, Unsupported
from troth.checks.compiler import Compiled
from troth.checks.deliveries import delivery_checks
from troth.checks.measures import Orphans, Query, RowCount, TablePresent
from troth.checks.model import READABLE, Check, Compare, Gap, Subject
from troth.checks.results import Outcome, Run
from troth.checks.time_column import LOAD_ID, declared_time, undeclared_time
from troth.contract.model import Contract, Field, Server, Table
from troth.engines.protocol import Covered, Located, Metered, Placed, Source, Strictness
from troth.engines.registry import Connections, flavor_of
from troth.run.binding import SELECTED, Binder, Bound, Task, Undated, skipped, tables_read
from troth.run.evidence import is_wide
from troth.run.execution import Executor
from troth.run.finishing import concealed, with_waivers
from troth.run.growth import Unopened
from troth.run.measuring import Measuring
from troth.run.options import Options
from troth.run.past import Past
from troth.run.rounds import Progress, numbers_of, planned_queries, routes_of
from troth.sql.assumed import assume
from troth.sql.flavor import Flavor
from troth.sql.lowering import Scope
from troth.sql.relation import Absent, Relation
from troth.sql.rule_sql import tables_named

_RESTARTS = 2
"""How often a run starts over because its data was replaced, before it ends as "could not tell"."""
_MAY_FOLLOW = (
    "Of {path}'s queries, the last {count} will be sent only if the earlier ones leave a doubt, "
    "and a key may be counted in a cheaper form that depends on their answers."
)


@dataclass(frozen=True)
class Origin:
    """What is known of a table from where it comes, such as its dbt project."""

    loaded_at: str | None = None
    """The `loaded_at_field` of its source."""
    is_rebuilt: bool = False
    """Whether all its rows are made anew each time, so that none stays as a run saw it."""


OriginOf = Callable[[Table, Contract], Origin]


class Gone(Exception):
    """The contract is retired and its tables are gone, so there is no run to report."""


class Locator(Protocol):
    """Finds a database's tables where they really are, such as in the schemas of one dbt build."""

    def locate(self, source: Source, contract: Contract) -> Source | Absent | TrothError:
        """Where to look for a table of this contract, or why what stands there would prove nothing."""
        ...

    def redirect(self, schema: str, name: str, server: Server, flavor: Flavor) -> str | None:
        """What a rule's SQL must read in place of a table that it names. None leaves the name alone."""
        ...


@dataclass(frozen=True)
class Snapshot:
    """One state of a contract's tables, while it is open."""

    checks: Sequence[Check]
    located: Mapping[Table, Located]
    executor: Executor
    bind: Callable[[Sequence[Check], Mapping[Table, Located]], list[Bound]]
    judge: Callable[[Sequence[Bound]], Run]


Work = Callable[[Snapshot], Run]
"""What a command does with a snapshot, other than to judge its tables as they are. It gets numbered rows."""


@dataclass
class Runner:
    """The runner of one contract's checks on one server."""

    compiled: Compiled
    server: Server
    connections: Connections
    options: Options
    variables: Mapping[str, str]
    """Values that must not appear in what is reported."""
    progress: Progress
    locator: Locator | None
    origin_of: OriginOf
    work: Work | None = None

    def run(self, run: Run) -> Run:
        """Complete a run that so far names only its contract, and what is wrong with that."""
        contract, admits = self.compiled.contract, self.options.selection.admits
        selected = [check for check in self.compiled.checks if admits(check.promise, contract)]
        gaps = [gap for gap in self.compiled.gaps if gap.kind == "mistake" or admits(gap.promise, contract)]
        run = replace(
            run,
            server=self.server.name,
            started=datetime.now(UTC),
            gaps=(*run.gaps, *gaps),
            deselected=len(self.compiled.checks) + len(self.compiled.gaps) - len(selected) - len(gaps),
        )
        try:
            if not any(check.table for check in selected):
                hint = (
                    "Describe a table under `schema`."
                    if not contract.tables
                    else "The selection leaves no check."
                )
                raise TrothError("Nothing was checked.", hint)
            run = self._with_restarts(run, selected)
        except Mistake as mistake:
            run = replace(run, gaps=(*run.gaps, Gap.of(mistake.finding)))
        except TrothError as error:
            run = replace(run, error=str(error))
        if not run.outcomes:  # then no check vanishes even so
            run = replace(
                run, outcomes=tuple(skipped(check, "The run could not start.") for check in selected)
            )
        elif not (run.dry_run or run.error or any(outcome.status != "skipped" for outcome in run.outcomes)):
            run = replace(run, error="Nothing was checked. Every selected check was skipped.")
        run = with_waivers(run, self.options.waivers)
        return concealed(replace(run, finished=datetime.now(UTC)), self.variables)

    def _with_restarts(self, run: Run, selected: list[Check]) -> Run:
        for _ in range(_RESTARTS):
            with suppress(Changed):
                return self._with_reconnect(run, selected)
        return self._with_reconnect(run, selected)

    def _with_reconnect(self, run: Run, selected: list[Check]) -> Run:
        """Reconnect once, since the server may have closed a connection that an earlier contract used."""
        if not run.dry_run and self.connections.is_kept(self.server):
            with suppress(Unreachable):
                return self._on_server(run, selected)
        return self._on_server(run, selected)

    def _on_server(self, run: Run, selected: list[Check]) -> Run:
        past = cache(partial(self.options.past or (lambda run: None), run))
        if self.options.full_every is not None and not self.options.samples:
            with suppress(Unopened):
                return self._in_snapshot(run, selected, past, may_stay_closed=True)
        return self._in_snapshot(run, selected, past, may_stay_closed=False)

    def _in_snapshot(
        self, run: Run, selected: list[Check], past: Callable[[], Past | None], may_stay_closed: bool
    ) -> Run:
        predicates = self.options.predicates(self.compiled.contract)
        run = replace(run, filters={table.name: sql for table, sql in predicates.items()})
        sources = self._sources(selected)
        if self.options.is_recorded:
            sources = [
                replace(each, covered=self._covered(each.table, past(), may_stay_closed)) for each in sources
            ]
        try:
            engine = self.connections.engine(self.server)
        except Unreachable as error:
            if not run.dry_run:
                raise
            flavor, schema = flavor_of(self.server), self.server.schema
            assumed = {s.table: assume(s.table, schema, flavor) for s in sources}
            note = f"{error.message} This SQL assumes the types that the contract declares."
            return self._dry_run(
                replace(run, notes=(note,)), self._bind(selected, assumed, flavor, past), flavor
            )

        places = self._places(sources)
        wanted = [each for each in places.values() if isinstance(each, Source)]
        executor = Executor(engine, self.variables, self.options.threads)
        with self._discarding_if_lost(executor), engine.snapshot(wanted or sources[:1]) as found:
            located = {table: found[at] if isinstance(at, Source) else at for table, at in places.items()}
            self._refuse_a_mistyped_path(list(located.values()))
            selected = self._still_promised(selected, located)
            relations = {
                table: relation for table, relation in located.items() if isinstance(relation, Relation)
            }
            notes = (
                *dict.fromkeys(each.note for each in wanted if each.note),
                *(f"{table.label}: {note}" for table, each in relations.items() for note in each.notes),
            )
            run, contract = replace(run, notes=notes), self.compiled.contract

            def judge(bound: Sequence[Bound]) -> Run:
                measuring = Measuring(
                    *(contract, bound, executor, self.options, self.progress, self._with_passes, past),
                    place_of=lambda table: self._place(places[table]),
                    time_of=self._time_of,
                    is_rebuilt=lambda table: self.origin_of(table, contract).is_rebuilt,
                )
                return self._check(run, measuring)

            bind = partial(self._bind, flavor=engine.flavor, past=past)
            if self.work:
                return self.work(Snapshot(selected, located, executor, bind, judge))
            if not run.dry_run:
                return judge(bind(selected, located))
            run = self._dry_run(run, bind(selected, located), engine.flavor)
            costs = engine.estimate(run.queries) if isinstance(engine, Metered) else ()
            return replace(run, notes=(*run.notes, *costs))

    def _covered(self, table: Table, past: Past | None, may_stay_closed: bool) -> Covered:
        is_wanted = self.options.full_every is not None and table in self.compiled.contract.tables
        memory = past.memory(table.label) if past and is_wanted and self.server.holds_files else None
        if not (coverage := memory and memory.coverage):
            return Covered()
        return Covered(frozenset(coverage.files), coverage.layout, may_stay_closed)

    def _place(self, source: object) -> str:
        """Where a table is looked for, in words that stay the same from run to run and hold no secret."""
        assert isinstance(source, Source)
        if self.server.holds_files:
            return source.server.written("path") or source.server.written("location") or ""
        address = self.connections.address(self.server)
        return address.place if isinstance(address, Placed) else repr(address)

    def _places(self, sources: Sequence[Source]) -> dict[Table, Source | Absent | TrothError]:
        """Where to look for each table, or why not to. What the locator finds is within its reach."""
        owners = tables_read(self.compiled)

        def place(source: Source) -> Source | Absent | TrothError:
            if not self.locator or self.server.holds_files:
                return self._why_unreachable(source) or source
            found = self.locator.locate(source, owners[source.table])
            is_placed = isinstance(found, Source) and found is not source
            return found if is_placed else self._why_unreachable(source) or found

        return {source.table: place(source) for source in sources}

    def _still_promised(self, selected: list[Check], located: Mapping[Table, Located]) -> list[Check]:
        """The checks, less those that a retired contract has on tables that are gone."""
        if not self.compiled.contract.is_retired:
            return selected
        gone = {table for table, found in located.items() if isinstance(found, Absent)}
        left = [
            check
            for check in selected
            if check.table not in gone
            and not (isinstance(check.measure, Orphans) and check.measure.parent in gone)
        ]
        if not any(check.table for check in left):
            raise Gone
        return left

    def _redirect(self, schema: str, name: str) -> str | None:
        if not self.locator or self.server.holds_files:
            return None
        return self.locator.redirect(schema, name, self.server, flavor_of(self.server))

    @contextmanager
    def _discarding_if_lost(self, executor: Executor) -> Iterator[None]:
        try:
            yield
        except Unreachable:
            self.connections.discard(self.server)
            raise
        if isinstance(executor.lost, Unreachable):
            self.connections.discard(self.server)

    def _refuse_a_mistyped_path(self, located: Sequence[Located]) -> None:
        """A draft's tables may be pending, but not all of them in files that somebody has just named."""
        is_named = self.server.pinned and self.server.holds_files
        absent = [each for each in located if isinstance(each, Absent)]
        if is_named and self.compiled.contract.is_draft and len(absent) == len(located):
            raise TrothError(f"Nothing was checked: found {absent[0].reason}.", absent[0].hint)

    def _sources(self, selected: Sequence[Check]) -> list[Source]:
        """The tables under test, their parents, and the others if a rule's own SQL may read them."""
        servers = {check.table: self.server for check in selected if check.table}
        # Only a table under test has a check that fails for a line which does not parse.
        tested: dict[Table, Strictness] = dict.fromkeys(servers, "numbered" if self.work else "lenient")
        for check in selected:
            if isinstance(check.measure, Query):
                servers |= dict.fromkeys(self.compiled.contract.tables, self.server)
            elif isinstance(check.measure, Orphans):
                servers.setdefault(check.measure.parent, self._server_of(check.measure.parent_contract))
        shape_only = self.options.metadata_only or self.options.dry_run
        rules = (check.measure.sql for check in selected if isinstance(check.measure, Query))
        named = (
            () if shape_only else tuple(dict.fromkeys(name for sql in rules for name in tables_named(sql)))
        )
        return [  # the tables that rules name need locking only once, so they go with the first source
            Source(
                table,
                server,
                named if position == 0 else (),
                shape_only,
                strictness=tested.get(table, "strict"),
            )
            for position, (table, server) in enumerate(servers.items())
        ]

    def _server_of(self, parent: Contract) -> Server:
        """The server of a parent table: its contract's server of the same name, or else this one."""
        namesakes = (server for server in parent.servers if server.name == self.server.name)
        return self.server if self.server.pinned else next(namesakes, self.server)

    def _why_unreachable(self, source: Source) -> TrothError | None:
        """Why a parent table is out of this connection's reach, if it is."""
        if source.server is self.server:
            return None
        try:
            if self.connections.address(source.server) == self.connections.address(self.server):
                return None
        except TrothError as error:
            return error
        reason = f"{source.table.label} is in another database, and one query cannot reach both."
        return Unsupported(reason, "Test the relationship where both tables are loaded.")

    def _bind(
        self,
        selected: Sequence[Check],
        located: Mapping[Table, Located],
        flavor: Flavor,
        past: Callable[[], Past | None],
    ) -> list[Bound]:
        contract = self.compiled.contract
        tested = {check.table: None for check in selected if check.table}
        implied = [check for table in tested for check in self._implied_checks(table, located[table])]
        checks = {
            id(check): _unless_seen(check, located, past)
            for check in self.compiled.checks
            if check.table is None or check.table in tested
        }
        selected = [checks.get(id(check), check) for check in selected]
        predicates = self.options.predicates(contract)
        binder = Binder(
            flavor, contract, self.server, located, predicates, self.options, self._redirect, self._time_of
        )
        return binder.bind([*checks.values(), *implied], [*selected, *implied])

    def _time_of(self, table: Table, scope: Scope) -> Field | None:
        contract = self.compiled.contract
        if column := declared_time(contract, table):
            return column.field
        return undeclared_time(
            table, self.origin_of(table, contract).loaded_at, bool(scope.relation.find(LOAD_ID))
        )

    def _implied_checks(self, table: Table, found: Located) -> Iterator[Check]:
        """Checks of what the contract takes for granted, such as that a file parses."""
        subject = Subject(self.compiled.contract, table)
        if isinstance(found, Unreadable) or (isinstance(found, Relation) and found.kind == "file"):
            promise = subject.promise(READABLE, table.node.span)
            yield subject.check(
                promise, RowCount(), "every row to parse", thresholds=(Compare(">=", Decimal(0)),)
            )
        if isinstance(found, Relation) and table in self.options.predicates(subject.contract):
            promise, some = subject.promise(SELECTED, table.node.span), (Compare(">", Decimal(0)),)
            yield subject.check(
                promise, RowCount(), "the filter to leave a row", thresholds=some, severity="warning"
            )
        if isinstance(found, Relation) and found.find(LOAD_ID):
            checks = delivery_checks(subject, self.compiled.checks)
            yield from (c for c in checks if self.options.selection.admits(c.promise, subject.contract))

    def _dry_run(self, run: Run, bound: list[Bound], flavor: Flavor) -> Run:
        def not_run(entry: Outcome | Task | Undated) -> Outcome:
            if isinstance(entry, Undated):
                return skipped(entry.check, "This is a dry run.")
            if isinstance(entry, Task):
                sql = None if is_wide(entry) else entry.lowered.evidence
                return replace(skipped(entry.check, "This is a dry run."), sql=sql)
            return (
                replace(entry, status="skipped", found=None, cause="This is a dry run.")
                if entry.status == "passed"
                else entry
            )

        tasks = [] if self.options.metadata_only else [entry for entry in bound if isinstance(entry, Task)]
        first, later = planned_queries(routes_of(numbers_of(tasks), self._with_passes), flavor.max_columns)
        notes = [_MAY_FOLLOW.format(path=run.path, count=len(later))] if later else []
        return replace(
            run,
            outcomes=tuple(not_run(entry) for entry in bound if not isinstance(entry, Gap)),
            gaps=(*run.gaps, *(entry for entry in bound if isinstance(entry, Gap))),
            notes=(*run.notes, *notes),
            queries=(*first, *later),
        )

    @property
    def _with_passes(self) -> bool:
        return self.connections.settings.environment.get("TROTH_PLAIN_PLAN", "").lower() not in ("1", "true")

    def _check(self, run: Run, measuring: Measuring) -> Run:
        """Measure and judge, and do so again if the data may have changed between the queries."""
        first = measuring.complete(run)
        if not _is_in_doubt(first, [entry for entry in measuring.bound if isinstance(entry, Task)]):
            return first
        measuring.executor.measured.clear()
        return _worse_of(first, replace(measuring, progress=lambda share: None).complete(run))


def _is_in_doubt(run: Run, tasks: Sequence[Task]) -> bool:
    """Whether the data may have changed between the queries, on an engine with no snapshot for a whole run.

    If a table is replaced between two queries, each state may pass the checks that the other would fail.
    So a reading that finds nothing wrong is repeated: one of the two lies wholly before or after the change.
    A failure needs no second look, since some state of the data had it.
    """
    if run.error or not run.queries or run.counts["failed"] or run.counts["error"]:
        return False
    steady = {relation.steady for task in tasks for relation in task.scope.relations.values()}
    return "never" in steady or ("query" in steady and len(run.queries) > 1)


def _worse_of(first: Run, second: Run) -> Run:
    """Each promise's worse result. Of the first reading, none has failed."""
    worse = {outcome.promise.key: outcome for outcome in second.outcomes if outcome.status != "passed"}
    gaps = (*first.gaps, *(gap for gap in second.gaps if gap not in first.gaps))
    unchecked = {gap.promise.key for gap in second.gaps}
    outcomes = [worse.pop(key, each) for each in first.outcomes if (key := each.promise.key) not in unchecked]
    return replace(
        first, outcomes=(*outcomes, *worse.values()), gaps=gaps, readings=second.readings, error=second.error
    )


def _unless_seen(check: Check, located: Mapping[Table, Located], past: Callable[[], Past | None]) -> Check:
    """A draft's table may be missing, unless a recorded run has seen it: then it was built, and has gone."""
    if not (isinstance(check.measure, TablePresent) and check.table and check.severity == "warning"):
        return check
    is_missing = isinstance(located[check.table], Absent)
    if is_missing and (recorded := past()) and recorded.has_passed(check.promise.key):
        return replace(check, severity="error")
    return check
