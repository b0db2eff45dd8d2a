"""A contract and its parts: tables, columns, servers and team.

Each part keeps its YAML node, from which the compiler reads its promises. Other code reads the properties
here, which look into the node only when asked. They give text as it is written, with any `${VAR}` left in
it, and never raise for a malformed value: the compiler and the validator report those.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, StrEnum
from functools import cached_property
from itertools import product
from pathlib import Path

from troth.base import inputs
from troth.base.errors import Mistake
from troth.base.findings import Finding, Spellings
from troth.contract.definitions import Unfollowed
from troth.contract.nodes import Map, Scalar
from troth.contract.server_types import HOLD_FILES, PATH_KEYS, READING_KEYS, server_keys


class Logical(StrEnum):
    STRING = "string"
    INTEGER = "integer"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TIMESTAMP = "timestamp"
    TIME = "time"
    OBJECT = "object"
    ARRAY = "array"
    MAP = "map"
    VECTOR = "vector"
    MOMENT = "date or timestamp"
    """What `date` meant before ODCS 3.1, which had no other word for a time."""

    @property
    def is_temporal(self) -> bool:
        return self in (Logical.DATE, Logical.TIMESTAMP, Logical.TIME, Logical.MOMENT)


class Step(Enum):
    """A way into a collection, with its spelling in a column's label."""

    ITEMS = "[]"
    KEYS = "[key]"
    VALUES = "[value]"


@dataclass(frozen=True)
class Field:
    """Where a value is found in a row, and how the contract says to read it."""

    step: str | Step
    """A physical name, or a way into the parent collection."""
    parent: "Field | None" = None
    logical: Logical | None = None
    physical: str | None = None
    format: str | None = None
    """The JDK pattern in which a date or time is written as text."""
    zone: str | None = None

    def __str__(self) -> str:
        step = self.step.value if isinstance(self.step, Step) else f".{self.step}"
        return f"{self.parent}{step}" if self.parent else str(self.step)

    @property
    def lineage(self) -> tuple["Field", ...]:
        """This field and those around it, the table's own column first."""
        return (*self.parent.lineage, self) if self.parent else (self,)

    @property
    def repeated(self) -> bool:
        """Whether one row can hold many of these."""
        return any(isinstance(field.step, Step) for field in self.lineage)


class Part:
    """Anything in a contract that may have custom properties, the contract included."""

    node: Map

    @property
    def custom_properties(self) -> Map:
        return self.node.custom_properties()

    def custom(self, name: str) -> str | None:
        """The text of one of its `customProperties`."""
        return self.custom_properties.text(name)


class Element(Part):
    """A table or a column. ODCS calls both elements of the schema."""

    @property
    def id(self) -> str | None:
        return self.node.text("id")

    @property
    def description(self) -> str | None:
        return self.node.text("description")

    @property
    def tags(self) -> tuple[str, ...]:
        return self.node.texts("tags")

    @property
    def physical_type(self) -> str | None:
        return self.node.text("physicalType")

    @property
    def rules(self) -> list[Map]:
        """The entries of its `quality`."""
        return self.node.listed("quality")

    @property
    def relationships(self) -> list[Map]:
        return self.node.listed("relationships")


