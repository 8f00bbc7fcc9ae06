#!/usr/bin/env python3
"""Time the twins of benches/jobs.rs in PyTorch, on a GPU if there is one.

usage: jobs.py [JOB ...]
       jobs.py --weights model.safetensors

Prints `torch,job,ms`: the median wall time of one step, the final synchronisation included.
With --weights, the step is the decomposition of a file's matrices in batches by shape.
"""

import argparse
import functools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
import twins
from safetensors.torch import load_file

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The matrices of one layer of GPT-2.
LAYER = [(768, 2304), (768, 768), (768, 3072), (3072, 768)]
REPEATS = 5

Step = Callable[[], Any]


def randn(*shape: int) -> Any:
    return torch.randn(shape, device=DEVICE)


def of_optimizer(optimizer: twins.Optimizer) -> Step:
    parameters, gradients = ([randn(*shape) for shape in LAYER] for _ in range(2))
    states = [optimizer(randn(*shape), None)[1] for shape in LAYER]
    return lambda: [
        parameter - optimizer(gradient, state)[0]
        for parameter, gradient, state in zip(parameters, gradients, states, strict=True)
    ]


def of_twin(twin: Callable[[twins.Tensors], twins.Tensors], given: twins.Tensors) -> Step:
    return lambda: twin(given)


def of_weights(path: str) -> Step:
    by_shape = defaultdict(list)
    for tensor in load_file(path).values():
        if tensor.ndim == 2 and tensor.is_floating_point():
            by_shape[tensor.shape].append(tensor)
    return lambda: [
        twins.weights({"matrices": torch.stack(group).to(DEVICE, torch.float32)})["values"].cpu()
        for group in by_shape.values()
    ]


JOBS: dict[str, Callable[[], Step]] = {
    **{name: functools.partial(of_optimizer, rule) for name, rule in twins.OPTIMIZERS.items()},
    "kabsch": lambda: of_twin(
        twins.kabsch, {"from": randn(16384, 32, 3), "to": randn(16384, 32, 3)}
    ),
    "gaussian_process": lambda: of_twin(
        twins.gaussian_process,
        {"x": randn(1, 2048, 3), "y": randn(1, 2048), "log_lengths": 0.2 * randn(1, 1, 3)},
    ),
    "kalman": lambda: of_twin(
        twins.kalman,
        {"f": 0.3 * randn(256, 8, 8), "h": randn(256, 4, 8), "observations": randn(256, 4, 50)},
    ),
}


def milliseconds(step: Step) -> float:
    start = time.perf_counter()
    step()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--weights")
    arguments = parser.parse_args()
    if arguments.weights:
        print(f"torch,weights,{milliseconds(of_weights(arguments.weights)):.0f}")
        return
    for name in arguments.jobs or JOBS:
        step = JOBS[name]()
        _, *times = (milliseconds(step) for _ in range(1 + REPEATS))
        print(f"torch,{name},{statistics.median(times):.3f}", flush=True)


if __name__ == "__main__":
    main()
