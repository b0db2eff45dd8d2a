"""PostgreSQL: one read-only snapshot for each run."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from troth.contract.model import Server
from troth.contract.references import match_name
from troth.engines.messages import timed_out, without_values
from troth.engines.names import find_table, places
from troth.engines.overrides import require_allowed_host, setting
from troth.engines.protocol import Located, Row, Settings, Source
from troth.errors import BadValue, QueryError, QueryRefused, TrothError, Unreachable
from troth.sql.flavors.postgres import POSTGRES
from troth.sql.relation import Absent, Relation
from troth.sql.types import Kind, Type

# pg_catalog, since information_schema leaves out materialized views and what the role cannot read.
_TABLES = """
SELECT n.nspname, c.relname, c.oid, c.relkind::text FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
AND lower(n.nspname::text COLLATE "default") IN (SELECT lower(unnest(%s::text[])))
"""
_COLUMNS = """
SELECT attname, pg_catalog.format_type(atttypid, atttypmod), pg_catalog.row_security_active(attrelid)
FROM pg_catalog.pg_attribute WHERE attrelid = %s::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_TYPE = """
SELECT typtype::text, typname, pg_catalog.format_type(typbasetype, typtypmod), typrelid
FROM pg_catalog.pg_type WHERE pg_catalog.format_type(oid, NULL) = %s
"""
_KINDS = {"v": "view", "m": "materialized view"}
_NOT_UTF8 = "The database is in {}, so lengths and patterns are exact only for ASCII text."
_ROW_SECURITY = "Row-level security hides rows from this role."


