"""What to expect of a table. Users know this package as `sp.expect`.

A row rule is met or broken by each row, and passes if at least `strength` of the rows meet it. Any other rule
holds one metric to the limits `min`, `max`, `above` and `below`.

To add a rule, copy the file of one that is like it, and import its class below. That import registers it for Python,
YAML, the command and jobs. `base.py` says what a rule must define.
"""

from typing import TYPE_CHECKING, Union

from spark_profiler.checks.rules.aggregate import Aggregate as Aggregate
from spark_profiler.checks.rules.base import BaseRule as BaseRule
from spark_profiler.checks.rules.changes import Ks as Ks
from spark_profiler.checks.rules.changes import MeanChange as MeanChange
from spark_profiler.checks.rules.changes import NewValues as NewValues
from spark_profiler.checks.rules.changes import NullRatioChange as NullRatioChange
from spark_profiler.checks.rules.changes import Psi as Psi
from spark_profiler.checks.rules.changes import RowCountChange as RowCountChange
from spark_profiler.checks.rules.changes import VanishedValues as VanishedValues
from spark_profiler.checks.rules.condition import Condition as Condition
from spark_profiler.checks.rules.constraints import Dependency as Dependency
from spark_profiler.checks.rules.constraints import Inclusion as Inclusion
from spark_profiler.checks.rules.constraints import Key as Key
from spark_profiler.checks.rules.counts import BlankCount as BlankCount
from spark_profiler.checks.rules.counts import DistinctCount as DistinctCount
from spark_profiler.checks.rules.counts import EmptyCount as EmptyCount
from spark_profiler.checks.rules.counts import InfiniteCount as InfiniteCount
from spark_profiler.checks.rules.counts import NanCount as NanCount
from spark_profiler.checks.rules.counts import NullCount as NullCount
from spark_profiler.checks.rules.counts import RowCount as RowCount
from spark_profiler.checks.rules.freshness import Freshness as Freshness
from spark_profiler.checks.rules.nulls import NotNull as NotNull
from spark_profiler.checks.rules.nulls import NullRatio as NullRatio
from spark_profiler.checks.rules.pattern import Pattern as Pattern
from spark_profiler.checks.rules.schema import Schema as Schema
from spark_profiler.checks.rules.statistics import Maximum as Maximum
from spark_profiler.checks.rules.statistics import Mean as Mean
from spark_profiler.checks.rules.statistics import Minimum as Minimum
from spark_profiler.checks.rules.statistics import Quantile as Quantile
from spark_profiler.checks.rules.statistics import StdDev as StdDev
from spark_profiler.checks.rules.usual import Usual as Usual
from spark_profiler.checks.rules.values import Length as Length
from spark_profiler.checks.rules.values import Range as Range
from spark_profiler.checks.rules.values import Values as Values
from spark_profiler.checks.rules.values import ValueShare as ValueShare
from spark_profiler.checks.rules.xpath import XPath as XPath

if TYPE_CHECKING:
    Rule = BaseRule
else:
    # The readers of files find a rule by its tag in this union of all that are imported above.
    Rule = Union[*(one for one in globals().values() if isinstance(one, type) and BaseRule in one.__mro__[1:])]
