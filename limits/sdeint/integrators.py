"""`itoint` and `stratint`, with the signatures and shapes of the sdeint package."""

import zlib
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limits.sde.schemes.classical import SOLVERS
from limits.sdeint import sdeint_schemes, stepping
from limits.sdeint.functions import Mismatch, Noise, OfOnePath, System
from limits.sdeint.sdeint_schemes import RNG


def itoint(
    f: OfOnePath,
    G: Noise,
    y0: ArrayLike,
    tspan: ArrayLike,
    generator: Seed | RNG = None,
    *,
    dW: ArrayLike | None = None,
    replicas: int | None = None,
    solver: str | None = None,
) -> Array:
    """Integrate an Itô equation, with the call of the sdeint package's `itoint`.

        dy = f(y, t) dt + G(y, t) dW

    Code that was written for sdeint runs with this in its place, and can draw many paths at once.
    For new code, prefer `solve`, which compiles formulas and takes jumps.

    Parameters
    ----------
    f
        The drift f(y, t) of one path, which returns shape (d,).
    G
        The diffusion G(y, t) of one path, which returns shape (d, m) for m noises. Or a list of m
        functions, one for each column.
    y0
        The start, real or complex. If it is a number, f and G may work on numbers.
    tspan
        The increasing times, from that of the start. One step goes from each to the next.
    generator
        A seed or a NumPy generator.
    dW
        Your own Brownian increments, of shape (len(tspan) − 1, m), or with a first axis of
        replicas.
    replicas
        The number of paths. By default one.
    solver
        A name in `SOLVERS`, or one of sdeint's own schemes, such as "itoSRI2". By default one of
        strong order 1 is chosen to suit the noise. It draws Lévy areas if they are needed.

    Returns
    -------
    ndarray
        The path, of shape (len(tspan), d). With replicas, they lie along a new first axis.

    Examples
    --------
    In Itô's sense, dy = ½ y dW keeps its mean.

    >>> import limits
    >>> import numpy as np
    >>> times = np.linspace(0, 1, 21)
    >>> y = limits.itoint(lambda y, t: 0 * y, lambda y, t: y / 2, 1.0, times, 0, replicas=4000)
    >>> print(y.shape, f"{y[:, -1].mean():.1f}")
    (4000, 21, 1) 1.0
    """
    return _integrate(False, f, G, y0, tspan, generator, dW, replicas, solver)


def stratint(
    f: OfOnePath,
    G: Noise,
    y0: ArrayLike,
    tspan: ArrayLike,
    generator: Seed | RNG = None,
    *,
    dW: ArrayLike | None = None,
    replicas: int | None = None,
    solver: str | None = None,
) -> Array:
    """Integrate a Stratonovich equation, with the call of the sdeint package's `stratint`.

        dy = f(y, t) dt + G(y, t) ∘ dW

    It is the Itô equation whose drift is f + ½ Σⱼ (Gⱼ · ∇) Gⱼ, where Gⱼ is column j of G.

    Parameters
    ----------
    f
        The drift f(y, t) of one path, which returns shape (d,).
    G
        The diffusion G(y, t) of one path, which returns shape (d, m) for m noises. Or a list of m
        functions, one for each column.
    y0
        The start, real or complex. If it is a number, f and G may work on numbers.
    tspan
        The increasing times, from that of the start. One step goes from each to the next.
    generator
        A seed or a NumPy generator.
    dW
        Your own Brownian increments, of shape (len(tspan) − 1, m), or with a first axis of
        replicas.
    replicas
        The number of paths. By default one.
    solver
        A name in `SOLVERS`, or one of sdeint's own schemes, such as "stratHeun". By default one of
        strong order 1 is chosen to suit the noise. It draws Lévy areas if they are needed.

    Returns
    -------
    ndarray
        The path, of shape (len(tspan), d). With replicas, they lie along a new first axis.

    Examples
    --------
    In Stratonovich's sense, dy = ½ y ∘ dW has the solution e^(W/2), whose mean is e^(t/8).

    >>> import limits
    >>> import numpy as np
    >>> times = np.linspace(0, 1, 21)
    >>> y = limits.stratint(lambda y, t: 0 * y, lambda y, t: y / 2, 1.0, times, 0, replicas=4000)
    >>> print(f"{y[:, -1].mean():.1f}")
    1.1
    """
    return _integrate(True, f, G, y0, tspan, generator, dW, replicas, solver)


def _integrate(
    stratonovich: bool,
    f: OfOnePath,
    g: Noise,
    y0: ArrayLike,
    tspan: ArrayLike,
    generator: Seed | RNG,
    given: ArrayLike | None,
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
    if generator is None and given is not None:  # The same increments give the same path again.
        generator = zlib.crc32(inputs.array("dW", given).tobytes())
    if not isinstance(generator, RNG):
        generator = np.random.default_rng(inputs.seed(generator))
    if replicas is None and given is not None and np.ndim(given) == 3:
        replicas = np.shape(given)[0]
    count = 1 if replicas is None else inputs.count("replicas", replicas)
    system = System(f, g, y0, times[0])
    inputs.within_memory(count, len(times), len(system.start))
    dw = _increments(given, (count, len(times) - 1, system.noises), replicas is None)
    if solver in theirs:
        name = sdeint_schemes.chosen(solver, stratonovich)
        each = [None] * count if dw is None else dw
        b = g if callable(g) else lambda y, t: np.column_stack([column(y, t) for column in g])
        paths = np.array([sdeint_schemes.path(name, f, b, y0, times, w, generator) for w in each])
    else:
        ours = partial(stepping.paths, system, stratonovich, times, count, dw, solver, generator)
        paths = system.restored(_restarted(ours, generator))
    return paths[0] if replicas is None else paths


def _increments(given: ArrayLike | None, shape: tuple[int, int, int], single: bool) -> Array | None:
    if given is None:
        return None
    dw = inputs.array("dW", given)
    if dw.shape != shape[single:]:
        raise InputError(
            f"dW must have shape {shape[single:]}, with a row for each step and a column for each "
            f"noise{'' if single else ', for each replica'}, but has shape {dw.shape}."
        )
    return dw.reshape(shape)


def _restarted(paths: Callable[[], Array], generator: RNG) -> Array:
    """If a function turns out not to work on many paths at once, its earlier steps are suspect."""
    bits = np.random.default_rng(getattr(generator, "_bit_generator", generator)).bit_generator
    state = bits.state
    while True:
        try:
            return paths()
        except Mismatch:
            bits.state = state
