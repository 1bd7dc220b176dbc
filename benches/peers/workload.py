"""What a workload is made of: generated collections, and questions put both as a pipeline and as SQL."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet

Stage = dict[str, Any]
COUNT = {"$sum": 1}


@dataclass
class Query:
    name: str
    collection: str
    pipeline: list[Stage]
    sql: str
    # For the peers that have a quicker way to ask it.
    dialects: dict[str, str] = field(default_factory=dict)
    is_ordered: bool = True


def group(key: Any, **accumulators: Any) -> Stage:
    return {"$group": {"_id": key, **accumulators}}


def sort(*keys: str) -> Stage:
    """A key that starts with a minus sign falls."""
    return {"$sort": {key.lstrip("-"): -1 if key.startswith("-") else 1 for key in keys}}


def top(count: int, *keys: str) -> list[Stage]:
    return [sort(*keys), {"$limit": count}]


def keep(*names: str, **computed: Any) -> Stage:
    """Only these fields, in this order."""
    return {"$replaceWith": {name.rpartition(".")[2]: f"${name}" for name in names} | computed}


class Data:
    """Writes the collections of one scale into a folder."""

    def __init__(self, aggrow: str, folder: Path, scale: float) -> None:
        self.aggrow, self.folder, self.scale = aggrow, folder, scale
        self.db = duckdb.connect()
        # Each row has a stream of random numbers for each name. Under `zipf`, low numbers are much the commonest.
        self.db.execute("""
            create macro chance(name, n) as (hash(hash(n) // 2 + hash(name) // 2) >> 11) / 2 ** 53;
            create macro below(name, n, bound) as floor(chance(name, n) * bound)::int;
            create macro zipf(name, n, bound) as floor(exp(chance(name, n) * ln(bound + 1)))::int - 1""")

    def ensure(self, name: str, generate: Callable[["Data"], None]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (done := self.folder / f".{name}").exists():
            generate(self)
            done.touch()

    def scaled(self, count: int) -> int:
        return max(1, int(count * self.scale))

    def path(self, collection: str) -> Path:
        return self.folder / f"{collection}.parquet"

    def by_duckdb(self, collection: str, select: str, options: str = "") -> None:
        self.db.execute(f"copy ({select}) to '{self.path(collection)}' (format parquet {options})")

    def by_pyarrow(self, collection: str, select: str, compression: str, group_rows: int = 1 << 20) -> None:
        batches = self.db.sql(select).to_arrow_reader(group_rows)
        with pyarrow.parquet.ParquetWriter(self.path(collection), batches.schema, compression=compression) as writer:
            for batch in batches:
                writer.write_batch(batch, group_rows)

    def by_aggrow(self, collection: str, source: str) -> None:
        subprocess.run([self.aggrow, "query", self.path(source), "[]", "--output", self.path(collection)], check=True)
