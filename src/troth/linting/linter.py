"""Every fault in a contract at once, each at the level that the project sets for its rule."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import cast

from troth.checks.compiler import compile_contract
from troth.contract import validity
from troth.contract.model import Contract
from troth.contract.reader import Library
from troth.contract.variables import conceal
from troth.errors import Mistake, TrothError
from troth.findings import Finding, Severity, Span, did_you_mean
from troth.linting import sense

MISTAKES: Mapping[str, tuple[Severity, str]] = {
    "yaml-syntax": ("error", "The file is not one YAML or JSON document."),
    "yaml-duplicate-key": ("error", "A mapping has one key twice, so one of its values is lost."),
    "yaml-limit": ("error", "The document is larger or deeper than troth reads."),
    "not-a-contract": ("error", "The file is empty, unreadable, or not a mapping."),
    "unsupported-version": ("error", "The file is ODCS 2.x, or a Data Contract Specification."),
    "invalid-value": ("error", "A value that a promise needs cannot be understood."),
    "misplaced-promise": ("error", "A key that makes a promise stands where it means nothing."),
    "invalid-regex": ("error", "A pattern is not an ECMA-262 regular expression."),
    "invalid-rule": ("error", "A quality rule does not say what to measure or what the result must be."),
    "invalid-relationship": ("error", "The two sides of a relationship do not pair up."),
    "invalid-duration": ("error", "A latency, frequency or retention is not a length of time."),
    "dangling-reference": ("error", "A relationship or a rule names a column or a file that does not exist."),
    "dangling-sla-element": ("error", "A service level's element names nothing in the contract."),
    "variable-unset": ("info", "A variable has no value here. `troth test` will need one."),
}
"""What reading and compiling a contract find. `troth test` counts each as a mistake."""

RULES: Mapping[str, tuple[Severity, str]] = {
    **validity.RULES,
    **MISTAKES,
    **{id: (rule.severity, rule.purpose) for id, rule in sense.RULES.items()},
    "repeated-contract-id": ("warning", "Two contracts have the same `id` and major version."),
}


def lint_files(
    paths: Iterable[Path], library: Library, levels: Mapping[str, str], json_schema: Path | None = None
) -> list[Finding]:
    for id in levels.keys() - RULES.keys():
        raise TrothError(
            f"troth.toml sets a level for `{id}`, which is not a lint rule.", did_you_mean(id, RULES)
        )
    findings: list[Finding] = []
    contracts = []
    for path in paths:
        try:
            contracts.append(contract := library.load(path))
        except Mistake as mistake:
            findings.append(mistake.finding)
        except TrothError as error:
            findings.append(
                Finding("not-a-contract", "error", error.message, Span(path.as_posix()), error.hint)
            )
        else:
            findings += _lint(contract, library, json_schema)
    findings += _repeated_contracts(contracts)
    leveled = ((finding, levels.get(finding.rule, finding.severity)) for finding in dict.fromkeys(findings))
    kept = (replace(finding, severity=cast(Severity, level)) for finding, level in leveled if level != "off")
    return sorted(kept, key=lambda finding: finding.span)


def _lint(contract: Contract, library: Library, json_schema: Path | None) -> Iterator[Finding]:
    root = contract.node
    invalid = validity.validate_against(root, json_schema) if json_schema else validity.validate(root)
    yield from invalid

    compiled = compile_contract(contract, library)
    said = {finding.span.line for finding in invalid if finding.severity == "error"}
    for gap in compiled.gaps:
        # The schema objects to most values that the compiler cannot read, and once is enough.
        repeated = (
            gap.rule in ("invalid-value", "invalid-rule", "misplaced-promise")
            and gap.promise.span.line in said
        )
        if gap.rule and not repeated:
            yield Finding(gap.rule, MISTAKES[gap.rule][0], gap.reason, gap.promise.span, gap.hint)
    for id, rule in sense.RULES.items():
        for message, span, hint in rule.find(compiled):
            yield Finding(id, rule.severity, conceal(message, contract.variables), span, hint)


def _repeated_contracts(contracts: Iterable[Contract]) -> Iterator[Finding]:
    """Two major versions of one contract may stand side by side while its consumers move."""
    seen: dict[tuple[str, str], Contract] = {}
    for contract in contracts:
        first = seen.setdefault((contract.id, (contract.version or "").split(".")[0]), contract)
        if first is not contract:
            message = f"The id `{contract.id}` is also that of {first.path.as_posix()}."
            yield Finding(
                "repeated-contract-id", "warning", message, contract.node.span_of("id"), "Give each its own."
            )
