"""A test that a sampler keeps its target.

Each statistic is replaced by its rank among separate exact draws, so heavy tails, scales and ties
do no harm. Its centre, spread and tails are tested after the first step and after the last.

- Moments pooled over the coordinates catch a small error in all of them, such as a wrong acceptance
  ratio.
- Each coordinate catches an error in one.
- The principal axes, and rank correlations of pairs and of their distances from the median, catch
  wrong dependence, within blocks of 128 coordinates.
- A user's `statistics` catch whatever is known to be fragile.

The bound of 0.1% covers all of these together. It comes from Ville's inequality for a martingale
over the replicas, so it needs neither a normal approximation nor a reversible sampler. It also
allows a second look: a suspicious change gets up to five more batches of replicas. The idea of
testing again when in doubt is from Gandy and Scott's R package mcunit.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import logsumexp

from compare.distances.shifts import ENERGY, Changes, Columns, PairChanges, Statistics
from limitcore import inputs, text
from limitcore.errors import DivergenceError, InputError, LimitWarning
from limitcore.inputs import Array, Seed

Step = Callable[[Array, np.random.Generator], ArrayLike]
Draw = Callable[[int, np.random.Generator], ArrayLike]
Statistic = Callable[[Array], ArrayLike]

FALSE_FAILURE = 0.001
_MOST_BATCHES = 6
_SUSPICIOUS_PVALUE, _SUSPICIOUS_Z = 0.05, 1.5
"""When another batch is run: by all the statistics, or by `ENERGY` alone. These set the cost and
the power, and have no bearing on false failures."""
_FEWEST_REPLICAS = 100
"""With fewer, hardly any bug could give enough evidence."""
_STILL = 0.999
"""A rank correlation with the start above which a coordinate has hardly moved."""
_RARE = 10
"""A coordinate need not move unless so many replicas start away from its median."""
_PROBES, _SHARED = 16, 10
"""Repeats of one step, and the ratio of variances that shows shared noise. It is near 1 without."""
_CONTRACT = "It gets all replicas at once, along the first axis."
_LEGEND = (
    "A rank is the share of exact draws that lie below a value, and z is its normal quantile.\n"
    f"A sampler that keeps its target fails this test with a chance of at most {FALSE_FAILURE:.1%}."
)


@dataclass(frozen=True)
class Invariance:
    """What `assert_invariant` saw of a sampler that passed.

    A sampler can keep its target and still be badly tuned. Hold `acceptance` against the rate that
    the theory predicts to catch that.

    Attributes
    ----------
    acceptance
        The share of the steps that changed the state. For a Metropolis sampler with a continuous
        proposal, that is its acceptance rate.
    correlation
        For each coordinate, the rank correlation between its start and its end. Near 1, the steps
        were too few to show much.
    replicas
        How many replicas were run in all.

    Examples
    --------
    >>> import compare
    >>> def draw(replicas, rng):
    ...     return rng.standard_normal((replicas, 1))
    >>> def step(x, rng):
    ...     return 0.8 * x + 0.6 * rng.standard_normal(x.shape)
    >>> seen = compare.assert_invariant(step, draw, steps=1)
    >>> seen.acceptance, seen.correlation.round(1)
    (1.0, array([0.8]))
    """

    acceptance: float
    correlation: Array
    replicas: int


def assert_invariant(
    step: Step,
    draw: Draw,
    *,
    steps: int = 200,
    statistics: Mapping[str, Statistic] | None = None,
    replicas: int = 4096,
    rng: Seed = 0,
) -> Invariance:
    """Fail a test unless a sampler moves, and keeps the law of its target.

    It starts from exact draws, and compares them with the states after the first step and the last.
    It looks at each coordinate, at moments pooled over the coordinates, at their dependence, and at
    your own statistics. There is no tolerance: any significant change is a failure.

    A sampler that moves and keeps its target fails with a chance of at most 0.1% in all. That bound
    holds for any target and any number of replicas, and the sampler need not be reversible.

    Parameters
    ----------
    step : callable
        ``step(x, rng)`` returns all the replicas after one step, each with its own noise from
        `rng`. It may change x in place. It is given the array that it or `draw` last returned, so
        it may keep a cache.
    draw : callable
        ``draw(replicas, rng)`` returns independent exact draws of the target, as (replicas, dim) or
        (replicas,).
    steps : int
        How many steps to take. A bug shows best once the chains have forgotten their start.
    statistics : dict, optional
        Names and functions of x, such as the log density. Each returns (replicas,) or
        (replicas, k).
    replicas : int
        How many chains are in a batch. If the evidence is suspicious but not enough, up to five
        more batches are run.
    rng : int or numpy.random.Generator
        A seed or a generator.

    Returns
    -------
    Invariance
        The acceptance rate and how far the chains moved, if the test passes.

    Raises
    ------
    AssertionError
        If the law changes, with the statistic that moved and by how much. Also if the sampler
        hardly moves, or if a coordinate never does.

    References
    ----------
    Gandy and Scott (2020), "Unit testing for MCMC and other Monte Carlo methods", arXiv:2001.06465.
    Their R package mcunit also tests from exact draws, and samples again when it is in doubt.

    Examples
    --------
    Langevin steps with no Metropolis correction make the variance 5% too large.

    >>> import compare
    >>> def draw(replicas, rng):
    ...     return rng.standard_normal((replicas, 16))
    >>> def exact(x, rng):
    ...     return 0.9 * x + 0.19**0.5 * rng.standard_normal(x.shape)
    >>> def unadjusted(x, rng):
    ...     return 0.9 * x + 0.2**0.5 * rng.standard_normal(x.shape)
    >>> compare.assert_invariant(exact, draw, steps=20).acceptance
    1.0
    >>> compare.assert_invariant(unadjusted, draw, steps=20)
    Traceback (most recent call last):
    AssertionError: The sampler does not keep its target...
    """
    __tracebackhide__ = True
    sampler = _Sampler.of(step, draw, statistics, replicas)
    steps = inputs.count("steps", steps, most=inputs.MOST_STEPS)
    seeds = np.random.SeedSequence(inputs.seed(rng)).spawn(_MOST_BATCHES + 1)
    reference = _table("draw", sampler.drawn(np.random.default_rng(seeds[0])))
    own = sampler.own(reference)
    batch = sampler.run(steps, np.random.default_rng(seeds[1]))
    _require_fresh(reference.values, batch.states[0].values)
    test = _Test(sampler, Statistics(reference.values, own, batch.precision))
    test.add(batch)
    slow = test.slow_coordinates()
    for seed in seeds[2:]:
        if test.failed or not test.suspicious:
            break
        test.add(sampler.run(steps, np.random.default_rng(seed)))
    if test.failed and sampler.shares_noise(seeds[0]):
        raise InputError(
            "step gives the replicas some of the same noise, so the change below may be chance. "
            "Draw each random number once for each replica, as rng.random(len(x)) does. If they "
            "share only a choice among valid moves, such as a coordinate or a step size, the "
            f"sampler is at fault.\n{test.changes_in_words()}"
        )
    if test.failed:
        words = test.changes_in_words()
        raise AssertionError(f"The sampler does not keep its target. {words}\n{_LEGEND}")
    _require_movement(batch, slow, steps)
    return Invariance(batch.acceptance, test.correlation(steps), test.replicas)


class _State(NamedTuple):
    given: Array
    """A copy in the user's own shape and type."""
    values: Array
    """As floats, of shape (replicas, dim)."""


