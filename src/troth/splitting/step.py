"""The last step of a dlt resource's pipe. It holds the rows back, and lets them go once they are sorted.

A step cannot learn that its pipe has ended. But it may return a generator, which dlt then asks in turn with
its other sources. That one gives nothing until the resource has run dry.
"""

import inspect
import operator
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import dlt
from dlt.extract import DltResource
from dlt.extract.hints import HintsMeta
from dlt.extract.items import DataItemWithMeta, ResolvablePipeItem
from dlt.extract.items_transform import BaseItemTransform, ItemTransform

from troth.base.errors import TrothError
from troth.checks.rejection import REASONS, ROW
from troth.contract.model import Table
from troth.dlt.names import normalized
from troth.splitting.spool import Row, Spool

SUFFIX = "__rejected"
_QUIET = 0.1
"""The seconds, and the share of the time so far, without a row after which no more are expected.

Rows that come even so are sorted in a further round, together with all before them.
"""


class SplitStep(ItemTransform[Any, dict[str, Any]]):
    placement_affinity: ClassVar[float] = 1.5
    """After the incremental filter and any limit, and before the transformers that the resource feeds."""

    def __init__(self, table: Table, sort: Callable[[Spool, bool], None], pipe: Any = None) -> None:
        BaseItemTransform.__init__(self)
        self._table, self._sort, self._pipe = table, sort, pipe
        self._spool, self._hints = Spool(table), list[HintsMeta]()
        self._first = self._latest = 0.0
        self._is_holding = False

    @staticmethod
    def suits(resource: object) -> bool:
        return isinstance(resource, DltResource) and not resource.has_dynamic_table_name

    def add_to(self, resource: DltResource) -> DltResource:
        resource._pipe.remove_by_type(SplitStep)
        return resource.add_step(self)

    def bind(self, pipe: Any) -> "SplitStep":
        """A step of its own for each extraction."""
        return SplitStep(self._table, self._sort, pipe)

    def __call__(self, item: Any, meta: Any = None) -> Any:
        if hasattr(meta, "file_path"):
            raise TrothError(
                "The resource imports whole files, whose rows cannot be split.", "Yield the rows."
            )
        table = getattr(meta, "table_name", None) or getattr(meta, "hints", {}).get("table_name")
        if (isinstance(item, list) and not item) or (table and table != dlt.current.resource().table_name):
            return item
        self._spool.add(item)
        self._hints += [meta] if isinstance(meta, HintsMeta) else []
        self._latest = time.monotonic()
        self._first = self._first or self._latest
        if self._is_holding:
            return None
        self._is_holding = True
        return self._released()

    def _released(self) -> Iterator[object]:
        while self._spool.is_waiting:
            while not self._has_run_dry():
                yield None
            resource, spool, hints, self._hints = dlt.current.resource(), self._spool, self._hints, []
            self._sort(spool, _chooses_among_versions(resource))
            _require_no_loss(resource, spool)
            yield from (_to_the_table(resource, meta, []) for meta in hints)
            yield from self._rejected(f"{resource.table_name}{SUFFIX}", _in_the_source(resource))
            yield from (DataItemWithMeta(None, item) for item in spool.valid_items())
        self._is_holding = False

    def _has_run_dry(self) -> bool:
        (*_, root), now = _lineage(self._pipe), time.monotonic()
        if inspect.isgenerator(root.gen):
            has_ended = inspect.getgeneratorstate(root.gen) == inspect.GEN_CLOSED
        else:
            has_ended = not operator.length_hint(root.gen)
        return has_ended and now - self._latest > _QUIET * max(1, self._latest - self._first)

    def _rejected(self, table: str, resource: DltResource) -> Iterator[object]:
        def variant(columns: Mapping[str, object], page: list[Row]) -> object:
            hints: Any = dlt.mark.make_hints(table, write_disposition="append", schema_contract="evolve")
            hints.update(original_columns=columns, primary_key=[], merge_key=[], nested_hints={})
            return _to_the_table(resource, HintsMeta(hints, create_table_variant=True), page)

        resource._hints_variants.pop(table, None)
        yield variant({}, [])  # a variant starts with its resource's columns
        if table not in resource._hints_variants:  # so no pipeline took that item
            message = "A split resource cannot be iterated: its rejected rows would come too."
            raise TrothError(message, "Give it to a pipeline, or split the resource that iterates it.")
        texts = {name: {"data_type": "text"} for name in (*self._spool.seen, REASONS)}
        for page in self._spool.rejected_pages():
            yield variant(texts | {ROW: {"data_type": "bigint"}}, page)


def _to_the_table(resource: DltResource, meta: HintsMeta, page: list[Row]) -> object:
    """An item that has passed the last step of a resource's pipe, so that no transformer gets it."""
    return ResolvablePipeItem(page, len(resource._pipe) - 1, resource._pipe, meta)


def _lineage(pipe: Any) -> Iterator[Any]:
    """A pipe, and each that feeds it in turn."""
    yield pipe
    if pipe.has_parent:
        yield from _lineage(pipe.parent)


def _in_the_source(resource: DltResource) -> DltResource:
    """The resource or, if it only feeds a transformer, that one. No other can have a table."""
    own, listed = resource._pipe.instance_id, dlt.current.source().resources.values()
    fed = (each for each in listed if any(pipe.instance_id == own for pipe in _lineage(each._pipe)))
    return resource if any(each is resource for each in listed) else next(fed)


def _writing(resource: DltResource) -> set[object]:
    """Its write disposition, and the strategy if it names one."""
    how = resource.write_disposition
    return {how.get("disposition"), how.get("strategy")} if isinstance(how, Mapping) else {how}


def _chooses_among_versions(resource: DltResource) -> bool:
    """Whether dlt is told which of the rows with one key is to stay. Only a merge heeds that."""
    hints = resource.columns.values() if isinstance(resource.columns, Mapping) else ()
    return "merge" in _writing(resource) and any("dedup_sort" in hint for hint in hints)


def _require_no_loss(resource: DltResource, spool: Spool) -> None:
    """Refuse a load whose bad rows would cost good ones: those in the table, or those still to come."""
    if not spool.has_valid and _writing(resource) & {"replace", "scd2"}:
        raise TrothError("Nothing is loaded, since every row is rejected and the table would be left empty.")
    for path, state in dlt.current.resource_state().get("incremental", {}).items():
        name = "__".join(map(normalized, path.removeprefix("$.").split(".")))
        if spool.is_bad_value(name, state.get("last_value")):
            message = f"Nothing is loaded, since the cursor `{path}` would move to a value that is rejected."
            raise TrothError(message, "Mend that row at its source, or leave it out with `add_filter`.")
