"""`itoint` and `stratint`, with the signatures and shapes of the sdeint package."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array, Seed
from limits.sde.equation import SDE
from limits.sde.field import Field
from limits.sde.integration import BLOW_UP, Integration
from limits.sde.schemes import SOLVERS
from limits.sde.terms import Term
from limits.sdeint import sdeint_schemes
from limits.sdeint.functions import Mismatch, OfOnePath, System


def itoint(
    f: OfOnePath,
    G: OfOnePath | Sequence[OfOnePath],
    y0: ArrayLike,
    tspan: ArrayLike,
    generator: Seed = None,
    *,
    dW: ArrayLike | None = None,
    replicas: int | None = None,
    solver: str | None = None,
) -> Array:
    """dy = f(y, t) dt + G(y, t) dW, with one step from each time of `tspan` to the next.

    f returns (d,) and G returns (d, m), or is a list of its m columns. With a number for y0, both
    may work on numbers. The result is (len(tspan), d), and the increments `dW` are
    (len(tspan) − 1, m). With `replicas`, both have that many along a new first axis.
    `solver` is one of `limits.SOLVERS`, or one of sdeint's own, such as "itoSRI2".
    """
    return _integrate(False, f, G, y0, tspan, generator, dW, replicas, solver)


def stratint(
    f: OfOnePath,
    G: OfOnePath | Sequence[OfOnePath],
    y0: ArrayLike,
    tspan: ArrayLike,
    generator: Seed = None,
    *,
    dW: ArrayLike | None = None,
    replicas: int | None = None,
    solver: str | None = None,
) -> Array:
    """dy = f(y, t) dt + G(y, t) ∘ dW. The arguments are those of `itoint`."""
    return _integrate(True, f, G, y0, tspan, generator, dW, replicas, solver)


def _integrate(
    stratonovich: bool,
    f: OfOnePath,
    g: Any,
    y0: Any,
    tspan: ArrayLike,
    generator: Any,
    given: Any,
    replicas: int | None,
    solver: str | None,
) -> Array:
    other = "ito" if stratonovich else "strat"
    theirs = [name for name in sdeint_schemes.NAMES if not name.startswith(other)]
    if isinstance(solver, str) and solver in sdeint_schemes.NAMES and solver not in theirs:
        raise InputError(f'solver="{solver}" is for the other calculus. Call {other}int.')
    inputs.one_of("solver", solver, (None, *SOLVERS, *theirs))
    times = inputs.vector("tspan", tspan)
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise InputError(f"tspan must be two or more increasing times: {inputs.shown(times)}.")
    if not isinstance(generator, np.random.Generator | np.random.RandomState):
        generator = np.random.default_rng(inputs.seed(generator))
    if replicas is None and np.ndim(given) == 3:
        replicas = len(given)
    count = 1 if replicas is None else inputs.count("replicas", replicas)
    system = System(f, g, y0, times[0])
    inputs.within_memory(count, len(times), len(system.start))
    dw = _increments(given, (count, len(times) - 1, system.noises), replicas is None)
    if solver in theirs:
        name = sdeint_schemes.chosen(solver, stratonovich)
        each = [None] * count if dw is None else dw
        g = g if callable(g) else partial(_matrix, g)
        paths = np.array([sdeint_schemes.path(name, f, g, y0, times, w, generator) for w in each])
    else:
        paths = _restarted(
            partial(_paths, system, stratonovich, times, count, dw, solver), generator
        )
        paths = system.restored(paths)
    return paths[0] if replicas is None else paths


def _increments(given: Any, shape: tuple[int, int, int], single: bool) -> Array | None:
    if given is None:
        return None
    dw = inputs.array("dW", given)
    if dw.shape != shape[single:]:
        raise InputError(
            f"dW must have shape {shape[single:]}, with a row for each step and a column for each "
            f"noise{'' if single else ', for each replica'}, but has shape {dw.shape}."
        )
    return dw.reshape(shape)


def _matrix(columns: Sequence[OfOnePath], y: Any, t: float) -> Any:
    return np.column_stack([column(y, t) for column in columns])


def _restarted(paths: Callable[[Any], Array], generator: Any) -> Array:
    """If a function turns out not to work on many paths at once, its earlier steps are suspect."""
    bits = getattr(generator, "bit_generator", None) or generator._bit_generator
    state = bits.state
    while True:
        try:
            return paths(generator)
        except Mismatch:
            bits.state = state


class _Direct(Field):
    """Without the checks of each call, which cost one path more than its functions do."""

    def _value(self, term: Term, t: Any, x: Any, mark: Any = None) -> Any:
        return self.known[term.name](t, x)


def _paths(
    system: System,
    stratonovich: bool,
    times: Array,
    count: int,
    dw: Array | None,
    name: str | None,
    generator: Any,
) -> Array:
    functions: dict[str, Any] = {"drift": system.drift, "diffusion": system.diffusion}
    equation = SDE(**functions, interpretation="stratonovich" if stratonovich else "ito")
    x = np.tile(system.start, (count, 1))
    # A few copies of the start show the kind of noise, even for one path.
    with system.one_by_one():
        integration = Integration.of(equation, x[[0] * 9], times[1:], name, times[0])
    solver, paths = integration.solver, np.empty((len(times), *x.shape))
    field = _Direct(integration.terms, functions, solver._stratonovich)
    paths[0], shape = x, (count, system.noises)
    with np.errstate(all="ignore"):
        for k, (t, h) in enumerate(zip(times.tolist(), np.diff(times).tolist(), strict=False)):
            w = generator.normal(0.0, h**0.5, shape) if dw is None else dw[:, k]
            area = generator.normal(0.0, (h / 12) ** 0.5, shape) if solver._area else None
            paths[k + 1] = x = solver._step(field, t, h, x, w, area)
            if not math.isfinite(x.sum()):
                remedy = BLOW_UP.replace("a smaller dt", "a finer tspan")
                remedy = remedy.replace("give bounds", "clip its argument, as with numpy.maximum")
                raise DivergenceError(
                    f"A path became infinite or NaN at time {t + h:.6g}. {remedy}"
                )
    with system.one_by_one():
        integration.warn_if_unstable(float(np.diff(times)[-1]), x[:32])
    return np.ascontiguousarray(paths.transpose(1, 0, 2))