@dataclass(frozen=True)
class Database:
    host: str
    port: str | None
    name: str | None
    user: str | None

    def connect(self, settings: Settings) -> "Postgres":
        require_allowed_host(self.host, settings)
        variable = settings.environment.get
        try:
            connection = psycopg.connect(
                host=self.host,
                port=self.port,
                dbname=self.name,
                user=self.user,
                password=variable("DATACONTRACT_POSTGRES_PASSWORD") or variable("PGPASSWORD"),
                sslmode=variable("PGSSLMODE"),
                connect_timeout=variable("DATACONTRACT_CONNECT_TIMEOUT")
                or variable("PGCONNECT_TIMEOUT")
                or 10,
                # Or a server that vanishes in mid-query is waited for as long as the system likes: hours.
                keepalives_idle=30,
                keepalives_interval=10,
                application_name="troth",
                client_encoding="UTF8",
                autocommit=True,
                prepare_threshold=None,
            )
        except (psycopg.Error, UnicodeError) as error:
            raise self._explain(error) from None
        return Postgres(connection, settings, owned=True)

    def _explain(self, error: Exception) -> Unreachable:
        reason = str(error).splitlines()[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
        if "password" in reason or "role " in reason:
            hint = (
                "Set DATACONTRACT_POSTGRES_USERNAME and DATACONTRACT_POSTGRES_PASSWORD, or put them in .env."
            )
        else:
            hint = "Check the server's `host`, `port` and `database`, and that it is running."
        return Unreachable(
            f"Cannot connect to PostgreSQL at {self.host}:{self.port or 5432}: {reason}.", hint
        )


def address(server: Server, settings: Settings) -> Database:
    def value(key: str, libpq_variable: str) -> str | None:
        return setting("postgres", key, server, settings) or settings.environment.get(libpq_variable)

    return Database(
        value("host", "PGHOST") or "localhost",
        value("port", "PGPORT"),
        value("database", "PGDATABASE"),
        value("username", "PGUSER"),
    )


class Postgres:
    flavor = POSTGRES

    def __init__(self, connection: psycopg.Connection[Any], settings: Settings, owned: bool) -> None:
        self.connection = connection
        self.settings = settings
        self.owned = owned

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        schemas = [setting("postgres", "schema", source.server, self.settings) for source in sources]
        # In a caller's open transaction this is a savepoint, and sees what they have not yet committed.
        idle = self.connection.info.transaction_status is TransactionStatus.IDLE
        try:
            with self.connection.transaction(force_rollback=True):
                self._execute(
                    f"SET TRANSACTION {'ISOLATION LEVEL REPEATABLE READ, ' if idle else ''}READ ONLY"
                )
                self._execute(
                    f"SET LOCAL statement_timeout = {math.ceil(self.settings.timeout * 1000)};"
                    "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = ISO; SET LOCAL jit = off;"
                    "SET LOCAL standard_conforming_strings = on"
                )
                located = self._locate(sources, schemas)
                self._execute("SAVEPOINT troth")
                yield located
        except psycopg.Error as error:
            raise Unreachable(f"PostgreSQL stopped answering: {_message(error)}") from None

    def fetch(self, sql: str) -> list[Row]:
        try:
            # Asking for binary results selects the protocol that refuses a second statement.
            return self._execute(sql, binary=True).fetchall()
        except psycopg.Error as error:
            raise self._classify(error) from None
        finally:
            with suppress(psycopg.Error):  # also undoes any setting that a rule's SQL changed
                self._execute("ROLLBACK TO SAVEPOINT troth")

    def close(self) -> None:
        if self.owned:
            self.connection.close()

    def _execute(self, sql: str, *parameters: object, binary: bool = False) -> psycopg.Cursor[Row]:
        cursor = psycopg.Cursor(self.connection, row_factory=tuple_row)
        return cursor.execute(sql, parameters or None, binary=binary, prepare=False)

    def _classify(self, error: psycopg.Error) -> TrothError:
        message, state = _message(error), error.sqlstate or ""
        if self.connection.closed:
            return Unreachable(f"The connection to PostgreSQL was lost: {message}")
        if isinstance(error, psycopg.errors.QueryCanceled) and "timeout" in message:
            return timed_out(self.settings.timeout)
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return QueryRefused(message, "The role needs USAGE on the schema and SELECT on the table.")
        if state[:2] in ("40", "53", "55", "57", "58"):  # the server's state, not the query's text
            return QueryRefused(message)
        if isinstance(error, psycopg.errors.UntranslatableCharacter):  # a sound value that jsonb cannot hold
            return QueryError(message)
        return BadValue(without_values(message)) if state.startswith("22") else QueryError(message)

    def _locate(self, sources: Sequence[Source], schemas: list[str | None]) -> dict[Source, Located]:
        ((database, on_path),) = self._execute("SELECT current_database(), current_schemas(true)::text[]")
        usual = [schema for schema in on_path if schema != "pg_catalog"] or ["public"]
        candidates = {
            source: places(source.table.physical_name, database, [schema] if schema else usual)
            for source, schema in zip(sources, schemas, strict=True)
        }
        catalog: dict[str, dict[str, tuple[int, Relation]]] = {}
        wanted = [schema for each in candidates.values() for schema, _ in each]
        for schema, name, oid, kind in self._execute(_TABLES, wanted):
            relation = Relation(
                POSTGRES.name(schema, name), {}, _KINDS.get(kind, "table"), schema=schema, name=name
            )
            catalog.setdefault(schema, {})[name] = (oid, relation)
        if schemas[0]:  # the rest of the path stays, for the functions of extensions
            first = next(iter(match_name(schemas[0], ((name, name) for name in catalog))), schemas[0])
            path = "concat_ws(', ', %s::text, NULLIF(current_setting('search_path'), ''))"
            self._execute(f"SELECT set_config('search_path', {path}, true)", POSTGRES.name(first))
        return {source: self._describe(find_table(each, catalog)) for source, each in candidates.items()}

    def _describe(self, found: tuple[int, Relation] | Absent) -> Located:
        if isinstance(found, Absent):
            return found
        oid, relation = found
        rows = self._execute(_COLUMNS, oid).fetchall()
        columns = {column: self._resolve(POSTGRES.type(type)) for column, type, _ in rows}
        hidden = _ROW_SECURITY if any(secured for *_, secured in rows) else None
        encoding = self.connection.info.parameter_status("server_encoding")
        notes = () if encoding == "UTF8" else (_NOT_UTF8.format(encoding),)
        return replace(relation, columns=columns, hidden=hidden, notes=notes)

    def _resolve(self, type: Type) -> Type:
        """See through the names of domains, enums, composite types and extensions' types."""
        if type.kind is Kind.ARRAY:
            return replace(
                type, children=tuple((name, self._resolve(child)) for name, child in type.children)
            )
        if type.kind is not Kind.OTHER:
            return type
        match self._execute(_TYPE, type.spelling.partition("(")[0]).fetchone():
            case ("d", _, base, _):
                resolved = self._resolve(POSTGRES.type(base))
            case ("e", *_):
                resolved = POSTGRES.type("enum")
            case ("c", _, _, oid):
                members = self._execute(_COLUMNS, oid).fetchall()
                children = tuple((name, self._resolve(POSTGRES.type(member))) for name, member, _ in members)
                resolved = Type(Kind.STRUCT, "struct", children=children)
            case (_, name, _, _) if name in POSTGRES.types:
                resolved = replace(POSTGRES.types[name], size=type.size)
            case _:
                return type
        return replace(resolved, spelling=type.spelling)


def _message(error: psycopg.Error) -> str:
    return (error.diag.message_primary or str(error).partition("\n")[0]).rstrip(".") + "."
