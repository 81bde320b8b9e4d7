"""How a sampler's limit gets its drift D and squared diffusion G."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from limitcore.inputs import Array
from limitcore.laws import Normal
from limitcore.metropolis import step_size
from limitcore.metropolis.step_size import Step, ell_at
from limitcore.metropolis.target import ProductTarget
from limits.metropolis.coefficients import Coefficients, unchecked


@dataclass(frozen=True, eq=False)
class Pace:
    """RWM's, from ℓ(t), a = E V′² and b = E V″."""

    ell: Step
    keeps_target = True

    def __call__(self, t: float, a: float, b: float) -> Coefficients:
        return unchecked(float(ell_at(self.ell, t)), a, b)

    def log_ratio(self, t: float, a: float, b: float) -> Normal | None:
        ell = float(ell_at(self.ell, t))
        return Normal(-ell * ell * b, ell * (2 * a) ** 0.5)

    def stride(self, t: float) -> float:
        return step_size.longest_stride(self.ell, t)

    def __str__(self) -> str:
        return f"ℓ = {step_size.shown(self.ell)}"


@dataclass(frozen=True, eq=False)
class LangevinPace(Pace):
    """MALA's in stationarity. Its log acceptance ratio is N(−s²/2, s²), with s = K (√2 ℓ)³."""

    roughness: float
    """K, from `mala_roughness`."""

    def __call__(self, t: float, a: float, b: float) -> Coefficients:
        square = float(ell_at(self.ell, t)) ** 2
        acceptance = 2 * float(ndtr(-self.log_ratio(t, a, b).scale / 2))
        return Coefficients(square * acceptance, 2 * square * acceptance, acceptance)

    def log_ratio(self, t: float, a: float, b: float) -> Normal:
        s = self.roughness * (2**0.5 * float(ell_at(self.ell, t))) ** 3
        return Normal(-s * s / 2, s)


def mala_roughness(target: ProductTarget) -> float:
    """K² = E (5 V‴² + 3 V″³) / 48 under the target."""

    def terms(x: Array) -> Array:
        return 5 * target.third_derivative(x) ** 2 + 3 * target.derivatives(x)[1] ** 3

    return float(np.sqrt(target.law.expect(terms) / 48))


@dataclass(frozen=True, eq=False)
class ClaimedPace(Pace):
    """Constants that a user states. They say nothing about acceptance."""

    drift: float
    squared_diffusion: float

    @property
    def keeps_target(self) -> bool:  # type: ignore[override]
        return self.squared_diffusion == 2 * self.drift

    def __call__(self, t: float, a: float, b: float) -> Coefficients:
        return Coefficients(self.drift, self.squared_diffusion, np.nan)

    def log_ratio(self, t: float, a: float, b: float) -> None:
        return None

    def __str__(self) -> str:
        return f"your constants D = {self.drift:.4g} and G = {self.squared_diffusion:.4g}"
