"""The loop of a search: simulate, look, and choose the next move."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from compare.inquiry import Inquiry
from compare.measures import Tolerance, Verdict
from compare.results import Result
from compare.search import crossing
from compare.search.budget import Budget, OverBudgetError
from compare.search.experiment import Experiment, Order
from compare.search.means import FULL_REPLICAS, MeanPlanner
from compare.search.moves import Move, Planner, has_turned, may_be_at_a_top
from compare.summaries import SearchSummary
from compare.verdicts import rule, thresholds
from compare.verdicts.evidence import in_one_study
from compare.verdicts.ladder import MOST_RUNGS
from limitcore import inputs, text
from limitcore.engine.executor import Execution, stages
from limitcore.errors import DivergenceError, InputError
from limitcore.run import SIZE_SYMBOLS, Run
from limits.expectation import Expectation

_SCOUTS_SHARE = 0.1
"""Of the error rate. The looks at full rungs share the rest."""
_FALSE_STARTS = 5
"""So many first sizes may fail, each a stride nearer the limit than the one before."""
_FAR_FROM_THE_LIMIT = (ValueError, ArithmeticError)
"""What an algorithm raises at a size that it is not meant for. A `DivergenceError` is one."""
_ROUGHNESS = 2.0
"""Beside scouts and probes, a simulated limit may have this many times its usual errors."""
_PROBES = 3
_NARROW = 1.8
"""The crossing is known well enough once its interval lies within this factor on each side."""


def usual_replicas(tolerance: Tolerance, claim: object = None) -> int:
    """Scale the default number with the tolerance, as the intervals do, to a power of two.

    The noise of a mean is not known beforehand, so its search begins with few.
    """
    if isinstance(claim, Expectation):
        return FULL_REPLICAS
    default = Tolerance()
    finer = max(default.ks / tolerance.ks, default.w1 / tolerance.w1)
    return max(2 ** math.ceil(math.log2(inputs.DEFAULT_REPLICAS * finer**2) - 0.1), 1024)


def error_share(number: int, *, is_scout: bool) -> float:
    """Give a look's share of the error rate, by its number among its kind. They add up to 1."""
    return (_SCOUTS_SHARE if is_scout else 1 - _SCOUTS_SHARE) / (number * (number + 1))


class _StopError(Exception):
    """The search ends short of a firm verdict. The arguments are the cause and what to say."""


