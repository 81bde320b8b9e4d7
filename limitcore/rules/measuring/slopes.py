"""The Jacobian of a rule's mean field, by central differences with the same noise on both sides.

A smooth direction allows any small spacing. A sign or an indicator needs a wide one, since only the
draws that fall between the two sides show a difference. So a spacing starts wide, and shrinks until
halving it changes the slope by no more than chance does.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.errors import standard_error
from limitcore.rules.measuring.pinned import Pinned

_WIDEST_CHANGE = 0.25
"""Of the mean direction over one spacing, in standard deviations of its noise."""
_FINEST, _COARSEST = 1e-6, 1e3
"""Spacings, as multiples of x's own scale."""
_KINK = 0.03
"""The share by which the slopes on the two sides may differ from their mean."""


class Column(NamedTuple):
    groups: Array
    """Each group's estimate of ∂h/∂xⱼ."""
    spacing: float
    smooth: bool
    """False if no spacing gave a consistent slope."""


@dataclass(frozen=True, eq=False)
class Slopes:
    pinned: Pinned
    x: Array
    scales: Array
    """How large each coordinate, or its way from the start, is."""
    purpose: str

    def columns(
        self, draws: float, slack: float, spacings: Array | None = None, least: Array | float = 0.0
    ) -> list[Column]:
        """`slack` is the relative change that counts as none. No spacing goes below `least`."""
        centre = self.pinned.field(self.x, draws, self.purpose)
        floors = np.maximum(least, _FINEST * self.scales / 64)
        return [
            self._column(j, centre, draws, slack, None if spacings is None else spacings[j], floor)
            for j, floor in enumerate(floors)
        ]

    def at_spacing(self, j: int, spacing: float, draws: float) -> Array:
        wide, narrow = (self._sides(j, spacing / k, draws) for k in (1, 2))
        return _extrapolated(_slope(wide, spacing), _slope(narrow, spacing / 2))

    def _sides(self, j: int, spacing: float, draws: float) -> Array:
        shift = spacing * np.eye(len(self.x))[j]
        return np.array(
            [self.pinned.field(self.x + s, draws, self.purpose) for s in (shift, -shift)]
        )

    def _widest(self, j: int, centre: Array, draws: float) -> float:
        noise = standard_error(centre) * np.sqrt(np.prod(self.pinned.shape_for(draws)))
        low, high = _FINEST * self.scales[j], _COARSEST * self.scales[j]
        spacing, before = self.scales[j] / 16, (np.inf, 0.0)
        for _ in range(8 if noise.any() else 0):
            moved = self.x + spacing * np.eye(len(self.x))[j]
            try:
                change = np.abs(
                    (self.pinned.field(moved, draws, self.purpose) - centre).mean(axis=0)
                )
            except InputError:  # The direction is not defined that far away.
                high = spacing = max(spacing / 16, low)
                continue
            if not (largest := np.max(change[noise > 0] / noise[noise > 0])) and change.any():
                break  # It moves only coordinates that have no noise.
            if spacing > before[0] and largest < before[1] * np.sqrt(spacing / before[0]):
                return before[0]  # The mean direction levels off or turns back on the way.
            before = spacing, largest
            factor = _WIDEST_CHANGE / max(largest, _WIDEST_CHANGE / 16)
            spacing = float(np.clip(spacing * factor, low, high))
            if 0.5 < factor < 2 or spacing in (low, high):
                break
        return spacing

    def _column(
        self, j: int, centre: Array, draws: float, slack: float, first: float | None, least: float
    ) -> Column:
        spacing, wide = max(first or self._widest(j, centre, draws), 2 * least), None
        while True:
            try:
                wide = self._sides(j, spacing, draws) if wide is None else wide
                narrow = self._sides(j, spacing / 2, draws)
            except InputError:
                if spacing < 4 * least:
                    raise
                spacing, wide = spacing / 4, None
                continue
            outer, inner = _slope(wide, spacing), _slope(narrow, spacing / 2)
            size = np.abs(inner.mean(axis=0))
            size += 1e-3 * size.max()
            bend = (narrow.sum(axis=0) - 2 * centre) / spacing
            smooth = _is_within(outer - inner, slack * size)
            smooth &= _is_within(bend, max(_KINK, slack) * size.max())
            if smooth or spacing < 4 * least:
                return Column(_extrapolated(outer, inner), spacing, smooth)
            spacing, wide = spacing / 2, narrow


def _slope(sides: Array, spacing: float) -> Array:
    return (sides[0] - sides[1]) / (2 * spacing)


def _extrapolated(outer: Array, inner: Array) -> Array:
    """By Richardson's rule, which removes the error of the order spacing²."""
    return (4 * inner - outer) / 3


def _is_within(groups: Array, allowed: Array | float) -> bool:
    return bool((np.abs(groups.mean(axis=0)) <= allowed + 3.5 * standard_error(groups)).all())


def matrices(columns: list[Column]) -> Array:
    """Each group's Jacobian."""
    return np.stack([each.groups for each in columns], axis=2)
