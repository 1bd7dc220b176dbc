"""A database whose pipelines run on a worker."""

import subprocess

import aggrow


def test_a_worker_answers_for_shards_that_are_not_here(tmp_path, monkeypatch):
    monkeypatch.setenv("AGGROW_CLUSTER_TOKEN", "a secret")
    (tmp_path / "c.json").write_text("{_id: 3} {_id: 1} {_id: 2}")
    aggrow.open(tmp_path / "there").import_files(tmp_path / "c.json", shards=("_id", 2))
    command = ["aggrow", "worker", "--listen", "127.0.0.1:0", "--db", tmp_path / "there"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
        try:
            here = aggrow.open(tmp_path / "here", workers=[worker.stdout.readline().split()[-1]])
            found = list(here["c"].aggregate([{"$group": {"_id": 0, "all": {"$push": "$_id"}}}]))
        finally:
            worker.kill()
    assert found == [{"_id": 0, "all": [3, 1, 2]}]
