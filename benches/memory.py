"""Run seven heavy pipelines under a memory limit beside DuckDB: check the answers, and print times and peak memory."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

ROWS = {"hits": 10_000_000, "orders": 3_000_000}
COUNT = {"$sum": 1}
BY_ID = {"$sort": {"_id": 1}}

# DuckDB runs in a process of its own too, so that its peak can be measured. Its start is not timed.
DUCKDB = """
import duckdb, json, sys, time
db = duckdb.connect(config={"memory_limit": sys.argv[1], "temp_directory": sys.argv[2]})
db.execute("set enable_progress_bar = false")
start = time.perf_counter()
rows = db.execute(sys.argv[3]).fetchall()
print(json.dumps([time.perf_counter() - start, rows], default=str))
"""


class Question(NamedTuple):
    """Each ends in a digest of all that the heavy stage gives."""

    collection: str
    pipeline: list[Any]
    sql: str


class Outcome(NamedTuple):
    seconds: float
    peak_mib: int
    rows: list[list[Any]]


def digest(**fields: Any) -> list[Any]:
    return [{"$group": {"_id": None, "groups": COUNT, **fields}}, {"$unset": "_id"}]


def questions(hits: int) -> dict[str, Question]:
    rank = {"partitionBy": "$browser.name", "sortBy": {"load_ms": 1}, "output": {"rank": {"$rank": {}}}}
    return {
        "group": Question(
            "hits",
            [
                {"$group": {"_id": "$_id", "n": COUNT, "visitor": {"$max": "$visitor"}}},
                *digest(n={"$sum": "$n"}, visitors={"$sum": "$visitor"}),
            ],
            "select count(*), sum(n), sum(v) from (select _id, count(*) n, max(visitor) v from {hits} group by 1)",
        ),
        "push": Question(
            "hits",
            [
                {"$group": {"_id": "$visitor", "paths": {"$push": "$path"}}},
                *digest(n={"$sum": {"$size": "$paths"}}, highest={"$sum": {"$strLenBytes": {"$max": "$paths"}}}),
            ],
            "select count(*), sum(len(p)), sum(strlen(list_max(p))) "
            "from (select list(path) p from {hits} group by visitor)",
        ),
        "distinct": Question(
            "hits",
            [
                {"$group": {"_id": "$geo.country", "visitors": {"$addToSet": "$visitor"}}},
                {"$project": {"n": {"$size": "$visitors"}}},
                BY_ID,
            ],
            "select geo.country, count(distinct visitor) from {hits} group by 1 order by 1 nulls first",
        ),
        "sort": Question(
            "hits",
            [{"$sort": {"load_ms": 1, "_id": 1}}, {"$skip": hits - 100}],
            f"select * from {{hits}} order by load_ms, _id offset {hits - 100}",
        ),
        "unwind": Question(
            "orders",
            [
                {"$unwind": "$items"},
                {"$group": {"_id": {"order": "$_id", "sku": "$items.sku"}, "qty": {"$sum": "$items.qty"}}},
                *digest(squares={"$sum": {"$multiply": ["$qty", "$qty"]}}),
            ],
            "select count(*), sum(q * q) from (select sum(item.qty) q "
            "from (select _id, unnest(items) item from {orders}) group by _id, item.sku)",
        ),
        "lookup": Question(
            "hits",
            [
                {"$lookup": {"from": "hits", "localField": "_id", "foreignField": "_id", "as": "same"}},
                {"$unwind": "$same"},
                *digest(own={"$sum": "$visitor"}, paths={"$sum": {"$strLenBytes": "$same.path"}}),
            ],
            "select count(*), sum(a.visitor), sum(strlen(b.path)) from {hits} a join {hits} b using (_id)",
        ),
        "rank": Question(
            "hits",
            [
                {"$setWindowFields": rank},
                {"$group": {"_id": "$browser.name", "n": {"$sum": {"$mod": [{"$add": ["$rank", "$_id"]}, 1000]}}}},
                BY_ID,
            ],
            "select b, sum((r + _id) % 1000) from (select _id, browser.name b, "
            "rank() over (partition by browser.name order by load_ms) r from {hits}) group by 1 order by 1 nulls first",
        ),
    }


def measure(*command: object) -> tuple[float, int, str] | None:
    """The seconds that a command takes, its peak memory in MiB and what it prints, unless it fails."""
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    return None if status else (time.perf_counter() - start, usage.ru_maxrss // 1024, printed)


def ask_aggrow(arguments: argparse.Namespace, question: Question) -> Outcome:
    source, pipeline = arguments.data / f"{question.collection}.parquet", json.dumps(question.pipeline)
    options = ["--memory-limit", arguments.limit, "--temp-dir", arguments.temp_dir]
    measured = measure(arguments.aggrow, "query", source, pipeline, *options)
    if not measured:
        raise SystemExit(f"{pipeline} failed")
    seconds, peak, printed = measured
    return Outcome(seconds, peak, [list(json.loads(line).values()) for line in printed.splitlines()])


def ask_duckdb(arguments: argparse.Namespace, question: Question, limit: str) -> Outcome | None:
    sql = question.sql.format(**{name: f"'{arguments.data / name}.parquet'" for name in ROWS})
    measured = measure(sys.executable, "-c", DUCKDB, limit, arguments.temp_dir / "duckdb-spills", sql)
    if not measured:
        return None
    seconds, rows = json.loads(measured[2])
    return Outcome(seconds, measured[1], rows)


def summary(outcomes: list[Outcome | None]) -> str:
    finished = [outcome for outcome in outcomes if outcome]
    if not finished:
        return "failed | "
    seconds = statistics.median(outcome.seconds for outcome in finished)
    return f"{seconds:.2f} | {max(outcome.peak_mib for outcome in finished)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aggrow", type=Path)
    parser.add_argument("data", type=Path, help="a folder; hits.parquet and orders.parquet are made if it lacks them")
    parser.add_argument("--scale", type=float, default=1, help="1 makes 10 million hits and 3 million orders")
    parser.add_argument("--limit", default="256MiB")
    parser.add_argument("--temp-dir", type=Path, default=Path("/tmp"))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(questions(0)))
    arguments = parser.parse_args()
    arguments.data.mkdir(parents=True, exist_ok=True)
    for name, rows in ROWS.items():
        if not (path := arguments.data / f"{name}.parquet").exists():
            measure(arguments.aggrow, "generate", name, "--rows", int(rows * arguments.scale), "--output", path)
    [(hits,)] = duckdb.execute("select count(*) from read_parquet(?)", [f"{arguments.data}/hits.parquet"]).fetchall()
    print("| Pipeline | aggrow, s | MiB | DuckDB, s | MiB |\n|---|--:|--:|--:|--:|")
    for name, question in questions(hits).items():
        if arguments.only and name not in arguments.only:
            continue
        turns = [
            (ask_aggrow(arguments, question), ask_duckdb(arguments, question, arguments.limit))
            for _ in range(arguments.runs)
        ]
        ours, theirs = turns[0][0], turns[0][1] or ask_duckdb(arguments, question, "8GiB")
        # The two print dates and documents differently, so the sort is checked by its `_id`s.
        width = 1 if name == "sort" else None
        if not theirs or [row[:width] for row in ours.rows] != [row[:width] for row in theirs.rows]:
            raise SystemExit(f"the answers to {name} differ")
        print(
            f"| {name} | {summary([turn[0] for turn in turns])} | {summary([turn[1] for turn in turns])} |", flush=True
        )


if __name__ == "__main__":
    main()
