"""Hand a stepper to the engine, in a kernel where that pays, and with a limit on its work."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from limitcore import inputs
from limitcore.engine import LANES
from limitcore.engine.executor import Execution, simulate
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Batch, Simulation
from limitcore.inputs import Array
from limits.sde.equations.callables import Function
from limits.sde.equations.terms import Formulas, Terms
from limits.sde.equations.traced import agrees
from limits.sde.stepping.compiled import Compiled, Program, least_steps
from limits.sde.stepping.events import TooStiffError
from limits.sde.stepping.numpy_steps import OVERHEAD, NumPySteps
from limits.sde.stepping.stepper import FastMeansError, Stepper

_CHECKED_SAVES = 4
_MOST_WORK = 2048
"""Of a step, as the engine is told it. More would make groups too small to be worth starting."""
_WORTH_TRACING = 2e7
"""Steps of one replica. In fewer, NumPy is done with a callable before a kernel is compiled."""
_MOST_HALVING = {True: 4e10, False: 4e9}
"""Replicas × dim × attempts beyond the grid's steps, compiled or not: a few minutes."""
_LATER_BLOCKS = 64
"""They may make so many times as many attempts as the first, which stands for the average."""
BLOW_UP = (
    "If the equation itself explodes, stop sooner. If a coefficient is undefined there, give "
    "bounds. Otherwise use a smaller dt, and leave solver out, so that the steps adapt."
)


class Batches(NamedTuple):
    """A way to advance replicas, in a kernel and in its NumPy twin."""

    in_lanes: Callable[[Program, Streams], Batch]
    in_numpy: Callable[[Stepper, Streams], Batch]


STEPS = Batches(Compiled, NumPySteps)


def pays_to_compile(stepper: Stepper, steps: float = np.inf) -> bool:
    is_traced = any(term.function for term in stepper.terms)
    least = max(least_steps(stepper), _WORTH_TRACING * is_traced)
    return stepper.compiled and least < np.inf and len(stepper.x0) * steps >= least


def affordable(stepper: Stepper, work: float, *, compiled: bool) -> float:
    """Give the steps of one replica that make up so much work, in replicas × dim × steps."""
    overhead = 16 * LANES * stepper.terms.dim if compiled else OVERHEAD
    rows = LANES if _has_one_path(stepper) else len(stepper.x0)
    return work / (rows * stepper.terms.dim + overhead)


def _has_one_path(stepper: Stepper) -> bool:
    """Without noise, one start has one path. A single block of replicas then serves for all."""
    terms, x0 = stepper.terms, stepper.x0
    is_decided = terms.formulas and not (terms.random or terms.collective)
    return is_decided and len(x0) > LANES and not np.ptp(x0, axis=0).any()


def most_attempts(stepper: Stepper) -> float:
    """Give the steps that one replica may take beyond those that were asked for."""
    compiled = pays_to_compile(stepper)
    return affordable(stepper, _MOST_HALVING[compiled], compiled=compiled)


def walked(
    stepper: Stepper, source: Source, options: Execution, rate: float, batches: Batches = STEPS
) -> Array:
    """Give (replicas, saves, dim + functionals). `rate` is that of the jumps at the start."""
    terms, grid = stepper.terms, stepper.grid
    x0 = stepper.x0
    if _has_one_path(stepper):
        inputs.within_memory(len(x0), len(grid.saves), terms.dim + len(stepper.watch.watched))
        one = walked(replace(stepper, x0=x0[:LANES]), source, options, rate, batches)[:1]
        return one.repeat(len(x0), axis=0)
    # A step's work, which sizes the groups and the first chunk.
    work = (stepper.cells or 1) * (1 + 20 * rate * grid.longest)
    steps = work * grid.stops[-1] * (8 if terms.channels else 1)
    # How many jumps an exact simulation will make is not known beforehand.
    compiled = pays_to_compile(stepper, steps if batches is STEPS else np.inf)
    run = partial(_simulated, source=source, options=options, work=work, batches=batches)
    try:
        if stepper.control and not compiled and pays_to_compile(stepper):
            repaid = max(least_steps(stepper) * terms.dim, _WORTH_TRACING)
            try:
                return run(_limited(stepper, repaid, compiled=False), compiled=False)
            except TooStiffError:
                compiled = True
        found = run(
            _limited(stepper, _MOST_HALVING[compiled], compiled=compiled), compiled=compiled
        )
    except FastMeansError:
        assert stepper.control is not None
        together = replace(stepper, control=stepper.control._replace(together=True))
        return walked(together, source, options, rate, batches)
    if compiled and not _agrees_along(stepper, found):
        return walked(replace(stepper, compiled=False), source, options, rate, batches)
    return found


