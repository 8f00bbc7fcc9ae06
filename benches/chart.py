#!/usr/bin/env python3
"""Draw the scoreboard: each cell's lead over its fastest peer, beside its target.

usage: chart.py TIMINGS.csv CHART.svg

TIMINGS.csv is what compare.py takes.
"""

import csv
import sys
from pathlib import Path

import matplotlib.pyplot as plt
from compare import read_times


def main() -> None:
    times = read_times(sys.argv[1])
    scoreboard = Path(__file__).with_name("scoreboard.csv").read_text().splitlines()
    cells = list(csv.DictReader(scoreboard))
    plt.rcParams["svg.fonttype"] = "none"
    figure, axis = plt.subplots(figsize=(8, 0.18 * len(cells)), layout="constrained")
    for row, cell in enumerate(cells):
        own = times["{op},{dtype},{batch},{n},".format(**cell)]
        ours = own.pop("eigencube")
        ratio, target = min(own.values()) / ours, float(cell["target"])
        axis.barh(row, ratio - 1, left=1, color="C0" if ratio >= target else "C1")
        axis.plot(target, row, "k|")
    labels = ["{op} {dtype} {batch} x {n}".format(**cell) for cell in cells]
    axis.set_yticks(range(len(cells)), labels, fontsize=8)
    axis.set(xscale="log", ylim=(len(cells), -1))
    axis.set_xlabel("times faster than the fastest peer; ticks are targets, and orange is short")
    axis.grid(axis="x", alpha=0.3)
    figure.savefig(sys.argv[2], metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
