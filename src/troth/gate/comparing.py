"""The stage `compare`: each table whose code may give other rows, against what the base's code gives."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from troth.base.errors import TrothError, Unreachable
from troth.base.graph import reachable
from troth.base.text import first_few, plural
from troth.comparing import report
from troth.comparing.model import Comparison
from troth.comparing.table import Scheme
from troth.contract.model import Table
from troth.dbt.manifest import Resource
from troth.diff import pairing
from troth.diff.changes import Pair
from troth.diff.model import Delta
from troth.gate.former_build import FormerBuild
from troth.gate.suspects import Suspects

REVIEW = "model-sql-changed"
_ELSEWHERE = "It may have effects that this comparison cannot show, as on another target or in a later run."


@dataclass(frozen=True)
class Subject:
    """A table that dbt builds, and that has a contract now and at the base."""

    pair: Pair
    was: Table
    now: Table

    @property
    def scheme(self) -> Scheme:
        return Scheme.of(self.pair.new.contract, self.now, self.was)

    def has(self, *rules: str) -> list[Delta]:
        return [
            each
            for each in self.pair.deltas
            if each.rule in rules and each.table in (self.was.label, self.now.label)
        ]

    def delta(self, rule: str, message: str, columns: tuple[str, ...] = ()) -> Delta:
        return Delta(rule, message, self.now.node.span, self.was.label, columns=columns)


@dataclass
class CompareStage:
    """Compares tables, parents first, and adds what it finds to the deltas of their contracts."""

    pairs: list[Pair]
    suspects: Suspects
    former: FormerBuild
    _subjects: dict[str, list[Subject]] = field(default_factory=dict)

    def run(self) -> list[Comparison]:
        """Raises `Unreachable` if the database is."""
        self._find_subjects()
        unproved, found = self.former.unproved, []
        for id in dict.fromkeys([*self.suspects.affected, *self._subjects]):
            if id not in self.suspects.edited and unproved.isdisjoint(self.suspects.read_by(id)):
                unproved.discard(id)
            is_suspect = id in unproved
            found += [
                self._compare(id, each)
                for each in self._subjects.get(id, ())
                if is_suspect or each.has(REVIEW)
            ]
        return found

    def _find_subjects(self) -> None:
        finder = self.former.target.finder
        for pair in self.pairs:
            for was, now in pairing.tables(pair.old.contract, pair.new.contract).pairs:
                with suppress(TrothError):  # the test stage reports it
                    node = finder.node(now, pair.new.contract)
                    if node and node.is_buildable:
                        self._subjects.setdefault(node.id, []).append(Subject(pair, was, now))

    def _compare(self, id: str, subject: Subject) -> Comparison:
        node, build = self.former.target.manifest.nodes[id], self.former.target.build
        try:
            if not (build and build.status(id) == "success"):
                raise TrothError("This run did not build it.")
            before = self.former.node(subject.was, subject.pair.old.contract)
            subject.pair.deltas += _moved(subject, before, node)
            found = self.former.compare(before, node, subject.scheme)
        except Unreachable:
            raise
        except TrothError as error:
            found = replace(subject.scheme.blank, error=str(error))
        self._record(id, subject, found)
        return found

    def _record(self, id: str, subject: Subject, found: Comparison) -> None:
        """Put what the data shows in the place of the review, or say why that stays."""
        reviews, deltas = subject.has(REVIEW), subject.pair.deltas
        deltas[:] = [each for each in deltas if each not in reviews]
        if found.is_rewritten:
            first, *others = _breaks(subject, found)
            deltas += [replace(first, message=" ".join(each.message for each in (first, *reviews))), *others]
        if not (doubt := self._doubt(id, found)):
            deltas += [] if found.is_rewritten else [_kept(subject, found)]
            return
        if not (reviews or found.is_rewritten):
            message = f"{subject.now.label} is built from a table that may have other rows."
            reviews = [subject.delta(REVIEW, message)]
        deltas += (replace(each, message=f"{each.message} {doubt}") for each in reviews)

    def _doubt(self, id: str, found: Comparison) -> str | None:
        """Why the comparison does not settle a review."""
        if not found.rows:
            return f"Its data could not be compared: {found.error}"
        if found.error:
            return f"Its data could be compared only in part: {found.error}"
        if found.copies:
            return report.copied(found)
        if not found.rows.old:
            return "The base's code gives no rows here, so nothing could be compared."
        if found.gone_columns:
            return f"Its data was compared without {first_few(found.gone_columns)}, which it no longer has."

        def uncontracted(child: str) -> list[str]:
            return [each for each in self.suspects.parents(child) if each not in self._subjects]

        return None if all(map(self.suspects.is_provable, reachable([id], uncontracted))) else _ELSEWHERE


def _moved(subject: Subject, before: Resource, after: Resource) -> Iterator[Delta]:
    """A move that only dbt could work out, as by a macro that names schemas."""
    was, now = (".".join(filter(None, node.place)) for node in (before, after))
    if was.casefold() != now.casefold() and not subject.has("table-moved", "table-renamed"):
        yield subject.delta("table-moved", f"dbt has moved {subject.now.label} from {was} to {now}.")


def _breaks(subject: Subject, found: Comparison) -> Iterator[Delta]:
    """A delta for each column that changed by a factor, and one for all else."""
    rows, label = found.rows, subject.now.label
    assert rows
    for column in (each for each in found.columns if each.factor):
        old, new = map(report.number, found.sums.get(column.name, (None, None)))
        sums = f" Its sum was {old}, and is now {new}." if old and new else ""
        message = (
            f"Every value of {label}.{column.name} changed by a factor of {report.factor(column)}.{sums}"
        )
        yield replace(subject.delta("values-rescaled", message, (column.name,)), column=column.name)
    others = [each for each in found.columns if not each.factor]
    names = tuple(each.name for each in others)
    # Without a key, a row that changed is one removed and one added.
    gone = rows.removed if found.key else max(0, rows.old - rows.new)
    fates = [f"{gone:,} went"] if gone else []
    if others and len(others) < len(found.columns):
        least = "at least " if len(others) > 1 else ""
        fates.insert(0, f"{least}{max(each.changed for each in others):,} changed in {first_few(names)}")
    elif others or not (gone or found.columns):
        within = f" in {first_few(names)}" if names else ""
        fates.insert(0, f"{rows.changed + rows.removed - gone:,} changed{within}")
    if fates:
        message = f"Of the {plural(rows.old, 'row')} of {label}, {' and '.join(fates)}."
        yield subject.delta("history-rewritten", message, () if gone else names)


def _kept(subject: Subject, found: Comparison) -> Delta:
    rows, label = found.rows, subject.now.label
    assert rows
    but = f", but for {first_few(found.left_out)}" if found.left_out else ""
    if rows.added:
        message = (
            f"{label} has {plural(rows.added, 'new row')}, and its other {rows.old:,} are as they were{but}."
        )
        return subject.delta("rows-added", message)
    return subject.delta(
        "data-unchanged", f"{label} has the same {plural(rows.old, 'row')} as with the base's code{but}."
    )
