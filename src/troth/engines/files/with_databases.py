"""Files and DuckDB databases in one engine, so that one query can compare them."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb

from troth.engines.duckdb import DatabaseFile, DuckDB
from troth.engines.duckdb.session import classify, connect
from troth.engines.files.engine import FileEngine
from troth.engines.files.sandbox import Sandbox
from troth.engines.files.tables import FileTables
from troth.engines.protocol import Located, Settings, Source
from troth.engines.queries import within
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Relation

_COPIES = "troth_copies"


class FilesAndDatabases(FileEngine):
    """The file engine, to whose sandbox the databases of some sources are attached."""

    def __init__(self, settings: Settings, databases: Mapping[Source, tuple[DatabaseFile, Settings]]) -> None:
        super().__init__(settings)
        self._databases = databases

    def _locate(self, tables: FileTables, sources: Sequence[Source]) -> dict[Source, Located]:
        located = super()._locate(tables, [each for each in sources if each not in self._databases])
        for file in dict.fromkeys(self._databases[each][0] for each in sources if each in self._databases):
            own = [each for each in sources if each in self._databases and self._databases[each][0] == file]
            located |= _attached(file, self._databases[own[0]][1], own, tables.sandbox)
        return located


def _attached(
    file: DatabaseFile, settings: Settings, sources: Sequence[Source], sandbox: Sandbox
) -> dict[Source, Located]:
    """A database's tables, as the sandbox can read them.

    A view is copied by a connection of its own. Its SQL may name its database, and in the sandbox that name
    could lead to the other one.
    """
    copies, views = sandbox.new_folder() / f"{_COPIES}.duckdb", list[Source]()
    with closing(_writing_to(copies, file, settings)) as engine, engine.snapshot(sources) as located:
        for source, relation in located.items():
            if isinstance(relation, Relation) and relation.kind != "table":
                views.append(source)
                statement = f"CREATE TABLE {DUCKDB.name(_COPIES, str(len(views)))} AS FROM {relation.sql}"
                try:
                    connection = engine.connection
                    within(settings.timeout, partial(connection.execute, statement), connection.interrupt)
                except duckdb.Error as error:
                    located[source] = classify(error)
    database, copied = sandbox.attach(file.path), sandbox.attach(copies)
    names = {source: DUCKDB.name(copied, "main", str(at)) for at, source in enumerate(views, 1)}
    return {
        source: replace(
            found, sql=names.get(source) or DUCKDB.name(database, found.schema or "", found.name or "")
        )
        if isinstance(found, Relation)
        else found
        for source, found in located.items()
    }


def _writing_to(copies: Path, file: DatabaseFile, settings: Settings) -> DuckDB:
    """An engine that reads the database as `troth test` would, and can write to the file `copies` alone."""

    def open() -> duckdb.DuckDBPyConnection:
        connection = connect(settings)
        connection.execute(f"ATTACH {DUCKDB.text(str(file.path))} (READ_ONLY)")
        ((name,),) = connection.execute(
            "SELECT database_name FROM duckdb_databases() WHERE readonly"
        ).fetchall()
        connection.execute(f"USE {DUCKDB.name(name)}; ATTACH {DUCKDB.text(str(copies))}")
        return connection

    return file.connect(settings, open)
