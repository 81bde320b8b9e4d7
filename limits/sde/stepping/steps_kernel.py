"""Kernel template: a scheme's steps, cut at the jumps. `NumPySteps` is its NumPy twin.

A block's state is x, the records of the functionals, and the integral of the rate that is left
until its next jump. The noise w has the rows of `stepper.Columns`. `cells` holds the same for equal
parts of the step, so that a coarse grid can follow the Brownian path of a fine one.

A replica whose step is too long for its drift takes the two halves in its place, and so on down a
binary tree. A block walks through the union of its replicas' trees. The noise of each half is a
function of the replica and of the node, so all runs with one seed follow one Brownian path.
"""

import math
from typing import Any

import numpy as np

from limitcore.engine.draws import (
    branch,
    exponential,
    exponential_pair,
    normal_pair,
    step_normals,
    uniform,
)
from limitcore.engine.elementary import maximum, minimum
from limitcore.engine.jumps import LEAST_RATE
from limitcore.engine.jumps_kernel import draw_jump
from limitcore.engine.lanes import (
    Lanes,
    Rows,
    all_below_two,
    anywhere,
    apart,
    as_bits,
    gather,
    inline,
    rows,
    spread,
    where,
)
from limitcore.engine.streams import next_node
from limits.sde.equations.marks import EDGE, GUIDES
from limits.sde.stepping.events import (
    BAD_RATE,
    BLOWN_UP,
    DEEPEST,
    MOST_JUMPS,
    SHORTEST,
    TOO_STIFF,
)

# Generated from the equation. Constants let LLVM unroll the loops and drop what is not used.
SIZE, NOISES, SCORES, WIDTH, KICKS, DEPTHS, EXPONENTIALS, END = 1, 1, 1, 1, 1, 1, 1, 1
DRAWS, KICK_DRAWS = 2, 2
AREA, LEVY, STABLE, WATCH, EXTREMES, COUPLED = False, False, False, False, False, False
JUMPS, VARYING, CHOICE, CELLS, THROUGH_CELLS = False, False, False, False, False
HALVING, BY_DEPTH = False, False
LINES, TESTED = (0,), (0,)
# Each of these stores its result in its last argument. c holds the constants.
step: Any = None  # (t, h, x, w, c, y): where the scheme takes x
reaches: Any = None  # (t, h, x, y, w, c, p): how far that step's bridges go
bridges: Any = None  # (t, h, x, y, c, p): what they are drawn from, as in `watch.Bridges`
moves: Any = None  # (t, h, x, w, c, p): how far some noise moves them
moved: Any = None  # (t, h, x, y, p, c, y): the state after it, with walls and functionals
jump: Any = None  # (t, h, now, x, choice, z, c, table, y): the state after a jump
kick: Any = None  # (t, h, x, w, c, x): the state after the stable noise
# These return a tuple.
rates: Any = None  # (t, h, now, x, y, c) ↦ their sum at y, the least
square: Any = None  # (t, h, x, w, c) ↦ (h · rate)², which says whether the step is too long
increments: Any = None  # (h, u) ↦ a stable increment, and any depth
arrival: Any = None
divide: Any = None
peak: Any = None

child = inline(next_node)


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


@apart
def draw_kicks(bits: Rows, length: float, u: Rows, w: Rows, first: int) -> None:
    """Draw the stable noises into the rows of w that begin at `first`."""
    for i in range(DEPTHS - KICKS):
        for r in range(KICK_DRAWS):
            u[r] = uniform(bits)
        drawn = increments(length, u)
        w[first + KICKS + i] = drawn[0]
        if EXPONENTIALS > DEPTHS:
            w[first + DEPTHS + i] = drawn[-1]


