"""Kernel template: Metropolis–Hastings steps whose proposal moves each coordinate on its own.

The energy is Σ potential(xᵢ/sᵢ) + coupling(x). A block's tallies are its energy, its last log
acceptance ratio, how many proposals it has accepted, and the sum of their squared lengths.
"""

from typing import Any

from limitcore.engine.draws import exponential, normal_pair, uniform
from limitcore.engine.elementary import exp_of_negative, log_of_normal  # noqa: F401  # For moves.
from limitcore.engine.lanes import Lanes, Rows, floor, inline, rows, spread, where
from limitcore.engine.sine import transform

# Generated from the target and the proposal.
SYMMETRIC, COINS, SCALED, COUPLED, PATH = False, False, False, False, False
move: Any = None  # (x, z, coin, size, constants, 1/s) ↦ what `Move.on_lanes` gives
potential: Any = None  # x ↦ (V(x),), or if the move needs the gradient (V(x), V′(x))
coupling: Any = None  # (x, table, r) ↦ (Ψ,), or for a path Ψ's term at its point r


@inline
def noise_pair(bits: Rows) -> tuple[Any, Any]:
    """For two coordinates, each one's normal and its coin. See `chain.normals_and_coins`."""
    first, second = normal_pair(bits)
    if COINS:
        coin = uniform(bits)
        return (first, coin), (second, coin * 2.0**26 - floor(coin * 2.0**26))
    return (first, first), (second, second)


@inline
def scaled_potential(inverse: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    """Give V(x/s) and its slope in x, from 1/s. Only a move that needs the slope reads it."""
    values = potential(x * inverse)
    return values[0], values[-1] * inverse


@inline
def propose(
    x: Rows, y: Rows, inverse: Rows, i: int, accepted: Lanes, noise: Any, sd: float, constants: Any
) -> tuple[Lanes, Lanes, Lanes]:
    """The last step's accepted move is made in the same pass over memory as the next proposal."""
    here = where(accepted, y[i], x[i])
    there, energy, bias = move(
        here, noise[0], noise[1], sd, constants, inverse[i] if SCALED else here
    )
    x[i] = here
    y[i] = there
    return energy, bias, there - here


def advance(
    streams: Any,
    state: Any,
    tallies: Any,
    scratch: Any,
    dim: int,
    sds: Any,
    work: Any,
    inverse_scales: Any,
    constants: Any,
    table: Any,
    picks: Any,
    weights: Any,
    turns: Any,
) -> None:
    y, path = rows(scratch, 0), rows(work, 0)
    for block in range(len(state)):
        bits, x, tally = rows(streams, block), rows(state, block), rows(tallies, block)
        inverse = rows(inverse_scales, block)
        accepted, ahead = spread(0.0) > 0.0, noise_pair(bits)
        for step in range(len(sds)):
            sd, proposed, correction = sds[step], spread(0.0), spread(0.0)
            jump = spread(0.0)
            for i in range(0, dim - 2, 2):
                # Each pair is drawn a turn early, so that the arithmetic never waits for it.
                (first, second), ahead = ahead, noise_pair(bits)
                energy, bias, way = propose(x, y, inverse, i, accepted, first, sd, constants)
                jump += way * way
                more_energy, more_bias, way = propose(
                    x, y, inverse, i + 1, accepted, second, sd, constants
                )
                jump += way * way
                proposed += energy + more_energy
                if not SYMMETRIC:
                    correction += bias + more_bias
            (first, second), allowance = ahead, exponential(bits)
            if step + 1 < len(sds):
                ahead = noise_pair(bits)
            for i in range((dim - 1) // 2 * 2, dim):
                energy, bias, way = propose(x, y, inverse, i, accepted, first, sd, constants)
                jump += way * way
                proposed, correction, first = proposed + energy, correction + bias, second
            if PATH:
                transform(y, path, picks, weights, turns)
                for r in range(len(table)):
                    proposed += coupling(path, table, r)[0]
            elif COUPLED:
                proposed += coupling(y, table, 0)[0]
            # A proposal outside the support gives NaN, and so is rejected.
            tally[1] = tally[0] - proposed + correction
            accepted = -tally[1] < allowance
            tally[0] = where(accepted, proposed, tally[0])
            tally[2] += where(accepted, 1.0, 0.0)
            tally[3] += where(accepted, jump, 0.0)
        for i in range(dim):
            x[i] = where(accepted, y[i], x[i])
