"""Merging tests into `data_tests` lists: generating, adopting, updating and releasing them.

`merge_generic` is for tests in sync's words, and `merge_authored` for those that stay in their author's.
"""

from collections.abc import Collection, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from troth.base.errors import TrothError
from troth.dbt.layout import Entry, versions
from troth.dbt.sync import markers, spelling
from troth.dbt.sync.markers import Syntax
from troth.dbt.sync.properties import (
    LOOSENING,
    WrittenTest,
    all_holders,
    canonical,
    column_finder,
    find_tests,
    has_tests,
    identity,
    kinds_by_hand,
    split_column,
    store_tests,
    tests_in,
)
from troth.dbt.sync.spelling import marker_key, needs_quotes, own_name
from troth.dbt.sync.wanted import Authored, Generic

_BESIDE_CONFIG = ("name", "description")


def merge_generic(
    holder: Entry, wanted: Sequence[Generic], syntax: Syntax, other_kinds: Collection[str] = ()
) -> None:
    """Add the wanted tests to a list, adopt those that it has, and release or remove the rest of sync's.

    `other_kinds` has the column's tests in other lists. dbt refuses two alike without a `name`.
    """
    existing, items, remaining = tests_in(holder), [], list(wanted)
    adopted = {}
    for position, written in enumerate(existing):
        if test := next((test for test in remaining if is_adoptable(written, test)), None):
            adopted[position] = test
            remaining.remove(test)
    kinds = {*other_kinds, *kinds_by_hand(holder)}
    for position, written in enumerate(existing):
        if position in adopted:
            items.append(_adopt(written, adopted[position], syntax))
        elif written.is_authored:
            items.append(written.item)
        elif not written.marker.get("generated"):
            items.append(_release(written))
        elif test := next((t for t in remaining if written.says(t) or written.was(t)), None):
            items.append(_regenerate(written, test, syntax, test.name in kinds))
            remaining.remove(test)
    items += [_generate(test, syntax, test.name in kinds) for test in remaining]
    store_tests(holder, items)


def is_adoptable(written: WrittenTest, test: Generic) -> bool:
    """Whether sync can take a test over without changing it. Once adopted, it follows the contract."""
    if written.marker:
        return (
            not (written.marker.get("generated") or written.is_authored)
            and written.name == test.name
            and (written.says(test) or written.was(test))
        )
    return (
        written.says(test)
        and not written.is_loosened
        and written.severity in (test.severity, test.promised_severity)
    )


def _generate(test: Generic, syntax: Syntax, named: bool) -> Entry:
    body: Entry = {"name": own_name(test.name, test.key)} if named else {}
    _set_arguments(body, dict(test.arguments), syntax)
    body["config"] = {"severity": test.severity, "meta": {markers.KEY: test.marker}}
    if syntax.test_descriptions:
        body["description"] = spelling.literal(test.description)
    return {test.name: body}


def _regenerate(written: WrittenTest, test: Generic, syntax: Syntax, named: bool) -> Any:
    """A generated test as it should be. A plain one looks like any other, so it may be reworded like one."""
    if not syntax.is_plain or "contract_versions" in written.marker:
        return _generate(test, syntax, named)
    body = _conformed(written, test, syntax)
    if named and "name" not in body:
        body = {"name": own_name(test.name, test.key), **body}
    markers.put(body, "severity", test.severity, in_config=True)
    markers.write(body, test.marker, in_config=True)
    return written.with_body(body)


def _conformed(written: WrittenTest, test: Generic, syntax: Syntax) -> Entry:
    """A test's body, with the wanted arguments and with nothing that loosens it."""
    body = deepcopy(written.body)
    if not written.says(test):
        for key in ("arguments", *written.arguments):
            body.pop(key, None)
        _set_arguments(body, dict(test.arguments), syntax)
    for key in LOOSENING:
        if markers.get(body, key) is not True:
            markers.put(body, key, None, in_config=True)
    return body


def _adopt(written: WrittenTest, test: Generic, syntax: Syntax) -> Any:
    body = _conformed(written, test, syntax)
    added = written.marker.get("managed") or (["severity"] if markers.get(body, "severity") is None else [])
    if added or written.severity not in (test.severity, test.promised_severity):
        markers.put(body, "severity", test.promised_severity, in_config=True)
    marker = test.marker | {"generated": False} | ({"managed": added} if added else {})
    markers.write(body, marker, in_config=True)
    return written.with_body(body)


def _release(written: WrittenTest) -> Any:
    """An adopted test as its author left it."""
    if not written.marker:
        return written.item
    body = deepcopy(written.body)
    if written.marker.get("managed"):
        markers.put(body, "severity", None, in_config=True)
    markers.write(body, {}, in_config=True)
    return written.with_body(body)


def _set_arguments(body: Entry, arguments: Entry, syntax: Syntax) -> None:
    if arguments:
        body |= {"arguments": arguments} if syntax.nested_arguments else arguments