@inline
def draw_noise(
    bits: Rows, z: Rows, w: Rows, cells: Rows, spare: Rows, k: int, h: float, coupling: Any
) -> None:
    count, swapped, terms, remainder = coupling
    count = count if COUPLED else 1
    length = h / count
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
        for i in range(SCORES, WIDTH):
            w[i] = z[first + i]
            if CELLS:
                cells[j * END + i] = z[first + i]
        if STABLE:
            draw_kicks(bits, length, spare, cells, j * END)
            for i in range(EXPONENTIALS - DEPTHS):
                w[DEPTHS + i] = maximum(w[DEPTHS + i], cells[j * END + DEPTHS + i] - w[KICKS + i])
            for i in range(KICKS, DEPTHS):
                w[i] += cells[j * END + i]
        odd = (k * count + j) % 2
        for i in range(END - EXPONENTIALS):
            row = 2 * (WIDTH + i)
            if not odd:
                z[row], z[row + 1] = exponential_pair(bits)
            w[EXPONENTIALS + i] = z[row + odd]
            if CELLS:
                cells[j * END + EXPONENTIALS + i] = z[row + odd]


@inline
def halve_noise(bits: Rows, h: float, w: Rows, later: Rows, z: Rows) -> None:
    """Leave the first half's noise in w. The draws for the step's end go to the `later` half."""
    for i in range(0, WIDTH, 2):
        z[i], z[i + 1] = normal_pair(bits)
    for i in range(NOISES):
        if AREA:
            dw, w[NOISES + i], later[NOISES + i] = divide(
                h, h / 2, w[i], w[NOISES + i], z[i], z[NOISES + i]
            )
        else:
            dw = 0.5 * w[i] + (0.5 * math.sqrt(h)) * z[i]
        later[i] = w[i] - dw
        w[i] = dw
    for i in range(SCORES, WIDTH):
        later[i] = w[i]
        w[i] = z[i]
    for i in range(WIDTH, KICKS):  # Lévy areas matter only to a study of a scheme's own steps.
        later[i] = w[i] = 0.0
    for i in range(EXPONENTIALS, END):
        later[i] = w[i]
        w[i] = exponential(bits)
    if STABLE:  # Their bridge has no simple law, but no choice of a step has looked at them.
        draw_kicks(bits, h / 2, z, w, 0)
        draw_kicks(bits, h / 2, z, later, 0)


@inline
def through_cells(
    t: Lanes, h: Lanes, x: Rows, y: Rows, w: Rows, c: Any, finer: Any, whole: Lanes, p: Rows
) -> None:
    """The reaches of bridges that go through the points of the finer grid."""
    cells, count, bridge, path = finer
    extremes = len(LINES)
    at, best = extremes + NOISES, 2 * extremes + NOISES
    bridges(t, h, x, y, c, bridge)
    for q in range(extremes):
        path[at + q] = path[best + q] = bridge[q]
    for j in range(count):
        for i in range(NOISES):
            path[i] = cells[j * END + i] - w[i] * (1 / count)
        moves(t, h, x, path, c, path)
        for q in range(extremes):
            last = path[at + q] + path[q] + (bridge[extremes + q] - bridge[q]) * (1 / count)
            e = cells[j * END + EXPONENTIALS + LINES[q]]
            reach = bridge[2 * extremes + q] * (0.5 / count) * e
            path[best + q] = maximum(path[best + q], peak(path[at + q], last, reach)[0])
            path[at + q] = last
    for q in range(extremes):
        reach = (path[best + q] - bridge[q]) * (path[best + q] - bridge[extremes + q])
        p[q] = where(whole, maximum(reach, spread(0.0)), p[q])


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
    for i in range(SCORES, WIDTH):
        taken[i] = z[i]
    for i in range(WIDTH, KICKS):  # Steps with a jump are too few for their areas to matter.
        w[i] = 0.0


@inline
def settle(
    t: Lanes, h: Lanes, x: Rows, y: Rows, w: Rows, c: Any, p: Rows, finer: Any, whole: Lanes
) -> None:
    """Turn y into the state after the step. `whole` marks the lanes whose step is not cut."""
    if EXTREMES:
        reaches(t, h, x, y, w, c, p)
        if THROUGH_CELLS and finer[1] > 1:
            through_cells(t, h, x, y, w, c, finer, whole, p)
    if WATCH:
        moved(t, h, x, y, p, c, y)