@dataclass(frozen=True, eq=False)
class Column(Element):
    """A property, at any depth. The items of an array and the keys and values of a map are columns too."""

    name: str
    label: str
    """Its physical path as the contract writes it, such as `lines[].sku`."""
    field: Field
    children: tuple["Column", ...]
    node: Map

    @property
    def logical_type(self) -> str | None:
        """Its `logicalType` as written. `field.logical` is what that means."""
        return self.node.text("logicalType")

    @property
    def options(self) -> Map:
        """Its `logicalTypeOptions`, which may be empty."""
        options = self.node.get("logicalTypeOptions")
        return options if isinstance(options, Map) else Map({}, self.node.span, {})

    @property
    def enum_labels(self) -> dict[str | None, str]:
        """The labels of its `enum`, by value."""
        entries = self.node.listed("enum")
        return {entry.text("value"): label for entry in entries if (label := entry.text("label"))}

    @property
    def is_required(self) -> bool:
        return bool(self._flag("required"))

    @property
    def is_unique(self) -> bool:
        return bool(self._flag("unique"))

    @property
    def is_primary_key(self) -> bool:
        return bool(self._flag("primaryKey")) and not self.is_measure

    @property
    def is_partitioned(self) -> bool:
        return bool(self._flag("partitioned"))

    @property
    def is_optional(self) -> bool:
        """Whether it is certain that it may be NULL."""
        return self._flag("required") is False and self._flag("primaryKey") is False

    @property
    def key_position(self) -> int:
        with suppress(Mistake):  # the order changes nothing but the wording
            return self.node.count("primaryKeyPosition") or 0
        return 0

    @property
    def is_measure(self) -> bool:
        return self.node.text("semanticType") == "measure"

    @property
    def is_volatile(self) -> bool:
        """Whether it is marked as differing from run to run."""
        return (self.custom("volatile") or "").lower() == "true"

    @property
    def is_sensitive(self) -> bool:
        classes = (column.node.text("classification") or "public" for column in self.walk())
        return any(name.lower() != "public" for name in classes)

    def walk(self) -> Iterator["Column"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def _flag(self, key: str) -> bool | None:
        """False if the key is absent, and None if its value is neither true nor false."""
        with suppress(Mistake):
            return bool(self.node.flag(key))
        return None


@dataclass(frozen=True, eq=False)
class Table(Element):
    """An entry of `schema`."""

    name: str
    physical_name: str
    label: str
    """The physical name as the contract writes it, variables unresolved."""
    columns: tuple[Column, ...]
    node: Map

    @property
    def grain(self) -> str | None:
        """What one row stands for."""
        return self.node.text("dataGranularityDescription")

    @property
    def primary_key(self) -> list[Column]:
        parts = (column for column in self.walk() if column.is_primary_key)
        return sorted(parts, key=lambda column: column.key_position)

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(column.name for column in self.columns)

    def is_called(self, name: str) -> bool:
        return name in (self.name, self.physical_name)

    def walk(self) -> Iterator[Column]:
        for column in self.columns:
            yield from column.walk()


@dataclass(frozen=True, eq=False)
class Server(Part):
    """Where the data lives: an entry of `servers`, of troth.toml, or what `--data` names."""

    name: str
    node: Map
    folder: Path
    """The folder that its relative paths start from."""
    pinned: bool = False
    """Whether it was given for this very run, so the environment does not move it elsewhere."""
    stands_for: tuple["Server", ...] = ()
    """The contract's own servers, if it was given in their place."""

    @property
    def id(self) -> str | None:
        return self.node.text("id")

    @property
    def type(self) -> str:
        return (self.node.string("type") or "").lower()

    @property
    def written_type(self) -> str:
        """Its type with any `${VAR}` left in it, for what must work where a variable is unset."""
        return (self.node.text("type") or "").lower()

    @property
    def holds_files(self) -> bool:
        """Whether it holds files rather than tables."""
        return self.written_type in HOLD_FILES

    @property
    def schema_key(self) -> str:
        """What this server calls the place that holds its tables."""
        own = server_keys(self.written_type).schema
        return own if self.node.get(own) else "schema"

    @property
    def schema(self) -> str | None:
        return self.get(self.schema_key)

    @property
    def written_schema(self) -> str | None:
        """Its schema with any `${VAR}` left in it."""
        return self.node.text(self.schema_key)

    @property
    def written_settings(self) -> list[str | None]:
        """All that says where its tables are and how they are read, with any `${VAR}` left in it."""
        place = ("type", "path", "location", "sheet", *server_keys(self.written_type).place, self.schema_key)
        return list(map(self.written, (*place, *READING_KEYS)))

    @property
    def known_schema(self) -> str | None:
        """Its schema, unless that needs a variable which is unset."""
        node = self.node.get(self.schema_key)
        return node.text if isinstance(node, Scalar) and not node.unset else None

    def add_to_inputs(self) -> None:
        """Register its files on this disk as inputs, which no output may replace."""
        key = PATH_KEYS.get(self.written_type, "")
        if not isinstance(node := self.node.get(key), Scalar):
            return
        path = os.path.expanduser(node.text)  # noqa: PTH111 - pathlib raises for a file named ~lock.csv
        format = (self.node.text("format") or "").lower()
        in_folder = f"{path}/**/*.{'json' if format in ('', 'delta') else format}"  # a report may be JSON too
        for folder, pattern in product((self.folder, Path()), (path, in_folder)):
            inputs.add_matches(folder, pattern)

    def get(self, key: str) -> str | None:
        """A setting, given as a key or, where ODCS has no key for it, as a custom property."""
        if (value := self.node.string(key)) is not None:
            return value
        return self.custom_properties.string(key)

    def written(self, key: str) -> str | None:
        """A setting as `get` finds it, with any `${VAR}` left in it and without credentials."""
        return self.node.text(key) or self.custom_properties.text(key)


@dataclass(frozen=True)
class Owner:
    """A person or team to tell about a contract or a dbt node."""

    name: str
    contact: str | None = None

    def __str__(self) -> str:
        return f"{self.name} <{self.contact}>" if self.contact and self.contact != self.name else self.name


@dataclass(frozen=True)
class Channel:
    """An entry of a contract's `support`."""

    name: str
    url: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.url})" if self.url and self.url != self.name else self.name


