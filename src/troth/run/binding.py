"""Binding checks to a database's catalog: each is decided there, skipped for a cause, or left to a query."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from troth.base.errors import TrothError, Unreadable, Unsupported
from troth.base.text import plural
from troth.checks import measures as m
from troth.checks.compiler import Compiled
from troth.checks.judge import broken, judge
from troth.checks.measures import Orphans
from troth.checks.model import READABLE, Check, Gap, gap
from troth.checks.results import Outcome, Status
from troth.checks.time_column import by_column, without_time
from troth.checks.timeliness import companions, remarks
from troth.contract.model import Contract, Field, Server, Table
from troth.contract.variables import SERVER_PLACEHOLDERS, TABLE_PLACEHOLDERS
from troth.engines.protocol import Located
from troth.run.options import Options
from troth.sql.flavor import Flavor
from troth.sql.inexact import require_exact
from troth.sql.lowering import Lowered, Scope, lower, lower_timed
from troth.sql.plan import Aggregate
from troth.sql.reach import reach
from troth.sql.relation import Absent, Relation, Unparsed
from troth.sql.shape import ByValues, Seen, inspect

SELECTED = "records_selected"

_PRECONDITIONS = (m.TablePresent, m.ColumnPresent, m.PhysicalType, m.LogicalType)
"""What other checks rest on, in the order in which it is established."""


@dataclass(frozen=True, eq=False)
class Task:
    """A number that a check needs a query for."""

    check: Check
    measure: m.DataMeasure | ByValues | None
    lowered: Lowered
    scope: Scope
    others: tuple["Task", ...] = ()
    """The further numbers of a check of time."""

    def measuring(self, measure: m.DataMeasure, scope: Scope) -> "Task":
        return Task(self.check, measure, lower(measure, scope), scope)

    def aside(self, aggregate: Aggregate, scope: Scope | None = None) -> "Task":
        """A task for a number that is no measure's."""
        return Task(self.check, None, Lowered(aggregate, ""), scope or self.scope)

    @property
    def relations(self) -> list[Relation]:
        """The tables that it may read."""
        if isinstance(self.measure, m.Query):
            return list(self.scope.relations.values())
        parents = [self.scope.relations[self.measure.parent]] if isinstance(self.measure, m.Orphans) else []
        return [self.scope.relation, *parents]


@dataclass(frozen=True)
class Undated:
    """A check of time on a table that has no time column."""

    check: Check
    scope: Scope


Bound = Outcome | Gap | Task | Undated
"""What a check has become: decided, unchecked, or in need of a query."""
_Place = tuple[Table | None, Field | None]
"""A field of a table or, with no field, the table itself."""
Redirect = Callable[[str, str], str | None]
"""What to write for a schema and table that a rule's SQL names. None leaves it alone."""


def undecided(check: Check, status: Status, error: TrothError) -> Outcome:
    return Outcome(check.promise, status, check.expected, cause=error.message, hint=error.hint)


def skipped(check: Check, cause: str) -> Outcome:
    return Outcome(check.promise, "skipped", check.expected, cause=cause)


@dataclass
class Binder:
    """The step that decides checks from the catalog where it can, and writes SQL for the rest."""

    flavor: Flavor
    contract: Contract
    server: Server
    located: Mapping[Table, Located]
    predicates: Mapping[Table, str]
    options: Options
    redirect: Redirect = lambda schema, name: None
    time_of: Callable[[Table, Scope], Field | None] = lambda table, scope: None
    """Finds a table's time column."""

    def bind(self, checks: Sequence[Check], selected: Sequence[Check]) -> list[Bound]:
        """The selected checks, bound. An unselected one is added if they rest on it and it may fail."""
        wanted = {id(check) for check in selected}
        scopes = {
            table: self._scope(table, found)
            for table, found in self.located.items()
            if isinstance(found, Relation)
        }
        obstacles: dict[_Place, Check] = {}
        bound: dict[int, Bound] = {}  # by `id`, since two checks may be equal
        for check in sorted(checks, key=_precedence):
            places = _places(check)
            if obstacle := next((obstacles[place] for place in places if place in obstacles), None):
                bound[id(check)] = skipped(check, _cause(obstacle, bound[id(obstacle)]))
                if id(check) in wanted:
                    wanted.add(id(obstacle))
            elif id(check) in wanted or isinstance(check.measure, _PRECONDITIONS):
                scope = scopes.get(check.table) if check.table else None
                result = bound[id(check)] = self._bind(check, scope)
                if isinstance(check.measure, _PRECONDITIONS) and _is_obstacle(result):
                    obstacles[places[-1]] = check
        wanted |= {
            id(check) for check in _type_checks_needed(checks, selected) if isinstance(bound[id(check)], Task)
        }
        return [bound[id(check)] for check in checks if id(check) in wanted]

    def _bind(self, check: Check, scope: Scope | None) -> Bound:
        measure = check.measure
        if isinstance(measure, m.Clock):
            return judge(check, Decimal(self.options.as_of.timestamp()), None, self.options.as_of)
        if scope is None:
            assert check.table
            return _unavailable(check, self.located[check.table])
        try:
            if check.promise.type == READABLE and scope.relation.unparsed:
                return _unparsed(check, scope.relation.unparsed)
            if isinstance(measure, m.Orphans) and (outcome := self._without_parent(check, measure)):
                return outcome
            if isinstance(measure, m.Untimed):
                return self._untimed(check, measure, scope)
            answer = (
                inspect(measure, scope.relation, self.flavor) if isinstance(measure, m.Shape) else measure
            )
            require_exact(measure, answer, scope)
            if isinstance(answer, Seen):
                status = "passed" if answer.holds else broken(check)
                return Outcome(check.promise, status, check.expected, answer.found, hint=answer.hint)
            assert isinstance(answer, m.DataMeasure | ByValues)
            task = Task(check, answer, lower(answer, scope), scope)
            others = lower_timed([*companions(check), *remarks(check)], scope)
            return replace(task, others=tuple(task.measuring(each, scope) for each in others))
        except Unsupported as error:
            return gap(check.promise, error, check.severity)
        except TrothError as error:
            return undecided(check, "error", error)

    def _untimed(self, check: Check, measure: m.Untimed, scope: Scope) -> Bound:
        assert check.table
        if time := self.time_of(check.table, scope):
            return self._bind(by_column(check, time), scope)
        if isinstance(measure.measure, m.Oldest):
            return without_time(check)
        return Undated(check, scope)

    def _without_parent(self, check: Check, measure: m.Orphans) -> Outcome | None:
        parent = self.located[measure.parent]
        if isinstance(parent, Absent) and measure.parent_contract.is_draft:
            check = replace(check, severity="warning")
        if not isinstance(parent, Relation):
            return _unavailable(check, parent)
        for field in measure.parent_fields:
            if not reach(field, parent, self.flavor):
                return Outcome(check.promise, broken(check), check.expected, f"no column {field} there")
        return None

    def _scope(self, table: Table, relation: Relation) -> Scope:
        relations = {each: found for each, found in self.located.items() if isinstance(found, Relation)}
        names = {key: value for key in SERVER_PLACEHOLDERS if (value := self.server.get(key))}
        names |= dict.fromkeys(TABLE_PLACEHOLDERS, relation.name or table.physical_name)
        if relation.schema:
            names["schema"] = relation.schema
        tested = relation.where(self.predicates[table]) if table in self.predicates else relation
        return Scope(
            self.flavor,
            tested,
            relations,
            self.contract.tables,
            f"{self.options.as_of.timestamp():.6f}",
            names,
            self.redirect,
            self.options.as_of,
        )


