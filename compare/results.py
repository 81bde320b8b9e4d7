"""What a comparison returns."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal, NamedTuple

from compare import markup
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution
from limitcore.run import Run


class Verdict(StrEnum):
    """The answer of a check or of a whole comparison. Each equals its name as a string.

    Attributes
    ----------
    DISAGREES
        The distance is beyond the tolerance, and is not closing.
    INCONCLUSIVE
        These sizes and replicas cannot tell.
    APPROACHING
        The distance is still too large, but it is falling, or a forecast says that it will.
    AGREES
        At the last size every distance is within its tolerance, interval included.

    Examples
    --------
    >>> from compare import Verdict
    >>> Verdict.AGREES == "agrees"
    True
    """

    DISAGREES = "disagrees"
    INCONCLUSIVE = "inconclusive"
    APPROACHING = "approaching"
    AGREES = "agrees"

    def __repr__(self) -> str:
        return repr(self.value)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=list(Verdict).index)


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """How close to its limit a law must be to agree.

    Parameters
    ----------
    ks : float
        The largest gap between the two distribution functions.
    w1 : float
        The area between them, in units of the limit's standard deviation.

    Attributes
    ----------
    ks, w1 : float
        As given.

    Examples
    --------
    >>> import compare
    >>> compare.Tolerance(ks=0.01)
    Tolerance(ks=0.01, w1=0.05)
    """

    ks: float = 0.02
    w1: float = 0.05

    def __post_init__(self) -> None:
        for name, value, most in (("ks", self.ks, 1), ("w1", self.w1, math.inf)):
            if not 1e-6 <= inputs.number(f"tolerance's {name}", value) < most:
                bound = " and below 1" if most == 1 else ""
                raise InputError(
                    f"tolerance's {name} must be at least 1e-6{bound}, but is {value:g}."
                )


ToleranceLike = Tolerance | float | Mapping[str, float] | None


def as_tolerance(given: ToleranceLike) -> Tolerance:
    """One number is the KS tolerance, and W₁'s keeps its default ratio to it."""
    if given is None or isinstance(given, Tolerance):
        return given or Tolerance()
    if isinstance(given, Mapping):
        if unknown := set(given) - {"ks", "w1"}:
            raise InputError(f"tolerance has the unknown key {unknown.pop()!r}. Use ks and w1.")
        return Tolerance(**given)
    ks = inputs.positive("tolerance", given)
    return Tolerance(ks=ks, w1=ks * 2.5)


class Estimate(NamedTuple):
    """A value with its 95% interval. It unpacks as a tuple.

    Attributes
    ----------
    value, low, high : float
        The estimate, and the ends of its interval.

    Examples
    --------
    >>> import compare, scipy.stats
    >>> normal = scipy.stats.norm(0, 1)
    >>> result = compare.judge(normal.rvs(50_000, random_state=0), normal)
    >>> value, low, high = result.checks[0].rungs[-1].ks
    >>> low <= value <= high < 0.02
    True
    """

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        digits = ".3f" if abs(self.value) < 1000 else ".3g"
        return f"{self.value:{digits}} [{self.low:{digits}}, {self.high:{digits}}]"


