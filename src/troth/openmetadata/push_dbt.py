"""Pushing dbt's artifacts: tables, descriptions, code, lineage, tests and their results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from troth.base.credentials import without_credentials
from troth.base.errors import TrothError
from troth.base.text import first_few, plural
from troth.dbt.build import Result, last_test_run
from troth.dbt.manifest import CATALOG, Built, Manifest, Resource, read_catalog
from troth.dbt.project import DbtProject
from troth.engines.registry import flavor_for
from troth.openmetadata import columns, document, marks
from troth.openmetadata.catalog import CASES, DEFINITIONS
from troth.openmetadata.client import Refused, Session, named
from troth.openmetadata.columns import table_type
from troth.openmetadata.model import CatalogTable, Json, Place, milliseconds, qualified
from troth.openmetadata.plan import Plan
from troth.openmetadata.push_contracts import CASE_RESULTS, delete_case
from troth.sql.lineage.flow import Flow
from troth.sql.types import COMMON_TYPES, parse_type
from troth.tracing.from_dbt import read_dbt
from troth.tracing.graph import Graph, Node
from troth.tracing.model import Unknown

# A test that only warns has found rows too. One that erred or was skipped has told nothing.
_STATUSES = {"pass": "Success", "fail": "Failed", "warn": "Failed"}


@dataclass(frozen=True)
class _DbtCase:
    """A dbt test as a test case, named as OpenMetadata's own ingestion would, so that neither doubles it."""

    node: Resource
    table: CatalogTable
    project: str | None

    @property
    def name(self) -> str:
        name = self.node.name
        return name if len(name) < 250 and "::" not in name and '"' not in name else marks.slug(name)

    @property
    def column(self) -> str | None:
        name = self.table.find(str(self.node.entry.get("column_name") or "").strip('"`'))
        return name if name and not set(name) & set("<|+%") else None

    @property
    def link(self) -> str:
        return self.table.place.column_link(self.column) if self.column else self.table.place.link

    @property
    def definition(self) -> Json:
        kind = marks.slug(self.node.test_metadata.get("name") or "singular")
        return {
            "name": f"dbt_{kind}" + ("" if self.column else "_table"),
            "description": "A test that dbt runs. The catalog shows its results, and does not run it.",
            "entityType": "COLUMN" if self.column else "TABLE",
            "testPlatforms": ["dbt"],
            "parameterDefinition": [],
        }

    @property
    def body(self) -> Json:
        text = "\n\n".join(filter(None, (_description(self.node.description), _footer(self.project))))
        definition = self.definition["name"]
        return {
            "name": self.name,
            "description": text,
            "testDefinition": definition,
            "entityLink": self.link,
        }


