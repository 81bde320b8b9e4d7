"""The linearised recursion of a rule, which forecasts its mean and covariance at any size.

With uₙ = (xₙ − x*)/√ηₙ and the average's error wₙ = √n (x̄ₙ − x*), a step is

    uₙ = √(ηₙ₋₁/ηₙ) (I + ηₙJ) uₙ₋₁ + √ηₙ ξₙ,    wₙ = √(1 − 1/n) wₙ₋₁ + √(ηₙ/n) uₙ,

where ξ has the covariance Σ, and the mean −ηJb that keeps x a bias ηb away from x*.
 These coefficients change so slowly that late steps can be taken in
long blocks, each by repeated squaring.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.equilibrium import Equilibrium
from limitcore.rules.measuring.errors import GROUPS, grouped, standard_error
from limitcore.schedule import Schedule

_BLOCKS_A_DOUBLING = 12
_MODERATE = 0.05
"""The share of an error that a step removes, at most, in the run that measures the bias."""
_LONGEST_BURN_IN = {True: 10**6, False: 10**4}


class Move(NamedTuple):
    """z ← z + change · z + noise. A matrix near I would lose the digits of a tiny step."""

    change: Array
    noise: Array
    """Its covariance."""
    push: Array
    """Its mean."""

    @classmethod
    def none(cls, dim: int) -> "Move":
        return cls(np.zeros((dim, dim)), np.zeros((dim, dim)), np.zeros(dim))

    @property
    def matrix(self) -> Array:
        return np.eye(len(self.change)) + self.change

    def then(self, later: "Move") -> "Move":
        push, noise = later.applied(self.push, self.noise)
        return Move(self.change + later.change + later.change @ self.change, noise, push)

    def repeated(self, count: int) -> "Move":
        total, power = Move.none(len(self.change)), self
        for bit in reversed(f"{count:b}"):
            total = total.then(power) if bit == "1" else total
            power = power.then(power)
        return total

    def applied(self, mean: Array, cov: Array) -> tuple[Array, Array]:
        half = cov + self.change @ cov
        return mean + self.change @ mean + self.push, half + half @ self.change.T + self.noise


@dataclass(frozen=True, eq=False)
class Recursion:
    jacobian: Array
    noise_cov: Array
    deficit: Array
    """Γ: a sum of k directions has the covariance kΣ − Γ, once k is past the memory's length."""
    bias: Array
    schedule: Schedule
    average: bool = False
    """If so, z is u and then w. Otherwise it is u."""

    @property
    def part(self) -> slice:
        """Of z: what is compared."""
        return slice(-len(self.jacobian), None)

    def step(self, n: float) -> Move:
        dim, eta = len(self.jacobian), float(self.schedule.step_size(n))
        shrink = np.log1p(-1 / n) if n > 1 else -np.inf
        growth = np.expm1(-self.schedule.alpha / 2 * shrink) if n > 1 else 0.0
        change = growth * np.eye(dim) + (1 + growth) * eta * self.jacobian
        push = -(eta**1.5) * self.jacobian @ self.bias
        if not self.average:
            return Move(change, eta * self.noise_cov, push)
        c, eye = np.sqrt(eta / n), np.eye(dim)
        whole = np.block([[change, 0 * eye], [c * (eye + change), np.expm1(shrink / 2) * eye]])
        return Move(
            whole, np.kron([[1, c], [c, c * c]], eta * self.noise_cov), np.kron([1, c], push)
        )

    def between(self, first: int, last: int) -> Move:
        """The steps after `first`, up to `last`."""
        total = Move.none(len(self.jacobian) * (1 + self.average))
        while first < last:
            count = max(first // _BLOCKS_A_DOUBLING, 1) if self.schedule.alpha else last - first
            count = min(count, last - first)
            total = total.then(self.step(first + (count + 1) / 2).repeated(count))
            first += count
        return total

    def over_a_lag(self, first: int, last: int) -> Move:
        """The same, but over few steps a memory has not yet let all of its noise through."""
        if self.average or not self.deficit.any():
            return self.between(first, last)
        memory = np.abs(np.linalg.eigvals(np.linalg.pinv(self.noise_cov) @ self.deficit)).max()
        noise = self.noise_cov - self.deficit / (last - first + memory)
        return replace(self, noise_cov=noise).between(first, last)

    def from_a_start(self, offset: Array, steps: list[int]) -> dict[int, tuple[Array, Array]]:
        """z's mean and covariance after each number of steps, if x₀ − x* is the offset."""
        mean = np.pad(offset / self.schedule.eta0**0.5, (0, len(offset) * self.average))
        moments, found, reached = (mean, 0 * np.outer(mean, mean)), {}, 0
        for n in sorted(set(steps)):
            found[n] = moments = self.between(reached, n).applied(*moments)
            reached = n
        return found

    def stationary(self) -> tuple[Array, Array]:
        """At a constant step. The covariance is not finite if that step is unstable."""
        rate = -np.linalg.eigvals(self.jacobian).real.max()
        steps = int(max(40 / (rate * self.schedule.eta0), 4096))
        move = self.between(0, steps)
        return move.push, move.noise


def rough_bias(found: Equilibrium) -> Array:
    """Estimate b quickly, for a forecast, in which it is only a correction of the order √η.

    It is the time average of a run at one moderate step. An entry that is lost in the noise is 0,
    and so is all of b if the run would take long, or diverges.
    """
    pinned, values = found.pinned, np.linalg.eigvals(found.jacobian)
    slowest, layout = -values.real.max(), pinned.program.layout
    eta = min(_MODERATE, 2 / max(pinned.window, 1)) * (-values.real / np.abs(values) ** 2).min()
    burn_in = int(3 / (slowest * eta)) + pinned.window
    if burn_in > _LONGEST_BURN_IN[pinned.program.compiled]:
        return np.zeros(pinned.dim)
    draws = min(found.draws, pinned.program.draws_a_second) / 4
    replicas = GROUPS * int(np.clip(draws / (4 * burn_in * GROUPS), 2, 256))
    stops, sums = [burn_in, burn_in + max(int(draws / replicas), burn_in)], slice(-pinned.dim, None)
    try:
        totals = pinned.states(
            layout.row(found.optimum), stops, replicas, "bias", sums, eta, moving=True
        )
    except InputError:
        return np.zeros(pinned.dim)
    groups = grouped(np.diff(totals, axis=1)[:, 0]) / np.diff(stops) - found.optimum
    error = np.hypot(standard_error(groups), standard_error(found.optima)) + 1e-9 * np.abs(
        found.optimum
    )
    return np.where(np.abs(groups.mean(axis=0)) > 3 * error, groups.mean(axis=0) / eta, 0.0)