@dataclass(frozen=True, eq=False)
class Member(Part):
    """A member of a contract's team."""

    node: Map

    @property
    def name(self) -> str | None:
        return self.node.text("name")

    @property
    def username(self) -> str | None:
        return self.node.text("username")

    @property
    def has_owner_role(self) -> bool:
        return "owner" in (self.node.text("role") or "").lower()

    @property
    def date_out(self) -> str:
        return self.node.text("dateOut") or ""

    def has_left(self, today: date) -> bool:
        try:
            return date.fromisoformat(self.date_out[:10]) < today
        except ValueError:  # none, or one that the schema objects to
            return False


@dataclass(frozen=True)
class Team:
    """Those who answer for a contract."""

    name: str | None
    members: tuple[Member, ...]

    def owners(self, today: date | None = None) -> list[Member]:
        """The members with an owner's role, else all members. Given `today`, those who left do not count."""
        members = [member for member in self.members if not (today and member.has_left(today))]
        return [member for member in members if member.has_owner_role] or members


@dataclass(frozen=True, eq=False)
class Contract(Part):
    """One ODCS file."""

    path: Path
    node: Map
    tables: tuple[Table, ...]
    servers: tuple[Server, ...]
    faults: tuple[Finding, ...]
    """Mistakes met while reading. What they touch is missing from the model."""
    variables: Mapping[str, str] = field(repr=False)
    texts: Mapping[Path, str] = field(repr=False)
    """The text of its own file, and of those that its properties inherit from."""
    unfollowed: Mapping[Map, Sequence[Unfollowed]] = field(repr=False)
    """The links that nothing was inherited through, by the node of their table or property."""

    @property
    def id(self) -> str:
        return self.node.text("id") or self.path.name.split(".")[0]

    @property
    def name(self) -> str | None:
        return self.node.text("name")

    @property
    def domain(self) -> str | None:
        return self.node.text("domain")

    @property
    def data_product(self) -> str | None:
        return self.node.text("dataProduct")

    @property
    def tags(self) -> tuple[str, ...]:
        return self.node.texts("tags")

    @property
    def api_version(self) -> str | None:
        return self.node.text("apiVersion")

    @property
    def version(self) -> str | None:
        return self.node.text("version")

    @property
    def major(self) -> str:
        """Its major version, or an empty text. Two major versions of one contract may stand side by side."""
        return (self.version or "").lstrip("v").split(".")[0]

    @property
    def status(self) -> str:
        return (self.written_status or "active").lower()

    @property
    def written_status(self) -> str | None:
        return self.node.text("status")

    @property
    def is_draft(self) -> bool:
        return self.status in ("draft", "proposed")

    @property
    def is_retired(self) -> bool:
        return self.status == "retired"

    @property
    def service_levels(self) -> list[Map]:
        return self.node.listed("slaProperties")

    @property
    def team(self) -> Team:
        """Its `team`, which before ODCS 3.1 was a list of members."""
        team = self.node.get("team")
        listed = team.listed("members") if isinstance(team, Map) else self.node.listed("team")
        members = tuple(member for member in map(Member, listed) if member.name or member.username)
        return Team(team.text("name") if isinstance(team, Map) else None, members)

    @property
    def owners(self) -> tuple[Owner, ...]:
        """Those to tell about it today: the team by its name, and then the team's owners."""
        team = self.team
        people = [(each.name or each.username, each.username) for each in team.owners(date.today())]
        return tuple(Owner(name, contact) for name, contact in [(team.name, None), *people] if name)

    @property
    def support(self) -> tuple[Channel, ...]:
        entries = ((each.text("channel"), each.text("url")) for each in self.node.listed("support"))
        return tuple(Channel(name or url or "", url) for name, url in entries if name or url)


def dates_cover_times(api_version: str | None) -> bool:
    """Whether `date` is the only logical type for a time, as it was in ODCS 3.0."""
    return (api_version or "").lstrip("v").startswith("3.0")
