"""Hamiltonian Monte Carlo (HMC): its move, and the exact flow that its limit follows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Normal
from limitcore.memos import kept_for_a_while
from limitcore.metropolis.chain import Energy, Outcomes
from limitcore.metropolis.potential import NO_THEOREM, Potential
from limitcore.metropolis.proposals import (
    Coefficients,
    StationaryProposal,
    Target,
    product,
    stationary_acceptance,
)
from limitcore.metropolis.scales import Nodes
from limitcore.metropolis.step_size import Step, Values, scaled_step
from limitcore.metropolis.target import ProductTarget

_MOST_LEAPFROG_STEPS, _MOST_FLOW_STEPS = 10**7, 2**12
_POINTS, _MOMENTA, _REACH = 768, 96, 6.5
_ENERGY_ERROR = 1e-5
_LONGEST_PHASE = 1e3
_FEWEST_NODES = 48
_MOST_NODES = 256


@dataclass(frozen=True)
class Hamiltonian(StationaryProposal):
    """A fresh momentum, and leapfrog steps of about ℓ N^(−1/4) over the time `length`.

    Its log acceptance ratio tends to N(−s²/2, s²), with s² = ℓ⁴ Σ. Its clock counts transitions.
    """

    length: float = 1.0
    name, power, expected_rate, symmetric, needs_gradient = "HMC", 0.5, 0.5, False, True
    step_name, classical, diffuses = "leapfrog step", 1.0, False
    lag = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", inputs.positive("length", self.length))

    def leapfrog_steps(self, ell: float, dim: float) -> int:
        """The nearest whole number that fills the length."""
        if (steps := self.length * dim**0.25 / ell) > _MOST_LEAPFROG_STEPS:
            raise InputError(
                f"One transition would take {steps:.1e} leapfrog steps. Raise ell, or lower length."
            )
        return max(int(steps + 0.5), 1)

    def scaled(self, ell: object, proposal_sd: float | None, dim: int | None) -> Step:
        if ell is None or not isinstance(step := scaled_step(ell, None, dim), float):
            raise InputError(f"HMC's ell must be one number, but is {inputs.shown(ell)}.")
        return step

    def size(self, ell: Values, dim: float) -> Values:
        return self.length / self.leapfrog_steps(float(np.max(ell)), dim) + 0 * ell

    def ell_in(self, ell: float, dim: float) -> float:
        return float(self.size(ell, dim) * dim**0.25)

    def is_other_rounding(self, ell: float, dim: float, size: float) -> bool:
        """The step that was asked for, or the whole number of steps on its other side."""
        exact = self.length * dim**0.25 / ell
        others = {exact, max(np.floor(exact), 1), np.ceil(exact)} - {self.leapfrog_steps(ell, dim)}
        return bool(np.isclose(self.length / size, list(others), rtol=1e-3).any())

    def steps_per_time(self, dim: float) -> float:
        return 1.0

    def checked_times(self, save_at: ArrayLike) -> Array:
        return inputs.steps("HMC's times, in transitions,", save_at, first=0).astype(float)

    def clock(self, dim: int) -> str:
        return f"transitions, with N = {dim}"

    def settings(self, ell: float, dim: int) -> str:
        steps = self.leapfrog_steps(ell, dim)
        return (
            f"(here {self.ell_in(ell, dim):.4g}), {steps} leapfrog step{'s' if steps > 1 else ''} "
            f"of {self.size(ell, dim):.4g}"
        )

    def outcomes(self, energy: Energy, x: Array, z: Array, size: float) -> Outcomes:
        assert energy.gradient is not None
        momentum = z - size / 2 * energy.gradient(x)
        y = x + size * momentum
        for _ in range(round(self.length / size) - 1):
            momentum -= size * energy.gradient(y)
            y += size * momentum
        momentum -= size / 2 * energy.gradient(y)
        return Outcomes(y, 0.5 * np.sum(z * z - momentum * momentum, axis=1))

    def propose(
        self, energy: Energy, streams: Streams, x: Array, size: float
    ) -> tuple[Array, Array | float]:
        return self.outcomes(energy, x, streams.normals(x.shape[1]), size)[:2]

    def draw(self, energy: Energy, streams: Streams, x: Array, size: float) -> Array:
        return self.propose(energy, streams, x, size)[0]

    @staticmethod
    def on_lanes(
        x: Any, z: Any, size: float, potential: Any, length: float
    ) -> tuple[Any, Any, Any]:
        # The momentum is held as the move that it makes in one step, which saves a product.
        kick = size * size
        move = size * z - 0.5 * kick * potential(x)[-1]
        y = x + move
        for _ in range(int(length / size + 0.5) - 1):
            move = move - kick * potential(y)[-1]
            y = y + move
        at_y = potential(y)
        momentum = move * (1 / size) - 0.5 * size * at_y[-1]
        return y, at_y[0], 0.5 * (z * z - momentum * momentum)

    def coefficients(self, target: Target, ell: float, a: float, b: float) -> Coefficients:
        """There is no diffusion. The speed is the flow's time for each gradient, times N^(1/4)."""
        acceptance = stationary_acceptance(self.log_ratio(target, ell, a, b).scale)
        return Coefficients(ell * acceptance, np.nan, acceptance)

    def log_ratio(self, target: Target, ell: float, a: float, b: float) -> Normal:
        s = ell**2 * flow_moments(product(target), self.length)[0] ** 0.5
        return Normal(-s * s / 2, s)

    def speed(self, target: Target, ell: float, dim: float, jump: float) -> float:
        return self.ell_in(ell, dim) * jump / flow_moments(product(target), self.length)[1]

    def stiffness(self, target: Target) -> float:
        return 2 * flow_moments(product(target), self.length)[0] ** 0.5

    def require_theorem(self, target: Target, x0: object) -> tuple[str, ...]:
        super().require_theorem(target, x0)
        if flow_moments(product(target), self.length)[0] < 1e-9 * target.information**2:
            raise InputError(
                f"Over the length {self.length:g} the leapfrog's energy errors cancel, as after a "
                f"half or a whole period of a Gaussian target. {NO_THEOREM} Change length."
            )
        return ()


