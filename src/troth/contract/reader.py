"""The reader that builds a `Contract` from a file, carrying on past every fault that it can."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from troth.base import inputs, limits
from troth.base.errors import Mistake, TrothError
from troth.base.findings import Finding, did_you_mean
from troth.base.textfile import read_text
from troth.contract.definitions import Inherited, inherit
from troth.contract.document import Document, parse, redacted
from troth.contract.model import Column, Contract, Field, Logical, Server, Step, Table, dates_cover_times
from troth.contract.nodes import Map, Node, Scalar

T = TypeVar("T")

_LOGICAL_NAMES = [logical.value for logical in Logical if logical is not Logical.MOMENT]
_IMPLIED = {"items": Logical.ARRAY, "map": Logical.MAP, "properties": Logical.OBJECT}
_ISO_FORMATS = ("date", "date-time", "datetime", "time", "timestamp", "iso", "iso8601", "iso-8601", "rfc3339")


class Library:
    """Contracts by path, each read once however many others refer to it."""

    def __init__(self, environment: Mapping[str, str], read: Callable[[Path], str] = read_text) -> None:
        self.environment = environment
        self.read = read
        self.asked_for: set[Path] = set()
        """Every file that was asked for, whether or not it could be read."""
        self._contracts: dict[Path, Contract] = {}
        self._definitions: dict[Path, Document] = {}
        self._reusable: dict[Path, Contract] = {}

    def with_environment(self, environment: Mapping[str, str]) -> "Library":
        """A library with other variables. It need not read again the contracts of this one that use none."""
        library = Library(environment, self.read)
        for contract in (*self._reusable.values(), *self.contracts):
            if not any("${" in text for text in contract.texts.values()):
                library._reusable[contract.path] = contract
        return library

    def with_texts(self, texts: Mapping[Path, str]) -> "Library":
        """A library in which these files have these texts, whatever is on disk."""
        real = {
            os.path.realpath(path): text.removeprefix("\ufeff").replace("\r\n", "\n")
            for path, text in texts.items()
        }

        def read(path: Path) -> str:
            text = real.get(os.path.realpath(path))
            return self.read(path) if text is None else text

        library = Library(self.environment, read)
        for contract in (*self._reusable.values(), *self.contracts):
            if real.keys().isdisjoint(map(os.path.realpath, contract.texts)):
                library._reusable[contract.path] = contract
        return library

    @property
    def variables(self) -> dict[str, str]:
        """Every value that a contract took from the environment."""
        return {name: value for each in self._contracts.values() for name, value in each.variables.items()}

    @property
    def contracts(self) -> list[Contract]:
        return list(self._contracts.values())

    def readable(self, paths: Iterable[Path]) -> Iterator[Contract]:
        """The contracts of those files that can be read."""
        for path in paths:
            with suppress(TrothError):
                yield self.load(path)

    def load(self, path: Path) -> Contract:
        """The contract in a file. Raises `Mistake` if that is no ODCS 3, and `TrothError` if unreadable."""
        key = Path(os.path.realpath(path))  # unlike `resolve`, it does not raise for a loop of links
        if key not in self._contracts:
            path = Path(os.path.normpath(path))
            self.asked_for.add(path)
            contract = self._reusable.get(path)
            if not contract:
                contract = read_contract(self.read(path), path, self.environment, self._definition)
            self._contracts[key] = contract
            inputs.add_tables(table.physical_name for table in contract.tables)
            for server in contract.servers:
                server.add_to_inputs()
        return self._contracts[key]

    def _definition(self, path: Path) -> Document:
        if path not in self._definitions:
            require_file(path)
            self.asked_for.add(path)
            self._definitions[path] = _document(self.read(path), path, self.environment)
        return self._definitions[path]


def require_file(path: Path) -> None:
    """Refuse a path in a contract that is not a plain file: reading a pipe would never end."""
    if "\0" in str(path) or (os.path.exists(path) and not os.path.isfile(path)):  # noqa: PTH110, PTH113
        raise TrothError(f"{path} is not a file.")


def read_contract(
    text: str,
    path: Path,
    environment: Mapping[str, str],
    read_definition: Callable[[Path], Document] | None = None,
) -> Contract:
    """The contract in a text. Without `read_definition`, its properties inherit nothing."""
    document = _document(text, path, environment)
    root = _odcs_3(document.root)
    _limit_columns(root)
    inherited = inherit(root, read_definition) if read_definition else Inherited(root)
    root = inherited.root
    reader = _ModelBuilder(dates_cover_times(root.text("apiVersion")))
    tables = reader.each(root, "schema", reader.table)
    servers = reader.each(root, "servers", lambda node: Server(node.text("server") or "", node, path.parent))
    sources = {path: document} | inherited.sources
    faults = (
        *(fault for each in sources.values() for fault in each.faults),
        *inherited.faults,
        *reader.faults,
    )
    variables = {name: value for each in sources.values() for name, value in each.variables.items()}
    texts = {file: each.text for file, each in sources.items()}
    return Contract(path, root, tables, servers, faults, variables, texts, inherited.unfollowed)


def _document(text: str, path: Path, environment: Mapping[str, str]) -> Document:
    document = parse(text, path.as_posix(), environment)
    return replace(document, root=redacted(document.root))


def _odcs_3(root: Node) -> Map:
    """The document as a mapping, unless it is something other than an ODCS 3 contract."""
    if not isinstance(root, Map):
        what = "empty" if isinstance(root, Scalar) and root.value is None else "not a YAML mapping"
        hint = "`troth init` writes a contract to start from."
        raise Mistake("not-a-contract", f"The file is {what}, so it is no contract.", root.span, hint)
    if "dataContractSpecification" in root:
        message = "This is a Data Contract Specification file. troth reads its successor, ODCS 3.0 to 3.2."
        hint = "Convert it with `datacontract export odcs`."
        raise Mistake("unsupported-version", message, root.span_of("dataContractSpecification"), hint)
    version = root.text("apiVersion") or ""
    if version.lstrip("v").startswith("2.") or (not version and "datasetName" in root):
        message = f"This is an ODCS {version or '2.x'} contract. troth reads ODCS 3.0 to 3.2."
        hint = (
            "In version 3, `uuid` became `id`, `dataset` became `schema` and `columns` became `properties`."
        )
        raise Mistake("unsupported-version", message, root.span_of("apiVersion"), hint)
    return root


def _limit_columns(root: Map) -> None:
    """Refuse too many columns before any is read, since a few aliases can stand for very many."""
    columns, pending = 0, root.listed("schema")
    while pending:
        node = pending.pop()
        columns += len(properties := node.listed("properties"))
        if columns > limits.COLUMNS:
            message = f"The contract has more than the limit of {limits.COLUMNS:,} columns."
            raise Mistake("yaml-limit", message, node.span, "Give each table a contract of its own.")
        inner = (node.entries.get(key) for key in ("items", "map", "key", "value"))
        pending += (*properties, *(each for each in inner if isinstance(each, Map)))


class _ModelBuilder:
    """Builds tables and columns from their nodes, and gathers the mistakes that it meets."""

    def __init__(self, dates_cover_times: bool) -> None:
        self.dates_cover_times = dates_cover_times
        self.faults: list[Finding] = []

    def attempt(self, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except Mistake as mistake:
            self.faults.append(mistake.finding)
            return None

    def each(self, parent: Map, key: str, read: Callable[[Map], T]) -> tuple[T, ...]:
        def entry(node: Node) -> T:
            if not isinstance(node, Map):
                raise Mistake("invalid-value", f"Each entry of `{key}` must be a mapping.", node.span)
            return read(node)

        entries = [
            self.attempt(partial(entry, node)) for node in self.attempt(lambda: parent.items(key)) or ()
        ]
        return tuple(entry for entry in entries if entry is not None)

    def table(self, node: Map) -> Table:
        name, physical = _names(node)
        columns = self.each(node, "properties", lambda child: self.property(child, None, ""))
        return Table(name, physical.resolved(), physical.written, columns, node)

    def property(self, node: Map, parent: Field | None, prefix: str) -> Column:
        name, physical = _names(node)
        return self.column(node, name, physical.resolved(), parent, prefix + physical.written)

    def column(self, node: Map, name: str, step: str | Step, parent: Field | None, label: str) -> Column:
        logical = self.attempt(lambda: self.logical(node))
        options = self.attempt(lambda: node.map("logicalTypeOptions")) or Map({}, node.span, {})
        pattern = self.attempt(lambda: options.string("format")) if logical and logical.is_temporal else None
        field = Field(
            step,
            parent,
            logical,
            physical=self.attempt(lambda: node.string("physicalType")),
            format=None if (pattern or "").lower() in _ISO_FORMATS else pattern,
            zone=self.attempt(lambda: _zone(options)),
        )
        children: tuple[Column, ...]
        inner = self.attempt(lambda: _collections(node)) or {}
        if logical is Logical.ARRAY and not inner and (members := node.get("properties")):
            inner, children = {Step.ITEMS: Map({"properties": members}, members.span, {})}, ()  # of its items
        else:
            children = self.each(node, "properties", lambda child: self.property(child, field, f"{label}."))
        children += tuple(
            self.column(child, "", way, field, label + way.value) for way, child in inner.items()
        )
        return Column(name, label, field, children, node)

    def logical(self, node: Map) -> Logical | None:
        name = node.string("logicalType")
        if name is None:  # what is inside it says what it is
            return next((logical for key, logical in _IMPLIED.items() if node.get(key)), None)
        if name.lower() not in _LOGICAL_NAMES:
            message = f"`{node.text('logicalType')}` is not a logical type."
            hint = did_you_mean(name, _LOGICAL_NAMES) or f"Use one of {', '.join(_LOGICAL_NAMES)}."
            raise Mistake("invalid-value", message, node.span_of("logicalType"), hint)
        logical = Logical(name.lower())
        return Logical.MOMENT if logical is Logical.DATE and self.dates_cover_times else logical


def _names(node: Map) -> tuple[str, Scalar]:
    """The logical name, and the physical one that wins over it."""
    physical = node.scalar("physicalName") or node.scalar("name")
    if not physical or not physical.text:
        raise Mistake("invalid-value", "This entry has no `name`, so it cannot be checked.", node.span)
    return node.string("name") or physical.resolved(), physical


def _collections(node: Map) -> dict[Step, Map]:
    ways = (
        (Step.ITEMS, node, "items"),
        (Step.KEYS, node.map("map"), "key"),
        (Step.VALUES, node.map("map"), "value"),
    )
    return {step: parent.map(key) for step, parent, key in ways if parent.get(key)}


def _zone(options: Map) -> str | None:
    name = options.string("defaultTimezone")
    if name is None or name in ("UTC", "Etc/UTC"):
        return None
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise options.invalid("defaultTimezone", "a time zone's name, such as Europe/Oslo") from None
