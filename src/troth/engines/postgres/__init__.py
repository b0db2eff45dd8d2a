"""The adapter for PostgreSQL. Each run reads one read-only snapshot."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from troth.base.errors import BadValue, QueryError, QueryRefused, TrothError, Unreachable
from troth.contract.model import Server
from troth.contract.references import match_name
from troth.engines.addresses import host_name, require_allowed_host, setting
from troth.engines.catalog import Entry, Place, find_table, places
from troth.engines.postgres.catalog import (
    FACTS,
    FILTERED,
    SECURED,
    WORK_MEM,
    is_row_security,
    read_entries,
    with_facts,
)
from troth.engines.postgres.locks import BRIEF, QUEUEING, Locks, limit
from troth.engines.protocol import Located, Row, Settings, Source
from troth.engines.queries import Blocked, Locked, LockWaits, timed_out, without_rows, without_values
from troth.sql.flavors.postgres import POSTGRES
from troth.sql.relation import Absent, Relation, Steady
from troth.sql.types import Kind, Type

# pg_catalog, since information_schema leaves out materialized views and what the role cannot read.
_TABLES = """
SELECT n.nspname, c.relname, c.oid, c.relkind::text, c.reltuples FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
AND lower(n.nspname::text COLLATE "default") IN (SELECT lower(unnest(%s::text[])))
"""
_COLUMNS = """
SELECT attrelid, attname, pg_catalog.format_type(atttypid, atttypmod)
FROM pg_catalog.pg_attribute WHERE attrelid = ANY(%s::oid[]) AND attnum > 0 AND NOT attisdropped
ORDER BY attnum
"""
_SPELLINGS = "SELECT pg_catalog.format_type(unnest(%s::oid[]), unnest(%s::integer[]))"
_TYPE = """
SELECT typtype::text, typname, pg_catalog.format_type(typbasetype, typtypmod), typrelid
FROM pg_catalog.pg_type WHERE pg_catalog.format_type(oid, NULL) = %s
"""
# One connection waits while another runs the longest query, which the statement's time-out bounds.
_MAY_IDLE = "SET LOCAL idle_in_transaction_session_timeout = 0"
_KINDS = {"v": "view", "m": "materialized view"}
_NOT_UTF8 = "The database is in {}, so lengths and patterns are exact only for ASCII text."
_IN_A_FUNCTION = "a function reads a table that has row-level security."


@dataclass(frozen=True)
class Database:
    host: str
    port: str | None
    name: str | None
    user: str | None

    @property
    def place(self) -> str:
        return f"{host_name(self.host)}:{self.port or 5432}/{self.name}"

    def connect(self, settings: Settings) -> "Postgres":
        variable = settings.environment.get
        password = variable("DATACONTRACT_POSTGRES_PASSWORD") or variable("PGPASSWORD") or None
        require_allowed_host("postgres", self.host, settings, None if password else _password_for_any_host())
        try:
            connection = psycopg.connect(
                host=self.host,
                port=self.port,
                dbname=self.name,
                user=self.user,
                password=password,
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
        return Postgres(connection, settings, owned=True, database=self)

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

    def __init__(
        self,
        connection: psycopg.Connection[Any],
        settings: Settings,
        owned: bool,
        database: Database | None = None,
    ) -> None:
        self.connection = connection
        self.settings = settings
        self.owned = owned
        self._database = database
        """Where more connections can be had."""
        self._others: list[Postgres] = []
        self._joined: list[Postgres] = []
        """Those of the others that share the current snapshot."""
        self._ending = ExitStack()
        self._locks = Locks(self._execute)
        self._waits = LockWaits(settings.timeout)
        self._held: Sequence[str] = ()
        self._secured: set[Row] = set()
        """Those of the held tables that have row-level security."""
        self._hidden: dict[str, str] = {}
        """The queries of this run that row-level security applied to."""

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        try:
            with self._waits.entering(partial(self._holding, sources), self._wait) as located, self._ending:
                self._ending.callback(self._joined.clear)
                self._ending.callback(self._hidden.clear)
                yield located
        except psycopg.Error as error:
            raise Unreachable(f"PostgreSQL stopped answering: {_message(error)}") from None

    def lanes(self, count: int) -> Sequence["Postgres"]:
        """Connections that share this snapshot, for queries at once. Fewer if the server has no more."""
        while self._database and len(self._joined) < count - 1:
            shared = self._export()
            try:
                if len(self._others) == len(self._joined):
                    self._others.append(self._database.connect(self.settings))
                other = self._others[len(self._joined)]
                self._ending.enter_context(other._joining(self, *shared))
                self._joined.append(other)
            except Blocked:  # a loader is waiting for this run, and a newcomer would queue behind it
                break
            except (psycopg.Error, Unreachable) as error:
                logging.getLogger("troth").debug("Going on with fewer connections: %s", type(error).__name__)
                self._database = None
        return [self, *self._joined][:count]

    def cancel(self) -> None:
        with suppress(psycopg.Error):
            self.connection.cancel_safe(timeout=5)

    def fetch(self, sql: str) -> list[Row]:
        try:
            with self._undone():
                rows = self._select(sql)
                secured = set(self._execute(SECURED))
                filtered = self._execute(FILTERED).fetchall() if secured else []
            unheld = {oid for (oid,) in secured - self._secured}
            if (filtered or unheld) and (reason := self._why_hidden(sql, filtered, unheld)):
                self._hidden[sql] = f"This role may not see all rows: {reason}"
            return rows
        except psycopg.Error as error:
            raise self._classify(error) from None

    def columns_of(self, sql: str) -> dict[str, Type]:
        try:
            with self._undone():
                result = self._execute(without_rows(sql), binary=True)
                names, raw = [each.name for each in result.description or ()], result.pgresult
                assert raw
                ids, sizes = ([read(at) for at in range(len(names))] for read in (raw.ftype, raw.fmod))
                types = self._execute(_SPELLINGS, ids, sizes).fetchall()
                return {
                    name: self._resolve(POSTGRES.type(t)) for name, (t,) in zip(names, types, strict=True)
                }
        except psycopg.Error as error:
            raise self._classify(error) from None

    def hides(self, sql: str) -> str | None:
        return self._hidden.get(sql)

    def entries(self, schema: str | None) -> dict[Place, Entry]:
        return read_entries(self, schema)

    def close(self) -> None:
        if self.owned:
            self.connection.close()
        for other in self._others:
            other.close()

    @contextmanager
    def _holding(self, sources: Sequence[Source], locked: Collection[str]) -> Iterator[dict[Source, Located]]:
        is_alone = self.connection.info.transaction_status is TransactionStatus.IDLE
        with self._transaction():  # a look at the catalog would fix the snapshot of the run's own
            _, read = self._find(sources)
            ((queueing,),) = self._execute(QUEUEING)
        with self._transaction():
            self._locks.take(sorted(read.difference(locked)), deadline=monotonic() + queueing)
            found, read = self._find(sources)
            self._held = sorted(read.difference(locked))
            self._locks.hold(self._held, deadline=monotonic() + queueing)
            self._locks.require_unreplaced()
            tables = {table for table in found.values() if not isinstance(table, Absent)}
            steady: Steady = "run" if is_alone else "query"  # a caller's transaction may have no snapshot
            located: dict[Row, Located] = {
                table: Locked(".".join(table[:2])) if relation.sql in locked else relation
                for table, relation in self._describe(tables, steady).items()
            }
            self._secured = set(self._execute(SECURED))
            self._execute("SAVEPOINT troth")
            yield {
                source: each if isinstance(each, Absent) else located[each] for source, each in found.items()
            }

    def _wait(self, table: str, seconds: float) -> None:
        with self._transaction():
            self._locks.wait(table, seconds)

    @contextmanager
    def _transaction(self, snapshot: str | None = None) -> Iterator[None]:
        # In a caller's open transaction this is a savepoint, and sees what they have not yet committed.
        idle = self.connection.info.transaction_status is TransactionStatus.IDLE
        with self.connection.transaction(force_rollback=True):
            self._execute(f"SET TRANSACTION {'ISOLATION LEVEL REPEATABLE READ, ' if idle else ''}READ ONLY")
            if snapshot:
                self._execute(f"SET TRANSACTION SNAPSHOT {POSTGRES.text(snapshot)}")
            zone = "SET LOCAL TimeZone = 'UTC';" if self.settings.in_utc else ""
            self._execute(
                f"{limit('statement_timeout', self.settings.timeout)}; {zone}"
                "SET LOCAL DateStyle = ISO; SET LOCAL jit = off;"
                "SET LOCAL standard_conforming_strings = on; SET LOCAL row_security = on"
            )
            yield

    def _export(self) -> Row:
        """The snapshot's name, which cannot be had inside a savepoint, and the settings that go with it."""
        self._execute("RELEASE SAVEPOINT troth")
        (row,) = self._execute(
            "SELECT pg_export_snapshot(), current_setting('search_path'), current_setting('work_mem')"
        )
        self._execute(f"{_MAY_IDLE}; SAVEPOINT troth")
        return row

    @contextmanager
    def _joining(self, first: "Postgres", snapshot: str, *settings: str) -> Iterator[None]:
        with self._transaction(snapshot):
            self._execute(
                "SELECT set_config('search_path', %s, true), set_config('work_mem', %s, true)", *settings
            )
            self._locks.hold(first._held, deadline=monotonic() + BRIEF)
            self._hidden, self._secured = first._hidden, first._secured
            self._execute(f"{_MAY_IDLE}; SAVEPOINT troth")
            yield

    @contextmanager
    def _undone(self) -> Iterator[None]:
        try:
            yield
        finally:
            with suppress(psycopg.Error):  # also undoes any setting that a rule's SQL changed
                self._execute("ROLLBACK TO SAVEPOINT troth")

    def _select(self, sql: str) -> list[Row]:
        # Asking for binary results selects the protocol that refuses a second statement.
        rows = self._execute(sql, binary=True).fetchall()
        self._locks.require_unreplaced()  # a function may have read a table that was not held
        return rows

    def _why_hidden(self, sql: str, filtered: Sequence[Row], unheld: Collection[int]) -> str | None:
        """Sends the query again, with the server told to refuse it where a policy applies."""
        try:
            with self._undone():
                self._execute("SET LOCAL row_security = off")
                self._execute(sql, binary=True)
        except psycopg.Error as error:
            if not is_row_security(error):
                raise
            is_in_function = error.diag.context is not None  # which may run as any role
            return _message(error) if is_in_function or filtered else None
        was_caught = any(is_own and oid in unheld for oid, is_own in filtered)
        return _IN_A_FUNCTION if was_caught else None

    def _execute(self, sql: str, *parameters: object, binary: bool = False) -> psycopg.Cursor[Row]:
        cursor = psycopg.Cursor(self.connection, row_factory=tuple_row)
        return cursor.execute(sql, parameters or None, binary=binary, prepare=False)

    def _classify(self, error: psycopg.Error) -> TrothError:
        message, state = _message(error), error.sqlstate or ""
        if self.connection.closed:
            return Unreachable(f"The connection to PostgreSQL was lost: {message}")
        if isinstance(error, psycopg.errors.QueryCanceled) and "timeout" in message:
            return timed_out(self.settings.timeout)
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return Locked()
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            return QueryRefused(message, "The role needs USAGE on the schema and SELECT on the table.")
        if state[:2] in ("40", "53", "55", "57", "58"):  # the server's state, not the query's text
            return QueryRefused(message)
        if isinstance(error, psycopg.errors.UntranslatableCharacter):  # a sound value that jsonb cannot hold
            return QueryError(message)
        return BadValue(without_values(message)) if state.startswith("22") else QueryError(message)

    def _find(self, sources: Sequence[Source]) -> tuple[dict[Source, Row | Absent], set[str]]:
        """Each source's row of `_TABLES`, and the names of all the tables whose rows will be read."""
        ((database, on_path),) = self._execute("SELECT current_database(), current_schemas(true)::text[]")
        usual = [schema for schema in on_path if schema != "pg_catalog"] or ["public"]
        schemas = [setting("postgres", "schema", source.server, self.settings) for source in sources]
        candidates = {
            source: places(source.table.physical_name, database, [schema] if schema else usual)
            for source, schema in zip(sources, schemas, strict=True)
        }
        in_rules = [*filter(None, schemas[:1]), *usual]
        others = [places(name, database, in_rules) for source in sources for name in source.also_read]
        catalog: dict[str, dict[str, Row]] = {}
        wanted = {schema for each in (*candidates.values(), *others) for schema, _ in each}
        for table in self._execute(_TABLES, list(wanted)):
            catalog.setdefault(table[0], {})[table[1]] = table
        if schemas[0]:  # the rest of the path stays, for the functions of extensions
            first = next(iter(match_name(schemas[0], ((name, name) for name in catalog))), schemas[0])
            path = "concat_ws(', ', %s::text, NULLIF(current_setting('search_path'), ''))"
            self._execute(f"SELECT set_config('search_path', {path}, true)", POSTGRES.name(first))
        found = {source: find_table(each, catalog) for source, each in candidates.items()}
        read = [
            *(table for source, table in found.items() if not source.shape_only),
            *(find_table(each, catalog) for each in others),
        ]
        return found, {_name(table) for table in read if not isinstance(table, Absent)}

    def _describe(self, tables: Collection[Row], steady: Steady) -> dict[Row, Relation]:
        """The relations for rows of `_TABLES`: two queries for any number, and more if some are large."""
        columns: dict[int, dict[str, Type]] = {oid: {} for _, _, oid, *_ in tables}
        for oid, column, type in self._execute(_COLUMNS, list(columns)).fetchall():
            columns[oid][column] = self._resolve(POSTGRES.type(type))
        encoding = self.connection.info.parameter_status("server_encoding")
        notes = () if encoding == "UTF8" else (_NOT_UTF8.format(encoding),)
        sizes = {oid: int(rows) if rows > 0 else None for _, _, oid, _, rows in tables}  # none before ANALYZE
        facts = self._facts([oid for oid, size in sizes.items() if self.flavor.tuning.is_large(size)])
        filtered = {oid for oid, is_own in self._execute(FILTERED) if is_own}

        def relation(schema: str, name: str, oid: int, kind: str, _: float) -> Relation:
            bare = Relation(POSTGRES.name(schema, name), columns[oid], _KINDS.get(kind, "table"))
            hidden = (
                f"Row-level security may hide rows of {name} from this role." if oid in filtered else None
            )
            whole = replace(bare, schema=schema, name=name, notes=notes, hidden=hidden, size=sizes[oid])
            # No lock of ours reaches what lies behind a foreign table.
            return with_facts(replace(whole, steady="never" if kind == "f" else steady), oid, facts)

        return {table: relation(*table) for table in tables}

    def _facts(self, oids: list[int]) -> list[Row]:
        """Rows of `FACTS`. They only save time, so a server that lacks this catalog goes without."""
        if oids:
            with suppress(psycopg.DatabaseError), self.connection.transaction():
                self._execute(WORK_MEM)
                return self._execute(FACTS, oids).fetchall()
        return []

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
                members = self._execute(_COLUMNS, [oid]).fetchall()
                children = tuple((name, self._resolve(POSTGRES.type(each))) for _, name, each in members)
                resolved = Type(Kind.STRUCT, "struct", children=children)
            case (_, name, _, _) if name in POSTGRES.types:
                resolved = replace(POSTGRES.types[name], size=type.size)
            case _:
                return type
        return replace(resolved, spelling=type.spelling)


def _name(table: Row) -> str:
    return POSTGRES.name(*table[:2])


def _message(error: psycopg.Error) -> str:
    return (error.diag.message_primary or str(error).partition("\n")[0]).rstrip(".") + "."


def _password_for_any_host() -> str | None:
    """The password that libpq finds by itself and would send to any host, in words."""
    if os.environ.get("PGSERVICE"):
        return "PGSERVICE"
    usual = Path(os.environ.get("APPDATA", ""), "postgresql/pgpass.conf") if os.name == "nt" else "~/.pgpass"
    with suppress(OSError, RuntimeError):  # there is no such file, or no home
        file = Path(os.environ.get("PGPASSFILE") or usual).expanduser()
        if any(line.startswith(b"*:") for line in file.read_bytes().splitlines()):
            return f"The password for `*` in {file}"
    return None
