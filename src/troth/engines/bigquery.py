"""The adapter for BigQuery. Queries cost money, so each has a cap."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from urllib.parse import urlsplit
from uuid import uuid4

from google.api_core import exceptions
from google.api_core.exceptions import NotFound
from google.api_core.retry import Retry
from google.auth.credentials import Credentials
from google.auth.exceptions import GoogleAuthError
from google.cloud import bigquery
from google.cloud.bigquery import Client, DatasetReference, SchemaField, Table

from troth.base.errors import QueryError, QueryRefused, TrothError, Unreachable
from troth.contract.model import Server
from troth.contract.references import match_name
from troth.engines.addresses import connect_timeout, require_allowed_host, setting
from troth.engines.catalog import Listed, Schemas, find_table, places
from troth.engines.protocol import Located, Row, Settings, Source
from troth.engines.queries import GRACE, within, without_values
from troth.sql.flavors.bigquery import BIGQUERY
from troth.sql.relation import Absent, Relation
from troth.sql.types import Kind, Type

_PREFIX = "DATACONTRACT_BIGQUERY_"
_ENDPOINT = "https://bigquery.googleapis.com"
_SCOPES = ["https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/drive.readonly"]

_KINDS = {"VIEW": "view", "MATERIALIZED_VIEW": "materialized view"}
_LEGACY_NAMES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}
# Names become part of a URL, where others could stand for a different table.
_DATASET, _TABLE = re.compile(r"\w+", re.ASCII), re.compile(r"[\w -]+\*?|\*")
_PROJECT = re.compile(r"\w[\w.:-]*", re.ASCII)
_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
_DEFAULT_CAP = "1 TiB"
_FAILURES = (exceptions.GoogleAPIError, GoogleAuthError, OSError)
_SIGN_IN = f"Set {_PREFIX}ACCOUNT_INFO_JSON_PATH, or run `gcloud auth application-default login`."
_GRANTS = "It needs the roles BigQuery Job User on the billing project and BigQuery Data Viewer on the data."
_POLICIES = {
    "rowLevelSecurity": "A row access policy may hide rows from this account.",
    "dataMasking": "A data policy masks a column for this account.",
}


@dataclass(frozen=True)
class Project:
    name: str
    location: str | None

    @property
    def place(self) -> str:
        return self.name.lower()

    def connect(self, settings: Settings) -> "BigQuery":
        variable = settings.environment.get
        endpoint = variable(f"{_PREFIX}API_ENDPOINT") or _ENDPOINT
        require_allowed_host(
            "bigquery", urlsplit(endpoint).hostname or endpoint, settings, "The sign-in to Google"
        )
        cap = _bytes(variable(f"{_PREFIX}MAXIMUM_BYTES_BILLED") or _DEFAULT_CAP)
        client = bigquery.Client(
            project=_project_id(variable(f"{_PREFIX}BILLING_PROJECT") or self.name),
            credentials=_credentials(settings),
            location=self.location,
            client_options={"api_endpoint": endpoint},
        )
        return BigQuery(client, self.name, cap, settings)


def address(server: Server, settings: Settings) -> Project:
    name = setting("bigquery", "project", server, settings)
    return Project(_project_id(name or ""), setting("bigquery", "location", server, settings))


class BigQuery:
    flavor = BIGQUERY

    def __init__(self, client: bigquery.Client, project: str, cap: int, settings: Settings) -> None:
        self.client = client
        self.cap = cap
        self.settings = settings
        self._patience = connect_timeout(settings, 30)
        self._retry = bigquery.DEFAULT_RETRY.with_timeout(self._patience)  # its own is ten minutes
        self._catalog_of = cache(
            lambda name: Catalog(client, name, self._retry, self._patience, self._translated, self._result_of)
        )
        self._catalog = self._catalog_of(project)
        self._hidden: dict[str, str] = {}
        self._dataset: bigquery.DatasetReference | None = None
        self.schemas = Schemas(BIGQUERY, project, self._catalog.columns)

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        datasets = [self._dataset_of(source.server) for source in sources]
        located = {
            source: self._locate(source.table.physical_name, dataset)
            for source, dataset in zip(sources, datasets, strict=True)
        }
        self._dataset = self._catalog.reference(datasets[0])
        yield located

    def fetch(self, sql: str) -> list[Row]:
        name = f"troth_{uuid4().hex}"
        jobs: list[bigquery.QueryJob] = []

        def run() -> list[Row]:
            if ";" in sql:
                self._dry_run(sql)
            limit = math.ceil((self.settings.timeout + GRACE) * 1000)
            config = self._config(maximum_bytes_billed=self.cap, job_timeout_ms=limit)
            jobs.append(self._start(sql, config, name))
            return [row.values() for row in jobs[0].result(retry=self._retry, job_retry=None)]

        def cancel() -> None:
            for job in jobs:
                job.cancel(retry=self._retry.with_timeout(1), timeout=GRACE)

        with self._translated():
            rows = within(self.settings.timeout, run, cancel)
        statistics = jobs[0]._properties.get("statistics", {})  # the client has no property for these
        self._hidden[sql] = " ".join(
            why
            for kind, why in _POLICIES.items()
            if statistics.get(f"{kind}Statistics", {}).get(f"{kind}Applied")
        )
        return rows

    def columns_of(self, sql: str) -> dict[str, Type]:
        with self._translated():
            return {column.name: _type(column) for column in self._result_of(sql)}

    def hides(self, sql: str) -> str | None:
        """A reader may not list a table's policies. A job says if one applied, also beneath a view."""
        return self._hidden.get(sql) or None

    def estimate(self, queries: Sequence[str]) -> list[str]:
        def size(sql: str) -> int | TrothError:
            try:
                with self._translated():
                    return int(self._dry_run(sql).total_bytes_processed or 0)
            except TrothError as error:
                return error

        with ThreadPoolExecutor(8) as pool:
            sizes = dict(enumerate(pool.map(size, queries), 1))
        known = {number: each for number, each in sizes.items() if isinstance(each, int)}
        which = "these queries" if len(known) == len(sizes) else f"{len(known)} of these {len(sizes)} queries"
        total = f"BigQuery estimates that {which} would read {_size(sum(known.values()))}."
        return [
            *([f"{total} Each may bill up to {_size(self.cap)}."] if sizes else []),
            *(f"Query {n} would be refused: it reads {_size(s)}." for n, s in known.items() if s > self.cap),
            *(f"Query {n} has no estimate: {error}" for n, error in sizes.items() if n not in known),
        ]

    def close(self) -> None:
        with suppress(*_FAILURES):
            self.client.close()  # type: ignore[no-untyped-call]

    def _locate(self, physical_name: str, dataset: str | None) -> Located:
        project, name = _split_project(physical_name)
        if project and not _PROJECT.fullmatch(project):
            return QueryRefused(f"{physical_name} does not begin with a project's id.")
        return (self._catalog_of(project) if project else self._catalog).locate(name, dataset)

    def _result_of(self, sql: str) -> list[bigquery.SchemaField]:
        return self._dry_run(sql).schema or []

    def _dataset_of(self, server: Server) -> str | None:
        """The server's dataset. dbt, and so the gate, calls it a schema."""
        override = self.settings.environment.get(f"{_PREFIX}DATASET")
        schema = server.get("dataset") or server.get("schema")
        return (server.pinned and schema) or override or schema

    def _config(self, **options: object) -> bigquery.QueryJobConfig:
        # A project can have another default.
        zone = [bigquery.ConnectionProperty("time_zone", "UTC")] if self.settings.in_utc else []
        return bigquery.QueryJobConfig(
            default_dataset=self._dataset, labels={"tool": "troth"}, connection_properties=zone, **options
        )

    def _start(self, sql: str, config: bigquery.QueryJobConfig, name: str | None = None) -> bigquery.QueryJob:
        """A job with a name of ours is not run, and billed, twice when a request is sent again."""
        return self.client.query(
            sql, config, job_id=name, retry=self._retry, timeout=self._patience, job_retry=None
        )

    def _dry_run(self, sql: str) -> bigquery.QueryJob:
        """BigQuery runs scripts, so it is asked whether this is one."""
        job = self._start(sql, self._config(dry_run=True, use_query_cache=False))
        if job.statement_type != "SELECT":
            raise QueryRefused("A rule's query must be one SELECT that only reads.")
        return job

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._classify(error) from None

    def _classify(self, error: Exception) -> TrothError:
        if isinstance(error, GoogleAuthError | exceptions.Unauthorized):
            return Unreachable(f"Cannot sign in to BigQuery: {_sentence(error.args[0])}", _SIGN_IN)
        if isinstance(error, exceptions.GoogleAPICallError) and not error.errors:  # as from a proxy
            return Unreachable(f"BigQuery cannot be reached: {_sentence(error.message[:300])}")
        if not isinstance(error, exceptions.GoogleAPICallError):
            cause = getattr(error, "cause", None) or error
            return Unreachable(f"BigQuery does not answer ({type(cause).__name__}).", "Check the network.")
        reason, message = error.errors[0].get("reason"), _sentence(error.errors[0].get("message"))
        if reason == "bytesBilledLimitExceeded":
            hint = f"Raise {_PREFIX}MAXIMUM_BYTES_BILLED, or test fewer partitions with --filter."
            return QueryRefused(f"The query would bill more than the cap of {_size(self.cap)}.", hint)
        if reason == "accessDenied":
            return QueryRefused(message, _GRANTS)
        if "partition elimination" in message:
            return QueryRefused(message, "Give --filter a condition on that column.")
        if reason == "invalidQuery" or "too complex" in message or "too large" in message:
            # What is wrong with the text has a position. What is wrong with a value may quote it.
            return QueryError(message if re.search(r"at \[\d+:\d+\]", message) else _less_value(message))
        return QueryRefused(message)


