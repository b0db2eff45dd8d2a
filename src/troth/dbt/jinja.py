"""What dbt code says without being run: its `config()`, `ref()`, `source()` and `env_var()` calls.

Jinja's own parser reads it, and only when the text has the word that is asked about. Code that does not parse
gets the answer that lets the least pass.
"""

import ast
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser

from troth.base.textfile import read_existing

UNREADABLE = "{{ unreadable }}"
"""The value of each setting in code that does not parse."""
_NO_CODE = (jinja2.TemplateSyntaxError, SyntaxError, ValueError, RecursionError, MemoryError)
_CONFIG_CALL = re.compile(r"\bconfig\s*\(")
_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_PROPERTIES = re.compile(
    r"""\.meta(_\w+)?\b|['"](meta|tags)['"]\s*[]),]|\b(model|config)\W+(columns|tags)\b"""
)
_WORD = re.compile(r"\w+")
_DECIDING = ("enabled", "materialized")
"""The settings that decide whether a table is built, and how. One that is not spelt out may be either."""
_KEEP_THE_TEXT = ("int", "as_number", "as_text", "string")
MACHINERY = re.compile(
    r"ref|source|generate_(database|schema|alias)_name|materialization[ _](?!test(_|$))\w+"
    r"|(get_)?create_\w+_as(_sql)?|get_\w*(merge|incremental)\w*_sql"
)
"""dbt's own macros that every model runs through, and that a project may replace."""


