"""What one contract wants of dbt. Every promise ends in a test, in dbt's own model contract, or in a gap."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from troth.base.errors import Mistake, Unsupported
from troth.checks.compiler import Compiled
from troth.checks.measures import Untimed
from troth.checks.model import Check, Gap
from troth.checks.time_column import LOAD_ID, by_undeclared, is_load_id
from troth.contract.model import Contract, Server, Table
from troth.dbt.layout import Node
from troth.dbt.sync import markers
from troth.dbt.sync.adapters import Adapters
from troth.dbt.sync.adoption import ADOPTED, Adoption, leave_to_project, no_tests_for
from troth.dbt.sync.describe import wanted_for
from troth.dbt.sync.enforce import LEFT_TO_THE_RUNNER, Enforcement
from troth.dbt.sync.macros import Macro, macro_for
from troth.dbt.sync.properties import column_finder
from troth.dbt.sync.resolve import Model, Resolver
from troth.dbt.sync.spelling import Template, with_hash
from troth.dbt.sync.tests import TestWriter
from troth.dbt.sync.wanted import Generic, Singular, Test, Wanted


@dataclass(frozen=True)
class SyncOptions:
    """The flags and settings that decide what is generated."""

    table: str | None = None
    server: str | None = None
    prune: bool = False
    warn_only: bool = False
    """Whether every generated test only warns."""
    enforce: bool | None = None
    """Whether to turn on dbt's model contract. None leaves each model as the last sync left it."""
    by_physical_name: bool = False
    """Whether a table's `physicalName` names its model, before its `name` does."""
    project_servers: Sequence[Server] = ()
    """The servers of troth.toml, which may say what the dbt project builds on."""
    adapters: Sequence[str] = ()
    """What troth.toml says that it builds on, for the contracts with no server."""
    is_plain: bool = False
    """Whether the layout is that of the lock."""
    flags: Mapping[str, object] = field(default_factory=dict)
    """The flags for the lock to remember, by their names."""
    is_rust: bool = False
    """Whether dbt 2 builds the project."""
    only_yaml: bool = False
    """Whether no file of SQL is written, as in `troth export`."""
    explains: bool = False
    """Whether to read the SQL of a model that is not enforced, to tell if it could be."""


@dataclass(frozen=True)
class RenderedTable:
    """One table of a contract: its node, and the settings and tests that the node should have."""

    table: Table
    node: Node
    code: Path | None
    """The file that defines the node. None for a model that is not written yet."""
    wanted: Wanted
    tests: Sequence[Test]
    enforced: Sequence[Check]
    """What dbt's own contract checks as it builds."""
    macro: Macro | None


@dataclass
class Rendering:
    """One contract: its rendered tables, and the promises that dbt will not check."""

    contract: Contract
    tables: list[RenderedTable] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)

    @property
    def has_mistakes(self) -> bool:
        return any(gap.kind == "mistake" for gap in self.gaps)


def render(compiled: Compiled, resolver: Resolver, template: Template, options: SyncOptions) -> Rendering:
    contract = compiled.contract
    tables = [table for table in contract.tables if options.table is None or table.is_called(options.table)]
    if contract.is_retired and not any(_is_written(table, contract, resolver) for table in tables):
        return Rendering(contract)
    labels = {None, *(table.label for table in tables)}
    rendering = Rendering(
        contract, gaps=[g for g in compiled.gaps if g.kind == "mistake" or g.promise.table in labels]
    )
    if not contract.tables:
        reason = "dbt tests this with the contract's first table, and it has none."
        rendering.gaps += [Gap(check.promise, "unchecked", reason) for check in compiled.checks]
    adapters = Adapters.of(contract, options.server, options.project_servers, options.adapters)
    adapters = replace(adapters, is_rust=options.is_rust)
    writer = TestWriter(
        contract, resolver, template, options.warn_only, adapters, options.only_yaml, options.is_plain
    )
    for table in tables:
        # What is said of the whole contract, such as its end of life, is tested with its first table.
        checks = [check for check in compiled.checks if (check.table or contract.tables[0]) is table]
        try:
            rendering.tables.append(_table(table, checks, writer, options, rendering.gaps))
        except Mistake as mistake:
            rendering.gaps.append(Gap.of(mistake.finding))
    rendering.tables = _with_distinct_files(rendering.tables)
    return rendering


