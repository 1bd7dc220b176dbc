"""The same readings as several writers lay them out."""

import pyarrow.parquet

from .workload import COUNT, Data, Query, group, keep, sort, top

LAYOUTS = {
    "snappy": "pyarrow, Snappy",
    "zstd": "pyarrow, zstd",
    "ours": "aggrow's file",
    "single": "one row group",
    "scattered": "5,000 files",
}


def generate(data: Data) -> None:
    rows, files = data.scaled(8_000_000), data.scaled(5000)
    select = f"""
        select range _id, 'meter-' || below('meter', range, 5000) meter, 'zone ' || zipf('zone', range, 30) district,
            below('watts', range, 4000) watts, 220 + 20 * chance('volts', range) volts
        from range({rows})"""
    data.by_pyarrow("snappy", select, "snappy")
    data.by_pyarrow("zstd", select, "zstd")
    data.by_pyarrow("single", select, "snappy", rows)
    data.by_aggrow("ours", "snappy")
    (data.folder / "scattered").mkdir(exist_ok=True)
    for number, batch in enumerate(data.db.sql(select).to_arrow_reader(-(-rows // files))):
        pyarrow.parquet.write_table(pyarrow.table(batch), data.folder / "scattered" / f"{number:06}.parquet")


def questions(collection: str, title: str) -> list[Query]:
    return [
        Query(
            f"{title}: group",
            collection,
            [group("$district", n=COUNT, w={"$sum": "$watts"}, v={"$avg": "$volts"}), sort("_id")],
            f"select district, count(*) n, sum(cast(watts as bigint)) w, avg(volts) v "
            f"from {collection} group by 1 order by 1",
        ),
        Query(
            f"{title}: search",
            collection,
            [{"$match": {"meter": "meter-77", "watts": {"$gt": 2000}}}, *top(10, "-volts"), keep("_id", "volts")],
            f"select _id, volts from {collection} where meter = 'meter-77' and watts > 2000 order by 2 desc limit 10",
        ),
    ]


QUERIES = [query for collection, title in LAYOUTS.items() for query in questions(collection, title)]
