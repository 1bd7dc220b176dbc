"""What an application does through pymongo and pymongoarrow."""

import datetime
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import bson
import pyarrow
import pyarrow.parquet
import pymongo
import pymongoarrow.api
import pytest
from pymongo.errors import BulkWriteError, CursorNotFound, DuplicateKeyError, ExecutionTimeout, OperationFailure

ORDERS = [{"_id": n, "status": "ab"[n % 2], "qty": n} for n in range(1000)]

# It would run for years, in little memory.
ENDLESS = [
    {"$documents": [{}]},
    *[
        stage
        for _ in range(6)
        for stage in (
            {"$set": {"n": {"$range": [0, {"$add": [999, {"$size": {"$ifNull": ["$none", []]}}]}]}}},
            {"$unwind": "$n"},
        )
    ],
    {"$match": {"$expr": {"$lt": [{"$rand": {}}, -1]}}},
]


def until(condition):
    while not (result := condition()):
        time.sleep(0.01)
    return result


def running(db):
    return db.client.admin.command({"currentOp": 1, "command.aggregate": {"$exists": True}})["inprog"]


def open_cursors(db):
    return db.command("serverStatus")["metrics"]["cursor"]["open"]["total"]


def test_reads_see_writes(db):
    db.orders.insert_many(ORDERS)
    assert list(db.orders.find()) == ORDERS
    assert db.orders.find_one(7.0) == ORDERS[7]
    assert db.orders.find_one(7, {"qty": 1, "_id": 0}) == {"qty": 7}
    assert db.orders.find_one(-1) is None
    assert list(db.orders.find({"status": "a"}).sort("qty", -1).skip(1).limit(2)) == [ORDERS[996], ORDERS[994]]
    assert db.orders.count_documents({"status": "a"}) == 500
    assert db.orders.estimated_document_count() == 1000
    assert db.orders.distinct("status") == ["a", "b"]
    pipeline = [{"$match": {"status": "A", "$expr": {"$lt": ["$qty", "$$most"]}}}, {"$count": "n"}]
    options = {"let": {"most": 10}, "collation": {"locale": "en", "strength": 1}, "comment": "a", "hint": "_id_"}
    assert list(db.orders.aggregate(pipeline, **options)) == [{"n": 5}]
    assert "Scan" in str(db.orders.find({"qty": 1}).explain()["queryPlanner"])
    assert db.client.list_database_names() == ["shop"]


def test_ids_are_generated_and_unique(db):
    db.command("insert", "orders", documents=[{"a": 1}])
    assert list(db.orders.find_one()) == ["_id", "a"]
    db.orders.insert_one({"_id": 1})
    with pytest.raises(DuplicateKeyError):
        db.orders.insert_one({"_id": 1.0})
    for ordered, inserted in [(True, 1), (False, 2)]:
        with pytest.raises(BulkWriteError) as failure:
            db.orders.insert_many([{}, {"_id": 1}, {}], ordered=ordered)
        assert failure.value.details["nInserted"] == inserted


def test_an_unacknowledged_write_happens(db):
    db.get_collection("orders", write_concern=pymongo.WriteConcern(w=0)).insert_one({"_id": 1})
    assert until(db.orders.find_one) == {"_id": 1}


@pytest.mark.parametrize("compressor", ["snappy", "zlib", "zstd"])
def test_compression(server, compressor):
    with server.connect(compressors=compressor) as client:
        client.shop.orders.insert_many(ORDERS)
        assert list(client.shop.orders.find()) == ORDERS


def test_large_results_need_a_cursor(db, code_of):
    documents = [{"_id": n, "text": "x" * 6_000_000} for n in range(5)]
    db.large.insert_many(documents)
    assert list(db.large.find()) == documents
    assert db.command("aggregate", "large", pipeline=[{"$count": "n"}]) == {"result": [{"n": 5}], "ok": 1}
    with pytest.raises(OperationFailure, match=r"cursor.*\$out"):
        db.command("aggregate", "large", pipeline=[])


def test_cursors_end_when_closed_killed_or_idle(serve, tmp_path, db):
    db.orders.insert_many(ORDERS)
    with db.orders.find(batch_size=2) as cursor:
        next(cursor)
        assert open_cursors(db) == 1
    assert open_cursors(db) == 0
    with db.client.start_session() as session:
        cursor = db.orders.find(batch_size=2, session=session)
        next(cursor)
        db.command("killSessions", [session.session_id])
        with pytest.raises(CursorNotFound):
            list(cursor)

    with serve("--cursor-timeout", 0, tmp_path / "other").connect() as client:
        client.shop.orders.insert_many(ORDERS)
        idle, kept = (client.shop.orders.find(batch_size=2, no_cursor_timeout=flag) for flag in (False, True))
        next(idle), next(kept)
        until(lambda: open_cursors(client.shop) == 1)
        with pytest.raises(CursorNotFound):
            list(idle)
        assert len(list(kept)) == 999


