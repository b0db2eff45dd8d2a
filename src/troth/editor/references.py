"""The columns that the form offers where a contract names one."""

from contextlib import suppress

from troth.base.errors import TrothError
from troth.drafting.builder import pointer
from troth.drafting.relations import relative_path
from troth.editor.desk import Desk
from troth.editor.document import Document


def references(desk: Desk, document: Document, is_element: bool) -> list[str]:
    """The contract's own columns and, for a relationship, the keys of the others."""
    found: list[str] = []
    with suppress(TrothError):
        library = desk.workspace().library
        found += (
            f"{table.name}.{column.name}"
            for table in library.load(document.path).tables
            for column in table.columns
        )
        for path in () if is_element else (each for each in desk.contracts() if each != document.path):
            with suppress(TrothError):
                found += (
                    pointer(
                        relative_path(path, document.path), table.id or table.name, column.id or column.name
                    )
                    for table in library.load(path).tables
                    for column in table.columns
                    if column.is_primary_key or column.is_unique or column.id
                )
    return found
