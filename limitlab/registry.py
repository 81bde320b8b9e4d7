"""The families that the command knows. Only this module of its shared code names them."""

from limitlab.family import Family
from limitlab.metropolis import tables as metropolis
from limitlab.metropolis.planner import plan as plan_sampler
from limitlab.metropolis.posterior import TABLES as POSTERIOR_TABLES
from limitlab.own.tables import MethodsTable
from limitlab.populations import tables as populations
from limitlab.populations.planner import plan as plan_population
from limitlab.projected import problems as lpsa_problems
from limitlab.projected.algorithm import LPSATable
from limitlab.projected.plan_output import plan as plan_lpsa
from limitlab.rules import tables as rules
from limitlab.rules.planner import plan as plan_rule
from limitlab.schema import claims
from limitlab.schema.base import NO_PROBLEM, AnyAlgorithm, ClaimTable, NoProblem, ProblemTable

FAMILIES: list[Family] = []
PROBLEMS: dict[str, type[ProblemTable]] = {NO_PROBLEM: NoProblem}
ALGORITHMS: dict[str, type[AnyAlgorithm]] = {}
CLAIMS: dict[str, type[ClaimTable]] = dict(claims.CLAIMS)


def register(family: Family) -> None:
    pairs = ((PROBLEMS, family.problems), (ALGORITHMS, family.algorithms), (CLAIMS, family.claims))
    if taken := [kind for known, new in pairs for kind in new if kind in known]:
        raise ValueError(f"Another family has the kind {taken[0]!r}. Choose a new name.")
    FAMILIES.append(family)
    PROBLEMS.update(family.problems)
    ALGORITHMS.update(family.algorithms)
    CLAIMS.update(family.claims)


def algorithms_on(problem: object) -> dict[str, type[AnyAlgorithm]]:
    """Give the table of each kind of algorithm, for a study with this kind of problem."""
    variants = (pair for family in FAMILIES for pair in family.variants.items())
    return ALGORITHMS | {kind: table for kind, table in variants if problem in table.problems}


register(Family(algorithms={"lpsa": LPSATable}, problems=lpsa_problems.PROBLEMS, plan=plan_lpsa))
register(
    Family(
        algorithms=metropolis.ALGORITHMS,
        problems=metropolis.TARGETS,
        claims={"rwm": metropolis.DiffusionTable, "sampler": metropolis.SamplerClaimTable},
        variants=POSTERIOR_TABLES,
        plan=plan_sampler,
    )
)
register(
    Family(
        algorithms={"rule": rules.RuleTable},
        problems={"chain": rules.ChainTable, "mdp": rules.DecisionTable},
        claims={"rule": rules.AlgebraTable},
        plan=plan_rule,
    )
)
register(
    Family(
        algorithms={"gillespie": populations.GillespieTable},
        problems={"population": populations.PopulationTable},
        claims={"population": populations.OtherPopulationTable},
        plan=plan_population,
    )
)
register(Family(algorithms={"methods": MethodsTable}))
