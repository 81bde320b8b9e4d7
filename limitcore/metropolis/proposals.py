"""The samplers that have a limit: each one's move, its scaling and its coefficients."""

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erfcx, expit, log_ndtr, ndtr

from limitcore import inputs
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal
from limitcore.memos import kept_for_a_while
from limitcore.metropolis.chain import Energy, GaussianMove, Move, Outcomes, normals_and_coins
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.known_potentials import is_scipy_law
from limitcore.metropolis.potential import NO_THEOREM
from limitcore.metropolis.step_size import Step, Values, deviation, exponent, scaled_step
from limitcore.metropolis.target import KINDS, ProductTarget

if TYPE_CHECKING:  # For `on_lanes`, which runs inside a kernel.
    from limitcore.engine.elementary import exp_of_negative, fabs, log_of_normal
    from limitcore.engine.lanes import where

Target = ProductTarget | FunctionSpace


class Coefficients(NamedTuple):
    """The coefficients at one time of a sampler's limit, dZ = −D V′(Z) dt + √G dW.

    It is a named tuple, which `limits.rwm_coefficients` and a limit's `coefficients` return.

    Attributes
    ----------
    drift
        D. In stationarity it is the speed at which the chain explores its target. HMC has no
        drift, and this is its speed ℓ × acceptance.
    squared_diffusion
        G, which is 2D in stationarity. NaN for HMC.
    acceptance
        The share of proposals that are accepted. NaN if D and G are your own claim.

    Examples
    --------
    >>> import limits
    >>> d, g, acceptance = limits.rwm_coefficients(1, a=1, b=1)
    >>> print(f"{d:.3f} {g:.3f} {acceptance:.3f}")
    0.480 0.959 0.480
    """

    drift: float
    squared_diffusion: float
    acceptance: float


class Proposal(Move):
    """A move of size √(2ℓ²/N^power) in N dimensions, under which step k is time k/N^power.

    The limit depends on the chain's law through a = E V′² and b = E V″. A sampler that is scaled
    in another way overrides the methods from `scaled` to `settings`.
    """

    name: ClassVar[str]
    power: ClassVar[float]
    expected_rate: ClassVar[float]
    """The distance from the limit falls like N to minus this power."""
    step_name: ClassVar[str] = "proposal sd"
    classical: ClassVar[float] = 2**0.5
    """The literature's ℓ is this many times ours."""
    diffuses: ClassVar[bool] = True
    """Then the speed is the acceptance rate times ℓ², and otherwise times ℓ."""
    lag: ClassVar[float] = 0.5
    """How long before a save the earlier state is taken. The limit never relaxes much faster."""
    steepness_order: ClassVar[int] = 2
    """At the scale s, a coordinate adds steepness(x/s)/s to this power to a."""

    @abstractmethod
    def coefficients(self, target: Target, ell: float, a: float, b: float) -> Coefficients: ...

    @abstractmethod
    def log_ratio(self, target: Target, ell: float, a: float, b: float) -> Normal:
        """The limiting law of the log acceptance ratio."""

    def scaled(self, ell: object, proposal_sd: float | None, dim: int | None) -> Step:
        """ℓ, from a user's arguments."""
        return scaled_step(ell, proposal_sd, dim, self.power)

    def size(self, ell: Values, dim: float) -> Values:
        return deviation(ell, dim, self.power)

    def ell_in(self, ell: float, dim: float) -> float:
        """The ℓ that a chain in this dimension takes, when it is asked for `ell`."""
        return ell

    def is_other_rounding(self, ell: float, dim: float, size: float) -> bool:
        """Whether a chain that is asked for `ell` could fairly take this step in place of ours."""
        return False

    def steps_per_time(self, dim: float) -> float:
        return round(dim**self.power, 10)

    def checked_times(self, save_at: ArrayLike) -> Array:
        """Check the times at which a user asks to save the chain."""
        return inputs.increasing("save_at", save_at)

    def clock(self, dim: int) -> str:
        return f"t = k/N{exponent(self.power)}, with N = {dim}"

    def settings(self, ell: float, dim: int) -> str:
        """Words to follow the value of ℓ."""
        return (
            f"(classical ell {ell * self.classical:.4g}), proposal_sd = {self.size(ell, dim):.4g}"
        )

    def speed(self, target: Target, ell: float, dim: float, jump: float) -> float:
        """From a coordinate's mean squared move in one step. It tends to the limit's speed."""
        return jump * self.steps_per_time(dim) / 2

    def steepness(self, target: ProductTarget, x: Array) -> Array:
        """The function whose mean is a."""
        return target.slope(x) ** 2

    def checked_target(self, given: object) -> Target:
        target = ProductTarget(cast("Distribution", given)) if is_scipy_law(given) else given
        self.require_target(target)
        return cast("Target", target)

    def require_target(self, target: object) -> None:
        inputs.instance("target", target, ProductTarget, "a ProductTarget or a SciPy law")

    def require_theorem(self, target: Target, x0: object) -> tuple[str, ...]:
        """Refuse what has no limit. Returns notes on what is only not proved."""
        if isinstance(target, ProductTarget):
            target.require_soft_edges(self.name, self.edge_power)
            target.require_scales(self.name, self.scale_order)
        return target.require_theorem(x0)

    @property
    def edge_power(self) -> float:
        """At an edge of its support, a density must vanish faster than the distance to this power.

        Then none of the N coordinates is within a proposal's reach of the edge.
        """
        return round(2 / self.power - 1, 9)

    @property
    def scale_order(self) -> int:
        """The scales need a finite E s^−order, so that none of the N is as small as a proposal."""
        return round(2 / self.power)

    def stiffness(self, target: Target) -> float:
        """The best ℓ is within a factor of 2 of this to the power −½."""
        return target.information


