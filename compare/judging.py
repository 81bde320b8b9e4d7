"""`judge`: samples that are already rescaled, against a law."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from compare.distances.draws import Chains, Draws, as_draws, scalar_draws
from compare.distances.samples import as_law
from compare.driver import marginals, rare
from compare.driver.marginals import OwnUnits
from compare.driver.names import Direction, Title
from compare.driver.units import units_of
from compare.driver.vector import Vector
from compare.means import pairing as means
from compare.measures import Tolerance, ToleranceLike, as_tolerance
from compare.moments import moment_rows, with_moments
from compare.pairing import match_dimensions, your_claim
from compare.results import Result
from compare.verdicts.checks import Judge
from compare.verdicts.comparison import Comparison
from compare.verdicts.ladder import ONE_SAMPLE, Ladder
from limitcore import inputs
from limitcore.description import Description, joined
from limitcore.errors import InputError
from limitcore.inputs import Seed
from limitcore.laws import Distribution, VectorLaw, describe_law, scalar_law
from limits.expectation import Expectation


def judge(
    samples: Mapping[float, ArrayLike] | ArrayLike,
    law: Distribution | VectorLaw | Expectation | ArrayLike,
    *,
    tolerance: ToleranceLike = None,
    expected_rate: float | None = None,
    parameter: str = "n",
    toward: float | None = None,
    chains: Chains = None,
    name: str = "sample",
    rng: Seed = 0,
    over: str | None = None,
) -> Result:
    """Judge whether your own rescaled samples tend to a law.

    It measures the same distances as `check`, and applies the same rule. But samples have no
    dynamics, so only their laws are checked.

    Parameters
    ----------
    samples : dict or array_like
        Draws of shape (draws,) or (draws, dim), keyed by size. One sample with no size asks
        another question: whether these draws have this very law.
    law : law, array_like or Expectation
        One of ours, a frozen SciPy law, or a reference sample. An `Expectation` claims only a mean.
        The samples then need no rescaling, and a plain number stands for a mean with no noise.
    tolerance : Tolerance, float or dict, optional
        How close is close enough. One number is the KS tolerance, and W₁'s is then 2.5 times it.
        For an `Expectation` it is a share of the term, or with no term a gap in the mean.
    expected_rate : float, optional
        The power of the size at which distances should fall, if you know it.
    parameter : str
        The symbol for the sizes in sentences and figures. It changes no verdict.
    toward : {0, inf}, optional
        Where the sizes tend. By default they tend to 0 only if they are step sizes.
    chains : int or sequence of int, optional
        If the draws are states of Markov chains: their number or their lengths, as for `Draws`.
    name : str
        What to call the quantity.
    rng : int or numpy.random.Generator
        Seeds the bootstrap.
    over : {"steps", "horizon", "dimension", "step size"}, optional
        What the sizes are. To disagree, dimensions must span a factor of 16, and the others 100.
        By default they are steps, or step sizes if none is above 1.

    Returns
    -------
    Result
        The verdict, with every check behind it.

    Examples
    --------
    The central limit theorem, for the mean of n exponential variables:

    >>> import compare, numpy as np, scipy.stats
    >>> rng = np.random.default_rng(0)
    >>> means = {n: (rng.gamma(n, size=50_000) - n) / n**0.5 for n in (4, 40, 4_000)}
    >>> compare.judge(means, scipy.stats.norm(0, 1)).verdict
    'agrees'
    >>> compare.judge(means, scipy.stats.norm(0, 1.5)).verdict
    'disagrees'
    """
    inputs.instance("name", name, str, '"sample"')
    if isinstance(law, Expectation) and isinstance(samples, Mapping):
        samples = {size: np.repeat(x, 2) if np.isscalar(x) else x for size, x in samples.items()}
    claimed = law if isinstance(law, Expectation) else as_law("law", law)
    if isinstance(samples, Mapping):
        ladder, draws = rungs_of(samples, parameter, toward, chains, over)
    else:
        ladder, draws = ONE_SAMPLE, [as_draws("samples", samples, chains)]
    if isinstance(claimed, Expectation):
        return judge_mean(name, draws, claimed, ladder, tolerance, expected_rate, rng)
    return judge_all({name: (draws, claimed)}, ladder, tolerance, expected_rate, rng)


def _judge(tolerance: Tolerance, expected_rate: float | None, rng: Seed) -> Judge:
    rate = None if expected_rate is None else inputs.positive("expected_rate", expected_rate)
    return Judge(tolerance, rate, inputs.seed(rng))


def judge_mean(
    name: str,
    draws: Sequence[Draws],
    claim: Expectation,
    ladder: Ladder,
    tolerance: ToleranceLike,
    expected_rate: float | None,
    rng: Seed,
) -> Result:
    """Judge a claim about the mean of one named quantity, from its draws on every rung."""
    judging = _judge(as_tolerance(tolerance, claim), expected_rate, rng)
    if ladder.exact and claim.term is not None:
        raise InputError("A term needs sizes. Give the samples by size, as in {100: a, 1_000: b}.")
    made = means.of_samples(claim, ladder, draws, judging.tolerance.w1, name)
    result = judging.result(made.comparisons, made.ladder, made.replicas)
    description = your_claim(claim._describe(ladder.parameter, name))
    return _described(result, {name: draws}, ladder, judging, description, made.remarks)


def _described(
    result: Result,
    samples: Mapping[str, Sequence[Draws]],
    ladder: Ladder,
    judging: Judge,
    description: Description,
    remarks: Sequence[str],
) -> Result:
    """Add the claim in words, the notes on the samples, and the settings."""
    replicas = [len(each) for each in next(iter(samples.values()))]
    settings = {"names": list(samples), "draws": replicas, **judging.settings}
    if ladder.parameter:
        settings |= {"sizes": ladder.sizes, "over": ladder.over, "parameter": ladder.parameter}
    notes = dict.fromkeys(note for draws in samples.values() for note in draws[-1].notes)
    return replace(
        result,
        limit=str(description),
        _description=description,
        notes=(*notes, *result.notes),
        _findings=(*result._findings, *remarks),
        _settings=settings,
        _seed=judging.seed,
    )


def judge_all(
    claims: Mapping[str, tuple[Sequence[Draws], Distribution | VectorLaw]],
    ladder: Ladder,
    tolerance: ToleranceLike,
    expected_rate: float | None,
    rng: Seed,
) -> Result:
    """Named quantities, each with its draws on every rung and its law, and one error rate."""
    checks: list[Comparison] = []
    remarks: list[str] = []
    for name, (draws, law) in claims.items():
        own, left_out = _checks(name, draws, law, ladder)
        checks += own
        remarks += left_out
    replicas = [len(each) for each in next(iter(claims.values()))[0]]
    judging = _judge(as_tolerance(tolerance), expected_rate, rng)
    result = judging.result(checks, ladder, replicas)
    laws = dict.fromkeys(describe_law(law) for _, law in claims.values())
    samples = {name: draws for name, (draws, _) in claims.items()}
    description = your_claim(joined("; the ", laws))
    result = _described(result, samples, ladder, judging, description, remarks)
    effective = min(check.rungs[-1].effective or np.inf for check in result.checks)
    moments = []
    for name, ((*_, last), law) in claims.items():
        x = last.values.reshape(len(last), -1)
        names = [Title(name).coordinate(j, last.dim) for j in range(last.dim)]
        worth = min(effective, len(last))
        moments += moment_rows(names, x, law, weights=last.weights, effective=worth)
    return with_moments(result, moments)


def _checks(
    name: str, draws: Sequence[Draws], law: Distribution | VectorLaw, ladder: Ladder
) -> tuple[list[Comparison], list[str]]:
    """Give the marginal checks of one quantity, and the words on what they leave out."""
    if isinstance(law, VectorLaw) and law.dim > 1:
        for each in draws:
            match_dimensions(law.dim, each.dim)
    else:
        law = scalar_law(law)
        draws = [scalar_draws(name, each) for each in draws]
    samples = [each.values.reshape(len(each), -1) for each in draws]
    about = Comparison(name=name, quantity=name, designs=draws)
    vector = Vector(about, Title(name), samples, [law] * len(samples))
    geometry = OwnUnits(partial(units_of, law, samples))
    left_out = rare.too_rare(samples, vector.laws, ladder)
    checks = marginals.at_one_time(vector, geometry, Direction(np.ones(1)), left_out)
    return checks, rare.in_words(left_out, vector.title, ladder)


def rungs_of(
    samples: object,
    parameter: str,
    toward: float | None,
    chains: Chains = None,
    over: str | None = None,
) -> tuple[Ladder, list[Draws]]:
    if not isinstance(samples, Mapping) or not samples:
        raise InputError("samples must map each size to its draws, as in {100: a, 1_000: b}.")
    by_size = {inputs.positive("A size", size): draws for size, draws in samples.items()}
    ladder = Ladder.of(list(by_size), over, parameter, toward)
    return ladder, [
        as_draws(f"The sample at {ladder.label(n)}", by_size[n], chains) for n in ladder.sizes
    ]
