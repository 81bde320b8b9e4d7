"""Kernel template: a scheme's steps, cut at the jumps. `NumPySteps` is its NumPy twin.

A block's state is x, the records of the functionals, and the integral of the rate that is left
until its next jump. The noise w has the rows of `stepper.Columns`. `cells` holds the same for equal
parts of the step, so that a coarse grid can follow the Brownian path of a fine one.

`jump_by_jump` is Gillespie's exact method, for a state that moves only by jumps.
"""

import math
from typing import Any

from limitcore.engine.draws import (
    exponential,
    exponential_pair,
    normal_pair,
    step_normals,
    uniform,
)
from limitcore.engine.elementary import maximum, minimum
from limitcore.engine.lanes import (
    Lanes,
    Rows,
    anywhere,
    gather,
    inline,
    rows,
    spread,
    where,
)
from limits.sde.equations.marks import EDGE, GUIDES
from limits.sde.stepping.events import LEAST_RATE, MOST_JUMPS, SHORTEST

# Generated from the equation. Constants let LLVM unroll the loops and drop what is not used.
SIZE, NOISES, WIDTH, KICKS, EXPONENTIALS, END, DRAWS = 1, 1, 1, 1, 1, 1, 2
AREA, LEVY, STABLE, WATCH, EXTREMES, COUPLED = False, False, False, False, False, False
JUMPS, VARYING, CHOICE, CELLS = False, False, False, False
LINES = (0,)
# Each of these stores its result in its last argument. c holds the constants.
step: Any = None  # (t, h, x, w, c, y): where the scheme takes x
reaches: Any = None  # (t, h, x, y, w, c, p): how far that step's bridges go
bridges: Any = None  # (t, h, x, y, c, p): what they are drawn from, as in `watch.Bridges`
moved: Any = None  # (t, h, x, y, p, c, y): the state after it, with walls and functionals
jump: Any = None  # (t, h, now, x, choice, z, c, table, y): the state after a jump
kick: Any = None  # (t, h, x, w, c, x): the state after the stable noise
# These return a tuple.
rates: Any = None  # (t, h, now, x, y, c) ↦ their sum at y, the least
increment: Any = None  # (h, u, e) ↦ a stable increment
arrival: Any = None
divide: Any = None
peak: Any = None


@inline
def quantile(table: Any, first: int, z: Lanes) -> Lanes:
    i = gather(table, first + (z + EDGE) * (GUIDES / (2 * EDGE)))
    further = gather(table, i + 3.0) <= z
    while anywhere(further):
        i = where(further, i + 3.0, i)
        further = gather(table, i + 3.0) <= z
    return gather(table, i + 1.0) + gather(table, i + 2.0) * (z - gather(table, i))


@inline
def add_wedge(w: Rows, z: Rows, first: int, second: int, weight: float) -> None:
    """To the Lévy areas, of the two vectors that begin at these rows of z."""
    row = WIDTH
    for j in range(NOISES):
        for k in range(j + 1, NOISES):
            w[row] += weight * (z[first + j] * z[second + k] - z[first + k] * z[second + j])
            row += 1


@inline
def add_areas(bits: Rows, w: Rows, z: Rows, length: float, terms: int, remainder: float) -> None:
    """`areas.drawn`, for a cell whose normal scores are the first rows of z."""
    unit = length / (2 * math.pi)
    for r in range(1, terms + 1):
        for i in range(NOISES):
            z[NOISES + i], second = normal_pair(bits)
            z[2 * NOISES + i] = second - 2**0.5 * z[i]
        add_wedge(w, z, NOISES, 2 * NOISES, unit / r)
    for i in range(NOISES, KICKS + NOISES, 2):
        z[i], z[i + 1] = normal_pair(bits)
    add_wedge(w, z, 0, NOISES, unit * remainder)
    for i in range(WIDTH, KICKS):
        w[i] += unit * remainder * z[NOISES + i]


