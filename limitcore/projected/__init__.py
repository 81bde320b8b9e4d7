"""Problems for LPSA: minimise E f(x, ζ) over an affine set."""

from limitcore.projected.objective import Objective
from limitcore.projected.problem import Problem
from limitcore.projected.quadratic import Quadratic
from limitcore.projected.regression import LeastSquares, Logistic, Regression, Softmax
from limitcore.projected.stochastic import StochasticGradient

__all__ = [
    "LeastSquares",
    "Logistic",
    "Objective",
    "Problem",
    "Quadratic",
    "Regression",
    "Softmax",
    "StochasticGradient",
]
