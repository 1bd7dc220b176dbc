"""Times a cube of spending entries: its build beside DuckDB, a cell's look-up beside mongod, and a rewritten pipeline.

    python -m benches.cubes --data SCRATCH --aggrow PATH --mongod PATH [--rows 5e6] [--only NAME ...]

The first run fills SCRATCH; `--only` with no name does nothing else. DuckDB reads the files that aggrow stored. It
is timed twice: into a table in memory, and into a Parquet file, which like aggrow's build leaves the cells on the disk.
"""

import argparse
import itertools
import json
import random
import statistics
import subprocess
from functools import partial
from pathlib import Path

import bson
import duckdb

from .server import Connection, encode, insert, serving, timed

MODEL = Path(__file__).parent.parent / "docs" / "spending.json"
LEVELS = [["fiscal_year"], ["cofog1._id", "cofog2._id"], ["payer.name"], ["region"]]
PIPELINE = [
    {"$match": {"region": "Region 3"}},
    {"$group": {"_id": {"year": "$fiscal_year", "function": "$cofog1._id"}, "mean": {"$avg": "$amount"}}},
]


class Bench:
    def __init__(self, aggrow: Path, mongod: Path, scratch: Path, runs: int) -> None:
        self.aggrow, self.mongod, self.scratch, self.runs = aggrow, mongod, scratch, runs
        self.database = scratch / "bench"

    def run(self, *arguments: str | Path) -> bytes:
        return subprocess.run([self.aggrow, *arguments, "--db", self.database], check=True, capture_output=True).stdout

    def fill(self, rows: int) -> None:
        command: list[str | Path] = [self.aggrow, "generate", "entries", "--rows", str(rows), "--format", "bson"]
        with subprocess.Popen([*command, "--output", "/dev/stdout"], stdout=subprocess.PIPE) as generator:
            command = [self.aggrow, "import", "-", "--db", self.database, "--collection", "entries"]
            subprocess.run(command, stdin=generator.stdout, check=True)
        self.run("cube", "build", MODEL)
        cells = bson.decode_all(self.run("query", "spending", "[]", "--format", "bson"))
        (self.scratch / "mongod").mkdir()
        with serving(self.mongod, "--dbpath", self.scratch / "mongod", "--nounixsocket") as server:
            for start in range(0, len(cells), 50_000):
                server.send(insert("spending", b"".join(map(bson.encode, cells[start : start + 50_000]))))

    def build(self) -> None:
        depths = [[levels[:depth] for depth in range(len(levels) + 1)] for levels in LEVELS]
        sets = ", ".join(f"({', '.join(itertools.chain(*cuboid))})" for cuboid in itertools.product(*depths))
        keys = ", ".join(f"{key} AS k{number}" for number, key in enumerate(itertools.chain(*LEVELS)))
        cells = f"""SELECT {keys}, sum(amount) AS total, count(*) AS n
            FROM '{self.database}/entries/*.parquet' GROUP BY GROUPING SETS ({sets})"""
        times = []
        for _ in range(self.runs):
            self.run("cube", "drop", "spending")
            with duckdb.connect() as peer:
                in_memory = timed(partial(peer.execute, f"CREATE TABLE cells AS {cells}"))
                on_disk = timed(partial(peer.execute, f"COPY ({cells}) TO '{self.scratch}/cells.parquet'"))
                times.append((timed(partial(self.run, "cube", "build", MODEL)), in_memory, on_disk))
                count = json.loads(self.run("query", "spending", "[{$count: 'n'}]"))["n"]
                assert peer.execute("SELECT count(*) FROM cells").fetchall() == [(count,)]
        own, in_memory, on_disk = map(statistics.median, zip(*times, strict=True))
        report(f"build {count} cells; DuckDB to memory", own, in_memory)
        report(f"build {count} cells; DuckDB to Parquet", own, on_disk)

    def find(self) -> None:
        sample = self.run("query", "spending", "[{$sample: {size: 20000}}, {$project: {_id: 1}}]", "--format", "bson")
        requests = [encode({"find": "spending", "filter": cell}) for cell in bson.decode_all(sample)]
        random.shuffle(requests)

        def look_up(server: Connection, run: int) -> float:
            share = requests[run :: self.runs + 1]
            return timed(lambda: find_each(server, share)) / len(share)

        with (
            serving(self.aggrow, "serve", "--db", self.database, "--log", "warn") as ours,
            serving(self.mongod, "--dbpath", self.scratch / "mongod", "--nounixsocket") as theirs,
        ):
            # The first run warms both. Each run asks for other cells.
            times = [[look_up(server, run) for server in (ours, theirs)] for run in range(self.runs + 1)]
        report("find a cell; mongod", *map(statistics.median, zip(*times[1:], strict=True)))

    def rewrite(self) -> None:
        query = partial(self.run, "query", "entries", json.dumps(PIPELINE))
        times = [(timed(query), timed(partial(query, "--no-rollups"))) for _ in range(2 * self.runs + 1)]
        report("a pipeline, as a command; its scan", *map(statistics.median, zip(*times, strict=True)))


def find_each(server: Connection, requests: list[bytes]) -> None:
    assert all(b"amount_sum" in bytes(server.send(request)) for request in requests)


def report(name: str, own: float, peer: float) -> None:
    print(f"{name:44}{own * 1000:12.3f}{peer * 1000:12.3f}{peer / own:10.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("--data", "--aggrow", "--mongod"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--rows", type=float, default=5e6)
    parser.add_argument("--only", nargs="*", default=["build", "find", "rewrite"], choices=["build", "find", "rewrite"])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    rows = int(arguments.rows)
    bench = Bench(arguments.aggrow, arguments.mongod, arguments.data / str(rows), arguments.runs)
    if not bench.scratch.exists():
        bench.fill(rows)
    print(f"{'milliseconds':44}{'aggrow':>12}{'peer':>12}{'speed-up':>10}")
    for name in arguments.only:
        getattr(bench, name)()


if __name__ == "__main__":
    main()
