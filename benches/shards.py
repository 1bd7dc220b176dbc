"""Time pipelines on one worker and on two, each pinned to a core, and count the bytes that they send."""

import argparse
import os
import secrets
import statistics
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

TOP = "{$sort: {n: -1, _id: 1}}, {$limit: 10}"
PIPELINES = {
    "referrers by regex": ("hits", "{$match: {referrer: /post-1.*5$/}}, {$count: 'n'}"),
    "hour and browser": (
        "hits",
        f"{{$group: {{_id: {{h: {{$hour: '$ts'}}, b: '$browser.name'}}, n: {{$max: '$load_ms'}}}}}}, {TOP}",
    ),
    "slowest of each site": (
        "hits",
        f"{{$group: {{_id: '$site', n: {{$top: {{sortBy: {{load_ms: -1}}, output: '$path'}}}}}}}}, {TOP}",
    ),
    "top visitors": ("hits", f"{{$group: {{_id: '$visitor', n: {{$sum: 1}}}}}}, {TOP}"),
    "units by sku": (
        "orders",
        f"{{$unwind: '$items'}}, {{$group: {{_id: '$items.sku', n: {{$sum: '$items.qty'}}}}}}, {TOP}",
    ),
}


def generate(aggrow: str, scratch: Path, hits: int) -> Path:
    """A database of the collections that the pipelines read."""
    database = scratch / str(hits)
    database.mkdir(parents=True, exist_ok=True)
    for name, rows in {"hits": hits, "orders": hits * 3 // 10}.items():
        if not (file := database / f"{name}.parquet").exists():
            subprocess.run([aggrow, "generate", name, "--rows", str(rows), "--output", file], check=True)
    return database


def start_worker(stack: ExitStack, aggrow: str, database: Path, core: int) -> str:
    command = ["taskset", "-c", str(core), aggrow, "worker", "--listen", "127.0.0.1:0", "--threads", "1"]
    worker = stack.enter_context(subprocess.Popen([*command, "--db", database], stdout=subprocess.PIPE, text=True))
    stack.callback(worker.kill)
    assert worker.stdout
    return worker.stdout.readline().split()[-1]


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def measure(command: list[str], runs: int) -> tuple[float, int, bytes]:
    """The median seconds, the bytes that one run sends, and the answer."""
    times, before, answer = [], loopback_bytes(), b""
    for _ in range(runs):
        start = time.perf_counter()
        answer = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        times.append(time.perf_counter() - start)
    return statistics.median(times), (loopback_bytes() - before) // runs, answer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aggrow")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000, help="hits; there are 0.3 orders for each")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    aggrow = arguments.aggrow
    database = generate(aggrow, arguments.scratch, arguments.rows)

    os.environ["AGGROW_CLUSTER_TOKEN"] = secrets.token_hex()
    with ExitStack() as stack:
        workers = [start_worker(stack, aggrow, database, core) for core in sorted(os.sched_getaffinity(0))[:2]]
        print("| Pipeline | One worker, ms | Two, ms | Ratio | Sent by two, kB |\n|---|--:|--:|--:|--:|")
        for name, (collection, stages) in PIPELINES.items():
            query = [aggrow, "query", collection, f"[{stages}]", "--db", str(database), "--workers"]
            one, _, expected = measure([*query, workers[0]], arguments.runs)
            two, sent, answer = measure([*query, ",".join(workers)], arguments.runs)
            if answer != expected:
                raise SystemExit(f"{name}: the answers differ")
            print(f"| {name} | {1000 * one:.0f} | {1000 * two:.0f} | {one / two:.2f} | {sent // 1000} |")


if __name__ == "__main__":
    main()
