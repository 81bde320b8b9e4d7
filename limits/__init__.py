"""The continuous side: limit processes, their laws and solvers, and which limit a model has."""

from limits.metropolis.samplers import mala_limit, rwm_coefficients, rwm_limit
from limits.metropolis.tuning import mala_plan, rwm_plan
from limits.processes.jump_diffusion import JumpDiffusion
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.processes.solvers import solve
from limits.projected.forecast import lpsa_forecast
from limits.projected.intervals import lpsa_intervals
from limits.projected.planning import lpsa_plan
from limits.projected.regimes import lpsa_limit
from limits.sde.equation import Jump
from limits.sde.schemes import SOLVERS
from limits.sdeint.integrators import itoint, stratint

__all__ = [
    "SOLVERS",
    "Jump",
    "JumpDiffusion",
    "OrnsteinUhlenbeck",
    "PoissonReset",
    "itoint",
    "lpsa_forecast",
    "lpsa_intervals",
    "lpsa_limit",
    "lpsa_plan",
    "mala_limit",
    "mala_plan",
    "rwm_coefficients",
    "rwm_limit",
    "rwm_plan",
    "solve",
    "stratint",
]
