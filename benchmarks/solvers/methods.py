"""Each library's schemes, with their errors and times at every number of steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import stats

import compare
import limits
from benchmarks.solvers import diffrax_peer, numpy_peers
from benchmarks.solvers.problems import STEPS, UNTIL
from benchmarks.timing import least_seconds, seconds

PATHS, ERROR_PATHS, SDEINT_PATHS = 2**16, 2048, 96
_TRIAL_STEPS = 64
_LONGEST_RUN = 0.8
"""Seconds. Beyond it a run's time is taken to be proportional to its steps."""


@dataclass(eq=False)
class Method:
    library: str
    scheme: str
    run: Callable
    """From a number of steps to the end states."""
    errors: np.ndarray
    """The mean distance from the true end state, for each of STEPS."""
    paths: float = PATHS

    @cached_property
    def times(self):
        """Seconds for each path."""
        found = []
        for steps in STEPS:
            slow = found and 2 * found[-1] > _LONGEST_RUN
            run = partial(self.run, steps)
            found.append(2 * found[-1] if slow else least_seconds(run))
        return np.array(found) / self.paths

    def steps_for(self, error):
        """Beyond the measured steps, by the order that the nearest three show."""
        x, y, goal = -np.log(self.errors), np.log(STEPS), -np.log(error)
        before = min(goal - x[0], 0) * (y[2] - y[0]) / (x[2] - x[0])
        after = max(goal - x[-1], 0) * (y[-1] - y[-3]) / (x[-1] - x[-3])
        return int(np.ceil(np.exp(np.interp(goal, x, y) + before + after)))

    def time_for(self, error):
        steps = self.steps_for(error)
        fixed = max(2 * self.times[0] - self.times[1], 0)
        return np.interp(steps, (0, *STEPS), (fixed, *self.times)) * max(steps / STEPS[-1], 1)


def _solve(equation, problem, solver, steps):
    options = {"dt": UNTIL / steps, "solver": solver, "replicas": PATHS, "rng": 0}
    options["threads"] = diffrax_peer.CORES
    return limits.solve(equation, x0=problem.x0, save_at=[UNTIL], **options).values[:, 0]


def ours(problem):
    """Formulas and callables take the same steps, so they have the same errors."""
    for solver in ("euler", "milstein", "heun", "srk" if problem.turn else "shark"):
        if solver == "milstein" and not problem.turn:
            continue
        found = compare.convergence(
            problem.as_formulas(),
            x0=problem.x0,
            until=UNTIL,
            dt=UNTIL / STEPS[0],
            levels=len(STEPS),
            solver=solver,
            replicas=4096,
        )
        errors = np.array([error.value for error in found.strong.errors])
        for library, equation in (
            ("limitlab", problem.as_formulas()),
            ("limitlab, callables", problem.as_callables()),
        ):
            yield Method(library, solver, partial(_solve, equation, problem, solver), errors)


def peers(problem):
    mine = _solve(problem.as_formulas(), problem, None, 8 * _TRIAL_STEPS)

    def fastest(setups):
        for name, setup in setups.items():
            theirs = setup(_TRIAL_STEPS)  # This call compiles.
            if theirs.dtype != np.float64 or stats.ks_2samp(mine, theirs).statistic.max() > 0.04:
                raise SystemExit(f"A peer ({name}) did not solve the same problem.")
        trial = {name: partial(setup, _TRIAL_STEPS) for name, setup in setups.items()}
        return min(trial, key=lambda name: min(map(seconds, [trial[name]] * 2)))

    if problem.rate:
        increments, reference = numpy_peers.jump_reference(problem, ERROR_PATHS)
    else:
        shared = diffrax_peer.SharedPaths(problem, ERROR_PATHS)
        increments, reference = shared.increments(), shared.reference

    def errors(ends):
        with np.errstate(all="ignore"):
            gaps = (end - reference[: len(end)] for end in map(ends, STEPS))
            return np.array([np.linalg.norm(gap, axis=1).mean() for gap in gaps])

    winners = set()
    for scheme in diffrax_peer.schemes(problem):
        setups = diffrax_peer.setups(problem, scheme, PATHS)
        if scheme not in ("Euler", "ItoMilstein", "SEA"):  # One of each kind tries every set-up.
            setups = {name: setups[name] for name in winners}
        winners.add(name := fastest(setups))
        yield Method("diffrax", scheme, setups[name], errors(shared.solver(scheme)))
    setups = numpy_peers.loop_setups(problem, PATHS)
    run = setups[fastest(setups)]
    yield Method(
        "NumPy", "Euler", run, errors(partial(numpy_peers.loop_along, problem, increments))
    )
    for scheme in () if problem.rate else numpy_peers.SDEINT_SCHEMES:
        ends = partial(numpy_peers.sdeint_ends, problem, scheme)
        along = partial(ends, SDEINT_PATHS, increments=increments)
        # It uses one core, and is credited with a perfect speed-up on all.
        yield Method("sdeint", scheme, partial(ends, 4), errors(along), 4 * diffrax_peer.CORES)
