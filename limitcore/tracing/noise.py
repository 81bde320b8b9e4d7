"""NumPy's generator on symbols. Each method builds its law from the engine's basic draws."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from limitcore.expressions.graph import Expr, apply, call
from limitcore.expressions.intervals import Interval
from limitcore.laws import root
from limitcore.tracing.array import Symbols
from limitcore.tracing.reductions import sorted_by
from limitcore.tracing.trace import LARGEST_FLOAT, Untraceable

Shape = tuple[int, ...]
BUILD = "Build it from normal, uniform, gamma, Poisson or binomial draws."
_MOST_COINS = 8
"""Up to so many trials, a binomial draw tosses each."""
_MOST_INTEGERS = 2.0**36
"""A uniform has 52 bits, so each of so many integers gets its chance to 5 digits."""
_LARGEST_MEAN = 1e15
_TINY = math.ulp(0.0)


class Laws:
    """The methods of `numpy.random.Generator` that a kernel has, with NumPy's parameters.

    Parameters
    ----------
    draw
        It takes "normal", "uniform" or "exponential" and a shape, and gives fresh variables.
    like
        Any symbols of the trace.
    """

    def __init__(self, draw: Callable[[str, Shape], Symbols], like: Symbols) -> None:
        self._draw = draw
        self._like = like

    def standard_normal(self, size: Any = None, dtype: Any = float) -> Any:
        return self._basic("normal", size).astype(dtype)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._shifted(loc, scale, self._basic("normal", size, loc, scale))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Any:
        matrix = np.asarray(cov, float)
        deviations = np.sqrt(np.diagonal(matrix))
        units = np.where(deviations > 0, deviations, 1.0)  # A small variance must survive rounding.
        correlations = matrix / np.outer(units, units)
        factor = root(correlations)
        if not np.allclose(factor @ factor.T, correlations, atol=1e-8):
            raise Untraceable("a covariance that is not positive semidefinite", "Correct it.")
        scores = self._draw("normal", (*_shape(size), factor.shape[1]))
        return mean + scores @ (deviations[:, None] * factor).T

    def random(self, size: Any = None, dtype: Any = float) -> Any:
        return self._basic("uniform", size).astype(dtype)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        width = self._within(np.subtract(high, low), 0.0, LARGEST_FLOAT)
        return low + width * self._basic("uniform", size, low, high)

    def standard_exponential(
        self, size: Any = None, dtype: Any = float, method: str = "zig"
    ) -> Any:
        return self._basic("exponential", size).astype(dtype)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scale(scale) * self._basic("exponential", size, scale)

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        u = self._basic("uniform", size, loc, scale) - 0.5
        return self._shifted(loc, scale, np.copysign(np.log(1 - 2 * abs(u)), u))

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        u = self._basic("uniform", size, loc, scale)
        return self._shifted(loc, scale, np.log(u / (1 - u)))

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._shifted(loc, scale, -np.log(self._long_exponential(size, loc, scale)))

    def standard_cauchy(self, size: Any = None) -> Any:
        return np.tan(np.pi * (self._basic("uniform", size) - 0.5))

    def standard_t(self, df: Any, size: Any = None) -> Any:
        """Draw by Bailey's polar method."""
        df = self._positive(df)
        radius = np.sqrt(df * np.expm1(2 / df * self._long_exponential(size, df)))
        return radius * np.cos(2 * np.pi * self._basic("uniform", size, df))

    def pareto(self, a: Any, size: Any = None) -> Any:
        return np.expm1(self._long_exponential(size, a) / self._positive(a))

    def weibull(self, a: Any, size: Any = None) -> Any:
        return self._long_exponential(size, a) ** (1 / self._positive(a))

    def standard_gamma(self, shape: Any, size: Any = None, dtype: Any = float) -> Any:
        return self._sampled("gamma", size, self._safe(shape, 0.0, 1e300)).astype(dtype)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return self._scale(scale) * self.standard_gamma(shape, _shape(size, shape, scale))

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return 2 * self.standard_gamma(self._positive(df) / 2, size)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        """With smaller parameters than these, both gamma draws could underflow."""
        shape = _shape(size, a, b)
        x, y = (self.standard_gamma(self._within(k, 0.1, LARGEST_FLOAT), shape) for k in (a, b))
        return x / (x + y)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        counts = self._sampled("poisson", size, self._safe(lam, 0.0, _LARGEST_MEAN))
        return self._whole(counts, 0.0, 2 * _LARGEST_MEAN)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        if isinstance(n, int | np.integer) and 1 <= n <= _MOST_COINS:
            chance = self._within(p, 0.0, 1.0)
            return sum((self._basic("uniform", size, p) < chance).astype(int) for _ in range(n))
        trials = self._like.wrapped(n)
        if trials.dtype.kind == "f":
            raise Untraceable("a number of trials that is a float", "Use astype(int).")
        safe = (self._safe(trials, 0.0, _LARGEST_MEAN), self._safe(p, 0.0, 1.0))
        return self._whole(self._sampled("binomial", size, *safe), 0.0, self._ends(trials).high)

    def geometric(self, p: Any, size: Any = None) -> Any:
        rate = -np.log1p(-self._within(p, _TINY, 1.0))
        return np.floor(self._long_exponential(size, p) / rate).astype(int) + 1

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
    ) -> Any:
        ends = (0, low) if high is None else (low, high)
        least, most = (self._like.wrapped(each).astype(int) for each in ends)
        if not endpoint:
            most = most - 1
        count = self._within(most - least + 1, 1.0, _MOST_INTEGERS)
        if np.dtype(dtype) == bool:
            self._within(least, 0.0, 1.0)
            self._within(most, 0.0, 1.0)
        else:
            least.astype(dtype), most.astype(dtype)  # These guard the ends of that type.
        steps = np.floor(count * self._basic("uniform", size, least, most))
        lowest, highest = self._ends(least).low, self._ends(most).high
        return self._whole(least + steps, lowest, highest).astype(dtype)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        count = np.shape(a)[axis] if np.ndim(a) else a
        if not replace:
            if p is not None or not shuffle:
                raise Untraceable("rng.choice without replacement, with p or shuffle", BUILD)
            index = self.permutation(count)[: math.prod(_shape(size))].reshape(_shape(size))
        elif p is None:
            index = self.integers(count, size=size)
        else:
            below = np.cumsum(self._within(p, 0.0, 1.0))
            self._within(below[-1], 1 - 2.0**-26, 1 + 2.0**-26)
            u = self._basic("uniform", size)[..., None]
            index = np.sum(u > below[:-1] / below[-1], axis=-1)
        return self._taken(a, index, axis) if np.ndim(a) else index

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Any:
        values = self._like.wrapped(x)
        if axis is None:
            found = self.permuted(values.flatten(), axis=0).reshape(values.shape)
        else:
            keys = self._draw("uniform", values.shape)
            found = sorted_by(keys, values, axis, has_nan=False)[1]
        if isinstance(out, np.ndarray):
            raise Untraceable("an ordinary array that is shuffled in place", "Use the result.")
        return found if out is None else found.stored_in(out)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        if not np.ndim(x):
            return self.permuted(np.arange(x))
        if np.ndim(x) == 1:
            return self.permuted(x)
        return self._taken(x, self.permutation(np.shape(x)[axis]), axis)

    def _basic(self, kind: str, size: Any, *parameters: Any) -> Any:
        return self._draw(kind, _shape(size, *parameters))

    def _long_exponential(self, size: Any, *parameters: Any) -> Any:
        """The basic exponential has single precision, which is too coarse for a power's tail."""
        return -np.log(self._basic("uniform", size, *parameters))

    def _sampled(self, sampler: str, size: Any, *parameters: Any) -> Any:
        """Call a function of `engine.samplers`. Its own uniform tells one call from another."""
        code = f"{sampler}(bits, {{}}{', spread({})' * len(parameters)})"
        u = self._basic("uniform", size, *parameters)
        return u.each(lambda *entries: call(code, *entries), u, *parameters, dtype=float)

    def _shifted(self, loc: Any, scale: Any, draws: Any) -> Any:
        return self._like.wrapped(loc).astype(float) + self._scale(scale) * draws

    def _scale(self, scale: Any) -> Any:
        return self._within(scale, 0.0, math.inf)

    def _positive(self, parameter: Any) -> Any:
        return self._within(parameter, _TINY, LARGEST_FLOAT)

    def _within(self, parameter: Any, low: float, high: float) -> Any:
        """Guard a parameter's range, outside which NumPy raises an error or we cannot draw."""
        values = self._like.wrapped(parameter)
        failure = f"a parameter of a draw outside {low:.3g} to {high:.3g}"
        if (
            values.dtype.kind == "f"
            or not low <= self._ends(values).low <= self._ends(values).high <= high
        ):
            self._inside(values, low, high).require(failure, "")
        return values.astype(float)

    def _safe(self, parameter: Any, low: float, high: float) -> Any:
        """Guard it too. Until the guard stops the kernel, a sampler must not loop for ever."""
        values = self._within(parameter, low, high)
        return np.where(self._inside(values, low, high), values, low)

    def _inside(self, values: Symbols, low: float, high: float) -> Symbols:
        return values.each(lambda x: apply("within", x, low, high), values, dtype=bool)

    def _ends(self, whole: Symbols) -> Interval:
        ranges = [whole.trace.range_of(entry) for entry in whole.entries.flat]
        return Interval(
            min((x.low for x in ranges), default=0), max((x.high for x in ranges), default=0)
        )

    def _whole(self, values: Symbols, low: float, high: float) -> Symbols:
        for entry in values.entries.flat:
            if isinstance(entry, Expr):
                values.trace.ranges[entry] = Interval(low, high)
        return values.like(values.entries, int)

    def _taken(self, a: Any, index: Any, axis: int) -> Any:
        table = a if isinstance(a, Symbols) else np.asarray(a)
        if table.dtype == object:
            table = self._like.wrapped(table)
        return self._like.entries_of(table, (*[slice(None)] * (axis % table.ndim), index))


def _shape(size: Any, *parameters: Any) -> Shape:
    if size is None:
        return np.broadcast_shapes(*map(np.shape, parameters))
    return tuple(np.atleast_1d(size).tolist())
