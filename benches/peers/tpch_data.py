"""TPC-H's data from the `tpchgen` crate, with each order holding its items, and prices as doubles."""

import subprocess
import sys
import tempfile

from .workload import Data

FLAT = ["customer", "supplier", "part", "partsupp", "nation", "region"]


def generate(data: Data) -> None:
    with tempfile.TemporaryDirectory(dir=data.folder.parent) as raw:
        generator = f"{sys.prefix}/bin/tpchgen-cli"
        subprocess.run([generator, "parquet", "-s", str(data.scale), "--output-dir", raw], check=True)

        def typed(table: str) -> str:
            casts = {"DECIMAL(15,2)": "::double", "DATE": "::timestamp_ms"}
            columns = data.db.execute(f"describe from '{raw}/{table}.parquet'").fetchall()
            fields = [f"{name}{casts.get(kind, '')} {name}" for name, kind, *_ in columns]
            return f"select {', '.join(fields)} from '{raw}/{table}.parquet'"

        for table in FLAT:
            data.by_duckdb(table, typed(table))
        items = f"select l_orderkey, list(item order by l_linenumber) items from ({typed('lineitem')}) item group by 1"
        joined = f"({typed('orders')}) join ({items}) on l_orderkey = o_orderkey"
        data.by_duckdb("orders", f"select * exclude (l_orderkey) from {joined} order by o_orderkey")