class RandomWalk(GaussianMove, Proposal):
    name, power, expected_rate, symmetric = "RWM", 1.0, 0.5, True

    def mean(self, energy: Energy, x: Array, size: float) -> Array:
        return x

    @staticmethod
    def on_lanes(x: Any, z: Any, size: float, potential: Any) -> tuple[Any, Any, Any]:
        y = x + size * z
        return y, potential(y)[0], 0.0 * z

    def coefficients(self, target: Target, ell: float, a: float, b: float) -> Coefficients:
        return walk_coefficients(ell, a, b)

    def log_ratio(self, target: Target, ell: float, a: float, b: float) -> Normal:
        return Normal(-ell * ell * b, ell * (2 * a) ** 0.5)

    def require_target(self, target: object) -> None:
        inputs.instance("target", target, Target, KINDS)


def walk_coefficients(ell: float, a: float, b: float) -> Coefficients:
    """The formulas are in `limits.rwm_coefficients`."""
    if a == 0:
        t, rest = (math.exp(-ell * ell * b), 0.0) if b > 0 else (0.0, 1.0)
    else:
        w, z = ell * (2 * a - b) / math.sqrt(2 * a), ell * b / math.sqrt(2 * a)
        # Each form overflows on the other's side.
        if w >= 0:
            t = float(erfcx(w / math.sqrt(2))) * math.exp(-z * z / 2) / 2
        else:
            t = math.exp(ell * ell * (a - b)) * float(ndtr(-w))
        rest = float(ndtr(-z))
    return Coefficients(2 * ell * ell * t, 2 * ell * ell * (t + rest), t + rest)


def product(target: Target) -> ProductTarget:
    """For the samplers that refuse any other kind."""
    assert isinstance(target, ProductTarget)
    return target


def normal_acceptance(ratio: Normal) -> float:
    """E min(1, e^Q)."""
    if not (s := ratio.scale):
        return math.exp(min(ratio.loc, 0.0))
    z = ratio.loc / s
    return float(ndtr(z)) + math.exp(min(ratio.loc + s * s / 2 + float(log_ndtr(-z - s)), 0.0))


