"""What aggrow writes opens in other programs, and the reverse. aggrow, mongod and MongoDB's tools must be on PATH."""

import datetime
import socket
import subprocess

import bson
import duckdb
import pyarrow.feather
import pyarrow.parquet
import pymongo
import pytest

DOCUMENTS = """
{_id: 1, n: 1, at: ISODate('2024-03-01'), price: Decimal128('2.5'), ship: {city: 'Oulu'}, items: [{qty: 2}]}
{n: 2.75, _id: 2, price: Decimal128('0.25'), ship: 'none', items: [], tags: ['a', 5, 'b'], $rare: true}
{_id: 3, n: null, ship: {city: 'Kyoto'}}
"""
REGULAR = {
    "_id": [1, 2, 3],
    "n": [1.0, 2.75, None],
    "at": [datetime.datetime(2024, 3, 1), None, None],
    "price": [2.5, 0.25, None],
    "ship": [{"city": "Oulu"}, None, {"city": "Kyoto"}],
    "items": [[{"qty": 2}], [], None],
    "tags": [None, ["a", None, "b"], None],
}


def run(*command, stdin=b""):
    return subprocess.run([str(word) for word in command], input=stdin, stdout=subprocess.PIPE, check=True).stdout


def as_bson(*source):
    return run("aggrow", "query", *source, "[]", "--format", "bson", stdin=DOCUMENTS.encode())


def export(path):
    run("aggrow", "query", "-", "[]", "--output", path, stdin=DOCUMENTS.encode())
    return path


def test_regular_fields_are_ordinary_columns(tmp_path):
    parquet = export(tmp_path / "a.parquet")
    for table in [
        pyarrow.parquet.read_table(parquet),
        duckdb.read_parquet(str(parquet)).to_arrow_table(),
        pyarrow.feather.read_table(export(tmp_path / "a.arrow")),
    ]:
        assert table.select(list(REGULAR)).to_pydict() == REGULAR


def test_a_file_that_pyarrow_rewrites_still_loses_nothing(tmp_path):
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(export(tmp_path / "a.parquet")), tmp_path / "b.parquet")
    assert as_bson(tmp_path / "b.parquet") == as_bson("-")


@pytest.fixture
def uri(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = ["mongod", "--dbpath", tmp_path, "--bind_ip", "127.0.0.1", "--port", str(port), "--nounixsocket"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            pymongo.MongoClient("127.0.0.1", port, serverSelectionTimeoutMS=120_000).server_info()
            yield f"mongodb://127.0.0.1:{port}"
        finally:
            server.kill()


def test_documents_go_through_mongorestore_and_mongodump(tmp_path, uri):
    run("aggrow", "generate", "orders", "--rows", 3000, "--untidy", "--output", tmp_path / "orders.bson")
    expected = as_bson(tmp_path / "orders.bson")
    namespaces = [("shop", "orders"), ("shop", "copy"), ("other", "orders")]
    for database, name in namespaces:
        run(
            "mongorestore",
            "--uri",
            uri,
            "-d",
            database,
            "-c",
            name,
            "--maintainInsertionOrder",
            tmp_path / "orders.bson",
        )
    assert list(pymongo.MongoClient(uri).shop.orders.find()) == bson.decode_all(expected)

    run("mongodump", "--uri", uri, "--gzip", "--out", tmp_path / "dump")
    run("aggrow", "import", tmp_path / "dump", "--db", tmp_path / "from-dump")
    archive = run("mongodump", "--uri", uri, "--gzip", "--archive")
    run("aggrow", "import", "-", "--db", tmp_path / "from-archive", stdin=archive)
    for root in ["from-dump", "from-archive"]:
        assert all(as_bson("--db", tmp_path / root / database, name) == expected for database, name in namespaces)
