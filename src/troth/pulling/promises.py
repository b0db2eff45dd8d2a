"""Merging a relation's tests into its table: new ones become promises, and edited ones replace theirs.

The lock has each test as the last sync left it, and a digest of the promise that it stood for. So it shows
which of the two has changed.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from troth.checks import measures as m
from troth.checks.compiler import Compiled
from troth.checks.model import Check, Promise
from troth.checks.rejection import simplified
from troth.contract.model import Table
from troth.dbt.layout import Entry, Node
from troth.dbt.sync import custom, facts, markers
from troth.dbt.sync.adoption import ADOPTED, NO_TESTS_FOR
from troth.dbt.sync.facts import Fact
from troth.dbt.sync.ownership import kind_of
from troth.dbt.sync.properties import WrittenTest, canonical, split_column
from troth.dbt.sync.recording import promise_digest, statement
from troth.dbt.sync.resolve import Resolver
from troth.dbt.sync.spelling import fold, marker_key, slug
from troth.drafting.builder import pruned, put
from troth.importing.dbt.draft import DraftContract
from troth.importing.dbt.project import GenericTest, SingularTest
from troth.pulling.document import Pair, remove
from troth.pulling.edits import AnyTest, Edit

_MEANING = ("type", "metric", "engine", "query", "implementation", "arguments", "severity", "from", "to")
"""The keys that say what a rule or relationship checks, besides operators. The others are kept."""

_Place = tuple[Entry, str, object]
"""Where a promise is stated: a mapping, its key, and the item if that key has a list."""


@dataclass
class PromiseMerge:
    """The merge for one table."""

    pair: Pair
    compiled: Compiled
    """Its contract with the columns merged, so with the same lists as the edited data."""
    table: Table
    draft: DraftContract
    resolver: Resolver
    notes: list[str]

    def run(self, edits: Sequence[Edit]) -> None:
        tested = self._tested(edits)
        self.draft.assume(self._declared, tested)
        taken = [edit for edit in edits if self._is_to_be_taken(edit)]
        # The places are found first, since the lists shift once anything is taken out of them.
        changed = [(edit, list(map(self._place, self._promises(edit)))) for edit in taken if edit.line]
        withdrawn = {self._facts.get(promise) for edit, _ in changed for promise in self._promises(edit)}
        self.draft.assume({fact: w for fact, w in self._declared.items() if fact not in withdrawn}, tested)
        for edit, places in changed:
            self._disown(edit)
            self._replace(filter(None, places), [edit.test])
        self._replace((), [edit.test for edit in taken if not edit.line])
        # A new test gets no exact twin, as after an import, unless that would cost another test its own.
        if self.draft.may_pass(self.draft.tested) and not self.draft.may_pass(self._declared):
            self._trust_adopted()

    def _replace(self, places: Iterable[_Place], tests: Sequence[AnyTest | None]) -> None:
        """Take out the promises in these places, and declare these tests."""
        before = [(holder, {key: copy(value) for key, value in holder.items()}) for holder in self._holders]
        for holder, key, item in places:
            if item is None:
                holder.pop(key, None)
            else:
                remove(holder, key, item)
        self.draft.add_tests(
            [each for each in tests if isinstance(each, GenericTest)],
            [each for each in tests if isinstance(each, SingularTest)],
        )
        for holder, was in before:
            _tidy(holder, was)

    def _is_to_be_taken(self, edit: Edit) -> bool:
        """Whether the contract is to follow this edit. What keeps it from that is reported."""
        promises, where = self._promises(edit), self._about(edit)
        if edit.test and self._is_promised(edit.test, promises):
            return False
        if isinstance(edit.test, GenericTest) and not edit.line and self.draft.contradicts(edit.test):
            subject = ".".join(filter(None, (self.table.label, edit.test.column)))
            message = f"The test {edit.test.name} on {subject} is new, and the contract promises otherwise."
            self.pair.conflict(self.table.node.span, message)
            return False
        if not edit.line or (edit.test and self.pair.document.dropped.issuperset(_keys(edit.line))):
            return True
        if not (promises or edit.test):
            return False
        places = [self._place(promise) for promise in promises]
        span = promises[0].span if promises else self.table.node.span
        own = [key for key in _keys(edit.line) if key.startswith(f"{slug(self.table.label)}__")]
        is_reworded = promise_digest(self.table, promises) != edit.line.get("promise")
        if is_reworded or len(promises) < max(len(own), 1):
            self.pair.conflict(span, f"{where} has changed in dbt, and its promise in the contract.")
        elif all(places) and (edit.test or not edit.line.get("generated")):
            return True
        elif edit.test:
            self.pair.conflict(
                span, f"{where} has changed in dbt, but stands for a key or an inherited promise."
            )
        elif not edit.placed:
            self.notes.append(f"{where} is back, as {span} promises it. To be rid of it, remove it there.")
        else:
            self.pair.conflict(span, f"{where} is disabled in dbt, but the contract promises it.")
        return False

    def _is_promised(self, test: AnyTest, instead_of: Sequence[Promise]) -> bool:
        """Whether the contract already says just what a test does."""
        if isinstance(test, SingularTest):
            return (PurePosixPath(test.file).name, custom.digest(test.sql), test.warns) in self._rules
        old = {self._facts[promise] for promise in instead_of if promise in self._facts}
        wording = _wording(WrittenTest(test.implementation(with_column=True)), None, test.warns)
        return self.draft.declares(test, at_least=old) or wording in self._rules

    def _promises(self, edit: Edit) -> list[Promise]:
        return [self._by_key[key] for key in _keys(edit.line) if key in self._by_key]

    def _place(self, promise: Promise) -> _Place | None:
        """A promise's place. None for a key, or a promise from another file, which pull does not edit."""
        steps = (statement(self.table, promise) or ((), None))[0]
        if not steps or "primaryKey" in steps or promise.span.path != self.pair.document.path.as_posix():
            return None
        holder: Any = self.pair.entry
        *way, last = steps
        is_item = isinstance(last, int)
        for step in way[:-1] if is_item else way:
            holder = holder[step]
        return (holder, str(way[-1]), holder[way[-1]][last]) if is_item else (holder, str(last), None)

    def _disown(self, edit: Edit) -> None:
        """Make an edited test its author's, so that sync adopts it as it now stands."""
        self.resolver.layout.lock.subjects[edit.subject].pop(edit.key, None)
        if edit.placed and edit.placed.written.marker:
            markers.write(body := dict(edit.placed.written.body), {}, in_config=True)
            edit.placed.replace(body)

    def _tested(self, edits: Sequence[Edit]) -> set[Fact]:
        """The facts that a test stands for which nobody has touched."""
        lock, edited = self.resolver.layout.lock, {key for edit in edits for key in _keys(edit.line)}
        keys = {key for line in lock.subjects.get(self.pair.id, {}).values() for key in _keys(line)} - edited
        return {fact for promise, fact in self._facts.items() if marker_key(promise) in keys}

    def _trust_adopted(self) -> None:
        listed = self.pair.entry.get("customProperties") or []
        own = next((each for each in listed if each.get("property") == NO_TESTS_FOR), None)
        if not own:
            added = [*listed, {"property": NO_TESTS_FOR, "value": [ADOPTED]}]
            put(self.pair.entry, "customProperties", added, after=("name", "id", "description", "tags"))
        elif isinstance(own["value"], list) and ADOPTED not in own["value"]:
            own["value"].append(ADOPTED)

    def _about(self, edit: Edit) -> str:
        if not (kind := kind_of(edit.key)):
            return f"The test {edit.key[-1]}" if edit.key else ""
        return f"The test {kind[-1]} on {'.'.join((self.table.label, *kind[1:-2]))}"

    @property
    def _holders(self) -> list[Entry]:
        return [self.pair.entry, *(self.pair.entry.get("properties") or ())]

    @cached_property
    def _by_key(self) -> dict[str, Promise]:
        return {marker_key(each): each for each in self.compiled.promises if each.table == self.table.label}

    @cached_property
    def _checks(self) -> dict[Check, Fact]:
        checks = (simplified(check) for check in self.compiled.checks if check.table is self.table)
        return {check: fact for check in checks if (fact := facts.of_check(check, self._parent(check)))}

    @cached_property
    def _facts(self) -> dict[Promise, Fact]:
        return {check.promise: fact for check, fact in self._checks.items()}

    @cached_property
    def _declared(self) -> dict[Fact, bool]:
        """The facts that the contract promises, each with whether it only warns."""
        strictest_last = sorted(self._checks, key=lambda check: check.severity == "error")
        return {self._checks[check]: check.severity != "error" for check in strictest_last}

    @cached_property
    def _rules(self) -> set[tuple[object, ...]]:
        """The wording of each of its rules for dbt."""
        return set(self._rule_wordings())

    def _rule_wordings(self) -> Iterator[tuple[object, ...]]:
        for rule, column in custom.rules(self.table):
            test = custom.implementation(rule)
            warns = custom.severity(rule, test) == "warn"
            if isinstance(test, custom.SqlFile):
                yield test.path.name, custom.digest(test.sql), warns
            else:
                yield _wording(test, column, warns)

    def _parent(self, check: Check) -> Node | None:
        if not isinstance(check.measure, m.Orphans):
            return None
        return self.resolver.existing(check.measure.parent, check.measure.parent_contract)


