"""SSIS-style data profiling for Delta and Parquet lakes, on Spark."""

from spark_profiler.api.discovery import find_dependencies, find_keys, find_relationships
from spark_profiler.api.matching import deduplicate, fuzzy_group, fuzzy_lookup, grouping_rule, release
from spark_profiler.api.profile import Profile, load
from spark_profiler.api.profiling import profile
from spark_profiler.model.errors import (
    OutputError,
    ProfilerError,
    ProfilerWarning,
    ProfileTimeoutError,
    RequestError,
    SetupError,
    SourceError,
    UnknownColumnError,
    UsageError,
)
from spark_profiler.model.matches import GroupingRule, Match
from spark_profiler.model.profiles import ColumnProfile
from spark_profiler.model.requests import (
    CandidateKey,
    FunctionalDependency,
    LengthDistribution,
    NullRatio,
    Pattern,
    Request,
    Statistics,
    ValueDistribution,
    ValueInclusion,
)
from spark_profiler.model.searches import Dependency, Key, Relationship
from spark_profiler.model.version import __version__

__all__ = [
    "CandidateKey",
    "ColumnProfile",
    "Dependency",
    "FunctionalDependency",
    "GroupingRule",
    "Key",
    "LengthDistribution",
    "Match",
    "NullRatio",
    "OutputError",
    "Pattern",
    "Profile",
    "ProfileTimeoutError",
    "ProfilerError",
    "ProfilerWarning",
    "Relationship",
    "Request",
    "RequestError",
    "SetupError",
    "SourceError",
    "Statistics",
    "UnknownColumnError",
    "UsageError",
    "ValueDistribution",
    "ValueInclusion",
    "__version__",
    "deduplicate",
    "find_dependencies",
    "find_keys",
    "find_relationships",
    "fuzzy_group",
    "fuzzy_lookup",
    "grouping_rule",
    "load",
    "profile",
    "release",
]