@dataclass
class Catalog:
    """A project's tables, from the API. A query of INFORMATION_SCHEMA would be billed, even in a dry run."""

    client: Client
    project: str
    retry: Retry
    timeout: float
    translated: Callable[[], AbstractContextManager[None]]
    """Turns the client's errors into troth's."""
    result_of: Callable[[str], Sequence[SchemaField]]
    """The columns that a query would give."""
    _tables: dict[tuple[str, str], Table | None] = field(default_factory=dict)
    _listings: dict[str, dict[str, dict[str, tuple[str, str]]]] = field(default_factory=dict)

    def locate(self, physical_name: str, dataset: str | None) -> Located:
        """The table of this name, which has no project in it."""
        candidates = places(physical_name, self.project, [dataset] if dataset else [])
        if not candidates:
            hint = "Give the server a `dataset`, or write one into the table's `physicalName`."
            return QueryRefused(f"No dataset is named in which to look for {physical_name}.", hint)
        try:
            with self.translated():
                place = self._find(candidates)
                return place if isinstance(place, Absent) else self._relation(place)
        except (QueryError, QueryRefused) as error:
            return error

    def reference(self, dataset: str | None) -> DatasetReference | None:
        """The dataset as it is really spelt, if `locate` had to find that out."""
        if not dataset:
            return None
        return DatasetReference(self.project, next(iter(self._listings.get(dataset, ())), dataset))

    def columns(self, dataset: str) -> Iterator[Listed]:
        with self.translated(), ThreadPoolExecutor(8) as pool:
            wanted = [place for tables in self._listing(dataset).values() for place in tables.values()]
            found = list(filter(None, pool.map(self._table, wanted)))
            schemas = list(pool.map(self._schema_or_stored, found))
        for table, schema in zip(found, schemas, strict=True):
            where = table.dataset_id, table.table_id, _KINDS.get(table.table_type, "table")
            for each in schema:
                required = each.mode == "REQUIRED"
                yield Listed(*where, each.name, _type(each), required, each.description, table.description)

    def _find(self, candidates: list[tuple[str, str]]) -> tuple[str, str] | Absent:
        """A dataset may hold thousands of tables, so it is listed only if the exact name is not there."""
        if place := next(filter(self._table, candidates), None):
            return place
        listed = {name: tables for each, _ in candidates for name, tables in self._listing(each).items()}
        return find_table(candidates, listed)

    def _relation(self, place: tuple[str, str]) -> Relation | Absent:
        if not (table := self._table(place)):
            return Absent(f"no table {place[1]}")
        sql, kind = BIGQUERY.name(self.project, *place), _KINDS.get(table.table_type, "table")
        types = {column.name: _type(column) for column in self._schema(table)}
        return Relation(sql, types, kind, schema=place[0], name=place[1], steady="query")

    def _schema(self, table: Table) -> Sequence[SchemaField]:
        """The API keeps the columns that a view had when it was created, so it gives only their comments."""
        if table.table_type != "VIEW":
            return list(table.schema)
        comments = {column.name: column.description for column in table.schema}
        name = BIGQUERY.name(self.project, table.dataset_id, table.table_id)
        return [
            SchemaField.from_api_repr(column.to_api_repr() | {"description": comments.get(column.name)})
            for column in self.result_of(f"SELECT * FROM {name} WHERE FALSE")
        ]

    def _schema_or_stored(self, table: Table) -> Sequence[SchemaField]:
        """One view that no longer compiles must not keep its whole dataset from being imported."""
        with suppress(QueryError, QueryRefused), self.translated():
            return self._schema(table)
        return list(table.schema)

    def _table(self, place: tuple[str, str]) -> Table | None:
        if place not in self._tables:
            table = None
            if _DATASET.fullmatch(place[0]) and _TABLE.fullmatch(place[1]):
                with suppress(NotFound):
                    reference = DatasetReference(self.project, place[0]).table(place[1])
                    table = self.client.get_table(reference, self.retry, self.timeout)
            self._tables[place] = table
        return self._tables[place]

    def _listing(self, wanted: str) -> dict[str, dict[str, tuple[str, str]]]:
        """A project that does not exist is an error here, and not a project without tables."""
        if wanted not in self._listings:
            datasets = self.client.list_datasets(self.project, True, retry=self.retry, timeout=self.timeout)
            self._listings[wanted] = {
                dataset.dataset_id: {
                    table.table_id: (dataset.dataset_id, table.table_id)
                    for table in self.client.list_tables(dataset, retry=self.retry, timeout=self.timeout)
                }
                for dataset in match_name(wanted, ((each.dataset_id, each) for each in datasets))
            }
        return self._listings[wanted]


