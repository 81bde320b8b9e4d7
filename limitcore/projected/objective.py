"""A problem given by its objective."""

import re
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.expressions.evaluation import evaluate_all
from limitcore.expressions.graph import Expression
from limitcore.formulas.calculus import partial_derivatives
from limitcore.formulas.formula import Formula, coordinate_names, evaluate_at
from limitcore.inputs import Array
from limitcore.memos import signature_of, tried_points
from limitcore.projected import callables
from limitcore.projected.feasible import LARGEST_MODEL, Feasible
from limitcore.projected.problem import Problem, gaussian_noise

MOST_VARIABLES = 32
"""The most that a formula may have, since its Hessian is written out."""
_STEP = 1e-3


@dataclass(frozen=True, eq=False, init=False)
class Objective(Problem):
    """The problem of minimising a smooth function f under linear constraints.

    Each gradient is observed with independent N(0, Σ) noise.

    Parameters
    ----------
    f
        A formula in x[0], x[1], …, with up to 32 coordinates, which is differentiated exactly and
        compiled. Or a callable from (replicas, dim) to (replicas,), which is differentiated
        numerically and is slower.
    noise_cov
        Σ, as a matrix or as one variance for every coordinate.
    dim
        The number of coordinates. By default it is read from `noise_cov` or from the formula.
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
    f
        The parsed formula, or the callable.
    noise_cov
        Σ, as a matrix.
    near
        As given, or None.
    dim
        The number of coordinates.

    Methods
    -------
    gradient
        The mean gradient ∇f.

    Examples
    --------
    >>> from limitcore import Objective
    >>> Objective("x[0]**4 + (x[0] - x[1])**2", constraints=[[1, 1]], rhs=[2], noise_cov=1).dim
    2
    """

    f: Formula | Callable[[Array], ArrayLike]
    noise_cov: Array

    def __init__(
        self,
        f: str | Callable[[Array], ArrayLike],
        *,
        noise_cov: ArrayLike,
        dim: int | None = None,
        constraints: ArrayLike | None = None,
        rhs: ArrayLike | None = None,
        near: ArrayLike | None = None,
    ) -> None:
        if not (isinstance(f, str) or callable(f)):
            raise InputError(f"f must be a formula or a callable, but is {inputs.shown(f)}.")
        most = MOST_VARIABLES if isinstance(f, str) else LARGEST_MODEL
        size = inputs.count("dim", _implied(f, noise_cov) if dim is None else dim, most=most)
        self.__dict__.update(
            f=Formula(f, tuple(coordinate_names(size)), "f") if isinstance(f, str) else f,
            feasible=Feasible.of(size, constraints, rhs),
            noise_cov=gaussian_noise(noise_cov, size),
            near=None if near is None else inputs.vector("near", near, size),
            rounding=inputs.ROUNDING if isinstance(f, str) else 1e-7,
            compiles=isinstance(f, str),
        )

    @cached_property
    def slopes(self) -> list[Expression]:
        """A formula's partial derivatives."""
        assert isinstance(self.f, Formula)
        return self._derivatives(self.f.expr)

    @cached_property
    def _hessian_exprs(self) -> list[list[Expression]]:
        return list(map(self._derivatives, self.slopes))

    def gradient(self, x: Array) -> Array:
        """The gradient ∇f(x) without its noise: exact for a formula, and otherwise by differences.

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
        >>> from limitcore import Objective
        >>> Objective("x[0]**4 + x[1]**2", noise_cov=1).gradient(np.array([1.0, 3.0]))
        array([4., 6.])
        """
        if isinstance(self.f, Formula):
            return self._values(self.slopes, x)
        return callables.differences(
            partial(callables.call, "f", self.f, scalar=True), x, self._step
        )

    def _model_gradient(self, x: Array, client: ArrayLike | None) -> Array:
        if not isinstance(self.f, Formula):
            return self.gradient(np.asarray(x).reshape(-1, self.dim)).reshape(x.shape)

        known = {name: x[..., i] for name, i in coordinate_names(self.dim).items()}
        slopes = [each + np.zeros_like(x[..., 0]) for each in evaluate_all(self.slopes, known)]
        return np.stack(slopes, axis=-1)

    def hessian_at(self, u: Array) -> Array:
        if isinstance(self.f, Formula):
            return np.array([self._values(row, u) for row in self._hessian_exprs])
        return callables.hessian_from(self.gradient, u, self._step)

    @cached_property
    def _step(self) -> float:
        """The step of a callable's finite differences, chosen near its minimum."""

        def at(step: float) -> Objective:
            other = copy(self)
            other.__dict__["_step"] = step
            return other

        try:
            point = at(_STEP).minimum.point
        except InputError:
            point = self.start(None)
        with np.errstate(all="ignore"):
            return callables.settled_step(lambda step: at(step).hessian_at(point), _STEP, 1e-6)[0]

    def _signature(self) -> bytes:
        if isinstance(f := self.f, Formula):
            return b""
        return signature_of(lambda: f(self.start(None) + np.abs(tried_points(self.dim)) / 100))

    def _derivatives(self, expr: Expression) -> list[Expression]:
        return partial_derivatives(expr, coordinate_names(self.dim))

    def _values(self, exprs: list[Expression], x: Array) -> Array:
        return np.stack([evaluate_at(expr, x) for expr in exprs], axis=-1)


def _implied(f: object, noise_cov: ArrayLike) -> int:
    """The dimension that the noise or the formula shows."""
    if (noise := inputs.array("noise_cov", noise_cov)).ndim:
        return len(noise)
    if not isinstance(f, str):
        raise InputError("A callable f does not show its dimension. Give dim.")
    return 1 + max(map(int, re.findall(r"\[\s*(\d{1,9})\s*\]", f)), default=0)
