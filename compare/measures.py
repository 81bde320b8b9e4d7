"""What a result is made of: verdicts, tolerances, and the distances of each check."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from compare import markup
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution
from limits.expectation import Expectation


class Verdict(StrEnum):
    """The answer of a check or of a whole comparison. Each equals its name as a string.

    Attributes
    ----------
    DISAGREES
        The claim is refuted: a gap stays, or the limit that is derived for the run is another.
    INCONCLUSIVE
        These sizes and replicas cannot tell.
    APPROACHING
        The distance is still too large, but it is falling, or a forecast says that it will.
    AGREES
        At the last size every distance is within its tolerance, interval included, and any gap
        that is left is closing.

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
        The area between them, in units of the limit's standard deviation. For an `Expectation`, it
        is the gap in the mean: as a share of the term, or with no term in the mean's own units.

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
        if not 1e-6 <= inputs.number("tolerance's ks", self.ks) < 1:
            raise InputError(
                f"tolerance's ks must be at least 1e-6 and below 1, but is {self.ks:g}."
            )
        inputs.positive("tolerance's w1", self.w1)


ToleranceLike = Tolerance | float | Mapping[str, float] | None


def as_tolerance(given: ToleranceLike, claim: object = None) -> Tolerance:
    """One number is the KS tolerance, and W₁'s keeps its default ratio to it.

    A claim about a mean has only one gap, and the number is that gap's tolerance.
    """
    if isinstance(given, Mapping):
        if unknown := set(given) - {"ks", "w1"}:
            raise InputError(f"tolerance has the unknown key {unknown.pop()!r}. Use ks and w1.")
        given = Tolerance(**given)
    if given is None:
        return Tolerance()
    if isinstance(given, Tolerance):
        sets_only_ks = given.ks != Tolerance.ks and given.w1 == Tolerance.w1
        if sets_only_ks and isinstance(claim, Expectation):
            raise InputError(
                f"tolerance sets ks = {given.ks:g}, but a claim about a mean has no KS distance. "
                f"Give one number, as in tolerance={given.ks:g}. It is a share of the term, or "
                "with no term it is in the units of the mean."
            )
        return given
    number = inputs.positive("tolerance", given)
    if isinstance(claim, Expectation):
        return Tolerance(w1=number)
    return Tolerance(ks=number, w1=number * 2.5)


