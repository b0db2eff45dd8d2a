"""The report of `troth compare`, and the parts of it that the gate shows too."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from decimal import Decimal
from textwrap import indent
from typing import Any

from troth.base.text import Style, first_few, markdown, markdown_table, one_line, plural
from troth.checks.results import RESULTS, Result, worst_of
from troth.comparing.model import ColumnChange, Comparison
from troth.report.base import Display, Report
from troth.report.terminal import VERDICTS, sample_lines

_LABELS = {"failed": "CHANGED", "error": "ERROR", "warning": "WARNING", "passed": "SAME"}
_VERDICTS = {
    "failed": "History changed",
    "error": "Could not tell",
    "warning": "History kept, with warnings",
    "passed": "History kept",
}
_SUMS = 10
COLUMN_HEADINGS = ("Column", "Changed", "Factor", "Sum before", "Sum after")


@dataclass(frozen=True, repr=False)
class CompareReport(Report):
    """A comparison for each table."""

    tables: tuple[Comparison, ...]

    @property
    def result(self) -> Result:
        """The worst of its tables' results. If no rows were compared at all, it could not tell."""
        worst = worst_of(each.result for each in self.tables)
        return "error" if worst == "warning" and not any(each.rows for each in self.tables) else worst

    def to_text(self, display: Display) -> str:
        style, (_, color) = display.style, VERDICTS[self.result]
        verdict = f"{style(_VERDICTS[self.result] + ':', 'bold', color)} {tally(self.tables)}"
        return "\n\n".join([*details(self.tables, style), verdict])

    def to_json(self) -> Any:
        return {"result": self.result, "tables": list(map(as_json, self.tables))}

    def to_markdown(self) -> str:
        head = [f"## {_VERDICTS[self.result]}", tally(self.tables)]
        return "\n\n".join([*head, *map(as_markdown, worst_first(self.tables))])

    def to_html(self) -> str:
        from troth.report import html

        values = {"result": self.result, "verdict": _VERDICTS[self.result], "tally": tally(self.tables)}
        return html.fill(
            "compare.html", __package__, tables=list(map(view, worst_first(self.tables))), **values
        )


def worst_first(tables: Sequence[Comparison]) -> list[Comparison]:
    return sorted(tables, key=lambda each: (-RESULTS.index(each.result), each.is_same))


def tally(tables: Sequence[Comparison]) -> str:
    """Such as `1 changed, 2 the same (3 tables)`."""

    def word(each: Comparison) -> str:
        if each.result == "passed" or (each.result == "warning" and each.copies):
            return "the same" if each.is_same else "with new rows"
        return "changed" if each.result == "failed" else "not compared"

    counts = Counter(map(word, worst_first(tables)))
    listed = ", ".join(f"{count:,} {word}" for word, count in counts.items())
    return f"{listed or 'nothing was compared'} ({plural(len(tables), 'table')})"


def sentences(found: Comparison) -> Iterator[str]:
    """All that was found, less its columns and its examples."""
    if rows := found.rows:
        counts = {"changed": rows.changed, "removed": rows.removed, "added": rows.added}
        none = "none differs" + (" in what could be compared" if found.error or found.gone_columns else "")
        fates = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count) or none
        how = f"by {', '.join(found.key)}" if found.key else "as whole rows, since there is no key"
        if rows.old:
            yield f"{plural(rows.old, 'row')} before and {rows.new:,} now, matched {how}: {fates}."
        else:
            yield f"The old version has no rows, so nothing was compared. The new one has {rows.new:,}."
    if found.copies:
        yield copied(found)
    for names, what in (
        (found.gone_columns, "Columns that are gone"),
        (found.new_columns, "New columns"),
        (found.left_out, "Left out, as they differ from run to run"),
    ):
        if names:
            yield f"{what}: {first_few(names)}."
    yield from filter(None, (found.error, *found.notes))


def copied(found: Comparison) -> str:
    return f"Old rows are now repeated in {plural(found.copies, 'new row')}. A join may have fanned out."


