"""Kernel template: Metropolis–Hastings steps whose proposal moves each coordinate by a Gaussian.

The energy is Σ potential(xᵢ) + coupling(x). A block's tallies are its energy, its last log
acceptance ratio, and how many proposals it has accepted.
"""

from typing import Any

from limitcore.engine.draws import exponential, normal_pair
from limitcore.engine.lanes import inline, rows, spread, where
from limitcore.engine.sine import transform

# Generated from the target and the proposal.
LANGEVIN, CRANK_NICOLSON, COUPLED, PATH = False, False, False, False
potential: Any = None  # x ↦ (V(x),), and for a Langevin proposal (V(x), V′(x))
coupling: Any = None  # (x, table, r) ↦ (Ψ,), or for a path Ψ's term at its point r


@inline
def propose(x: Any, z: Any, sd: float) -> tuple[Any, Any, Any]:
    """y, V(y), and log q(y, x) − log q(x, y)."""
    if LANGEVIN:
        y = x - sd * sd / 2 * potential(x)[-1] + sd * z
        at_y = potential(y)
        back = (x - y) * (1 / sd) + sd / 2 * at_y[-1]
        return y, at_y[0], 0.5 * (z * z - back * back)
    if CRANK_NICOLSON:
        y = (1 - sd * sd) ** 0.5 * x + sd * z
        return y, potential(y)[0], 0.5 * (y * y - x * x)
    y = x + sd * z
    return y, potential(y)[0], spread(0.0)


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
                y[i], energy, bias = propose(x[i], first, sd)
                if i + 1 < dim:
                    x[i + 1] = where(accepted, y[i + 1], x[i + 1])
                    y[i + 1], more_energy, more_bias = propose(x[i + 1], second, sd)
                    energy, bias = energy + more_energy, bias + more_bias
                proposed += energy
                if LANGEVIN or CRANK_NICOLSON:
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
