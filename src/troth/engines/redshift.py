"""The adapter for Redshift. It has no savepoints, so each query has a read-only transaction of its own."""

import math
import socket
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from threading import Lock
from typing import Any

import redshift_connector
from botocore.exceptions import BotoCoreError, ClientError
from redshift_connector.error import Error

from troth.base.errors import BadValue, QueryError, QueryRefused, TrothError, Unreachable
from troth.contract.model import Server
from troth.contract.references import match_name
from troth.engines.addresses import connect_timeout, host_name, require_allowed_host, setting
from troth.engines.catalog import Listed, Schemas, places, why_unlisted
from troth.engines.protocol import Located, Row, Settings, Source
from troth.engines.queries import GRACE, Locked, Replaced, within, without_rows, without_values
from troth.sql.flavors.redshift import REDSHIFT
from troth.sql.relation import Absent, Relation
from troth.sql.types import Kind, Type

_PREFIX = "DATACONTRACT_REDSHIFT_"

_OF_COLUMN = """c.table_name, t.table_type, c.column_name, c.is_nullable, c.remarks, t.remarks,
  c.data_type, c.character_maximum_length, c.numeric_precision, c.numeric_scale"""
# These views also have late-binding views and external tables, which pg_attribute leaves out.
_LOCAL = f"""
SELECT c.table_schema, {_OF_COLUMN}
FROM svv_columns AS c JOIN svv_tables AS t ON t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE LOWER(c.table_schema) = LOWER({{schema}}) ORDER BY c.ordinal_position
"""
# Only these have a datashare's tables. They ask its producer, so they are the second choice.
_SHARED = f"""
SELECT c.schema_name, {_OF_COLUMN}
FROM svv_all_columns AS c JOIN svv_all_tables AS t
ON t.database_name = c.database_name AND t.schema_name = c.schema_name AND t.table_name = c.table_name
WHERE LOWER(c.database_name) = LOWER({{database}}) AND LOWER(c.schema_name) = LOWER({{schema}})
ORDER BY c.ordinal_position
"""
_IDS = """
SELECT n.nspname, c.relname, c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE {}
"""
_AWAITED = """
SELECT n.nspname, c.relname FROM pg_locks AS l
JOIN pg_class AS c ON c.oid = l.relation JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE l.pid = {} AND NOT l.granted
"""
_BRIEF = 1
"""Seconds that a query waits for a table that has already cost a whole time-out."""
_FAILURES = (Error, OSError, struct.error)
_SSL_MODES = {"verify-full": "verify-full", "disable": None} | dict.fromkeys(
    ("verify-ca", "require", "prefer", "allow"), "verify-ca"
)


