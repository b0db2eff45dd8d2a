"""Some of the rows that differ, for those who ask to see them."""

from collections.abc import Sequence
from contextlib import suppress

from troth.base.errors import TrothError
from troth.comparing.model import Sample
from troth.comparing.rows import AsBags, ByKey, Counted, parts_of
from troth.run.evidence import SAMPLE_CHARACTERS, SAMPLE_COLUMNS, SAMPLE_ROWS
from troth.sql.counterparts import Counterparts, Part


def samples_of(
    matcher: ByKey | AsBags, counted: Counted, columns: Sequence[Counterparts], open: Sequence[Counterparts]
) -> dict[str, tuple[Sample, ...]]:
    """Rows that changed, went and came. Of the `columns` that were compared, only `open` ones are shown."""
    key, rows = matcher.key if isinstance(matcher, ByKey) else (), counted.rows
    shown = sorted(open, key=lambda each: (each not in key, each not in counted.changed))[:SAMPLE_COLUMNS]
    names = [each.name for each in shown]
    surplus = matcher.versions.surplus(parts_of(key or columns), list(map(_text, shown)))
    sources = {
        "changed": _changed(matcher, key, counted, shown) if rows.changed else None,
        "removed": (names, f"{surplus} WHERE _more < 0") if rows.removed else None,
        "added": (names, f"{surplus} WHERE _more > 0") if rows.added else None,
    }
    found: dict[str, tuple[Sample, ...]] = {}
    for kind, (headings, source) in ((kind, each) for kind, each in sources.items() if each and each[0]):
        cells = ", ".join(f"_t{at}" for at in range(len(headings)))
        with suppress(TrothError):  # the verdict stands without them
            fetched = matcher.meter.executor.fetch(f"SELECT {cells} FROM {source} LIMIT {SAMPLE_ROWS}")
            found[kind] = tuple(dict(zip(headings, row, strict=True)) for row in fetched)
    return found


def _changed(
    matcher: ByKey | AsBags, key: Sequence[Counterparts], counted: Counted, shown: Sequence[Counterparts]
) -> tuple[list[str], str]:
    """The headings of the changed rows, and a source that has their cells as `_t0`, `_t1`, ..."""
    columns = [each for each in shown if each in key or each in counted.changed]
    changed = parts_of(matcher.batches(sorted(counted.changed, key=lambda each: each not in shown))[0])
    pairs, cells = matcher.pairs([*changed, *map(_text, columns)]), dict[str, str]()
    for column in columns:
        text, name = pairs.parts[_text(column)], column.name
        cells |= (
            {name: text.new} if column in key else {f"{name} before": text.old, f"{name} after": text.new}
        )
    return list(cells), pairs.differing(changed, list(cells.values()))


def _text(column: Counterparts) -> Part:
    flavor = column.new.flavor
    old, new = (flavor.prefix.format(each.text, str(SAMPLE_CHARACTERS)) for each in (column.old, column.new))
    return Part(old, new)
