"""What the project already enforces by itself, so that sync need not generate a test for it.

A hand-written test that says what a promise does is adopted. A table's `dbtNoTestsFor` leaves promises to
the project's constraints, freshness or tests, for as long as these state the very same thing.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from troth.base.errors import Mistake
from troth.checks import measures as m
from troth.checks.conditions import operands
from troth.checks.model import Check, Gap, Promise
from troth.checks.rejection import simplified
from troth.contract.model import Table
from troth.contract.nodes import Map
from troth.dbt.layout import Entry, Node
from troth.dbt.sync import custom, facts, inherited, markers
from troth.dbt.sync.facts import Fact, Inexact, TableContext
from troth.dbt.sync.merge_tests import is_adoptable
from troth.dbt.sync.properties import (
    LOOSENING,
    WrittenTest,
    constraints_in,
    find_tests,
    holders,
    identity,
    split_column,
)
from troth.dbt.sync.readings import Reading, readings
from troth.dbt.sync.resolve import Model
from troth.dbt.sync.spelling import fold, marker_key, without_hash
from troth.dbt.sync.tests import TestWriter
from troth.dbt.sync.wanted import Authored, AuthoredFile, Generic, Place, Singular, Test, Wanted
from troth.sql.assumed import type_of
from troth.sql.flavors.duckdb import DUCKDB

Translation = Test | Gap | Check
"""What becomes of a promise, as `TestWriter.tests` yields it."""

NO_TESTS_FOR = "dbtNoTestsFor"
ADOPTED = "adopted"
"""The value of `dbtNoTestsFor` by which no exact test is written beside an adopted one."""
_REASONS = {
    "constraints": "It is left to the model's constraint, which acts when dbt builds it.",
    "freshness": "It is left to `dbt source freshness`.",
}
_CLAUSES = {
    "not_null": "not null",
    "check": "check",
    "unique": "unique",
    "primary_key": "unique",
    "foreign_key": "references",
}
_HINT = f"`troth test` checks it. Remove `{NO_TESTS_FOR}` to have a dbt test too."


@dataclass
class Adoption:
    """Matches one table's promises with the tests that its node already has."""

    writer: TestWriter
    table: Table
    node: Node
    entries: Sequence[Entry]
    """The node's entries in the YAML: the version's, if it is one, and then the model's."""
    checks: Sequence[Check]
    adopted_as_written: set[str] = field(default_factory=set)
    """The keys of the generic tests that the project has just as sync would write them."""
    _claimed: set[tuple[int, int]] = field(default_factory=set)

    @cached_property
    def promised(self) -> dict[Fact, list[Check]]:
        found: dict[Fact, list[Check]] = {}
        for check in (simplified(each) for each in self.checks if not isinstance(each.measure, m.Shape)):
            measure, parent = check.measure, None
            if isinstance(measure, m.Orphans):
                parent = self.writer.node(measure.parent, measure.parent_contract)
            fact = facts.of_check(check, parent)
            if (
                fact
                and not self.writer.declines_generic(check)
                and not any(self.writer.template.has_variable(str(each)) for each in operands(fact))
            ):
                found.setdefault(fact, []).append(check)
        return found

    @cached_property
    def context(self) -> TableContext:
        adapters = self.writer.adapters
        flavor = DUCKDB if adapters.names == ["duckdb"] else adapters.main
        required = (
            fact.columns[0]
            for fact, checks in self.promised.items()
            if fact.kind == "required" and _severity(checks) == "error"
        )
        columns = {fold(each.field): (str(each.field), type_of(each, flavor)) for each in self.table.columns}
        return TableContext(
            columns, frozenset(required), self.writer.resolver.latest, frozenset(adapters.names)
        )

    def rule_tests(self, gaps: list[Gap]) -> list[Test]:
        """The tests of `custom` rules. Each takes the place of its rule's gap."""
        tests: list[Test] = []
        for rule, column in custom.rules(self.table):
            own = (
                gap for gap in gaps if gap.kind == "unchecked" and self._is_about(gap.promise, rule, column)
            )
            if gap := next(own, None):
                tests.append(self._rule(gap.promise, rule, column))
                gaps.remove(gap)
        return tests

    def adopt(self, translations: list[Translation], is_trusted: bool) -> list[Translation]:
        """The translations, with a hand-written test in place of whatever it makes needless.

        One that could pass on bad data makes nothing needless, unless it `is_trusted`.
        """
        if not (unclaimed := list(self._unclaimed())):
            return translations
        tests = (each.instead_of if isinstance(each, Singular) else each for each in translations)
        offered = [each for each in tests if isinstance(each, Generic)]
        generic, left = list(offered), dict(self.promised)
        for place, written in unclaimed:
            if same := next((test for test in generic if self._is_plainly(test, place, written)), None):
                self._claimed.add(place.id)
                self.adopted_as_written.add(same.key)
                generic.remove(same)
                left = {fact: checks for fact, checks in left.items() if same.checks[0] not in checks}
        adopted: list[Authored] = []
        # Those that were adopted before have the first claim.
        for place, written in sorted(self._unclaimed(), key=lambda each: not each[1].is_authored):
            if (written.is_authored or not written.marker) and (test := self._adopt(place, written, left)):
                adopted.append(test)
        as_written = [test for test in offered if test.key in self.adopted_as_written]
        kept = {check.promise for test in (*as_written, *adopted) for check in test.checks}
        needed = (
            each
            for each in translations
            if not _promises(each) <= kept
            or (isinstance(each, Singular) and each.backs_up and not is_trusted)
        )
        return [*as_written, *needed, *adopted]

    def _unclaimed(self) -> Iterator[tuple[Place, WrittenTest]]:
        return (
            (place, written) for place, written in find_tests(self.entries) if place.id not in self._claimed
        )

    def _is_about(self, promise: Promise, rule: Map, column: str | None) -> bool:
        """Whether this is the rule's promise. The span alone does not say, as an alias can repeat a rule."""
        same_column = (promise.column is None) == (column is None)
        return promise.span == rule.span and promise.table == self.table.label and same_column

    def _is_plainly(self, test: Generic, place: Place, written: WrittenTest) -> bool:
        """Whether `merge_generic` will adopt it, being the very test that sync would write."""
        column, _ = split_column(written, place.column)
        if column is None or column.casefold() != test.column.casefold():
            return False
        if self.node.version and not written.marker and (place.inherited or not place.column):
            return False  # each version has a key of its own for it
        named = test if place.column else replace(test, arguments={"column_name": column, **test.arguments})
        return is_adoptable(written, named)

    def _adopt(self, place: Place, written: WrittenTest, left: dict[Fact, list[Check]]) -> Authored | None:
        column, arguments = split_column(written, place.column)
        follows = written.is_authored and not place.inherited
        if written.marker.get("generated") or (written.is_loosened and not written.is_authored):
            return None
        own = self._readings(written.name, column, arguments)
        attempts = [(arguments, own)]
        if follows:
            changed = [_follow(arguments, reading, written, left) for reading in own]
            attempts += [(each, self._readings(written.name, column, each)) for each in changed]
        layout, name = self.writer.resolver.layout, written.body.get("name")
        usual = inherited.severity(inherited.of_generic(layout, self.node, written.name, column, name))
        current = written.severity if "severity" in written.settings else usual
        # Its reading in SQL is this test's alone, where a plainer one may be another test's too.
        for given, reading in ((given, reading) for given, found in attempts for reading in found[::-1]):
            severities = {_severity(left[fact]) if fact in left else None for fact in reading}
            severity = severities.pop() if len(severities) == 1 else None
            if severity and (follows or severity == current.lower()):
                checks = tuple(check for fact in reading for check in left.pop(fact))
                key = marker_key(checks[0].promise)
                return Authored(
                    key,
                    checks,
                    severity,
                    self._versions,
                    column,
                    written.name,
                    given,
                    settings={},
                    place=place,
                )
        return None

    def _readings(self, name: str, column: str | None, arguments: Entry) -> list[Reading]:
        if self.writer.resolver.layout.test_macros.is_own(name):
            return []
        return readings(name, arguments | {"column_name": column}, self.context)

    @property
    def _versions(self) -> tuple[str, ...]:
        return (self.writer.contract.version or "0",)

    def _rule(self, promise: Promise, rule: Map, column: str | None) -> Test:
        test = custom.implementation(rule)
        promised = custom.severity(rule, test)
        name = test.name if isinstance(test, WrittenTest) else test.path.stem
        # Only dbt can run it, so this check never becomes SQL, and its query is just the test's name.
        check = Check(promise, self.table, m.Query(name, None), f"the dbt test {name} to pass")
        check = replace(check, severity="warning") if promised == "warn" else check
        severity = "warn" if self.writer.warn_only else promised
        head = (marker_key(promise), (check,), severity, self._versions)
        if isinstance(test, custom.SqlFile):
            path = custom.locate(self.writer.resolver.layout, test, rule)
            return AuthoredFile(*head, path, test.sql)
        if test.settings.get("enabled") is False:
            raise Mistake("invalid-rule", "A rule's test cannot be disabled.", rule.span, "Remove the rule.")
        column, arguments = split_column(test, column)
        wanted = Authored(*head, column, test.name, arguments, test.settings, None, is_rule=True)
        unclaimed = list(self._unclaimed())
        if not any(_is_same(wanted, *each) for each in unclaimed):
            wanted = self._without_implied(wanted)
        found = [each for each in unclaimed if _is_same(wanted, *each)] or [
            (place, written)
            for place, written in unclaimed
            if _stood_for(written, promise) and (not place.inherited or len(written.marker["checks"]) == 1)
        ]
        if found:
            self._claimed.add(found[0][0].id)
        return replace(wanted, place=found[0][0] if found else None)

    def _without_implied(self, test: Authored) -> Authored:
        """A rule's test, less the thresholds and filters that the project gives it anyway."""
        layout, name = self.writer.resolver.layout, test.settings.get("name")
        usual = inherited.of_generic(layout, self.node, test.name, test.column, name)
        implied = tuple(key for key in LOOSENING if key in usual and usual[key] == test.settings.get(key))
        settings = {key: value for key, value in test.settings.items() if key not in implied}
        return replace(test, settings=settings, implied=implied)


