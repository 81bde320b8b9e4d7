"""One gap followed up a ladder: whether it is there, whether it closes, and whether it moves.

Take three rungs about a decade apart, and a gap's two changes between them. It still moves if the
second change is significant, was not predicted, and is at least 0.4 of the first, or 0.18 if the
gap has just risen. Such a change is assumed to repeat up to 20 times, or more if it is growing.
Only a gap that is larger than all of that can refute. So a gap that grows is `inconclusive` until
it levels off. A change that goes on with a clear move is significant at 1% for the check that it
belongs to. For the study's other checks, it must pass that check's share of the error rate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from compare.distances.signed import Gap
from compare.measures import Estimate
from compare.verdicts import thresholds
from compare.verdicts.ladder import Ladder
from limitcore.inputs import Array


@dataclass(frozen=True, eq=False)
class Trend:
    """A signed gap or a distance, on every rung."""

    measure: str
    """"mean", "spread", "W₁" or "KS"."""
    ladder: Ladder
    gaps: Sequence[Gap]

    @property
    def is_signed(self) -> bool:
        return self.measure in ("mean", "spread")

    @property
    def last(self) -> Gap:
        return self.gaps[-1]

    @cached_property
    def values(self) -> Array:
        """With the sign that makes the last one positive."""
        return np.array([gap.value for gap in self.gaps]) * math.copysign(1, self.last.value)

    @cached_property
    def errors(self) -> Array:
        errors = [gap.standard_error for gap in self.gaps]
        return np.maximum(errors, 1e-9 * np.abs(self.values) + 1e-300)

    def shifted(self, shift: float) -> "Trend":
        """Give the trend that a claim would have if it were off by this much more."""
        return replace(self, gaps=[gap._replace(value=gap.value + shift) for gap in self.gaps])

    def at_least(self, error_rate: float) -> float:
        """Give a size that the last gap surely has. Chance makes it too large at this rate."""
        if self.measure == "KS":  # By Dvoretzky, Kiefer and Wolfowitz.
            radii = math.sqrt(math.log(2 / error_rate) / math.log(40))
        else:
            radii = float(ndtri(1 - error_rate / 2)) / 1.96
        return abs(self.last.value) - radii * self.last.radius - self.last.allowance

    def excess(self, rate: float, since: int | None = None) -> float:
        """Give the z-score by which the last gap exceeds a fall at this rate since a rung.

        By default that is the baseline.
        """
        before = self.ladder.baseline if since is None else since
        factor = (self.ladder.reach[-1] / self.ladder.reach[before]) ** -rate
        error = math.hypot(self.errors[-1], factor * self.errors[before])
        return float((self.values[-1] - factor * abs(self.values[before])) / error)

    def falls(self, z: float = thresholds.FALL_Z) -> bool:
        return self.excess(0.0) < -z and not self._overshoots

    def is_closing(self, floor: float) -> bool:
        """Tell whether it has clearly fallen, and is not levelling off above the floor."""
        before = abs(self.values[self.ladder.baseline])
        level = max(floor + self.last.allowance, thresholds.LEVEL_SHARE * self.values[-1])
        return (
            self.falls(thresholds.CLOSING_Z)
            and self.values[-1] <= (1 - thresholds.CLOSING_SHARE) * before
            and not self.levels_off_above(level)
        )

    @property
    def _overshoots(self) -> bool:
        """Whether it has passed through 0 and is now leaving it, as a wrong claim's gap may.

        A gap that had the last one's sign before is only swinging about 0.
        """
        before = self.ladder.baseline
        swings = (self.values[:before] > self.values[-1]).any()
        return bool(self.values[before] < 0 and not swings)

    def levels_off_above(self, level: float) -> bool:
        """Tell whether c + b size^(−r) through three rungs has c above the level.

        Each rung is first moved by one standard error, in the direction that lowers c.
        """
        end = self._level_ahead(self.values, np.array([-1, 1, -1]))
        return end is not None and end > level

    def heads_past_zero(self, level: float) -> bool:
        """Tell whether the same curve ends beyond the level on the other side of 0.

        Here each rung is moved in the direction that raises c.
        """
        falling = self.values * np.sign(self.values[self.ladder.baseline] - self.values[-1])
        end = self._level_ahead(falling, np.array([1, -1, 1]))
        return end is not None and end < -level

    def _level_ahead(self, values: Array, moves: Array) -> float | None:
        """Give c, from values that are moved by so many errors. None unless their fall slows."""
        middle = self.ladder.baseline
        if middle == 0:
            return None
        rungs = [Ladder(self.ladder.reach[: middle + 1].tolist()).baseline, middle, -1]
        first, second, last = values[rungs] + moves * self.errors[rungs]
        early, late = np.diff(np.log(self.ladder.reach[rungs]))
        if not first > second > last or (second - last) / late >= (first - second) / early:
            return None

        def misfit(r: float) -> float:
            return (first - second) * -np.expm1(-r * late) - (second - last) * np.expm1(r * early)

        if misfit(1e-9) <= 0 or misfit(200 / early) >= 0:
            return None
        rate = brentq(misfit, 1e-9, 200 / early)
        return float(last - (second - last) / np.expm1(min(rate * late, 700)))

    def further_move(self, z: float, predicted: Sequence[float], continuing: float) -> float:
        """Say how much further it may yet move, going by its last two changes.

        The last counts if it exceeds z standard errors, and the change in the `predicted` gaps. It
        needs only `continuing` of them if it goes on with a move that is that clear over both.
        """
        if (rungs := self.ladder.landmarks) is None:
            return 0.0
        first, middle, last = rungs
        early = self.values[middle] - self.values[first]
        late = self.values[last] - self.values[middle]
        if abs(early + late) > z * math.hypot(self.errors[first], self.errors[last]):
            z = min(z, continuing)
        error = math.hypot(self.errors[middle], self.errors[last])
        allowance = max(self.gaps[middle].allowance, self.last.allowance)
        foreseen = abs(predicted[middle] - predicted[last]) if predicted[last] < math.inf else 0.0
        if abs(late) <= z * error + allowance + foreseen:
            return 0.0
        settling = self.repeated(rungs, thresholds.SETTLING_RATE)
        repeated = late / early if early * late > 0 else math.inf
        is_slow = repeated * (1 + thresholds.SETTLING_Z * error / abs(late)) >= settling
        if early > thresholds.RECENT_SHARE * self.values[last]:
            if late < 0:  # Past the top of a hump, it may come all the way down.
                return float(max(self.values[last], thresholds.MOVES_AHEAD * abs(late)))
            is_slow |= repeated >= self.repeated(rungs, thresholds.SETTLING_AFTER_A_RISE)
        if is_slow:
            growth = np.clip(abs(late) / max(abs(early), z * error), 1, thresholds.LARGEST_GROWTH)
            return float(thresholds.MOVES_AHEAD * abs(late) * growth)
        factor = self.ladder.reach[last] / self.ladder.reach[middle]
        kept = repeated / settling * factor**-thresholds.SETTLING_RATE
        return float(abs(late) * kept / (1 - kept))

    def creeps(self) -> bool:
        """Tell whether it falls over a long ladder's second half, by more than settling allows.

        Such a fall, as of 1/log n, may be too slow to show between the last few rungs.
        """
        if (rungs := self.ladder.wide_landmarks) is None:
            return False
        first, middle, last = self.values[list(rungs)]
        error = math.hypot(*self.errors[list(rungs[1:])])
        if middle - last <= thresholds.CLOSING_Z * error + self.last.allowance or first <= middle:
            return False
        is_slow = (middle - last) / (first - middle) > self.repeated(
            rungs, thresholds.SETTLING_RATE
        )
        return bool(is_slow and last < thresholds.MOVES_AHEAD * (middle - last))

    def repeated(self, rungs: Sequence[int], rate: float) -> float:
        """Give the second change of size^(−rate) over three rungs, as a share of the first."""
        first, middle, last = self.ladder.reach[list(rungs)] ** -rate
        return float((middle - last) / (first - middle))

    def fitted_rate(self) -> Estimate | None:
        """Fit a power of the size to the rungs whose intervals leave out 0, on log scales.

        The fit is by weighted least squares, and a poor one widens the interval.
        """
        resolved = np.array([gap.value > gap.radius + gap.allowance for gap in self.gaps])
        if resolved.sum() < 2:
            return None
        values = self.values[resolved]
        weights = values / self.errors[resolved]
        design = np.column_stack([weights, -weights * np.log(self.ladder.reach[resolved])])
        inverse = np.linalg.pinv(design)
        logs = weights * np.log(values)
        coefficients = inverse @ logs
        misfit = np.sum((logs - design @ coefficients) ** 2)
        scale = max(misfit / (len(values) - 2), 1.0) if len(values) > 2 else 1.0
        rate = float(coefficients[1])
        radius = 1.96 * math.sqrt(scale * inverse[1] @ inverse[1])
        return Estimate(rate, rate - radius, rate + radius)
