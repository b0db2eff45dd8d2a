"""The adapter for Databricks SQL warehouses and clusters, through Databricks' own connector.

Its keys are informational, so nothing in the catalog is taken as proof.
"""

import configparser
import json
import logging
import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from databricks import sql
from databricks.sql.exc import Error, OperationalError

from troth.base.errors import QueryError, QueryRefused, TrothError, Unreachable
from troth.base.version import __version__
from troth.contract.model import Server
from troth.engines.addresses import connect_timeout, host_name, require_allowed_host, setting
from troth.engines.catalog import Entry, Listed, Place, Schemas, places, why_unlisted
from troth.engines.protocol import Located, Row, Settings, Source
from troth.engines.queries import GRACE, within
from troth.engines.spark.catalog import Listing, catalog_of, from_json, from_text, read_entries
from troth.engines.spark.responses import classify, hidden_in_plan
from troth.sql.flavors.databricks import DATABRICKS
from troth.sql.relation import Absent, Relation
from troth.sql.types import Type

_PREFIX = "DATACONTRACT_DATABRICKS_"
_HOST = re.compile(r"(?:https://)?([\w.-]+)(?::(\d{1,5}))?/?(?:\?o=\d+)?", re.IGNORECASE | re.ASCII)
_CONNECT_SECONDS = 30
_LONGEST_STATEMENT = 172_800
_LOGIN_HINT = f"Set {_PREFIX}TOKEN, or {_PREFIX}CLIENT_ID and {_PREFIX}CLIENT_SECRET, or {_PREFIX}PROFILE."

_COLUMNS = """SELECT c.table_schema, c.table_name, t.table_type, c.column_name, c.full_data_type,
  c.is_nullable, c.comment, t.comment
FROM {0}.information_schema.columns AS c JOIN {0}.information_schema.tables AS t
  ON t.table_catalog = c.table_catalog AND t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE c.table_schema = {1} ORDER BY c.table_name, c.ordinal_position"""
# As JSON, since releases differ in whether they say `schema_name` or `table_schema`.
_POLICIES = """SELECT to_json(struct(*)), 'A row filter may hide rows from this user.'
FROM {0}.information_schema.row_filters
UNION ALL SELECT to_json(struct(*)), 'A column mask may hide values from this user.'
FROM {0}.information_schema.column_masks"""
_KINDS = {"VIEW": "view", "METRIC_VIEW": "view", "MATERIALIZED_VIEW": "materialized view"}
_LEGACY = "hive_metastore"
_SECRETS = ("DATACONTRACT_DATABRICKS_TOKEN", "DATACONTRACT_DATABRICKS_CLIENT_SECRET")

logging.getLogger("databricks").addHandler(logging.NullHandler())  # its warnings would reach stderr


@dataclass(frozen=True)
class Compute:
    """A warehouse or a cluster. It reaches every catalog of its workspace."""

    host: str
    port: int
    http_path: str
    catalog: str | None

    @property
    def place(self) -> str:
        return f"{host_name(self.host)}/{(self.catalog or '').lower()}"

    def connect(self, settings: Settings) -> "Databricks":
        in_browser = settings.environment.get(f"{_PREFIX}AUTH_TYPE") and "The sign-in to Databricks"
        require_allowed_host("databricks", self.host, settings, in_browser)
        patience = connect_timeout(settings, _CONNECT_SECONDS)
        try:
            connection = sql.connect(
                server_hostname=self.host,
                http_path=self.http_path,
                session_configuration=self._session(settings),
                user_agent_entry=f"troth/{__version__}",
                enable_telemetry=False,
                use_cloud_fetch=False,  # results are a few numbers, and need no second host
                _port=self.port,
                _socket_timeout=max(patience, 60),
                _retry_stop_after_attempts_duration=patience,
                **self._credentials(settings, patience),
            )
        except Unreachable:
            raise
        except Exception as error:  # the connector and the SDK raise whatever their libraries do
            why = _reason(error, settings)
            is_login = re.search(r"\b40[13]\b|auth|credential|token|client", why, re.IGNORECASE)
            hint = _LOGIN_HINT if is_login else f"Check the server's `host`, and {_PREFIX}HTTP_PATH."
            raise Unreachable(f"Cannot connect to Databricks at {self.host}: {why}", hint) from None
        return Databricks(connection, self.catalog, settings)

    def _session(self, settings: Settings) -> dict[str, str]:
        """A warehouse takes only its own few settings, and a cluster only Spark's."""
        is_cluster = "/protocolv1/" in self.http_path
        zone = {"spark.sql.session.timeZone" if is_cluster else "TIMEZONE": "UTC"} if settings.in_utc else {}
        if is_cluster:
            return zone | {"spark.sql.ansi.enabled": "true"}
        return zone | {
            "ANSI_MODE": "true",
            "USE_CACHED_RESULT": "false",
            # A little after troth's own, for a query whose client has died.
            "STATEMENT_TIMEOUT": str(min(math.ceil(settings.timeout + GRACE), _LONGEST_STATEMENT)),
            "QUERY_TAGS": "application:troth",
        }

    def _credentials(self, settings: Settings, patience: int) -> dict[str, Any]:
        """The first credentials in datacontract-cli's order. With none, the connector opens a browser."""

        def variable(name: str) -> str | None:
            return settings.environment.get(_PREFIX + name)

        if token := variable("TOKEN"):
            return {"access_token": token.strip()}
        if (client := variable("CLIENT_ID")) and (secret := variable("CLIENT_SECRET")):
            return self._by_sdk(patience, auth_type="oauth-m2m", client_id=client, client_secret=secret)
        if profile := variable("PROFILE"):
            if _endpoint(_profile_host(profile))[0] != self.host:
                hint = "No credentials were sent. Choose the profile of that workspace."
                raise Unreachable(f"The Databricks profile `{profile}` is not for {self.host}.", hint)
            return self._by_sdk(patience, profile=profile)
        if auth_type := variable("AUTH_TYPE"):
            if auth_type not in ("databricks-oauth", "azure-oauth"):
                raise Unreachable(f"{_PREFIX}AUTH_TYPE must be databricks-oauth or azure-oauth.")
            return {"auth_type": auth_type}
        raise Unreachable("There are no credentials for Databricks.", _LOGIN_HINT)

    def _by_sdk(self, patience: int, **options: Any) -> dict[str, Any]:
        from databricks.sdk.config import Config

        host = f"https://{self.host}" if self.port == 443 else f"https://{self.host}:{self.port}"
        config = Config(host=host, retry_timeout_seconds=patience, http_timeout_seconds=patience, **options)
        return {"credentials_provider": lambda: config.authenticate}


