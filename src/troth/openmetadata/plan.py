"""What each contract asks of the catalog. A push makes it so, and an audit looks whether it is."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath

from troth.base.credentials import is_credential
from troth.base.errors import Mistake, TrothError, Unreachable
from troth.base.findings import Finding
from troth.checks.compiler import Compiled
from troth.checks.conditions import operands
from troth.checks.measures import Orphans, Query, Untimed
from troth.checks.model import Check, Gap
from troth.checks.results import Run
from troth.contract.model import Contract, Server, Table
from troth.contract.server_types import server_keys, standard_type
from troth.contract.variables import Values, conceal
from troth.dbt.finding import find_dbt_project
from troth.dbt.layout import find_layout
from troth.dbt.manifest import MANIFEST, Manifest, read_manifest
from troth.dbt.project import DbtProject
from troth.dbt.sync.resolve import Resolver
from troth.engines import protocol
from troth.engines.addresses import setting
from troth.engines.registry import flavor_for
from troth.openmetadata import columns
from troth.openmetadata.cases import CaseWriter, TableCases, revealed_secret
from troth.openmetadata.catalog import Catalog
from troth.openmetadata.columns import unquoted
from troth.openmetadata.connection import Settings, connect, read_settings
from troth.openmetadata.model import CatalogTable, Place
from troth.project.contracts import Prepared, prepare
from troth.project.discovery import find_contracts
from troth.project.servers import choose_servers, pinned_server
from troth.project.workspace import StrPath, Workspace
from troth.sql.flavor import Flavor

_EMBEDDED = ("duckdb", "local", "spark", "dataframe")


@dataclass
class Job:
    """One contract's part in a push or an audit."""

    path: Path
    prepared: Prepared
    run: Run
    """What is wrong with the contract, and what the catalog cannot enforce of it."""
    server: Server | None = None
    places: dict[Table, Place] = field(default_factory=dict)

    @property
    def compiled(self) -> Compiled:
        assert self.prepared.compiled
        return self.prepared.compiled

    @property
    def is_sound(self) -> bool:
        return self.server is not None and self.run.result != "error"

    def checks(self, table: Table) -> list[Check]:
        """A table's checks. Those of the whole contract, such as its end of life, go with the first table."""
        first = self.compiled.contract.tables[0]
        return [check for check in self.compiled.checks if (check.table or first) is table]

    def add(self, gaps: Sequence[Gap] = (), findings: Sequence[Finding] = ()) -> None:
        variables = self.prepared.compiled.contract.variables if self.prepared.compiled else {}
        gaps = [replace(gap, reason=conceal(gap.reason, variables)) for gap in gaps]
        findings = [replace(each, message=conceal(each.message, variables)) for each in findings]
        run = self.run.with_gaps_as_warnings([*self.run.gaps, *gaps])
        self.run = replace(run, findings=(*run.findings, *findings))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A block in which a fault, or a request that is refused, stops this contract and no other."""
        try:
            yield
        except Unreachable:
            raise
        except Mistake as mistake:
            self.add([Gap.of(mistake.finding)])
        except TrothError as error:
            self.run = replace(self.run, error=conceal(str(error), self.compiled.contract.variables))


@dataclass(frozen=True)
class Placement:
    """The rules for where in the catalog a contract's tables belong."""

    catalog: Catalog
    settings: Settings
    workspace: Workspace
    manifest: Manifest | None

    def server(self, contract: Contract) -> Server:
        """The contract's server: the named one, else the one of the service's type, else the default."""
        project, name = self.workspace.project, self.settings.server
        if name == "all":
            raise TrothError("A service stands for one server, so --server cannot be `all`.")
        if name:
            return choose_servers(contract, name, project)[0]
        known = contract.servers or project.servers
        fitting = [each for each in known if self.fits(each)] or known
        if len(fitting) < 2:
            return fitting[0] if fitting else pinned_server({})
        if default := next((each for each in fitting if each.name == project.server), None):
            return default
        hint = "Choose the service's with --server NAME, or with `server` under [openmetadata] in troth.toml."
        raise TrothError(f"There are several servers: {', '.join(each.name for each in fitting)}.", hint)

    def fits(self, server: Server) -> bool:
        """Whether the service may be this server. If none was read, any but an embedded server fits."""
        engine = self.catalog.engine
        return standard_type(server.type) == standard_type(engine) if engine else server.type not in _EMBEDDED

    def belongs(self, server: Server) -> bool:
        """Whether the server's tables belong in the service, and so are missed if they are not there."""
        is_named = self.settings.server == server.name
        return self.fits(server) or is_named or self.catalog.engine in (None, "customdatabase")

    def flavor(self, server: Server) -> Flavor | None:
        adapter = self.manifest.adapter if self.manifest else None
        return flavor_for(self.catalog.engine or server.type or adapter or "")

    def of_parent(self, contract: Contract, table: Table, server: Server) -> Place:
        """The place of a relationship's parent: on its own server of that name, else on the child's."""
        return self.place(
            table, next((each for each in contract.servers if each.name == server.name), server)
        )

    def place(self, table: Table, server: Server) -> Place:
        *qualifiers, name = [part.strip('"`') for part in table.physical_name.split(".")]
        database = self._server_setting(server, "database", "catalog", "project")
        schema = self._server_setting(server, "schema", "dataset")
        if server.type in _EMBEDDED:
            database = database and PurePath(database).stem
        if _has_one_level(self.catalog.engine or server.type):
            database, schema = None, schema or database
        nodes = (self.manifest.stated(table) or self.manifest.named(name)) if self.manifest else []
        if len(nodes) == 1 and not (server.type or qualifiers):
            return self.of_dbt(*nodes[0].place)
        if len(qualifiers) > 2:
            raise TrothError(f"`{table.label}` has more parts than a database, a schema and a table.")
        schema = qualifiers[-1] if qualifiers else schema
        database = qualifiers[0] if len(qualifiers) == 2 else database
        return self._at(database, schema or "public", name, self.flavor(server))

    def of_dbt(self, database: str | None, schema: str, table: str) -> Place:
        """The place of a table that dbt built."""
        is_one_level = _has_one_level(self.catalog.engine or "")
        return self._at(None if is_one_level else database, schema, table, None)

    def _at(self, stated: str | None, schema: str, table: str, flavor: Flavor | None) -> Place:
        """A place in the service. `stated` is the database that a contract or dbt names, if any."""
        catalog = self.catalog
        if stated or self.settings.database:
            mapped = self.settings.database_for(stated or "")
            database = unquoted(mapped, flavor) if mapped == stated else mapped
        elif len(catalog.databases) > 1:
            hint = "Give the contract's server a `database`, or give --database."
            raise TrothError(f"The service {catalog.service} has several databases.", hint)
        else:
            database = next(iter(catalog.databases), "default")
        schema, table = unquoted(schema, flavor), unquoted(table, flavor)
        return catalog.spelt(Place(catalog.service, database, schema, table))

    def _server_setting(self, server: Server, *keys: str) -> str | None:
        engine = standard_type(server.type)
        settings = protocol.Settings(self.workspace.library.environment, timeout=1)
        return next(filter(None, (setting(engine, key, server, settings) for key in keys)), None)


