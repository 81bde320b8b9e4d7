"""Straight-line motion that is put back to the origin at Poisson times, and its laws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammainc

from limitcore import inputs, text
from limitcore.description import Description, detail, formula, words
from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limitcore.laws import Normal, ScalarLaw, VectorLaw, oriented, principal_axes
from limits.processes.process import Process
from limits.sde.equations.equation import SDE


@dataclass(frozen=True, eq=False, init=False)
class PoissonReset(Process):
    """Motion in a straight line that is put back to the origin at random times.

        dY = c dt − Y₋ dN

    N is a Poisson process of rate γ, and Y₋ is the state just before a reset. It is the limit of
    the rescaled part of LPSA's iterate that breaks the constraint: that part drifts along −g, the
    negative gradient, and each projection removes it.

    Parameters
    ----------
    drift
        c, the velocity.
    rate
        γ, the mean number of resets in a unit of time. Above 0.

    Attributes
    ----------
    drift, rate
        c as an array, and γ.
    dim
        The number of coordinates.
    stationary
        The stationary law: c times an exponential variable of mean 1/γ.
    relaxation_time
        How long it takes to forget its state, 1/γ.

    Methods
    -------
    law
        The law at a time, from a point.

    References
    ----------
    Liang, Han, Li and Zhang (2022). Asymptotic Behaviors of Projected Stochastic Approximation: A
    Jump Diffusion Perspective. NeurIPS.

    Examples
    --------
    >>> import limits
    >>> process = limits.PoissonReset(drift=[1, -2], rate=2)
    >>> process.stationary.mean()
    array([ 0.5, -1. ])
    """

    drift: Array
    rate: float

    def __init__(self, drift: ArrayLike, rate: float) -> None:
        self.__dict__.update(
            drift=inputs.vector("drift", drift), rate=inputs.positive("rate", rate)
        )

    @property
    def dim(self) -> int:
        return len(self.drift)

    @property
    def relaxation_time(self) -> float:
        return 1 / self.rate

    @property
    def stationary(self) -> VectorLaw:
        """c times an exponential of mean 1/rate."""
        return ResetLaw(self.drift, self.rate, np.inf, 0 * self.drift)

    def law(self, t: float, *, x0: ArrayLike | None = None) -> VectorLaw:
        """The law at time t, from a point.

        With probability e^(−γt) there has been no reset, and Y is x₀ + ct. Otherwise Y is c times
        the time since the last reset.

        Parameters
        ----------
        t
            The time since the start, 0 or more.
        x0
            The starting point. By default the origin.

        Returns
        -------
        VectorLaw
            The exact law of Y at time t.

        Examples
        --------
        >>> import limits
        >>> limits.PoissonReset(drift=1, rate=1).law(1).mean().round(3)  # 1 − 1/e
        array([0.632])
        """
        t = inputs.nonnegative("t", t)
        start = 0.0 if x0 is None else inputs.vector("x0", x0, self.dim)
        return ResetLaw(self.drift, self.rate, t, start + self.drift * t)

    def transition(self, x: Array, lag: float, streams: Streams) -> Array:
        # Only the last reset matters, and looking back the time to it is exponential too.
        age = -np.log(streams.uniforms(1)) / self.rate
        return np.where(age < lag, age * self.drift, x + lag * self.drift)

    def as_sde(self) -> SDE:
        return SDE(
            drift=self.drift, jump_rate=self.rate, jump_size=[f"-x[{i}]" for i in range(self.dim)]
        )

    @property
    def description(self) -> Description:
        drift = formula(f"c = {text.numbers(self.drift)}")
        numbers = detail(", ", drift, f", resets at rate {self.rate:.4g}", fits=35)
        return words("Poisson-reset process ", formula("dY = c dt − Y₋ dN"), numbers)


@dataclass(frozen=True, eq=False)
class ResetLaw(VectorLaw):
    """`drift` times an exponential age if that age is below t, and `atom` otherwise."""

    drift: Array
    rate: float
    t: float
    atom: Array

    @property
    def survival(self) -> float:
        return float(np.exp(-self.rate * self.t))

    def mean(self) -> Array:
        return self.drift * gammainc(2, self.rate * self.t) / self.rate + self.survival * self.atom

    def cov(self) -> Array:
        inputs.within_memory(self.dim, 1, self.dim)
        return self._root @ self._root.T

    def var(self) -> Array:
        return np.sum(self._root**2, axis=1)

    @cached_property
    def principal(self) -> tuple[Array, Array]:
        plane, inside = np.linalg.qr(self._root)
        deviations, axes = principal_axes(inside @ inside.T)
        return deviations, oriented(plane @ axes)

    @cached_property
    def _root(self) -> Array:
        """The spread along the ray, and that between the ray and the atom."""
        reset = gammainc(1, self.rate * self.t)
        if reset == 0:
            return np.zeros((self.dim, 1))
        age = gammainc(2, self.rate * self.t) / self.rate / reset
        age_variance = 2 * gammainc(3, self.rate * self.t) / self.rate**2 / reset - age**2
        weights = reset * np.array([max(age_variance, 0.0), self.survival])
        return np.column_stack([self.drift, self.atom - age * self.drift]) * np.sqrt(weights)

    def _project(self, direction: Array) -> ScalarLaw:
        parts = np.array([self.drift, self.atom])
        rounding = inputs.ROUNDING * np.linalg.norm(parts, axis=1) * np.linalg.norm(direction)
        slope, atom = np.where(np.abs(parts @ direction) > rounding, parts @ direction, 0.0)
        if self.t == 0 or slope == atom == 0:
            return Normal(float(atom), 0.0)
        return _ProjectedResetLaw(ResetLaw(np.array([slope]), self.rate, self.t, np.array([atom])))

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        age = generator.exponential(1 / self.rate, (*shape, 1))
        return np.where(age < self.t, age * self.drift, self.atom)


class _ProjectedResetLaw(ScalarLaw):
    def __init__(self, line: ResetLaw) -> None:
        self._line, self._survival = line, line.survival
        self._scale, self._atom = float(line.drift[0] / line.rate), float(line.atom[0])

    def mean(self) -> float:
        return float(self._line.mean()[0])

    def var(self) -> float:
        return float(self._line.cov()[0, 0])

    @property
    def atoms(self) -> tuple[float, ...]:
        unreset = (self._atom,) if self._survival > 0 else ()
        return (*unreset, 0.0) if self._scale == 0 else unreset

    def cdf(self, x: ArrayLike) -> Array:
        x = np.asarray(x, float)
        return self._reset_mass(x) + self._survival * (x >= self._atom)

    def ppf(self, q: ArrayLike) -> Array:
        q, below = np.asarray(q, float), self._reset_mass(np.array(self._atom))
        mass = np.clip(np.where(q <= below, q, q - self._survival), 0, 1 - self._survival)
        with np.errstate(divide="ignore"):
            ages = -np.log1p(-mass) if self._scale > 0 else -np.log(mass + self._survival)
        on_atom = (q >= below) & (q <= below + self._survival) & (self._survival > 0)
        return np.where(on_atom, self._atom, self._scale * ages)[()]

    def _reset_mass(self, x: Array) -> NDArray[np.floating]:
        """The probability of having been reset and lying at or below x."""
        if self._scale == 0:
            return (1 - self._survival) * (x >= 0)
        ages = np.clip(x / self._scale, 0, self._line.rate * self._line.t)
        return -np.expm1(-ages) if self._scale > 0 else np.exp(-ages) - self._survival

    def __repr__(self) -> str:
        atom = f", cut off by an atom of mass {self._survival:.4g} at {self._atom:.4g}"
        return f"{self._scale:.4g} × Exp(1){atom if self._survival else ''}"
