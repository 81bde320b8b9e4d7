"""The limit of random-walk Metropolis on a Hilbert target: an SDE that an ODE drives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, detail, formula, words
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.formulas.formula import StateFunction
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw, Simulated
from limitcore.metropolis.hilbert import FunctionSpace, Observables
from limitcore.metropolis.hilbert.base import Start, measure
from limits.metropolis import galerkin
from limits.metropolis.gaussian_flow import gaussian_flow
from limits.metropolis.sampler_limit import (
    MetropolisLimit,
    checked_time,
    checked_times,
    simulated_correlation,
)

_MOST_MODES = 128
_USUAL_MODES = 4


@dataclass(frozen=True, eq=False)
class Solution:
    """Draws of the first modes and of the observables."""

    times: Array
    modes: int
    draws: galerkin.CoupledDraws

    def columns(self, index: int, *times: float) -> tuple[Array, Array]:
        """One mode or quantity of both twins, as (draws, times). The modes come first."""
        places = np.searchsorted(self.times, times)
        return self.draws.fine[:, places, index], self.draws.coarse[:, places, index]

    def law(self, index: int, t: float) -> Simulated:
        return Simulated(*(z[:, 0] for z in self.columns(index, t)))


@dataclass(frozen=True, eq=False, repr=False)
class HilbertLimit(MetropolisLimit):
    """The limit of random-walk Metropolis on a Hilbert target dπ ∝ exp(−Ψ) dN(0, C).

        dz = −D (z + C∇Ψ(z)) dt + √G dW_C,    dS/dt = G − 2 S D

    W_C is a Brownian motion with covariance C. D and G are `rwm_coefficients(ℓ, S, 1)`, so the
    ordinary equation for the number S drives the stochastic one. `rwm_limit` returns this for a
    `HilbertTarget` or a `Bridge`. It also has the members of `MetropolisLimit`, for the first mode.

    Methods
    -------
    law
        The law of a mode, of the path at a point, or of a functional.
    s
        S at a time.

    References
    ----------
    Kuntz, Ottobre and Stuart (2019).

    Examples
    --------
    >>> import limits
    >>> from limitcore import HilbertTarget
    >>> target = HilbertTarget(eigenvalues="j**-2", psi="x[0]**2 / 2")
    >>> limit = limits.rwm_limit(target, ell=1, x0=0, particles=4096)
    >>> [round(limit.coefficients(t).acceptance, 2) for t in (0, 10)]
    [0.37, 0.48]
    """

    target: FunctionSpace
    x0: Start
    particles: int
    _solved: list[tuple[Observables, Solution]] = field(default_factory=list)

    @cached_property
    def _first_s(self) -> float:
        return self.target.first_s(self.x0)

    def flow(self, times: Array) -> tuple[Array, Array]:
        """S and ∫D dt."""
        return gaussian_flow(self.dynamics, times, self._first_s)

    def s(self, t: float) -> float:
        """S at time t: the limit of (1/N) Σ xⱼ²/λⱼ², where the λⱼ² are the eigenvalues of C.

        It is 1 in stationarity, and tends to 1 from any start, whatever Ψ is.

        Parameters
        ----------
        t
            The time, from 0 to 10,000.

        Returns
        -------
        float
            The solution of dS/dt = G − 2 S D.

        Examples
        --------
        >>> import limits
        >>> from limitcore import HilbertTarget
        >>> target = HilbertTarget(eigenvalues="j**-2", psi="x[0]**2 / 2")
        >>> limit = limits.rwm_limit(target, ell=1, x0=0, particles=4096)
        >>> [round(limit.s(t), 2) for t in (0, 1, 10)]
        [0.0, 0.49, 1.0]
        """
        return float(self.flow(np.array([checked_time(t)]))[0][0])

    def moments(self, times: Array) -> Array:
        return np.column_stack([self.flow(times)[0], np.ones(len(times))])

    def law(
        self,
        t: float,
        *,
        mode: int | None = None,
        point: float | None = None,
        functional: StateFunction | None = None,
        component: int = 0,
    ) -> ScalarLaw:
        """The law at time t of a mode, of the path at a point, or of a functional.

        Give at most one of the three. With none, it is the law of the first mode.

        Parameters
        ----------
        t
            The time, from 0 to 10,000.
        mode
            The number of the mode, from 1 to 128.
        point
            For a `Bridge`, a place on the path, strictly between 0 and 1.
        functional
            A formula or a callable, as in the `functionals` of `discrete.rwm`.
        component
            For a `Bridge` in several dimensions, which one is meant, from 0.

        Returns
        -------
        ScalarLaw
            A simulated law. There is a warning if its solver did not settle.

        Examples
        --------
        The second mode tends to N(0, 1/4), since Ψ does not act on it.

        >>> import limits
        >>> from limitcore import HilbertTarget
        >>> target = HilbertTarget(eigenvalues="j**-2", psi="x[0]**2 / 2")
        >>> limit = limits.rwm_limit(target, ell=1, x0=0, particles=4096)
        >>> print(f"{limit.law(5, mode=2).std():.1f}")
        0.5
        """
        t, count = checked_time(t), self.target.components
        if sum(choice is not None for choice in (mode, point, functional)) > 1:
            raise InputError("Give only one of mode, point and functional.")
        if component not in range(count):
            raise InputError(f"component must be from 0 to {count - 1}, but is {component!r}.")
        if point is None and functional is None:
            number = inputs.count("mode", 1 if mode is None else mode, most=_MOST_MODES)
            index = (number - 1) * count + component
            self.target.deviations(index + 1)
            solved = self.solution([t], index + 1)
        else:
            named = None if functional is None else {"asked for": functional}
            solved = self.solution([t], 1, Observables.of(point, named))
            index = solved.modes + component * (functional is None)
        solved.draws.warn_unless_resolved()
        return solved.law(index, t)

    def increment(self, s: float, t: float) -> ScalarLaw:
        pair = self.solution(checked_times([s, t]), 1).columns(0, s, t)
        return Simulated(*(z[:, 1] - z[:, 0] for z in pair))

    def correlation(self, s: float, t: float) -> tuple[float, float]:
        return simulated_correlation(*self.solution(checked_times([s, t]), 1).columns(0, s, t))

    def sample_paths(self, times: ArrayLike, *, replicas: int) -> Array:
        count = inputs.count("replicas", replicas)
        return self.draw(checked_times(times), lambda x: x[:, :1], 1, count).fine[..., 0]

    def solution(
        self, times: Sequence[float] | Array, modes: int, observables: Observables | None = None
    ) -> Solution:
        """Draws at these times. An earlier solution is reused if it holds all that is asked for."""
        for seen, solved in self._solved:
            covers = solved.modes >= modes and set(times) <= set(solved.times)
            if covers and observables in (None, seen):
                return solved
        observables = observables or Observables()
        modes = max(modes, min(_USUAL_MODES, self.target.most_modes))
        quantities = self.target.quantities(observables)

        def observe(x: Array) -> Array:
            return np.hstack([x[:, :modes], measure(quantities, x)])

        saves, width = np.unique(times), modes + len(quantities)
        found = self.draw(saves, observe, width, self.particles, modes, observables)
        self._solved[:] = [(observables, Solution(saves, modes, found)), *self._solved[:1]]
        return self._solved[0][1]

    def draw(
        self,
        times: Array,
        observe: Callable[[Array], Array],
        width: int,
        count: int,
        modes: int = 1,
        observables: Observables | None = None,
    ) -> galerkin.CoupledDraws:
        """`observe` takes states, as (draws, coordinates), to `width` numbers each."""
        if self.x0 == "stationary":
            _ = self.target.warm_up  # Once, before the threads start.
        first, *finer = self.target.resolutions(observables or Observables(), modes)
        scheme = galerkin.Scheme(self.target, self.x0, self.flow, times, observe, width, *first)
        return galerkin.solve(scheme, finer, count, Source(self.seed, "hilbert limit"))

    @property
    def description(self) -> Description:
        start = words(" in stationarity")
        if not isinstance(self.x0, str):
            start = words(" from ", self.x0.description)
        return words(
            "Hilbert-space diffusion ",
            formula("dz = −D (z + C∇Ψ(z)) dt + √G dW_C"),
            start,
            detail(", for ", self.target.description, " and ", self.dynamics.description),
            detail(". ", formula("S"), " follows ", formula("dS/dt = G − 2SD")),
            detail(" from ", formula(f"S₀ = {self._first_s:.3g}")),
            self._first_coefficients(),
        )
