"""The columns of the valid rows, as the contract's types. No value loses a digit on the way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from troth.base.errors import TrothError
from troth.checks.times import OFFSET
from troth.contract.model import Column, Field, Logical
from troth.engines.files.columns import declared_among
from troth.splitting.part import Part
from troth.sql.conversion import WIDEST, converted, target_of
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.inexact import loss
from troth.sql.relation import Inexact
from troth.sql.types import COMMON_TYPES, LOOSE_JSON, Kind, Type
from troth.sql.values import CONTAINERS, Value

_USUAL = COMMON_TYPES["bigint"]
_HAS_OFFSET = Inexact(
    "holds a time of day with an offset, which its type cannot keep", "Declare it a string.", ()
)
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
    return _fitted(part, found)


def exactly(found: Mapping[str, Conversion], is_wanted: Callable[[Conversion], bool]) -> dict[str, str]:
    """The SQL of the conversions that are wanted. Raises `TrothError` if one would lose digits."""
    wanted = {name: each for name, each in found.items() if is_wanted(each)}
    for name, each in wanted.items():
        if each.lost:
            raise _losing(name, each.lost, f"{each.lost.hint} A CSV file would take it as it is.")
    return {name: each.sql for name, each in wanted.items()}


def _losing(name: str, lost: Inexact, hint: str) -> TrothError:
    return TrothError(f"The valid rows would lose digits: `{name}` {lost.reason}.", hint)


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


def _fitted(part: Part, found: Mapping[str, Conversion]) -> dict[str, Conversion]:
    """The conversions, once one query has shown what the valid values need."""
    probes = {name: probe for name, each in found.items() if (probe := _probe(each))}
    if not probes:
        return dict(found)
    (answers,) = part.engine.fetch(
        f"SELECT {', '.join(sql for sql, _ in probes.values())} FROM {part.valid_rows} AS _t"
    )
    fitted = {
        name: fit(answer or 0) for (name, (_, fit)), answer in zip(probes.items(), answers, strict=True)
    }
    return {**found, **fitted}


def _probe(each: Conversion) -> tuple[str, Callable[[int], Conversion]] | None:
    """An aggregate over a column, and the conversion that follows from it."""
    value, target, flavor = each.value, each.target, each.value.flavor

    def count(condition: str) -> str:
        return f"COUNT(CASE WHEN {condition} THEN 1 END)"

    if target and target.kind is Kind.INTEGER and (target.bits > 64 or not value.field.physical):
        assert _USUAL.limits
        beyond = f"{value.parse(Logical.INTEGER).sql} NOT BETWEEN {_USUAL.limits[0]} AND {_USUAL.limits[1]}"
        return count(beyond), lambda rows: replace(each, target=_WIDE if rows else _USUAL)
    if value.meant is Logical.TIME:
        has_offset = flavor.matches(value.text, rf"({OFFSET}|z) *$")
        return count(has_offset), lambda rows: replace(each, lost=_HAS_OFFSET) if rows else each
    if value.meant is not Logical.NUMBER or flavor is not DUCKDB:
        return None
    number = value.parse(Logical.NUMBER)
    if not target and flavor.type(value.field.physical or "").kind is Kind.DECIMAL:  # of any size
        return _scale_for(number), lambda scale: each if scale < 0 else _as_decimal(each, scale)
    if each.lost and number.digits:
        # 0.10000000000000001 is the float 0.1, as many programs print it.
        printed = f"printf('%.' || greatest(length({number.digits}) - 1, 0) || 'e', {number.sql})"
        is_rounded = f"{number.digits} <> {flavor.written_digits[Kind.FLOAT].format(printed)}"
        return count(is_rounded), lambda rows: each if rows else replace(each, lost=None)
    return None


def _scale_for(number: Value) -> str:
    """An aggregate for the scale of a decimal that holds each value exactly. It is -1 if none does."""
    whole = f"length(CAST(CAST(trunc(abs({number.sql})) AS BIGNUM) AS TEXT))"
    exponent = f"COALESCE(TRY_CAST(regexp_extract({number.source}, '[eE](.+)', 1) AS INTEGER), 0)"
    fraction = rf"length(rtrim(regexp_extract({number.source}, '\.(\d*)', 1), '0'))"
    scale = f"max(greatest({fraction} - {exponent}, 0))"
    return f"if(max(if(isfinite({number.sql}), {whole}, {WIDEST})) + {scale} <= {WIDEST}, {scale}, -1)"


def _as_decimal(each: Conversion, scale: int) -> Conversion:
    return replace(each, target=replace(_WIDE, size=(WIDEST, scale)), lost=None)