@inline
def draw_noise(
    bits: Rows, z: Rows, w: Rows, cells: Rows, spare: Rows, k: int, h: float, coupling: Any
) -> None:
    count, swapped, terms, remainder = coupling
    count = count if COUPLED else 1
    length, extremes = h / count, END - EXPONENTIALS
    root = math.sqrt(length)
    for i in range(WIDTH, EXPONENTIALS):
        w[i] = 0.0
    for j in range(count):
        first = step_normals(bits, z, WIDTH, k * count + j)
        if COUPLED:
            first = WIDTH - first if swapped else first
        if LEVY:
            for i in range(NOISES):
                spare[i], spare[NOISES + i] = z[first + i], w[i] if j else spread(0.0)
            add_wedge(w, spare, NOISES, 0, root / 2)  # Chen's relation.
            add_areas(bits, w, spare, length, terms, remainder)
        for i in range(NOISES):
            dw = root * z[first + i]
            if AREA:
                own = (length / 2) * dw + (length * root / 12**0.5) * z[first + NOISES + i]
                w[NOISES + i] = w[NOISES + i] + own + length * w[i] if j else own
                if CELLS:
                    cells[j * END + NOISES + i] = own
            w[i] = w[i] + dw if j else dw
            if CELLS:
                cells[j * END + i] = dw
        if STABLE:
            for i in range(KICKS, EXPONENTIALS):
                u = uniform(bits)
                w[i] += increment(length, u, exponential(bits))[0]
        if EXTREMES:
            odd = (k * count + j) % 2
            for i in range(extremes):
                row = 2 * (WIDTH + i)
                if not odd:
                    z[row], z[row + 1] = exponential_pair(bits)
                w[EXPONENTIALS + i] = z[row + odd]
                if CELLS:
                    cells[j * END + EXPONENTIALS + i] = z[row + odd]


@inline
def through_cells(w: Rows, cells: Rows, count: int, bridge: Rows, whole: Lanes, p: Rows) -> None:
    """The reaches of bridges that go through the points of the finer grid."""
    extremes = len(LINES)
    for q in range(extremes):
        at = best = bridge[q]
        for j in range(count):
            move = (bridge[extremes + q] - bridge[q]) * (1 / count)
            for i in range(NOISES):
                loading = bridge[3 * extremes + q * NOISES + i]
                move += loading * (cells[j * END + i] - w[i] * (1 / count))
            e = cells[j * END + EXPONENTIALS + LINES[q]]
            reach = bridge[2 * extremes + q] * (0.5 / count) * e
            best, at = maximum(best, peak(at, at + move, reach)[0]), at + move
        reach = (best - bridge[q]) * (best - bridge[extremes + q])
        p[q] = where(whole, maximum(reach, spread(0.0)), p[q])


@inline
def draw_jump(bits: Rows, due: Lanes, z: Rows, taken: Rows) -> tuple[Lanes, Lanes]:
    """Only the streams of the lanes that jump move, so no replica depends on its neighbours."""
    before = bits[0], bits[1], bits[2], bits[3]
    clock = exponential(bits)
    choice = uniform(bits) if CHOICE else clock
    for i in range(EXPONENTIALS, END):
        taken[i] = exponential(bits)
    for i in range(0, DRAWS, 2):
        z[i], z[i + 1] = normal_pair(bits)
    for i in range(4):
        bits[i] = where(due, bits[i], before[i])
    return clock, choice


@inline
def take_noise(
    w: Rows, cells: Rows, count: int, h: float, now: Lanes, then: Lanes, z: Rows, taken: Rows
) -> None:
    """Move the Brownian noise from now until then out of w and the cells."""
    for i in range(KICKS):
        taken[i] = 0.0
    for j in range(count):
        end = spread((j + 1) * (h / count))
        begin = minimum(maximum(now, spread(j * (h / count))), end)
        part = minimum(maximum(then, begin), end) - begin
        for i in range(NOISES):
            row = j * END + i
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
    for i in range(WIDTH, KICKS):  # Steps with a jump are too few for their areas to matter.
        w[i] = 0.0


@inline
def settle(
    t: Lanes, h: Lanes, x: Rows, y: Rows, w: Rows, c: Any, p: Rows, finer: Any, whole: Lanes
) -> None:
    """Turn y into the state after the step. `whole` marks the lanes whose step is not cut."""
    if EXTREMES:
        reaches(t, h, x, y, w, c, p)
        if COUPLED:
            cells, count, bridge = finer
            if count > 1:
                bridges(t, h, x, y, c, bridge)
                through_cells(w, cells, count, bridge, whole, p)
    if WATCH:
        moved(t, h, x, y, p, c, y)


