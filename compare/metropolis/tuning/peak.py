"""Find the most efficient step, by trying grids of steps from the states of chains that have mixed.

All the steps of a grid start from the same states with the same noise, and each counts its
acceptance probability in place of a coin. Their errors are then nearly equal, and leave the peak in
place. The chains are independent, so the intervals come from the spread among them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from compare.measures import Estimate
from compare.metropolis.tuning.warm_up import WarmUp
from discrete.metropolis.densities.sweeps import Move, Sweep
from limitcore import text
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array

MOST_LEAPFROG_STEPS = 2048
_FIRST_LOOK, _SCAN, _MOST_SCAN, _MOST_PROPOSALS = 2**10, 2**13, 2**18, 2**21
"""Proposals at each step of a grid, over all the chains."""
_MOST_GRADIENTS = 2**25
"""For telling HMC's best few steps apart, over all the chains."""
_RARE = 0.02
"""A first look cannot measure the efficiency at a lower acceptance rate."""
_LEAPS_TO_SEE = 30
_MOST_CANDIDATES = 24
_WIDTHS_IN_A_JUMP = 2.2
"""In stationarity E (y − x)² is at most 4 variances. The warm-up's widths are a little short."""
_EVALUATIONS_BETWEEN_SWEEPS = 128
_RESAMPLES = 500
_SURE = 2.5
"""The standard errors by which one step must beat another."""


@dataclass(frozen=True, eq=False)
class Trial:
    """Each chain's means on a grid, as (chains, steps). The steps increase."""

    steps: Array
    acceptances: Array
    efficiencies: Array
    proposals: int
    """At each step, over all the chains."""

    def joined(self, other: "Trial") -> "Trial":
        total = self.proposals + other.proposals
        share = other.proposals / total
        acceptances = self.acceptances + share * (other.acceptances - self.acceptances)
        efficiencies = self.efficiencies + share * (other.efficiencies - self.efficiencies)
        return Trial(self.steps, acceptances, efficiencies, total)

    def only(self, kept: slice | np.ndarray) -> "Trial":
        columns = self.acceptances[:, kept], self.efficiencies[:, kept]
        return Trial(self.steps[kept], *columns, self.proposals)

    @property
    def rates(self) -> Array:
        return self.acceptances.mean(axis=0)

    @property
    def means(self) -> Array:
        return self.efficiencies.mean(axis=0)

    @property
    def best(self) -> int:
        return int(self.means.argmax())

    @property
    def may_be_best(self) -> np.ndarray:
        """Say of each step whether its shortfall from the best could be chance."""
        shortfalls = self.efficiencies[:, [self.best]] - self.efficiencies
        return shortfalls.mean(axis=0) <= _SURE * standard_error(shortfalls)

    def may_be_nearest(self, rate: float) -> np.ndarray:
        """Say of each step whether its acceptance rate could be the nearest to `rate`."""
        misses = np.abs(self.rates - rate)
        radii = _SURE * standard_error(self.acceptances)
        return misses - radii <= np.min(misses + radii)


class Peak(NamedTuple):
    step: Estimate
    acceptance: Estimate
    efficiency: Estimate
    rule_step: float
    """The step at which the acceptance rate is the rule's. For HMC it is the nearest to that."""
    rule_rate: float
    rule_miss: Estimate
    """How far that step's acceptance rate is from the rule's."""
    rule_cost: Estimate
    scan: Trial


