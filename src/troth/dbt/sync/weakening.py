"""The settings that weaken the tests of contracts from afar, as in dbt_project.yml. Sync cannot undo them."""

from collections.abc import Iterable, Iterator

from troth.base.findings import Finding, Span
from troth.base.text import first_few
from troth.dbt.jinja import Code
from troth.dbt.layout import Layout
from troth.dbt.sync import inherited
from troth.dbt.sync.plan import singular_path
from troth.dbt.sync.render import RenderedTable, Rendering
from troth.dbt.sync.wanted import Authored, AuthoredFile, Generic, Singular, Test

RULE = "weakened-test"


def weakened(layout: Layout, renderings: Iterable[Rendering], is_plain: bool) -> Iterator[Finding]:
    """A finding for each such setting."""
    subjects: dict[str, list[str]] = {}
    for rendering in renderings:
        for table in rendering.tables:
            for test in table.tests:
                for key in weakening(layout, rendering, table, test, is_plain):
                    subjects.setdefault(key, []).append(test.checks[0].promise.subject or table.node.name)
    for key, names in subjects.items():
        listed = first_few(list(dict.fromkeys(names)), 3)
        message = f"The dbt project sets `{key}` on tests of {listed}, so they can pass on bad data."
        hint = "Look in dbt_project.yml, the test's macro or YAML, and .dbtignore, which switches a test off."
        yield Finding(RULE, "error", message, Span(layout.project.file.as_posix()), hint)


def weakening(
    layout: Layout, rendering: Rendering, table: RenderedTable, test: Test, is_plain: bool
) -> list[str]:
    """The keys of the settings that a test inherits, and that change what it checks."""
    own: Iterable[str] = ()
    match test:
        case Generic():
            settings = inherited.of_generic(layout, table.node, test.name, test.column)
        case Authored():
            own, name = (*test.settings, *test.implied), test.settings.get("name")
            settings = inherited.of_generic(layout, table.node, test.name, test.column, name)
        case AuthoredFile():
            own, settings = Code(test.sql).config, inherited.of_singular(layout, test.path)
        case Singular():
            own = ("fail_calc", "warn_if", "error_if") if test.graded else ()
            settings = inherited.of_singular(layout, singular_path(layout, rendering, table, test, is_plain))
        case _:
            return []
    return inherited.loosening({key: value for key, value in settings.items() if key not in own})
