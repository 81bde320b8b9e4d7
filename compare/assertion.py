"""A limit theorem as a test."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

from compare.checking import check
from compare.judging import judge
from compare.measures import Verdict
from compare.results import Result
from compare.verdicts import power
from limitcore import text
from limitcore.errors import InputError, LimitWarning
from limitcore.run import Run

_FLAKY = 0.01
_MARGINAL = ("marginal", "shape", "atom", "expectation")
_NO_DYNAMICS = (
    "Only the marginals were checked, and a sampler that never moves can have perfect ones. Pass "
    "runs that hold states a short lag apart, with a process as the limit. If the marginals are "
    "all that you claim, pass marginals_only=True."
)
_REMEDIES = {
    Verdict.DISAGREES: "Correct the algorithm or the claim. compare.exponent tests a rescaling.",
    Verdict.APPROACHING: "Add a size nearer the limit, or widen the tolerance.",
    Verdict.INCONCLUSIVE: "Do as the first line says, or widen the tolerance.",
}


def assert_agrees(
    subject: object, limit: object = None, *, marginals_only: bool = False, **options: object
) -> Result:
    """Fail a test unless the verdict is `agrees`, so that a limit theorem can guard your code.

    It also fails if the dynamics could not be checked. With the default replicas and tolerance,
    exact draws fail a check at most once in 10,000 times, or once in 250 against a simulated law.
    A pass warns if the whole test could fail by chance once in 100 times.

    Parameters
    ----------
    subject : Result, runs or samples
        A result, or the first argument of `check` or `judge`.
    limit : limit, process or law, optional
        Their second argument. Leave it out for a result.
    marginals_only : bool
        Whether you claim only the laws, and nothing about the dynamics.
    **options
        Their other arguments.

    Returns
    -------
    Result
        If it agrees.

    Raises
    ------
    AssertionError
        On any other verdict. The message shows the deciding check, and what to try.

    Examples
    --------
    >>> import compare, scipy.stats
    >>> normal = scipy.stats.norm(0, 1)
    >>> draws = normal.rvs(50_000, random_state=0)
    >>> compare.assert_agrees(draws, normal, marginals_only=True).verdict
    'agrees'
    >>> compare.assert_agrees(draws + 0.2, normal, marginals_only=True)
    Traceback (most recent call last):
    AssertionError: disagrees...
    """
    __tracebackhide__ = True
    result = _result(subject, limit, options)
    if marginals_only:
        marginals = tuple(each for each in result.checks if each.kind in _MARGINAL)
        result = replace(result, checks=marginals, rates=())
    chance = min(sum(map(power.false_failure, result.checks)), 1.0)
    risk = f"Exact draws would fail this test with a chance of at most {chance:.1g}."
    if chance > _FLAKY:
        risk += f" About {text.size(_steady_replicas(result))} replicas would make that {_FLAKY}."
    if result.verdict != Verdict.AGREES:
        failed = [each for each in result.checks if each.verdict != Verdict.AGREES]
        others = [
            f"Also {each.verdict}: {each.name}" for each in failed if each is not result.deciding
        ]
        lines = [f"{result.verdict}. {result.summary}", repr(result.deciding).partition("\n")[2]]
        advice = f"What to try: {_REMEDIES[result.verdict]}"
        raise AssertionError("\n".join([*lines, *others[:8], result.limit, advice, risk]))
    if result.marginals_only and not marginals_only:
        raise AssertionError(_NO_DYNAMICS)
    if chance > _FLAKY:
        warnings.warn(f"The test passed, but may be flaky. {risk}", LimitWarning, stacklevel=2)
    return result


def _result(subject: object, limit: object, options: dict[str, object]) -> Result:
    if isinstance(subject, Result):
        if limit is not None or options:
            raise InputError("A result has its limit and its options already. Pass it alone.")
        return subject
    if limit is None:
        raise InputError("assert_agrees needs a limit or a law as its second argument.")
    first = subject[0] if isinstance(subject, Sequence) and len(subject) else subject
    function: Callable[..., Result] = check if isinstance(first, Run) else judge
    return function(subject, limit, **options)


def _steady_replicas(result: Result) -> float:
    ks, w1 = power.radii(_FLAKY / (2 * len(result.checks)))
    needed = (
        each.rungs[-1].replicas * (radius * (ks if name == "KS" else w1) / left) ** 2
        for each in result.checks
        for name, radius, left in power.noises(each)
    )
    return text.round_up(max(*needed, 1.0), 2)