class _Batch(NamedTuple):
    states: dict[int, _State]
    """By step: the start, the first step and the last. A cycle could hide in the last alone."""
    moved: NDArray[np.bool_]
    """Whether each coordinate ever changed, in any replica."""
    acceptance: float

    @property
    def precision(self) -> float:
        kinds = [state.given.dtype for state in self.states.values()]
        return max(float(np.finfo(kind if kind.kind == "f" else float).eps) for kind in kinds)

    @property
    def varies(self) -> NDArray[np.bool_]:
        start = self.states[0].values
        return (start != np.median(start, axis=0)).sum(axis=0) >= _RARE


def _table(name: str, x: Array) -> _State:
    values = inputs.array(f"What {name} returns", x)
    return _State(x.copy(), values.reshape(len(x), -1).copy())


@dataclass(frozen=True)
class _Sampler:
    """The user's functions, with checks of what they return."""

    step: Step
    draw: Draw
    statistics: Mapping[str, Statistic]
    replicas: int

    @classmethod
    def of(
        cls, step: Step, draw: Draw, statistics: Mapping[str, Statistic] | None, replicas: int
    ) -> "_Sampler":
        statistics = {} if statistics is None else statistics
        inputs.instance("statistics", statistics, Mapping, 'a dict such as {"energy": function}')
        functions: list[tuple[str, Callable[..., object], str]] = [
            ("step", step, "x, rng"),
            ("draw", draw, "replicas, rng"),
            *((f"The statistic {name!r}", each, "x") for name, each in statistics.items()),
        ]
        for name, function, arguments in functions:
            inputs.instance(name, function, Callable, f"a function of ({arguments})")
            inputs.takes(name, function, arguments)
        if (replicas := inputs.count("replicas", replicas)) < _FEWEST_REPLICAS:
            raise InputError(
                f"{replicas} replicas would let almost any bug pass. Use {_FEWEST_REPLICAS} at the "
                "very least."
            )
        return cls(step, draw, statistics, replicas)

    def _rows(self, name: str, returned: ArrayLike) -> Array:
        shape = inputs.array(f"What {name} returns", returned).shape
        if len(shape) not in (1, 2) or shape[0] != self.replicas or 0 in shape:
            raise InputError(
                f"{name} returned shape {shape} for {self.replicas} replicas. It must return one "
                f"number or one row for each, as ({self.replicas},) or ({self.replicas}, k)."
            )
        return np.asarray(returned)

    def drawn(self, rng: np.random.Generator) -> Array:
        try:
            return self._rows("draw", self.draw(self.replicas, rng))
        except (TypeError, AttributeError) as error:
            raise InputError(
                f"draw({self.replicas}, rng) failed: {error}. Give step first, and then draw."
            ) from error

    def stepped(self, x: Array, n: int, rng: np.random.Generator) -> Array:
        with inputs.users_code("step", x, _CONTRACT):
            returned = self.step(x, rng)
        if not isinstance(returned, np.ndarray) or returned.dtype.kind not in "biuf":
            inputs.array("What step returns", returned)
        if (y := np.asarray(returned)).shape != x.shape:
            raise InputError(
                f"step returned shape {y.shape} for x of shape {x.shape}. Return the new x alone."
            )
        if not (finite := np.isfinite(y)).all():
            raise DivergenceError(
                f"step made replica {np.argwhere(~finite)[0, 0]} NaN or infinite at step {n:,}. "
                "Look for an overflow, or for a density that is taken outside its support."
            )
        return y

    def own(self, state: _State) -> dict[str, Array]:
        columns = {}
        for name, function in self.statistics.items():
            with inputs.users_code(label := f"the statistic {name!r}", state.given, _CONTRACT):
                returned = function(state.given.copy())
            values = _table(label, self._rows(label, returned)).values
            for k, column in enumerate(values.T):
                columns[f"{name}[{k}]" if values.shape[1] > 1 else str(name)] = column
        return columns

    def run(self, steps: int, rng: np.random.Generator) -> _Batch:
        x = self.drawn(rng)
        states = {0: _table("draw", x)}
        moved, accepted = np.zeros(x[0].size, bool), 0
        for n in range(1, steps + 1):
            before = x.copy()
            x = self.stepped(x, n, rng)
            changed = (x != before).reshape(self.replicas, -1)
            moved |= changed.any(axis=0)
            accepted += int(changed.any(axis=1).sum())
            if n in (1, steps):
                states[n] = _table("step", x)
        return _Batch(states, moved, accepted / (steps * self.replicas))

    def shares_noise(self, seed: np.random.SeedSequence) -> bool:
        """Repeat one step from one start. For independent replicas, the variance of a sum over
        them is the sum of their variances."""
        signs = []
        for probe in seed.spawn(_PROBES):
            start = _table("draw", x := self.drawn(np.random.default_rng(seed))).values
            end = _table("step", self.stepped(x, 1, np.random.default_rng(probe))).values
            moves = np.sign(end - start).astype(np.int8)
            signs.append(np.column_stack([moves, moves.any(axis=1)]))
        stack = np.array(signs)
        together, apart = stack.sum(axis=1).var(axis=0), stack.var(axis=0, dtype="f4").sum(axis=0)
        return bool((together > _SHARED * apart).any())


