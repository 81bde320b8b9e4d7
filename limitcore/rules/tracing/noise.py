"""NumPy's generator, rebuilt on the engine's normal and uniform numbers.

The same methods give symbols while a rule is traced, and real numbers while its kernel is checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from limitcore.laws import root
from limitcore.lookup import Lookup
from limitcore.symbols.array import Untraceable

Shape = tuple[int, ...]
_MOST_TRIALS = 16
_BUILD = "Build it from normal, uniform, exponential or integer draws."


class Noise:
    def __init__(self, draw: Callable[[str, Shape], Any]) -> None:
        """`draw` takes "normal", "uniform" or "exponential", and the shape of the draws."""
        self._draw = draw

    def _of(self, kind: str, size: Any, *parameters: Any) -> Any:
        if size is None:
            return self._draw(kind, np.broadcast_shapes(*map(np.shape, parameters)))
        return self._draw(kind, tuple(np.atleast_1d(size).tolist()))

    def __getattr__(self, name: str) -> Any:
        raise Untraceable(f"rng.{name}", _BUILD)

    def standard_normal(self, size: Any = None) -> Any:
        return self._of("normal", size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + scale * self._of("normal", size, loc, scale)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return np.exp(self.normal(mean, sigma, size))

    def multivariate_normal(self, mean: Any, cov: Any, size: Any, *, method: str = "") -> Any:
        sizes = np.sqrt(np.diagonal(matrix := np.asarray(cov, float)))
        units = np.where(sizes > 0, sizes, 1.0)  # So that a small variance is not lost to rounding.
        factor = sizes[:, None] * root(matrix / np.outer(units, units))
        return mean + self._of("normal", (*np.atleast_1d(size), factor.shape[1])) @ factor.T

    def random(self, size: Any = None) -> Any:
        return self._of("uniform", size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self._of("uniform", size, low, high)

    def standard_exponential(self, size: Any = None) -> Any:
        return self._of("exponential", size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return scale * self._of("exponential", size, scale)

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        u = self._of("uniform", size, loc, scale) - 0.5
        return loc - scale * np.sign(u) * np.log1p(-2 * abs(u))

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        u = self._of("uniform", size, loc, scale)
        return loc + scale * np.log(u / (1 - u))

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc - scale * np.log(self._of("exponential", size, loc, scale))

    def standard_cauchy(self, size: Any = None) -> Any:
        return np.tan(np.pi * (self._of("uniform", size) - 0.5))

    def standard_t(self, df: Any, size: Any = None) -> Any:
        """By Bailey's polar method."""
        radius = np.sqrt(df * np.expm1(2 / df * self._of("exponential", size, df)))
        return radius * np.cos(2 * np.pi * self._of("uniform", size, df))

    def integers(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int, endpoint: bool = False
    ) -> Any:
        low, high = (0, low) if high is None else (low, high)
        count = np.subtract(high, low) + int(endpoint)
        return low + (count * self._of("uniform", size, low, high)).astype(dtype)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        if not isinstance(n, int | np.integer) or not 1 <= n <= _MOST_TRIALS:
            raise Untraceable(f"rng.binomial with over {_MOST_TRIALS} trials, or varying", _BUILD)
        return sum((self._of("uniform", size, p) < p).astype(int) for _ in range(n))

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
        if not replace:
            raise Untraceable("rng.choice without replacement", _BUILD)
        if p is None:
            index = self.integers(len(a) if np.ndim(a) else a, size=size)
        else:
            index = np.sum(self._of("uniform", size)[..., None] > np.cumsum(p)[:-1], axis=-1)
        return Lookup(a)[index] if np.ndim(a) else index
