"""The trials of `benchmarks.calibration` that are about claimed means."""

from typing import NamedTuple

import numpy as np
from scipy import stats

import compare
import limitlab
from limits import Expectation
from tests.known_crossings import OneDraw

SIZES, REPLICAS = (10, 100, 1000), 32_768
HALF = Expectation(term="0.5/n")
NOISES = {
    "squared normal": lambda rng, shape: rng.standard_normal(shape) ** 2,
    "lognormal": lambda rng, shape: rng.lognormal(-1.125, 1.5, shape),
    "indicator": lambda rng, shape: 10.0 * (rng.random(shape) < 0.1),
    "Student's, 3": lambda rng, shape: 1 + rng.standard_t(3, shape),
}
"""Each has the mean 1."""


class Ratio(NamedTuple):
    """The true mean over the claimed term 0.5/n, as a function of n."""

    of: object
    is_right: bool = True
    noise: str = "squared normal"
    replicas: int = REPLICAS
    shares_noise: bool = False
    """Whether the rungs are correlated, as the saves of one run are."""

    def samples(self, rng, sizes=SIZES):
        noise = NOISES[self.noise](rng, (len(sizes), self.replicas))
        if self.shares_noise:
            noise = np.where(rng.random(noise.shape) < 0.9, noise[0], noise)
        return {n: 0.5 / n * self.of(n) * each for n, each in zip(sizes, noise, strict=True)}


JUDGED = {
    "exact": Ratio(lambda n: 1),
    "exact, 200 replicas": Ratio(lambda n: 1, replicas=200),
    **{f"exact, {noise}": Ratio(lambda n: 1, noise=noise) for noise in list(NOISES)[1:]},
    "1 + 5/n, correlated": Ratio(lambda n: 1 + 5 / n, shares_noise=True),
    "1 + n^(−0.1)": Ratio(lambda n: 1 + n**-0.1),
    "1 − 0.3 n^(−0.1)": Ratio(lambda n: 1 - 0.3 * n**-0.1),
    "1 + 1/log n": Ratio(lambda n: 1 + 1 / np.log(n)),
    "a hump": Ratio(lambda n: 1 + (n / 316) ** 0.5 / (1 + n / 316)),
    "twice the tolerance": Ratio(lambda n: 1.1, is_right=False),
    "1.1, lognormal": Ratio(lambda n: 1.1, is_right=False, noise="lognormal"),
    "an exponent, through 1": Ratio(lambda n: (n / 1000) ** 0.2, is_right=False),
}
REFUTED = {
    "sign": Ratio(lambda n: -1),
    "constant": Ratio(lambda n: 1.3),
    "exponent": Ratio(lambda n: n**0.2),
    "limit": Ratio(lambda n: 1 + n / 10),
}
FITTED = {
    "a power": Ratio(lambda n: 1),
    "with 1 + 5/n": Ratio(lambda n: 1 + 5 / n),
    "with 1 + 1/√n": Ratio(lambda n: 1 + n**-0.5),
    "with 1 + n^(−1/4)": Ratio(lambda n: 1 + n**-0.25),
    "correlated": Ratio(lambda n: 1 + 5 / n, shares_noise=True),
    "lognormal": Ratio(lambda n: 1, noise="lognormal"),
    "geometric": Ratio(lambda n: n * 0.98**n),
}
SEARCHED = {
    "exact": Ratio(lambda n: 1),
    "1 + 30/n": Ratio(lambda n: 1 + 30 / n),
    "1 + n^(−1/4)": Ratio(lambda n: 1 + n**-0.25),
    "1.1 + 30/n": Ratio(lambda n: 1.1 + 30 / n, is_right=False),
    "0.9 + 3/√n, through 1": Ratio(lambda n: 0.9 + 3 / n**0.5, is_right=False),
}


def _is_false(result, case):
    return result.verdict == ("disagrees" if case.is_right else "agrees")


def judged(name, rng):
    """A false verdict, a refusal of the tail, and whether the last rung's interval covers."""
    case = JUDGED[name]
    try:
        result = compare.judge(case.samples(rng), HALF)
    except limitlab.InputError:
        return [False, True, True]
    _, low, high = result.leading.rungs[-1].ratio
    return [_is_false(result, case), False, low <= case.of(SIZES[-1]) <= high]


def refuted(name, rng):
    """Whether it disagrees, and names the right part."""
    return [compare.judge(REFUTED[name].samples(rng), HALF).leading.mismatch == name]


def fitted(name, rng):
    """Whether the constant and the exponent are covered, and the kind is right."""
    fit = compare.judge(FITTED[name].samples(rng), Expectation()).fit
    if fit is None:
        return [False, False, False]
    kind, exponent = ("geometric", np.log(0.98)) if name == "geometric" else ("power", -1)
    truths = ((fit.constant, 0.5), (fit.exponent, exponent))
    return [*(each.low <= true <= each.high for each, true in truths), fit.kind == kind]


def searched(name, rng):
    """A false verdict of `verify`, over all its looks, and whether it ends with the firm one."""
    case = SEARCHED[name]
    algorithm = OneDraw(lambda n: stats.expon(scale=0.5 / n * case.of(n)))
    result = limitlab.verify(algorithm, HALF, over="horizon", rng=rng, threads=1, progress=False)
    return [_is_false(result, case), result.verdict == ("agrees" if case.is_right else "disagrees")]