@dataclass(frozen=True)
class Rung:
    """The distances of one check at one size. One that does not apply is None.

    Attributes
    ----------
    size : float
        The number of steps, the dimension or the step size.
    replicas : int
        The number of draws.
    unit, w1_unit : float or None
        The unit of `w1` and `w2`: usually the limit's standard deviation. The names are alike.
    ks, w1 : Estimate or None
        The Kolmogorov–Smirnov and the first Wasserstein distance.
    w2 : float or None
        The second Wasserstein distance.
    pvalue : float or None
        Of the KS test. It is reported, and decides nothing.
    mean : Estimate or None
        For a check of one number, such as an acceptance rate: the run's value.
    expected : float or None
        The limit's value of that number. `w1` is then the gap between the two.
    effective : float or None
        For correlated or weighted draws: how many independent ones they are worth.

    Examples
    --------
    >>> import compare, scipy.stats
    >>> normal = scipy.stats.norm(0, 1)
    >>> result = compare.judge(normal.rvs(50_000, random_state=0), normal)
    >>> rung = result.checks[0].rungs[-1]
    >>> rung.replicas, rung.unit
    (50000, 1.0)
    """

    size: float
    replicas: int
    unit: float | None
    ks: Estimate | None
    w1: Estimate | None
    w2: float | None
    pvalue: float | None
    mean: Estimate | None = None
    expected: float | None = None
    effective: float | None = None

    @property
    def w1_unit(self) -> float | None:
        return self.unit

    def against(self, tolerance: Tolerance) -> list[tuple[str, Estimate, float]]:
        """The name, estimate and tolerance of each distance that applies."""
        both = [("KS", self.ks, tolerance.ks), ("W₁", self.w1, tolerance.w1)]
        return [(name, estimate, limit) for name, estimate, limit in both if estimate is not None]

    def within(self, tolerance: Tolerance) -> bool:
        return all(estimate.high <= limit for _, estimate, limit in self.against(tolerance))


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """One scalar quantity, compared with its limit at every size of the ladder.

    Attributes
    ----------
    name : str
        The quantity.
    kind : str
        "marginal", "shape", "atom", "dynamics", "acceptance", "independence" or "mean".
    verdict : Verdict
        Of this quantity alone.
    reason : str
        What was seen, and what to do next.
    rungs : tuple of Rung
        The distances, in order of approach to the limit.
    parameter : str
        The symbol for the sizes. It is empty for one sample with no size.
    tolerance : Tolerance
        What the distances were held to.
    time : float or None
        On the limit's clock. None where the limit is stationary.
    rate : Estimate or None
        r in distance ∝ size^(−r), fitted to the sizes whose distance stands clear of the noise. The
        distance is W₁, unless KS alone keeps the check from agreeing.
    agrees_from : float or None
        The size from which every distance is within the tolerance.
    would_agree_at : float or None
        For `approaching`: roughly the size at which it would agree.
    sample : ndarray
        The draws at the last size. Weighted ones are replaced by evenly spaced quantiles.
    law : law
        The law that they were compared with.

    Examples
    --------
    >>> import compare, scipy.stats
    >>> normal = scipy.stats.norm(0, 1)
    >>> result = compare.judge(normal.rvs(50_000, random_state=0), normal)
    >>> check = result.checks[0]
    >>> check.name, check.kind, check.verdict
    ('sample', 'marginal', 'agrees')
    """

    name: str
    kind: str
    verdict: Verdict
    reason: str
    rungs: tuple[Rung, ...]
    parameter: str
    tolerance: Tolerance
    time: float | None
    rate: Estimate | None
    agrees_from: float | None
    would_agree_at: float | None
    sample: Array = field(repr=False)
    law: Distribution = field(repr=False)
    _radii: tuple[tuple[float, float], ...] = ()

    def __repr__(self) -> str:
        return f"{self.name}: {self.verdict}. {self.reason}\n{text.table(self._rows())}"

    def _repr_html_(self) -> str:
        return markup.html_table(self._rows(), f"{self.name}: {self.verdict}. {self.reason}")

    def _rows(self) -> list[tuple[str, ...]]:
        return [row[1:-1] for row in for_people([self])]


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


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The verdict on a comparison, with everything behind it. Print it for a table.

    Attributes
    ----------
    verdict : Verdict
        That of the worst check.
    summary : str
        What was seen, and what to do next.
    checks : tuple of Check
        One for each quantity that was compared.
    deciding : Check
        The check that sets the verdict. Of several, it is the furthest from agreeing.
    marginals_only : bool
        True if the dynamics were not checked.
    limit : str
        The limit, written out with its numbers.
    notes : tuple of str
        Assumptions and warnings.
    moments : tuple of Moment
        The measured beside the claimed means, covariances and correlations in time. They are of the
        last size, at the time of the deciding check.
    rates : tuple of Rate
        For LPSA against its derived limit: how fast its mean squares fall.
    forecast : ForecastSummary or None
        For LPSA: how the run and the limit stand to the forecast.
    courses : tuple of LimitCurve
        For a sampler: the limit's curves of the single numbers that were checked.
    leaps : LeapSummary or None
        For LPSA, if some rungs were reached by leaps: which, and whether they count.

    Methods
    -------
    to_csv()
        Every check at every size, for programs.
    to_latex()
        A table for a paper, of all that or of the part that decides.
    to_markdown()
        The same for a web page.

    Examples
    --------
    >>> import compare, scipy.stats
    >>> normal = scipy.stats.norm(0, 1)
    >>> result = compare.judge(normal.rvs(50_000, random_state=0), normal)
    >>> result.verdict, result.marginals_only
    ('agrees', True)
    """

    checks: tuple[Check, ...]
    limit: str
    notes: tuple[str, ...]
    rates: tuple[Rate, ...] = ()
    forecast: ForecastSummary | None = None
    courses: tuple[LimitCurve, ...] = ()
    moments: tuple[Moment, ...] = ()
    _runs: tuple[Run, ...] = ()
    _paths: Callable[[], list[Paths]] = list
    _excused: bool = False
    """Whether a gap has a known cause other than a wrong claim."""
    _findings: tuple[str, ...] = ()
    """Sentences for the summary, after the deciding check's own."""
    leaps: LeapSummary | None = None
    _stored_summary: str = ""
    """Of a result that was loaded, which lacks what its summary was made from."""

    @property
    def verdict(self) -> Verdict:
        """A rate is fitted over several sizes, small ones included, so it settles later than the
        distances do. It therefore counts only against the limit."""
        return Verdict.DISAGREES if self._wrong_rates else self.deciding.verdict

    @property
    def _wrong_rates(self) -> list[Rate]:
        return [rate for rate in self.rates if rate.verdict == Verdict.DISAGREES]

    @property
    def marginals_only(self) -> bool:
        return all(check.kind != "dynamics" for check in self.checks)

    @property
    def deciding(self) -> Check:
        """The check that sets the verdict: of those that share it, the furthest from agreeing."""
        verdict = worst(check.verdict for check in self.checks)

        def shortfall(check: Check) -> tuple[float, ...]:
            last = check.rungs[-1].against(check.tolerance)
            value, low, high = (max(e[i] / limit for _, e, limit in last) for i in range(3))
            if verdict == Verdict.DISAGREES:  # A wide interval ends high, and refutes nothing.
                return low, value
            sizes = [rung.size for rung in check.rungs]
            return sizes.index(check.agrees_from) if check.agrees_from else 0, high

        return max((check for check in self.checks if check.verdict == verdict), key=shortfall)

    @property
    def summary(self) -> str:
        """What to tell a person."""
        if self._stored_summary:
            return self._stored_summary
        check: Check | Rate = self.deciding
        if check.verdict != self.verdict:
            check = self._wrong_rates[0]
        if check.verdict == Verdict.AGREES:
            sentence = check.reason
            if (last := self.deciding).rungs[-1].mean:  # Its reason speaks of one number only.
                start = f" from {last.parameter} = {text.size(last.agrees_from or 0)} on"
                bounds = f"{last.tolerance.ks:g} in KS and {last.tolerance.w1:g} in W₁"
                sentence = f"Within {bounds}{start if last.parameter else ''}."
        else:
            sentence = f"{check.name}: {check.reason[0].lower()}{check.reason[1:]}"
        sentence = " ".join([sentence, *self._findings])
        caveat = " Marginals only: the dynamics were not checked." if self.marginals_only else ""
        return sentence + caveat

    def to_latex(
        self,
        *,
        checks: Literal["all", "deciding"] = "all",
        rungs: Literal["all", "last"] = "all",
        booktabs: bool = False,
        caption: str | None = None,
        label: str | None = None,
    ) -> str:
        r"""Write the checks as a LaTeX table, by default every check at every size.

        Parameters
        ----------
        checks : {"all", "deciding"}
            "deciding" keeps what sets the verdict: the checks that share it, or for `agrees` the
            one that agreed last.
        rungs : {"all", "last"}
            "last" keeps the size that is nearest the limit.
        booktabs : bool
            Whether to use the rules of the booktabs package, which your document must then load.
        caption : str, optional
            As plain text, so a % or a $ is printed. The table then floats.
        label : str, optional
            The name for ``\ref``, such as "tab:sgd". It needs a caption.

        Returns
        -------
        str
            A `tabular` environment, which is inside a `table` if it has a caption.

        Examples
        --------
        >>> import compare, scipy.stats
        >>> normal = scipy.stats.norm(0, 1)
        >>> result = compare.judge(normal.rvs(50_000, random_state=0), normal)
        >>> print(result.to_latex(booktabs=True, caption="At 95%", label="tab:draws"))
        \begin{table}
        \centering
        \caption{At 95\%}
        \label{tab:draws}
        \small\setlength{\tabcolsep}{3pt}
        \begin{tabular}{lllll}
        \toprule
        ...
        """
        rows = self._table(checks, rungs)
        return markup.latex_table(rows, booktabs=booktabs, caption=caption, label=label)

    def to_markdown(
        self,
        *,
        checks: Literal["all", "deciding"] = "all",
        rungs: Literal["all", "last"] = "all",
        caption: str | None = None,
        label: str | None = None,
    ) -> str:
        """Write the checks as a Markdown table, by default every check at every size.

        Parameters
        ----------
        checks : {"all", "deciding"}
            "deciding" keeps what sets the verdict: the checks that share it, or for `agrees` the
            one that agreed last.
        rungs : {"all", "last"}
            "last" keeps the size that is nearest the limit.
        caption : str, optional
            As plain text. It follows the table, in the form that Pandoc and Quarto read.
        label : str, optional
            The name to refer to it by, such as "tbl-sgd". It needs a caption.

        Returns
        -------
        str
            The table.

        Examples
        --------
        >>> import compare, scipy.stats
        >>> normal = scipy.stats.norm(0, 1)
        >>> result = compare.judge(normal.rvs(50_000, random_state=0), normal)
        >>> print(result.to_markdown(checks="deciding", rungs="last"))
        | check | draws | KS [95%] | W₁ [95%] | verdict |
        ...
        """
        return markup.markdown_table(self._table(checks, rungs), caption=caption, label=label)

    def _table(self, checks: str, rungs: str) -> list[tuple[str, ...]]:
        """A rate that disagrees has a row too, or the table could pass for an agreement."""
        inputs.one_of("choice of checks", checks, ("all", "deciding"))
        inputs.one_of("choice of rungs", rungs, ("all", "last"))
        chosen = self.checks
        if checks == "deciding":
            sharing = tuple(check for check in chosen if check.verdict == self.verdict)
            chosen = (self.deciding,) if self.verdict == Verdict.AGREES else sharing
        if rungs == "last":
            chosen = tuple(replace(check, rungs=check.rungs[-1:]) for check in chosen)
        rates = (
            f"rate of {rate.name}: {rate.measured}, against {rate.predicted:.3g}"
            for rate in self._wrong_rates
        )
        return [
            for_people(self.checks[:1])[0],
            *(for_people(chosen)[1:] if chosen else ()),
            *((words, "–", "–", "–", Verdict.DISAGREES) for words in rates),
        ]

    def to_csv(self) -> str:
        """Write every check at every size as CSV.

        Returns
        -------
        str
            With every number in a column of its own, unrounded.

        Examples
        --------
        >>> import compare, scipy.stats
        >>> normal = scipy.stats.norm(0, 1)
        >>> result = compare.judge(normal.rvs(50_000, random_state=0), normal)
        >>> print(result.to_csv())
        "check","kind","verdict",...
        """
        return markup.csv_table([COLUMNS, *for_programs(self.checks)])

    def _repr_html_(self) -> str:
        words = [f"{self.verdict}. {self.summary}", *map(repr, self.rates)]
        moments = markup.html_table(moment_table(self.moments)) if self.moments else ""
        return markup.html_table(for_people(self.checks), *words, *self._remarks) + moments

    @property
    def _remarks(self) -> tuple[str, ...]:
        return (repr(self.forecast), *self.notes) if self.forecast else self.notes

    def __repr__(self) -> str:
        rows = [("check", "verdict", self.checks[0].parameter or "draws", "KS", "W₁")]
        for check in self.checks:
            _, size, ks, w1, verdict = for_people([check])[-1]
            rows.append((check.name, verdict, size, ks, w1))
        lines = [f"{self.verdict}. {self.summary}", text.table(rows)]
        if self.moments:
            lines += ["", text.table(moment_table(self.moments))]
        if self.rates:
            rows = [
                (r.name, r.verdict, str(r.measured), _rounded(r.forecast), _rounded(r.predicted))
                for r in self.rates
            ]
            header = ("rate of", "verdict", "measured", "forecast", "limit")
            lines += ["", text.table([header, *rows])]
        return "\n".join([*lines, *self._remarks])