def merge_authored(entry: Entry, wanted: Sequence[tuple[str | None, Authored]], syntax: Syntax) -> None:
    """Mark, update, add and release the tests that stay in their author's words.

    `wanted` has each with its model's version. Call this before other merges, while their places still hold.
    """
    placed: dict[tuple[int, int], list[Authored]] = {}
    absent: dict[str, dict[str | None, Authored]] = {}
    for version, test in wanted:
        if test.place:
            placed.setdefault(test.place.id, []).append(test)
        else:
            wording = [test.name, test.column, test.arguments, test.settings, test.severity]
            # Only versions share a test. Each has a key of its own for it.
            absent.setdefault(canonical(wording) if version else test.key, {})[version] = test

    for holder, column in all_holders(entry):
        items = []
        for index, written in enumerate(tests_in(holder)):
            if tests := placed.get((id(holder), index)):
                items.append(_keep(written, tests, column is None, syntax))
            elif not written.is_authored:
                items.append(written.item)
            elif not written.marker.get("generated"):
                items.append(_release(written))
        store_tests(holder, items)
    for alike in absent.values():
        _write_back(entry, alike, syntax)


def _keep(written: WrittenTest, tests: Sequence[Authored], on_node: bool, syntax: Syntax) -> Any:
    """The test with its marker, and with whatever its contract now says otherwise."""
    test, body = tests[0], deepcopy(written.body)
    generated = bool(written.marker.get("generated"))
    arguments = ({"column_name": test.column} if on_node and test.column else {}) | dict(test.arguments)
    column, current = split_column(written, None if on_node else test.column)
    if identity("", column, current) != identity("", test.column, test.arguments):
        for key in ("arguments", *written.arguments):
            body.pop(key, None)
        _set_arguments(body, deepcopy(arguments), syntax)
    for key in dict.fromkeys((*test.settings, *LOOSENING)):
        value, was = deepcopy(test.settings.get(key)), written.settings.get(key)
        is_default = key == "enabled" and was is True
        if key != "severity" and not is_default and canonical(value) != canonical(was):
            markers.put(body, key, value, in_config=key not in _BESIDE_CONFIG)

    severity = str(test.settings.get("severity"))
    if "{" not in severity:  # one that Jinja computes stays
        severity = test.severity if generated else test.promised_severity
    added = not generated and (written.marker.get("managed") or "severity" not in written.settings)
    if "severity" not in written.settings or written.severity != severity.lower():
        markers.put(body, "severity", severity, in_config=True)
    marker = test.marker | {
        "contract_versions": [version for each in tests for version in each.versions],
        "generated": generated,
        "checks": list(dict.fromkeys(marker_key(c.promise) for each in tests for c in each.checks)),
    }
    markers.write(body, marker | ({"managed": ["severity"]} if added else {}), in_config=True)
    return body | {"test_name": test.name} if "test_name" in body else {test.name: body}


def _write_back(entry: Entry, alike: dict[str | None, Authored], syntax: Syntax) -> None:
    every = {str(version["v"]): version for version in versions(entry)}
    inheriting = {name for name, version in every.items() if not has_tests(version)}
    test = next(iter(alike.values()))
    # A list in a version would hide the model's, so the model's has to take it.
    if not _is_on_column(test) and tests_in(entry) and inheriting & alike.keys():
        if not inheriting <= alike.keys():
            message = f"The versions of {entry['name']} share their tests, but only some ask for {test.name}."
            raise TrothError(message, "Give each version its own `data_tests`.")
        _add(entry, entry, [alike.pop(name) for name in every if name in inheriting], syntax)
    for name, own in alike.items():
        _add(entry, every.get(name or "", entry), [own], syntax)


def _is_on_column(test: Authored) -> bool:
    return test.checks[0].promise.column is not None


def _add(entry: Entry, owner: Entry, tests: list[Authored], syntax: Syntax) -> None:
    test, holder = tests[0], owner
    others = (
        identity(written.name, *split_column(written, place.column))
        for place, written in find_tests([owner] if owner is entry else [owner, entry])
    )
    if "name" not in test.settings and identity(test.name, test.column, test.arguments) in others:
        name = own_name(test.name, test.key)
        tests = [replace(test, settings={"name": name, **test.settings}), *tests[1:]]
    if _is_on_column(test) and not (holder := column_finder(owner)(test.column or "") or {}):
        inherited = column_finder(entry)(test.column or "") or {}
        holder = {"name": test.column} | {
            k: inherited[k] for k in ("description", "data_type", "quote") if k in inherited
        }
        if not inherited and needs_quotes(test.column or ""):
            holder["quote"] = True
        owner["columns"] = [*(owner.get("columns") or []), holder]
    blank = WrittenTest({test.name: {"config": {"meta": {markers.KEY: {"generated": True}}}}})
    item = _keep(blank, tests, holder is owner, syntax)
    body = item[test.name]
    body["config"] = body.pop("config")  # last, so that the marker does not hide the arguments
    store_tests(holder, [*(written.item for written in tests_in(holder)), item])