def _promises(translation: Translation) -> set[Promise]:
    if isinstance(translation, Test):
        return {check.promise for check in translation.checks}
    return {translation.promise}


def _severity(checks: Sequence[Check]) -> str:
    return "error" if any(check.severity == "error" for check in checks) else "warn"


def _is_same(test: Authored, place: Place, written: WrittenTest) -> bool:
    """Whether a written test is a rule's. One that states no severity may have the rule's from its macro."""
    if written.marker and not written.is_authored and written.marker.get("generated"):
        return False
    theirs = identity(written.name, *split_column(written, place.column))
    settings = written.settings
    if written.marker.get("generated") and "name" not in test.settings:
        settings.pop("name", None)  # sync gave it one, beside a test of the same kind
    severities = (test.promised_severity, test.severity, str(test.settings.get("severity")).lower())
    return (
        theirs == identity(test.name, test.column, test.arguments)
        and all(settings.get(key) == test.settings.get(key) for key in ("name", *LOOSENING))
        and ("severity" not in settings or written.severity in severities)
    )


def _stood_for(written: WrittenTest, promise: Promise) -> bool:
    """Whether a test's marker names this promise, or a rule without an `id` that has been reworded."""
    own, theirs = marker_key(promise), written.marker.get("checks") or []
    return own in theirs if promise.quality_id else without_hash(own) in map(without_hash, theirs)


