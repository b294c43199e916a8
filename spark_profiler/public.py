"""The names that `spark_profiler` offers."""

from spark_profiler.api.checking import check, suggest
from spark_profiler.api.cleansing import cleanse, discover_knowledge, repair, suggestions
from spark_profiler.api.comparison import compare
from spark_profiler.api.discovery import find_dependencies, find_keys, find_relationships
from spark_profiler.api.grouping import explain, fuzzy_group, group_changes, grouping_rule
from spark_profiler.api.history import History
from spark_profiler.api.io import read, write
from spark_profiler.api.lookup import fuzzy_lookup
from spark_profiler.api.notifying import notify
from spark_profiler.api.profiling import merge, profile, profile_lake, profile_tables
from spark_profiler.api.sampling import sample_percent, sample_rows
from spark_profiler.api.scratch import clean, release, session
from spark_profiler.api.steps import convert, derive, exact_lookup, fill_nulls, split, union
from spark_profiler.api.survivorship import deduplicate
from spark_profiler.api.viewing import preview, report, review
from spark_profiler.checks import rules as expect
from spark_profiler.job.runner import run
from spark_profiler.model.channels import Email, Webhook
from spark_profiler.model.errors import (
    DataError,
    GateError,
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
from spark_profiler.model.grouping import GroupingRule
from spark_profiler.model.knowledge import CompositeDomain, Condition, CrossRule, Domain, ReferenceTable
from spark_profiler.model.matches import Match
from spark_profiler.model.searches import Dependency, Key, Relationship
from spark_profiler.model.steps import Cast
from spark_profiler.model.version import __version__
from spark_profiler.operations.transforms import LookedUp
from spark_profiler.profiling.analyzers.dependencies import FunctionalDependency
from spark_profiler.profiling.analyzers.inclusions import ValueInclusion
from spark_profiler.profiling.analyzers.keys import CandidateKey
from spark_profiler.profiling.analyzers.lengths import LengthDistribution
from spark_profiler.profiling.analyzers.nulls import NullRatio
from spark_profiler.profiling.analyzers.patterns import Pattern
from spark_profiler.profiling.analyzers.registry import Request
from spark_profiler.profiling.analyzers.statistics import Statistics
from spark_profiler.profiling.analyzers.values import ValueDistribution
from spark_profiler.profiling.profiles import ColumnProfile
from spark_profiler.results.comparison import Comparison
from spark_profiler.results.explanation import Explanation
from spark_profiler.results.knowledge import KnowledgeBase
from spark_profiler.results.profile import Profile, load
from spark_profiler.results.rules import Rules
from spark_profiler.results.verdict import Verdict

__all__ = [
    "CandidateKey",
    "Cast",
    "ColumnProfile",
    "Comparison",
    "CompositeDomain",
    "Condition",
    "CrossRule",
    "DataError",
    "Dependency",
    "Domain",
    "Email",
    "Explanation",
    "FunctionalDependency",
    "GateError",
    "GroupingRule",
    "History",
    "Key",
    "KnowledgeBase",
    "LengthDistribution",
    "LookedUp",
    "Match",
    "NullRatio",
    "OutputError",
    "Pattern",
    "Profile",
    "ProfileTimeoutError",
    "ProfilerError",
    "ProfilerWarning",
    "ReferenceTable",
    "Relationship",
    "Request",
    "RequestError",
    "Rules",
    "SetupError",
    "SourceError",
    "Statistics",
    "UnknownColumnError",
    "UsageError",
    "ValueDistribution",
    "ValueInclusion",
    "Verdict",
    "Webhook",
    "__version__",
    "check",
    "clean",
    "cleanse",
    "compare",
    "convert",
    "deduplicate",
    "derive",
    "discover_knowledge",
    "exact_lookup",
    "expect",
    "explain",
    "fill_nulls",
    "find_dependencies",
    "find_keys",
    "find_relationships",
    "fuzzy_group",
    "fuzzy_lookup",
    "group_changes",
    "grouping_rule",
    "load",
    "merge",
    "notify",
    "preview",
    "profile",
    "profile_lake",
    "profile_tables",
    "read",
    "release",
    "repair",
    "report",
    "review",
    "run",
    "sample_percent",
    "sample_rows",
    "session",
    "split",
    "suggest",
    "suggestions",
    "union",
    "write",
]