class _Test:
    """The evidence so far. Each group of statistics, at each tested step, has an equal share."""

    def __init__(self, sampler: _Sampler, statistics: Statistics) -> None:
        self.sampler, self.statistics, self.replicas = sampler, statistics, 0
        self.changes: dict[tuple[int, str], Changes] = {}
        self.latest: dict[int, dict[str, Columns]] = {}

    def add(self, batch: _Batch) -> None:
        self.replicas += self.sampler.replicas
        self.latest = {
            n: self.statistics(state.values, self.sampler.own(state))
            for n, state in batch.states.items()
        }
        start, blocks = self.latest[0], self.statistics.blocks
        for n, later in list(self.latest.items())[1:]:
            for group, columns in start.items():
                changes = self.changes.setdefault((n, group), Changes(columns.names))
                changes.add(columns, later[group])
            if blocks:
                pairs = PairChanges(start["coordinates"].names, blocks)
                changes = self.changes.setdefault((n, "pairs"), pairs)
                changes.add(start["coordinates"], later["coordinates"])

    @property
    def failed(self) -> bool:
        evidence = [each.log_evidence for each in self.changes.values()]
        return bool(logsumexp(evidence) - np.log(len(evidence)) >= -np.log(FALSE_FAILURE))

    @property
    def suspicious(self) -> bool:
        least = min(each.rough_pvalue for each in self.changes.values())
        pooled = self.changes.get((max(self.latest), "pooled"))
        return least * len(self.changes) < _SUSPICIOUS_PVALUE or (
            pooled is not None and abs(pooled.z_of(ENERGY)) > _SUSPICIOUS_Z
        )

    def correlation(self, n: int) -> Array:
        """Of each coordinate's rank after n steps with its first. It is 1 for a constant."""
        a, b = (self.latest[k]["coordinates"].ranks for k in (0, n))
        return 1 - ((b - a) ** 2).mean(axis=0) / np.maximum(a.var(axis=0) + b.var(axis=0), 1e-12)

    def slow_coordinates(self) -> NDArray[np.bool_]:
        return np.min([self.correlation(n) for n in self.latest if n], axis=0) > _STILL

    def changes_in_words(self) -> str:
        found = [(changes.largest(), *key) for key, changes in self.changes.items()]
        found.sort(key=lambda each: -each[0].log_evidence)
        worst, n, group = found[0]
        lines = [
            f"What changed most is {worst.statistic}: by step {n:,}, its {worst.measure} went from "
            f"{worst.before:.3f} to {worst.after:.3f}. That is {abs(worst.z):.1f} standard errors, "
            f"with {self.replicas:,} replicas."
        ]
        if group in self.latest[0]:
            k = self.latest[0][group].names.index(worst.statistic)
            rows = [[worst.statistic, "mean", "10%", "median", "90%"]]
            for label, at in (("exact draws", 0), (f"after step {n:,}", n)):
                x = self.latest[at][group].values[:, k]
                summary = [x.mean(), *np.quantile(x, [0.1, 0.5, 0.9])]
                rows.append([label, *(f"{value:.4g}" for value in summary)])
            lines.append(text.table(rows))
        lines += [
            f"Also {shift.statistic}, by step {at:,}: its {shift.measure} went from "
            f"{shift.before:.3f} to {shift.after:.3f}."
            for shift, at, _ in found[1:5]
            if shift.log_evidence >= np.log(len(found) / FALSE_FAILURE)
        ]
        return "\n".join(lines)


