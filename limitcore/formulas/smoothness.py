"""Find where a function of one variable is not smooth, from its values alone."""

from collections.abc import Callable

import numpy as np

from limitcore.inputs import Array

_SUSPECTS = 4
_FINEST = 3e-6  # Of the scale. On a finer grid, second differences are rounding error.


def kink(function: Callable[[Array], Array], low: float, high: float, scale: float) -> float | None:
    """A point at which the second derivative is unbounded, as that of |x| is at 0.

    Fourth differences point to suspects. At a kink, second ones grow as the grid shrinks.
    """
    x = np.linspace(low, high, 4001)
    with np.errstate(all="ignore"):
        values = function(x)
        roughness = np.nan_to_num(np.abs(np.diff(values, 4)), posinf=0.0)
        roughness /= 1 + np.nan_to_num(np.abs(np.diff(values, 2))[1:-1], posinf=0.0)
        for _ in range(_SUSPECTS):
            index = int(roughness.argmax())
            roughness[max(index - 8, 0) : index + 9] = 0
            place, h = x[index + 2], x[1] - x[0]
            curvatures: list[float] = []
            while len(curvatures) < 3 or h > _FINEST * scale / 3:
                near = place + h * np.arange(-24, 25)
                local = function(near)
                bends = np.abs(np.diff(local, 2))
                rounding = 1e-14 * (np.abs(local).max() + abs(place) * np.ptp(local) / h)
                curvatures.append((bends.max() - rounding) / h**2)
                place, h = near[2 + np.abs(np.diff(local, 4)).argmax()], h / 10
            if curvatures[-1] > 1.5 * curvatures[-2] > 2 * abs(curvatures[-3]):
                return float(place) if abs(place) > 100 * h else 0.0
    return None


def grows(near: Array, far: Array) -> bool:
    """Whether a curvature is unbounded, from its values at some distance and at four times it."""
    close, distant = (np.abs(each[np.isfinite(each)]).max(initial=0.0) for each in (near, far))
    return bool(distant > 2 * close + 1e-6)