class Prober:
    """It tries grids of steps, with proposals whose covariance has the factor `metric`."""

    def __init__(self, warm: WarmUp, metric: Array, leapfrogs: Callable[[float], int]) -> None:
        self._warm = warm
        self._metric = metric
        self._leapfrogs = leapfrogs
        self._rng = Source(warm.chains.seed, "resampling").generator()
        whitened = solve_triangular(metric, warm.factor, lower=True)
        self.widths = np.linalg.svd(whitened, compute_uv=False)
        """The target's standard deviations along its axes, in that metric, from the largest."""
        self.tried: list[tuple[float, int]] = []
        """Each step of each grid, with the number of its proposals in each chain."""

    def trial(self, steps: Array, proposals: float) -> Trial:
        """Make at least so many proposals at each step, with the warm-up's moves between them."""
        chains = self._warm.chains
        leapfrogs = [self._leapfrogs(step) for step in steps]
        costs = np.maximum(leapfrogs, 1)
        # The chain takes the middle step, which costs nothing more. So that one must come last.
        order = np.roll(np.arange(len(steps)), len(steps) // 2)
        grid = [
            Move(steps[j], leapfrogs[j], metric=1, is_fresh=j == order[0], is_taken=j == order[-1])
            for j in order
        ]
        each = int(np.ceil(proposals / len(chains.states)))
        repeats = int(np.clip(_EVALUATIONS_BETWEEN_SWEEPS // costs.sum(), 1, each))
        sweeps = -(-each // repeats)
        sweep = Sweep(grid * repeats + self._warm.moves, [self._warm.factor, self._metric])
        visit = chains.run(sweep, sweeps)
        self.tried += [(float(step), sweeps * repeats) for step in steps]

        def by_step(tallies: Array) -> Array:
            own = tallies[:, : len(grid) * repeats].reshape(len(tallies), repeats, -1)
            return own.mean(axis=1)[:, np.argsort(order)]

        total = sweeps * repeats * len(chains.states)
        return Trial(steps, by_step(visit.acceptances), by_step(visit.jumps) / costs, total)

    def resampled(self, trial: Trial) -> tuple[Array, Array]:
        """Give the rates and efficiencies in a first row, and their bootstrap in the others."""
        chains = len(trial.acceptances)
        groups = min(chains, 1024)
        picks = self._rng.integers(groups, size=(_RESAMPLES, groups))
        counts = np.array([np.ones(groups), *(np.bincount(x, minlength=groups) for x in picks)])
        members = np.arange(chains) % groups
        sizes = counts @ np.bincount(members)

        def means(values: Array) -> Array:
            sums = np.column_stack([np.bincount(members, column) for column in values.T])
            return counts @ sums / sizes[:, None]

        return means(trial.acceptances), means(trial.efficiencies)


def standard_error(values: Array) -> Array:
    """Compute the error of the mean over the chains, in a unit in which no square overflows."""
    unit = max(np.abs(values).max(), 1e-300)
    return unit * (values / unit).std(axis=0, ddof=1) / len(values) ** 0.5


def smooth_peak(prober: Prober, rule: float, ratio: float, precision: float) -> Peak:
    """Find the peak of RWM or MALA: scan steps that differ by `ratio`, then refine on five."""
    scan = _scan(prober, ratio)
    best = scan.best
    left, middle, right = np.log(scan.means[best - 1 : best + 2])
    bend = max(2 * middle - left - right, 1e-9)
    centre = scan.steps[best] * ratio ** ((right - left) / (2 * bend))
    # At the ends of the five the efficiency is about a tenth lower, where a quartic still fits.
    spacing = min(0.25 / bend**0.5, 1.0) * np.log(ratio)
    rule_step = np.exp(np.interp(-rule, -scan.rates, np.log(scan.steps)))
    for _ in range(4):
        offsets = spacing * np.arange(-2, 3)
        steps = centre * np.exp(offsets)
        if abs(np.log(rule_step / centre)) > 1.6 * spacing:
            steps = np.append(steps, rule_step * np.exp(offsets[1:4] / 2))
        trial = prober.trial(steps, 2 * _SCAN)
        while True:
            peak = _fitted_peak(prober, trial, rule, scan)
            if abs(np.log(peak.step.value / centre)) > 1.3 * spacing:
                break
            radius = np.log(peak.step.high / peak.step.low) / 2
            if radius <= precision or trial.proposals >= _MOST_PROPOSALS:
                if steps[0] * 1.001 < peak.step.low and peak.step.high < steps[4] / 1.001:
                    return peak
                break
            wanted = trial.proposals * np.clip(1.15 * (radius / precision) ** 2, 1.2, 8)
            more = min(wanted, _MOST_PROPOSALS) - trial.proposals
            trial = trial.joined(prober.trial(steps, more))
        centre = peak.step.value
    raise _no_peak(prober, scan)


def _scan(prober: Prober, ratio: float) -> Trial:
    """Try all steps from those that are nearly always accepted to those that never are."""
    dim = len(prober.widths)
    least, most = np.log2([prober.widths[-1] / (16 * dim), 64 * prober.widths[0]])
    look = prober.trial(2.0 ** np.arange(np.floor(least), most), _FIRST_LOOK)
    first = max(int(np.argmax(look.rates < 0.9)) - 1, 0)
    last = min(int(np.sum(look.rates > 1e-4)), len(look.steps) - 1)
    proposals = _SCAN
    # Jumps right across the target could beat the top, though too rare for the first look to see.
    top = max(look.means[look.rates > _RARE].max(initial=0.0), 1e-300)
    needed = min(_LEAPS_TO_SEE * (2 * prober.widths[0]) ** 2, _MOST_SCAN * top) / top
    if needed > _SCAN:
        rare = min(int(np.sum(look.rates > 0.003)), last)
        far = prober.trial(look.steps[rare:], needed)
        if (rivals := np.flatnonzero(far.means > top / 2)).size:
            last = min(max(last, rare + int(rivals[-1]) + 2), len(look.steps) - 1)
            proposals = int(needed)
    count = int(np.log(look.steps[last] / look.steps[first]) / np.log(ratio) + 1.5)
    scan = prober.trial(look.steps[first] * ratio ** np.arange(max(count, 3)), proposals)
    while not _has_one_peak(scan):
        if scan.proposals >= _MOST_SCAN:
            raise _no_peak(prober, scan)
        scan = scan.joined(prober.trial(scan.steps, 3 * scan.proposals))
    return scan


def _has_one_peak(scan: Trial) -> bool:
    """Say whether the best step beats all that are far from it, and the curve is seen to fall.

    A step whose proposals are hardly ever accepted has a mean and an error that are both too low.
    So a fall counts only at a step that is well measured.
    """
    best = scan.best
    is_measured = standard_error(scan.efficiencies) < 0.15 * scan.means
    has_fallen = is_measured & ~scan.may_be_best & (scan.means < 0.85 * scan.means[best])
    is_far = np.abs(np.arange(len(scan.steps)) - best) > 2
    has_sides = has_fallen[:best].any() and has_fallen[best:].any()
    return bool(is_measured[best] and has_sides and not (scan.may_be_best & is_far).any())


def elongation(widths: Array) -> str:
    return text.size(float(f"{widths[0] / widths[-1]:.2g}"))


def _no_peak(prober: Prober, scan: Trial) -> InputError:
    cause = (
        "Rare long jumps decide it, as in heavy tails or between modes. Transform the coordinates "
        "so that the tails are lighter, or tune each mode on its own."
    )
    if prober.widths[0] > 5 * prober.widths[-1]:
        cause = (
            f"The target is about {elongation(prober.widths)} times wider in one direction than in "
            "another, so rare long jumps decide it. Give the proposals its shape, with cov= or "
            'cov="target".'
        )
    return InputError(
        "The mean squared jump has no clear peak, so there is no best step to give. It is largest "
        f"near the step {scan.steps[scan.best]:.2g}, which accepts {scan.rates[scan.best]:.2g}. "
        f"{cause}"
    )


def _fitted_peak(prober: Prober, trial: Trial, rule: float, scan: Trial) -> Peak:
    """Read the peak off the first five steps, and the rule's step off any others."""
    rates, efficiencies = prober.resampled(trial)
    rows = np.arange(len(rates))
    steps, fitted_rates, fitted = _interpolated(trial.steps, rates, efficiencies, slice(5))
    best = fitted.argmax(axis=1)
    step = _estimate(steps[best])
    acceptance = _estimate(fitted_rates[rows, best])
    top = fitted[rows, best]
    if len(trial.steps) > 5:
        steps, fitted_rates, fitted = _interpolated(trial.steps, rates, efficiencies, slice(5, 8))
    at_rule = np.abs(fitted_rates - rule).argmin(axis=1)
    return Peak(
        step=step,
        acceptance=acceptance,
        efficiency=_estimate(top),
        rule_step=float(steps[at_rule[0]]),
        rule_rate=float(fitted_rates[0, at_rule[0]]),
        rule_miss=_estimate(np.abs(fitted_rates[rows, at_rule] - rule)),
        rule_cost=_estimate(1 - fitted[rows, at_rule] / top),
        scan=scan,
    )


def _interpolated(
    steps: Array, rates: Array, efficiencies: Array, part: slice
) -> tuple[Array, Array, Array]:
    """Pass polynomials in the log step through some columns, and evaluate them on a fine grid."""
    own = steps[part]
    nodes = np.linspace(-1, 1, len(own))
    fine = np.linspace(-1, 1, 801)
    weights = np.linalg.solve(np.vander(nodes).T, np.vander(fine, len(own)).T)
    fine_steps = np.geomspace(own[0], own[-1], len(fine))
    return fine_steps, rates[:, part] @ weights, efficiencies[:, part] @ weights


def _estimate(values: Array) -> Estimate:
    """Make an estimate from a value and its bootstrap."""
    low, high = np.quantile(values[1:], [0.025, 0.975], method="weibull")
    return Estimate(float(values[0]), float(min(low, values[0])), float(max(high, values[0])))


def hamiltonian_peak(prober: Prober, rule: float, length: float) -> Peak:
    """Find the best whole number of leapfrog steps to fill the length, by a race among them."""
    counts = _candidates(prober, length)
    scan = _scan_counts(prober, length, counts)
    longest_jump = None
    if _is_jagged(scan, counts):
        # Along an axis, a jump is bounded by the target's width, and by the length at unit speed.
        longest_jump = float(np.sum(np.minimum(_WIDTHS_IN_A_JUMP * prober.widths, length) ** 2))
        most = int(min(longest_jump / scan.means.max() + 1, MOST_LEAPFROG_STEPS))
        if most > counts[0]:
            counts = _counts_between(counts[-1], most)
            scan = _scan_counts(prober, length, counts)
    steps = scan.steps
    racing = np.arange(len(steps))
    trial = scan
    while trial.proposals < 4 * _SCAN or trial.may_be_best.sum() > 1:
        is_kept = trial.may_be_best | trial.may_be_nearest(rule)
        racing = racing[is_kept]
        trial = trial.only(is_kept)
        is_spent = 2 * trial.proposals * counts[racing].sum() > _MOST_GRADIENTS
        if is_spent or trial.proposals >= _MOST_SCAN:
            break
        trial = trial.joined(prober.trial(trial.steps, trial.proposals))

    rates, efficiencies = prober.resampled(trial)
    best = trial.best
    rivals = racing[trial.may_be_best]
    first, last = _span(rivals, counts, scan, longest_jump)
    ends = [end for column in rates.T[trial.may_be_best] for end in _estimate(column)]
    ends += [scan.rates[j] for j in range(first, last + 1) if j not in rivals]
    misses = np.abs(rates - rule)
    # Each resample has its own nearest step, so a near tie widens the interval of the cost.
    at_rule = misses.argmin(axis=1)
    followed = efficiencies[np.arange(len(rates)), at_rule]
    return Peak(
        step=Estimate(float(trial.steps[best]), float(steps[first]), float(steps[last])),
        acceptance=Estimate(float(rates[0, best]), float(min(ends)), float(max(ends))),
        efficiency=_estimate(efficiencies[:, best]),
        rule_step=float(trial.steps[at_rule[0]]),
        rule_rate=float(rates[0, at_rule[0]]),
        rule_miss=_estimate(misses.min(axis=1)),
        rule_cost=_estimate(1 - followed / efficiencies.max(axis=1)),
        scan=scan,
    )


def _scan_counts(prober: Prober, length: float, counts: np.ndarray) -> Trial:
    proposals = np.clip(_MOST_GRADIENTS / 4 / counts.sum(), _FIRST_LOOK, _SCAN)
    return prober.trial(length / counts, proposals)


def _is_jagged(scan: Trial, counts: np.ndarray) -> bool:
    """Say whether more leapfrog steps ever give a shorter jump, as when trajectories resonate."""
    jumps = scan.means * counts
    errors = standard_error(scan.efficiencies) * counts
    allowed = 0.05 * jumps.max() + _SURE * np.hypot(errors[1:], errors[:-1])
    return bool((np.diff(jumps) > allowed).any())


def _span(
    rivals: np.ndarray, counts: np.ndarray, scan: Trial, longest_jump: float | None
) -> tuple[int, int]:
    """Give the places of the ends of the best step's interval, among the numbers of steps tried.

    It spans the rivals that were not beaten, and any number beside them that was not tried. On a
    jagged curve it spans all that were not tried and would win with the longest squared jump.
    """
    skips = np.diff(counts) < -1
    if longest_jump is not None:
        could_win = (longest_jump / counts[1:] >= scan.means.max()) & (scan.rates[:-1] > _RARE)
        gaps = np.flatnonzero(skips & could_win)
        rivals = np.union1d(rivals, [*gaps, *(gaps + 1)])
    first, last = int(rivals[0]), int(rivals[-1])
    if first > 0 and skips[first - 1]:
        first -= 1
    if last < len(skips) and skips[last]:
        last += 1
    return first, last


def _candidates(prober: Prober, length: float) -> np.ndarray:
    """Give the numbers of leapfrog steps that could be the best, from the largest.

    The number doubles until it could not beat the best so far even if all were accepted.
    """
    too_long = InputError(
        f"Over length = {length:g}, HMC is not at its best within {MOST_LEAPFROG_STEPS:,} "
        f"leapfrog steps. The target's standard deviations are about {prober.widths[-1]:.2g} to "
        f'{prober.widths[0]:.2g}. Give a length of their size, or cov="target".'
    )
    if length > 4 * MOST_LEAPFROG_STEPS * prober.widths[-1]:
        raise too_long
    efficiencies = {}
    for count in 2 ** np.arange(MOST_LEAPFROG_STEPS.bit_length()):
        look = prober.trial(np.array([length / count]), _FIRST_LOOK)
        rate, efficiency = look.rates[0], look.means[0]
        if rate > _RARE:
            efficiencies[int(count)] = efficiency
            if count >= 4 and efficiency / rate < 0.8 * max(efficiencies.values()):
                break
    top = max(efficiencies.values(), default=0.0)
    if efficiencies.get(MOST_LEAPFROG_STEPS, 0.0) >= 0.6 * top:
        raise too_long
    fewest = max(min(efficiencies) // 2, 1)
    most = max(2 * count for count, value in efficiencies.items() if value >= 0.6 * top)
    return _counts_between(fewest, max(most, 4))


def _counts_between(fewest: int, most: int) -> np.ndarray:
    if most - fewest < _MOST_CANDIDATES:
        return np.arange(most, fewest - 1, -1)
    return np.unique(np.geomspace(fewest, most, _MOST_CANDIDATES).round().astype(int))[::-1]
