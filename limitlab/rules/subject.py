"""An update rule, as `verify` takes it."""

import math
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from compare.search.experiment import FIRST_SIZES, Experiment, Order
from compare.search.landing import Clock
from discrete.rules.iterate import iterate, relaxation_time
from discrete.rules.time_averages import AveragedRule
from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
from limitcore.formulas.formula import StateFunction
from limitcore.functionals import Functionals
from limitcore.rules.rule import UpdateRule
from limitcore.rules.step_sizes import ScheduleLike, StepSizes
from limitcore.run import Run
from limitlab.subject import Subject
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.rules.derivation import rule_limit
from limits.rules.limit import RuleLimit

_SETTLING = 10
"""A stationary run takes roughly so many of the shortest relaxation times."""


@dataclass(frozen=True, eq=False)
class Iteration(Subject):
    """An update rule with its steps, for `verify`, which also takes a rule by itself.

    With a schedule the size is the step n. Without one it is a constant step size η.

    Parameters
    ----------
    rule : UpdateRule
        The algorithm and its start.
    schedule : Schedule, callable or list, optional
        Falling steps: η₀/(n + offset)^α, a function of n, or a list with one of these for each
        coordinate.
    average : bool
        Check Polyak and Ruppert's average in place of the iterate. With constant steps, that is the
        average after a burn-in, around its bias.
    burn_in : float, optional
        For constant steps: start at x0, and take this time nη to reach stationarity.
    functionals : dict, optional
        What to record of each path from x0, as for `discrete.iterate`.

    Examples
    --------
    >>> import limitlab as ll
    >>> def sgd(x, memory, eta, rng):
    ...     return 3 - x + rng.standard_normal(x.shape), {}
    >>> rule = ll.UpdateRule(sgd, x0=[0.0])
    >>> ll.verify(ll.Iteration(rule, ll.Schedule(eta0=1, alpha=0.7)), rng=0).verdict
    'agrees'
    """

    rule: UpdateRule
    schedule: ScheduleLike | None = None
    _: KW_ONLY
    average: bool = False
    burn_in: float | None = None
    functionals: Functionals | None = None

    def __post_init__(self) -> None:
        inputs.instance("rule", self.rule, UpdateRule, "an UpdateRule")
        if self.schedule is not None:
            StepSizes.of(self.schedule, len(self.rule.x0))

    def _against(self, claim: object) -> "Iteration":
        """A rule with no derived limit takes its start and its burn-in from the user's claim."""
        if self.schedule or self.burn_in or not (isinstance(claim, RuleLimit) and claim.obstacle):
            return self
        process = claim.claimed or claim.u_process
        if not isinstance(process, OrnsteinUhlenbeck):
            return self
        rates = np.linalg.eigvals(process.mean_reversion).real
        slowest = rates[rates > 1e-9 * rates.max()].min(initial=np.inf)
        rule = self.rule.starting_at(claim.optimum)
        return replace(self, rule=rule, burn_in=float(f"{_SETTLING / slowest:.2g}") or None)

    def _limit(self, times: ArrayLike | None, seed: int) -> object:
        return rule_limit(self.rule, self.schedule, stationary=times is None, rng=seed)

    def _experiment(self, times: ArrayLike | None) -> Experiment:
        if self.schedule and (times is not None or self.burn_in is not None):
            raise InputError(
                "times and burn_in are for constant steps. Drop them, or the schedule."
            )

        def run(order: Order, seed: int, where: Execution) -> list[Run]:
            found = iterate(
                self.rule,
                self.schedule,
                save_at=[order.size] if self.schedule else None,
                step_sizes=None if self.schedule else [order.size],
                times=times,
                average=self.average,
                burn_in=self.burn_in,
                functionals=self.functionals,
                replicas=order.replicas,
                rng=seed,
                **where,
            )
            return [found] if isinstance(found, Run) else found

        def work(steps: float) -> float:
            return steps * len(self.rule.x0) if steps <= inputs.MOST_STEPS else math.inf

        if self.schedule:
            return Experiment(over="steps", run=run, work=work)
        relaxation = relaxation_time(self.rule)
        saves = [relaxation] if times is None else inputs.increasing("times", times).tolist()
        duration = self.burn_in or (_SETTLING * relaxation if times is None else saves[-1])
        # The first step is about a tenth of the shortest time that matters.
        shortest = min(relaxation, inputs.positive("The first of times", saves[0]))
        first = float(f"{FIRST_SIZES['step size'] * 10.0 ** round(math.log10(shortest)):.1g}")

        def steps(eta: float) -> float:
            return duration / eta + (relaxation / eta) ** 2 * self.average

        def averaging(of: StateFunction | None) -> Experiment:
            averaged = AveragedRule(self.rule, of, self.burn_in)
            return replace(
                experiment,
                run=lambda order, seed, where: [averaged.run(*order, seed, where)],
                work=lambda eta: work(averaged.stops(eta)[-1]),
            )

        experiment = Experiment(
            over="step size",
            run=run,
            work=lambda eta: work(steps(eta)),
            first_size=first,
            symbol="η",
            clock=None if times is None else Clock(saves, step=lambda eta: eta),
            for_a_mean=averaging if times is None and not self.average else None,
        )
        return experiment