def _follow(arguments: Entry, reading: Reading, written: WrittenTest, left: dict[Fact, list[Check]]) -> Entry:
    """An adopted test's arguments, with the values that its promises have now."""
    now = {
        (fact.kind, fact.columns): fact.value
        for fact, checks in left.items()
        if any(_stood_for(written, check.promise) for check in checks)
    }
    changed = dict(arguments)
    for fact in reading:
        value = now.get((fact.kind, fact.columns))
        if fact.argument and value is None:
            changed.pop(fact.argument, None)
        elif fact.argument == "expression" and value != fact.value:
            opening = fact.value.removesuffix(f"{str(arguments['expression']).strip()})")
            changed["expression"] = str(value).removeprefix(opening).removesuffix(")")
        elif fact.argument and value != fact.value:
            changed[fact.argument] = facts.yaml_value(value)
    return changed


def no_tests_for(table: Table) -> list[str]:
    scalars = table.custom_properties.scalars(NO_TESTS_FOR)
    for scalar in scalars:
        if scalar.text not in (known := (ADOPTED, *_REASONS)):
            raise Mistake("invalid-value", f"`{NO_TESTS_FOR}` takes any of {', '.join(known)}.", scalar.span)
    return [scalar.text for scalar in scalars]


def leave_to_project(
    translations: list[Translation], adoption: Adoption, wanted: Wanted, model: Model
) -> tuple[list[Translation], set[Promise]]:
    """The translations with gaps as `dbtNoTestsFor` asks, and the promises that the project states itself."""
    reasons: dict[Promise, str] = {}
    for name in filter(_REASONS.__contains__, no_tests_for(adoption.table)):
        stated = (
            _stated_by_constraints(adoption, model)
            if name == "constraints"
            else _stated_by_freshness(adoption, wanted)
        )
        for fact in stated:
            reasons |= {check.promise: _REASONS[name] for check in adoption.promised.get(fact, ())}
    adopted = (
        each
        for each in translations
        if isinstance(each, Authored)
        or (isinstance(each, Generic) and each.key in adoption.adopted_as_written)
    )
    untested = reasons.keys() - {promise for each in adopted for promise in _promises(each)}
    left = {promise for each in translations if _promises(each) <= untested for promise in _promises(each)}
    gaps = [
        Gap(promise, "unchecked", reasons[promise], _HINT, severity="warning")
        for promise in sorted(left, key=lambda promise: promise.key)
    ]
    return [*(each for each in translations if not _promises(each) <= left), *gaps], set(reasons)


