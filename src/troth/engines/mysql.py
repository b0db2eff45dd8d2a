"""The adapter for MySQL and MariaDB. The server says which it is, whatever the contract calls it."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial

from mysql.connector import ClientFlag, Error, MySQLConnection

from troth.base.errors import BadValue, QueryError, QueryRefused, TrothError, Unreachable
from troth.contract.model import Field, Logical, Server, Table
from troth.engines.addresses import connect_timeout, host_name, require_allowed_host, setting
from troth.engines.catalog import Labels, Listed, Schemas, labels_in, places, why_unlisted
from troth.engines.protocol import Located, Row, Settings, Source
from troth.engines.queries import GRACE, Blocked, Locked, LockWaits, Replaced, within, without_values
from troth.sql.flavor import Flavor, Quotes, doubled
from troth.sql.flavors.mysql import ESCAPES, MARIADB, MYSQL
from troth.sql.relation import Absent, Relation, Steady
from troth.sql.types import LOOSE_TEXT, NUMERIC, Kind, Type
from troth.sql.values import CONTAINERS

# A rule's SQL was written for these modes. Others, such as EMPTY_STRING_IS_NULL, would change troth's own.
_KEPT_MODES = {
    *("ANSI_QUOTES", "PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES", "IGNORE_SPACE"),
    *("ONLY_FULL_GROUP_BY", "NO_UNSIGNED_SUBTRACTION"),
}
_SETTINGS = (
    "time_zone = '+00:00', sql_notes = 0, sql_auto_is_null = 0, sql_select_limit = 18446744073709551615, "
    "lock_wait_timeout = 1"  # a run that waits longer lets go of its other tables between tries
)
# Its cache of subqueries is keyed by the column's collation, and would give `A` the answer for `a`.
_MARIADB_SETTINGS = "default_regex_flags = '', optimizer_switch = 'subquery_cache=off'"

_LOGIN_REFUSED = (1045, 1698)
_LOST = {1053, 1152, 1927, 3169, 4031}  # and the driver's own, from 2000 to 2999
_DENIED = {1044, 1142, 1143, 1227, 1345, 1370}
_SERVER_STATE = {1021, 1037, 1038, 1041, 1114, 1226, 1317, 1969, 3024}
_LOCK_WAIT = 1205
_REPLACED = {1213, 1412}
"""A deadlock with a loader, which ends the transaction, and a table that is newer than the snapshot."""
_BAD_VALUE = {1264, 1265, 1292, 1300, 1366, 1411, 1441, 1525, 1690, 1916, 1917, 1918, 1977, 3140, 3141}
_DEPRECATED = {1287, 1681}

# Three queries, since MariaDB reads every database unless each is given the name outright.
_TABLES = """
SELECT table_schema, table_name, table_type, engine, table_comment
FROM information_schema.tables WHERE table_schema = {0}{1}
"""
_COLUMNS = """
SELECT table_schema, table_name, column_name, column_type, is_nullable, column_comment
FROM information_schema.columns WHERE table_schema = {0}{1} ORDER BY ordinal_position
"""
_CHECKS = """
SELECT table_name, check_clause FROM information_schema.check_constraints WHERE constraint_schema = {0}{1}
"""
_JSON_CHECK = re.compile(r"""json_valid\(([`"])((?:(?!\1).|\1\1)*)\1\)""", re.DOTALL)
_ESCAPED = re.compile(r"\\(.)")
_IN_A_LABEL = {"0": "\0", "n": "\n", "r": "\r"}
_TIMED = (Kind.TIME, Kind.TIMESTAMP)


@dataclass(frozen=True)
class Host:
    """An address with no database, since one query can join the tables of several."""

    name: str
    port: str
    user: str | None

    @property
    def place(self) -> str:
        return f"{host_name(self.name)}:{self.port}"

    def connect(self, settings: Settings) -> "MySQL":
        require_allowed_host("mysql", self.name, settings)
        return MySQL(Session(partial(self._open, settings), settings.timeout), settings)

    def _open(self, settings: Settings) -> MySQLConnection:
        variable = settings.environment.get
        authority = variable("DATACONTRACT_MYSQL_SSL_CA")
        verified = {"ssl_ca": authority, "ssl_verify_cert": True, "ssl_verify_identity": True}
        try:
            return MySQLConnection(
                host=self.name,
                port=int(self.port),
                user=self.user or "",
                password=variable("DATACONTRACT_MYSQL_PASSWORD") or variable("MYSQL_PWD") or "",
                connection_timeout=connect_timeout(settings, 10),
                client_flags=[-ClientFlag.MULTI_STATEMENTS],
                charset="utf8mb4",
                collation="utf8mb4_general_ci",  # the driver's default is unknown to MariaDB
                conn_attrs={"program_name": "troth"},
                autocommit=True,
                **(verified if authority else {}),
            )
        except (Error, OSError, ValueError, OverflowError) as error:
            if isinstance(error, Error) and error.errno in _LOGIN_REFUSED:
                hint = "Set DATACONTRACT_MYSQL_USERNAME and DATACONTRACT_MYSQL_PASSWORD, or put them in .env."
            elif authority and re.search("SSL|TLS|CA ", str(error)):
                hint = "DATACONTRACT_MYSQL_SSL_CA must name the certificate that signed this host's."
            else:
                hint = "Check the server's `host` and `port`, and that it is running."
            raise Unreachable(
                f"Cannot connect to MySQL at {self.name}:{self.port}: {_reason(error)}", hint
            ) from None


def address(server: Server, settings: Settings) -> Host:
    host, port, user = (setting("mysql", key, server, settings) for key in ("host", "port", "username"))
    return Host(host or "localhost", port or "3306", user)


class Session:
    """One connection, set up so that no verdict depends on the server's defaults."""

    def __init__(self, connect: Callable[[], MySQLConnection], timeout: float) -> None:
        self._connect, self._timeout = connect, timeout
        self._connection = connect()
        self._busy = False
        try:
            self._set_up()
        except (QueryError, QueryRefused) as error:
            self.close()
            raise Unreachable(f"Cannot set up the session on MySQL: {error.message}") from None

    def _set_up(self) -> None:
        ((version, mode),) = self.run("SELECT @@version, @@sql_mode LIMIT 1")
        modes = sorted(_KEPT_MODES.intersection(mode.split(",")))
        self.is_mariadb = "mariadb" in version.lower()
        self.flavor = _flavor(self.is_mariadb, "NO_BACKSLASH_ESCAPES" not in modes)
        limit = min(self._timeout + GRACE, 4_000_000)
        own = (
            f"{_MARIADB_SETTINGS}, max_statement_time = {limit}"
            if self.is_mariadb
            # By default a table's UPDATE_TIME is that of up to a day ago.
            else f"max_execution_time = {round(limit * 1000)}, information_schema_stats_expiry = 0"
        )
        self.run(f"SET SESSION sql_mode = '{','.join(modes)}', {_SETTINGS}, {own}")
        self.run("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def run(self, sql: str, strict: bool = False, grace: float = 0) -> list[Row]:
        """A statement's rows. When `strict`, a warning is an error: the server has made up a value."""
        if self._busy:
            raise Unreachable("MySQL stopped answering.")
        try:
            return within(self._timeout + grace, lambda: self._run(sql, strict), self._cancel)
        except Error as error:
            raise _classify(error.errno, _reason(error)) from None
        except UnicodeError:
            raise QueryError("The query or its result is not valid UTF-8.") from None

    def close(self) -> None:
        with suppress(Error):
            self._connection.shutdown() if self._busy else self._connection.close()

    def _run(self, sql: str, strict: bool) -> list[Row]:
        self._busy = True
        try:
            rows, warned = self._ask(f"/* troth */ {sql}")
            if strict and warned:
                warnings, _ = self._ask("SHOW WARNINGS")
                for level, code, message in warnings:
                    if level != "Note" and code not in _DEPRECATED:
                        raise _classify(code, message.rstrip(".") + ".")
                if len(warnings) < warned:
                    raise QueryError("The query gave warnings, which the server did not keep.")
            return rows
        finally:
            self._busy = False

    def _ask(self, sql: str) -> tuple[list[Row], int]:
        """The rows, and the number of warnings. A cursor would cost a round trip, to ping the server."""
        if "columns" not in self._connection.cmd_query(sql.encode()):
            return [], 0
        rows, end = self._connection.get_rows()
        return rows, end["warning_count"] if end else 0

    def _cancel(self) -> None:
        with closing(self._connect()) as other:
            other.cmd_query(f"KILL QUERY {self._connection.connection_id}")


class MySQL:
    """The engine. Each run reads one read-only snapshot."""

    def __init__(self, session: Session, settings: Settings) -> None:
        self.session, self.settings = session, settings
        self.flavor = session.flavor
        self.schemas = Schemas(self.flavor, None, partial(_list_columns, session))
        self._waits = LockWaits(settings.timeout)

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        self._use(self._database(sources[0].server))
        with self._waits.entering(partial(self._holding, sources)) as located:
            yield located

    def fetch(self, sql: str) -> list[Row]:
        return self.session.run(sql, strict=True)

    def close(self) -> None:
        self.session.close()

    def _database(self, server: Server) -> str | None:
        """The server's database. MySQL's schemas are its databases, so either key names one."""
        given = server.get("schema") if server.pinned else None
        return given or setting("mysql", "database", server, self.settings) or server.get("schema")

    def _use(self, database: str | None) -> None:
        """Set the database of bare names. With none, they must not find the tables of the run before."""
        spellings = [each.schema for each in self.schemas.columns(database)] if database else []
        name = spellings[0] if spellings and database not in spellings else database
        try:
            self.session.run(f"USE {self.flavor.name(name or 'information_schema')}")
        except (QueryError, QueryRefused) as error:
            hint = "Check the server's `database`, and that the user may read it."
            raise Unreachable(error.message, hint) from None

    @contextmanager
    def _holding(self, sources: Sequence[Source], locked: Collection[str]) -> Iterator[dict[Source, Located]]:
        """Lock the tables before the first row fixes the snapshot, to which a newer table looks empty."""
        own = {
            source: place
            for source in sources
            if not source.shape_only and (place := self._place(source.table.physical_name, source.server))
        }
        others = (self._place(name, sources[0].server) for source in sources for name in source.also_read)
        tables = {self.flavor.name(*place) for place in (*own.values(), *others) if place}
        # The shape that was listed before the tables were held may be that of the ones they have replaced.
        names = {name for _, name in own.values()}
        fresh = Schemas(self.flavor, None, partial(_list_columns, self.session, only=names))

        def locate(source: Source) -> Located:
            if source not in own:
                return self._locate(source, self.schemas)
            if self.flavor.name(*own[source]) in locked:
                return Locked(".".join(own[source]))
            return self._locate(source, fresh)

        self.session.run("START TRANSACTION READ ONLY")
        try:
            for table in sorted(tables.difference(locked)):
                self._hold(table)
            yield {source: locate(source) for source in sources}
        finally:
            with suppress(TrothError):
                self.session.run("ROLLBACK")

    def _hold(self, table: str) -> None:
        """Lock it until the transaction ends. Any failure but a lock's is left for the checks to meet."""
        try:
            self.session.run(f"SELECT 1 FROM {table} LIMIT 0", grace=GRACE)
        except (Locked, Replaced):
            raise Blocked(table) from None
        except (QueryError, QueryRefused):
            pass

    def _place(self, name: str, server: Server) -> tuple[str, str] | None:
        """A table's database and name, as the catalog spells it or, if it is not listed, as it is written."""
        database = self._database(server)
        found = self.schemas.locate(name, database)
        if isinstance(found, Relation) and found.schema and found.name:
            return found.schema, found.name
        return next(reversed(places(name, "", [database] if database else [])), None)

    def _locate(self, source: Source, schemas: Schemas) -> Located:
        name, database = source.table.physical_name, self._database(source.server)
        if not (place := self._place(name, source.server)):
            return QueryRefused(
                f"No database is named in which to look for {name}.", "Give the server a `database`."
            )
        found = schemas.locate(name, database)
        listed = self.schemas.locate(name, database)  # which knows of the database's other tables
        if isinstance(found, Relation) and isinstance(listed, Relation) and listed.steady != "run":
            found = replace(found, steady=listed.steady)
        if isinstance(found, Absent):
            absent = listed if isinstance(listed, Absent) else found
            return why_unlisted(self.flavor.name(*place), self.session.run) or absent
        if not isinstance(found, Relation):
            return found
        lacks_one = any(not found.find(str(column.field.lineage[0])) for column in source.table.columns)
        refusal = why_unlisted(found.sql, self.session.run) if lacks_one else None
        return refusal or _as_contracted(found, source.table, self.session)


@cache
def _flavor(is_mariadb: bool, backslash_escapes: bool) -> Flavor:
    quotes = Quotes("'", ESCAPES) if backslash_escapes else doubled("'")
    return replace(MARIADB if is_mariadb else MYSQL, text_quotes=quotes)


def _classify(code: int | None, message: str) -> TrothError:
    if code is None or code < 0 or code in _LOST or 2000 <= code < 3000:
        return Unreachable(f"The connection to MySQL was lost: {message}")
    if code in _DENIED:
        return QueryRefused(message, "The user needs SELECT on the table.")
    if code == _LOCK_WAIT:
        return Locked()
    if code in _REPLACED:
        return Replaced()
    if code in _SERVER_STATE:
        return QueryRefused(message)
    return BadValue(without_values(message)) if code in _BAD_VALUE else QueryError(message)


def _reason(error: Exception) -> str:
    return ((error.msg if isinstance(error, Error) else None) or str(error)).rstrip(".") + "."


def _list_columns(session: Session, wanted: str, only: Collection[str] = ()) -> Iterator[Listed]:
    """The columns of all of a database's tables, or `only` those of these names."""
    for (schema,) in session.run("SHOW DATABASES"):
        if schema.casefold() == wanted.casefold():
            yield from _columns_in(session, schema, only)


def _columns_in(session: Session, schema: str, only: Collection[str]) -> Iterator[Listed]:
    text = session.flavor.text
    narrowed = f" AND table_name IN ({', '.join(map(text, only))})" if only else ""

    def ask(query: str) -> list[Row]:
        rows = session.run(query.format(text(schema), narrowed))
        # Some versions of MySQL send parts of the catalog as bytes.
        return [tuple(v.decode() if isinstance(v, bytes | bytearray) else v for v in row) for row in rows]

    tables = {row[:2]: row[2:] for row in ask(_TABLES)}
    engines = {engine for _, engine, _ in tables.values() if engine}  # a view may stand on any of them
    columns = [row for row in ask(_COLUMNS) if row[0] == schema and row[:2] in tables]
    may_hold_json = session.is_mariadb and any(type == "longtext" for _, _, _, type, *_ in columns)
    json = {
        (table, check[2].replace(check[1] * 2, check[1]))
        for table, clause in (ask(_CHECKS) if may_hold_json else ())
        if (check := _JSON_CHECK.fullmatch(clause))
    }
    for _, table, name, spelling, nullable, comment in columns:
        kind, engine, about = tables[schema, table]
        is_view = kind.endswith("VIEW")
        type = _type("json" if spelling == "longtext" and (table, name) in json else spelling, session.flavor)
        kind, about = ("view", None) if is_view else ("table", about or None)
        required = nullable == "NO" and not is_view
        steady: Steady = "run" if (engines if is_view else {engine}) <= {"InnoDB"} else "query"
        yield Listed(schema, table, kind, name, type, required, comment or None, about, steady, _labels(type))


def _labels(type: Type) -> Labels | None:
    if not (labels := labels_in(type)):
        return None
    values = tuple(_ESCAPED.sub(lambda m: _IN_A_LABEL.get(m[1], m[1]), each) for each in labels.values)
    is_mangled = any("?" in each for each in values)
    return Labels(
        values, doubt="The catalog writes ? for a character such as an emoji." if is_mangled else None
    )


def _type(spelling: str, flavor: Flavor) -> Type:
    type = flavor.type(re.sub(r" /\*.*\*/$", "", spelling))  # MariaDB notes a storage format there
    if spelling in ("tinyint(1)", "bit(1)"):
        return replace(type, kind=Kind.BOOLEAN)
    return replace(type, size=(0,)) if type.kind in _TIMED and not type.size else type


def _as_contracted(relation: Relation, table: Table, session: Session) -> Relation:
    """The relation with the types that the contract means, where the catalog cannot tell two apart.

    BOOLEAN is a name for TINYINT(1), and MariaDB's JSON for LONGTEXT.
    """
    columns = dict(relation.columns)
    for column in table.columns:
        if name := relation.find(str(column.field)):
            columns[name] = _as_meant(columns[name], column.field, session)
    return replace(relation, columns=columns)


def _as_meant(type: Type, field: Field, session: Session) -> Type:
    flavor = session.flavor
    declared = flavor.type(field.physical) if field.physical else None
    if type.kind is Kind.BOOLEAN:
        is_number = field.logical in (Logical.INTEGER, Logical.NUMBER)
        is_tinyint = not field.logical and declared and declared.kind in NUMERIC and not declared.size
        return replace(type, kind=Kind.INTEGER) if is_number or is_tinyint else type
    if not session.is_mariadb or type.name not in ("json", "longtext"):
        return type
    if declared and declared.name == "longtext":
        return flavor.type("longtext")
    # The constraint that makes it JSON cannot be seen through a view, or with a grant on the table alone.
    means_json = declared.kind is Kind.JSON if declared else field.logical in CONTAINERS
    return LOOSE_TEXT if means_json and type.name == "longtext" else type
