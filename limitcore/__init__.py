"""What the algorithms and their limits share: models, laws, runs and errors."""

from limitcore import datasets
from limitcore.errors import DivergenceError, InputError, LimitWarning
from limitcore.hilbert import Bridge, HilbertTarget
from limitcore.laws import Gaussian
from limitcore.problems import (
    LeastSquares,
    Logistic,
    Objective,
    Quadratic,
    Softmax,
    StochasticGradient,
)
from limitcore.run import Run
from limitcore.schedule import Schedule
from limitcore.target import ProductTarget

__all__ = [
    "Bridge",
    "DivergenceError",
    "Gaussian",
    "HilbertTarget",
    "InputError",
    "LeastSquares",
    "LimitWarning",
    "Logistic",
    "Objective",
    "ProductTarget",
    "Quadratic",
    "Run",
    "Schedule",
    "Softmax",
    "StochasticGradient",
    "datasets",
]
