"""The edits to a dbt project that may change what a node holds, found from its files alone."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from troth.base.errors import TrothError
from troth.dbt.former import FormerProject
from troth.dbt.jinja import Code, Reference, without_comments
from troth.dbt.layout import Layout, Node
from troth.dbt.project import mapping
from troth.dbt.sync.markers import KEY
from troth.dbt.sync.resolve import Resolver
from troth.diff.constraints import sql_tokens
from troth.diff.dbt_names import Edit, Names, may_do_otherwise
from troth.diff.dbt_outside import Outside

REBUILT = (None, "table", "view", "ephemeral", "materialized_view")
"""The materializations that give a node just the rows of its SQL, whatever it had before."""
_OF_A_FRESH_BUILD = ("column_types", "delimiter")
_OF_OTHER_BUILDS = (
    *("enabled", "materialized", "unique_key", "incremental_strategy", "incremental_predicates"),
    *("merge_update_columns", "merge_exclude_columns", "event_time", "begin", "batch_size", "lookback"),
    *("strategy", "updated_at", "check_cols", "hard_deletes", "invalidate_hard_deletes"),
    *("pre-hook", "pre_hook", "post-hook", "post_hook", "sql_header"),
)
"""The settings that bear on a node's rows in ways that the result of its SQL does not show."""


class DbtEdits:
    """What differs between a dbt project and its former self. A node is named as its file is."""

    def __init__(self, layout: Layout, former: FormerProject, environment: Collection[str]) -> None:
        """`environment` are the variables of `.env` that changed."""
        self.layout, self.former, self._environment = layout, former, environment
        self.resolver = Resolver(layout, by_physical_name=False)

    @cached_property
    def then(self) -> Resolver | None:
        """The resolver of the former project. None if no file changed, or it cannot be read."""
        try:
            return Resolver(self.former.layout, by_physical_name=False) if self.former.changed else None
        except TrothError:
            return None

    @cached_property
    def names(self) -> Names:
        return Names(self.resolver, self.then, self.former, self._environment)

    @cached_property
    def _outside(self) -> Outside:
        return Outside(self.layout, self.former)

    @cached_property
    def by_node(self) -> dict[Node, list[Edit]]:
        """The edits to each node that has any of its own. A node that is new has none."""
        if not (self.former.changed or self._environment or self._outside.data_files):
            return {}
        nodes = (node for node in self.layout.code if not self.then or node in self.then.layout.code)
        found = {node: list(dict.fromkeys(self._edits(node))) for node in nodes}
        return {node: edits for node, edits in found.items() if edits}

    @cached_property
    def has_any(self) -> bool:
        """Whether any node may have other code, a package's included."""
        return bool(
            self.by_node
            or self.names.has_changes
            or (self.then and self.layout.code.keys() - self.then.layout.code.keys())
        )

    @cached_property
    def has_other_versions(self) -> bool:
        """Whether the former project asks for a package, or a version of one, that this one does not."""
        now = self.layout.project.packages
        return bool(self.then) and any(each not in now for each in self.former.layout.project.packages)

    @cached_property
    def has_other_packages(self) -> bool:
        """Whether it has other versions, or a file of a local package changed that is no macro."""
        local = self.layout.project.local_packages
        places = {
            path.resolve()
            for each in local
            for path in (each.file, *each.folders("model"), *each.folders("seed"))
        }
        is_packaged = (
            file.is_dir() or not places.isdisjoint((file, *file.parents)) for file in self.former.changed
        )
        return self.has_other_versions or any(is_packaged)

    def parents(self, node: Node) -> list[Node]:
        """What it refers to, also through macros. A source that has a seed's name is taken for that seed."""
        if node.kind == "seed":
            return []
        if node.kind == "source":
            seed = Node("seed", str(self.layout.entries_of(node)[0].get("identifier") or node.name))
            return [seed] if seed in self.layout.code else []
        code = self.layout.code_of(node)
        calls = (call for each in (code, *self.names.macros_behind(code.names)) for call in each.references)
        return list(filter(None, map(self._referred, calls)))

    def is_provable(self, node: Node) -> bool:
        """Whether equal rows on one target would settle its edits. Code may do otherwise in another run."""
        edits = self.by_node.get(node, ())
        if not all(edit.is_provable for edit in edits):
            return False
        if node.kind in ("source", "seed") or not any(edit.is_logic for edit in edits):
            return True
        codes = [each.layout.code_of(node) for each in (self.resolver, self.then) if each]
        macros = self.names.macros_behind(name for code in codes for name in code.names)
        return not any(map(may_do_otherwise, (*codes, *filter(self.names.is_own, macros))))

    def _edits(self, node: Node) -> Iterator[Edit]:
        if self.then:
            yield from self._own(node, self.then.layout)
        yield from self._outside.writes_to(node)
        if node.kind == "source":
            definition = _definition(node, self.layout)
            yield from self.names.edits_behind(Code(str(definition)))
            if any(key.startswith("external") for key, _ in definition):
                yield from self._outside.files_in([f"{node.name} {definition}"])
        elif node.kind != "seed":
            code = self.layout.code_of(node)
            yield from self._everywhere
            yield from self.names.edits_behind(code)
            if self._outside.data_files:
                macros = filter(self.names.is_own, self.names.macros_behind(code.names))
                yield from self._outside.files_in([each.text for each in (code, *macros)])
            yield from self._behind_settings([entry.get("config") for entry in self.layout.entries_of(node)])

    def _own(self, node: Node, then: Layout) -> Iterator[Edit]:
        path = self.layout.code[node]
        if node.kind == "source":
            if _definition(node, self.layout) != _definition(node, then):
                yield Edit(f"the {node}")
            return
        old, new = then.code_of(node), self.layout.code_of(node)
        if node.kind == "seed":
            is_touched = path.resolve() in self.former.commit.changed
            if is_touched and path.read_bytes() != then.code[node].read_bytes():  # or it has only moved
                yield Edit(path.as_posix())
        elif old.text != new.text and _meaning(old) != _meaning(new):
            yield Edit(path.as_posix(), is_logic=old.logic != new.logic)
        for key in self._changed_settings(node, then):
            yield Edit(f"the `{key}` of {node.name}", is_provable=key not in _OF_OTHER_BUILDS)

    def _changed_settings(self, node: Node, then: Layout) -> Iterator[str]:
        def written(layout: Layout) -> str:
            configs = [entry.get("config") for entry in layout.entries_of(node)]
            return str([layout.project.settings.get(f"{node.kind}s"), configs, layout.code_of(node).text])

        old, new, code = written(then), written(self.layout), self.layout.code_of(node)
        if old == new and self.former.of(self.layout.code[node]) == then.code[node]:
            return
        reads_its_own = (
            "config.get" in code.text or "config.meta" in code.text or "config.require" in code.text
        )
        own = ("meta", *sorted(code.names)) if reads_its_own else ()
        for key in (
            key for key in dict.fromkeys((*_OF_A_FRESH_BUILD, *_OF_OTHER_BUILDS, *own)) if key in old + new
        ):
            was, now = (_setting(each, node, key) for each in (then, self.layout))
            if was != now and not (key == "materialized" and was in REBUILT and now in REBUILT):
                yield key

    def _behind_settings(self, settings: object) -> list[Edit]:
        """The edits that hooks and other settings use. What a hook does is not in a model's SQL."""
        found = self.names.edits_behind(Code(str(settings))) if "{{" in str(settings) else []
        return [replace(edit, is_provable=False) for edit in found]

    @cached_property
    def _everywhere(self) -> list[Edit]:
        """The edits that may reach every model. Those of dbt_project.yml are not told apart by folder."""
        if self.former.changed and not self.then:
            return [Edit("the dbt project, which cannot be read at the base", is_provable=False)]
        now, then = self.layout.project.settings, (self.then or self.resolver).layout.project.settings
        hooks = ("on-run-start", "on-run-end")
        return [
            *(
                Edit(f"`{key}`", is_provable=False)
                for key in (*hooks, "dispatch")
                if then.get(key) != now.get(key)
            ),
            *self._behind_settings([now.get(key) for key in (*hooks, "models", "snapshots")]),
            *self.names.changed_machinery,
            *self._outside.sessions,
            *([Edit("a package", is_logic=False)] if self.has_other_packages else ()),
        ]

    def _referred(self, call: Reference) -> Node | None:
        if call.source:
            return source if (source := Node("source", call.name, call.source)) in self.layout.code else None
        model = Node("model", call.name, version=call.version or self.resolver.latest.get(call.name))
        others = (Node("snapshot", call.name), Node("seed", call.name))
        return as_written(model, self.resolver) or next(filter(self.layout.code.__contains__, others), None)


