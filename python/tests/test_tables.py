"""Arrow, pandas and Polars, in both directions."""

import json
import random
import uuid
from datetime import datetime
from decimal import Decimal

import aggrow
import bson
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bson import Binary, Decimal128, Int64, MinKey, ObjectId, Regex, Timestamp
from pymongo.errors import InvalidOperation, OperationFailure

WIDE = 2**53 + 1
ID = ObjectId("65a000000000000000000001")


def column(*values):
    return aggrow.aggregate([{"v": value} for value in values], []).to_arrow()["v"]


@pytest.mark.parametrize(
    ("values", "arrow", "expected"),
    [
        ([1, None], pa.int32(), None),
        ([1, WIDE], pa.int64(), None),
        ([1, Int64(2), 2.5], pa.float64(), None),
        ([True, None, False], pa.bool_(), None),
        (["é", "", None], pa.string(), None),
        ([datetime(1815, 12, 10, 1, 2, 3, 4000)], pa.timestamp("ms"), None),
        ([None], pa.null(), None),
        ([ID, None], pa.binary(12), [ID.binary, None]),
        ([b"\0\xff"], pa.binary(), None),
        ([Binary(bytes(16), 4)], pa.uuid(), [uuid.UUID(int=0)]),
        ([Decimal128("-1.25"), 3, Decimal128("1E+2")], pa.decimal128(38, 2), [Decimal("-1.25"), 3, 100]),
        ([Decimal128("1.50"), Decimal128("NaN"), 2], pa.string(), ["1.50", "NaN", "2"]),
        ([Decimal128("1E+30"), Decimal128("1E-30")], pa.string(), ["1E+30", "1E-30"]),
        ([[1, None], [], None, [2.5]], pa.list_(pa.float64()), None),
        ([{"a": 1}, None, {"b": "x"}], pa.struct({"a": pa.int32(), "b": pa.string()}), [
            {"a": 1, "b": None}, None, {"a": None, "b": "x"},
        ]),
        ([WIDE, 0.5, None], pa.struct({"long": pa.int64(), "double": pa.float64()}), [
            {"long": WIDE, "double": None}, {"long": None, "double": 0.5}, None,
        ]),
    ],
)  # fmt: skip
def test_natural_types(values, arrow, expected):
    found = column(*values)
    found.validate(full=True)
    assert (found.type, found.to_pylist()) == (arrow, expected or values)


def test_a_sum_has_the_type_that_it_reached():
    def total(*numbers):
        return aggrow.aggregate([{"n": n} for n in numbers], "[{$group: {_id: 0, n: {$sum: '$n'}}}]").to_arrow()["n"]

    assert [total(1, 2).type, total(2**31 - 1, 1).type, total(1, 0.5).type] == [pa.int32(), pa.int64(), pa.float64()]


def test_the_last_result_can_change_a_type():
    documents = [{"v": n} for n in range(20_000)] + [{"v": "last", "late": True}]
    table = aggrow.aggregate(documents, []).to_arrow()
    assert table.take([0, 20_000]).to_pylist() == [
        {"v": {"int": 0, "string": None}, "late": None},
        {"v": {"int": None, "string": "last"}, "late": True},
    ]


def random_value(chance, depth):
    scalars = [True, 7, Int64(WIDE), -0.5, "x", datetime(2020, 1, 2), ID, b"b", Decimal128("1.5")]
    scalars += [Binary(bytes(16), 4), Binary(b"u", 128), Regex("a", "i"), Timestamp(1, 2), MinKey()]
    match chance.randrange(4 if depth else 2):
        case 2:
            return [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]
        case 3:
            return {"k": random_value(chance, depth - 1)} if chance.random() < 0.8 else {}
    return chance.choice(scalars)


@pytest.mark.parametrize("seed", range(5))
def test_mixed_fields_lose_nothing(seed):
    chance = random.Random(seed)
    documents = [{"v": random_value(chance, 2)} for _ in range(3000)]
    table = aggrow.aggregate(documents, []).to_arrow()
    table.validate(full=True)
    assert list(map(bson.encode, aggrow.aggregate(table, []))) == list(map(bson.encode, documents))
    assert len(aggrow.aggregate(table, []).to_pandas()) == len(aggrow.aggregate(table, []).to_polars()) == 3000


def test_keys_that_are_data_make_a_map():
    found = column(*({f"user{n}": n} for n in range(1500)))
    assert (found.type, found[1499].as_py()) == (pa.map_(pa.string(), pa.int32()), [("user1499", 1499)])
    with pytest.raises(OperationFailure, match="20000 columns"):
        aggrow.aggregate([{f"user{n}": n} for n in range(20_001)], []).to_arrow()


def test_the_depths_of_a_document_are_json():
    value = 1
    for _ in range(100):
        value = {"d": value}
    found = column(value)[0].as_py()
    while isinstance(found, dict):
        found, value = found["d"], value["d"]
    assert bson.json_util.loads(found) == value and json.loads(found)


