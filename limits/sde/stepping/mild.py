"""A box of states from which no step can be too long, so that a kernel need not look closer.

Interval arithmetic finds it. It only saves time: inside it, the full test would pass too.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from limitcore.expressions.evaluation import enclosure
from limitcore.expressions.graph import Expression, variables_in
from limitcore.expressions.intervals import Interval
from limitcore.formulas.formula import coordinate_of
from limitcore.inputs import Array
from limits.sde.equations.terms import Terms
from limits.sde.stepping import steepness
from limits.sde.stepping.slopes import derived
from limits.sde.stepping.stepper import Stepper

_RADII = np.geomspace(1e-2, 1e4, 128)
_REACH = 6.0
"""Of a step's noise, in its standard deviations."""


def tested_coordinates(terms: Terms) -> list[int]:
    """List those that the rate reads, and those that move them."""
    if (found := derived(terms)) is None:
        return [0]
    read = _coordinates([*found.squared_rate.exprs, *found.poles.exprs])
    moving = _coordinates([expr for i in read for expr in _row(terms, i)])
    return sorted({*read, *moving}) or [0]


def mild_box(stepper: Stepper) -> Array:
    """Give the rows s and m, with |s x − m| < 2 inside the box. They are NaN if there is none."""
    terms, start = stepper.terms, stepper.x0[:64].mean(axis=0)
    assert stepper.control is not None
    is_narrow = stepper.control.narrow_drift or stepper.control.narrow_rates
    if stepper.exponential or terms.means or derived(terms) is None or is_narrow:
        return np.full((2, terms.dim), np.nan)
    centres = np.repeat([start, 0 * start], len(_RADII), axis=0)
    radii = np.tile(_RADII, 2)[:, None] * np.maximum(np.abs(centres), 1.0)
    with np.errstate(all="ignore"):
        is_mild = _is_mild(stepper, centres - radii, centres + radii)
    if not is_mild.any():
        return np.full((2, terms.dim), np.nan)
    best = np.argmax(is_mild * radii.sum(axis=1))
    return 2 * np.array([1 / radii[best], centres[best] / radii[best]])


def _is_mild(stepper: Stepper, low: Array, high: Array) -> NDArray[np.bool_]:
    """Mark the boxes, one to a row, in which every step passes and lands where it may."""
    terms, h, ends = stepper.terms, stepper.grid.longest, stepper.grid.ends
    found = derived(terms)
    assert found is not None
    assert stepper.control is not None

    def sizes(exprs: Sequence[Expression], low: Array, high: Array) -> list[Array]:
        pairs = zip(terms.inside(low).T, terms.inside(high).T, strict=True)
        values = {f"x[{i}]": Interval(*pair) for i, pair in enumerate(pairs)}
        known = {**terms.known(), **values, "t": Interval(ends[0], ends[-1])}
        return [np.maximum(*map(np.abs, enclosure(expr, known))) for expr in exprs]

    moves = np.zeros_like(low)
    for i in _coordinates([*found.squared_rate.exprs, *found.poles.exprs]):
        drift, *noises = sizes(_row(terms, i), low, high)
        moves[:, i] = drift * h + _REACH * np.sqrt(sum(b * b for b in noises) * h)
    (here,) = sizes(found.squared_rate.exprs, low, high)
    (there,) = sizes(found.squared_rate.exprs, low - moves, high + moves)
    square = np.maximum(here, there / steepness.LANDING**2) * h * h
    return (square <= stepper.control.share**2) & np.isfinite(moves).all(axis=1)


def _row(terms: Terms, i: int) -> list[Expression]:
    """Give a coordinate's drift, and then its entries of the noise."""
    width = len(terms.diffusion.exprs) // terms.dim
    return [terms.drift.exprs[i], *terms.diffusion.exprs[i * width : (i + 1) * width]]


def _coordinates(exprs: Sequence[Expression]) -> list[int]:
    return sorted(coordinate_of(name) for name in variables_in(*exprs) if name[:2] == "x[")
