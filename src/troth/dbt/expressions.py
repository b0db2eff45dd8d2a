"""The Jinja of settings, worked out without dbt: `target`, `var()`, `env_var()`, conditions and joined text.

It walks the parsed tree and runs nothing. There are no loops, and text has a limit, so it always ends soon.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from jinja2 import nodes

from troth.dbt.jinja import Code, parsed_once

_LONGEST = 1_000
_FILTERS: Mapping[str, Callable[[Any], Any]] = {
    "trim": lambda value: str(value).strip(),
    "lower": lambda value: str(value).lower(),
    "upper": lambda value: str(value).upper(),
    "string": str,
    **dict.fromkeys(("as_bool", "as_native", "as_text"), lambda value: value),
}
_COMPARISONS: Mapping[str, Callable[[Any, Any], bool]] = {
    "eq": lambda left, right: left == right,
    "ne": lambda left, right: left != right,
    "in": lambda left, right: left in right,
    "notin": lambda left, right: left not in right,
}


class _Unknown(Exception):
    """Only dbt could work it out."""


@dataclass(frozen=True)
class Context:
    """What settings may read. Whatever it lacks makes those that read it unknown."""

    target: Mapping[str, str]
    variables: Mapping[str, Any]

    def text(self, setting: object) -> str | None:
        """A setting as dbt reads it. None if it is empty or unknown."""
        if setting is None or isinstance(setting, dict | list):
            return None
        return self.output(parsed_once(str(setting))) if "{" in str(setting) else str(setting).strip() or None

    def output(self, code: Code, *arguments: object) -> str | None:
        """What a text or a macro gives. None if that is empty or unknown."""
        if not isinstance(tree := code.tree, nodes.Template | nodes.Macro):
            return None
        parameters = (name.name for name in getattr(tree, "args", ()))
        names = {"target": self.target, **dict(zip(parameters, arguments, strict=False))}
        try:
            text = self._run(tree.body, names).strip()
        except (_Unknown, KeyError, TypeError, RecursionError):
            return None
        return text if text and "{" not in text else None  # a variable may hold more Jinja

    def _run(self, body: Iterable[nodes.Node], names: dict[str, Any]) -> str:
        pieces: list[object] = []
        for statement in body:
            match statement:
                case nodes.Output():
                    pieces += (self._value(node, names) for node in statement.nodes)
                case nodes.Assign(target=nodes.Name(name=name)):
                    names[name] = self._value(statement.node, names)
                case nodes.If():
                    taken = (each for each in (statement, *statement.elif_) if self._value(each.test, names))
                    branch = next(taken, None)
                    pieces.append(self._run(branch.body if branch else statement.else_, names))
                case _:
                    raise _Unknown
        return _joined(pieces)

    def _value(self, node: nodes.Node, names: Mapping[str, Any]) -> Any:
        def value(inner: nodes.Node) -> Any:
            return self._value(inner, names)

        match node:
            case nodes.TemplateData(data=constant) | nodes.Const(value=constant):
                return constant
            case nodes.Name():
                return names[node.name]
            case nodes.Getattr():
                return value(node.node)[node.attr]
            case nodes.List() | nodes.Tuple():
                return [_joined([value(item)]) for item in node.items]
            case nodes.Concat():
                return _joined(map(value, node.nodes))
            case nodes.Add() if isinstance(left := value(node.left), str):
                return _joined([left, value(node.right)])
            case nodes.Not():
                return not value(node.node)
            case nodes.And():
                return value(node.left) and value(node.right)
            case nodes.Or():
                return value(node.left) or value(node.right)
            case nodes.CondExpr(expr2=nodes.Node() as otherwise):
                return value(node.expr1 if value(node.test) else otherwise)
            case nodes.Compare(ops=[operand]):
                return _COMPARISONS[operand.op](value(node.expr), value(operand.expr))
            case nodes.Test(name="none"):
                return value(node.node) is None
            case nodes.Filter(node=nodes.Node() as inner, args=[], kwargs=[]):
                return _FILTERS[node.name](value(inner))
            case nodes.Call(
                node=nodes.Name(name="var" | "env_var" as function), args=[key, *rest], kwargs=[]
            ):
                known, name = self.variables if function == "var" else os.environ, value(key)
                return value(rest[0]) if rest and name not in known else known[name]
        raise _Unknown


def _joined(values: Iterable[object]) -> str:
    text = ""
    for value in values:
        if isinstance(value, list | dict) or len(text := f"{text}{value}") > _LONGEST:
            raise _Unknown
    return text
