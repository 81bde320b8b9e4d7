"""Probability laws with the interface of SciPy's frozen distributions."""

import numbers
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtr, ndtr, ndtri

from limitcore import adapters, inputs, text
from limitcore.adapters import Size
from limitcore.description import Description, detail, formula, words
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed

Moment = TypeVar("Moment", float, Array)

_STAND_IN_DRAWS, _STAND_IN_VALUES = (2**15, 2**18), 2**24
"""The fewest and the most draws that stand in for a law, and the numbers in all that are aimed at.
The most is eight times a run's usual replicas, which widens its intervals by 6%."""
_STAND_IN_SEED = 0x6C617773


class Drawing(Protocol):
    """A law that can draw, as SciPy's frozen multivariate laws can."""

    def rvs(self, size: Size = None, random_state: Seed = None) -> Array: ...


class Distribution(Protocol):
    """A law on the line: one of ours, or a frozen SciPy law."""

    def cdf(self, x: ArrayLike, /) -> Array: ...
    def ppf(self, q: ArrayLike, /) -> Array: ...
    def mean(self) -> float: ...
    def var(self) -> float: ...
    def std(self) -> float: ...
    def rvs(self, size: Size = None, random_state: Seed = None) -> Array: ...


class Law(ABC, Generic[Moment]):
    """What laws on the line and laws of vectors share."""

    def rvs(self, size: Size = None, random_state: Seed = None, *, rng: Seed = None) -> Array:
        """Draw independent samples from the law.

        Parameters
        ----------
        size
            How many draws, or their shape. By default there is one.
        random_state
            A seed or a NumPy generator, under SciPy's name for it.
        rng
            The same, under the name that the rest of limitlab uses.

        Returns
        -------
        ndarray
            The draws, of shape `size`. A vector law adds a last axis for its coordinates.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> Gaussian([0, 0], [[1, 0], [0, 4]]).rvs(5, rng=0).shape
        (5, 2)
        """
        generator = np.random.default_rng(random_state if rng is None else rng)
        shape = () if size is None else tuple(np.atleast_1d(size))
        return self._draw(shape, generator)

    @abstractmethod
    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array: ...

    @abstractmethod
    def mean(self) -> Moment:
        """The mean, E X.

        Returns
        -------
        float or ndarray
            One number, or one for each coordinate of a vector law.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> Gaussian([1, 2], [[1, 0], [0, 4]]).mean()
        array([1., 2.])
        """

    @abstractmethod
    def var(self) -> Moment:
        """The variance, E (X − E X)².

        Returns
        -------
        float or ndarray
            One number, or one for each coordinate of a vector law.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> Gaussian([1, 2], [[1, 0], [0, 4]]).var()
        array([1., 4.])
        """

    def std(self) -> Moment:
        """The standard deviation, which is the square root of the variance.

        Returns
        -------
        float or ndarray
            One number, or one for each coordinate of a vector law.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> Gaussian([1, 2], [[1, 0], [0, 4]]).std()
        array([1., 2.])
        """
        return np.sqrt(self.var())


class RandomVariable(Protocol):
    """A law in SciPy's new style, such as `scipy.stats.Normal()`."""

    def icdf(self, q: ArrayLike, /) -> Array: ...


class ScalarLaw(Law[float]):
    """A probability law on the real line, with the methods of a frozen SciPy distribution.

    You do not build one. Limits and targets return them, and so does `VectorLaw.project`. A
    law may be known exactly, as a table or through draws, and has the same methods in each case.

    Methods
    -------
    cdf
        The distribution function.
    ppf
        The quantile function.
    mean
        The mean.
    var
        The variance.
    std
        The standard deviation.
    rvs
        Independent draws.

    Examples
    --------
    >>> from limitcore import ProductTarget
    >>> law = ProductTarget("(x - 3)**2 / 8").law
    >>> print(f"mean {law.mean():.2f}, standard deviation {law.std():.2f}")
    mean 3.00, standard deviation 2.00
    """

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Array:
        """The distribution function, F(x) = P(X ≤ x).

        Parameters
        ----------
        x
            A point, or an array of points.

        Returns
        -------
        ndarray
            F at each point, in the shape of `x`.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> law = Gaussian([0, 0], [[1, 0], [0, 4]]).project([1, 0])
        >>> law.cdf([0, 1.96]).round(3)
        array([0.5  , 0.975])
        """

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Array:
        """The quantile function: the least x with P(X ≤ x) ≥ q.

        Parameters
        ----------
        q
            A probability, or an array of them.

        Returns
        -------
        ndarray
            The quantiles, in the shape of `q`.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> law = Gaussian([0, 0], [[1, 0], [0, 4]]).project([1, 0])
        >>> law.ppf([0.5, 0.975]).round(2)
        array([0.  , 1.96])
        """

    @property
    def atoms(self) -> tuple[float, ...]:
        """Points with mass whose position is only known to rounding."""
        return ()

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        return self.ppf((generator.integers(2**52, size=shape) + 0.5) / 2**52)


