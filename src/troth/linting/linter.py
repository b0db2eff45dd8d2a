"""The lint rules, each under its permanent id, and the linting of one file."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from functools import cache
from pathlib import Path
from typing import Any, cast

from troth.base.errors import Mistake, QueryError, TrothError
from troth.base.findings import Finding, Severity, Span, did_you_mean
from troth.checks import conditions as c
from troth.checks.compiler import Compiled, compile_contract
from troth.checks.measures import Query, RowsWhere
from troth.checks.model import Check
from troth.checks.service_levels import ambiguous_units
from troth.contract import validity
from troth.contract.model import Contract
from troth.contract.nodes import Map, Node, Seq
from troth.contract.reader import Library
from troth.contract.server_types import dialect_of
from troth.contract.variables import COLUMN_PLACEHOLDERS, conceal
from troth.sql.types import COMMON_TYPES, KINDS, Kind, parse_type

_Fault = tuple[str, Span, str | None]
"""A message, its place and a hint."""

_SEMVER = re.compile(r"(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?")
_FREE_FORM = ("value", "implementation", "examples", "arguments")
_SECTIONS = (
    "schema", "servers", "properties", "quality", "relationships", "slaProperties", "support", "price",
    "team", "roles",
)  # fmt: skip
_LIKELY_DIALECTS = ("duckdb", "postgres", "snowflake", "bigquery", "databricks", "tsql", "mysql")
_WITHDRAWN = ("missing-platform",)
"""The rules that no longer exist. A troth.toml may still set a level for them."""


@dataclass(frozen=True)
class Linted:
    """One file, with its findings."""

    path: Path
    findings: Sequence[Finding]
    compiled: Compiled | None = None
    """The compiled contract, or None for a file that is no contract."""
    invalid: Sequence[Finding] = ()
    """The findings that come from the standard's schema."""


def lint_file(path: Path, library: Library, json_schema: Path | None = None) -> Linted:
    try:
        contract = library.load(path)
    except Mistake as mistake:
        return Linted(path, [mistake.finding])
    except TrothError as error:
        return Linted(path, [found("not-a-contract", error.message, Span(path.as_posix()), error.hint)])
    root = contract.node
    invalid = validity.validate_against(root, json_schema) if json_schema else validity.validate(root)
    compiled = compile_contract(contract, library)
    return Linted(path, [*invalid, *_beyond_the_schema(compiled, invalid)], compiled, invalid)


def errors_in(path: Path, text: str, library: Library) -> list[Finding]:
    """The errors that `troth lint` would find if the file held this text."""
    findings = lint_file(path, library.with_texts({path: text})).findings
    return [finding for finding in findings if finding.severity == "error"]


def new_errors(path: Path, before: str, library: Library) -> Callable[[str], str | None]:
    """A function that names the first error which a text of this file has, and `before` has not."""

    @cache
    def known() -> set[str]:
        return {finding.message for finding in errors_in(path, before, library)}

    def first(text: str) -> str | None:
        new = (each for each in errors_in(path, text, library) if each.message not in known())
        return next(
            (conceal(f"{each.message} {each.hint or ''}".strip(), library.variables) for each in new), None
        )

    return first


def _beyond_the_schema(compiled: Compiled, invalid: Sequence[Finding]) -> Iterator[Finding]:
    said = {finding.span.line for finding in invalid if finding.severity == "error"}
    for gap in compiled.gaps:
        # The schema objects to most values that the compiler cannot read, and once is enough.
        repeated = (
            gap.rule in ("invalid-value", "invalid-rule", "misplaced-promise")
            and gap.promise.span.line in said
        )
        if gap.rule and not repeated:
            yield found(gap.rule, gap.reason, gap.promise.span, gap.hint)
    for id, rule in _CONTRACT_RULES.items():
        for message, span, hint in rule.find(compiled):
            yield found(id, conceal(message, compiled.contract.variables), span, hint)


def repeated_contracts(contracts: Iterable[Contract]) -> Iterator[Finding]:
    """The contracts that repeat another's id and major version. Two major versions may coexist."""
    seen: dict[tuple[str, str], Contract] = {}
    for contract in contracts:
        first = seen.setdefault((contract.id, contract.major), contract)
        if first is not contract:
            message = f"The id `{contract.id}` is also that of {first.path.as_posix()}."
            yield found("repeated-contract-id", message, contract.node.span_of("id"), "Give each its own.")


