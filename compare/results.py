"""What a comparison returns."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from compare import markup, tables
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import Run


class Verdict(StrEnum):
    """From worst to best. Each equals its name as a string."""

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
    ks: float = 0.02
    w1: float = 0.05
    """In units of the limit's standard deviation."""

    def __post_init__(self) -> None:
        for name, value, most in (("ks", self.ks, 1), ("w1", self.w1, math.inf)):
            if not 1e-6 <= inputs.number(f"tolerance's {name}", value) < most:
                bound = " and below 1" * (most == 1)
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
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        digits = ".3f" if abs(self.value) < 1000 else ".3g"
        return f"{self.value:{digits}} [{self.low:{digits}}, {self.high:{digits}}]"


@dataclass(frozen=True)
class Rung:
    """The distances at one size. W₁ and W₂ are in multiples of `unit`; None does not apply."""

    size: float
    replicas: int
    unit: float | None
    ks: Estimate | None
    w1: Estimate | None
    w2: float | None
    pvalue: float | None
    """Of the KS test. It is reported, and decides nothing."""
    mean: Estimate | None = None
    expected: float | None = None
    """For a check of one number: the run's value and the limit's. W₁ is then their gap."""
    effective: float | None = None
    """For correlated or weighted draws: how many independent ones they are worth."""

    def against(self, tolerance: Tolerance) -> list[tuple[str, Estimate, float]]:
        """The name, estimate and tolerance of each distance that applies."""
        both = [("KS", self.ks, tolerance.ks), ("W₁", self.w1, tolerance.w1)]
        return [(name, estimate, limit) for name, estimate, limit in both if estimate is not None]

    def within(self, tolerance: Tolerance) -> bool:
        return all(estimate.high <= limit for _, estimate, limit in self.against(tolerance))


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """One scalar quantity, followed up the ladder."""

    name: str
    kind: str
    """"marginal", "shape", "dynamics", "acceptance", "independence" or "mean"."""
    verdict: Verdict
    reason: str
    rungs: tuple[Rung, ...]
    parameter: str
    tolerance: Tolerance
    time: float | None
    """On the limit's clock. None where the limit is stationary."""
    rate: Estimate | None
    """r in distance ∝ size^(−r), from the rungs that stand clear of the sampling noise.

    The distance is W₁, unless KS alone keeps the check from agreeing.
    """
    agrees_from: float | None
    """The size from which every rung is within the tolerance."""
    would_agree_at: float | None
    """For `approaching`: a rough extrapolation."""
    sample: Array = field(repr=False)
    """The draws on the last rung. Weighted ones are replaced by evenly spaced quantiles."""
    law: Any = field(repr=False)
    _radii: tuple[tuple[float, float], ...] = ()

    def __repr__(self) -> str:
        return f"{self.name}: {self.verdict}. {self.reason}\n{text.table(self._rows())}"

    def _repr_html_(self) -> str:
        return markup.html_table(self._rows(), f"{self.name}: {self.verdict}. {self.reason}")

    def _rows(self) -> list[tuple[str, ...]]:
        return [row[1:-1] for row in tables.for_people([self])]


@dataclass(frozen=True, eq=False)
class Curve:
    """A mean square as the run, the forecast and the limit give it. The last two are (x, y)."""

    label: str
    x: Array
    run: tuple[Estimate, ...]
    forecast: tuple[Array, Array] | None
    limit: tuple[Array, Array] | None


@dataclass(frozen=True, eq=False)
class Course:
    """The limit's curve for a number that is checked at several times."""

    name: str
    times: Array
    limit: Callable[[], Array]
    """It is computed only when it is drawn."""


@dataclass(frozen=True, eq=False)
class Paths:
    """A few paths of each side, as (paths, times), on the limit's clock."""

    quantity: str
    clock: str
    times: Array
    run: Array
    limit: Array | None
    """None where the claim is a law, which has no paths."""
    scale: str = "rescaled value"


@dataclass(frozen=True, eq=False, repr=False)
class Rate:
    """How fast a mean square falls."""

    name: str
    verdict: Verdict
    reason: str
    measured: Estimate
    predicted: float
    """By the limit."""
    forecast: float | None
    """Over the same steps as `measured`."""
    tolerance: float
    curve: Curve

    def __repr__(self) -> str:
        return f"{self.name}: {self.verdict}. {self.reason}"


