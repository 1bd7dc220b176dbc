"""The same commands go to aggrow and to mongod, which must give the same replies and the same codes."""

import copy
import itertools
import math
import socket
import struct

import bson
import pytest


class Raw:
    """A client that sends a command just as it is."""

    def __init__(self, port):
        self.stream = socket.create_connection(("127.0.0.1", port)).makefile("rwb")

    def __call__(self, command):
        body = bytes(5) + bson.encode({**command, "$db": command.get("$db", "same")})
        self.stream.write(struct.pack("<4i", 16 + len(body), 1, 0, 2013) + body)
        self.stream.flush()
        (size,) = struct.unpack("<i", self.stream.read(4))
        return bson.decode(self.stream.read(size - 4)[17:])


def essence(reply):
    """A reply less its wording, the identities in it, and the order of its own fields."""
    if not reply["ok"]:
        return reply["code"], reply["codeName"]
    for error in reply.get("writeErrors", []):
        del error["errmsg"]
    if cursor := reply.get("cursor"):
        reply["cursor"] = [cursor["ns"], cursor["id"] != 0, cursor["firstBatch"]]
    return repr(sorted((name, type(value).__name__, value) for name, value in reply.items()))


@pytest.fixture
def compare(server, mongod):
    clients = Raw(server.port), Raw(mongod.port)
    clients[1]({"dropDatabase": 1})

    def compare(commands, reduce=essence):
        answers = ((command, *(reduce(client(command)) for client in clients)) for command in commands)
        wrong = [
            f"{command}\n  ours   {ours}\n  mongod {theirs}" for command, ours, theirs in answers if ours != theirs
        ]
        if wrong:
            pytest.fail("\n".join(wrong), pytrace=False)

    return compare


VALUES = [None, True, 1, 0, -1, 1.5, bson.Int64(2**40), math.nan, "x", "", {}, {"x": 1}, [], ["x"]]
OPTIONS = [
    (
        {"find": "c"},
        "find filter projection sort hint collation skip limit batchSize singleBatch allowDiskUse min max tailable "
        "noCursorTimeout awaitData allowPartialResults let comment readConcern writeConcern lsid txnNumber autocommit "
        "startTransaction $readPreference apiVersion apiStrict $db",
    ),
    (
        {"aggregate": "c", "pipeline": [], "cursor": {}},
        "aggregate pipeline cursor cursor.batchSize explain allowDiskUse bypassDocumentValidation collation hint let "
        "writeConcern writeConcern.j readConcern.level",
    ),
    ({"count": "c"}, "count query limit skip hint collation"),
    ({"distinct": "c", "key": "a"}, "distinct key query hint collation"),
    ({"explain": {"find": "c"}}, "explain verbosity"),
    ({"getMore": bson.Int64(5), "collection": "c"}, "getMore collection batchSize maxTimeMS"),
    ({"killCursors": "c", "cursors": []}, "killCursors cursors"),
    ({"insert": "i", "documents": [{}]}, "insert documents ordered bypassDocumentValidation"),
    ({"create": "n"}, "capped idIndex pipeline validationLevel validationAction"),
    ({"drop": "n"}, "drop"),
    ({"listCollections": 1}, "filter nameOnly authorizedCollections cursor"),
    ({"listIndexes": "c"}, "listIndexes cursor"),
    ({"createIndexes": "n", "indexes": [{"key": {"a": 1}, "name": "a"}]}, "indexes ignoreUnknownIndexOptions"),
    ({"dropIndexes": "c", "index": "*"}, "index"),
    ({"dbStats": 1}, "scale freeStorage"),
    ({"collStats": "c"}, "collStats scale"),
    ({"listDatabases": 1, "$db": "admin"}, "filter nameOnly authorizedDatabases"),
    ({"renameCollection": "same.y", "to": "same.z", "$db": "admin"}, "renameCollection to dropTarget $db"),
    ({"dropDatabase": 1}, "dropDatabase"),
]


def with_each_value(command, options):
    for option, value in itertools.product([*options.split(), "unknown"], VALUES):
        changed = copy.deepcopy(command)
        outer, _, inner = option.rpartition(".")
        (changed.setdefault(outer, {}) if outer else changed)[inner] = value
        yield changed


