"""The linearised recursion of a rule, which forecasts its mean and covariance at any size.

Let Dₙ be the diagonal matrix of the steps. With uₙ = Dₙ^(−½) (xₙ − x*) and the average's error
wₙ = √n (x̄ₙ − x*), a step is

    uₙ = (I + Dₙ^½ J Dₙ^½) (Dₙ₋₁/Dₙ)^½ uₙ₋₁ + Dₙ^½ ξₙ,    wₙ = √(1 − 1/n) wₙ₋₁ + (Dₙ/n)^½ uₙ,

where ξ has the covariance Σ, and the mean −ηJb that keeps x a bias ηb away from x*, for the step η
of the fastest clock. These coefficients change so slowly that late steps can be taken in long
blocks, each by repeated squaring.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.equilibrium import Equilibrium
from limitcore.rules.measuring.errors import GROUPS, grouped, standard_error
from limitcore.rules.step_sizes import StepSizes

_BLOCKS_A_DOUBLING = 12
_LEAST_UNIT = 1e-12
_LOOKS = 8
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
    schedule: StepSizes
    average: bool = False
    """If so, z is u and then w. Otherwise it is u."""
    scatter: Array | float = 0.0
    """Across the active constraints, the covariance of x over η²."""

    @property
    def part(self) -> slice:
        """Of z: what is compared."""
        return slice(-len(self.jacobian), None)

    @cached_property
    def _noise_across(self) -> Array:
        """That which keeps up the scatter, against the pull that stands in for the prox."""
        half = -np.dot(self.jacobian, self.scatter) / self.schedule.time_scales.rates
        return half + half.T

    def _roots(self, n: ArrayLike) -> Array:
        """Give √η for each coordinate. A step of 0, as in a warm-up, must still be a unit."""
        etas = self.schedule(np.maximum(n, 1)) + np.zeros(len(self.jacobian))
        return np.sqrt(np.where(etas > 0, etas, _LEAST_UNIT))

    def _typical_step(self, first: int, last: int) -> Move:
        """Give the step whose repeats stand for those after `first`, up to `last`."""
        count, eye = last - first, np.eye(len(self.jacobian))
        # At this n, 1/n is its mean over the block, which the growth of u follows too.
        n = count / np.log1p(count / (first + 0.5)) if count > 1 and first else last
        before, roots, after = self._roots([first, n, last])
        growth = np.expm1(np.log(before / after) / count)
        both = np.outer(roots, roots)
        change = np.diag(growth) + both * self.jacobian * (1 + growth)
        eta = float(self.schedule.clocks[0](n))
        push = -eta * roots * (self.jacobian @ self.bias)
        noise = both * (self.noise_cov + eta * self._noise_across)
        if not self.average:
            return Move(change, noise, push)
        shrink = np.expm1(np.log1p(-1 / n) / 2) if n > 1 else -1.0
        into_both = np.vstack([eye, np.diag(roots / n**0.5)])
        whole = np.block(
            [[change, 0 * eye], [into_both[len(eye) :] @ (eye + change), shrink * eye]]
        )
        return Move(whole, into_both @ noise @ into_both.T, into_both @ push)

    def between(self, first: int, last: int) -> Move:
        """The steps after `first`, up to `last`."""
        total = Move.none(len(self.jacobian) * (1 + self.average))
        while first < last:
            count = max(first // _BLOCKS_A_DOUBLING, 1) if self.schedule.falls else last - first
            count = min(count, last - first)
            total = total.then(self._typical_step(first, first + count).repeated(count))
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
        mean = np.pad(offset / self._roots(1), (0, len(offset) * self.average))
        moments, found, reached = (mean, 0 * np.outer(mean, mean)), {}, 0
        for n in sorted(set(steps)):
            found[n] = moments = self.between(reached, n).applied(*moments)
            reached = n
        return found

    def stationary(self) -> tuple[Array, Array]:
        """At a constant step. The covariance is not finite if that step is unstable."""
        rate = -np.linalg.eigvals(self.jacobian).real.max()
        steps = int(max(40 / (rate * self.schedule.first), 4096))
        move = self.between(0, steps)
        return move.push, move.noise


class Corrections(NamedTuple):
    """The terms of a `Recursion` that are of the order √η."""

    bias: Array
    scatter: Array | float = 0.0


def rough_corrections(found: Equilibrium) -> Corrections:
    """Estimate them quickly, for a forecast, from a run at one moderate step.

    b is its time average. An entry that is lost in the noise is 0, and so is all of b if the run
    would take long, or diverges.
    """
    pinned, values = found.pinned, found.eigenvalues
    slowest, layout, dim = -values.real.max(), pinned.program.layout, pinned.dim
    eta = min(_MODERATE, 2 / max(pinned.window, 1)) * (-values.real / np.abs(values) ** 2).min()
    burn_in = int(3 / (slowest * eta)) + pinned.window
    if burn_in > _LONGEST_BURN_IN[pinned.program.compiled]:
        return Corrections(np.zeros(pinned.dim))
    draws = min(found.draws, pinned.program.draws_a_second) / 4
    replicas = GROUPS * int(np.clip(draws / (4 * burn_in * GROUPS), 2, 256))
    stops = np.linspace(burn_in, burn_in + max(draws // replicas, burn_in), _LOOKS).astype(int)
    try:
        row, observed = layout.row(found.optimum), [*range(dim), *range(layout.width)[-dim:]]
        rows = pinned.states(row, stops.tolist(), replicas, "bias", observed, eta, moving=True)
    except InputError:
        return Corrections(np.zeros(dim))
    groups = grouped(rows[:, -1, dim:] - rows[:, 0, dim:]) / np.ptp(stops) - found.optimum
    error = np.hypot(standard_error(groups), standard_error(found.optima)) + 1e-9 * np.abs(
        found.optimum
    )
    bias = np.where(np.abs(groups.mean(axis=0)) > 3 * error, groups.mean(axis=0) / eta, 0.0)
    if found.face is None:
        return Corrections(bias)
    across = rows[..., :dim].reshape(-1, dim) @ (np.eye(dim) - found.face.projector).T
    return Corrections(bias, np.atleast_2d(np.cov(across.T)) / eta**2)
