"""The ways to call aggrow. Each is timed until the caller has all of the results, as BSON or as Arrow."""

import subprocess
from contextlib import ExitStack
from typing import Any

import bson
import pymongo
from bson import json_util

from ..server import serving
from .engines import Engine, of_arrow
from .workload import Data, Query


def command(data: Data, _: ExitStack) -> Engine:
    def run(query: Query) -> bytes:
        words = [query.collection, json_util.dumps(query.pipeline), "--db", str(data.folder), "--format", "bson"]
        with subprocess.Popen([data.aggrow, "query", *words], stdout=subprocess.PIPE, pipesize=1 << 20) as process:
            assert process.stdout
            printed = process.stdout.read()
        if process.returncode:
            raise RuntimeError("the command failed")
        return printed

    return Engine(run, bson.decode_all)


def server(data: Data, stack: ExitStack) -> Engine:
    port = stack.enter_context(serving(data.aggrow, "serve", data.folder.parent, "--log", "warn")).port
    db = stack.enter_context(pymongo.MongoClient[Any]("127.0.0.1", port))[data.folder.name]
    return Engine(
        lambda query: list(db[query.collection].aggregate_raw_batches(query.pipeline)),
        lambda batches: bson.decode_all(b"".join(batches)),
    )


def python(data: Data, _: ExitStack) -> Engine:
    import aggrow

    db = aggrow.open(data.folder)
    return of_arrow(lambda query: db[query.collection].aggregate(query.pipeline).to_arrow())


INTERFACES = {"command": command, "server": server, "python": python}
