"""Time the Python package beside DuckDB and pymongoarrow."""

import argparse
import random
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import aggrow
import duckdb
import pyarrow
import pymongo

from .exports import in_turns

PIPELINE: list[dict[str, Any]] = [
    {"$match": {"qty": {"$gte": 2}}},
    {"$group": {"_id": "$city", "revenue": {"$sum": {"$multiply": ["$qty", "$price"]}}}},
    {"$sort": {"revenue": -1}},
]
SQL = "select city, sum(qty * price) from sales where qty >= 2 group by city order by 2 desc"


def sales(rows: int) -> list[dict[str, Any]]:
    chance = random.Random(1)
    return [
        {
            "_id": row,
            "at": datetime(2024, 1, 1) + timedelta(seconds=row),
            "city": f"city-{chance.randrange(20)}",
            "qty": chance.randrange(1, 9),
            "price": chance.randrange(400) / 4,
        }
        for row in range(rows)
    ]


def report(title: str, jobs: dict[str, Callable[[], object]], runs: int) -> None:
    print(f"{title:24}", *(f"{name} {1000 * seconds:.2f} ms " for name, seconds in in_turns(jobs, runs).items()))


def small(_: argparse.Namespace) -> None:
    documents, db = sales(1000), duckdb.connect()
    table = pyarrow.Table.from_pylist(documents)

    def ours(source: Any) -> list[tuple[Any, ...]]:
        return [tuple(result.values()) for result in aggrow.aggregate(source, PIPELINE)]

    def theirs(source: Any) -> list[tuple[Any, ...]]:
        sales = pyarrow.Table.from_pylist(source) if isinstance(source, list) else source  # noqa: F841
        return db.execute(SQL).fetchall()

    for title, source in {"dicts": documents, "Arrow": table, "pandas": table.to_pandas()}.items():
        assert ours(source) == theirs(source)
        report(f"1,000 rows of {title}", {"aggrow": partial(ours, source), "DuckDB": partial(theirs, source)}, 300)


def frames(arguments: argparse.Namespace) -> None:
    from pymongoarrow.api import aggregate_pandas_all

    rows = int(1_000_000 * arguments.scale)
    arguments.data.mkdir(parents=True, exist_ok=True)
    ours = aggrow.open(arguments.data)[f"sales{rows}"]
    theirs = pymongo.MongoClient[dict[str, Any]](arguments.mongod)["embedding"][ours.name]
    if ours.count_documents({}) != rows:
        aggrow.open(arguments.data).register("new", sales(rows)).aggregate([{"$out": ours.name}])
    if theirs.estimated_document_count() != rows:
        theirs.insert_many(sales(rows))
    shaped: list[dict[str, Any]] = [{"$project": {"at": 1, "sale": {"city": "$city", "qty": "$qty"}}}]
    for title, pipeline in {"flat": [], "nested": shaped, "sorted": [{"$sort": {"price": 1}}]}.items():
        jobs: dict[str, Callable[[], object]] = {
            "aggrow": partial(lambda stages: ours.aggregate(stages).to_pandas(), pipeline),
            "pymongoarrow": partial(aggregate_pandas_all, theirs, pipeline),
        }
        report(f"{rows} {title}", jobs, arguments.runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    benchmarks = {"small": small, "frames": frames}
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--data", type=Path, help="frames: a scratch folder")
    parser.add_argument(
        "--mongod", metavar="URI", help="frames: the server, in which it fills the database 'embedding'"
    )
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    benchmarks[arguments.benchmark](arguments)


if __name__ == "__main__":
    main()
