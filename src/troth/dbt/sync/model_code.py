"""What a model's code does, as far as can be told without dbt: its columns, their casts, and its hooks.

Its Jinja is rendered offline, and all that needs dbt or a warehouse comes out as `_UNKNOWN`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment
from sqlglot import exp

from troth.dbt.jinja import EXTENSIONS
from troth.dbt.layout import Node
from troth.dbt.sync import markers
from troth.dbt.sync.resolve import Model, Resolver, seed_values
from troth.sql.lineage.flow import Output, Scope, Shape, Star, TableName, Unreadable, Use
from troth.sql.lineage.reader import Ctes, Expression, FlowReader, _makes_rows
from troth.sql.lineage.statement import flow_of, parse

_UNKNOWN = "_troth_unknown_"
_REF = "_troth_ref_"

_MADE: TableName = ()
"""The table of a `Use` that the query makes itself. Its column is the type of the cast, or `_COMPUTED`."""
_COMPUTED = ""

_TYPE_BY_MACRO = re.compile(rf"(?i)(::\s*|\bas\s+(?={_UNKNOWN}\s*\))){_UNKNOWN}")

_HOOK_KEYS = ("post_hook", "post-hook")
_NO_CODE = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_HARMLESS = re.compile(
    r"(grant|revoke|comment|analy[sz]e|vacuum|optimize|cluster|reindex|checkpoint|set|reset|begin|commit"
    r"|(create|drop) (unique )?(index|statistics|policy)"
    r"|alter table \S+ (owner to|(enable|force) row level security)[^,]*$)\b"
)
_WRITES = re.compile(
    r"(?:insert into|merge into|update|delete from|(?:alter|truncate) table(?: if exists)?)"
    r"(?: only)? ([^ (]+)"
)


@dataclass(frozen=True)
class Selected:
    """A column that a model selects."""

    name: str
    """Its name in lower case. Empty if the engine chooses it."""
    alias: exp.Identifier | None = None
    """The alias that named it, as that was written."""
    cast: str | None = None
    is_collated: bool = False


@dataclass(frozen=True)
class Selection:
    """The columns that a model selects, as far as its file tells."""

    columns: tuple[Selected, ...] = ()
    is_ordered: bool = False
    """Whether these are all that the SQL shows, in the order that they are built in."""
    has_macros: bool = False
    """Whether Jinja that only dbt can run may add more."""
    may_expand: bool = False
    """Whether one of them may stand for several, as DuckDB's `unnest` of a struct does."""

    def find(self, name: str) -> Selected | None:
        return next((column for column in self.columns if column.name == name.lower()), None)


@dataclass(frozen=True)
class Selections:
    """Reads what models select, following `*` and plain columns through `ref()`, though not to a source."""

    resolver: Resolver
    dialect: str
    _known: dict[Node, Selection] = field(default_factory=dict)
    _casts: dict[tuple[Node, str], set[str]] = field(default_factory=dict)

    def of(self, model: Model) -> Selection:
        if model.node not in self._known:
            self._known[model.node] = Selection()  # for a model that reads itself
            with suppress(Unreadable, RecursionError):
                self._known[model.node] = self._read(model)
        return self._known[model.node]

    def casts(self, model: Model, name: str) -> set[str]:
        """The casts that a column's values come from, here or upstream. A source or a seed adds none.

        `_COMPUTED` is among them if some value has no cast, or comes from code that cannot be read.
        """
        key = (model.node, name.lower())
        if key not in self._casts:
            self._casts[key] = {_COMPUTED}  # for a model that reads itself
            with suppress(Unreadable, RecursionError):
                self._casts[key] = set(self._read_casts(model, name.lower()))
        return self._casts[key]

    def _read_casts(self, model: Model, name: str) -> Iterator[str]:
        for query in self._queries(model):
            if query.is_cut and not any(getattr(item, "name", None) == name for item in query.shape.items):
                yield _COMPUTED
            for use in _origins(query.origins, name):
                if use.table == _MADE:
                    yield use.column or _COMPUTED
                elif parent := self._referred(use.table):
                    yield from self._inherited_casts(parent, use.column or name)
                elif _is_computed(use.table[-1]):
                    yield _COMPUTED

    def _inherited_casts(self, parent: Model, name: str) -> Iterator[str]:
        if parent.holds_constraints:
            yield from filter(None, [parent.stated_types().get(name.casefold())])
        elif parent.node.kind != "seed":
            yield from self.casts(parent, name)

    def _queries(self, model: Model) -> list["_Query"]:
        if not model.code or model.node.kind != "model" or model.code.suffix != ".sql":
            raise Unreadable
        return _queries(model.own_code.text.removeprefix("\ufeff"), self.dialect)

    def _read(self, model: Model) -> Selection:
        if model.node.kind == "seed":
            header = seed_values(model)
            return Selection(tuple(Selected(name.lower()) for name in header), is_ordered=bool(header))
        first, *others = map(self._selection, self._queries(model))
        names = [column.name for column in first.columns]
        agree = all(other.is_ordered and [c.name for c in other.columns] == names for other in others)
        return replace(first, is_ordered=first.is_ordered and agree)

    def _selection(self, query: "_Query") -> Selection:
        columns: list[Selected] = []
        is_ordered, may_expand = query.shape.ordered, query.unnests
        for item in query.shape.items:
            if isinstance(item, Star):
                parent = self._parent(item.table)
                columns += (column for column in parent.columns if column.name not in item.but)
                is_ordered = is_ordered and parent.is_ordered and not parent.has_macros
                may_expand = may_expand or parent.may_expand
            elif item.name is None:
                is_ordered = False
            else:
                columns.append(query.aliased.get(item.name) or self._passed_on(item) or Selected(item.name))
        return Selection(tuple(columns), is_ordered, query.has_macros, may_expand)

    def _passed_on(self, output: Output) -> Selected | None:
        uses = list(output.uses)
        is_plain = len(uses) == 1 and uses[0].column == output.name
        return self._parent(uses[0].table).find(output.name or "") if is_plain else None

    def _referred(self, table: TableName) -> Model | None:
        name = _referred_name(table[0])
        nodes = () if name in self.resolver.latest else (Node("model", name), Node("seed", name))
        return next((Model.of(n, self.resolver) for n in nodes if n in self.resolver.layout.code), None)

    def _parent(self, table: TableName) -> Selection:
        model = self._referred(table)
        if not model or model.holds_constraints:  # built as its YAML says
            return Selection()
        if model.materialized == "incremental":  # its columns stand in the order in which they were added
            return replace(self.of(model), is_ordered=False)
        return self.of(model)


