"""Kernel template: Euler–Maruyama steps. A block's state is x, then the time of its next jump."""

from typing import Any

from limitcore.engine.draws import exponential_where, step_normals
from limitcore.engine.lanes import anywhere, rows, spread, where

# Generated from the equation. Constants let LLVM unroll the loops and drop what is not used.
DIM, NOISES, JUMPS = 1, 1, False
change: Any = None  # (t, h, √h, x, z, first) ↦ a h + b √h z[first:]
jump: Any = None  # (t, x) ↦ φ


def advance(
    streams: Any,
    state: Any,
    normals: Any,
    start: int,
    stop: int,
    t0: float,
    h: float,
    k0: int,
    rate: float,
) -> None:
    root = h**0.5
    for block in range(len(state)):
        bits, x, z = rows(streams, block), rows(state, block), rows(normals, block)
        for k in range(start, stop):
            t = t0 + (k - k0) * h
            dx = change(spread(t), spread(h), spread(root), x, z, step_normals(bits, z, NOISES, k))
            for i in range(DIM):
                x[i] += dx[i]
            while JUMPS and anywhere(x[DIM] <= t + h):
                due = x[DIM] <= t + h
                dx = jump(spread(t + h), x)
                for i in range(DIM):
                    x[i] = where(due, x[i] + dx[i], x[i])
                x[DIM] = where(due, x[DIM] + exponential_where(bits, due) / rate, x[DIM])
