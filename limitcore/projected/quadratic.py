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
    """f(x) = ½ xᵀHx + cᵀx, whose gradient is seen with N(0, Σ) noise.

    Row i of `constraints` asks for aᵢ·x = rhsᵢ, or 0. Rows may be redundant, or left out.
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
        return x @ self.hessian + self.linear

    def hessian_at(self, u: Array) -> Array:
        return self.hessian
