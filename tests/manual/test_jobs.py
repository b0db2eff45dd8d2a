"""docs/tutorial.md, followed to the letter.

An `sh` block is run. Its commands exit 0, or the last one as the text after the block says. A `text` block
is what the last command printed, a `diff` block is an edit to make, and a `yaml` block quotes a contract.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.dbt import use_dbt

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$(?=\n*([^\n]*))", re.MULTILINE | re.DOTALL)
TIMES = re.compile(r"\d{4}-\d\d-\d\d [\d:]{8}| *\d+\.\d s\b|a second|[\d.]+ (seconds|minutes)")
IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@example.com"))
}


def run(command, code):
    if command.startswith("cd "):
        return os.chdir(command.removeprefix("cd "))
    done = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8")
    assert done.returncode == code, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout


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


@pytest.mark.slow
def test_the_tutorial_is_true(monkeypatch):
    left_by_runs = shutil.ignore_patterns("*.duckdb", "target", "logs", ".troth", "catalog")
    shutil.copytree(ROOT / "examples/shop", "clone/examples/shop", ignore=left_by_runs)
    monkeypatch.chdir("clone")
    use_dbt()
    for name, value in (IDENTITY | {"GIT_CONFIG_GLOBAL": os.devnull, "NO_COLOR": "1"}).items():
        monkeypatch.setenv(name, value)

    blocks = BLOCK.findall((ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))
    assert {language for language, _, _ in blocks} == {"sh", "text", "diff", "yaml"}
    for language, body, after in blocks:
        if language == "sh":
            *first, last = body.splitlines()
            for command in first:
                run(command, 0)
            printed = run(last, int(stated[1]) if (stated := re.search(r"exits (\d)", after)) else 0)
        elif language == "text":
            assert shows(body, printed), f"`{last}` prints:\n{printed}"
        elif language == "diff":
            edit(body)
        else:
            assert any(body in each.read_text(encoding="utf-8") for each in Path("contracts").iterdir())
