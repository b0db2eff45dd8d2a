"""The adapter for Snowflake. It has no read-only session, so only single SELECTs are sent."""

import math
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from threading import Thread
from typing import Any, Self
from urllib.parse import urlsplit

import snowflake.connector
from snowflake.connector.constants import FIELD_ID_TO_NAME
from snowflake.connector.errors import Error

from troth.base.errors import BadValue, QueryError, QueryRefused, TrothError, Unreachable
from troth.contract.model import Server
from troth.contract.references import match_name
from troth.engines.addresses import connect_timeout, require_allowed_host, setting
from troth.engines.catalog import Listed, Schemas
from troth.engines.protocol import Located, Row, Settings, Source
from troth.engines.queries import GRACE, timed_out, within, without_rows, without_values
from troth.sql.flavors.snowflake import SNOWFLAKE
from troth.sql.relation import Relation
from troth.sql.types import Kind, Type

_PREFIX = "DATACONTRACT_SNOWFLAKE_"
_CREDENTIALS = {  # the driver's argument, and the variables that give it
    "user": ("USERNAME",),
    "password": ("PASSWORD",),
    "passcode": ("PASSCODE",),
    "token": ("TOKEN",),
    "authenticator": ("AUTHENTICATOR",),
    "private_key": ("PRIVATE_KEY",),
    "private_key_file": ("PRIVATE_KEY_FILE", "PRIVATE_KEY_PATH"),
    "private_key_file_pwd": ("PRIVATE_KEY_FILE_PWD", "PRIVATE_KEY_PASSPHRASE"),
    "workload_identity_provider": ("WORKLOAD_IDENTITY_PROVIDER",),
}
_TIMEOUTS = {
    "login_timeout": ("LOGIN_TIMEOUT", "CONNECTION_TIMEOUT"),
    "network_timeout": ("NETWORK_TIMEOUT",),
    "socket_timeout": ("SOCKET_TIMEOUT",),
}
# Versions of the driver differ in these, and each passes over those that it does not know.
_DRIVER = {
    "application": "troth",
    "platform_detection_timeout_seconds": 0.0,
    "enable_server_session_keep_alive_auto_detection": False,  # closing the session ends its queries
    "auto_cleanup": False,  # its finalizer sets a context variable, which can crash Python 3.11's collector
    "retry_max_attempts": 3,  # or a lost connection is tried again without end
}
_LOOPBACK = ("localhost", "127.0.0.1")

_REFERENCES = """SELECT ref_column_name AS "name", policy_name AS "policy name"
FROM TABLE({0}.information_schema.policy_references(ref_entity_name => {1}, ref_entity_domain => 'table'))
WHERE policy_kind = 'MASKING_POLICY'"""

# An account, a user or a role can set each of these otherwise.
_SESSION = {
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "MULTI_STATEMENT_COUNT": 1,
    **dict.fromkeys(("DATE_INPUT_FORMAT", "TIME_INPUT_FORMAT", "TIMESTAMP_INPUT_FORMAT"), "AUTO"),
    "DATE_OUTPUT_FORMAT": "YYYY-MM-DD",
    "ABORT_DETACHED_QUERY": True,
    "CLIENT_TELEMETRY_ENABLED": False,
}
# Names are listed, since a function of TABLE_SCHEMA would have the whole database's columns read.
_TABLES = "SELECT table_name FROM {database}.information_schema.tables WHERE {wanted}"
_COLUMNS = """
SELECT c.*, t.table_type, t.comment AS table_comment
FROM (SELECT * FROM {database}.information_schema.columns WHERE {wanted}) AS c
LEFT JOIN (SELECT * FROM {database}.information_schema.tables WHERE {wanted}) AS t
ON t.table_schema = c.table_schema AND t.table_name = c.table_name
ORDER BY c.ordinal_position
"""
_KINDS = {"VIEW": "view", "MATERIALIZED VIEW": "materialized view"}
_SIZES = {
    Kind.TEXT: ("CHARACTER_MAXIMUM_LENGTH",),
    Kind.DECIMAL: ("NUMERIC_PRECISION", "NUMERIC_SCALE"),
    **dict.fromkeys((Kind.TIME, Kind.TIMESTAMP), ("DATETIME_PRECISION",)),
}
_TIMED_OUT, _NO_WAREHOUSE, _NOT_VISIBLE, _SESSION_ERRORS = 630, 606, 2003, range(390_000, 391_000)
_TOO_MUCH = 90030
_GRANTS = "The role needs USAGE on the warehouse, the database and the schema, and SELECT on the table."