def column_rows(found: Comparison) -> list[tuple[str, ...]]:
    """A row under `COLUMN_HEADINGS` for each column that changed, and for the first few whose sum did."""
    changes = {each.name: each for each in found.columns}
    moved = [name for name, (old, new) in found.sums.items() if old != new and not found.is_same]
    return [
        (
            name,
            f"{changes[name].changed:,}" if name in changes else "0",
            factor(changes[name]) if name in changes else "",
            *map(number, found.sums.get(name, (None, None))),
        )
        for name in dict.fromkeys([*changes, *moved[:_SUMS]])
    ]


def factor(column: ColumnChange) -> str:
    return "" if column.factor is None else number(Decimal(f"{column.factor:.9g}"))


def number(value: Decimal | None) -> str:
    return "" if value is None else f"{value:,f}" if abs(value.adjusted()) < 40 else str(value)


def details(tables: Sequence[Comparison], style: Style) -> list[str]:
    """A paragraph for each table."""
    blocks = []
    for found in worst_first(tables):
        label, (_, color) = _LABELS[found.result], VERDICTS[found.result]
        label = "GREW" if label == "SAME" and not found.is_same else label
        places = one_line(f"{found.places[1]}, against {found.places[0]}" if found.places else "")
        head = f"{style(label, 'bold', color)} {style(one_line(found.table), 'bold')}  {style(places, 'dim')}"
        lines = [*map(one_line, sentences(found)), *_aligned(column_rows(found))]
        for kind, rows in found.samples.items():
            lines += [f"Some rows that were {kind}:", *sample_lines(rows)]
        blocks.append("\n".join([head.rstrip(), *(indent(line, "  ") for line in lines)]))
    return blocks


def _aligned(rows: list[tuple[str, ...]]) -> Iterator[str]:
    """The rows under their headings, without the columns that are empty."""
    columns = [cells for cells in zip(COLUMN_HEADINGS, *rows, strict=True) if any(cells[1:])]
    widths = [max(len(one_line(cell)) for cell in cells) for cells in columns]
    for name, *figures in zip(*columns, strict=True):
        yield "  ".join([one_line(name).ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()


def as_markdown(found: Comparison) -> str:
    blocks = [f"### {markdown(found.table)}", markdown(" ".join(sentences(found)))]
    if rows := column_rows(found):
        blocks.append(markdown_table(COLUMN_HEADINGS, rows))
    for kind, samples in ((kind, each) for kind, each in found.samples.items() if each):
        cells = [tuple("NULL" if cell is None else cell for cell in row.values()) for row in samples]
        blocks += [f"Some rows that were {kind}:", markdown_table(tuple(map(markdown, samples[0])), cells)]
    return "\n\n".join(blocks)


def view(found: Comparison) -> dict[str, Any]:
    """What the HTML shows of it."""
    return {
        "found": found,
        "sentences": list(sentences(found)),
        "headings": COLUMN_HEADINGS,
        "rows": column_rows(found),
    }


def as_json(found: Comparison) -> dict[str, Any]:
    def figure(value: Decimal | None) -> float | None:
        return None if value is None else int(value) if value == int(value) else float(value)

    rows = found.rows
    return {
        "table": found.table,
        "contract": found.contract,
        "result": found.result,
        "places": found.places and dict(zip(("old", "new"), found.places, strict=True)),
        "key": list(found.key),
        "rows": rows and asdict(rows) | {"added": rows.added},
        "copies": found.copies,
        "columns": list(map(asdict, found.columns)),
        "sums": {name: {"old": figure(old), "new": figure(new)} for name, (old, new) in found.sums.items()},
        "newColumns": list(found.new_columns),
        "goneColumns": list(found.gone_columns),
        "leftOut": list(found.left_out),
        "samples": {kind: list(map(dict, rows)) for kind, rows in found.samples.items()},
        "notes": list(found.notes),
        "error": found.error,
    }
