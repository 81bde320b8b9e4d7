"""Kernel template: sweeps through a list of proposals, on any density. `sweeps.py` has its twin.

A block's tallies are its log density, its scale, and then for each proposal the sums of the
acceptance probability and of that times the squared jump.
"""

import math
from typing import Any

from limitcore.engine.draws import normal_pair, uniform
from limitcore.engine.elementary import exp, exp_of_negative
from limitcore.engine.lanes import Lanes, Rows, apart, fabs, inline, rows, spread, where

# Generated from the density.
evaluate: Any = None  # (x, slopes, scores, data, with_slopes) ↦ log π(x)


@apart
def log_density(x: Rows, slopes: Rows, scores: Rows, data: Any, with_slopes: bool) -> Lanes:
    """Give NaN at any point that is outside the support."""
    value = evaluate(x, slopes, scores, data, with_slopes)
    return where(fabs(value) < math.inf, value, math.nan)


@apart
def kick(momentum: Rows, slopes: Rows, size: Lanes, factors: Any, metric: int, band: int) -> None:
    """Add size · Lᵀ∇log π. The lower triangular L has `band` entries below its diagonal."""
    dim = factors.shape[1]
    for j in range(dim):
        force = spread(0.0)
        for i in range(j, min(j + band + 1, dim)):
            force += factors[metric, i, j] * slopes[i]
        momentum[j] += size * force


@inline
def drift(y: Rows, momentum: Rows, size: Lanes, factors: Any, metric: int, band: int) -> None:
    """Add size · L momentum."""
    for i in range(factors.shape[1]):
        velocity = spread(0.0)
        for j in range(max(i - band, 0), i + 1):
            velocity += factors[metric, i, j] * momentum[j]
        y[i] += size * velocity


def advance(
    streams: Any,
    positions: Any,
    tallies: Any,
    scratch: Any,
    data: Any,
    factors: Any,
    bands: Any,
    sizes: Any,
    moves: Any,
    limits: Any,
    sweeps: int,
) -> None:
    dim = factors.shape[1]
    gain, goal, least_log_ratio, farthest = limits[0], limits[1], limits[2], limits[3]
    y = rows(scratch, 0)
    noise = rows(scratch, 1)
    momentum = rows(scratch, 2)
    jump = rows(scratch, 3)
    slopes_at_x = rows(scratch, 4)
    slopes_at_y = rows(scratch, 5)
    scores = rows(scratch, 6)
    for block in range(len(positions)):
        bits = rows(streams, block)
        x = rows(positions, block)
        tally = rows(tallies, block)
        has_slopes = False
        for k in range(sweeps * len(moves)):
            m = k % len(moves)
            leapfrogs, metric, is_fresh, is_taken = (
                moves[m, 0],
                moves[m, 1],
                moves[m, 2],
                moves[m, 3],
            )
            band = bands[metric]
            size = sizes[m] * tally[1]
            if is_fresh:
                for i in range(0, dim, 2):
                    noise[i], noise[i + 1] = normal_pair(bits)
            if leapfrogs > 0 and not has_slopes:
                log_density(x, slopes_at_x, scores, data, leapfrogs > 0)
                has_slopes = True

            for i in range(dim):
                y[i] = x[i]
                momentum[i] = noise[i]
                jump[i] = 0.0
            if leapfrogs > 0:
                kick(momentum, slopes_at_x, 0.5 * size, factors, metric, band)
            value = spread(0.0)
            for leap in range(max(leapfrogs, 1)):
                drift(y, momentum, size, factors, metric, band)
                for i in range(dim):
                    jump[i] += size * momentum[i]
                # A trajectory that has left the support keeps its NaN.
                value = 0.0 * value + log_density(y, slopes_at_y, scores, data, leapfrogs > 0)
                if leapfrogs > 0:
                    share = 0.5 if leap == leapfrogs - 1 else 1.0
                    kick(momentum, slopes_at_y, share * size, factors, metric, band)

            log_ratio = value - tally[0]
            squared_jump = spread(0.0)
            extent = spread(0.0)
            for i in range(dim):
                log_ratio += 0.5 * (noise[i] - momentum[i]) * (noise[i] + momentum[i])
                squared_jump += jump[i] * jump[i]
                extent += fabs(y[i]) + fabs(jump[i])
            is_possible = (log_ratio > least_log_ratio) & (extent < farthest)
            chance = where(
                is_possible, exp_of_negative(where(log_ratio < 0.0, log_ratio, 0.0)), 0.0
            )
            tally[2 + 2 * m] += chance
            tally[3 + 2 * m] += where(is_possible, chance * squared_jump, 0.0)

            if is_taken:
                accepted = uniform(bits) < chance
                tally[0] = where(accepted, value, tally[0])
                has_slopes = leapfrogs > 0
                for i in range(dim):
                    x[i] = where(accepted, y[i], x[i])
                    slopes_at_x[i] = where(accepted, slopes_at_y[i], slopes_at_x[i])
                if gain > 0.0:
                    tally[1] *= exp(gain * (chance - goal))
