"""The ratio of a mean's excess over its limit to the claimed term, followed up a ladder.

A gap from a law that grows may be on its way over a hump. But a ratio that leaves 1 at a steady
power of the size is not settling: the term has another exponent, or the mean another limit. The
powers are the slopes of log |ratio| against log size, between three rungs.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from compare.verdicts import thresholds
from compare.verdicts.trend import Trend
from limitcore.inputs import Array


class _Slopes(NamedTuple):
    """Of the logarithm of some values, over the two strides between three rungs."""

    weights: Array
    """Of the three logarithms in each slope, as (2, 3)."""
    logs: Array
    errors: Array

    def z(self, early: float, late: float) -> float:
        """Give the z-score of this combination of the two slopes."""
        weights = np.array([early, late]) @ self.weights
        return float(weights @ self.logs / np.linalg.norm(weights * self.errors))

    @property
    def reversed(self) -> "_Slopes":
        return self._replace(logs=-self.logs)

    @property
    def steepen(self) -> bool:
        """Whether the second is clearly larger than the first."""
        return self.z(-thresholds.STEEPEST, 1) > thresholds.CLOSING_Z


@dataclass(frozen=True, eq=False)
class Ratio:
    gap: Trend
    """The ratio less 1."""
    terms: Array

    @cached_property
    def values(self) -> Array:
        return 1 + np.array([each.value for each in self.gap.gaps])

    @cached_property
    def errors(self) -> Array:
        return self.gap.errors + [each.allowance for each in self.gap.gaps] + 1e-15

    def _slopes(self, values: Array) -> _Slopes | None:
        """None unless the values have one sign on the three rungs, and stand clear of the noise."""
        if (landmarks := self.gap.ladder.landmarks) is None:
            return None
        rungs = list(landmarks)
        own, errors = values[rungs] * np.sign(values[-1]), self.errors[rungs]
        if (own < thresholds.RESOLVED_Z * errors).any():
            return None
        strides = np.diff(np.log(self.gap.ladder.reach[rungs]))
        return _Slopes(np.diff(np.eye(3), axis=0) / strides[:, None], np.log(own), errors / own)

    def leaves_steadily(self, z: float) -> bool:
        """Tell whether it moves away from 1 by z standard errors, and at a power that lasts."""
        if self._start_fades:
            return False
        size = abs(self.values[-1])
        if slopes := self._slopes(self.values):
            outward = slopes if size > 1 else slopes.reversed
            is_far = not 0.5 < size < 2
            if self._lasts(outward, z) and (is_far or not outward.steepen):
                return True
        # Under a wrong limit the ratio may change its sign, while its gap grows like 1/term.
        slopes = self._slopes(self.values - 1)
        return bool(slopes and abs(self.gap.last.value) > 1 and self._lasts(slopes, z))

    @property
    def is_a_power(self) -> bool:
        """Whether it changes like a power of the size, and so is near 1 only in passing."""
        if (slopes := self._slopes(self.values)) is None:
            return False
        onward = slopes if slopes.z(0, 1) > 0 else slopes.reversed
        return self._lasts(onward, thresholds.MATCH_Z) and not onward.steepen

    @staticmethod
    def _lasts(slopes: _Slopes, z: float) -> bool:
        """Tell whether both slopes are positive, and the second has kept up with the first."""
        surely, nearly = thresholds.POWER_KEPT
        return (
            slopes.z(0, 1) > z
            and slopes.z(1, 0) > 0
            and slopes.z(-surely, 1) > thresholds.CLOSING_Z
            and slopes.z(-nearly, 1) > -thresholds.CLOSING_Z
        )

    @property
    def _start_fades(self) -> bool:
        """Whether the mean is far too large, but may be falling faster and faster, and so catch up.

        So it does while a start is forgotten, which takes long if the steps are small.
        """
        slopes = self._slopes(self.values)
        if slopes is None or abs(self.values[-1]) < 1 or slopes.steepen:
            return False
        assert self.gap.ladder.landmarks is not None
        terms = np.abs(self.terms[list(self.gap.ladder.landmarks)])
        falls = slopes._replace(logs=-slopes.logs - np.log(terms))
        may_steepen = falls.z(-thresholds.STEEPEST, 1) > -thresholds.CLOSING_Z
        return may_steepen and falls.z(0, 1) > thresholds.FALL_Z

    @property
    def may_yet_return(self) -> bool:
        """Whether it may come to 1, although its gap has hardly changed since the rung before.

        A gap that has just risen much may be at the top of a hump. And a ratio far below 1 that
        grows by a steady factor may come all the way.
        """
        if (landmarks := self.gap.ladder.landmarks) is None:
            return False
        first, middle, last = self.gap.values[list(landmarks)]
        is_large = abs(self.values[-1]) > thresholds.RESOLVED_Z * self.errors[-1]
        if is_large and first > 0 and middle - first > thresholds.HUMP_SHARE * last:
            return True
        slopes = self._slopes(self.values)
        if slopes is None or not 0 < self.values[-1] < 1:
            return False
        return min(slopes.z(0, 1), slopes.z(-0.5, 1)) > thresholds.CLOSING_Z

    @property
    def mismatch(self) -> str:
        """Say which part of a refuted claim is wrong: its limit, exponent, sign or constant."""
        rungs = [self.gap.ladder.baseline, -1]
        ratios, errors, terms = self.values[rungs], self.errors[rungs], self.terms[rungs]
        stride = math.log(self.gap.ladder.reach[-1] / self.gap.ladder.reach[rungs[0]])
        if not stride:
            return "sign" if ratios[1] < 0 else "constant"
        fall = math.log(abs(terms[0] / terms[1]))
        for excess in (ratios * terms, (ratios - 1) * terms):
            is_level = excess[0] * excess[1] > 0 and abs(math.log(excess[0] / excess[1])) < fall / 8
            is_growing = abs(ratios[1] - 1) > abs(ratios[0] - 1)
            if is_level and is_growing and self._ends_near(excess[1]):
                return "limit"
        if abs(ratios[1]) < thresholds.RESOLVED_Z * errors[1] or self._keeps_its_power:
            return "exponent"
        return "sign" if ratios[1] < 0 else "constant"

    def _ends_near(self, level: float) -> bool:
        """Tell whether the mean's excess keeps half of this level once the term has gone.

        Under a wrong constant, a second term can make the gap level for a stride. So the excess is
        extrapolated by a parabola in the term, through the last three rungs that are well apart.
        """
        ladder = self.gap.ladder
        before = replace(ladder, sizes=ladder.sizes[: ladder.baseline + 1]).baseline
        rungs = [before, ladder.baseline, -1]
        terms = self.terms[rungs]
        if len(set(terms)) < len(rungs):
            return True
        # These are Lagrange's weights at 0.
        others = [np.delete(terms, k) for k in range(len(rungs))]
        weights = np.array([np.prod(each / (each - terms[k])) for k, each in enumerate(others)])
        end = weights @ (self.values[rungs] * terms)
        return bool(end / level > 0.5)

    @property
    def _keeps_its_power(self) -> bool:
        """Whether the ratio goes on changing by a like factor, and so tends to 0 or infinity."""
        if (slopes := self._slopes(self.values)) is None:
            return bool(abs(self.values[-1]) > 2 * abs(self.values[self.gap.ladder.baseline]))
        if slopes.z(0, 1) < 0:
            slopes = slopes.reversed
        kept = slopes.z(-thresholds.POWER_KEPT[0], 1)
        return slopes.z(0, 1) > thresholds.MATCH_Z and kept > 0
