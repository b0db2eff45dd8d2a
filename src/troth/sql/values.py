"""One value in SQL: reaching it inside a row, and reading it as the type that a promise needs."""

from dataclasses import dataclass, replace

from troth.base.errors import Unsupported
from troth.checks.times import OFFSET, layout
from troth.contract.model import Field, Logical, Step
from troth.contract.references import match_name
from troth.sql.flavor import Flavor
from troth.sql.types import ANY_COLLECTION, KINDS, LOOSE_JSON, LOOSE_TEXT, NUMERIC, TEMPORAL, Kind, Type

_INTEGER = r"^ *[+-]?\d+(\.0*)? *$"
_NUMBER = r"^ *[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})? *$"
_TRUE = "'true', 't', 'yes', 'y', '1'"
_FALSE = "'false', 'f', 'no', 'n', '0'"
_JSON_KINDS = {
    Logical.INTEGER: "number",
    Logical.BOOLEAN: "boolean",
    Logical.OBJECT: "object",
    Logical.MAP: "object",
    Logical.ARRAY: "array",
    Logical.VECTOR: "array",
}
CONTAINERS = (Logical.OBJECT, Logical.MAP, Logical.ARRAY, Logical.VECTOR)


@dataclass(frozen=True)
class Value:
    """An expression and its type. `field` is what the contract says of it."""

    flavor: Flavor
    sql: str
    type: Type
    field: Field
    source: str | None = None
    """For a number or a time read from text, that text."""
    stored_as: Type | None = None
    """The column's own type, where `type` stands in for it."""

    @classmethod
    def stored(cls, flavor: Flavor, sql: str, type: Type, field: Field) -> "Value":
        if stand_in := flavor.stand_ins.get(type.name):
            return cls(flavor, stand_in[0].format(sql), flavor.type(stand_in[1]), field, stored_as=type)
        if type is ANY_COLLECTION:  # a struct, an array, a map or JSON: all can become JSON
            sql = flavor.to_json.format(sql)
        return cls(flavor, sql, type, field)

    @property
    def meant(self) -> Logical | None:
        """The logical type that the contract gives it, outright or through its physical type."""
        if self.field.logical or not self.field.physical:
            return self.field.logical
        return self.flavor.type(self.field.physical).logical

    @property
    def present(self) -> str:
        if self.type.kind is Kind.JSON:
            kind, null = self.flavor.json_kind.format(self.sql), self._json_names("null")
            return f"COALESCE({kind}, {null}) <> {null}"
        if self.type.kind is Kind.STRUCT:
            return self.flavor.struct_present.format(self.sql)
        return f"{self.sql} IS NOT NULL"

    @property
    def absent(self) -> str:
        return (
            f"NOT ({self.present})" if self.type.kind in (Kind.JSON, Kind.STRUCT) else f"{self.sql} IS NULL"
        )

    @property
    def text(self) -> str:
        if self.type.kind is Kind.JSON:
            return self.flavor.json_text.format(self.sql)
        if self.type.name in ("text", "varchar"):
            return self.sql
        if own := self.flavor.as_text.get(self.type.kind):
            return own.format(self.sql)
        return self.flavor.convert(self.sql, "TEXT")

    @property
    def as_double(self) -> str:
        return self.flavor.convert(self.sql, "DOUBLE PRECISION")

    @property
    def comparable(self) -> str:
        """The value as it is to be told from others: text by its characters, on every engine."""
        value = self.read()
        if value.type.kind is Kind.TEXT:
            return self.flavor.exact_text.format(value.text)
        if rest := value.digits or value.exact:
            return self.flavor.pair.format(value.sql, rest)
        return self.flavor.as_key.get(value.type.kind, "{0}").format(value.sql)

    @property
    def key(self) -> str:
        """`comparable`, for finding repeats."""
        return self.opaque if self.comparable == self.sql else self.comparable

    @property
    def opaque(self) -> str:
        is_ordered = self.type.kind in (*NUMERIC, *TEMPORAL)
        return self.flavor.opaque_key.format(self.sql) if is_ordered else self.sql

    @property
    def exact(self) -> str | None:
        """For a float that was read from text, the digits that it may have lost."""
        if self.source and self.type.kind is Kind.FLOAT and self.flavor.tie_breaker:
            return self.flavor.cast(self.source, self.flavor.tie_breaker)
        return None

    @property
    def digits(self) -> str | None:
        """For a float or a time that was read from text, what tells it from any other that is held alike."""
        template = self.flavor.written_digits.get(self.type.kind)
        if not (template and self.source) or self.flavor.type(self.field.physical or "").kind is Kind.FLOAT:
            return None
        return template.format(self.source)

    @property
    def instant(self) -> str:
        """A date or timestamp as an instant, without the session's zone. A date is its first moment."""
        if self.type.zoned:
            return self.sql
        local = self.flavor.convert(self.sql, "TIMESTAMP") if self.type.kind is Kind.DATE else self.sql
        return self.flavor.in_zone.format(local, self.flavor.text(self.field.zone or "UTC"))

    def read(self, otherwise: Logical | None = None) -> "Value":
        """The value as the type that the contract gives it, else as the one suggested here."""
        if self.type.assumed and self.type.kind is Kind.OTHER:
            return self._as_json().read(otherwise)
        if self.type.assumed and self.type.kind is Kind.TIMESTAMP:
            return self._as_instant()
        convertible = self.type.kind in (Kind.TEXT, Kind.JSON)
        logical = self.meant or (otherwise if convertible else None)
        if self.type.loose and self.field.logical is None and logical is Logical.STRING:
            logical = otherwise or logical
        if logical is None or not (
            convertible or logical in (Logical.DATE, Logical.TIMESTAMP, Logical.MOMENT)
        ):
            return self
        if not convertible and self.type.kind is not Kind.INTEGER:
            return self
        return self.parse(logical, self.field.format)

    def parse(self, logical: Logical, format: str | None = None) -> "Value":
        """The value read as a logical type; NULL where it is not one."""
        if logical in CONTAINERS:
            return self._container(logical)
        if self.type.kind is Kind.JSON and logical is Logical.NUMBER:
            return self._json_number()
        if self.type.kind is Kind.JSON:
            text = f"CASE WHEN {self.is_json(_JSON_KINDS.get(logical, 'string'))} THEN {self.text} END"
        elif logical is Logical.STRING and self.type.kind is Kind.TEXT:
            return self
        else:
            text = self.text
        if logical is Logical.STRING:
            return self._is(text, "text")
        if logical is Logical.BOOLEAN:
            word = f"LOWER({self.flavor.trim.format(text)})"
            return self._is(
                f"CASE WHEN {word} IN ({_TRUE}) THEN TRUE WHEN {word} IN ({_FALSE}) THEN FALSE END", "boolean"
            )
        if logical in (Logical.INTEGER, Logical.NUMBER):
            whole = logical is Logical.INTEGER
            target = self.flavor.parsed_integer if whole else self.flavor.parsed_number
            guard = self.flavor.matches(text, _INTEGER if whole else _NUMBER)
            return replace(
                self._is(f"CASE WHEN {guard} THEN {self.flavor.cast(text, target)} END", target), source=text
            )
        return self._moment(text, logical, format)

    def is_json(self, kind: str) -> str:
        return f"{self.flavor.json_kind.format(self.sql)} IN ({self._json_names(kind)})"

    def member(self, field: Field) -> "Value | None":
        """A named part of this object. None if its type has no such part."""
        assert isinstance(field.step, str)
        value, name = self.read(Logical.OBJECT), field.step
        if value.type.kind is Kind.MAP:
            value = value._as_json()
        if value.type.kind is Kind.JSON:
            sql = self.flavor.json_member.format(value.sql, self.flavor.text(self.flavor.json_path(name)))
            return Value(self.flavor, sql, self._inner_json, field)
        members = value.type.children if value.type.kind is Kind.STRUCT else ()
        if not (found := match_name(name, ((real, (real, type)) for real, type in members))):
            return None
        real, type = found[0]
        sql = self.flavor.member.format(value.sql, self.flavor.name(real))
        return Value.stored(self.flavor, sql, type, field)

    def elements(self, field: Field) -> "tuple[str, Value] | None":
        """What this collection holds, and one element of it by a name. None if it holds no such thing."""
        assert isinstance(field.step, Step)
        value = self.read(Logical.ARRAY if field.step is Step.ITEMS else Logical.MAP)
        if (
            value.type.kind is Kind.ARRAY
            and self.flavor.flat_arrays
            and field.logical in (Logical.ARRAY, Logical.VECTOR)
        ):
            value = value._as_json()
        template = self.flavor.elements.get((value.type.kind, field.step))
        if template is None:
            return None
        if value.type.kind is Kind.JSON:
            type = LOOSE_TEXT if field.step is Step.KEYS else self._inner_json
        else:
            type = value.type.children[-1 if field.step is Step.VALUES else 0][1]
        return template.format(value.sql), Value.stored(self.flavor, element_name(field), type, field)

    @property
    def _inner_json(self) -> Type:
        return replace(LOOSE_JSON, assumed=self.type.assumed)

    def _is(self, sql: str, type: str) -> "Value":
        return Value(self.flavor, sql, self.flavor.type(type), self.field)

    def _as_json(self) -> "Value":
        return replace(self, sql=self.flavor.to_json.format(self.sql), type=self._inner_json)

    def _as_instant(self) -> "Value":
        """A timestamp that may or may not carry a zone, without help from the session's zone."""
        zone = self.flavor.text(self.field.zone or "UTC")
        naive = self.flavor.in_zone.format(self.flavor.convert(self.sql, "TIMESTAMP"), zone)
        if "timestamptz" not in self.flavor.type_names:
            if self.field.zone:
                reason = "`defaultTimezone` is for timestamps without a zone, and this SQL cannot tell them."
                raise Unsupported(reason, "Give the column a `physicalType`.")
            return self._is(naive, "timestamptz")
        is_zoned = self.flavor.is_type(self.sql, "timestamptz")
        zoned = self.flavor.coerce(self.sql, "TIMESTAMPTZ")
        return self._is(f"CASE WHEN {is_zoned} THEN {zoned} ELSE {naive} END", "timestamptz")

    def _json_names(self, kind: str) -> str:
        return ", ".join(map(self.flavor.text, self.flavor.json_kinds[kind]))

    def _container(self, logical: Logical) -> "Value":
        if self.type.kind in KINDS[logical]:
            return self
        if self.type.kind is not Kind.TEXT:
            return self._as_json()
        json = Value.stored(
            self.flavor, self.flavor.cast(self.text, "JSON"), self.flavor.type("json"), self.field
        )
        return replace(json, type=LOOSE_JSON)

    def _json_number(self) -> "Value":
        is_number, target = self.is_json("number"), self.flavor.parsed_number
        if self.type.assumed:  # it may have been a float, and JSON has only words for some of those
            is_number += f" OR {self.text} IN ('NaN', 'Infinity', '-Infinity')"
        number = self._is(f"CASE WHEN {is_number} THEN {self.flavor.cast(self.text, target)} END", target)
        return replace(number, source=f"CASE WHEN {is_number} THEN {self.text} END")

    def _moment(self, text: str, logical: Logical, format: str | None) -> "Value":
        text = self._in_iso_order(text, format) if format else self.flavor.trim.format(text)
        day, clock = iso_patterns(padded=not format, calendar=not self.flavor.safe_cast)

        def when(pattern: str, then: str) -> str:
            return f"WHEN {self.flavor.matches(text, f'^{pattern}$')} THEN {then}"

        def cast(type: str) -> str:
            return self.flavor.cast(text if format else f"UPPER({text})", type)  # RFC 3339 allows t and z

        if logical is Logical.MOMENT and format and not layout(format).has_date:
            logical = Logical.TIME
        if logical is Logical.TIME:
            time = when(f"{clock}({OFFSET}|z)?", cast("TIME"))
            return replace(self._is(f"CASE {time} END", "time"), source=text)
        if logical is Logical.DATE:
            time = f"[ T]{clock}{OFFSET}?" if format else r"[ Tt]00:00(:00(\.0+)?)?[Zz]?"
            return self._is(f"CASE {when(f'{day}({time})?', cast('DATE'))} END", "date")
        naive = self.flavor.in_zone.format(cast("TIMESTAMP"), self.flavor.text(self.field.zone or "UTC"))
        zoned = when(f"{day}[ Tt]{clock} ?({OFFSET}|z|UTC)", cast("TIMESTAMPTZ"))
        if self.type.assumed and self.flavor.has_infinity:
            zoned += " " + when("-?infinity", self.flavor.cast(text, "TIMESTAMPTZ"))
        return replace(
            self._is(f"CASE {when(f'{day}([ Tt]{clock})?', naive)} {zoned} END", "timestamptz"), source=text
        )

    def _in_iso_order(self, text: str, format: str) -> str:
        rules = layout(format)
        iso = self.flavor.rewritten(text, rules.regex, rules.replacement)
        for number, month in enumerate(rules.month_names, 1):
            iso = f"REPLACE({iso}, '{month}', '{number}')"
        return f"CASE WHEN {self.flavor.matches(text, rules.regex)} THEN {iso} END"


def element_name(field: Field) -> str:
    return f"_e{len(field.lineage) - 1}"


def iso_patterns(padded: bool, calendar: bool) -> tuple[str, str]:
    """A date and a time of day. Without a safe cast, the pattern itself has to know the calendar."""
    zero = "0" if padded else "0?"
    sixty = r"[0-5]\d" if padded else r"[0-5]?\d"
    clock = rf"({zero}\d|1\d|2[0-3]):{sixty}(:{sixty}(\.\d+)?)?"
    if not calendar:
        return r"\d{4}-\d\d-\d\d" if padded else r"\d{4}-\d\d?-\d\d?", clock
    by_four = "(0[48]|[2468][048]|[13579][26])"
    year = r"([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
    days = (
        rf"({zero}[1-9]|1[0-2])-({zero}[1-9]|1\d|2[0-8])",
        rf"({zero}[13-9]|1[0-2])-(29|30)",
        rf"({zero}[13578]|1[02])-31",
    )
    return rf"({year}-({'|'.join(days)})|(\d\d{by_four}|{by_four}00)-{zero}2-29)", clock
