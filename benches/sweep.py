#!/usr/bin/env python3
"""Judge and plot the sweep of eigh.

usage: sweep.py TIMINGS.csv [PLOT.svg]

TIMINGS.csv holds the rows of sweep.rs, and any rows of peers.py for the same cells.
Prints the steepest step of each batch size, and exits 1 if a tenth more order costs
over twice the time per matrix, or four times up to order 64.
"""

import collections
import csv
import itertools
import sys
from pathlib import Path

# Milliseconds per matrix, by order.
Curve = dict[int, float]
BATCHES = ("batch of 1", "batch of 64", "saturating batch")


def read(path: str) -> tuple[dict[str, Curve], dict[str, Curve]]:
    """Our curves, and those of the fastest peer in each cell."""
    ours: dict[str, Curve] = collections.defaultdict(dict)
    peers: dict[str, Curve] = collections.defaultdict(dict)
    for name, _, _, batch, n, ms in csv.reader(Path(path).read_text().splitlines()):
        if ms.startswith("error"):
            continue
        curves = ours if name == "eigencube" else peers
        own = {"1": BATCHES[0], "64": BATCHES[1]}.get(batch, BATCHES[2])
        saturates = batch == "64" and int(n) >= 1024
        for curve in [curves[own]] + [curves[BATCHES[2]]] * saturates:
            curve[int(n)] = min(float(ms) / int(batch), curve.get(int(n), float("inf")))
    return ours, peers


def plot(ours: dict[str, Curve], peers: dict[str, Curve], path: str) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
    for axis, batch in zip(axes, BATCHES, strict=True):
        for label, curve, style in (("eigencube", ours, "-"), ("fastest peer", peers, "o--")):
            axis.loglog(*zip(*sorted(curve[batch].items()), strict=True), style, label=label, ms=3)
        axis.set(title=batch, xlabel="order")
        axis.minorticks_off()
        axis.grid(alpha=0.3)
    axes[0].set_ylabel("ms per matrix")
    axes[0].legend()
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    ours, peers = read(sys.argv[1])
    is_smooth = True
    for batch in BATCHES:
        curve = ours[batch]
        steps = [(curve[b] / curve[a], a, b) for a, b in itertools.pairwise(sorted(curve))]
        for limit, is_small in ((4, True), (2, False)):
            ratio, a, b = max(step for step in steps if (step[2] <= 64) == is_small)
            print(f"{batch}: order {a} to {b} costs {ratio:.2f}x, of at most {limit}x")
            is_smooth &= ratio <= limit
        if peers[batch]:
            lead, n = min((ms / curve[n], n) for n, ms in peers[batch].items())
            print(f"{batch}: the least lead over the peers is {lead:.2f}x, at order {n}")
    for path in sys.argv[2:]:
        plot(ours, peers, path)
    sys.exit(0 if is_smooth else 1)


if __name__ == "__main__":
    main()
