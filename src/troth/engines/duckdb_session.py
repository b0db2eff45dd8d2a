"""Running statements on a DuckDB connection: guarded, timed, and with errors sorted by kind."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import duckdb

from troth.engines.messages import timed_out, without_values
from troth.engines.overrides import allowed_folders
from troth.engines.protocol import Row, Settings
from troth.errors import BadValue, QueryError, QueryRefused, TrothError, Unreachable
from troth.sql.flavors.duckdb import DUCKDB

CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "python_enable_replacements": False}


def confine(connection: duckdb.DuckDBPyConnection, settings: Settings, files: Iterable[Path] = ()) -> None:
    """From here on, SQL can read these files and the folders in TROTH_ALLOWED_PATHS, and no others."""
    # Lists go in as SQL: binding a parameter makes DuckDB import pandas, which takes longer than a run.
    for setting, paths in (("allowed_paths", files), ("allowed_directories", allowed_folders(settings))):
        connection.execute(f"SET {setting} = [{', '.join(DUCKDB.text(str(path)) for path in paths)}]")
    connection.execute(
        "SET TimeZone = 'UTC'; SET enable_progress_bar = false;"
        "SET enable_external_access = false; SET lock_configuration = true"
    )


def select(connection: duckdb.DuckDBPyConnection, sql: str, timeout: float) -> list[Row]:
    """Run one SELECT, and stop it at the time-out or on Ctrl-C."""
    # DuckDB does not always notice a signal, so it works in a thread while this one stays awake.
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(_select, connection, sql)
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
    if isinstance(error, duckdb.OutOfMemoryException | duckdb.IOException):
        return QueryRefused(message)
    if isinstance(error, duckdb.ConnectionException | duckdb.FatalException | duckdb.TransactionException):
        return Unreachable(message)
    if isinstance(error, duckdb.DataError | duckdb.InvalidInputException):
        return BadValue(without_values(message))
    return QueryError(message)