def leveled(findings: Iterable[Finding], levels: Mapping[str, str]) -> list[Finding]:
    """Each finding once, in the order of the files, at the level that the project sets."""
    pairs = ((finding, levels.get(finding.rule, finding.severity)) for finding in dict.fromkeys(findings))
    kept = (replace(finding, severity=cast(Severity, level)) for finding, level in pairs if level != "off")
    return sorted(kept, key=lambda finding: finding.span)


def require_rules(levels: Mapping[str, str]) -> None:
    for id in levels:
        if id not in RULES and id not in _WITHDRAWN:
            message = f"troth.toml sets a level for `{id}`, which is not a lint rule."
            raise TrothError(message, did_you_mean(id, RULES))


def found(rule: str, message: str, span: Span, hint: str | None = None) -> Finding:
    """A finding of a rule, at that rule's default level."""
    return Finding(rule, RULES[rule][0], message, span, hint)


@dataclass(frozen=True)
class _Rule:
    """A rule against what the standard's schema allows and no author means."""

    severity: Severity
    purpose: str
    find: Callable[[Compiled], Iterable[_Fault]]


_CONTRACT_RULES: dict[str, _Rule] = {}
"""The rules that `_rule` has registered. `RULES`, at the end, has every rule of lint."""


def _rule(id: str, severity: Severity) -> Callable[[Callable[[Compiled], Iterable[_Fault]]], _Rule]:
    """A decorator that registers a function as a rule. Its docstring is the rule's purpose in the manual."""

    def register(find: Callable[[Compiled], Iterable[_Fault]]) -> _Rule:
        return _CONTRACT_RULES.setdefault(id, _Rule(severity, find.__doc__ or "", find))

    return register


@_rule("repeated-name", "error")
def _repeated_name(compiled: Compiled) -> Iterator[_Fault]:
    """Two tables, servers or sibling properties have one name, or two properties one physical name."""
    contract = compiled.contract
    yield from _repeats("server", ((server.name, server.node.span) for server in contract.servers))
    yield from _repeats("table", ((table.name, table.node.span) for table in contract.tables))
    for table in contract.tables:
        for siblings in (table.columns, *(column.children for column in table.walk())):
            by_name = list(_repeats("property", ((column.name, column.node.span) for column in siblings)))
            by_label = _repeats("column", ((column.label, column.node.span) for column in siblings))
            yield from by_name or by_label


@_rule("repeated-id", "error")
def _repeated_id(compiled: Compiled) -> Iterator[_Fault]:
    """Two entries of one list have the same `id`."""
    for _, _, node in entries(compiled.contract.node):
        if isinstance(node, Seq):
            maps = (entry for entry in node.items if isinstance(entry, Map))
            yield from _repeats("id", ((entry.text("id") or "", entry.span_of("id")) for entry in maps))


@_rule("repeated-enum-value", "warning")
def _repeated_enum_value(compiled: Compiled) -> Iterator[_Fault]:
    """An `enum` lists one value twice."""
    for key, _, node in entries(compiled.contract.node):
        if key == "enum" and isinstance(node, Seq):
            maps = (entry for entry in node.items if isinstance(entry, Map))
            yield from _repeats("value", ((entry.text("value") or "", entry.span) for entry in maps))


@_rule("minimum-above-maximum", "error")
def _minimum_above_maximum(compiled: Compiled) -> Iterator[_Fault]:
    """A lower limit lies above an upper one, so no value can meet both."""
    limits: dict[object, dict[Any, Check]] = {}
    for check in compiled.checks:
        match check.measure:
            case RowsWhere(field, c.Not(c.InRange() | c.LengthIn() | c.ItemsIn() | c.MembersIn() as limit)):
                limits.setdefault((check.table, field, type(limit)), {}).setdefault(limit, check)
    for bounds in limits.values():
        for low, first in bounds.items():
            for high, second in bounds.items():
                if _excludes(low.low, high.high):
                    message = (
                        f"{first.promise.subject} cannot have both {first.expected} and {second.expected}."
                    )
                    yield message, first.promise.span, None


@_rule("ambiguous-unit", "warning")
def _ambiguous_unit(compiled: Compiled) -> Iterator[_Fault]:
    """A retention has the unit `m`, which may be minutes or months."""
    return ((each.message, each.span, each.hint) for each in ambiguous_units(compiled.contract))