@inline
def with_jumps(
    bits: Rows, t: float, h: float, x: Rows, scratch: Any, finer: Any, c: Any, table: Any
) -> bool:
    """Finish a step whose end without jumps is in y."""
    y, w, taken, z = rows(scratch, 0), rows(scratch, 1), rows(scratch, 2), rows(scratch, 3)
    p, shortest = rows(scratch, 4), spread(SHORTEST * h)
    now, active = spread(0.0), x[SIZE] < math.inf  # Padding never jumps.
    while True:
        first, least = rates(t, h, now, x, x, c)
        last, least_ahead = rates(t, h, h, x, y, c)
        if VARYING:
            first, last = maximum(first, spread(0.0)), maximum(last, spread(0.0))
        hazard = 0.5 * (first + last) * (h - now)
        due = active & (x[SIZE] < hazard)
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
        if WATCH:
            settle(t + now, maximum(h - now, shortest), x, y, w, c, p, finer, now == 0.0)
        for i in range(SIZE):
            x[i] = where(done, y[i], x[i])
        if not anywhere(due):
            x[SIZE] = where(done, x[SIZE] - hazard, x[SIZE])
            return True
        wait = arrival(first, last, x[SIZE], h - now)[0]
        then = where(due, now + wait, now)
        clock, choice = draw_jump(bits, due, z, taken)
        x[SIZE] = where(due, clock, where(done, x[SIZE] - hazard, x[SIZE]))
        take_noise(w, finer[0], finer[1], h, now, then, z, taken)
        step(t + now, maximum(then - now, shortest), x, taken, c, y)
        if WATCH:
            settle(t + now, maximum(then - now, shortest), x, y, taken, c, p, finer, now < 0.0)
        jump(t, h, then, y, choice, z, c, table, y)
        for i in range(SIZE):
            x[i] = where(due, y[i], x[i])
        now, active = then, due
        step(t + now, maximum(h - now, shortest), x, w, c, y)


def advance(
    streams: Any,
    jump_streams: Any,
    state: Any,
    normals: Any,
    scratch: Any,
    noise: Any,
    c: Any,
    table: Any,
    steps: Any,
    coupling: Any,
) -> bool:
    """False if a rate cannot be used. The first two rows of scratch then hold it and its time."""
    start, stop, t0, h, k0 = steps
    y, w, p, spare = rows(scratch, 0), rows(scratch, 1), rows(scratch, 4), rows(scratch, 5)
    finer = rows(noise, 0), coupling[0] if COUPLED else 1, spare
    for block in range(len(state)):
        bits, x = rows(streams, block), rows(state, block)
        for k in range(start, stop):
            t = t0 + (k - k0) * h
            draw_noise(bits, rows(normals, block), w, finer[0], spare, k, h, coupling)
            step(t, h, x, w, c, y if JUMPS or WATCH else x)
            if JUMPS:
                if not with_jumps(rows(jump_streams, block), t, h, x, scratch, finer, c, table):
                    return False
            elif WATCH:
                settle(spread(t), spread(h), x, y, w, c, p, finer, spread(0.0) == 0.0)
                for i in range(SIZE):
                    x[i] = y[i]
            if STABLE:
                kick(t, h, x, w, c, x)
    return True


def jump_by_jump(
    streams: Any, state: Any, scratch: Any, c: Any, table: Any, t: float, h: float, most: int
) -> int:
    """Take each block through the time h, in which the row after its clock says how far it is.

    It stops at a block that needs over `most` jumps or meets a rate that cannot be used, and gives
    that block's number. The first row of scratch then holds the rates.
    """
    y, z = rows(scratch, 0), rows(scratch, 1)
    for block in range(len(state)):
        bits, x = rows(streams, block), rows(state, block)
        clock, now, left = x[SIZE], x[SIZE + 1], most
        while True:
            total, least = rates(t, h, now, x, x, c)
            faulty = (least < LEAST_RATE) | (total - total != 0.0)
            if left == 0 or anywhere(faulty):
                x[SIZE], x[SIZE + 1], y[0] = clock, now, where(least < LEAST_RATE, least, total)
                return block
            hazard = total * (h - now)
            due = clock < hazard
            then = where(due, now + clock / total, h)
            if WATCH:
                moved(t + now, then - now, x, x, z, c, x)
            if not anywhere(due):
                x[SIZE], x[SIZE + 1] = clock - hazard, h
                break
            fresh, choice = draw_jump(bits, due, z, z)
            jump(t, h, then, x, choice, z, c, table, y)
            for i in range(SIZE):
                x[i] = where(due, y[i], x[i])
            clock, now, left = where(due, fresh, clock - hazard), then, left - 1
    return -1
