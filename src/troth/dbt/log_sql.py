"""The SQL that a run in dbt 1's log sent for each model, in a form that is the same for every target."""

import re
from collections.abc import Collection

from troth.dbt.log_times import CLOCK

_SENT = re.compile(r"\]: On ((?:model|snapshot)\.\S+): (.*)", re.DOTALL)
_INCIDENTAL = re.compile(r"""/\* \{"app": "dbt".*?\} \*/|(?<=__dbt_tmp)\w+|["`]|\x1b\[0m""")
"""dbt's comment, the suffix of a temporary table, quotes and colours."""
_HOUSEKEEPING = re.compile(
    r"(select|describe|show|begin|commit|rollback|close)\b|(alter|drop)\b.*__dbt_", re.IGNORECASE
)
"""What differs between a first build and a later one, and does not make the table."""
_QUALIFIED = re.compile(r"(?<![\w.-])(?:([\w-]+)\.)?([\w-]+)\.(?=\w+(?![\w.]))")


def statements(run: str, schemas: Collection[str]) -> dict[str, list[str]]:
    """By each node's id, without the names of the target's `schemas` and of the databases that hold them."""
    sent = [found for line in CLOCK.split(run) if (found := _SENT.search(line))]
    codes = [(found[1], _INCIDENTAL.sub("", found[2]).strip()) for found in sent]
    names = {found.groups() for _, code in codes for found in _QUALIFIED.finditer(code)}
    databases = (database for database, schema in names if database and schema.casefold() in schemas)
    own = {*schemas, *map(str.casefold, databases)}

    def unplaced(found: re.Match[str]) -> str:
        return "".join("?." if part.casefold() in own else f"{part}." for part in found.groups() if part)

    by_node: dict[str, list[str]] = {}
    for id, code in codes:
        if not _HOUSEKEEPING.match(code):
            by_node.setdefault(id, []).append(_QUALIFIED.sub(unplaced, code))
    return by_node
