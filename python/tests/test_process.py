"""Threads, signals, forks, and the command."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aggrow
import pytest
from pymongo.errors import ExecutionTimeout

# A trillion documents, in modest batches.
SPREAD = [{"$set": {"n": {"$range": [0, 100]}}}, {"$unwind": "$n"}]
ENDLESS = [*SPREAD * 6, {"$group": {"_id": None, "sum": {"$sum": "$n"}}}]


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)


@pytest.mark.parametrize("read", ["to_list", "to_arrow"])
def test_ctrl_c_stops_a_query(read):
    # A shell starts background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    cursor = aggrow.aggregate([{}], ENDLESS)
    # The timer's thread can only send the signal if the query has let go of the GIL.
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        getattr(cursor, read)()
    assert aggrow.aggregate([{"a": 1}], []).to_list() == [{"a": 1}]


def test_max_time():
    with pytest.raises(ExecutionTimeout) as failure:
        aggrow.aggregate([{}], ENDLESS, maxTimeMS=50).to_list()
    assert failure.value.code == 50


def test_results_stream_and_can_be_abandoned():
    with aggrow.aggregate([{}], SPREAD * 6) as cursor:
        assert cursor.to_list(2) == [{"n": 0}, {"n": 1}]
    assert cursor.to_list() == []


def test_threads_share_a_database(db):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: db.numbers.insert_one({"_id": n}), range(40)))
    assert db.numbers.distinct("_id") == list(range(40))


def test_a_forked_process_can_query(db):
    db.numbers.insert_many([{"_id": 2}, {"_id": 1}])

    def check():
        assert db.numbers.find().sort("_id").to_list() == [{"_id": 1}, {"_id": 2}]

    check()
    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_inserts_outlive_the_process(tmp_path):
    assert python("-c", "import aggrow, sys; aggrow.open(sys.argv[1]).a.insert_one({'_id': 1})", tmp_path).stderr == ""
    assert list(tmp_path.glob("a/*.parquet"))
    aggrow.open(tmp_path).a.insert_one({"_id": 2})
    assert aggrow.open(tmp_path).a.distinct("_id") == [1, 2]


def test_the_command(repository):
    sample = repository / "samples/orders.parquet"
    counted = python("-m", "aggrow", "query", sample, "[{$limit: 2}, {$count: 'n'}]")
    assert (counted.returncode, counted.stdout) == (0, '{"n":2}\n')
    failed = python("-m", "aggrow", "query", sample, "[{$nope: 1}]")
    assert (failed.returncode, failed.stderr[:12]) == (1, "error[40324]")
    assert python("-m", "aggrow", "nope").returncode == 2


def test_the_guide(repository, monkeypatch):
    monkeypatch.chdir(repository)
    [program] = re.findall(r"```python(.*?)```", Path("docs/python.md").read_text(), re.DOTALL)
    shown = python("-c", program)
    assert (shown.stderr, "books" in shown.stdout) == ("", True)


def test_the_example(repository):
    shown = python(repository / "examples/orders.py")
    assert (shown.stderr, shown.returncode) == ("", 0)
    assert "books" in shown.stdout