@dataclass(frozen=True)
class Database:
    host: str
    port: int
    name: str
    user: str | None

    @property
    def place(self) -> str:
        return f"{host_name(self.host)}:{self.port}/{self.name}".lower()

    def connect(self, settings: Settings) -> "Redshift":
        mode = settings.environment.get(f"{_PREFIX}SSLMODE") or "verify-full"
        if mode not in _SSL_MODES:
            raise Unreachable(f"{_PREFIX}SSLMODE is `{mode}`.", "Use verify-full, verify-ca or disable.")
        arguments = {"ssl": mode != "disable", "sslmode": _SSL_MODES[mode], **self._credentials(settings)}
        require_allowed_host(
            "redshift", self.host, settings, "The sign-in to AWS" if "iam" in arguments else None
        )
        return Redshift(partial(self._open, arguments, settings), self.name, settings)

    def _open(self, arguments: dict[str, Any], settings: Settings) -> Any:
        patience = connect_timeout(settings, 10)
        try:
            # The driver has one time-out for connecting and for queries, so the address is tried first.
            socket.create_connection((self.host, self.port), patience).close()
            connection = redshift_connector.connect(
                host=self.host,
                port=self.port,
                database=self.name,
                application_name="troth",
                timeout=math.ceil(settings.timeout) + 60,
                tcp_keepalive_idle=30,
                max_prepared_statements=0,
                **arguments,
            )
        except Exception as error:  # the driver lets those of all its libraries through
            if isinstance(error, BotoCoreError | ClientError) or _state(error).startswith("28"):
                hint = f"Set {_PREFIX}USERNAME and {_PREFIX}PASSWORD, or sign in to AWS to use IAM."
            else:
                hint = "Check the server's `host`, `port` and `database`, and the cluster's security group."
            where = f"{self.host}:{self.port}"
            raise Unreachable(f"Cannot connect to Redshift at {where}: {_message(error)}", hint) from None
        connection.autocommit = True
        return connection

    def _credentials(self, settings: Settings) -> dict[str, Any]:
        def variable(name: str, prefix: str = _PREFIX) -> str | None:
            return settings.environment.get(prefix + name) or None

        method = (variable("AUTHENTICATION") or ("password" if variable("PASSWORD") else "iam")).lower()
        if method == "password":
            if not self.user:
                raise Unreachable("There is no user name for Redshift.", f"Set {_PREFIX}USERNAME.")
            return {"user": self.user, "password": variable("PASSWORD") or ""}
        if method != "iam":
            raise Unreachable(f"{_PREFIX}AUTHENTICATION is `{method}`.", "Use password or iam.")
        workgroup, user = variable("WORKGROUP"), variable("DB_USER") or self.user
        is_serverless = bool(workgroup) or ".redshift-serverless." in self.host
        cluster = variable("CLUSTER_IDENTIFIER") or (".redshift." in self.host and self.host.split(".")[0])
        if not (is_serverless or cluster):
            hint = f"Set {_PREFIX}PASSWORD or, for IAM, {_PREFIX}CLUSTER_IDENTIFIER or {_PREFIX}WORKGROUP."
            raise Unreachable("There are no credentials for Redshift.", hint)
        keys = ("access_key_id", "secret_access_key", "session_token")
        return {
            "iam": True,
            "is_serverless": is_serverless,
            "serverless_work_group": workgroup,
            "cluster_identifier": cluster or None,
            "region": variable("REGION") or variable("REGION", "DATACONTRACT_S3_"),
            "db_user": user,
            "group_federation": not (user or is_serverless),  # the database user is then the IAM identity
            "db_groups": [group.strip() for group in (variable("DB_GROUPS") or "").split(",") if group],
            "auto_create": (variable("AUTO_CREATE") or "").lower() in ("1", "true"),
            **{key: variable(key.upper(), "DATACONTRACT_S3_") for key in keys},
        }


def address(server: Server, settings: Settings) -> Database:
    host, port, name = (setting("redshift", key, server, settings) for key in ("host", "port", "database"))
    # Under IAM the name alone picks the user, so a contract has no say in it.
    user = (server.pinned and server.get("username")) or settings.environment.get(f"{_PREFIX}USERNAME")
    if not host or not name:
        raise Unreachable(f"The Redshift server names no `{'database' if host else 'host'}`.")
    if not (port := port or "5439").isdecimal() or int(port) > 65535:
        raise Unreachable(f"The Redshift server's `port` is `{port}`, which is no port.")
    return Database(host, int(port), name, user)


