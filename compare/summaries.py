"""What a result holds beside its checks: curves, paths, rates, a forecast and moments."""

from collections.abc import Callable
from dataclasses import dataclass

from compare.measures import Estimate, Verdict
from limitcore.inputs import Array


@dataclass(frozen=True, eq=False)
class Curve:
    """A mean square as the run, the forecast and the limit give it, for `figures.rate`.

    Attributes
    ----------
    label : str
        What `x` is.
    x : ndarray
        The steps or times at which the run was measured.
    run : tuple of Estimate
        The run's mean square there.
    forecast, limit : tuple of ndarray, or None
        Their own curves, as (x, y).

    Examples
    --------
    >>> import compare, discrete, limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem, schedule = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=3, alpha=1)
    >>> run = discrete.lpsa(problem, schedule, save_at=[100, 1_000], rng=0)
    >>> result = compare.check(run, limits.lpsa_limit(problem, schedule))
    >>> result.rates[0].curve.x.tolist()
    [100.0, 1000.0]
    """

    label: str
    x: Array
    run: tuple[Estimate, ...]
    forecast: tuple[Array, Array] | None
    limit: tuple[Array, Array] | None


@dataclass(frozen=True, eq=False)
class LimitCurve:
    """The limit's value over time of one number that is checked, for `figures.course`.

    Attributes
    ----------
    name : str
        The number, such as "acceptance rate".
    times : ndarray
        On the limit's clock.
    limit : callable
        It takes no argument, and computes the values at those times.

    Examples
    --------
    >>> import compare, discrete, limits
    >>> from limitcore import ProductTarget
    >>> target, start = ProductTarget("x**2/2"), {"ell": 1.0, "x0": "stationary"}
    >>> run = discrete.rwm(target, dim=16, save_at=[1], replicas=64, rng=0, **start)
    >>> curve = compare.check(run, limits.rwm_limit(target, **start)).courses[0]
    >>> print(curve.name, curve.limit()[-1].round(2))
    acceptance rate 0.48
    """

    name: str
    times: Array
    limit: Callable[[], Array]


@dataclass(frozen=True, eq=False)
class Paths:
    """A few paths of a run and of its limit, on the limit's clock, for `figures.paths`.

    Attributes
    ----------
    quantity, clock, scale : str
        What the paths, their times and their values are.
    times : ndarray
        On the limit's clock.
    run : ndarray
        Of shape (paths, times).
    limit : ndarray or None
        Likewise. None where the claim is a law, which has no paths.

    Examples
    --------
    >>> import compare, limits
    >>> process = limits.OrnsteinUhlenbeck(1.0, 2.0)
    >>> run = limits.solve(process, x0=0.0, save_at=[1, 2, 3], replicas=32, rng=0)
    >>> compare.sample_paths(run, process).limit.shape
    (2, 3)
    """

    quantity: str
    clock: str
    times: Array
    run: Array
    limit: Array | None
    scale: str = "rescaled value"


@dataclass(frozen=True, eq=False)
class MeanPaths:
    """The mean of one quantity over time at each size, and its limit, for `figures.mean_path`."""

    quantity: str
    parameter: str
    sizes: Array
    means: Array
    """As (sizes, times, 4): the time, the mean, and the ends of its 95% interval."""
    times: Array
    curve: Array
    """The limit at those `times`."""


@dataclass(frozen=True, eq=False, repr=False)
class Rate:
    """How fast a mean square falls, beside what the limit says.

    Attributes
    ----------
    name : str
        The mean square.
    verdict : Verdict
        It changes the whole result's verdict only if it is `disagrees`.
    reason : str
        What was seen.
    measured : Estimate
        The run's rate: minus the slope of the mean square's logarithm.
    predicted : float
        The limit's rate.
    forecast : float or None
        The forecast's rate over the same steps as `measured`.
    tolerance : float
        How far `measured` may be from `predicted`.
    curve : Curve
        The mean squares themselves.

    Examples
    --------
    >>> import compare, discrete, limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem, schedule = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=3, alpha=1)
    >>> run = discrete.lpsa(problem, schedule, save_at=[100, 1_000], rng=0)
    >>> result = compare.check(run, limits.lpsa_limit(problem, schedule))
    >>> result.rates[0].name, result.rates[0].predicted
    ('mean squared error of u', 1.0)
    """

    name: str
    verdict: Verdict
    reason: str
    measured: Estimate
    predicted: float
    forecast: float | None
    tolerance: float
    curve: Curve
    _evidence: object = None
    """What the rule saw."""

    def __repr__(self) -> str:
        return f"{self.name}: {self.verdict}. {self.reason}"


@dataclass(frozen=True, eq=False, repr=False)
class ForecastSummary:
    """Whether a run matches its forecast, and at what size the forecast reaches the limit.

    A forecast is the mean and the covariance at a finite size, computed without simulation.

    Attributes
    ----------
    method : str
        How it was computed.
    matches : bool or None
        None if the replicas are too few to tell.
    reaches_limit_at : float or None
        None if not by the last of `sizes`. It is about the mean and variance. A whole law may take
        longer.
    match_summary, reach_summary : str
        The two answers, in words.
    sizes, gaps : ndarray
        The gap from the forecast to the limit at each size, in tolerances, for the worst marginal.

    Examples
    --------
    >>> import compare, discrete, limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem, schedule = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=3, alpha=1)
    >>> run = discrete.lpsa(problem, schedule, save_at=[100, 1_000], rng=0)
    >>> result = compare.check(run, limits.lpsa_limit(problem, schedule))
    >>> result.forecast.matches
    True
    """

    method: str
    matches: bool | None
    reaches_limit_at: float | None
    match_summary: str
    reach_summary: str
    sizes: Array
    gaps: Array

    def __repr__(self) -> str:
        return f"{self.match_summary}\n{self.reach_summary}"


