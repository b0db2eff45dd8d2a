"""The columns of the valid rows, as the contract's types. No value loses a digit on the way."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from troth.base.errors import TrothError
from troth.contract.model import Column, Field, Logical
from troth.engines.files.columns import declared_among
from troth.splitting.part import Part
from troth.sql.conversion import WIDEST, converted, target_of
from troth.sql.inexact import loss
from troth.sql.relation import Inexact
from troth.sql.types import COMMON_TYPES, LOOSE_JSON, Kind, Type
from troth.sql.values import CONTAINERS, Value

_WIDE = replace(COMMON_TYPES["decimal"], size=(WIDEST, 0))
_JSON_KINDS = {
    Logical.STRING: {"VARCHAR"},
    Logical.BOOLEAN: {"BOOLEAN"},
    Logical.INTEGER: {"BIGINT", "UBIGINT"},
    Logical.NUMBER: {"BIGINT", "UBIGINT", "DOUBLE"},
}


@dataclass(frozen=True)
class Conversion:
    """A column whose values have no type, and what it is to become."""

    value: Value
    column: Column | None
    target: Type | None
    lost: Inexact | None
    """What that would cost some value."""

    @property
    def sql(self) -> str:
        return converted(self.value, self.target)


def conversions(part: Part) -> dict[str, Conversion]:
    """Raises `TrothError` if the rows have already lost digits, as they were read."""
    flavor, declared, found = part.engine.flavor, declared_among(part.names, part.table), {}
    fields = {name: declared[name].field if name in declared else Field(name) for name in part.names}
    for name, field in (fields | _evident(part, fields)).items():
        value = Value.stored(flavor, flavor.name(name), part.rows.columns[name], field)
        # Text that is to stay text loses nothing, and it would take a query to learn what else it might.
        stays = value.type.kind is Kind.TEXT and value.meant in (None, Logical.STRING)
        lost = None if stays else loss(field, ["anywhere"], part.rows, flavor)
        if lost and not lost.keeps_text:
            raise _losing(name, lost, lost.hint)
        if value.type.loose and value.meant:
            column, is_kept = declared.get(name), value.meant in (Logical.STRING, *CONTAINERS)
            found[name] = Conversion(value, column, target_of(value, column), None if is_kept else lost)
    return found | {name: replace(found[name], target=_WIDE) for name in _too_wide(part, found)}


def exactly(found: Mapping[str, Conversion], is_wanted: Callable[[Conversion], bool]) -> dict[str, str]:
    """The SQL of the conversions that are wanted. Raises `TrothError` if one would lose digits."""
    wanted = {name: each for name, each in found.items() if is_wanted(each)}
    for name, each in wanted.items():
        if each.lost:
            raise _losing(name, each.lost, f"{each.lost.hint} CSV takes it as it is.")
    return {name: each.sql for name, each in wanted.items()}


def _losing(name: str, lost: Inexact, hint: str) -> TrothError:
    return TrothError(f"Nothing was written, since digits would be lost: `{name}` {lost.reason}.", hint)


def _evident(part: Part, fields: Mapping[str, Field]) -> dict[str, Field]:
    """Those keys of JSON records that have no declared type, and whose values are all of one plain kind."""
    flavor, types = part.engine.flavor, part.rows.columns
    untyped = [
        name
        for name, field in fields.items()
        if types[name] == LOOSE_JSON and not (field.logical or field.physical)
    ]
    if not untyped:
        return {}
    kinds = ", ".join(f"list(DISTINCT json_type({flavor.name(name)}))" for name in untyped)
    (found,) = part.engine.fetch(f"SELECT {kinds} FROM {part.rows.sql}")
    evident = {}
    for name, seen in zip(untyped, found, strict=True):
        fitting = (
            logical for logical, kinds in _JSON_KINDS.items() if {*(seen or ())} - {None, "NULL"} <= kinds
        )
        evident[name] = replace(fields[name], logical=next(fitting, None))
    return evident


def _too_wide(part: Part, found: Mapping[str, Conversion]) -> Iterable[str]:
    """The columns of whole numbers that have no physical type, and a value beyond 64 bits."""
    usual = COMMON_TYPES["bigint"]
    names = [name for name, each in found.items() if each.target is usual and not each.value.field.physical]
    if not names:
        return ()
    assert usual.limits
    numbers = (found[name].value.parse(Logical.INTEGER).sql for name in names)
    beyond = (
        f"COUNT(CASE WHEN {sql} NOT BETWEEN {usual.limits[0]} AND {usual.limits[1]} THEN 1 END)"
        for sql in numbers
    )
    (counts,) = part.engine.fetch(f"SELECT {', '.join(beyond)} FROM {part.valid_rows} AS _t")
    return [name for name, count in zip(names, counts, strict=True) if count]
