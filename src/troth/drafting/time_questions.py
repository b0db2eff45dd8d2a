"""The questions about a table's freshness and volume. Here a name may suggest a column: a person decides."""

import re
from collections.abc import Mapping

from troth.checks import volume
from troth.checks.time_column import LOAD_ID
from troth.drafting.builder import column_yaml, snippet
from troth.drafting.questions import Question
from troth.sql.types import Kind, Type

_LIKELY = [
    re.compile(words, re.IGNORECASE)
    for words in ("load|sync|ingest|insert|import|extract", "creat|event|occur", "^(?!.*(updat|modif))", "")
]
_UNLIKELY = re.compile("birth|dob$|expir|due|deadline|valid_?to|until|delet", re.IGNORECASE)


def likely_time(columns: Mapping[str, Type]) -> str | None:
    """The column that most likely says when a row arrived."""
    moments = [
        name
        for name, type in columns.items()
        if (type.kind in (Kind.DATE, Kind.TIMESTAMP) or name.lower() == LOAD_ID)
        and not _UNLIKELY.search(name)
    ]
    return next((name for words in _LIKELY for name in moments if words.search(name)), None)


def freshness_question(about: str, element: str, evidence: str, days: int = 1) -> Question:
    level = {"property": "latency", "value": days, "unit": "d", "element": element}
    return Question(about, "Is its freshness promised?", evidence, snippet({"slaProperties": [level]}))


def volume_question(about: str, column: str | None, evidence: str, period: str = "day") -> Question:
    """The rule stands under `column`, or with none goes by the time column that the contract declares."""
    implementation = {"volume": period, "within": f"{volume.WITHIN}%"}
    rules = [{"type": "custom", "engine": volume.ENGINE, "implementation": implementation}]
    yaml = column_yaml(column, quality=rules) if column else snippet({"quality": rules})
    return Question(about, "Is its usual volume promised?", evidence, yaml)
