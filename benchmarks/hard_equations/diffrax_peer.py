"""diffrax's adaptive solvers, on an equation of the list."""

import warnings
from functools import partial
from types import SimpleNamespace

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np

CORES = jax.device_count()
BATCH = 128
"""Replicas for each core in one call. They all wait for the slowest, so a batch is kept small."""
_TREE_DEPTH = 14


def _clipped_sqrt(value):
    """Take a root whose value and derivative stay finite when a step overshoots an edge."""
    return jnp.sqrt(jnp.maximum(value, 1e-200))


_FUNCTIONS = SimpleNamespace(**vars(jnp) | {"sqrt": _clipped_sqrt})


def _coefficient(case, formulas, t, x):
    """Evaluate a formula, a list or a list of lists as an array of the same shape."""
    if isinstance(formulas, list):
        return jnp.stack([_coefficient(case, each, t, x) for each in formulas])
    return jnp.asarray(case.evaluate(formulas, t, x, _FUNCTIONS), float)


def _noises(case):
    diffusion = np.asarray(case.terms["diffusion"], object)
    if diffusion.ndim == 2:
        return diffusion.shape[1]
    return len(case.x0)


def _is_additive(case):
    return "x" not in str(case.terms["diffusion"]).replace("exp", "")


def _terms(case, solver, path):
    """State the equation in the solver's own calculus, Itô's or Stratonovich's."""
    inner = getattr(solver, "solver", solver)
    needs_correction = isinstance(inner, diffrax.AbstractStratonovichSolver)

    def noise(t, x):
        return jnp.atleast_1d(_coefficient(case, case.terms["diffusion"], t, x))

    def matrix(t, x):
        b = noise(t, x)
        return jnp.diag(b) if b.ndim == 1 else b

    def drift(t, x, args):
        a = jnp.broadcast_to(_coefficient(case, case.terms.get("drift", 0), t, x), x.shape)
        if _is_additive(case) or not needs_correction:
            return a
        slopes = jax.jacfwd(matrix, argnums=1)(t, x)
        return a - jnp.einsum("ijk,kj->i", slopes, matrix(t, x)) / 2

    def diffusion(t, x, args):
        b = noise(t, x)
        if b.ndim == 1 and len(b) > 1:
            return lineax.DiagonalLinearOperator(b)
        return matrix(t, x)

    return diffrax.MultiTerm(diffrax.ODETerm(drift), diffrax.ControlTerm(diffusion, path))


def solvers(case, stiff):
    """Choose the solvers that diffrax recommends for this kind of noise, by name.

    Heun's is added because its Brownian tree needs no Lévy area, and so is cheaper. diffrax
    refuses to adapt Euler's step, as that tends to a wrong solution. Its implicit Euler is
    meant for ODEs, and is tried only with additive noise, where the calculus does not matter.
    """
    chosen = {}
    if stiff and _is_additive(case):  # It goes first, or the others may use up its time.
        chosen["ImplicitEuler"] = diffrax.ImplicitEuler()
    chosen["Heun"] = diffrax.Heun()
    if _is_additive(case):
        chosen["ShARK"] = diffrax.ShARK()
        if not stiff:
            chosen["SRA1"] = diffrax.SRA1()
    else:
        chosen["SPaRK"] = diffrax.SPaRK()
        if len(case.x0) == 1:
            chosen["HalfSolver(ItoMilstein)"] = diffrax.HalfSolver(diffrax.ItoMilstein())
    return chosen


def _most_steps(case, solver):
    """Bound the steps of a replica, and so the time of a call, which cannot be interrupted.

    A whole run of calls with so many steps would take most of the time limit, or more. A step
    costs more with each noise, and about three times as much with Lévy areas.
    """
    draws = 2**11 if isinstance(solver, diffrax.AbstractSRK) else 2**12
    return max(draws // _noises(case), 2**9)


def _shortest_step(case):
    """Choose a floor for the step, without which a replica can stall at a pole.

    It is the Brownian tree's resolution, unless the drift at the start needs a shorter step.
    """
    drift = partial(_coefficient, case, case.terms.get("drift", 0), 0.0)
    rate = jnp.abs(jax.jacfwd(drift)(jnp.array(case.x0))).max()
    return jnp.minimum(case.t / 2**_TREE_DEPTH, 0.1 / rate)


def _has_run_away(t, y, args, **kwargs):
    """Say whether a replica has diverged, so that its batch need not wait for it."""
    return ~jnp.all(jnp.abs(y) < 1e8)


def _end_state(case, solver, tolerance, key):
    """Solve for one replica. One that diverges or runs out of steps ends as NaN."""
    area = diffrax.BrownianIncrement
    if isinstance(solver, diffrax.AbstractSRK):
        area = diffrax.SpaceTimeLevyArea
    path = diffrax.VirtualBrownianTree(
        0.0, case.t, tol=case.t / 2**_TREE_DEPTH, shape=(_noises(case),), key=key, levy_area=area
    )
    error_order = None
    if isinstance(solver, diffrax.AbstractImplicitSolver):
        error_order = 1.5  # It declares none for an SDE. This is its strong order plus ½.
    controller = diffrax.PIDController(
        atol=tolerance,
        rtol=tolerance / 100,  # It speeds a far start, but a larger one lets paths run away.
        pcoeff=0.1,  # These are the gains that diffrax recommends for an SDE.
        icoeff=0.3,
        dtmin=_shortest_step(case),
        error_order=error_order,
    )
    solution = diffrax.diffeqsolve(
        _terms(case, solver, path),
        solver,
        t0=0.0,
        t1=case.t,
        dt0=case.t * jnp.minimum(tolerance, 0.5),
        y0=jnp.array(case.x0),
        stepsize_controller=controller,
        adjoint=diffrax.ForwardMode(),
        max_steps=_most_steps(case, solver),
        event=diffrax.Event(_has_run_away),
        throw=False,
    )
    return jnp.where(solution.result == diffrax.RESULTS.successful, solution.ys[0], jnp.nan)


def credit(solver):
    """Give the factor by which a solver's time is too long because it leaves cores idle.

    The implicit solver fails under pmap. It runs on one core, and is credited with a perfect
    speed-up on all.
    """
    if isinstance(solver, diffrax.AbstractImplicitSolver):
        return CORES
    return 1


def compile_batch(case, solver):
    """Compile a function from a tolerance and a seed to end states, (CORES × BATCH, dim)."""

    def on_one_core(tolerance, seed):
        keys = jax.random.split(jax.random.key(seed), BATCH)
        return jax.vmap(partial(_end_state, case, solver, tolerance))(keys)

    def arguments(tolerance, seed):
        return np.full(CORES, tolerance), CORES * seed + np.arange(CORES)

    if isinstance(solver, diffrax.AbstractImplicitSolver):
        whole = jax.jit(jax.vmap(on_one_core))
    else:
        whole = jax.pmap(on_one_core)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*is not marked as converging")
        compiled = whole.lower(*arguments(1.0, 0)).compile()

    def batch(tolerance, seed):
        ends = compiled(*arguments(tolerance, seed))
        return np.asarray(ends).reshape(-1, len(case.x0))

    return batch
