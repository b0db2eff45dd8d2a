"""Generate a domain, run the contract-first method on it, plant faults, and time project lint."""

import argparse
import compileall
import os
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import troth

from . import method
from .faults import FAULTS
from .generate import generate
from .plan import SIZES, Size
from .project import Disproved, Project, expect

LINT_TARGET_SECONDS = 2


def say(step: str, outcome: str) -> None:
    print(f"{step:<27}{outcome}", flush=True)


def prove(project: Project, size: Size) -> None:
    say("load", method.load(project))
    tests = method.build(project, size)
    expect("tests run", len(tests), size.tests)
    say("dbt build", method.describe(tests))
    say("dbt docs generate", method.catalog(project))
    say("troth init --project", method.start(project))
    say("troth import dbt", method.import_contracts(project))
    say("annotate", method.annotate(project))
    say("troth dbt and dlt sync", method.sync(project))
    say("dbt build", method.rebuild(project, size, tests))
    with project.restored():
        say("delete the tests and sync", method.write_back(project, size, tests))
    say("load again", method.load_again(project))
    say("troth lint", method.lint(project))
    say("troth test", method.verify(project))
    for fault in FAULTS:
        with project.restored():
            say(fault.__name__.replace("_", " "), f"caught by {fault(project)}")


def time_lint(project: Project, runs: int) -> str:
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        project.run("troth lint")
        seconds.append(time.perf_counter() - started)
    median = statistics.median(seconds)
    verdict = "under" if median < LINT_TARGET_SECONDS else "OVER"
    return (
        f"median {median:.2f} s of {runs} runs, {verdict} the target of {LINT_TARGET_SECONDS} s; "
        f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.domain", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a new folder to keep the domain in")
    parser.add_argument("--size", choices=SIZES, default="full")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--generate-only", action="store_true", help="write the domain, and run nothing")
    options = parser.parse_args()
    if options.folder and options.folder.exists():
        parser.error(f"{options.folder} exists; name a new folder")
    if options.generate_only and not options.folder:
        parser.error("--generate-only needs a folder")

    size = SIZES[options.size]
    with TemporaryDirectory() as temporary:
        folder = (options.folder or Path(temporary, "domain")).resolve()
        project = Project(folder, generate(folder, size, options.seed))
        if options.generate_only:
            return
        try:
            prove(project, size)
            say("project lint", time_lint(project, runs=5))
        except Disproved as error:
            sys.exit(f"Disproved. {error}")


if __name__ == "__main__":
    main()
