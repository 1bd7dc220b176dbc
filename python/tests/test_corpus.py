"""The engine's recorded cases, with pipelines and results as pymongo's values."""

import json
import math
import os
from pathlib import Path

import aggrow
import pytest
from bson import DatetimeConversion, json_util
from pymongo.errors import OperationFailure

CORPUS = Path(os.environ.get("CORPUS", Path(__file__).parents[2] / "engine/tests/corpus"))
CANONICAL = json_util.CANONICAL_JSON_OPTIONS.with_options(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
# Python has no value that encodes as one of these deprecated types.
INEXPRESSIBLE = ('"$undefined"', '"$symbol"', '"$dbPointer"')
OPERATORS = ("$regex", "$type")


def revive(members):
    is_operator = any(name in members for name in OPERATORS)
    return members if is_operator else json_util.object_hook(members, CANONICAL)


def is_same(wanted, found, unordered, path=""):
    if isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        inner, rest = unordered - {path}, list(found)
        for item in wanted:
            candidates = rest if path in unordered else rest[:1]
            position = next((at for at, other in enumerate(candidates) if is_same(item, other, inner, path)), None)
            if position is None:
                return False
            del rest[position]
        return True
    if not (isinstance(wanted, dict) and isinstance(found, dict) and list(wanted) == list(found)):
        return wanted == found and type(wanted) is type(found) and not isinstance(wanted, dict)
    if list(wanted) == ["$numberDouble"]:
        return wanted == found or math.isclose(*(float(one["$numberDouble"]) for one in (wanted, found)), rel_tol=1e-12)
    return all(is_same(wanted[name], found[name], unordered, f"{path}.{name}".lstrip(".")) for name in wanted)


def passes(line, scratch):
    case, values = json.loads(line), json.loads(line, object_hook=revive)
    db = aggrow.open(scratch if "documents" in case else CORPUS / "fixtures")
    for name, documents in values.get("documents", {}).items():
        db.register(name, documents)
    try:
        results = db[case["collection"]].aggregate(values["pipeline"], **values.get("options", {})).to_list()
    except OperationFailure as failure:
        return failure.code == case.get("error")
    unordered = {*case.get("unordered_arrays", []), *([] if case.get("ordered", True) else [""])}
    return is_same(case.get("expect"), json.loads(json_util.dumps(results, json_options=CANONICAL)), unordered)


@pytest.mark.parametrize("topic", sorted(CORPUS.glob("cases/*/*.jsonl")), ids=lambda path: path.stem)
def test_recorded_answers(topic, tmp_path):
    lines = [line for line in topic.read_text().split("\n") if line and not any(map(line.count, INEXPRESSIBLE))]
    assert [json.loads(line)["name"] for line in lines if not passes(line, tmp_path)] == []