def as_written(node: Node, resolver: Resolver) -> Node | None:
    """A node as `Layout.code` names it, where a version of a model goes by its file."""
    if not (file := resolver.code(node)):
        return None
    return Node("model", file.stem) if node.kind == "model" else node


def _meaning(code: Code) -> object:
    if code.is_python:
        return [line.rstrip() for line in code.text.splitlines() if line.strip()]
    return code.outline if code.is_block else sql_tokens(without_comments(code.text))


def _setting(layout: Layout, node: Node, key: str) -> Any:
    """A node's setting. Hooks and mappings add up over the levels, so for those it is all of them."""
    value = layout.setting(node, key)
    if "hook" not in key and not isinstance(value, dict):
        return value
    levels = [*layout.project_settings(node, layout.code[node], key), layout.code_of(node).setting(key)]
    levels += (mapping(entry.get("config")).get(key) for entry in layout.entries_of(node))
    own = ({k: v for k, v in each.items() if k != KEY} if isinstance(each, dict) else each for each in levels)
    return list(filter(None, own))


def _definition(source: Node, layout: Layout) -> list[Any]:
    """What says which rows a source is."""
    keys = ("identifier", "schema", "database", "external", "external_location", "formatter")
    holders = (
        holder
        for entry in layout.entries_of(source)
        for level in (entry, mapping(entry.get("config")))
        for holder in (level, mapping(level.get("meta")))
    )
    return [(key, holder[key]) for holder in holders for key in keys if key in holder]
