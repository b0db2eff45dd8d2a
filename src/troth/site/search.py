"""What the index finds a contract by: the words of a search, and the values of the filters."""

from collections.abc import Iterable, Iterator, Mapping

from troth.base.text import one_line
from troth.contract.model import Column, Contract, Table
from troth.report.contracts import written
from troth.site.model import Entry


def words(entry: Entry) -> str:
    """What a search may match, each word once. A search matches any part of a word."""
    texts = [entry.id, entry.title, entry.domain, *map(str, entry.owners)]
    if entry.contract:
        texts += filter(None, _texts(entry.contract))
    return " ".join(dict.fromkeys(" ".join(texts).split()))


def filters(entry: Entry) -> dict[str, list[str]]:
    """A contract's values for each filter."""
    values = {
        "result": [entry.result],
        "coverage": ["nowhere" if entry.unenforced else "all" if entry.enforced else ""],
        "status": [entry.status],
        "owner": [owner.name for owner in entry.owners] or ["No owner"],
        "domain": [entry.domain],
    }
    return {name: [one_line(each) for each in some if each] for name, some in values.items()}


def choices(contracts: Iterable[Mapping[str, list[str]]]) -> dict[str, list[str]]:
    """The values that each filter offers, given those of each contract."""
    offered: dict[str, set[str]] = {}
    for contract in contracts:
        for name, values in contract.items():
            offered.setdefault(name, set()).update(values)
    return {
        name: sorted(values, key=lambda value: (value.casefold(), value)) for name, values in offered.items()
    }


def _texts(contract: Contract) -> Iterator[str | None]:
    description = written(contract.node.get("description"))
    parts = description.values() if isinstance(description, dict) else [description]
    yield from (part for part in parts if isinstance(part, str))
    yield from (contract.data_product, *contract.tags)
    schemas = dict.fromkeys(filter(None, (server.written_schema for server in contract.servers)))
    for table in contract.tables:
        names = [f"{schema}.{table.label}" for schema in schemas] or [table.label]
        if (logical := table.node.text("name")) not in (None, table.label):
            names.append(str(logical))
        yield from (*names, *_descriptions(table))
        for column in table.walk():
            spellings = dict.fromkeys(filter(None, (column.label, column.node.text("name"))))
            yield from (f"{name}.{spelling}" for name in names for spelling in spellings)
            yield from _descriptions(column)


def _descriptions(element: Table | Column) -> tuple[str | None, ...]:
    return element.node.text("businessName"), element.description, *element.tags
