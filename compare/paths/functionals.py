"""Compare the functionals that the runs recorded with those of the limit's paths."""

from dataclasses import replace

import numpy as np

from compare.pairing import Request
from compare.paths.claims import Claim
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from limitcore.functionals import FirstPassage, Functionals, Maximum, Minimum, Recorder
from limitcore.run import InitialCondition
from limits.processes.simulated import Simulator
from limits.sde.accuracy import CoupledPaths

_NO_PATHS = (
    "The functionals were not compared, because this limit is not of the paths that they watch. "
    "Check runs that are saved at times against a process that you state, such as a JumpDiffusion."
)


def compared(request: Request, claim: Claim) -> tuple[list[Comparison], list[str]]:
    """At each checked save, with any notes."""
    setups = [run.setup.functionals if run.setup else {} for run in request.runs]
    if not any(setups):
        return [], []
    if any(each != setups[0] for each in setups):
        return [], ["The functionals were not compared, because they differ between the runs."]
    functionals, runs = setups[0], claim.runs
    equations = [sde for rung in range(len(runs.runs)) if (sde := claim.equation(rung))]
    if not (runs.last.quantities and equations):
        return [], [_NO_PATHS]
    rungs = {each: rung for rung, each in enumerate(equations)}
    solved = {e: _solved(request.simulator(e), claim, j, functionals) for e, j in rungs.items()}
    found, note = [], solved[equations[-1]][1]
    for k, i in enumerate(runs.checked):
        t = runs.time(i)
        for j, (name, functional) in enumerate(functionals.items(), runs.dim):
            samples = [functional._censored((r.quantities or {})[name][:, i], t) for r in runs.runs]
            laws = {each: paths.column(k, j) for each, (paths, _) in solved.items()}
            cut = ", cut off" if isinstance(functional, FirstPassage) else ""
            about = replace(runs.about(f"{name} ({functional}){cut}", t), label="")
            each = about.of("", samples, [laws[equation] for equation in equations])
            if not each.laws[-1].var():  # The limit has no noise, or the level is out of reach.
                each = replace(each, unit=t if cut else float(np.linalg.norm(claim.scales.units)))
            elif len(solved) > 1 and isinstance(functional, Maximum | Minimum):
                x = solved[equations[-1]][0].fine[:, k, : runs.dim]
                spread = float(Recorder({name: functional}, runs.dim).begun(t, x)[:, 0].std())
                if each.laws[-1].std() < thresholds.LOWER_ORDER * spread:
                    each = replace(each, least_unit=spread, use_ks=False, true_atoms=False)
            found.append(each)
    return found, [f"For the functionals, {note[0].lower()}{note[1:]}"]


def _solved(
    simulator: Simulator, claim: Claim, rung: int, functionals: Functionals
) -> tuple[CoupledPaths, str]:
    runs = claim.runs
    if (start := runs.start) is None:  # The functionals begin with the runs' own clock.
        known, stationary = runs.setup.start, claim.law(runs.time(-1), rung)
        t0 = known.time if isinstance(known, InitialCondition) else 0.0
        x0 = getattr(stationary, "draws", stationary)
        start = InitialCondition(t0, x0)
    begun = simulator.begin(*start, list(map(runs.time, runs.checked)), functionals)
    return simulator.run(begun, "functionals"), simulator.note
