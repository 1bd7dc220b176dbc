"""Records invented page views, and prints one site's dashboard as they arrive."""

import argparse
import random
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, TypeVar

import pymongo
from model import ZONE, Dashboard, Hit
from with_counters import Counters
from with_rollups import Rollups

SITES = ["example.com", "example.org", "example.net"]
START = datetime(2011, 2, 14, tzinfo=ZONE)
BAR = 30

T = TypeVar("T")


def hits(count: int) -> Iterator[Hit]:
    """The same week of traffic every time."""
    dice = random.Random(1)

    def pick(*choices: T) -> T:
        return choices[int(dice.random() ** 2 * len(choices))]

    for number in range(count):
        yield Hit(
            site=pick(*SITES),
            ts=START + timedelta(days=7) * number / count,
            visitor=pick(*range(300)),
            width=pick(1280, 1440, 1366, 1920, 1024, 320, 800),
            browser=pick("Firefox", "Chrome", "Safari", "Explorer"),
            country=pick("US", "DE", "JP", "BR", "IN"),
            path=pick("/", "/pricing", "/docs", "/blog", "/about", "/jobs", "/contact"),
            referrer=pick("(none)", "search.example", "news.example", "forum.example"),
            term=pick("(none)", "live analytics", "page view counter", "unique visitors"),
        )


def draw(dashboard: Dashboard) -> str:
    traffic = [
        (f"{START:%b} {day}, {uniques} unique", views) for day, (views, uniques) in sorted(dashboard.days.items())
    ]
    lines = []
    for title, rows in {"views": traffic, **dashboard.charts}.items():
        most = max((views for _, views in rows), default=1)
        lines += [title, *(f"  {label:<22}{views:>6} {'#' * (BAR * views // most)}" for label, views in rows)]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=["counters", "rollups"])
    parser.add_argument("--uri", default="mongodb://127.0.0.1:27017")
    parser.add_argument("--hits", type=int, default=5000)
    arguments = parser.parse_args()

    client: pymongo.MongoClient[Any] = pymongo.MongoClient(arguments.uri)
    db = client[f"tracker_example_{arguments.way}"]
    client.drop_database(db)
    tracker = Counters(db) if arguments.way == "counters" else Rollups(db)
    for number, hit in enumerate(hits(arguments.hits), 1):
        tracker.record(hit)
        is_live = sys.stdout.isatty() and number % 50 == 0
        if is_live or number == arguments.hits:
            clear = "\x1b[H\x1b[2J" if sys.stdout.isatty() else ""
            print(f"{clear}{SITES[0]}, after {number} hits on all sites")
            print(draw(tracker.dashboard(SITES[0], START.date())))


if __name__ == "__main__":
    main()
