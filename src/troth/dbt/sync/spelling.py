"""How a contract's names and words are written for dbt: in markers, in file names and in Jinja.

dbt renders all text. A contract's words stay literal, and only sync's own expressions are live.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from troth.checks.model import Promise
from troth.dbt.layout import Node

# The format's own names for checks, where they are not the runner's.
_TYPES = {
    "field_primary_key_required": "field_required",
    "field_primary_key_unique": "field_unique",
    "field_max_length": "field_length",
}
_LONGEST = 63  # PostgreSQL's limit, which a test's name meets under `store_failures`
_RESERVED = frozenset(
    """
    all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast
    check collate collation column columns concurrently constraint create cross current_catalog current_date
    current_role current_schema current_time current_timestamp current_user default deferrable desc describe
    distinct do else end except false fetch for foreign freeze from full generated glob grant group having
    ilike in initially inner intersect into is isnull join lambda lateral leading left like limit localtime
    localtimestamp map natural not notnull null offset on only or order outer overlaps pivot pivot_longer
    pivot_wider placing positional primary qualify references returning right select semi session_user show
    similar some struct summarize symmetric system_user table tablesample then to trailing true try_cast
    union unique unpack unpivot user using variadic verbose when where window with
    """.split()  # noqa: SIM905
)

_SLOT = r"_troth_(?:relation|text)_\d+_"


@cache
def needs_quotes(column: str) -> bool:
    return column in _RESERVED or not re.fullmatch(r"[a-z_][a-z0-9_]*", column)


def fold(name: object) -> str:
    return str(name).strip('"`').casefold()


def slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", text)


def marker_key(promise: Promise) -> str:
    """A promise's key in a marker: safe in a dbt selector, and as distinct as its check key."""
    key = promise.key
    if promise.type in _TYPES and key.endswith(promise.type):
        key = key.removesuffix(promise.type) + _TYPES[promise.type]
    return key if slug(key) == key else f"{slug(key)}_{digest(key)}"


def without_hash(key: object) -> str:
    """A key without the hash of its rule's wording, which it has if the rule has no `id`."""
    return re.sub(r"_[0-9a-f]{6}$", "", str(key))


def file_stem(contract_id: str, version: str, table: str, label: str) -> str:
    """A singular test's name: distinct across the project, also where a file system ignores letter case."""
    parts = (contract_id, version, table, label)
    stem = "__".join(map(slug, parts))
    if len(stem) <= _LONGEST and "__".join(parts[2:]) == "__".join(map(slug, parts[2:])).lower():
        return stem
    return f"{stem[: _LONGEST - 9].rstrip('_')}_{digest(repr(parts))}"


def plain_stem(node: Node, label: str) -> str:
    """A singular test's name in the lock layout. It has nothing in it that a contract's version changes."""
    parts = filter(
        None, (node.source and "source", node.source, node.name, node.version and f"v{node.version}")
    )
    names = (*parts, label)
    stem = "__".join(map(slug, names))
    if len(stem) <= _LONGEST and stem.lower() == "__".join(names) and "__" not in "".join(names[:-1]):
        return stem
    return f"{stem[: _LONGEST - 9].rstrip('_')}_{digest(repr(names))}"


def with_hash(label: str, key: str) -> str:
    return f"{label}_{digest(key)}"


def own_name(test: str, key: str) -> str:
    """A `name` for a generic test that stands beside another of its kind, so that dbt tells them apart."""
    return file_stem("contract", test, "", key).replace("____", "__")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def literal(value: Any) -> Any:
    """The value with Jinja's tags escaped, so that dbt gives it back. `raw` could not hold `endraw`."""
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", value) if isinstance(value, str) else value


def string_literal(text: str) -> str:
    return f"'{text}'" if re.fullmatch(r"[\w .-]*", text) else json.dumps(text, ensure_ascii=False)


def reference(node: Node) -> str:
    if node.source:
        return f"source({string_literal(node.source)}, {string_literal(node.name)})"
    if not node.version:
        return f"ref({string_literal(node.name)})"
    version = node.version if node.version.isdigit() else string_literal(node.version)
    return f"ref({string_literal(node.name)}, v={version})"


class Template:
    """Hands out stand-ins for expressions, which pass through the SQL layer as plain names."""

    def __init__(self, variables: Mapping[tuple[str, str | None], str]) -> None:
        self.variables = variables
        self._slots: dict[str, str] = {}

    def relation(self, node: Node) -> str:
        return self._slots.setdefault(reference(node), f"_troth_relation_{len(self._slots)}_")

    def text(self, expression: str) -> str:
        return self._slots.setdefault(expression, f"_troth_text_{len(self._slots)}_")

    def is_slot(self, name: str) -> bool:
        return name.startswith(("_troth_relation_", "_troth_text_"))

    def has_variable(self, text: str) -> bool:
        return any(stand_in in text for stand_in in self.variables.values())

    def render(self, text: str) -> str:
        expressions = {slot: expression for expression, slot in self._slots.items()}
        expressions |= {stand_in: _env_var(*variable) for variable, stand_in in self.variables.items()}
        live = "|".join([_SLOT, *self.variables.values()])
        pieces = re.split(f"({live})", text)
        # A brace just before one of our expressions would join it.
        return "".join(
            f"{{{{ {expressions[piece]} }}}}"
            if piece in expressions
            else re.sub(r"\{$", "{{ '{' }}", literal(piece))
            for piece in pieces
        )


def _env_var(name: str, default: str | None) -> str:
    """The `env_var()` call for a contract's variable. ODCS treats an empty one as unset."""
    return f"env_var('{name}')" if default is None else f"env_var('{name}', '') or {string_literal(default)}"
