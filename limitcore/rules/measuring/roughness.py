"""Say why a mean field has no usable Jacobian at its zero: a jump, a kink or a flat.

These tests only explain a measurement that has failed. A steep but smooth field could pass for a
jump in them.
"""

from typing import NoReturn

import numpy as np

from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.errors import standard_error
from limitcore.rules.measuring.pinned import Pinned

_DRAWS = 2**18
_WIDE, _NARROW = 0.08, 0.01
"""Spacings, as shares of the size of x."""
_WIDEST = 1e4
_KINK = 0.03


def _sides(pinned: Pinned, x: Array, j: int, share: float) -> tuple[Array, Array]:
    """Give each group's slope along coordinate j, below x and above it."""
    spacing = share * pinned.scales_at(x).max()
    shift = spacing * np.eye(len(x))[j]
    below, here, above = (pinned.field(x + k * shift, _DRAWS, "roughness") for k in (-1, 0, 1))
    return (here - below) / spacing, (above - here) / spacing


def _size(groups: Array) -> float:
    return float(np.linalg.norm(groups.mean(axis=0)))


def _clear_size(groups: Array) -> float:
    return _size(groups) - 4 * float(np.linalg.norm(standard_error(groups)))


def _shown(groups: Array) -> str:
    return text.numbers([float(f"{each:.2g}") for each in groups.mean(axis=0)])


def _lead(pinned: Pinned, x: Array) -> str:
    place = text.numbers(pinned.view.place(x))
    return f"The mean direction has no usable Jacobian near x = {place}"


def refuse_a_jump(pinned: Pinned, x: Array) -> None:
    """Across a jump, the slope grows as the spacing shrinks."""
    for j in range(len(x)):
        try:
            wide, narrow = (np.add(*_sides(pinned, x, j, s)) for s in (_NARROW, _NARROW / 8))
        except InputError:  # The direction is not defined on both sides.
            continue
        if _clear_size(narrow) > 2 * _size(wide) + 1e-9 * _size(narrow):
            height = _size(narrow) * _NARROW / 8 * pinned.scales_at(x).max()
            raise InputError(
                f"{_lead(pinned, x)}: it jumps by {height:.2g} across that value of coordinate "
                f"{j}. If the jump is the sign in a lasso penalty, give "
                "prox=prox.soft_threshold(weight) in its place. Otherwise smooth it."
            )


def refuse_a_rough_zero(pinned: Pinned, first: Array, x: Array, j: int) -> NoReturn:
    """Newton's steps went from the `first` point to x, where column j of J did not settle."""
    refuse_a_jump(pinned, first)
    refuse_a_jump(pinned, x)
    _refuse_a_flat_or_a_kink(pinned, x, j, 1.0)
    slope = _size(np.add(*_sides(pinned, x, j, _WIDE))) / 2
    # Near the origin, x's own size can be less than the error of the zero.
    noise = np.linalg.norm(standard_error(pinned.field(x, _DRAWS, "roughness"))) * _DRAWS**0.5
    if 1 < (factor := noise / (slope or np.inf) / pinned.scales_at(x).max()) < _WIDEST:
        _refuse_a_flat_or_a_kink(pinned, x, j, float(factor))
    raise InputError(
        f"{_lead(pinned, x)}, where Newton's steps from {text.numbers(pinned.view.place(first))} "
        f"ended without settling on a zero. Its slope along coordinate {j} is {slope:.2g} there. "
        "Check that it has a zero, and does not only fade. Or add a pull, such as a ridge."
    )


def _refuse_a_flat_or_a_kink(pinned: Pinned, x: Array, first: int, factor: float) -> None:
    for j in dict.fromkeys([first, *range(len(x))]):
        below, above = _sides(pinned, x, j, factor * _NARROW)
        wide = _sides(pinned, x, j, factor * _WIDE)
        outer, inner = _size(np.add(*wide)) / 2, _size(below + above) / 2
        if inner < outer / 3:
            raise InputError(
                f"{_lead(pinned, x)}: it is flat there, as −x³ is at 0. Along coordinate {j}, its "
                f"slope falls from {outer:.2g} to {inner:.2g} as the spacing shrinks. So the "
                "errors are larger than √η. Add a pull, such as a ridge."
            )
        # Mere curvature would bend the slope less over a narrower spacing.
        if _clear_size(above - below) > max(_KINK * inner, _size(np.subtract(*wide)) / 3):
            raise InputError(
                f"{_lead(pinned, x)}: it has a kink. Along coordinate {j}, its slope is "
                f"{_shown(below)} below that point, and {_shown(above)} above it. The limit "
                "is then not an OU process. Smooth it, or give rule_limit your own, as optimum "
                "and u."
            )
