"""The Node driver, mongosh, and MongoDB's command-line tools."""

import datetime
import json
import os
import subprocess

import bson

EVERY_TYPE = {
    "double": -0.0,
    "long": bson.Int64(1),
    "decimal": bson.Decimal128("2.50"),
    "date": datetime.datetime(2024, 3, 1),
    "binary": bson.Binary(b"\0\1", 128),
    "regex": bson.Regex("^a", "i"),
    "stamp": bson.Timestamp(1, 2),
    "code": bson.Code("f()"),
    "keys": [bson.MinKey(), bson.MaxKey(), None, {"b": [[]], "a": {}}],
}
DOCUMENTS = [{"_id": 0, **EVERY_TYPE}] + [{"_id": n, "n": n if n % 7 else str(n)} for n in range(1, 3000)]


def run(*command, **options):
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, check=True, **options).stdout


def test_node(server):
    script = """
    (async () => {
        const client = new (require('mongodb').MongoClient)(process.argv[1], {compressors: ['zlib']});
        const orders = client.db('shop').collection('orders');
        await orders.insertMany([...Array(500).keys()].map(n => ({_id: n, kind: n % 2})));
        const session = client.startSession();
        console.log(JSON.stringify([
            (await orders.find({}, {session}).toArray()).length,
            await orders.aggregate([{$sortByCount: '$kind'}, {$sort: {_id: 1}}]).toArray(),
            await orders.distinct('kind'),
            await orders.insertOne({_id: 1}).catch(error => error.code),
            (await orders.find().explain()).ok,
            (await client.db('shop').listCollections().toArray()).map(entry => entry.name),
        ]));
        await session.endSession();
        await client.close();
    })()"""
    counts = [{"_id": 0, "count": 250}, {"_id": 1, "count": 250}]
    assert json.loads(run("node", "-e", script, server.uri)) == [500, counts, [0, 1], 11000, 1, ["orders"]]


def test_mongosh(server, tmp_path):
    # By default it would send telemetry, and look online for updates and snippets.
    settings = tmp_path / ".mongodb" / "mongosh" / "config"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"enableTelemetry": False, "updateURL": "", "snippetIndexSourceURLs": ""}))
    environment = {**os.environ, "HOME": str(tmp_path), "MONGOSH_FORCE_DISABLE_TELEMETRY_FOR_TESTING": "1"}
    script = """
        db.orders.insertMany([{_id: 1, qty: 2}, {_id: 2, qty: 3}]);
        db.orders.createIndex({qty: 1});
        db.createView('large', 'orders', [{$match: {qty: {$gt: 2}}}]);
        print(JSON.stringify([
            config.get('enableTelemetry'), db.large.find().toArray(), db.orders.stats().count, +db.stats().objects,
            db.orders.getIndexes().map(index => index.name), db.getCollectionNames().sort(), db.version(),
        ]))"""
    output = run("mongosh", f"{server.uri}/shop", "--quiet", "--eval", script, env=environment)
    assert json.loads(output) == [False, [{"_id": 2, "qty": 3}], 2, 2, ["_id_", "qty_1"], ["large", "orders"], "8.3.7"]


def contents(dump):
    """A dump's files, less the identity that a collection gets when it is created."""

    def content(path):
        if path.suffix == ".bson":
            return path.read_bytes()
        return {name: value for name, value in json.loads(path.read_text()).items() if name != "uuid"}

    return {path.name: content(path) for path in (dump / "shop").iterdir() if path.name != "prelude.json"}


def test_a_dump_that_is_restored_and_dumped_again_is_identical(server, mongod, tmp_path):
    theirs = mongod.connect().shop
    theirs.orders.insert_many(DOCUMENTS)
    theirs.orders.create_index([("n", -1), ("a.b", 1)], sparse=True)
    theirs.create_collection("empty")
    theirs.create_collection("first", viewOn="orders", pipeline=[{"$limit": 1}])
    run("mongodump", "--uri", mongod.uri, "--db", "shop", "--out", tmp_path / "theirs")
    run("mongorestore", "--uri", server.uri, "--stopOnError", tmp_path / "theirs")
    run("mongodump", "--uri", server.uri, "--out", tmp_path / "ours")
    assert len(contents(tmp_path / "ours")) == 5
    assert contents(tmp_path / "ours") == contents(tmp_path / "theirs")


def test_export_and_import(server, db):
    db.orders.insert_many(DOCUMENTS)
    export = ["mongoexport", "--uri", server.uri, "--db", "shop", "--jsonFormat", "canonical", "--collection"]
    lines = run(*export, "orders")
    assert len(lines.splitlines()) == len(DOCUMENTS)
    options = ["--db", "shop", "--collection", "copy", "--drop", "--maintainInsertionOrder"]
    run("mongoimport", "--uri", server.uri, *options, input=lines)
    assert run(*export, "copy") == lines