def address(server: Server, settings: Settings) -> Compute:
    variable = settings.environment.get
    named = None if server.pinned and server.get("host") else variable(f"{_PREFIX}SERVER_HOSTNAME")
    host = named or setting("databricks", "host", server, settings)
    if not host and (profile := variable(f"{_PREFIX}PROFILE")):
        host = _profile_host(profile)
    if not host:
        raise Unreachable(f"The server {server.name} names no `host`.", f"Or set {_PREFIX}SERVER_HOSTNAME.")
    if not (path := setting("databricks", "http_path", server, settings) or server.get("httpPath")):
        hint = f"Set {_PREFIX}HTTP_PATH, as in /sql/1.0/warehouses/ID, or the custom property `httpPath`."
        raise Unreachable("Databricks needs the HTTP path of a warehouse or a cluster.", hint)
    name, port = _endpoint(host)
    if (server.pinned or host == server.get("host")) and (given := server.get("port") or "").isdecimal():
        port = int(given)
    return Compute(name, port, "/" + path.lstrip("/"), setting("databricks", "catalog", server, settings))


class Databricks:
    flavor = DATABRICKS

    def __init__(self, connection: Any, catalog: str | None, settings: Settings) -> None:
        self._connection = connection
        self._catalog = catalog
        self._settings = settings
        self._listing = Listing(self.fetch, self._describe)
        self._is_regular = cache(self._read_is_regular)
        self._schemas_of = cache(lambda name: Schemas(DATABRICKS, name, partial(self._columns, name)))
        self._policies = cache(self._read_policies)

    @property
    def schemas(self) -> Schemas:
        return self._schemas_of(self._catalog or self._start[0])

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        """Each query sees its tables as they are when it starts."""
        catalog = self._catalog or self._start[0]
        schemas = [
            setting("databricks", "schema", s.server, self._settings) or self._start[1] for s in sources
        ]
        try:
            self.fetch(f"USE {DATABRICKS.name(catalog, schemas[0])}")
        except (QueryError, QueryRefused):  # a bare name must not find a table in the last contract's schema
            self.fetch("USE system.information_schema")
        yield {
            source: self._locate(source.table.physical_name, catalog, schema)
            for source, schema in zip(sources, schemas, strict=True)
        }

    def fetch(self, sql: str) -> list[Row]:
        def run() -> list[Row]:
            cursor.execute(sql)
            # The connector raises nothing for a query that was cancelled by someone else.
            if cursor.active_result_set.status.name != "SUCCEEDED":
                raise QueryRefused("The query was cancelled on Databricks.")
            return [tuple(row) for row in cursor.fetchall()]

        try:
            cursor = self._connection.cursor()
            rows = within(self._settings.timeout, run, cursor.cancel)
        except TrothError:
            raise
        except Exception as error:
            if isinstance(error, Error) and not _is_lost(error):
                raise classify(str(error)) from None
            raise Unreachable(
                f"The connection to Databricks was lost: {_reason(error, self._settings)}"
            ) from None
        with suppress(Exception):
            cursor.close()
        return rows

    def columns_of(self, sql: str) -> dict[str, Type]:
        return {name: from_text(type) for name, type, _ in self.fetch(f"DESCRIBE QUERY {sql}")}

    def hides(self, sql: str) -> str | None:
        return hidden_in_plan(self.fetch(f"EXPLAIN EXTENDED {sql}"))

    def described(self, database: str | None, schemas: Sequence[str]) -> dict[Place, Entry] | None:
        return read_entries(self, database, schemas) if (database or "").lower() == _LEGACY else None

    def close(self) -> None:
        with suppress(Exception):  # the session ends by itself
            self._connection.close()

    @cached_property
    def _start(self) -> Row:
        return self.fetch("SELECT current_catalog(), current_schema()")[0]

    def _locate(self, physical_name: str, catalog: str, schema: str) -> Located:
        catalog = catalog_of(physical_name) or catalog
        try:
            if not self._is_regular(catalog):
                return self._listing.locate(physical_name, catalog, schema)
        except (QueryError, QueryRefused) as error:
            return error
        found = self._schemas_of(catalog).locate(physical_name, schema)
        if isinstance(found, Absent):
            place = places(physical_name, catalog, [schema])[-1]
            return why_unlisted(DATABRICKS.name(catalog, *place), self.fetch) or found
        if not isinstance(found, Relation):
            return found
        policies = self._policies(catalog)
        return replace(
            found, hidden=policies if isinstance(policies, str) else policies.get((found.schema, found.name))
        )

    def _read_is_regular(self, catalog: str) -> bool:
        """A foreign catalog's `information_schema` is its database's own, and the legacy one has none."""
        if catalog.lower() == _LEGACY:
            return False
        return ("Catalog Type", "Regular") in self.fetch(f"DESCRIBE CATALOG {DATABRICKS.name(catalog)}")

    def _columns(self, catalog: str, wanted: str) -> Iterator[Listed]:
        return (self._listed if self._is_regular(catalog) else self._described)(catalog, wanted)

    def _described(self, catalog: str, schema: str) -> Iterator[Listed]:
        for name, table in (self._listing.tables(catalog, schema) or {}).items():
            for column, type in self._describe(table.sql).items():
                yield Listed(schema, name, table.kind, column, type)

    def _listed(self, catalog: str, wanted: str) -> Iterator[Listed]:
        """Unity Catalog keeps the names of schemas and tables in lower case."""
        rows = self.fetch(_COLUMNS.format(DATABRICKS.name(catalog), DATABRICKS.text(wanted.lower())))
        for schema, table, kind, column, type, nullable, *comments in rows:
            yield Listed(
                schema, table, _KINDS.get(kind, "table"), column, from_text(type), nullable == "NO", *comments
            )

    def _read_policies(self, catalog: str) -> dict[tuple[str | None, str | None], str] | str:
        """Why a table's rows may be out of sight, by table. One reason for all if that cannot be told."""
        try:
            rows = [
                (json.loads(row), why) for row, why in self.fetch(_POLICIES.format(DATABRICKS.name(catalog)))
            ]
        except (QueryError, QueryRefused) as error:
            return f"Row filters and column masks could not be listed: {error.message}"
        return {(row.get("table_schema") or row["schema_name"], row["table_name"]): why for row, why in rows}

    def _describe(self, table: str) -> dict[str, Type]:
        """The plain form cuts a wide struct short, and the JSON form forgets the length of a text."""
        rows = list(takewhile(lambda row: row[1], self.fetch(f"DESCRIBE TABLE {table}")))
        columns = {name: from_text(type) for name, type, _ in rows}
        if cut := {name for name, type, _ in rows if " more field" in type}:
            ((described,),) = self.fetch(f"DESCRIBE TABLE EXTENDED {table} AS JSON")
            columns |= {c["name"]: from_json(c) for c in json.loads(described)["columns"] if c["name"] in cut}
        return columns


