"""What a dbt project defines, and in which files. Read without dbt, so it needs no profile or warehouse."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from troth.base.errors import TrothError
from troth.base.graph import reachable
from troth.base.textfile import read_existing
from troth.dbt.finding import find_dbt_project
from troth.dbt.jinja import Code, read_code
from troth.dbt.lock import Lock
from troth.dbt.project import DbtProject, load_mapping, mapping
from troth.dbt.test_macros import TestMacros
from troth.project.settings import Project, find_project_file

Kind = Literal["model", "seed", "snapshot", "source"]
Entry = dict[str, Any]
"""A model, table, column or test in a properties file."""

_SUFFIXES: dict[Kind, tuple[str, ...]] = {"model": (".sql", ".py"), "seed": (".csv",), "snapshot": (".sql",)}


@dataclass(frozen=True)
class Node:
    """A model, seed, snapshot or source table, by the names that dbt knows it by."""

    kind: Kind
    name: str
    source: str | None = None
    version: str | None = None

    def __str__(self) -> str:
        name = f"{self.source}.{self.name}" if self.source else self.name
        return f"{self.kind} {name}" + (f" v{self.version}" if self.version else "")

    def unique_id(self, package: str) -> str:
        return ".".join(
            filter(None, (self.kind, package, self.source, self.name, self.version and f"v{self.version}"))
        )


@dataclass
class Properties:
    """A YAML file. `data` is edited freely; `text` stays what is on disk, or None for a new file."""

    path: Path
    text: str | None
    data: Entry
    _as_read: str = field(init=False)

    def __post_init__(self) -> None:
        self._as_read = repr(self.data)

    @property
    def is_edited(self) -> bool:
        return repr(self.data) != self._as_read


@dataclass(frozen=True)
class Described:
    """Where a node's entry stands."""

    file: Properties
    entry: Entry
    parent: Entry
    key: str
    """The list in `parent` that holds the entry."""

    def remove(self) -> None:
        """Take the entry out of its file, and the list too if that is then empty."""
        if others := [other for other in self.parent.get(self.key, ()) if other is not self.entry]:
            self.parent[self.key] = others
        else:
            self.parent.pop(self.key, None)