class Redshift:
    flavor = REDSHIFT

    def __init__(self, open: Callable[[], Any], database: str, settings: Settings) -> None:
        self.connection = open()
        self.settings = settings
        self._catalog = Catalog(database, self._select)
        self._open = open
        self._given_up: set[str] = set()
        """Locked tables that have cost a whole time-out."""
        self._busy = Lock()
        self._described: Sequence[Row] = ()
        """The columns of the last result."""
        try:
            ((self._process,),) = self._send("SELECT pg_backend_pid()")
            self._send(f"SET statement_timeout TO {math.ceil((settings.timeout + GRACE) * 1000)}")
            if settings.in_utc:
                self._send("SET timezone TO 'UTC'")
            self._send("SET datestyle TO 'ISO, YMD'")
            self._send("SET query_group TO 'troth'")
            self._send("SET enable_case_sensitive_identifier TO true")  # or quoted names are folded too
        except _FAILURES as error:
            self.close()
            raise Unreachable(f"Redshift stopped answering: {_message(error)}") from None

    @property
    def schemas(self) -> Schemas:
        return self._catalog.schemas

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        schemas = [setting("redshift", "schema", each.server, self.settings) or "public" for each in sources]
        located = {
            source: self._catalog.locate(source.table.physical_name, schema)
            for source, schema in zip(sources, schemas, strict=True)
        }
        self._use(schemas[0])
        yield located
        with suppress(Unreachable):  # the run has its outcomes, and the next one will notice
            self._catalog.require_unreplaced(located.values())

    def fetch(self, sql: str) -> list[Row]:
        if self._given_up:
            self._refuse_if_still_locked(sql)
        try:
            return self._select(sql)
        except Locked as error:
            self._given_up.add(error.table)
            raise

    def columns_of(self, sql: str) -> dict[str, Type]:
        self.fetch(without_rows(sql))
        described = self._described
        (types,) = self._select(
            f"SELECT {', '.join(f'format_type({int(id)}, NULL)' for _, id, *_ in described)}"
        )
        return {name: REDSHIFT.type(type) for (name, *_), type in zip(described, types, strict=True)}

    def hides(self, sql: str) -> str | None:
        """The catalog shows policies only to their administrators. The plan shows them to every user."""
        try:
            plan = self._select(sql, "EXPLAIN ")
        except QueryError as error:
            return f"Redshift gives no plan, which would show any row-level security: {error.message}"
        is_secured = any("SecureScan" in step for (step,) in plan)
        return "Row-level security may hide rows from this user." if is_secured else None

    def close(self) -> None:
        if not self._busy.locked():
            with suppress(*_FAILURES):
                self.connection.close()

    def _use(self, schema: str) -> None:
        """One that the session cannot be set to, as a datashare's may be, leaves no earlier one in force."""
        real = {each.schema: each.schema for each in self.schemas.columns(schema)}
        for name in (*match_name(schema, real.items()), "pg_catalog"):
            with suppress(QueryError):
                self._guarded(partial(self._send, f"SET search_path TO {REDSHIFT.name(name)}"))
                return

    def _refuse_if_still_locked(self, sql: str) -> None:
        """A plan needs the same locks as its query, and little time otherwise."""
        try:
            self._select(sql, "EXPLAIN ", _BRIEF)
        except (QueryError, QueryRefused) as error:
            if isinstance(error, Locked) and error.table in self._given_up:
                raise

    def _select(self, sql: str, prefix: str = "", seconds: float | None = None) -> list[Row]:
        def undone(begin: str) -> list[Row]:
            self._send(begin)
            try:
                return self._send(prefix + sql)  # as a prepared statement, which cannot be several
            finally:
                self._send("ROLLBACK")  # also undoes any setting that a rule's SQL changed

        try:
            return self._guarded(partial(undone, "BEGIN READ ONLY"), seconds)
        except QueryError as error:
            if "transaction is read-only" not in error.message:
                raise
        # Redshift answers some SELECTs, as of views, through temporary tables, and counts that as writing.
        from troth.sql.rule_sql import parse_select

        parse_select(sql, REDSHIFT.dialect)
        return self._guarded(partial(undone, "BEGIN"), seconds)

    def _send(self, sql: str) -> list[Row]:
        cursor = self.connection.cursor().execute(sql)
        self._described = cursor.description or self._described
        return list(map(tuple, cursor.fetchall())) if cursor.description else []

    def _guarded(self, work: Callable[[], list[Row]], seconds: float | None = None) -> list[Row]:
        awaited: list[Row] = []

        def alone() -> list[Row]:
            with self._busy:
                return work()

        def cancel() -> None:
            with closing(self._open()) as other:
                with suppress(Error):
                    awaited.extend(other.cursor().execute(_AWAITED.format(self._process)).fetchall())
                other.cursor().execute(f"SELECT pg_cancel_backend({self._process})")

        if self._busy.locked():  # its answer would be taken for the next query's
            raise Unreachable("The connection to Redshift was lost: a cancelled query never ended.")
        try:
            return within(seconds or self.settings.timeout, alone, cancel)
        except QueryRefused:
            if awaited:
                raise Locked(".".join(awaited[0])) from None
            raise
        except _FAILURES as error:
            raise _classify(error) from None


