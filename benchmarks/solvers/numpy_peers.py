"""Euler's scheme as a NumPy loop over steps, and sdeint's loop over steps for each path."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import sdeint

from benchmarks.solvers.diffrax_peer import CORES
from benchmarks.solvers.problems import STEPS, UNTIL

SDEINT_SCHEMES = ("itoEuler", "itoSRI2")


def _euler(problem, paths, steps, increments, jumps):
    """`jumps(k)` gives the paths that jump at the end of step k, and marks, in some rounds."""
    h, x = UNTIL / steps, [np.full(paths, each) for each in problem.x0]
    for k in range(steps):
        terms = zip(x, problem.drift(np, *x), problem.noise(np, *x), increments(k), strict=True)
        for coordinate, a, b, w in terms:
            coordinate += a * h
            coordinate += b * w if problem.turn else w
        for hit, marks in jumps(k) if problem.rate else ():
            x[0][hit] = x[0][hit] / 2 + marks
    return np.stack(x, axis=1)


def loop_setups(problem, paths):
    """With NumPy's fastest generator, in one batch or in several on threads."""

    def batch(steps, size, seed):
        rng, h = np.random.Generator(np.random.SFC64(seed)), UNTIL / steps
        w = np.empty((problem.dim, size))
        due = rng.exponential(1 / problem.rate, size) if problem.rate else None

        def increments(k):
            return np.multiply(rng.standard_normal(out=w), h**0.5, out=w)

        def jumps(k):
            hit = np.flatnonzero(due < (k + 1) * h)
            while hit.size:
                yield hit, rng.normal(0, 0.5, hit.size)
                due[hit] += rng.exponential(1 / problem.rate, hit.size)
                hit = hit[due[hit] < (k + 1) * h]

        return _euler(problem, size, steps, increments, jumps)

    def run(pieces, steps):
        with ThreadPoolExecutor(CORES) as pool:
            parts = pool.map(partial(batch, steps, paths // pieces), range(pieces))
            return np.concatenate(list(parts))

    return {f"{pieces} batches": partial(run, pieces) for pieces in (1, CORES, 4 * CORES)}


def _coarser(increments, steps):
    return increments.reshape(steps, -1, *increments.shape[1:]).sum(axis=1)


def loop_along(problem, increments, steps):
    """The end states for given increments, and for jumps that are the same at every step size."""
    paths, rng = increments.shape[2], np.random.default_rng(0)
    times = rng.exponential(1 / (problem.rate or 1), (24, paths)).cumsum(axis=0)
    marks, cells = rng.normal(0, 0.5, times.shape), (times * steps / UNTIL).astype(int)

    def jumps(k):
        hits = cells == k
        return [(hits[i], marks[i, hits[i]]) for i in np.flatnonzero(hits.any(axis=1))]

    return _euler(problem, paths, steps, _coarser(increments, steps).__getitem__, jumps)


def jump_reference(problem, paths):
    """Increments, and the loop's own end states with steps 8 times finer than any timed one."""
    steps = 8 * STEPS[-1]
    fine = np.random.default_rng(1).normal(0, (UNTIL / steps) ** 0.5, (steps, problem.dim, paths))
    return _coarser(fine, STEPS[-1]), loop_along(problem, fine, steps)


def sdeint_ends(problem, scheme, paths, steps, increments=None):
    rng, times = np.random.default_rng(0), np.linspace(0, UNTIL, steps + 1)
    given = [None] * paths if increments is None else _coarser(increments, steps).transpose(2, 0, 1)

    def f(y, t):
        return np.array(problem.drift(np, *y))

    def g(y, t):
        return np.diag(problem.noise(np, *y))

    solve = partial(getattr(sdeint, scheme), f, g, np.array(problem.x0), times, generator=rng)
    return np.array([solve(dW=dw)[-1] for dw in given[:paths]])
