"""The macros that a project's tests run through. An edit to one changes what a test checks."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from troth.dbt.jinja import Code, read_code
from troth.dbt.project import DbtProject

_MACHINERY = ("get_where_subquery", "get_test_sql", "materialization test")
"""dbt's own macros that every test runs through, and that a project may replace."""
_WEAKENING = ("error_if", "warn_if", "where", "limit", "enabled")


@dataclass(frozen=True)
class TestMacros:
    """The generic tests that a project and its packages define."""

    project: DbtProject

    def settings(self, test: str) -> dict[str, Any]:
        """What a test's own macro sets. Of a package's only the severity counts, as the rest is the test."""
        return self._settings.get(test.rpartition(".")[2], {})

    def is_own(self, test: str) -> bool:
        """Whether the project defines a test of this name, which may be in place of dbt's or a package's."""
        return test.rpartition(".")[2] in self._tests

    def files(self, tests: Collection[str]) -> dict[Path, Code]:
        """The project's files that define these tests, or replace a part of how dbt runs any."""
        paths = {path for name, paths in self._tests.items() if name in tests for path in paths}
        return {path: code for path, code in self._own.items() if path in paths or _is_machinery(code)}

    @cached_property
    def _own(self) -> dict[Path, Code]:
        generic = (path for path in self.project.files("test") if "generic" in path.parts[:-1])
        paths = (path for path in (*self.project.files("macro"), *generic) if path.suffix == ".sql")
        return {path: read_code(path) for path in paths}

    @cached_property
    def _tests(self) -> dict[str, list[Path]]:
        """The files that define each of the project's own tests."""
        found: dict[str, list[Path]] = {}
        for path, code in self._own.items():
            for name in _defined(code) if "test" in code.text else ():
                found.setdefault(name, []).append(path)
        return found

    @cached_property
    def _settings(self) -> dict[str, dict[str, Any]]:
        packaged = [(code, ("severity",)) for code in map(read_code, self.project.package_macro_files())]
        own = [(code, ("severity", *_WEAKENING)) for code in self._own.values()]
        return {
            name: {key: test.config[key] for key in keys if key in test.config}
            for code, keys in (*packaged, *own)
            if any(key in code.text for key in keys)
            for name, test in code.tests.items()
        }


def _defined(code: Code) -> Iterator[str]:
    """The tests in a file: as blocks, or as macros such as `test_unique` and `default__test_unique`."""
    yield from code.tests
    for name in (macro.rpartition("__")[2] for macro in code.macros):
        if name.startswith("test_"):
            yield name.removeprefix("test_")


def _is_machinery(code: Code) -> bool:
    return any(map(code.defines, _MACHINERY))