def _split_project(physical_name: str) -> tuple[str | None, str]:
    """The project, and the rest of the name. Only a project's id may hold a dot, as `example.com:shop`."""
    name = physical_name.replace("`", "")
    project, *rest = name.rsplit(".", 2)
    return (project.strip('"'), ".".join(rest)) if len(rest) == 2 else (None, name)


def _type(column: SchemaField) -> Type:
    if column.field_type in ("RECORD", "STRUCT"):
        members = tuple((member.name, _type(member)) for member in column.fields)
        spelling = ", ".join(f"{name} {type}" for name, type in members)
        type = Type(Kind.STRUCT, "struct", children=members, spelling=f"STRUCT<{spelling}>")
    else:
        name = _LEGACY_NAMES.get(column.field_type, column.field_type)
        size = column.max_length or (column.precision and f"{column.precision}, {column.scale or 0}")
        type = BIGQUERY.type(f"{name}({size})" if size else name)
        if name == "NUMERIC" and not size:
            type = replace(type, size=(38, 9))
    if column.mode == "REPEATED":
        return Type(Kind.ARRAY, "array", children=(("", type),), spelling=f"ARRAY<{type}>")
    return type


def _credentials(settings: Settings) -> Credentials:
    import google.auth
    from google.auth import impersonated_credentials
    from google.oauth2 import service_account

    variable = settings.environment.get
    try:
        if path := variable(f"{_PREFIX}ACCOUNT_INFO_JSON_PATH"):
            found = service_account.Credentials.from_service_account_file(path, scopes=_SCOPES)  # type: ignore[no-untyped-call]
        else:
            found, _ = google.auth.default(_SCOPES)
    except OSError as error:
        raise Unreachable(f"Cannot read the key file for BigQuery: {error.strerror}.", _SIGN_IN) from None
    except (GoogleAuthError, ValueError, AttributeError):
        what = "The key file is not a service account's" if path else "There are no credentials for BigQuery"
        raise Unreachable(f"{what}.", _SIGN_IN) from None
    if account := variable(f"{_PREFIX}IMPERSONATION_ACCOUNT"):
        found = impersonated_credentials.Credentials(found, account, _SCOPES)  # type: ignore[no-untyped-call]
    credentials: Credentials = found
    return credentials


def _project_id(name: str) -> str:
    """The id of a project, checked because it becomes part of a URL."""
    if not _PROJECT.fullmatch(name):
        raise Unreachable("The BigQuery server has no valid `project`.", "Give the project's id.")
    return name


def _bytes(text: str) -> int:
    units = {unit.lower(): 1024**power for power, unit in enumerate(_UNITS)}
    units |= {unit.replace("i", ""): size for unit, size in units.items()}  # as in BigQuery's own console
    given = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) ?([a-z]*)", text.strip().lower())
    if not given or not 0 < (size := int(float(given[1]) * units.get(given[2] or "b", 0))) < 2**63:
        hint = "Write a number of bytes above 0, or such as 50 GiB."
        raise Unreachable(f"{_PREFIX}MAXIMUM_BYTES_BILLED is `{text}`, which is no size.", hint)
    return size


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{round(count / 1024**power, 1):g} {_UNITS[power]}"


def _sentence(message: object) -> str:
    return " ".join(str(message).split()).rstrip(".") + "."


def _less_value(message: str) -> str:
    """A message such as "Bad int64 value: 12 High Street", without the value."""
    return re.sub(r"(?<=: ).*", "(a value)", without_values(message))
