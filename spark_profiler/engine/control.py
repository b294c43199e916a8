"""Deadlines, progress, freeing memory and Hadoop's clients.

Only this module touches `sparkContext` and the JVM, which Spark Connect lacks.
"""

import json
import logging
import re
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self, TypeVar

from spark_profiler.model.errors import ProfileTimeoutError

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import DataFrame, SparkSession

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""Called, from another thread, with the current step and its finished and total tasks (0 if unknown)."""
Free = Callable[[], None]
"""Frees one copy of some rows."""

_POLL_SECONDS = 0.2
_PLANNING_SECONDS = 30
_NO_CONNECTOR = re.compile("No FileSystem for scheme|ClassNotFoundException|NoClassDefFoundError")


def _context(spark: "SparkSession") -> "SparkContext | None":
    try:
        return spark.sparkContext
    except Exception:  # Connect and Databricks each refuse with an error of their own
        return None


def has_jvm(spark: "SparkSession") -> bool:
    return _context(spark) is not None


def driver_folder(spark: "SparkSession") -> str | None:
    """A private folder on the driver's disk, which Spark removes when it stops. Spark Connect tells of none."""
    if not has_jvm(spark):
        return None
    from pyspark import SparkFiles  # The client for Spark Connect lacks it.

    return SparkFiles.getRootDirectory()


@lru_cache(16)
def broadcast(spark: "SparkSession", value: T) -> Callable[[], T]:
    """A function that gives a task this value. A plan holds only the number of the broadcast, which is made once."""
    shared = spark.sparkContext.broadcast(value)
    return lambda: shared.value


def input_files(frame: "DataFrame") -> list[str]:
    """The frame's `inputFiles`, which classic PySpark would fetch from the JVM with two calls for each file."""
    from py4j.protocol import Py4JError

    if context := _context(frame.sparkSession):
        with suppress(Py4JError):  # A platform may allow only some calls. A true fault is met again below.
            jvm: Any = context._jvm
            mapper = jvm.com.fasterxml.jackson.databind.ObjectMapper()
            return json.loads(mapper.writeValueAsString(frame._jdf.inputFiles()))
    return frame.inputFiles()


def parallelism(spark: "SparkSession") -> int:
    """The cores that Spark has now. It cuts a range into as many partitions."""
    if context := _context(spark):
        return context.defaultParallelism
    return spark.range(1 << 16).selectExpr("spark_partition_id() AS task").agg({"task": "max"}).collect()[0][0] + 1


def submitted_settings(chosen: Mapping[str, str]) -> dict[str, str]:
    """The settings that spark-submit gave, with the chosen ones. It starts the context that the session will use."""
    from pyspark import SparkConf, SparkContext

    conf = SparkConf().setAll(list(chosen.items()))
    return dict(SparkContext.getOrCreate(conf).getConf().getAll())


def silence_log(spark: "SparkSession") -> None:
    """For a session that the command owns."""
    if context := _context(spark):
        context.setLogLevel("OFF")


def freeing(copy: "DataFrame") -> Free:
    """The function that frees a checkpoint's blocks at once. It does not keep them alive.

    `unpersist` does not reach them. Connect frees them by itself, as soon as the DataFrame is dropped.
    """
    if not (context := _context(copy.sparkSession)):
        return lambda: None
    number = copy._jdf.logicalPlan().rdd().id()

    def free() -> None:
        with suppress(Exception):  # they are gone already, or Spark is
            context._jsc.getPersistentRDDs()[number].unpersist(False)

    return free


class HadoopClient:
    """The `FileSystem` of Hadoop through which a classic Spark reaches some storage. Its calls raise Py4J's errors."""

    def __init__(self, context: Any, filesystem: Any) -> None:
        self._jvm, self._gateway, self.filesystem = context._jvm, context._gateway, filesystem
        self._package = self._jvm.org.apache.hadoop.fs

    @classmethod
    def of(cls, spark: "SparkSession", location: str) -> Self | None:
        """Hadoop keeps one for each bucket, so this is the very one that Spark uses. It is None without a connector."""
        from py4j.protocol import Py4JError, Py4JJavaError

        context: Any = spark.sparkContext
        try:
            settings = spark._jsparkSession.sessionState().newHadoopConf()
            return cls(context, context._jvm.org.apache.hadoop.fs.Path(location).getFileSystem(settings))
        except Py4JJavaError as error:
            if _NO_CONNECTOR.search(str(error)):
                return None
            raise
        except Py4JError:  # The platform allows no such call.
            return None

    @property
    def class_name(self) -> str:
        return self.filesystem.getClass().getName()

    def setting(self, name: str) -> str:
        """The value that it was started with. S3A has put those of its bucket in the place of the general ones."""
        with _unlogged():
            return self.filesystem.getConf().getTrimmed(name) or ""

    def s3_identity(self) -> tuple[str, str, str, str]:
        """The endpoint of S3A's client, if it tells one, and the access key, secret key and token that it uses."""
        providers = self.filesystem.shareCredentials("spark-profiler")
        try:
            with _unlogged():
                if "resolveCredentials" not in dir(providers):  # Before Hadoop 3.4, S3A had the first SDK of Amazon.
                    keys = providers.getCredentials()
                    token = keys.getSessionToken() if "getSessionToken" in dir(keys) else ""
                    return "", keys.getAWSAccessKeyId() or "", keys.getAWSSecretKey() or "", token
                keys = providers.resolveCredentials()
                token = keys.sessionToken() if "sessionToken" in dir(keys) else ""
                client = self.filesystem.getS3AInternals().getAmazonS3Client("spark-profiler")
                endpoint = client.serviceClientConfiguration().endpointOverride()
                address = endpoint.get().toString() if endpoint.isPresent() else ""
                return address, keys.accessKeyId() or "", keys.secretAccessKey() or "", token
        finally:
            providers.close()  # It counts its users.

    def path(self, location: str) -> Any:
        return self._package.Path(location)

    def read(self, location: str, start: int, length: int) -> bytes:
        stream = self.filesystem.open(self.path(location))
        try:
            stream.seek(start)
            return bytes(self._jvm.org.apache.commons.io.IOUtils.toByteArray(stream, length))
        finally:
            stream.close()

    def write(self, location: str, content: bytes) -> None:
        stream = self.filesystem.create(self.path(location), True)
        try:
            stream.write(content)
        except BaseException:
            with suppress(Exception):  # Closing would publish an object with a part of the content.
                stream.abort()
            raise
        stream.close()

    def replace(self, source: str, target: str) -> None:
        """Rename a file over another, in one step where the storage can."""
        if self.filesystem.rename(self.path(source), self.path(target)):
            return
        choice = self._package.Options.Rename  # HDFS and Azure refuse a target that exists, unless they are told.
        options = self._gateway.new_array(choice, 1)
        options[0] = choice.OVERWRITE
        self._package.FileUtil.rename(self.filesystem, self.path(source), self.path(target), options)