def test_no_results_and_no_fields():
    assert aggrow.aggregate([], []).to_pandas().empty
    assert aggrow.aggregate([], []).to_polars().is_empty()
    assert aggrow.aggregate([{}, {}], []).to_arrow().shape == (2, 0)


def test_columns_and_documents_give_the_same_table(repository):
    pipeline = [{"$unwind": "$items"}, {"$set": {"big": {"$cond": [{"$gt": ["$items.qty", 2]}, "$items", "small"]}}}]
    sample = repository / "samples/orders.parquet"
    direct = aggrow.aggregate(sample, pipeline).to_arrow()
    spilled = aggrow.aggregate(sample, pipeline, memory_limit="64KiB").to_arrow()
    rebuilt = aggrow.aggregate(list(aggrow.aggregate(sample, pipeline)), []).to_arrow()
    assert direct.num_rows > 0 and direct.to_pylist() == rebuilt.to_pylist() == spilled.to_pylist()


def test_pandas_keeps_every_long_and_can_be_changed():
    documents = [{"n": WIDE, "x": 0.5, "at": datetime(2020, 1, 2), "in": {"n": WIDE}}, {"x": 1, "in": {}}]
    frame = aggrow.aggregate(documents, []).to_pandas()
    assert [str(dtype) for dtype in frame.dtypes[:3]] == ["Int64", "float64", "datetime64[ms]"]
    assert frame["n"][0] == frame["in"][0]["n"] == WIDE
    frame.loc[0, "x"] = 2.0
    assert list(frame["x"]) == [2, 1]


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, pl.DataFrame, lambda data: pa.table(data).to_reader(1)])
def test_any_arrow_stream_is_a_source(make):
    source = make({"city": ["Oslo", "Rome", "Oslo"], "n": [1, 2, 4]})
    results = aggrow.aggregate(source, "[{$group: {_id: '$city', n: {$sum: '$n'}}}, {$sort: {n: 1}}]")
    assert results.to_list() == [{"_id": "Rome", "n": 2}, {"_id": "Oslo", "n": 5}]


def test_arrow_is_not_copied():
    source = pa.table({"n": pa.array(range(1000), pa.int64())})
    result = aggrow.aggregate(source, []).to_arrow()
    assert result["n"].chunk(0).buffers()[1].address == source["n"].chunk(0).buffers()[1].address


def test_slices_and_nulls():
    source = pa.table({"s": [{"a": 1}, {"a": None}, {"a": 3}], "t": [["x"], None, ["y", "z"]]}).slice(1)
    assert aggrow.aggregate(source, []).to_list() == [{"s": {}}, {"s": {"a": 3}, "t": ["y", "z"]}]
    assert next(aggrow.aggregate(source, [], nulls="null")) == {"s": {"a": None}, "t": None}


def test_a_named_index_is_a_field_and_nan_is_missing():
    frame = pd.DataFrame({"x": [0.5, float("nan")]}, index=[7, 9])
    assert aggrow.aggregate(frame, []).to_list() == [{"x": 0.5}, {}]
    assert aggrow.aggregate(frame.rename_axis("id"), []).to_list() == [{"x": 0.5, "id": 7}, {"id": 9}]
    with pytest.raises(pa.ArrowInvalid, match="column odd"):
        aggrow.aggregate(pd.DataFrame({"odd": [1, "a"]}), [])


def test_polars_columns_of_nothing():
    frame = pl.DataFrame({"a": [1], "n": [None], "l": [[None]], "s": [{"n": None}]})
    assert aggrow.aggregate(frame, []).to_list() == [{"a": 1, "l": [None], "s": {}}]


def test_a_column_is_a_source_only_if_it_holds_documents():
    assert aggrow.aggregate(pa.chunked_array([[{"a": 1}]]), []).to_list() == [{"a": 1}]
    with pytest.raises(ValueError, match="has nulls"):
        aggrow.aggregate(pa.chunked_array([[{"a": 1}, None]]), [])
    with pytest.raises(TypeError, match="stream of tables"):
        aggrow.aggregate(pl.Series([1]), [])


def test_a_stream_that_fails_says_why():
    def batches():
        yield pa.record_batch({"n": [1]})
        raise ValueError("the feed broke")

    with pytest.raises(OperationFailure, match="the feed broke"):
        aggrow.aggregate(pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), batches()), [])


def test_a_cursor_is_an_arrow_stream():
    results = aggrow.aggregate([{"n": 1}, {"n": 2}], [])
    assert duckdb.sql("select sum(n) from results").fetchall() == [(3,)]
    assert aggrow.aggregate(results, [{"$count": "n"}]).to_list() == [{"n": 2}]


def test_a_cursor_that_was_begun_makes_no_partial_table():
    results = aggrow.aggregate([{"n": 1}, {"n": 2}], [])
    next(results)
    with pytest.raises(InvalidOperation):
        results.to_arrow()
