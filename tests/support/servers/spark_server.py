"""One Spark for all the tests of a process. Its JVM also serves Spark Connect, on loopback."""

import atexit
import os
import shutil
import socket
import tempfile
import warnings
from contextlib import chdir
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

INSTALL_HINT = "Spark is missing: pip install 'troth[spark]', and install Java 17."
# The tables hold a few rows each, so compiling anything costs more than it saves.
FRUGAL = {
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "0",
    "spark.sql.leafNodeDefaultParallelism": "1",
    "spark.cleaner.referenceTracking": "false",
    "spark.sql.event.truncate.length": "0",
    "spark.shuffle.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.buffer.pageSize": "64k",
}
JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms512m -XX:ReservedCodeCacheSize=160m -Xss16m"


def is_installed():
    return bool(find_spec("pyspark") and (shutil.which("java") or os.environ.get("JAVA_HOME")))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def url():
    return f"sc://127.0.0.1:{session().conf.get('spark.connect.grpc.binding.port')}"


def tracker():
    """What Spark knows of its jobs, once it has caught up."""
    context = session().sparkContext
    context._jsc.sc().listenerBus().waitUntilEmpty()
    return context.statusTracker()


@cache
def session():
    """It has ANSI mode off and a zone far from UTC, since no verdict may depend on either."""
    warnings.filterwarnings("ignore", module="pyspark")
    from pyspark.sql import SparkSession

    folder = Path(tempfile.mkdtemp(prefix="troth-spark-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "log4j2.properties").write_text(
        "rootLogger.level = off\nappender.none.type = Null\nappender.none.name = none\nrootLogger.appenderRef.none.ref = none\n"
    )
    options = {
        **FRUGAL,
        "spark.master": "local[1]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(free_port()),
        "spark.driver.extraJavaOptions": f"{JAVA} -Dlog4j2.configurationFile={folder}/log4j2.properties",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.sql.ansi.enabled": "false",
        "spark.sql.session.timeZone": "Pacific/Auckland",
    }
    # The JVM starts its Python workers in its own working directory, and a test's may be deleted after it.
    with chdir(folder), mock.patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1"):
        return SparkSession.builder.config(map=options).getOrCreate()
