"""Distances between rescaled iterates and their limits, and the verdicts that follow."""

from compare.assertion import assert_agrees
from compare.checking import check, sample_paths
from compare.distances.draws import Draws
from compare.distances.quadratic import (
    GoodnessOfFit,
    anderson_darling,
    corrected_pvalues,
    cramer_von_mises,
)
from compare.distances.scalar import ConfidenceInterval, Distance, ks, wasserstein
from compare.distances.vectors import (
    VectorDistance,
    bures,
    energy,
    exact_wasserstein,
    sliced_wasserstein,
)
from compare.exponents import Exponent, exponent
from compare.invariance import Invariance, assert_invariant
from compare.judging import judge
from compare.measures import Check, Estimate, Fit, Rung, Tolerance, Verdict
from compare.metropolis.burn_in import BurnInTrial, try_burn_in
from compare.metropolis.efficiency import Efficiency, EfficiencyCurve, efficiency
from compare.metropolis.tuning.mixing import MixingError
from compare.metropolis.tuning.result import Tuning
from compare.metropolis.tuning.rule import AcceptanceRule
from compare.metropolis.tuning.tune import tune
from compare.orders import Convergence, Order, convergence
from compare.projected.trials import PlanTrial, try_interval, try_plan
from compare.results import Result
from compare.summaries import (
    Curve,
    ForecastSummary,
    LeapSummary,
    LimitCurve,
    Moment,
    Paths,
    Rate,
    ReductionSummary,
    SearchSummary,
)
from compare.verdicts.power import replicas_needed

__all__ = [
    "AcceptanceRule",
    "BurnInTrial",
    "Check",
    "ConfidenceInterval",
    "Convergence",
    "Curve",
    "Distance",
    "Draws",
    "Efficiency",
    "EfficiencyCurve",
    "Estimate",
    "Exponent",
    "Fit",
    "ForecastSummary",
    "GoodnessOfFit",
    "Invariance",
    "LeapSummary",
    "LimitCurve",
    "MixingError",
    "Moment",
    "Order",
    "Paths",
    "PlanTrial",
    "Rate",
    "ReductionSummary",
    "Result",
    "Rung",
    "SearchSummary",
    "Tolerance",
    "Tuning",
    "VectorDistance",
    "Verdict",
    "anderson_darling",
    "assert_agrees",
    "assert_invariant",
    "bures",
    "check",
    "convergence",
    "corrected_pvalues",
    "cramer_von_mises",
    "efficiency",
    "energy",
    "exact_wasserstein",
    "exponent",
    "judge",
    "ks",
    "replicas_needed",
    "sample_paths",
    "sliced_wasserstein",
    "try_burn_in",
    "try_interval",
    "try_plan",
    "tune",
    "wasserstein",
]
