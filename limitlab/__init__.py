"""Every everyday name: `verify`, the algorithms, their models and limits, and files in and out."""

from importlib import import_module
from typing import TYPE_CHECKING

from limitlab.constants import VERSION

if TYPE_CHECKING:
    from compare.assertion import assert_agrees
    from compare.distances.draws import Draws
    from compare.exponents import exponent
    from compare.invariance import assert_invariant
    from compare.measures import Tolerance
    from compare.metropolis.tuning.mixing import MixingError
    from compare.metropolis.tuning.tune import tune
    from discrete.own import simulate
    from discrete.populations.simulator import population
    from discrete.rules.iterate import iterate
    from limitcore.errors import DivergenceError, InputError, LimitWarning
    from limitcore.functionals import FirstPassage, Maximum, Minimum, TimeAverage
    from limitcore.laws import Gaussian
    from limitcore.lookup import Lookup
    from limitcore.metropolis.hilbert import Bridge, HilbertTarget
    from limitcore.metropolis.target import ProductTarget
    from limitcore.populations.model import Population
    from limitcore.projected import (
        LeastSquares,
        Logistic,
        Objective,
        Quadratic,
        Softmax,
        StochasticGradient,
    )
    from limitcore.rules import prox
    from limitcore.rules.rule import UpdateRule
    from limitcore.run import Run
    from limitcore.schedule import Schedule
    from limitlab.folder import save
    from limitlab.metropolis.subjects import HMC, MALA, RWM, Barker
    from limitlab.projected.subject import LPSA
    from limitlab.readers.data import read_data
    from limitlab.readers.draws import read_draws, read_ladder
    from limitlab.results import Result, check, judge, load
    from limitlab.rules.subject import Iteration
    from limitlab.studies.runner import run
    from limitlab.verification import verify
    from limits.expectation import Expectation
    from limits.metropolis.barker import barker_limit
    from limits.metropolis.hmc import hmc_limit
    from limits.metropolis.samplers import mala_limit, rwm_limit
    from limits.populations.limit import population_limit
    from limits.processes.jump_diffusion import JumpDiffusion
    from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
    from limits.processes.poisson_reset import PoissonReset
    from limits.processes.solvers import solve
    from limits.projected.regimes import lpsa_limit
    from limits.rules.derivation import rule_limit
    from limits.sde.equations.equation import Jump
    from limits.sde.equations.stable import Stable
    from limits.trajectory import Trajectory

__version__ = VERSION
__all__ = [
    "HMC",
    "LPSA",
    "MALA",
    "RWM",
    "Barker",
    "Bridge",
    "DivergenceError",
    "Draws",
    "Expectation",
    "FirstPassage",
    "Gaussian",
    "HilbertTarget",
    "InputError",
    "Iteration",
    "Jump",
    "JumpDiffusion",
    "LeastSquares",
    "LimitWarning",
    "Logistic",
    "Lookup",
    "Maximum",
    "Minimum",
    "MixingError",
    "Objective",
    "OrnsteinUhlenbeck",
    "PoissonReset",
    "Population",
    "ProductTarget",
    "Quadratic",
    "Result",
    "Run",
    "Schedule",
    "Softmax",
    "Stable",
    "StochasticGradient",
    "TimeAverage",
    "Tolerance",
    "Trajectory",
    "UpdateRule",
    "assert_agrees",
    "assert_invariant",
    "barker_limit",
    "check",
    "exponent",
    "hmc_limit",
    "iterate",
    "judge",
    "load",
    "lpsa_limit",
    "mala_limit",
    "population",
    "population_limit",
    "prox",
    "read_data",
    "read_draws",
    "read_ladder",
    "rule_limit",
    "run",
    "rwm_limit",
    "save",
    "simulate",
    "solve",
    "tune",
    "verify",
]
_NAMES = {
    "compare.assertion": ("assert_agrees",),
    "compare.distances.draws": ("Draws",),
    "compare.exponents": ("exponent",),
    "compare.invariance": ("assert_invariant",),
    "compare.measures": ("Tolerance",),
    "compare.metropolis.tuning.mixing": ("MixingError",),
    "compare.metropolis.tuning.tune": ("tune",),
    "discrete.own": ("simulate",),
    "discrete.populations.simulator": ("population",),
    "discrete.rules.iterate": ("iterate",),
    "limitcore.rules": ("prox",),
    "limitcore.errors": ("DivergenceError", "InputError", "LimitWarning"),
    "limitcore.functionals": ("FirstPassage", "Maximum", "Minimum", "TimeAverage"),
    "limitcore.laws": ("Gaussian",),
    "limitcore.lookup": ("Lookup",),
    "limitcore.metropolis.hilbert": ("Bridge", "HilbertTarget"),
    "limitcore.metropolis.target": ("ProductTarget",),
    "limitcore.populations.model": ("Population",),
    "limitcore.projected": (
        "LeastSquares",
        "Logistic",
        "Objective",
        "Quadratic",
        "Softmax",
        "StochasticGradient",
    ),
    "limitcore.rules.rule": ("UpdateRule",),
    "limitcore.run": ("Run",),
    "limitcore.schedule": ("Schedule",),
    "limitlab.folder": ("save",),
    "limitlab.metropolis.subjects": ("RWM", "MALA", "Barker", "HMC"),
    "limitlab.projected.subject": ("LPSA",),
    "limitlab.readers.data": ("read_data",),
    "limitlab.readers.draws": ("read_draws", "read_ladder"),
    "limitlab.results": ("Result", "check", "judge", "load"),
    "limitlab.rules.subject": ("Iteration",),
    "limitlab.studies.runner": ("run",),
    "limitlab.verification": ("verify",),
    "limits.expectation": ("Expectation",),
    "limits.metropolis.barker": ("barker_limit",),
    "limits.metropolis.hmc": ("hmc_limit",),
    "limits.metropolis.samplers": ("mala_limit", "rwm_limit"),
    "limits.populations.limit": ("population_limit",),
    "limits.processes.jump_diffusion": ("JumpDiffusion",),
    "limits.processes.ornstein_uhlenbeck": ("OrnsteinUhlenbeck",),
    "limits.processes.poisson_reset": ("PoissonReset",),
    "limits.processes.solvers": ("solve",),
    "limits.projected.regimes": ("lpsa_limit",),
    "limits.rules.derivation": ("rule_limit",),
    "limits.sde.equations.equation": ("Jump",),
    "limits.sde.equations.stable": ("Stable",),
    "limits.trajectory": ("Trajectory",),
}


def __getattr__(name: str) -> object:
    """Imported on first use, so that the command starts at once."""
    for module, names in _NAMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'limitlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
