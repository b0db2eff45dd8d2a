"""catalog.json: the columns that built relations really have."""

from troth.dbt_artifacts.folder import Folder, malformed, read_artifact

FILE = "catalog.json"

Catalog = dict[str, tuple[str, ...]]
"""Column names in the table's order, by dbt's unique id."""


def read_catalog(folder: Folder) -> Catalog:
    """Raises `TrothError` if it is missing or damaged."""
    file = folder.target / FILE
    hint = f"Run {folder.command('docs generate')}."
    document = read_artifact(file, hint)
    try:
        return {
            id: tuple(sorted(table["columns"], key=lambda name: table["columns"][name].get("index") or 0))
            for id, table in (document["nodes"] | (document.get("sources") or {})).items()
        }
    except (AttributeError, KeyError, TypeError):
        raise malformed(file, hint) from None
