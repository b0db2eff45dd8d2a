"""Runs for a person: what is broken, then what was not checked, then one line."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import indent

from troth.base.text import Style, first_few, one_line, plural, printable
from troth.checks.model import Gap, Promise
from troth.checks.results import DATA, Outcome, Result, Run, worst_of
from troth.report.base import Display
from troth.report.folding import alike, first_lines, folded

VERDICTS = {
    "passed": ("Kept", "green"),
    "warning": ("Kept, with warnings", "yellow"),
    "error": ("Could not tell", "magenta"),
    "failed": ("Broken", "red"),
}
_COLORS = {
    "FAILED": "red",
    "ERROR": "magenta",
    "MISTAKE": "magenta",
    "WARNING": "yellow",
    "UNCHECKED": "yellow",
}
_WORDS = {"prose": "in prose"}
_NOUNS = ("warning", "error", "mistake")
_LONGEST_SQL = 300
"""In characters. Longer SQL would bury the sentence above it, and is shown under -v."""
_ORDER = (
    *("failed", "error", "mistake", "warning", "pending", "passed", "skipped"),
    *("unchecked", "waived", "prose", "not selected"),
)


def render(runs: Sequence[Run], display: Display) -> str:
    word, hue = verdict(runs)
    summary = f"{display.style(word + ':', 'bold', hue)} {printable(tally(runs))}"
    return "\n\n".join([*details(runs, display), summary])


def details(runs: Sequence[Run], display: Display) -> list[str]:
    """The paragraphs above the verdict."""
    page = _Page(runs, display.style, display.verbose)
    blocks = [
        *page.queries(display.logs),
        *page.outcomes("failed"),
        *page.run_errors(),
        *page.outcomes("error"),
        *page.gaps("mistake"),
        *page.outcomes("warning"),
        *page.findings(),
        *page.gaps("unchecked"),
        "\n".join(page.upstream()),
        "\n".join([*page.skipped(), *page.waived(), *page.prose(), *page.notes(), *page.left_to_see()]),
        "\n".join(page.passes()),
    ]
    return list(filter(None, blocks))


def problems(runs: Sequence[Run], display: Display, with_unchecked: bool = True) -> list[str]:
    """What is wrong with contracts, or not enforced, for a command that measures nothing."""
    page = _Page(runs, display.style, display.verbose)
    unchecked = page.gaps("unchecked") if with_unchecked else ()
    return [*page.run_errors(), *page.gaps("mistake"), *page.findings(), *unchecked]


def verdict(runs: Sequence[Run], result: Result | None = None) -> tuple[str, str]:
    """A word and its colour. `result` is for a gate, where more counts than the runs."""
    results = [result] if result else [run.result for run in runs]
    worst = worst_of(results)
    if worst == "warning" and runs and runs[0].dry_run:
        return "Dry run", "cyan"
    if worst == "warning" and runs and all(run.is_pending for run in runs):
        return "Pending", "yellow"
    return VERDICTS[worst]


def remedy(gap: Gap) -> str | None:
    """The edit that settles a gap and, if it keeps a run from passing, the waiver."""
    if not (gap.kind == "unchecked" and gap.blocks):
        return gap.hint
    waiver = f'troth.toml: [[waivers]] with rule = "unchecked", target = "{gap.promise.key}" and a reason.'
    return f"{gap.hint} Or waive it in {waiver}" if gap.hint else f"To go without it, waive it in {waiver}"


def tally(runs: Sequence[Run]) -> str:
    counts = sum((run.counts for run in runs), Counter({"not selected": sum(run.deselected for run in runs)}))
    counts["warning"] += len({finding for run in runs for finding in run.findings})
    counts["warning"] -= sum(each.pending for run in runs for each in run.outcomes)
    counts["pending"] = sum(len(run.pending) for run in runs)
    parts = [
        plural(counts[kind], kind) if kind in _NOUNS else f"{counts[kind]:,} {_WORDS.get(kind, kind)}"
        for kind in _ORDER
        if counts[kind] or kind in ("passed", "unchecked")
    ]
    servers = ", ".join(dict.fromkeys(run.server for run in runs if run.server and run.server != DATA))
    where = plural(len({run.path for run in runs}), "contract") + (f" on {servers}" if servers else "")
    if read := [run.rows_read for run in runs if run.rows_read is not None]:
        where += ", " + plural(sum(read), "filtered row" if any(run.filters for run in runs) else "row")
    seconds = (max(run.finished for run in runs) - min(run.started for run in runs)).total_seconds()
    return f"{', '.join(parts)} ({where}, {seconds:.1f} s)"


def upstream_failures(runs: Sequence[Run]) -> list[str]:
    """A sentence for each failed table that has other failures upstream, the likeliest cause first."""
    causes: dict[str, dict[str, None]] = {}
    for run in runs:
        for each in run.upstream_failures:
            cause = f"{each.upstream_table} ({each.contract_id})"
            causes.setdefault(f"{each.table} ({run.contract_id})", {})[cause] = None
    return [
        f"{', '.join(found)} also failed, upstream of {table}."
        for table, found in sorted(causes.items(), key=lambda pair: len(pair[1]))
    ]


class _Page:
    def __init__(self, runs: Sequence[Run], style: Style, verbose: bool) -> None:
        self.runs = runs
        self.style = style
        self.verbose = verbose
        self.several_servers = len({run.server for run in runs} - {None}) > 1

    def outcomes(self, status: str) -> Iterator[str]:
        found = [(run, same) for run in self.runs for same in _by_cause(run, status)]
        for group in alike(found, lambda each: _shape_warning(each[1][0]), self.verbose):
            run, (first, *others) = group[0]
            if len(group) == 1:
                yield self._outcome(run, first, len(others))
                continue
            lines = [f"{each.promise.subject}{self._on(run)}: {each.reason}" for run, (each, *_) in group]
            subject = f"{len(group):,} checks on {_tables(each.promise for _, (each, *_) in group)}"
            yield self._many("WARNING", subject, first.promise, lines, first.hint)

    def gaps(self, kind: str) -> Iterator[str]:
        by_reason: dict[object, list[Gap]] = {}
        for gap in dict.fromkeys(gap for run in self.runs for gap in run.gaps if gap.kind == kind):
            is_shared = kind == "unchecked" and not self.verbose
            by_reason.setdefault((gap.reason, gap.hint, gap.blocks) if is_shared else gap, []).append(gap)
        for group in alike(by_reason.values(), _shared_remedy, self.verbose):
            if len(group) == 1:
                yield self._gap(*group[0])
                continue
            first, promises = group[0][0], [gap.promise for gaps in group for gap in gaps]
            lines = [f"{_tables(gap.promise for gap in gaps)}: {gaps[0].reason}" for gaps in group]
            subject = f"{len(promises)} promises on {_tables(promises)}"
            yield self._many(kind.upper(), subject, first.promise, lines, first.hint)

    def findings(self) -> Iterator[str]:
        found = dict.fromkeys(finding for run in self.runs for finding in run.findings)
        for finding in folded(found, self.verbose):
            lines = [self.style(finding.message), self.style(finding.hint or "", "cyan")]
            yield self._block("WARNING", finding.rule, str(finding.span), lines)

    def run_errors(self) -> Iterator[str]:
        by_error: dict[str, list[Run]] = {}
        for run in self.runs:
            if run.error:
                by_error.setdefault(run.error, []).append(run)
        for error, (first, *others) in by_error.items():
            subject = first_few([run.path for run in (first, *others)], 1)
            yield self._block(
                "ERROR", subject, f"on {first.server}" if first.server else "", [self.style(error)]
            )

    def upstream(self) -> Iterator[str]:
        return (self._line("UPSTREAM", sentence) for sentence in upstream_failures(self.runs))

    def skipped(self) -> Iterator[str]:
        ran = (run for run in self.runs if any(outcome.status != "skipped" for outcome in run.outcomes))
        causes = Counter(
            outcome.cause for run in ran for outcome in run.outcomes if outcome.status == "skipped"
        )
        lines = [f"{plural(count, 'check')}: {cause}" for cause, count in causes.items()]
        return (self._line("SKIPPED", line) for line in (lines if self.verbose else first_lines(lines)))

    def waived(self) -> Iterator[str]:
        alike: dict[str, dict[str, None]] = {}
        for gap in (gap for run in self.runs for gap in run.gaps if gap.kind == "waived"):
            alike.setdefault(gap.reason, {})[gap.promise.key] = None
        return (self._line("WAIVED", f"{', '.join(keys)}: {reason}") for reason, keys in alike.items())

    def prose(self) -> Iterator[str]:
        for path, gaps in {
            run.path: [gap for gap in run.gaps if gap.kind == "prose"] for run in self.runs
        }.items():
            if self.verbose:
                yield from (self._line("PROSE", f"{gap.promise.span}  {gap.reason}") for gap in gaps)
            elif gaps:
                words = Counter(
                    gap.promise.type.removeprefix("servicelevel_").removeprefix("field_") for gap in gaps
                )
                listed = (f"{word} ({count})" if count > 1 else word for word, count in words.items())
                what = ", ".join(listed).replace("quality_text", "text rule")
                yield self._line("PROSE", f"{path} also says what no query can check: {what}.")

    def notes(self) -> Iterator[str]:
        filters = (
            f"{table}: only rows where {sql}" for run in self.runs for table, sql in run.filters.items()
        )
        for note in dict.fromkeys([*filters, *(note for run in self.runs for note in run.notes)]):
            yield self._line("NOTE", note)

    def left_to_see(self) -> Iterator[str]:
        """How to see the bad rows, where neither they nor their query is shown."""
        outcomes = (each for run in self.runs for each in run.outcomes if each.status != "passed")
        if unseen := [
            each
            for each in outcomes
            if each.sql and not (each.samples or each.names_lines or self._sql(each))
        ]:
            has_rows = any(each.bad_rows for each in unseen)
            rows = ", and --include-failed-samples shows a few bad rows" if has_rows else ""
            yield self._line("NOTE", f"-v shows the long SQL of {plural(len(unseen), 'check')}{rows}.")

    def passes(self) -> Iterator[str]:
        if not self.verbose:
            return
        for run in self.runs:
            for outcome in run.outcomes:
                if outcome.status == "passed":
                    text = f"{outcome.promise.subject or run.path}{self._on(run)}: {outcome.reason}"
                    yield f"{self.style('PASSED'.ljust(9), 'green')} {one_line(text)}"

    def queries(self, logs: bool) -> Iterator[str]:
        for run in self.runs:
            if run.queries and (logs or run.dry_run):
                yield self.style(one_line(f"-- {run.path}{run.on_server}"), "dim")
                yield from (self.style(f"{query};") for query in run.queries)

    def _outcome(self, run: Run, outcome: Outcome, others: int) -> str:
        lines = [
            *self._described(outcome.promise),
            self.style(outcome.reason),
            self.style(outcome.hint or "", "cyan"),
        ]
        if others:
            table = self.style(outcome.promise.table or "")
            lines.append(f"For the same reason, {plural(others, 'more check')} on {table} could not run.")
        else:
            lines += [self.style(self._sql(outcome), "dim"), *map(self.style, sample_lines(outcome.samples))]
        rule = f", rule {outcome.promise.quality_id}" if outcome.promise.quality_id else ""
        subject = (outcome.promise.subject or run.contract_id or "") + self._on(run) + rule
        return self._block(outcome.status.upper(), subject, str(outcome.promise.span), lines)

    def _sql(self, outcome: Outcome) -> str:
        sql = outcome.sql or ""
        return sql if self.verbose or (len(sql) <= _LONGEST_SQL and not outcome.names_lines) else ""

    def _gap(self, first: Gap, *others: Gap) -> str:
        promise = first.promise
        lines = [self.style(first.reason), self.style(remedy(first) or "", "cyan")]
        if others:
            subject = f"{len(others) + 1} promises on {_tables(gap.promise for gap in (first, *others))}"
            if first.blocks:
                lines.append("A `*` in a waiver's target covers several keys. -v gives the key of each.")
        else:
            subject = promise.subject or first.rule or promise.type
            lines[:0] = self._described(promise)
        return self._block(first.kind.upper(), subject, str(promise.span), lines)

    def _many(self, label: str, subject: str, first: Promise, lines: list[str], hint: str | None) -> str:
        shown = [*map(one_line, first_lines(lines)), self.style(hint or "", "cyan")]
        return self._block(label, subject, str(first.span), shown)

    def _described(self, promise: Promise) -> list[str]:
        return [one_line(promise.description)] if promise.description else []

    def _on(self, run: Run) -> str:
        return run.on_server if self.several_servers else ""

    def _block(self, label: str, subject: str, place: str, lines: list[str]) -> str:
        label, subject = self.style(label, "bold", _COLORS[label]), self.style(one_line(subject), "bold")
        head = f"{label} {subject}  {self.style(place, 'dim')}"
        return "\n".join([head.rstrip(), *(indent(line, "  ") for line in lines if line)])

    def _line(self, label: str, text: str) -> str:
        return f"{self.style(label.ljust(9), 'dim')} {one_line(text)}"


def _by_cause(run: Run, status: str) -> Iterable[list[Outcome]]:
    """A run's outcomes of one status. One time-out or missing grant stops many, and is worth reading once."""
    found: dict[object, list[Outcome]] = {}
    for outcome in run.outcomes:
        if outcome.status == status and not (
            run.error and outcome.cause and run.error.startswith(outcome.cause)
        ):
            key = (outcome.promise.table, outcome.cause) if outcome.cause else outcome.promise
            found.setdefault(key, []).append(outcome)
    return found.values()


def _shape_warning(outcome: Outcome) -> tuple[str, str | None] | None:
    """What like warnings about tables and columns share. One about rows is read on its own."""
    is_one = (
        outcome.status == "warning" and outcome.found is not None and not (outcome.sql or outcome.samples)
    )
    return (outcome.promise.type, outcome.hint) if is_one and outcome.promise.category == "schema" else None


def _shared_remedy(gaps: Sequence[Gap]) -> str | None:
    """What like gaps share if their reasons name columns, and so differ. Blocking ones stay apart."""
    return None if gaps[0].blocks else gaps[0].hint


def _tables(promises: Iterable[Promise]) -> str:
    return first_few(list(dict.fromkeys(promise.table or "the contract" for promise in promises)), 5)


def sample_lines(samples: Sequence[Mapping[str, str | None]]) -> Iterator[str]:
    if not samples:
        return
    rows = [
        list(samples[0]),
        *(["NULL" if cell is None else cell for cell in row.values()] for row in samples),
    ]
    rows = [[one_line(cell)[:40] for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"
