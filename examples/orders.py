"""Imports the sample orders, adds one, and reads a report as documents and as a DataFrame."""

import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any

import aggrow

BEST_SELLERS: list[dict[str, Any]] = [
    {"$match": {"status": {"$ne": "cancelled"}}},
    {"$unwind": "$items"},
    {"$group": {"_id": "$items.category", "units": {"$sum": "$items.qty"}, "latest": {"$max": "$placed"}}},
    {"$sort": {"units": -1}},
    {"$limit": 3},
]

with tempfile.TemporaryDirectory() as folder, aggrow.open(folder) as shop:
    shop.import_files(Path(__file__).parents[1] / "samples/orders.parquet")
    shop.orders.insert_one({"placed": datetime(2026, 3, 1), "items": [{"category": "books", "qty": 2}]})

    for category in shop.orders.aggregate(BEST_SELLERS):
        print(category)

    frame = shop.orders.aggregate(BEST_SELLERS).to_pandas()
    print(frame)

    # A frame is a source too.
    print(next(aggrow.aggregate(frame, "[{$group: {_id: null, units: {$sum: '$units'}}}]")))
