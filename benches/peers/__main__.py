"""Generates data, times aggrow and its peers on it in turns, checks that they agree, and writes a table and a chart."""

import argparse
import contextlib
import re
import statistics
import sys
import time
from pathlib import Path

from . import events, keys, layouts, tpch, wide
from .answers import agree
from .engines import PEERS, Engine
from .interfaces import INTERFACES
from .report import Timings, chart, table
from .workload import Data, Query

WORKLOADS = [tpch, events, wide, keys, layouts]
# An engine that takes this long is timed only once.
PATIENCE_SECONDS = 3


def measure(engines: dict[str, Engine], query: Query, runs: int) -> dict[str, float]:
    """The median seconds of each engine that answers as DuckDB does."""
    expected = engines["DuckDB"].rows(engines["DuckDB"].run(query))
    samples: dict[str, list[float]] = {name: [] for name in engines}
    for turn in range(runs):
        for name in [name for name, seconds in samples.items() if sum(seconds[:1]) < PATIENCE_SECONDS]:
            try:
                start = time.perf_counter()
                result = engines[name].run(query)
                samples[name].append(time.perf_counter() - start)
                if turn == 0 and not agree(engines[name].rows(result), expected, query.is_ordered):
                    raise ValueError("its answer differs")
            except Exception as error:
                print(f"{query.name}: {name}: {' '.join(str(error).split())[:200]}", file=sys.stderr)
                del samples[name]
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benches.peers", description=__doc__)
    parser.add_argument("aggrow", help="a release build")
    parser.add_argument("scratch", type=Path, help="where the data is generated, about 1.5 GB at scale 1")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=["command"])
    parser.add_argument("--only", default="", help="a regular expression for the names of the queries")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="an SVG or PNG file to write")
    arguments = parser.parse_args()

    data = Data(
        arguments.aggrow, arguments.scratch.resolve() / f"{arguments.scale:g}".replace(".", "_"), arguments.scale
    )
    queries = []
    for workload in WORKLOADS:
        if chosen := [query for query in workload.QUERIES if re.search(arguments.only, query.name)]:
            data.ensure(workload.__name__, workload.generate)
            queries += chosen
    with contextlib.ExitStack() as stack:
        engines: dict[str, Engine] = {name: start(data.folder) for name, start in PEERS.items()}
        engines |= {name: INTERFACES[name](data, stack) for name in arguments.through}
        timings = Timings({query.name: measure(engines, query, arguments.runs) for query in queries}, arguments.through)
    print(table(timings))
    if arguments.chart:
        chart(timings, arguments.chart)
    return int(any(name not in seconds for seconds in timings.seconds.values() for name in arguments.through))


sys.exit(main())
