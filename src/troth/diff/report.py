"""The report of `troth breaking` and `troth changelog`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from troth.base.text import Style, first_few, markdown, markdown_table, one_line, plural
from troth.checks.results import Result
from troth.diff.model import KINDS, Difference, Revision
from troth.diff.rules import RULES
from troth.report import findings
from troth.report.base import Display, Report
from troth.report.findings import finding_as_json
from troth.report.folding import FEW
from troth.tracing import report as trace_report
from troth.tracing.model import Reached, Unknown, by_owner

_COLORS = {"error": "red", "warning": "yellow", "info": "green"}
PURPOSES = {id: rule.finds for id, rule in RULES.items()}


@dataclass(frozen=True, repr=False)
class ChangeReport(Report):
    """The changes between two versions of contracts, and whether they may pass."""

    revisions: tuple[Revision, ...]
    """A revision for each contract that changed."""
    compared: int
    judged: bool = True
    """Whether it says what may pass. A changelog only lists the changes."""

    @property
    def differences(self) -> list[Difference]:
        return [each for revision in self.revisions for each in revision.differences]

    @property
    def result(self) -> Result:
        return findings.result([each.finding for each in self.differences])

    def exit_code(self, fail_on: str = "error") -> int:
        return super().exit_code(fail_on) if self.judged else 0

    def to_text(self, display: Display) -> str:
        word, color = self._heading
        summary = f"{display.style(word + ':', 'bold', color)} {tally(self.revisions, self.compared)}"
        return "\n\n".join([*details(self.revisions, display.style, self.judged), summary])

    def to_json(self) -> Any:
        return as_json(self.revisions, self.result)

    def to_sarif(self) -> Any:
        return findings.as_sarif([each.finding for each in self.differences], PURPOSES)

    def to_markdown(self) -> str:
        blocks = [f"## {self._heading[0]}", tally(self.revisions, self.compared)]
        for revision in self.revisions:
            title = markdown(f"{revision.contract} {versions(revision)}")
            blocks += filter(
                None, [f"### {title}", changes_table(revision, self.judged), bump(revision, self.judged)]
            )
        return "\n\n".join(blocks)

    @property
    def _heading(self) -> tuple[str, str]:
        return verdict(self.differences) if self.judged else ("Changes", "cyan")


def details(
    revisions: Sequence[Revision], style: Style, judged: bool = True, verbose: bool = True
) -> list[str]:
    """The paragraphs above the verdict. Unless `verbose`, many new contracts share one line."""
    is_folded = not verbose and sum(map(is_only_new, revisions)) > FEW
    blocks = list(map(style, new_contracts(revisions))) if is_folded else []
    for revision in (each for each in revisions if not (is_folded and is_only_new(each))):
        lines = [f"{style(one_line(revision.contract), 'bold')} {style(versions(revision))}"]
        for each in revision.differences:
            label = style(each.change.upper().ljust(10), "bold", _COLORS[each.severity])
            lines.append(f"  {label} {one_line(each.message)}  {style(f'{each.span} [{each.rule}]', 'dim')}")
            details = [each.reason] if each.change != "compatible" else []
            if judged:
                details += [*impact(each), each.hint or ""]
            lines += [f"{' ' * 13}{one_line(detail)}" for detail in details if detail]
        if advice := bump(revision, judged):
            lines.append(f"  {style(advice, 'cyan')}")
        blocks.append("\n".join(lines))
    differences = [each for revision in revisions for each in revision.differences]
    blocks.append("\n".join(f"{style('NOTE', 'dim')} {one_line(note)}" for note in notes(differences)))
    return list(filter(None, blocks))


def as_json(revisions: Sequence[Revision], result: str) -> dict[str, Any]:
    def finding(each: Difference) -> dict[str, Any]:
        traces = [trace_report.as_json(affected=trace) for trace in each._impact]
        impact = {key: [entry for trace in traces for entry in trace[key]] for key in ("affected", "unknown")}
        own = {"change": each.change, "contract": each.contract, "target": each.target}
        return finding_as_json(each.finding) | own | ({"impact": impact} if traces else {})

    contracts = [
        {
            "id": each.contract,
            "path": each.path,
            "oldVersion": each.old_version,
            "newVersion": each.new_version,
            "requiredBump": each.needs,
            "requiredVersion": each.least_version,
        }
        for each in revisions
        if not each.is_of_settings
    ]
    found = [finding(each) for revision in revisions for each in revision.differences]
    return {"result": result, "findings": found, "contracts": contracts}


def changes_table(revision: Revision, judged: bool = True) -> str:
    def what(each: Difference) -> str:
        details = [*impact(each), each.hint] if judged else []
        return " ".join(filter(None, [each.message, each.reason, *details]))

    rows: list[tuple[str, ...]] = [
        (each.change, what(each), str(each.span), each.rule) for each in revision.differences
    ]
    return markdown_table(("Kind", "Change", "Where", "Rule"), rows)


def is_only_new(revision: Revision) -> bool:
    return [each.rule for each in revision.differences] == ["contract-added"]


def new_contracts(revisions: Sequence[Revision]) -> list[str]:
    """The one sentence that names the new contracts, if there are any."""
    names = [each.contract for each in revisions if is_only_new(each)]
    return [f"{plural(len(names), 'new contract')}: {first_few(names)}."] if names else []


def versions(revision: Revision) -> str:
    return " -> ".join(dict.fromkeys(filter(None, (revision.old_version, revision.new_version))))


def bump(revision: Revision, judged: bool = True) -> str | None:
    """The sentence that says which version the changes need, if any."""
    if revision.needs == "none":
        return None
    needed = f"This {'needs' if revision.needs == 'major' else 'calls for'} a {revision.needs} version"
    if revision.raised:
        return f"{needed}, so --bump has written {revision.new_version} into {revision.path}."
    if revision.least_version:
        return f"{needed}: {revision.least_version}." + (" --bump writes it." if judged else "")
    return f"{needed}, and has one." if revision.old_version != revision.new_version else f"{needed}."


def downstream(differences: Sequence[Difference]) -> list[Reached]:
    """All that these changes reach, less their own contracts."""
    return list({each.id: each for difference in differences for each in difference._reached}.values())


def notes(differences: Sequence[Difference]) -> list[str]:
    return trace_report.notes_of(trace for each in differences for trace in each._impact)


def unknown(differences: Sequence[Difference]) -> list[Unknown]:
    return trace_report.unknown_of(trace for each in differences for trace in each._impact)


def impact(difference: Difference) -> Iterator[str]:
    if reached := downstream([difference]):
        verb = "The table feeds" if difference.rule.endswith("column-added") else "It reaches"
        yield one_line(f"{verb} {first_few([f'{each.name} ({each.kind})' for each in reached])}.")
        contacts = [str(each) for owners, support in by_owner(reached) for each in (*owners, *support)]
        if contacts and difference.change == "breaking":
            yield one_line(f"Tell {first_few(list(dict.fromkeys(contacts)))}.")
    reasons: dict[str, list[str]] = {}
    for each in unknown([difference]):
        reasons.setdefault(f"{each.reason} {each.hint or ''}".strip(), []).append(each.name)
    yield from (f"It may reach {one_line(first_few(names))}. {reason}" for reason, names in reasons.items())


def verdict(differences: Sequence[Difference]) -> tuple[str, str]:
    severities = {each.severity for each in differences}
    if "error" in severities:
        return "Breaking", "red"
    if "warning" in severities:
        return "Needs review", "yellow"
    if any(each.change in ("breaking", "review") for each in differences):
        return "Announced or waived", "green"
    return "Safe", "green"


def tally(revisions: Sequence[Revision], compared: int) -> str:
    contracts = (revision for revision in revisions if not revision.is_of_settings)
    counts = Counter(each.change for revision in contracts for each in revision.differences)
    settings = sum(len(revision.differences) for revision in revisions if revision.is_of_settings)
    kinds = [
        f"{counts[kind]:,} {'to review' if kind == 'review' else kind}" for kind in KINDS if counts[kind]
    ]
    first = f"{plural(settings, 'change')} to the settings, " if settings else ""
    return f"{first}{', '.join(kinds) or 'no change'} in {plural(compared, 'contract')}"
