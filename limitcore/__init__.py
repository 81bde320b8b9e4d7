"""What the algorithms and their limits share: models, laws, runs and errors."""

from limitcore import datasets, rules
from limitcore.errors import DivergenceError, InputError, LimitWarning
from limitcore.functionals import FirstPassage, Maximum, Minimum, TimeAverage
from limitcore.laws import Gaussian, ScalarLaw, VectorLaw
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

__all__ = [
    "Bridge",
    "DivergenceError",
    "FirstPassage",
    "Gaussian",
    "HilbertTarget",
    "InputError",
    "LeastSquares",
    "LimitWarning",
    "Logistic",
    "Lookup",
    "Maximum",
    "Minimum",
    "Objective",
    "Population",
    "ProductTarget",
    "Quadratic",
    "Run",
    "ScalarLaw",
    "Schedule",
    "Softmax",
    "StochasticGradient",
    "TimeAverage",
    "UpdateRule",
    "VectorLaw",
    "datasets",
    "prox",
    "rules",
]