@dataclass(frozen=True)
class Plan:
    """All that a push and an audit start from."""

    workspace: Workspace
    settings: Settings
    catalog: Catalog
    placement: Placement
    dbt: DbtProject | None
    jobs: Sequence[Job]
    notes: list[str]

    @property
    def sound(self) -> list[Job]:
        return [job for job in self.jobs if job.is_sound]

    @cached_property
    def variables(self) -> dict[str, str]:
        return self.workspace.variables

    @cached_property
    def _resolver(self) -> Resolver | None:
        layout = find_layout(self.workspace.project)
        return Resolver(layout, by_physical_name=False) if layout else None

    def concealed(self, text: str) -> str:
        """Text for a report. A variable's value may go to the catalog, in a name or in SQL, but not there."""
        return conceal(text, self.variables)

    def table_cases(self, job: Job, table: Table, listed: CatalogTable) -> TableCases:
        """A table's test cases. Its gaps, and where the catalog's table differs, are added to the job."""
        assert job.server
        contract, checks, find = job.compiled.contract, job.checks(table), self.catalog.find
        has_sql = any(isinstance(check.measure, Query) for check in checks)
        places = dict(job.places) if has_sql else {}
        for each in (check.measure for check in checks if isinstance(check.measure, Orphans)):
            places[each.parent] = self.placement.of_parent(each.parent_contract, each.parent, job.server)
        others = {other: find(place) or place for other, place in places.items()}
        flavor, engine = (
            self.placement.flavor(job.server),
            self.catalog.engine or job.server.type or "no server",
        )
        secrets = _secrets(self.workspace, self.settings)
        is_untimed = any(isinstance(check.measure, Untimed) for check in checks)
        loaded_at = self._resolver.loaded_at(table, contract) if is_untimed and self._resolver else None
        writer = CaseWriter(contract, table, listed, flavor, engine, others, find, secrets, loaded_at)
        table_cases = writer.table_cases(checks)
        hint = "Either the table breaks the contract, or the service's metadata ingestion has not run since."
        differences = columns.differences(table, listed, flavor)
        job.add(
            table_cases.gaps,
            [Finding("catalog-differs", "warning", text, c.node.span, hint) for c, text in differences],
        )
        return table_cases

    def why_optional(self, job: Job) -> str | None:
        """Why the catalog need not have the contract's tables at all."""
        assert job.server
        if job.compiled.contract.is_draft:
            return "The contract is a draft, and the catalog does not have its table yet."
        if not self.placement.belongs(job.server) and job.server.type not in ("", "duckdb"):
            return "No server of the contract has the service's type, and the service has no such table."
        return None

    def why_unplaced(self, job: Job, table: Table) -> str | None:
        """Why a table's place is only a guess: a developer's DuckDB, or no server, says little of it."""
        assert job.server
        if self.placement.belongs(job.server):
            return None
        return f"The catalog has no {job.places[table]}. Give the contract a server of the service's type."


