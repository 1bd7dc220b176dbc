"""Runs MongoDB aggregation pipelines over Parquet, with the habits of pymongo.

>>> import aggrow
>>> list(aggrow.aggregate([{"n": 1}, {"n": 2}], [{"$group": {"_id": None, "sum": {"$sum": "$n"}}}]))
[{'_id': None, 'sum': 3}]
"""

from ._collection import Collection
from ._cursor import Cursor, FindCursor
from ._database import Database, aggregate, open
from ._native import VERSION

__all__ = ["Collection", "Cursor", "Database", "FindCursor", "aggregate", "open"]
__version__ = VERSION
