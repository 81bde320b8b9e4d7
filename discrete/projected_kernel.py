"""Kernel template: LPSA steps. A block's state is x, then the steps of its last two projections."""

from typing import Any

from limitcore.engine.draws import step_normals, uniform
from limitcore.engine.elementary import exp
from limitcore.engine.lanes import (
    Lanes,
    Rows,
    anywhere,
    floor,
    gather,
    inline,
    rows,
    spread,
    where,
)

SHAPE = (1, 1)  # Generated from the problem. Constant loop bounds let LLVM unroll the loops.


@inline
def note_projection(x: Rows, dim: int, projected: Lanes, n: int) -> None:
    x[dim] = where(projected, x[dim + 1], x[dim])
    x[dim + 1] = where(projected, n, x[dim + 1])


def quadratic(
    streams: Any,
    state: Any,
    start: int,
    etas: Any,
    chances: Any,
    normals: Any,
    scratch: Any,
    hessian: Any,
    linear: Any,
    noise_root: Any,
    projector: Any,
) -> None:
    dim, rank = SHAPE
    y = rows(scratch, 0)
    for block in range(len(state)):
        bits, x, z = rows(streams, block), rows(state, block), rows(normals, block)
        for k in range(len(etas)):
            # Tossed first, so that the branch on it is settled by the time it is reached.
            projected = uniform(bits) < chances[k]
            first = step_normals(bits, z, rank, start + k)
            for i in range(dim):
                gradient = spread(linear[i])
                for j in range(dim):
                    gradient += hessian[i, j] * x[j]
                for j in range(rank):
                    gradient += noise_root[i, j] * z[first + j]
                y[i] = x[i] - etas[k] * gradient
            if not anywhere(projected):
                for i in range(dim):
                    x[i] = y[i]
                continue
            for i in range(dim):
                image = spread(0.0)
                for j in range(dim):
                    image += projector[i, j] * y[j]
                x[i] = where(projected, image, y[i])
            note_projection(x, dim, projected, start + k + 1)


def federated(
    streams: Any,
    state: Any,
    start: int,
    etas: Any,
    chances: Any,
    scratch: Any,
    signed_rows: Any,
    offsets: Any,
    ridge: float,
) -> None:
    clients, features = SHAPE
    a = rows(scratch, 0)
    for block in range(len(state)):
        bits, x = rows(streams, block), rows(state, block)
        for k in range(len(etas)):
            averaged = uniform(bits) < chances[k]
            for client in range(clients):
                own, held = client * features, offsets[client + 1] - offsets[client]
                row = (offsets[client] + floor(uniform(bits) * held)) * features
                margin = spread(0.0)
                for j in range(features):
                    a[j] = gather(signed_rows, row + j)
                    margin += a[j] * x[own + j]
                pull = etas[k] / (1.0 + exp(margin))
                for j in range(features):
                    x[own + j] = (1.0 - etas[k] * ridge) * x[own + j] + pull * a[j]
            if not anywhere(averaged):
                continue
            for j in range(features):
                total = spread(0.0)
                for client in range(clients):
                    total += x[client * features + j]
                for client in range(clients):
                    i = client * features + j
                    x[i] = where(averaged, total * (1.0 / clients), x[i])
            note_projection(x, clients * features, averaged, start + k + 1)
