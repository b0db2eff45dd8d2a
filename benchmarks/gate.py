"""Time what `troth ci` adds to dbt, on the domain of 93 contracts: python -m benchmarks.gate [FOLDER]"""

import argparse
import compileall
import os
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import troth

from .domain import method
from .domain.generate import generate
from .domain.plan import SIZES
from .domain.project import Project, edited, expect

TARGET_SECONDS = 3


def prepare(folder: Path) -> Project:
    """A committed, contracted domain, in which one contract has changed since."""
    project = Project(folder, generate(folder, SIZES["full"], 0))
    method.load(project)
    project.run("dbt build --exclude-resource-type test")
    for step in (method.catalog, method.start, method.import_contracts, method.annotate, method.sync):
        step(project)
    for command in ("init -q", "add .", "-c user.name=benchmark -c user.email=b@example.com commit -qm Base"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    with edited(min(project.contracts().values())) as contract:
        contract["tags"] = ["changed"]
    return project


def overhead(project: Project) -> float:
    """The whole command, from start to exit, less the build stage, which is dbt and reading its results."""
    started = time.perf_counter()
    stages = project.report("troth ci --base HEAD")["stages"]
    seconds = time.perf_counter() - started
    print(", ".join(f"{stage['name']} {stage['result']} {stage['seconds']:.2f} s" for stage in stages))
    build, test = (stage for stage in stages if stage["name"] in ("build", "test"))
    expect("the gate built and tested", (build["result"], test["result"]), ("warning", "warning"))
    return seconds - build["seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a new folder to keep the domain in")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    with TemporaryDirectory() as temporary:
        project = prepare((options.folder or Path(temporary, "domain")).resolve())
        median = statistics.median(overhead(project) for _ in range(options.runs))
    print(
        f"overhead: median {median:.2f} s of {options.runs} runs, against a target of {TARGET_SECONDS} s; "
        f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    )


if __name__ == "__main__":
    main()
