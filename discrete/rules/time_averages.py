"""Run a rule at a constant step, and average a quantity over time once it is stationary."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discrete.rules.burn_in import burn_in_time
from discrete.rules.iterate import RuleSetup, equilibrium
from discrete.saves import Saves
from limitcore import inputs
from limitcore.averaging import WINDOW, TimeAverages
from limitcore.engine.executor import Execution
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.formulas.formula import StateFunction
from limitcore.formulas.quantities import quantity_of
from limitcore.rules.averaging import SummingRule, summing
from limitcore.rules.groups import Steps
from limitcore.rules.measuring.equilibrium import Equilibrium
from limitcore.rules.programs import Program, prepare
from limitcore.rules.rule import UpdateRule
from limitcore.rules.step_sizes import StepSizes
from limitcore.run import Run, recorded

_LONGER = 3
"""A law's burn-in leaves 3% of the start, and so of the bias. This many of them leave 0.003%."""


@dataclass(frozen=True, eq=False)
class AveragedRule:
    """It starts at a rough x*, or with a `burn_in` at the rule's x0."""

    rule: UpdateRule
    of: StateFunction | None
    burn_in: float | None

    @cached_property
    def _program(self) -> Program:
        return prepare(self.rule)

    @cached_property
    def _summing(self) -> SummingRule:
        return summing(self._program, quantity_of(self.of, len(self.rule.x0), self.rule.names))

    @cached_property
    def _equilibrium(self) -> Equilibrium:
        try:
            return equilibrium(self._program)
        except InputError as error:
            remedy = "A claim about a mean needs no such limit: give burn_in, as a time nη."
            raise type(error)(f"{error} {remedy}") from None

    def stops(self, eta: float) -> list[int]:
        """Give the steps at the start, in the middle and at the end of the window."""
        if self.burn_in:
            first = int(np.ceil(self.burn_in / eta))
            half = first * WINDOW // 2
        else:
            found = self._equilibrium
            first = int(_LONGER * burn_in_time(found, eta) / eta) + 2 * found.pinned.window + 1
            half = found.pinned.whole_periods(first * WINDOW / 2)
        return [first, first + half, first + 2 * half]

    def run(self, eta: float, replicas: int, seed: int, where: Execution) -> Run:
        """Its one save is at the end of the window."""
        dim, program = len(self.rule.x0), self._summing.program
        quantity = quantity_of(self.of, dim, self.rule.names)
        inputs.within_memory(replicas, 3, 2 * dim + 2)
        x0 = self.rule.x0 if self.burn_in else self._equilibrium.optimum
        schedule, stops = StepSizes.constant(eta, dim), self.stops(eta)

        def overflow(n: int) -> str:
            return (
                f"by step {n:,}, with η = {eta:g}. Use smaller steps, or check that the direction "
                "and the claim's quantity are defined wherever x goes."
            )

        row, columns = program.layout.row(x0), self._summing.columns
        steps = Steps(row, schedule, moving=True, observed=columns, summing=False)
        source = Source(seed, f"averaged rule {eta!r}")
        found = program.simulate(steps, stops, replicas, source, overflow, **where)
        x, sums = np.split(found, [dim], axis=2)
        setup = RuleSetup(
            program=self._program,
            schedule=schedule,
            x0=x0,
            plans=(Saves.only(stops[-1]),),
            over="step size",
            burn_in=stops[0] * eta,
        )
        return recorded(
            values=x[:, -1:].copy(),
            times=np.zeros(1),
            size=eta,
            setup=setup,
            seed=seed,
            names=self.rule.names,
            time_averages=TimeAverages.between(self.of, quantity, np.array(stops), x, sums),
        )
