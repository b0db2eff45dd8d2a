"""The reports of `troth impact` and `troth lineage`: a tree for a person, JSON and Mermaid."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from troth.base.text import Style, first_few, mermaid_text, one_line, plural
from troth.report.base import Display, Report
from troth.tracing.model import Link, Reached, Trace, Unknown, by_owner

CAVEAT = "Scripts, extracts and queries that troth was not shown may depend on it too."

_PLURALS = {"query": "queries", "analysis": "analyses", "saved query": "saved queries"}
_WORDS = {
    "filter": "filters on",
    "join": "joins on",
    "group": "groups by",
    "order": "sorts by",
    "union": "unions",
    "mention": "mentions",
    "config": "is configured with",
    "relationship": "refers to",
}
_USES = {
    "filter": "to filter",
    "join": "to join",
    "group": "to group",
    "order": "to sort",
    "union": "in a union",
    "mention": "only mentioned",
    "config": "in a setting",
    "relationship": "referred to",
    "unknown": "may be used",
}
"""What a column upstream is needed for, where it gives no value."""
_SHAPES = {
    "source": '[("{}")]',
    "seed": '[("{}")]',
    "exposure": '(["{}"])',
    "contract": '{{{{"{}"}}}}',
    "query": '[/"{}"/]',
    "rule": '[/"{}"/]',
}
_DEEPEST = 24

Json = dict[str, Any]


@dataclass(frozen=True, repr=False)
class ImpactReport(Report):
    """All that a change to a table or a column would reach."""

    trace: Trace

    @property
    def affected(self) -> tuple[Reached, ...]:
        return self.trace.reached

    @property
    def unknown(self) -> tuple[Unknown, ...]:
        return self.trace.unknown

    @property
    def notes(self) -> tuple[str, ...]:
        return self.trace.notes

    def to_json(self) -> Any:
        return as_json(affected=self.trace)

    def to_mermaid(self) -> str:
        return _as_mermaid(self.trace)

    def to_text(self, display: Display) -> str:
        return _impact_as_text(self.trace, display.style)


@dataclass(frozen=True, repr=False)
class LineageReport(Report):
    """All that lies upstream and downstream of a table or a column."""

    up: Trace
    down: Trace

    @property
    def upstream(self) -> tuple[Reached, ...]:
        return self.up.reached

    @property
    def downstream(self) -> tuple[Reached, ...]:
        return self.down.reached

    @property
    def unknown(self) -> tuple[Unknown, ...]:
        return tuple(dict.fromkeys((*self.up.unknown, *self.down.unknown)))

    @property
    def notes(self) -> tuple[str, ...]:
        return self.down.notes

    def to_json(self) -> Any:
        return as_json(upstream=self.up, downstream=self.down)

    def to_mermaid(self) -> str:
        return _as_mermaid(self.down, self.up)

    def to_text(self, display: Display) -> str:
        return _lineage_as_text(self.up, self.down, display.style)


def _impact_as_text(trace: Trace, style: Style) -> str:
    tally = f"{style('Affected:', 'bold')} {_tally(trace)}."
    if trace.unaffected and trace.column:
        readers = plural(trace.unaffected, "other reader")
        tally += f" No use of `{trace.column}` was found in {readers} of these tables."
    return _page(
        _tree(trace, style), _owners(trace, style), *_doubts([trace], style), [tally, style(CAVEAT, "dim")]
    )


def _lineage_as_text(up: Trace, down: Trace, style: Style) -> str:
    return _page(
        [style("Upstream", "bold"), *_tree(up, style, upstream=True)],
        [style("Downstream", "bold"), *_tree(down, style)],
        *_doubts([up, down], style),
        [f"Upstream: {_tally(up)}. Downstream: {_tally(down)}.", style(CAVEAT, "dim")],
    )


def as_json(**traces: Trace) -> Json:
    """Traces as JSON, in which what each one reached stands under its keyword."""
    first = next(iter(traces.values()))
    return {
        "formatVersion": 1,
        "origins": [_reached(origin, {}) for origin in first.origins],
        "column": first.column,
        **{key: _all_reached(trace) for key, trace in traces.items()},
        "unknown": [
            {"name": each.name, "kind": each.kind, "reason": each.reason, "hint": each.hint}
            for each in unknown_of(traces.values())
        ],
        "notes": [*notes_of(traces.values()), CAVEAT],
    }


def _as_mermaid(down: Trace, up: Trace | None = None) -> str:
    """A flowchart whose arrows follow the data. A dotted one is a filter, a join or an assumption."""
    traces = [trace for trace in (up, down) if trace]
    things = {each.id: each for trace in traces for each in (*trace.origins, *trace.reached)}
    keys = {id: f"n{number}" for number, id in enumerate(things)}
    lines = [keys[id] + _SHAPES.get(each.kind, '["{}"]').format(_label(each)) for id, each in things.items()]
    for trace in traces:
        for each in trace.reached:
            for previous, links in _by_previous(each.links).items():
                is_reversed = trace is up and each.kind != "contract"
                start, end = (each.id, previous) if is_reversed else (previous, each.id)
                lines.append(f"{keys[start]} {_arrow(links)} {keys[end]}")
    lines += (f"style {keys[origin.id]} stroke-width:3px" for origin in down.origins)
    doubts = [
        *(f"Unknown: {u.name}. {u.reason} {u.hint or ''}" for u in unknown_of(traces)),
        *notes_of(traces),
        CAVEAT,
    ]
    lines.append(f'notes["{"<br>".join(map(mermaid_text, doubts))}"]')
    lines.append("style notes fill:none,stroke:none")
    return "\n".join(["flowchart LR", *(f"  {line}" for line in dict.fromkeys(lines))])


def _page(*blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, map("\n".join, blocks)))


def _tree(trace: Trace, style: Style, upstream: bool = False) -> Iterator[str]:
    """The lines of a tree, with each thing under what first led to it. A chain may be too long to recurse."""
    names = _names(trace)
    below: dict[str, list[Reached]] = {}
    for each in sorted(trace.reached, key=lambda each: (each.kind != "contract", each.name)):
        below.setdefault(each.links[0].previous, []).append(each)
    pending = [(origin, "", "") for origin in reversed(trace.origins)]
    while pending:
        thing, branch, stem = pending.pop()
        name = thing.name if branch or not trace.column else f"{thing.name}.{trace.column}"
        details = "; ".join(_details(thing, names, bool(trace.column), upstream)) if branch else ""
        color = ["yellow"] if "unknown" in thing.via else []
        parts = (style(one_line(name), "bold"), style(thing.kind, "dim"), style(one_line(details), *color))
        yield style(branch, "dim") + "  ".join(filter(None, parts))
        stem = stem[-3 * _DEEPEST :]
        for place, child in enumerate(reversed(below.get(thing.id, []))):
            pending.append((child, stem + ("├─ " if place else "└─ "), stem + ("│  " if place else "   ")))


def _details(thing: Reached, names: dict[str, str], by_column: bool, upstream: bool) -> Iterator[str]:
    if thing.kind == "contract":
        yield thing.path or ""
        return
    if thing.columns and not thing.sql:
        yield ", ".join(_marked(name, thing.links) if upstream else name for name in thing.columns)
    for via, words in _WORDS.items():
        columns = dict.fromkeys(link.column for link in thing.links if link.via == via and link.column)
        if columns and not upstream:
            yield f"{words} {', '.join(columns)}"
    if "unknown" in thing.via:
        yield "troth cannot follow it, and assumes that it depends"
    elif by_column and thing.whole and not thing.sql and thing.via != ("declared",):
        yield "any of its columns may be used" if upstream else "any row or column may change"
    if others := [names[id] for id in _by_previous(thing.links)][1:]:
        yield f"also {'feeds' if upstream else 'from'} {first_few(others, 3)}"
    if thing.url:
        yield thing.url
    if thing.calls and thing.calls > 1:
        yield plural(thing.calls, "call")
    if thing.sql:
        text = one_line(thing.sql)
        yield text if len(text) <= 70 else f"{text[:67]}..."


def _marked(column: str, links: Sequence[Link]) -> str:
    """A column's name, followed by what it does if it gives no value."""
    vias = dict.fromkeys(link.via for link in links if link.column == column.lower())
    uses = (_USES.get(via, via) for via in vias)
    return column if "select" in vias or not vias else f"{column} ({', '.join(uses)})"


