"""The columns that the form offers where a contract names one."""

import re
from contextlib import suppress

from troth.base.errors import TrothError
from troth.drafting.builder import pointer
from troth.drafting.relations import relative_path
from troth.editor.desk import Desk
from troth.editor.document import Document

_POINTER = re.compile(r"(?:.*#)?/?schema/([^/]+)/properties/([^/]+)")


def references(desk: Desk, document: Document, with_others: bool) -> list[str]:
    """The other tables' keys if they are wanted, or all columns of one with no key. Then its own."""
    found: list[str] = []
    with suppress(TrothError):
        library = desk.workspace().library
        others = [each for each in desk.contracts() if each != document.path] if with_others else []
        for contract in library.readable(others):
            file = relative_path(contract.path, document.path)
            for table in contract.tables:
                keys = [each for each in table.columns if each.is_primary_key or each.is_unique]
                found += (
                    pointer(file, table.id or table.name, each.id or each.name)
                    for each in keys or table.columns
                )
        tables = library.load(document.path).tables
        found += (f"{table.name}.{column.name}" for table in tables for column in table.columns)
    return found


def in_words(reference: str) -> str:
    """`customers.id in customers.odcs.yaml`, for a reference by ids."""
    if not (found := _POINTER.fullmatch(reference)):
        return reference
    file, _, _ = reference.rpartition("#")
    return f"{found[1]}.{found[2]}{f' in {file}' if file else ''}"
