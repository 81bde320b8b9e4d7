"""Kernel template: a scheme's steps, cut at the jumps. `NumPySteps` is its NumPy twin.

A block's state is x, then the integral of the rate that is left until its next jump. The noise w
holds the increments, and with AREA then their integrals. `cells` holds the same for equal parts of
the step, so that a coarse grid can follow the Brownian path of a fine one.
"""

import math
from typing import Any

from limitcore.engine.draws import exponential, normal_pair, step_normals, uniform
from limitcore.engine.elementary import maximum, minimum
from limitcore.engine.lanes import Lanes, Rows, anywhere, gather, inline, rows, spread, where
from limits.sde.events import LEAST_RATE, MOST_JUMPS, SHORTEST
from limits.sde.marks import EDGE, GUIDES

# Generated from the equation. Constants let LLVM unroll the loops and drop what is not used.
DIM, NOISES, WIDTH, DRAWS = 1, 1, 1, 2
AREA, COUPLED, JUMPS, VARYING, CHOICE = False, False, False, False, False
step: Any = None  # (t, h, x, w, c, y) stores the state after a step in y
rates: Any = None  # (t, x, c) ↦ their sum, the least
jump: Any = None  # (t, x, choice, z, c, table, y) stores the state after a jump in y
arrival: Any = None
divide: Any = None


@inline
def quantile(table: Any, first: int, z: Lanes) -> Lanes:
    i = gather(table, first + (z + EDGE) * (GUIDES / (2 * EDGE)))
    further = gather(table, i + 3.0) <= z
    while anywhere(further):
        i = where(further, i + 3.0, i)
        further = gather(table, i + 3.0) <= z
    return gather(table, i + 1.0) + gather(table, i + 2.0) * (z - gather(table, i))


@inline
def draw_noise(
    bits: Rows, z: Rows, w: Rows, cells: Rows, count: int, k: int, h: float, swapped: bool
) -> None:
    length = h / count
    root = math.sqrt(length)
    for j in range(count):
        first = step_normals(bits, z, WIDTH, k * count + j)
        if COUPLED:
            first = WIDTH - first if swapped else first
        for i in range(NOISES):
            dw = root * z[first + i]
            if AREA:
                own = (length / 2) * dw + (length * root / 12**0.5) * z[first + NOISES + i]
                w[NOISES + i] = w[NOISES + i] + own + length * w[i] if j else own
                if JUMPS:
                    cells[j * WIDTH + NOISES + i] = own
            w[i] = w[i] + dw if j else dw
            if JUMPS:
                cells[j * WIDTH + i] = dw


@inline
def draw_jump(bits: Rows, due: Lanes, z: Rows) -> tuple[Lanes, Lanes]:
    """Only the streams of the lanes that jump move, so no replica depends on its neighbours."""
    before = bits[0], bits[1], bits[2], bits[3]
    clock = exponential(bits)
    choice = uniform(bits) if CHOICE else clock
    for i in range(0, DRAWS, 2):
        z[i], z[i + 1] = normal_pair(bits)
    for i in range(4):
        bits[i] = where(due, bits[i], before[i])
    return clock, choice


@inline
def take_noise(
    w: Rows, cells: Rows, count: int, h: float, now: Lanes, then: Lanes, z: Rows, taken: Rows
) -> None:
    """Move the noise from now until then out of w and the cells."""
    for i in range(WIDTH):
        taken[i] = 0.0
    for j in range(count):
        end = spread((j + 1) * (h / count))
        begin = minimum(maximum(now, spread(j * (h / count))), end)
        part = minimum(maximum(then, begin), end) - begin
        for i in range(NOISES):
            row = j * WIDTH + i
            if AREA:
                dw, own, cells[row + NOISES] = divide(
                    end - begin, part, cells[row], cells[row + NOISES], z[i], z[NOISES + i]
                )
                taken[NOISES + i] += own + part * taken[i]
            else:
                dw = divide(end - begin, part, cells[row], z[i])[0]
            cells[row] -= dw
            taken[i] += dw
    for i in range(NOISES):
        w[i] -= taken[i]
        if AREA:
            w[NOISES + i] -= taken[NOISES + i] + (h - then) * taken[i]


def advance(
    streams: Any,
    jump_streams: Any,
    state: Any,
    normals: Any,
    scratch: Any,
    noise: Any,
    c: Any,
    table: Any,
    start: int,
    stop: int,
    t0: float,
    h: float,
    k0: int,
    parts: int,
    swapped: bool,
) -> bool:
    """False if a rate cannot be used. The first two rows of scratch then hold it and its time."""
    count = parts if COUPLED else 1
    y, w, taken, z = rows(scratch, 0), rows(scratch, 1), rows(scratch, 2), rows(scratch, 3)
    cells = rows(noise, 0)
    for block in range(len(state)):
        bits, x = rows(streams, block), rows(state, block)
        for k in range(start, stop):
            t = t0 + (k - k0) * h
            draw_noise(bits, rows(normals, block), w, cells, count, k, h, swapped)
            step(t, h, x, w, c, y if JUMPS else x)
            if not JUMPS:
                continue
            now, active = spread(0.0), x[DIM] < math.inf  # Padding never jumps.
            while True:
                first, least = rates(t + now, x, c)
                last, least_ahead = rates(spread(t + h), y, c)
                if VARYING:
                    first, last = maximum(first, spread(0.0)), maximum(last, spread(0.0))
                hazard = 0.5 * (first + last) * (h - now)
                due = active & (x[DIM] < hazard)
                done = active ^ due
                if VARYING:
                    early = active & ((least < LEAST_RATE) | (first * h > MOST_JUMPS))
                    late = (done & (least_ahead < LEAST_RATE)) | (active & (last * h > MOST_JUMPS))
                    if anywhere(early | late):
                        rate = where(least < LEAST_RATE, least, first)
                        ahead = where(least_ahead < LEAST_RATE, least_ahead, last)
                        y[0] = where(early, rate, where(late, ahead, 0.0))
                        y[1] = t + where(early, now, h)
                        return False
                for i in range(DIM):
                    x[i] = where(done, y[i], x[i])
                if not anywhere(due):
                    x[DIM] = where(done, x[DIM] - hazard, x[DIM])
                    break
                wait = arrival(first, last, x[DIM], h - now)[0]
                then = where(due, now + wait, now)
                clock, choice = draw_jump(rows(jump_streams, block), due, z)
                x[DIM] = where(due, clock, where(done, x[DIM] - hazard, x[DIM]))
                take_noise(w, cells, count, h, now, then, z, taken)
                step(t + now, maximum(then - now, spread(SHORTEST * h)), x, taken, c, y)
                jump(t + then, y, choice, z, c, table, y)
                for i in range(DIM):
                    x[i] = where(due, y[i], x[i])
                now, active = then, due
                step(t + now, maximum(h - now, spread(SHORTEST * h)), x, w, c, y)
    return True
