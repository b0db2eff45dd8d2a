"""What a name in a dbt project's Jinja stands for, and which names now stand for something else."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from troth.base.graph import reachable
from troth.base.textfile import read_existing
from troth.dbt.former import FormerProject
from troth.dbt.jinja import MACHINERY, Code, read_code
from troth.dbt.project import DbtProject, load_mapping, mapping
from troth.dbt.sync.resolve import Resolver

_ANY_VARIABLE = re.compile(r"""\bvar\s*\((?!\s*(['"])\w+\1\s*[,)])""")
"""A call of `var` whose name is worked out."""
_CIRCUMSTANCES = {"target", "env_var", "is_incremental", "flags"}


def may_do_otherwise(code: Code) -> bool:
    """Whether code asks about something that another run may answer differently."""
    return not _CIRCUMSTANCES.isdisjoint(code.names) or code.branches("var")


@dataclass(frozen=True)
class Edit:
    """One thing that changed."""

    what: str
    """Words such as "the macro dollars", or a file's path."""
    is_logic: bool = True
    """Whether it is to Jinja, a macro or a value, and not only to the SQL that every run has."""
    is_provable: bool = True
    """Whether equal rows in a fresh build show that it changes nothing."""


@dataclass
class Names:
    """A project's macros, variables and functions. Code is taken to use each one whose name it has."""

    now: Resolver
    then: Resolver | None
    former: FormerProject
    environment: Collection[str]
    """The variables of `.env` that changed."""

    def macros_behind(self, words: Iterable[str]) -> list[Code]:
        """The macros that code with these words may call, at any depth. A variable's Jinja counts as one."""

        def called(name: str) -> Iterator[str]:
            return (word for code in self._macros[name] for word in code.names if word in self._macros)

        names = reachable(sorted(word for word in words if word in self._macros), called)
        return [code for name in names for code in self._macros[name]]

    def is_own(self, macro: Code) -> bool:
        """Whether a macro is the project's, and not a package's."""
        return macro.text in self._own_texts

    def edits_behind(self, code: Code) -> list[Edit]:
        """The changed names that code may use, by itself or through macros."""
        if not self._changed:
            return []
        codes = (code, *self.macros_behind(code.names))
        used = set[str]().union(*(each.names for each in codes))
        if any(_ANY_VARIABLE.search(each.text) for each in codes if "var" in each.names):
            used.update(self._changed_variables)
        if "context" in used:  # as in `context[name]()`
            used.update(self._changed_macros)
        return list(dict.fromkeys(edit for name, edit in self._changed.items() if name in used))

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    @property
    def changed_machinery(self) -> list[Edit]:
        return [
            Edit(edit.what, is_provable=False)
            for name, edit in self._changed_macros.items()
            if MACHINERY.fullmatch(name)
        ]

    @cached_property
    def _macros(self) -> dict[str, list[Code]]:
        layout, found = self.now.layout, dict[str, list[Code]]()
        for code in (*layout.macros, *map(read_code, layout.project.package_macro_files())):
            for name, macro in _defined(code):
                for called in {name, _called(name)}:
                    found.setdefault(called, []).append(macro)
        for name, value in _templates(layout.project):
            found.setdefault(name, []).append(value)
        return found

    @cached_property
    def _own_texts(self) -> set[str]:
        layout = self.now.layout
        return {code.text for code in (*layout.macros, *(value for _, value in _templates(layout.project)))}

    @cached_property
    def _changed(self) -> dict[str, Edit]:
        found = {name: Edit(f"{name} in .env", is_provable=False) for name in self.environment}
        if not self.then:
            return found
        now, then = self.now.layout, self.then.layout
        varied = {name for name, value in _templates(then.project) if may_do_otherwise(value)}
        for name in self._changed_variables:
            found[name] = Edit(f"the variable {name}", is_provable=name not in varied)
        replaced = {node.name for node in then.code.keys() - now.code.keys() if not node.source}
        found |= {
            node.name: Edit(f"the {node}") for node in now.code if node.name in replaced and not node.source
        }
        latest = sorted(self.then.latest.items() - self.now.latest.items())
        found |= {name: Edit(f"the latest version of {name}") for name, _ in latest}
        for file in _within(self.former.changed, now.project.folders("function")):
            found[file.stem] = Edit(f"the function {file.stem}", is_provable=False)
        return found | self._changed_macros

    @cached_property
    def _changed_variables(self) -> list[str]:
        old, new = (_variables(each.layout.project) for each in (self.then or self.now, self.now))
        return sorted({path[-1] for path in old.keys() | new.keys() if old.get(path) != new.get(path)})

    @cached_property
    def _changed_macros(self) -> dict[str, Edit]:
        def macros(project: DbtProject, files: Iterable[Path]) -> dict[str, Code]:
            projects = (project, *project.local_packages)
            folders = (
                folder for each in projects for kind in ("macro", "test") for folder in each.folders(kind)
            )
            return {
                name: macro for file in _within(files, folders) for name, macro in _defined(read_code(file))
            }

        if not self.then:
            return {}
        old = macros(self.then.layout.project, map(self.former.of, self.former.changed))
        new, found = macros(self.now.layout.project, self.former.changed), dict[str, Edit]()
        for name in sorted(old.keys() | new.keys()):
            was, now, called = old.get(name), new.get(name), _called(name)
            if not (was and now and was.outline == now.outline):
                is_provable = not (was and may_do_otherwise(was)) and found.get(called, Edit("")).is_provable
                found[name] = found[called] = Edit(f"the macro {name}", is_provable=is_provable)
        return found


def _within(files: Iterable[Path], folders: Iterable[Path]) -> list[Path]:
    tops = {folder.resolve() for folder in folders}
    return [file for file in files if not tops.isdisjoint(file.parents)]


def _defined(code: Code) -> Iterator[tuple[str, Code]]:
    yield from code.macros.items()
    yield from ((f"test_{name}", each) for name, each in code.tests.items())
    yield from ((f"materialization {name}", each) for name, each in code.materializations.items())


def _called(macro: str) -> str:
    """`default__mart` is called as `mart`, through dbt's dispatch, and `test_unique` as `unique`."""
    return macro.rpartition("__")[2].removeprefix("test_")


def _variables(project: DbtProject) -> dict[tuple[str, ...], Any]:
    """Its variables by their paths. A mapping may be one's value, or hold those of a package."""
    file = project.folder / "vars.yml"
    top: Mapping[Any, Any] = project.variables | mapping(load_mapping(read_existing(file), file).get("vars"))
    found: dict[tuple[str, ...], Any] = {(str(key),): value for key, value in top.items()}
    for key, value in top.items():
        found |= {(str(key), str(name)): inner for name, inner in mapping(value).items()}
    return found


def _templates(project: DbtProject) -> Iterator[tuple[str, Code]]:
    """Its variables that hold Jinja, which dbt renders where they are used."""
    for path, value in _variables(project).items():
        if isinstance(value, str) and "{" in value:
            yield path[-1], Code(value)
