#!/usr/bin/env python3
"""Hold Candle's timings to Burn's: at most 1.15 times as long, plus 30 microseconds.

usage: compare_frameworks.py BURN.csv CANDLE.csv [PREFIX ...]

Both files hold the scoreboard benchmark's lines from one machine. A PREFIX selects cells as in
peers.py. Exits 1 if a selected cell is over that budget, or missing from Candle's file.
"""

import sys
from pathlib import Path


def read(path: str) -> dict[str, float]:
    rows = (line.split(",") for line in Path(path).read_text().splitlines())
    return {",".join(row[1:5]) + ",": float(row[5]) for row in rows if row[0] == "eigencube"}


def main() -> None:
    burn, candle = read(sys.argv[1]), read(sys.argv[2])
    cells = [cell for cell in burn if cell.startswith(tuple(sys.argv[3:] or [""]))]
    if missing := [cell for cell in cells if cell not in candle]:
        sys.exit(f"Candle has no timing for {' '.join(missing)}")
    over = [cell for cell in cells if candle[cell] > 1.15 * burn[cell] + 0.030]
    for cell in cells:
        print(
            f"{cell:26} Burn {burn[cell]:9.3f} ms  Candle {candle[cell]:9.3f} ms"
            f" {candle[cell] / burn[cell]:5.2f}x {'OVER' if cell in over else ''}"
        )
    print(f"{len(cells) - len(over)} of {len(cells)} cells within the budget")
    sys.exit(0 if cells and not over else 1)


if __name__ == "__main__":
    main()
