#!/usr/bin/env python3
"""Write the fixtures of `ldl` and `lasyf`, by calling reference LAPACK.

usage: lapack_fixtures.py LIBLAPACK > tests/data/lapack.json

LIBLAPACK is the shared library, such as that of Debian's `liblapack3`. A matrix is kept only if
small changes to it leave its pivots alone, so that rounding cannot decide them.
"""

import ctypes
import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

DTYPES = {
    "f32": ("s", np.float32),
    "f64": ("d", np.float64),
    "c64": ("c", np.complex64),
    "c128": ("z", np.complex128),
}
Fixture = dict[str, Any]


def call(lapack: ctypes.CDLL, routine: str, dtype: str, uplo: str, nb: int, a: Any) -> Fixture:
    prefix, scalar = DTYPES[dtype]
    n = len(a)
    factors = np.array(a, dtype=scalar, order="F")
    work = np.zeros(64 * n, dtype=scalar)
    ipiv = np.zeros(n, dtype=np.int32)
    order, width, size, kb, info = (np.array([x], dtype=np.int32) for x in (n, nb, 64 * n, n, 0))
    arguments: list[Any] = [order, factors, order, ipiv, work, size, info]
    if routine == "lasyf":
        arguments = [order, width, kb, factors, order, ipiv, work, order, info]
    pointers = [ctypes.c_void_p(argument.ctypes.data) for argument in arguments]
    getattr(lapack, f"{prefix}{routine}_")(uplo.encode(), *pointers, ctypes.c_size_t(1))
    return {"factors": factors, "ipiv": ipiv.tolist(), "kb": int(kb[0]), "info": int(info[0])}


def triangle(a: Any, uplo: str) -> list[list[float]]:
    """Row by row, each entry as a list of its parts."""
    entries = a[np.tril_indices(len(a)) if uplo == "L" else np.triu_indices(len(a))]
    return [[x.real, x.imag] if np.iscomplexobj(a) else [x] for x in entries.tolist()]


def fixtures(lapack: ctypes.CDLL) -> Iterator[Fixture]:
    rng = np.random.default_rng(0)

    def find(
        routine: str,
        dtype: str,
        uplo: str,
        n: int,
        nb: int,
        wanted: Callable[[Fixture], bool],
        zero_index: int | None = None,
    ) -> Fixture:
        while True:
            real, imaginary = np.round(rng.standard_normal((2, n, n)) * 1024) / 1024
            a = real + 1j * imaginary if dtype.startswith("c") else real
            if zero_index is not None:
                a[zero_index, :] = a[:, zero_index] = 0
            result = call(lapack, routine, dtype, uplo, nb, a)
            nearby = (a * (1 + 1e-4 * rng.standard_normal((n, n))) for _ in range(20))
            if wanted(result) and all(
                call(lapack, routine, dtype, uplo, nb, b)["ipiv"] == result["ipiv"] for b in nearby
            ):
                given = {"routine": routine, "dtype": dtype, "uplo": uplo, "n": n, "nb": nb}
                matrices = {"a": triangle(a, uplo), "factors": triangle(result["factors"], uplo)}
                return given | result | matrices

    def has_both_kinds(result: Fixture) -> bool:
        return bool(min(result["ipiv"]) < 0 < max(result["ipiv"]))

    def pairs_at_panel_edges(result: Fixture) -> bool:
        """A 2×2 pivot ends at columns 32 and 64, and so overhangs a panel of 31 or 63."""
        ends, k = [], 0
        while k < len(result["ipiv"]):
            k += 2 if result["ipiv"][k] < 0 else 1
            ends.append(k)
        return 31 not in ends and 63 not in ends

    for dtype in DTYPES:
        for uplo in "LU":
            for routine in ["sytrf", "hetrf"] if dtype.startswith("c") else ["sytrf"]:
                yield find(routine, dtype, uplo, 9, 9, has_both_kinds)
                yield find(routine, dtype, uplo, 5, 5, lambda result: result["info"] > 0, 2)
            yield find("lasyf", dtype, uplo, 9, 5, lambda result: result["kb"] == 4)
            yield find("lasyf", dtype, uplo, 9, 5, lambda result: result["kb"] == 5)
            yield find("lasyf", dtype, uplo, 5, 5, has_both_kinds)
            yield find("lasyf", dtype, uplo, 5, 4, lambda result: result["info"] > 0, 2)
    yield find("sytrf", "f64", "L", 70, 70, pairs_at_panel_edges)
    yield find("lasyf", "f64", "U", 45, 36, lambda result: result["kb"] == 36)


def main() -> None:
    rows = (json.dumps(row, separators=(",", ":")) for row in fixtures(ctypes.CDLL(sys.argv[1])))
    print("[\n" + ",\n".join(rows) + "\n]")


if __name__ == "__main__":
    main()
