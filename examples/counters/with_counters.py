"""The tracker as it is written for MongoDB: each hit increments counters in seven documents."""

from bisect import bisect
from datetime import date
from typing import Any

from model import SCREENS, TOP, ZONE, Dashboard, Hit, ranked
from pymongo.database import Database

HISTOGRAMS = ["width", "browser", "country"]
TOP_LISTS = ["path", "referrer", "term"]


class Counters:
    def __init__(self, db: Database[Any]) -> None:
        self.db = db
        # The day of each visitor's last view. A real tracker keeps it in a cookie.
        self.cookies: dict[tuple[str, int], str] = {}

    def record(self, hit: Hit) -> None:
        day = f"{hit.ts.astimezone(ZONE):%Y.%m.%d}"
        month, year = day[:7], day[:4]
        last = self.cookies.get((hit.site, hit.visitor), "")
        self.cookies[hit.site, hit.visitor] = day

        counters = {f"{frame}.t": 1 for frame in (year, month, day)}
        counters |= {f"{frame}.u": 1 for frame in (year, month, day) if not last.startswith(frame)}
        self.db.traffic.update_one({"_id": hit.site}, {"$inc": counters}, upsert=True)

        screen = SCREENS[bisect(SCREENS, hit.width) - 1]
        for report, label in zip(HISTOGRAMS, [screen, hit.browser, hit.country], strict=True):
            self.db[report].update_one({"_id": f"{hit.site}:{month}"}, {"$inc": {f"n.{label}": 1}}, upsert=True)

        for report in TOP_LISTS:
            label = getattr(hit, report)
            change = {"$inc": {"views": 1}, "$setOnInsert": {"site": hit.site, "label": label}}
            self.db[f"{report}.{month}"].update_one({"_id": f"{hit.site}:{label}"}, change, upsert=True)

    def dashboard(self, site: str, today: date) -> Dashboard:
        month = f"{today:%Y.%m}"
        traffic = self.db.traffic.find_one({"_id": site}) or {}
        frames = traffic.get(f"{today:%Y}", {}).get(f"{today:%m}", {})
        days = {int(day): (counts["t"], counts["u"]) for day, counts in frames.items() if day.isdigit()}

        charts = {}
        for report in HISTOGRAMS:
            histogram = self.db[report].find_one({"_id": f"{site}:{month}"}) or {}
            charts[report] = ranked(histogram.get("n", {}))
        for report in TOP_LISTS:
            rows = self.db[f"{report}.{month}"].find({"site": site}).sort([("views", -1), ("label", 1)]).limit(TOP)
            charts[report] = [(row["label"], row["views"]) for row in rows]
        return Dashboard(days, charts)
