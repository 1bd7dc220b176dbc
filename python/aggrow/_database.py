"""A folder of collections."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from ._collection import Collection
from ._cursor import Cursor
from ._encoding import DEFAULT_CODEC, Codec, Data, Path, Pipeline, absolute
from ._runner import Runner

_DATA_FILE = re.compile(r"(.+)\.(parquet|pq|jsonl?|ndjson|bson|csv|tsv|arrows?|feather|ipc)(\.gz)?", re.IGNORECASE)


class Database:
    """Its collections are `database["name"]` or `database.name`. Get one from `aggrow.open`."""

    def __init__(self, path: str, runner: Runner) -> None:
        self._path, self._runner = path, runner

    @property
    def name(self) -> str:
        return os.path.basename(os.path.normpath(self._path))

    def __repr__(self) -> str:
        return f"Database({self._path!r})"

    def __getitem__(self, name: str) -> Collection:
        return Collection(self._path, name, self._runner)

    get_collection = __getitem__

    def __getattr__(self, name: str) -> Collection:
        if name.startswith("_"):
            raise AttributeError(f"{name!r} is no attribute of a database; for the collection, use database[{name!r}]")
        return self[name]

    # Otherwise Python would take `__getitem__` for a sequence's, and never reach the end.
    __iter__ = None

    def list_collection_names(self) -> list[str]:
        return sorted({*self._runner.engine().collection_names(self._path), *self._runner.registered})

    def drop_collection(self, name: str) -> None:
        self[name].drop()

    def close(self) -> None:
        """Turns inserts into Parquet files now, as otherwise happens within seconds and at exit. It stays usable."""
        self._runner.engine().flush()

    def __enter__(self) -> Database:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def register(self, name: str, data: Data) -> Collection:
        """Makes a path, documents or an Arrow stream a read-only collection, which only this object has."""
        self._runner.register(name, data)
        return self[name]

    def import_files(
        self,
        *sources: Path,
        collection: str | None = None,
        existing: Literal["refuse", "append", "replace"] = "refuse",
        sort_by: Iterable[str] = (),
        partition_by: str | None = None,
        shards: tuple[str, int] | None = None,
    ) -> dict[str, int]:
        """Stores exports as `aggrow import` does. Returns how many documents each collection got."""
        files = {
            "sources": [absolute(source) for source in sources],
            "collection": collection,
            "existing": existing,
            "sort_by": [sort_by] if isinstance(sort_by, str) else list(sort_by),
            "partition_by": partition_by,
            "shards": shards,
            "keeps_nulls": self._runner.keeps_nulls,
        }
        return dict(self._runner.engine().import_files(self._path, files))


def open(
    path: Path,
    *,
    codec_options: Codec = DEFAULT_CODEC,
    nulls: Literal["missing", "null"] = "missing",
    memory_limit: int | str | None = None,
    temp_dir: Path | None = None,
    threads: int | None = None,
    workers: Iterable[str] = (),
) -> Database:
    """Opens a folder, an `s3://` URL or a mongodump archive. The first write makes a folder that does not exist.

    Any other file opens its folder, in which it is the collection of its name.

    :param codec_options: pymongo's, which decide how documents become Python's values and back.
    :param nulls: What a null field of another program's Parquet or Arrow stands for.
    :param memory_limit: Bytes, or a size such as "256MiB", beyond which queries spill. The default is half the memory.
    :param temp_dir: Where they spill.
    :param threads: How many threads one query works on. The default is one for each core.
    :param workers: Each "HOST:PORT" of an `aggrow worker` that has the folder's collections.
    """
    path = absolute(path)
    addresses = tuple(workers.split(",") if isinstance(workers, str) else workers)
    runner = Runner(codec_options, nulls, memory_limit, temp_dir, threads, (addresses, path) if addresses else None)
    folder, name = os.path.split(path)
    if (named := _DATA_FILE.fullmatch(name)) and not os.path.isdir(path):
        runner.register(named[1], path)
        return Database(folder, runner)
    return Database(path, runner)


def aggregate(
    source: Data,
    pipeline: Pipeline,
    *,
    collections: Mapping[str, Data] | None = None,
    codec_options: Codec = DEFAULT_CODEC,
    nulls: Literal["missing", "null"] = "missing",
    memory_limit: int | str | None = None,
    temp_dir: Path | None = None,
    threads: int | None = None,
    **options: Any,
) -> Cursor:
    """Runs a pipeline over a path, dicts, or anything with the Arrow C stream interface, which is read in place.

    `collections` names further sources for stages such as `$lookup`. The other arguments are those of `open` and
    of `Collection.aggregate`.
    """
    runner = Runner(codec_options, nulls, memory_limit, temp_dir, threads)
    for name, data in (collections or {}).items():
        runner.register(name, data)
    return runner.aggregate(runner.source(source), pipeline, **options)
