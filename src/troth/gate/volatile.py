"""Finding the columns that differ from run to run, by running the base's SQL twice."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from troth.contract.model import Field
from troth.dbt.manifest import Manifest, Resource
from troth.engines.protocol import Engine, Row
from troth.sql.types import NUMERIC, Kind, Type
from troth.sql.values import Value

_IN_SQL = re.compile(
    r"\b(now|rand(om)?|\w*uuid\w*|newid|get_?date|sys(date|timestamp)|localtime\w*|unix_timestamp"
    r"|current_(local)?(date)?time\w*|get_current_time\w*|(clock|statement|transaction)_timestamp)\b",
    re.IGNORECASE,
)
_IN_JINJA = re.compile(r"\b(run_started_at|invocation_id|modules\.datetime|random)\b")
_NOISE = 1e-11
"""Below one second of the time since 1970, and above what the order of its terms does to a sum."""


def varies_as_it_runs(sql: str) -> bool:
    return bool(_IN_SQL.search(sql))


def varies_as_it_compiles(nodes: Sequence[Resource], manifest: Manifest) -> bool:
    """Whether dbt may write other SQL for these nodes each time, their ephemeral parents included."""
    parents = (manifest.nodes[id] for id in manifest.upstream(node.id for node in nodes))
    code = [*nodes, *(each for each in parents if each.ephemeral)]
    texts = (text for node in code for text in (node.raw_code, *(m.code for m in manifest.macros_of(node))))
    return any(map(_IN_JINJA.search, texts))


@dataclass(frozen=True)
class Reading:
    """A column's least and greatest value, in each of two evaluations within one statement."""

    first: Row
    second: Row
    is_one_figure: bool
    """Whether it is a number in a table of one row, as a total is."""

    def differs_from(self, later: "Reading") -> bool:
        return _moved(self.first, later.first)

    @property
    def is_a_stamp(self) -> bool:
        """Whether it is one value for the whole run, or a random one. An age, say, holds data too."""
        least, greatest = self.first
        return (least == greatest and not self.is_one_figure) or _moved(self.first, self.second)


def read(sql: str, columns: Mapping[str, Type], engine: Engine) -> dict[str, Reading]:
    flavor, ends = engine.flavor, []
    for name, type in columns.items():
        value = Value.stored(flavor, flavor.name(name), type, Field(name))
        ordered = value.sql if value.type.kind in NUMERIC else value.text
        ends += [f"MIN({ordered})", f"MAX({ordered})"] if value.type.kind is not Kind.OTHER else ["0", "0"]
    once = f"SELECT {', '.join(ends)}, COUNT(*) FROM ({sql}) AS _rows"
    first, second = engine.fetch(f"{once} UNION ALL {once}")
    return {
        name: Reading(first[at : at + 2], second[at : at + 2], first[-1] == 1 and type.kind in NUMERIC)
        for at, (name, type) in zip(count(step=2), columns.items(), strict=False)
    }


def _moved(before: Row, after: Row) -> bool:
    """Whether extremes moved by more than a sum of floats does."""
    if all(isinstance(each, float) and math.isfinite(each) for each in (*before, *after)):
        noise = _NOISE * max(map(abs, before))
        return any(abs(one - other) > noise for one, other in zip(before, after, strict=True))
    return str(before) != str(after)
