"""`itoint` and `stratint`, with the signatures and shapes of the sdeint package."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitcore import DivergenceError, InputError, inputs
from limitcore.inputs import Array, Seed
from limits import sdeint_schemes
from limits.sde import JumpDiffusion
from limits.sde.field import Field
from limits.sde.integration import BLOW_UP, Integration
from limits.sde.schemes import SOLVERS

OfOnePath = Callable[[Any, float], Any]
_FEWEST_TO_BATCH = 4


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
    inputs.one_of("solver", solver, (None, *SOLVERS, *theirs))
    times = inputs.vector("tspan", tspan)
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise InputError(f"tspan must be two or more increasing times: {inputs.shown(times)}.")
    if not isinstance(generator, np.random.Generator | np.random.RandomState):
        generator = np.random.default_rng(inputs.seed(generator))
    if replicas is None and np.ndim(given) == 3:
        replicas = len(given)
    count = 1 if replicas is None else inputs.count("replicas", replicas)
    system = _System(f, g, y0, times[0])
    inputs.within_memory(count, len(times), len(system.start))
    dw = _increments(given, (count, len(times) - 1, system.noises), replicas is None)
    if solver in theirs:
        name = sdeint_schemes.chosen(solver, stratonovich)
        each = [None] * count if dw is None else dw
        paths = np.array([sdeint_schemes.path(name, f, g, y0, times, w, generator) for w in each])
    else:
        paths = system.restored(_paths(system, stratonovich, times, count, dw, generator, solver))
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


def _paths(
    system: "_System",
    stratonovich: bool,
    times: Array,
    count: int,
    dw: Array | None,
    generator: Any,
    name: str | None,
) -> Array:
    equation = JumpDiffusion(
        drift=system.drift,
        diffusion=system.diffusion,
        interpretation="stratonovich" if stratonovich else "ito",
    )
    x = np.tile(system.start, (count, 1))
    # A few copies of the start show the kind of noise, even for one path.
    integration = Integration.of(equation, x[[0] * 9], times[1:], name, times[0])
    solver, paths = integration.solver, np.empty((len(times), *x.shape))
    field = Field(integration.terms, {}, solver._stratonovich)
    paths[0], shape = x, (count, system.noises)
    with np.errstate(all="ignore"):
        for k, (t, h) in enumerate(zip(times.tolist(), np.diff(times).tolist(), strict=False)):
            w = generator.normal(0.0, h**0.5, shape) if dw is None else dw[:, k]
            area = generator.normal(0.0, (h / 12) ** 0.5, shape) if solver._area else None
            paths[k + 1] = x = solver._step(field, t, h, x, w, area)
            if not np.isfinite(x).all():
                remedy = BLOW_UP.replace("a smaller dt", "a finer tspan").partition(" If ")[0]
                raise DivergenceError(
                    f"A path became infinite or NaN at time {t + h:.6g}. {remedy}"
                )
    integration.warn_if_unstable(float(np.diff(times)[-1]), x)
    return np.ascontiguousarray(paths.transpose(1, 0, 2))


class _System:
    """f and G of one path, as coefficients of all. Complex states become pairs of real ones."""

    def __init__(self, f: OfOnePath, g: Any, y0: Any, t0: float) -> None:
        columns = [g] if callable(g) else g if isinstance(g, list | tuple) else [None]
        if not columns or not all(map(callable, [f, *columns])):
            raise InputError("f and G must be functions of (y, t). G may be a list of its columns.")
        self._complex = np.iscomplexobj(y0)
        pairs = np.atleast_1d(y0).astype(complex).view(float) if self._complex else y0
        self.start = inputs.vector("y0", pairs)
        y = self.restored(self.start)
        self._f, *self._g = (_Batched(each, y, np.ndim(y0) == 0, t0) for each in (f, *columns))
        self._f.require("f", (len(y),))
        self.noises = len(columns)
        if callable(g):
            self.noises = (self._g[0].shape[1:2] or (1,))[0]
            self._g[0].require("G", (len(y), self.noises))
        else:
            for column in self._g:
                column.require("Each function in G", (len(y),))

    def restored(self, x: Array) -> Any:
        return np.ascontiguousarray(x).view(complex) if self._complex else x

    def drift(self, t: float, x: Array) -> Array:
        return self._real(self._f(self.restored(x), t))

    def diffusion(self, t: float, x: Array) -> Array:
        first, *others = (column(self.restored(x), t) for column in self._g)
        return self._real(first if first.ndim == 3 else np.stack([first, *others], axis=2))

    def _real(self, values: Any) -> Array:
        if not self._complex:
            return values
        pairs = np.stack([values.real, values.imag], axis=2)
        return pairs.reshape(len(values), -1, *values.shape[2:])


class _Batched:
    """A function of one path, applied to many.

    Most also work on y of shape (d, replicas), which is far faster. Each such call is checked
    against a call for one replica, a different one each time, and one mismatch ends it.
    """

    def __init__(self, function: OfOnePath, y: Any, scalar: bool, t: float) -> None:
        self._function, self._calls, self._batches = function, 0, True
        try:  # With a number for y0, sdeint passes arrays unless the function returns a number.
            self._scalar = scalar and np.ndim(function(y[0], t)) == 0
        except (TypeError, IndexError):
            self._scalar = False
        self.shape = np.shape(self._one(y.copy(), t))

    def require(self, name: str, shape: tuple[int, ...]) -> None:
        if self.shape != shape and not self._scalar:
            raise InputError(
                f"{name} returned shape {self.shape}, and must return {shape} for this y0. G is a "
                "matrix with a row for each coordinate, so write diagonal noise with numpy.diag."
            )
        self.shape = shape

    def _one(self, y: Any, t: float) -> Any:
        return self._function(y[0] if self._scalar else y, t)

    def __call__(self, y: Any, t: float) -> Any:
        shape = (len(y), *self.shape)
        if self._batches and len(y) >= _FEWEST_TO_BATCH:
            self._calls += 1
            row = self._calls * 7919 % len(y)
            expected = np.reshape(np.array(self._one(y[row].copy(), t)), self.shape)
            try:
                together = np.asarray(self._one(y.T.copy(), t))
                if together.size == expected.size:
                    values = np.broadcast_to(together.reshape(self.shape), shape)
                elif self._scalar or together.shape == (*self.shape, len(y)):
                    values = np.moveaxis(together.reshape(*self.shape, len(y)), -1, 0)
                else:
                    raise ValueError
                if np.allclose(values[row], expected, rtol=1e-12, atol=1e-15):
                    return values
            except Exception:
                pass
            self._batches = False
        return np.array([np.array(self._one(each, t)) for each in y]).reshape(shape)
