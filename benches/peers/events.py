"""A stream of events whose fields depend on their type, written by pyarrow with zstd."""

from datetime import datetime

from .workload import COUNT, Data, Query, group, sort, top


def generate(data: Data) -> None:
    rows = data.scaled(6_000_000)
    select = f"""
        select n _id, (timestamp '2025-01-01' + to_milliseconds(n * (7776000000 // {rows})))::timestamp_ms happened,
            kind, below('account', n, {data.scaled(400_000)}) account,
            if(kind = 'view', {{url: '/p/' || zipf('url', n, 30000), dwell: below('dwell', n, 90000)}}, null) page,
            if(kind = 'search', {{phrase: ['red ', 'cheap ', 'used ', 'kids '][1 + below('word', n, 4)] || 'bike '
                || zipf('phrase', n, 90000), hits: zipf('hits', n, 500)}}, null) lookup,
            if(kind = 'purchase', {{currency: ['EUR', 'USD', 'JPY', 'BRL'][1 + zipf('currency', n, 4)],
                total: round(500 * chance('total', n), 2)}}, null) sale,
            if(kind = 'error', {{status: 500 + zipf('status', n, 5),
                trace: md5(zipf('trace', n, 700)::text)}}, null) fault
        from (select range n, ['view', 'search', 'purchase', 'error'][1 + zipf('kind', range, 4)] kind
            from range({rows}))"""
    data.by_pyarrow("events", select, "zstd")


FEBRUARY = {"$gte": datetime(2025, 2, 1), "$lt": datetime(2025, 3, 1)}
QUERIES = [
    Query(
        "events by day and type",
        "events",
        [group({"d": {"$dateTrunc": {"date": "$happened", "unit": "day"}}, "k": "$kind"}, n=COUNT), sort("_id")],
        "select date_trunc('day', happened) d, kind, count(*) n from events group by 1, 2 order by 1, 2",
        {
            "Polars": "select cast(cast(happened as date) as timestamp) d, kind, count(*) n from events "
            "group by 1, 2 order by 1, 2",
            "ClickHouse": "select toDateTime64(toStartOfDay(happened), 3) d, kind, count(*) n from events "
            "group by 1, 2 order by 1, 2",
        },
    ),
    Query(
        "events, sales of a month",
        "events",
        [
            {"$match": {"kind": "purchase", "happened": FEBRUARY}},
            group("$sale.currency", total={"$sum": "$sale.total"}),
            sort("_id"),
        ],
        "select sale.currency c, sum(sale.total) t from events where kind = 'purchase' and happened >= "
        "timestamp '2025-02-01 00:00:00' and happened < timestamp '2025-03-01 00:00:00' group by 1 order by 1",
    ),
    Query(
        "events, searches without hits",
        "events",
        [{"$match": {"lookup.hits": 0}}, group("$lookup.phrase", n=COUNT), *top(20, "-n", "_id")],
        "select lookup.phrase p, count(*) n from events where lookup.hits = 0 group by 1 order by 2 desc, 1 limit 20",
    ),
    Query(
        "events, accounts hit by errors",
        "events",
        [
            {"$match": {"fault": {"$exists": True}}},
            group("$fault.trace", who={"$addToSet": "$account"}),
            {"$project": {"n": {"$size": "$who"}}},
            *top(20, "-n", "_id"),
        ],
        "select fault.trace t, count(distinct account) n from events where fault.trace is not null "
        "group by 1 order by 2 desc, 1 limit 20",
    ),
    Query(
        "events, span of each account",
        "events",
        [
            group("$account", a={"$min": "$happened"}, z={"$max": "$happened"}, ms={"$sum": "$page.dwell"}),
            *top(20, "-ms", "_id"),
        ],
        "select account, min(happened) a, max(happened) z, coalesce(sum(page.dwell), 0) ms from events "
        "group by 1 order by 4 desc, 1 limit 20",
    ),
]