def glimpses(stepper: Stepper, source: Source, steps: list[int], rows: int) -> list[Array]:
    """Give the states of a few replicas after these numbers of steps."""
    streams = Streams(source, 0, min(rows, len(stepper.x0)))
    compiled = pays_to_compile(stepper, stepper.grid.stops[-1])
    batch = Compiled(Program(stepper), streams) if compiled else NumPySteps(stepper, streams)
    found = []
    for start, stop in pairwise([0, *steps]):
        with np.errstate(all="ignore"):
            if stop > start:
                batch.advance(start, stop)
            found.append(batch.observe()[:, : stepper.terms.dim].copy())
    return found


def _limited(stepper: Stepper, work: float, *, compiled: bool) -> Stepper:
    if (control := stepper.control) is None:
        return stepper
    most = min(control.most, affordable(stepper, work, compiled=compiled))
    return replace(stepper, control=control._replace(most=most))


def _simulated(
    stepper: Stepper,
    source: Source,
    options: Execution,
    work: float,
    batches: Batches,
    *,
    compiled: bool,
) -> Array:
    terms, grid, control = stepper.terms, stepper.grid, stepper.control
    start = partial(batches.in_numpy, stepper)
    if compiled:
        program = Program(stepper)
        if control and not terms.means:
            # One block shows at once whether the run is affordable, and how much work it is.
            pilot = Compiled(program, Streams(source, 0, min(LANES, len(stepper.x0))))
            pilot.advance(0, int(grid.stops[-1]))
            work *= 1 + 2 * pilot.attempts[0] / max(grid.stops[-1], 1)
            later = control._replace(most=_LATER_BLOCKS * control.most)
            program.stepper = replace(stepper, control=later)
        start = partial(batches.in_lanes, program)
    # A callable may keep state, or couple the replicas in a way that trials did not show.
    read = compiled or (terms.formulas and not any(term.function for term in terms))
    apart = read or options.get("threads") not in (None, 1) or options.get("client") is not None
    is_traced = all(term.exprs_read is not None for term in terms if isinstance(term, Function))
    functionals = len(stepper.watch.watched)
    doubt = "If a functional is undefined there, change its formula. " if functionals else ""
    doubt += "Stable noise with a small alpha can itself overflow. " if terms.stable else ""
    simulation = Simulation(
        start,
        width=terms.dim + functionals,
        state_size=int(min(terms.dim * work, _MOST_WORK)) if compiled else _in_cache(terms),
        overflow=lambda k: f"at step {k:,}, time {grid.time(k):.6g}. {doubt}{BLOW_UP}",
        threaded=apart,
        whole=not (apart or is_traced) or terms.collective,
        compiled=compiled,
    )
    return simulate(simulation, grid.saves, replicas=len(stepper.x0), source=source, **options)


def _in_cache(terms: Terms) -> int:
    """Give a size of state that makes NumPy's groups small enough for the processor's cache.

    Formulas take a call for each column, which only a longer column repays.
    """
    by_columns = isinstance(terms.drift, Formulas) and not terms.drift.function
    return min(16 * terms.dim, 512 if by_columns else 4096)


def _agrees_along(stepper: Stepper, paths: Array) -> bool:
    """Hold traced formulas against their callables, on states that all the replicas reached."""
    terms, grid = stepper.terms, stepper.grid
    if not any(term.function for term in terms):
        return True
    saves = np.unique(np.linspace(0, len(grid.saves) - 1, _CHECKED_SAVES).round().astype(int))
    return agrees(terms, ((grid.time(grid.saves[k]), paths[:, k, : terms.dim]) for k in saves))
