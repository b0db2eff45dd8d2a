"""A check of time as a query that returns a row only when it does not pass: `checks.timeliness` in SQL."""

from decimal import Decimal
from fractions import Fraction

from troth.checks import measures as m
from troth.checks.model import Available, Check, NoOlderThan, Usual
from troth.checks.periods import DAY, ENOUGH
from troth.checks.timeliness import companions
from troth.sql.literals import decimal
from troth.sql.lowering import Scope, lower_timed
from troth.sql.timeline import minus, plus, utc_offset


def time_assertion(check: Check, measure: m.Timed, scope: Scope) -> tuple[str, bool]:
    """The query, and whether its row has a `level`: 1 where it can only warn, else 2."""
    others = companions(check)
    taken = lower_timed([measure, *others], scope)
    own = taken[measure]

    def measured(**more: str) -> str:
        columns = (f"{sql} AS {name}" for name, sql in {"observed": own.sql, **more}.items())
        return f"(SELECT {', '.join(columns)} FROM {own.source}) AS _measured"

    (threshold,) = check.thresholds
    if isinstance(threshold, Usual):
        *like, recent, known = (taken[each].sql for each in others)
        counts = measured(
            known=known, recent=recent, **{f"like_{back}": sql for back, sql in enumerate(like, 1)}
        )
        return _volume(counts, len(like), threshold.within), True
    earliest = _earliest(check, measure, scope)
    if not others or taken.get(others[0]) == own:
        is_empty = "" if isinstance(measure, m.Oldest) else "observed IS NULL OR "
        return f"SELECT *\nFROM {measured()}\nWHERE {is_empty}NOT (observed >= {earliest})", False
    # Where the newest value may be a date, only the newest that is none can prove it kept.
    graded = f"SELECT *, CASE WHEN observed >= {earliest} THEN 1 ELSE 2 END AS level\nFROM "
    if exact := taken.get(others[0]):
        return f"{graded}{measured(exact=exact.sql)}\nWHERE exact IS NULL OR NOT (exact >= {earliest})", True
    return graded + measured(), True


def _earliest(check: Check, measure: m.Timed, scope: Scope) -> str:
    flavor, (threshold,) = scope.flavor, check.thresholds
    if isinstance(threshold, Available):
        stated = threshold.offset
        offset = utc_offset(measure.field.zone, flavor) if stated is None else f"({stated})"
        day = f"FLOOR(({scope.now}{plus(offset)} - {threshold.due}) / {DAY})"
        return f"({day} - {threshold.days - 1}) * {DAY}{minus(offset)}"
    assert isinstance(threshold, NoOlderThan)
    age = threshold.age
    start = flavor.epoch.format(flavor.months_ago.format(str(age.months))) if age.months else scope.now
    return start + minus(
        decimal(Decimal(age.seconds.numerator) / age.seconds.denominator) if age.seconds else None
    )


def _volume(measured: str, like: int, within: Fraction) -> str:
    """No median is alike on all engines, so the like periods become rows, and the middle ones are added."""
    steps = range(1, like + 1)
    backs = " UNION ALL ".join(f"SELECT {back} AS back" for back in steps)
    count = f"CASE back {' '.join(f'WHEN {back} THEN like_{back}' for back in steps)} END"
    ranked = (
        f"SELECT observed, known, recent, {count} AS n, ROW_NUMBER() OVER (ORDER BY {count}) AS place\n"
        f"FROM {measured}\nCROSS JOIN ({backs}) AS _steps WHERE back <= GREATEST(known, 1)"
    )
    middle = (
        "CASE WHEN 2 * place = known + 1 THEN 2 * n WHEN 2 * place IN (known, known + 2) THEN n ELSE 0 END"
    )
    usual = (
        f"SELECT observed, known, recent, SUM({middle}) AS twice_usual "
        f"FROM (\n{ranked}\n) AS _ranked GROUP BY 1, 2, 3"
    )
    return (
        f"SELECT *, CASE WHEN known < {ENOUGH} THEN 1 ELSE 2 END AS level FROM (\n{usual}\n) AS _usual\n"
        f"WHERE known < {ENOUGH} OR recent = 0 "
        f"OR {within.denominator} * ABS(2 * observed - twice_usual) > {within.numerator} * twice_usual"
    )
