"""Hold a claimed mean against the one that follows from the limit that is derived for the run.

Near its limit x*, a state has a mean x* + m and a matrix S of second moments about x*. So for a
smooth quantity g, E g = g(x*) + ∇g · m + ½ ∇²g : S + smaller terms.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from compare.means.checks import Claimed
from compare.verdicts import thresholds
from compare.verdicts.ladder import Ladder
from compare.verdicts.theory import Standing
from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import root
from limits.expectation import Expectation

_FURTHER = (1e8, 1e12)
"""The factors beyond the last rung at which two terms are compared, once smaller ones have gone."""
_SPACING = 1e-3
"""Of the differences for ∇g and ∇²g, in the run's spread on the last rung."""
_SMOOTH = 0.01
"""The share by which those differences may change with their spacing."""
_USABLE = 2.0
"""In tolerances. A derived term with a wider margin cannot vouch for a claim."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Expansion:
    """What a family derives of its state. Each array has copies along its first axis.

    The copies scatter by the array's standard error. An exact array has one.
    """

    centres: Array
    """x*."""
    scale: Callable[[float], float]
    """The size of the errors, at each size of the ladder."""
    squares: Array
    """S over the square of the scale."""
    shift: Callable[[], tuple[Array, Array]] | None = None
    """It gives m over a power of the scale, and its standard errors, which may take a simulation.
    None if m is not known, so that only a g with ∇g = 0 has a term."""
    shift_power: float = 2.0


class _Term(NamedTuple):
    """The derived mean is limit + coefficient × scale^power."""

    limit: float
    limit_error: float
    coefficient: float
    error: float
    power: float


def standing(
    claim: Expectation,
    expansion: Expansion,
    quantity: Callable[[Array], Array],
    ladder: Ladder,
    last: Claimed,
    tolerance: float,
) -> Standing | None:
    """Say how the claim stands to the derived mean. None if that is not known well enough."""
    own = None
    with np.errstate(all="ignore"), suppress(InputError):
        own = _derived(expansion, quantity, expansion.scale(last.seen.size))
    if own is None:
        return None
    term = own.coefficient * expansion.scale(last.seen.size) ** own.power
    offset = own.limit - last.limit
    margin = thresholds.DIFFERS_Z * own.limit_error + last.seen.rounding
    if last.term is None:
        margin += thresholds.TYPED_SHARE * abs(last.limit)
    if abs(offset) > margin and (last.term is None or abs(offset) > tolerance * abs(last.term)):
        derived = own.limit * (abs(own.limit) > margin) + 0.0
        shown = [text.resolved(each, abs(offset)) for each in (derived, last.limit)]
        difference = f"the mean tends to {shown[0]}, not {shown[1]}"
        return Standing(True, _is_nearer(last, offset + term), difference)
    if abs(offset) > margin:
        return None
    if last.term is None:
        return Standing() if margin < thresholds.NEGLIGIBLE_SHARE * tolerance else None
    with suppress(InputError):  # The user's term need not be defined beyond the ladder.
        sizes = [ladder.beyond(factor) for factor in _FURTHER]
        near, far = (
            (claim._term_at(s, last.seen.time) or 0.0) / expansion.scale(s) ** own.power
            for s in sizes
        )
        margin = thresholds.DIFFERS_Z * own.error + thresholds.ENTRY_SHARE * abs(own.coefficient)
        if abs(own.coefficient) > margin:
            return _of_two_terms(own, (near, far), margin, last, term, tolerance)
    return None


def _of_two_terms(
    own: _Term, far: Sequence[float], margin: float, last: Claimed, term: float, tolerance: float
) -> Standing | None:
    """`far` has the claim's coefficient at two far sizes. `term` is derived for the last rung."""
    if abs(far[1] - own.coefficient) <= margin:
        return Standing() if margin <= _USABLE * tolerance * abs(own.coefficient) else None
    if not math.isclose(*far, rel_tol=0.01) or not far[1]:
        is_nearing = abs(far[1] - own.coefficient) < abs(far[0] - own.coefficient)
        if is_nearing and far[1] / own.coefficient > 0.1:
            return None
        return Standing(True, _is_nearer(last, term), "the term has another exponent", "exponent")
    ratio = own.coefficient / far[1]
    difference = f"the term is {ratio:.3g} times the claimed one"
    return Standing(True, _is_nearer(last, term), difference, "sign" if ratio < 0 else "constant")


