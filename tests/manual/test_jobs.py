"""The pages of docs/jobs, followed to the letter as far as "In your own project".

An `sh` block is run. Its commands exit 0, or the last one as the text after the block says. A `text` block
is what the last command printed, a `diff` block is an edit to make, and a `yaml` block quotes a contract.
"""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.dbt import postgres_target, use_dbt
from tests.support.openmetadata import stand_in

JOBS = sorted(path.stem for path in (ROOT / "docs/jobs").glob("*.md"))
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$(?=\n*([^\n]*))", re.MULTILINE | re.DOTALL)
TIMES = re.compile(r"\d{4}-\d\d-\d\d( [\d:]{5,8})?| *\d+\.\d s\b|a second|[\d.]+ (seconds|minutes)")
IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@example.com"))
}
QUIET = {"GIT_CONFIG_GLOBAL": os.devnull, "NO_COLOR": "1", "RUNTIME__DLTHUB_TELEMETRY": "false"}


def run(command, code):
    match shlex.split(command, comments=True):
        case ["cd", folder]:
            os.chdir(folder)
        case ["export", setting]:  # the page's own value would name a server that is not the test's
            assert setting.partition("=")[0] in os.environ
        case _:
            done = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8")
            assert done.returncode == code, f"{command}\n{done.stdout}{done.stderr}"
            return done.stdout
    return ""


def shows(quoted, printed):
    """Times differ from run to run, and `...` stands for any lines."""
    parts = TIMES.sub("TIME", quoted).split("...\n")
    return re.fullmatch(r"(?:.*\n)*".join(map(re.escape, parts)), TIMES.sub("TIME", printed))


def edit(diff):
    header, *lines = diff.splitlines(keepends=True)
    path = Path(header.removeprefix("--- ").strip())
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    text = path.read_text(encoding="utf-8")
    assert text.count(old) == 1, diff
    path.write_text(text.replace(old, new), encoding="utf-8")


@pytest.fixture
def openmetadata(postgres, monkeypatch):
    postgres_target(postgres, "shop")
    stand_in("1.12", monkeypatch).add_postgres("online_shop", f"{postgres.host}:{postgres.port}", "shop")
    monkeypatch.setenv("OPENMETADATA_SERVICE_NAME", "online_shop")
    for key, value in {"HOST": postgres.host, "PORT": postgres.port, "USERNAME": "postgres"}.items():
        monkeypatch.setenv(f"DATACONTRACT_POSTGRES_{key}", str(value))


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_the_page_is_true(job, request, monkeypatch):
    if "openmetadata" in job:
        request.getfixturevalue("openmetadata")
    left_by_runs = shutil.ignore_patterns("*.duckdb", "target", "logs", ".troth", ".dlt", "catalog")
    shutil.copytree(ROOT / "examples", "clone/examples", ignore=left_by_runs)
    monkeypatch.chdir("clone")
    use_dbt()
    for name, value in (IDENTITY | QUIET).items():
        monkeypatch.setenv(name, value)

    page, _ = (ROOT / f"docs/jobs/{job}.md").read_text(encoding="utf-8").split("## In your own project")
    blocks = BLOCK.findall(page)
    assert {"sh", "text"} <= {language for language, _, _ in blocks} <= {"sh", "text", "diff", "yaml"}
    for language, body, after in blocks:
        if language == "sh":
            *first, last = filter(None, body.splitlines())
            for command in first:
                run(command, 0)
            printed = run(last, int(stated[1]) if (stated := re.match(r"It exits (\d)", after)) else 0)
        elif language == "text":
            assert shows(body, printed), f"`{last}` prints:\n{printed}"
        elif language == "diff":
            edit(body)
        else:
            assert any(body in each.read_text(encoding="utf-8") for each in Path().rglob("*.odcs.yaml"))
