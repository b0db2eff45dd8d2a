"""The conditions of CHECK constraints that a column's own keys can say exactly."""

from collections.abc import Callable
from decimal import Decimal

from sqlglot import exp

from troth.base.errors import Unsupported
from troth.checks.times import parse_moment
from troth.contract.nodes import as_number
from troth.drafting.builder import Data, set_enum, set_option
from troth.sql.types import COMMON_TYPES, parse_type

_BOUNDS: dict[type, str] = {
    exp.GTE: "minimum",
    exp.GT: "exclusiveMinimum",
    exp.LTE: "maximum",
    exp.LT: "exclusiveMaximum",
}
_MIRRORED: dict[type, type] = {exp.GTE: exp.LTE, exp.GT: exp.LT, exp.LTE: exp.GTE, exp.LT: exp.GT}
_LENGTHS = {
    "minimum": ("minLength", 0),
    "exclusiveMinimum": ("minLength", 1),
    "maximum": ("maxLength", 0),
    "exclusiveMaximum": ("maxLength", -1),
}
_HARMLESS_CASTS = {
    "string": ("text", "varchar"),
    "integer": ("smallint", "int", "bigint", "decimal"),
    "date": ("date",),
}
_NEEDS_SQL = "State it as a rule of `type: sql`."

ColumnOf = Callable[[str], Data | None]


def conjuncts(condition: exp.Expression) -> list[exp.Expression]:
    """The parts of a condition that are joined by AND."""
    if isinstance(condition, exp.Paren):
        return conjuncts(condition.this)
    if isinstance(condition, exp.And):
        return [*conjuncts(condition.this), *conjuncts(condition.expression)]
    return [condition]


def apply_condition(condition: exp.Expression, column_of: ColumnOf) -> None:
    """State a condition in its column's keys. Raises `Unsupported` if they cannot say it."""
    subject, other = condition.this, condition.args.get("expression")
    if isinstance(condition, exp.In) and condition.expressions:
        _apply_in(subject, condition.expressions, column_of)
    elif isinstance(condition, exp.EQ) and isinstance(other, exp.Any):  # how PostgreSQL dumps IN
        listed = _unwrapped(other.this)
        _apply_in(subject, listed.expressions if isinstance(listed, exp.Array) else [listed], column_of)
    elif isinstance(condition, exp.EQ) and other and isinstance(subject.unnest(), exp.Length):
        _apply_bound(subject, "minimum", other, column_of)
        _apply_bound(subject, "maximum", other, column_of)
    elif isinstance(condition, exp.EQ) and other:  # and how it dumps a list of one
        _apply_in(subject, [other], column_of)
    elif isinstance(condition, exp.Between) and not condition.args.get("symmetric"):
        _apply_bound(subject, "minimum", condition.args["low"], column_of)
        _apply_bound(subject, "maximum", condition.args["high"], column_of)
    elif type(condition) in _BOUNDS and other and subject.find(exp.Column):
        _apply_bound(subject, _BOUNDS[type(condition)], other, column_of)
    elif type(condition) in _BOUNDS and other:
        _apply_bound(other, _BOUNDS[_MIRRORED[type(condition)]], subject, column_of)
    elif (present := _not_null(condition)) is not None:
        _column(present, column_of)["required"] = True
    else:
        raise Unsupported(_NEEDS_SQL)


def _not_null(condition: exp.Expression) -> exp.Expression | None:
    test = condition.this.unnest() if isinstance(condition, exp.Not) else condition
    is_negated = isinstance(condition, exp.Not) != bool(test.args.get("negate"))
    is_null_test = isinstance(test, exp.Is) and isinstance(test.expression, exp.Null)
    return test.this if is_null_test and is_negated else None


def _unwrapped(node: exp.Expression) -> exp.Expression:
    """The node without brackets, or casts that change no value: to text, or of a literal to its own type."""
    inner = node.unnest()
    assert isinstance(inner, exp.Expression)
    if isinstance(inner, exp.Collate) and inner.expression.name == "C":  # as troth compares
        return _unwrapped(inner.this)
    if not isinstance(inner, exp.Cast) or inner.to.find(exp.DataTypeParam):
        return inner
    to = inner.to.expressions[0] if inner.to.is_type("array") and inner.to.expressions else inner.to
    is_whole = inner.this.name.lstrip("-").isdigit() and to.is_type("smallint", "int", "bigint")
    is_exact = not inner.this.find(exp.Column) and (is_whole or to.is_type("decimal", "double", "date"))
    # `bpchar` ignores trailing blanks, and troth reads such a column without them.
    is_unpadded = to.is_type("bpchar") and inner.this.is_string and not inner.this.name.endswith(" ")
    return _unwrapped(inner.this) if is_exact or is_unpadded or to.is_type("text", "varchar") else inner


def _column(node: exp.Expression, column_of: ColumnOf) -> Data:
    bare = node.unnest()
    if isinstance(bare, exp.Column) and not bare.table and (column := column_of(bare.name)) is not None:
        return column
    if isinstance(bare, exp.Collate) and bare.expression.name == "C":
        return _column(bare.this, column_of)
    if isinstance(bare, exp.Cast) and _keeps_values(bare.to, inner := _column(bare.this, column_of)):
        return inner
    raise Unsupported(_NEEDS_SQL)


def _keeps_values(cast: exp.DataType, column: Data) -> bool:
    """Whether a cast changes none of a column's values. PostgreSQL writes one around each use of a domain."""
    harmless = _HARMLESS_CASTS.get(column.get("logicalType") or "", ())
    base = parse_type(column.get("physicalType") or "", COMMON_TYPES)
    is_own = base.name in ("decimal", "double") and cast.is_type(base.name)
    return not cast.expressions and (is_own or cast.is_type(*harmless))


def _value(node: exp.Expression, column: Data) -> str | Decimal:
    bare, logical = _unwrapped(node), column.get("logicalType")
    is_negative = isinstance(bare, exp.Neg)
    literal = _unwrapped(bare.this) if is_negative else bare
    if isinstance(literal, exp.Literal | exp.National):
        is_text = isinstance(literal, exp.National) or literal.is_string
        number = as_number(literal.name) if logical in ("integer", "number") else None
        may_round = is_text and not isinstance(literal.parent, exp.Cast)  # it is read as the column's type
        if number is not None and (not may_round or number == number.to_integral_value()):
            return number.copy_negate() if is_negative else number
        is_day = logical == "date" and len(literal.name) == len("2000-01-01") and parse_moment(literal.name)
        if is_text and (logical == "string" or is_day):
            return literal.name
    raise Unsupported(_NEEDS_SQL)


def _apply_in(subject: exp.Expression, listed: list[exp.Expression], column_of: ColumnOf) -> None:
    column = _column(subject, column_of)
    set_enum(column, [_value(each, column) for each in listed])


def _apply_bound(subject: exp.Expression, key: str, limit: exp.Expression, column_of: ColumnOf) -> None:
    length = subject.unnest()
    if isinstance(length, exp.Length) and not length.args.get("binary"):  # MySQL's LENGTH counts bytes
        key, step = _LENGTHS[key]
        count = _value(limit, {"logicalType": "integer"})
        if not isinstance(count, Decimal) or count % 1 or count + step < 0:
            raise Unsupported(_NEEDS_SQL)
        set_option(_column(length.this, column_of), key, count + step)
    else:
        column = _column(subject, column_of)
        set_option(column, key, _value(limit, column))
