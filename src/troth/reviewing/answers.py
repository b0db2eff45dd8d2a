"""What an answer says: yes, no, or a value. Anything else is for a person to read, and nothing is guessed."""

import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from troth.base import yamledit
from troth.base.errors import TrothError
from troth.base.scalars import NUMBER, plain_value
from troth.base.text import from_markdown
from troth.checks.periods import PERIODS
from troth.contract.model import Logical
from troth.drafting.builder import Data, enum_data, key_data, snippet
from troth.drafting.merging import Merger
from troth.drafting.questions import A_COLUMN, A_VALUE, Question

_YES, _NO = ("yes", "y", "true"), ("no", "n", "false")
_SOME = re.compile(
    r"(?:yes\W+)?(?:(?P<only>only|just)|except|all but|all except|but not)\s+(?P<names>.+)", re.I
)
_QUOTED = re.compile(r"""["“`'](.+)["”`']""")
_GRAIN = re.compile(
    r"(?!.*\b(?:ask|question|maybe|unsure|sure)\b)(?:one|each|every|an?)\s[^?]+", re.IGNORECASE
)
_LATENCY = re.compile(r"(?:(?P<column>\S+?),?\s+)??(?P<value>\d+)\s*(?P<unit>[a-zA-Z]+)|(?P<alone>\S+)")
_LENGTHS = re.compile(r"(\d+)(?:\s*(?:-|–|to|\.\.)\s*(\d+))?")
_DATE_PATTERN = re.compile(r"(?=.*y)(?=.*M)(?=.*d)[yMdHhmsSaXxZ'T\W]+")
_DOUBTS = ("Is it really ", "Is it still ")
"""A no to these would take a promise away, which only a person does."""
_HEDGES = {*_YES, *_NO, "maybe", "perhaps", "probably", "unsure", "later", "ask", "todo", "tbd", "etc", ""}

IsColumn = Callable[[str], bool]


def decided(question: Question, answer: str, contract: Merger) -> Question | None:
    """The question with what is to go into the contract, or None for a no.

    Raises `TrothError` with the reason if the answer is for a person.
    """

    def is_column(name: str) -> bool:
        return contract.column(contract.table_of(question), name) is not None

    text = " ".join(from_markdown(answer).split())
    if _word(text) in _NO and (question.proposal or not question.question.startswith(_DOUBTS)):
        return None
    if question.settle_yaml and not question.proposal:
        raise TrothError("The question's YAML cannot be read.")
    if not question.proposal:
        raise TrothError("The question proposes no change that troth could make.")
    if not is_yes(text):
        if (is_meant := _is_among(question, text, is_column)) is None:
            return replace(question, settle_yaml=snippet(_stated(question, text, is_column)))
        if not is_meant:
            return None
    if question.has_blank:
        raise TrothError("It needs a value, and not a yes.", example_of(question))
    return question


def is_yes(answer: str) -> bool:
    return _word(answer) in _YES


def _word(answer: str) -> str:
    return answer.strip().strip("*_`.! ").lower()


def example_of(question: Question) -> str | None:
    """How a value is stated for this question, if one can be."""
    match question.proposal:
        case {"dataGranularityDescription": _}:
            example = 'One row for each order line. Any other words go in "quotes".'
        case {"slaProperties": _}:
            example = "loaded_at 6 h" if question.has_blank else "6 h"
        case {"quality": [{"implementation": _}]} | {"properties": [{"quality": [{"implementation": _}]}]}:
            example = "week 30%"
        case {"properties": [{"primaryKey": _}, *_]}:
            example = "order_id, line"
        case {"properties": [{"enum": _}]}:
            example = "[open, closed]"
        case {"properties": [{"logicalTypeOptions": {"format": _}}]}:
            example = "d/M/yyyy, with only the month in capitals"
        case {"properties": [{"logicalTypeOptions": {"minLength": _, "maxLength": _}}]}:
            example = "2 to 5"
        case {"properties": [{"logicalTypeOptions": {"minimum": _}}]}:
            example = "1"
        case {"properties": [{"name": _, "logicalType": _, **others}]} if not others:
            example = "integer"
        case _:
            return None
    return f"Such as: {example}"