@_rule("invalid-sql", "error")
def _invalid_sql(compiled: Compiled) -> Iterator[_Fault]:
    """A rule's query is not one read-only SELECT in the dialect of any of the contract's servers."""
    unreadable = cache(lambda query: _unreadable(query, compiled))  # an alias can repeat one many times
    for check in compiled.checks:
        if isinstance(check.measure, Query) and (error := unreadable(check.measure)):
            yield error.message, check.promise.span, error.hint


@_rule("conflicting-types", "warning")
def _conflicting_types(compiled: Compiled) -> Iterator[_Fault]:
    """A property's physical type does not belong to its logical type, so each value has to be parsed."""
    for column in (column for table in compiled.contract.tables for column in table.walk()):
        logical, physical = column.field.logical, parse_type(column.field.physical or "", COMMON_TYPES)
        if not logical or physical.kind in (Kind.OTHER, *KINDS[logical]):
            continue
        whole = physical.kind is Kind.DECIMAL and Kind.INTEGER in KINDS[logical] and not physical.scale
        if not whole and not (column.field.format and physical.kind in (Kind.TEXT, Kind.INTEGER)):
            message = f"{column.label} is logically {logical} but physically {column.physical_type}."
            hint = "If both are right, `troth test` checks that every value parses as the logical type."
            yield message, column.node.span_of("physicalType"), hint


@_rule("version-not-semver", "warning")
def _version_not_semver(compiled: Compiled) -> Iterator[_Fault]:
    """The contract's `version` is not MAJOR.MINOR.PATCH, so it cannot announce a breaking change."""
    version = compiled.contract.version
    if version and not _SEMVER.fullmatch(version):
        span = compiled.contract.node.span_of("version")
        yield f"`{version}` is not a semantic version.", span, "Write it as 1.0.0."


@_rule("empty-section", "warning")
def _empty_section(compiled: Compiled) -> Iterator[_Fault]:
    """A section is present with nothing in it, and so claims a promise that nobody made."""
    for key, parent, node in entries(compiled.contract.node):
        if key in _SECTIONS and _is_empty(node):
            yield f"`{key}` is empty.", parent.span_of(key), "Fill it in, or remove it."


@_rule("rule-needs-id", "warning")
def _rule_needs_id(compiled: Compiled) -> Iterator[_Fault]:
    """Two rules or service levels would have the same key, so their histories could be confused."""
    mistakes = {gap.promise.key for gap in compiled.gaps if gap.kind != "unchecked"}
    for promise in compiled.namesakes:
        if promise.category != "schema" and not promise.quality_id and promise.key not in mistakes:
            message = f"This rule is so like another that their order decides its key, {promise.key}."
            yield message, promise.span, "Give it an `id`."


@_rule("unchecked-promise", "info")
def _unchecked_promise(compiled: Compiled) -> Iterator[_Fault]:
    """`troth test` will report this promise as unchecked."""
    yield from ((gap.reason, gap.promise.span, gap.hint) for gap in compiled.gaps if gap.kind == "unchecked")


def entries(node: Node) -> Iterator[tuple[str, Map, Node]]:
    """Every key, with its mapping and its value, except inside values that the standard leaves free."""
    if isinstance(node, Seq):
        for item in node.items:
            yield from entries(item)
    elif isinstance(node, Map):
        for key, value in node.entries.items():
            if key not in _FREE_FORM:
                yield key, node, value
                yield from entries(value)


def _is_empty(node: Node) -> bool:
    if isinstance(node, Map):
        return not node.entries
    return not node.items if isinstance(node, Seq) else not node.text


def _repeats(noun: str, named: Iterable[tuple[str, Span]]) -> Iterator[_Fault]:
    seen: dict[str, Span] = {}
    for name, span in named:
        if name and name in seen:
            yield f"The {noun} `{name}` is already on line {seen[name].line}.", span, "Rename or remove one."
        seen.setdefault(name, span)


def _excludes(low: c.Bound | int | None, high: c.Bound | int | None) -> bool:
    if isinstance(low, c.Bound) and isinstance(high, c.Bound):
        ends: Any = [_comparable(low.point), _comparable(high.point)]
        try:
            return bool(ends[0] > ends[1] or (ends[0] == ends[1] and not (low.inclusive and high.inclusive)))
        except TypeError:  # a date and a number, say
            return False
    return isinstance(low, int) and isinstance(high, int) and low > high


