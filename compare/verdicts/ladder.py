"""A ladder of sizes."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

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
    least_span: float | None = None
    """The factor between the first size and the last that it takes to disagree, if not the
    usual."""
    offset: float = 0.0
    """That of falling steps η₀/(n + offset)^α. Below it, a right claim's gaps need not fall."""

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
            down = over == "step size" if over else bool(min(sizes) < max(sizes) <= 1)
        elif isinstance(toward, numbers.Real) and toward in (0, np.inf):
            down = bool(toward == 0)
        else:
            raise InputError(f"toward must be 0 or infinity, but is {inputs.shown(toward)}.")
        over = over or ("step size" if down else "steps")
        symbol = SIZE_SYMBOLS[over] if parameter is None else parameter
        return cls(sorted(sizes, reverse=down), over, symbol, down)

    @property
    def reach(self) -> Array:
        """The sizes, inverted if they tend to 0."""
        return np.array(self.sizes, float) ** (-1 if self.toward_zero else 1)

    @property
    def needed_span(self) -> float:
        return self.least_span or thresholds.LEAST_SPAN[self.over]

    @property
    def can_disagree(self) -> bool:
        """By its trend alone, without a forecast."""
        reach = self.reach[self.reach >= self.offset]
        if len(reach) < thresholds.FEWEST_RUNGS:
            return False
        return bool(reach[-1] >= self.needed_span * reach[0] * (1 - 1e-9))

    @property
    def needed_span_in_words(self) -> str:
        words = f"a factor of {self.needed_span:g}"
        if self.offset > self.reach[0]:
            words += f", none of them below the offset of {self.offset:,.10g}"
        return words

    @property
    def baseline(self) -> int:
        """The rung that the last is compared with: the one before, unless that is too close."""
        far = np.flatnonzero(self.reach * thresholds.BASELINE_FACTOR <= self.reach[-1])
        return int(far[-1]) if far.size else 0

    @property
    def landmarks(self) -> tuple[int, int, int] | None:
        """Three rungs, each about the root of `needed_span` from the next, that end with the last.

        Between nearer rungs, a slow move would be lost in the noise.
        """
        if len(self.sizes) < 3:
            return None
        logs = np.log(self.reach)
        step = np.log(self.needed_span) / 2
        middle = 1 + int(np.abs(logs[1:-1] - (logs[-1] - step)).argmin())
        first = int(np.abs(logs[:middle] - (logs[middle] - step)).argmin())
        return first, middle, len(logs) - 1

    @property
    def wide_landmarks(self) -> tuple[int, int, int] | None:
        """The first rung, the middle one and the last, of a ladder far longer than is needed."""
        logs = np.log(self.reach)
        if len(logs) < 4 or logs[-1] - logs[0] < 2 * np.log(self.needed_span):
            return None
        return 0, 1 + int(np.abs(logs[1:-1] - (logs[0] + logs[-1]) / 2).argmin()), len(logs) - 1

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
