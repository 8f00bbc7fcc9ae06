#!/usr/bin/env python3
"""Hold the Hermitian logarithm to 1.3 times `eigh` of the same shape, and likewise with gradients.

usage: compare_functions.py TIMINGS.csv

TIMINGS.csv is the output of the scoreboard benchmark. Exits 1 if it has no `hermitian-logm`
cell, or one that lacks its `eigh` cell or is over the budget.
"""

import csv
import sys
from pathlib import Path

BUDGET = 1.3
OP = "hermitian-logm"


def main() -> None:
    rows = csv.reader(Path(sys.argv[1]).read_text().splitlines())
    times = {",".join(row[1:5]): float(row[5]) for row in rows if row[:1] == ["eigencube"]}
    cells = [cell for cell in times if cell.startswith(OP)]
    met = 0
    for cell in cells:
        eigh = times.get(cell.replace(OP, "eigh"))
        if eigh is None:
            print(f"{cell:36} not measured beside eigh")
            continue
        ratio = times[cell] / eigh
        met += ratio <= BUDGET
        verdict = "" if ratio <= BUDGET else "OVER"
        print(f"{cell:36} {times[cell]:9.3f} ms  eigh {eigh:9.3f} ms {ratio:5.2f}x {verdict}")
    print(f"{met} of {len(cells)} cells within the budget")
    sys.exit(0 if cells and met == len(cells) else 1)


if __name__ == "__main__":
    main()