@dataclass(frozen=True)
class _Query:
    """One rendering of a model's SQL, parsed."""

    shape: Shape
    origins: Shape
    aliased: Mapping[str, Selected]
    has_macros: bool
    is_cut: bool
    """Whether a macro's call had to be left out."""
    unnests: bool


@lru_cache(maxsize=1024)
def _queries(code: str, dialect: str) -> list[_Query]:
    return [_query(text, dialect) for text in _render_offline(code)]


def _query(sql: str, dialect: str) -> _Query:
    """The parsed SQL. A macro's call is taken for an expression, and if that fails it is left out."""
    has_macros, sql = _UNKNOWN in sql, _TYPE_BY_MACRO.sub(r"\1json", sql)
    for text in dict.fromkeys((sql, re.sub(rf"\w*{_UNKNOWN}\w*", "", sql))):
        with suppress(Unreadable):
            tokens, tree = parse(text, dialect)
            shape = flow_of(tokens, tree, dialect, lambda _: None).shape
            if not any(isinstance(item, Output) and _UNKNOWN in (item.name or "") for item in shape.items):
                return _Query(
                    shape,
                    _OriginReader(dialect, lambda _: None, frozenset()).statement(tree),
                    {each.name: each for each in _aliased(tree, dialect)},
                    has_macros,
                    is_cut=text != sql,
                    unnests=any(_makes_rows(e) for each in tree.find_all(exp.Select) for e in each.selects),
                )
    raise Unreadable


def _aliased(tree: Any, dialect: str) -> Iterator[Selected]:
    """A query's aliased columns. Of those with one name, the last is the nearest to the result."""
    for alias in sorted(tree.find_all(exp.Alias), key=lambda alias: -alias.depth):
        value = alias.this.unnest()
        cast = value.to.sql(dialect) if isinstance(value, exp.Cast) else None
        yield Selected(alias.alias.lower(), alias.args["alias"], cast, isinstance(value, exp.Collate))


class _OriginReader(FlowReader):
    """Traces where values get their type: in a cast, a computation or a table. It follows only columns."""

    def _value(
        self, nodes: Iterable[Expression], scope: Scope, ctes: Ctes, skip: tuple[type, ...] = ()
    ) -> frozenset[Use]:
        uses: set[Use] = set()
        for value in (node.unalias().unnest() for node in nodes):
            if isinstance(value, exp.Column) and _UNKNOWN not in value.name:
                uses |= super()._value([value], scope, ctes)
            elif isinstance(value, exp.Cast) and not value.is_type("json"):  # which stands for a macro's type
                uses.add(Use(_MADE, value.to.sql(self.dialect)))
            elif not _has_no_fraction(value):
                uses.add(Use(_MADE, _COMPUTED))
        return frozenset(uses)


def _origins(shape: Shape, name: str) -> Iterator[Use]:
    """Where a column's values start. A union's branch whose columns cannot be placed may have made any."""
    yield from shape.find(name)
    yield from (use for use in shape.rows if use.via == "union")


