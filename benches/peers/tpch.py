"""TPC-H's 22 queries over nested orders. Their times are not official TPC-H results."""

from datetime import datetime
from typing import Any

from .tpch_data import generate as generate
from .workload import COUNT, Query, Stage, group, keep, sort, top

KEYS = {
    "customer": "c_custkey",
    "supplier": "s_suppkey",
    "part": "p_partkey",
    "nation": "n_nationkey",
    "region": "r_regionkey",
}


def where(**conditions: Any) -> Stage:
    """`__` stands for a dot."""
    return {"$match": {name.replace("__", "."): condition for name, condition in conditions.items()}}


def holds(operator: str, *operands: Any) -> Stage:
    return {"$match": {"$expr": {operator: list(operands)}}}


def join(collection: str, local: str, name: str = "", **conditions: Any) -> list[Stage]:
    """The one document whose key is the local field, under the collection's initial, if it meets the conditions."""
    name, key = name or collection[0], KEYS[collection]
    lookup = {"$lookup": {"from": collection, "localField": local, "foreignField": key, "as": name}}
    filters = [where(**{f"{name}.{field}": condition for field, condition in conditions.items()})] if conditions else []
    return [lookup, {"$unwind": f"${name}"}, *filters]


def months(year: int, month: int, count: int) -> dict[str, datetime]:
    end = 12 * year + month - 1 + count
    return {"$gte": datetime(year, month, 1), "$lt": datetime(end // 12, end % 12 + 1, 1)}


def during(column: str, period: dict[str, datetime]) -> str:
    return f"{column} >= timestamp '{period['$gte']}' and {column} < timestamp '{period['$lt']}'"


def total_if(condition: Any, value: Any) -> dict[str, Any]:
    return {"$sum": {"$cond": [condition, value, 0]}}


def over(key: Any, **outputs: Any) -> Stage:
    return {"$setWindowFields": {"partitionBy": key, "output": outputs}}


ITEMS = {"$unwind": "$items"}
NET = {"$multiply": ["$items.l_extendedprice", {"$subtract": [1, "$items.l_discount"]}]}
REVENUE, SQL_NET = {"$sum": NET}, "l_extendedprice * (1 - l_discount)"
IS_LATE = {"$lt": ["$$this.l_commitdate", "$$this.l_receiptdate"]}
IS_URGENT = {"$in": ["$o_orderpriority", ["1-URGENT", "2-HIGH"]]}
YEAR_94, YEARS_95_96, MID_MARCH = months(1994, 1, 12), months(1995, 1, 24), datetime(1995, 3, 15)
CODES = ["13", "31", "23", "29", "30", "18", "17"]
SIZES = [49, 14, 23, 45, 19, 3, 36, 9]
# A brand, its containers, the least quantity and the greatest size.
OFFERS = [
    ("Brand#12", ["SM CASE", "SM BOX", "SM PACK", "SM PKG"], 1, 5),
    ("Brand#23", ["MED BAG", "MED BOX", "MED PKG", "MED PACK"], 10, 10),
    ("Brand#34", ["LG CASE", "LG BOX", "LG PACK", "LG PKG"], 20, 15),
]
QUERIES: list[Query] = []


def ask(collection: str, pipeline: list[Stage], sql: str, **dialects: str) -> None:
    QUERIES.append(Query(f"TPC-H {len(QUERIES) + 1}", collection, pipeline, sql, dialects))


ask(
    "orders",
    [
        ITEMS,
        where(items__l_shipdate={"$lte": datetime(1998, 9, 2)}),
        group(
            {"f": "$items.l_returnflag", "s": "$items.l_linestatus"},
            q={"$sum": "$items.l_quantity"},
            p={"$sum": "$items.l_extendedprice"},
            r=REVENUE,
            c={"$sum": {"$multiply": [NET, {"$add": [1, "$items.l_tax"]}]}},
            mq={"$avg": "$items.l_quantity"},
            mp={"$avg": "$items.l_extendedprice"},
            md={"$avg": "$items.l_discount"},
            n=COUNT,
        ),
        sort("_id"),
    ],
    f"""select l_returnflag, l_linestatus, sum(l_quantity) q, sum(l_extendedprice) p, sum({SQL_NET}) r,
    sum({SQL_NET} * (1 + l_tax)) c, avg(l_quantity) mq, avg(l_extendedprice) mp, avg(l_discount) md, count(*) n
    from lineitem where l_shipdate <= timestamp '1998-09-02 00:00:00' group by 1, 2 order by 1, 2""",
)

ask(
    "partsupp",
    [
        *join("part", "ps_partkey", p_size=15, p_type={"$regex": "BRASS$"}),
        *join("supplier", "ps_suppkey"),
        *join("nation", "s.s_nationkey"),
        *join("region", "n.n_regionkey", r_name="EUROPE"),
        over("$ps_partkey", least={"$min": "$ps_supplycost"}),
        holds("$eq", "$ps_supplycost", "$least"),
        keep(
            "s.s_acctbal", "s.s_name", "n.n_name", "ps_partkey", "p.p_mfgr", "s.s_address", "s.s_phone", "s.s_comment"
        ),
        *top(100, "-s_acctbal", "n_name", "s_name", "ps_partkey"),
    ],
    """select s_acctbal, s_name, n_name, ps_partkey, p_mfgr, s_address, s_phone, s_comment
    from (select *, min(ps_supplycost) over (partition by ps_partkey) as lowest from partsupp
        join part on ps_partkey = p_partkey join supplier on ps_suppkey = s_suppkey
        join nation on s_nationkey = n_nationkey join region on n_regionkey = r_regionkey
        where p_size = 15 and p_type like '%BRASS' and r_name = 'EUROPE') t
    where ps_supplycost = lowest order by 1 desc, 3, 2, 4 limit 100""",
)

ask(
    "orders",
    [
        where(o_orderdate={"$lt": MID_MARCH}),
        *join("customer", "o_custkey", c_mktsegment="BUILDING"),
        ITEMS,
        where(items__l_shipdate={"$gt": MID_MARCH}),
        group({"k": "$o_orderkey", "d": "$o_orderdate", "p": "$o_shippriority"}, r=REVENUE),
        *top(10, "-r", "_id.d"),
    ],
    f"""select o_orderkey, o_orderdate, o_shippriority, sum({SQL_NET}) r from lineitem
    join customer on o_custkey = c_custkey
    where c_mktsegment = 'BUILDING' and o_orderdate < timestamp '{MID_MARCH}' and l_shipdate > timestamp '{MID_MARCH}'
    group by 1, 2, 3 order by 4 desc, 2 limit 10""",
)

LATE_ORDERS = f"""select o_orderpriority, count(*) n from orders
    where {during("o_orderdate", months(1993, 7, 3))} and ? group by 1 order by 1"""
ask(
    "orders",
    [
        where(o_orderdate=months(1993, 7, 3)),
        holds("$anyElementTrue", {"$map": {"input": "$items", "in": IS_LATE}}),
        group("$o_orderpriority", n=COUNT),
        sort("_id"),
    ],
    f"""select o_orderpriority, count(distinct o_orderkey) n from lineitem
    where {during("o_orderdate", months(1993, 7, 3))} and l_commitdate < l_receiptdate group by 1 order by 1""",
    DuckDB=LATE_ORDERS.replace("?", "list_bool_or([x.l_commitdate < x.l_receiptdate for x in items])"),
    ClickHouse=LATE_ORDERS.replace("?", "arrayExists((a, b) -> a < b, items.l_commitdate, items.l_receiptdate)"),
)

ask(
    "orders",
    [
        where(o_orderdate=YEAR_94),
        *join("customer", "o_custkey"),
        *join("nation", "c.c_nationkey"),
        *join("region", "n.n_regionkey", r_name="ASIA"),
        ITEMS,
        *join("supplier", "items.l_suppkey"),
        holds("$eq", "$s.s_nationkey", "$c.c_nationkey"),
        group("$n.n_name", r=REVENUE),
        sort("-r"),
    ],
    f"""select n_name, sum({SQL_NET}) r from lineitem join customer on o_custkey = c_custkey
    join nation on c_nationkey = n_nationkey join region on n_regionkey = r_regionkey
    join supplier on l_suppkey = s_suppkey
    where s_nationkey = c_nationkey and r_name = 'ASIA' and {during("o_orderdate", YEAR_94)} group by 1
    order by 2 desc""",
)

ask(
    "orders",
    [
        ITEMS,
        where(items__l_shipdate=YEAR_94, items__l_discount={"$gte": 0.05, "$lte": 0.07}, items__l_quantity={"$lt": 24}),
        group(None, r={"$sum": {"$multiply": ["$items.l_extendedprice", "$items.l_discount"]}}),
    ],
    f"""select sum(l_extendedprice * l_discount) r from lineitem
    where {during("l_shipdate", YEAR_94)} and l_discount between 0.05 and 0.07 and l_quantity < 24""",
)

NEIGHBOURS = {"$in": ["FRANCE", "GERMANY"]}
ask(
    "orders",
    [
        *join("customer", "o_custkey"),
        *join("nation", "c.c_nationkey", "b", n_name=NEIGHBOURS),
        ITEMS,
        where(items__l_shipdate=YEARS_95_96),
        *join("supplier", "items.l_suppkey"),
        *join("nation", "s.s_nationkey", "a", n_name=NEIGHBOURS),
        holds("$ne", "$a.n_name", "$b.n_name"),
        group({"a": "$a.n_name", "b": "$b.n_name", "y": {"$year": "$items.l_shipdate"}}, r=REVENUE),
        sort("_id"),
    ],
    f"""select seller, buyer, extract(year from l_shipdate) y, sum({SQL_NET}) r from lineitem
    join customer on o_custkey = c_custkey
    join (select n_nationkey bk, n_name buyer from nation where n_name in ('FRANCE', 'GERMANY')) b on c_nationkey = bk
    join supplier on l_suppkey = s_suppkey
    join (select n_nationkey ak, n_name seller from nation where n_name in ('FRANCE', 'GERMANY')) a on s_nationkey = ak
    where seller <> buyer and {during("l_shipdate", YEARS_95_96)} group by 1, 2, 3 order by 1, 2, 3""",
)

ask(
    "orders",
    [
        where(o_orderdate=YEARS_95_96),
        ITEMS,
        *join("part", "items.l_partkey", p_type="ECONOMY ANODIZED STEEL"),
        *join("customer", "o_custkey"),
        *join("nation", "c.c_nationkey"),
        *join("region", "n.n_regionkey", r_name="AMERICA"),
        *join("supplier", "items.l_suppkey"),
        *join("nation", "s.s_nationkey", "a"),
        group({"$year": "$o_orderdate"}, own=total_if({"$eq": ["$a.n_name", "BRAZIL"]}, NET), r=REVENUE),
        keep("_id", share={"$divide": ["$own", "$r"]}),
        sort("_id"),
    ],
    f"""select extract(year from o_orderdate) y,
    sum(case when seller = 'BRAZIL' then {SQL_NET} else 0 end) / sum({SQL_NET}) s from lineitem
    join part on l_partkey = p_partkey join customer on o_custkey = c_custkey join nation on c_nationkey = n_nationkey
    join region on n_regionkey = r_regionkey join supplier on l_suppkey = s_suppkey
    join (select n_nationkey ak, n_name seller from nation) a on s_nationkey = ak
    where p_type = 'ECONOMY ANODIZED STEEL' and r_name = 'AMERICA' and {during("o_orderdate", YEARS_95_96)}
    group by 1 order by 1""",
)

ask(
    "orders",
    [
        ITEMS,
        *join("part", "items.l_partkey", p_name={"$regex": "green"}),
        {
            "$lookup": {
                "from": "partsupp",
                "let": {"p": "$items.l_partkey", "s": "$items.l_suppkey"},
                "as": "ps",
                "pipeline": [holds("$and", {"$eq": ["$ps_partkey", "$$p"]}, {"$eq": ["$ps_suppkey", "$$s"]})],
            }
        },
        {"$unwind": "$ps"},
        *join("supplier", "items.l_suppkey"),
        *join("nation", "s.s_nationkey"),
        group(
            {"n": "$n.n_name", "y": {"$year": "$o_orderdate"}},
            p={"$sum": {"$subtract": [NET, {"$multiply": ["$ps.ps_supplycost", "$items.l_quantity"]}]}},
        ),
        sort("_id.n", "-_id.y"),
    ],
    f"""select n_name, extract(year from o_orderdate) y, sum({SQL_NET} - ps_supplycost * l_quantity) p from lineitem
    join part on l_partkey = p_partkey join partsupp on l_partkey = ps_partkey and l_suppkey = ps_suppkey
    join supplier on l_suppkey = s_suppkey join nation on s_nationkey = n_nationkey
    where p_name like '%green%' group by 1, 2 order by 1, 2 desc""",
)

ask(
    "orders",
    [
        where(o_orderdate=months(1993, 10, 3)),
        ITEMS,
        where(items__l_returnflag="R"),
        group("$o_custkey", r=REVENUE),
        *top(20, "-r"),
        *join("customer", "_id"),
        *join("nation", "c.c_nationkey"),
        keep("_id", "c.c_name", "r", "c.c_acctbal", "n.n_name", "c.c_address", "c.c_phone", "c.c_comment"),
    ],
    f"""select o_custkey, c_name, r, c_acctbal, n_name, c_address, c_phone, c_comment
    from (select o_custkey, sum({SQL_NET}) r from lineitem
        where l_returnflag = 'R' and {during("o_orderdate", months(1993, 10, 3))} group by 1 order by 2 desc limit 20) t
    join customer on o_custkey = c_custkey join nation on c_nationkey = n_nationkey order by 3 desc""",
)

ask(
    "partsupp",
    [
        *join("supplier", "ps_suppkey"),
        *join("nation", "s.s_nationkey", n_name="GERMANY"),
        group("$ps_partkey", v={"$sum": {"$multiply": ["$ps_supplycost", "$ps_availqty"]}}),
        over(None, all={"$sum": "$v"}),
        holds("$gt", "$v", {"$multiply": ["$all", 0.0001]}),
        keep("_id", "v"),
        sort("-v", "_id"),
    ],
    """select ps_partkey, v from (select ps_partkey, v, sum(v) over () as whole
    from (select ps_partkey, sum(ps_supplycost * ps_availqty) v from partsupp join supplier on ps_suppkey = s_suppkey
        join nation on s_nationkey = n_nationkey where n_name = 'GERMANY' group by 1) a) b
    where v > whole * 0.0001 order by 2 desc, 1""",
)

ask(
    "orders",
    [
        ITEMS,
        where(items__l_shipmode={"$in": ["MAIL", "SHIP"]}, items__l_receiptdate=YEAR_94),
        holds("$lt", "$items.l_commitdate", "$items.l_receiptdate"),
        holds("$lt", "$items.l_shipdate", "$items.l_commitdate"),
        group("$items.l_shipmode", high=total_if(IS_URGENT, 1), low=total_if({"$not": IS_URGENT}, 1)),
        sort("_id"),
    ],
    f"""select l_shipmode, sum(case when o_orderpriority in ('1-URGENT', '2-HIGH') then 1 else 0 end) h,
    sum(case when o_orderpriority in ('1-URGENT', '2-HIGH') then 0 else 1 end) l from lineitem
    where l_shipmode in ('MAIL', 'SHIP') and l_commitdate < l_receiptdate and l_shipdate < l_commitdate
    and {during("l_receiptdate", YEAR_94)} group by 1 order by 1""",
)

ask(
    "customer",
    [
        {
            "$lookup": {
                "from": "orders",
                "localField": "c_custkey",
                "foreignField": "o_custkey",
                "as": "o",
                "pipeline": [where(o_comment={"$not": {"$regex": "special.*requests"}})],
            }
        },
        group({"$size": "$o"}, n=COUNT),
        sort("-n", "-_id"),
    ],
    """select k, count(*) n from (select c_custkey, count(one) k from customer
    left join (select o_custkey, 1 one from orders where o_comment not like '%special%requests%') o
    on c_custkey = o_custkey group by 1) t group by 1 order by 2 desc, 1 desc""",
)

ask(
    "orders",
    [
        ITEMS,
        where(items__l_shipdate=months(1995, 9, 1)),
        *join("part", "items.l_partkey"),
        group(None, own=total_if({"$regexMatch": {"input": "$p.p_type", "regex": "^PROMO"}}, NET), r=REVENUE),
        keep(share={"$divide": ["$own", "$r"]}),
    ],
    f"""select sum(case when p_type like 'PROMO%' then {SQL_NET} else 0 end) / sum({SQL_NET}) s from lineitem
    join part on l_partkey = p_partkey where {during("l_shipdate", months(1995, 9, 1))}""",
)

ask(
    "orders",
    [
        ITEMS,
        where(items__l_shipdate=months(1996, 1, 3)),
        group("$items.l_suppkey", r=REVENUE),
        over(None, most={"$max": "$r"}),
        holds("$eq", "$r", "$most"),
        *join("supplier", "_id"),
        keep("_id", "s.s_name", "s.s_address", "s.s_phone", "r"),
        sort("_id"),
    ],
    f"""select l_suppkey, s_name, s_address, s_phone, r from (select l_suppkey, r, max(r) over () as most
    from (select l_suppkey, sum({SQL_NET}) r from lineitem where {during("l_shipdate", months(1996, 1, 3))}
    group by 1) a) b
    join supplier on l_suppkey = s_suppkey where r = most order by 1""",
)

ask(
    "partsupp",
    [
        *join(
            "part",
            "ps_partkey",
            p_brand={"$ne": "Brand#45"},
            p_type={"$not": {"$regex": "^MEDIUM POLISHED"}},
            p_size={"$in": SIZES},
        ),
        *join("supplier", "ps_suppkey", s_comment={"$not": {"$regex": "Customer.*Complaints"}}),
        group({"b": "$p.p_brand", "t": "$p.p_type", "s": "$p.p_size"}, who={"$addToSet": "$ps_suppkey"}),
        {"$project": {"n": {"$size": "$who"}}},
        sort("-n", "_id"),
    ],
    f"""select p_brand, p_type, p_size, count(distinct ps_suppkey) n from partsupp join part on ps_partkey = p_partkey
    join supplier on ps_suppkey = s_suppkey where p_brand <> 'Brand#45' and p_type not like 'MEDIUM POLISHED%'
    and p_size in {tuple(SIZES)} and s_comment not like '%Customer%Complaints%' group by 1, 2, 3
    order by 4 desc, 1, 2, 3""",
)

ask(
    "orders",
    [
        ITEMS,
        *join("part", "items.l_partkey", p_brand="Brand#23", p_container="MED BOX"),
        over("$items.l_partkey", mean={"$avg": "$items.l_quantity"}),
        holds("$lt", "$items.l_quantity", {"$multiply": [0.2, "$mean"]}),
        group(None, p={"$sum": "$items.l_extendedprice"}),
        keep(yearly={"$divide": ["$p", 7]}),
    ],
    """select sum(l_extendedprice) / 7 y from (select l_extendedprice, l_quantity,
    avg(l_quantity) over (partition by l_partkey) as mean from lineitem join part on l_partkey = p_partkey
    where p_brand = 'Brand#23' and p_container = 'MED BOX') t where l_quantity < 0.2 * mean""",
)

LARGE_ORDERS = """select c_name, o_custkey, o_orderkey, o_orderdate, o_totalprice, q
    from (select o_custkey, o_orderkey, o_orderdate, o_totalprice, {}) t join customer on o_custkey = c_custkey
    where q > 300 order by 5 desc, 4 limit 100"""
ask(
    "orders",
    [
        {"$set": {"q": {"$sum": "$items.l_quantity"}}},
        where(q={"$gt": 300}),
        *join("customer", "o_custkey"),
        keep("c.c_name", "o_custkey", "o_orderkey", "o_orderdate", "o_totalprice", "q"),
        *top(100, "-o_totalprice", "o_orderdate"),
    ],
    LARGE_ORDERS.format("sum(l_quantity) q from lineitem group by 1, 2, 3, 4"),
    DuckDB=LARGE_ORDERS.format("list_sum([x.l_quantity for x in items]) q from orders"),
    ClickHouse=LARGE_ORDERS.format("arraySum(x -> assumeNotNull(x), items.l_quantity) q from orders"),
)

ask(
    "orders",
    [
        ITEMS,
        where(items__l_shipmode={"$in": ["AIR", "AIR REG"]}, items__l_shipinstruct="DELIVER IN PERSON"),
        *join("part", "items.l_partkey"),
        {
            "$match": {
                "$or": [
                    {
                        "p.p_brand": brand,
                        "p.p_container": {"$in": boxes},
                        "items.l_quantity": {"$gte": least, "$lte": least + 10},
                        "p.p_size": {"$gte": 1, "$lte": size},
                    }
                    for brand, boxes, least, size in OFFERS
                ]
            }
        },
        group(None, r=REVENUE),
    ],
    f"""select sum({SQL_NET}) r from lineitem join part on l_partkey = p_partkey
    where l_shipmode in ('AIR', 'AIR REG') and l_shipinstruct = 'DELIVER IN PERSON' and ("""
    + " or ".join(
        f"(p_brand = '{brand}' and p_container in {tuple(boxes)} and l_quantity between {least} and {least + 10} "
        f"and p_size between 1 and {size})"
        for brand, boxes, least, size in OFFERS
    )
    + ")",
)

ask(
    "orders",
    [
        ITEMS,
        where(items__l_shipdate=YEAR_94),
        *join("part", "items.l_partkey", p_name={"$regex": "^forest"}),
        group({"p": "$items.l_partkey", "s": "$items.l_suppkey"}, q={"$sum": "$items.l_quantity"}),
        {"$lookup": {"from": "partsupp", "localField": "_id.p", "foreignField": "ps_partkey", "as": "ps"}},
        {"$unwind": "$ps"},
        holds("$eq", "$ps.ps_suppkey", "$_id.s"),
        holds("$gt", "$ps.ps_availqty", {"$multiply": [0.5, "$q"]}),
        group("$_id.s"),
        *join("supplier", "_id"),
        *join("nation", "s.s_nationkey", n_name="CANADA"),
        keep("s.s_name", "s.s_address"),
        sort("s_name"),
    ],
    f"""select s_name, s_address from (select distinct l_suppkey from (select l_partkey, l_suppkey, sum(l_quantity) q
        from lineitem join part on l_partkey = p_partkey
        where p_name like 'forest%' and {during("l_shipdate", YEAR_94)} group by 1, 2) a
    join partsupp on l_partkey = ps_partkey and l_suppkey = ps_suppkey where ps_availqty > 0.5 * q) b
    join supplier on l_suppkey = s_suppkey join nation on s_nationkey = n_nationkey where n_name = 'CANADA'
    order by 1""",
)

SOLE_LATE = """select s_name, sum(k) n from ({}) t join supplier on who = s_suppkey
join nation on s_nationkey = n_nationkey
    where n_name = 'SAUDI ARABIA' group by 1 order by 2 desc, 1 limit 100"""
ask(
    "orders",
    [
        where(o_orderstatus="F"),
        {"$set": {"late": {"$filter": {"input": "$items", "cond": IS_LATE}}}},
        holds("$eq", {"$min": "$late.l_suppkey"}, {"$max": "$late.l_suppkey"}),
        holds("$ne", {"$min": "$items.l_suppkey"}, {"$max": "$items.l_suppkey"}),
        {"$unwind": "$late"},
        *join("supplier", "late.l_suppkey"),
        *join("nation", "s.s_nationkey", n_name="SAUDI ARABIA"),
        group("$s.s_name", n=COUNT),
        *top(100, "-n", "_id"),
    ],
    SOLE_LATE.format("""select who, k
    from (select min(late) who, max(late) other, count(late) k, min(l_suppkey) a, max(l_suppkey) z
    from (select o_orderkey, l_suppkey, case when l_commitdate < l_receiptdate then l_suppkey end late
        from lineitem where o_orderstatus = 'F') i group by o_orderkey) g where who = other and a <> z"""),
)

ask(
    "customer",
    [
        {"$set": {"code": {"$substrBytes": ["$c_phone", 0, 2]}}},
        where(code={"$in": CODES}, c_acctbal={"$gt": 0}),
        over(None, mean={"$avg": "$c_acctbal"}),
        holds("$gt", "$c_acctbal", "$mean"),
        {"$lookup": {"from": "orders", "localField": "c_custkey", "foreignField": "o_custkey", "as": "o"}},
        where(o={"$size": 0}),
        group("$code", n=COUNT, b={"$sum": "$c_acctbal"}),
        sort("_id"),
    ],
    f"""select code, count(*) n, sum(c_acctbal) b
    from (select c_custkey, c_acctbal, substr(c_phone, 1, 2) code, avg(c_acctbal) over () as mean from customer
        where substr(c_phone, 1, 2) in {tuple(CODES)} and c_acctbal > 0) c
    where c_acctbal > mean and c_custkey not in (select o_custkey from orders) group by 1 order by 1""",
)
