"""`custom` rules with `engine: dbt`, whose `implementation` is a test as dbt spells it.

The file of such a singular test is its author's, but for a last line that sync may add.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from troth.base import yamledit
from troth.base.changes import Change
from troth.base.errors import Mistake, TrothError
from troth.base.textfile import read_existing
from troth.checks.rules import only_warns
from troth.contract.model import Table
from troth.contract.nodes import Map, plain
from troth.dbt.jinja import Code
from troth.dbt.layout import Entry, Layout
from troth.dbt.sync import inherited, markers, spelling
from troth.dbt.sync.properties import WrittenTest
from troth.dbt.sync.wanted import AuthoredFile

_TEST_NAME = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)?")
_FILE = re.compile(r"(\w[\w .-]*/)*\w[\w .-]*\.sql")
_HINT = "Write a test as in dbt's `data_tests`, or give a singular one as `file: NAME.sql` and `sql:`."

_MARK = re.compile(
    rf"""^\{{\{{ config\((?:severity='\w+', )?meta=(\{{"{markers.KEY}": .*"checks": .*\}})\) \}}\}}"""
    r"(\r?\n|\Z)",
    re.MULTILINE,
)
_SIGNED = "{# the severity of its contract's rule #}"
_SEVERITY = re.compile(
    rf"^\{{\{{ config\(severity='\w+'\) \}}\}} {re.escape(_SIGNED)}(\r?\n|\Z)", re.MULTILINE
)


@dataclass(frozen=True)
class SqlFile:
    """A singular test, as a rule spells it out."""

    path: PurePosixPath
    """Its path below the project's folder of tests."""
    sql: str


def rules(table: Table) -> Iterator[tuple[Map, str | None]]:
    """A table's rules for dbt, each with its column. dbt has no place for a test on a nested property."""
    for element, column in ((table, None), *((each, str(each.field)) for each in table.columns)):
        for rule in element.rules:
            is_custom = (rule.text("type") or "custom").lower() == "custom"
            if is_custom and (rule.text("engine") or "").lower() == "dbt":
                yield rule, column


def implementation(rule: Map) -> WrittenTest | SqlFile:
    node = rule.get("implementation")
    data: Any = node and plain(node, resolved=False)
    if isinstance(data, str):
        try:
            data = yamledit.load(data, "implementation")
        except TrothError:
            data = None
    if isinstance(data, dict) and data.keys() == {"file", "sql"}:
        name, sql = str(data["file"]), data["sql"]
        is_reserved = name.split("/")[0] in ("generic", "fixtures", markers.KEY)
        if _FILE.fullmatch(name) and not is_reserved and isinstance(sql, str) and sql.strip():
            return SqlFile(PurePosixPath(name), sql)
    elif _TEST_NAME.fullmatch((written := WrittenTest(data)).name) and _is_one_test(data):
        return written
    message = "The `implementation` of this rule is no dbt test."
    raise Mistake("invalid-rule", message, rule.span_of("implementation"), _HINT)


def severity(rule: Map, test: WrittenTest | SqlFile) -> str:
    """The rule's severity, else the test's own."""
    if rule.get("severity"):
        return "warn" if only_warns(rule) else "error"
    if isinstance(test, WrittenTest):
        return "warn" if test.severity == "warn" else "error"
    return "warn" if str(Code(test.sql).setting("severity")).lower() == "warn" else "error"


def _is_one_test(data: Any) -> bool:
    if not isinstance(data, dict):
        return isinstance(data, str)
    return "test_name" in data or (len(data) == 1 and isinstance(next(iter(data.values())), dict | None))


def unmarked(text: str) -> str:
    return _SEVERITY.sub("", _MARK.sub("", text))


def digest(sql: str) -> str:
    """The digest of a test's SQL, whatever its line ends, and without sync's line."""
    return spelling.digest(_normal(unmarked(sql)))