def _stated_by_constraints(adoption: Adoption, model: Model) -> Iterator[Fact]:
    if not model.holds_constraints:
        return
    for holder, column, _ in holders(adoption.entries):
        generated = markers.managed(holder)
        for constraint in constraints_in(holder):
            kind = constraint.get("type")
            holds = adoption.writer.adapters.all_enforce(_CLAUSES.get(str(kind), ""))
            if holds and f"constraints.{kind}" not in generated:
                with suppress(Inexact):
                    yield from facts.of_constraint(constraint, column, adoption.context)


def _stated_by_freshness(adoption: Adoption, wanted: Wanted) -> set[Fact]:
    """The facts that `dbt source freshness` checks. If the project states them all, none stays `wanted`."""
    if not adoption.node.source:
        return set()
    described, stated = adoption.writer.resolver.layout.described[adoption.node], set()
    with suppress(Inexact):
        stated = set(facts.of_freshness(described.entry, described.parent, adoption.context))
    if "loaded_at_field" not in wanted.settings:
        return stated
    promised = {fact for fact in adoption.promised if fact.kind in ("latency", "frequency")}
    is_generated = "loaded_at_field" in markers.managed(described.entry)
    if promised <= stated and not is_generated:
        for path in ("loaded_at_field", "freshness.error_after", "freshness.warn_after"):
            wanted.settings.pop(path, None)
    # The settings that sync writes have room for one column.
    return promised if len({fact.columns for fact in promised}) == 1 else set()
