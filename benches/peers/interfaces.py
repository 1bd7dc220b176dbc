"""The ways to call aggrow. Each is timed until the caller has all of the results, as BSON or as Arrow."""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import bson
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
    """A driver spends far longer on a large result than the server does, so the replies stay undecoded."""
    connection = stack.enter_context(serving(data.aggrow, "serve", data.folder.parent, "--log", "warn"))

    def run(query: Query) -> list[bytes]:
        aggregate = {"aggregate": query.collection, "pipeline": query.pipeline, "cursor": {}}
        return list(map(bytes, connection.replies(query.collection, aggregate, data.folder.name)))

    def rows(replies: list[bytes]) -> list[Any]:
        first, *later = (bson.decode(reply)["cursor"] for reply in replies)
        return [*first["firstBatch"], *(row for cursor in later for row in cursor["nextBatch"])]

    return Engine(run, rows)


def rust(data: Data, stack: ExitStack) -> Engine:
    example = Path(data.aggrow).parent / "examples" / "pipelines"
    program = subprocess.Popen([example, data.folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    stack.enter_context(program)

    def tell(line: str) -> IO[bytes]:
        assert program.stdin and program.stdout
        program.stdin.write(f"{line}\n".encode())
        program.stdin.flush()
        return program.stdout

    return Engine(
        lambda query: int(tell(f"{query.collection} {json_util.dumps(query.pipeline)}").readline()),
        lambda size: bson.decode_all(tell("").read(size)),
    )


def python(data: Data, _: ExitStack) -> Engine:
    import aggrow

    db = aggrow.open(data.folder)
    return of_arrow(lambda query: db[query.collection].aggregate(query.pipeline).to_arrow())


INTERFACES = {"command": command, "server": server, "rust": rust, "python": python}
