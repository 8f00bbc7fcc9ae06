#!/usr/bin/env python3
"""Store small inputs of each example, with what its twin in PyTorch gives for them.

usage: references.py tests/data/twins.safetensors
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import scipy.linalg
import torch
import twins
from safetensors.torch import save_file
from twins import Tensors


def descend(optimizer: twins.Optimizer, given: Tensors) -> Tensors:
    parameter, state = 0, None
    for gradient in given["gradients"]:
        direction, state = optimizer(gradient, state)
        parameter = parameter - direction
    return {"parameter": parameter}


def jobs() -> dict[str, tuple[Callable[[Tensors], Tensors], Tensors]]:
    def definite(count: int, order: int) -> Any:
        factor = randn(count, order, order)
        return factor @ factor.mT / order + torch.eye(order)

    torch.manual_seed(0)
    randn = torch.randn
    clouds, nodes, edges = randn(64, 12, 3), torch.randint(5, 17, (16, 1, 1)), randn(16, 16, 16)
    inside = torch.arange(16) < nodes
    shapes = {"muon": (24, 16), "shampoo": (24, 16), "soap": (16, 16)}
    return {
        name: (functools.partial(descend, optimizer), {"gradients": randn(6, *shapes[name])})
        for name, optimizer in twins.OPTIMIZERS.items()
    } | {
        "kabsch": (twins.kabsch, {"from": clouds, "to": clouds.roll(1, 2) + randn(64, 12, 3)}),
        "gaussian_process": (
            twins.gaussian_process,
            {"x": randn(32, 48, 3), "y": randn(32, 48), "log_lengths": 0.2 * randn(32, 1, 3)},
        ),
        "kalman": (
            twins.kalman,
            {"f": 0.3 * randn(32, 8, 8), "h": randn(32, 4, 8), "observations": randn(32, 4, 20)},
        ),
        "lqr": (
            twins.lqr,
            {"a": 0.4 * randn(32, 6, 6), "b": randn(32, 6, 3)}
            | {"q": definite(32, 6), "r": definite(32, 3)},
        ),
        "padded_graphs": (
            twins.padded_graphs,
            {"weights": (edges + edges.mT) * inside * inside.mT, "nodes": nodes.float()},
        ),
        "weights": (twins.weights, {"matrices": randn(4, 40, 24)}),
    }


def check_gains(given: Tensors, gains: Any) -> None:
    """The recursion has reached SciPy's solution."""
    for a, b, q, r, gain in zip(*(given[name].double() for name in "abqr"), gains, strict=True):
        x = torch.tensor(scipy.linalg.solve_discrete_are(a, b, (q + q.T) / 2, (r + r.T) / 2))
        expected = torch.linalg.solve(r + b.T @ x @ b, b.T @ x @ a)
        torch.testing.assert_close(gain, expected, rtol=0, atol=1e-12)


def main() -> None:
    stored = {}
    for job, (twin, given) in jobs().items():
        single, double = (
            twin({name: x.to(dtype, copy=True) for name, x in given.items()})
            for dtype in (torch.float32, torch.float64)
        )
        if job == "lqr":
            check_gains(given, double["gain"])
        errors = {f"{name}.error": (single[name] - x).norm()[None] for name, x in double.items()}
        for name, x in (given | double | errors).items():
            stored[f"{job}.{name}"] = x.detach().contiguous()
    save_file(stored, sys.argv[1])


if __name__ == "__main__":
    main()
