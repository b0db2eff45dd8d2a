"""`troth export`: the function and its report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from troth.base import inputs, textfile
from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.base.text import one_line, plural
from troth.checks.compiler import Compiled
from troth.checks.model import Gap, Promise
from troth.contract.model import Contract, Server
from troth.contract.reader import Library
from troth.contract.server_types import ENGINES
from troth.contract.variables import Deferred, conceal
from troth.dbt.engines import dbt_engines
from troth.dbt.sync.scope import prepare_deferring
from troth.engines.registry import flavor_for
from troth.exporting.job import Job
from troth.project.contracts import require_table
from troth.project.discovery import find_contracts, is_contract
from troth.project.servers import choose_servers
from troth.project.settings import Project
from troth.project.workspace import StrPath, Workspace
from troth.report.base import Display, Report
from troth.sql.flavor import Flavor

_DBT = ("dbt-models", "dbt-sources")
_DOCUMENTS = ("markdown", "html")
FORMATS = ("sql", "jsonschema", "avro", "pydantic-model", *_DBT, "mermaid", *_DOCUMENTS)


@dataclass(frozen=True, repr=False)
class ExportReport(Report):
    """The exported text, and the promises that it does and does not carry."""

    text: str
    carried: tuple[Promise, ...]
    gaps: tuple[Gap, ...]
    """Every other promise, with the reason."""
    notes: tuple[str, ...]
    written: Path | None
    _expected: Mapping[str, str]

    def to_text(self, display: Display) -> str:
        style, reasons = display.style, dict[str, dict[str, list[Promise]]]()
        for gap in self.gaps:
            reason = "These are prose, which only people can check." if gap.kind == "prose" else gap.reason
            reasons.setdefault(reason, {}).setdefault(gap.promise.subject, []).append(gap.promise)
        blocks = []
        for reason, subjects in reasons.items():
            lines = [f"{style('LEFT OUT', 'yellow')} {one_line(reason)}"]
            for subject, promises in subjects.items():
                said = "; ".join(self._expected.get(p.key) or p.description or p.type for p in promises)
                words = one_line(f"{subject}: {said}" if subject else said)
                lines.append(f"  {words}  {style(str(promises[0].span), 'dim')}")
            blocks.append("\n".join(lines))
        blocks.append("\n".join(f"{style('NOTE', 'dim')} {one_line(note)}" for note in self.notes))
        wrote = f"Wrote {style(self.written.as_posix())}. " if self.written else ""
        total = plural(len(self.carried) + len(self.gaps), "promise")
        blocks.append(f"{wrote}The export holds {len(self.carried):,} of {total}.")
        return "\n\n".join(filter(None, blocks))


class _KeptVariables(Deferred):
    """Variables that stay `${NAME}`, for formats that have none of their own."""

    def stand_in(self, name: str, default: str | None) -> str:
        return self.stand_ins.setdefault((name, default), f"${{{name}}}")


@inputs.recording()
def export(
    format: str,
    path: StrPath | None = None,
    *,
    output: StrPath | None = None,
    server: str | None = None,
    schema_name: str | None = None,
    dialect: str | None = None,
    config_file: StrPath | None = None,
) -> ExportReport:
    """Write one contract in another format. The arguments are those of `troth export`.

    It connects to nothing. Raises `TrothError`, having written nothing, if the contract has a mistake.
    """
    if format not in FORMATS:
        hint = did_you_mean(format, FORMATS) or f"It writes {', '.join(FORMATS)}."
        raise TrothError(f"troth has no export called `{format}`.", hint)
    workspace = Workspace.here(config_file)
    variables = (Deferred if format in _DBT else _KeptVariables)(workspace.library.environment)
    table = None if schema_name == "all" else schema_name
    compiled = _compile(path, workspace, variables, table)
    contract = compiled.contract
    if output and (file := Path(output)).is_file() and is_contract(file):
        raise TrothError(f"--output would replace the contract {file}.", "Name another file.")
    tables = tuple(each for each in contract.tables if table is None or each.is_called(table))
    if not tables and format not in _DOCUMENTS:
        raise TrothError(f"{contract.path} describes no table.")
    job = Job(compiled, tables, *_server_and_flavor(format, contract, server, dialect, workspace.project))
    if format in _DBT:
        from troth.exporting import dbt

        text = dbt.export(job, format == "dbt-sources", variables, workspace.project.dbt_version)
    elif format in _DOCUMENTS:
        from troth.exporting import document

        text = document.as_html(job) if format == "html" else document.as_markdown(job)
    else:
        text = import_module(f"troth.exporting.{format.replace('-', '_')}").export(job)
    if output:
        textfile.write_output(Path(output), text)
    carried, gaps = job.account()
    expected = {check.promise.key: check.expected for check in compiled.checks}
    written = Path(output) if output else None
    return ExportReport(text, tuple(carried), tuple(gaps), tuple(job.notes), written, expected)


def _compile(path: StrPath | None, workspace: Workspace, variables: Deferred, table: str | None) -> Compiled:
    file, *others = find_contracts([path] if path else [], workspace.project)
    if others:
        raise TrothError(
            f"An export is of one contract, and there are {1 + len(others)}.", f"Name one: {file}"
        )
    prepared = prepare_deferring(file, replace(workspace, library=Library(variables)), variables, workspace)
    if gap := next(iter(prepared.mistakes), None):
        message = conceal(f"{gap.promise.span}: {gap.reason}", workspace.library.variables)
        raise TrothError(message, gap.hint or "`troth lint` lists every fault.")
    if not prepared.compiled:
        raise TrothError(prepared.run.error or f"{file} cannot be read.")
    if table:
        require_table(table, [prepared])
    return prepared.compiled


def _server_and_flavor(
    format: str, contract: Contract, name: str | None, dialect: str | None, project: Project
) -> tuple[Server | None, Flavor | None]:
    """The server that says where tables lie, and the flavor in which their physical types are read."""
    known = ", ".join(dict.fromkeys(ENGINES[type].flavor for type in sorted(ENGINES)))
    if dialect not in (None, "auto", *ENGINES):
        raise TrothError(f"troth writes no SQL for `{dialect}`.", f"It knows {known}.")
    asked = flavor_for(dialect or "")
    if name == "all":
        raise TrothError("An export is for one server.", "Name it with --server NAME.")
    try:
        server: Server | None = choose_servers(contract, name, project)[0]
    except TrothError as error:
        must_choose = (format == "sql" and not asked) or format == "dbt-sources"
        if name or (must_choose and (contract.servers or project.servers)):
            raise TrothError(error.message, "Choose one with --server NAME.") from None
        if contract.servers or project.servers:
            fitting = [each for each in contract.servers if asked and flavor_for(each.type) is asked]
        else:
            fitting = [each for each in dbt_engines(project) if asked in (None, flavor_for(each.type))]
        server = fitting[0] if len(fitting) == 1 else None
    own = flavor_for(server.type) if server else None
    if format == "sql" and not (asked or own):
        lack = f"troth writes no SQL for {server.type}." if server else "The contract names no server."
        raise TrothError(lack, f"Give --dialect: {known}.")
    return (server if asked in (None, own) else None), asked or own