@inline
def copy_rows(source: Rows, first: int, target: Rows, place: int, count: int) -> None:
    for i in range(count):
        target[place + i] = source[first + i]


@inline
def is_mild(x: Rows, box: Any) -> bool:
    """Whether all lanes are in the box of `mild.mild_box`."""
    words = as_bits(spread(0.0))
    for j in range(len(TESTED)):
        words = words | as_bits(x[TESTED[j]] * box[0, TESTED[j]] - box[1, TESTED[j]])
    return all_below_two(words)


@inline
def with_jumps(
    bits: Rows,
    t: float,
    h: float,
    x: Rows,
    active: Lanes,
    control: Any,
    scratch: Any,
    finer: Any,
    c: Any,
    table: Any,
) -> tuple[bool, Lanes]:
    """Finish the active lanes' step, whose end without jumps is in y.

    Say whether the rates could be used. Also mark the lanes that jumped to where the rest of the
    step is too long. Those are put back to the step's start, and so is the noise.
    """
    y, w, taken, z = rows(scratch, 0), rows(scratch, 1), rows(scratch, 2), rows(scratch, 3)
    p, kept, shortest = rows(scratch, 4), rows(scratch, 7), spread(SHORTEST * h)
    now, too_long, has_jumped = spread(0.0), active ^ active, False
    words = bits[0], bits[1], bits[2], bits[3]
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
                return False, too_long
        if WATCH:
            settle(t + now, maximum(h - now, shortest), x, y, w, c, p, finer, now == 0.0)
        for i in range(SIZE):
            x[i] = where(done, y[i], x[i])
        if not anywhere(due):
            x[SIZE] = where(done, x[SIZE] - hazard, x[SIZE])
            break
        if HALVING and not has_jumped:
            has_jumped = True
            copy_rows(x, 0, kept, 0, SIZE + 1)
            copy_rows(w, 0, kept, SIZE + 1, END)
            copy_rows(finer[0], 0, kept, SIZE + 1 + END, finer[1] * END)
        wait = arrival(first, last, x[SIZE], h - now)[0]
        then = where(due, now + wait, now)
        clock, choice = draw_jump(bits, due, z, taken, (CHOICE, EXPONENTIALS, END, DRAWS))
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
        if HALVING and not is_mild(x, control[0]):
            rest = square(t + now, maximum(h - now, shortest), x, w, c)[0]
            too_long = too_long | (active & ~(rest <= control[1]))
            active = active & ~too_long
    if HALVING and has_jumped:
        for i in range(SIZE + 1):
            x[i] = where(too_long, kept[i], x[i])
        for i in range(4):
            bits[i] = where(too_long, words[i], bits[i])
        copy_rows(kept, SIZE + 1, w, 0, END)
        copy_rows(kept, SIZE + 1 + END, finer[0], 0, finer[1] * END)
    return True, too_long


@inline
def without_jumps(t: float, h: float, x: Rows, scratch: Any, finer: Any, c: Any) -> None:
    """Turn y, where the scheme took x, into the state after the step."""
    y, w, p = rows(scratch, 0), rows(scratch, 1), rows(scratch, 4)
    if WATCH:
        settle(spread(t), spread(h), x, y, w, c, p, finer, spread(0.0) == 0.0)
    if STABLE:
        kick(t, h, y, w, c, y)


