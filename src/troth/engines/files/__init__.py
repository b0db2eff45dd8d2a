"""Servers of `type: local`: CSV, JSON and Parquet files, read through an embedded DuckDB."""

from dataclasses import dataclass

from troth.contract.model import Server
from troth.engines.protocol import Address, Engine, Settings


@dataclass(frozen=True)
class LocalFiles:
    """The one address of every local server, so that any two files can be joined."""

    def connect(self, settings: Settings) -> Engine:
        from troth.engines.files.engine import FileEngine

        return FileEngine(settings)


def address(server: Server, settings: Settings) -> Address:
    return LocalFiles()
