"""Kernel template: LPSA steps, with replicas as lanes.

A block's state is x, then the steps of its last two projections, then ProxSkip's h.
"""

from typing import Any

from discrete.projected import losses_kernel  # noqa: F401
from limitcore.engine.draws import step_normals, uniform
from limitcore.engine.lanes import Lanes, Rows, anywhere, floor, gather, inline, rows, spread, where

# Generated from the problem. Constants let LLVM unroll the loops and drop what is not used.
CLIENTS, SIZE, DIM, CONSTRAINED, NOISES = 1, 1, 1, False, 0
DEBIASED, PROXSKIP, IN_PLACE = False, False, False
FEATURES, OUTPUTS, BATCH = 1, 1, 1  # A batch of 0 takes all of a client's rows.
gradient: Any = None  # One of the three functions below.
slopes: Any = None  # A formula's x ↦ ∇f(x).
loss: Any = None


@inline
def quadratic(bits: Rows, x: Rows, out: Rows, tables: Any) -> None:
    hessian, linear = tables
    for i in range(DIM):
        total = spread(linear[i])
        for j in range(DIM):
            total += hessian[i, j] * x[j]
        out[i] = total


@inline
def formula(bits: Rows, x: Rows, out: Rows, tables: Any) -> None:
    values = slopes(x)
    for i in range(DIM):
        out[i] = values[i]


@inline
def regression(bits: Rows, x: Rows, out: Rows, tables: Any) -> None:
    descend(bits, x, out, tables, 0.0, 1.0)


@inline
def descend(bits: Rows, x: Rows, out: Rows, tables: Any, keep: float, gain: float) -> None:
    """out = keep x + gain ∇f(x, ζ). With one row for each client, `out` may be x."""
    table, targets, offsets, ridge, scratch = tables
    a, scores = rows(scratch, 0), rows(scratch, 1)
    for client in range(CLIENTS):
        own, first, held = client * SIZE, offsets[client], offsets[client + 1] - offsets[client]
        count = BATCH or held
        for b in range(count):
            row = first + floor(uniform(bits) * held) if BATCH else spread(first + b)
            for j in range(FEATURES):
                a[j] = gather(table, row * FEATURES + j) if BATCH else spread(table[first + b, j])
            for c in range(OUTPUTS):
                score = spread(0.0)
                for j in range(FEATURES):
                    score += a[j] * x[own + c * FEATURES + j]
                scores[c] = score
            loss(scores, OUTPUTS, gather(targets, row))
            for c in range(OUTPUTS):
                error, at = scores[c] * (gain / count), own + c * FEATURES
                for j in range(FEATURES):
                    before = out[at + j] if b else (keep + gain * ridge) * x[at + j]
                    out[at + j] = before + error * a[j]


@inline
def sample(bits: Rows, x: Rows, out: Rows, z: Rows, draw: int, root: Any, tables: Any) -> None:
    """∇f(x, ζ), for the run's draw of this number."""
    first = step_normals(bits, z, CLIENTS * NOISES, draw) if NOISES else 0
    gradient(bits, x, out, tables)
    for client in range(CLIENTS if NOISES else 0):
        for i in range(SIZE):
            total = out[client * SIZE + i]
            for j in range(NOISES):
                total += root[i, j] * z[first + client * NOISES + j]
            out[client * SIZE + i] = total


@inline
def project(x: Rows, mean: Rows, projected: Lanes, gain: float, geometry: Any) -> None:
    shares, projector, offset = geometry
    for i in range(SIZE):
        total = x[i] if CLIENTS == 1 else shares[0] * x[i]
        for client in range(1, CLIENTS):
            total += shares[client] * x[client * SIZE + i]
        mean[i] = total
    for i in range(SIZE):
        image = spread(offset[i]) if CONSTRAINED else mean[i]
        for j in range(SIZE if CONSTRAINED else 0):
            image += projector[i, j] * mean[j]
        for k in range(i, DIM, SIZE):
            if PROXSKIP:
                x[DIM + 2 + k] += where(projected, gain * (image - x[k]), 0.0)
            x[k] = where(projected, image, x[k])


def advance(
    streams: Any,
    state: Any,
    normals: Any,
    scratch: Any,
    noise_root: Any,
    geometry: Any,
    tables: Any,
    start: int,
    steps: Any,
) -> None:
    g, ahead = rows(scratch, 0), rows(scratch, 1)
    for block in range(len(state)):
        bits, x, z = rows(streams, block), rows(state, block), rows(normals, block)
        for k in range(len(steps)):
            n, eta, chance, lookahead = steps[k, 0], steps[k, 1], steps[k, 2], steps[k, 3]
            # Tossed first, so that the branch on it is settled by the time it is reached.
            projected = uniform(bits) < chance
            if IN_PLACE:
                descend(bits, x, x, tables, 1.0, -eta)
            else:
                sample(bits, x, g, z, (start + k) * (1 + DEBIASED), noise_root, tables)
                if DEBIASED:
                    for i in range(DIM):
                        ahead[i] = x[i] + lookahead * g[i]
                    sample(bits, ahead, g, z, 2 * (start + k) + 1, noise_root, tables)
                for i in range(DIM):
                    x[i] -= eta * (g[i] - x[DIM + 2 + i] if PROXSKIP else g[i])
            if anywhere(projected):
                project(x, g, projected, chance / eta, geometry)
                x[DIM] = where(projected, x[DIM + 1], x[DIM])
                x[DIM + 1] = where(projected, n, x[DIM + 1])
