"""A problem given by a user's own stochastic gradient.

Without an exact `mean`, x* and H are estimated from draws, and the limit's notes say how well. Σ is
always estimated. For any field with a stable zero, the Jacobian takes the place of H, symmetric or
not.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs, tails
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.memos import kept_on_the_model, signature_of, tried_points
from limitcore.projected import callables
from limitcore.projected.feasible import LARGEST_MODEL, Feasible
from limitcore.projected.problem import Minimum, Problem, find_minimum

_SEARCH_NUMBERS, _NOISE_NUMBERS, _FINAL_NUMBERS = 2**18, 2**22, 2**26
"""Draws × dim: for each gradient of the search, for Σ, and for the gradient at the minimum."""
_FEWEST_DRAWS, _TAIL_DRAWS = 2**10, 2**22
_SKEW_ERRORS = 4
"""A Jacobian is a Hessian if its skew part is within this many times its own error."""


@dataclass(frozen=True, eq=False, init=False)
class StochasticGradient(Problem):
    """The problem of minimising E f(x, ζ), given by your own draws of ∇f(x, ζ).

    The noise can depend on x, and can have any law that has a variance. A tail too heavy for one
    can be run, but its limit is not Gaussian and is refused.

    The mean need not be a gradient. Any field with a stable zero will do, as in TD learning, and
    its Jacobian then takes the place of the Hessian. Such a field has no loss, so it has no plan.

    Parameters
    ----------
    sample
        `sample(x, rng)` returns one random gradient for each row of x, as (replicas, dim). All its
        noise must come from the generator `rng`.
    dim
        The number of coordinates.
    mean
        `mean(x)` returns the exact ∇f for each row of x. Without it the minimum and the Hessian are
        estimated from draws, and the limit reports their errors.
    constraints
        One row aᵢ for each linear constraint aᵢ · x = rhsᵢ. Rows may be redundant. By default
        there are none.
    rhs
        The right-hand sides of the constraints. By default they are 0.
    near
        A point close to the minimum that you mean, if there are several. It is also the default
        start.

    Attributes
    ----------
    sample, mean, near
        As given.
    dim
        The number of coordinates.

    Methods
    -------
    gradient
        The mean gradient ∇f.

    Examples
    --------
    The median of a normal law minimises E |x − ζ|.

    >>> import numpy as np
    >>> from limitcore import StochasticGradient
    >>> def sample(x, rng):
    ...     return np.sign(x - rng.normal(size=x.shape))
    >>> StochasticGradient(sample, dim=1).dim
    1
    """

    sample: Callable[[Array, np.random.Generator], ArrayLike]
    mean: Callable[[Array], ArrayLike] | None
    own_noise, rounding = True, 1e-7

    def __init__(
        self,
        sample: Callable[[Array, np.random.Generator], ArrayLike],
        *,
        dim: int,
        mean: Callable[[Array], ArrayLike] | None = None,
        constraints: ArrayLike | None = None,
        rhs: ArrayLike | None = None,
        near: ArrayLike | None = None,
    ) -> None:
        for name, given in (("sample", sample), ("mean", sample if mean is None else mean)):
            if not callable(given):
                raise InputError(f"{name} must be a function, but is {inputs.shown(given)}.")
        size = inputs.count("dim", dim, most=LARGEST_MODEL)
        self.__dict__.update(
            sample=sample,
            mean=mean,
            feasible=Feasible.of(size, constraints, rhs),
            near=None if near is None else inputs.vector("near", near, size),
            gradient_cost=10.0 * (size if mean else _SEARCH_NUMBERS),
            _correction=np.zeros(size),
        )
        self.__dict__["_step"] = self._first_step
        first, again = [next(self._batches(self.start(None), 0, "search")) for _ in range(2)]
        if not np.array_equal(first, again, equal_nan=True):
            raise InputError(
                "sample gave different results for the same x and seed. Draw all its noise from "
                "its argument rng, and keep no state between calls."
            )

    @property
    def _first_step(self) -> float:
        """A wide step averages over the kinks of a sampled gradient, such as a quantile loss's."""
        return 1e-3 if self.mean else 0.05

    def _signature(self) -> bytes:
        x = self.start(None) + np.abs(tried_points(self.dim)) / 100
        return signature_of(lambda: self.draw(x, np.random.default_rng(0)))

    def draw(self, x: Array, rng: np.random.Generator) -> Array:
        return callables.call("sample", self.sample, x, rng, scalar=False)

    def stochastic_gradient(
        self, x: Array, rng: np.random.Generator, client: ArrayLike | None = None
    ) -> Array:
        return np.reshape(self.sample(x.reshape(-1, self.dim), rng), x.shape)

    def sampled_gradient(self, streams: Streams) -> Callable[[Array], Array]:
        return partial(self.draw, rng=streams.generator())

    def gradient(self, x: Array) -> Array:
        """The mean gradient ∇f(x): from `mean` if it was given, and otherwise from many draws.

        Parameters
        ----------
        x
            An array: one point of shape (dim,), or one point in each row.

        Returns
        -------
        ndarray
            The gradients, in the shape of `x`.

        Examples
        --------
        >>> import numpy as np
        >>> from limitcore import StochasticGradient
        >>> problem = StochasticGradient(lambda x, rng: 2 * x + rng.normal(size=x.shape), dim=2)
        >>> problem.gradient(np.array([1.0, 3.0])).round(1)
        array([2., 6.])
        """
        if self.mean is not None:
            return callables.call("mean", self.mean, x, scalar=False)
        # The same draws at every point make the average a smooth function.
        found = np.apply_along_axis(self._average, -1, x, _SEARCH_NUMBERS, "search")
        return found + self.__dict__["_correction"]

    def hessian_at(self, u: Array) -> Array:
        step = self.__dict__["_step"]
        jacobian = callables.differences(self.gradient, u, step)
        skew = np.abs(jacobian - jacobian.T).max() / 2
        if skew > self.rounding * np.abs(jacobian).max():
            error = np.abs(jacobian - callables.differences(self._again, u, step / 2)).max()
            if skew > _SKEW_ERRORS * error:
                return jacobian
        return (jacobian + jacobian.T) / 2

    def is_symmetric(self, hessian: Array) -> bool:
        return np.array_equal(hessian, hessian.T, equal_nan=True)

    def hessian_times(self, u: Array, changes: Array) -> Array:
        return changes @ self.hessian_at(u).T

    def _again(self, u: Array) -> Array:
        """The mean gradient at one point, from other draws than those of `gradient`."""
        if self.mean is not None:
            return self.gradient(u)
        return self._average(u, _SEARCH_NUMBERS, "second search")

    def noise_cov_at(self, u: Array) -> Array:
        return np.atleast_2d(np.cov(self._noise(u).T))

    def noise_terms(self, u: Array) -> Iterator[tuple[Array, float]]:
        draws = self._noise(u)
        yield draws - draws.mean(axis=0), 1 / len(draws)

    def _noise(self, u: Array) -> Array:
        """Draws less the first, so that a coordinate without noise is exactly 0."""
        draws = np.vstack(list(self._batches(u, _NOISE_NUMBERS, "noise")))
        return inputs.array("sample's result", draws - draws[0])

    @property
    @kept_on_the_model
    def minimum(self) -> Minimum:
        own = self.__dict__
        own.update(_correction=np.zeros(self.dim), _step=self._first_step)
        own.update(gradient_error=0.0 if self.mean else np.inf, hessian_error=0.0)
        try:
            rough = find_minimum(self).point
        except InputError:  # Averages of such noise can be what misled the search.
            self._refuse_heavy_tails(self.start(None))
            raise
        self._refuse_heavy_tails(rough)
        hessian = partial(callables.differences, self.gradient, rough)
        own["_step"], bias = callables.settled_step(
            hessian, own["_step"], 1e-6 if self.mean else 3e-3
        )
        if self.mean is not None:
            self._refuse_another_mean(rough)
            return find_minimum(self)
        noise = hessian(own["_step"]) - callables.differences(self._again, rough, own["_step"])
        variance = np.trace(self.noise_cov_at(rough))
        own["_correction"] += self._average(rough, _FINAL_NUMBERS, "final") - self.gradient(rough)
        own["gradient_error"] = float(np.sqrt(variance * self.dim / _FINAL_NUMBERS))
        own["hessian_error"] = float(bias + np.abs(noise).max())
        return find_minimum(self)

    def _refuse_heavy_tails(self, u: Array) -> None:
        """The worst coordinate is chosen on some draws, and judged on others."""
        draws = np.vstack(list(self._batches(u, _NOISE_NUMBERS, "noise")))
        if not np.isfinite(draws).all() or (worst := tails.most_suspect(draws)) is None:
            return
        batches = self._batches(u, min(_TAIL_DRAWS * self.dim, _FINAL_NUMBERS), "tail")
        fresh = np.concatenate([batch[:, worst].copy() for batch in batches])
        if (index := tails.index_without_variance(fresh)) is not None:
            raise InputError(
                f"The noise of sample has a tail too heavy for a variance: in coordinate {worst}, "
                f"the chance of exceeding s falls like s^−{index:.2g}, and a variance needs a "
                "power clearly above 2. So the limit is not Gaussian, and the scale is not √η. "
                "Clip the gradients, or give compare.judge your own scaling and a stable law."
            )

    def _refuse_another_mean(self, u: Array) -> None:
        gap = self._average(u, _NOISE_NUMBERS, "noise") - self.gradient(u)
        error = np.sqrt(np.diag(self.noise_cov_at(u)) * self.dim / _NOISE_NUMBERS)
        if (np.abs(gap) > 6 * error + 1e-9 * (1 + np.abs(self.gradient(u)))).any():
            raise InputError(
                f"mean is not the average of sample: at x = {inputs.shown(u)} they differ by "
                f"{inputs.shown(gap)}. Correct one of them, or leave mean out."
            )

    def _average(self, u: Array, numbers: int, purpose: str) -> Array:
        return np.mean([batch.mean(axis=0) for batch in self._batches(u, numbers, purpose)], axis=0)

    def _batches(self, u: Array, numbers: int, purpose: str) -> Iterator[Array]:
        rng = Source(0, f"stochastic gradient, {purpose}").generator()
        points = np.tile(u, (max(2**16 // self.dim, _FEWEST_DRAWS), 1))
        return (self.draw(points, rng) for _ in range(max(-(-numbers // points.size), 1)))
