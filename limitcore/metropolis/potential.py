"""The potential V of a product target's coordinate at the scale 1, and the density exp(−V)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, formula, words
from limitcore.errors import InputError
from limitcore.expressions.evaluation import evaluate
from limitcore.expressions.graph import Expression
from limitcore.expressions.source import lanes_function
from limitcore.formulas import smoothness
from limitcore.formulas.calculus import derivative
from limitcore.formulas.formula import Formula
from limitcore.inputs import Array
from limitcore.laws import Distribution, RandomVariable, describe_law
from limitcore.memos import kept_on_the_model, signature_of, tried_points
from limitcore.metropolis.chain import KernelCode
from limitcore.metropolis.known_potentials import is_scipy_law, potential_of
from limitcore.metropolis.support import Support
from limitcore.metropolis.target_law import TargetLaw

NO_THEOREM = "The chain can run, but the limit theorem does not apply."
_ELEMENTWISE = (
    "A product target's potential must be elementwise: it gives V of each element of an array of "
    "any shape, not their sum."
)
_UNREACHED = 35.0
"""An edge at which V is this much above its value at the centre is met once in 10¹⁵ draws."""


@dataclass(frozen=True, eq=False)
class Potential:
    """V on its support, with its derivatives and the tests of its smoothness.

    Nothing here knows of scales. The argument of V is a coordinate divided by its scale.
    """

    potential: str | Callable[[Array], Array] | Distribution | RandomVariable
    support: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.formula is None:
            self._require_elementwise()

    @cached_property
    def _parts(self) -> tuple[str | Callable[[Array], Array], Support]:
        given, (low, high) = self.potential, Support()
        if is_scipy_law(given):
            given, (low, high) = potential_of(given)
        if not (isinstance(given, str) or callable(given)):
            raise InputError(
                'potential must be a formula such as "x**2/2", a callable, or a SciPy law, '
                f"but is {inputs.shown(given)}."
            )
        asked = Support() if self.support is None else Support.of(self.support)
        if max(low, asked.low) >= min(high, asked.high):
            raise InputError(f"The law has no mass in support = {tuple(asked)}. Leave support out.")
        return given, Support(max(low, asked.low), min(high, asked.high))

    @property
    def interval(self) -> Support:
        return self._parts[1]

    @cached_property
    def formula(self) -> Formula | None:
        text = self._parts[0]
        return Formula(text, ("x",), "potential") if isinstance(text, str) else None

    @property
    def is_formula(self) -> bool:
        return self.formula is not None

    def _signature(self) -> bytes:
        """It changes when a callable potential does."""
        if self.is_formula or is_scipy_law(self.potential):
            return b""
        return signature_of(lambda: self(self.interval.from_line(tried_points(2).ravel())))

    @property
    def description(self) -> Description:
        """What V is, for a sentence."""
        if is_scipy_law(self.potential) and not callable(self.potential):
            return words(formula("V"), " from the ", describe_law(self.potential))
        place = " on ({:g}, {:g})".format(*self.interval) if self.interval.edges else ""
        if self.formula is None:
            return words(formula("V ="), " your callable", place)
        return words(formula(f"V = {self.formula.text}"), place)

    def __call__(self, x: Array) -> Array:
        """V, which is infinite outside the support."""
        if not self.interval.edges:
            return self._values(x)
        inside = self.interval.room(x) > 0
        usable = np.where(inside, x, self.interval.from_line(np.zeros(1))[0])
        return np.where(inside, self._values(usable), np.inf)

    def _values(self, x: Array) -> Array:
        if isinstance(function := self._parts[0], str):
            assert self.formula is not None
            return np.broadcast_to(self.formula(x), x.shape)
        with inputs.users_code("potential", x, _ELEMENTWISE):
            values = np.asarray(function(x.copy()), float)
        if values.shape != x.shape:
            raise InputError(
                f"potential returned shape {values.shape} for input of shape {x.shape}. "
                f"{_ELEMENTWISE}"
            )
        return values

    def _require_elementwise(self) -> None:
        """An element's value must not change with its place, or with the other elements."""
        x = self.interval.from_line(np.sin(np.arange(1.0, 13.0)) * np.geomspace(0.3, 9, 12))
        together, order = self(x), np.arange(12)
        for places in (order[::-1].reshape(3, 4), order[4:9], order[None, :1]):
            if not np.allclose(self(x[places]), together[places], 1e-6, 1e-9, equal_nan=True):
                raise InputError(
                    "potential gives another value at the same x when the rest of the array "
                    f"changes. {_ELEMENTWISE} For coordinates that depend on one another, use "
                    "discrete.metropolis_hastings or a HilbertTarget."
                )

    def _expr(self, order: int) -> Expression:
        assert self.formula is not None
        return _derivative(self.formula.expr, order)

    @cached_property
    def derivative_exprs(self) -> tuple[Expression, Expression]:
        return self._expr(1), self._expr(2)

    def _spacing(self, x: Array, share: float) -> Array:
        """For differences, which must stay inside the support."""
        usual = share * (self.unit_law.spread + np.abs(x - self.unit_law.centre))
        if not self.interval.edges:
            return usual
        return np.minimum(usual, max(share, 1e-3) * np.abs(self.interval.room(x)))

    def slope(self, x: Array) -> Array:
        """V′, which is NaN outside the support."""
        if self.formula is None:
            h = self._spacing(x, 1e-4)
            return (self(x + h) - self(x - h)) / (2 * h)
        values = evaluate(self.derivative_exprs[0], {"x": x}) + 0 * x
        return (
            np.where(self.interval.room(x) > 0, values, np.nan) if self.interval.edges else values
        )

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        """V′ and V″: exact for a formula, and central differences for a callable."""
        if self.formula is not None:
            return self.slope(x), evaluate(self.derivative_exprs[1], {"x": x}) + 0 * x
        h = self._spacing(x, 1e-4)
        left, right = self(x - h), self(x + h)
        return (right - left) / (2 * h), (right - 2 * self(x) + left) / h**2

    def higher_derivatives(self, x: Array) -> tuple[Array, Array]:
        """V‴ and V⁗. A callable's differences must be wide, or they would be rounding error."""
        if self.formula is not None:
            third, fourth = (evaluate(self._expr(k), {"x": x}) + 0 * x for k in (3, 4))
            return third, fourth
        h = self._spacing(x, 5e-3)
        values = np.array([self(x + k * h) for k in range(-2, 3)])
        return np.diff(values, 3, axis=0).mean(axis=0) / h**3, np.diff(values, 4, axis=0)[0] / h**4

    def curvature(self, x: Array) -> Array:
        """V″, even far out, where a part of its formula can underflow and be lost."""
        second, h = self.derivatives(x)[1], 1e-5 * self.unit_law.spread + 1e-9 * np.abs(x)
        h = np.minimum(h, 1e-3 * np.abs(self.interval.room(x)))
        if self.formula is None:
            return second
        with np.errstate(all="ignore"):
            found = (self.slope(x + h) - self.slope(x - h)) / (2 * h)
            return np.where(
                np.isclose(second, found, 1e-3, 1e-6 / self.unit_law.spread**2), second, found
            )

    @property
    @kept_on_the_model
    def unit_law(self) -> TargetLaw:
        """The law with the density exp(−V)."""
        return TargetLaw(self, self.interval)

    def _code(self, with_gradient: bool) -> KernelCode | None:
        if (formula := self.formula) is None:
            return None

        def definitions() -> str:
            exprs = [formula.expr, *(self.derivative_exprs[:1] if with_gradient else ())]
            if not edges:
                return lanes_function("potential(x)", {}, exprs)
            inside = " & ".join(f"(x {'>' if way > 0 else '<'} {end!r})" for end, way in edges)
            # The formula sees only usable points, since a logarithm is slow on any other.
            usable = float(self.interval.from_line(np.zeros(1))[0])
            masked = (f"where(inside, values[{i}], 1e999 * 0.0), " for i in range(len(exprs)))
            return (
                f"{lanes_function('unmasked(x)', {}, exprs)}@inline\ndef potential(x):\n"
                f"    inside = {inside}\n"
                f"    values = unmasked(where(inside, x, {usable!r}))\n"
                f"    return ({''.join(masked)})\n"
            )

        edges = self.interval.edges
        return KernelCode(f"product {with_gradient} {formula.expr!r} {edges}", definitions)

    @property
    @kept_on_the_model
    def unit_information(self) -> float:
        """I = E V′² under the density exp(−V)."""
        return self.unit_law.expect(lambda x: self.derivatives(x)[0] ** 2)

    def mean_of(self, function: Callable[[Array], Array]) -> float:
        """Give a mean under the density exp(−V). The function may overflow in the far tails."""
        x, mass = self.unit_law.grid
        with np.errstate(all="ignore"):
            terms = mass * function(x)
        return float(terms[np.isfinite(terms) | (mass > 1e-12)].sum())

    def _kink(self, function: Callable[[Array], Array], ends: Array) -> float | None:
        """It is sought on the line that maps onto the support, so an edge is not taken for one."""
        interval = self.interval
        low, high = interval.to_line(ends)
        margin, spread = (
            (high - low) / 20,
            np.ptp(interval.to_line(self.unit_law.ppf([0.25, 0.75]))) / 2,
        )
        place = smoothness.kink(
            lambda y: function(interval.from_line(y)), low - margin, high + margin, spread
        )
        return None if place is None else float(interval.from_line(np.array(place)))

    def _jump_in_curvature(self, ends: Array) -> float | None:
        """From the values alone: there, third differences grow as fast as their grid shrinks."""
        peaks, (low, high) = [], self.interval.to_line(ends)
        for count in (1_000, 4_001, 16_003):
            x = self.interval.from_line(np.linspace(low, high, count))
            thirds = np.abs(np.diff(values := self(x), 3))
            peaks.append((thirds.max() - 1e-13 * np.abs(values).max()) * count**3)
        return float(x[thirds.argmax()]) if peaks[2] > 2 * peaks[1] > 4 * abs(peaks[0]) else None

    def require_third_derivative(self, sampler: str) -> None:
        ends = self.unit_law.ppf([1e-4, 1 - 1e-4])
        place = self._kink(self.slope, ends) if self.formula else self._jump_in_curvature(ends)
        if place is not None:
            raise InputError(
                f"The potential is not smooth enough for {sampler}'s limit at x = {place:.3g}: V‴ "
                f"is unbounded there. {NO_THEOREM} Use a smoother potential, or RWM."
            )

    def require_soft_edges(self, sampler: str, power: float) -> None:
        """Refuse a density that does not vanish faster than the distance to an edge to `power`."""
        interval, law = self.interval, self.unit_law
        for (edge, way), found in zip(
            interval.edges, interval.powers(self, law.spread), strict=True
        ):
            rise = np.diff(self(np.array([law.centre, edge + way * interval.nearest(edge)])))[0]
            if found > power + 1e-3 or (abs(found) < 1e-3 and rise > _UNREACHED):
                continue
            how = f"is like the distance to it to the power {round(found, 2):g}"
            jumps = (
                " A density that jumps has another scaling: for the random walk, a variance of "
                "order 1/N² and a best acceptance rate of 0.135 (Neal, Roberts and Yuen, 2012)."
            )
            raise InputError(
                f"The density does not vanish fast enough at the edge x = {edge:g} of its support: "
                f"it {'jumps there' if abs(found) < 0.005 else how}, and {sampler}'s limit needs a "
                f"power above {power:g}. Otherwise the few coordinates near the edge decide "
                f"acceptance.{jumps if abs(found) < 0.005 else ''} {NO_THEOREM} Sample the "
                "logarithm of the distance to the edge instead, or on an interval the logit."
            )

    def require_second_derivative(self, reached: Array) -> None:
        """Refuse a V that is undefined or has a corner, in its bulk or out to these points."""
        law = self.unit_law
        if law.has_boundary:
            whole_of = "all of its support" if self.interval.edges else "the whole real line"
            raise InputError(
                f"The potential is not defined on {whole_of}. {NO_THEOREM} Say where it is "
                "defined, as in support = (0, inf) for a positive variable."
            )
        whole = np.concatenate([law.ppf([1e-6, 1 - 1e-6]), reached])
        for ends in (law.ppf([0.01, 0.99]), np.array([whole.min(), whole.max()])):
            if (place := self._kink(self, ends)) is not None:
                raise InputError(
                    f"The potential is not smooth at x = {place:.4g}: V″ is unbounded there. "
                    f"{NO_THEOREM} Round the corner, as sqrt(x**2 + 0.01) does for abs(x)."
                )

    @property
    def unproved(self) -> tuple[str, ...]:
        """Notes on the assumptions of the published proofs for RWM that V lacks."""
        law = self.unit_law
        if self.interval.edges:
            return (
                "The target has a support with an edge, and the published proofs are for the whole "
                "line. So the limit is expected here, but not proved.",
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


@lru_cache(maxsize=256)
def _derivative(expr: Expression, order: int) -> Expression:
    return derivative(expr, "x", order)
