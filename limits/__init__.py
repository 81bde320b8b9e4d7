"""The continuous side: limit processes, their laws and solvers, and which limit a model has."""

from limits.coefficients import rwm_coefficients
from limits.forecast import lpsa_forecast
from limits.intervals import lpsa_intervals
from limits.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.planning import lpsa_plan
from limits.poisson_reset import PoissonReset
from limits.regimes import lpsa_limit
from limits.samplers import mala_limit, rwm_limit
from limits.sde import Jump, JumpDiffusion
from limits.sde.schemes import SOLVERS
from limits.sdeint_style import itoint, stratint
from limits.solvers import solve
from limits.tuning import mala_plan, rwm_plan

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
