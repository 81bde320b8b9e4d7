"""The samplers that have a diffusion limit: each one's move, its scaling and its coefficients."""

import math
from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

from scipy.special import erfcx, ndtr

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Normal
from limitcore.metropolis.chain import Energy, GaussianMove, Move
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.target import KINDS, NO_THEOREM, ProductTarget

Target = ProductTarget | FunctionSpace


class Coefficients(NamedTuple):
    """The coefficients at one time of a sampler's limit, dZ = −D V′(Z) dt + √G dW.

    It is a named tuple, which `limits.rwm_coefficients` and a limit's `coefficients` return.

    Attributes
    ----------
    drift
        D. In stationarity it is the speed at which the chain explores its target.
    squared_diffusion
        G, which is 2D in stationarity.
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

    The limit depends on the chain's law through a = E V′² and b = E V″.
    """

    name: ClassVar[str]
    power: ClassVar[float]
    expected_rate: ClassVar[float]
    """The distance from the limit falls like N to minus this power."""

    @abstractmethod
    def coefficients(self, target: Target, ell: float, a: float, b: float) -> Coefficients: ...

    @abstractmethod
    def log_ratio(self, target: Target, ell: float, a: float, b: float) -> Normal:
        """The limiting law of the log acceptance ratio."""

    def require_target(self, target: object) -> None:
        inputs.instance("target", target, ProductTarget, "a ProductTarget")

    def require_theorem(self, target: Target, x0: object) -> tuple[str, ...]:
        """Refuse what has no limit. Returns notes on what is only not proved."""
        return target.require_theorem(x0)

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


class Langevin(GaussianMove, Proposal):
    """MALA, in stationarity. Its log acceptance ratio is N(−s²/2, s²), with s = K (√2 ℓ)³."""

    name, power, expected_rate, symmetric, needs_gradient = "MALA", 1 / 3, 1 / 3, False, True

    def mean(self, energy: Energy, x: Array, size: float) -> Array:
        assert energy.gradient is not None
        return x - size * size / 2 * energy.gradient(x)

    @staticmethod
    def on_lanes(x: Any, z: Any, size: float, potential: Any) -> tuple[Any, Any, Any]:
        y = x - size * size / 2 * potential(x)[-1] + size * z
        at_y = potential(y)
        back = (x - y) * (1 / size) + size / 2 * at_y[-1]
        return y, at_y[0], 0.5 * (z * z - back * back)

    def coefficients(self, target: Target, ell: float, a: float, b: float) -> Coefficients:
        acceptance = 2 * float(ndtr(-self.log_ratio(target, ell, a, b).scale / 2))
        return Coefficients(ell**2 * acceptance, 2 * ell**2 * acceptance, acceptance)

    def log_ratio(self, target: Target, ell: float, a: float, b: float) -> Normal:
        s = _roughness(target) * (2**0.5 * ell) ** 3
        return Normal(-s * s / 2, s)

    def require_theorem(self, target: Target, x0: object) -> tuple[str, ...]:
        if x0 != "stationary":
            raise InputError(
                f'MALA has this limit only from x0 = "stationary". {NO_THEOREM} From a cold start '
                "its steps must shrink like N^(−1/2), or it may never move."
            )
        target.require_theorem(x0)
        _roughness(target)
        return ()  # The target's notes are about the proofs for RWM.

    def stiffness(self, target: Target) -> float:
        return (4 * _roughness(target)) ** (2 / 3)


def _roughness(target: Target) -> float:
    assert isinstance(target, ProductTarget)
    return target.roughness


RWM, MALA = RandomWalk(), Langevin()
