"""Working marks out once, so that the valid and the rejected rows are exactly the input."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from troth.engines.files.engine import FileEngine
from troth.engines.frames import Frames
from troth.engines.protocol import Engine
from troth.sql.marking import is_valid
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Relation

if TYPE_CHECKING:
    from troth.engines.spark.engine import Spark


def settled(engine: Engine, rows: Relation, marked: str, marks: Sequence[str]) -> str:
    """What follows FROM for the rows with these marks, in any order. `marked` works them out."""
    if not isinstance(engine, FileEngine | Frames):
        return cast("Spark", engine).connection.define_kept("_troth_marked", f"SELECT * FROM {marked} AS _t")
    place, found = f"{FILE_INDEX}, {ROW_NUMBER}", engine.sandbox.reserve("_troth_rejected")
    rejected = f"SELECT {place}, {', '.join(marks)} FROM {marked} WHERE NOT ({is_valid(marks)})"
    engine.sandbox.execute(f"CREATE TABLE {found} AS {rejected}")
    joined = ", ".join(f"COALESCE({mark}, 0) AS {mark}" for mark in marks)
    return f"(SELECT _t.*, {joined} FROM {rows.sql} AS _t LEFT JOIN {found} USING ({place}))"


def named(engine: Engine, name: str, query: str) -> str:
    """A view for the length of the run."""
    if isinstance(engine, FileEngine | Frames):
        return engine.sandbox.create_view(name, query)
    return cast("Spark", engine).connection.define_query(name, query)