def _is_nearer(last: Claimed, derived: float) -> bool:
    """Tell whether the mean's excess is surely much nearer this one than the claimed one."""
    error = last.error + last.seen.rounding
    claimed = last.term or 0.0
    from_claim = abs(last.excess - claimed)
    is_off = from_claim > thresholds.DIFFERS_Z * error
    return is_off and abs(last.excess - derived) < from_claim / 2


def _derived(expansion: Expansion, g: Callable[[Array], Array], scale: float) -> _Term | None:
    """Expand g about x*. None if it is not smooth there, or if the term needs an unknown m."""
    centres, squares = expansion.centres, expansion.squares
    centre, square = centres.mean(axis=0), squares.mean(axis=0)
    spacing = _SPACING * scale
    spreads = np.sqrt(square.diagonal())
    widths = np.where(spreads > 0, spreads, spreads.max() or 1.0)

    def differences(x: Array, moves: Array, h: float) -> tuple[Array, Array]:
        """Give the first and second derivatives of g at x, along each row of the moves."""
        here, ahead, behind = g(x[None]), g(x + h * moves), g(x - h * moves)
        return (ahead - behind) / (2 * h), (ahead + behind - 2 * here) / h**2

    def curvature(each: Array, h: float = 10 * spacing, x: Array = centre) -> float:
        axes = root(each, np.inf).T
        return float(differences(x, axes, h)[1].sum() / 2) if axes.size else 0.0

    def gradient(x: Array, h: float = spacing) -> Array:
        return differences(x, np.diag(widths), h)[0] / widths

    slopes = np.array([gradient(x) for x in centres])
    slope = slopes.mean(axis=0)
    values = g(centres)
    second = curvature(square)
    # Both S and x* have errors. Where ∇²g is 0 at the true x*, the second is all of the curvature.
    curvatures = np.array([curvature(each) for each in squares])
    moved = np.array([curvature(square, x=x) for x in centres])
    second_error = math.hypot(curvatures.std(), _scatter(moved, second))
    rounding = 1e-15 * (abs(values[0]) + np.abs(slope) @ np.abs(centre)) / spacing**2
    if not np.isfinite([*slope, *values, second_error]).all():
        return None
    if abs(curvature(square, 40 * spacing) - second) > _SMOOTH * abs(second) + rounding:
        return None
    limit = float(g(centre[None])[0])
    term = _Term(limit, _scatter(values, limit), second, float(second_error + rounding), 2.0)
    noise = thresholds.DIFFERS_Z * slopes.std(axis=0) + 1e-6 * scale * abs(second) / widths
    noise += np.abs(gradient(centre, 2 * spacing) - gradient(centre))  # The differences' own bias.
    if (np.abs(slope) <= noise).all():
        return term if second else None  # A flat g may be an indicator, which has no expansion.
    if expansion.shift is None:
        return None
    shift, errors = expansion.shift()
    # The errors of m's entries are added, since their correlations are not known.
    first, error = float(shift @ slope), float(errors @ np.abs(slope) + (slopes @ shift).std())
    if expansion.shift_power < 2:
        return term._replace(coefficient=first, error=error, power=expansion.shift_power)
    return term._replace(coefficient=second + first, error=math.hypot(term.error, error))


def _scatter(values: Array, centre: float) -> float:
    return float(np.sqrt(np.mean((values - centre) ** 2)))
