"""The continuous side: limit processes, their laws and solvers, and which limit a model has."""

from limitcore.metropolis.proposals import Coefficients
from limits.expectation import Expectation
from limits.metropolis.barker import barker_limit, barker_plan
from limits.metropolis.best_step import BestStep
from limits.metropolis.hilbert import HilbertLimit
from limits.metropolis.hmc import hmc_limit, hmc_plan
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.sampler_limit import MetropolisLimit
from limits.metropolis.samplers import mala_limit, rwm_coefficients, rwm_limit
from limits.metropolis.tuning import BurnIn, SamplerPlan, mala_plan, rwm_plan
from limits.populations.limit import PopulationLimit, population_limit
from limits.processes.jump_diffusion import JumpDiffusion
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.processes.solvers import solve
from limits.projected.forecast import Forecast, lpsa_forecast
from limits.projected.intervals import IntervalRow, lpsa_intervals
from limits.projected.planning import Plan, lpsa_plan
from limits.projected.regimes import LPSALimit, lpsa_limit
from limits.rules.derivation import rule_limit
from limits.rules.limit import RuleLimit
from limits.sde.equations.equation import Jump
from limits.sde.equations.stable import Stable
from limits.sde.schemes.classical import SOLVERS
from limits.sdeint.integrators import itoint, stratint
from limits.trajectory import Trajectory

__all__ = [
    "SOLVERS",
    "BestStep",
    "BurnIn",
    "Coefficients",
    "Expectation",
    "Forecast",
    "HilbertLimit",
    "IntervalRow",
    "Jump",
    "JumpDiffusion",
    "LPSALimit",
    "MetropolisLimit",
    "OrnsteinUhlenbeck",
    "Plan",
    "PoissonReset",
    "PopulationLimit",
    "ProductLimit",
    "RuleLimit",
    "SamplerPlan",
    "Stable",
    "Trajectory",
    "barker_limit",
    "barker_plan",
    "hmc_limit",
    "hmc_plan",
    "itoint",
    "lpsa_forecast",
    "lpsa_intervals",
    "lpsa_limit",
    "lpsa_plan",
    "mala_limit",
    "mala_plan",
    "population_limit",
    "rule_limit",
    "rwm_coefficients",
    "rwm_limit",
    "rwm_plan",
    "solve",
    "stratint",
]
