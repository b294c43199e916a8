"""The libraries that Spark loads from jars. They cannot be added to a Spark that is running."""

from dataclasses import dataclass
from importlib import metadata

from spark_profiler.model.errors import SetupError


def is_spark_3() -> bool:
    """Whether the installed PySpark is 3.5, which lacks some calls of Spark 4."""
    import pyspark

    return pyspark.__version__.startswith("3.")


@dataclass(frozen=True)
class Library:
    """A Maven package, and the settings that switch it on.

    In `coordinates`, `{scala}` and `{spark}` stand for the versions of the installed Spark. A library that
    `is_replaceable`, as a database's driver is, gives way to any jars that the user names.
    """

    name: str
    coordinates: str
    settings: tuple[tuple[str, str], ...] = ()
    is_replaceable: bool = False

    def package(self) -> str | None:
        """Its coordinates for the installed Spark, or None if they cannot be told."""
        import pyspark

        return self.coordinates.format(spark=pyspark.__version__, scala="2.12" if is_spark_3() else "2.13")

    def missing(self, purpose: object) -> SetupError:
        """The error for a Spark that was started without it."""
        flags = "".join(f" --conf {name}={value}" for name, value in self.settings)
        package = self.package() or self.coordinates
        return SetupError(
            f"{purpose} needs {self.name}, which this Spark lacks; start it with --packages {package}{flags}"
        )


class _DeltaLibrary(Library):
    def package(self) -> str | None:
        """The jars must have the version of the Python package delta-spark."""
        import pyspark

        try:
            version = metadata.version("delta-spark")
        except metadata.PackageNotFoundError:
            return None
        release = tuple(map(int, version.split(".")[:2]))
        spark = ".".join(pyspark.__version__.split(".")[:2])
        suffix = f"{spark}_2.13" if release >= (4, 1) else "2.13" if release >= (4, 0) else "2.12"
        return f"io.delta:delta-spark_{suffix}:{version}"


DELTA: Library = _DeltaLibrary(
    "Delta",
    "io.delta:DELTA_SPARK_FOR_YOUR_SPARK",
    (
        ("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension"),
        ("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog"),
    ),
)


@dataclass(frozen=True)
class Jars:
    """What a new Spark is to load. It takes the `optional` libraries if they can be had, the first most gladly."""

    required: tuple[Library, ...] = ()
    optional: tuple[Library, ...] = ()

    def __or__(self, other: "Jars") -> "Jars":
        required = tuple(dict.fromkeys([*self.required, *other.required]))
        optional = dict.fromkeys([*self.optional, *other.optional])
        return Jars(required, tuple(library for library in optional if library not in required))


NO_JARS = Jars()
DELTA_JARS = Jars(required=(DELTA,))