def flow(target: Potential, x: Array, p: Array, length: float | Array) -> tuple[Array, Array]:
    """Where dx = p dt, dp = −V′(x) dt takes each point, by Runge and Kutta's method.

    Each point may have its own length. One whose energy has changed starts again, with twice the
    steps.
    """
    lengths, frequency = np.broadcast_to(length, x.shape), target.unit_information**0.5
    steps = int(np.ceil(4 * np.median(lengths) * frequency))
    ends, left, before = np.array([x, p]), np.arange(len(x)), target(x) + p * p / 2
    tolerance = _ENERGY_ERROR * (1 + p * p + np.abs(target(x) - np.median(target(x))))
    while len(left) and steps <= _MOST_FLOW_STEPS * max(np.median(lengths) * frequency, 1):
        q, v, h = x[left], p[left], lengths[left] / steps
        with np.errstate(all="ignore"):
            for _ in range(steps):  # Nyström's form, which needs three forces for fourth order.
                first = target.slope(q)
                second = target.slope(q + h / 2 * v - h * h / 8 * first)
                third = target.slope(q + h * v - h * h / 2 * second)
                q = q + h * v - h * h / 6 * (first + 2 * second)
                v = v - h / 6 * (first + 4 * second + third)
            kept = np.abs(target(q) + v * v / 2 - before[left]) <= tolerance[left]
        ends[:, left[kept]] = q[kept], v[kept]
        left, steps = left[~kept], 2 * steps
    return ends[0], ends[1]  # A point that is left lies far out, or grazes an edge. It stays.


@kept_for_a_while
def flow_moments(target: ProductTarget, length: float) -> tuple[float, float]:
    """Σ = Var(F at the end − F at the start) from stationarity, and the mean squared move.

    F = V″ p²/12 − V′²/24 is the leading term of what the leapfrog conserves in place of the energy.
    At the scale s, x/s follows the flow for the time length/s, and its Σ counts s⁻⁴ times.
    """
    scales, chances = _flow_nodes(target, length)
    points, _, masses = target.quadrature(_POINTS, target.strata(Nodes(np.ones(1), np.ones(1))))
    momenta = np.linspace(-_REACH, _REACH, _MOMENTA)
    weights = np.outer(masses, np.exp(-(momenta**2) / 2)).ravel()
    matter = weights > 1e-18
    weights = weights[matter] / weights.sum()
    x, p = (each.ravel()[matter] for each in np.meshgrid(points, momenta, indexing="ij"))

    def energy_error(q: Array, momentum: Array) -> Array:
        return target.curvature(q) * momentum**2 / 12 - target.slope(q) ** 2 / 24

    first, usual = energy_error(x, p), target.unit_information**2
    y, v = x, p
    variances, moves = [], []
    for further in np.diff(length / scales, prepend=0):
        y, v = flow(target, y, v, further)
        last = energy_error(y, v)
        # The flow run backwards has the same law. So each path can count at the end where F is
        # larger, which is where the points are dense.
        share = 2 * (first**2 + usual) / (first**2 + last**2 + 2 * usual)
        variances.append(weights @ (share * (last - first) ** 2))
        moves.append(weights @ (y - x) ** 2)
    variance = np.average(variances, weights=chances * scales**-4) * target.scaling.moment(-4)
    return float(variance), float(chances * scales**2 @ moves)


def _flow_nodes(target: ProductTarget, length: float) -> Nodes:
    """Give scales from the largest down, and enough that the flow's phase moves little between."""
    phase = length * target.unit_information**0.5
    smallest, largest = target.scaling.law.law.ppf([1e-3, 1 - 1e-3])
    count = _FEWEST_NODES + int(2 * phase * (1 / smallest - 1 / largest))
    scales, chances = target.scaling.nodes(min(count, _MOST_NODES))
    if phase / smallest > _LONGEST_PHASE:
        raise InputError(
            f"length = {length:g} is over 1,000 times the target's own scale, which is too long to "
            "solve the flow for. Lower it."
        )
    if count > _MOST_NODES and not target.scaling.are_exactly(_MOST_NODES):
        raise InputError(
            f"Over the length {length:g} the flow differs too much from scale to scale to be "
            "averaged over them. Lower length, or give the scales as a short list."
        )
    # The rarest small scales would take the longest to follow, and their phases are anything.
    kept = phase / scales <= max(_LONGEST_PHASE / 10, phase / smallest)
    return Nodes(scales[kept][::-1], chances[kept][::-1])
