"""Matplotlib pictures of results. Each takes an optional Axes, and returns the one it drew on."""

from figures.ladder import distances
from figures.marginals import density, qq
from figures.trajectories import paths

__all__ = ["density", "distances", "paths", "qq"]