@contextmanager
def planned(
    paths: Sequence[StrPath],
    flags: Mapping[str, str | None],
    project_dir: StrPath | None,
    workspace: Workspace,
    target_path: StrPath | None = None,
    dry_run: bool = False,
) -> Iterator[Plan]:
    """The plan for some contracts, with an open connection."""
    folder = find_dbt_project(project_dir, workspace.project)
    dbt = DbtProject(folder, target_path) if folder else None
    settings = read_settings(workspace, dbt, flags)
    notes = list(settings.warnings)
    manifest = _manifest(dbt, notes, is_asked_for=bool(target_path)) if dbt else None
    found = find_contracts(paths, workspace.project, may_be_none=manifest is not None)
    prepared = {path: prepare(path, workspace) for path in found}
    with connect(settings, workspace, dry_run) as catalog:
        placement = Placement(catalog, settings, workspace, manifest)
        jobs = [_job(path, each, placement) for path, each in prepared.items()]
        _refuse_shared_tables(jobs)
        yield Plan(
            workspace, settings, catalog, placement, dbt, jobs, [*filter(None, [catalog.note]), *notes]
        )


def _manifest(dbt: DbtProject, notes: list[str], is_asked_for: bool) -> Manifest | None:
    """dbt's manifest, if there is one. A project that was never built is no fault; a damaged file is."""
    file, hint = dbt.target / MANIFEST, f"Run {dbt.command('build')}."
    if is_asked_for or file.exists():
        return read_manifest(dbt, hint)
    notes.append(f"There is no {file.as_posix()}, so nothing of dbt's is pushed. {hint}")
    return None


def _job(path: Path, prepared: Prepared, placement: Placement) -> Job:
    job = Job(path, prepared, prepared.run)
    if prepared.compiled:
        job.add(prepared.compiled.gaps)
        with job.attempt():
            if not (contract := prepared.compiled.contract).tables:
                raise TrothError("The contract describes no table.")
            server = placement.server(contract)
            places = {table: placement.place(table, server) for table in contract.tables}
            fields = tuple(column.field for table in places for column in table.walk())
            names = " ".join(map(str, [*places.values(), *operands(fields)]))
            if secret := revealed_secret(names, _secrets(placement.workspace, placement.settings)):
                raise TrothError(
                    f"A name or a type would show ${{{secret}}} to all who can read the catalog."
                )
            job.places = places
            job.server, job.run = server, replace(job.run, server=server.name if server.type else None)
    return job


def _secrets(workspace: Workspace, settings: Settings) -> Values:
    """The variables whose values must not reach the catalog."""
    values = workspace.variables
    secret = {name: value for name, value in values.items() if is_credential(name) or value == settings.token}
    return Values(secret, values.respelt)


def _refuse_shared_tables(jobs: Sequence[Job]) -> None:
    """Refuse contracts that describe the same table, since each would remove the other's test cases."""
    by_place: dict[str, list[tuple[Job, Table]]] = {}
    for job in jobs:
        for table, place in job.places.items():
            by_place.setdefault(str(place).casefold(), []).append((job, table))
    for sharing in by_place.values():
        if len(sharing) == 1:
            continue
        spans = " and ".join(str(table.node.span) for _, table in sharing)
        message = f"{spans} describe the same table, which can have one contract in OpenMetadata."
        for job, table in sharing:
            finding = Finding("catalog-table", "error", message, table.node.span, "Name only one as PATH.")
            job.add([Gap.of(finding)])


def _has_one_level(type: str) -> bool:
    """Whether an engine has one level above its tables. The catalog takes it for a schema in `default`."""
    return server_keys(type).database is None
