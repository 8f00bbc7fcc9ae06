"""The examples' jobs, as a user of PyTorch writes them.

Each takes its inputs by name, in one dtype and on one device, and returns its results by name.
"""

from collections.abc import Callable
from typing import Any

import torch

Tensors = dict[str, Any]
# From a gradient and the state so far to a direction and the new state.
Optimizer = Callable[[Any, Any], tuple[Any, Any]]

DECAY = 0.95


def eye(order: int, like: Any) -> Any:
    return torch.eye(order, dtype=like.dtype, device=like.device)


def muon(g: Any, state: Any) -> tuple[Any, Any]:
    momentum = g if state is None else DECAY * state + g
    u, _, vh = torch.linalg.svd(g + DECAY * momentum, full_matrices=False)
    return u @ vh, momentum


def shampoo(g: Any, state: Any) -> tuple[Any, Any]:
    def root(statistic: Any) -> Any:
        w, v = torch.linalg.eigh(statistic)
        return (v * w.clamp(min=(1e-4 * w[-1]).clamp(min=1e-12)) ** -0.25) @ v.T

    left, right = g @ g.T, g.T @ g
    if state is not None:
        left, right = left + state[0], right + state[1]
    return root(left) @ g @ root(right), (left, right)


def soap(g: Any, state: Any) -> tuple[Any, Any]:
    if state is None:
        return 0 * g, (g @ g.T, g.T @ g, 0 * g, 0 * g)
    left, right, first, second = state
    u, v = torch.linalg.eigh(left).eigenvectors, torch.linalg.eigh(right).eigenvectors
    first, second = DECAY * first + g, DECAY * second + (u.T @ g @ v) ** 2
    direction = u @ (u.T @ first @ v / (second.sqrt() + 1e-8)) @ v.T
    return direction, (DECAY * left + g @ g.T, DECAY * right + g.T @ g, first, second)


OPTIMIZERS: dict[str, Optimizer] = {"muon": muon, "shampoo": shampoo, "soap": soap}


def kabsch(given: Tensors) -> Tensors:
    leaf = given["from"].requires_grad_()
    x, y = (cloud - cloud.mean(1, keepdim=True) for cloud in (leaf, given["to"]))
    u, _, vh = torch.linalg.svd(x.mT @ y)
    sign = torch.linalg.det((u @ vh).detach()).sign()[:, None, None]
    rotation = torch.cat([u[..., :2], u[..., 2:] * sign], -1) @ vh
    distances = (x @ rotation - y).square().sum(2).mean(1)
    return {"distances": distances, "gradient": torch.autograd.grad(distances.sum(), leaf)[0]}


def gaussian_process(given: Tensors) -> Tensors:
    leaf, y = given["log_lengths"].requires_grad_(), given["y"][..., None]
    x = given["x"] / leaf.exp()
    kernel = (-0.5 * (x[:, :, None] - x[:, None]).square().sum(3)).exp() + 0.01 * eye(y.shape[1], y)
    factor = torch.linalg.cholesky_ex(kernel).L
    log_det = 2 * factor.diagonal(dim1=1, dim2=2).log().sum(1)
    losses = (torch.cholesky_solve(y, factor) * y).sum((1, 2)) + log_det
    return {"losses": losses, "gradient": torch.autograd.grad(losses.sum(), leaf)[0]}


def kalman(given: Tensors) -> Tensors:
    f, h = given["f"].requires_grad_(), given["h"]
    of_state, of_sensor = 0.1 * eye(h.shape[2], h), 0.1 * eye(h.shape[1], h)
    mean, covariance = torch.zeros_like(f[..., :1]), of_state
    losses = torch.zeros_like(f[:, 0, 0])
    for y in given["observations"].split(1, dim=2):
        cross = h @ covariance
        factor = torch.linalg.cholesky_ex(cross @ h.mT + of_sensor).L
        surprise = y - h @ mean
        weighted = torch.cholesky_solve(surprise, factor)
        log_det = 2 * factor.diagonal(dim1=1, dim2=2).log().sum(1)
        losses = losses + (surprise * weighted).sum((1, 2)) + log_det
        mean = f @ (mean + cross.mT @ weighted)
        updated = covariance - cross.mT @ torch.cholesky_solve(cross, factor)
        moved = f @ updated @ f.mT
        covariance = (moved + moved.mT) / 2 + of_state
    return {"losses": losses, "gradient": torch.autograd.grad(losses.sum(), f)[0]}


def lqr(given: Tensors) -> Tensors:
    """PyTorch has no Riccati solver, so this differentiates the recursion until it has settled."""
    leaves = [given[name].requires_grad_() for name in "abqr"]
    a, b, q, r = *leaves[:2], *((m + m.mT) / 2 for m in leaves[2:])
    x = q
    for _ in range(300):
        gain = torch.linalg.solve(r + b.mT @ x @ b, b.mT @ x @ a)
        closed = a - b @ gain
        x = closed.mT @ x @ closed + gain.mT @ r @ gain + q
    gain = torch.linalg.solve(leaves[3] + b.mT @ x @ b, b.mT @ x @ a)
    gradients = torch.autograd.grad(gain.square().sum(), leaves)
    return {"gain": gain} | {f"of_{name}": g for name, g in zip("abqr", gradients, strict=True)}


def padded_graphs(given: Tensors) -> Tensors:
    """Each graph is decomposed alone, without its padding."""
    leaf = given["weights"].requires_grad_()
    sizes = given["nodes"].flatten().int().tolist()
    graphs = [weights[:n, :n].square() for weights, n in zip(leaf, sizes, strict=True)]
    values = torch.stack([torch.linalg.eigvalsh(w.sum(1).diag() - w)[:4] for w in graphs])
    return {"values": values, "gradient": torch.autograd.grad(values.square().sum(), leaf)[0]}


def weights(given: Tensors, rank: int = 4) -> Tensors:
    u, values, vh = torch.linalg.svd(given["matrices"], full_matrices=False)
    roots = values[:, :rank].sqrt()
    b, a = u[..., :rank] * roots[:, None], roots[..., None] * vh[:, :rank]
    return {"values": values, "product": b @ a}
