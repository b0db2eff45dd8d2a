"""The file engine: CSV, JSON, Parquet, Excel and Delta files, on disk or in a bucket, read by DuckDB.

Start with `engine`. `discovery` or `store` finds a table's files, the format's module turns them into a
relation, and `views` gives that types for a rule's SQL. All queries run in a `sandbox`. `parts` tells new
files from those that a run has read, and `written` when the last one came.
"""

from dataclasses import dataclass

from troth.contract.model import Server
from troth.engines.protocol import Address, Engine, Settings


@dataclass(frozen=True)
class Files:
    """The one address of every server of files, so that any two can be joined."""

    def connect(self, settings: Settings) -> Engine:
        from troth.engines.files.engine import FileEngine

        return FileEngine(settings)


def address(server: Server, settings: Settings) -> Address:
    return Files()