def _is_among(question: Question, text: str, is_column: IsColumn) -> bool | None:
    """For `only a, b` and `all but a, b`, whether the question's column is meant."""
    some = _SOME.fullmatch(text.rstrip("."))
    if not (some and question.column):
        return None
    names = _listed(some["names"])
    if unknown := [name for name in names if not is_column(name)]:
        raise TrothError(f"The table has no column `{unknown[0]}`.")
    return (question.column.casefold() in map(str.casefold, names)) == bool(some["only"])


def _listed(text: str) -> list[str]:
    return [each.strip("`\"' ") for each in re.split(r",\s*(?:and\s)?|\sand\s", text.strip("()"))]


def _stated(question: Question, text: str, is_column: IsColumn) -> Data:
    """The proposal with the value that the answer states in place of its own."""
    quoted, proposal = _QUOTED.fullmatch(text), deepcopy(question.proposal)
    bare = quoted[1] if quoted else text
    match proposal:
        case {"dataGranularityDescription": _} if quoted or _GRAIN.fullmatch(text):
            proposal["dataGranularityDescription"] = bare
        case {"slaProperties": [dict(level)]} if stated := _latency(level, bare, is_column):
            proposal["slaProperties"] = [stated]
        case {"quality": [{"implementation": {"volume": _} as rule}]} | {
            "properties": [{"quality": [{"implementation": {"volume": _} as rule}]}]
        } if volume := _volume(bare):
            rule.update(volume)
        case {"properties": [{"primaryKey": _}, *_]} if all(map(is_column, key := _listed(text))):
            proposal["properties"] = [{"name": name, **key_data(name, key)} for name in key]
        case {"properties": [dict(column)]} if keys := _of_column(column, text, bare):
            proposal["properties"] = [column | keys]
        case _:
            raise TrothError("It is not yes, no or a value.", example_of(question))
    return proposal


def _latency(level: Data, text: str, is_column: IsColumn) -> Data | None:
    if not (found := _LATENCY.fullmatch(text)):
        return None
    table, _, proposed = str(level.get("element")).rpartition(".")
    column = found["column"] or found["alone"]
    if not is_column(column) if column else proposed == A_COLUMN:
        return None
    age = {"value": int(found["value"]), "unit": found["unit"]} if found["value"] else {}
    return level | age | ({"element": f"{table}.{column}"} if column else {})


def _volume(text: str) -> Data | None:
    stated = {
        "volume" if word in PERIODS else "within": word for word in re.findall(r"[^\s,]+", text.lower())
    }
    is_whole = len(stated) == len(text.replace(",", " ").split())
    return stated if is_whole and re.fullmatch(r"\d+%", stated.get("within", "0%")) else None


def _of_column(column: Data, text: str, bare: str) -> Data | None:
    options = column.get("logicalTypeOptions") or {}
    if "enum" in column:
        values = _values(text, [each["value"] for each in column["enum"]])
        return {"enum": enum_data(values)} if values else None
    if "format" in options and _DATE_PATTERN.fullmatch(bare):
        return {"logicalTypeOptions": {"format": bare}}
    if "maxLength" in options and (lengths := _LENGTHS.fullmatch(bare)):
        return {
            "logicalTypeOptions": {"minLength": int(lengths[1]), "maxLength": int(lengths[2] or lengths[1])}
        }
    if "minimum" in options and NUMBER.fullmatch(bare):
        return {"logicalTypeOptions": {"minimum": plain_value(bare)}}
    if column.keys() == {"name", "logicalType"} and bare.lower() in set(Logical):
        return {"logicalType": bare.lower()}
    return None


def _values(text: str, seen: list[Any]) -> list[Any]:
    """A list in brackets. Without them it must not read like a remark, such as `Not sure, ask Ann`."""
    if text.startswith("[") and text.endswith("]"):
        values = yamledit.load_contract(text, Path("The list"))
        return [] if any(isinstance(each, list | dict) for each in values) else values
    values = [each.strip("`\"' ") for each in text.split(",")]
    new = [each for each in values if each not in seen]
    is_plain = all(each and " " not in each and each.lower().strip(".?!") not in _HEDGES for each in new)
    is_related = len(new) < len(values) or (seen == [A_VALUE] and len(values) > 1)
    return list(dict.fromkeys(values)) if is_plain and is_related else []
