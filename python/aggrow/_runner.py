"""What the queries of one database share: an engine, a codec, and registered sources."""

import atexit
import os
from functools import cache, partial
from typing import Any

from pymongo.collation import Collation

from . import _native
from ._cursor import Cursor
from ._encoding import Codec, Data, Document, Path, Pipeline, absolute, encode, source_of

# The addresses of some workers, and the folder that stands for theirs.
Cluster = tuple[tuple[str, ...], str]


@cache
def _engine(
    process: int, memory_limit: str | None, temp_dir: str | None, threads: int | None, cluster: Cluster | None
) -> _native.Engine:
    """Equal settings share one memory limit. A forked process has none of its parent's threads, so it starts anew."""
    engine = _native.Engine(memory_limit, temp_dir, threads, cluster)
    atexit.register(lambda: engine.flush() if os.getpid() == process else None)
    return engine


class Runner:
    def __init__(
        self,
        codec: Codec,
        nulls: str,
        memory_limit: int | str | None,
        temp_dir: Path | None,
        threads: int | None,
        cluster: Cluster | None = None,
    ) -> None:
        if nulls not in ("missing", "null"):
            raise ValueError(f"nulls must be 'missing' or 'null', not {nulls!r}")
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        self.codec, self.keeps_nulls = codec, nulls == "null"
        self.registered: dict[str, _native.Source] = {}
        self._settings = (
            None if memory_limit is None else str(memory_limit),
            None if temp_dir is None else absolute(temp_dir),
            threads,
            cluster,
        )
        self.engine()

    def engine(self) -> _native.Engine:
        return _engine(os.getpid(), *self._settings)

    def source(self, data: Data) -> _native.Source:
        return source_of(data, self.codec, self.keeps_nulls)

    def register(self, name: str, data: Data) -> None:
        self.registered[name] = self.source(data)

    def plan(
        self,
        source: _native.Source,
        pipeline: bytes | str,
        *,
        let: Document | None = None,
        collation: Collation | Document | None = None,
        allowDiskUse: bool | None = None,
        maxTimeMS: int | None = None,
        rollups: bool = True,
        batchSize: object = None,
        comment: object = None,
        hint: object = None,
    ) -> _native.Plan:
        """The last three are taken for the sake of code that was written for pymongo. They change no result."""
        if maxTimeMS is not None and maxTimeMS < 0:
            raise ValueError(f"maxTimeMS cannot be negative, as {maxTimeMS} is")
        collation = collation.document if isinstance(collation, Collation) else collation
        options = {
            "variables": None if let is None else encode(let, self.codec),
            "collation": None if collation is None else encode(collation, self.codec),
            "registered": list(self.registered.items()),
            "keeps_nulls": self.keeps_nulls,
            "may_spill": allowDiskUse is not False,
            "uses_rollups": rollups,
            "max_millis": maxTimeMS,
        }
        return self.engine().plan(source, pipeline, options)

    def aggregate(self, source: _native.Source, pipeline: Pipeline, **options: Any) -> Cursor:
        return self.cursor(source, encode(pipeline, self.codec), **options)

    def cursor(self, source: _native.Source, pipeline: bytes | str, **options: Any) -> Cursor:
        plan = partial(self.plan, source, pipeline, **options)
        planned = plan()
        cursor = Cursor(plan, self.codec, planned)
        # Nobody reads the cursor of a pipeline that only writes.
        if planned.is_silent:
            iter(cursor)
        return cursor
