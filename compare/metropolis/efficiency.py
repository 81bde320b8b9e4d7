"""A sampler's efficiency curve, its best step and how that step scales, measured from its runs.

The mean squared jump is the acceptance rate times the mean square of an accepted jump. Writing the
rate as 2Φ(−s/2), a polynomial in log h is fitted to log s, and another to the logarithm of that
mean square. Both are nearly straight lines. The intervals come from redrawing all the measurements
within their errors, which are correlated within a run and among runs that share a seed. They
also take in the polynomials' own error, which fits of other degrees show.

The exponent r is the slope of log h against log N at one acceptance rate, between the last two
dimensions. Its interval is widened by the change from the slope before.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.special import ndtr, ndtri

from compare.markup import html_table
from compare.measures import Estimate
from compare.metropolis.jumps import Jumps
from compare.metropolis.metric import comparable_jumps
from discrete.metropolis.hastings import HastingsSetup
from discrete.metropolis.setup import MetropolisSetup
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import root
from limitcore.run import Run

_USABLE = 0.01, 0.99
"""Acceptance rates outside these say little of the peak."""
_REDRAWS, _GRID = 1000, 1000
_FEWEST_STEPS = 3
_NEXT_TERM = 0.25
"""Where the steps allow no further term, it is taken to be about this share of the last one."""


@dataclass(frozen=True, eq=False, repr=False)
class EfficiencyCurve:
    """A sampler's measured efficiency in one dimension, as `efficiency` finds it.

    Attributes
    ----------
    dim
        The dimension N.
    rows
        For each run: its step size, its acceptance rate, that rate's standard error, and its
        efficiency as a share of the best.
    step
        The step size with the greatest efficiency, with a 95% interval. None if the peak does not
        lie among the steps that were tried.
    acceptance
        The acceptance rate at that step, likewise.
    errors
        For each run: the standard error of its efficiency, as a share of the best.

    Examples
    --------
    >>> import compare, discrete
    >>> from limitcore import ProductTarget
    >>> options = {"dim": 64, "x0": "stationary", "save_at": [1], "replicas": 8192, "rng": 0}
    >>> runs = [discrete.rwm(ProductTarget("x**2/2"), ell=ell, **options) for ell in (1, 1.5, 2.5)]
    >>> (curve,) = compare.efficiency(runs).curves
    >>> print(f"{curve.step.value:.1f}")
    0.3
    """

    dim: int
    rows: Array
    step: Estimate | None
    acceptance: Estimate | None
    fitted: Array
    """Rows of acceptance and efficiency, for a picture."""
    errors: Array | None = None

    def __repr__(self) -> str:
        return f"N = {self.dim:,}: best step {self.step}, acceptance {self.acceptance}"


@dataclass(frozen=True, eq=False, repr=False)
class Efficiency:
    """What `efficiency` measured of a sampler.

    Attributes
    ----------
    curves
        An `EfficiencyCurve` for each dimension, from the smallest.
    exponent
        r, where the step that holds the acceptance rate steady shrinks like N^(−r). It is the slope
        between the last two dimensions, and its 95% interval is widened by as much as the last two
        slopes differ. None unless two dimensions share an acceptance rate.
    summary
        The findings in words, and what to run where one is missing.

    Examples
    --------
    >>> import compare, discrete
    >>> from limitcore import ProductTarget
    >>> target, options = ProductTarget("x**2/2"), {"x0": "stationary", "save_at": [0.1], "rng": 0}
    >>> grid = [(n, ell) for n in (20, 200) for ell in (1, 1.5, 2.5)]
    >>> runs = [discrete.rwm(target, dim=n, ell=ell, **options) for n, ell in grid]
    >>> print(f"{compare.efficiency(runs).exponent.value:.1f}")
    0.5
    """

    curves: tuple[EfficiencyCurve, ...]
    exponent: Estimate | None
    summary: str

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            ("N", "best step [95%]", "its acceptance [95%]"),
            *(
                (text.size(c.dim), _shown(c.step) if c.step else "–", str(c.acceptance or "–"))
                for c in self.curves
            ),
        ]

    def __repr__(self) -> str:
        return f"{self.summary}\n{text.table(self._rows())}"

    def _repr_html_(self) -> str:
        return html_table(self._rows(), self.summary)


def _shown(step: Estimate) -> str:
    return "{:.3g} [{:.3g}, {:.3g}]".format(*step)


def efficiency(runs: Sequence[Run], *, power: float | None = None) -> Efficiency:
    """Measure a sampler's best step size, and the power of the dimension at which it shrinks.

    The efficiency of a step size h is the mean squared jump E ‖xₖ₊₁ − xₖ‖² of one step in
    stationarity, in the metric of the proposals' covariance. For HMC at a given length of
    trajectory it is taken for each gradient, and so is multiplied by h. It is not h² times the
    acceptance rate, because long proposals are rejected more often.

    No limit is assumed, so any sampler on any target will do. In each dimension a smooth curve is
    fitted to the measurements, and its peak is read off. Unless a run is known to start in
    stationarity, only its later half counts, and it is refused if it still changes there.

    Parameters
    ----------
    runs
        Runs of a built-in sampler, of `discrete.metropolis_hastings`, of `discrete.simulate` with a
        `step_size`, or your own `Run` with `size`, `step_size`, `log_ratio` and `squared_jump`.
        That last may be left out if the saves hold all the coordinates at consecutive steps. A
        dimension needs three step sizes or more, on both sides of the best. The exponent needs two
        dimensions, and three show whether it has settled. In one dimension, the proposals of
        `metropolis_hastings` must have covariances that are multiples of one another.
    power
        How a step's cost depends on h: the efficiency is h^(2 − power) times the mean squared jump.
        By default it is 2, where all steps cost the same, or 1 for runs of `discrete.hmc`. Give 1
        for your own HMC, whose transition costs 1/h gradients.

    Returns
    -------
    Efficiency
        The curves, their peaks and the exponent. `figures.efficiency` draws it.

    Examples
    --------
    >>> import compare, discrete
    >>> from limitcore import ProductTarget
    >>> options = {"dim": 64, "x0": "stationary", "save_at": [1], "rng": 0}
    >>> runs = [discrete.rwm(ProductTarget("x**2/2"), ell=ell, **options) for ell in (1, 1.5, 2.5)]
    >>> print(f"{compare.efficiency(runs).curves[0].acceptance.value:.1f}")
    0.2
    """
    listed = list(runs) if isinstance(runs, Sequence) else []
    if not listed or not all(isinstance(run, Run) for run in listed):
        raise InputError(f"runs must be a list of Runs, but is {inputs.shown(runs)}.")
    usual = _usual_power(listed)
    gain = 2 - (usual if power is None else inputs.positive("power", power))
    rng = np.random.default_rng(0)
    measured = comparable_jumps(listed, is_step_a_spread=gain == 0)
    measured.sort(key=lambda each: (each.dim, each.step_size))
    fits = [_Fit.of(list(alike), rng) for _, alike in groupby(measured, lambda each: each.dim)]
    setups = [run.setup for run in listed if isinstance(run.setup, HastingsSetup)]
    step_error = max((setup.step_error for setup in setups), default=0.0)
    curves = tuple(fit.curve(gain, step_error, rng) for fit in fits)
    exponent, scaling = _exponent(fits, curves[-1])
    summary = f"{_peak_in_words(curves[-1])} {scaling}"
    if step_error:
        summary += " A step is the proposals' standard deviation, as measured at x0."
    return Efficiency(curves, exponent, summary)


def _usual_power(runs: Sequence[Run]) -> int:
    """Give 1 for our HMC, whose runs can be compared only at one length of trajectory."""
    proposals = [run.setup.proposal for run in runs if isinstance(run.setup, MetropolisSetup)]
    if all(proposal.diffuses for proposal in proposals):
        return 2
    if any(proposal != proposals[0] for proposal in proposals):
        raise InputError(
            "HMC's efficiency is for one length of trajectory, but these runs differ in their "
            "length or their sampler. Measure each apart."
        )
    return 1


def _log_spread(acceptance: Array) -> Array:
    """log s, where the acceptance is 2Φ(−s/2). It is nearly linear in the log of the step."""
    return np.log(-2 * ndtri(acceptance / 2))


def _standard_error(terms: Array) -> float:
    return float(terms.std()) / len(terms) ** 0.5


@dataclass(frozen=True, eq=False)
class _Fit:
    """Curves along a grid of steps, as (1 + redraws, steps): the fitted one, then redrawn ones."""

    runs: Sequence[Jumps]
    steps: Array
    acceptances: Array
    squared_jumps: Array

    @property
    def dim(self) -> int:
        return self.runs[0].dim

    @classmethod
    def of(cls, runs: Sequence[Jumps], rng: np.random.Generator) -> "_Fit":
        usable = _usable(runs)
        log_steps = np.log([each.step_size for each in usable])
        values, cov = _logarithms(usable)
        errors = np.sqrt(np.diag(cov)).reshape(2, -1)
        factor = root(cov)
        noise = (factor @ rng.standard_normal((factor.shape[1], _REDRAWS))).reshape(2, -1, _REDRAWS)
        grid = np.linspace(log_steps.min(), log_steps.max(), _GRID)
        spreads, lengths = (
            np.exp(_smoothed(log_steps, values[k], errors[k], noise[k], grid, rng))
            for k in range(2)
        )
        acceptances = 2 * ndtr(-spreads / 2)
        return cls(runs, np.exp(grid), acceptances, acceptances * lengths)

    def curve(self, gain: float, step_error: float, rng: np.random.Generator) -> EfficiencyCurve:
        """The efficiency is h^gain times the mean squared jump. All steps share `step_error`."""
        speeds = self.steps**gain * self.squared_jumps
        peaks, top = speeds.argmax(axis=1), speeds[0].max()
        shares = [each.step_size**gain * each.squared / top for each in self.runs]
        rows = np.array(
            [
                (each.step_size, each.accepted.mean(), _standard_error(each.accepted), own.mean())
                for each, own in zip(self.runs, shares, strict=True)
            ]
        )
        errors = np.array(list(map(_standard_error, shares)))
        fitted = np.column_stack([self.acceptances[0], speeds[0] / top])
        if peaks[0] in (0, _GRID - 1):
            return EfficiencyCurve(self.dim, rows, None, None, fitted, errors)
        rates = np.take_along_axis(self.acceptances, peaks[:, None], axis=1)[:, 0]
        steps = self.steps[peaks]
        steps[1:] *= 1 + step_error * rng.standard_normal(_REDRAWS)
        return EfficiencyCurve(self.dim, rows, _estimate(steps), _estimate(rates), fitted, errors)

    def log_steps_at(self, acceptance: float) -> Array:
        logs = np.log(self.steps)
        return np.array([np.interp(-acceptance, -rates, logs) for rates in self.acceptances])


def _usable(runs: Sequence[Jumps]) -> list[Jumps]:
    """Keep the runs of one dimension that say something of the peak. They must be stationary."""
    rates = np.array([each.accepted.mean() for each in runs])
    usable = [each for each in runs if _USABLE[0] < each.accepted.mean() < _USABLE[1]]
    for each in usable:
        where = f"At N = {each.dim:,} and the step {each.step_size:.3g}"
        if each.changing:
            raise InputError(
                f"{where}, the chain is not stationary: its {each.changing} still changes in the "
                "later half of the run. Run it for longer, or start it from draws of the target."
            )
        if not each.squared.any():
            raise InputError(
                f"{where}, proposals are accepted but every jump is 0. Check how they are recorded."
            )
    if len({each.step_size for each in usable}) < _FEWEST_STEPS:
        steps = np.array([each.step_size for each in runs])
        raise InputError(
            f"At N = {runs[0].dim:,} the acceptance rates are {text.numbers(rates.round(3))}, at "
            f"the steps {text.numbers(steps)}. A curve needs {_FEWEST_STEPS} different "
            "steps whose rates lie between 0.01 and 0.99. Add more."
        )
    return usable


def _logarithms(runs: Sequence[Jumps]) -> tuple[Array, Array]:
    """Give log s and the log mean square of an accepted jump, as (2, runs), and their covariance.

    By the delta method, the error of each is a sum of one term for each replica. Replicas with the
    same number are paired across the runs, since they share their noise if the runs share a seed.
    """
    values = np.zeros((2, len(runs)))
    terms = np.zeros((2, len(runs), max(len(each.accepted) for each in runs)))
    for k, each in enumerate(runs):
        rate, jump, count = each.accepted.mean(), each.squared.mean(), len(each.accepted)
        values[:, k] = _log_spread(rate), np.log(jump / rate)
        slope = (_log_spread(rate + 1e-6) - values[0, k]) / 1e-6
        terms[0, k, :count] = slope * (each.accepted - rate) / count
        terms[1, k, :count] = (each.squared / jump - each.accepted / rate) / count
    flat = terms.reshape(values.size, -1)
    return values, flat @ flat.T + 1e-18 * np.eye(values.size)


def _smoothed(
    x: Array, y: Array, errors: Array, noise: Array, grid: Array, rng: np.random.Generator
) -> Array:
    """Fit a polynomial to y, and to y plus each column of `noise`. Give them on the grid, as rows.

    If it misses the points by more than their errors, the noise is scaled up to match. Each redrawn
    curve also gets normal multiples of what the next two terms would change.
    """

    def fitted(terms: int, values: Array, at: Array) -> Array:
        design = np.vander(x - x.mean(), terms) / errors[:, None]
        return values / errors @ np.linalg.pinv(design).T @ np.vander(at - x.mean(), terms).T

    count = len(np.unique(x))
    terms = 3 + (count > 4) + (count > 8)
    best = fitted(terms, y, grid)
    misfit = np.sum(((fitted(terms, y, x) - y) / errors) ** 2) / max(len(x) - terms, 1)
    sampling = max(misfit, 1.0) ** 0.5 * fitted(terms, noise.T, grid)
    if count > terms:
        # One further term can be small by symmetry, where the next is not.
        richer = [fitted(more, y, grid) for more in (terms + 1, terms + 2) if more <= count]
        further = np.diff([best, *richer], axis=0)
    else:
        further = _NEXT_TERM * np.array([best - fitted(terms - 1, y, grid)])
    truncation = rng.standard_normal((len(sampling), len(further))) @ further
    return np.vstack([best, best + sampling + truncation])


def _estimate(values: Array, margin: float = 0.0) -> Estimate:
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return Estimate(float(values[0]), float(low - margin), float(high + margin))


def _peak_in_words(curve: EfficiencyCurve) -> str:
    if curve.step and curve.acceptance:
        return (
            f"At N = {curve.dim:,} the best step is {curve.step.value:.3g}, which accepts "
            f"{curve.acceptance.value:.3f}."
        )
    way = "smaller" if curve.fitted[:, 1].argmax() == 0 else "larger"
    return f"At N = {curve.dim:,} the efficiency has no peak among these steps. Add {way} ones."


def _exponent(fits: Sequence[_Fit], last: EfficiencyCurve) -> tuple[Estimate | None, str]:
    """At the acceptance rate nearest the last peak's that the largest dimensions all reach."""
    if len(fits) < 2:
        return None, "Runs in a second dimension would show how the step scales."
    for used in (fits[-3:], fits[-2:]):
        low = max(fit.acceptances[0, -1] for fit in used)
        high = min(fit.acceptances[0, 0] for fit in used)
        if low < high:
            break
    else:
        return None, "The last two dimensions share no acceptance rate. Add steps so that they do."
    wanted, inset = last.acceptance.value if last.acceptance else 0.5, (high - low) / 10
    rate = float(np.clip(wanted, low + inset, high - inset))
    logs = np.array([fit.log_steps_at(rate) for fit in used])
    slopes = -np.diff(logs, axis=0) / np.diff(np.log([fit.dim for fit in used]))[:, None]
    found = _estimate(slopes[-1], float(np.ptp(slopes[:, 0])))
    more = "" if len(used) > 2 else " A third dimension would show whether that has settled."
    return found, f"To accept {rate:.2f}, the step must shrink like N^(−r), r = {found}.{more}"
