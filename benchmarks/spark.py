"""TPC-H on a Spark cluster of two worker processes: the verdicts, the jobs, and what reaches the driver.

python -m benchmarks.spark [SCALE]
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import pyspark
import yaml
from pyspark.sql import SparkSession

import troth
from benchmarks.peers import tpch

KEYS = ("name", "primaryKey", "primaryKeyPosition", "unique", "relationships", "id")


def cluster(events: Path) -> SparkSession:
    os.environ |= {
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_SCALA_VERSION": "2.13",
    }
    options = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": "4",
        # A broadcast join would bring a parent's keys through the driver.
        "spark.sql.autoBroadcastJoinThreshold": "-1",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
        "spark.eventLog.dir": str(events),
    }
    return SparkSession.builder.config(map=options).getOrCreate()


def contracts(folder: Path, data: Path) -> dict[str, Path]:
    """The whole contract, and the same tables with nothing but their keys."""
    text = json.dumps(yaml.safe_load(tpch.CONTRACT.read_text(encoding="utf-8")))
    # To Spark, the difference of two dates is an interval.
    whole = json.loads(text.replace("l_receiptdate - l_shipdate > 30", "l_receiptdate > l_shipdate + 30"))
    whole["servers"] = [{**whole["servers"][0], "path": str(data / "{model}.parquet")}]
    tables = [
        {
            **{key: value for key, value in table.items() if key != "quality"},
            "properties": [{key: each[key] for key in KEYS if key in each} for each in table["properties"]],
        }
        for table in whole["schema"]
    ]
    paths = {}
    for name, content in {"whole contract": whole, "keys only": {**whole, "schema": tables}}.items():
        paths[name] = folder / f"{name}.odcs.yaml"
        paths[name].write_text(yaml.safe_dump(content), encoding="utf-8")
    return paths


def verdicts(report: troth.TestReport) -> dict[str, tuple[object, ...]]:
    return {outcome.promise.key: (outcome.status, outcome.observed) for outcome in report.outcomes}


def traffic(log: Path) -> dict[str, str]:
    """By job group: what Spark's own event log says of its jobs and tasks."""
    jobs: dict[str, list[int]] = {}
    tasks: dict[str, list[dict]] = {}
    group_of = {}
    for event in map(json.loads, log.read_text(encoding="utf-8").splitlines()):
        if event["Event"] == "SparkListenerJobStart":
            group = event["Properties"]["spark.jobGroup.id"]
            jobs.setdefault(group, []).append(event["Job ID"])
            group_of |= dict.fromkeys(event["Stage IDs"], group)
        elif event["Event"] == "SparkListenerTaskEnd":
            tasks.setdefault(group_of[event["Stage ID"]], []).append(event)
    return {
        group: f"{len(jobs[group])} jobs, {len(ended)} tasks"
        f" on {len({task['Task Info']['Executor ID'] for task in ended})} executors,"
        f" {sum(task['Task Metrics']['Input Metrics']['Records Read'] for task in ended):,} rows read,"
        f" at most {max(task['Task Metrics']['Result Size'] for task in ended):,} bytes in a task's result"
        for group, ended in tasks.items()
    }


def main(scale: float) -> None:
    os.environ["TROTH_ALLOWED_PATHS"] = str(tpch.parquet(scale))  # which lies in a hidden folder
    with tempfile.TemporaryDirectory() as scratch:
        (events := Path(scratch, "events")).mkdir()
        spark, lines = cluster(events), {}
        for name, path in contracts(Path(scratch), tpch.parquet(scale)).items():
            spark.sparkContext.setJobGroup(name, name)
            started = time.perf_counter()
            report = troth.test(path, spark=spark, timeout=3600)
            seconds = time.perf_counter() - started
            if report.result == "error" or verdicts(report) != verdicts(troth.test(path)):
                sys.exit(f"{name}: Spark could not tell, or disagrees with DuckDB. {report}")
            queries = len(report.runs[0].queries)
            lines[name] = f"{len(report.outcomes)} checks as on DuckDB, {queries} queries, {seconds:.0f} s"
        spark.stop()
        for name, seen in traffic(next(events.glob("app-*"))).items():
            print(f"{name}: {lines[name]}, {seen}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 1)
