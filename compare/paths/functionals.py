"""Compare the functionals that the runs recorded with those of the limit's paths."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.driver.claim import Claim
from compare.pairing import Request, unsettled
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Gauge
from limitcore.functionals import FirstPassage, Functionals, Maximum, Minimum
from limitcore.recording.recorder import Quantity
from limitcore.run import InitialCondition
from limits.processes.simulated import Simulator
from limits.sde.accuracy.twins import CoupledPaths
from limits.sde.equations.equation import SDE

_NO_PATHS = (
    "The functionals were not compared, because this limit is not of the paths that they watch. "
    "Check runs that are saved at times against a process that you state, such as a JumpDiffusion."
)


@dataclass(frozen=True, eq=False)
class FunctionalChecks:
    """The checks of the runs' functionals at each save, if the claim has paths to compare."""

    request: Request
    claim: Claim

    @cached_property
    def _recorded(self) -> list[Functionals]:
        return [run.setup.functionals if run.setup else {} for run in self.request.runs]

    @cached_property
    def _equations(self) -> list[SDE]:
        return [sde for k in range(len(self.claim.runs.runs)) if (sde := self.claim.equation(k))]

    @property
    def _obstacle(self) -> str:
        if any(each != self._recorded[0] for each in self._recorded):
            return "The functionals were not compared, because they differ between the runs."
        return "" if self.claim.runs.last.quantities and self._equations else _NO_PATHS

    @cached_property
    def _solutions(self) -> dict[SDE, tuple[CoupledPaths, Simulator]]:
        rungs = {equation: rung for rung, equation in enumerate(self._equations)}
        return {
            equation: _solved(self.request.simulator(equation), self.claim, rung, self._recorded[0])
            for equation, rung in rungs.items()
        }

    @property
    def notes(self) -> list[str]:
        if not any(self._recorded):
            return []
        if self._obstacle:
            return [self._obstacle]
        note = self._solutions[self._equations[-1]][1].note
        return [f"For the functionals, {note[0].lower()}{note[1:]}"]

    def __call__(self, i: int) -> list[Comparison]:
        if not any(self._recorded) or self._obstacle:
            return []
        columns = enumerate(self._recorded[0], self.claim.runs.dim)
        return [self._check(name, column, i) for column, name in columns]

    def _check(self, name: str, column: int, i: int) -> Comparison:
        runs, functional = self.claim.runs, self._recorded[0][name]
        t, save = runs.time(i), runs.checked.index(i)
        samples = [functional._censored((r.quantities or {})[name][:, i], t) for r in runs.runs]
        laws = {sde: paths.column(save, column) for sde, (paths, _) in self._solutions.items()}
        is_passage = isinstance(functional, FirstPassage)
        about = runs.about(f"{name} ({functional}){', cut off' if is_passage else ''}", i)
        check = about.of_laws(samples, [laws[equation] for equation in self._equations])
        for _, simulator in self._solutions.values():
            check = check.flawed(unsettled(simulator))
        if not check.laws[-1].var():  # The limit has no noise, or the level is out of reach.
            unit = t if is_passage else float(np.linalg.norm(self.claim.units.values))
            return replace(check, gauge=Gauge(unit))
        if len(laws) > 1 and isinstance(functional, Maximum | Minimum):
            x = self._solutions[self._equations[-1]][0].fine[:, save, : runs.dim]
            quantity = Quantity(name, functional._expr(name, runs.dim))
            spread = float(quantity.at_the_start(t, x).std())
            if check.laws[-1].std() < thresholds.LOWER_ORDER * spread:
                gauge = Gauge(least_unit=spread, use_ks=False, check_atoms=False)
                return replace(check, gauge=gauge)
        return check


def _solved(
    simulator: Simulator, claim: Claim, rung: int, functionals: Functionals
) -> tuple[CoupledPaths, Simulator]:
    runs = claim.runs
    if (start := runs.start) is None:  # The functionals begin with the runs' own clock.
        known, stationary = runs.setup.start, claim.law(runs.time(-1), rung)
        t0 = known.time if isinstance(known, InitialCondition) else 0.0
        x0 = getattr(stationary, "draws", stationary)
        start = InitialCondition(t0, x0)
    begun = simulator.begin(*start, list(map(runs.time, runs.checked)), functionals)
    return simulator.run(begun, "functionals"), simulator
