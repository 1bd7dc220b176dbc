"""Arrow tables as pandas frames, with no value rounded and no nested value turned into Python objects."""

from contextlib import suppress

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


def from_frame(frame: pandas.DataFrame) -> pyarrow.Table:
    """pyarrow's own conversion spends a millisecond on describing the frame, so a plain one goes column by column."""
    names = list(frame.columns)
    if names and all(isinstance(name, str) for name in names) and not any(frame.index.names):
        # The conversion below fails too, and names the column.
        with suppress(pyarrow.ArrowException):
            return pyarrow.table([pyarrow.array(column) for _, column in frame.items()], names=names)
    return pyarrow.Table.from_pandas(frame, preserve_index=any(frame.index.names))


def to_frame(table: pyarrow.Table) -> pandas.DataFrame:
    frame: pandas.DataFrame = table.to_pandas(types_mapper=_dtype)
    for name, column in zip(table.column_names, table.columns, strict=True):
        # Otherwise integers become floats, which cannot hold every long.
        if column.null_count and column.type in _NULLABLE:
            frame[name] = column.to_pandas(types_mapper=_NULLABLE.get)
    return frame
