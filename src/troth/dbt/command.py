"""Running the user's own dbt. Only a build leaves its artifacts and logs in the project."""

import json
import logging
import re
import shutil
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from troth.base.errors import Terminated, TrothError
from troth.base.textfile import write_text
from troth.dbt.build import BAD, RESULTS, Build
from troth.dbt.manifest import CATALOG, MANIFEST, Built, Manifest, Resource, read_catalog
from troth.dbt.profile import PLACE_KEYS
from troth.dbt.project import DbtProject
from troth.dbt.release import PREFIXES, as_dbt_sees, dotenv, installed_version, is_rust, variable

log = logging.getLogger("troth")

_SHOWN_LINES = 12
_SECONDS_TO_STOP = 10
_CLOCK = re.compile(r"^\d\d:\d\d:\d\d +", re.MULTILINE)
_PLAIN = {
    **dict.fromkeys(("USE_COLORS", "FAIL_FAST", "WRITE_METADATA", "USE_INDEX", "DIRTY"), "false"),
    **dict.fromkeys(("WRITE_JSON", "PRINT"), "true"),
    "LOG_FORMAT": "default",  # `text` would take the exact times out of the log file too
}
"""dbt's variables by which a user's own defaults could hide artifacts or errors, or leave out tests."""
_IN_FULL = {
    **dict.fromkeys(("EMPTY", "DEFER", "DEFER_TO_STATE", "FAVOR_STATE", "FAVOR_STATE_MODE"), "false"),
    **dict.fromkeys(("SAMPLE", "EVENT_TIME_START", "EVENT_TIME_END"), ""),
    **dict.fromkeys(("RESOURCE_TYPES", "EXCLUDE_RESOURCE_TYPES"), ""),
    "COMPUTE": "remote",
}
"""Those that would have a build succeed on less than the project's own code and data, or somewhere else."""
_SETTING = re.compile(rf"""(?m)^ *"?({"|".join(PLACE_KEYS)}|schema|user)"?: (?!None$|null,?$)(.*)$""")
_RELATION = re.compile(r'"unique_id": ?"((?:model|seed|snapshot|source)\.[^"]+)"')
_REFUSED_TEST = re.compile(r"Error materializing test (test\.\S+) .*\n *(.*)")
_NOT_ITS_FAULT = "Compilation Error"
"""All that dbt 2 says of every node, when what failed is the connection or a hook of the whole run."""


@dataclass(frozen=True)
class Order:
    """What one `dbt build` is to do."""

    selectors: Sequence[str] = ()
    """With none, all of the project."""
    excluded: Sequence[str] = ()
    afresh: bool = False
    with_neighbours: bool = False
    """Whether to run a test that also reads a table which is not selected."""
    state: Path | None = None
    """The folder of the manifest to which all that is not selected is deferred."""

    @property
    def arguments(self) -> Iterator[str]:
        if self.selectors:
            yield from ("--indirect-selection", "eager" if self.with_neighbours else "cautious")
            yield from ("--select", *self.selectors)
        yield from ("--exclude", *self.excluded) if self.excluded else ()
        yield from ("--full-refresh",) if self.afresh else ()
        yield from ("--defer", "--favor-state", "--state", str(self.state.absolute())) if self.state else ()


