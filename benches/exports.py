"""Time import, and a selective query straight over JSON, beside DuckDB."""

import argparse
import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import duckdb

PIPELINE = "[{$match: {site: 'site-17'}}, {$group: {_id: '$browser.name', n: {$sum: 1}}}, {$match: {_id: {$ne: null}}}]"
SQL = "select browser.name, count(*) from read_json(?) where site = 'site-17' and browser.name is not null group by 1"


COLUMNS = {
    "_id": "bigint",
    "site": "text",
    "ts": 'struct("$date" timestamp)',
    "visitor": "bigint",
    "path": "text",
    "referrer": "text",
    "screen": "struct(w bigint, h bigint)",
    "browser": "struct(name text, major bigint)",
    "geo": "struct(country text, city text)",
    "load_ms": "double",
    "fresh": "boolean",
}


def run(*command: object) -> tuple[str, int]:
    """What the command prints, and its peak memory in MiB."""
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return printed, usage.ru_maxrss // 1024


def in_turns(jobs: dict[str, Callable[[], object]], runs: int) -> dict[str, float]:
    """The median seconds of each job."""
    samples: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(runs):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            samples[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def compare(aggrow: Path, folder: Path, rows: int, variant: str, runs: int) -> None:
    text, dump = (folder / f"{variant}-{rows}.{extension}" for extension in ("json", "bson"))
    for path in (text, dump):
        if not path.exists():
            run(aggrow, "generate", "hits", "--rows", rows, "--output", path, *["--untidy"] * (variant == "untidy"))
    db = duckdb.connect()
    db.execute("set enable_external_file_cache = false; set enable_progress_bar = false")
    # Told the columns, DuckDB samples nothing and drops the rare keys, which is its quickest way.
    source = f"read_json('{text}', columns = {COLUMNS}, format = 'newline_delimited')"
    peaks: list[int] = []
    answers: list[object] = []

    def store(path: Path) -> None:
        peaks.append(run(aggrow, "import", path, "--db", folder / "db", "--collection", "hits", "--drop")[1])

    def query() -> None:
        lines = run(aggrow, "query", text, PIPELINE)[0].splitlines()
        answers.append(sorted(tuple(json.loads(line).values()) for line in lines))

    seconds = in_turns(
        {
            "DuckDB, JSON to Parquet": lambda: db.execute(f"copy (from {source}) to '{folder}/hits.parquet'"),
            "import JSON": lambda: store(text),
            "import BSON": lambda: store(dump),
            "DuckDB, query": lambda: answers.append(sorted(db.sql(SQL.replace("read_json(?)", source)).fetchall())),
            "query JSON": query,
        },
        runs,
    )
    if any(answer != answers[0] for answer in answers):
        raise SystemExit(f"the answers differ: {answers}")
    print(f"{rows} {variant} hits, {text.stat().st_size >> 20} MiB of JSON; import's peak memory is {max(peaks)} MiB")
    for name, took in seconds.items():
        peer = seconds["DuckDB, query" if "query" in name else "DuckDB, JSON to Parquet"]
        print(f"  {name:26}{took:7.2f} s{peer / took:7.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aggrow", type=Path, help="a release build")
    parser.add_argument("folder", type=Path, help="where to generate the data")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for variant in ("tidy", "untidy"):
        compare(arguments.aggrow, arguments.folder, arguments.rows, variant, arguments.runs)


if __name__ == "__main__":
    main()