def _reason(error: Exception, settings: Settings) -> str:
    """The error in one line, less any credential."""
    context = getattr(error, "context", None) or {}
    status = f" (HTTP {context['http-code']})" if context.get("http-code") else ""
    text = str(error).strip() or type(error).__name__
    for secret in filter(None, map(settings.environment.get, _SECRETS)):
        text = text.replace(secret.strip(), "***")
    return text.partition("\n")[0].partition(". Config: ")[0].rstrip(". :") + status + "."


def _is_lost(error: Exception) -> bool:
    return isinstance(error, OperationalError) or "Invalid SessionHandle" in str(error)


def _endpoint(host: str) -> tuple[str, int]:
    if not (parts := _HOST.fullmatch(host.strip())):
        raise Unreachable(
            "The Databricks host is not a host's name.", "Write it as dbc-1.cloud.databricks.com."
        )
    return parts[1].lower(), int(parts[2] or 443)


def _profile_host(profile: str) -> str:
    """A profile's host. The SDK would go there before it says which one that is."""
    path = Path(os.environ.get("DATABRICKS_CONFIG_FILE") or "~/.databrickscfg").expanduser()
    profiles = configparser.ConfigParser(interpolation=None)
    try:
        profiles.read(path, encoding="utf-8")
        return profiles[profile]["host"]
    except (KeyError, UnicodeError, configparser.Error):  # their text could quote a token
        raise Unreachable(f"{path} has no profile `{profile}` with a `host`.") from None