class VectorLaw(Law[Array]):
    """The probability law of a random vector X.

    You do not build one, except as a `Gaussian`. Limits return them. To look at one coordinate,
    or at any other linear combination, use `project`.

    Attributes
    ----------
    dim
        The number of coordinates.

    Methods
    -------
    mean
        The mean vector.
    cov
        The covariance matrix.
    var
        Each coordinate's variance.
    std
        Each coordinate's standard deviation.
    project
        The law of a linear combination of the coordinates.
    cdf
        The distribution function, in dimension 1.
    ppf
        The quantile function, in dimension 1.
    rvs
        Independent draws.

    Examples
    --------
    >>> from limitcore import Gaussian, VectorLaw
    >>> law = Gaussian([1, 2], [[1, 0], [0, 4]])
    >>> isinstance(law, VectorLaw), law.dim, law.project([0, 1]).mean()
    (True, 2, 2.0)
    """

    @abstractmethod
    def cov(self) -> Array:
        """The covariance matrix, E (X − E X)(X − E X)ᵀ.

        Returns
        -------
        ndarray
            Of shape (dim, dim). It may be singular.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> Gaussian([0, 0], [[2, 1], [1, 2]]).cov()
        array([[2., 1.],
               [1., 2.]])
        """

    @abstractmethod
    def _project(self, direction: Array) -> ScalarLaw: ...

    def _radius(self) -> Distribution | None:
        """The law of the Mahalanobis radius along the `principal` axes, where it is known."""
        return None

    @property
    def dim(self) -> int:
        return len(self.mean())

    def project(self, direction: ArrayLike) -> ScalarLaw:
        """The law of the linear combination direction · X.

        Parameters
        ----------
        direction
            One weight for each coordinate. It is used as given, and not scaled to length 1.

        Returns
        -------
        ScalarLaw
            The law of the weighted sum.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> total = Gaussian([1, 2], [[2, 1], [1, 2]]).project([1, 1])
        >>> print(f"mean {total.mean():.1f}, variance {total.var():.1f}")
        mean 3.0, variance 6.0
        """
        return self._project(inputs.vector("direction", direction, self.dim))

    def var(self) -> Array:
        return np.diag(self.cov()).copy()

    @cached_property
    def principal(self) -> tuple[Array, Array]:
        """`principal_axes` of the covariance."""
        return principal_axes(self.cov())

    def cdf(self, x: ArrayLike) -> Array:
        """The distribution function P(X ≤ x) of a law of dimension 1. Otherwise `project` first.

        Parameters
        ----------
        x
            A point, or an array of points.

        Returns
        -------
        ndarray
            The probabilities, in the shape of `x`.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> Gaussian(0, 1).cdf([0, 1.96]).round(3)
        array([0.5  , 0.975])
        """
        return self.scalar().cdf(x)

    def ppf(self, q: ArrayLike) -> Array:
        """The quantile function of a law of dimension 1. Otherwise `project` first.

        Parameters
        ----------
        q
            A probability, or an array of them.

        Returns
        -------
        ndarray
            The quantiles, in the shape of `q`.

        Examples
        --------
        >>> from limitcore import Gaussian
        >>> Gaussian(0, 1).ppf([0.5, 0.975]).round(2)
        array([0.  , 1.96])
        """
        return self.scalar().ppf(q)

    def scalar(self) -> ScalarLaw:
        """A law of dimension 1 as a scalar law."""
        if self.dim != 1:
            raise InputError(
                f"This law has dimension {self.dim}, where a scalar law is needed. "
                "Take law.project(direction)."
            )
        return self.project([1.0])