def _owners(trace: Trace, style: Style) -> Iterator[str]:
    """The lines that list owners. A table has its contract's, so contracts are not listed again."""
    things = (each for each in (*trace.origins, *trace.reached) if each.kind != "contract")
    if groups := by_owner(things):
        yield style("Owners", "bold")
    for (owners, support), theirs in groups.items():
        yield "  " + style(one_line(", ".join(map(str, owners)) or "No owner is named"))
        yield "    for " + style(one_line(first_few([each.name for each in theirs])))
        yield from ("    at " + style(one_line(str(channel)), "cyan") for channel in support)


def _doubts(traces: Sequence[Trace], style: Style) -> Iterator[Iterable[str]]:
    alike: dict[tuple[str, str | None], list[str]] = {}
    for each in unknown_of(traces):
        alike.setdefault((each.reason, each.hint), []).append(each.name)
    for (reason, hint), names in alike.items():
        head = f"{style('UNKNOWN', 'bold', 'yellow')} {style(one_line(first_few(names)), 'bold')}"
        advice = [f"  {style(one_line(hint), 'cyan')}"] if hint else []
        yield [head, f"  {style(one_line(reason))}", *advice]
    yield [f"{style('NOTE', 'yellow')} {one_line(note)}" for note in notes_of(traces)]