@dataclass(frozen=True)
class Dbt:
    """The dbt program, ready to run in one project."""

    program: str
    folder: Path
    flags: tuple[str, ...]
    environment: Mapping[str, str]
    scratch: Path
    project: str = "."
    """The folder of dbt_project.yml. dbt still starts in `folder`."""

    @cached_property
    def is_rust(self) -> bool:
        """Whether it is dbt 2."""
        return is_rust(installed_version(may_run=True))

    def parse(self) -> Manifest:
        done = self._in_scratch("parse")
        if done.returncode or not (manifest := _artifact(self.scratch / MANIFEST)):
            raise _explain("parse", done.stdout)  # dbt 2 writes a manifest all the same
        return Manifest(manifest)

    def test(self, manifest: Manifest, selectors: Sequence[str], excluded: Sequence[str]) -> Build:
        """Run these tests. Failures are among the results; what keeps dbt from testing at all is raised."""
        chosen = ("--select", *selectors, *(("--exclude", *excluded) if excluded else ()))
        done = self._in_scratch("test", "--indirect-selection", "empty", *chosen)
        results = _results("test", _artifact(self.scratch / RESULTS), done)
        # dbt 2 has the SQL that it ran only in its manifest.
        return Build(Manifest(_artifact(self.scratch / MANIFEST)) if self.is_rust else manifest, results)

    def build(self, order: Order, target: Path) -> Build:
        """Build what is ordered. The artifacts stay in the folder `target`.

        Failures are among the results; what keeps dbt from building at all is raised.
        """
        before = _artifact(target / RESULTS).get("metadata")
        done = self._in_full()._run(
            "build", "--target-path", str(target.absolute()), "--write-json", *order.arguments
        )
        manifest, results = (_artifact(target / name) for name in (MANIFEST, RESULTS))
        ours = results.get("metadata") != before and _invocation(results) == _invocation(manifest)
        if not (ours and _invocation(results)):
            raise _explain("build", done.stdout)
        build = Build(Manifest(manifest), _results("build", results, done))
        if done.returncode and not any(result.status in BAD for result in build.results.values()):
            raise _explain("build", done.stdout)
        return build

    def compile(self, *arguments: str) -> Manifest:
        """The manifest with each model's SQL."""
        done = self._in_full()._in_scratch("compile", *arguments, "--exclude", "resource_type:test")
        if done.returncode or not (manifest := _artifact(self.scratch / MANIFEST)):
            raise _explain("compile", done.stdout)
        return Manifest(manifest)

    def compile_former(self, project: DbtProject, installs: bool, selectors: Sequence[str]) -> Manifest:
        """The same for a scratch copy of the project, as a first build would have it."""
        former = replace(self, project=str(project.folder))
        if installs:
            if not (project.installed and project.installed.resolve().is_relative_to(project.folder)):
                raise TrothError("Its packages are installed outside the project.")
            shutil.rmtree(project.installed, ignore_errors=True)  # links to those of now
            if (done := former._run("deps", "--log-path", str(self.scratch))).returncode:
                raise _explain("deps", done.stdout)
        return former.compile("--full-refresh", *(("--select", *selectors) if selectors else ()))

    def ls(self, selector: str) -> set[str]:
        """The ids of the relations that a selector matches. Raises `TrothError` if there are none."""
        done = self._in_full()._in_scratch(
            "ls", "--select", selector, "--output", "json", "--output-keys", "unique_id"
        )
        if done.returncode:
            raise _explain("ls", done.stdout)
        if not (ids := set(_RELATION.findall(done.stdout))):
            hint = "`dbt ls --select` lists what a selector matches."
            raise TrothError(f"`{selector}` matches no model, seed, snapshot or source.", hint)
        return ids

    def catalog(self, target: Path) -> tuple[Manifest, dict[str, Built]]:
        """The manifest with each model's SQL, and the catalog. The folder `target` only saves it time."""
        with suppress(OSError):
            shutil.copy(target / "partial_parse.msgpack", self.scratch)
        command = ("compile", "--write-catalog") if self.is_rust else ("docs", "generate")
        done = self._in_full()._in_scratch(*command, "--exclude", "resource_type:test")
        if done.returncode or not (manifest := _artifact(self.scratch / MANIFEST)):
            raise _explain(" ".join(command), done.stdout)
        return Manifest(manifest), read_catalog(self.scratch / CATALOG, "--debug shows all of dbt's output.")

    def create(self, command: str, nodes: Sequence[Resource]) -> None:
        """Build these seeds or models, and no others, with `seed` or `run`."""
        done = self._in_full()._run(command, "--select", *(node.selector for node in nodes))
        if done.returncode:
            raise _explain(command, done.stdout)

    def compile_apart(self, files: Mapping[str, str]) -> tuple[str, TrothError | None]:
        """Compile a scratch project of these files on this target. Returns dbt's output, and its error."""
        folder = self.scratch / "apart"
        for name, text in files.items():
            write_text(folder / name, text)
        apart = replace(self._in_full(), project=str(folder))
        done = apart._run("compile", "--no-partial-parse", "--log-path", str(folder))
        return done.stdout, _explain("compile", done.stdout) if done.returncode else None

    def connection(self) -> dict[str, str]:
        """The target's settings, as dbt itself works them out. It prints no password."""
        output = self._run("debug", "--log-path", str(self.scratch), "--no-quiet").stdout
        text = _CLOCK.sub("", output)
        settings = {key: _unquoted(value) for key, value in _SETTING.findall(text)}
        if not (settings and (adapter := re.search(r"adapter type: (\w+)", text))):
            raise _explain("debug", output)
        return settings | {"type": adapter[1]}

    def _in_full(self) -> "Dbt":
        """This dbt, with nothing that narrows a build."""
        if variable("SAMPLE", dotenv(self.folder)) and self.is_rust:
            message = (
                f"{(self.folder / '.env').as_posix()} has dbt 2 build on a sample, which proves nothing."
            )
            raise TrothError(message, "Take DBT_SAMPLE out of it, and give dbt --sample where you want one.")
        return replace(self, environment=self._without(_IN_FULL))

    def _without(self, neutral: Mapping[str, str]) -> dict[str, str]:
        """The environment without these variables. One that `.env` would fill gets its neutral value."""
        values = {f"{prefix}{name}": value for name, value in neutral.items() for prefix in PREFIXES}
        kept = {name: value for name, value in self.environment.items() if name not in values}
        return kept | {name: values[name] for name in dotenv(self.folder) if name in values}

    def _in_scratch(self, name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        folder = str(self.scratch)
        return self._run(name, *arguments, "--target-path", folder, "--log-path", folder)

    def _run(self, name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [self.program, name, *arguments, "--project-dir", self.project, *self.flags]
        log.debug("%s", " ".join(command))
        audible = self._without(_PLAIN | {"LOG_LEVEL": "info"})  # to set it would thin out the log file too
        plain = {f"DBT_{name}": value for name, value in _PLAIN.items()} | {"RUST_LIB_BACKTRACE": "0"}
        try:
            process = subprocess.Popen(
                command,
                cwd=self.folder,  # a profile's relative paths start here
                env=audible | plain,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise TrothError(f"Cannot run {self.program}: {error.strerror}.") from None
        output = _output_of(process)
        log.debug("%s", output)
        return subprocess.CompletedProcess(command, process.returncode, output)


def _output_of(process: subprocess.Popen[str]) -> str:
    """All that dbt prints. If troth is stopped, dbt gets time to cancel its queries."""
    with process:
        try:
            return process.communicate()[0]
        except KeyboardInterrupt as interrupt:
            if isinstance(interrupt, Terminated):  # a terminal's Ctrl-C has reached dbt already
                process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_SECONDS_TO_STOP)
            raise
        finally:
            process.kill()


@contextmanager
def open_dbt(
    folder: Path, target: str | None, profiles_dir: Path | None, environment: Mapping[str, str]
) -> Iterator[Dbt]:
    if not (program := shutil.which("dbt")):
        hint = "Activate the environment that has your dbt, or install one with: pip install 'troth[dbt]'"
        raise TrothError("There is no `dbt` on PATH.", hint)
    names = (f"{prefix}PROFILES_DIR" for prefix in PREFIXES)  # dbt runs in another folder than we do
    absolute = {name: str(Path(environment[name]).absolute()) for name in names if environment.get(name)}
    environment = as_dbt_sees(environment, folder) | absolute
    flags = ("--target", target) if target else ()
    more = ("--profiles-dir", str(profiles_dir.absolute())) if profiles_dir else ()
    with TemporaryDirectory(prefix="troth-dbt-") as scratch:
        yield Dbt(str(Path(program).absolute()), folder, (*flags, *more), environment, Path(scratch))


def _artifact(path: Path) -> dict[str, Any]:
    """The JSON of a file that dbt wrote. Empty if it is missing or damaged."""
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return document if isinstance(document, dict) else {}


def _results(command: str, results: dict[str, Any], done: subprocess.CompletedProcess[str]) -> dict[str, Any]:
    """A run's results, with the errors that dbt 2 only prints. Raises `TrothError` if it failed whole."""
    if not results or done.returncode not in (0, 1):
        raise _explain(command, done.stdout)
    if {result.get("message") for result in results["results"]} == {_NOT_ITS_FAULT}:
        raise _explain(command, done.stdout)
    reasons = dict(_REFUSED_TEST.findall(done.stdout))
    for result in results["results"]:
        if reason := reasons.get(result["unique_id"]):
            result |= {"status": "error", "failures": None, "message": reason}
    return results


def _unquoted(value: str) -> str:
    """A value that `dbt debug` printed. dbt 2 prints JSON."""
    try:
        return str(json.loads(value.removesuffix(","))) if value.endswith(('"', ",")) else value
    except ValueError:
        return value


def _invocation(artifact: Mapping[str, Any]) -> str | None:
    return (artifact.get("metadata") or {}).get("invocation_id") or None


def _explain(command: str, output: str) -> TrothError:
    """dbt's own account of what stopped it, less its clock times and any traceback."""
    text = _CLOCK.sub("", output)
    text = re.split(r"(?m)Encountered an error:|^Error: |^\[error\]:? ", text, maxsplit=1)[-1]
    account = re.split(r"Traceback \(most recent call last\)|=+ Execution Summary", text)[0]
    text = account.strip() or text.strip().rpartition("\n")[2]
    lines = [line.rstrip() for line in text.splitlines() if line.strip()][:_SHOWN_LINES]
    hint = (
        "Name the folder of profiles.yml with --profiles-dir."
        if "profile" in text.lower()
        else "--debug shows all of its output."
    )
    return TrothError(f"`dbt {command}` failed:\n" + "\n".join(f"  {line}" for line in lines), hint)
