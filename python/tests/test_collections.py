"""What code that was written for pymongo expects."""

import gzip
from datetime import datetime, timezone

import aggrow
import pytest
from bson import CodecOptions, DatetimeMS, Decimal128, Int64, ObjectId
from pymongo.collation import Collation
from pymongo.errors import BulkWriteError, DuplicateKeyError, InvalidOperation, OperationFailure

PEOPLE = [
    {"_id": 1, "name": "Ada", "age": 36, "tags": ["math", "verse"]},
    {"_id": 2, "name": "alan", "age": 41, "tags": ["math"]},
    {"_id": 3, "name": "Grace", "age": 85},
]


@pytest.fixture
def people(db):
    db.people.insert_many(PEOPLE)
    return db.people


def test_values_keep_their_bson_types(db):
    document = {"_id": ObjectId(), "long": Int64(1), "price": Decimal128("1.50"), "far": DatetimeMS(2**60)}
    db.things.insert_one(document)
    found = db.things.find_one(document["_id"])
    assert found == document and list(map(type, found.values())) == list(map(type, document.values()))


def test_codec_options():
    [found] = aggrow.aggregate([{"at": datetime(2020, 1, 2)}], [], codec_options=CodecOptions(tz_aware=True))
    assert found == {"at": datetime(2020, 1, 2, tzinfo=timezone.utc)}


def test_find(people):
    assert list(people.find()) == PEOPLE
    assert people.find({"age": {"$gt": 40}}, ["age"]).to_list() == [{"_id": 2, "age": 41}, {"_id": 3, "age": 85}]
    assert people.find({}, {"_id": 1}).sort("age", -1).skip(1).limit(1).to_list() == [{"_id": 2}]
    assert people.find_one({}, {"tags": {"$slice": -1}, "name": 1}, sort=[("age", 1)])["tags"] == ["verse"]
    assert people.find_one({"name": "nobody"}) is None
    begun = people.find()
    next(begun)
    with pytest.raises(InvalidOperation):
        begun.limit(1)


def test_count_and_distinct(people, db):
    assert [people.count_documents({"tags": "math"}), people.count_documents({}, skip=1, limit=5)] == [2, 2]
    assert db.absent.count_documents({}) == 0
    assert [people.distinct("tags"), people.distinct("age", {"_id": 3})] == [["math", "verse"], [85]]


def test_options(people):
    pipeline = [{"$match": {"$expr": {"$eq": ["$name", "$$wanted"]}}}, {"$project": {"_id": 1}}]
    results = people.aggregate(pipeline, let={"wanted": "ALAN"}, collation=Collation("en", strength=2), batchSize=1)
    assert results.to_list() == [{"_id": 2}]
    with pytest.raises(TypeError, match="colation"):
        people.aggregate([], colation={})


def test_inserts_report_as_pymongo_does(people):
    new = {"name": "Edsger"}
    assert people.insert_many([new]).inserted_ids == [new["_id"]]
    for ordered, inserted in [(True, 1), (False, 2)]:
        with pytest.raises(BulkWriteError) as failure:
            people.insert_many([{}, {"_id": 1}, {}], ordered=ordered)
        [error] = failure.value.details["writeErrors"]
        assert (error["index"], error["code"], failure.value.details["nInserted"]) == (1, 11000, inserted)
    with pytest.raises(DuplicateKeyError):
        people.insert_one({"_id": 1.0})
    assert people.estimated_document_count() == 7


def test_out_runs_unread_and_explain_writes_nothing(people, db):
    assert "output_rows=3" in people.explain([{"$out": "copy"}], analyze=True)
    assert db.list_collection_names() == ["people"]
    people.aggregate([{"$out": "copy"}])
    assert list(db.copy.find()) == PEOPLE
    db.drop_collection("people")
    assert db.list_collection_names() == ["copy"]


def test_registered_sources_join_stored_ones(people, db):
    visits = db.register("visits", [{"who": 3}])
    [visit] = visits.aggregate("[{$lookup: {from: 'people', localField: 'who', foreignField: '_id', as: 'who'}}]")
    assert visit == {"who": [PEOPLE[2]]}
    assert aggrow.aggregate([{"a": 1}], [{"$unionWith": "b"}], collections={"b": [{"b": 2}]}).to_list() == [
        {"a": 1},
        {"b": 2},
    ]
    with pytest.raises(OperationFailure, match="read-only"):
        visits.insert_one({})


def test_files_are_opened_and_imported_but_never_changed(tmp_path, db, monkeypatch):
    (tmp_path / "logs.jsonl.gz").write_bytes(gzip.compress(b'{"_id": 2}\n{"_id": 1}\n'))
    monkeypatch.chdir(tmp_path)
    logs, folder = aggrow.open("logs.jsonl.gz")["logs"], aggrow.open(".")
    assert db.import_files("logs.jsonl.gz", sort_by=["_id"]) == {"logs": 2}
    monkeypatch.chdir("/")
    assert [list(logs.find()), list(db.logs.find())] == [[{"_id": 2}, {"_id": 1}], [{"_id": 1}, {"_id": 2}]]
    for change in (folder.logs.drop, lambda: folder.logs.insert_one({})):
        with pytest.raises(OperationFailure, match="read-only"):
            change()


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: aggrow.aggregate([], [{"$nope": 1}]), OperationFailure, r"\$nope"),
        (lambda: aggrow.aggregate([], {"$match": {}}), OperationFailure, "array"),
        (lambda: aggrow.aggregate([{}, 2], []), OperationFailure, "item 1"),
        (lambda: aggrow.aggregate({"a": [1]}, []), TypeError, "not dict"),
        (lambda: aggrow.aggregate("absent.parquet", []), OperationFailure, "absent.parquet"),
        (lambda: aggrow.open("x", memory_limit="much"), ValueError, "memory_limit"),
        (lambda: aggrow.open("x", nulls="none"), ValueError, "nulls"),
        (lambda: aggrow.open(".")["../x"].find_one(), OperationFailure, "name"),
    ],
)
def test_bad_input_names_its_cause(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
