"""The stretches of steps that leaps cross on their way to each save, and those that they skip.

Within a stretch η and p change so little that short series give them. Each replica leaps at its own
times, and all meet at the stretch's end.

The engine counts a leapt run's progress in leaps. This maps that count to stretches of steps, so
that chunks never change the numbers.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from discrete.projected.expansion import Expansion, expand
from limitcore.inputs import Array
from limitcore.projected import Problem
from limitcore.schedule import Schedule, clock_between

_STRETCH = 32
"""A stretch after step n has at most (n + offset)/32 steps."""
_LONG, _SHORT, _SINGLE = 0.1, 0.01, 0.01
"""A long leap's kηλ is at most the first, and a short one's the second, which needs half the
normals. Above the third, ηλ is too large to leap. Each leaves a relative error below 10⁻⁵."""
_SHORT_IF_APPROXIMATE = 0.03
"""Its error, 10⁻⁴ of the variance, is far below the expansion's own."""
_FORGOTTEN = 1e-5
"""The share of the error's own scale that a late start may change."""
_PROJECTIONS = 20
"""Where so many are expected, fewer than the two that a run records come once in 20 million."""
_LEAPS_AT_ONCE = 1024
_LONGEST_UNDAMPED = 2**20


@dataclass(frozen=True, eq=False)
class Itinerary:
    problem: Problem
    schedule: Schedule
    x0: Array
    """The run's start at step 0, as one model."""
    stops: Sequence[int]
    taken: int = 0
    """The step at which the leaps begin."""

    @cached_property
    def model(self) -> Expansion:
        certain = self._chance(self.stops[-1]) == 1 and self.schedule.stays_feasible
        return expand(self.problem, always_feasible=certain or not self.problem.feasible.binds)

    @property
    def leaps(self) -> int:
        """About how many a replica takes. They are the engine's unit of progress."""
        return self.marks[-1]

    @cached_property
    def marks(self) -> list[int]:
        """The leaps up to each stop."""
        first, length = self._table[:, :2].T
        return self._totals[1 + np.searchsorted(first + length - 1, self.stops)].tolist()

    def stretches(self, start: int, stop: int) -> Array:
        """The kernel's rows for the work that ends after `start` leaps, and by `stop`."""
        before = np.append(0, np.cumsum(self._pieces))
        ends = np.array([start, stop])
        at = np.minimum(np.searchsorted(self._totals, ends, "right"), len(self._pieces)) - 1
        pieces = np.arange(*(before[at] + (ends - self._totals[at]) // self._each[at]))
        which = np.searchsorted(before, pieces, "right") - 1
        rows, count, index = self._table[which], self._pieces[which], pieces - before[which]
        size, spare = np.divmod(rows[:, 1].astype(np.int64), count)
        first, schedule = rows[:, 0] + index * size + np.minimum(index, spare), self.schedule
        eta = schedule.step_size(first)
        chance = rows[:, 4] * (1.0 if schedule.interval else schedule.gamma * eta**schedule.beta)
        parts = (size + (index < spare), rows[:, 2], eta, eta * schedule.lookahead(first), chance)
        afresh = rows[:, 5] * (index == 0)
        return np.column_stack([first, *parts, rows[:, 3], afresh, first + schedule.offset])

    @cached_property
    def _table(self) -> Array:
        """For each stretch: its first step, its length, its longest leap, whether leaps are long,
        whether coins are tossed, whether it starts afresh at x*, and its expected leaps."""
        first, length, tossed, afresh = np.array([*self._edges()], float).T
        schedule, chance = self.schedule, self._chance(first) * tossed
        gain = schedule.gain(first, self.model.steepest)
        shifted = first + schedule.offset
        longest = np.where(gain > _SINGLE, 1.0, _LONG / gain)
        if schedule.form.looks_ahead:  # Its two noises fade alike only in a shorter leap.
            longest = np.minimum(longest, shifted / _STRETCH) / 4
        share = _SHORT if self.problem.exactly_linear else _SHORT_IF_APPROXIMATE
        short = share / np.maximum(gain, 2 * schedule.alpha / shifted)
        long = (np.minimum(longest, length) >= np.maximum(short, 2)) & (short * chance < 3)
        longest = np.floor(np.maximum(np.where(long, longest, np.minimum(short, longest)), 1))
        leaps = np.ceil(length * np.minimum(chance + np.exp(-chance * longest / 2) / longest, 1))
        return np.column_stack([first, length, longest, long, tossed, afresh, leaps])

    @cached_property
    def _pieces(self) -> NDArray[np.int64]:
        """A stretch with many leaps is taken in pieces, so that a run can pause."""
        return np.ceil(self._table[:, -1] / _LEAPS_AT_ONCE).astype(np.int64)

    @cached_property
    def _each(self) -> NDArray[np.int64]:
        return np.ceil(self._table[:, -1] / self._pieces).astype(np.int64)

    @cached_property
    def _totals(self) -> NDArray[np.int64]:
        return np.append(0, np.cumsum(self._pieces * self._each))

    def _edges(self) -> Iterator[tuple[int, int, bool, bool]]:
        n = self.taken
        for stop in self.stops:
            late = self._late_start(n, stop)
            afresh, n = late > n, late
            # Where projections change nothing, only the last few are worth drawing.
            quiet = n if self.model.up.size else stop - int(_PROJECTIONS / self._chance(stop))
            while n < stop:
                length = max((n + int(self.schedule.offset)) // _STRETCH, 1)
                end = min(n + length, quiet if n < quiet else stop)
                yield n + 1, end - n, n >= quiet, afresh
                n, afresh = end, False

    def _chance(self, n: int | Array) -> Array:
        interval = self.schedule.interval
        return np.full(np.shape(n), 1 / interval) if interval else self.schedule.probability(n)

    @property
    def starts_late(self) -> bool:
        """Whether the way to the first stop begins afresh at x*."""
        return self._late_start(self.taken, self.stops[0]) > self.taken

    def _late_start(self, reached: int, stop: int) -> int:
        """The last step from which a start at x* is forgotten by `stop`, or else `reached`."""
        earliest = max(reached, self.damped, 1)
        if earliest < stop and self._forgets(earliest, stop) and self._start_is_forgotten(stop):
            later = range(earliest, stop)
            return later[bisect_left(later, True, key=lambda n: not self._forgets(n, stop)) - 1]
        return reached

    def _forgets(self, first: int, last: int) -> bool:
        """Whether the error at `first`, if it is of its usual scale, no longer counts at `last`."""
        if self.schedule.form.has_control or (last - first) * self._chance(last) < _PROJECTIONS:
            return False  # ProxSkip's h has a slow mode.
        power = (0.5 if self.model.least_noise else 1.0) * self.schedule.alpha
        offset = self.schedule.offset
        shrinkage = power * np.log((last + offset) / (first + offset))
        return self._decay(first, last) - shrinkage > -np.log(_FORGOTTEN)

    def _start_is_forgotten(self, last: int) -> bool:
        model, eta = self.model, float(self.schedule.step_size(last))
        kick = np.linalg.norm(model.gradient) + np.linalg.norm(model.roots)
        away = np.linalg.norm(self.problem.feasible.spread(self.x0) - model.optimum)
        scale = max(np.sqrt(eta * model.least_noise / model.steepest), eta * kick)
        growth = self._growth if self.problem.linear_gradient else 0.0
        left = np.exp(min(growth - self._decay(max(self.damped, 1), last), 100.0))
        return bool((away + self.schedule.step_size(1) * kick) * left < _FORGOTTEN * scale)

    def _decay(self, first: int, last: int) -> float:
        """The logarithm of the factor by which two copies come together, at least."""
        steps = np.geomspace(first, last, int(np.log2(last / first)) + 2).round()
        steps[[0, -1]] = first, last
        rates = self._chance(steps[:-1]) / self.schedule.step_size(steps[:-1])
        times = clock_between(self.schedule, steps[:-1], steps[1:])
        return float(times @ [self.model.forgetting(rate) for rate in rates])

    @cached_property
    def damped(self) -> int:
        """After this step, none overshoots."""
        steps, steepest = range(1, self.stops[-1] + 1), self.model.steepest
        return bisect_left(steps, True, key=lambda n: float(self.schedule.gain(n, steepest)) <= 1)

    @cached_property
    def earliest(self) -> int:
        """The first step from which leaps can start.

        An expansion can explode in unstable first steps, where the problem itself does not.
        """
        return self.damped if self._growth and not self.problem.exactly_linear else 0

    @cached_property
    def _growth(self) -> float:
        """The logarithm of the factor by which the unstable first steps can magnify an error."""
        n = np.arange(1, min(self.damped, _LONGEST_UNDAMPED) + 1)
        gains = self.schedule.gain(n, self.model.steepest)
        if len(n) == _LONGEST_UNDAMPED and gains[-1] > 2:
            return np.inf
        return float(np.log(gains[gains > 2] - 1).sum())
