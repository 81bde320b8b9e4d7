"""Where the process lives: its walls, its bounds, and the domain that its noise implies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from limitcore import inputs
from limitcore.curves import bisected
from limitcore.errors import InputError
from limitcore.expressions.evaluation import evaluate
from limitcore.expressions.graph import Expr, Expression, fold, variables_in
from limitcore.formulas.formula import coordinate_of
from limitcore.inputs import Array
from limits.sde.equations.reflection import Pushes

Bounds = Sequence[float | Sequence[float | None] | Array | None] | Array
"""(lower, upper), each for all coordinates or for each. None is no bound."""

SIDES = ("lower", "upper")
_SIZES = np.geomspace(1e-12, 1e12, 961)
_SCANNED = np.concatenate([-_SIZES[::-1], [0.0], _SIZES])
_WHOLE_LINE = np.array([-np.inf, np.inf])


@dataclass(frozen=True, eq=False)
class Domain:
    """Each array is (2, dim): the lower side of each coordinate, then the upper."""

    ends: Array
    reflecting: NDArray[np.bool_]
    absorbing: NDArray[np.bool_]
    stated: bool
    """Whether the user gave bounds. If not, the noise may imply some."""
    pushes: Pushes | None = None
    """None if every wall pushes along its own coordinate's axis."""

    @classmethod
    def of(cls, dim: int, **given: Bounds | None) -> "Domain":
        bounds, reflect, absorb = (_ends(k, given[k], dim) for k in ("bounds", "reflect", "absorb"))
        reflecting, absorbing = np.isfinite(reflect), np.isfinite(absorb)
        if (both := np.argwhere(reflecting & absorbing)).size:
            side, i = both[0]
            raise InputError(
                f"reflect and absorb both put a wall on the {SIDES[side]} side of x[{i}], at "
                f"{reflect[side, i]:g} and {absorb[side, i]:g}. Keep one, and give None for the "
                "other."
            )
        ends = np.select([reflecting, absorbing], [reflect, absorb], bounds)
        if (crossed := np.flatnonzero(ends[0] >= ends[1])).size:
            raise InputError(
                f"The walls and bounds leave x[{crossed[0]}] no room: it must be above "
                f"{ends[0, crossed[0]]:g} and below {ends[1, crossed[0]]:g}. Each is given as "
                "(lower, upper)."
            )
        if (beyond := np.argwhere((ends < bounds[0]) | (ends > bounds[1]))).size:
            side, i = beyond[0]
            raise InputError(
                f"The wall of x[{i}] at {ends[side, i]:g} lies outside the bounds, which the "
                "process never leaves. Move the wall, or leave the bounds out."
            )
        return cls(ends, reflecting, absorbing, given["bounds"] is not None)

    @property
    def walls(self) -> NDArray[np.bool_]:
        return self.reflecting | self.absorbing

    @property
    def clipped(self) -> NDArray[np.bool_]:
        """The bounds that are not walls."""
        return np.isfinite(self.ends) & ~self.walls

    def implied_by(self, noise: Sequence[Expression], parameters: Mapping[str, float]) -> "Domain":
        """A coordinate is kept where the roots that the noise takes of it are real."""
        if self.stated:
            return self
        radicands: dict[str, list[Expression]] = {}
        for expr in radicands_of(noise):
            names = sorted(variables_in(expr) - set(parameters))
            if len(names) == 1 and names[0].startswith("x["):
                radicands.setdefault(names[0], []).append(expr)
        ends = self.ends.copy()
        for name, exprs in radicands.items():
            i = coordinate_of(name)
            found = np.where(self.walls[:, i], ends[:, i], _interval(name, exprs, parameters))
            ends[:, i] = found if found[0] < found[1] else ends[:, i]
        return replace(self, ends=ends)


def _ends(name: str, given: Bounds | None, dim: int) -> Array:
    found = np.array([[-np.inf], [np.inf]]).repeat(dim, axis=1)
    try:
        for side, values in zip(found, (None, None) if given is None else given, strict=True):
            ends = np.array(values, float)  # None becomes NaN.
            side[:] = np.where(np.isnan(ends), side, ends)
    except (TypeError, ValueError):
        found[0] = found[1]
    if not (found[0] < found[1]).all():
        raise InputError(
            f"{name} must be (lower, upper), each a number, None or a list with one for each "
            f"coordinate, and lower must be below upper, but is {inputs.shown(given)}."
        )
    return found


def radicands_of(noise: Sequence[Expression]) -> set[Expression]:
    def below(node: Expr, *operands: set[Expression] | float) -> set[Expression]:
        found: set[Expression] = set().union(*(x for x in operands if isinstance(x, set)))
        match node:
            case Expr("where"):  # It may guard its roots.
                return set()
            case Expr("sqrt", (operand,)):
                found.add(operand)
            case Expr("power", (operand, float() as exponent)) if exponent % 1:
                found.add(operand)
        return found

    return set().union(*(each for each in fold(noise, below) if isinstance(each, set)))


def _interval(name: str, exprs: list[Expression], parameters: Mapping[str, float]) -> Array:
    """On which none of these is negative. It is the whole line unless there is just one such."""
    intervals = _intervals(name, exprs, parameters)
    return intervals[0] if len(intervals) == 1 else _WHOLE_LINE


def interval_around(
    name: str, exprs: list[Expression], known: Mapping[str, float], low: float, high: float
) -> Array:
    """Give the one that holds all from `low` to `high`, or else the whole line."""
    holding = (each for each in _intervals(name, exprs, known) if each[0] <= low <= high <= each[1])
    return next(holding, _WHOLE_LINE)


def _intervals(name: str, exprs: list[Expression], known: Mapping[str, float]) -> Array:
    """Give a row for each interval of one variable on which none of these is negative."""

    def real(x: Array) -> NDArray[np.bool_]:
        return ~np.any([evaluate(expr, {**known, name: x}) < 0 for expr in exprs], axis=0)

    changes = np.flatnonzero(np.diff(real(_SCANNED), prepend=False, append=False)).reshape(-1, 2)
    padded = np.concatenate([[-np.inf], _SCANNED, [np.inf]])
    first, beyond = changes.T
    inside = np.column_stack([padded[first + 1], padded[beyond]])
    outside = np.column_stack([padded[first], padded[beyond + 1]])
    if np.isinf(outside).all():
        return outside
    return np.where(np.isinf(outside), outside, bisected(real, inside, outside, 60)[0])
