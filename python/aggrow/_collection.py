"""One collection, with the methods of pymongo's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, MutableMapping
from typing import Any

from bson import ObjectId
from pymongo.errors import BulkWriteError, DuplicateKeyError, OperationFailure, WriteError
from pymongo.results import InsertManyResult, InsertOneResult

from . import _native
from ._cursor import Cursor, FindCursor, Sort
from ._encoding import Document, Pipeline, encode, encode_documents
from ._runner import Runner

_ILLEGAL_OPERATION = 20
_DUPLICATE_KEY = 11000


class Collection:
    """One that does not exist is empty. Failures are pymongo's exceptions, with MongoDB's codes."""

    def __init__(self, database: str, name: str, runner: Runner) -> None:
        self.name = name
        self._database, self._runner = database, runner
        self._source = _native.Source.collection(database, name)

    def __repr__(self) -> str:
        return f"Collection({self._database!r}, {self.name!r})"

    def aggregate(self, pipeline: Pipeline, **options: Any) -> Cursor:
        """Checks a pipeline, which is a list of stages or their text. One that ends in `$out` or `$merge` runs at once.

        The options are pymongo's `let`, `collation`, `allowDiskUse` and `maxTimeMS`, and `rollups=False`, which scans
        the documents even where a rollup could answer.
        """
        return self._runner.aggregate(self._source, pipeline, **options)

    def explain(self, pipeline: Pipeline, analyze: bool = False, **options: Any) -> str:
        """The rewritten pipeline and its plan. `analyze` runs it, writes nothing, and adds rows and times."""
        return self._runner.plan(self._source, encode(pipeline, self._runner.codec), **options).explain(analyze)

    def find(
        self,
        filter: Document | None = None,
        projection: Document | Iterable[str] | None = None,
        skip: int = 0,
        limit: int = 0,
        *,
        sort: Sort | None = None,
        allow_disk_use: bool | None = None,
        max_time_ms: int | None = None,
        batch_size: int = 0,
        **options: Any,
    ) -> FindCursor:
        if isinstance(projection, str):
            raise TypeError("projection must be a mapping or a list of names, not str")
        if projection is not None and not isinstance(projection, Mapping):
            projection = dict.fromkeys(projection, 1) or {"_id": 1}

        def plan(clauses: dict[str, Any]) -> _native.Plan:
            pipeline = _native.find_pipeline(self._encode(filter=filter, projection=projection, **clauses))
            return self._runner.plan(
                self._source, pipeline, allowDiskUse=allow_disk_use, maxTimeMS=max_time_ms, **options
            )

        cursor = FindCursor(plan, self._runner.codec).skip(skip).limit(limit)
        return cursor if sort is None else cursor.sort(sort)

    def find_one(self, filter: object = None, *arguments: Any, **options: Any) -> dict[str, Any] | None:
        """A filter that is not a mapping is the value of `_id`."""
        filter = filter if filter is None or isinstance(filter, Mapping) else {"_id": filter}
        return next(self.find(filter, *arguments, **options).limit(1), None)

    def count_documents(self, filter: Document, *, skip: int = 0, limit: int = 0, **options: Any) -> int:
        pipeline = _native.count_pipeline(self._encode(filter=filter, skip=skip, limit=limit))
        return sum(int(result["n"]) for result in self._runner.cursor(self._source, pipeline, **options))

    def estimated_document_count(self) -> int:
        """It is exact."""
        return self.count_documents({})

    def distinct(self, key: str, filter: Document | None = None, **options: Any) -> list[Any]:
        pipeline = _native.distinct_pipeline(key, self._encode(filter=filter))
        return [result["value"] for result in self._runner.cursor(self._source, pipeline, **options)]

    def insert_many(self, documents: Iterable[Document], ordered: bool = True) -> InsertManyResult:
        """Stores the documents durably. As in pymongo, one that has no `_id` is given one in place."""
        if isinstance(documents, Mapping) or not (documents := list(documents)):
            raise TypeError("documents must be a non-empty list")
        for document in documents:
            if not isinstance(document, Mapping):
                raise TypeError(f"a document must be a mapping, not {type(document).__name__}")
            if isinstance(document, MutableMapping) and "_id" not in document:
                document["_id"] = ObjectId()
        self._check_unregistered()
        encoded = encode_documents(documents, self._runner.codec)
        if refused := self._runner.engine().insert(self._database, self.name, encoded, ordered):
            errors = [{"index": at, "code": code, "errmsg": text, "op": documents[at]} for at, code, text in refused]
            inserted = refused[0][0] if ordered else len(documents) - len(refused)
            raise BulkWriteError({"writeErrors": errors, "writeConcernErrors": [], "nInserted": inserted})
        return InsertManyResult([document["_id"] for document in documents if "_id" in document], acknowledged=True)

    def insert_one(self, document: Document) -> InsertOneResult:
        try:
            self.insert_many([document])
        except BulkWriteError as failure:
            [error] = failure.details["writeErrors"]
            kind = DuplicateKeyError if error["code"] == _DUPLICATE_KEY else WriteError
            raise kind(error["errmsg"], error["code"], error) from None
        return InsertOneResult(document.get("_id"), acknowledged=True)

    def drop(self) -> None:
        """Removes a collection that aggrow stored, or forgets a registered one. Other programs' files are refused."""
        if self._runner.registered.pop(self.name, None) is None:
            self._runner.engine().remove(self._database, self.name)

    def _check_unregistered(self) -> None:
        if self.name in self._runner.registered:
            raise OperationFailure(f"{self.name!r} is a registered source, so it is read-only", _ILLEGAL_OPERATION)

    def _encode(self, **clauses: object) -> bytes | str:
        return encode({name: value for name, value in clauses.items() if value is not None}, self._runner.codec)
