"""Product targets for Metropolis, and the law of one coordinate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.formulas import smoothness
from limitcore.formulas.formula import Formula, Tree, evaluate
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw, is_law_object
from limitcore.metropolis.chain import Chain, Energy, KernelCode, Move, start_chain
from limitcore.metropolis.observables import Observables, Quantity
from limitcore.starts import StartLaw, refuse_word

Start = float | Literal["stationary"] | StartLaw

KINDS = "a ProductTarget, a HilbertTarget or a Bridge"
NO_THEOREM = "The chain can run, but the limit theorem does not apply."
_REACH = 1e12
_GRID = 2**17 + 1
_NEGLIGIBLE = 36.0  # In log density: e^−36 is about the rounding error of 1.


@dataclass(frozen=True)
class ProductTarget:
    """A target density with independent coordinates, π(x) ∝ exp(−V(x₁)) ⋯ exp(−V(x_N)).

    The dimension N is not part of the target. A sampler is given it, and its limit lets N grow.

    Parameters
    ----------
    potential
        V, minus the log density of one coordinate, up to a constant. A formula in x is
        differentiated exactly and compiled. A callable must act on each element of an array, and
        is slower.

    Attributes
    ----------
    potential
        As given.
    law : ScalarLaw
        The law of one coordinate under π.

    References
    ----------
    Roberts, Gelman and Gilks (1997).

    Examples
    --------
    >>> from limitcore import ProductTarget
    >>> double_well = ProductTarget("x**4/4 - x**2/2")
    >>> round(double_well.law.var(), 2)
    1.04
    """

    potential: str | Callable[[Array], Array]
    default_keep = 1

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

    @property
    def is_formula(self) -> bool:
        return self.formula is not None

    def __call__(self, x: Array) -> Array:
        if isinstance(self.potential, str):
            assert self.formula is not None
            return np.broadcast_to(self.formula(x), x.shape)
        with inputs.users_code("potential", x, "It must give V of each element."):
            values = np.asarray(self.potential(x.copy()), float)
        if values.shape != x.shape:
            raise InputError(
                f"potential returned shape {values.shape} for input of shape {x.shape}. "
                "It must give V of each element, not their sum."
            )
        return values

    @cached_property
    def derivative_trees(self) -> tuple[Tree, Tree]:
        from limitcore.formulas import symbolic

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

    def curvature(self, x: Array) -> Array:
        """V″, even far out, where a part of its formula can underflow and be lost."""
        second, h = self.derivatives(x)[1], 1e-5 * self.law.spread + 1e-9 * np.abs(x)
        if self.formula is None:
            return second
        with np.errstate(all="ignore"):
            found = (self.derivatives(x + h)[0] - self.derivatives(x - h)[0]) / (2 * h)
            return np.where(
                np.isclose(second, found, 1e-3, 1e-6 / self.law.spread**2), second, found
            )

    @cached_property
    def law(self) -> "TargetLaw":
        """The law of one coordinate under π."""
        return TargetLaw(self)

    def require_density(self) -> None:
        _ = self.law

    def chains(
        self, move: Move, x0: object, dim: int, *, compiled: bool
    ) -> Callable[[Streams], Chain]:
        """A function that starts one group of chains in `dim` dimensions."""
        start, code = self.start(x0), self._code(move.needs_gradient) if compiled else None
        energy = Energy(lambda x: self(x).sum(axis=1), code, lambda x: self.derivatives(x)[0])
        return lambda streams: start_chain(energy, move, self.draw(start, streams, dim), streams)

    def _code(self, with_gradient: bool) -> KernelCode | None:
        if (formula := self.formula) is None:
            return None

        def definitions() -> str:
            from limitcore.formulas.symbolic import lanes_function

            trees = [formula.tree, *(self.derivative_trees[:1] if with_gradient else ())]
            return lanes_function("potential(x)", {}, trees)

        return KernelCode(f"product {with_gradient} {formula.tree!r}", definitions)

    def deviations(self, dim: int) -> Array | None:
        """There is no Gaussian reference measure, so a chain holds x itself and not x/λ."""
        return None

    def quantities(self, observables: Observables) -> dict[str, Quantity]:
        if observables != Observables():
            raise InputError("points and functionals are for Hilbert targets. Leave them out.")
        return {}

    @cached_property
    def information(self) -> float:
        """I = E V′² under π."""
        return self.law.expect(lambda x: self.derivatives(x)[0] ** 2)

    @cached_property
    def roughness(self) -> float:
        """K, with K² = E (5 V‴² + 3 V″³) / 48 under π. It sets MALA's acceptance rate."""
        spread, (low, high) = self.law.spread, self.law.ppf([1e-4, 1 - 1e-4])
        h = 1e-3 * spread

        def slope(x: Array) -> Array:
            """Differences of a callable are too noisy to difference twice more, unless wide."""
            return self.derivatives(x)[0] if self.formula else (self(x + h) - self(x - h)) / h

        place = smoothness.kink(slope, low, high, spread * (1 if self.formula else 3e3))
        if place is not None:
            raise InputError(
                f"The potential is not smooth enough for MALA's limit at x = {place:.3g}: V‴ is "
                f"unbounded there. {NO_THEOREM} Use a smoother potential, or RWM."
            )

        def terms(x: Array) -> Array:
            third = (self.derivatives(x + h)[1] - self.derivatives(x - h)[1]) / (2 * h)
            return 5 * third**2 + 3 * self.derivatives(x)[1] ** 3

        return float(np.sqrt(self.law.expect(terms) / 48))

    @cached_property
    def _stationary(self) -> StartLaw:
        return StartLaw(self.law)

    def start(self, x0: object) -> Start:
        """A number, "stationary", a law, or a function of t that is read at uniform points."""
        if isinstance(x0, str) and x0 == "stationary":
            return "stationary"
        refuse_word(x0, ("stationary",), "a number, a law or a function of t")
        start: float | StartLaw
        if isinstance(x0, StartLaw):
            start = x0
        elif is_law_object(x0):
            start = StartLaw(x0)
        elif isinstance(x0, str) or callable(x0):
            start = StartLaw.of_profile(x0)
        else:
            start = inputs.number("The start x0", x0)
        points = start.quantiles if isinstance(start, StartLaw) else np.array([start])
        if (outside := points[~np.isfinite(self(points))]).size:
            found = f"{outside[np.abs(outside - np.median(points)).argmin()]:g}"
            place = f"= {found} is" if len(points) == 1 else f"can be {found}, which is"
            raise InputError(
                f"The start x0 {place} outside the target's support: V is not finite there. "
                "Start where the density is positive."
            )
        return start if np.ptp(points) else float(points[0])

    def start_law(self, x0: Start) -> float | StartLaw:
        return self._stationary if isinstance(x0, str) else x0

    def draw(self, x0: Start, streams: Streams, dim: int) -> Array:
        """The first state: one for all replicas, or one for each."""
        start = self.start_law(x0)
        return start.draw(streams, dim) if isinstance(start, StartLaw) else np.full(dim, start)

    def require_theorem(self, x0: object) -> tuple[str, ...]:
        """Refuse what has no diffusion limit. Returns notes on what is only not proved."""
        law, x0 = self.law, self.start(x0)
        if law.has_boundary:
            raise InputError(
                f"The potential is not defined on the whole real line. {NO_THEOREM} For a "
                "positive variable, write the potential of its logarithm."
            )
        start = self.start_law(x0)
        reached = start.law.ppf([1e-6, 1 - 1e-6]) if isinstance(start, StartLaw) else [start]
        whole = np.concatenate([law.ppf([1e-6, 1 - 1e-6]), reached])
        for low, high in (law.ppf([0.01, 0.99]), (whole.min(), whole.max())):
            margin = 0.05 * (high - low)
            place = smoothness.kink(self, low - margin, high + margin, law.spread)
            if place is not None:
                raise InputError(
                    f"The potential is not smooth at x = {place:.4g}: V″ is unbounded there. "
                    f"{NO_THEOREM} Round the corner, as sqrt(x**2 + 0.01) does for abs(x)."
                )
        if isinstance(x0, StartLaw) and not (
            np.isfinite(x0.law.var())
            and x0.has_moment(np.square)
            and x0.has_moment(lambda x: self.derivatives(x)[0] ** 2)
        ):
            raise InputError(
                f"The start's tails are too heavy: its variance or E V′² is infinite. {NO_THEOREM} "
                "Start from a law with lighter tails."
            )
        offsets = law.spread * np.linspace(-8, 8, 257)
        near, far = (self.curvature(law.centre + k * offsets) for k in (1, 4))
        # A few values can be rounding error, where the formula's parts underflow.
        usual = np.sort(np.abs(far[np.isfinite(far)]))
        if not smoothness.grows(near, usual[: 3 * len(usual) // 4]):
            return ()
        return (
            "V″ grows without bound, and the published proofs assume that it is bounded. So the "
            "limit is expected here, but not proved.",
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
                    "The potential cannot be normalised: exp(−V) has no finite integral, so there "
                    "is no target to sample. V is minus the log density, so it must grow in both "
                    "tails, as x**2/2 does."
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
        return not np.isfinite(self._potential(edges)).all()

    @property
    def grid(self) -> tuple[Array, Array]:
        """The tabulated points that have mass, and their masses."""
        inside = self._mass > 0
        return self._x[inside], self._mass[inside]

    def expect(self, values: Callable[[Array], Array]) -> float:
        x, mass = self.grid
        return float(mass @ values(x))

    def mean(self) -> float:
        return self.expect(lambda x: x) if self._has_moment(1) else np.nan

    def var(self) -> float:
        return self.expect(lambda x: (x - self.mean()) ** 2) if self._has_moment(2) else np.inf

    def _has_moment(self, order: int) -> bool:
        terms = self._mass * np.abs(self._x - self.centre) ** order
        return bool(terms[[0, -1]].max() < 1e-4 * terms.max())

    def cdf(self, x: ArrayLike) -> Array:
        return np.interp(np.asarray(x, float), self._x, self._cdf, left=0.0, right=1.0)

    def ppf(self, q: ArrayLike) -> Array:
        return np.interp(np.asarray(q, float), self._cdf, self._x)

    def __repr__(self) -> str:
        return f"TargetLaw(mean {self.mean():.4g}, sd {self.std():.4g})"
