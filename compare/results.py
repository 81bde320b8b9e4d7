"""What a comparison returns."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from compare import agreement, markup
from compare.measures import NO_FIT, Check, Fit, Verdict, for_people, worst
from compare.summaries import (
    ForecastSummary,
    LeapSummary,
    LimitCurve,
    MeanPaths,
    Moment,
    Paths,
    Rate,
    ReductionSummary,
    SearchSummary,
)
from limitcore import inputs, text
from limitcore.description import Description, plain
from limitcore.run import Run

_PLAINER = 1.25
"""A law at one time is easier to read, so it is shown unless another check is this much worse."""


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
    leading : Check
        The check that a paper would show, and that figures and short tables take. If the result
        agrees, that is the plainest marginal. Otherwise it is the deciding check.
    agrees_from : float or None
        If it agrees: from what size on. `limitlab.verify` measures where the distances come within
        their tolerances. On a ladder of your own, it is the first rung from which all checks agree.
    agrees_from_interval : tuple or None
        Where that size was measured: its 95% interval. An end that was not found is None.
    sizes, replicas : tuple
        The ladder, in order of approach to the limit, and the replicas of each rung.
    would_agree_at : float or None
        If it is approaching: roughly the size at which every check would agree, if that is known.
    marginals_only : bool
        True if a law was claimed, and the dynamics were not checked.
    fit : Fit or None
        For an `Expectation`: the constant and the exponent with which the mean approaches its
        limit.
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
    reduction : ReductionSummary or None
        For RWM, if some rungs ran as the reduced chain: which, and whether they count.
    search : SearchSummary or None
        If the ladder was left to `limitlab.verify`: why it stopped, and what would come next.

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
    _evidence: tuple[Any, ...] = ()
    """What the rule saw of each check."""
    _gap_is_expected: bool = False
    """Whether a gap may have another cause than a wrong claim."""
    _findings: tuple[str, ...] = ()
    """Sentences for the summary, after the deciding check's own."""
    leaps: LeapSummary | None = None
    _stored_summary: str = ""
    """Of a result that was loaded, which lacks what its summary was made from."""
    _description: Description | None = None
    """What `limit` was written from."""
    _settings: Mapping[str, object] | None = None
    """The arguments of the comparison and the settings of its runs, which are saved with it."""
    _seed: int | None = None
    """That of the search, or else of the last run, or else of the resampling."""
    search: SearchSummary | None = None
    reduction: ReductionSummary | None = None
    _mean_paths: Callable[[], list[MeanPaths]] = list

    @property
    def description(self) -> Description:
        """Give `limit` with its headline and its formulas. Text from elsewhere is plain words."""
        if self._description is not None and str(self._description) == self.limit:
            return self._description
        return plain(self.limit)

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
        return all(check.kind not in ("dynamics", "expectation") for check in self.checks)

    @property
    def fit(self) -> Fit | None:
        return self.leading.fit

    @property
    def deciding(self) -> Check:
        """The check that sets the verdict: of those that share it, the furthest from agreeing."""
        verdict = worst(check.verdict for check in self.checks)

        def shortfall(check: Check) -> tuple[float, ...]:
            last = check.rungs[-1].against(check.tolerance)
            value, low, high = (max(e[i] / limit for _, e, limit in last) for i in range(3))
            if verdict == Verdict.DISAGREES:  # A wide interval ends high, and refutes nothing.
                return max(low, 1) * (_PLAINER if check.kind == "marginal" else 1), value
            sizes = [rung.size for rung in check.rungs]
            if verdict == Verdict.APPROACHING:
                ahead = check.would_agree_at or (sizes[-1] if high <= 1 else 0)
                return abs(math.log(ahead / sizes[0])) if ahead else math.inf, high
            return sizes.index(check.agrees_from) if check.agrees_from else 0, high

        return max((check for check in self.checks if check.verdict == verdict), key=shortfall)

    @property
    def leading(self) -> Check:
        """The driver lists the plainest marginal first. It is taken at the last time."""
        if self.deciding.verdict != Verdict.AGREES:
            return self.deciding
        marginals = [check for check in self.checks if check.kind == "marginal"] or self.checks
        return max(marginals, key=lambda check: check.time or 0)

    @property
    def agrees_from(self) -> float | None:
        agrees = self.verdict == Verdict.AGREES and self.deciding.parameter
        if agrees and self.search and self.search.agrees_from:
            return self.search.agrees_from
        return self.deciding.agrees_from if agrees else None

    @property
    def agrees_from_interval(self) -> tuple[float | None, float | None] | None:
        return self.search.interval if self.search and self.search.agrees_from else None

    @property
    def sizes(self) -> tuple[float, ...]:
        return tuple(rung.size for rung in self.checks[0].rungs)

    @property
    def replicas(self) -> tuple[int, ...]:
        return tuple(rung.replicas for rung in self.checks[0].rungs)

    @property
    def would_agree_at(self) -> float | None:
        return self.deciding.would_agree_at if self.verdict == Verdict.APPROACHING else None

    @property
    def summary(self) -> str:
        """What to tell a person."""
        if self._stored_summary:
            return self._stored_summary
        if self.verdict == Verdict.AGREES:
            sentences = agreement.sentences(
                self.checks, self.agrees_from, self.agrees_from_interval
            )
        else:
            part: Check | Rate = self.deciding
            if part.verdict != self.verdict:
                part = self._wrong_rates[0]
            sentences = [f"{part.name}: {part.reason[0].lower()}{part.reason[1:]}"]
        sentences += self._fit_in_words
        sentences += self._findings
        if self.search and self.search.advice:
            sentences.append(self.search.advice)
        if self.marginals_only:
            sentences.append("Marginals only: the dynamics were not checked.")
        return " ".join(sentences)

    @property
    def _fit_in_words(self) -> list[str]:
        """Give the fit where no term is claimed, or the term is wrong, if it shows an approach."""
        check, fit = self.leading, self.fit
        is_wanted = check.mismatch != "limit" and (check.mismatch or not check.rungs[-1].term)
        if is_wanted and not fit and NO_FIT in self.notes:
            return [NO_FIT]
        return [repr(fit)] if fit and is_wanted and fit.exponent.low * fit.exponent.high > 0 else []

    def to_latex(
        self,
        *,
        checks: Literal["all", "deciding"] = "all",
        rungs: Literal["all", "last"] = "all",
        booktabs: bool = False,
        caption: str | None = None,
        label: str | None = None,
        math: bool = False,
    ) -> str:
        r"""Write the checks as a LaTeX table, by default every check at every size.

        Parameters
        ----------
        checks : {"all", "deciding"}
            "deciding" keeps what sets the verdict: the checks that share it, or for `agrees` the
            `leading` one.
        rungs : {"all", "last"}
            "last" keeps the size that is nearest the limit.
        booktabs : bool
            Whether to use the rules of the booktabs package, which your document must then load.
        caption : str, optional
            As plain text, so a % or a $ is printed. The table then floats.
        label : str, optional
            The name for ``\ref``, such as "tab:sgd". It needs a caption.
        math : bool
            Whether what stands between two dollar signs in the caption is mathematics. The rest of
            the caption stays text, in which ``\$`` prints a dollar sign.

        Returns
        -------
        str
            A `tabular` environment, which is inside a `table` if it has a caption. Its symbols are
            set as mathematics. If a character needs a package, a comment at the top names it.

        Examples
        --------
        >>> import compare, scipy.stats
        >>> normal = scipy.stats.norm(0, 1)
        >>> result = compare.judge(normal.rvs(50_000, random_state=0), normal)
        >>> caption = r"Against $N(0, \sigma^2)$, at 95%"
        >>> print(result.to_latex(booktabs=True, caption=caption, label="tab:draws", math=True))
        \begin{table}
        \centering
        \caption{Against $N(0, \sigma^2)$, at 95\%}
        \label{tab:draws}
        \small\setlength{\tabcolsep}{3pt}
        \begin{tabular}{lllll}
        \toprule
        ...
        """
        rows = self._table(checks, rungs)
        return markup.latex_table(rows, booktabs=booktabs, caption=caption, label=label, math=math)

    def to_markdown(
        self,
        *,
        checks: Literal["all", "deciding"] = "all",
        rungs: Literal["all", "last"] = "all",
        caption: str | None = None,
        label: str | None = None,
        math: bool = False,
    ) -> str:
        """Write the checks as a Markdown table, by default every check at every size.

        Parameters
        ----------
        checks : {"all", "deciding"}
            "deciding" keeps what sets the verdict: the checks that share it, or for `agrees` the
            `leading` one.
        rungs : {"all", "last"}
            "last" keeps the size that is nearest the limit.
        caption : str, optional
            As plain text. It follows the table, in the form that Pandoc and Quarto read.
        label : str, optional
            The name to refer to it by, such as "tbl-sgd". It needs a caption.
        math : bool
            Whether what stands between two dollar signs in the caption is mathematics.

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
        rows = self._table(checks, rungs)
        return markup.markdown_table(rows, caption=caption, label=label, math=math)

    def _table(self, checks: str, rungs: str) -> list[tuple[str, ...]]:
        """A rate that disagrees has a row too, or the table could pass for an agreement."""
        inputs.one_of("choice of checks", checks, ("all", "deciding"))
        inputs.one_of("choice of rungs", rungs, ("all", "last"))
        chosen = self.checks
        if checks == "deciding":
            sharing = tuple(check for check in chosen if check.verdict == self.verdict)
            chosen = (self.leading,) if self.verdict == Verdict.AGREES else sharing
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
        remarks = (repr(self.forecast), *self.notes) if self.forecast else self.notes
        if not self.search:
            return remarks
        rungs = (f"{text.size(n)} ({r:,})" for n, r in zip(self.sizes, self.replicas, strict=True))
        ladder = f"The ladder, with its replicas: {self.deciding.parameter} = {'; '.join(rungs)}."
        return f"{ladder} The seed: {self._seed}.", *remarks

    def __repr__(self) -> str:
        columns = [each.removesuffix(" [95%]") for each in for_people(self.checks[:1])[0]]
        rows: list[tuple[str, ...]] = [("check", "verdict", *columns[1:4])]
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
    *("mean", "mean_low", "mean_high", "expected"),
)


def for_programs(checks: Sequence[Check]) -> Iterator[tuple[str | float | None, ...]]:
    """Rows of COLUMNS, unrounded."""
    for check in checks:
        about = check.name, check.kind, str(check.verdict), check.time, check.parameter
        for rung in check.rungs:
            distances = *(rung.ks or [None] * 3), *(rung.w1 or [None] * 3), rung.unit, rung.w2
            means = *(rung.mean or [None] * 3), rung.expected
            yield *about, rung.size, rung.replicas, *distances, rung.pvalue, *means