@dataclass
class DbtPusher:
    """dbt's part of a push. A request that is refused becomes one of its `errors`, and stops no other."""

    plan: Plan
    project: DbtProject
    manifest: Manifest
    errors: list[str] = field(default_factory=list)
    _built: dict[str, Built] = field(default_factory=dict)
    _definitions: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        with suppress(TrothError):  # reading the lineage says so
            self._built = read_catalog(self.project.target / CATALOG, "")

    @property
    def _ran_elsewhere(self) -> bool:
        """Whether the artifacts are from another engine than the service's, such as a developer's DuckDB."""
        ours, theirs = flavor_for(self.manifest.adapter or ""), flavor_for(self.plan.catalog.engine or "")
        return bool(ours and theirs and ours.dialect != theirs.dialect)

    def chosen(self, only_contracted: bool) -> list[str]:
        """The ids of the nodes to push: all that dbt stores, or the contracts' tables and their upstream."""
        ids = [id for id, node in self.manifest.nodes.items() if node.is_stored]
        if only_contracted:
            places = {str(place).casefold() for job in self.plan.jobs for place in job.places.values()}
            upstream = self.manifest.upstream(id for id in ids if str(self._place(id)).casefold() in places)
            ids = [id for id in ids if id in upstream]
        return [id for id in ids if self.plan.settings.admits(self._place(id))]

    def create_tables(self, ids: Iterable[str]) -> None:
        if not self._ran_elsewhere:
            self._for_each((id for id in ids if id in self._built and not self._find(id)), self._create)

    def push(self, ids: list[str]) -> None:
        part = read_dbt(self.project)
        self.plan.notes.extend(part.notes)
        graph = Graph({node.id: node for node in part.nodes})
        lineage = _LineagePusher(graph, self._find, self.plan.catalog.session, _footer(self.manifest.project))
        tables = {id: table for id in ids if (table := self._find(id))}
        if absent := [self.manifest.nodes[id].name for id in ids if id not in tables]:
            hint = f"{self.project.command('docs generate --no-compile')} lists the columns of what is built."
            self.plan.notes.append(f"The catalog has no table for dbt's {first_few(absent, 1)}. {hint}")
        # A source may be the table of a seed or a model, which then speaks for it.
        sources_first = sorted(tables, key=lambda id: self.manifest.nodes[id].is_source, reverse=True)
        describing = list({tables[id].place: id for id in sources_first}.values())
        self._for_each(describing, lambda id: self._describe(id, tables[id], lineage))
        self.plan.notes.extend(lineage.notes())

        results, cases = self._results(), self._cases(tables)
        self._for_each(
            describing, lambda id: self._tests(tables[id], cases.get(tables[id].place, {}), results)
        )

    def _for_each(self, ids: Iterable[str], act: Callable[[str], None]) -> None:
        for id in ids:
            try:
                act(id)
            except Refused as error:
                self.errors.append(f"{self.manifest.nodes[id].name}: {error}")

    def _place(self, id: str) -> Place:
        """A node's place, in the spelling of catalog.json where that has it."""
        metadata = self._built[id].metadata if id in self._built else {}
        spelt = (
            found if (found := metadata.get(key)) and found.casefold() == name.casefold() else name
            for key, name in zip(("database", "schema", "name"), self.manifest.nodes[id].place, strict=True)
        )
        return self.plan.placement.of_dbt(*(part.strip('"`') for part in spelt))

    def _find(self, id: str) -> CatalogTable | None:
        is_stored = id in self.manifest.nodes and self.manifest.nodes[id].is_stored
        return self.plan.catalog.find(self._place(id)) if is_stored else None

    def _create(self, id: str) -> None:
        built, node = self._built[id], self.manifest.nodes[id]
        flavor = flavor_for(self.manifest.adapter or "")
        descriptions = {
            name.casefold(): _description(each.get("description")) for name, each in node.columns.items()
        }
        described = [
            columns.described(
                name,
                parse_type(type, flavor.types if flavor else COMMON_TYPES),
                descriptions.get(name.casefold()),
            )
            for name, type in built.columns.items()
        ]
        kind = table_type(built.metadata.get("type"))
        self.plan.catalog.create(self._place(id), kind, described, _description(node.description))

    def _describe(self, id: str, table: CatalogTable, lineage: "_LineagePusher") -> None:
        session, node, path = self.plan.catalog.session, self.manifest.nodes[id], f"/tables/{table.id}"
        if self.plan.settings.updates_descriptions:  # by PATCH, since a bot's PUT replaces none
            session.patch("description", str(table.place), path, _changed_descriptions(node, table))
        model = _data_model(node, self.manifest.project, lineage.upstream(id))
        if not _is_current(model, table.entity.get("dataModel") or {}):
            session.write("dbt model", str(table.place), "PUT", f"{path}/dataModel", model)
        if not node.is_source:
            lineage.push(id, table)

    def _results(self) -> dict[str, Result]:
        """The results of dbt's last test run that still hold, by the test's id."""
        if self._ran_elsewhere:
            where = f"dbt last ran on {self.manifest.adapter}, and not on the service's engine"
            self.plan.notes.append(
                f"{where}, so none of its tables is created and none of its results pushed."
            )
            return {}
        try:
            run = last_test_run(self.project, self.manifest)
        except TrothError as error:
            self.errors.append(f"No result of dbt's is pushed. {error}")
            return {}
        if dropped := [each.status for id, each in run.tests.items() if not run.is_current(id)]:
            # The catalog goes on showing an older pass, so to leave out a failure is an error.
            messages = self.plan.notes if set(dropped) == {"pass"} else self.errors
            what = f"The manifest was rewritten after {plural(len(dropped), 'test')} of dbt's ran"
            messages.append(f"{what}, so no result of theirs is pushed. Run {self.project.command('build')}.")
        return {id: each for id, each in run.tests.items() if run.is_current(id)}

    def _cases(self, tables: dict[str, CatalogTable]) -> dict[Place, dict[str, _DbtCase]]:
        cases: dict[Place, dict[str, _DbtCase]] = {}
        for id, node in self.manifest.nodes.items():
            if not node.is_test:
                continue
            for table in filter(None, map(tables.get, _tested_nodes(self.manifest, id))):
                case = _DbtCase(node, table, self.manifest.project)
                siblings = cases.setdefault(table.place, {})
                # Two tests may share a name, and one's pass must not hide the other's failure.
                if any((other.name, other.link) == (case.name, case.link) for other in siblings.values()):
                    case = replace(case, node=replace(case.node, name=f"{case.name}_{marks.digest(id)}"))
                siblings[id] = case
        return cases

    def _tests(self, table: CatalogTable, cases: dict[str, _DbtCase], results: dict[str, Result]) -> None:
        catalog, session = self.plan.catalog, self.plan.catalog.session
        stored = {(each["name"], each["entityLink"]): each for each in catalog.cases(table)}
        for id, case in cases.items():
            known = stored.pop((case.name, case.link), None) or self._create_case(case)
            if id not in results or not self._is_dbts(known):
                continue
            body = _result_body(results[id])
            if (known.get("testCaseResult") or {}).get("timestamp", 0) < body["timestamp"]:
                try:
                    name = known["fullyQualifiedName"]
                    session.write("dbt result", name, "POST", named(CASE_RESULTS, name), body)
                except Refused as error:
                    if error.status != 409:  # it has this one already
                        raise
        for stale in self._own(stored.values(), table):
            delete_case(session, stale)

    def _own(self, cases: Iterable[Json], table: CatalogTable) -> Iterator[Json]:
        """The cases that an earlier push of this project made, but for those that a contract links."""
        own = [
            each
            for each in cases
            if _footer(self.manifest.project) in marks.plain_text(each.get("description"))
        ]
        contract = self.plan.catalog.contract(table) if own else None
        linked = document.links(contract or {})
        return (each for each in own if each["id"] not in linked)

    def _is_dbts(self, case: Json) -> bool:
        """Whether a case is one that dbt runs. A namesake that the catalog runs is someone else's."""
        name = case["testDefinition"]["name"]
        if name not in self._definitions:
            definition = self.plan.catalog.session.get(named(f"{DEFINITIONS}/name", qualified(name)))
            if "dbt" not in (definition or {}).get("testPlatforms", ()):
                return False
            self._definitions.add(name)
        return True

    def _create_case(self, case: _DbtCase) -> Json:
        session, definition = self.plan.catalog.session, case.definition
        if not self._is_dbts({"testDefinition": definition}):
            session.write("test definition", definition["name"], "PUT", DEFINITIONS, definition)
            self._definitions.add(definition["name"])
        self.plan.catalog.ensure_suite(case.table)
        name = f"{case.table.place}.{qualified(*filter(None, [case.column]), case.name)}"
        reply = session.write("dbt test", name, "PUT", CASES, case.body)
        return {"fullyQualifiedName": name, **reply, "testDefinition": definition}