LawLike = Distribution | VectorLaw | RandomVariable | Drawing | Callable[[Array], ArrayLike] | float
"""A law as a user gives it. `from_scipy` converts it."""


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance basis · core · basisᵀ, which may be too large to write out."""

    basis: Array
    core: Array
    rest: float = 0.0
    """Variance in directions that are not known."""
    factor: float = 1.0
    """It multiplies the whole covariance, so that a rescaling copies nothing."""

    @classmethod
    def of(cls, law: VectorLaw) -> "Covariance":
        deviations, axes = law.principal
        return cls(axes, np.diag(deviations**2))

    def along(self, columns: Array) -> float:
        """The variance along one vector, or the sum over the columns of a matrix."""
        inside = self.basis.T @ columns
        return self.factor * max(float(np.sum(inside * (self.core @ inside))), 0.0)

    @cached_property
    def total(self) -> float:
        known = max(float(np.sum(self.basis.T @ self.basis * self.core)), 0.0)
        return self.factor * (known + self.rest)

    def __mul__(self, factor: float) -> "Covariance":
        return Covariance(self.basis, self.core, self.rest, self.factor * factor)


def principal_axes(cov: Array, conditioning: float = 1.0) -> tuple[Array, Array]:
    """Standard deviations, largest first, and their axes as columns. Null axes are left out.

    An axis is null if its variance could be rounding error, which `conditioning` magnifies.
    """
    variances, axes = np.linalg.eigh(cov)
    rounding = min(16 * len(cov) * np.finfo(float).eps * conditioning, inputs.ROUNDING)
    kept = np.flatnonzero(variances > rounding * max(variances[-1], 0.0))[::-1]
    return np.sqrt(variances[kept]), oriented(axes[:, kept])


def oriented(axes: Array) -> Array:
    """LAPACK's signs are arbitrary. Fixing them keeps seeded results the same across builds."""
    return axes * np.sign(axes[np.abs(axes).round(9).argmax(axis=0), np.arange(axes.shape[1])])


def root(cov: Array, conditioning: float = 1.0) -> Array:
    """L with L Lᵀ = cov, and as many columns as cov has rank."""
    deviations, axes = principal_axes(cov, conditioning)
    return np.ascontiguousarray(axes * deviations)


@dataclass(frozen=True)
class Normal(ScalarLaw):
    """N(loc, scale²). With scale 0 it is a point mass."""

    loc: float
    scale: float

    def mean(self) -> float:
        return self.loc

    def var(self) -> float:
        return self.scale**2

    @property
    def atoms(self) -> tuple[float, ...]:
        return () if self.scale else (self.loc,)

    def cdf(self, x: ArrayLike) -> Array:
        gap = np.asarray(x, float) - self.loc
        return ndtr(gap / self.scale) if self.scale else np.heaviside(gap, 1.0)

    def ppf(self, q: ArrayLike) -> Array:
        return self.loc + (self.scale * ndtri(q) if self.scale else 0.0 * np.asarray(q))


