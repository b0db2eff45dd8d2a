"""The volume rule: the last complete hour, day or week has a usual number of rows."""

import re
from fractions import Fraction

from troth.base.errors import Mistake
from troth.base.findings import did_you_mean
from troth.checks.measures import ANY_COLUMN, RowsIn, Untimed
from troth.checks.model import Check, Promise, Severity, Subject, Usual
from troth.checks.periods import PERIODS
from troth.checks.time_column import by_column, by_time
from troth.contract.nodes import Map

ENGINE = "troth"
WITHIN = 50
"""The percentage by which a period may differ from the usual, unless the rule says."""
_EXAMPLE = f"Write it as `implementation: {{volume: day, within: {WITHIN}%}}`."
_KEYS = ("volume", "within")


def is_volume(rule: Map) -> bool:
    return (rule.text("engine") or "").lower() == ENGINE and "implementation" in rule


def compile_volume(promise: Promise, subject: Subject, rule: Map, severity: Severity) -> Check:
    """The rule's check. Under a property, that column tells the time."""
    if not isinstance(stated := rule.get("implementation"), Map):
        message = "troth's own rule is a mapping, and this is not."
        raise Mistake("invalid-rule", message, rule.span_of("implementation"), _EXAMPLE)
    for key in stated.entries:
        if key not in _KEYS:
            hint = did_you_mean(key, _KEYS) or _EXAMPLE
            raise Mistake("invalid-rule", f"troth's own rule has no `{key}`.", stated.span_of(key), hint)
    if not (period := PERIODS.get((stated.string("volume") or "").lower())):
        raise stated.invalid("volume", "hour, day or week")
    # A bare 0.5 could be a half, or half a percent.
    within = stated.text("within") or f"{WITHIN}%"
    if not (percent := re.fullmatch(r"(\d{1,9}(\.\d{1,9})?) ?%", within)):
        raise stated.invalid("within", f"a percentage, such as {WITHIN}%")
    check = subject.check(
        promise,
        Untimed(RowsIn(ANY_COLUMN, period)),
        f"the rows of the last {period.name} to be within {within} of the usual",
        thresholds=(Usual(Fraction(percent[1]) / 100),),
        severity=severity,
    )
    column = subject.column
    return by_column(check, column.field, column.label) if column else by_time(subject, check)