class Catalog:
    """The tables of the server's own database, and of the others that a query can reach, as in datashares."""

    def __init__(self, database: str, fetch: Callable[[str], list[Row]]) -> None:
        self._database, self._fetch = database, fetch
        self._schemas_of = cache(lambda name: Schemas(REDSHIFT, name, partial(self._read, name)))
        self._ids: dict[str, int] = {}
        """Of the tables that have been listed. A table that is renamed into another's place has a new one."""

    @property
    def schemas(self) -> Schemas:
        return self._schemas_of(None)

    def locate(self, physical_name: str, schema: str) -> Located:
        first, _, rest = physical_name.partition(".")
        database, name = (first.strip('"'), rest) if rest.count(".") == 1 else (self._database, physical_name)
        other = None if database.casefold() == self._database.casefold() else database
        found = self._schemas_of(other).locate(name, schema)
        if isinstance(found, Absent):
            table = REDSHIFT.name(*filter(None, [other]), *places(name, "", [schema])[-1])
            return why_unlisted(table, self._fetch) or found
        return found

    def require_unreplaced(self, found: Iterable[Located]) -> None:
        """Raise `Changed` if a table is no longer the one that was listed, and forget what was."""
        listed = {each.sql: each for each in found if isinstance(each, Relation) and each.sql in self._ids}
        ids = ", ".join(str(self._ids[name]) for name in listed)
        now = self._read_ids(f"c.oid IN ({ids})") if listed else {}
        for name, table in listed.items():
            if now.get(name) != self._ids[name]:
                self._schemas_of.cache_clear()
                self._ids.clear()
                raise Replaced(f"{table.schema}.{table.name}")

    def _read(self, database: str | None, schema: str) -> Iterator[Listed]:
        names = {"database": REDSHIFT.text(database or self._database), "schema": REDSHIFT.text(schema)}
        rows = []
        if not database:
            with suppress(QueryError, QueryRefused):  # a datashare's database need not have this catalog
                self._ids |= self._read_ids(f"LOWER(n.nspname) = LOWER({names['schema']})")
            rows = self._fetch(_LOCAL.format(**names))
        for row in rows or self._fetch(_SHARED.format(**names)):
            real, table, kind, column, nullable, comment, table_comment, *type = row
            kind, required = "view" if kind == "VIEW" else "table", nullable == "NO"
            # Even one query's snapshot may be older than the table, which then looks empty.
            yield Listed(real, table, kind, column, _type(*type), required, comment, table_comment, "never")

    def _read_ids(self, where: str) -> dict[str, int]:
        return {REDSHIFT.name(schema, table): id for schema, table, id in self._fetch(_IDS.format(where))}


def _type(name: str, length: int | None, precision: int | None, scale: int | None) -> Type:
    type = REDSHIFT.type(name)
    size = {Kind.TEXT: (length,), Kind.DECIMAL: (precision, scale)}.get(type.kind, ())
    known = tuple(number for number in size if number is not None)
    if type.size or not known or len(known) < len(size):
        return type
    return replace(type, size=known, spelling=f"{name}({','.join(map(str, known))})")


def _classify(error: Exception) -> TrothError:
    message, state = _message(error), _state(error)
    if not state or state.startswith(("08", "57P")):
        return Unreachable(f"The connection to Redshift was lost: {message}")
    if state == "42501":
        return QueryRefused(message, "The user needs USAGE on the schema and SELECT on the table.")
    if state[:2] in ("40", "53", "55", "57", "58"):  # the cluster's state, not the query's text
        return QueryRefused(message)
    if state.startswith("22"):
        return BadValue(without_values(message))
    return QueryError(without_values(message) if state == "XX000" else message)  # as compute nodes fail


def _fields(error: Exception) -> dict[str, str]:
    """The fields of the server's own error message."""
    return error.args[0] if error.args and isinstance(error.args[0], dict) else {}


def _state(error: Exception) -> str:
    return _fields(error).get("C", "")


def _message(error: Exception) -> str:
    cause = error.args[-1] if error.args and isinstance(error.args[-1], Exception) else error
    text = _fields(error).get("M") or getattr(cause, "strerror", None) or str(cause)
    return text.partition("\n")[0].partition(". We noticed")[0].rstrip(".") + "."
