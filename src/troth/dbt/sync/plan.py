"""Every change that would bring a dbt project in line with its contracts.

`sync` writes these changes, `--dry-run` shows them and `--check` fails on them, so the three cannot disagree.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from troth.base import yamledit
from troth.base.changes import Change
from troth.base.findings import Finding, Span
from troth.base.text import first_few
from troth.base.textfile import read_existing
from troth.checks.model import Gap
from troth.dbt.layout import Described, Entry, Layout, Node, Properties, versions
from troth.dbt.sync import custom, macros, markers, ownership, singular
from troth.dbt.sync.locking import Claim, Locker
from troth.dbt.sync.merge import Merger, WantedVersion, merge_versions
from troth.dbt.sync.merge_tests import merge_authored
from troth.dbt.sync.render import RenderedTable, Rendering
from troth.dbt.sync.replacing import HandEdits, Replaced, SeedTypes
from troth.dbt.sync.resolve import ENFORCED
from troth.dbt.sync.spelling import file_stem, literal, plain_stem, slug
from troth.dbt.sync.wanted import Authored, AuthoredFile, Singular, Wanted

_NEW_FILE_HEADER = "# Started by `troth dbt sync`. What it did not write here, it leaves alone.\n"
_RELEASED = "stands for no promise any more. It is yours again, and runs until you delete it."


@dataclass
class Planner:
    """Merges renderings into the layout's YAML in memory, and compares the result with the files."""

    layout: Layout
    merger: Merger
    whole_contracts: bool
    """Whether all the tables of each contract were rendered, and not just one."""
    is_gone: Callable[[str], bool]
    """Whether no contract has this id, or this folder's name, any more."""
    folders: Mapping[Path, str] = field(default_factory=dict)
    """For each contract that a later sync would not find by itself, its folder."""
    locker: Locker | None = None
    """What keeps the lock, if the project has one or is to have one."""
    replaced: list[Replaced] = field(default_factory=list)
    stale: set[str] = field(default_factory=set)
    """Contracts whose tests in the project are not those that they ask for."""
    notes: list[str] = field(default_factory=list)
    _before: dict[Node, tuple[HandEdits, list[object]]] = field(default_factory=dict)

    def open(self) -> None:
        """Note how the YAML stands, and give it the lock's markers. Contracts are rendered after this."""
        for node in self.layout.described:
            self._before[node] = HandEdits(self.layout, node), self._tests(node)
            if self.locker:
                self.locker.open(node)

    def plan(self, renderings: Sequence[Rendering]) -> list[Change]:
        """The changes. A contract with a mistake is left alone, lest a misspelt promise lose its test."""
        _refuse_conflicts(renderings)
        _refuse_versions_of_faulty(renderings)
        valid = [each for each in renderings if not each.has_mistakes]
        ids = {each.contract.id for each in valid}
        claims: dict[Node, list[Claim]] = {}
        for rendering in valid:
            for table in rendering.tables:
                claims.setdefault(replace(table.node, version=None), []).append((rendering, table))

        is_settled = partial(self._is_settled, ids)
        for node in dict.fromkeys([*self.layout.described, *claims]):
            described = self.layout.described.get(node)
            marked = described and markers.read(described.entry).get("contract_id")
            owner = str(marked or self.layout.contract_of(node) or "")
            if node in claims:
                self._merge(node, claims[node][0][0].contract.id, claims[node])
            elif owner and is_settled(owner):
                self._merge(node, owner, [])
            elif self.locker:
                self.locker.pass_over(node)
        files = list(custom.file_changes(self.layout, _authored_files(valid), is_settled, self._is_plain))
        ruled = {test.path for tests in _authored_files(valid).values() for test in tests}
        for owner, change in files:
            self._note_file(owner, change)
            if change.after and change.path not in ruled:
                self.notes.append(f"{change.path.as_posix()} {_RELEASED}")
        edited = (file for file in self.layout.files.values() if file.is_edited)
        return [
            *filter(None, map(self._as_change, edited)),
            *self._singular_tests(valid, ids),
            *self._macros(valid, ids),
            *(change for _, change in files if change.after != change.before),
            *(self.locker.finish(is_settled) if self.locker else ()),
        ]

    @property
    def _is_plain(self) -> bool:
        return self.merger.syntax.is_plain

    def _merge(self, node: Node, owner: str, claims: list[Claim]) -> None:
        """Bring one node in line with the tables that claim it. With none, it is released."""
        edits, before = self._before.get(node) or (None, [])
        adopted = self._adopted(node)
        if claims:
            types = SeedTypes(self.layout, node) if node.kind == "seed" and node in self.layout.code else None
            self._claim(node, claims)
            self.replaced += types.replaced() if types else ()
        else:
            self._release(node, self.layout.described[node])
        described = self.layout.described[node]
        for test in adopted - self._adopted(node):
            self.notes.append(f"{described.file.path.as_posix()}: {test} of the {node} {_RELEASED}")
        if self.locker:
            self.locker.close(node, claims)
        is_ours = node not in self._before or _is_started_by_sync(described.file)
        if self._is_plain and is_ours and described.entry.keys() == {"name"}:
            described.remove()
        if self._tests(node) != before:
            self.stale.add(owner)
        self.replaced += edits.replaced() if edits else ()

    def _tests(self, node: Node) -> list[object]:
        """What a node's managed tests check. In a plain file, any test may be one."""
        tests = ownership.tests_of(self.layout, node)
        return [(str(t.holder), t.written.meaning) for t in tests if self._is_plain or t.written.marker]

    def _adopted(self, node: Node) -> Counter[str]:
        return Counter(
            f"the test {test.written.name}" + (f" on {test.holder.column}" if test.holder.column else "")
            for test in ownership.tests_of(self.layout, node)
            if test.written.marker and not test.written.marker.get("generated")
        )

    def _note_file(self, owner: str, change: Change) -> None:
        """Note what becomes of a singular test that a rule spells out, or did."""
        if change.after != change.before:
            self.stale.add(owner)
        if change.before is None or change.after is None:
            return
        was = custom.digest(change.before)
        if was not in (
            custom.digest(change.after),
            self.layout.locked_files.get(change.path.name, {}).get("sql"),
        ):
            self.replaced.append(
                Replaced(change.path, "its SQL", json.dumps(custom.unmarked(change.before).strip()))
            )

    def _as_change(self, file: Properties) -> Change | None:
        is_empty = not any(value for key, value in file.data.items() if key != "version")
        if file.text is None:
            return None if is_empty else Change(file.path, None, _NEW_FILE_HEADER + yamledit.dump(file.data))
        if is_empty and _is_started_by_sync(file):
            return Change(file.path, file.text, None)
        name, data = file.path.as_posix(), file.data
        if self._is_plain:
            data = ownership.as_it_was_spelt(data, yamledit.load(file.text, name))
        text = yamledit.update(file.text, data, name)
        return Change(file.path, file.text, text) if text != file.text else None

    def _is_settled(self, ids: set[str], owner: str) -> bool:
        """Whether all that a contract asks for is known, so that the rest of what it owns can go."""
        return (owner in ids and self.whole_contracts) or self.is_gone(owner)

    def _claim(self, node: Node, claims: list[Claim]) -> None:
        code = next(filter(None, (table.code for _, table in claims)), None)
        beside = code.parent if code else self.layout.project.folders("model")[0]
        entry = self.layout.find_or_add(node, beside).entry
        contract, first = claims[0][0].contract, claims[0][1]
        owner = contract.team.name
        marker = {"contract_id": contract.id} | ({"owner": literal(owner)} if owner else {})
        if folder := self.folders.get(contract.path):
            marker["contract_folder"] = literal(folder)
        own = [(t.node.version, test) for _, t in claims for test in t.tests if isinstance(test, Authored)]
        merge_authored(entry, own, self.merger.syntax)
        if first.node.version:
            wanted = {table.node.version or "": self._version(each, table) for each, table in claims}
            merge_versions(self.merger, entry, wanted, marker)
        else:
            self.merger.node(entry, first.wanted, marker | _enforcement(first), node.kind == "source")
        for rendering, table in claims:
            if not table.code:
                where = rendering.contract.path.as_posix()
                self.notes.append(
                    f"{where}: the {table.node} is not written yet. Its tests will run once it is."
                )

    def _version(self, rendering: Rendering, table: RenderedTable) -> WantedVersion:
        name = table.node.name
        in_plain_file = table.code is not None and table.code.stem == name
        marker = {"contract_version": rendering.contract.version or "0"} | _enforcement(table)
        return WantedVersion(
            table.wanted, marker, name if in_plain_file else None, is_written=table.code is not None
        )

    def _release(self, node: Node, described: Described) -> None:
        entry, merger = described.entry, replace(self.merger, prune=False)
        merge_authored(entry, [], merger.syntax)
        for holder in (entry, *versions(entry)):
            merger.node(holder, Wanted(), {}, node.kind == "source")
        # Words may be someone's own, so they go only with a model that was never written.
        words = set() if node in self.layout.code else {"description", "config"}
        is_ours = _is_started_by_sync(described.file)
        if is_ours and entry.keys() <= {"name", *words} and markers.config(entry).keys() <= {"tags"}:
            described.remove()

    def _singular_tests(self, renderings: Sequence[Rendering], ids: set[str]) -> Iterator[Change]:
        wanted = {
            singular_path(self.layout, rendering, table, test, self._is_plain): (
                rendering.contract.id,
                singular.plain_text(test, rendering.contract)
                if self._is_plain
                else singular.file_text(test, rendering.contract, table.node.name),
            )
            for rendering in renderings
            for table in rendering.tables
            for test in table.tests
            if isinstance(test, Singular)
        }
        for path, (owner, text) in wanted.items():
            current = read_existing(path)
            if current is None or current.replace("\r\n", "\n") != text.replace("\r\n", "\n"):
                self.stale.add(owner)
                yield Change(path, current, text)

        owners = {slug(id): id for id in ids}
        nodes = [table.node for rendering in renderings for table in rendering.tables]
        tests = self.layout.project.folders("test")
        for top in (folder / name for folder in tests for name in markers.FOLDERS):
            for path in sorted(set(top.rglob("*.sql")) - wanted.keys()):
                text, folder = read_existing(path) or "", path.relative_to(top).parts[0]
                if not (
                    text.startswith(singular.HEADER)
                    or markers.KEY in text
                    or re.match(rf"{re.escape(folder)}__\d", path.name)
                ):
                    self.notes.append(f"{path.as_posix()} was not generated, and is left alone.")
                elif self.is_gone(folder) or (
                    folder in owners and (self.whole_contracts or any(_is_on(n, path, text) for n in nodes))
                ):
                    self.stale.add(owners.get(folder, folder))
                    yield Change(path, text, None)

    def _macros(self, renderings: Sequence[Rendering], ids: set[str]) -> Iterator[Change]:
        top, wanted = self.layout.project.folders("macro")[0] / macros.FOLDER, set()
        for rendering in renderings:
            for macro in filter(None, (table.macro for table in rendering.tables)):
                wanted.add(path := top / slug(rendering.contract.id) / f"{macro.name}.sql")
                if (current := read_existing(path)) is None:
                    call = f"{{{{ {macro.name}(ref('...'), 'valid') }}}}"
                    self.notes.append(
                        f"A model of the valid rows is {call}. For the others, write 'rejected'."
                    )
                if macro.left_out:
                    self.notes.append(f"{macro.name} rejects no row for {first_few(macro.left_out)}.")
                if current is None or current.replace("\r\n", "\n") != macro.text:
                    self.stale.add(rendering.contract.id)
                    yield Change(path, current, macro.text)
        settled = {slug(id) for id in ids if self.whole_contracts}
        for path in sorted(set(top.glob("*/*.sql")) - wanted):
            text, folder = read_existing(path) or "", path.parent.name
            if text.startswith(markers.MACRO_HEADER) and (folder in settled or self.is_gone(folder)):
                yield Change(path, text, None)


