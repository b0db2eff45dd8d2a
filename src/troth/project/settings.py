"""The project's settings, read from troth.toml."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from troth.base import limits
from troth.base.errors import TrothError
from troth.base.findings import Span, closest, did_you_mean, likely_slip
from troth.base.textfile import read_text
from troth.contract.model import Server
from troth.contract.nodes import Map, Scalar
from troth.contract.variables import substitute
from troth.project.waivers import Waiver, read_waivers

T = TypeVar("T")

FILE = "troth.toml"
_LINT_LEVELS = ("error", "warning", "info", "off")
_KEYS = (
    *("contracts", "exempt", "domain", "server", "undeclared_columns"),
    *("servers", "lint", "waivers", "dbt", "dlt", "openmetadata"),
)
_DBT_KEYS = ("project_dir", "markers", "adapters", "enforce", "severity", "version")
_DOMAIN_KEYS = ("models", "ontology", "gold")
_OPENMETADATA_KEYS = ("url", "service", "database", "server", "schedule")
_TYPE_NAMES = {str: "text in quotes", list: "a list", dict: "a table", bool: "true or false"}
_KEY_PART = r"""[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+'"""
# tomllib takes memory in the square of a key's parts.
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{{limits.DEPTH}}}")
_ERROR_LINE = re.compile(r"at line (\d+)")


@dataclass(frozen=True)
class Setting:
    """A value with its place in the file, so that lint can point at it."""

    text: str
    span: Span


@dataclass(frozen=True)
class Domain:
    """The table `[domain]`: the semantic models and the ontology that contracts are linted against."""

    models: tuple[Setting, ...] = ()
    ontology: Setting | None = None
    gold: tuple[Setting, ...] = ()