def test_every_type_in_every_option(compare):
    commands = [
        {"insert": "c", "documents": [{}]},
        *(changed for each in OPTIONS for changed in with_each_value(*each)),
    ]
    compare(commands, lambda reply: reply.get("code"))


def index(**specification):
    return {"createIndexes": "c", "indexes": [specification]}


def rename(source, target, **options):
    return {"renameCollection": f"same.{source}", "to": f"same.{target}", **options, "$db": "admin"}


def test_writes_and_the_catalog(compare):
    view = {"create": "v", "viewOn": "c", "pipeline": [{"$match": {"_id": 1}}]}
    deep = {"_id": 0}
    for _ in range(181):
        deep = {"a": deep}
    ids = [1, 2, 1.0, [1], bson.Regex("a"), {"$a": 1}, None, {"a": 1}]
    compare([
        {"insert": "c", "documents": [{"a": 1, "_id": id} for id in ids], "ordered": False},
        {"insert": "c", "documents": [{"_id": 3}, {"_id": 3}, {"_id": 4}]},
        {"insert": "c", "documents": [deep]},
        *({"insert": name, "documents": [{}]} for name in ["a$b", "system.x", "a..b", ".a", "a b", "x" * 260]),
        *({"find": "c", "$db": name} for name in ["a.b", "a b", "a/b", "x" * 64]),
        {"find": "c"},
        {"create": "c"}, view, view, {"create": "v"}, {"create": "c", "viewOn": "d"}, {"create": "w", "viewOn": "w"},
        *({"create": "w", "viewOn": "c", "pipeline": [{stage: "x"}]} for stage in ["$out", "$unknown"]),
        {"listCollections": 1, "filter": {"type": "view"}},
        {"listCollections": 1, "filter": {"name": "c"}, "nameOnly": True},
        *({name: "v"} for name in ["find", "count", "listIndexes", "collStats"]),
        *({"find": "v", "filter": {"_id": id}} for id in [1, 2]),
        {"insert": "v", "documents": [{}]},
        {"collMod": "v", "viewOn": "c", "pipeline": [{"$project": {"_id": "$a"}}]},
        {"find": "v", "filter": {"_id": 1}},
        index(key={"a": 1}, name="a", background=True), index(key={"a": 1}, name="a"), index(key={"a": 1}, name="b"),
        index(key={"b": 1}, name="a"), index(key={"_id": 1}, name="x"), index(key={"_id": -1}, name="y"),
        index(key={"$a": 1}, name="z"), index(key={"z": 0}, name="z"), index(key={"z": 1}, name="*"),
        index(key={"z": 1}), index(key={"z": 1}, name="z", unknown=1), index(name="h", key={"h": "hashed"}),
        {"listIndexes": "c"},
        *({"count": "c", "hint": hint} for hint in ["a", {"a": 1}, {"a": -1}, "none"]),
        *({"dropIndexes": "c", "index": which} for which in ["_id_", "none", {"h": "hashed"}, "*"]),
        rename("c", "c"), rename("v", "z"), rename("none", "z"), rename("c", "v", dropTarget=True),
        rename("c", "a b"), rename("c", "a b", dropTarget=True),
        *({name: collection} for name in ["count", "drop", "drop"] for collection in ["c", "a b", "v"]),
        {"dropDatabase": 1}, {"listCollections": 1}, {"noSuchCommand": 1},
    ])  # fmt: skip


NESTED = [
    {
        "_id": 1,
        "a": [1, 2, 3],
        "z": 1,
        "b": [{"c": [1, 2, 3], "d": 1}, {"c": 5, "d": 2}, 7, [{"c": [4, 5]}], {"d": 2}, None],
        "e": {"f": [4, 5, 6], "g": 1},
    },
    {"_id": 2, "e": [{"f": [[5], 6]}, {"f": None}], "b": {"c": [[1], 3], "d": 2}, "a": [[2], 2, None]},
    {"_id": 3, "a": 2, "b": [], "e": None, "$odd": "A"},
    {"_id": 4, "z": "a", "": {"": 1}},
]


