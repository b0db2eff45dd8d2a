"""What one engine's SQL can do, as data.

Templates are written by hand for each engine, because transpiled SQL can change its meaning in silence.
Their `{0}`, `{1}` are filled with SQL only: a user's text enters through `name` and `text` alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from troth.contract.model import Step
from troth.errors import Unsupported
from troth.sql.regex import RegexSyntax, translate
from troth.sql.types import Kind, Type, parse_type


@dataclass(frozen=True, eq=False, kw_only=True)
class Flavor:
    dialect: str
    """SQLGlot's name for it, used to read the SQL of a contract's own rules."""
    max_columns: int

    types: Mapping[str, Type]
    keeps_length: bool
    """Whether `varchar(10)` differs from `varchar`."""
    flat_arrays: bool
    """Whether an array's type says nothing of its length and of arrays within it."""
    stand_ins: Mapping[str, tuple[str, str]]
    """Types with too few operators of their own: how to convert each, and the type that results."""
    parsed_integer: str
    parsed_number: str
    """The types into which numbers are read from text."""
    tie_breaker: str | None
    """An exact type that settles a comparison where `parsed_number` is a float, and equal."""
    not_nan: Mapping[Kind, str]
    """For each kind of number that can be NaN."""
    as_written: str
    """Any number, such that a 32-bit 0.1 equals the literal 0.1."""
    type_of: str
    type_names: Mapping[str, str]
    """What `type_of` answers for `real`, `double` and `timestamptz`."""
    safe_cast: str | None
    """A cast that gives NULL for a bad value, if there is one."""

    regex: RegexSyntax
    search: str
    rewrite: str
    exact_text: str
    """The text, compared by its characters whatever the column's collation."""
    epoch: str
    in_zone: str

    member: str
    to_json: str
    json_member: str
    json_pointers: bool
    """Whether `json_member` takes a JSON Pointer rather than a key."""
    json_text: str
    json_kind: str
    json_kinds: Mapping[str, tuple[str, ...]]
    """What `json_kind` answers for each of JSON's six kinds."""

    elements: Mapping[tuple[Kind, Step], str]
    """What a collection holds, in the form that the next four templates take as `{0}`."""
    explode: str
    any_element: str
    sum_elements: str
    distinct_elements: str
    """These three call each element `{1}` in the expression `{2}`."""
    array_length: str

    def name(self, *parts: str) -> str:
        return ".".join('"' + _whole(part).replace('"', '""') + '"' for part in parts)

    def text(self, value: str) -> str:
        return "'" + _whole(value).replace("'", "''") + "'"

    def type(self, spelling: str) -> Type:
        return _type(self, spelling)

    def cast(self, sql: str, type: str) -> str:
        """A cast that is safe where the engine has one. Callers guard it for the others."""
        return (self.safe_cast or "CAST({0} AS {1})").format(sql, type)

    def is_type(self, sql: str, name: str) -> str:
        return f"{self.type_of.format(sql)} = {self.text(self.type_names[name])}"

    def matches(self, sql: str, pattern: str) -> str:
        """Whether an ECMA-262 pattern is found in a text."""
        return self.search.format(sql, self.text(translate(pattern, self.regex)))


@cache
def _type(flavor: Flavor, spelling: str) -> Type:
    return parse_type(spelling, flavor.types)


def _whole(text: str) -> str:
    if "\0" in text:  # drivers end the statement there
        raise Unsupported("Text that holds a NUL character cannot be sent to the engine.")
    return text
