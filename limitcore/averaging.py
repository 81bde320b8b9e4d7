"""The time average of a quantity in a stationary run, with the control variates that sharpen it.

A *control variate* has the mean 0 and is correlated with the average, so a multiple of it can be
subtracted at no cost in bias. There are two kinds here, each of the quantity and of every
coordinate of the state.

- **The change over the window** has the mean 0 in stationarity.
- **The odd part of the noise.** Each step is also taken with its noise mirrored, which has the same
  law. So the difference of the two outcomes has the mean 0, for any algorithm and from any state.

The first less half the second is the sum of the mean steps, which for an update rule is η Σ h(x).
So regression on them finds x − J⁻¹h(x), which is free of first-order noise, with no need for J.
"""

from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from limitcore.inputs import Array

WINDOW = 8
"""The length of the window, in burn-ins."""
_REPLICAS_A_CONTROL = 20
"""With fewer, fitting a control's coefficient would add more noise than it is likely to remove."""
_COLLINEAR = 1e-9


class TimeAverages(NamedTuple):
    """Each replica's average of one quantity, over each half of a window of time."""

    of: object
    """The quantity, as it was given."""
    halves: Array
    """As (replicas, 2)."""
    controls: Array
    """As (replicas, 2, controls)."""

    @classmethod
    def between(
        cls, of: object, quantity: Callable[[Array], Array], steps: Array, x: Array, sums: Array
    ) -> "TimeAverages":
        """Take them from the start, the middle and the end of the window, after so many `steps`.

        The states `x` and the running `sums` of `summands` are (replicas, 3, columns).
        """
        values = quantity(x.reshape(-1, x.shape[2])).reshape(len(x), -1, 1)
        columns = [sums[..., :2], values, sums[..., 2:], x]
        rates = np.diff(np.concatenate(columns, axis=2), axis=1) / np.diff(steps)[:, None]
        return cls(of, rates[..., 0], rates[..., 1:])

    def controlled(self) -> Array:
        """Give `halves` less the multiple of the controls that leaves their mean least noisy."""
        return less_controls(self.halves[..., None], self.controls)[..., 0]


def less_controls(values: Array, controls: Array) -> Array:
    """Subtract the best multiple of the controls. Both are (replicas, parts of a window, columns).

    The multiple for the even replicas is fitted to the odd ones, and conversely. So it does not
    depend on the controls that it multiplies, and adds no bias. Few replicas use only the first.
    """
    controls = controls[..., : len(controls) // _REPLICAS_A_CONTROL]
    values = values.copy()
    even, odd = slice(0, None, 2), slice(1, None, 2)
    if controls.size:
        slopes = [_slopes(controls[k].mean(axis=1), values[k].mean(axis=1)) for k in (odd, even)]
        for own, slope in zip((even, odd), slopes, strict=True):
            values[own] -= controls[own] @ slope
    return values


def _slopes(controls: Array, values: Array) -> Array:
    """Regress the values on the controls. One that is the same in all replicas gets the slope 0."""
    centred = controls - controls.mean(axis=0)
    spreads = np.abs(centred).max(axis=0)
    spreads[spreads <= _COLLINEAR * np.abs(controls).max(axis=0)] = np.inf
    slopes = np.linalg.lstsq(centred / spreads, values - values.mean(axis=0), _COLLINEAR)[0]
    return slopes / spreads[:, None]


def summands(quantity: Callable[[Any], Any], x: Any, mirrored: Any) -> Any:
    """Give what one step adds to the running sums, as (replicas, 2 + dim).

    `x` is the state after the step, and `mirrored` that after the same step with mirrored noise.
    """
    value, other = (np.reshape(quantity(each), (-1, 1)) for each in (x, mirrored))
    return np.concatenate([value, value - other, x - mirrored], axis=1)


class Mirror:
    """A generator that first passes on another's draws, and then gives their mirror images.

    Only normal and uniform draws are mirrored. Any other is drawn anew, and so has its law too.
    """

    def __init__(self, rng: Any) -> None:
        self._rng = rng
        self._drawn: dict[object, deque[Any]] = defaultdict(deque)
        self._is_turned = False

    def turn(self) -> "Mirror":
        """Give the mirror images from now on, in the order of the draws."""
        self._is_turned = True
        return self

    def _draw(self, method: str, size: Any, twice_the_centre: float) -> Any:
        kept = self._drawn[method, str(size)]
        if self._is_turned and kept:
            return kept.popleft()
        draw = getattr(self._rng, method)(size)
        if not self._is_turned:
            kept.append(twice_the_centre - draw)
        return draw

    def standard_normal(self, size: Any = None) -> Any:
        return self._draw("standard_normal", size, 0.0)

    def random(self, size: Any = None) -> Any:
        return self._draw("random", size, 1.0)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + np.multiply(scale, self.standard_normal(_shape(size, loc, scale)))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self.random(_shape(size, low, high))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rng, name)


def _shape(size: Any, *parameters: Any) -> Any:
    if size is not None:
        return size
    return np.broadcast_shapes(*map(np.shape, parameters)) or None
