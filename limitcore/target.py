"""Product targets for Metropolis, and the law of one coordinate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.formula import Formula, Tree, evaluate
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw

Start = float | Literal["stationary"]

_REACH = 1e12
_GRID = 2**17 + 1
_NEGLIGIBLE = 36.0  # In log density: e^−36 is about the rounding error of 1.


@dataclass(frozen=True)
class ProductTarget:
    """π(x) ∝ Π exp(−V(xᵢ)). V is a formula in x, or a callable that acts elementwise on arrays."""

    potential: str | Callable[[Array], Array]

    def __post_init__(self) -> None:
        if self.formula is None and not callable(self.potential):
            raise InputError(
                'potential must be a formula such as "x**2/2", or a callable, '
                f"but is {inputs.shown(self.potential)}."
            )

    @cached_property
    def formula(self) -> Formula | None:
        text = self.potential
        return Formula(text, ("x",), "potential") if isinstance(text, str) else None

    def __call__(self, x: Array) -> Array:
        if isinstance(self.potential, str):
            assert self.formula is not None
            return np.broadcast_to(self.formula(x), x.shape)
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self.potential(x), float)
        except TypeError as error:
            raise InputError(
                f"potential failed on an array: {error}. Use NumPy's functions, not math's."
            ) from error
        if values.shape != x.shape:
            raise InputError(
                f"potential returned shape {values.shape} for input of shape {x.shape}. "
                "It must give V of each element, not their sum."
            )
        return values

    @cached_property
    def derivative_trees(self) -> tuple[Tree, Tree]:
        from limitcore import symbolic

        assert self.formula is not None
        first, second = (symbolic.derivative(self.formula.tree, "x", k) for k in (1, 2))
        return first, second

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        """V′ and V″: exact for a formula, and central differences for a callable."""
        if self.formula is not None:
            first, second = (evaluate(tree, {"x": x}) + 0 * x for tree in self.derivative_trees)
            return first, second
        h = 1e-4 * (self.law.spread + np.abs(x - self.law.centre))
        left, right = self(x - h), self(x + h)
        return (right - left) / (2 * h), (right - 2 * self(x) + left) / h**2

    @cached_property
    def law(self) -> "TargetLaw":
        """The law of one coordinate under π."""
        return TargetLaw(self)

    def start(self, x0: Any) -> Start:
        if isinstance(x0, str):
            if x0 != "stationary":
                raise InputError(f'The start x0 must be a number or "stationary", but is {x0!r}.')
            return "stationary"
        point = inputs.number("The start x0", x0)
        if not np.isfinite(self(np.array([point]))).all():
            raise InputError(
                f"The start x0 = {point:g} is outside the target's support: V is not finite there. "
                "Start where the density is positive."
            )
        return point


def scaled_step(ell: float | None, proposal_sd: float | None, dim: int | None) -> float:
    """ℓ, given as itself or as the proposal's standard deviation √(2ℓ²/N)."""
    if (ell is None) == (proposal_sd is None):
        raise InputError("Give exactly one of ell and proposal_sd, which is √(2 ell² / dim).")
    if ell is not None:
        return inputs.positive("ell", ell)
    if dim is None:
        raise InputError("proposal_sd gives ell only for a known dimension. Pass dim too.")
    return inputs.positive("proposal_sd", proposal_sd) * float(
        np.sqrt(inputs.count("dim", dim) / 2)
    )


class TargetLaw(ScalarLaw):
    """The density exp(−V), tabulated on a grid that is fine at the centre and wide in the tails."""

    def __init__(self, potential: Callable[[Array], Array]) -> None:
        self._potential, self.centre, self.spread = potential, 0.0, 1e-9
        ends = np.array([-_REACH, _REACH])
        for _ in range(3):  # Each pass finds the centre, the width and the tails for the next.
            first, last = np.arcsinh((ends - self.centre) / self.spread)
            u = np.linspace(first, last, _GRID)
            x = self.centre + self.spread * np.sinh(u)
            energy = np.nan_to_num(potential(x), nan=np.inf, posinf=np.inf, neginf=-np.inf)
            log_mass = np.log(np.cosh(u)) - energy
            if not np.isfinite(log_mass.max()) or log_mass[[0, -1]].max() - log_mass.max() > -12:
                raise InputError(
                    "The potential cannot be normalised: exp(−V) has no finite integral. "
                    "V is minus the log density, so it must grow in both tails, as x**2/2 does."
                )
            # A second moment has two more powers of x, and its tail must be on the grid too.
            log_square = log_mass + 2 * np.log(np.cosh(u))
            kept = np.flatnonzero(
                np.maximum(log_mass - log_mass.max(), log_square - log_square.max()) > -_NEGLIGIBLE
            )
            ends = x[[max(kept[0] - 1, 0), min(kept[-1] + 1, _GRID - 1)]]
            self._x, self._mass = x, np.exp(log_mass - log_mass.max())
            self._mass /= self._mass.sum()
            self._cdf = np.cumsum(self._mass) - self._mass / 2
            lower, self.centre, upper = self.ppf([0.25, 0.5, 0.75])
            self.spread = (upper - lower) / 2

    @property
    def has_boundary(self) -> bool:
        """Whether V stops being finite at a point that the chain's proposals can reach."""
        inside = np.flatnonzero(self._mass > 0)
        edges = self._x[[inside[0], inside[-1]]] + [-1e-3 * self.spread, 1e-3 * self.spread]
        return bool(np.isnan(self._potential(edges)).any())

    def expect(self, values: Callable[[Array], Array]) -> float:
        inside = self._mass > 0
        return float(self._mass[inside] @ values(self._x[inside]))

    def mean(self) -> float:
        return self.expect(lambda x: x) if self._has_moment(1) else np.nan

    def var(self) -> float:
        return self.expect(lambda x: (x - self.mean()) ** 2) if self._has_moment(2) else np.inf

    def _has_moment(self, order: int) -> bool:
        terms = self._mass * np.abs(self._x - self.centre) ** order
        return bool(terms[[0, -1]].max() < 1e-4 * terms.max())

    def cdf(self, x: ArrayLike) -> Any:
        return np.interp(np.asarray(x, float), self._x, self._cdf, left=0.0, right=1.0)

    def ppf(self, q: ArrayLike) -> Any:
        return np.interp(np.asarray(q, float), self._cdf, self._x)

    def __repr__(self) -> str:
        return f"TargetLaw(mean {self.mean():.4g}, sd {self.std():.4g})"
