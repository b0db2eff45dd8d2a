"""What a database establishes about its own relations. No row is read."""

from troth.engines.catalog import duckdb, postgres
from troth.engines.catalog.model import Entry, ForeignKey, Place, Unproven
from troth.engines.protocol import Engine

__all__ = ["Entry", "ForeignKey", "Place", "Unproven", "read_catalog"]

_READERS = {"duckdb": duckdb.read, "postgres": postgres.read}


def read_catalog(engine: Engine, schema: str | None = None) -> dict[Place, Entry]:
    """The relations of one schema, or of all but the system's. Call it within a snapshot."""
    wanted = f"schema_name = {engine.flavor.text(schema)}" if schema else "TRUE"
    return _READERS[engine.flavor.dialect](engine, wanted)
