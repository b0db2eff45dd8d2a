"""Numbers, dates and times in local spellings, such as `1.234,5` and `31.01.2024`. Start with `Respeller`.

A column's spelling is decided from all of its values, and becomes SQL that rewrites them for the checks.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from troth.checks.rejection import SPELLING
from troth.contract.model import Column, Logical
from troth.contract.nodes import Map
from troth.engines.files.columns import declared_among, meant_type
from troth.engines.files.csv.dates import count_days, day_of, probe_date, respell_dates
from troth.engines.files.csv.layout import Layout
from troth.engines.files.csv.numbers import Numbers, is_number, is_odd_number
from troth.engines.files.csv.resent import Forms, feeds_in
from troth.engines.files.csv.respelling import Respelling
from troth.engines.files.discovery import Dataset
from troth.engines.files.sandbox import Sandbox
from troth.sql.flavors.duckdb import DUCKDB

_NUMERIC = (Logical.INTEGER, Logical.NUMBER)
_TEMPORAL = (Logical.DATE, Logical.TIMESTAMP, Logical.TIME, Logical.MOMENT)


def seems_like(texts: Collection[str]) -> Logical | None:
    """The type of most of these values, if they are times, or numbers that may need respelling."""
    texts = [text.strip() for text in texts if text.strip()]
    numeric = [text for text in texts if re.search(r"\d", text)]
    if 2 * len(numeric) <= len(texts):
        return None
    days = list(map(day_of, numeric))
    if 2 * days.count("") > len(texts):
        return Logical.TIME
    if 2 * count_days(days) > len(texts):
        return Logical.DATE if days == numeric else Logical.TIMESTAMP
    numbers = list(filter(is_number, numeric))
    return Logical.NUMBER if any(map(is_odd_number, numbers)) and 2 * len(numbers) > len(texts) else None


@dataclass(frozen=True)
class Respeller:
    """The respelling of one layout's columns. It probes first, so that usual spellings cost no pass."""

    layout: Layout
    dataset: Dataset

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.layout, self.dataset)

    def probes(self) -> dict[str, str]:
        """An aggregate for each column, which is true if the column needs a closer look."""
        return {
            **{name: self.numbers.probe(name, logical) for name, logical in self._open(_NUMERIC).items()},
            **{name: probe_date(name, logical) for name, logical in self._open(_TEMPORAL).items()},
        }

    def respell(self, flagged: Collection[str], source: str, sandbox: Sandbox) -> list[Respelling]:
        if SPELLING not in self.layout.names:
            return self._of_one_feed(flagged, source, sandbox, {})
        changes: dict[str, Respelling] = {}
        for rows, known in feeds_in(source, sandbox).items():
            for new in self._of_one_feed({*flagged, *known}, f"(FROM {source} WHERE {rows})", sandbox, known):
                others = changes[new.column].sql if new.column in changes else DUCKDB.name(new.column)
                changes[new.column] = replace(new, sql=f"if({rows}, {new.sql}, {others})", form=None)
        return list(changes.values())

    def _of_one_feed(
        self, flagged: Collection[str], source: str, sandbox: Sandbox, known: Forms
    ) -> list[Respelling]:
        temporal = {name: logical for name, logical in self._open(_TEMPORAL).items() if name in flagged}
        numeric = self._open(_NUMERIC)
        changes = list(respell_dates(temporal, source, sandbox, known)) if temporal else []
        if any(name in flagged for name in numeric):  # decimal commas put the points of the others in doubt
            changes += self.numbers.respell(numeric, source, sandbox, known)
        return [change for change in changes if change]

    def _open(self, types: Sequence[Logical]) -> dict[str, Logical]:
        """The columns of these types whose spelling the contract leaves open."""
        return {
            name: logical
            for name, column in declared_among(self.layout.names, self.dataset.table).items()
            if (logical := meant_type(column))
            and logical in types
            and name not in self.layout.exact
            and not promises_spelling(column, logical)
        }


def promises_spelling(column: Column, logical: Logical) -> bool:
    """Whether a promise is about the file's own text, which a respelling must then not be allowed to keep."""
    arguments = [rule.get("arguments") for rule in column.rules]
    has_pattern = any(isinstance(each, Map) and "pattern" in each for each in (column.options, *arguments))
    return has_pattern or (logical in _TEMPORAL and "format" in column.options)
