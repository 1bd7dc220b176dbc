"""Python's values as the native module takes them. pymongo's `bson` does the encoding, many values to a call."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, Protocol, TypeAlias

import bson
from bson.codec_options import CodecOptions, DatetimeConversion

from . import _native


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Document: TypeAlias = Mapping[str, Any]
Pipeline: TypeAlias = Sequence[Document] | str
Path: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = Path | ArrowStream | Iterable[Document]
Codec: TypeAlias = CodecOptions[Any]

# pymongo's defaults, except that a date which `datetime` cannot hold is a `DatetimeMS`, and not an error.
DEFAULT_CODEC: Codec = CodecOptions(datetime_conversion=DatetimeConversion.DATETIME_AUTO)

# So many documents of the largest size still fit the 2 GiB that one array can hold.
_DOCUMENTS_AT_ONCE = 127


def encode(value: object, codec: Codec) -> bytes | str:
    """A part of a query. Text stays as it is, to be read as Extended JSON or mongosh syntax."""
    return value if isinstance(value, str) else bson.encode({"": value}, codec_options=codec)


def encode_documents(documents: Iterable[Document], codec: Codec) -> list[bytes]:
    rest = iter(documents)
    runs = iter(lambda: list(islice(rest, _DOCUMENTS_AT_ONCE)), [])
    return [bson.encode({"": run}, codec_options=codec) for run in runs]


def source_of(data: Data, codec: Codec, keeps_nulls: bool) -> _native.Source:
    if isinstance(data, str | os.PathLike):
        return _native.Source.path(absolute(data))
    if (polars := sys.modules.get("polars")) and isinstance(data, polars.DataFrame):
        from ._polars import exportable

        data = exportable(data)
    elif (pandas := sys.modules.get("pandas")) and isinstance(data, pandas.DataFrame):
        from ._pandas import from_frame

        data = from_frame(data)
    if hasattr(data, "__arrow_c_stream__"):
        # A column of structs streams as a table does, except that its null rows would read as documents.
        if isinstance(nulls := getattr(data, "null_count", None), int) and nulls:
            raise ValueError("a source's rows must be documents, but this column has nulls")
        return _native.Source.arrow(data.__arrow_c_stream__(), keeps_nulls)
    if isinstance(data, Mapping | str | bytes) or not isinstance(data, Iterable):
        raise TypeError(f"a source is a path, a list of dicts or an Arrow stream, not {type(data).__name__}")
    return _native.Source.documents(encode_documents(data, codec))


def absolute(path: Path) -> str:
    """A path that means the same after the working directory has changed."""
    path = os.fspath(path)
    return path if "://" in path or path == "-" else os.path.join(os.getcwd(), os.path.expanduser(path))