class Gaussian(VectorLaw):
    """The normal law N(mean, cov) of a vector.

    The covariance may be singular, as it is for a limit that lives on a subspace. A covariance of
    zero gives a point mass.

    Parameters
    ----------
    mean
        The mean vector, or one number in dimension 1.
    cov
        The covariance matrix, or the variance in dimension 1. It must be symmetric and positive
        semidefinite, up to the rounding of a matrix typed to four digits.

    Attributes
    ----------
    dim
        The number of coordinates.

    Methods
    -------
    mean
        The mean vector.
    cov
        The covariance matrix.
    var
        Each coordinate's variance.
    std
        Each coordinate's standard deviation.
    project
        The law of a linear combination of the coordinates.
    cdf
        The distribution function, in dimension 1.
    ppf
        The quantile function, in dimension 1.
    rvs
        Independent draws.

    Examples
    --------
    This law lives on the line x₀ + x₁ = 0, so the sum of its coordinates does not vary.

    >>> from limitcore import Gaussian
    >>> law = Gaussian([0, 0], [[1, -1], [-1, 1]])
    >>> law.project([1, 1]).var()
    0.0
    """

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        self._mean = inputs.vector("mean", mean)
        self._cov = inputs.semidefinite("cov", cov, len(self._mean), inputs.TYPED_ROUNDING)

    def mean(self) -> Array:
        return self._mean.copy()

    def cov(self) -> Array:
        return self._cov.copy()

    @cached_property
    def _root(self) -> Array:
        return root(self._cov)

    def _project(self, direction: Array) -> Normal:
        scale = float(np.linalg.norm(direction @ self._root))
        rounding = inputs.ROUNDING * np.linalg.norm(direction) * np.linalg.norm(self._root)
        return Normal(float(direction @ self._mean), scale if scale > rounding else 0.0)

    def _radius(self) -> Distribution:
        from scipy.stats import chi

        return chi(len(self.principal[0]))

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        return self._mean + generator.standard_normal((*shape, self._root.shape[1])) @ self._root.T

    def __repr__(self) -> str:
        return f"Gaussian(mean={inputs.shown(self._mean)}, cov={inputs.shown(self._cov)})"


class Simulated(ScalarLaw):
    """A law known through independent draws. Distances to it count the draws' sampling error.

    `coarse` holds the same draws from a solver with twice the time step. Its distance from
    `draws` estimates the solver's bias, which also enters the intervals. Both solvers may leave
    mass on a bound where the true law has no atom. `boundary_mass` is that error, in KS.
    """

    boundary_mass = 0.0

    def __init__(
        self, draws: Array, coarse: Array | None = None, *, boundary_mass: float = 0.0
    ) -> None:
        self.boundary_mass = boundary_mass
        self.draws = np.sort(draws)
        self.coarse = None if coarse is None else np.sort(coarse)

    def mean(self) -> float:
        return float(self.draws.mean())

    def var(self) -> float:
        return float(self.draws.var()) if self.draws[-1] > self.draws[0] else 0.0

    def cdf(self, x: ArrayLike) -> Array:
        return np.searchsorted(self.draws, x, side="right") / len(self.draws)

    def ppf(self, q: ArrayLike) -> Array:
        ranks = np.ceil(np.asarray(q) * len(self.draws)).astype(int)
        return self.draws[np.clip(ranks - 1, 0, len(self.draws) - 1)]

    def __repr__(self) -> str:
        return f"Simulated({len(self.draws):,} draws, mean {self.mean():.4g}, sd {self.std():.4g})"


class _Solved(Simulated):
    """From a general solver, whose error moves any atom that the law has."""

    @cached_property
    def atoms(self) -> tuple[float, ...]:
        """Those that are too heavy to be the solver's own."""
        atoms = np.array(sorted_atoms(self.draws))
        masses = self.cdf(atoms + 1e-11 * np.abs(atoms)) - self.cdf(np.nextafter(atoms, -np.inf))
        return tuple(atoms[masses > self.boundary_mass * (1 + 1e-9)].tolist())


