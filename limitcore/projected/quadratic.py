"""The problem for which every forecast is exact."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.inputs import Array
from limitcore.projected.feasible import Feasible
from limitcore.projected.problem import Problem, gaussian_noise


@dataclass(frozen=True, eq=False, init=False)
class Quadratic(Problem):
    """The problem of minimising f(x) = ½ xᵀHx + cᵀx under linear constraints.

    Each gradient is observed with independent N(0, Σ) noise. For this problem the forecast of
    LPSA's mean and covariance is exact.

    Parameters
    ----------
    hessian
        H, symmetric and positive semidefinite.
    linear
        c. By default it is 0.
    constraints
        One row aᵢ for each linear constraint aᵢ · x = rhsᵢ. Rows may be redundant. By default
        there are none.
    noise_cov
        Σ, as a matrix or as one variance for every coordinate.
    rhs
        The right-hand sides of the constraints. By default they are 0.

    Attributes
    ----------
    hessian, linear, constraints, noise_cov
        H, c, the constraints' rows and Σ, as arrays.
    dim
        The number of coordinates.

    Methods
    -------
    gradient
        The mean gradient ∇f.

    Examples
    --------
    Two coordinates that must sum to 0:

    >>> from limitcore import Quadratic
    >>> problem = Quadratic([[2, 0], [0, 1]], [1, 0], constraints=[[1, 1]], noise_cov=1)
    >>> problem.dim, problem.constraints.shape
    (2, (1, 2))
    """

    hessian: Array
    linear: Array
    constraints: Array
    noise_cov: Array
    linear_gradient = compiles = True
    flat_cause = "The Hessian is flat there. Add curvature, such as a ridge, or a constraint."

    def __init__(
        self,
        hessian: ArrayLike,
        linear: ArrayLike | None = None,
        constraints: ArrayLike | None = None,
        *,
        noise_cov: ArrayLike,
        rhs: ArrayLike | None = None,
    ) -> None:
        dim = len(inputs.square("hessian", hessian))
        self.__dict__.update(
            feasible=Feasible.of(dim, constraints, rhs),
            hessian=inputs.semidefinite("hessian", hessian),
            linear=inputs.vector("linear", np.zeros(dim) if linear is None else linear, dim),
            constraints=inputs.frozen(
                np.asarray([] if constraints is None else constraints, float).reshape(-1, dim)
            ),
            noise_cov=gaussian_noise(noise_cov, dim),
        )

    def gradient(self, x: Array) -> Array:
        """The gradient without its noise, ∇f(x) = Hx + c.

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
        >>> from limitcore import Quadratic
        >>> Quadratic([[2, 0], [0, 1]], [1, 0], noise_cov=1).gradient(np.array([1.0, 1.0]))
        array([3., 1.])
        """
        return x @ self.hessian + self.linear

    def hessian_at(self, u: Array) -> Array:
        return self.hessian
