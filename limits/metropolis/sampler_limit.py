"""What every diffusion limit of a sampler provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, detail, formula, joined, words
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw
from limitcore.metropolis.hilbert.base import Point
from limitcore.metropolis.proposals import Coefficients, Target
from limitcore.metropolis.step_size import Step
from limitcore.starts import StartLaw
from limits.metropolis.dynamics import Dynamics

SamplerStart = float | Literal["stationary"] | StartLaw | Point
"""A start after the target has checked it."""

LONGEST_TIME = 1e4
LEAST_PARTICLES = 2**13


def checked_times(times: ArrayLike) -> Array:
    result = inputs.increasing("times", times)
    if result[-1] > LONGEST_TIME:
        raise InputError(
            f"Times are on the limit's clock, at most {LONGEST_TIME:g}, but one is {result[-1]:g}."
        )
    return result


def checked_time(t: float) -> float:
    return float(checked_times([inputs.nonnegative("t", t)])[0])


@dataclass(frozen=True, eq=False, repr=False)
class MetropolisLimit(ABC):
    """The limit of a Metropolis sampler, which `rwm_limit`, `mala_limit` and their like return.

    Each is a `ProductLimit` or a `HilbertLimit`, and this class holds what the two share. Its
    methods describe one number Z: a coordinate of a product target, or the first mode of a Hilbert
    target. Times are on the limit's clock, which is t = k/N for step k of RWM in N dimensions.

    Attributes
    ----------
    notes
        Sentences that say which assumptions of the published proofs the target lacks.

    Methods
    -------
    law
        The law of Z at a time.
    increment
        The law of its change between two times.
    autocorrelation
        Its correlation between two times.
    sample_paths
        Independent paths of Z.
    coefficients
        The drift D, the squared diffusion G and the acceptance rate at a time.
    log_ratio
        The law of the log acceptance ratio at a time.

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> limit = limits.rwm_limit(ProductTarget("x**2/2"), ell=1, x0=2.0)
    >>> isinstance(limit, limits.MetropolisLimit), limit.notes
    (True, ())
    """

    target: Target
    dynamics: Dynamics
    x0: SamplerStart
    seed: int
    notes: tuple[str, ...]

    @property
    def ell(self) -> Step:
        return self.dynamics.ell

    @abstractmethod
    def law(self, t: float) -> ScalarLaw:
        """The law of Z at time t.

        Parameters
        ----------
        t
            The time, from 0 to 10,000.

        Returns
        -------
        ScalarLaw
            A law from the Fokker–Planck solver also has `error`, its estimated error in the
            Kolmogorov–Smirnov distance. At t = 0, a start that was given as a SciPy law is
            returned as it is.

        Examples
        --------
        >>> import limits
        >>> from limitcore import ProductTarget
        >>> limit = limits.rwm_limit(ProductTarget("x**2/2"), ell=1, x0=2.0)
        >>> print(f"{limit.law(1).mean():.2f}")
        1.50
        """

    @abstractmethod
    def increment(self, s: float, t: float) -> ScalarLaw:
        """The law of the change Z_t − Z_s.

        It shows how fast the chain moves, even in stationarity, where the law of Z stays the same.

        Parameters
        ----------
        s, t
            Two times, with s < t.

        Returns
        -------
        ScalarLaw
            Exact where Z is Gaussian, and otherwise simulated.

        Examples
        --------
        >>> import limits
        >>> from limitcore import ProductTarget
        >>> limit = limits.rwm_limit(ProductTarget("x**2/2"), ell=1, x0="stationary")
        >>> print(f"{limit.increment(0, 1).var():.2f}")  # 2 − 2 exp(−D)
        0.76
        """

    @abstractmethod
    def sample_paths(self, times: ArrayLike, *, replicas: int) -> Array:
        """Draw paths of Z. The `rng` that the limit was given fixes them.

        Parameters
        ----------
        times
            The increasing times at which to record them.
        replicas
            The number of paths.

        Returns
        -------
        ndarray
            Of shape (replicas, times).

        Examples
        --------
        >>> import limits
        >>> from limitcore import ProductTarget
        >>> limit = limits.rwm_limit(ProductTarget("x**2/2"), ell=1, x0=2.0)
        >>> paths = limit.sample_paths([0, 1, 2], replicas=4)
        >>> print(paths.shape, paths[:, 0])
        (4, 3) [2. 2. 2. 2.]
        """

    @abstractmethod
    def moments(self, times: Array) -> Array:
        """a and b, as (times, 2)."""

    @abstractmethod
    def correlation(self, s: float, t: float) -> tuple[float, float]:
        """The correlation of Z_s and Z_t, and a bound on its numerical error."""

    def in_dimension(self, dim: float) -> "MetropolisLimit":
        """The limit at the ℓ that a chain in this dimension takes, if it must round ℓ."""
        return self

    def prepare(self, times: Array) -> None:  # noqa: B027
        """Say which times will be asked for, so that one solution can serve them all."""

    def autocorrelation(self, s: float, t: float) -> float:
        """The correlation of Z_s and Z_t.

        Parameters
        ----------
        s, t
            Two times, with s < t.

        Returns
        -------
        float
            NaN if either is not random, as at the time 0 of a start at a point.

        Examples
        --------
        >>> import limits
        >>> from limitcore import ProductTarget
        >>> limit = limits.rwm_limit(ProductTarget("x**2/2"), ell=1, x0="stationary")
        >>> print(f"{limit.autocorrelation(1, 2):.2f}")  # exp(−D)
        0.62
        """
        return self.correlation(s, t)[0]

    def coefficients(self, t: float) -> Coefficients:
        """The drift D, the squared diffusion G and the acceptance rate at time t.

        They depend on the law of the chain, so from a cold start they change with time.

        Parameters
        ----------
        t
            The time, from 0 to 10,000.

        Returns
        -------
        Coefficients
            D, G and the acceptance rate.

        Examples
        --------
        >>> import limits
        >>> from limitcore import ProductTarget
        >>> limit = limits.rwm_limit(ProductTarget("x**2/2"), ell=1, x0=2.0)
        >>> [round(limit.coefficients(t).acceptance, 2) for t in (0, 10)]
        [0.5, 0.48]
        """
        return self.dynamics(t := checked_time(t), *self.moments(np.array([t]))[0])

    def log_ratio(self, t: float) -> ScalarLaw | None:
        """The law of the log acceptance ratio Q at time t.

        A proposal is accepted with probability min(1, e^Q). For RWM, Q tends to N(−ℓ²b, 2ℓ²a), with
        a and b as in `rwm_coefficients`.

        Parameters
        ----------
        t
            The time, from 0 to 10,000.

        Returns
        -------
        ScalarLaw or None
            A normal law. None if D and G are your own claim, which says nothing about acceptance.

        Examples
        --------
        >>> import limits
        >>> from limitcore import ProductTarget
        >>> limit = limits.rwm_limit(ProductTarget("x**2/2"), ell=1, x0="stationary")
        >>> law = limit.log_ratio(0)
        >>> print(f"{law.mean():.2f} {law.var():.2f}")
        -1.00 2.00
        """
        return self.dynamics.log_ratio(t := checked_time(t), *self.moments(np.array([t]))[0])

    @property
    @abstractmethod
    def description(self) -> Description:
        """The limit with its start and its numbers. It lacks the last full stop."""

    def __repr__(self) -> str:
        return str(self.description)

    def _first_coefficients(self) -> Description:
        d, g, acceptance = self.coefficients(0.0)
        if np.isnan(acceptance):
            return words()
        values = joined(", ", map(formula, ("t = 0", f"D = {d:.4g}", f"G = {g:.4g}")))
        return detail(". At ", values, f" and the acceptance rate is {acceptance:.3g}")


def simulated_correlation(fine: Array, coarse: Array) -> tuple[float, float]:
    """The correlation of two columns of draws, and its error by the same from a coarser solver."""
    if not (fine.std(axis=0) > 0).all():
        return np.nan, np.nan
    value, other = (float(np.atleast_2d(np.corrcoef(z.T))[0, 1]) for z in (fine, coarse))
    return value, abs(value - other) + 3 * (1 - value**2) / len(fine) ** 0.5