def _is_on(node: Node, path: Path, text: str) -> bool:
    """Whether a generated file tests this node: by its marker, or in the lock layout by its name."""
    return f'"model": "{node.name}"' in text or path.stem.startswith(plain_stem(node, ""))


def singular_path(
    layout: Layout, rendering: Rendering, table: RenderedTable, test: Singular, is_plain: bool
) -> Path:
    id, top = rendering.contract.id, layout.project.folders("test")[0] / markers.FOLDERS[is_plain]
    if is_plain:
        return top / slug(id) / f"{plain_stem(table.node, test.label)}.sql"
    version, label = table.node.version, table.table.label
    is_told = version in (None, test.versions[0].split(".")[0])  # by the contract's own version
    stem = file_stem(id, test.versions[0], label if is_told else f"{label}_v{version}", test.label)
    return top / slug(id) / f"{stem}.sql"


def _authored_files(renderings: Sequence[Rendering]) -> dict[str, list[AuthoredFile]]:
    found: dict[str, list[AuthoredFile]] = {}
    for rendering in renderings:
        tests = (test for table in rendering.tables for test in table.tests)
        found.setdefault(rendering.contract.id, []).extend(t for t in tests if isinstance(t, AuthoredFile))
    return found


def _enforcement(table: RenderedTable) -> Entry:
    return {"enforced": True} if ENFORCED in table.wanted.settings else {}


