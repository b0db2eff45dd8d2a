"""What the base would have built, without building it: dbt compiles it, and its SQL runs as a query."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from troth.base.errors import QueryError, QueryRefused, TrothError
from troth.base.text import first_few
from troth.comparing.compare import concealed
from troth.comparing.model import Comparison
from troth.comparing.table import Scheme, TableComparer
from troth.contract.model import Contract, Server, Table
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.targets.locator import NodeFinder
from troth.dbt.targets.target import DbtTarget
from troth.diff.dbt_edits import DbtEdits
from troth.engines.protocol import Engine, Settings, Source, Typing
from troth.engines.registry import Connections
from troth.gate import volatile
from troth.gate.former_sql import FormerQuery, FormerSql, NotComparable
from troth.gate.suspects import Suspects, as_written
from troth.run.execution import Executor
from troth.sql.relation import Absent, Relation
from troth.sql.types import Type

_BEAR_ON_RESULTS = re.compile(
    r"time_?zone|calendar|collation|order|division|floating|casting|ansi|legacy|search_path|identifier_case"
)
"""Words in the names of such session settings. Others are about speed or access."""


@dataclass
class FormerBuild:
    """Compares built tables with the base's code, over the same source rows. It writes nothing."""

    target: DbtTarget
    edits: DbtEdits
    suspects: Suspects
    variables: Mapping[str, str]
    """Values that must not appear in what is reported."""
    with_samples: bool
    stack: ExitStack
    unproved: set[str] = field(init=False)
    """The nodes that may hold other rows than the base's would."""
    _seeds: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.unproved = set(self.suspects.affected)

    def node(self, table: Table, contract: Contract) -> Resource:
        """The base's node for a table of the base's contract. Raises `TrothError` if there is none."""
        finder = NodeFinder(self._then, self.edits.then or self.edits.resolver, self.target.profile.schemas)
        if (node := finder.node(table, contract)) and node.is_buildable:
            return node
        raise NotComparable("The base does not build it.")

    def compare(self, before: Resource, after: Resource, scheme: Scheme) -> Comparison:
        """Raises `TrothError` if the base's rows cannot be had."""
        then = self._then
        with self._snapshot(scheme) as (engine, new):
            query = self._query(before, then, engine)
            old = Relation(f"({query.sql})", _columns_of(query.sql, engine), "view")
            found = self._compared(scheme, old, new, engine)
        doubts = list(query.doubts)
        if found.is_rewritten and (unsteady := self._unsteady(before, scheme, query, old, found)):
            if hiding := [name for name, is_a_stamp in unsteady.items() if not is_a_stamp]:
                doubts.append(f"The time of the run could hide a change of the data in {first_few(hiding)}.")
            with self._snapshot(scheme) as (engine, new):
                found = self._compared(
                    replace(scheme, volatile={*scheme.volatile, *unsteady}), old, new, engine
                )
        found = replace(found, error=found.error or " ".join(doubts) or None)
        is_alike = before.id == after.id and list(old.columns.items()) == list(new.columns.items())
        if found.is_same and is_alike and not found.left_out:
            self.unproved.discard(after.id)
        return concealed(
            replace(found, places=("the base's code", f"{new.schema}.{new.name}")), self.variables
        )

    def _compared(self, scheme: Scheme, old: Relation, new: Relation, engine: Engine) -> Comparison:
        executor = Executor(engine, self.variables)
        return TableComparer(scheme, old, new, executor, self.with_samples).compare(or_as_bags=True)

    def _unsteady(
        self, node: Resource, scheme: Scheme, query: FormerQuery, old: Relation, found: Comparison
    ) -> dict[str, bool]:
        """The columns that the base's own code fills otherwise in each run, and whether each is a stamp."""
        then = self._then
        recompiles = volatile.varies_as_it_compiles(query.nodes, then)
        if not (recompiles or volatile.varies_as_it_runs(query.sql)):
            return {}
        readings: list[dict[str, volatile.Reading]] = []
        for manifest in (then, self._then_again if recompiles else then):
            time.sleep(1 if readings else 0)  # for a clock that tells only seconds
            with self._snapshot(scheme) as (engine, _):
                sql = self._query(manifest.nodes[node.id], manifest, engine).sql
                readings.append(volatile.read(sql, old.columns, engine))
        rescaled = {old.find(each.name) for each in found.columns if each.factor}
        unsteady = (name for name in old.columns if readings[0][name].differs_from(readings[1][name]))
        return {name: readings[0][name].is_a_stamp for name in unsteady if name not in rescaled}

    def _query(self, node: Resource, then: Manifest, engine: Engine) -> FormerQuery:
        def seed(node: Resource) -> Path | None:
            return self.edits.former.seed(node.path) if then.owns(node) else None

        writer = FormerSql(then, engine, self._built, self.unproved, seed, self._seeds)
        return writer.query(node)

    @cached_property
    def _built(self) -> dict[str, Resource]:
        locator, nodes = self.target.locator, self.target.manifest.nodes
        return {id: locator.placed(node) for id, node in nodes.items() if node.is_buildable}

    @contextmanager
    def _snapshot(self, scheme: Scheme) -> Iterator[tuple[Engine, Relation]]:
        source = self.target.locator.locate(Source(scheme.table, self._server), scheme.contract)
        if not isinstance(source, Source):
            raise _as_error(source)
        engine = self._connections.engine(self._server)
        with engine.snapshot([source]) as located:
            if not isinstance(built := located[source], Relation):
                raise _as_error(built)
            yield engine, built

    @cached_property
    def _server(self) -> Server:
        return self.target.database.server()

    @cached_property
    def _connections(self) -> Connections:
        """The base's SQL runs as in dbt: in its time zone and settings, and on the files that it names."""
        session = tuple(self._session())

        def route(server: Server) -> tuple[Server, Settings]:
            server, settings = self.target.route(server)
            if around := settings.surroundings:
                code = (node.compiled_code for node in self._then.nodes.values())
                around = replace(around, queries=(*around.queries, *code), session=session)
                settings = replace(settings, surroundings=around)
            return server, replace(settings, in_utc=False)

        return self.stack.enter_context(Connections(self.target.settings, route=route))

    def _session(self) -> Iterator[tuple[str, str]]:
        for name, value in self.target.output.session.items():
            if _BEAR_ON_RESULTS.search(name):
                if value is None or self.target.database.type != "duckdb":
                    raise NotComparable(f"The target sets `{name}`, and troth's session cannot follow it.")
                yield name, value

    @property
    def _then(self) -> Manifest:
        """The base's manifest. If it does not compile, dbt is not asked again for each table."""
        if isinstance(self._compiled, TrothError):
            raise self._compiled
        return self._compiled

    @cached_property
    def _compiled(self) -> Manifest | TrothError:
        try:
            return self._compile()
        except TrothError as error:
            return TrothError(f"The base does not compile here. {error.message}")

    @cached_property
    def _then_again(self) -> Manifest:
        self._connections.discard(self._server)  # DuckDB lets one process write, and dbt opens it to
        return self._compile()

    def _compile(self) -> Manifest:
        project = self.edits.former.layout.project
        with self.target.open() as dbt:
            return dbt.compile_former(
                project, installs=self.edits.has_other_versions, selectors=self._selectors
            )

    @property
    def _selectors(self) -> list[str]:
        """The models whose former SQL may be needed. With none, all are compiled."""
        then, now = self.edits.former.layout, self.edits.layout
        if self.edits.has_other_packages or then.code.keys() - now.code.keys():
            return []
        nodes = (self.target.manifest.nodes[id] for id in self.suspects.affected)
        return sorted({node.name for node in nodes if node.kind == "model" and as_written(node) in then.code})


def _columns_of(sql: str, engine: Engine) -> dict[str, Type]:
    assert isinstance(engine, Typing)
    try:
        return engine.columns_of(sql)
    except (QueryError, QueryRefused) as error:
        raise NotComparable(f"The base's SQL fails on what this run built: {error.message}") from None


def _as_error(found: Absent | TrothError) -> TrothError:
    return found if isinstance(found, TrothError) else NotComparable(f"troth found {found.reason}.")