def _is_written(table: Table, contract: Contract, resolver: Resolver) -> bool:
    with suppress(Mistake):  # it names a node that is gone
        model = (node := resolver.existing(table, contract)) and Model.of(node, resolver)
        return bool(model and model.code and model.materialized != "ephemeral")
    return False


def _with_distinct_files(tables: list[RenderedTable]) -> list[RenderedTable]:
    """The tables, with a hash in the labels of singular tests that would otherwise share a file.

    A column's `minimum` and its rule named `minimum` would, since a label is shorter than a key.
    """

    def name(table: RenderedTable, test: Singular) -> str:
        return f"{table.table.label}__{test.label}"

    def distinct(table: RenderedTable, test: Test) -> Test:
        if isinstance(test, Singular) and names[name(table, test)] > 1:
            return replace(test, label=with_hash(test.label, test.key))
        return test

    names = Counter(name(each, test) for each in tables for test in each.tests if isinstance(test, Singular))
    return [replace(each, tests=[distinct(each, test) for test in each.tests]) for each in tables]


def _table(
    table: Table, checks: list[Check], writer: TestWriter, options: SyncOptions, gaps: list[Gap]
) -> RenderedTable:
    resolver = writer.resolver
    node = resolver.node(table, writer.contract)
    described = resolver.layout.find(node)
    model = Model.of(node, resolver)
    timed = _by_time(table, model, checks, writer)
    gaps += [each for each in timed if isinstance(each, Gap)]
    checks = [each for each in timed if isinstance(each, Check)]
    macro = None if options.only_yaml else macro_for(table, node, checks, writer)

    wanted = wanted_for(
        table, model, described.parent if described else {}, checks, writer, bool(options.enforce)
    )
    adoption = Adoption(writer, table, node, model.entries, checks)
    rule_tests = adoption.rule_tests(gaps)
    translations = list(writer.tests(table, node, checks))
    translations = adoption.adopt(translations, is_trusted=ADOPTED in no_tests_for(table))
    translations, left_to_project = leave_to_project(translations, adoption, wanted, model)
    checks = [check for check in checks if check.promise not in left_to_project]
    gaps += [each for each in translations if isinstance(each, Gap)]
    tests = [*(each for each in translations if isinstance(each, Test)), *rule_tests]
    for test in tests:
        if isinstance(test, Generic):
            wanted.columns[writer.template.render(test.column)].tests.append(test)

    # No test can see columns and types, so these checks are left for dbt's model contract.
    shape = [each for each in translations if isinstance(each, Check)]
    enforcement = Enforcement(table, checks, model, wanted, writer, options.prune)
    refusal, enforced = _enforce(enforcement, options), []
    for check in shape:
        if why := refusal or enforcement.why_not_covered(check):
            gaps.append(Gap(check.promise, "unchecked", *why, severity="warning"))
        else:
            enforced.append(check)
    return RenderedTable(table, node, model.code, wanted, tests, enforced, macro)


def _by_time(table: Table, model: Model, checks: list[Check], writer: TestWriter) -> Sequence[Check | Gap]:
    """The checks, with the time column that dbt's files give a table whose contract names none."""
    if not any(isinstance(check.measure, Untimed) for check in checks):
        return checks
    loaded_at = writer.resolver.loaded_at(table, writer.contract)
    has_load_id = any(is_load_id(each.field) for each in table.columns) or any(
        column_finder(entry)(LOAD_ID) for entry in model.entries
    )
    return [by_undeclared(check, loaded_at, has_load_id) for check in checks]


def _enforce(enforcement: Enforcement, options: SyncOptions) -> tuple[str, str] | None:
    """Turn on dbt's model contract if that is asked for. If it stays off, return the reason and a hint."""
    model = enforcement.model
    is_asked = markers.read(model.entries[0]).get("enforced") if options.enforce is None else options.enforce
    try:
        if is_asked or model.node.kind != "model":
            enforcement.turn_on(constrain=not options.warn_only)
            return None
        # A trial on a copy tells what an author's contract covers, or if --enforce would be refused.
        if model.is_enforced_by_author or options.explains:
            with suppress(Mistake):
                replace(enforcement, wanted=enforcement.wanted.copy()).turn_on(constrain=False)
                if model.is_enforced_by_author:
                    return None
    except Unsupported as error:
        return error.message, error.hint or ""
    hint = f"--enforce makes the build check a model's. {LEFT_TO_THE_RUNNER}"
    return "dbt tests do not look at columns and types.", hint
