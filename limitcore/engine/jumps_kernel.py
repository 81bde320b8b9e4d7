"""Kernel template: Gillespie's exact method, for a state that moves only by jumps.

A block's rows are its state, the integral of the rate that is left until its next jump, and the
time that it has reached in the step. The definitions may keep further rows for themselves.
"""

from typing import Any

from limitcore.engine.draws import exponential, normal_pair, uniform
from limitcore.engine.jumps import LEAST_RATE
from limitcore.engine.lanes import Lanes, Rows, anywhere, inline, rows, where

# The rows of the state, and what each jump draws. The definitions replace these.
SIZE, EXPONENTIALS, END, DRAWS = 1, 0, 0, 0
CHOICE, WATCH = True, False
rates: Any = None  # (t, h, now, x, y, c) ↦ their sum at y, the least
# Each of these stores its result in its last argument. c holds the constants.
jump: Any = None  # (t, h, now, x, choice, z, c, table, y): the state after a jump
moved: Any = None  # (t, h, x, y, p, c, y): the state after a wait, with its functionals


@inline
def draw_jump(bits: Rows, due: Lanes, z: Rows, taken: Rows, wanted: Any) -> tuple[Lanes, Lanes]:
    """Only the streams of the lanes that jump move, so no replica depends on its neighbours."""
    chooses, first_exponential, end, normals = wanted
    before = bits[0], bits[1], bits[2], bits[3]
    clock = exponential(bits)
    choice = uniform(bits) if chooses else clock
    for i in range(first_exponential, end):
        taken[i] = exponential(bits)
    for i in range(0, normals, 2):
        z[i], z[i + 1] = normal_pair(bits)
    for i in range(4):
        bits[i] = where(due, bits[i], before[i])
    return clock, choice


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
            fresh, choice = draw_jump(bits, due, z, z, (CHOICE, EXPONENTIALS, END, DRAWS))
            jump(t, h, then, x, choice, z, c, table, y)
            for i in range(SIZE):
                x[i] = where(due, y[i], x[i])
            clock, now, left = where(due, fresh, clock - hazard), then, left - 1
    return -1