def _is_started_by_sync(file: Properties) -> bool:
    return (file.text or "").startswith(_NEW_FILE_HEADER.strip())


def _refuse_versions_of_faulty(renderings: Sequence[Rendering]) -> None:
    """Give a mistake to the other versions of a contract that has one, since they share their files."""
    faulty = {each.contract.id: each.contract.path.as_posix() for each in renderings if each.has_mistakes}
    for each in renderings:
        if not each.has_mistakes and (other := faulty.get(each.contract.id)):
            message = f"{other} has a mistake. It has the same id, so the two can only be synced together."
            hint, span = f"`troth dbt sync {other}` shows it.", each.contract.node.span_of("id")
            each.gaps.append(Gap.of(Finding("dbt-node", "error", message, span, hint)))


def _refuse_conflicts(renderings: Sequence[Rendering]) -> None:
    """Give a mistake to contracts that claim the same node, version of a model, or folder of tests."""
    claimants: dict[str, tuple[Rendering, object]] = {}
    for rendering in renderings:
        id, contract = rendering.contract.id, rendering.contract
        claims: list[tuple[str, object, Span]] = [
            (f"the folder {markers.KEY}/{slug(id).lower()}", id, contract.node.span_of("id"))
        ]
        for table in rendering.tables:
            claims.append((f"the {table.node}", table.table, table.table.node.span))
            if table.node.version:
                claims.append((f"the model {table.node.name}", id, table.table.node.span))
        for what, claimant, span in claims:
            rival, theirs = claimants.setdefault(what, (rendering, claimant))
            if theirs != claimant:
                message = f"This and {rival.contract.path.as_posix()} both claim {what}."
                hint = "For versions of one model, keep one `id`, and put v1 and v2 in the files' names."
                for each in {rendering.contract.path: rendering, rival.contract.path: rival}.values():
                    each.gaps.append(Gap.of(Finding("dbt-node", "error", message, span, hint)))
