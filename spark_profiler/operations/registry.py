"""Every operation. One that is listed here is a step of jobs, and has a command."""

from spark_profiler.operations.batches import ProfileBatchOperation
from spark_profiler.operations.check import CheckOperation
from spark_profiler.operations.cleansing import CleanseOperation, RepairOperation
from spark_profiler.operations.discovery import FindDependenciesOperation, FindKeysOperation
from spark_profiler.operations.grouping import ExplainOperation, FuzzyGroupOperation, GroupChangesOperation
from spark_profiler.operations.lookup import FuzzyLookupOperation
from spark_profiler.operations.notify import NotifyOperation
from spark_profiler.operations.profile import ProfileOperation
from spark_profiler.operations.read import ReadOperation
from spark_profiler.operations.sampling import SamplePercentOperation, SampleRowsOperation
from spark_profiler.operations.survivorship import DeduplicateOperation
from spark_profiler.operations.transforms import (
    ConvertOperation,
    DeriveOperation,
    ExactLookupOperation,
    FillNullsOperation,
    SplitOperation,
    UnionOperation,
)
from spark_profiler.operations.write import WriteOperation

AnyOperation = (
    ReadOperation
    | ProfileOperation
    | ProfileBatchOperation
    | FindKeysOperation
    | FindDependenciesOperation
    | CheckOperation
    | NotifyOperation
    | WriteOperation
    | ConvertOperation
    | DeriveOperation
    | SplitOperation
    | ExactLookupOperation
    | FillNullsOperation
    | UnionOperation
    | FuzzyLookupOperation
    | FuzzyGroupOperation
    | GroupChangesOperation
    | ExplainOperation
    | DeduplicateOperation
    | CleanseOperation
    | RepairOperation
    | SampleRowsOperation
    | SamplePercentOperation
)
