"""Kernel template: Metropolis–Hastings steps whose proposal moves each coordinate by a Gaussian.

The energy is Σ potential(xᵢ) + coupling(x). A block's tallies are its energy, its last log
acceptance ratio, and how many proposals it has accepted.
"""

from typing import Any

from limitcore.engine.draws import exponential, normal_pair
from limitcore.engine.lanes import rows, spread, where
from limitcore.engine.sine import transform

# Generated from the target and the proposal.
SYMMETRIC, COUPLED, PATH = False, False, False
on_lanes: Any = None  # See `Move.on_lanes`.
potential: Any = None  # x ↦ (V(x),), or if the move needs the gradient (V(x), V′(x))
coupling: Any = None  # (x, table, r) ↦ (Ψ,), or for a path Ψ's term at its point r


def advance(
    streams: Any,
    state: Any,
    tallies: Any,
    scratch: Any,
    dim: int,
    sds: Any,
    work: Any,
    table: Any,
    picks: Any,
    weights: Any,
    turns: Any,
) -> None:
    y, path = rows(scratch, 0), rows(work, 0)
    for block in range(len(state)):
        bits, x, tally = rows(streams, block), rows(state, block), rows(tallies, block)
        accepted = spread(0.0) > 0.0
        for step in range(len(sds)):
            # The last step's accepted moves are made in the same pass over memory.
            sd, proposed, correction = sds[step], spread(0.0), spread(0.0)
            for i in range(0, dim, 2):
                first, second = normal_pair(bits)
                x[i] = where(accepted, y[i], x[i])
                y[i], energy, bias = on_lanes(x[i], first, sd, potential)
                if i + 1 < dim:
                    x[i + 1] = where(accepted, y[i + 1], x[i + 1])
                    y[i + 1], more_energy, more_bias = on_lanes(x[i + 1], second, sd, potential)
                    energy, bias = energy + more_energy, bias + more_bias
                proposed += energy
                if not SYMMETRIC:
                    correction += bias
            if PATH:
                transform(y, path, picks, weights, turns)
                for r in range(len(table)):
                    proposed += coupling(path, table, r)[0]
            elif COUPLED:
                proposed += coupling(y, table, 0)[0]
            # A proposal outside the support gives NaN, and so is rejected.
            tally[1] = tally[0] - proposed + correction
            accepted = -tally[1] < exponential(bits)
            tally[0] = where(accepted, proposed, tally[0])
            tally[2] += where(accepted, 1.0, 0.0)
        for i in range(dim):
            x[i] = where(accepted, y[i], x[i])
