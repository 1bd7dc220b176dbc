"""Times `aggrow serve` beside mongod: bulk insert, streaming, a tiny cycle of commands, and a find by _id.

    python -m benches.server --data SCRATCH --aggrow PATH --mongod PATH [--scale 1] [--only NAME ...]

The first run fills SCRATCH; `--only` with no name does nothing else. Requests are encoded beforehand and replies are
not decoded, so the client takes little of the time. Inserts ask for `j: true`, since aggrow always waits for the disk.
"""

import argparse
import contextlib
import itertools
import random
import socket
import statistics
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import bson

BATCH_BYTES = 8 << 20
CURSOR_ID = b"\x12id\0"
SUCCESS = b"\x01ok\0" + struct.pack("<d", 1) + b"\0"


def encode(command: dict[str, Any], documents: bytes = b"", database: str = "bench") -> bytes:
    body = bytes(5) + bson.encode({**command, "$db": database})
    if documents:
        body += b"\1" + struct.pack("<i", len(documents) + 14) + b"documents\0" + documents
    return struct.pack("<4i", 16 + len(body), 0, 0, 2013) + body


class Connection:
    def __init__(self, port: int) -> None:
        self.port = port
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.buffer = memoryview(bytearray(48_000_000))

    def send(self, request: bytes) -> memoryview:
        self.socket.sendall(request)
        size = self.socket.recv_into(self.buffer)
        while size < 4 or size < int.from_bytes(self.buffer[:4], "little"):
            size += self.socket.recv_into(self.buffer[size:])
        if self.buffer[size - len(SUCCESS) : size] != SUCCESS:
            raise RuntimeError(bson.decode(self.buffer[21:size]))
        return self.buffer[21:size]

    def run(self, **command: Any) -> Any:
        return bson.decode(self.send(encode(command)))

    def replies(self, collection: str, command: dict[str, Any], database: str = "bench") -> Iterator[memoryview]:
        """Reads a command's cursor to its end. Each reply is overwritten by the next."""
        while True:
            yield (reply := self.send(encode(command, database=database)))
            # Both servers put the id after the batch.
            cursor = int.from_bytes(bytes(reply[-128:]).rpartition(CURSOR_ID)[2][:8], "little")
            if not cursor:
                return
            command = {"getMore": bson.Int64(cursor), "collection": collection}


@contextlib.contextmanager
def serving(*command: str | Path) -> Iterator[Connection]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.DEVNULL) as process:
        try:
            while True:
                with contextlib.suppress(ConnectionRefusedError):
                    connection = Connection(port)
                    break
                if process.poll() is not None:
                    raise RuntimeError(f"{command[0]} did not start")
                time.sleep(0.1)
            yield connection
        finally:
            process.terminate()


def batches(aggrow: Path, dataset: str, rows: int, scratch: Path) -> Iterator[bytes]:
    """Generated documents, end to end."""
    file = scratch / "generated.bson"
    subprocess.run([aggrow, "generate", dataset, "--rows", str(rows), "--output", file], check=True)
    with file.open("rb") as stream:
        file.unlink()
        documents: list[bytes] = []
        size = 0
        while prefix := stream.read(4):
            documents.append(prefix + stream.read(int.from_bytes(prefix, "little") - 4))
            size += len(documents[-1])
            if size > BATCH_BYTES or len(documents) == 100_000:
                yield b"".join(documents)
                documents, size = [], 0
        if documents:
            yield b"".join(documents)


def insert(name: str, documents: bytes) -> bytes:
    return encode({"insert": name, "writeConcern": {"j": True}}, documents)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def bulk_insert(server: Connection, requests: list[bytes], rows: int) -> float:
    seconds = timed(lambda: [server.send(request) for request in requests])
    assert server.run(count="inserted")["n"] == rows
    server.run(drop="inserted")
    return seconds


def stream(server: Connection, least_bytes: int) -> float:
    def read_all() -> None:
        assert sum(map(len, server.replies("orders", {"find": "orders"}))) > least_bytes

    return timed(read_all)


def tiny_cycle(server: Connection) -> float:
    pipeline = [{"$group": {"_id": "$kind", "sum": {"$sum": "$_id"}}}]
    documents = b"".join(bson.encode({"_id": n, "kind": n % 3}) for n in range(10))
    aggregate = encode({"aggregate": "tiny", "pipeline": pipeline, "cursor": {}})
    requests = [encode({"create": "tiny"}), encode({"insert": "tiny"}, documents), aggregate, encode({"drop": "tiny"})]
    return timed(lambda: [server.send(request) for request in requests * 50]) / 50


def find_by_id(server: Connection, requests: list[bytes]) -> float:
    empty = len(server.send(encode({"find": "entries", "filter": {"_id": "none"}})))
    start = time.perf_counter()
    assert all(len(server.send(request)) > empty for request in requests)
    return (time.perf_counter() - start) / len(requests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--data", "--aggrow", "--mongod"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", nargs="*", default=["insert", "stream", "cycle", "find"])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    scratch, orders, entries = arguments.data, int(arguments.scale * 1e6), int(arguments.scale * 1e7)
    (scratch / "mongod").mkdir(parents=True, exist_ok=True)

    with (
        serving(arguments.aggrow, "serve", scratch / "aggrow", "--log", "warn") as ours,
        serving(arguments.mongod, "--dbpath", scratch / "mongod", "--nounixsocket") as theirs,
    ):
        for server, (name, rows) in itertools.product([ours, theirs], [("orders", orders), ("entries", entries)]):
            if server.run(count=name)["n"] != rows:
                server.run(drop=name)
                for batch in batches(arguments.aggrow, name, rows, scratch):
                    server.send(insert(name, batch))

        requests = [insert("inserted", batch) for batch in batches(arguments.aggrow, "orders", orders, scratch)]
        finds = [
            encode({"find": "entries", "filter": {"_id": n}})
            for n in random.Random(1).sample(range(1, entries), entries // 500)
        ]
        share = len(finds) // (arguments.runs + 1)
        benchmarks: dict[str, Callable[[Connection, int], float]] = {
            "insert": lambda server, _: bulk_insert(server, requests, orders),
            "stream": lambda server, _: stream(server, sum(map(len, requests))),
            "cycle": lambda server, _: tiny_cycle(server),
            # Each run asks for other documents, so that none is answered from a cache of the last.
            "find": lambda server, run: find_by_id(server, finds[run * share :][:share]),
        }
        print(f"{'milliseconds':14}{'aggrow':>10}{'mongod':>10}{'speed-up':>10}")
        for name in arguments.only:
            runs = [[benchmarks[name](server, run) for server in (ours, theirs)] for run in range(arguments.runs + 1)]
            own, peer = (statistics.median(times) * 1000 for times in zip(*runs[1:], strict=True))
            print(f"{name:14}{own:10.3f}{peer:10.3f}{peer / own:10.2f}", flush=True)


if __name__ == "__main__":
    main()
