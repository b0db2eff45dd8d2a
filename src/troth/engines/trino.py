"""The adapter for Trino. It has no snapshot that spans queries, so each sees the data as it then is."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any
from urllib.parse import urlsplit

from trino import auth, dbapi, exceptions

from troth.base.errors import BadValue, QueryError, QueryRefused, TrothError, Unreachable
from troth.contract.model import Server
from troth.engines.addresses import connect_timeout, host_name, require_allowed_host, setting
from troth.engines.catalog import Listed, Schemas, places, why_unlisted
from troth.engines.protocol import Located, Row, Settings, Source
from troth.engines.queries import within, without_rows, without_values
from troth.sql.flavors.trino import TRINO
from troth.sql.relation import Absent
from troth.sql.types import Type

_COLUMNS = """
SELECT ordinal_position, table_name, column_name, data_type, is_nullable, comment
FROM {catalog}.information_schema.columns WHERE table_schema = {schema}
UNION ALL SELECT 0, table_name, NULL, table_type, NULL, NULL
FROM {catalog}.information_schema.tables WHERE table_schema = {schema}
"""
# Some versions leave the quotes off a row's field names.
_TYPE_WORDS = "|".join(sorted({name.split()[0] for name in TRINO.types} | {"interval"}))
_SPACED_FIELD = re.compile(rf'(?:(?<=row\()|(?<=, ))([^,()"]+ [^,()" ]+)(?= (?:{_TYPE_WORDS})\b(?! zone))')
_BAD_VALUE = ("INVALID_CAST_ARGUMENT", "NUMERIC_VALUE_OUT_OF_RANGE", "INVALID_FUNCTION_ARGUMENT")
_STOPPED = (
    "USER_CANCELED",
    "ADMINISTRATIVELY_KILLED",
    "ADMINISTRATIVELY_PREEMPTED",
    "ABANDONED_QUERY",
    "QUERY_REJECTED",
)
_CREDENTIALS = (
    "Set DATACONTRACT_TRINO_USERNAME and DATACONTRACT_TRINO_PASSWORD, or DATACONTRACT_TRINO_JWT_TOKEN."
)


@dataclass(frozen=True)
class Coordinator:
    scheme: str
    host: str
    port: int
    catalog: str | None
    user: str | None

    @property
    def place(self) -> str:
        return f"{host_name(self.host)}:{self.port}/{self.catalog or ''}"

    @property
    def url(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def connect(self, settings: Settings) -> "Trino":
        require_allowed_host("trino", self.host, settings)
        variable, credentials = settings.environment.get, _credentials(self.user, settings)
        if credentials and self.scheme != "https":
            raise Unreachable(
                "Credentials are sent to Trino only over HTTPS.", "Take `http://` out of `host`."
            )
        patience = connect_timeout(settings, 10)
        connect = partial(
            dbapi.Connection,
            host=self.url,
            user=self.user or (None if credentials else "troth"),  # a token names its own user
            auth=credentials,
            verify=variable("REQUESTS_CA_BUNDLE") or True,
            request_timeout=(patience, max(patience, 60)),
            catalog=self.catalog,
            source="troth",
            client_tags=["troth"],
            timezone="UTC" if settings.in_utc else None,
            # Results are a few numbers, not worth spooling through other hosts.
            encoding=None,  # type: ignore[arg-type]
        )
        return Trino(self, connect, settings)


def address(server: Server, settings: Settings) -> Coordinator:
    host, port, catalog, user = (
        setting("trino", key, server, settings) for key in ("host", "port", "catalog", "username")
    )
    try:
        url = urlsplit(host if host and "://" in host else f"//{host or 'localhost'}")
        is_overridden = not server.pinned and settings.environment.get("DATACONTRACT_TRINO_PORT")
        number = int(port) if port and (is_overridden or not url.port) else url.port
    except ValueError:
        raise Unreachable("Trino's address is not valid.", "Check the server's `host` and `port`.") from None
    scheme = url.scheme or ("https" if _method(settings) or number == 443 else "http")
    number = number or (443 if scheme == "https" else 8080)
    return Coordinator(scheme, url.hostname or "", number, catalog and catalog.lower(), user)


def _method(settings: Settings) -> str | None:
    """How to authenticate. None is by user name alone."""
    method, password, token = (
        settings.environment.get(f"DATACONTRACT_TRINO_{name}")
        for name in ("AUTHENTICATION", "PASSWORD", "JWT_TOKEN")
    )
    method = method.strip().lower() if method else "jwt" if token and not password else "basic"
    return None if method == "basic" and not password else method


def _credentials(user: str | None, settings: Settings) -> auth.Authentication | None:
    match method := _method(settings):
        case None:
            return None
        case "basic" if user:
            return auth.BasicAuthentication(user, settings.environment["DATACONTRACT_TRINO_PASSWORD"])
        case "jwt" if token := settings.environment.get("DATACONTRACT_TRINO_JWT_TOKEN"):
            return auth.JWTAuthentication(token.strip())
        case "oauth2":
            return auth.OAuth2Authentication()
        case "basic" | "jwt":
            raise Unreachable("The credentials for Trino are incomplete.", _CREDENTIALS)
    raise Unreachable(f"DATACONTRACT_TRINO_AUTHENTICATION is `{method}`.", "It must be basic, jwt or oauth2.")


class Trino:
    flavor = TRINO

    def __init__(
        self, address: Coordinator, connect: Callable[..., dbapi.Connection], settings: Settings
    ) -> None:
        self.address, self.settings, self._connect = address, settings, connect
        self._connection = connect()
        self._schemas_of: dict[str, Schemas] = {}
        self._query_ids: dict[str, str | None] = {}
        try:  # Nothing is sent before the first statement, and this one needs no worker.
            self.fetch(f"USE {TRINO.name(address.catalog or 'system', 'information_schema')}")
        except TrothError as error:
            self.close()
            raise Unreachable(error.message, error.hint) from None

    @property
    def schemas(self) -> Schemas:
        return self._schemas(self.address.catalog)

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        self.close()  # A connection holds no state on the server, and its schema is fixed.
        self._connection = self._connect(schema=self.address.catalog and self._schema(sources[0].server))
        yield {source: self._locate(source) for source in sources}

    def fetch(self, sql: str) -> list[Row]:
        return self._run(self._connection.cursor(), sql)

    def columns_of(self, sql: str) -> dict[str, Type]:
        self._run(cursor := self._connection.cursor(), without_rows(sql))
        return {each.name: _type(each.type_code) for each in cursor.description}

    def _run(self, cursor: Any, sql: str) -> list[Row]:
        try:
            rows = within(self.settings.timeout, lambda: cursor.execute(sql).fetchall(), cursor.cancel)
        except exceptions.TrinoQueryError as error:
            raise _classify(error) from None
        except exceptions.TrinoDataError:
            raise QueryError("The query gives a value that Python cannot hold.") from None
        except (exceptions.Error, exceptions.HttpError, OSError, ValueError, KeyError) as error:
            raise self._unreachable(error) from None  # the last two: what answered is not Trino
        self._query_ids[sql] = cursor.query_id
        return list(map(tuple, rows))

    def hides(self, sql: str) -> str | None:
        """Trino's record of a query names the filters and masks that it applied, also beneath a view."""
        request = self._connection._create_request()  # type: ignore[no-untyped-call]
        try:  # The client has no call for this record.
            record = request.get(request.get_url(f"/v1/query/{self._query_ids[sql]}?pruned=true")).json()
            for table in record["referencedTables"]:
                if table["filters"]:
                    return f"A row filter on {table['table']} may hide rows from this user."
                if masked := [each["column"] for each in table["columns"] if each.get("mask")]:
                    return f"A mask on the column {masked[0]} may hide its values from this user."
        except (exceptions.Error, exceptions.HttpError, OSError, ValueError, KeyError, TypeError):
            return "Trino does not give its record of the query, which would show any row filter or mask."
        return None

    def close(self) -> None:
        self._connection.close()  # type: ignore[no-untyped-call]

    def _schemas(self, catalog: str | None) -> Schemas:
        if not catalog:
            raise Unreachable("No catalog is named.", "Give the server a `catalog`.")
        return self._schemas_of.setdefault(catalog, Schemas(TRINO, catalog, partial(self._read, catalog)))

    def _schema(self, server: Server) -> str | None:
        schema = setting("trino", "schema", server, self.settings)
        return schema and schema.lower()

    def _locate(self, source: Source) -> Located:
        name, schema = source.table.physical_name, self._schema(source.server)
        schemas = (
            self._schemas(name.partition(".")[0].strip('"').lower()) if name.count(".") == 2 else self.schemas
        )
        if isinstance(found := schemas.locate(name, schema), Absent):
            catalog = schemas.database or ""
            place = places(name, catalog, [schema] if schema else [])[-1]
            return why_unlisted(TRINO.name(catalog, *place), self.fetch) or found
        return found

    def _read(self, catalog: str, schema: str) -> Iterator[Listed]:
        schema = schema.lower()  # as Trino has every name
        rows = self.fetch(_COLUMNS.format(catalog=TRINO.name(catalog), schema=TRINO.text(schema)))
        views = {table for position, table, _, kind, *_ in rows if not position and kind == "VIEW"}
        for _, table, column, spelling, nullable, comment in sorted(
            filter(itemgetter(0), rows), key=itemgetter(0)
        ):
            type = _type(spelling)
            yield Listed(
                schema, table, "view" if table in views else "table", column, type, nullable == "NO", comment
            )

    def _unreachable(self, error: Exception) -> Unreachable:
        text = str(error)
        if status := re.match(r"error (\d+)", text):
            reason = f"it answered with HTTP {status[1]}"
            hint = _CREDENTIALS if status[1] in ("401", "403") else "Check the server's `host` and `port`."
        elif "CERTIFICATE_VERIFY_FAILED" in text or "CA certificate" in text:
            reason, hint = (
                "its certificate is not trusted",
                "Name the one that signed it in REQUESTS_CA_BUNDLE.",
            )
        elif "SSL" in text:
            reason, hint = "it does not answer over HTTPS", "Credentials need the server's HTTPS port."
        else:  # The text itself may quote a header that holds the token.
            cause = re.search(r"\[Errno -?\d+\] ([\w ]+)|(timed out)", text)
            reason = (cause[1] or cause[2]).lower() if cause else "it gave no valid answer"
            hint = "Check the server's `host` and `port`, and that it is running."
        return Unreachable(f"Cannot reach Trino at {self.address.url}: {reason}.", hint)


def _type(spelling: str) -> Type:
    return TRINO.type(_SPACED_FIELD.sub(r'"\1"', spelling))


def _classify(error: exceptions.TrinoQueryError) -> TrothError:
    message = re.sub(r"^line \d+:\d+: ", "", error.message).rstrip(".") + "."
    if error.error_name == "PERMISSION_DENIED":
        return QueryRefused(message, "The user needs SELECT on the table.")
    if error.error_name in _BAD_VALUE:
        return BadValue(without_values(re.sub(r"(?s): .*", ".", message)))  # a value may follow a colon
    in_the_text = error.error_type == "USER_ERROR" or error.error_name in (
        "COMPILER_ERROR",
        "GENERIC_INTERNAL_ERROR",
    )
    return QueryError(message) if in_the_text and error.error_name not in _STOPPED else QueryRefused(message)
