"""Kernel template: LPSA from one projection to the next, with replicas as lanes.

A block's state is y = x − x* in the Hessian's eigenbasis, then the steps of its last two
projections, then ProxSkip's g − h. docs/leaps.md derives the formulas.

η and p are powers of n + offset. A stretch's `shifted` is that sum at its first step.
"""

import math
from typing import Any

from limitcore.engine.draws import exponential, normal_pair, uniform
from limitcore.engine.elementary import fabs, sqrt
from limitcore.engine.lanes import Lanes, Rows, anywhere, floor, horner, inline, rows, spread, where

# Generated from the problem and the schedule. RANK is 0 where a projection changes nothing.
SIZE, DIM, RANK, BENT, DEBIASED, PROXSKIP, PERIODIC = 1, 1, 1, False, False, False, False


@inline
def mean_kept(gain: Lanes, k: Lanes, long: bool) -> Lanes:
    """The mean of (1 − gain)ʲ over j < k, by the binomial series."""
    total = 1.0 - (k - 2.0) * (1 / 3) * gain
    if long:
        total = 1.0 - (k - 4.0) * (1 / 5) * gain * (1.0 - (k - 5.0) * (1 / 6) * gain)
        total = 1.0 - (k - 2.0) * (1 / 3) * gain * (1.0 - (k - 3.0) * (1 / 4) * gain * total)
    return 1.0 - (k - 1.0) * 0.5 * gain * total


@inline
def noise(roots: Any, i: int, z: Rows, vector: int) -> Lanes:
    """Coordinate i of one draw of the gradient's noise. Each client's root is lower triangular."""
    first = vector * DIM + i - i % SIZE
    total = roots[i, 0] * z[first]
    for j in range(1, i % SIZE + 1):
        total += roots[i, j] * z[first + j]
    return total


@inline
def leap(
    bits: Rows, y: Rows, z: Rows, k: Lanes, taken: Lanes, row: Any, model: Any, laws: Any
) -> None:
    """k steps with no projection, after `taken` steps of this stretch."""
    rates, gradient, roots, _, _ = model
    (eta_series, theta_series, _), (eta_power, theta_power, _) = laws
    shifted, eta0, theta0, long = row[8], row[3], row[4], row[6] > 0
    for i in range(0, DIM * (1 + DEBIASED) * (1 + long), 2):
        z[i], z[i + 1] = normal_pair(bits)
    late = (taken + 0.5 * (k - 1.0)) * (1 / shifted)
    eta, theta = eta0 * horner(late, eta_series), theta0 * horner(late, theta_series)
    root_k, width, inverse, when = sqrt(k), k, k, uniform(bits) if BENT else k
    if long:  # The steps lie about the leap's middle n with this deviation, and η is convex.
        width, inverse = sqrt(fabs(k * k - 1.0) * (1 / 12)), (1.0 - late) * (1 / shifted)
        excess = 0.5 * (width * inverse) * (width * inverse)
        eta *= 1.0 + eta_power * (eta_power + 1) * excess
        theta *= 1.0 + theta_power * (theta_power + 1) * excess
    for i in range(DIM):
        ahead = rates[i] * theta
        step = eta + ahead if DEBIASED else eta
        gain, total = step * rates[i], eta * noise(roots, i, z, 0)
        if DEBIASED:
            total += ahead * noise(roots, i, z, 1)
        if long:  # Later steps weigh more or less than earlier ones.
            fading = gain * (1.0 + 0.5 * gain)
            total += width * (fading - eta_power * inverse) * eta * noise(roots, i, z, 1 + DEBIASED)
            if DEBIASED:
                total += width * (fading - theta_power * inverse) * ahead * noise(roots, i, z, 3)
        slope = rates[i] * y[i] + (y[DIM + 2 + i] if PROXSKIP else spread(gradient[i]))
        move = mean_kept(gain, k, long) * (root_k * total - k * step * slope)
        if BENT:
            z[4 * DIM + 1 + i] = y[i] + when * move
        y[i] += move
    if BENT:
        bend(y, z, k * eta, theta / eta, model)


@inline
def bend(y: Rows, z: Rows, time: Lanes, lookahead: Lanes, model: Any) -> None:
    """The gradient's second-order term over a leap, taken at a random moment of the leap."""
    rates, gradient, _, bends, radius = model
    pairs, products = SIZE * (SIZE + 1) // 2, 5 * DIM + 1
    for own in range(0, DIM, SIZE):
        at = 4 * DIM + 1 + own
        for j in range(SIZE):
            point = z[at + j]
            if DEBIASED:
                point += lookahead * (rates[own + j] * point + gradient[own + j])
            point = where(point < radius, point, radius)
            z[at + j] = where(point > -radius, point, -radius)
            for m in range(j + 1):
                z[products + j * (j + 1) // 2 + m] = z[at + j] * z[at + m]
        for i in range(own, own + SIZE):
            total = bends[i, 0] * z[products]
            for pair in range(1, pairs):
                total += bends[i, pair] * z[products + pair]
            if DEBIASED:
                total += bends[i, pairs] * lookahead * lookahead
            y[i] -= time * total


@inline
def project(y: Rows, u: Rows, projected: Lanes, gain: Lanes, down: Any, up: Any) -> None:
    for r in range(RANK):
        total = down[r, 0] * y[0]
        for i in range(1, DIM):
            total += down[r, i] * y[i]
        u[r] = total
    for i in range(DIM if RANK else 0):
        image = up[i, 0] * u[0]
        for r in range(1, RANK):
            image += up[i, r] * u[r]
        if PROXSKIP:
            y[DIM + 2 + i] -= where(projected, gain * (image - y[i]), 0.0)
        y[i] = where(projected, image, y[i])


def advance(
    streams: Any,
    state: Any,
    scratch: Any,
    model: Any,
    down: Any,
    up: Any,
    laws: Any,
    interval: float,
    stretches: Any,
) -> None:
    z, (eta_series, _, chance_series) = rows(scratch, 0), laws[0]
    for block in range(len(state)):
        bits, y = rows(streams, block), rows(state, block)
        for s in range(len(stretches)):
            row = stretches[s]
            first, length, longest, chance, shifted = row[0], row[1], row[2], row[5], row[8]
            for i in range(DIM + 2 if row[7] else 0):  # A late start.
                y[i] = 0.0
            bound, taken = min(chance, 1.0), spread(0.0)
            mean_wait = -1 / math.log1p(-bound) if bound else math.inf
            while anywhere(taken < length):
                if PERIODIC:
                    n = taken + (first - 1)
                    wait = (floor(n / interval) + 1.0) * interval - n + (0 if bound else math.inf)
                else:
                    wait = 1.0 + floor(exponential(bits) * mean_wait)
                k = where(wait < longest, wait, longest)
                k = where(k < length - taken, k, length - taken)
                leap(bits, y, z, k, taken, row, model, laws)
                taken += k
                # The wait was drawn at the stretch's largest chance, so it is thinned.
                late = (taken - 1.0) * (1 / shifted)
                now = chance * horner(late, chance_series)
                projected = k == wait if PERIODIC else (k == wait) & (uniform(bits) * bound < now)
                if anywhere(projected):
                    gain = where(now < 1.0, now, 1.0) / (row[3] * horner(late, eta_series))
                    project(y, z, projected, gain, down, up)
                    y[DIM] = where(projected, y[DIM + 1], y[DIM])
                    y[DIM + 1] = where(projected, taken + (first - 1), y[DIM + 1])