@dataclass(frozen=True)
class Login:
    """Which account to reach, and as whom."""

    account: str
    host: str
    port: str | None
    warehouse: str | None
    role: str | None
    user: str | None

    @classmethod
    def of(cls, server: Server, settings: Settings) -> Self:
        saved = _saved_connection(settings.environment)

        def ours(key: str, saved_key: str = "") -> str | None:
            """A setting from the person running troth. A contract must not pick their role or account."""
            override = settings.environment.get(_PREFIX + key.upper())
            return (server.pinned and server.get(key)) or override or saved.get(saved_key or key)

        account = (ours("account") or server.get("account") or "").removesuffix(".snowflakecomputing.com")
        host = ours("host") or (None if ours("account") else server.get("host"))
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", account, re.ASCII):
            hint = "Give the server an `account`, such as myorg-myaccount."
            raise Unreachable("The Snowflake server has no valid account identifier.", hint)
        domain = "snowflakecomputing.cn" if ".cn-" in account else "snowflakecomputing.com"
        host = host or f"{account.replace('_', '-')}.{domain}".lower()
        port, warehouse = (ours(key) or server.get(key) for key in ("port", "warehouse"))
        return cls(account, host, port, warehouse, ours("role"), ours("username", "user"))

    def arguments(self, settings: Settings) -> dict[str, Any]:
        """The arguments of the driver's `connect`."""
        _require_allowed(self.host, settings)
        environment = settings.environment
        patience = {"login_timeout": str(connect_timeout(settings, 60))}
        numbers = {"port": self.port or "443", **patience, **_from(environment, _TIMEOUTS)}
        for key, number in numbers.items():
            if not number.isdecimal():
                raise Unreachable(f"Snowflake's {key} must be a whole number, not `{number}`.")
        is_plain = self.host in _LOOPBACK and environment.get(f"{_PREFIX}PROTOCOL") == "http"
        named = {"account": self.account, "host": self.host, "warehouse": self.warehouse, "role": self.role}
        return {
            **_DRIVER,
            **{key: value for key, value in named.items() if value},
            **{key: int(number) for key, number in numbers.items()},
            **self._credentials(settings),
            "protocol": "http" if is_plain else "https",
        }

    def explain(self, reason: str) -> Unreachable:
        if re.search("password|token|jwt|key|user|auth", reason, re.IGNORECASE):
            hint = f"Check {_PREFIX}USERNAME, and its _PASSWORD, _PRIVATE_KEY_FILE or _TOKEN."
        else:
            hint = "Check the server's `account`, and the network."
        return Unreachable(f"Cannot connect to Snowflake at {self.host}: {reason}", hint)

    def _credentials(self, settings: Settings) -> dict[str, Any]:
        saved = _saved_connection(settings.environment)
        given: dict[str, Any] = {key: saved[key] for key in _CREDENTIALS if key in saved}
        given |= _from(settings.environment, _CREDENTIALS) | ({"user": self.user} if self.user else {})
        if given.keys() & {"private_key", "private_key_file"}:
            given["private_key"] = _private_key(given)
            given.setdefault("authenticator", "SNOWFLAKE_JWT")
        elif "token" in given:
            given.setdefault("authenticator", "PROGRAMMATIC_ACCESS_TOKEN")
        elif not given.keys() & {"password", "authenticator"}:
            hint = f"Set {_PREFIX}USERNAME, and one of {_PREFIX}PASSWORD, _PRIVATE_KEY_FILE and _TOKEN."
            raise Unreachable("There are no credentials for Snowflake.", hint)
        if "://" in given.get("authenticator", ""):  # the password goes to that identity provider
            _require_allowed(urlsplit(given["authenticator"]).hostname or "", settings)
        return {key: value for key, value in given.items() if not key.startswith("private_key_")}