def _has_no_fraction(value: Expression) -> bool:
    call = value.this if isinstance(value, exp.Window) else value
    return bool(value.is_int) or isinstance(call, exp.Null | exp.Count | exp.RowNumber)


def changing_hook(model: Model) -> str | None:
    """What the first post-hook does that may change the model's table. dbt checks its contract earlier."""
    try:
        hooks = [text for hook in _hooks(model) for sql in _flat(hook) for text in _render_offline(sql)]
    except Unreadable:
        return "has Jinja that troth cannot read"
    for sql in (sql for hook in hooks for sql in _NO_CODE.sub(" ", hook).split(";")):
        statement = " ".join(sql.lower().split())
        if statement.startswith(_UNKNOWN):
            return "calls a macro that may change its table"
        if statement and not (_HARMLESS.match(statement) or _writes_elsewhere(statement, model)):
            return f"may change its table with {statement.split()[0].upper()}"
    return None


def _hooks(model: Model) -> list[object]:
    """A model's post-hooks. Those of all levels run: none replaces another."""
    hooks: list[object] = []
    for key in _HOOK_KEYS:
        hooks += (*model.all_in_project(key), *(markers.get(entry, key) for entry in model.entries))

    def config(*mappings: dict[str, object], **named: object) -> str:
        hooks.extend(each[key] for each in (*mappings, named) for key in _HOOK_KEYS if key in each)
        return ""

    code = model.own_code.text
    if any(key in code for key in _HOOK_KEYS):
        _render_offline(code, config=config)
    return hooks


def _flat(hook: object) -> Iterator[str]:
    if isinstance(hook, list | tuple):
        yield from (sql for each in hook for sql in _flat(each))
    elif hook is not None:
        yield str(hook.get("sql", "") if isinstance(hook, dict) else hook)


def _writes_elsewhere(statement: str, model: Model) -> bool:
    """Whether a statement writes to another table than the model's, such as an audit table."""
    found = _WRITES.match(statement)
    table = found[1].rpartition(".")[2].strip('"`[]') if found else _UNKNOWN
    own = str(model.setting("alias") or model.node.name).lower()
    return not (_is_computed(table) or "{" in own or re.fullmatch(rf"{re.escape(own)}(_v\w+)?", table))


def _render_offline(code: str, **names: object) -> list[str]:
    """The text if no condition that only dbt can decide holds, and if all do. Raises `Unreadable`."""
    try:
        compiled = _ENVIRONMENTS[0].compile(code)
        templates = (jinja2.Template.from_code(each, compiled, each.globals) for each in _ENVIRONMENTS)
        return list(dict.fromkeys(template.render(names) for template in templates))
    except Exception:  # a template can raise anything
        raise Unreadable from None


def _is_computed(name: str) -> bool:
    """Whether a table's name came from `ref()` or a macro."""
    return _UNKNOWN in name or _REF in name


def _referred_name(name: str) -> str:
    """What a plain `ref()` was given, if that is where the name came from."""
    found = re.fullmatch(rf"{_REF}((?:[0-9a-f]{{2}})+)", name)
    return bytes.fromhex(found[1]).decode(errors="replace") if found else ""


class _Environment(SandboxedEnvironment):
    """A Jinja sandbox that runs a template's own loops and variables. Anything unknown has this `truth`."""

    def __init__(self, truth: bool) -> None:
        class Unknown(jinja2.ChainableUndefined):
            __hash__ = jinja2.Undefined.__hash__

            def __str__(self) -> str:
                return _UNKNOWN

            def __iter__(self) -> Iterator[Any]:
                yield self

            def __len__(self) -> int:
                return 1

            def __bool__(self, *_: object) -> bool:
                return truth

            __eq__ = __ne__ = __contains__ = __bool__

        super().__init__(undefined=Unknown, extensions=EXTENSIONS)
        self.filters |= dict.fromkeys(("as_bool", "as_native", "as_number", "as_text"), lambda value: value)
        self.globals |= {
            "config": lambda *_, **__: "",
            "execute": True,
            "is_incremental": lambda: False,  # the first build decides the table's columns
            "ref": _ref,
            "source": lambda *_: "_troth_source_",
        }

    def call(self, context: Any, callee: Any, /, *arguments: Any, **named: Any) -> Any:
        is_unknown = isinstance(callee, jinja2.Undefined)
        return callee if is_unknown else super().call(context, callee, *arguments, **named)


def _ref(*names: object, **version: object) -> str:
    """A stand-in for `ref()`. In hexadecimal, a model's name outlasts SQL's rules for names."""
    return _REF + (str(names[0]).encode().hex() if len(names) == 1 and not version else "")


_ENVIRONMENTS = (_Environment(False), _Environment(True))
