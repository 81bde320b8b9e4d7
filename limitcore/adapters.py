"""SciPy's laws on the line, and bare distribution functions, behind one quick interface.

The method is chosen by what a law defines, and never by timing it, so every machine agrees.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limitcore.inversion import Table, tabulate

if TYPE_CHECKING:
    from scipy.stats import Normal as NewStyle
    from scipy.stats import rv_continuous as OldStyle

Size = int | tuple[int, ...] | None
Function = Callable[[Array], Array]

ATOM_ROUNDING, ATOM_SPACING = 1e-5, 1e-3
"""A value counts as an atom if it is within the first share of the atom's size, as it is when
written to six digits, and within the second share of the distance between atoms."""
_SLOW_QUANTILES = ("ksone", "kstwo")
"""These define a quantile function, but it searches as the generic one does."""
_MOST_SUMMED, _LARGEST_WHOLE = 2**20, 2.0**53


class Adapted(ABC):
    """A user's law, with the methods of a frozen SciPy law."""

    error = area_error = 0.0
    """Estimates of its KS and W₁ distances from the law that it stands for."""

    def __init__(self, name: str, source: "OldStyle | NewStyle | None") -> None:
        self.name, self._source = name, source

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Array: ...

    @abstractmethod
    def ppf(self, q: ArrayLike) -> Array: ...

    @abstractmethod
    def mean(self) -> float: ...

    @abstractmethod
    def var(self) -> float: ...

    def std(self) -> float:
        return float(np.sqrt(self.var()))

    def rvs(self, size: Size = None, random_state: Seed = None) -> Array:
        generator = np.random.default_rng(random_state)
        return self.ppf((generator.integers(2**52, size=size) + 0.5) / 2**52)

    @cached_property
    def _stated_moments(self) -> tuple[float, float]:
        law = self._source
        assert law is not None
        with warnings.catch_warnings(action="ignore"):
            mean, variance = law.mean(), law.variance() if is_new_style(law) else law.var()
        # Where a law has no variance, a formula for it can still give a negative number.
        return float(mean), np.inf if variance < 0 else float(variance)

    def __repr__(self) -> str:
        return self.name


class Inverted(Adapted):
    """A law whose quantiles are read from a table of its distribution function."""

    period = 0.0
    """Of a law of angles, which lies within half a period of its centre."""

    def __init__(
        self,
        name: str,
        function: Function,
        source: "OldStyle | NewStyle | None" = None,
        centre: float = 0.0,
        scale: float = 1.0,
    ) -> None:
        """`source` knows the moments. The search for the mass starts at `centre` ± `scale`."""
        super().__init__(name, source)
        self._function, self.centre = function, centre
        self.table: Table = tabulate(self._values, centre, scale)
        self.error, self.area_error = self.table.error, self.table.area_error

    def _values(self, x: Array) -> Array:
        with warnings.catch_warnings(action="ignore"):
            values = np.asarray(self._function(x), float).reshape(x.shape)
        if np.isnan(values).any():
            raise InputError(
                f"The distribution function of the law {self.name} is NaN at x = "
                f"{x[np.isnan(values)][0]:.4g}. Define it on the whole line."
            )
        return values.clip(0, 1)

    def cdf(self, x: ArrayLike) -> Array:
        """The function itself, held between the table's knots. Far out it may be anything."""
        x, knots = np.asarray(x, float), self.table.knots
        values, inside = np.array(self.table.cdf(x)), (knots[0] < x) & (x < knots[-1])
        if inside.any():
            cell, below = np.searchsorted(knots, x[inside]), self.table.below
            low, high = below[cell - 1] - self.error, below[cell] + self.error
            values[inside] = self._values(x[inside]).clip(low, high)
        return values[()]

    def ppf(self, q: ArrayLike) -> Array:
        return self.table.ppf(q)

    def mass_beyond(self, x: Array, *, upper: bool) -> Array:
        """Give the mass above or below x from the law itself, even outside the table."""
        if not upper or self._source is None:
            below = np.asarray(self._function(x), float)
            return 1 - below if upper else below
        above = self._source.ccdf if is_new_style(self._source) else self._source.sf
        return np.asarray(above(x), float)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        """SciPy finds some by quadrature, which gives a number even where there is no moment."""
        read = self.table.moments()
        if self._source is None:
            return read
        mean, variance = np.where(np.isfinite(read), self._stated_moments, read).tolist()
        return mean, variance

    def mean(self) -> float:
        return self._moments[0]

    def var(self) -> float:
        return self._moments[1]