def _tally(trace: Trace) -> str:
    counts = Counter(each.kind for each in trace.reached)
    parts = [
        f"{n:,} {_PLURALS[kind]}" if n > 1 and kind in _PLURALS else plural(n, kind)
        for kind, n in counts.items()
    ]
    unknown = f" (troth could not follow {len(trace.unknown):,}, listed above)" if trace.unknown else ""
    return (", ".join(parts) or "nothing that troth can see") + unknown


def _all_reached(trace: Trace) -> list[Json]:
    names = _names(trace)
    return [_reached(each, names) for each in trace.reached]


def _reached(thing: Reached, names: dict[str, str]) -> Json:
    return {
        "name": thing.name,
        "kind": thing.kind,
        "columns": list(thing.columns),
        "via": list(thing.via),
        "whole": thing.whole,
        "id": thing.id,
        "links": [
            {"id": link.previous, "name": names[link.previous], "column": link.column, "via": link.via}
            for link in thing.links
        ],
        "owners": [{"name": owner.name, "contact": owner.contact} for owner in thing.owners],
        "support": [{"channel": channel.name, "url": channel.url} for channel in thing.support],
        "path": thing.path,
        "url": thing.url,
        "sql": thing.sql,
        "calls": thing.calls,
    }


def _label(thing: Reached) -> str:
    columns = [one_line(first_few(thing.columns))] if thing.columns and thing.kind != "contract" else []
    return "<br>".join(map(mermaid_text, [f"{thing.name} ({thing.kind})", *columns]))


def _arrow(links: Sequence[Link]) -> str:
    vias = dict.fromkeys(link.via for link in links)
    if "contract" in vias:
        return "---"
    line = "-->" if vias.keys() & {"select", "table", "declared"} else "-.->"
    marked = [via for via in vias if via not in ("select", "table", "declared")]
    return f"{line}|{', '.join(marked)}|" if marked else line


def _by_previous(links: Iterable[Link]) -> dict[str, list[Link]]:
    groups: dict[str, list[Link]] = {}
    for link in links:
        groups.setdefault(link.previous, []).append(link)
    return groups


def _names(trace: Trace) -> dict[str, str]:
    return {each.id: each.name for each in (*trace.origins, *trace.reached)}


def unknown_of(traces: Iterable[Trace]) -> list[Unknown]:
    return list(dict.fromkeys(each for trace in traces for each in trace.unknown))


def notes_of(traces: Iterable[Trace]) -> list[str]:
    return list(dict.fromkeys(note for trace in traces for note in trace.notes))
