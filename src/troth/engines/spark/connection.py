"""A Spark session: the caller's, the one at SPARK_REMOTE, or a local one that lasts for the run.

The caller's is left as it was found.
"""

import logging
import os
import re
import shutil
import tempfile
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark import inheritable_thread_target
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from troth.base.errors import TrothError, Unreachable
from troth.engines.addresses import require_allowed_host
from troth.engines.protocol import Row, Settings
from troth.engines.queries import within
from troth.engines.spark.responses import classify
from troth.sql.flavors.spark import SPARK

T = TypeVar("T")

_MEANING = {"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": "true"}
"""The settings by which a rule's SQL means the same in every session, and a bad cast is an error."""
_WHERE_ALLOWED = {
    "spark.sql.maxPlanStringLength": "1g",
    "spark.sql.runSQLOnFiles": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
}
"""Serverless Databricks hides these, and keeps them safe."""
_QUERY = re.compile(r"(SELECT|WITH)\b", re.IGNORECASE)
_GONE = re.compile(
    r"UNAVAILABLE|UNAUTHENTICATED|RETRIES_EXCEEDED|INVALID_HANDLE|NO_ACTIVE_SESSION"
    r"|stopped SparkContext|SparkContext (was|has been) shut ?down"
)

_REMOTE = re.compile(r"sc://(?P<host>[\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/(;.*)?)?", re.IGNORECASE)
_LOCAL = {
    "spark.master": "local[*]",
    "spark.app.name": "troth",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
# Spark's log quotes the values that it fails on.
_SILENCE = """
rootLogger.level = off
rootLogger.appenderRef.none.ref = none
appender.none.type = Null
appender.none.name = none
"""


class Connection:
    def __init__(self, spark: Any, settings: Settings, cleanup: ExitStack, is_new: bool) -> None:
        self.spark = spark
        self.is_new = is_new
        """Whether it was started for this run, and so has no tables or views."""
        self.close = cleanup.close
        self._timeout = settings.timeout
        self._is_remote = ".connect." in type(spark).__module__
        self._options: dict[str, str] = {}
        self._namespace: tuple[str, str] | None = None
        self._views: dict[str, str] = {}
        """By the name that SQL uses, the temporary view behind it."""

    @contextmanager
    def scope(self, options: Mapping[str, str]) -> Iterator[None]:
        """One run. Its views end with it."""
        self._options, self._namespace = {**_MEANING, **_WHERE_ALLOWED, **options}, None
        try:
            yield
        finally:
            views, self._views = self._views, {}
            with suppress(TrothError):  # then the session is gone, and they with it
                for view in views.values():
                    self.call(partial(self.spark.catalog.dropTempView, view))

    def namespace(self) -> tuple[str, str]:
        """The session's catalog and schema."""
        catalog, schema = self.call(self._current)
        return catalog, schema.strip("`")

    def use(self, catalog: str, schema: str) -> None:
        """Where bare table names are looked up for the rest of this run."""
        self._namespace = (catalog, SPARK.name(schema))

    def call(self, work: Callable[[], T]) -> T:
        """Anything that talks to Spark: tagged, cancelled at the time-out, and with its errors sorted."""
        tag = f"troth-{uuid.uuid4().hex}"

        def tagged() -> T:
            add_tag(tag)  # for this thread alone
            return work()

        try:
            if self._is_remote:
                task, add_tag, cancel = tagged, self.spark.addTag, self.spark.interruptTag
            else:
                # A new thread would lose the caller's scheduler pool and job group.
                task = inheritable_thread_target(self.spark)(tagged)
                # The session's own tags cannot be interrupted from another thread.
                add_tag, cancel = self.spark.sparkContext.addJobTag, self.spark.sparkContext.cancelJobsWithTag
            return within(self._timeout, task, partial(cancel, tag))
        except TrothError:
            raise
        except Exception as error:
            raise _sorted(error) from None

    def fetch(self, sql: str) -> list[Row]:
        return self.call(lambda: [tuple(row) for row in self._analysed(sql).collect()])

    def plan(self, sql: str) -> list[Row]:
        """What EXPLAIN gives for a query, with its names resolved as `fetch` resolves them."""

        def explain() -> list[Row]:
            with self._settled():
                return [
                    tuple(row)
                    for row in self.spark.sql(f"EXPLAIN EXTENDED {self._with_views(sql)}").collect()
                ]

        return self.call(explain)

    def define(self, name: str, frame: Callable[[], Any]) -> str:
        """Give a DataFrame a name for this run. The session's own views keep theirs."""
        while name.casefold() in map(str.casefold, self._views):
            name += "_"
        view = _unused_name()
        # Dropping a view also drops the cache of a DataFrame with the same plan, so the plan must differ.
        self.call(lambda: frame().where("true").createTempView(view))
        self._views[name] = view
        return SPARK.name(name)

    def define_query(self, name: str, sql: str) -> str:
        return self.define(name, lambda: self._analysed(sql))

    def kept(self, sql: str) -> Any:
        """A DataFrame of a query's rows, which the executors now hold. It outlasts the run's views."""
        return self.call(lambda: self._analysed(sql).localCheckpoint())

    def define_kept(self, name: str, sql: str) -> str:
        frame = self.kept(sql)
        return self.define(name, lambda: frame)

    def _analysed(self, sql: str) -> Any:
        """Settings shape a query while it is analysed. It runs without them, or they would change how the
        caller's own DataFrames read their files."""
        if not _QUERY.match(sql):
            return self.spark.sql(sql)
        with self._settled():
            frame = self.spark.sql(self._with_views(sql))
            if self._is_remote:  # there, a view forces the analysis
                frame.createTempView(view := _unused_name())
                self._views[view] = view
                frame = self.spark.table(view)
        return frame

    def _with_views(self, sql: str) -> str:
        named = [
            f"{SPARK.name(name)} AS (SELECT * FROM {view})"
            for name, view in self._views.items()
            if SPARK.name_quotes.escape(name).casefold() in sql.casefold()
        ]
        rest = f", {sql[4:]}" if sql.startswith("WITH") else f"\n{sql}"
        return f"WITH {', '.join(named)}{rest}" if named else sql

    @contextmanager
    def _settled(self) -> Iterator[None]:
        conf = self.spark.conf
        with ExitStack() as undo:
            for key, value in self._options.items():
                with suppress(PySparkException) if key in _WHERE_ALLOWED else nullcontext():
                    if (was := conf.get(key, None)) != value:
                        conf.set(key, value)
                        undo.callback(
                            partial(conf.unset, key) if was is None else partial(conf.set, key, was)
                        )
            if self._namespace:
                undo.callback(self._enter, *self._current())
                self._enter(*self._namespace)
            yield

    def _current(self) -> tuple[str, str]:
        return self.spark.catalog.currentCatalog(), self.spark.catalog.currentDatabase()

    def _enter(self, catalog: str, schema: str) -> None:
        self.spark.catalog.setCurrentCatalog(catalog)
        if schema:
            self.spark.catalog.setCurrentDatabase(schema)


def _unused_name() -> str:
    return f"_troth_{uuid.uuid4().hex}"


def _sorted(error: Exception) -> TrothError:
    try:
        text = str(error.java_exception.toString() if isinstance(error, Py4JJavaError) else error)
    except Exception:  # the text is fetched from a JVM that may be gone
        return Unreachable("The connection to Spark was lost.")
    if isinstance(error, PySparkException | Py4JJavaError) and not _GONE.search(
        text.partition("SQLSTATE")[0]
    ):
        return classify(text)
    hint = "Check that the session is running, and SPARK_REMOTE if it is set."
    details = re.search(r'details = "(.*)"', text)
    reason = details[1] if details else text.strip().partition("\n")[0]
    return Unreachable(f"Spark does not answer: {reason.rstrip('.')}.", hint)


def open_session(given: Any, settings: Settings) -> Connection:
    """The given session, else the remote one, else a local one. Raises `Unreachable`."""
    with ExitStack() as cleanup:
        cleanup.enter_context(_quiet_client())
        url = settings.environment.get("SPARK_REMOTE")
        spark = given or (cleanup.enter_context(_remote(url, settings)) if url else None)
        existing = spark or SparkSession.getActiveSession()
        spark = existing or cleanup.enter_context(_local())
        connection = Connection(spark, settings, cleanup.pop_all(), is_new=not existing)
    try:
        version = connection.call(lambda: str(spark.version))
        if int(version.partition(".")[0]) < 4:
            raise Unreachable(f"troth needs Spark 4 or later, and this is {version}.")
    except TrothError as error:
        connection.close()
        raise Unreachable(error.message, error.hint) from None
    return connection


@contextmanager
def _remote(url: str, settings: Settings) -> Iterator[Any]:
    """A Spark Connect session. No message quotes the URL, which may hold a token."""
    malformed = Unreachable("SPARK_REMOTE is not a Spark Connect URL.", "Write it as sc://host:15002.")
    if not (parts := _REMOTE.fullmatch(url)):
        raise malformed
    require_allowed_host("spark", parts["host"].strip("[]"), settings)
    from pyspark.errors import PySparkValueError
    from pyspark.sql.connect.client.retries import DefaultPolicy
    from pyspark.sql.connect.session import SparkSession as RemoteSession

    try:
        spark = RemoteSession(url)  # a builder would make it the whole program's session
    except (PySparkValueError, ValueError):
        raise malformed from None
    # Left alone, it tries a server that is gone for ten minutes.
    spark.client.set_retry_policies([DefaultPolicy(max_retries=3)])
    try:
        yield spark
    finally:
        spark.stop()


@contextmanager
def _local() -> Iterator[Any]:
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        hint = "Install Java 17 or later, or name a Spark Connect server in SPARK_REMOTE."
        raise Unreachable("Spark needs Java, and there is none on PATH or in JAVA_HOME.", hint)
    with tempfile.TemporaryDirectory(prefix="troth-") as scratch:
        logging_file = Path(scratch, "log4j2.properties")
        logging_file.write_text(_SILENCE, encoding="utf-8")
        options = {
            **_LOCAL,
            "spark.sql.warehouse.dir": str(Path(scratch, "warehouse")),
            # Java matches a repeated group by recursion, a few frames for each character.
            "spark.driver.extraJavaOptions": f"-Xss64m -Dlog4j2.configurationFile={logging_file.as_uri()}",
        }
        try:
            spark = SparkSession.builder.config(map=dict(options)).getOrCreate()
        except Exception as error:  # whatever the JVM or its gateway raises
            reason = str(error).strip().partition("\n")[0]
            raise Unreachable(f"Spark did not start: {reason}", "It needs Java 17 or later.") from None
        try:
            yield spark
        finally:
            with suppress(Exception):  # the JVM may be gone
                spark.stop()


@contextmanager
def _quiet_client() -> Iterator[None]:
    """PySpark logs each failed query with the value at fault, and warns of libraries that are not used."""
    from pyspark.logger import PySparkLogger

    names = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")
    loggers: list[logging.Logger] = [PySparkLogger.getLogger(name) for name in names]
    was = [logger.disabled for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pyspark")
        try:
            for logger in loggers:
                logger.disabled = True
            yield
        finally:
            for logger, disabled in zip(loggers, was, strict=True):
                logger.disabled = disabled
