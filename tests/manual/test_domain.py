"""The generated domain has the stated size, and the whole method holds on a small one."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT
from tests.support.dbt import snapshot, use_dbt


def domain(*arguments):
    command = [sys.executable, "-m", "benchmarks.domain", *arguments]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, text=True)


def read(path):
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))


def test_the_full_domain_has_the_stated_size():
    assert domain("full", "--generate-only").returncode == 0
    files = [read(path) for path in Path("full").glob("*/**/_*.yml")]
    sources = [source for file in files for source in file.get("sources", [])]
    loaded = [table for source in sources for table in source["tables"]]
    models, seeds = ([node for file in files for node in file.get(kind, [])] for kind in ("models", "seeds"))
    assert (len(models), len(seeds), len(loaded), len(files)) == (63, 4, 26, 10)  # a file for each schema
    assert len(list(Path("full/models").glob("gold_*/*.sql"))) == 34

    columns = [column for node in (*loaded, *models, *seeds) for column in node.get("columns", [])]
    names = [
        [test if isinstance(test, str) else next(iter(test)) for test in column["data_tests"]]
        for column in columns
    ]
    assert [each for each in names if len(set(each)) < len(each)] == []  # dbt would refuse a repeated test
    kinds = Counter(name for each in names for name in each)
    assert set(kinds) == {"not_null", "unique", "accepted_values", "relationships", "at_least"}
    assert kinds.total() + len(list(Path("full/tests").glob("*.sql"))) == 150

    datasets = read("full/domain/retail.ossie.yaml")["semantic_model"][0]["datasets"]
    assert (len(datasets), sum(len(dataset["fields"]) for dataset in datasets)) == (17, 149)


def test_the_seed_decides_every_byte(monkeypatch, tmp_path):
    def generated(name, seed):
        assert domain(tmp_path / name, "--generate-only", "--size", "small", "--seed", seed).returncode == 0
        monkeypatch.chdir(tmp_path / name)
        return snapshot()

    assert generated("first", "1") == generated("again", "1") != generated("other", "2")


def test_a_folder_that_exists_is_left_alone():
    done = domain(".", "--generate-only")
    assert (done.returncode, snapshot()) == (2, {})
    assert "name a new folder" in done.stderr


@pytest.mark.slow
def test_the_whole_method_holds_on_a_small_domain(monkeypatch):
    use_dbt()
    monkeypatch.setenv("BENCHMARK_DBT", shutil.which("dbt"))
    done = domain("--size", "small")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "the same 24 tests" in done.stdout
    assert done.stdout.count("caught by") == 7