class Discrete(Adapted):
    """A law on atoms that are numbered by whole numbers. A value that rounds to one counts as it.

    Here the atom k lies at k + `shift`.
    """

    def __init__(
        self, name: str, source: "OldStyle | NewStyle", shift: float = 0.0, *, summed: bool = False
    ) -> None:
        """`source` is not shifted. `summed` says that it has no formula for its `cdf`."""
        super().__init__(name, source)
        self.shift, self._upto = shift, source.cdf
        self._first, self._last = map(float, source.support())
        if summed and np.isfinite(self._first):
            self._upto, self.error = _running_sum(source.pmf, self._first, self._last)

    def _place(self, k: Array) -> Array:
        return k + self.shift

    def _number(self, x: Array) -> Array:
        """Of the last atom that is at most x."""
        return np.asarray(np.floor(x - self.shift), float)

    def rounding(self, x: Array) -> Array:
        return (ATOM_ROUNDING * (np.abs(x) + abs(self.shift))).clip(max=ATOM_SPACING)

    def _levels(self, k: Array) -> Array:
        """The mass of the atoms up to number k."""
        numbers, places = np.unique(k, return_inverse=True)
        levels, inside = (numbers >= self._last) * 1.0, (self._first <= numbers)
        if (inside := inside & (numbers < self._last) & np.isfinite(numbers)).any():
            levels[inside] = self._upto(numbers[inside])
        return np.asarray(levels[places], float).reshape(np.shape(k))[()]

    def cdf(self, x: ArrayLike) -> Array:
        x = np.asarray(x, float)
        return self._levels(self._number(x + self.rounding(x)))

    def pmf(self, x: ArrayLike) -> Array:
        x = np.asarray(x, float)
        k = self._number(x + self.rounding(x))
        hit = np.abs(self._place(k) - x) <= self.rounding(x)
        return hit * (self._levels(k) - self._levels(k - 1))

    @cached_property
    def _range(self) -> tuple[float, float]:
        """Two numbers between which all the mass lies, as far as the function can tell."""
        ends, start = [], float(np.clip(0, self._first, self._last))
        for sign in (-1, 1):
            k, step, tail = start, 1.0, np.inf
            while abs(k) < _LARGEST_WHOLE:
                before, tail = tail, abs((sign > 0) - float(self._levels(np.array(k))))
                if tail < 1e-16 or before <= tail < 1e-9:
                    break
                k, step = start + sign * step, 2 * step
            ends.append(float(np.clip(k, -_LARGEST_WHOLE, _LARGEST_WHOLE)))
        return ends[0], ends[1]

    def ppf(self, q: ArrayLike) -> Array:
        """By one bisection for all the levels, which share most of its steps."""
        q = np.asarray(q, float)
        wanted = q.ravel().clip(1e-300, self._levels(np.array(self._range[1])))
        low, high = (np.full(q.size, end) for end in self._range)
        while (wide := np.flatnonzero(high - low > 1)).size:
            middle = low[wide] + (high[wide] - low[wide]) // 2
            reached = self._levels(middle) >= wanted[wide]
            high[wide[reached]], low[wide[~reached]] = middle[reached], middle[~reached]
        return self._place(high).reshape(q.shape)[()]

    def support_points(self, most: int) -> Array | None:
        """The atoms, but for tails of mass 10⁻¹². None if there are more than `most`."""
        first, last = self._number((ends := self.ppf([1e-15, 1 - 1e-12])) + self.rounding(ends))
        return self._place(np.arange(first, last + 1)) if last - first < most else None

    def mean(self) -> float:
        return self._stated_moments[0] + self.shift

    def var(self) -> float:
        return self._stated_moments[1]

    def rvs(self, size: Size = None, random_state: Seed = None) -> Array:
        """SciPy's own `rvs` would cut the shift's fraction off."""
        if self._source is None or is_new_style(self._source):
            return super().rvs(size, random_state)
        return self._source.rvs(size=size, random_state=random_state) + self.shift


class Listed(Discrete):
    """A law whose atoms are listed, as in `rv_discrete(values=…)`."""

    def __init__(self, name: str, source: "OldStyle", shift: float) -> None:
        super().__init__(name, source, shift)
        values, masses = source.dist.xk, source.dist.pk
        self._atoms, self._first, self._last = values + float(shift), 0.0, len(values) - 1.0
        self._upto = partial(np.interp, xp=np.arange(len(values)), fp=np.cumsum(masses))

    def _place(self, k: Array) -> Array:
        return self._atoms[np.clip(k, 0, self._last).astype(int)]

    def _number(self, x: Array) -> Array:
        return np.asarray(np.searchsorted(self._atoms, x, side="right") - 1, float)

    def rounding(self, x: Array) -> Array:
        spacing = np.diff(self._atoms).min(initial=np.abs(self._atoms).max() + 1)
        return np.minimum(ATOM_ROUNDING * (np.abs(x) + abs(self.shift)), ATOM_SPACING * spacing)