@inline
def in_halves(
    block: int,
    k: int,
    t: float,
    h: float,
    x: Rows,
    scratch: Any,
    finer: Any,
    shared: Any,
    tree: Any,
) -> int:
    """Take step k of the grid, halved wherever it is too long for a lane. Give any fault's code.

    The later halves wait on a stack, each with its noise, its lanes, its time, depth and node.
    """
    jump_streams, constants, table = shared
    keys, bits, stack, places, nodes, attempts, control, most = tree
    y, w, z = rows(scratch, 0), rows(scratch, 1), rows(scratch, 3)
    cells, count, bridge, path = finer
    waiting, depth, node = 0, 0, child(np.uint64(k), np.uint64(2))
    while True:
        c = constants[depth if BY_DEPTH else 0]
        step(t, h, x, w, c, y)
        if not JUMPS:
            without_jumps(t, h, x, scratch, (cells, count, bridge, path), c)
        active = (x[SIZE] < math.inf) if depth == 0 else (w[END] == 1.0)  # Padding stays behind.
        too_long = active ^ active
        if not (JUMPS and is_mild(x, control[0])):
            too_long = active & ~(square(t, h, x, w, c)[0] <= control[1])
        if JUMPS:
            own = rows(jump_streams, block)
            now = cells, count, bridge, path
            is_usable, more = with_jumps(
                own, t, h, x, active ^ too_long, control, scratch, now, c, table
            )
            if not is_usable:
                return BAD_RATE
            too_long = too_long | more
            if STABLE:
                kick(t, h, x, w, c, y)
        if STABLE or not JUMPS:
            for i in range(SIZE):
                x[i] = where(active ^ too_long, y[i], x[i])
        if anywhere(too_long):
            attempts[block] += 2
            if depth == DEEPEST or attempts[block] > most:
                y[0], y[1] = h, t
                return BLOWN_UP if depth == DEEPEST else TOO_STIFF
            later = rows(stack, waiting)
            if count == 2:  # The finer grid's own steps are the halves.
                copy_rows(cells, 0, w, 0, END)
                copy_rows(cells, END, later, 0, END)
                nodes[waiting] = child(np.uint64(2 * k + 1), np.uint64(2))
                node, count = child(np.uint64(2 * k), np.uint64(2)), 1
            else:
                branch(rows(keys, block), node, rows(bits, 0))
                halve_noise(rows(bits, 0), h, w, later, z)
                nodes[waiting] = child(node, np.uint64(4))
                node = child(node, np.uint64(3))
            w[END] = later[END] = where(too_long, 1.0, 0.0)
            depth, h = depth + 1, h / 2
            places[waiting, 0], places[waiting, 1], places[waiting, 2] = t + h, h, depth
            waiting += 1
        elif waiting == 0:
            return 0
        else:
            waiting -= 1
            t, h, depth = places[waiting, 0], places[waiting, 1], int(places[waiting, 2])
            node = nodes[waiting]
            copy_rows(rows(stack, waiting), 0, w, 0, END + 1)
        if JUMPS:
            copy_rows(w, 0, cells, 0, SCORES)


def advance(
    streams: Any,
    jump_streams: Any,
    state: Any,
    normals: Any,
    scratch: Any,
    noise: Any,
    constants: Any,
    table: Any,
    steps: Any,
    coupling: Any,
    tree: Any,
) -> int:
    """Give 0, or a fault's code. The first two rows of scratch then hold a value and its time."""
    start, stop, t0, h, k0 = steps
    y, w, spare, c = rows(scratch, 0), rows(scratch, 1), rows(scratch, 5), constants[0]
    finer = rows(noise, 0), coupling[0] if COUPLED else 1, spare, rows(scratch, 6)
    for block in range(len(state)):
        bits, x = rows(streams, block), rows(state, block)
        for k in range(start, stop):
            t = t0 + (k - k0) * h
            draw_noise(bits, rows(normals, block), w, finer[0], spare, k, h, coupling)
            if HALVING and (JUMPS or not is_mild(x, tree[6][0])):
                shared = jump_streams, constants, table
                fault = in_halves(block, k, t, h, x, scratch, finer, shared, tree)
                if fault != 0:
                    return fault
            elif JUMPS:
                step(t, h, x, w, c, y)
                own, active = rows(jump_streams, block), x[SIZE] < math.inf  # Padding never jumps.
                if not with_jumps(own, t, h, x, active, tree[6], scratch, finer, c, table)[0]:
                    return BAD_RATE
                if STABLE:
                    kick(t, h, x, w, c, x)
            elif WATCH or STABLE:
                step(t, h, x, w, c, y)
                without_jumps(t, h, x, scratch, finer, c)
                copy_rows(y, 0, x, 0, SIZE)
            else:
                step(t, h, x, w, c, x)
    return 0