def moment_table(moments: Sequence[Moment]) -> list[tuple[str, ...]]:
    def cells(m: Moment) -> tuple[str, ...]:
        value, _, high = m.measured
        claimed = m.claimed if abs(m.claimed) > 1e-6 * m.unit else 0.0  # Quadrature's 0 is inexact.
        resolution = max(high - value, 1e-7 * m.unit)
        shown = (text.resolved(x, resolution) for x in (value, claimed))
        return m.name, f"{next(shown)} ± {high - value:.2g}", next(shown)

    return [("moment", "measured [95%]", "claimed"), *map(cells, moments)]


def _rounded(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.3f}"


COLUMNS = (
    *("check", "kind", "verdict", "time", "parameter", "size", "replicas"),
    *("ks", "ks_low", "ks_high", "w1", "w1_low", "w1_high", "w1_unit", "w2", "ks_pvalue"),
)


def for_people(checks: Sequence[Check]) -> list[tuple[str, ...]]:
    """A check's name stands on its first rung, and its verdict on its last."""
    rows: list[tuple[str, ...]] = [
        ("check", checks[0].parameter or "draws", "KS [95%]", "W₁ [95%]", "verdict")
    ]
    for check in checks:
        for i, rung in enumerate(check.rungs):
            size = text.size(rung.size if check.parameter else rung.replicas)
            distances = str(rung.ks or "–"), str(rung.w1 or "–")
            verdict = check.verdict if rung is check.rungs[-1] else ""
            rows.append(("" if i else check.name, size, *distances, verdict))
    return rows


def for_programs(checks: Sequence[Check]) -> Iterator[tuple[str | float | None, ...]]:
    """Rows of COLUMNS, unrounded."""
    for check in checks:
        about = check.name, check.kind, str(check.verdict), check.time, check.parameter
        for rung in check.rungs:
            distances = *(rung.ks or [None] * 3), *(rung.w1 or [None] * 3), rung.unit, rung.w2
            yield *about, rung.size, rung.replicas, *distances, rung.pvalue
