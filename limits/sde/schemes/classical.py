"""One step of each scheme, with the noise that it accepts and its orders there.

Each takes the field f, the time t, the step h, the states x, the Brownian increments w and the
space-time area H = (1/h) ∫ (Wₛ − (s/h) w) ds, which is N(0, h/12) and independent of w. On noise
that is not diagonal, a scheme of strong order 1 gets the Lévy areas in H's place, or no columns if
the noises commute.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from limitcore.inputs import Array
from limits.sde.equations.callables import Time
from limits.sde.equations.terms import as_matrix
from limits.sde.schemes import areas
from limits.sde.schemes.field import Field, by_noise, each_noise, summed, times

MIXED = ("commutative", "general")
"""The kinds of noise in which one noise changes another's coefficient."""


class Orders(NamedTuple):
    """The powers of the step at which errors fall: of a path, and of an expectation."""

    strong: float
    weak: float


class Draws(NamedTuple):
    """What a scheme needs at each step, beside the equation's own noise."""

    noises: int = 0
    """Further Brownian motions, whose increments follow the others in w."""
    normals: int = 0
    exponentials: int = 0
    """These and the normals belong to the step's end, and take the place of the area."""


@dataclass(frozen=True)
class Solver:
    name: str
    orders: Mapping[str, Orders]
    """For each kind of noise that it accepts: "additive", "diagonal", "commutative", "general"."""
    _step: Callable[..., Array] = field(repr=False)
    _area: bool = field(default=False, repr=False)
    _stratonovich: bool = field(default=False, repr=False)
    _iterated: bool = field(default=False, repr=False)
    """Whether it takes iterated integrals, in the sense of the equation's own calculus."""
    _draws: Draws = field(default=Draws(), repr=False)
    _key: object = field(default=(), repr=False)
    """Of a scheme that is made for one equation: all that its kernel depends on."""

    def _calculus(self, stratonovich: bool, noise: str) -> bool:
        """Whether it converges to Stratonovich's integral, on an equation of this kind."""
        return stratonovich if self._iterated and noise in MIXED else self._stratonovich


def euler(f: Field, t: Time, h: Time, x: Array, w: Array, _: object) -> Array:
    return x + f.a(t, x) * h + times(f.b(t, x), w)


def milstein(f: Field, t: Time, h: Time, x: Array, w: Array, levy: Array | None) -> Array:
    if levy is None:
        return euler(f, t, h, x, w, levy) + times(f.milstein_term(t, x), (w * w - h) / 2)
    a, b = f.a(t, x), f.b(t, x)
    return x + a * h + times(b, w) + _second_order(f, t, h, x, b, w, levy)


def milstein_heun(f: Field, t: Time, h: Time, x: Array, w: Array, levy: Array | None) -> Array:
    """Milstein's noise without derivatives, and the trapezoidal rule for the drift."""
    a, b = f.a(t, x), f.b(t, x)
    noisy = x + times(b, w)
    y = noisy + (a + f.a(t + h, noisy + a * h)) * (h / 2)
    return y + _second_order(f, t, h, x, b, w, levy)


def _second_order(
    f: Field, t: Time, h: Time, x: Array, b: Array, w: Array, levy: Array | None
) -> Array:
    """Σⱼₖ (bⱼ · ∇) bₖ Iⱼₖ, as the change of each bₖ over the move Σⱼ bⱼ Iⱼₖ, which is of size h."""
    ito = 0 * h if f.stratonovich else h / 2
    if b.ndim == 2 and levy is None:
        return f.b(t, x + b * (w * w / 2 - ito)) - b
    matrix = as_matrix(b)
    moves = np.expand_dims(times(b, w), 2) * (w[:, None, :] / 2) - matrix * each_noise(ito)
    if levy is not None and levy.size:
        moves = moves + areas.turned(matrix, levy)
    return summed(f.columns(t, x, moves) - matrix)


def heun(f: Field, t: Time, h: Time, x: Array, w: Array, _: object) -> Array:
    """The trapezoidal rule with Euler's predictor, which converges to Stratonovich's integral."""
    a, b = f.a(t, x), f.b(t, x)
    ahead = x + a * h + times(b, w)
    return x + (a + f.a(t + h, ahead)) * (h / 2) + times((b + f.b(t + h, ahead)) / 2, w)


def platen(f: Field, t: Time, h: Time, x: Array, w: Array, _: object) -> Array:
    """The explicit scheme of weak order 2 in Kloeden and Platen (1992), section 15.1."""
    root: Time = np.sqrt(h)
    a, b = f.a(t, x), f.b(t, x)
    drifted = x + a * h
    y = x + (a + f.a(t + h, drifted + times(b, w))) * (h / 2)
    bend = (w * w - h) * (1 / root)
    if b.ndim == 3:
        w, bend, root = w[:, None, :], bend[:, None, :], each_noise(root)
    up, down = (f.columns(t + h, drifted, b * reach) for reach in (root, -root))
    return y + summed((up + down + 2 * b) * w + (up - down) * bend) / 4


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
    accepted = zip(("additive", "diagonal", *MIXED), orders, strict=False)
    declared = MappingProxyType({noise: Orders(*pair) for noise, pair in accepted})
    flags: dict[str, Any] = {f"_{k}": v for k, v in needs.items()}
    return Solver(step.__name__, declared, step, **flags)


SOLVERS: Mapping[str, Solver] = MappingProxyType(
    {
        solver.name: solver
        for solver in (
            _solver(euler, (1, 1), (0.5, 1), (0.5, 1), (0.5, 1)),
            _solver(milstein, (1, 1), (1, 1), (1, 1), (1, 1), iterated=True),
            _solver(heun, (1, 2), (1, 1), (1, 1), (0.5, 1), stratonovich=True),
            _solver(platen, (1, 2), (1, 2)),
            _solver(shark, (1.5, 2), area=True),
            _solver(srk, (1.5, 2), (1.5, 2), area=True),
            _solver(milstein_heun, (1, 1), (1, 1), (1, 1), (1, 1), iterated=True),
            _solver(tamed, (1, 1), (0.5, 1), (0.5, 1), (0.5, 1)),
            _solver(implicit, (1, 1), (0.5, 1), (0.5, 1), (0.5, 1)),
        )
    }
)
"""The schemes that `solve` takes, by name.

`SOLVERS[name].orders` maps each kind of noise that a scheme accepts ("additive", "diagonal",
"commutative" or "general") to its strong and weak orders of convergence.
"""