@dataclass(frozen=True, eq=False, repr=False)
class LeapSummary:
    """Which rungs of an LPSA ladder were reached by leaps, and whether they count.

    A leap draws all the steps between two projections at once. For a quadratic with Gaussian noise
    that is exact in law. Otherwise it counts only if it agrees with real steps, as two samples.

    Attributes
    ----------
    sizes
        The rungs that were leapt.
    exact
        Whether the leaps are exact in law.
    counted
        The leapt rungs that the verdict uses.
    tried_at
        The n at which approximate leaps were compared with real steps.
    trial
        For each quantity of that comparison: its distances in KS and in W₁, with their intervals.
    summary
        All this in words.

    Examples
    --------
    >>> import compare, discrete, limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem, schedule = Quadratic([[1]], [1], noise_cov=1), Schedule(eta0=1, alpha=0.7)
    >>> run = discrete.lpsa(problem, schedule, save_at=[100, 10**15], replicas=1000, rng=0)
    >>> compare.check(run, limits.lpsa_limit(problem, schedule)).leaps
    n = 10¹⁵ was reached by leaps, which are exact in law for this problem.
    """

    sizes: tuple[int, ...]
    exact: bool
    counted: tuple[int, ...]
    tried_at: int | None
    trial: dict[str, tuple[Estimate, Estimate]]
    summary: str

    def __repr__(self) -> str:
        return self.summary


@dataclass(frozen=True, eq=False, repr=False)
class ReductionSummary:
    """Which rungs of a random walk's ladder ran as the reduced chain, and whether they count.

    The reduced chain steps only the modes that Ψ reads, and the length of all the others. If those
    are finitely many, it is exact in law. Otherwise Ψ keeps K modes, and the chain counts only if
    it agrees with the full one, and with one that keeps 2K.

    Attributes
    ----------
    sizes
        The dimensions N that were reduced.
    exact
        Whether the reduced chain is exact in law.
    modes
        K. For a bridge in several dimensions, it counts the modes of each component.
    counts
        Whether the verdict may rest on these rungs.
    tried_at
        The N at which an approximate chain was compared with the full one.
    trial
        For each quantity of that comparison: its distances in KS and in W₁, with their intervals.
    doubled_at, doubling
        The same for the comparison with 2K modes.
    summary
        All this in words.

    Examples
    --------
    >>> import compare, discrete, limits
    >>> from limitcore import ProductTarget
    >>> target, options = ProductTarget("x**2/2"), {"ell": 1, "x0": 2.0, "rng": 0}
    >>> run = discrete.rwm(target, dim=10_000, save_at=[1], replicas=1000, **options)
    >>> compare.check(run, limits.rwm_limit(target, **options)).reduction
    N = 10,000 ran as the reduced chain, which is exact in law.
    """

    sizes: tuple[int, ...]
    exact: bool
    modes: int
    counts: bool
    tried_at: int | None
    trial: dict[str, tuple[Estimate, Estimate]]
    doubled_at: int | None
    doubling: dict[str, tuple[Estimate, Estimate]]
    summary: str

    def __repr__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class Moment:
    """A mean, a covariance or a correlation in time of the last size's run, beside the claim's.

    Attributes
    ----------
    name : str
        Which moment of which quantity.
    kind : str
        "mean", "variance", "covariance" or "correlation". A claim about an update rule also has its
        entries listed, as "optimum", "mean reversion", "noise covariance" or "centre". A quantity
        that may be +inf has the chance of that as a "mass", and then the moments of the rest.
    measured : Estimate
        The run's value.
    claimed : float
        The limit's value.

    Examples
    --------
    >>> import compare, scipy.stats
    >>> draws = scipy.stats.norm(0, 2).rvs(50_000, random_state=0)
    >>> row = compare.judge(draws, scipy.stats.norm(0, 1)).moments[1]
    >>> row.name, round(row.measured.value), row.claimed
    ('variance of sample', 4, 1.0)
    """

    name: str
    kind: str
    measured: Estimate
    claimed: float
    unit: float
    """In which a gap counts about as it would in W₁."""

    @property
    def gap(self) -> float:
        """From the claim to the nearer end of the interval, in the unit."""
        return (
            max(self.measured.low - self.claimed, self.claimed - self.measured.high, 0) / self.unit
        )


@dataclass(frozen=True, kw_only=True)
class SearchSummary:
    """How `limitlab.verify` came to its ladder, and what it measured beside the verdict.

    Attributes
    ----------
    stopped_by : str
        "verdict" if it went on until that was firm. Otherwise "budget", "interrupt", "reach" if the
        next size cannot be run, or "flaw" if larger sizes left the measurement invalid.
    looks : int
        How often the rule was applied. The looks share the error rate of one check.
    advice : str
        If it stopped short: what would come next, and at what cost.
    agrees_from : float or None
        If it agrees: the size at which the largest true distance comes within its tolerance.
    interval : tuple of float or None
        The ends of that size's 95% interval. The end that lies away from the limit is None if no
        size was found to be too far off.
    probes : tuple of float
        The further sizes that were simulated to measure it. They have no part in the verdict.

    Examples
    --------
    >>> import limitlab as ll
    >>> problem = ll.Quadratic([[1.0]], noise_cov=1.0)
    >>> result = ll.verify(ll.LPSA(problem, ll.Schedule(eta0=3, alpha=1)), rng=0)
    >>> result.search.stopped_by
    'verdict'
    """

    stopped_by: str
    looks: int
    advice: str = ""
    agrees_from: float | None = None
    interval: tuple[float | None, float | None] = (None, None)
    probes: tuple[float, ...] = ()
