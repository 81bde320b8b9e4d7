"""A sampler's efficiency curve, its best step and how that step scales, measured from its runs.

Writing the rate as 2Φ(−s/2), a polynomial in log h is fitted to log s, and the intervals come from
redrawing the rates within their errors. The exponent r is the slope of log h against log N at one
acceptance rate, between the last two dimensions. Its interval is widened by the change from the
slope before.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from scipy.special import ndtr, ndtri

from compare.markup import html_table
from compare.measures import Estimate
from compare.verdicts.thresholds import FEWEST_DRAWS
from discrete.metropolis.samplers import MetropolisSetup
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import Run

_USABLE = 0.01, 0.99
"""Acceptance rates outside these say little of the peak."""
_REDRAWS, _GRID = 400, 400
_FEWEST_STEPS = 3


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

    The efficiency of a step size h is h^power times its acceptance rate. With the power 2 that is
    the speed of a sampler that diffuses, such as the random walk, MALA or Barker's. With 1 it is
    that of HMC over a fixed time, for each gradient.

    No limit is assumed, so any sampler on any target will do. In each dimension a smooth curve is
    fitted to the acceptance rates, and its peak is read off.

    Parameters
    ----------
    runs
        Runs in stationarity, each with its dimension as `size`, its `step_size` and its log
        acceptance ratios: from a built-in sampler, from `discrete.simulate` or from `Run`. A
        dimension needs three step sizes or more, on both sides of the best. The exponent needs two
        dimensions, and three show whether it has settled.
    power
        By default 2, or 1 for runs of `discrete.hmc`. Give 1 for your own HMC.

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
    if power is None:
        setup = listed[0].setup
        power = 1 if isinstance(setup, MetropolisSetup) and not setup.proposal.diffuses else 2
    gain, rng = inputs.positive("power", power), np.random.default_rng(0)
    measured = groupby(sorted(map(_measured, listed)), key=lambda row: row[0])
    fits = [_Fit.of(round(dim), np.array(list(rows))[:, 1:], rng) for dim, rows in measured]
    curves = tuple(fit.curve(gain) for fit in fits)
    exponent, scaling = _exponent(fits, curves[-1])
    return Efficiency(curves, exponent, f"{_peak_in_words(curves[-1])} {scaling}")


def _measured(run: Run) -> tuple[float, float, float, float]:
    """The dimension, the step, the acceptance rate and its standard error."""
    if run.diagnostics is None or run.size is None or run.step_size is None or not run.times[-1]:
        raise InputError(
            "Each run needs its dimension, a constant step size, and log acceptance ratios from "
            "after its start. Give Run or discrete.simulate the arguments log_ratio and step_size, "
            "and Run its size too."
        )
    if run.replicas < FEWEST_DRAWS:
        raise InputError(f"A run has {run.replicas} replicas. Use at least {FEWEST_DRAWS}.")
    chances = np.exp(np.minimum(run.diagnostics.log_ratio[:, run.times > 0], 0)).mean(axis=1)
    return run.size, run.step_size, chances.mean(), max(chances.std() / run.replicas**0.5, 1e-9)


def _log_spread(acceptance: Array) -> Array:
    """log s, where the acceptance is 2Φ(−s/2). It is nearly linear in the log of the step."""
    return np.log(-2 * ndtri(acceptance / 2))


@dataclass(frozen=True, eq=False)
class _Fit:
    """Acceptance rates along a grid of steps: first the fitted ones, then redrawn ones."""

    dim: int
    rows: Array
    steps: Array
    acceptances: Array

    @classmethod
    def of(cls, dim: int, rows: Array, rng: np.random.Generator) -> "_Fit":
        steps, rates, errors = rows[(rows[:, 1] > _USABLE[0]) & (rows[:, 1] < _USABLE[1])].T
        if (count := len(np.unique(steps))) < _FEWEST_STEPS:
            raise InputError(
                f"At N = {dim:,} the acceptance rates are {text.numbers(rows[:, 1].round(3))}, at "
                f"the steps {text.numbers(rows[:, 0])}. A curve needs {_FEWEST_STEPS} different "
                "steps whose rates lie between 0.01 and 0.99. Add more."
            )
        x, y = np.log(steps / steps.mean()), _log_spread(rates)
        errors = np.abs(_log_spread(rates - 1e-6) - y) * errors / 1e-6
        design = np.vander(x, terms := 3 + (count > 5)) / errors[:, None]
        inverse = np.linalg.pinv(design)
        best = inverse @ (y / errors)
        misfit = np.sum((design @ best - y / errors) ** 2) / max(len(x) - terms, 1)
        noise = max(misfit, 1.0) ** 0.5 * inverse @ rng.standard_normal((len(x), _REDRAWS))
        grid = np.linspace(x.min(), x.max(), _GRID)
        spreads = np.exp(np.vander(grid, terms) @ np.column_stack([best, best[:, None] + noise]))
        return cls(dim, rows, steps.mean() * np.exp(grid), 2 * ndtr(-spreads.T / 2))

    def curve(self, gain: float) -> EfficiencyCurve:
        speeds = self.steps**gain * self.acceptances
        peaks, top = speeds.argmax(axis=1), speeds[0].max()
        rows = np.column_stack([self.rows, self.rows[:, 0] ** gain * self.rows[:, 1] / top])
        fitted = np.column_stack([self.acceptances[0], speeds[0] / top])
        if peaks[0] in (0, _GRID - 1):
            return EfficiencyCurve(self.dim, rows, None, None, fitted)
        rates = np.take_along_axis(self.acceptances, peaks[:, None], axis=1)[:, 0]
        return EfficiencyCurve(
            self.dim, rows, _estimate(self.steps[peaks]), _estimate(rates), fitted
        )

    def log_steps_at(self, acceptance: float) -> Array:
        logs = np.log(self.steps)
        return np.array([np.interp(-acceptance, -rates, logs) for rates in self.acceptances])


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