@dataclass(frozen=True)
class Database:
    login: Login
    name: str

    @property
    def place(self) -> str:
        return f"{self.login.account.replace('_', '-')}/{self.name}".lower()

    def connect(self, settings: Settings) -> "Snowflake":
        limit = math.ceil(settings.timeout) + GRACE
        tag = settings.environment.get("DATACONTRACT_SNOWFLAKE_QUERY_TAG") or "troth"
        session = {**_SESSION, "QUERY_TAG": tag, "STATEMENT_TIMEOUT_IN_SECONDS": limit}
        session |= {"TIMEZONE": "UTC"} if settings.in_utc else {}
        arguments = {**self.login.arguments(settings), "database": self.name, "session_parameters": session}
        # Or the driver asks every cloud's metadata address where it is. No argument turns that off.
        os.environ.setdefault("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
        try:
            with warnings.catch_warnings(action="ignore"):  # of names that its older versions need
                connection = snowflake.connector.connect(**arguments)
        except (Error, OSError, ValueError) as error:
            raise self.login.explain(_message(error)) from None
        return Snowflake(connection, self.name, settings)


def address(server: Server, settings: Settings) -> Database:
    if not (name := setting("snowflake", "database", server, settings)):
        raise Unreachable("The Snowflake server names no `database`.", "Add one beside `account`.")
    return Database(Login.of(server, settings), name)


class Snowflake:
    flavor = SNOWFLAKE

    def __init__(self, connection: Any, database: str, settings: Settings) -> None:
        self.connection = connection
        self.settings = settings
        # The login has resolved the name, as Snowflake would in a query.
        self.database: str = connection.database or database
        self._schemas_of = cache(lambda name: Schemas(SNOWFLAKE, name, partial(self._read, name)))
        self.schemas = self._schemas_of(self.database)
        self._schema: str | None = None
        self._tables: list[str] = []
        self._policies = Policies(self._records, self.database)
        self._cancelling = Thread()

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        located = {
            source: self._schemas_for(source.table.physical_name).locate(
                source.table.physical_name, setting("snowflake", "schema", source.server, self.settings)
            )
            for source in sources
        }
        self._use(setting("snowflake", "schema", sources[0].server, self.settings))
        self._tables = [each.sql for each in located.values() if isinstance(each, Relation)]
        yield located

    def fetch(self, sql: str) -> list[Row]:
        return self._select(sql)[1]

    def columns_of(self, sql: str) -> dict[str, Type]:
        def type_of(column: Any) -> Type:
            name = FIELD_ID_TO_NAME[column.type_code]
            return SNOWFLAKE.type(f"NUMBER({column.precision},{column.scale})" if name == "FIXED" else name)

        return {column.name: type_of(column) for column in self._select(without_rows(sql))[0]}

    def hides(self, sql: str) -> str | None:
        return self._policies.hides(sql, (table for table in self._tables if table in sql))

    def close(self) -> None:
        with suppress(Error):
            self.connection.close()

    def _select(self, sql: str) -> tuple[list[Any], list[Row]]:
        if "->>" in sql:  # it chains statements, and the chain counts as one
            raise QueryError("troth sends Snowflake no SQL that holds `->>`, which starts another statement.")
        return self._execute(sql)

    def _schemas_for(self, physical_name: str) -> Schemas:
        """The database that a name of three parts begins with, which is in capitals unless it is quoted."""
        first = physical_name.partition(".")[0]
        if physical_name.count(".") != 2 or first.strip('"').casefold() == self.database.casefold():
            return self.schemas
        return self._schemas_of(first.strip('"') if first.startswith('"') else first.upper())

    def _use(self, wanted: str | None) -> None:
        """Set the schema of the bare names in a rule's SQL. It must never be the last run's."""
        columns = self.schemas.columns(wanted) if wanted else ()
        names = match_name(wanted or "", {each.schema: each.schema for each in columns}.items())
        if (schema := next(iter(names), None)) != self._schema:
            self._execute(f"USE SCHEMA {SNOWFLAKE.name(self.database, schema or 'INFORMATION_SCHEMA')}")
            self._schema = schema

    def _read(self, database: str, schema: str) -> Iterator[Listed]:
        spellings = dict.fromkeys((schema, schema.upper(), schema.lower()))
        for row in self._columns(database, f"table_schema IN ({', '.join(map(SNOWFLAKE.text, spellings))})"):
            yield Listed(
                row["TABLE_SCHEMA"],
                row["TABLE_NAME"],
                _KINDS.get(row["TABLE_TYPE"], "table"),
                row["COLUMN_NAME"],
                _type(row),
                row["IS_NULLABLE"] == "NO",
                row["COMMENT"],
                row["TABLE_COMMENT"],
            )

    def _columns(self, name: str, schemas: str, tables: Sequence[str] = ()) -> list[dict[str, Any]]:
        """The columns of these tables, or of all. What is too much for one query is read in halves."""
        database = SNOWFLAKE.name(name)
        only = f" AND table_name IN ({', '.join(map(SNOWFLAKE.text, tables))})" if tables else ""
        try:
            return self._records(_COLUMNS.format(database=database, wanted=schemas + only))
        except _TooMuch:
            listing = _TABLES.format(database=database, wanted=schemas)
            tables = tables or sorted({table for (table,) in self._execute(listing)[1]})
            if not (half := len(tables) // 2):
                raise
            return self._columns(name, schemas, tables[:half]) + self._columns(name, schemas, tables[half:])

    def _records(self, sql: str) -> list[dict[str, Any]]:
        columns, rows = self._execute(sql)
        return [dict(zip((each.name for each in columns), row, strict=True)) for row in rows]

    def _execute(self, sql: str) -> tuple[list[Any], list[Row]]:
        def run() -> tuple[list[Any], list[Row]]:
            with self.connection.cursor() as cursor:
                rows = cursor.execute(sql).fetchall()
                return list(cursor.description), rows

        def cancel() -> None:
            with suppress(Error), self.connection.cursor() as cursor:
                cursor.execute(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({self.connection.session_id})")

        def start_cancelling() -> None:
            """Cancel in a thread, since a server that has vanished would keep that waiting too."""
            if not self._cancelling.is_alive():
                self._cancelling = Thread(target=cancel, daemon=True)
                self._cancelling.start()

        if self._cancelling.is_alive():  # it would end this query
            self._cancelling.join(GRACE)
        try:
            return within(self.settings.timeout, run, start_cancelling)
        except (Error, OSError) as error:
            raise self._classify(error) from None

    def _classify(self, error: Exception) -> TrothError:
        message, number = _message(error), getattr(error, "errno", None)
        state = getattr(error, "sqlstate", None) or ""
        if state in ("", "n/a") or state.startswith("08") or number in _SESSION_ERRORS:
            return Unreachable(f"The connection to Snowflake was lost: {message}")
        if number == _TIMED_OUT:  # the warehouse has a limit of its own
            return QueryRefused(message, timed_out(self.settings.timeout).hint)
        if number == _TOO_MUCH:
            return _TooMuch(message)
        if number == _NO_WAREHOUSE:
            return Unreachable(message, "Set DATACONTRACT_SNOWFLAKE_WAREHOUSE to one that the role may use.")
        if number == _NOT_VISIBLE or state == "42501":
            return QueryRefused(message, _GRANTS)
        if state[:2] in ("53", "57"):  # the warehouse's state, not the query's text
            return QueryRefused(message)
        if state.startswith("22"):
            return BadValue(without_values(message))
        return QueryError(message if state[0].isdigit() else without_values(message))  # as a UDF fails


def _require_allowed(host: str, settings: Settings) -> None:
    """`.env` can point at a key that is not its own. A saved connection names its own hosts."""
    saved, given = _saved_connection(settings.environment), _from(settings.environment, _CREDENTIALS)
    is_elsewhere = saved and host not in (
        saved.get("host"),
        urlsplit(saved.get("authenticator", "")).hostname,
    )
    is_stored = is_elsewhere or given.keys() & {"private_key_file", "workload_identity_provider"}
    require_allowed_host("snowflake", host, settings, "The sign-in to Snowflake" if is_stored else None)


def _from(environment: Mapping[str, str], variables: Mapping[str, tuple[str, ...]]) -> dict[str, str]:
    found = {key: [environment.get(_PREFIX + name) for name in names] for key, names in variables.items()}
    return {key: value for key, values in found.items() if (value := next(filter(None, values), None))}


def _private_key(given: Mapping[str, str]) -> bytes:
    """The key as every version of the driver takes it, from PEM or bare base64, encrypted or not."""
    from base64 import b64decode

    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization as keys

    passphrase = given.get("private_key_file_pwd", "").encode() or None
    try:
        text = given.get("private_key") or Path(given["private_key_file"]).expanduser().read_text("ascii")
        if "-----" in text:  # a secret store may have spelt out its line breaks
            key = keys.load_pem_private_key(text.replace("\\n", "\n").encode(), passphrase)
        else:
            key = keys.load_der_private_key(b64decode(text), passphrase)
    except OSError as error:
        raise Unreachable(f"Cannot read the file in {_PREFIX}PRIVATE_KEY_FILE: {error.strerror}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        hint = f"It must be PKCS#8. Set {_PREFIX}PRIVATE_KEY_FILE_PWD if, and only if, it is encrypted."
        raise Unreachable("The private key for Snowflake cannot be read.", hint) from None
    return key.private_bytes(keys.Encoding.DER, keys.PrivateFormat.PKCS8, keys.NoEncryption())


def _saved_connection(environment: Mapping[str, str]) -> dict[str, str]:
    """An entry of connections.toml, if a variable asks for one. The driver would hide where it leads."""
    home, file, name = (
        environment.get(_PREFIX + key) for key in ("HOME", "CONNECTIONS_FILE", "DEFAULT_CONNECTION_NAME")
    )
    if not (home or file or name):
        return {}
    import tomllib

    folder = home or environment.get("SNOWFLAKE_HOME") or "~/.snowflake"
    path = Path(file or Path(folder, "connections.toml")).expanduser()
    try:
        entry = tomllib.loads(path.read_text(encoding="utf-8")).get(name or "default")
    except (OSError, ValueError) as error:
        raise Unreachable(f"Cannot read {path}: {getattr(error, 'strerror', 'it is not TOML')}.") from None
    if not isinstance(entry, dict):
        hint = f"Name one in {_PREFIX}DEFAULT_CONNECTION_NAME."
        raise Unreachable(f"{path} has no connection `{name or 'default'}`.", hint)
    return {key: str(value) for key, value in entry.items()}


@dataclass
class Policies:
    """Row access and masking policies, as far as Snowflake shows them to the role."""

    records: Callable[[str], list[dict[str, Any]]]
    """Runs a statement, and gives its rows by column name."""
    database: str
    _masked: dict[str, list[str]] = field(default_factory=dict)

    def hides(self, sql: str, tables: Iterable[str]) -> str | None:
        """The plan goes beneath views, and any role may see it. `tables` are those that the query names."""
        plan = self.records(f"EXPLAIN USING TABULAR {sql}")
        for step in plan:
            if policy := re.search(r'([^"]*) \(\+ RowAccessPolicy', step["objects"] or ""):
                return f"A row access policy on {policy[1]} may hide rows from this role."
        # A plan does not show a mask, and has no scan where the mask is a constant.
        scans = [(s["objects"], s["expressions"] or "") for s in plan if s["operation"] == "TableScan"]
        for table, mentions in [*((table, sql) for table in tables), *scans]:
            for column in self._masked_columns(table):
                if re.search(rf"(?<!\w){re.escape(column)}(?!\w)", mentions, re.IGNORECASE):
                    return f"A masking policy on the column {column} may hide its values from this role."
        return None

    def _masked_columns(self, table: str) -> list[str]:
        """DESCRIBE leaves out masks that go by tags. POLICY_REFERENCES needs more than SELECT."""
        if (key := table.replace('"', "")) not in self._masked:
            columns = []
            references = _REFERENCES.format(SNOWFLAKE.name(self.database), SNOWFLAKE.text(table))
            for sql in (f"DESCRIBE TABLE {table}", references):
                with suppress(QueryError, QueryRefused):  # the role may see only the view above this table
                    columns += [row["name"] for row in self.records(sql) if row["policy name"]]
            self._masked[key] = columns
        return self._masked[key]


class _TooMuch(QueryRefused):
    """The information schema refuses a query that would return many rows. How many is not documented."""


def _type(row: Mapping[str, Any]) -> Type:
    type = SNOWFLAKE.type(row["DATA_TYPE"])
    size = tuple(int(row[key]) for key in _SIZES.get(type.kind, ()) if row.get(key) is not None)
    if not size:
        return type
    name = "VARCHAR" if type.name == "varchar" else row["DATA_TYPE"]  # the catalog calls it TEXT
    return replace(type, size=size, spelling=f"{name}({','.join(map(str, size))})")


def _message(error: Exception) -> str:
    return " ".join(str(getattr(error, "raw_msg", None) or error).split()).rstrip(".") + "."