def _keys(line: Mapping[str, Any]) -> list[str]:
    keys = line.get("for") or []
    return list(dict.fromkeys(keys)) if isinstance(keys, list) else [keys]


def _wording(test: WrittenTest, column: str | None, warns: bool) -> tuple[object, ...]:
    column, arguments = split_column(test, column)
    settings = {key: value for key, value in test.settings.items() if key != "severity" or "{" in str(value)}
    return test.name, column and fold(column), canonical([arguments, settings]), warns


def _tidy(holder: Entry, was: Entry) -> None:
    """Give what replaced a promise the place of the old one, and the words that a person put on that."""
    for key in ("relationships", "quality"):
        old, now = ({id(each): each for each in side.get(key) or ()} for side in (was, holder))
        added = [pruned(each) for identity, each in now.items() if identity not in old]
        merged = [
            each if identity in now else _succeeding(each, added.pop(0))
            for identity, each in old.items()
            if identity in now or added
        ]
        put(holder, key, [*merged, *added] or None)
    if "enum" in holder:
        old_values, values = (
            {str(e.get("value")): e for e in side.get("enum") or ()} for side in (was, holder)
        )
        holder["enum"] = [
            each for value, each in (old_values | values | old_values).items() if value in values
        ]
    if holder.get("logicalTypeOptions") == {}:
        del holder["logicalTypeOptions"]
    items = [(key, holder[key]) for key in dict.fromkeys([*was, *holder]) if key in holder]
    holder.clear()
    holder.update(items)


def _succeeding(old: Entry, new: Entry) -> Entry:
    kept = {key: value for key, value in old.items() if key not in _MEANING and not key.startswith("must")}
    merged = new | kept
    return {key: merged[key] for key in (*old, *merged) if key in merged}