def is_generated(layout: Layout, path: Path) -> bool:
    """Whether it is sync that wrote a rule's file, or will."""
    text = read_existing(path)
    return text is None or bool(_marker(layout, path, text).get("generated"))


def locate(layout: Layout, test: SqlFile, rule: Map) -> Path:
    """Where the test is, or is to be."""
    path = layout.singular_tests.get(test.path.name)
    text = path and read_existing(path)
    if path and not _marker(layout, path, text or "") and digest(text or "") != digest(test.sql):
        message = f"{path.as_posix()} is not the test that this rule has."
        raise Mistake("dbt-node", message, rule.span, "Make them agree, or give the rule another `file`.")
    return path or layout.project.folders("test")[0] / test.path


def file_changes(
    layout: Layout,
    wanted: Mapping[str, list[AuthoredFile]],
    is_settled: Callable[[str], bool],
    is_plain: bool,
) -> Iterator[tuple[str, Change]]:
    """The changes to rules' files. `wanted` is by contract id, and each change comes with its id."""
    claims: dict[Path, tuple[str, list[AuthoredFile]]] = {}
    for owner, test in ((owner, test) for owner, tests in wanted.items() for test in tests):
        first, tests = claims.setdefault(test.path, (owner, []))
        if first != owner or (tests and not _is_same_sql(tests[0].sql, test.sql)):
            message = f"Rules of {first} and of {owner} both claim {test.path.as_posix()}."
            raise TrothError(message, "Keep one, or give it another `file`.")
        tests.append(test)
    for path, (owner, tests) in claims.items():
        current = read_existing(path)
        text = _marked_text(layout, current, owner, tests, is_plain)
        if not _is_same_sql(current or "", text):
            yield owner, Change(path, current, text)
    every = {path for folder in layout.project.folders("test") for path in folder.rglob("*.sql")}
    for path in sorted(every - claims.keys()):
        text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
        if (marker := _marker(layout, path, text)) and is_settled(owner := str(marker.get("contract_id"))):
            text = read_existing(path) or ""
            yield owner, Change(path, text, None if marker.get("generated") else unmarked(text))


def _marked_text(
    layout: Layout, current: str | None, owner: str, tests: list[AuthoredFile], is_plain: bool
) -> str:
    """The file with sync's line in it. That comes last, since of two calls of `config` the later wins."""
    test, generated = tests[0], is_generated(layout, tests[0].path)
    sql = unmarked(current) if current and _is_same_sql(unmarked(current), test.sql) else test.sql
    own, in_project = Code(test.sql).setting("severity"), inherited.of_singular(layout, test.path)
    is_computed = "{{" in str(own) or "{" in inherited.severity(in_project)  # say from the target
    level = test.severity if generated else test.promised_severity
    end = "\r\n" if "\r\n" in sql else "\n"
    if not is_plain:
        keys = [each.key for each in tests]
        marker = test.marker | {"generated": generated, "contract_id": owner, "checks": keys}
        meta = json.dumps({markers.KEY: marker}, ensure_ascii=False)
        setting = "" if is_computed else f"severity='{level}', "
        return f"{sql.removesuffix(end)}{end}{{{{ config({setting}meta={meta}) }}}}{end}"
    if is_computed or str(own or inherited.severity(in_project)).lower() == level:
        return sql
    return f"{sql.removesuffix(end)}{end}{{{{ config(severity='{level}') }}}} {_SIGNED}{end}"


def _marker(layout: Layout, path: Path, text: str) -> Entry:
    """A file's marker: the one in its last line, or else that which the lock has for it."""
    if not (found := _MARK.search(text)):
        return layout.locked_files.get(path.name, {})
    try:
        return markers.read({"meta": json.loads(found[1])})
    except ValueError:
        return {}


def _is_same_sql(ours: str, theirs: str) -> bool:
    return _normal(ours) == _normal(theirs)


def _normal(sql: str) -> str:
    return sql.removeprefix("\ufeff").replace("\r\n", "\n").strip()
