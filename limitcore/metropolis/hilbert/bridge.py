"""The paths of a diffusion that is conditioned on both of its ends."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.curves import midpoints
from limitcore.description import Description, formula, words
from limitcore.engine import LANES
from limitcore.engine.compiler import kernel
from limitcore.engine.streams import BLOCKS, aligned
from limitcore.errors import InputError
from limitcore.expressions.graph import Expression, apply, variable
from limitcore.expressions.source import lanes_function
from limitcore.formulas import smoothness
from limitcore.formulas.algebra import collected
from limitcore.formulas.calculus import partial_derivatives
from limitcore.formulas.formula import Formula, StateFunction, coordinate_names, evaluate_at
from limitcore.inputs import Array
from limitcore.metropolis.chain import KernelCode
from limitcore.metropolis.hilbert import series
from limitcore.metropolis.hilbert.base import GAUSSIAN_PART, FunctionSpace, Point, measure
from limitcore.metropolis.hilbert.folding import Folding
from limitcore.metropolis.hilbert.subspaces import Span, Subspace
from limitcore.metropolis.observables import Observables, Quantity
from limitcore.starts import function_values

FUNCTIONAL_POINTS = 64
_MOST_COMPONENTS = 8
_DIFFERENCE = 1e-3
_TREND_MODES = 8192
_MOST_FOLDED = 2048
_COARSE_ERROR = 0.01
"""In standard deviations of the path: what a coarser integral for Ψ may change."""
_SMOOTH_MODES, _MISSED_SPREAD = 8, 0.02
"""What the points miss of Ψ may vary this much among smooth paths, as at a narrow feature of V."""


class Bridge(FunctionSpace):
    """The law of the paths of dx = −∇V(x) dt + √(2/β) dW on [0, 1], given x(0) and x(1).

    This is a target dπ ∝ exp(−Ψ) dN(0, C) on a Hilbert space. A path is the straight line between
    the ends plus Σ xⱼ √2 sin(jπt), and a state lists the coefficients xⱼ. The Gaussian part is a
    Brownian bridge, with variances λⱼ² = (2/β)/(πj)², and Ψ = ∫ (β/4)‖∇V‖² − ½ ΔV dt.

    Parameters
    ----------
    potential
        V: a formula in x, or in x[0], x[1], … for a path in several dimensions. Or a callable,
        which acts on each element in one dimension, and otherwise on points along the last axis.
    beta
        β, the inverse temperature.
    ends
        x(0) and x(1): two numbers, or two points of up to 8 coordinates.

    Examples
    --------
    Paths that cross from one well to the other:

    >>> from limitcore import Bridge
    >>> Bridge("(x**2 - 1)**2", beta=2, ends=[-1, 1])
    the bridge from -1 to 1 in V = (x**2 - 1)**2 at β = 2
    """

    def __init__(
        self, potential: str | Callable[[Array], Array], *, beta: float, ends: ArrayLike
    ) -> None:
        self.potential, self.beta = potential, inputs.positive("beta", beta)
        given = inputs.array("ends", ends)
        is_pair = given.ndim in (1, 2) and len(given) == 2
        if not (is_pair and 2 <= given.size <= 2 * _MOST_COMPONENTS):
            raise InputError(
                f"ends must be two numbers, or two points of up to {_MOST_COMPONENTS} coordinates, "
                f"as in [[-1, 0], [1, 0]], but is {inputs.shown(ends)}."
            )
        self.ends = inputs.frozen(given.reshape(2, -1))
        self.components = self.ends.shape[1]
        self._names = coordinate_names(self.components)
        if isinstance(potential, str):
            self._expr = Formula(potential, tuple(self._names), "potential").expr
        else:
            inputs.instance("potential", potential, Callable, "a formula or a callable")
        self._require_smooth()

    @property
    def is_formula(self) -> bool:
        return isinstance(self.potential, str)

    def _evaluate(self, expr: Expression, path: Array, **others: Array) -> Array:
        """A path is (…, components, points)."""
        return evaluate_at(expr, path.swapaxes(-1, -2), **others)

    def _for_callable(self, path: Array) -> Array:
        return path[..., 0, :] if self.components == 1 else np.moveaxis(path, -2, -1)

    def _v(self, path: Array) -> Array:
        if isinstance(self.potential, str):
            return self._evaluate(self._expr, path)
        shape = path[..., 0, :].shape
        return inputs.called("potential", self.potential, shape, self._for_callable(path))

    def _require_smooth(self) -> None:
        """Ψ holds ΔV, so without it there is not even a target."""
        if not np.isfinite(self._v(self.line(np.linspace(0, 1, 65)))).all():
            raise InputError(
                "The potential is not finite on the line between the ends, so they are outside "
                "the target's support. Move the ends, or correct the potential."
            )
        reach = np.ptp(self.ends) + 3 * self.beta**-0.5
        for i, axis in enumerate(np.eye(self.components)[:, :, None]):
            centre = self.line(np.array([0.47]))

            def along(r: Array, axis: Array = axis, centre: Array = centre) -> Array:
                return self._v(centre + axis * r)

            if (place := smoothness.kink(along, -reach, reach, reach)) is not None:
                name, corner = self._component_name(i), round(centre[i, 0] + place, 3) + 0
                raise InputError(
                    f"The potential is not smooth at {name} = {corner:g}, and the bridge's density "
                    "holds its second derivative. Round the corner, as sqrt(x**2 + 0.01) does for "
                    "abs(x)."
                )

    @cached_property
    def _exprs(self) -> list[Expression]:
        """Ψ's integrand, then its gradient."""

        def gradient(expr: Expression) -> list[Expression]:
            return partial_derivatives(expr, self._names, between_kinks=True)

        terms: list[Expression] = [
            self.beta / 4 * apply("power", slope, 2.0) - 0.5 * gradient(slope)[i]
            for i, slope in enumerate(gradient(self._expr))
        ]
        (integrand,) = collected([sum(terms, 0.0)])
        return [integrand, *gradient(integrand)]

    def _integrand(self, path: Array) -> Array:
        if self.is_formula:
            return self._evaluate(self._exprs[0], path)
        h, here, total = _DIFFERENCE * self.beta**-0.5, self._v(path), np.zeros(())
        for shift in h * np.eye(self.components)[:, :, None]:
            up, down = self._v(path + shift), self._v(path - shift)
            total = total + (self.beta / 16 * (up - down) ** 2 - (up + down) / 2 + here) / h**2
        return total

    def _integrand_gradient(self, path: Array) -> Array:
        if self.is_formula:
            return np.stack([self._evaluate(expr, path) for expr in self._exprs[1:]], axis=-2)
        h = _DIFFERENCE * self.beta**-0.5
        shifts = h * np.eye(self.components)[:, :, None]
        rises = [self._integrand(path + shift) - self._integrand(path - shift) for shift in shifts]
        return np.stack(rises, axis=-2) / (2 * h)

    def line(self, t: Array) -> Array:
        """The straight line between the ends, as (components, points)."""
        return np.outer(self.ends[0], 1 - t) + np.outer(self.ends[1], t)

    def path(self, x: Array, cells: int) -> Array:
        """At the midpoints of equal cells, as (replicas, components, cells)."""
        by_component = series.by_component(x, self.components)
        return self.line(midpoints(cells)) + series.values(by_component, cells)

    def _cells(self, dim: int) -> int:
        """How many cells the midpoint rule for Ψ has: a power of 2, and enough for every mode."""
        return max(16, 1 << (-(-dim // self.components) - 1).bit_length())

    def deviations(self, dim: int) -> Array:
        return np.sqrt(2 / self.beta) / (np.pi * (np.arange(dim) // self.components + 1))

    def psi_of(self, x: Array) -> Array:
        return self._integrand(self.path(x, self._cells(x.shape[1]))).mean(axis=-1)

    def gradient_of(self, x: Array) -> Array:
        slopes = self._integrand_gradient(self.path(x, self._cells(x.shape[1])))
        return series.interleaved(series.coefficients(slopes))[:, : x.shape[1]]

    def _source(self, head: str, exprs: Sequence[Expression]) -> str:
        """A kernel function of point r, whose row of the table is its weight, sign and line."""
        names = {"weight": "table[r, 0]", "turn": "table[r, 1]"} | {
            name: f"(table[r, {i + 2}] + table[r, 1] * path[{i} * len(table) + r])"
            for name, i in self._names.items()
        }
        return lanes_function(
            f"{head}(path, table, r)", names, [variable("weight") * each for each in exprs]
        )

    def code(self, deviations: Array) -> KernelCode | None:
        if not self.is_formula:
            return None
        from limitcore.engine.sine import sine_plan

        cells = self._cells(len(deviations))
        plan = sine_plan(np.sqrt(2) * deviations, self.components, cells)
        table = np.column_stack([np.full(cells, 1 / cells), plan.signs, self.line(plan.places).T])
        return KernelCode(
            f"bridge {self.components, self.beta, self._expr!r}",
            lambda: f"PATH = True\n{GAUSSIAN_PART}{self._source('coupling', self._exprs[:1])}",
            np.ascontiguousarray(table),
            plan[:3],
        )

    def block_force(self, code: KernelCode) -> Callable[[Array], Array]:
        from limitcore.engine.sine import TABLES

        compiled = kernel(
            "limitcore.metropolis.hilbert.force_kernel",
            "force",
            f"void({BLOCKS}, {BLOCKS}, {BLOCKS}, float64[:, ::1], {TABLES})",
            key=code.key,
            definitions=lambda: self._source(
                "slopes", [variable("turn") * x for x in self._exprs[1:]]
            ),
        )
        work = aligned((1, 2 * len(code.sine[0]), LANES))

        def force(u: Array) -> Array:
            compiled(u, forces := aligned(u.shape), work, code.table, *code.sine)
            return forces

        return force

    def _component_name(self, i: int) -> str:
        return "x" if self.components == 1 else f"x[{i}]"

    def point_name(self, t: float, component: int) -> str:
        return f"path {self._component_name(component)}({t:.10g})"

    def quantities(self, observables: Observables) -> dict[str, Quantity]:
        found: dict[str, Quantity] = {
            self.point_name(t, i): partial(self._at, t, i)
            for t in observables.points
            for i in range(self.components)
        }
        return found | {name: self._functional(name, f) for name, f in observables.functionals}

    def _at(self, t: float, component: int, x: Array) -> Array:
        modes = x[:, component :: self.components]
        shapes = series.shapes(t, np.arange(1, modes.shape[1] + 1))
        return self.line(np.array([t]))[component] + np.einsum("rj,j->r", modes, shapes)

    def _functional(self, name: str, given: StateFunction) -> Quantity:
        """It reads the path at fixed points, so it means the same for every N and the limit."""
        of_path = self._of_path(name, given)
        return lambda x: of_path(self.path(x, FUNCTIONAL_POINTS))

    def _of_path(self, name: str, given: StateFunction) -> Quantity:
        """Make a functional a function of the path at those points."""
        name, t = f"The functional {name!r}", midpoints(FUNCTIONAL_POINTS)
        if isinstance(given, str):
            expr = Formula(given, (*self._names, "t"), name).expr
            return lambda path: self._evaluate(expr, path, t=t).mean(axis=-1)
        return lambda path: inputs.called(name, given, path.shape[:1], self._for_callable(path))

    def subspace(self, dim: int, keep: int, observables: Observables, modes: int) -> Subspace:
        """Ψ is integrated on `modes` points, and the records still read all N modes."""
        if modes != self._cells(modes * self.components):
            raise InputError(
                f"A bridge's psi_modes must be a power of 2 from 16 on, but is {modes}."
            )
        if keep > _MOST_FOLDED:
            raise InputError(
                f"A bridge's reduced chain saves at most {_MOST_FOLDED:,} modes, but keep is "
                f'{keep:,}. Keep fewer, or give method = "full".'
            )
        functionals = {name: self._of_path(name, f) for name, f in observables.functionals}
        points = np.array(observables.points)
        times = np.append(points, midpoints(FUNCTIONAL_POINTS) if functionals else [])
        folding = Folding(self.deviations(dim), self.components, modes, keep, times)

        def read(values: Array) -> Array:
            path = self.line(times) + values[:, keep:].reshape(len(values), self.components, -1)
            at_points = series.interleaved(path[..., : len(points)])
            others = measure(functionals, path[..., len(points) :])
            return np.hstack([values[:, :keep], at_points, others])

        return Span(dim, folding.active_deviations, folding.rows, read)

    def enough_modes(self, states: Array) -> int | None:
        """The K points must follow both the rough part of the paths and their smooth part."""
        smooth = self._smooth_part(states)
        most = self._cells(states.shape[2])
        whole = self._integrand(self.path(smooth, most)).mean(axis=-1)
        cells = self._cells(1)
        # At the first time the start has not relaxed, and the later states do not keep its bend.
        error = self._error_between_points(states[:, 1:])
        while cells < most:
            missed = whole - self._integrand(self.path(smooth, cells)).mean(axis=-1)
            if error <= _COARSE_ERROR * cells**2 and missed.std(axis=0).max() <= _MISSED_SPREAD:
                return cells
            cells *= 2
        return None

    def _smooth_part(self, states: Array) -> Array:
        """Keep the first modes of each state, and of the others only a mean that stands out."""
        mean = states.mean(axis=0)
        stands_out = np.abs(mean) > 5 * states.std(axis=0) / len(states) ** 0.5
        is_first = np.arange(states.shape[2]) < _SMOOTH_MODES * self.components
        return np.where(is_first, states, mean * stands_out)

    def _error_between_points(self, states: Array) -> float:
        """Give K² times the error of a path, in its standard deviations.

        Between two of the K points it is a free bridge, which does not feel Ψ's integrand W. With
        k² = (2/β) |W″|, that changes its spread by a share of about k²/(16 K²). It also leaves out
        the bend of its mean, which is about (2/β) E W′/(12 K²).
        """
        path = self.path(states, FUNCTIONAL_POINTS)
        h = _DIFFERENCE**0.5 * self.beta**-0.5
        slopes = self._integrand_gradient(path)
        shifts = enumerate(h * np.eye(self.components)[:, :, None])
        changes = [(self._integrand_gradient(path + by) - slopes)[..., i, :] for i, by in shifts]
        curvature = np.abs(np.stack(changes, axis=-2)).mean(axis=(0, -1)) / h
        bend = np.abs(slopes.mean(axis=0)).mean(axis=-1) / path.std(axis=0).mean(axis=-1)
        return 2 / self.beta * float(np.max(curvature / 16 + bend / 12))

    def resolutions(self, observables: Observables, modes: int) -> list[tuple[Array, Array]]:
        """Each mode also carries the variance of those that equal it at the midpoints.

        The Gaussian part is then exact there, and the error falls like 1/M², not 1/M.
        """

        def folded(cells: int) -> Array:
            angles = np.pi * np.arange(1, cells + 1) / (2 * cells)
            deviations = np.sqrt(2 / self.beta) / (2 * cells * np.sin(angles))
            deviations[-1] *= 0.5**0.5
            return np.repeat(deviations, self.components)

        first = 2 * self._cells(modes)
        return [(folded(first * k), folded(first * k // 2)) for k in (1, 2, 4, 8)]

    def _point(self, x0: object) -> Point:
        if isinstance(x0, str) and x0 == "line":
            return Point(np.zeros, words("the straight line"), 16)
        self._refuse_word(x0, "line")
        parts = (
            list(x0) if isinstance(x0, Sequence | np.ndarray) and not isinstance(x0, str) else [x0]
        )
        if len(parts) != self.components:
            raise InputError(
                f"The start x0 must be a number or a function of t for each of the path's "
                f"{self.components} components, but is {inputs.shown(x0)}."
            )

        @cache
        def modes(dim: int) -> Array:
            t = midpoints(max(2**17, 16 * self._cells(dim)))
            path = np.array([function_values(part, "t", t) for part in parts])
            return series.interleaved(series.coefficients(path - self.line(t)))[:dim].copy()

        text = ", ".join("your function" if callable(part) else str(part) for part in parts)
        path = formula(f"x(t) = {text}")
        if any(map(callable, parts)):
            path = words(formula("x(t) ="), f" {text}")
        return Point(modes, words("the path ", path), _TREND_MODES * self.components)

    @property
    def description(self) -> Description:
        first, last = (f"{end[0]:g}" if len(end) == 1 else inputs.shown(end) for end in self.ends)
        potential = words(formula("V ="), " your callable")
        if self.is_formula:
            potential = formula(f"V = {self.potential}")
        beta = formula(f"β = {self.beta:g}")
        return words(f"the bridge from {first} to {last} in ", potential, " at ", beta)