class Estimate(NamedTuple):
    """A value with its 95% interval. It unpacks as a tuple.

    It prints with three decimals, or with significant digits where those would lose the value.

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
        digits = ".3f" if self._suits_decimals() else self._significant_digits()
        return f"{self.value:{digits}} [{self.low:{digits}}, {self.high:{digits}}]"

    def _suits_decimals(self) -> bool:
        """Say whether three decimals show what is known of the value."""
        size = abs(self.value)
        if size >= 0.1:
            return size < 1000
        if 0 < max(map(abs, self)) < 0.0005:
            return False
        if self.low <= 0 <= self.high:
            return True
        return size >= 0.001 and self.high - self.low >= 0.002

    def _significant_digits(self) -> str:
        """Give the format with three digits, or up to six if the ends need them to differ."""
        for digits in (".3g", ".4g", ".5g", ".6g"):
            if format(self.low, digits) != format(self.high, digits):
                return digits
        return ".3g"


@dataclass(frozen=True, repr=False)
class Fit:
    """How a mean approaches its limit, as fitted to the sizes at which the two clearly differ.

    The intervals are of the values that hold as the size tends to its limit. They allow for a
    further term that is smaller by a power of the size from ¼ to 2.

    Attributes
    ----------
    kind : str
        "power" for constant × size^exponent, or "geometric" for constant × exp(exponent × size),
        in which a step size is inverted. It is "power or geometric" if the sizes cannot tell, and
        the numbers are then the power's.
    constant, exponent : Estimate
        Those of the mean less its limit.
    sizes : tuple of float
        The rungs that stand clear of the noise.
    parameter : str
        The symbol for the sizes.

    Examples
    --------
    >>> import compare, limits
    >>> fit = compare.judge({n: 3 / n**2 for n in (10, 100, 1000)}, limits.Expectation()).fit
    >>> fit.kind, round(fit.constant.value, 3), round(fit.exponent.value, 3)
    ('power', 3.0, -2.0)
    """

    kind: str
    constant: Estimate
    exponent: Estimate
    sizes: tuple[float, ...]
    parameter: str

    def __repr__(self) -> str:
        size = self.parameter if self.parameter.isalnum() else f"({self.parameter})"
        if self.kind == "geometric":
            size = f"(1/{size})" if self.sizes[0] > self.sizes[-1] else size
            factor = Estimate(*(math.exp(min(each, 700)) for each in self.exponent))
            digits = 3 + max(-math.floor(math.log10(abs(factor.value - 1) or 1.0)) - 1, 0)
            form = f"is geometric, C ρ^{size}, with ρ = {_with_ends(factor, digits)}"
        else:
            form = f"goes like C {size}^p, with p = {_with_ends(self.exponent)}"
        doubt = " These sizes cannot tell that from a geometric rate." * (" or " in self.kind)
        return f"The mean less its limit {form} and C = {_with_ends(self.constant)}.{doubt}"


NO_FIT = (
    "Neither a power nor a geometric rate fits the mean less its limit within its errors, even "
    "with a smaller term, so there is no fit."
)


def _with_ends(estimate: Estimate, digits: int = 3) -> str:
    """Write an estimate of any size, where `str` has three decimals."""
    value, low, high = (f"{each:.{digits}g}" for each in estimate)
    return f"{value} [{low}, {high}]"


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
    mean_gap, spread_gap : Estimate or None
        The run's mean less the limit's, and the same for the mean absolute deviation. These signed
        gaps are in the unit of `w1`, with the far tails clipped. A point has no spread.
    time : float or None
        The time at which this size was held to the limit. It differs from the check's own where
        whole steps miss that.
    limit, term : float or None
        For an `Expectation`: the two parts of `expected`.
    ratio : Estimate or None
        If it has a term: the mean less the limit, over the term. `mean_gap` is that less 1.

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
    mean_gap: Estimate | None = None
    spread_gap: Estimate | None = None
    time: float | None = None
    limit: float | None = None
    term: float | None = None

    @property
    def ratio(self) -> Estimate | None:
        if self.term is None or self.mean_gap is None:
            return None
        return Estimate(*(1 + each for each in self.mean_gap))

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
        The quantity, with its time and its direction.
    quantity : str
        The same without those, such as "u" or "acceptance rate".
    kind : str
        "marginal", "atom", "dynamics", "acceptance", "independence", "mean" or "expectation". A
        result that an earlier release stored may also have "shape".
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
    noticeable_shift : float or None
        For a marginal of a result that agrees: a claim whose mean was off by this much, in the
        quantity's own units, would not have agreed.
    noticeable_variance : float or None
        The same for the variance, as a share of it. None if the law has no variance.
    fit : Fit or None
        For an `Expectation`: how the mean approaches the limit, if three sizes show that, and a
        power or a geometric rate fits them.
    mismatch : str or None
        For an `Expectation` that disagrees: whether its "limit" is wrong, or its term's
        "exponent", "sign" or "constant".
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
    quantity: str = ""
    noticeable_shift: float | None = None
    noticeable_variance: float | None = None
    fit: Fit | None = None
    mismatch: str | None = None
    _meaning: str = field(default="", repr=False)
    """Words that follow the name on an axis."""
    _radii: tuple[tuple[float, float], ...] = ()
    """For each distance of the last rung: its sampling radius, and the limit's own error."""
    _chance_of_a_gap: float = 0.0
    """That exact draws would seem to have a signed gap."""

    def __repr__(self) -> str:
        return f"{self.name}: {self.verdict}. {self.reason}\n{text.table(self._rows())}"

    def _repr_html_(self) -> str:
        return markup.html_table(self._rows(), f"{self.name}: {self.verdict}. {self.reason}")

    def _rows(self) -> list[tuple[str, ...]]:
        return [row[1:-1] for row in for_people([self])]


def for_people(checks: Sequence[Check]) -> list[tuple[str, ...]]:
    """A check's name stands on its first rung, and its verdict on its last."""
    first = checks[0].rungs[0]
    columns = ("KS [95%]", "W₁ [95%]")
    if first.limit is not None:
        columns = ("mean [95%]", "ratio to the term [95%]" if first.ratio else "gap [95%]")
    rows: list[tuple[str, ...]] = [("check", checks[0].parameter or "draws", *columns, "verdict")]
    for check in checks:
        for i, rung in enumerate(check.rungs):
            size = text.size(rung.size if check.parameter else rung.replicas)
            verdict = check.verdict if rung is check.rungs[-1] else ""
            rows.append(("" if i else check.name, size, *_cells(rung), verdict))
    return rows


def _cells(rung: Rung) -> tuple[str, str]:
    """Write a rung's two distances, or for a claimed mean its value and how far off that is."""
    if rung.limit is None or rung.mean is None or rung.mean_gap is None:
        return str(rung.ks or "–"), str(rung.w1 or "–")
    resolution = max(rung.mean.high - rung.mean.value, abs(rung.mean.value - rung.limit) / 1000)
    value, low, high = (text.resolved(each, resolution) for each in rung.mean)
    return f"{value} [{low}, {high}]", str(rung.ratio or _with_ends(rung.mean_gap, 2))
