"""One step of each scheme, with the noise that it accepts and its orders there.

Each takes the field f, the time t, the step h, the states x, the Brownian increments w and the
space-time area H = (1/h) ∫ (Wₛ − (s/h) w) ds, which is N(0, h/12) and independent of w.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from limitcore.inputs import Array
from limits.sde.callables import Time
from limits.sde.field import Field, by_noise, times


class Orders(NamedTuple):
    """The powers of the step at which errors fall: of a path, and of an expectation."""

    strong: float
    weak: float


@dataclass(frozen=True)
class Solver:
    name: str
    orders: Mapping[str, Orders]
    """For each kind of noise that it accepts: "additive", "diagonal" or "general"."""
    _step: Callable[..., Array] = field(repr=False)
    _area: bool = field(default=False, repr=False)
    _stratonovich: bool = field(default=False, repr=False)


def euler(f: Field, t: Time, h: Time, x: Array, w: Array, _: object) -> Array:
    return x + f.a(t, x) * h + times(f.b(t, x), w)


def milstein(f: Field, t: Time, h: Time, x: Array, w: Array, _: object) -> Array:
    return euler(f, t, h, x, w, _) + times(f.milstein_term(t, x), (w * w - h) / 2)


def heun(f: Field, t: Time, h: Time, x: Array, w: Array, _: object) -> Array:
    """The trapezoidal rule with Euler's predictor, which converges to Stratonovich's integral."""
    a, b = f.a(t, x), f.b(t, x)
    ahead = x + a * h + times(b, w)
    return x + (a + f.a(t + h, ahead)) * (h / 2) + times((b + f.b(t + h, ahead)) / 2, w)


def platen(f: Field, t: Time, h: Time, x: Array, w: Array, _: object) -> Array:
    """The explicit scheme of weak order 2 in Kloeden and Platen (1992), section 15.1."""
    a, b, root = f.a(t, x), f.b(t, x), np.sqrt(h)
    drifted = x + a * h
    y = x + (a + f.a(t + h, drifted + times(b, w))) * (h / 2)
    for j, (bj, wj) in by_noise(b, w):
        reach = bj * root
        up, down = f.b(t + h, drifted + reach, j), f.b(t + h, drifted - reach, j)
        y = y + ((up + down + 2 * bj) * wj + (up - down) * (wj * wj - h) * (1 / root)) / 4
    return y


def shark(f: Field, t: Time, h: Time, x: Array, w: Array, area: Array) -> Array:
    """The shifted additive-noise Runge–Kutta scheme of Foster, dos Reis and Strange (2024)."""
    b = f.additive_b(t, x)
    noise, late = times(b, w), times(f.additive_b(t + h, x) - b, w / 2 - area)
    shifted = x + times(b, area)
    first = f.a(t, shifted)
    second = f.a(t + 5 / 6 * h, shifted + 5 / 6 * (first * h + noise))
    return x + (0.4 * first + 0.6 * second) * h + noise + late


def srk(f: Field, t: Time, h: Time, x: Array, w: Array, area: Array) -> Array:
    """The drift stages of Rößler's (2010) SRI1W1, with the noise of Kloeden and Platen's 11.2.

    SRI1W1's own noise stages are lopsided, which leaves a weak error of order 1.5.
    """
    a, b, root = f.a(t, x), f.b(t, x), np.sqrt(h)
    drifted, stage = x + a * h, x + a * (0.75 * h) + times(b, 0.75 * w + 1.5 * area)
    y = x + (a + 2 * f.a(t + 0.75 * h, stage)) * (h / 3)
    for j, (bj, wj, area_j) in by_noise(b, w, area):
        above = drifted + bj * root
        up, down = f.b(t + h, above, j), f.b(t + h, drifted - bj * root, j)
        again = f.b(t + h, above + up * root, j) - f.b(t + h, above - up * root, j)
        y = y + bj * wj + ((up + down) / 2 - bj) * (wj / 2 - area_j)
        y = y + (up - down) * (wj * wj - h) * (0.25 / root)
        y = y + (again - (up - down)) * (wj * wj - 3 * h) * wj * (1 / (12 * h))
    return y


def tamed(f: Field, t: Time, h: Time, x: Array, w: Array, _: object) -> Array:
    """Euler's, with the drift's move smoothly held below √(1 + |x|²/4)."""
    move = f.a(t, x) * h
    excess = (move * move).sum(axis=1) / (1 + (x * x).sum(axis=1) / 4)
    return x + move * (1 / np.sqrt(1 + excess))[:, None] + times(f.b(t, x), w)


def implicit(f: Field, t: Time, h: Time, x: Array, w: Array, _: object) -> Array:
    """Backward Euler for the drift linearised at x: (I − h ∇a) Δx = a h + b w."""
    a = f.a(t + h, x)
    units = np.eye(x.shape[1])
    columns = [unit - slope * h for unit, slope in zip(units, f.slopes(t + h, x, a), strict=True)]
    return x + _solved(columns, a * h + times(f.b(t, x), w))


def _solved(columns: list[Array], right: Array) -> Array:
    """Gauss–Jordan for each replica. A dissipative drift's pivots are at least 1.

    Where the drift expands, a pivot near or below 0 would throw the state far, or backwards.
    """
    columns = [*columns, right]
    for k, unit in enumerate(np.eye(len(columns) - 1)):
        pivot = np.maximum(columns[k][:, k : k + 1], 0.5)
        factor = (columns[k] * (1 - unit) + (pivot - 1) * unit) * (1 / pivot)
        columns[k + 1 :] = [c - factor * c[:, k : k + 1] for c in columns[k + 1 :]]
    return columns[-1]


def _solver(step: Callable[..., Array], *orders: tuple[float, float], **needs: bool) -> Solver:
    accepted = zip(("additive", "diagonal", "general"), orders, strict=False)
    declared = MappingProxyType({noise: Orders(*pair) for noise, pair in accepted})
    return Solver(step.__name__, declared, step, **{f"_{k}": v for k, v in needs.items()})


SOLVERS: Mapping[str, Solver] = MappingProxyType(
    {
        solver.name: solver
        for solver in (
            _solver(euler, (1, 1), (0.5, 1), (0.5, 1)),
            _solver(milstein, (1, 1), (1, 1)),
            _solver(heun, (1, 2), (1, 1), (0.5, 1), stratonovich=True),
            _solver(platen, (1, 2), (1, 2)),
            _solver(shark, (1.5, 2), area=True),
            _solver(srk, (1.5, 2), (1.5, 2), area=True),
            _solver(tamed, (1, 1), (0.5, 1), (0.5, 1)),
            _solver(implicit, (1, 1), (0.5, 1), (0.5, 1)),
        )
    }
)
"""The schemes that `solve` takes, by name.

`SOLVERS[name].orders` maps each kind of noise that a scheme accepts ("additive", "diagonal" or
"general") to its strong and weak orders of convergence.
"""