def _description(text: str | None) -> str | None:
    return without_credentials(text or "") or None


def _data_model(node: Resource, project: str | None, upstream: Sequence[CatalogTable]) -> Json:
    """A node as a table's `dataModel`. Columns and tags are left out: they would replace people's own."""
    model = {
        "modelType": "DBT",
        "resourceType": node.kind,
        "dbtSourceProject": project,
        "description": node.description,
        "path": node.path,
        "rawSql": node.raw_code,
        "sql": node.compiled_code,
    }
    present = {key: without_credentials(value) for key, value in model.items() if value and value.strip()}
    return present | {"upstream": sorted(str(table.place) for table in upstream)}


def _is_current(model: Json, stored: Json) -> bool:
    """Whether the stored `dataModel` says all that this one does."""
    ours, theirs = (
        {
            **each,
            "description": marks.plain_text(each.get("description")),
            "upstream": each.get("upstream") or [],
        }
        for each in (model, stored)
    )
    return all(theirs.get(key) == value for key, value in ours.items())


def _changed_descriptions(node: Resource, table: CatalogTable) -> dict[str, str]:
    """The descriptions that differ, by JSON Pointer. Where the YAML says nothing, the catalog's stays."""
    pairs = [("/description", node.description, table.entity)]
    positions = {name: position for position, name in enumerate(table.columns)}
    for written, column in node.columns.items():
        if name := table.find(written.strip('"`')):
            pointer = f"/columns/{positions[name]}/description"
            pairs.append((pointer, column.get("description", ""), table.columns[name]))
    return {
        pointer: text
        for pointer, ours, theirs in pairs
        if (text := _description(ours))
        and marks.plain_text(text) != marks.plain_text(theirs.get("description"))
    }


def _footer(project: str | None) -> str:
    return f"Pushed by troth from the dbt project {marks.slug(project or 'unnamed')}."


def _tested_nodes(manifest: Manifest, id: str) -> Iterator[str]:
    """The nodes that a test is about. A relationship is about its child, which dbt lists last."""
    node, parents = manifest.nodes[id], manifest.parents(id)
    if node.attached_to:
        yield node.attached_to
    else:
        yield from parents[-1:] if node.test_metadata else parents


