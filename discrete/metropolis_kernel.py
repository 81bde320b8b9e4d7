"""Kernel template: random-walk Metropolis steps on a product target."""

from typing import Any

from limitcore.engine.draws import exponential, normal_pair
from limitcore.engine.lanes import rows, spread, where

potential: Any = None  # Generated from the formula: x ↦ (V(x),).


def advance(streams: Any, state: Any, energies: Any, scratch: Any, sd: float, steps: int) -> None:
    dim = state.shape[1]
    y = rows(scratch, 0)
    for block in range(len(state)):
        bits, x = rows(streams, block), rows(state, block)
        accepted, energy = spread(0.0) > 0.0, rows(energies, block)
        for _ in range(steps):
            # The last step's accepted moves are made in the same pass over memory.
            proposed = spread(0.0)
            for i in range(0, dim, 2):
                first, second = normal_pair(bits)
                x[i] = where(accepted, y[i], x[i])
                y[i] = x[i] + sd * first
                proposed += potential(y[i])[0]
                if i + 1 < dim:
                    x[i + 1] = where(accepted, y[i + 1], x[i + 1])
                    y[i + 1] = x[i + 1] + sd * second
                    proposed += potential(y[i + 1])[0]
            # A proposal outside the support gives NaN, and so is rejected.
            accepted = proposed - energy[0] < exponential(bits)
            energy[0] = where(accepted, proposed, energy[0])
        for i in range(dim):
            x[i] = where(accepted, y[i], x[i])
