"""The results of a query, as documents or as a table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import bson
from pymongo.errors import InvalidOperation

from . import _native
from ._encoding import Codec

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Sort: TypeAlias = str | Mapping[str, Any] | Sequence[str | tuple[str, Any]]
_Self = TypeVar("_Self", bound="Cursor")


class Cursor:
    """Results that are read once: by iterating, or all together as a table.

    The query starts when they are first asked for. Closing or dropping the cursor stops it.
    """

    def __init__(self, plan: Callable[[], _native.Plan], codec: Codec, planned: _native.Plan | None = None) -> None:
        self._plan, self._codec, self._planned = plan, codec, planned
        self._batches: _native.Batches | None = None
        self._documents: Iterator[dict[str, Any]] | None = None
        self._table: _native.Table | None = None

    def _take_plan(self) -> _native.Plan:
        planned, self._planned = self._planned, None
        return planned or self._plan()

    def _check_unread(self) -> None:
        if self._documents is not None or self._table is not None:
            raise InvalidOperation("the cursor has been read or closed; run the query again")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if self._documents is None:
            self._check_unread()
            self._batches = self._take_plan().batches()
            decode = partial(bson.decode_all, codec_options=self._codec)
            self._documents = chain.from_iterable(map(decode, self._batches))
        return self._documents

    def __next__(self) -> dict[str, Any]:
        return next(iter(self))

    next = __next__

    def to_list(self, length: int | None = None) -> list[dict[str, Any]]:
        """The remaining documents, or at most `length` of them."""
        return list(islice(self, length))

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object:
        if self._table is None:
            self._check_unread()
            self._table = self._take_plan().table()
        return self._table.__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> pyarrow.Table:
        """A column for each field, of the type that its values have."""
        import pyarrow

        return pyarrow.RecordBatchReader.from_stream(self).read_all()

    def to_polars(self) -> polars.DataFrame:
        import polars

        return polars.DataFrame(self)

    def to_pandas(self) -> pandas.DataFrame:
        """Integers and booleans with gaps get nullable dtypes. What NumPy has no type for stays in Arrow's."""
        from ._pandas import to_frame

        return to_frame(self.to_arrow())

    def explain(self, analyze: bool = False) -> str:
        """The rewritten pipeline and its plan. `analyze` runs it, writes nothing, and adds rows and times."""
        return self._plan().explain(analyze)

    def close(self) -> None:
        if self._batches is not None:
            self._batches.close()
        self._documents, self._planned, self._table = iter(()), None, None

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class FindCursor(Cursor):
    """The results of `find`, which can be sorted and cut until they are read."""

    def __init__(self, plan: Callable[[dict[str, Any]], _native.Plan], codec: Codec) -> None:
        self._clauses: dict[str, Any] = {}
        super().__init__(partial(plan, self._clauses), codec)

    def _with(self, clause: str, value: object) -> FindCursor:
        self._check_unread()
        self._clauses[clause] = value
        return self

    def sort(self, key_or_list: Sort, direction: int = 1) -> FindCursor:
        keys = [(key_or_list, direction)] if isinstance(key_or_list, str) else key_or_list
        if not isinstance(keys, Mapping):
            keys = dict((key, 1) if isinstance(key, str) else key for key in keys)
        return self._with("sort", keys)

    def skip(self, skip: int) -> FindCursor:
        return self._with("skip", skip)

    def limit(self, limit: int) -> FindCursor:
        """Zero is no limit."""
        return self._with("limit", abs(limit))
