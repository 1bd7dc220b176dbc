"""Documents of 500 fields."""

from .workload import COUNT, Data, Query, group, sort, top

FORMS = [
    "below('{0}', n, 1000)",
    "round(100 * chance('{0}', n), 3)",
    "'v' || zipf('{0}', n, 40)",
    "chance('{0}', n) < 0.2",
]
MEASURES = [f"f{index}" for index in range(1, 200, len(FORMS))]


def generate(data: Data) -> None:
    fields = [FORMS[index % len(FORMS)].format(index) + f" f{index}" for index in range(1, 500)]
    select = f"select n _id, {', '.join(fields)} from (select range n from range({data.scaled(400_000)}))"
    data.by_pyarrow("wide", select, "snappy", 50_000)


QUERIES = [
    Query(
        "wide, three fields",
        "wide",
        [{"$match": {"f499": True}}, group("$f250", mean={"$avg": "$f101"}, n=COUNT), sort("_id")],
        "select f250, avg(f101) m, count(*) n from wide where f499 group by 1 order by 1",
    ),
    Query(
        "wide, fifty means",
        "wide",
        [group("$f2", **{name: {"$avg": f"${name}"} for name in MEASURES}), sort("_id")],
        f"select f2, {', '.join(f'avg({name}) m{name}' for name in MEASURES)} from wide group by 1 order by 1",
    ),
    Query("wide, ten whole", "wide", top(10, "-f77", "_id"), "select * from wide order by f77 desc, _id limit 10"),
]