class Layout:
    """A project's nodes: the file that defines each, and its entry in a properties file."""

    def __init__(self, project: DbtProject) -> None:
        self.project = project
        self.code: dict[Node, Path] = {}
        self.described: dict[Node, Described] = {}
        self.files: dict[Path, Properties] = {}
        for kind, suffixes in _SUFFIXES.items():
            for path in project.files(kind):
                self._add_properties(path)
                if path.suffix in suffixes:
                    names = read_code(path).snapshots if kind == "snapshot" else [path.stem]
                    self.code |= {Node(kind, name): path for name in names}
        for path in project.files("test", "macro", "analysis"):  # dbt reads properties there too
            self._add_properties(path)
        self._codes: dict[Node, Code] = {}
        self._setters: dict[str, list[str]] = {}

    @cached_property
    def macros(self) -> list[Code]:
        return [read_code(path) for path in self.project.files("macro") if path.suffix == ".sql"]

    @cached_property
    def _all_macros(self) -> list[Code]:
        return [*self.macros, *map(read_code, self.project.package_macro_files())]

    @cached_property
    def lock(self) -> Lock:
        """The lock beside troth.toml, or else in the project. It is empty if there is none."""
        settings = find_project_file()
        return Lock.read(settings.parent if settings else self.project.folder)

    @cached_property
    def singular_tests(self) -> dict[str, Path]:
        """The files of its singular tests by their names, which alone dbt knows them by."""
        paths = (path for folder in self.project.folders("test") for path in sorted(folder.rglob("*.sql")))
        return {path.name: path for path in reversed(list(paths)) if path.parent.name != "generic"}

    @cached_property
    def singular_settings(self) -> dict[str, Entry]:
        """The `config` that a properties file gives each singular test, by its name."""
        listed = (file.data.get(key) for file in self.files.values() for key in ("data_tests", "tests"))
        tests = (mapping(test) for each in listed if isinstance(each, list) for test in each)
        return {str(test.get("name")): mapping(test.get("config")) for test in tests}

    def contract_of(self, node: Node) -> str | None:
        """The id of the contract that the lock has for a node."""
        return self.lock.line(node.unique_id(self.project.name)).get("contract")

    @cached_property
    def locked_files(self) -> dict[str, Entry]:
        """The lock's line for each singular test that a rule spells out, with its contract's id."""
        return {
            key[1]: line | {"contract_id": lines.get((), {}).get("contract")}
            for lines in self.lock.of_project(self.project.name).values()
            for key, line in lines.items()
            if key[:1] == ("file",) and "for" in line
        }

    @cached_property
    def test_macros(self) -> TestMacros:
        return TestMacros(self.project)

    def find(self, node: Node) -> Described | None:
        """Where a node is described. The versions of a model stand in that model's entry."""
        return self.described.get(replace(node, version=None))

    def find_or_add(self, node: Node, beside: Path) -> Described:
        """The node's entry. One that has none gets it in a file of its name, in the folder `beside`."""
        if node not in self.described:
            path = beside / f"{node.name}.yml"
            if self.project.ignores(path):
                raise TrothError(
                    f"The {node} needs {path}, which .dbtignore hides.", "Give it an entry in another file."
                )
            file = self.files.setdefault(path, Properties(path, None, {"version": 2}))
            entry, key = {"name": node.name}, f"{node.kind}s"
            file.data[key] = [*(file.data.get(key) or []), entry]
            self.described[node] = Described(file, entry, file.data, key)
        return self.described[node]

    def code_of(self, node: Node) -> Code:
        """The code of a written node. A snapshot's is one block of its file, or its `relation` in YAML."""
        if node not in self._codes:
            code = read_code(self.code[node])
            if node.kind == "snapshot":
                relation = self.entries_of(node)[-1].get("relation")
                code = code.snapshots.get(node.name) or Code(f"{{{{ {relation} }}}}")
            self._codes[node] = code
        return self._codes[node]

    def entries_of(self, node: Node) -> list[Entry]:
        """A node's own entry, and then that of its source or of the model whose version its file is."""
        if described := self.described.get(node):
            return [described.entry, described.parent] if node.source else [described.entry]
        return self._version_entries.get(node) or [{}]

    def setting(self, node: Node, key: str) -> Any:
        """A written node's setting, as dbt resolves it: its code, then its YAML, then dbt_project.yml."""
        in_yaml = (mapping(entry.get("config")).get(key) for entry in self.entries_of(node))
        in_project = reversed(self.project_settings(node, self.code[node], key))
        levels = (self.setting_in(self.code_of(node), key), *in_yaml, *in_project)
        return next((level for level in levels if level is not None), None)

    def setting_in(self, code: Code, key: str) -> Any:
        """What a node's code says of a setting, or None. It is Jinja if a macro that it calls may set it."""
        if key not in self._setters:
            self._setters[key] = self._macros_that_set(key)
        macro = next(filter(code.calls, self._setters[key]), None)
        return f"{{{{ {macro}() }}}}" if macro else code.setting(key)

    def _macros_that_set(self, key: str) -> list[str]:
        """The macros that call `config()` with a setting, and those that call them."""

        def defined(files: Iterable[Code]) -> list[tuple[str, Code]]:
            # A macro such as `default__mart` is called as `mart`, through dbt's dispatch.
            macros = (pair for file in files for pair in file.macros.items())
            return [(called, code) for name, code in macros for called in (name, name.split("__")[-1])]

        def callers(name: str) -> list[str]:
            mentioning = (file for file in self._all_macros if name in file.text)
            return [caller for caller, code in defined(mentioning) if code.calls(name)]

        setting = (file for file in self._all_macros if key in file.config)
        return sorted(reachable((name for name, code in defined(setting) if key in code.config), callers))

    def is_enabled(self, node: Node) -> bool:
        return str(self.setting(node, "enabled")).lower() != "false"

    def project_settings(self, node: Node, path: Path, key: str) -> list[Any]:
        """What dbt_project.yml says for a node in this file, from the outermost folder to the innermost."""
        folders = self.project.folders("model" if node.source else node.kind)
        base = next((folder for folder in folders if path.is_relative_to(folder)), path.parent)
        names = filter(None, (node.source, node.name, node.version and f"v{node.version}"))
        return self.project.levels(f"{node.kind}s", (*path.relative_to(base).parent.parts, *names), key)

    @cached_property
    def _version_entries(self) -> dict[Node, list[Entry]]:
        return {
            Node("model", str(each.get("defined_in") or f"{node.name}_v{each['v']}")): [each, described.entry]
            for node, described in self.described.items()
            for each in versions(described.entry)
        }

    def _add_properties(self, path: Path) -> None:
        if path.suffix not in (".yml", ".yaml") or path in self.files:
            return
        text = read_existing(path)
        file = self.files[path] = Properties(path, text, load_mapping(text, path))
        for kind in _SUFFIXES:
            for entry in entries(file.data, f"{kind}s", file.path):
                self._register(Node(kind, str(entry["name"])), Described(file, entry, file.data, f"{kind}s"))
                if kind == "snapshot" and "relation" in entry:  # defined in YAML alone
                    self.code[Node(kind, str(entry["name"]))] = file.path
        for source in entries(file.data, "sources", file.path):
            for entry in entries(source, "tables", file.path):
                node = Node("source", str(entry["name"]), str(source["name"]))
                self._register(node, Described(file, entry, source, "tables"))
                self.code[node] = file.path

    def _register(self, node: Node, described: Described) -> None:
        if first := self.described.get(node):
            raise TrothError(
                f"The {node} is described in {first.file.path} and again in {described.file.path}.",
                "Keep one.",
            )
        _require_lists(described.entry, described.file.path)
        self.described[node] = described


def find_layout(project: Project) -> Layout | None:
    folder = find_dbt_project(None, project)
    return Layout(DbtProject(folder)) if folder else None


def _require_lists(entry: Entry, path: Path) -> None:
    """Refuse what is no list where dbt needs one, since editing it as a list would wreck it."""
    for key in ("columns", "versions", "data_tests", "tests", "constraints"):
        if not isinstance(listed := entry.get(key) or [], list):
            raise TrothError(f"{path}: `{key}` of {entry.get('name', 'a version')} must be a list.")
        if key in ("columns", "versions"):
            for inner in listed:
                _require_lists(mapping(inner), path)


def entries(parent: Entry, key: str, path: Path) -> list[Entry]:
    listed = parent.get(key) or []
    if not isinstance(listed, list) or not all(
        isinstance(entry, dict) and "name" in entry for entry in listed
    ):
        raise TrothError(f"{path}: `{key}` must be a list of entries that each have a `name`.")
    return listed


def versions(entry: Entry) -> list[Entry]:
    return [each for each in entry.get("versions") or [] if isinstance(each, dict) and "v" in each]
