#!/usr/bin/env python3
"""Write the Riccati equations of SciPy's tests as JSON. Needs SciPy from PyPI, and pytest.

usage: riccati_fixtures.py [LARGEST_ORDER] > tests/data/riccati.json
"""

import json
import sys
from typing import Any

import numpy as np
from scipy.linalg.tests.test_solvers import TestSolveContinuousAre, TestSolveDiscreteAre


def sparse(matrix: Any) -> dict[str, Any]:
    dense = np.atleast_2d(matrix).astype(complex)
    entries = [[i, j, x.real, x.imag] for (i, j), x in np.ndenumerate(dense) if x]
    return {"shape": dense.shape, "entries": entries}


def main() -> None:
    largest_order = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    decimals = TestSolveContinuousAre.min_decimal
    suites = [
        (False, TestSolveContinuousAre.cases, [d and 1.5 * 10.0**-d for d in decimals]),
        (True, TestSolveDiscreteAre.cases, TestSolveDiscreteAre.max_tol),
    ]
    lines = [
        json.dumps(
            {
                "discrete": discrete,
                "index": index,
                "bound": bounds[index],
                "operands": [sparse(operand) for operand in operands],
            },
            separators=(",", ":"),
        )
        for discrete, cases, bounds in suites
        for index, (*operands, _) in enumerate(cases)
        if len(operands[0]) <= largest_order
    ]
    print("[\n" + ",\n".join(lines) + "\n]")


if __name__ == "__main__":
    main()
