"""Matplotlib pictures of results. Each takes an optional Axes, and returns the one it drew on.

They follow your Matplotlib style, and change none of its settings.
"""

from figures.courses import course
from figures.forecasts import forecast, rate
from figures.ladder import distances
from figures.marginals import cdf, density, qq
from figures.means import mean, mean_path, ratio
from figures.metropolis.tuning import burn_in, efficiency, schedule
from figures.orders import convergence
from figures.projected.phase_diagram import phases
from figures.sweeps import verdict_map
from figures.trajectories import paths

__all__ = [
    "burn_in",
    "cdf",
    "convergence",
    "course",
    "density",
    "distances",
    "efficiency",
    "forecast",
    "mean",
    "mean_path",
    "paths",
    "phases",
    "qq",
    "rate",
    "ratio",
    "schedule",
    "verdict_map",
]