def test_reads(compare):
    keys = ["a", "b", "b.c", "b.0", "b.3.0", "b.0.c", "e.f", "z", "none", "$odd", ""]
    limits = [{"skip": 1, "limit": 2}, {"limit": 2, "batchSize": 2}, {"batchSize": 1}, {"batchSize": 0}, {"skip": 9}]
    ids = [1, 1.0, {"$eq": 2}, 9, None, {"$gt": 2}, "1", {"a": 1}]
    extras, pipelines = [{}, {"skip": 1}, {"projection": {"z": 1}}], [[], [{"$documents": [{}]}]]
    compare([
        {"insert": "c", "documents": NESTED},
        *({"distinct": "c", "key": key} for key in keys),
        *({"find": "c", **limit} for limit in limits),
        *({"find": "c", "filter": {"_id": id}, **more} for id in ids for more in extras),
        *({"find": "c", "sort": {name: order}} for name in ["$natural", "_id"] for order in [1, -1, 2, "x"]),
        {"find": "c", "hint": {"$natural": -1}, "limit": 1},
        {"find": "c", "batchSize": 1, "singleBatch": True},
        {"count": "c", "skip": 1, "limit": -2}, {"count": "none"},
        *({"aggregate": on, "pipeline": stages, "cursor": {}} for on in [1, "c", "none"] for stages in pipelines),
        {"aggregate": "c", "pipeline": [{"$indexStats": {}}, {"$project": {"name": 1, "spec": 1}}], "cursor": {}},
    ])  # fmt: skip


def test_the_projection_operators_of_find(compare):
    def cut(operand):
        return {"$slice": operand}

    def first(query):
        return {"$elemMatch": query}

    slices = [0, -1, 1.9, [1, 1], [-2, 5], [-9, 1], [9, 1], [1, 0], [1], "x", ["$a", 1], bson.Int64(2**40)]
    operators = [
        *({"a": cut(operand)} for operand in slices),
        *({path: cut(1)} for path in ["b.c", "e.f", "e.f.g", "z", "none"]),
        {"b": {"c": cut(-1)}},
        *({"b": first(query)} for query in [{"d": 2}, {"d": 9}, {}, {"0.c": 4}, {"$eq": 7}, {"$bad": 1}, 1]),
        {"z": first({"$gt": 0})}, {"e.f": first({})}, {"b": first({"d": 2}), "a": cut(1)},
        {"b": first({"d": 2}), "a": first({"$gt": 1})},
    ]  # fmt: skip
    others = [{}, {"_id": 0}, {"_id": 1}, {"z": 1}, {"k": "$a"}]
    projections = [merged for one in operators for other in others for merged in (one | other, other | one)]
    projections += [one | {"e": 0} for one in operators] + [one | {"a.b": 1} for one in operators]
    projections += [{"y": 0, "a": cut(1)}, {"y": 0, "b": first({"d": 2})}]
    filters = [
        {}, {"a": 2}, {"z": 1}, {"b.d": 2}, {"b.c": 3}, {"e.f": 5}, {"b": 7}, {"b.c": None}, {"b": first({"d": 2})},
        {"a": 3, "b.d": 1}, {"a": {"$gt": 2, "$lt": 2}}, {"$or": [{"a": 2}, {"a": 9}]}, {"$or": [{"a": 2}, {"z": 9}]},
        {"a": {"$ne": 9}}, {"a": {"$all": [3, 2]}}, {"a": {"$size": 3}}, {"a": [1, 2, 3]}, {"a.1": 2},
        {"a": {"$exists": 1}}, {"b.c": first({"$gt": 2})},
    ]  # fmt: skip
    positionals = [
        *({f"{path}.$": 1} for path in ["a", "b", "b.c", "e", "e.f", "z", "none"]),
        {"a.$": 1, "e.f": cut(1), "k": "$a"}, {"a.$": 0}, {"a.$": "x"}, {"a.$": cut(1)}, {"a.$": 1, "b.$": 1},
        {"a.$.b": 1}, {"a.$": 1, "z": 0}, {"a.$": 1, "b": first({})}, {"b": first({}), "a.$": 1},
    ]  # fmt: skip
    pairs = [*(({}, each) for each in projections), *itertools.product(filters, positionals)]
    finds = [
        {"find": "c", "filter": query, "projection": projection, "skip": skip, "limit": 1 if query else 0}
        for query, projection in pairs
        for skip in range(2 if query else 1)
    ]
    compare([{"insert": "c", "documents": NESTED}, *finds])
