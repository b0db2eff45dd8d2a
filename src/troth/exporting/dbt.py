"""dbt's YAML for models or for sources: what `troth dbt sync` would write into an empty project."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from troth.base import yamledit
from troth.base.errors import TrothError
from troth.checks import measures as m
from troth.contract.model import Contract, Table
from troth.contract.variables import Deferred
from troth.dbt.layout import Entry, Layout, Node
from troth.dbt.project import DbtProject, dbt_version
from troth.dbt.sync import markers
from troth.dbt.sync.merge import Merger
from troth.dbt.sync.plan import Planner
from troth.dbt.sync.render import Rendering, SyncOptions, render
from troth.dbt.sync.resolve import Resolver
from troth.dbt.sync.spelling import Template
from troth.dbt.sync.wanted import Authored, Generic
from troth.exporting.job import Job, identifier


@dataclass(frozen=True)
class _ExportResolver(Resolver):
    """A resolver for a project that holds the exported tables and nothing else."""

    nodes: dict[Table, Node]

    def existing(self, table: Table, contract: Contract, beside: Contract | None = None) -> Node | None:
        return self.nodes.get(table)


def export(job: Job, as_sources: bool, variables: Deferred, version: str | None) -> str:
    template = Template(variables.stand_ins)
    nodes, skeleton = (_sources if as_sources else _models)(job, template)
    with TemporaryDirectory() as folder:
        file = Path(folder, "models", "export.yml")
        file.parent.mkdir()
        file.write_text(yamledit.dump({"version": 2, **skeleton}), encoding="utf-8")
        layout = Layout(DbtProject(Path(folder)))
        only = job.tables[0].name if len(job.tables) < len(job.contract.tables) else None
        options = SyncOptions(
            only, job.server.name if job.server else None, enforce=not as_sources, only_yaml=True
        )
        rendering = render(job.compiled, _ExportResolver(layout, False, nodes), template, options)
        if gap := next((gap for gap in rendering.gaps if gap.kind == "mistake"), None):
            raise TrothError(f"{gap.promise.span}: {gap.reason}", gap.hint)
        merger = Merger(
            markers.Syntax.of(dbt_version(layout.project, version, may_run=False), None), prune=False
        )
        Planner(layout, merger, whole_contracts=False, is_gone=lambda _: False).plan([rendering])
    _account(rendering, job)
    return yamledit.dump(_unmarked(layout.files[file].data))


def _names(job: Job) -> dict[Table, str]:
    names: dict[Table, str] = {}
    for table in job.tables:
        names[table] = identifier(table.name, names.values())
    return names


def _models(job: Job, template: Template) -> tuple[dict[Table, Node], Entry]:
    nodes, entries = {}, []
    kinds = {c.table: (c, c.measure.kind) for c in job.checks if isinstance(c.measure, m.TableKind)}
    for table, name in _names(job).items():
        nodes[table], config = Node("model", name), {}
        if (physical := table.physical_name.split(".")[-1]) != name:
            config["alias"] = template.render(physical)
        if "." in table.physical_name:
            job.notes.append(f"The dbt project decides in which schema {table.label} is built.")
        if table in kinds:
            config["materialized"] = kinds[table][1].replace(" ", "_")
            job.carry(kinds[table][0].promise)
        entries.append({"name": name} | ({"config": config} if config else {}))
    return nodes, {"models": entries}


def _sources(job: Job, template: Template) -> tuple[dict[Table, Node], Entry]:
    server = job.server
    default = job.schema
    if server and server.type != "duckdb" and server.schema_key != "database":  # a file, or the schema itself
        database = server.get("catalog") or server.get("project") or server.get("database")
    else:
        database = None
    nodes, sources = {}, dict[tuple[str | None, ...], Entry]()
    for table, name in _names(job).items():
        *qualifiers, physical = table.physical_name.split(".")
        place = (*(database, default)[: max(0, 2 - len(qualifiers))], *qualifiers[-2:])
        if place not in sources:
            fallback = table.custom("dbtSource") or job.contract.id
            is_named = place[1] and not template.has_variable(place[1])
            title = identifier(str(place[1] if is_named else fallback), [s["name"] for s in sources.values()])
            where = zip(("database", "schema"), place, strict=True)
            stated = {key: template.render(part) for key, part in where if part}
            sources[place] = {"name": title, **stated, "tables": []}
        spelt = {"identifier": template.render(physical)} if physical != name else {}
        sources[place]["tables"].append({"name": name, **spelt})
        nodes[table] = Node("source", name, sources[place]["name"])
    return nodes, {"sources": list(sources.values())}


def _account(rendering: Rendering, job: Job) -> None:
    kinds = {check.promise for check in job.checks if isinstance(check.measure, m.TableKind)}
    for gap in rendering.gaps:
        if gap.promise not in kinds:
            job.leave_out(gap.promise, gap.reason)
    for table in rendering.tables:
        for check in table.enforced:
            job.carry(check.promise)
        for test in table.tests:
            for check in test.checks:
                if isinstance(test, Generic | Authored):
                    job.carry(check.promise)
                elif isinstance(check.measure, m.Orphans) and check.measure.parent not in job.tables:
                    job.leave_out(check.promise, "Its parent is not in this file. `troth dbt sync` finds it.")
                else:
                    job.leave_out(check.promise, "Its test is a file of SQL, which `troth dbt sync` writes.")


def _unmarked(data: Any) -> Any:
    """The data without sync's markers, so that it is the user's own. A later sync adopts its tests."""
    if isinstance(data, list):
        return [_unmarked(item) for item in data]
    if not isinstance(data, dict):
        return data
    entries = {key: _unmarked(value) for key, value in data.items() if key != markers.KEY}
    return {key: value for key, value in entries.items() if value != {} or key not in ("meta", "config")}
