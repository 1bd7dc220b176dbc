"""Compares answers by their values alone, since SQL has rows where a pipeline has documents."""

import math
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from bson import ObjectId


def scalars(value: Any) -> Iterator[Any]:
    """SQL cannot tell null from missing, so both are left out."""
    match value:
        case dict() | list():
            for member in value.values() if isinstance(value, dict) else value:
                yield from scalars(member)
        case datetime():
            yield value.replace(tzinfo=None)
        case ObjectId():
            yield value.binary
        case Decimal():
            yield float(value)
        case _ if value is not None:
            yield value


def agree(found: list[Any], expected: list[Any], is_ordered: bool) -> bool:
    def flat(rows: list[Any]) -> list[Any]:
        tuples = [tuple(scalars(row)) for row in rows]
        return [value for row in (tuples if is_ordered else sorted(tuples, key=lambda row: row[0])) for value in row]

    def same(one: Any, other: Any) -> bool:
        return bool(one == other) or (isinstance(one, float) and math.isclose(one, other, rel_tol=1e-9))

    ours, theirs = flat(found), flat(expected)
    return len(ours) == len(theirs) and all(map(same, ours, theirs))
