"""A Hilbert target given by C's eigenvalues and a function Ψ of the modes."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.description import Description, formula, words
from limitcore.errors import InputError
from limitcore.expressions.graph import Expression, variables_in
from limitcore.expressions.source import lanes_function
from limitcore.formulas.calculus import derivative
from limitcore.formulas.formula import Formula, coordinate_names, evaluate_at, state_function
from limitcore.inputs import Array
from limitcore.metropolis.chain import KernelCode
from limitcore.metropolis.hilbert.base import GAUSSIAN_PART, FunctionSpace, Point, measure
from limitcore.metropolis.hilbert.subspaces import FirstModes, Subspace
from limitcore.metropolis.observables import Observables, Quantity
from limitcore.metropolis.potential import NO_THEOREM
from limitcore.starts import function_values

_NAMES = coordinate_names(32)
"""The modes that a formula may read."""
_FEWEST_LISTED = 16
_LONG_START = 128
_DROPPED_SPREAD = 0.005
"""The standard deviation of what dropped modes add to Ψ. A law changes by at most half as much."""


def _expr_of(name: str, given: object) -> Expression | None:
    if not isinstance(given, str):
        return None
    if any(int(index) >= len(_NAMES) for index in re.findall(r"x\[(\d{1,9})\]", given)):
        raise InputError(
            f"A formula may read the first {len(_NAMES)} modes, up to x[{len(_NAMES) - 1}], but "
            f"{name} reads a later one. Give a callable that works for any number of modes, as "
            "x[:, 40:41].sum(axis=1) does."
        )
    return Formula(given, tuple(_NAMES), name).expr


def _reach(expr: Expression) -> int:
    """How many of the first modes a formula depends on."""
    return max((_NAMES[name] + 1 for name in variables_in(expr)), default=0)


def _reaches(observables: Observables) -> list[int | None]:
    """The same for each functional, or None for a callable."""
    exprs = (_expr_of(name, given) for name, given in observables.functionals)
    return [None if expr is None else _reach(expr) for expr in exprs]


class HilbertTarget(FunctionSpace):
    """A target on a Hilbert space: a Gaussian N(0, C) reweighted, dπ ∝ exp(−Ψ) dN(0, C).

    A state lists its coordinates along C's eigenvectors, which are called modes. Under N(0, C)
    they are independent, and mode j has variance λⱼ². A sampler runs on the first N modes.

    Parameters
    ----------
    eigenvalues
        The variances λⱼ²: a formula in j = 1, 2, …, a callable of an array of j, or a list. The
        limit needs them to have a finite sum.
    psi
        Ψ: a formula in the first modes x[0], …, x[31], or a callable from (replicas, N) to
        (replicas,) that works for any N.
    gradient
        For a callable `psi`, its gradient, from (replicas, N) to (replicas, N). It is optional,
        but makes the limit much quicker to solve.

    References
    ----------
    Mattingly, Pillai and Stuart (2012). Kuntz, Ottobre and Stuart (2019).

    Examples
    --------
    >>> from limitcore import HilbertTarget
    >>> HilbertTarget("j**-2", psi="x[0]**4")
    λⱼ² = j**-2 and Ψ = x[0]**4
    """

    def __init__(
        self,
        eigenvalues: str | Callable[[Array], Array] | ArrayLike,
        psi: str | Callable[[Array], Array] = "0",
        *,
        gradient: Callable[[Array], Array] | None = None,
    ) -> None:
        if not (isinstance(eigenvalues, str) or callable(eigenvalues)):
            eigenvalues = inputs.vector("eigenvalues", eigenvalues)
            self.most_modes = len(eigenvalues)
        self.eigenvalues: str | Callable[[Array], Array] | Array = eigenvalues
        self.psi, self._expr, self._gradient = psi, _expr_of("psi", psi), gradient
        self._psi = state_function("psi", psi, len(_NAMES))
        x = np.random.default_rng(0).normal(size=(5, 1)) * 0.3 + np.linspace(-1, 1, 32)
        x = x[:, : self.most_modes] * self.deviations(min(32, self.most_modes))
        self.psi_of(x)
        if gradient is not None:
            given, found = self.gradient_of(x), self._differences(x)
            if self.is_formula or np.abs(given - found).max() > 1e-4 * np.abs(found).max() + 1e-7:
                cause = "a formula needs none" if self.is_formula else "it is not psi's gradient"
                raise InputError(f"gradient cannot be used: {cause}. Correct it or leave it out.")

    @property
    def is_formula(self) -> bool:
        return self._expr is not None

    def deviations(self, dim: int) -> Array:
        if dim > self.most_modes:
            raise InputError(
                f"N = {dim:,} needs as many eigenvalues, but {self.most_modes:,} are listed. List "
                "more, or give a formula in j."
            )
        if isinstance(self.eigenvalues, np.ndarray):
            values = self.eigenvalues[:dim]
        else:
            values = function_values(self.eigenvalues, "j", np.arange(1.0, dim + 1), "eigenvalues")
        if values.min() < 0 or values[0] == 0:
            j = int(np.argmax(values < 0))
            raise InputError(
                f"eigenvalues are variances and must be above 0, but number {j + 1} is "
                f"{values[j]:g}. Correct it."
            )
        return np.sqrt(values)

    def _require_trace(self) -> None:
        """Cauchy's condensation test: 2ᵏ λ²(2ᵏ) must fall faster than 1/k."""
        if isinstance(self.eigenvalues, np.ndarray):
            if (count := len(self.eigenvalues)) < _FEWEST_LISTED:
                raise InputError(
                    f"{count} eigenvalues are too few to stand for infinitely many. {NO_THEOREM} "
                    f"List at least {_FEWEST_LISTED}, or give a formula in j."
                )
            quarter = count // 4
            early, late = (self.eigenvalues[k * quarter : 2 * k * quarter].sum() for k in (1, 2))
            finite = late <= 0.97 * early
        else:
            k, function = np.array([200.0, 400.0]), self.eigenvalues
            function = Formula(function, ("j",)) if isinstance(function, str) else function
            with np.errstate(all="ignore"):
                early, late = np.nan_to_num(k * 2**k * function(2**k))
            finite = late <= 0.9 * early
        if not finite:
            raise InputError(
                "The eigenvalues have no finite sum, so N(0, C) is not a law on the Hilbert space. "
                f"{NO_THEOREM} They are the variances λⱼ², and must fall faster than 1/j, as "
                "j**-2 does."
            )

    def psi_of(self, x: Array) -> Array:
        return self._psi(x)

    @cached_property
    def _gradient_exprs(self) -> list[Expression]:
        assert self._expr is not None
        return [derivative(self._expr, f"x[{i}]", 1) for i in range(_reach(self._expr))]

    def gradient_of(self, x: Array) -> Array:
        if self._gradient is not None:
            return inputs.called("gradient", self._gradient, x.shape, x)
        if not self.is_formula:
            return self._differences(x)
        gradient = np.zeros(x.shape)
        for i, expr in enumerate(self._gradient_exprs[: x.shape[1]]):
            gradient[:, i] = evaluate_at(expr, x)
        return gradient

    def _differences(self, x: Array) -> Array:
        gradient, moved, here = np.zeros(x.shape), x.copy(), self.psi_of(x).copy()
        deviations = self.deviations(x.shape[1])
        for i in np.flatnonzero(deviations > 1e-7 * deviations.max()):
            moved[:, i] += (h := 1e-7 * np.sqrt(deviations[i] * deviations.max()))
            gradient[:, i] = (self.psi_of(moved) - here) / h
            moved[:, i] = x[:, i]
        return gradient

    def code(self, deviations: Array) -> KernelCode | None:
        if (expr := self._expr) is None:
            return None

        def definitions() -> str:
            names = {name: f"(table[{i}, 0] * u[{i}])" for name, i in _NAMES.items()}
            coupling = lanes_function("coupling(u, table, r)", names, [expr])
            return f"COUPLED = True\n{GAUSSIAN_PART}{coupling}"

        table = np.pad(deviations, (0, len(_NAMES)))[: len(_NAMES), None].copy()
        return KernelCode(f"modes {expr!r}", definitions, table, rows=_reach(expr))

    def quantities(self, observables: Observables) -> dict[str, Quantity]:
        if observables.points:
            raise InputError(
                "points are for a Bridge, whose modes have a known shape. Here, write the value "
                "at a point as one of the functionals."
            )
        return {
            name: state_function(f"The functional {name!r}", f, len(_NAMES))
            for name, f in observables.functionals
        }

    def resolutions(self, observables: Observables, modes: int) -> list[tuple[Array, Array]]:
        reaches = [self.reach, *_reaches(observables)]
        least = min(max([modes, *filter(None, reaches)]), self.most_modes)
        if None not in reaches:  # All are formulas, so no other mode has any effect.
            return [(self.deviations(least),) * 2]
        counts = [min(max(n, least), self.most_modes) for n in (16, 32, 64, 128, 256)]
        pairs = dict.fromkeys(zip(counts[1:], counts, strict=False))
        return [(self.deviations(fine), self.deviations(coarse)) for fine, coarse in pairs]

    @property
    def reach(self) -> int | None:
        return None if self._expr is None else _reach(self._expr)

    def subspace(self, dim: int, keep: int, observables: Observables, modes: int) -> Subspace:
        """A callable functional may read any mode, so then all N are passive."""
        quantities = self.quantities(observables)
        reaches = (dim if each is None else each for each in _reaches(observables))
        recorded = self.deviations(min(max(keep, modes, *reaches), dim))

        def read(x: Array) -> Array:
            return np.hstack([x[:, :keep], measure(quantities, x)])

        return FirstModes(dim, recorded[:modes], recorded, read)

    def enough_modes(self, states: Array) -> int | None:
        """The modes that are dropped must change Ψ by nearly the same amount in every state."""
        x = states.reshape(-1, states.shape[2])
        whole = self.psi_of(x).copy()
        for modes in (2**power for power in range(1, (x.shape[1] // 2).bit_length())):
            # A callable may fail if it lacks a mode that it reads.
            with suppress(InputError):
                if np.std(whole - self.psi_of(x[:, :modes])) <= _DROPPED_SPREAD:
                    return modes
        return None

    def _point(self, x0: object) -> Point:
        self._refuse_word(x0)
        if isinstance(x0, str) or callable(x0) or np.asarray(x0).ndim == 0:
            start = formula(f"xⱼ = {x0}")
            if callable(x0):
                start = words("your function of ", formula("j"))
            return Point(
                lambda dim: function_values(x0, "j", np.arange(1.0, dim + 1)), start, 2**20
            )
        first = inputs.vector("The start x0", x0)
        # A long list stands for a sequence that goes on as it began.
        known = len(first) if len(first) >= _LONG_START else 16 * _LONG_START
        start = words(formula(inputs.shown(first)), ", then zeros")
        return Point(partial(_padded, first), start, known)

    @property
    def description(self) -> Description:
        eigenvalues = words(formula("λⱼ² ="), " your eigenvalues")
        if isinstance(self.eigenvalues, str):
            eigenvalues = formula(f"λⱼ² = {self.eigenvalues}")
        psi = words(formula("Ψ ="), " your callable")
        if self.is_formula:
            psi = formula(f"Ψ = {self.psi}")
        return words(eigenvalues, " and ", psi)


def _padded(first: Array, dim: int) -> Array:
    return np.pad(first, (0, dim))[:dim]
