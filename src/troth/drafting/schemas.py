"""Drafting a whole database: which of its relations get a contract, and in which files."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeVar

from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.contract.references import match_name
from troth.drafting.builder import file_name, stable_id
from troth.engines.catalog import Entry, Place

T = TypeVar("T")


def chosen_entries(
    entries: Collection[Entry], schemas: Sequence[str], tables: Sequence[str] = ()
) -> list[Entry]:
    if schemas:
        known = dict.fromkeys(entry.place.schema for entry in entries)
        wanted = {each for name in schemas for each in _matches("schema", name, [(s, s) for s in known])}
        entries = [entry for entry in entries if entry.place.schema in wanted]
    if tables:
        names = [(name, entry.place) for entry in entries for name in (entry.place.name, str(entry.place))]
        places = {each for name in tables for each in _matches("relation", name, names)}
        return [entry for entry in entries if entry.place in places]
    # A partition's rows are its parent's, and dlt's bookkeeping is no one's data.
    if chosen := [e for e in entries if not (e.is_partition or e.place.name.startswith("_dlt_"))]:
        return chosen
    raise TrothError("The database has no tables or views.")


def _matches(noun: str, name: str, known: Sequence[tuple[str, T]]) -> list[T]:
    if found := match_name(name, known):
        return found
    lack = "no relation in a schema" if noun == "schema" else "no relation"
    raise TrothError(f"The database has {lack} `{name}`.", did_you_mean(name, (each for each, _ in known)))


def contract_paths(places: Sequence[Place], folder: Path) -> dict[Place, Path]:
    """The file of each relation. Files differ by more than letter case, for macOS and Windows."""
    namesakes = Counter((schema.lower(), name.lower()) for schema, name in places)

    def name(place: Place) -> str:
        lower = (place.schema.lower(), place.name.lower())
        return file_name(place.name if place == lower or namesakes[lower] == 1 else f"{place} ")

    return {place: folder / stable_id(place.schema) / name(place) for place in places}
