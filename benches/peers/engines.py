"""The peers. Each stays loaded, reads the files anew for every query, and is timed until it has an Arrow table."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datafusion
import duckdb
import polars
from chdb import session

from .workload import Query


@dataclass
class Engine:
    run: Callable[[Query], Any]
    # Decodes a result, outside the timing.
    rows: Callable[[Any], list[Any]]


def of_arrow(run: Callable[[Query], Any]) -> Engine:
    return Engine(run, lambda table: list(table.to_pylist()))


def files(folder: Path) -> dict[str, str]:
    paths = folder.glob("[!.]*")
    return {path.stem: str(path / "*.parquet" if path.is_dir() else path) for path in paths}


def columns(sql: str, prefix: str) -> list[str]:
    return sorted(set(re.findall(rf"\b{prefix}_\w+", sql)))


def in_dialect(query: Query, peer: str, unnest: Callable[[list[str], list[str]], str]) -> str:
    """`lineitem` becomes the peer's own way to unnest just those fields of the orders' items that the query uses."""
    sql = query.dialects.get(peer, query.sql)
    return sql.replace("lineitem", f"({unnest(columns(sql, 'o'), columns(sql, 'l'))}) lineitem")


def by_unnest(outer: list[str], inner: list[str]) -> str:
    fields = outer + [f"item.{name} as {name}" for name in inner]
    return f"select {', '.join(fields)} from (select {', '.join([*outer, 'unnest(items) as item'])} from orders) o"


def by_array_join(outer: list[str], inner: list[str]) -> str:
    arrays = [f"items.{name} as {name}" for name in inner]
    return f"select {', '.join(outer + inner)} from orders array join {', '.join(arrays)}"


def start_duckdb(folder: Path) -> Engine:
    db = duckdb.connect()
    db.execute("set enable_external_file_cache = false; set enable_progress_bar = false; set timezone = 'UTC'")
    for name, path in files(folder).items():
        db.execute(f"create view {name} as from '{path}'")
    return of_arrow(lambda query: db.sql(in_dialect(query, "DuckDB", by_unnest)).to_arrow_table())


def start_polars(folder: Path) -> Engine:
    paths = files(folder)

    def run(query: Query) -> polars.DataFrame:
        sql = query.dialects.get("Polars", query.sql)
        frames = {name: polars.scan_parquet(path) for name, path in paths.items() if re.search(rf"\b{name}\b", sql)}
        if "lineitem" in sql:
            outer = columns(sql, "o")
            items = polars.scan_parquet(paths["orders"]).select(*outer, "items").explode("items")
            frames["lineitem"] = items.select(*outer, polars.col("items").struct.field(columns(sql, "l")))
        return polars.SQLContext(frames).execute(sql).collect()

    return Engine(run, polars.DataFrame.to_dicts)


def start_clickhouse(folder: Path) -> Engine:
    db = session.Session()
    db.query("set session_timezone = 'UTC', use_query_condition_cache = 0, join_use_nulls = 1")
    for name, path in files(folder).items():
        db.query(f"create view {name} as select * from file('{path}', Parquet)")
    return of_arrow(lambda query: db.query(in_dialect(query, "ClickHouse", by_array_join), "ArrowTable"))


def start_datafusion(folder: Path) -> Engine:
    db = datafusion.SessionContext()
    for name, path in files(folder).items():
        db.register_parquet(name, path.removesuffix("*.parquet"))
    return Engine(
        lambda query: db.sql(in_dialect(query, "DataFusion", by_unnest)).collect(),
        lambda batches: [row for batch in batches for row in batch.to_pylist()],
    )


PEERS = {"DuckDB": start_duckdb, "Polars": start_polars, "ClickHouse": start_clickhouse, "DataFusion": start_datafusion}
