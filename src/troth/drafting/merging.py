"""Putting what a question proposes into a contract. It adds promises, and replaces nothing but a type."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from troth.base import yamledit
from troth.base.errors import TrothError
from troth.contract.references import match_name
from troth.contract.standard import has_legacy_rules
from troth.drafting.builder import KEY_ORDER, Data, put
from troth.drafting.questions import Question

_ADDED_TO = ("quality", "relationships", "slaProperties")
_TYPES = {"logicalType", "physicalType"}

Objection = Callable[[str], str | None]
"""A function that says what is wrong with a contract's text, if anything is."""
_Edit = tuple[Data, str, Any]
"""A part of the contract, a key, and the value that it is to have."""


@dataclass(frozen=True)
class Merged:
    text: str
    refused: dict[str, str]
    """Why a question's proposal is not in the text, by its key."""


def merge(text: str, path: Path, questions: Sequence[Question], objection: Objection) -> Merged:
    """The contract with each proposal that fits. All are tried at once, and only then half by half."""
    data, refused = yamledit.load_contract(text, path), {}
    contract = Merger(data)
    for question in questions:
        try:
            contract.add(question)
        except TrothError as error:
            refused[question.key] = error.message
    try:
        after = yamledit.update_contract(text, data, path)
        why = objection(after) if after != text else None
    except yamledit.UnsafeEdit as error:
        why = str(error)
    if not why:
        return Merged(after, refused)
    if len(questions) == 1:
        return Merged(text, {questions[0].key: why})
    first = merge(text, path, questions[: len(questions) // 2], objection)
    second = merge(first.text, path, questions[len(questions) // 2 :], objection)
    return Merged(second.text, first.refused | second.refused)


class Merger:
    """A contract's data, and what a proposal would change in it."""

    def __init__(self, data: object) -> None:
        self.data = data if isinstance(data, dict) else {}
        self._columns: dict[int, dict[str, list[tuple[str, Data]]]] = {}

    def add(self, question: Question) -> None:
        """Put a proposal in whole, or raise `TrothError` and change nothing."""
        for part, key, value in list(self._edits(question)):
            put(part, key, value, KEY_ORDER[: KEY_ORDER.index(key)] if key in KEY_ORDER else ())
            if key == "properties":
                self._columns.pop(id(part), None)

    def has(self, question: Question) -> bool:
        """Whether the contract already says what a question proposes."""
        try:
            return bool(question.proposal) and not list(self._edits(question))
        except TrothError:
            return False

    def would_change(self, question: Question) -> bool:
        """Whether a proposal is neither in the contract, nor at odds with what has been put there since."""
        try:
            return bool(list(self._edits(question)))
        except TrothError:
            return False

    def table_of(self, question: Question) -> Data:
        """The table that a question is about. Raises `TrothError` if the contract has none."""
        tables = entries(self.data, "schema")
        if len(tables) == 1:
            return tables[0]
        named = [(name, table) for table in tables for name in _names(table) if is_about(question, name)]
        if not named:
            raise TrothError("The contract no longer has its table.")
        return max(named, key=lambda each: len(each[0]))[1]

    def column(self, table: Data, name: str) -> Data | None:
        if id(table) not in self._columns:
            index = self._columns[id(table)] = {}
            for each in entries(table, "properties"):
                index.setdefault(str(each.get("name")).casefold(), []).append((str(each.get("name")), each))
        return next(iter(match_name(name, self._columns[id(table)].get(name.casefold(), ()))), None)

    def _edits(self, question: Question) -> Iterator[_Edit]:
        table, proposal = self.table_of(question), deepcopy(question.proposal)
        for key, value in proposal.items():
            if key == "properties":
                yield from self._column_edits(entries(proposal, key), table)
            else:
                yield from _additions(self.data if key == "slaProperties" else table, {key: value})

    def _column_edits(self, proposed: list[Data], table: Data) -> Iterator[_Edit]:
        key, new = _primary_key(proposed), []
        declared = key and _primary_key(entries(table, "properties"))
        if declared and declared != key:  # joined into one, two keys would promise less than either
            raise TrothError(f"The table has another primary key: {', '.join(sorted(declared))}.")
        for each in proposed:
            keys = {key: value for key, value in each.items() if key != "name"}
            column, is_of_type = self.column(table, str(each.get("name"))), keys.keys() <= _TYPES
            if column is None and is_of_type:
                new.append(each)
            elif column is None:
                raise TrothError(f"The contract has no column `{each.get('name')}`.")
            elif is_of_type:  # the question is whether this type is the right one
                yield from ((column, key, value) for key, value in keys.items() if column.get(key) != value)
            elif "enum" in keys and str(column.get("classification") or "public").lower() != "public":
                raise TrothError("The column is classified, so troth writes none of its values.")
            else:
                yield from _additions(column, self._in_its_version(keys))
        if new:
            yield table, "properties", [*entries(table, "properties"), *new]

    def _in_its_version(self, keys: Data) -> Data:
        """Before ODCS 3.2, a list of values is a rule."""
        version, values = (
            str(self.data.get("apiVersion")),
            [each.get("value") for each in entries(keys, "enum")],
        )
        if not values or not version.startswith(("v3.0", "v3.1")):
            return keys
        rule: Data = {"metric": "invalidValues", "arguments": {"validValues": values}, "mustBe": 0}
        if has_legacy_rules(version):
            rule = {"rule": "validValues", "validValues": values}
        return {key: value for key, value in keys.items() if key != "enum"} | {"quality": [rule]}


def is_about(question: Question, table: str) -> bool:
    """Whether its subject is the table of this name, or some columns of it."""
    subject, table = question.subject.casefold(), table.casefold()
    return subject == table or subject.startswith((f"{table}.", f"{table} ("))


def entries(parent: object, key: str) -> list[Data]:
    """Whatever mappings are listed under a key."""
    listed = parent.get(key) if isinstance(parent, dict) else None
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _names(table: Data) -> set[str]:
    physical = str(table.get("physicalName") or "")
    return {str(table.get("name") or ""), physical, physical.rpartition(".")[2]} - {""}


def _primary_key(columns: Sequence[Data]) -> set[str]:
    return {str(each.get("name")) for each in columns if str(each.get("primaryKey")).lower() == "true"}


def _topic(entry: object) -> object:
    """What a rule or a service level is about, whatever its limits."""
    match entry:
        case {"property": name, "element": str(element)}:
            return name, element.rpartition(".")[0]
        case {"implementation": {"volume": _}}:
            return "volume"
        case {"arguments": {"validValues": _}} | {"validValues": _}:
            return "values"
    return entry


def _additions(part: Data, keys: Data) -> Iterator[_Edit]:
    for key, value in keys.items():
        present = part.get(key)
        if key in _ADDED_TO and isinstance(value, list) and isinstance(present, list):
            new = [each for each in value if each not in present]
            if any(_topic(each) in map(_topic, present) for each in new):
                raise TrothError(f"The contract already has such an entry under `{key}`, with other values.")
            if new:
                yield part, key, [*present, *new]
        elif isinstance(value, dict) and isinstance(present, dict):
            yield from _additions(present, value)
        elif present is None or (present is False and value is True):
            yield part, key, value
        elif present != value:
            raise TrothError(f"The contract already gives it another `{key}`.")