def stationary_acceptance(s: float) -> float:
    """The same for Q ~ N(−s²/2, s²)."""
    return 2 * float(ndtr(-s / 2))


class StationaryProposal(Proposal):
    """One whose limit holds only in stationarity, on a product target with three derivatives."""

    from_a_cold_start: ClassVar[str] = ""
    """A sentence on what to do in place of this limit."""

    def require_theorem(self, target: Target, x0: object) -> tuple[str, ...]:
        if x0 != "stationary":
            raise InputError(
                f'{self.name} has this limit only from x0 = "stationary". {NO_THEOREM} '
                f"{self.from_a_cold_start}".strip()
            )
        super().require_theorem(target, x0)
        product(target).require_third_derivative(self.name)
        return ()  # The target's notes are about the proofs for RWM.


class InformedProposal(StationaryProposal):
    """One that uses V′ so that its log acceptance ratio is N(−s²/2, s²), with s = K (√2 ℓ)³."""

    power, expected_rate, symmetric, needs_gradient = 1 / 3, 1 / 3, False, True

    @abstractmethod
    def roughness(self, target: ProductTarget) -> float:
        """K, at the scale 1."""

    def coefficients(self, target: Target, ell: float, a: float, b: float) -> Coefficients:
        acceptance = stationary_acceptance(self.log_ratio(target, ell, a, b).scale)
        return Coefficients(ell**2 * acceptance, 2 * ell**2 * acceptance, acceptance)

    def log_ratio(self, target: Target, ell: float, a: float, b: float) -> Normal:
        s = _roughness(product(target), self) * (2**0.5 * ell) ** 3
        return Normal(-s * s / 2, s)

    def stiffness(self, target: Target) -> float:
        return (4 * _roughness(product(target), self)) ** (2 / 3)


@kept_for_a_while
def _roughness(target: ProductTarget, proposal: InformedProposal) -> float:
    """A step of σ on x is one of σ/s on x/s, so K² gains E s⁻⁶."""
    return proposal.roughness(target) * target.scaling.moment(-6) ** 0.5


class LangevinMove(GaussianMove):
    symmetric, needs_gradient = False, True

    def mean(self, energy: Energy, x: Array, size: float) -> Array:
        assert energy.gradient is not None
        return x - size * size / 2 * energy.gradient(x)

    @staticmethod
    def on_lanes(x: Any, z: Any, size: float, potential: Any) -> tuple[Any, Any, Any]:
        y = x - size * size / 2 * potential(x)[-1] + size * z
        at_y = potential(y)
        back = (x - y) * (1 / size) + size / 2 * at_y[-1]
        return y, at_y[0], 0.5 * (z * z - back * back)


class Langevin(LangevinMove, InformedProposal):
    """MALA, in stationarity."""

    name = "MALA"
    from_a_cold_start = (
        "From a cold start its steps must shrink like N^(−1/2), or it may never move: give "
        'scaling = "transient".'
    )

    def roughness(self, target: ProductTarget) -> float:
        """K² = E (5 V‴² + 3 V″³)/48."""
        third = target.mean_of(lambda x: target.higher_derivatives(x)[0] ** 2)
        return math.sqrt((5 * third + 3 * target.mean_of(lambda x: target.curvature(x) ** 3)) / 48)


