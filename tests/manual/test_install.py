"""troth as a user gets it: installed outside the checkout, with no extras."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support import ROOT, contract, write

pytestmark = pytest.mark.slow


def run(*command, check=True):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=check)


def wheel(source):
    run(sys.executable, "-m", "build", "--outdir", "dist", source)  # by way of the source distribution
    return next(Path("dist").glob("*.whl"))


def git_url(source):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", "-C", source, *arguments)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_troth_tests_a_csv(package, tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    venv.create("env")
    programs = tmp_path / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    run(*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", package(source))

    path = contract("schema: [{name: t, properties: [{name: c, logicalType: integer}]}]", servers=())
    codes = [
        run(
            programs / "troth", "test", path, "--data", write("t.csv", f"c\n{value}\n"), check=False
        ).returncode
        for value in ("1", "one")
    ]
    assert codes == [0, 1]
