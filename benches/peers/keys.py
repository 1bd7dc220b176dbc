"""Millions of groups under string and ObjectId keys, and results of a million documents."""

import pyarrow
import pyarrow.parquet

from .workload import COUNT, Data, Query, group, keep, sort, top


def generate(data: Data) -> None:
    select = f"""
        select range _id, md5(below('token', range, {data.scaled(3_000_000)})::text)::uuid::text token,
            unhex(md5(below('owner', range, {data.scaled(2_000_000)})::text)[:24]) holder,
            below('bytes', range, 100000) bytes, chance('latency', range) latency
        from range({data.scaled(8_000_000)})"""
    reader = data.db.sql(select).to_arrow_reader()
    # An ObjectId is stored as exactly twelve bytes.
    schema = reader.schema.set(2, pyarrow.field("holder", pyarrow.binary(12)))
    pyarrow.parquet.write_table(reader.cast(schema).read_all(), data.path("calls"))


QUERIES = [
    Query(
        "string keys, top ten",
        "calls",
        [group("$token", n=COUNT, b={"$sum": "$bytes"}), *top(10, "-b", "_id")],
        "select token, count(*) n, sum(bytes) b from calls group by 1 order by 3 desc, 1 limit 10",
    ),
    Query(
        "string keys, how many",
        "calls",
        [group("$token"), {"$count": "n"}],
        "select count(distinct token) n from calls",
    ),
    Query(
        "ObjectId keys, top ten",
        "calls",
        [group("$holder", s={"$max": "$latency"}, n=COUNT), *top(10, "-s"), keep("s", "n")],
        "select max(latency) s, count(*) n from calls group by holder order by 1 desc limit 10",
    ),
    Query(
        "large result, filter",
        "calls",
        [{"$match": {"bytes": {"$lt": 12500}}}, {"$unset": "holder"}],
        "select _id, token, bytes, latency from calls where bytes < 12500",
        is_ordered=False,
    ),
    Query(
        "large result, sort",
        "calls",
        [{"$match": {"bytes": {"$lt": 12500}}}, sort("latency"), keep("_id", "token", "latency")],
        "select _id, token, latency from calls where bytes < 12500 order by latency",
    ),
    Query(
        "large result, groups",
        "calls",
        [{"$match": {"bytes": {"$lt": 15000}}}, group("$token", b={"$sum": "$bytes"})],
        "select token, sum(bytes) b from calls where bytes < 15000 group by 1",
        is_ordered=False,
    ),
]