class TransientLangevin(LangevinMove, Proposal):
    """MALA from a cold start. Its log acceptance ratio tends to the constant ℓ⁴ a/2."""

    name, power, expected_rate = "MALA", 0.5, 0.25
    steepness_order = 4

    def steepness(self, target: ProductTarget, x: Array) -> Array:
        """V′²V″ + V⁗ − 2V′V‴ − V″², whose mean is 0 in stationarity."""
        (first, second), (third, fourth) = target.derivatives(x), target.higher_derivatives(x)
        return first**2 * second + fourth - 2 * first * third - second**2

    def coefficients(self, target: Target, ell: float, a: float, b: float) -> Coefficients:
        acceptance = normal_acceptance(self.log_ratio(target, ell, a, b))
        return Coefficients(ell**2 * acceptance, 2 * ell**2 * acceptance, acceptance)

    def log_ratio(self, target: Target, ell: float, a: float, b: float) -> Normal:
        return Normal(ell**4 * a / 2, 0.0)

    @property
    def edge_power(self) -> float:
        return MALA.edge_power

    def require_theorem(self, target: Target, x0: object) -> tuple[str, ...]:
        super().require_theorem(target, x0)
        (target := product(target)).require_third_derivative(self.name)
        target.require_start_mean(
            target.start(x0),
            size=lambda u: np.abs(self.steepness(target, u)),
            order=self.steepness_order,
            name="E (V′²V″ + V⁗ − 2V′V‴ − V″²)",
        )
        if target.is_gaussian:
            return ()
        return (
            "From a cold start, MALA's limit is proved for a Gaussian target of one scale. For "
            "this one it comes from an expansion of the acceptance ratio, so it is expected but "
            "not proved.",
        )


class Barker(InformedProposal):
    """Each coordinate draws w, and moves by w with probability 1/(1 + exp(V′(x) w)), or by −w."""

    name = "Barker"

    def draw(self, energy: Energy, streams: Streams, x: Array, size: float) -> Array:
        assert energy.gradient is not None
        z, coins = normals_and_coins(streams, x.shape[1])
        return x + size * np.where(coins < expit(-energy.gradient(x) * size * z), z, -z)

    def log_density(self, energy: Energy, y: Array, x: Array, size: float) -> Array:
        """Without the normal density of y − x, which is the same in both directions."""
        assert energy.gradient is not None
        return -np.sum(np.logaddexp(0, energy.gradient(x) * (y - x)), axis=1)

    def outcomes(self, energy: Energy, x: Array, z: Array, size: float) -> Outcomes:
        y = x + size * z
        density = 2 * np.exp(self.log_density(energy, y, x, size))
        return Outcomes(y, self.correction(energy, y, x, size), density)

    @staticmethod
    def on_lanes(x: Any, z: Any, size: float, potential: Any, coin: Any) -> tuple[Any, Any, Any]:
        """log(1 + eᵃ) is max(a, 0) + log(1 + e^−|a|), so nothing overflows and one log will do."""
        pull = potential(x)[-1] * (size * z)
        odds = exp_of_negative(-fabs(pull))
        kept = coin * (1.0 + odds) < where(pull > 0.0, odds, 1.0)
        move, there = where(kept, size * z, -size * z), where(kept, pull, -pull)
        at_y = potential(x + move)
        back = -at_y[-1] * move
        rest = log_of_normal((1.0 + odds) / (1.0 + exp_of_negative(-fabs(back))))
        return x + move, at_y[0], 0.5 * (there + fabs(there) - back - fabs(back)) + rest

    def roughness(self, target: ProductTarget) -> float:
        """K² = (15/144) E (V‴ − 3V′V″)²."""

        def square(x: Array) -> Array:
            third = target.higher_derivatives(x)[0]
            return (third - 3 * target.slope(x) * target.curvature(x)) ** 2

        return math.sqrt(15 / 144 * target.mean_of(square))


BARKER = Barker()
RWM, MALA, TRANSIENT_MALA = RandomWalk(), Langevin(), TransientLangevin()
SCALINGS: dict[str, Proposal] = {"stationary": MALA, "transient": TRANSIENT_MALA}
PLAIN_PROPOSALS: dict[str, Proposal] = {"barker": BARKER}
"""Samplers that a study file names with no settings but ℓ and the start, by their `kind`."""


def langevin(scaling: str) -> Proposal:
    inputs.one_of("scaling", scaling, list(SCALINGS))
    return SCALINGS[scaling]
