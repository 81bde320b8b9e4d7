"""When a jump comes within a step, and where the Brownian path is by then.

A replica jumps when the integral of its total rate reaches an exponential variable. The step is
cut there, and its noise is divided by a Brownian bridge, so the jumps do not change the noise.
"""

import numpy as np

from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limits.refinement import OutOfReachError
from limits.sde.equations.callables import Time

MOST_JUMPS = 1000.0
"""The most jumps that may be expected in one step. It turns an explosion into an early error."""
SHORTEST = 1e-12
"""The shortest piece of a step, as a share of the step."""
DEEPEST = 128
"""The most times that a step is halved. A drift that needs more has blown up."""
BAD_RATE, BLOWN_UP, TOO_STIFF = 1, 2, 3
"""The faults that a kernel reports."""


def arrival(first: Array, last: Array, clock: Array, span: Time) -> Array:
    """When the integral of a rate that is linear over the span reaches `clock`."""
    then = np.sqrt(np.maximum(first * first + 2 * (last - first) * clock / span, 0.0))
    return np.minimum(2 * clock / (first + then), span)


def divide(span: Time, part: Time, w: Array, z: Array) -> Array:
    """The increment over the first part of a span, given w over all of it."""
    share = part / np.maximum(span, 1e-200)
    return share * w + np.sqrt(part * (1 - share)) * z


def divide_with_area(
    span: Time, part: Time, w: Array, integral: Array, z: Array, z2: Array
) -> tuple[Array, ...]:
    """The same when ∫ (Wₛ − W₀) ds is given too. Also that integral for each of the two parts."""
    share, area = part / np.maximum(span, 1e-200), integral / np.maximum(span, 1e-200) - w / 2
    rest, q = 1 - share, 1 + share + share * share
    spread = np.sqrt(part * rest / q)
    first = share * (w + 6 * rest * area) + spread * (rest * z - 3**0.5 * share * share * z2)
    own = part * (first / 2 + share * share * area + spread * q * z2 / 12**0.5)
    return first, own, integral - own - (span - part) * first


def fault(code: int, value: float, time: float, step: float) -> InputError:
    """Make the error that a kernel has reported. `value` is a rate or the length of a step."""
    if code == BAD_RATE:
        return rate_fault(value, time, step)
    return blow_up(time) if code == BLOWN_UP else TooStiffError.at(time, value)


def rate_fault(rate: float, time: float, step: float) -> InputError:
    if rate < 0:
        return InputError(
            f"A jump rate is negative, {rate:.3g}, at time {time:.6g}. Keep it at 0 or more, as "
            "with max(rate, 0), or give bounds if the true process never gets there."
        )
    return DivergenceError(
        f"The jump rate has grown to {rate:.3g} by time {time:.6g}, which is over "
        f"{MOST_JUMPS:,.0f} jumps in a step of {step:.3g}. If it explodes, stop sooner or limit "
        "it, as with min(rate, 1000). If it is meant to be so high, use a smaller dt."
    )


def blow_up(time: float) -> DivergenceError:
    return DivergenceError(
        f"A path blows up at time {time:.6g}, where no step is short enough for its drift. If the "
        "equation itself explodes, stop sooner. If a coefficient is undefined there, give bounds, "
        "or a wall with reflect= or absorb=."
    )


class TooStiffError(OutOfReachError):
    """The steps would be too many. A coarser accuracy may need few enough."""

    @classmethod
    def at(cls, time: float, step: float) -> "TooStiffError":
        return cls(
            f"The equation is too stiff to follow: at time {time:.6g} it needs steps of "
            f"{step:.2g}, and too many of them. Only a linear part with constant noise, and no "
            "jumps, walls, means or functionals, is stepped at any stiffness. Stop sooner, or "
            "solve it with fewer replicas."
        )
