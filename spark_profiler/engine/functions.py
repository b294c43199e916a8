"""Functions on Arrow text, as Spark columns."""

from collections.abc import Callable, Sequence

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql.pandas.functions import pandas_udf


def on_text(function: Callable[[pa.Array], Sequence[pa.Array]], fields: str, text: Column) -> Column:
    """A struct of these `fields`, which are text or binary. The function gets a batch's distinct values, as bytes.

    Unlike `mapInArrow` this leaves the other columns in Spark, whatever their types.
    """

    def applied(values: pd.Series) -> pd.DataFrame:
        coded = pa.array(values, pa.large_binary()).dictionary_encode()
        results = (result.take(coded.indices).to_pandas() for result in function(coded.dictionary))
        return pd.DataFrame(dict(enumerate(results)))

    return pandas_udf(applied, fields)(text.cast("binary"))  # type: ignore[call-overload]