@dataclass(eq=False)
class Search:
    """Each look may refute the claim, so the looks share the error rate of a single check."""

    experiment: Experiment
    inquiry: Inquiry
    replicas: int
    budget: Budget
    seed: int
    where: Execution
    """The threads and the client."""
    show: Callable[[str], None] = lambda stage: None
    _rungs: dict[float, int] = field(default_factory=dict)
    _simulations: int = 0
    _looks: list[bool] = field(default_factory=list)
    """For each, whether the last rung was a scout."""
    _latest: Result | None = None
    _unmeasured: int = 0
    _seconds_a_replica: float = 0.0
    """The least that measuring has taken in a look at a full rung."""

    @property
    def _planner(self) -> Planner:
        kind = MeanPlanner if isinstance(self.inquiry.claim, Expectation) else Planner
        return kind(self.experiment, self.replicas)

    @property
    def _last_size(self) -> float:
        return max(self._rungs, key=self.experiment.reach)

    def result(self, sizes: Sequence[float] = ()) -> Result:
        """Climb from these sizes, or from the usual ones. Ctrl-C is left to the caller."""
        try:
            cause = self._climb(sizes)
        except _StopError as stop:
            self._fill_the_last_rung()
            return self._ended(*stop.args)
        return self._ended(cause)

    def interrupted(self) -> Result | None:
        """Give what is known after Ctrl-C, if anything is."""
        if self._latest is None:
            return None
        return self._ended("interrupt", "The search was interrupted.", probes=0)

    def _climb(self, sizes: Sequence[float]) -> str:
        """Give the cause, if the search ends with nothing left to try."""
        planner = self._planner
        self._begin(sizes, planner.scouts)
        closing = invalid = 0
        has_passed_a_top = False
        while True:
            before, result = self._latest, self._look()
            if not has_passed_a_top and may_be_at_a_top(result):
                has_passed_a_top = True
                self._latest = before or result  # This is what stands, if the budget ends here.
                self._make(planner.past_the_top(result))
                further = self._look()
                self._latest = result = further if has_turned(further) else result
            if any(flaw.is_final for seen in result._evidence for flaw in seen.flaws):
                return "flaw"
            is_full = not self._looks[-1]
            if result.verdict == Verdict.DISAGREES and (is_full or not result._wrong_rates):
                return "verdict"
            # A gap that has closed over two strides in a row is that of a slow approach.
            closing = closing + 1 if result.verdict == Verdict.AGREES else 0
            if closing and (closing > 2 or not planner.has_doubts(result)):
                return "verdict"
            invalid = invalid + 1 if is_full and planner.is_flawed(result) else 0
            if invalid > 1:
                raise _StopError("flaw", "A larger size did not mend that.")
            if result.sizes[-1] != self._last_size:
                raise _StopError("reach", "")  # The result says why its last rung does not count.
            self._make(planner.after(result))

    def _fill_the_last_rung(self) -> None:
        """A scout may say no more than that its replicas are too few."""
        assert self._latest is not None
        is_unclear = self._looks[-1] and self._latest.verdict == Verdict.INCONCLUSIVE
        if is_unclear and self.budget.spent < self.budget.seconds:
            with suppress(OverBudgetError):
                self._extend([Order(self._latest.sizes[-1], self.replicas)])
                self._look()

    def _begin(self, sizes: Sequence[float], scouts: int) -> None:
        """A first size at which the algorithm fails is passed over, unless the user chose it.

        Far from its limit an algorithm may be unstable, or have a probability above 1. Over steps
        that is no remedy, since a longer run begins with the shorter one.
        """
        experiment = self.experiment
        ladder = self._first_rungs(sizes or [experiment.first])
        failures: list[Exception] = []
        for _ in range(1 if sizes or experiment.over == "steps" else _FALSE_STARTS):
            try:
                return self._extend([Order(size, scouts) for size in ladder])
            except _FAR_FROM_THE_LIMIT as error:
                if type(error) is InputError:
                    raise
                failures.append(error)
                ladder = self._first_rungs(ladder[1:2])
            except OverBudgetError as error:
                raise InputError(
                    f"The first rungs alone, of the sizes {inputs.shown(ladder)}, would take "
                    f"{text.duration(error.seconds)}. Give a larger budget, a wider tolerance, "
                    "or sizes that are further from the limit."
                ) from None
        raise failures[0]

    def _first_rungs(self, sizes: Sequence[float]) -> list[float]:
        """Add a second rung to a single one, and a third if that is cheap."""
        if len(sizes) > 1:
            return list(sizes)
        experiment = self.experiment
        second = experiment.further(sizes[0], experiment.stride)
        third = experiment.further(second, experiment.stride)
        return [sizes[0], second, third] if experiment.is_cheap(third) else [sizes[0], second]

    def _make(self, move: Move) -> None:
        if not move.orders:
            raise _StopError("flaw", move.why_none)
        goal = move.goal or move.orders[-1]
        lead = "By its forecast, to agree would take" if move.goal else "The search would next try"
        if not all(math.isfinite(self._work(order)) for order in (*move.orders, goal)):
            raise _StopError("reach", "To settle it would take a size beyond any that can be run.")
        if len(self._rungs) >= MOST_RUNGS - _PROBES:
            raise _StopError("reach", "The ladder has as many rungs as it may.")
        wanted = f"{lead} {self._label(goal.size)}, with {goal.replicas:,} replicas"
        spent = f"The budget of {self.budget.seconds:g} s"
        try:
            if self.budget.spent > self.budget.seconds:
                raise _StopError("budget", f"{spent} is spent. {wanted}.")
            new = sum(count - self._rungs.get(size, 0) for size, count in move.orders)
            self.budget.require(new * self._seconds_a_replica)
            self._extend(move.orders, self._work(goal) if move.goal else 0.0)
        except OverBudgetError as error:
            cost = f"That needs {text.duration(error.seconds)} more, on this machine."
            raise _StopError("budget", f"{spent} is too small. {wanted}. {cost}") from None
        except DivergenceError:
            raise
        except InputError as error:
            raise _StopError("reach", f"{wanted}, which cannot be run: {error}") from None

    def _work(self, order: Order) -> float:
        return order.replicas * self.experiment.work(order.size)

    def _label(self, size: float) -> str:
        return f"{self.experiment.symbol or SIZE_SYMBOLS[self.experiment.over]} = {text.size(size)}"

    def _extend(self, orders: Sequence[Order], work_after: float = 0.0) -> None:
        """A full rung gains replicas. A scout's chose what came next, and so are not used again."""
        more, replaced = [], []
        for size, replicas in orders:
            if (present := self._rungs.get(size, 0)) < self._planner.fewest_to_decide:
                replaced.append(size)
                present = 0
            more.append(Order(size, replicas - present))
        runs = self._simulated(more, work_after)
        self.inquiry.drop(replaced)
        self.inquiry.add(runs)
        self._rungs.update(orders)
        self._unmeasured = sum(order.replicas for order in more)

    def _simulated(self, orders: Sequence[Order], work_after: float = 0.0) -> list[Run]:
        """Each order has a seed of its own, which follows from the search's."""
        works = list(map(self._work, orders))
        stage = f"{self._label(orders[-1].size)}, {orders[-1].replicas:,} replicas"
        watch = self.budget.watching(
            lambda share: self.show(f"Simulating {stage}: {share:.0%}"),
            1 + work_after / sum(works),
            is_first=self._latest is None,
        )
        self.show(f"Simulating {stage}")
        runs: list[Run] = []
        for order, progress in zip(orders, stages(watch, works), strict=True):
            self._simulations += 1
            words = np.random.SeedSequence([self.seed, self._simulations]).generate_state(1, "u8")
            where = self.where | Execution(progress=progress)
            runs += self.experiment.run(order, int(words[0]) // 2, where)
        self.show(f"Measuring {stage}")
        return runs

    def _look(self) -> Result:
        """A claim agrees as it would in one check, but is refuted only at this look's share."""
        is_scout = self._rungs[self._last_size] < self._planner.fewest_to_decide
        share = error_share(self._looks.count(is_scout) + 1, is_scout=is_scout)
        roughness = _ROUGHNESS if is_scout else 1.0
        began = self.budget.spent
        result = self.inquiry.result(roughness=roughness)
        if not is_scout:
            pace = (self.budget.spent - began) / self._unmeasured
            self._seconds_a_replica = min(pace, self._seconds_a_replica or pace)
        if result.deciding.verdict == Verdict.DISAGREES:
            stricter = in_one_study(result._evidence, share * thresholds.ERROR_RATE)
            pairs = zip(result.checks, map(rule.decide, stricter), strict=True)
            if not any(check.verdict == row.verdict == Verdict.DISAGREES for check, row in pairs):
                result = self.inquiry.result(share * thresholds.ERROR_RATE, roughness)
        self._looks.append(is_scout)
        self._latest = result
        return result

    def _ended(self, cause: str, advice: str = "", probes: int = _PROBES) -> Result:
        result = self._latest
        assert result is not None
        if result.verdict == Verdict.DISAGREES:
            cause, advice = "verdict", ""
        elif result.verdict == Verdict.AGREES and cause != "verdict":
            advice = "The search stopped while it was still looking into a small gap."
        summary = SearchSummary(stopped_by=cause, looks=len(self._looks), advice=advice)
        if result.verdict == Verdict.AGREES:
            self._latest = result = replace(result, search=summary)
            summary = self._with_crossing(summary, probes if cause == "verdict" else 0)
        return replace(result, search=summary, _seed=self.seed)

    def _with_crossing(self, summary: SearchSummary, probes: int) -> SearchSummary:
        """Measure at the estimated crossing. These rungs take no part in the verdict."""
        assert self._latest is not None
        experiment = self.experiment
        seen = crossing.points(self._latest._evidence)
        found = crossing.estimate(seen)
        probed: list[float] = []
        # A size that is too far from the limit may well be unstable, or refused.
        with suppress(OverBudgetError, *_FAR_FROM_THE_LIMIT):
            while len(probed) < probes and self.budget.spent < self.budget.seconds:
                if (size := self._probe(found, seen)) is None:
                    break
                runs = self._simulated([Order(size, self._planner.probe_replicas(self._latest))])
                probe = self.inquiry.of_other_runs(runs)
                measured = crossing.points(probe.result(roughness=_ROUGHNESS)._evidence)
                reach = experiment.reach(size)
                own = [each for each in measured if math.isclose(each.reach, reach)]
                seen = sorted([*own, *(e for e in seen if not math.isclose(e.reach, reach))])
                self._rungs[size] = self._planner.fewest_to_decide
                found = crossing.estimate(seen)
                probed.append(size)
        ends = [
            experiment.rounded_size(reach) if reach else None for reach in (found.low, found.high)
        ]
        low, high = reversed(ends) if experiment.over == "step size" else ends
        size = experiment.rounded_size(found.reach)
        return replace(summary, agrees_from=size, interval=(low, high), probes=tuple(probed))

    def _probe(self, found: crossing.Crossing, seen: Sequence[crossing.Point]) -> float | None:
        """Choose where to measure next, or None if that would tell little."""
        experiment = self.experiment
        reach = found.reach
        if found.low == 0:  # Go down the ladder, and then below it.
            nearer = [each.reach for each in seen if each.reach < reach]
            reach = nearer[-1] if nearer else reach / experiment.stride
        elif found.high <= _NARROW * reach <= _NARROW**2 * found.low:
            return None
        size = experiment.size_at(max(reach, experiment.least_reach))
        full = (
            each for each, count in self._rungs.items() if count >= self._planner.fewest_to_decide
        )
        is_known = any(math.isclose(size, each, rel_tol=0.15) for each in full)
        is_beyond = experiment.reach(size) >= seen[-1].reach or not math.isfinite(
            experiment.work(size)
        )
        return None if is_known or is_beyond else size
