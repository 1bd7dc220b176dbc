"""The table and the chart."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from .engines import PEERS


@dataclass
class Timings:
    # By query, and then by peer or interface. One that failed or answered wrongly has none.
    seconds: dict[str, dict[str, float]]
    interfaces: list[str]

    def speed_ups(self, interface: str) -> dict[str, float]:
        """For each query, the time of the peer that is fastest on it, divided by ours."""
        answered = {query: seconds for query, seconds in self.seconds.items() if interface in seconds}
        return {
            query: min(row[peer] for peer in PEERS if peer in row) / row[interface] for query, row in answered.items()
        }


def table(timings: Timings) -> str:
    names, first = [*PEERS, *timings.interfaces], timings.speed_ups(timings.interfaces[0])
    heads = ["Query", *PEERS, *(f"aggrow, {name}" for name in timings.interfaces), "Ratio"]
    lines = [f"| {' | '.join(heads)} |", "|---" + "|--:" * (len(heads) - 1) + "|"]
    for query, seconds in timings.seconds.items():
        cells = [f"{1000 * seconds[name]:,.0f}" if name in seconds else "failed" for name in names]
        lines.append(f"| {query} | {' | '.join(cells)} | {first.get(query, 0):.2f} |")
    for name in timings.interfaces:
        if ratios := timings.speed_ups(name).values():
            mean = statistics.geometric_mean(ratios)
            lines.append(f"\n{name}: {mean:.2f} times the fastest peer, and {min(ratios):.2f} at worst")
    return "\n".join(lines)


def chart(timings: Timings, path: Path) -> None:
    ratios = timings.speed_ups(timings.interfaces[0])
    figure = Figure(figsize=(8, 1 + 0.19 * len(ratios)), layout="constrained")
    axes, ticks = figure.subplots(), [0.25, 0.5, 1, 2, 4, 8]
    colours = ["#2a7f62" if ratio >= 1 else "#c8553d" for ratio in ratios.values()]
    axes.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color=colours)
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.set(xlabel="aggrow's speed as a multiple of the fastest peer's", ylim=(len(ratios), -1), axisbelow=True)
    axes.minorticks_off()
    axes.tick_params(labelsize=8)
    axes.grid(axis="x", color="#dddddd")
    figure.savefig(path)
