"""A ladder of sizes, and the trend of a distance along it."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from compare.measures import Estimate
from compare.verdicts import thresholds
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import SIZE_SYMBOLS

MOST_RUNGS = 100


@dataclass(frozen=True)
class Ladder:
    sizes: Sequence[float]
    """In order of approach to the limit."""
    over: str = "steps"
    """What the sizes are: one of `SIZE_SYMBOLS`."""
    parameter: str = "n"
    """Their symbol, which only people read. Empty for a single run of no stated size."""
    toward_zero: bool = False
    exact: bool = False
    """True for one sample that should have the law itself, so that no size could close a gap."""

    @classmethod
    def of(
        cls,
        sizes: Sequence[float],
        over: str | None = None,
        parameter: str | None = None,
        toward: float | None = None,
    ) -> "Ladder":
        """From sizes in any order, and as much as is known of them."""
        inputs.one_of("ladder over", over, (None, *SIZE_SYMBOLS))
        if len(sizes) > MOST_RUNGS:
            raise InputError(f"The ladder has {len(sizes)} rungs. Use at most {MOST_RUNGS}.")
        if len(set(sizes)) < len(sizes):
            raise InputError(f"Two rungs have the same size, in {inputs.shown(sizes)}. Drop one.")
        if toward is None:  # With no word on it, sizes of which none is above 1 are step sizes.
            down = over == "step size" if over else min(sizes) < max(sizes) <= 1
        elif isinstance(toward, numbers.Real) and toward in (0, np.inf):
            down = toward == 0
        else:
            raise InputError(f"toward must be 0 or infinity, but is {inputs.shown(toward)}.")
        # parameter="N" is a released way to say over="dimension".
        over = over or ("dimension" if parameter == "N" else "step size" if down else "steps")
        symbol = SIZE_SYMBOLS[over] if parameter is None else parameter
        return cls(sorted(sizes, reverse=down), over, symbol, down)

    @property
    def reach(self) -> Array:
        """The sizes, inverted if they tend to 0."""
        return np.array(self.sizes, float) ** (-1 if self.toward_zero else 1)

    @property
    def needed_span(self) -> int:
        return thresholds.LEAST_SPAN[self.over]

    @property
    def can_disagree(self) -> bool:
        """By its trend alone, without a forecast."""
        long = self.reach[-1] >= self.needed_span * self.reach[0] * (1 - 1e-9)
        return len(self.sizes) >= thresholds.FEWEST_RUNGS and bool(long)

    @property
    def baseline(self) -> int:
        """The rung that the last is compared with: the one before, unless that is too close."""
        far = np.flatnonzero(self.reach * thresholds.BASELINE_FACTOR <= self.reach[-1])
        return int(far[-1]) if far.size else 0

    def beyond(self, factor: float) -> float:
        return self.sizes[-1] * factor ** (-1 if self.toward_zero else 1)

    def size_at(self, reach: float) -> float:
        """To two digits, if it has to be inverted."""
        return float(f"{1 / reach:.2g}") if self.toward_zero else reach

    def label(self, size: float) -> str:
        return f"{self.parameter} = {text.size(size)}"

    def at(self, size: float) -> str:
        return f" at {self.label(size)}" if self.parameter else ""


ONE_SAMPLE = Ladder([1], parameter="", exact=True)


class Trend:
    """One distance up a ladder. A rung is resolved if its interval leaves out 0."""

    def __init__(self, ladder: Ladder, estimates: Sequence[Estimate], errors: Sequence[float]):
        self.ladder, (self.values, lows, _) = ladder, np.array(estimates).T
        self.errors, self.resolved = np.maximum(errors, 1e-9 * self.values + 1e-300), lows > 0

    def excess(self, rate: float) -> float:
        """The z-score by which the last rung lies above a fall at this rate from the baseline."""
        i = self.ladder.baseline
        factor = (self.ladder.reach[-1] / self.ladder.reach[i]) ** -rate
        error = np.hypot(self.errors[-1], factor * self.errors[i])
        return float((self.values[-1] - factor * self.values[i]) / error)

    def falls(self) -> bool:
        return self.excess(0.0) < -thresholds.FALL_Z

    def levels_off_above(self, tolerance: float) -> bool:
        """Whether c + b size^(−r) through three rungs has c above the tolerance.

        Each rung is first moved by its standard error, in the direction that lowers c.
        """
        middle = self.ladder.baseline
        if middle == 0:
            return False
        rungs = [Ladder(self.ladder.reach[: middle + 1].tolist()).baseline, middle, -1]
        first, second, last = self.values[rungs] + np.array([-1, 1, -1]) * self.errors[rungs]
        early, late = np.diff(np.log(self.ladder.reach[rungs]))
        if not first > second > last or (second - last) / late >= (first - second) / early:
            return False

        def misfit(r: float) -> float:
            return (first - second) * -np.expm1(-r * late) - (second - last) * np.expm1(r * early)

        fastest = 200 / early
        if misfit(1e-9) <= 0:
            return False
        rate = brentq(misfit, 1e-9, fastest)
        return bool(last - (second - last) / np.expm1(min(rate * late, 700)) > tolerance)

    def fitted_rate(self) -> Estimate | None:
        """Weighted least squares on log scales. A poor fit widens the interval."""
        if self.resolved.sum() < 2:
            return None
        from statsmodels.regression.linear_model import WLS

        values, errors = self.values[self.resolved], self.errors[self.resolved]
        reach = self.ladder.reach[self.resolved]
        design = np.column_stack([np.ones(len(reach)), -np.log(reach)])
        fit = WLS(np.log(values), design, weights=(values / errors) ** 2).fit()
        scale = max(fit.ssr / fit.df_resid, 1.0) if fit.df_resid else 1.0
        rate, radius = (
            float(fit.params[1]),
            1.96 * float(np.sqrt(scale * fit.normalized_cov_params[1, 1])),
        )
        return Estimate(rate, rate - radius, rate + radius)
