"""A column's keys from its type, which may be an enum or a domain that the script has created."""

from copy import deepcopy
from dataclasses import dataclass, field

from sqlglot import exp

from troth.base.errors import Unsupported
from troth.drafting.builder import Data, in_order, set_enum
from troth.sql.flavor import Flavor

_FAMILIES = {
    "string": (
        "CHAR NCHAR VARCHAR NVARCHAR BPCHAR TEXT TINYTEXT MEDIUMTEXT LONGTEXT NAME UUID ENUM FIXEDSTRING"
    ),
    "integer": (
        "TINYINT SMALLINT MEDIUMINT INT BIGINT INT128 INT256 SMALLSERIAL SERIAL BIGSERIAL"
        " UTINYINT USMALLINT UMEDIUMINT UINT UBIGINT UINT128 UINT256"
    ),
    "number": (
        "FLOAT DOUBLE UDOUBLE DECIMAL UDECIMAL BIGDECIMAL DECIMAL32 DECIMAL64 DECIMAL128 MONEY SMALLMONEY"
    ),
    "boolean": "BOOLEAN",
    "date": "DATE DATE32",
    "timestamp": (
        "TIMESTAMP TIMESTAMPTZ TIMESTAMPLTZ TIMESTAMPNTZ TIMESTAMP_S TIMESTAMP_MS TIMESTAMP_NS"
        " DATETIME DATETIME2 DATETIME64 SMALLDATETIME"
    ),
    "time": "TIME TIMETZ",
    "array": "ARRAY LIST",
    "object": "STRUCT OBJECT MAP",
}
_LOGICAL = {name: logical for logical, names in _FAMILIES.items() for name in names.split()}


@dataclass(frozen=True)
class Typed:
    """What a type says of each column that has it."""

    keys: Data
    left_out: tuple[str, ...] = ()
    """What it says that the keys cannot."""


@dataclass
class Types:
    """The types that a script's columns can have."""

    flavor: Flavor | None
    """troth's own knowledge of the dialect, if it has any."""
    created: dict[str, Typed] = field(default_factory=dict)
    """The enums and domains so far, by dotted name in folded case."""

    def read(self, type: exp.DataType | None) -> Typed:
        """The logical type, with all that the type says of what it holds."""
        if type is None:
            return Typed({})
        if created := self._created(type):
            return deepcopy(created)
        column: Data = {"logicalType": _LOGICAL.get(type.this.name) if hasattr(type.this, "name") else None}
        inner = type.expressions
        if type.is_type("enum") and (labels := [e.name for e in inner if isinstance(e, exp.Literal)]):
            try:
                set_enum(column, labels)
            except Unsupported as error:
                return Typed(column, (f"The labels of its enum. {error.message}",))
        elif column["logicalType"] == "array" and inner and isinstance(inner[0], exp.DataType):
            return self._array(inner[0])
        elif type.is_type("struct", "object"):
            members = [self._member(each) for each in inner if isinstance(each, exp.ColumnDef)]
            column["properties"] = [each.keys for each in members]
            return Typed(column, tuple(what for each in members for what in each.left_out))
        return Typed(column)

    def _created(self, type: exp.DataType) -> Typed | None:
        if type.this is not exp.DataType.Type.USERDEFINED:
            return None
        kind = type.args.get("kind") or ""
        parts = (
            [kind] if isinstance(kind, str) else [p.name for p in kind.find_all(exp.Identifier, bfs=False)]
        )
        name, known = ".".join(parts).casefold(), self.created
        alike = [known[key] for key in known if key.endswith(f".{name}") or name.endswith(f".{key}")]
        return known.get(name, alike[0] if len(alike) == 1 else None)

    def _array(self, element: exp.DataType) -> Typed:
        items = self.read(element)
        if element.is_type("array") and self.flavor and self.flavor.flat_arrays:  # `int[][]` is `int[]` there
            return items
        keys = in_order(items.keys | {"physicalType": None})
        return Typed({"logicalType": "array", "items": keys}, items.left_out)

    def _member(self, member: exp.ColumnDef) -> Typed:
        kinds = [each.args.get("kind") for each in member.constraints]
        not_nulls = (each for each in kinds if isinstance(each, exp.NotNullColumnConstraint))
        required = any(not each.args.get("allow_null") for each in not_nulls)
        typed = self.read(member.kind)
        return Typed({"name": member.name, **typed.keys, "required": required or None}, typed.left_out)