def _running_sum(pmf: Function, first: float, last: float) -> tuple[Function, float]:
    """The distribution function at whole numbers, and its error. SciPy would sum anew for each.

    Beyond a million atoms the sum goes on by the midpoint rule, in blocks that grow.
    """
    count = 64
    while True:
        knots = first + np.arange(min(count, last - first + 1))
        masses = pmf(knots)
        if knots[-1] == last or masses.sum() > 1 - 1e-13 or count >= _MOST_SUMMED:
            break
        count *= 4
    if knots[-1] < last and masses.sum() < 1 - 1e-9:
        far = np.unique(np.rint(np.geomspace(count - 1, min(last - first, 1e100), 2**16))) + first
        widths = np.diff(far)
        masses = np.append(masses, widths * pmf(far[1:] - widths // 2))
        knots = np.append(knots, far[1:])
    below = np.cumsum(masses)
    return Table(knots, below / below[-1], 0.0, 0.0).cdf, float(abs(1 - below[-1]))


def is_new_style(given: object) -> bool:
    """Whether it is a random variable of SciPy 1.15 or later, such as `scipy.stats.Normal()`."""
    return all(hasattr(given, method) for method in ("cdf", "icdf", "support", "variance"))


def is_old_style(given: object) -> bool:
    """Whether it is an `rv_continuous` or an `rv_discrete`, frozen or not."""
    return hasattr(getattr(given, "dist", given), "numargs")


def invalid_parameters() -> InputError:
    return InputError(
        "The law has missing, invalid or vector parameters. Freeze it with one valid number "
        "for each, as in scipy.stats.norm(0, 1)."
    )


def _support(law: "OldStyle | NewStyle") -> tuple[float, float]:
    ends = np.array(law.support(), float)
    if ends.shape != (2,) or np.isnan(ends).any():
        raise invalid_parameters()
    return ends[0], ends[1]


def of_new_style(law: "NewStyle") -> "Adapted | OldStyle":
    from scipy import stats

    if isinstance(law, type):
        raise InputError(f"{law.__name__} is a class of laws. Call it with its parameters.")
    ends, name = _support(law), " ".join(str(law).split())
    kinds = {kind.__name__ for kind in type(law).__mro__ if kind.__module__.startswith("scipy.")}
    if "Normal" in kinds:
        return stats.norm(float(law.mean()), float(law.standard_deviation()))
    if "DiscreteDistribution" not in kinds:
        return Inverted(name, law.cdf, law, float(np.clip(0, *ends)))
    try:
        law.cdf(np.clip(0, *ends), method="formula")
    except NotImplementedError:
        return Discrete(name, law, summed=True)
    return Discrete(name, law)


def of_old_style(law: "OldStyle") -> "Adapted | OldStyle":
    """A continuous law with a formula for its quantiles needs nothing, and stays as it is."""
    from scipy import stats

    if not hasattr(law, "dist") and law.numargs:
        raise invalid_parameters()
    frozen = law if hasattr(law, "dist") else law()
    ends, family, name = _support(frozen), frozen.dist, frozen_name(frozen)
    generic = stats.rv_discrete if isinstance(family, stats.rv_discrete) else stats.rv_continuous

    def defines(method: str) -> bool:
        return getattr(type(family), method) is not getattr(generic, method)

    shapes, keywords = frozen.args[: family.numargs], dict(frozen.kwds)
    placed = dict(zip(("loc", "scale"), frozen.args[family.numargs :], strict=False)) | keywords
    loc, scale = float(placed.get("loc", 0)), float(placed.get("scale", 1))
    if generic is stats.rv_discrete:
        keywords.pop("loc", None)
        source = family(*shapes, **keywords)
        if hasattr(family, "xk"):
            return Listed(name, source, loc)
        return Discrete(name, source, loc, summed=not defines("_cdf"))
    source = frozen if defines("_stats") or defines("_munp") else None
    with warnings.catch_warnings(action="ignore"):
        has_false_variance = source is not None and frozen.var() < 0
    if defines("_ppf") and family.name not in _SLOW_QUANTILES and not has_false_variance:
        return law
    adapted = Inverted(name, frozen.cdf, source, float(np.clip(loc, *ends)), scale)
    if isinstance(family, type(stats.vonmises)) and np.isinf(ends[1]):
        adapted.period = 2 * np.pi * scale
    return adapted


def of_function(function: Callable[..., object]) -> Inverted:
    """A bare distribution function. It may take arrays, or one number at a time."""
    name = getattr(function, "__name__", "").strip("<>").replace("lambda", "")
    named = f"the distribution function {name}" if name else "your distribution function"
    return Inverted(f"with {named}", partial(_called, function))


def _called(function: Callable[..., object], x: Array) -> Array:
    try:
        values = np.asarray(function(x.copy()), float)
        if values.shape == x.shape:
            return values
    except (TypeError, ValueError):
        pass
    try:
        return np.array([function(each) for each in x], float).reshape(x.shape)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise InputError(
            f"{inputs.shown(function)} was taken for a distribution function, which gives a "
            f"probability for any number x, but it failed: {error}."
        ) from error


def frozen_name(law: "OldStyle") -> str:
    keywords = (f"{k}={text.numbers(v) if np.ndim(v) else f'{v:g}'}" for k, v in law.kwds.items())
    arguments = ", ".join([*map(text.numbers, law.args), *keywords])
    name = law.dist.name
    return f"{type(law.dist).__name__ if name == 'Distribution' else name}({arguments})"
