"""Polars exports its null type with a buffer that Arrow's C interface does not allow, so it is given another type."""

from typing import Any

import polars


def _without_null(dtype: Any) -> Any:
    match dtype:
        case polars.Null():
            return polars.Boolean()
        case polars.List():
            return polars.List(_without_null(dtype.inner))
        case polars.Array():
            return polars.Array(_without_null(dtype.inner), dtype.size)
        case polars.Struct():
            return polars.Struct({field.name: _without_null(field.dtype) for field in dtype.fields})
    return dtype


def exportable(frame: polars.DataFrame) -> polars.DataFrame:
    changed = {name: new for name, dtype in frame.schema.items() if (new := _without_null(dtype)) != dtype}
    return frame.with_columns(frame[name].cast(dtype) for name, dtype in changed.items()) if changed else frame
