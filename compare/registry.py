"""Which function pairs which runs and limits. Only this module of `compare` names the families."""

from collections.abc import Callable

from compare.means import pairing as means
from compare.means.pairing import MeanTheory
from compare.metropolis import hilbert, product
from compare.metropolis.reduction import with_its_reduction
from compare.pairing import Pairing, Request
from compare.paths import pairing as paths
from compare.populations import means as population_means
from compare.populations import pairing as populations
from compare.projected import means as projected_means
from compare.projected import pairing as projected
from compare.rules import means as rule_means
from compare.rules import pairing as rules
from discrete.metropolis.setup import MetropolisSetup
from discrete.populations.setup import PopulationSetup
from discrete.projected.journey import LPSASetup
from discrete.rules.iterate import RuleSetup
from limitcore.errors import InputError
from limits.expectation import Expectation
from limits.metropolis.hilbert import HilbertLimit
from limits.metropolis.mean_field import ProductLimit
from limits.populations.limit import PopulationLimit
from limits.projected.regimes import LPSALimit
from limits.rules.limit import RuleLimit

PAIRINGS: dict[type, Callable[[Request], Pairing]] = {
    PopulationSetup: populations.pair,
    PopulationLimit: populations.pair,
    RuleSetup: rules.pair,
    RuleLimit: rules.pair,
    LPSASetup: projected.pair,
    LPSALimit: projected.pair,
    ProductLimit: with_its_reduction(product.pair),
    HilbertLimit: with_its_reduction(hilbert.pair),
    MetropolisSetup: with_its_reduction(product.pair_stated),
}
"""By the class of the limit or of the runs' setup. The first entry that fits is taken."""
MEAN_THEORIES: dict[type, Callable[[Request], MeanTheory]] = {
    RuleSetup: rule_means.theory,
    LPSASetup: projected_means.theory,
    PopulationSetup: population_means.theory,
}
"""By the class of the runs' setup. A family needs no entry for its means to be checked."""


def pair(request: Request) -> Pairing:
    """Runs and a limit of no family are taken for rescaled paths and a user's own claim."""
    if len({type(run.setup) for run in request.runs}) > 1:
        raise InputError("The runs of one ladder must come from one algorithm. Check them apart.")
    if isinstance(request.limit, Expectation):
        theory = MEAN_THEORIES.get(type(request.runs[0].setup))
        return means.pair(request, theory(request) if theory else MeanTheory(request.runs))
    for kind, function in PAIRINGS.items():
        if isinstance(request.limit, kind) or isinstance(request.runs[0].setup, kind):
            return function(request)
    return paths.pair(request)
