"""Data that a Python caller hands over: a live connection, or tables in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import duckdb

from troth.base.errors import TrothError
from troth.engines.duckdb import DuckDB
from troth.engines.frames import Frames, Records, package_of
from troth.engines.protocol import Engine, Settings
from troth.engines.spark import Session


@dataclass(frozen=True, eq=False)
class Given:
    """The address of the caller's data."""

    data: Any

    @property
    def server_types(self) -> tuple[str, ...]:
        """The types of server whose `schema` applies to it."""
        if isinstance(self.data, duckdb.DuckDBPyConnection):
            return ("duckdb",)
        return ("postgres", "postgresql") if _is_postgres(self.data) else ()

    def connect(self, settings: Settings) -> Engine:
        if isinstance(self.data, duckdb.DuckDBPyConnection):
            return DuckDB(self.data, settings, owned=False)
        if _is_postgres(self.data):
            from troth.engines.postgres import Postgres

            return Postgres(self.data, settings, owned=False)
        return Frames(self.data, settings)


def given(data: object, via: Session | None = None) -> Given | Session:
    frames = list(data.values()) if isinstance(data, Mapping) else [data]
    if via or any(package_of(frame) == "pyspark" for frame in frames):
        return (via or Session()).holding(data)
    if not Given(data).server_types:
        for frame in frames:
            is_known = package_of(frame) in ("pandas", "polars") or isinstance(frame, Records)
            if not (is_known or hasattr(frame, "__arrow_c_stream__")):
                hint = (
                    "Pass a path, a DuckDB or psycopg 3 connection, or Arrow, pandas, Polars or Spark data."
                )
                raise TrothError(f"troth cannot read data of type {type(frame).__name__}.", hint)
    return Given(data)


def _is_postgres(data: object) -> bool:
    return (
        package_of(data) == "psycopg"
        and type(data).__name__ != "AsyncConnection"
        and hasattr(data, "transaction")
    )
