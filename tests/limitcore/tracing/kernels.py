"""Run a function of arrays through a kernel, with no rule around it."""

import numpy as np

from limitcore.engine.streams import Source, Streams
from limitcore.tracing.step import rows_of, trace_step
from limitcore.tracing.stepping import Lanes, require_match


def unknown_reader(arrays):
    """It cannot be traced, so the kernel must keep every bit."""
    return float(arrays[0])


def through_a_kernel(function, *arrays, exactly=False, checked=False):
    """Give the list of arrays that function(rng, *arrays) returns, as a kernel computes them."""
    with np.errstate(all="ignore"):
        results = function(np.random.default_rng(0), *arrays)
    state = [*arrays, *map(np.zeros_like, results)]

    def stepped(given, numbers, rng):
        own = given[: len(arrays)]
        return [*own, *function(rng, *(each.copy() for each in own))]

    step = trace_step(stepped, state, {}, unknown_reader if exactly else None)
    if checked:
        require_match(step, stepped, rows_of(state)[:100], {})
    lanes = Lanes(step, rows_of(state), Streams(Source(0, "test"), 0, len(state[0])))
    lanes.advance(0, 1, {})
    return step.arrays_of(lanes.rows())[len(arrays) :]
