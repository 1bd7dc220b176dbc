"""Arrow tables as pandas frames, with no value rounded and no nested value turned into Python objects."""

import pandas
import pyarrow
from pyarrow import types

_NULLABLE = {
    pyarrow.int32(): pandas.Int32Dtype(),
    pyarrow.int64(): pandas.Int64Dtype(),
    pyarrow.bool_(): pandas.BooleanDtype(),
}


def _dtype(arrow: pyarrow.DataType) -> pandas.ArrowDtype | None:
    is_usual = types.is_primitive(arrow) or types.is_string(arrow)
    return None if is_usual else pandas.ArrowDtype(arrow)


def to_frame(table: pyarrow.Table) -> pandas.DataFrame:
    frame: pandas.DataFrame = table.to_pandas(types_mapper=_dtype)
    for name, column in zip(table.column_names, table.columns, strict=True):
        # Otherwise integers become floats, which cannot hold every long.
        if column.null_count and column.type in _NULLABLE:
            frame[name] = column.to_pandas(types_mapper=_NULLABLE.get)
    return frame
