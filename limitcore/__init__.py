"""What the algorithms and their limits share: models, laws, runs and errors."""

from limitcore.errors import DivergenceError, InputError, LimitWarning
from limitcore.laws import Gaussian
from limitcore.problems import FederatedLogistic, Quadratic
from limitcore.run import Run
from limitcore.schedule import Schedule
from limitcore.target import ProductTarget

__all__ = [
    "DivergenceError",
    "FederatedLogistic",
    "Gaussian",
    "InputError",
    "LimitWarning",
    "ProductTarget",
    "Quadratic",
    "Run",
    "Schedule",
]