def _comparable(point: c.Point) -> c.Point:
    if isinstance(point, date) and not isinstance(point, datetime):
        point = datetime.combine(point, time.min)
    return point.replace(tzinfo=point.tzinfo or UTC) if isinstance(point, datetime) else point


def _unreadable(query: Query, compiled: Compiled) -> QueryError | None:
    from sqlglot import Dialect

    from troth.sql import rule_sql

    types = [server.written_type for server in compiled.contract.servers]
    dialects = [dialect_of(type) or type for type in types]
    if not dialects or not all(dialect and Dialect.get(dialect) for dialect in dialects):
        dialects = list(_LIKELY_DIALECTS)
    known = [name for name in rule_sql.PLACEHOLDERS if query.field or name not in COLUMN_PLACEHOLDERS]
    errors = []
    for dialect in dict.fromkeys(dialects):
        try:
            rule_sql.parse_select(rule_sql.fill(query.sql, dict.fromkeys(known, "x"), {}, str), dialect)
        except rule_sql.TooInvolved as error:
            return error
        except QueryError as error:
            errors.append(error)
        else:
            return None
    return errors[0]


_MISTAKES: Mapping[str, tuple[Severity, str]] = {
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
    "dangling-reference": ("error", "A relationship, a rule or a definition names what does not exist."),
    "dangling-sla-element": ("error", "A service level's element names nothing in the contract."),
    "variable-unset": ("info", "A variable has no value here. `troth test` will need one."),
}
"""The rules for what reading and compiling a contract find. `troth test` counts each as a mistake."""


PROJECT_RULES: Mapping[str, tuple[Severity, str]] = {
    "missing-contract": ("error", "A model, seed, snapshot, source or gold dataset has no contract."),
    "orphan-contract": (
        "error",
        "A contract's table is nothing that dbt builds or reads, or that dlt loads.",
    ),
    "pending-contract": ("info", "A draft awaits its code."),
    "duplicate-contract": (
        "error",
        "A relation has two contracts, and they are not two major versions of one.",
    ),
    "platform-mismatch": ("error", "None of a contract's servers is of the type of dbt's adapter."),
    "stale-generated-file": ("error", "A file is not what `troth dbt sync` or `troth dlt sync` would write."),
    "weakened-test": ("error", "A setting of the dbt project lets a contract's tests pass on bad data."),
    "cannot-generate": ("error", "A sync would refuse a contract, so its generated files cannot be judged."),
    "migration-window": ("warning", "Two major versions share one dbt node, so sync leaves its tests alone."),
    "no-owner": ("warning", "A contract's `team` names nobody."),
    "owner-left": ("warning", "The `dateOut` of each of a contract's owners has passed."),
    "no-upstream-contract": ("warning", "A mart has a contract, and nothing that it is built from has one."),
    "unused-exemption": ("warning", "A path under `exempt` matches no relation and no contract."),
    "unchecked-structure": ("info", "Something needed for a rule of structure cannot be read offline."),
    "invalid-domain": ("error", "A domain model or the ontology cannot be read, or contradicts itself."),
    "unknown-gold-schema": ("error", "A schema under `gold` is that of no relation and no contract."),
    "unmatched-dataset": ("warning", "A dataset of the domain model is no table of the project."),
    "missing-gold-field": (
        "error",
        "A gold relation's contract lacks a field that the domain model declares.",
    ),
    "model-type-mismatch": ("error", "A property's logical type is not the domain model's. `--fix` sets it."),
    "missing-logical-type": (
        "info",
        "The model is silent, and the physical type gives one. `--fix` sets it.",
    ),
    "dangling-concept": ("error", "A link under `authoritativeDefinitions` names nothing in the ontology."),
}
"""The rules that judge contracts by the project around them."""

RULES: Mapping[str, tuple[Severity, str]] = {
    **validity.RULES,
    **_MISTAKES,
    **{id: (rule.severity, rule.purpose) for id, rule in _CONTRACT_RULES.items()},
    "invalid-schedule": ("warning", "A cron `schedule` is not one that `troth monitor` can follow."),
    "repeated-contract-id": ("warning", "Two contracts have the same `id` and major version."),
    **PROJECT_RULES,
}