@contextmanager
def _unlogged() -> Iterator[None]:
    """At the level DEBUG, Py4J logs each answer of the JVM. Within the block it logs nothing of this thread."""
    thread, loggers = (
        threading.get_ident(),
        [logging.getLogger(f"py4j.{name}") for name in ("clientserver", "java_gateway")],
    )

    def is_of_another_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    for logger in loggers:
        logger.addFilter(is_of_another_thread)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_of_another_thread)


def _is_interrupt(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind this error. PySpark calls the JVM as it handles one, which may fail and hide it."""
    while error:
        frames = traceback.walk_tb(error.__traceback__)
        if isinstance(error, KeyboardInterrupt) or any(frame.f_code.co_name == "signal_handler" for frame, _ in frames):
            return True
        error = error.__cause__ or error.__context__
    return False


class Watchdog:
    """Cancels one run's Spark jobs, and no others, when its time is up or on Ctrl-C, and reports on them meanwhile."""

    def __init__(self, spark: "SparkSession", timeout: float | None, progress: Progress | None) -> None:
        self._spark, self._context = spark, _context(spark)
        self._timeout, self._progress = timeout, progress
        self._deadline = time.monotonic() + timeout if timeout else None
        self._tag = f"spark-profiler-{uuid.uuid4()}"
        self._step = ""

    def step(self, name: str) -> None:
        """Start a step, unless the time is up: cancelling reaches only the jobs that are running."""
        self.check()
        if self._progress and name != self._step:
            self._progress(name, 0, 0)
        self._step = name

    @contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(done,), daemon=True)
        context = self._context
        (context.addJobTag if context else self._spark.addTag)(self._tag)
        try:
            if self._deadline or self._progress:
                watcher.start()
            yield
        except (Exception, KeyboardInterrupt) as error:
            if _is_interrupt(error):
                self._cancel_after_interrupt()
                raise KeyboardInterrupt from None
            self.check()
            raise
        finally:
            done.set()
            if watcher.is_alive():
                watcher.join()
            (context.removeJobTag if context else self._spark.removeTag)(self._tag)
        self.check()

    def _cancel(self) -> None:
        with suppress(Exception):  # A Spark that is lost has no jobs left.
            (self._context.cancelJobsWithTag if self._context else self._spark.interruptTag)(self._tag)

    def _cancel_after_interrupt(self) -> None:
        """Ctrl-C stops only Python. Spark may still be planning the action, so its later jobs are cancelled too."""

        def cancel_repeatedly() -> None:
            for _ in range(round(_PLANNING_SECONDS / _POLL_SECONDS)):
                time.sleep(_POLL_SECONDS)
                self._cancel()

        self._cancel()
        threading.Thread(target=cancel_repeatedly, daemon=True).start()

    def _is_late(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def check(self) -> None:
        """Raise if the time is up."""
        if self._is_late():
            raise ProfileTimeoutError(
                f"The run was cancelled after {self._timeout:g} seconds ({self._step}), and gives no results;"
                " allow more time, or narrow it with where or with named columns."
            ) from None

    def _watch(self, done: threading.Event) -> None:
        # Cancel again and again: one action may start several jobs.
        while not done.wait(_POLL_SECONDS):
            with suppress(Exception):  # a lost Spark is for the running action to report
                if self._is_late():
                    self._cancel()
                elif self._progress and self._context:
                    tracker = self._context.statusTracker()
                    stages = list(filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds())))
                    if stages:
                        finished = sum(stage.numCompletedTasks for stage in stages)
                        self._progress(self._step, finished, sum(stage.numTasks for stage in stages))
