"""Distances between rescaled iterates and their limits, and the verdicts that follow."""

from compare.distances import ks, wasserstein
from compare.judging import check, judge, sample_paths
from compare.results import Check, Result, Tolerance, Verdict

__all__ = [
    "Check",
    "Result",
    "Tolerance",
    "Verdict",
    "check",
    "judge",
    "ks",
    "sample_paths",
    "wasserstein",
]