class _DbtBlocks(Extension):
    """Jinja's parser for dbt's own blocks. Each becomes a macro with a name such as `snapshot orders`."""

    tags = {"snapshot", "test", "data_test", "materialization", "docs"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        tag, name = next(parser.stream).value, parser.stream.expect("name").value
        arguments = []
        while parser.stream.current.type not in ("block_end", "eof"):
            arguments.append(next(parser.stream).value)
        body = parser.parse_statements((f"name:end{tag}",), drop_needle=True)
        return nodes.Macro(f"{tag} {name}", [], [nodes.Const(" ".join(map(repr, arguments)))], body)


EXTENSIONS: list[str | type[Extension]] = ["jinja2.ext.do", "jinja2.ext.loopcontrols", _DbtBlocks]
_ENVIRONMENT = jinja2.Environment(extensions=EXTENSIONS)


class Reference(NamedTuple):
    """What `ref()` is given, or `source()`."""

    name: str
    source: str | None = None
    version: str | None = None


class Code:
    """The text of a model, snapshot, test or macro."""

    def __init__(self, text: str, language: str = "sql") -> None:
        self.text = text
        self.is_python = language == "python"
        self.is_block = False
        """Whether it is one block of the text, and not all of it."""

    @property
    def is_readable(self) -> bool:
        return self.tree is not None

    def setting(self, key: str) -> Any:
        """What its `config()` says, or None. That wins over any YAML."""
        return self.config.get(key)

    @cached_property
    def config(self) -> dict[str, Any]:
        """The settings in its `config()`. One that is no literal, or that may not be reached, stays Jinja."""
        if not _CONFIG_CALL.search(self.text):
            return {}
        if not self.tree:
            return dict.fromkeys(re.findall(r"""\b(\w+)["']?\s*[=:]""", self.text), UNREADABLE)
        settings, always_run = {}, set(map(id, _always_run(self.tree)))
        for call, _ in self._nodes:
            if isinstance(call, nodes.Call) and _spelt(call.node) == "config":
                for key, value in _settings(call).items():
                    settings[key] = value if id(call) in always_run else f"{{{{ {value!r} if ... }}}}"
        return settings

    @cached_property
    def references(self) -> list[Reference]:
        """What it refers to, in all branches and hooks. If it does not parse, that is any quoted name."""
        if "ref" not in self.text and "source" not in self.text:
            return []
        if not self.is_readable:
            names = re.findall(r"""["']([\w -]+)["']""", self.text)
            return [*map(Reference, names), *(Reference(name, source) for source, name in pairwise(names))]
        found = []
        for node, _ in self._nodes:
            if isinstance(node, nodes.Const) and "{{" in str(node.value):
                found += Code(node.value).references
            elif reference := _reference(node):
                found.append(reference)
        return found

    @cached_property
    def snapshots(self) -> dict[str, "Code"]:
        """Its snapshot blocks, by their names."""
        return self._blocks("snapshot")

    @cached_property
    def macros(self) -> dict[str, "Code"]:
        """The macros that it defines, by their names."""
        return self._blocks("macro")

    @cached_property
    def tests(self) -> dict[str, "Code"]:
        """The generic tests that it defines, by their names."""
        return self._blocks("test") | self._blocks("data_test")

    @cached_property
    def materializations(self) -> dict[str, "Code"]:
        return self._blocks("materialization")

    @cached_property
    def names(self) -> set[str]:
        """Every word in its Jinja, those within strings too. A Python model is all code."""
        if self.is_block:
            tags = (node for node, _ in self._nodes if not isinstance(node, nodes.TemplateData))
            values = (value for node in tags for _, value in node.iter_fields(exclude=("ctx",)))
            return set(_WORD.findall(" ".join(value for value in values if isinstance(value, str))))
        return set(_WORD.findall(self.text if self.is_python else " ".join(_TAG.findall(self.text))))

    @cached_property
    def reads_properties(self) -> bool:
        """Whether it may read what YAML says of a node besides its settings: `meta`, tags or columns."""
        return any(map(_PROPERTIES.search, [self.text] if self.is_python else _TAG.findall(self.text)))

    @cached_property
    def outline(self) -> str:
        """A text that Jinja's comments, the spaces in its tags, and indentation do not change."""
        return re.sub(r"\s*\n\s*", "\n", _outline(self.tree) if self.tree else self.text)

    @cached_property
    def logic(self) -> list[str]:
        """The same, less the SQL and the references that every run has."""
        if not self.tree or self.is_python:
            return [self.text]
        parts = (
            part
            for statement in self.tree.iter_child_nodes()
            for part in (statement.iter_child_nodes() if isinstance(statement, nodes.Output) else [statement])
        )
        return [
            repr(part) for part in parts if not (isinstance(part, nodes.TemplateData) or _reference(part))
        ]

    def _blocks(self, tag: str) -> dict[str, "Code"]:
        if not self.tree:
            return dict.fromkeys(re.findall(rf"\{{%[-+]?\s*{tag}\s+(\w+)", self.text), self)
        blocks = {}
        for macro in self.tree.find_all(nodes.Macro):
            kind, _, name = macro.name.rpartition(" ")
            if (kind or "macro") == tag:
                block = blocks[name] = Code(self.text)
                block.tree, block.is_block = macro, True
        return blocks

    def defines(self, ending: str) -> bool:
        """Whether it may define a macro whose name ends so."""
        return ending in self.text and (
            not self.tree or any(macro.name.endswith(ending) for macro in self.tree.find_all(nodes.Macro))
        )

    def calls(self, *functions: str) -> bool:
        """Whether it may call one of these, on its own or as in `adapter.execute()`."""
        return any(name in self.text for name in functions) and (
            not self.is_readable or any(_function(node) in functions for node, _ in self._nodes)
        )

    def branches(self, *on: str) -> bool:
        """Whether it may have an `if`: any at all, or one whose condition has one of these words."""
        if not re.search(r"\bif\b", self.text) or (on and not any(word in self.text for word in on)):
            return False
        tests = (
            node.test for node, _ in self._nodes if isinstance(node, nodes.If | nodes.CondExpr | nodes.For)
        )
        return not self.is_readable or any(
            not on or not set(on).isdisjoint(_words(test)) for test in tests if test
        )

    def branch_texts(self) -> list[str]:
        """The SQL that stands under an `if`."""
        return [node.data for node, under in self._nodes if under and isinstance(node, nodes.TemplateData)]

    def tag_words(self, in_branches: bool = False) -> list[str]:
        """The names and strings in its tags, or in those under an `if`, less `ref()` and `source()`."""
        statements = (node for node, under in self._nodes if under and isinstance(node, nodes.Stmt))
        roots = statements if in_branches else filter(None, [self.tree])
        return [word for root in roots for word in _words(root)]

    @cached_property
    def tree(self) -> nodes.Node | None:
        """What Jinja's parser makes of it. None if it does not parse."""
        with suppress(*_NO_CODE):
            return _ENVIRONMENT.parse(_as_jinja(self.text) if self.is_python else self.text)
        return None

    @cached_property
    def _nodes(self) -> list[tuple[nodes.Node, bool]]:
        """Its nodes in the order of the text, each with whether it stands under an `if`."""
        found, waiting = [], [(self.tree, False)] if self.tree else []
        while waiting:
            found.append(last := waiting.pop())
            node, under = last
            under = under or isinstance(node, nodes.If | nodes.CondExpr)
            waiting += reversed([(child, under) for child in node.iter_child_nodes()])
        return found


def read_code(path: Path) -> Code:
    """The code in a file. A seed, or a node that is defined in YAML, has none."""
    text = read_existing(path) if path.suffix in (".sql", ".py") else None
    return parsed_once(text or "", "python" if path.suffix == ".py" else "sql")


parsed_once = lru_cache(maxsize=4096)(Code)
"""`Code`, for a text that is asked about many times."""


def reference_in(expression: str) -> Reference | None:
    """What an argument such as `to: ref('orders')` names, if it is that one call and nothing else."""
    match Code(expression if expression.startswith("{{") else f"{{{{ {expression} }}}}").tree:
        case nodes.Template(body=[nodes.Output(nodes=[nodes.Call(node=nodes.Name()) as call])]):
            return _reference(call)
    return None


def without_comments(text: str) -> str:
    with suppress(*_NO_CODE):
        return "".join(value for _, kind, value in _ENVIRONMENT.lex(text) if not kind.startswith("comment"))
    return text


def rendered(value: object, environment: Mapping[str, str] = os.environ) -> str | None:
    """A setting as dbt reads it. None if it is empty, or if only dbt could work it out."""
    if value is None or isinstance(value, dict | list):
        return None
    return (with_env_vars(str(value), environment.get) or "").strip() or None


def with_env_vars(text: str, fill: Callable[[str, str | None], str | None]) -> str | None:
    """The text with `fill(name, default)` for each `env_var()`. None if that is None, or for other Jinja."""

    def piece(node: nodes.Node) -> str | None:
        match node:
            case nodes.TemplateData():
                return node.data
            case nodes.Filter(node=nodes.Node() as inner, args=[], kwargs=[]) if node.name in _KEEP_THE_TEXT:
                return piece(inner)
            case nodes.Call(node=nodes.Name(name="env_var"), kwargs=[], dyn_args=None, dyn_kwargs=None):
                match node.args:
                    case [nodes.Const(value=str(name))]:
                        return fill(name, None)
                    case [nodes.Const(value=str(name)), nodes.Const(value=str() | int() as default)]:
                        return fill(name, str(default))
        return None

    if "{" not in text:
        return text
    match Code(text).tree:
        case nodes.Template(body=[nodes.Output(nodes=parts)]):
            pieces = list(map(piece, parts))
            return None if None in pieces else "".join(map(str, pieces))
    return None


def _as_jinja(python: str) -> str:
    """A Python model's calls on `dbt`. They take only literals, which Jinja spells as Python does."""
    with warnings.catch_warnings(action="ignore"):  # of escapes, which are not troth's business
        tree = ast.parse(python.removeprefix("\ufeff"))
    return "".join(
        f"{{{{ {ast.unparse(call).removeprefix('dbt.')} }}}}"
        for call in ast.walk(tree)
        if isinstance(call, ast.Call) and ast.unparse(call.func) in ("dbt.config", "dbt.ref", "dbt.source")
    )


def _outline(part: object) -> str:
    if isinstance(part, nodes.TemplateData):
        return part.data
    if isinstance(part, nodes.Node):
        return (
            f"\0{type(part).__name__}("
            + "\0".join(_outline(value) for _, value in part.iter_fields())
            + "\0)"
        )
    return "".join(map(_outline, part)) if isinstance(part, list) else repr(part)


def _always_run(block: nodes.Node) -> Iterator[nodes.Node]:
    """The expressions that stand on their own in a block, and not in a branch, a loop or a macro."""
    for statement in block.iter_child_nodes():
        if isinstance(statement, nodes.Output | nodes.ExprStmt | nodes.Assign):
            yield from statement.iter_child_nodes()
        elif isinstance(statement, nodes.Macro) and statement.name.startswith("snapshot "):
            yield from _always_run(statement)


def _settings(call: nodes.Call) -> dict[str, Any]:
    """What a call of `config()` sets: by name, in a mapping, or as in `config(**settings)`."""
    settings: dict[str, Any] = {}
    for given in map(_value, filter(None, (*call.args, call.dyn_args, call.dyn_kwargs))):
        settings |= given if isinstance(given, dict) else dict.fromkeys(_DECIDING, given)
    return settings | {each.key: _value(each.value) for each in call.kwargs}


def _function(node: nodes.Node) -> str | None:
    return _spelt(node.node).rpartition(".")[2] if isinstance(node, nodes.Call) else None


def _reference(node: nodes.Node) -> Reference | None:
    if not isinstance(node, nodes.Call) or (function := _function(node)) not in ("ref", "source"):
        return None
    names = [str(each.value) if isinstance(each, nodes.Const) else "" for each in node.args]
    if function == "source":
        return Reference(names[1], names[0]) if len(names) == 2 and all(names) else None
    version = next((str(_value(each.value)) for each in node.kwargs if each.key in ("v", "version")), None)
    return Reference(names[-1], version=version) if names and names[-1] else None


def _value(node: nodes.Node) -> Any:
    match node:
        case nodes.Const():
            return node.value
        case nodes.List() | nodes.Tuple():
            return [_value(item) for item in node.items]
        case nodes.Dict():
            return {str(_value(pair.key)): _value(pair.value) for pair in node.items}
    return f"{{{{ {_spelt(node)} }}}}"


def _spelt(node: nodes.Node | None) -> str:
    """An expression as text, as far as a message or `rendered` has a use for it."""
    match node:
        case nodes.Const():
            return repr(node.value)
        case nodes.Name():
            return node.name
        case nodes.Getattr():
            return f"{_spelt(node.node)}.{node.attr}"
        case nodes.Call():
            return f"{_spelt(node.node)}({', '.join(map(_spelt, (*node.args, *node.kwargs)))})"
        case nodes.Filter():
            return f"{_spelt(node.node)} | {node.name}" + ("(...)" if node.args or node.kwargs else "")
        case nodes.Not():
            return f"(not {_spelt(node.node)})"
        case nodes.Compare(ops=[nodes.Operand(op="eq" | "ne") as other]):
            return f"({_spelt(node.expr)} {'==' if other.op == 'eq' else '!='} {_spelt(other.expr)})"
        case nodes.CondExpr():
            return f"{_spelt(node.expr1)} if ... else {_spelt(node.expr2)}"
    return "..."


def _words(node: nodes.Node) -> Iterator[str]:
    if isinstance(node, nodes.TemplateData) or _function(node) in ("ref", "source"):
        return
    yield from (value for _, value in node.iter_fields(exclude=("ctx",)) if isinstance(value, str))
    for child in node.iter_child_nodes():
        yield from _words(child)
