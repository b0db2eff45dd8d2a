"""The site's files, by their names within its folder."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256

from markupsafe import Markup

from troth.contract.model import Contract
from troth.history import report as history
from troth.report import contracts
from troth.report.html import asset, fill, sentence
from troth.report.terminal import VERDICTS
from troth.site import charts, layout, search
from troth.site.lineage import Box
from troth.site.model import Coverage, Entry
from troth.site.notices import notices
from troth.site.paths import Paths

_PACKAGE = "troth.site"
_RESULTS = {
    "failed": VERDICTS["failed"][0],
    "mistake": "Has a mistake",
    "error": VERDICTS["error"][0],
    "outdated": "Changed since its run",
    "warning": VERDICTS["warning"][0],
    "untested": "No recorded run",
    "passed": VERDICTS["passed"][0],
}
"""The words for each result, in the order in which they deserve attention."""
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
"""The names that Windows keeps for devices."""


class Site:
    """The pages of some contracts. `notes` say why a tool could not be asked what it enforces."""

    def __init__(self, entries: Sequence[Entry], notes: Sequence[str], paths: Paths) -> None:
        self._entries = {entry.path: entry for entry in entries}
        self._names, self._notes, self._paths = _page_names(entries), notes, paths

    def files(self) -> Iterator[tuple[str, str]]:
        """Each file's name and text. The index comes last, so that it never links to a missing page."""
        for ending in ("css", "js"):
            yield f"assets/troth.{ending}", f"{asset(f'troth.{ending}')}\n{asset(f'site.{ending}', _PACKAGE)}"
        for path, entry in self._entries.items():
            yield f"contracts/{self._names[path]}", self._contract(entry)
        yield "index.html", self._index()

    def _index(self) -> str:
        entries = sorted(self._entries.values(), key=lambda entry: (entry.title.casefold(), entry.file))
        filters = {entry.path: search.filters(entry) for entry in entries}
        return self._fill(
            "index.html",
            None,
            root="",
            entries=entries,
            tally=Counter(entry.result for entry in entries),
            filters=filters,
            choices=search.choices(filters.values()),
            words=search.words,
        )

    def _contract(self, entry: Entry) -> str:
        contract = entry.contract
        return self._fill(
            "contract.html",
            contract,
            root="../",
            entry=entry,
            notices=notices(entry),
            description=contracts.written(contract.node.get("description") if contract else None),
            tables=contracts.tables(contract) if contract else [],
            sections=contracts.sections(contract) if contract else {},
            groups=_by_subject(entry.coverage),
            picture=layout.draw(entry.lineage) if entry.lineage.arrows else None,
            entry_of=self._entry_of,
            plot=charts.plot,
            duration=history.format_duration,
            percent=history.percent,
            tally=history.tally,
        )

    def _fill(self, template: str, contract: Contract | None, **values: object) -> str:
        written = "\n".join(contract.texts.values()) if contract else ""

        def say(message: str | None) -> Markup:
            """One of troth's messages, or of an engine's, fit to be published."""
            return sentence(self._paths.shortened(message or "", written))

        shared = {"names": self._names, "results": _RESULTS, "notes": self._notes, "say": say}
        return fill(template, _PACKAGE, **shared, **values)

    def _entry_of(self, box: Box) -> Entry | None:
        """The contract that a box leads to. Of several, it is the worst, so that a pass hides no failure."""
        entries = (self._entries[path] for path in box.contracts)
        return min(entries, key=lambda entry: list(_RESULTS).index(entry.result), default=None)


def _page_names(entries: Sequence[Entry]) -> dict[str, str]:
    """Each page's name, by the contract's path. An id that is shared or not portable gets a digest."""
    uses = Counter(entry.id for entry in entries)

    def stem(entry: Entry) -> str:
        slug = "-".join(re.findall(r"[a-z0-9_]+", entry.id.lower()))[:80].rstrip("-")
        if slug and slug == entry.id and uses[entry.id] == 1 and not _DEVICE.fullmatch(slug):
            return slug
        identity = (entry.id, os.path.relpath(entry.path) if uses[entry.id] > 1 else "")
        return f"{slug or 'contract'}--{sha256(ascii(identity).encode()).hexdigest()[:10]}"

    return {entry.path: f"{stem(entry)}.html" for entry in entries}


def _by_subject(coverage: Sequence[Coverage]) -> dict[str, list[Coverage]]:
    groups: dict[str, list[Coverage]] = {}
    for covered in sorted(coverage, key=lambda covered: (not covered.promise.table, covered.promise.span)):
        groups.setdefault(covered.promise.subject, []).append(covered)
    return groups