def _result_body(result: Result) -> Json:
    failures = [{"name": "failures", "value": str(result.failures)}] if result.failures is not None else []
    return {
        "timestamp": milliseconds(result.finished),
        "testCaseStatus": _STATUSES.get(result.status, "Aborted"),
        "result": without_credentials(f"dbt: {result.status}. {result.message or ''}").strip()[:1000],
        "testResultValue": failures,
    }


@dataclass(frozen=True)
class _LineagePusher:
    """The edges between tables and between their columns, from troth's own reading of dbt's SQL."""

    graph: Graph
    find: Callable[[str], CatalogTable | None]
    session: Session
    footer: str
    """The description of the edges that this project's pushes make."""
    _unknown: list[Unknown] = field(default_factory=list)

    def upstream(self, id: str) -> list[CatalogTable]:
        """The catalog's tables that a node reads, also through ephemeral models."""
        found = (self.find(parent.id) for parent in self._stored_parents(self.graph.nodes[id]))
        own = self.find(id)
        return list({table.id: table for table in found if table and table is not own}.values())

    def push(self, id: str, table: CatalogTable) -> None:
        """Write the edges into a table. Those that a person drew, or another tool found, stay as they are."""
        session, node = self.session, self.graph.nodes[id]
        around = session.get(
            named("/lineage/table/name", str(table.place)), upstreamDepth=1, downstreamDepth=0
        )
        edges = (edge for edge in (around or {}).get("upstreamEdges") or () if edge["toEntity"] == table.id)
        stored = {edge["fromEntity"]: edge.get("lineageDetails") or {} for edge in edges}
        flow = self.graph.flow(node) if node.code else None
        if isinstance(flow, Unknown):
            self._unknown.append(flow)
        for parent in self.upstream(id):
            before, pairs = stored.pop(parent.id, None), self._columns(node, table, parent)
            # Columns that cannot be told now do not erase those that were told before.
            is_current = isinstance(flow, Unknown) or pairs == _pairs(before or {})
            if before is not None and (is_current or not self._is_own(before)):
                continue
            listed = [
                {"fromColumns": sorted(sources), "toColumn": target} for target, sources in pairs.items()
            ]
            details = {"source": "DbtLineage", "description": self.footer, "columnsLineage": listed}
            kept = {key: before[key] for key in ("pipeline", "sqlQuery") if before and key in before}
            ends = {
                "fromEntity": {"id": parent.id, "type": "table"},
                "toEntity": {"id": table.id, "type": "table"},
            }
            edge = {**ends, "lineageDetails": details | kept}
            session.write(
                "lineage edge", f"{parent.place} to {table.place}", "PUT", "/lineage", {"edge": edge}
            )
        for stale, stale_details in stored.items():
            if self._is_own(stale_details):
                path = f"/lineage/table/{stale}/table/{table.id}"
                session.write("lineage edge", f"to {table.place}", "DELETE", path)

    def notes(self) -> Iterator[str]:
        for reason, hint in dict.fromkeys((each.reason, each.hint) for each in self._unknown):
            names = [each.name for each in self._unknown if each.reason == reason]
            yield f"No column lineage is pushed for {first_few(names, 1)}. {reason} {hint or ''}".rstrip()

    def _is_own(self, details: Json) -> bool:
        return self.footer in marks.plain_text(details.get("description"))

    def _stored_parents(self, node: Node) -> Iterator[Node]:
        for parent in self.graph.parents(node):
            if _is_ephemeral(parent):
                yield from self._stored_parents(parent)
            else:
                yield parent

    def _columns(self, node: Node, table: CatalogTable, parent: CatalogTable) -> dict[str, set[str]]:
        """Each column's sources in a parent. The catalog would refuse a column that it does not have."""
        pairs = {}
        for column in table.columns:
            origins = (
                name for origin, name in self._origins(node, column.lower()) if self.find(origin.id) is parent
            )
            if sources := {f"{parent.place}.{qualified(name)}" for name in map(parent.find, origins) if name}:
                pairs[f"{table.place}.{qualified(column)}"] = sources
        return pairs

    def _origins(self, node: Node, column: str) -> Iterator[tuple[Node, str]]:
        """The stored columns that a value is computed from. Those that only pick its rows are left out."""
        if not node.code or not isinstance(flow := self.graph.flow(node), Flow):
            return
        for use in flow.shape.find(column):
            if not use.column or use.via != "select":
                continue
            for parent in self.graph.tables.named(use.table):
                if _is_ephemeral(parent):
                    yield from self._origins(parent, use.column)
                else:
                    yield parent, use.column


def _is_ephemeral(node: Node) -> bool:
    return bool(node.resource and node.resource.ephemeral)


def _pairs(details: Json) -> dict[str, set[str]]:
    listed = details.get("columnsLineage") or ()
    return {each["toColumn"]: set(each.get("fromColumns") or ()) for each in listed}
