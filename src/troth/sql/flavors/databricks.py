"""Databricks SQL, which in all that troth writes is Spark's."""

from dataclasses import replace

from troth.sql.flavor import DELTA_WRITES, Flavor, WriteLog
from troth.sql.flavors.spark import SPARK
from troth.sql.relation import Relation


def _last_commit(flavor: Flavor, table: Relation) -> str:
    history = f"(DESCRIBE HISTORY {table.sql})"
    return f"SELECT unix_seconds(MAX(`timestamp`)) FROM {history} WHERE operation IN ({DELTA_WRITES})"


def _last_rebuild(flavor: Flavor, table: Relation) -> str:
    """A table that is replaced keeps its history."""
    anew = "operation LIKE '%TABLE AS SELECT' OR operation IN ('TRUNCATE', 'RESTORE', 'CLONE')"
    return f"SELECT MAX(`timestamp`) FROM (DESCRIBE HISTORY {table.sql}) WHERE {anew}"


DATABRICKS = replace(
    SPARK,
    dialect="databricks",
    opaque_key="GREATEST({0}, {0})",
    storage=_last_rebuild,
    write_logs=(WriteLog("the Delta table's last commit", _last_commit),),
)
