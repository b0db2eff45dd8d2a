"""The report of `troth split`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from troth.base.errors import TrothError
from troth.base.text import one_line, plural, printable
from troth.checks.model import READABLE
from troth.checks.rejection import expectation
from troth.checks.results import Result, Run, worst_of
from troth.report import json, terminal
from troth.report.base import Display, Report
from troth.splitting.part import Part


@dataclass(frozen=True)
class Allowance:
    """How many rows of a table may be rejected: a number, or a share of all."""

    written: str
    amount: Fraction
    is_share: bool

    @classmethod
    def of(cls, given: int | str) -> "Allowance":
        found = re.fullmatch(r"([0-9]{1,18})|([0-9]{1,3}(?:\.[0-9]{1,9})?) ?%", written := str(given).strip())
        if not found or Fraction(found[2] or 0) > 100:
            raise TrothError(f"--max-rejected does not understand `{given}`.", "Write it as 200 or as 2.5%.")
        return cls(written, Fraction(found[1] or Fraction(found[2]) / 100), bool(found[2]))

    def covers(self, table: "TableSplit") -> bool:
        return table.rejected <= (self.amount * table.rows if self.is_share else self.amount)


@dataclass(frozen=True)
class Reason:
    """A check, and how many rows it rejects. A row may have several."""

    key: str
    subject: str
    expected: str
    rows: int


@dataclass(frozen=True)
class TableSplit:
    table: str
    valid: int
    rejected: int
    reasons: Sequence[Reason]
    """The commonest first."""
    files: tuple[Path, Path] | None = None

    @classmethod
    def of(cls, part: Part, files: tuple[Path, Path] | None = None, ragged: int = 0) -> "TableSplit":
        """`ragged` counts the rows that were rejected before the engine saw them."""
        label, unparsed = part.table.label, part.rows.unparsed.count if part.rows.unparsed else ragged
        reasons = [
            Reason(check.promise.key, check.promise.subject, expectation(check), count)
            for check, count in zip(part.checks, part.counts, strict=True)
        ]
        reasons.append(Reason(f"{label}__{READABLE}", label, "a row that parses", unparsed))
        found = sorted((each for each in reasons if each.rows), key=lambda each: -each.rows)
        return cls(label, part.valid, part.rejected + unparsed, found, files)

    @property
    def rows(self) -> int:
        return self.valid + self.rejected


@dataclass(frozen=True, repr=False)
class SplitReport(Report):
    """The two parts of each table, and the verdict on the valid one."""

    run: Run
    """Of the valid rows or, if nothing was split, of the input."""
    tables: Sequence[TableSplit]
    max_rejected: Allowance
    valid: Any = None
    """The valid rows or their file, and for several tables a mapping to those. None if nothing was split."""
    rejected: Any = None

    @property
    def result(self) -> Result:
        if not all(map(self.max_rejected.covers, self.tables)):
            return "failed"
        return self.run.result if self.tables else worst_of([self.run.result, "error"])

    def to_json(self) -> Any:
        return {
            "result": self.result,
            "maxRejected": self.max_rejected.written,
            "tables": [
                {
                    "table": each.table,
                    "rows": {"read": each.rows, "valid": each.valid, "rejected": each.rejected},
                    "files": each.files and {"valid": str(each.files[0]), "rejected": str(each.files[1])},
                    "reasons": [{"key": r.key, "expected": r.expected, "rows": r.rows} for r in each.reasons],
                }
                for each in self.tables
            ],
            "run": json.run(self.run),
        }

    def to_text(self, display: Display) -> str:
        word, hue = terminal.verdict([self.run], self.result)
        verdict = display.style(word + ":", "bold", hue)
        blocks = ["\n".join(self._lines(each, display)) for each in self.tables]
        blocks += terminal.details([self.run], display)
        return "\n\n".join([*blocks, f"{verdict} {printable(self._summary())}"])

    def _lines(self, table: TableSplit, display: Display) -> Iterator[str]:
        style, name = display.style, one_line(table.table)
        good, bad = (f", in {printable(str(path))}" for path in table.files) if table.files else ("", "")
        yield f"{style('VALID'.ljust(9), 'bold', 'green')} {name}: {plural(table.valid, 'row')}{good}"
        share = f" ({100 * table.rejected / table.rows:.3g}%)" if table.rejected else ""
        label = style("REJECTED".ljust(9), "bold", "red" if table.rejected else "dim")
        yield f"{label} {name}: {plural(table.rejected, 'row')}{share}{bad}"
        reasons = ((each.rows, f"{each.subject}: expected {each.expected}") for each in table.reasons)
        for rows, reason in dict.fromkeys(reasons):  # a key's column may be `required` as well
            yield f"{rows:>9,} {one_line(reason)}"

    def _summary(self) -> str:
        if not self.tables:
            return f"nothing was split. {terminal.tally([self.run])}"
        rejected = plural(sum(each.rejected for each in self.tables), "row")
        is_allowed = all(map(self.max_rejected.covers, self.tables))
        side = "within" if is_allowed else "more than"
        has_any = any(each.rejected for each in self.tables)
        limit = f", {side} --max-rejected {self.max_rejected.written}" if has_any else ""
        return f"{rejected} rejected{limit}. On the valid rows: {terminal.tally([self.run])}"