def _places(check: Check) -> list[_Place]:
    """All that a check rests on, from the outside in: its table, the fields around its own, and its own."""
    fields = (field for inner in m.fields_of(check.measure) for field in inner.lineage)
    return [(check.table, None), *((check.table, field) for field in fields)]


def _type_checks_needed(checks: Sequence[Check], selected: Sequence[Check]) -> Iterator[Check]:
    """The checks of the types that the selected ones read. A value that does not convert is NULL to those."""
    read = {
        (check.table, field)
        for check in selected
        for inner in m.fields_of(check.measure)
        for field in inner.lineage
    }
    queried = {check.table for check in selected if isinstance(check.measure, m.Query)}
    for check in checks:
        if isinstance(check.measure, m.LogicalType | m.PhysicalType) and (
            check.table in queried or (check.table, check.measure.field) in read
        ):
            yield check


def _precedence(check: Check) -> tuple[int, int]:
    """A sort key: outer fields before inner; on one field, presence before type before all else."""
    if not isinstance(check.measure, _PRECONDITIONS):
        return 1000, 0
    depth = sum(len(field.lineage) for field in m.fields_of(check.measure))
    return depth, _PRECONDITIONS.index(type(check.measure))


def _is_obstacle(result: Bound) -> bool:
    return isinstance(result, Outcome) and result.status not in ("passed", "skipped")


def _cause(obstacle: Check, result: Bound) -> str:
    if isinstance(obstacle.measure, m.TablePresent):
        state = "is not built yet" if isinstance(result, Outcome) and result.pending else "is not available"
    else:
        state = "is missing" if isinstance(obstacle.measure, m.ColumnPresent) else "has another type"
    return f"{obstacle.promise.subject} {state}."


def _unparsed(check: Check, lines: Unparsed) -> Outcome:
    others = f" {plural(lines.count - 1, 'more row')} cannot be read either." if lines.count > 1 else ""
    outcome = undecided(check, "failed", lines.first)
    return replace(outcome, cause=lines.first.message + others, bad_rows=lines.count)


def _unavailable(check: Check, found: Located) -> Outcome:
    if isinstance(found, Absent):
        is_draft = check.severity == "warning"
        hint = found.hint or ("The contract is a draft, so the table is pending." if is_draft else None)
        pending = is_draft and isinstance(check.measure, m.TablePresent)
        return Outcome(check.promise, broken(check), check.expected, found.reason, hint=hint, pending=pending)
    assert isinstance(found, TrothError)
    if isinstance(found, Unsupported) and isinstance(check.measure, m.Orphans):
        raise found
    if not isinstance(found, Unreadable) or isinstance(check.measure, m.Orphans):
        return undecided(check, "error", found)
    if check.promise.type == READABLE:
        return undecided(check, "failed", found)
    return skipped(check, f"{check.promise.table} does not parse.")


def tables_read(compiled: Compiled) -> dict[Table, Contract]:
    """A contract's own tables and the parents of its relationships, each with its contract."""
    measures = (check.measure for check in compiled.checks)
    parents = {each.parent: each.parent_contract for each in measures if isinstance(each, Orphans)}
    return parents | dict.fromkeys(compiled.contract.tables, compiled.contract)