def sorted_atoms(draws: Array) -> tuple[float, ...]:
    """The values that one in 500 of these sorted draws share, up to rounding.

    A density with a pole crowds its draws too, but holds many more of them a little further out.
    """
    run = max(len(draws) // 500, 8)
    first, last = draws[: -run : run // 2], draws[run :: run // 2]
    values = np.unique(first[last - first <= 1e-11 * np.abs(last)])

    def count(width: float) -> Array:
        reach = width * np.abs(values)
        return 1.0 * draws.searchsorted(values + reach, "right") - draws.searchsorted(
            values - reach
        )

    return tuple(values[count(1e-11) > 0.6 * count(1e-7)].tolist())


class Tabulated(ScalarLaw):
    """Masses spread evenly over the cells between some edges."""

    error = area_error = 0.0
    """Estimates of its KS and W₁ distances from the law that it stands for."""

    def __init__(self, edges: Array, masses: Array) -> None:
        first, last = np.flatnonzero(masses > 0)[[0, -1]]
        self.edges, self.masses = edges[first : last + 2], masses[first : last + 1]
        below = np.append(0.0, np.cumsum(self.masses))
        self._below = below / below[-1]

    def compare_with(self, coarser: "Tabulated") -> None:
        """Take the distances from a coarser solution as the errors."""
        x = np.union1d(self.edges, coarser.edges)
        gaps = np.abs(self.cdf(x) - coarser.cdf(x))
        self.error = float(gaps.max())
        self.area_error = float((gaps[1:] + gaps[:-1]) @ np.diff(x) / 2)

    def mean(self) -> float:
        return float(self.masses @ (self.edges[1:] + self.edges[:-1]) / 2)

    def var(self) -> float:
        middles = (self.edges[1:] + self.edges[:-1]) / 2
        return float(self.masses @ ((middles - self.mean()) ** 2 + np.diff(self.edges) ** 2 / 12))

    def cdf(self, x: ArrayLike) -> Array:
        return np.interp(np.asarray(x, float), self.edges, self._below)

    def ppf(self, q: ArrayLike) -> Array:
        return np.interp(np.asarray(q, float), self._below, self.edges)

    def __repr__(self) -> str:
        moments = f"mean {self.mean():.4g}, sd {self.std():.4g}"
        return f"Tabulated({moments}, estimated error {self.error:.1e} in KS)"


class SimulatedVector(VectorLaw):
    """A vector law known through independent draws, and perhaps through its exact mean.

    `coarse` and `boundary_mass` are as for a scalar law.
    """

    def __init__(
        self,
        draws: Array,
        mean: Array | None = None,
        *,
        coarse: Array | None = None,
        boundary_mass: float = 0.0,
    ) -> None:
        self.draws = draws
        self.coarse = coarse
        self.boundary_mass = boundary_mass
        self._mean = draws.mean(axis=0) if mean is None else mean

    def mean(self) -> Array:
        return self._mean.copy()

    def cov(self) -> Array:
        factor = self._root(np.atleast_2d(np.cov((self.draws - self.draws[0]).T)))
        return factor @ factor.T

    @cached_property
    def principal(self) -> tuple[Array, Array]:
        axes, deviations, _ = np.linalg.svd(self._root(self.cov()), full_matrices=False)
        return deviations, oriented(axes) if deviations.size else axes

    def _root(self, cov: Array) -> Array:
        """The correlations decide the rank, so that the coordinates' units do not."""
        sizes = np.sqrt(np.diag(cov))
        sizes = sizes * (sizes > 1e-12 * np.maximum(np.abs(self._mean), sizes.max()))
        inverse = np.divide(1.0, sizes, out=0 * sizes, where=sizes > 0)
        return sizes[:, None] * root(cov * np.outer(inverse, inverse), np.inf)

    def _project(self, direction: Array) -> Simulated:
        if self.coarse is None:
            return Simulated(self.draws @ direction)
        return _Solved(
            self.draws @ direction, self.coarse @ direction, boundary_mass=self.boundary_mass
        )

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        return self.draws[generator.integers(len(self.draws), size=shape)]

    def __repr__(self) -> str:
        return f"SimulatedVector({len(self.draws):,} draws, mean {inputs.shown(self._mean)})"


class StudentVector(VectorLaw):
    """The multivariate t law. With no variance (df ≤ 2), `cov` is the shape matrix instead."""

    def __init__(self, loc: Array, shape: Array, df: float) -> None:
        self._normal, self._df = Gaussian(loc, shape), df
        self.has_variance = df > 2

    def mean(self) -> Array:
        return self._normal.mean()

    @property
    def _inflation(self) -> float:
        return self._df / (self._df - 2) if self.has_variance else 1.0

    def cov(self) -> Array:
        return self._normal.cov() * self._inflation

    def _project(self, direction: Array) -> ScalarLaw:
        from scipy import stats

        line = self._normal._project(direction)
        return stats.t(self._df, line.loc, line.scale) if line.scale else line

    def _radius(self) -> Distribution:
        """With the shape matrix for whitening, radius²/rank has the F law."""
        rank = len(self.principal[0])

        def cdf(r: Array) -> Array:
            return fdtr(rank, self._df, self._inflation * r.clip(0) ** 2 / rank)

        return adapters.Inverted("of a multivariate t's radius", cdf)

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        stretch = np.sqrt(self._df / generator.chisquare(self._df, (*shape, 1)))
        return self.mean() + (self._normal._draw(shape, generator) - self.mean()) * stretch

    def __repr__(self) -> str:
        loc, shape = text.numbers(self.mean()), text.numbers(self._normal.cov())
        return f"multivariate_t({loc}, {shape}, df={self._df:g})"


class Drawn(Simulated):
    """From exact draws, whose atoms are in the right places up to rounding."""


class DrawnVector(SimulatedVector):
    """Any other multivariate law of SciPy's, through its draws. A matrix is read row by row."""

    def __init__(self, law: Drawing) -> None:
        self._law, generator = law, np.random.default_rng(_STAND_IN_SEED)
        count = np.clip(_STAND_IN_VALUES // self._draw((2,), generator).shape[1], *_STAND_IN_DRAWS)
        super().__init__(self._draw((int(count),), generator))

    def _project(self, direction: Array) -> Drawn:
        return Drawn(self.draws @ direction)

    def _radius(self) -> Distribution:
        deviations, axes = self.principal
        return Drawn(np.linalg.norm((self.draws - self._mean) @ (axes / deviations), axis=-1))

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        count = int(np.prod(shape))
        drawn = self._law.rvs(size=count, random_state=generator)
        rows = np.column_stack(drawn) if isinstance(drawn, tuple) else drawn
        return inputs.array("A draw of the law", rows).reshape(*shape, -1)

    def __repr__(self) -> str:
        name = type(self._law).__name__.removesuffix("_frozen")
        return f"{name}, known through {len(self.draws):,} draws"


def is_law(other: object) -> bool:
    """Whether it has the methods of a law, as what `from_scipy` makes does."""
    return all(hasattr(other, method) for method in ("cdf", "ppf", "mean", "var"))


def is_law_object(given: object) -> bool:
    """Whether it is a law that could not be taken for a point or a function."""
    return is_law(given) or adapters.is_new_style(given) or hasattr(given, "rvs")


def is_scipy_normal(law: object) -> bool:
    return getattr(getattr(law, "dist", None), "name", "") == "norm"


def from_scipy(given: Any) -> Any:
    """Whatever a user may mean by a law, with the methods of one. Anything else stays as it is.

    That is a law of SciPy's in any style, a distribution function, or a number for a point mass.
    """
    if getattr(given, "__name__", "") == "cdf" and is_law_object(getattr(given, "__self__", None)):
        given = given.__self__
    if isinstance(given, numbers.Real) and not isinstance(given, bool):
        return Normal(inputs.number("A point mass", given), 0.0)
    if adapters.is_old_style(given):
        return adapters.of_old_style(given)
    if adapters.is_new_style(given):
        return adapters.of_new_style(given)
    if is_law(given) or hasattr(given, "law"):
        return given
    if hasattr(given, "cov_object"):
        return Gaussian(given.mean, given.cov)
    if hasattr(given, "shape_info"):  # With infinite df, SciPy itself makes it a normal law.
        return StudentVector(given.loc, given.shape, given.df)
    if hasattr(given, "rvs"):
        if callable(given):
            raise adapters.invalid_parameters()
        return DrawnVector(given)
    return adapters.of_function(given) if callable(given) and not hasattr(given, "pdf") else given


def scalar_law(law: Any) -> Distribution:
    """What `from_scipy` makes of a law on the line, once it has shown that it can be evaluated."""
    law = from_scipy(law)
    law = law.scalar() if isinstance(law, VectorLaw) else law
    try:
        median = law.ppf(0.5)
    except TypeError:
        median = np.nan
    if np.ndim(median) or not np.isfinite(median):
        raise adapters.invalid_parameters()
    return law


def describe_law(law: object) -> Description:
    """Name the law, in a phrase that follows "the"."""
    if isinstance(law, Normal) and not law.scale:
        return words(f"point mass at {law.loc:g}")
    if isinstance(law, Gaussian | StudentVector):
        return words("law ", formula(str(law)))
    frozen = hasattr(law, "dist") and hasattr(law, "args") and hasattr(law, "kwds")
    name = adapters.frozen_name(law) if frozen else " ".join(str(law).split())
    return words("law ", detail(name, short=textwrap.shorten(name, 100, placeholder=" …")))
