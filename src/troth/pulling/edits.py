"""What has become of a relation's tests since the last sync: which are new, edited or deleted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from troth.base.textfile import read_existing
from troth.dbt.layout import Layout
from troth.dbt.lock import Key
from troth.dbt.sync import custom
from troth.dbt.sync.ownership import PlacedTest, kind_of, match, tests_of
from troth.dbt.sync.properties import find_tests, split_column
from troth.importing.dbt.project import GenericTest, ProjectTests, Relation, SingularTest

AnyTest = GenericTest | SingularTest


@dataclass(frozen=True)
class Edit:
    """A test that is not as the last sync left it."""

    test: AnyTest | None
    """The test as dbt runs it. None if it is deleted or disabled."""
    subject: str = ""
    key: Key = ()
    line: Mapping[str, Any] = field(default_factory=dict)
    """Its line in the lock. A new test has none."""
    placed: PlacedTest | None = None


def edits_of(relation: Relation, tests: ProjectTests, layout: Layout) -> list[Edit]:
    id = relation.resource.id
    return [
        *_generic(relation, tests.generic.get(id, ()), layout),
        *_singular(id, tests.singular.get(id, ()), layout),
    ]


def _generic(relation: Relation, running: Sequence[GenericTest], layout: Layout) -> Iterator[Edit]:
    node, lock = replace(relation.node, version=None), layout.lock
    placed = tests_of(layout, node)
    known = {test.place: key for test, key in match(placed, lock.subjects)}
    own = {place.id for place, _ in find_tests(relation.entries)}  # and not those of another version
    by_place = {test.place.id: test for test in running if test.place}
    for each in (each for each in placed if each.place in own):
        subject, key, test = each.holder.subject, known.get(each.place), by_place.get(each.place)
        if test:  # dbt read it before any column was renamed
            column, arguments = split_column(each.written, each.holder.column)
            test = replace(test, column=column, arguments=arguments)
        if not key:
            yield from [Edit(test)] if test and not each.written.marker else []
        elif "for" in (line := lock.line(subject, *key)) and not each.is_as_in(key, line):
            yield Edit(test, subject, key, line, each)
    present = {(each.holder.subject, known.get(each.place)) for each in placed}
    for subject in dict.fromkeys((relation.resource.id, node.unique_id(layout.project.name))):
        for key, line in lock.subjects.get(subject, {}).items():
            if kind_of(key) and "for" in line and (subject, key) not in present:
                yield Edit(None, subject, key, line)


def _singular(id: str, running: Sequence[SingularTest], layout: Layout) -> Iterator[Edit]:
    lines = {key: line for key, line in layout.lock.subjects.get(id, {}).items() if key[:1] == ("file",)}
    for test in running:
        name = PurePosixPath(test.file).name
        line = lines.get(("file", name), {})
        if not line and layout.locked_files.get(name, {}).get("sql") != custom.digest(test.sql):
            yield Edit(test)
        elif "for" in line and line.get("sql") != custom.digest(test.sql):
            yield Edit(test, id, ("file", name), line)
    names = {PurePosixPath(test.file).name for test in running}
    for key, line in lines.items():
        if "for" in line and key[1] not in names:  # it may now be disabled, or about another model
            path = layout.singular_tests.get(key[1])
            if not path or line.get("sql") != custom.digest(read_existing(path) or ""):
                yield Edit(None, id, key, line)
