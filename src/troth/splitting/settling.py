"""Working marks out once, so that the valid and the rejected rows are exactly the input."""

from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, cast
from uuid import uuid4

from troth.base import limits
from troth.base.errors import TrothError
from troth.engines.files.engine import FileEngine
from troth.engines.files.sandbox import Sandbox
from troth.engines.frames import Frames
from troth.engines.protocol import Engine
from troth.sql.marking import is_valid
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Relation

if TYPE_CHECKING:
    from troth.engines.spark.engine import Spark


def settled(engine: Engine, rows: Relation, marked: str, marks: Sequence[str]) -> str:
    """What follows FROM for the rows with these marks. `marked` is the query that works them out."""
    if not marks:
        return rows.sql
    if isinstance(engine, FileEngine | Frames):
        return _as_bits(engine.sandbox, rows, marked, marks)
    return cast("Spark", engine).connection.define_kept("_troth_marked", f"SELECT * FROM {marked} AS _t")


def named(engine: Engine, name: str, query: str) -> str:
    """A view for the length of the run."""
    if isinstance(engine, FileEngine | Frames):
        return engine.sandbox.create_view(name, query)
    return cast("Spark", engine).connection.define_query(name, query)


def _as_bits(sandbox: Sandbox, rows: Relation, marked: str, marks: Sequence[str]) -> str:
    """A bit for each row and mark. The rows then stream past with no join, and keep their order."""
    found = sandbox.fetch(f"SELECT {FILE_INDEX}, max({ROW_NUMBER}) FROM {rows.sql} GROUP BY 1")
    ends = {row[0]: row[1] for row in found}
    *starts, last = accumulate((ends.get(file, 0) for file in range(max(ends, default=0) + 1)), initial=0)
    if last >= limits.SPLIT_ROWS:
        raise TrothError(
            f"A split takes fewer than {limits.SPLIT_ROWS:,} rows.", "Give it fewer files at a time."
        )
    place = f"CAST({f'{starts}[{FILE_INDEX} + 1] + ' if len(starts) > 1 else ''}{ROW_NUMBER} AS INTEGER)"
    name = f"marks_{uuid4().hex}"
    sets = ", ".join(f"bitstring_agg({place}, 0, {last}) FILTER ({mark} = 1)" for mark in marks)
    sandbox.execute(f"SET VARIABLE {name} = (SELECT [{sets}] FROM {marked} WHERE NOT ({is_valid(marks)}))")
    bits = (
        f"COALESCE(get_bit(getvariable('{name}')[{number}], {place}), 0) AS {mark}"
        for number, mark in enumerate(marks, 1)
    )
    return f"(SELECT *, {', '.join(bits)} FROM {rows.sql})"