@dataclass(frozen=True)
class Project:
    """The settings of a troth.toml, or the defaults where there is none."""

    file: Path | None = None
    contracts: tuple[Path, ...] = ()
    server: str | None = None
    undeclared_is_error: bool = False
    servers: tuple[Server, ...] = ()
    lint: Mapping[str, str] = field(default_factory=dict)
    """The level of each lint rule whose default is overridden."""
    exempt: tuple[Setting, ...] = ()
    domain: Domain = Domain()
    has_dbt_table: bool = False
    dbt_project_dir: Path | None = None
    dbt_has_lock: bool = False
    """Whether what sync owns stands in troth.lock, and not in dbt's own files."""
    dbt_adapters: tuple[str, ...] = ()
    """The engines that dbt builds on, for the contracts that name no server."""
    dbt_enforce: bool | None = None
    dbt_severity: str | None = None
    dbt_version: str | None = None
    dlt_schema_dir: Path | None = None
    openmetadata: Mapping[str, str] = field(default_factory=dict)
    waivers: tuple[Waiver, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def root(self) -> Path:
        return self.file.parent if self.file else Path()


def find_project_file(start: Path | None = None) -> Path | None:
    """The nearest troth.toml, in a folder or above it. By default that is the working directory."""
    here = start or Path.cwd()
    found = next((folder / FILE for folder in (here, *here.parents) if (folder / FILE).is_file()), None)
    return found and Path(os.path.relpath(found))


def load_project(file: Path | None, environment: Mapping[str, str], text: str | None = None) -> Project:
    """The settings in a file, or in the `text` that it is about to get."""
    if file is None:
        return Project()
    text = read_text(file) if text is None else text
    top = _Table(parse_toml(text, file), file, text)
    top.allow_only(_KEYS)
    paths = top.values.get("contracts")
    paths = [paths] if isinstance(paths, str) else top.get("contracts", list) or []
    servers, lint, variables = top.table("servers"), top.table("lint"), dict[str, str]()
    dbt = top.table("dbt")
    dbt.allow_only(_DBT_KEYS)
    dlt = top.table("dlt")
    dlt.allow_only(("schema_dir",))
    return Project(
        file,
        contracts=tuple(file.parent / str(path) for path in paths),
        server=top.get("server", str),
        undeclared_is_error=top.choice("undeclared_columns", ("warning", "error")) == "error",
        servers=tuple(_server(name, servers.table(name), environment, variables) for name in servers.values),
        lint={rule: lint.choice(rule, _LINT_LEVELS) or "" for rule in lint.values},
        exempt=top.texts("exempt"),
        domain=_domain(top.table("domain")),
        has_dbt_table="dbt" in top.values,
        dbt_project_dir=dbt.path("project_dir"),
        dbt_has_lock=dbt.choice("markers", ("inline", "lock")) == "lock",
        dbt_adapters=tuple(each.text.lower() for each in dbt.texts("adapters")),
        dbt_enforce=dbt.get("enforce", bool),
        dbt_severity=dbt.choice("severity", ("warn", "error")),
        dbt_version=dbt.get("version", str),
        dlt_schema_dir=dlt.path("schema_dir"),
        openmetadata=_openmetadata(top.table("openmetadata")),
        waivers=read_waivers(top.values.get("waivers", []), file),
        variables=variables,
    )


def _domain(table: "_Table") -> Domain:
    table.allow_only(_DOMAIN_KEYS)
    ontology = table.get("ontology", str)
    return Domain(
        table.texts("models"),
        Setting(ontology, table.span("ontology")) if ontology else None,
        table.texts("gold"),
    )


def _openmetadata(table: "_Table") -> dict[str, str]:
    for key in table.values:
        if "token" in key.lower():
            raise table.error(key, "holds a credential", "Put it in OPENMETADATA_JWT_TOKEN, or in .env.")
    table.allow_only(_OPENMETADATA_KEYS)
    return {key: value for key in _OPENMETADATA_KEYS if (value := table.get(key, str))}


def _server(name: str, table: "_Table", environment: Mapping[str, str], variables: dict[str, str]) -> Server:
    node = Map({}, table.span(name), {})
    for key, value in table.values.items():
        if key.lower() in ("password", "token", "secret"):
            raise table.error(key, "holds a credential", "Put it in a DATACONTRACT_* variable, or in .env.")
        if isinstance(value, list | dict):
            raise table.error(key, "must be a single value")
        text, used, unset = substitute(str(value), key, environment)
        variables |= used
        node.entries[key] = Scalar(text, text, table.span(key), str(value), unset)
    if "type" not in node:
        raise table.error(name, "is a server without a `type`")
    return Server(name, node, table.file.parent)


@dataclass(frozen=True)
class _Table:
    """A table of troth.toml, whose getters check each value's type."""

    values: dict[str, Any]
    file: Path
    text: str

    def get(self, key: str, kind: type[T]) -> T | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, kind):
            raise self.error(key, f"must be {_TYPE_NAMES[kind]}")
        return value

    def texts(self, key: str) -> tuple[Setting, ...]:
        """A setting that is a list of text. Text on its own is a list of one."""
        value = self.values.get(key)
        values = [value] if isinstance(value, str) else self.get(key, list) or []
        if not all(isinstance(each, str) and each.strip() for each in values):
            raise self.error(key, "must be a list of text in quotes, none of it empty")
        return tuple(Setting(each, self.span(key)) for each in values)

    def path(self, key: str) -> Path | None:
        text = self.get(key, str)
        return None if text is None else self.file.parent / text

    def table(self, key: str) -> "_Table":
        return _Table(self.get(key, dict) or {}, self.file, self.text)

    def choice(self, key: str, choices: tuple[str, ...]) -> str | None:
        if (value := self.values.get(key)) not in (None, *choices):
            raise self.error(key, "must be " + " or ".join(f'"{choice}"' for choice in choices))
        return value

    def allow_only(self, known: Iterable[str]) -> None:
        """Refuse an unknown setting. A table of another name may belong to a later release."""
        for key, value in self.values.items():
            if key not in known and (not isinstance(value, dict) or closest(key, known)):
                raise self.error(key, "is not a setting", did_you_mean(key, known))

    def span(self, key: str) -> Span:
        """The first line that defines such a key. tomllib keeps no positions."""
        found = re.search(rf"""^[^#=\n]*(?<![\w-]){re.escape(key)}["']?\s*[=\]]""", self.text, re.MULTILINE)
        return Span(self.file.as_posix(), self.text.count("\n", 0, found.start() if found else 0) + 1)

    def error(self, key: str, problem: str, hint: str | None = None) -> TrothError:
        return TrothError(f"{self.span(key)}: `{key}` {problem}.", hint)


def parse_toml(text: str, file: Path) -> dict[str, Any]:
    """The data of a TOML text. Raises `TrothError` if it is invalid or nests too deeply."""
    too_deep = TrothError(f"{file} nests deeper than the limit of {limits.DEPTH}.")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        place = _ERROR_LINE.search(str(error))
        hint = _syntax_hint(text, int(place[1])) if place else None
        raise TrothError(f"{file} is not valid TOML: {error}.", hint) from None


def _syntax_hint(text: str, line: int) -> str | None:
    if "\\" in text.split("\n")[line - 1]:
        return "In double quotes a backslash starts an escape. Write paths with `/`, on Windows too."
    return likely_slip(text, line)