def test_an_endless_result_streams(db):
    with db.aggregate(ENDLESS[:-1]) as cursor:
        assert [next(cursor)["n"] for _ in range(2000)][-3:] == [998, 0, 1]


def test_max_time_stops_a_query(db):
    with pytest.raises(ExecutionTimeout):
        db.aggregate(ENDLESS, maxTimeMS=50)
    with pytest.raises(ExecutionTimeout):
        list(db.aggregate(ENDLESS, maxTimeMS=500, batchSize=0))
    assert open_cursors(db) == 0


def test_short_queries_pass_long_ones_which_kill_op_stops(db, code_of):
    db.orders.insert_many(ORDERS)
    with ThreadPoolExecutor(8) as pool:
        long_ones = [pool.submit(code_of, db.aggregate, ENDLESS) for _ in range(8)]
        until(lambda: len(running(db)) == 8)
        assert db.orders.count_documents({"status": "a"}) == 500
        for operation in running(db):
            db.client.admin.command("killOp", op=operation["opid"])
        assert [query.result() for query in long_ones] == [11601] * 8


def test_leaving_stops_a_query(server, db):
    body = bytes(5) + bson.encode({"aggregate": 1, "pipeline": ENDLESS, "cursor": {}, "$db": "shop"})
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(struct.pack("<4i", 16 + len(body), 1, 0, 2013) + body)
        until(lambda: running(db))
    until(lambda: not running(db))


def test_sigterm_stops_queries_and_keeps_writes(serve, server, db, code_of):
    db.orders.insert_many(ORDERS)
    with ThreadPoolExecutor() as pool:
        query = pool.submit(db.command, "aggregate", 1, pipeline=ENDLESS, cursor={})
        until(lambda: running(db))
        server.process.terminate()
        assert query.exception().details["code"] == 11600
    assert server.process.wait() == 0
    with serve(server.root).connect() as client:
        assert list(client.shop.orders.find()) == ORDERS


def test_other_peoples_files_are_read_only_and_their_changes_are_seen(server, db, code_of):
    file = server.root / "shop" / "theirs.parquet"
    file.parent.mkdir()
    for count in (1, 2):
        pyarrow.parquet.write_table(pyarrow.table({"_id": range(count)}), file)
        assert db.theirs.count_documents({}) == count
        assert db.theirs.find_one(count - 1) == {"_id": count - 1}
    before = file.read_bytes()
    db.ours.insert_one({})
    assert code_of(db.theirs.insert_one, {}) == 20
    assert code_of(db.theirs.drop) == 20
    assert code_of(db.theirs.rename, "other") == 20
    assert code_of(db.theirs.create_index, "a") == 20
    assert code_of(db.ours.rename, "theirs", dropTarget=True) == 20
    assert code_of(db.ours.aggregate, [{"$out": "theirs"}]) == 20
    assert code_of(db.client.drop_database, "shop") == 20
    assert file.read_bytes() == before


def test_promises_that_would_not_be_kept_are_refused(db, code_of):
    assert code_of(db.orders.create_index, "a", unique=True) == 67
    assert code_of(db.orders.create_index, "a", expireAfterSeconds=5) == 67
    for option in [{"capped": True, "size": 9}, {"validator": {"a": 1}}, {"collation": {"locale": "fr"}}]:
        assert code_of(db.create_collection, "orders", **option) == 72
    assert db.list_collection_names() == []


def test_pymongoarrow(db):
    table = pyarrow.table({"_id": [1, 2], "at": pyarrow.array([datetime.datetime(2024, 3, 1), None], "timestamp[ms]")})
    pymongoarrow.api.write(db.hits, table)
    schema = pymongoarrow.api.Schema.from_arrow(table.schema)
    assert pymongoarrow.api.find_arrow_all(db.hits, {}, schema=schema) == table
    assert pymongoarrow.api.aggregate_arrow_all(db.hits, [{"$match": {"_id": 2}}], schema=schema) == table.slice(1)


def test_names_that_look_like_files(server, db):
    names = ["a", "a.parquet", "a.json", "a.gz", "_a", "a=b", "a.metadata.json", "prelude.json", "*", "[a]", "-", "é"]
    for name in names:
        db[name].insert_one({"_id": name})
    assert sorted(db.list_collection_names()) == sorted(names)
    assert [list(db[name].find()) for name in names] == [[{"_id": name}] for name in names]
    databases = ["_a", "*", "[s]hop", "s3:", "-", "a=b"]
    for name in databases:
        db.client[name].a.insert_one({"_id": name})
    assert sorted(db.client.list_database_names()) == sorted([*databases, "shop"])
    assert [list(db.client[name].a.find()) for name in databases] == [[{"_id": name}] for name in databases]


def test_an_empty_timestamp_becomes_the_time(db):
    empty = bson.Timestamp(0, 0)
    db.orders.insert_one({"_id": empty, "at": empty, "inner": [empty]})
    found = db.orders.find_one()
    assert found.pop("at") > empty and found == {"_id": empty, "inner": [empty]}
