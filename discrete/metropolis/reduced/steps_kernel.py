"""Kernel template: steps of the reduced chain.

A block's state is its active coordinates, then the tail's part along and its length across. Its
tallies are those of `chain_kernel`.
"""

from typing import Any

from limitcore.engine.draws import exponential_pair, normal_pair
from limitcore.engine.lanes import Lanes, Rows, inline, rows, spread, sqrt, where
from limitcore.engine.samplers import chi_square
from limitcore.engine.sine import transform

# Generated from the target.
COUPLED, PATH = False, False
coupling: Any = None  # (u, table, r) ↦ (Ψ,), or for a path Ψ's term at its point r


@inline
def _noise_across(bits: Rows, freedom: float) -> tuple[Lanes, Lanes, Lanes]:
    """Draw z₂ and χ², and the standard exponential that decides whether to accept."""
    radial, z = normal_pair(bits)
    allowance, other = exponential_pair(bits)
    return radial, chi_square(bits, z, other, freedom), allowance


def noise_across(streams: Any, out: Any, freedom: float) -> None:
    """Hand those three numbers to the NumPy path."""
    for block in range(len(streams)):
        row = rows(out, block)
        row[0], row[1], row[2] = _noise_across(rows(streams, block), freedom)


def advance(
    streams: Any,
    state: Any,
    tallies: Any,
    scratch: Any,
    freedom: float,
    sds: Any,
    work: Any,
    table: Any,
    picks: Any,
    weights: Any,
    turns: Any,
) -> None:
    y, path = rows(scratch, 0), rows(work, 0)
    across = state.shape[1] - 1
    for block in range(len(state)):
        bits, u, tally = rows(streams, block), rows(state, block), rows(tallies, block)
        for sd in sds:
            squares, jump = spread(0.0), spread(0.0)
            for i in range(0, across, 2):
                first, second = normal_pair(bits)
                y[i] = u[i] + sd * first
                squares += y[i] * y[i]
                jump += first * first
                if i + 1 < across:
                    y[i + 1] = u[i + 1] + sd * second
                    squares += y[i + 1] * y[i + 1]
                    jump += second * second
            radial, rest, allowance = _noise_across(bits, freedom)
            length = u[across] + sd * radial
            squared_length = length * length + sd * sd * rest
            y[across] = sqrt(squared_length)
            proposed = 0.5 * (squares + squared_length)
            if PATH:
                transform(y, path, picks, weights, turns)
                for r in range(len(table)):
                    proposed += coupling(path, table, r)[0]
            elif COUPLED:
                proposed += coupling(y, table, 0)[0]
            # A proposal outside the support gives NaN, and so is rejected.
            tally[1] = tally[0] - proposed
            accepted = -tally[1] < allowance
            tally[0] = where(accepted, proposed, tally[0])
            tally[2] += where(accepted, 1.0, 0.0)
            tally[3] += where(accepted, sd * sd * (jump + radial * radial + rest), 0.0)
            for i in range(across + 1):
                u[i] = where(accepted, y[i], u[i])
