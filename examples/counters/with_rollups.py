"""The tracker as aggrow allows it: each hit is one insert, and each report a rollup."""

from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from typing import Any

from model import SCREENS, TOP, ZONE, Dashboard, Hit, ranked
from pymongo.database import Database

DAY = {"$dateTrunc": {"date": "$ts", "unit": "day", "timezone": ZONE.key}}
MONTH = {"$dateTrunc": {"date": "$ts", "unit": "month", "timezone": ZONE.key}}
VIEWS = {"count": {"$sum": 1}}
TRAFFIC = VIEWS | {"visitors": {"$addToSet": "$visitor"}}


def count_by(field: str) -> dict[str, Any]:
    return {"$group": {"_id": f"${field}", **VIEWS}}


CHARTS: dict[str, list[dict[str, Any]]] = {
    "width": [{"$bucket": {"groupBy": "$width", "boundaries": [*SCREENS, 100_000]}}],
    **{field: [count_by(field)] for field in ["browser", "country"]},
    **{
        field: [count_by(field), {"$sort": {"count": -1, "_id": 1}}, {"$limit": TOP}]
        for field in ["path", "referrer", "term"]
    },
}


class Rollups:
    def __init__(self, db: Database[Any]) -> None:
        if "hits" not in db.list_collection_names():
            db.create_collection("hits", partitionBy="ts:month")
            groups = {
                field: {"_id": {"site": "$site", "month": MONTH, field: f"${field}"}, **VIEWS} for field in CHARTS
            }
            groups["traffic"] = {"_id": {"site": "$site", "day": DAY}, **TRAFFIC}
            for name, group in groups.items():
                db.command("createRollup", "hits", name=name, pipeline=[{"$group": group}])
        self.hits = db.hits

    def record(self, hit: Hit) -> None:
        self.hits.insert_one(asdict(hit))

    def dashboard(self, site: str, today: date) -> Dashboard:
        start = datetime(today.year, today.month, 1, tzinfo=ZONE)
        end = (start + timedelta(days=31)).replace(day=1)

        # These are plain pipelines over the hits. aggrow finds the rollup that answers each.
        def read(stages: list[dict[str, Any]]) -> list[Any]:
            return list(self.hits.aggregate([{"$match": {"site": site, "ts": {"$gte": start, "$lt": end}}}, *stages]))

        traffic = read([{"$group": {"_id": DAY, **TRAFFIC}}, {"$set": {"visitors": {"$size": "$visitors"}}}])
        days = {row["_id"].replace(tzinfo=UTC).astimezone(ZONE).day: (row["count"], row["visitors"]) for row in traffic}
        charts = {name: ranked({str(row["_id"]): row["count"] for row in read(CHARTS[name])}) for name in CHARTS}
        return Dashboard(days, charts)
