"""Time the command on collections that grow tenfold, and on the largest with one thread and with two."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .exports import in_turns, run
from .shards import PIPELINES, generate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aggrow")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--digits", type=int, default=8, help="the largest collection has a 1 and so many zeros")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    sizes = [10**digits for digits in range(3, arguments.digits + 1)]
    databases = [generate(arguments.aggrow, arguments.scratch, hits) for hits in sizes]

    heads = ["Pipeline", *(f"{hits:,}" for hits in sizes), "One thread", "Last growth", "Two threads"]
    print(f"| {' | '.join(heads)} |\n|---" + "|--:" * (len(heads) - 1) + "|")
    for name, (collection, stages) in PIPELINES.items():
        query = partial(run, arguments.aggrow, "query", collection, f"[{stages}]", "--db")
        jobs: dict[str, Callable[[], object]] = {
            database.name: partial(query, database, "--threads", 2) for database in databases
        }
        jobs["alone"] = partial(query, databases[-1], "--threads", 1)
        *_, smaller, largest, alone = seconds = list(in_turns(jobs, arguments.runs).values())
        cells = [f"{1000 * each:,.1f}" for each in seconds]
        print(f"| {name} | {' | '.join(cells)} | {largest / smaller:.1f} | {alone / largest:.2f} |", flush=True)


if __name__ == "__main__":
    main()
