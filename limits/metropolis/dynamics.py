"""The drift D and squared diffusion G of a sampler's limit, as functions of t, a and b."""

from dataclasses import dataclass

import numpy as np

from limitcore.description import Description, formula, words
from limitcore.inputs import Array
from limitcore.laws import Normal
from limitcore.metropolis import step_size
from limitcore.metropolis.proposals import RWM, Coefficients, Proposal, Target, product
from limitcore.metropolis.step_size import Step, ell_at


@dataclass(frozen=True, eq=False)
class Dynamics:
    """The coefficients of a proposal with the step size ℓ(t). Usually a = E V′², b = E V″."""

    target: Target
    ell: Step
    proposal: Proposal = RWM

    @property
    def keeps_target(self) -> bool:
        return True

    def __call__(self, t: float, a: float, b: float) -> Coefficients:
        return self.proposal.coefficients(self.target, float(ell_at(self.ell, t)), a, b)

    def log_ratio(self, t: float, a: float, b: float) -> Normal | None:
        return self.proposal.log_ratio(self.target, float(ell_at(self.ell, t)), a, b)

    def steepness(self, x: Array) -> Array:
        """On a product target, the function whose mean is a at the scale 1."""
        return self.proposal.steepness(product(self.target), x)

    @property
    def has_usual_a(self) -> bool:
        return type(self.proposal).steepness is Proposal.steepness

    def stride(self, t: float) -> float:
        return step_size.longest_stride(self.ell, t)

    @property
    def description(self) -> Description:
        return step_size.describe(self.ell)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClaimedDynamics(Dynamics):
    """Constants that a user states. They say nothing about acceptance."""

    drift: float
    squared_diffusion: float

    @property
    def keeps_target(self) -> bool:
        return self.squared_diffusion == 2 * self.drift

    def __call__(self, t: float, a: float, b: float) -> Coefficients:
        return Coefficients(self.drift, self.squared_diffusion, np.nan)

    def log_ratio(self, t: float, a: float, b: float) -> None:
        return None

    @property
    def description(self) -> Description:
        drift = formula(f"D = {self.drift:.4g}")
        squared_diffusion = formula(f"G = {self.squared_diffusion:.4g}")
        return words("your constants ", drift, " and ", squared_diffusion)
