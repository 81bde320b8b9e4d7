"""Distances between rescaled iterates and their limits, and the verdicts that follow."""

from compare.burn_in import try_burn_in
from compare.distances import ks, wasserstein
from compare.judging import check, judge, sample_paths
from compare.orders import Convergence, convergence
from compare.results import Check, Rate, Result, Tolerance, Verdict
from compare.trials import try_interval, try_plan

__all__ = [
    "Check",
    "Convergence",
    "Rate",
    "Result",
    "Tolerance",
    "Verdict",
    "check",
    "convergence",
    "judge",
    "ks",
    "sample_paths",
    "try_burn_in",
    "try_interval",
    "try_plan",
    "wasserstein",
]
