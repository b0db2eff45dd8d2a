"""Running statements on a DuckDB connection: guarded, timed, and with errors sorted by kind."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from troth.base.errors import BadValue, QueryError, QueryRefused, TrothError, Unreachable
from troth.engines.paths import allowed_folders
from troth.engines.protocol import Row, Settings
from troth.engines.queries import timed_out, without_values
from troth.sql.flavors.duckdb import DUCKDB

T = TypeVar("T")

CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([MGT])(i?)B?", re.IGNORECASE)
_BYTES_A_THREAD = 125_000_000
"""What DuckDB needs for each thread in order to spill. With less it gives up."""
_JSON_NORMALIZE = """CREATE TEMP MACRO json_normalize(json) AS
(SELECT list_sort(list([fullkey, type, CAST(atom AS TEXT)])) FROM json_tree(json))"""
"""What DuckDB 1 lacks for comparing: one value for all spellings of a JSON document."""


def connect(
    settings: Settings, file: Path | None = None, spill: Path | None = None
) -> duckdb.DuckDBPyConnection:
    """A database in memory, or a file read-only. What exceeds TROTH_MEMORY_LIMIT spills to disk."""
    limit = _memory_limit(settings)
    connection = duckdb.connect(file or ":memory:", read_only=bool(file), config=CONFIG)
    if duckdb.__version__.startswith("1."):
        connection.execute(_JSON_NORMALIZE)
    if connection.execute("SELECT current_setting('lock_configuration')").fetchall() == [(True,)]:
        return connection  # connections to one file share a database, and an earlier one has set it up
    # Left alone, DuckDB spills into the working directory or beside the file, where it may have no right
    # to write, and it lets any SQL read what is there.
    if spill is None:
        spill = Path(tempfile.mkdtemp(prefix="troth-"))
        weakref.finalize(connection, shutil.rmtree, spill, ignore_errors=True)
    connection.execute(f"SET temp_directory = {DUCKDB.text(str(spill))}; SET enable_progress_bar = false")
    if file:  # DuckDB 1.5 would take a view's file for the one that it replaced within the same second
        connection.execute("SET enable_external_file_cache = false")
    if limit:
        ((cores,),) = connection.execute("SELECT current_setting('threads')").fetchall()
        threads = max(1, min(cores, limit // _BYTES_A_THREAD))
        connection.execute(f"SET memory_limit = '{limit}B'; SET threads = {threads}")
    return connection


def _memory_limit(settings: Settings) -> int | None:
    if not (written := settings.environment.get("TROTH_MEMORY_LIMIT", "").strip()):
        return None
    if size := _SIZE.fullmatch(written):
        limit = int(float(size[1]) * (1024 if size[3] else 1000) ** ("MGT".index(size[2].upper()) + 2))
        if 10**6 <= limit < 2**60:
            return limit
    raise TrothError(f"TROTH_MEMORY_LIMIT is `{written}`, which is not a size.", "Write it as 500MB or 4GiB.")


def confine(
    connection: duckdb.DuckDBPyConnection,
    settings: Settings,
    files: Iterable[str] = (),
    own: Iterable[Path] = (),
) -> None:
    """Let SQL read these files, troth's `own` folders and those in TROTH_ALLOWED_PATHS, and no others."""
    folders = [*own, *allowed_folders(settings)]
    # Lists go in as SQL: binding a parameter makes DuckDB import pandas, which takes longer than a run.
    for setting, paths in (("allowed_paths", files), ("allowed_directories", folders)):
        connection.execute(f"SET {setting} = [{', '.join(DUCKDB.text(str(path)) for path in paths)}]")
    if settings.in_utc:
        connection.execute("SET TimeZone = 'UTC'")
    connection.execute(
        "SET enable_progress_bar = false; SET enable_external_access = false; SET lock_configuration = true"
    )


def select(connection: duckdb.DuckDBPyConnection, sql: str, timeout: float) -> list[Row]:
    return timed(connection, partial(_select, connection, sql), timeout)


def timed(connection: duckdb.DuckDBPyConnection, work: Callable[[], T], timeout: float) -> T:
    """Do some work on a connection, and stop it at the time-out or on Ctrl-C."""
    # DuckDB does not always notice a signal, so it works in a thread while this one stays awake.
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(work)
        try:
            return query.result(timeout)
        except TimeoutError:
            raise timed_out(timeout) from None
        except duckdb.Error as error:
            raise classify(error) from error
        finally:
            while not query.done():
                connection.interrupt()
                wait([query], 0.05)


def _select(connection: duckdb.DuckDBPyConnection, sql: str) -> list[Row]:
    statements = connection.extract_statements(sql)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise QueryError("Only a single SELECT may run.")
    return connection.execute(statements[0]).fetchall()


def classify(error: duckdb.Error) -> TrothError:
    message = " ".join(re.split(r"\n\s*\n|\nLINE \d", str(error))[0].split())
    if isinstance(error, duckdb.PermissionException):
        hint = "SQL may read only the server's own files. To allow a folder, list it in TROTH_ALLOWED_PATHS."
        return QueryRefused(f"{message}.", hint)
    if isinstance(error, duckdb.OutOfMemoryException):
        hint = "Set TROTH_MEMORY_LIMIT higher, or TMPDIR to a disk with more room for what spills."
        return QueryRefused(f"{message.rstrip('.')}.", hint)
    if isinstance(error, duckdb.IOException):
        return QueryRefused(message)
    if isinstance(error, duckdb.ConnectionException | duckdb.FatalException | duckdb.TransactionException):
        return Unreachable(message)
    if isinstance(error, duckdb.DataError | duckdb.InvalidInputException):
        return BadValue(without_values(message))
    return QueryError(message)