@dataclass(frozen=True, eq=False, repr=False)
class Prospect:
    """Does the run match its forecast, and at what n does the forecast reach the limit?"""

    method: str
    matches: bool | None
    """None if the replicas are too few to tell."""
    reaches_limit_at: float | None
    """None if not by n = 10¹². The forecast has two moments, so a whole law may take longer."""
    match_summary: str
    reach_summary: str
    sizes: Array
    gaps: Array
    """From the forecast to the limit at each size, in tolerances, for the worst marginal."""

    def __repr__(self) -> str:
        return f"{self.match_summary}\n{self.reach_summary}"


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    checks: tuple[Check, ...]
    limit: str
    """The limit, written out with its numbers."""
    notes: tuple[str, ...]
    rates: tuple[Rate, ...] = ()
    forecast: Prospect | None = None
    courses: tuple[Course, ...] = ()
    _runs: tuple[Run, ...] = ()
    _paths: Callable[[], list[Paths]] = list
    """For a report. They are simulated only when it asks."""

    @property
    def verdict(self) -> Verdict:
        """A rate spans earlier rungs and lags behind the laws, so it counts only against."""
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

        def shortfall(check: Check) -> tuple[float, float]:
            ratios = (e.high / limit for _, e, limit in check.rungs[-1].against(check.tolerance))
            sizes = [rung.size for rung in check.rungs]
            left = len(sizes) - sizes.index(check.agrees_from) if check.agrees_from else 0
            return -left, max(ratios)

        verdict = worst(check.verdict for check in self.checks)
        return max((check for check in self.checks if check.verdict == verdict), key=shortfall)

    @property
    def summary(self) -> str:
        """What to tell a person."""
        check: Check | Rate = self.deciding
        if check.verdict != self.verdict:
            check = self._wrong_rates[0]
        if check.verdict == Verdict.AGREES:
            sentence = check.reason
            if (last := self.deciding).rungs[-1].mean:  # Its reason speaks of one number only.
                start = f" from {last.parameter} = {text.size(last.agrees_from or 0)} on"
                bounds = f"{last.tolerance.ks:g} in KS and {last.tolerance.w1:g} in W₁"
                sentence = f"Within {bounds}{start * bool(last.parameter)}."
        else:
            sentence = f"{check.name}: {check.reason[0].lower()}{check.reason[1:]}"
        return sentence + " Marginals only: the dynamics were not checked." * self.marginals_only

    def to_latex(self) -> str:
        """A tabular of every check on every rung."""
        return markup.latex_table(tables.for_people(self.checks))

    def to_markdown(self) -> str:
        return markup.markdown_table(tables.for_people(self.checks))

    def to_csv(self) -> str:
        """With every number in a column of its own, unrounded."""
        return markup.csv_table([tables.COLUMNS, *tables.for_programs(self.checks)])

    def _repr_html_(self) -> str:
        words = [f"{self.verdict}. {self.summary}", *map(repr, self.rates)]
        words += [repr(self.forecast)] * bool(self.forecast)
        return markup.html_table(tables.for_people(self.checks), *words, *self.notes)

    def __repr__(self) -> str:
        lasts = [(check, check.rungs[-1]) for check in self.checks]
        rows = [
            (
                c.name,
                c.verdict,
                text.size(r.size if c.parameter else r.replicas),
                str(r.ks or "-"),
                str(r.w1 or "-"),
            )
            for c, r in lasts
        ]
        table = text.table(
            [("check", "verdict", self.checks[0].parameter or "draws", "KS", "W₁"), *rows]
        )
        lines = [f"{self.verdict}. {self.summary}", table]
        if self.rates:
            rows = [
                (r.name, r.verdict, str(r.measured), _rounded(r.forecast), _rounded(r.predicted))
                for r in self.rates
            ]
            lines.append(
                text.table([("rate of", "verdict", "measured", "forecast", "limit"), *rows])
            )
        return "\n".join([*lines, *[repr(self.forecast)] * bool(self.forecast), *self.notes])


def _rounded(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.3f}"