def _require_fresh(reference: Array, start: Array) -> None:
    if start.shape != reference.shape:
        raise InputError("draw returned two shapes in two calls. Keep the dimension fixed.")
    if (start == start[0]).all():
        raise InputError(
            "draw gave every replica the same point. It must return independent draws of the "
            "target, one in each row."
        )
    if (start == reference).all():
        raise InputError("draw returned the same draws twice. Take new ones from its rng.")


def _require_movement(batch: _Batch, slow: NDArray[np.bool_], steps: int) -> None:
    __tracebackhide__ = True

    def listed(which: NDArray[np.bool_]) -> str:
        names = [f"x[{i}]" for i in np.flatnonzero(which)]
        return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")

    span = f"by step {steps:,}"
    if not batch.moved.any():
        raise AssertionError(
            f"The sampler does not move: no replica changed {span}. Check that step returns the "
            "new state, and that it can accept a proposal."
        )
    if (stuck := batch.varies & ~batch.moved).any():
        raise AssertionError(
            f"The sampler does not move {listed(stuck)}: no replica changed there {span}. Check "
            "that step updates every coordinate."
        )
    if not (slow := slow & batch.varies).any():
        return
    kept = f"a rank correlation of over {_STILL} with its start {span}"
    if (slow == batch.varies).all():
        raise AssertionError(
            f"The sampler hardly moves, so a bug could not show: each coordinate keeps {kept}. A "
            f"share of {batch.acceptance:.2g} of the steps changed the state. Check the size of "
            "the proposals, or raise steps."
        )
    warnings.warn(
        f"The test passed, but says little about {listed(slow)}. Each keeps {kept}. Raise steps.",
        LimitWarning,
        stacklevel=3,
    )
