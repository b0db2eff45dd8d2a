"""Running the user's own dbt. It writes its artifacts and logs elsewhere, so the project stays as it is."""

import json
import logging
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from troth.errors import TrothError

log = logging.getLogger("troth")

_SHOWN_LINES = 12


@dataclass(frozen=True)
class Dbt:
    program: str
    folder: Path
    flags: tuple[str, ...]
    environment: Mapping[str, str]
    scratch: Path

    def parse(self) -> dict[str, Any]:
        """The manifest."""
        return self._call("manifest.json", "parse")

    def test(self, selectors: list[str]) -> dict[str, Any]:
        """The results. Failing tests are among them; what keeps dbt from testing at all is raised."""
        return self._call("run_results.json", "test", "--indirect-selection", "empty", "--select", *selectors)

    def _call(self, artifact: str, *arguments: str) -> dict[str, Any]:
        places = ("--project-dir", ".", "--target-path", str(self.scratch), "--log-path", str(self.scratch))
        command = [self.program, arguments[0], *places, *self.flags, *arguments[1:]]
        log.debug("%s", " ".join(command))
        # The user's own defaults must not hide the artifacts, or leave out tests.
        overrides = {
            "DBT_WRITE_JSON": "true",
            "DBT_USE_COLORS": "false",
            "DBT_FAIL_FAST": "false",
            "DBT_LOG_FORMAT": "text",
        }
        try:
            done = subprocess.run(
                command,
                cwd=self.folder,  # a profile's relative paths start here
                env={**self.environment, **overrides},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except OSError as error:
            raise TrothError(f"Cannot run {self.program}: {error.strerror}.") from None
        log.debug("%s", done.stdout)
        path = self.scratch / artifact
        if done.returncode not in (0, 1) or not path.is_file():
            raise _explain(arguments[0], done.stdout)
        result: dict[str, Any] = json.loads(path.read_bytes())
        return result


@contextmanager
def open_dbt(
    folder: Path, target: str | None, profiles_dir: Path | None, environment: Mapping[str, str]
) -> Iterator[Dbt]:
    if not (program := shutil.which("dbt")):
        hint = "Activate the environment that has your dbt, or install one with: pip install 'troth[dbt]'"
        raise TrothError("There is no `dbt` on PATH.", hint)
    environment = dict(environment)
    for name in ("DBT_PROFILES_DIR", "DBT_ENGINE_PROFILES_DIR"):  # dbt runs in another folder than we do
        if environment.get(name):
            environment[name] = str(Path(environment[name]).absolute())
    flags = ("--target", target) if target else ()
    more = ("--profiles-dir", str(profiles_dir.absolute())) if profiles_dir else ()
    with TemporaryDirectory(prefix="troth-dbt-") as scratch:
        yield Dbt(str(Path(program).absolute()), folder, (*flags, *more), environment, Path(scratch))


def _explain(command: str, output: str) -> TrothError:
    """dbt's own account of what stopped it, less its clock times and any traceback."""
    text = re.sub(r"^\d\d:\d\d:\d\d +", "", output, flags=re.MULTILINE)
    text = re.split(r"Encountered an error:|^Error: ", text, maxsplit=1, flags=re.MULTILINE)[-1]
    text = text.partition("Traceback (most recent call last)")[0].strip() or text.strip().rpartition("\n")[2]
    lines = [line.rstrip() for line in text.splitlines() if line.strip()][:_SHOWN_LINES]
    hint = (
        "Name the folder of profiles.yml with --profiles-dir."
        if "profile" in text.lower()
        else "--debug shows all of its output."
    )
    return TrothError(f"`dbt {command}` failed:\n" + "\n".join(f"  {line}" for line in lines), hint)
