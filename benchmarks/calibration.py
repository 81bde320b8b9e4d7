"""The error rates of the intervals and of the verdicts. Exits with 1 if one is out of bounds.

uv run python -m benchmarks.calibration [--repeats 1000] [--only PART] [--record]
"""

import argparse
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from unittest import mock

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import compare
import discrete
import limitlab
from benchmarks import calibration_of_means as means
from benchmarks.replay import store
from limitcore import text
from limits.projected.forecast import propagate
from tests import invariant_samplers, reference
from tests.families import FAMILIES, Family, autoregression
from tests.known_crossings import OneDraw

DRAWS, AWAY = 1000, 0.3
SMALL, LARGE = 200, 32_768
LADDER = (1, 10, 100)
CONTROL_REPLICAS = 4096
RECORDED = 100
"""The repetitions of each case whose measurements are stored."""
COVERED = FAMILIES | {"AR(1), ρ = 0.95, short": Family(stats.norm, 0.95)}
DISTANCES = (compare.ks, compare.wasserstein)
CONTROLS = {
    control.__name__: control
    for control in reference.WRONG_LIMITS
    if control not in (reference.fast_ou_clock, reference.fast_reset_clock)
}
"""One control of a wrong clock stands for the three."""
_FORECASTS = {}
STUDENT = invariant_samplers.student
BUGGY_SAMPLERS = {
    "log ratio × 0.9": partial(STUDENT, power=0.9),
    "stale cache": partial(STUDENT, stale=0.02),
}
RIGHT_SAMPLERS = {
    "RWM on 64 t(5)": (STUDENT, {}),
    "RWM on 8 Cauchy": (invariant_samplers.cauchy, {"steps": 20, "replicas": 1024}),
    "Gibbs, in a fixed order": (invariant_samplers.gibbs, {"steps": 20, "replicas": 1024}),
    "a walk on 4 counts": (invariant_samplers.counts, {"steps": 20, "replicas": 1024}),
}


def generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


@cache
def truth(name, shift):
    return COVERED[name].distances(shift)


def covers(name, seed):
    """KS then W₁, each at 0 then away, against the law and then against a second sample."""
    family, rng, found = COVERED[name], generator("cover", name, seed), {}
    count = DRAWS if name in FAMILIES else DRAWS // 10
    for other, shift in product(("law", "sample"), (0.0, AWAY)):
        x = family.draw(shift, count, rng)
        y = family.law if other == "law" else family.draw(0.0, count, rng)
        for i, (distance, true) in enumerate(zip(DISTANCES, truth(name, shift), strict=True)):
            found[other, i, shift] = np.nan
            if np.isfinite(true):
                low, high = distance(x, y).confidence_interval()
                found[other, i, shift] = low <= true <= high
    return [found[key] for key in sorted(found)]


@cache
def twice(name):
    return FAMILIES[name].shift_at(2)


class Judged(list):
    """The outcomes of one repetition, with the studies behind them for the stored measurements."""

    def __init__(self, outcomes, studies):
        super().__init__(outcomes)
        self.studies = studies


def errs(name, seed):
    """`disagrees` for the right law, four ways; `agrees` at twice the tolerance; two failures."""
    family, rng, studies = FAMILIES[name], generator("verdict", name, seed), []

    def verdict(group, shift, count, sizes=None):
        draw = partial(family.draw, shift, count, rng)
        result = compare.judge({n: draw() for n in sizes} if sizes else draw(), family.law)
        studies.append(store.Study.of(result, group, f"{name} {seed}", is_right=not shift))
        return result.verdict

    exact = verdict("one sample of 32,768", 0.0, LARGE)
    small = verdict("one sample of 200", 0.0, SMALL)
    small_ladder = verdict("three rungs of 200", 0.0, SMALL, LADDER)
    far = verdict("one sample at twice the tolerance", twice(name), LARGE)
    ladder = verdict("three rungs of 32,768", 0.0, LARGE, LADDER)
    refuted = [each == "disagrees" for each in (small, small_ladder, exact, ladder)]
    return Judged([*refuted, far == "agrees", exact != "agrees", ladder != "agrees"], studies)


def unmixed(rho, seed):
    chain = autoregression(rho, 10_000, generator("unmixed", rho, seed))
    result = compare.judge(chain, FAMILIES["Gaussian"].law, chains=1)
    study = store.Study.of(result, "chains that have not mixed", f"{rho} {seed}", is_right=True)
    return Judged([result.verdict == "disagrees"], [study])


def caught(name, seed):
    runs, claim = CONTROLS[name](seed, replicas=CONTROL_REPLICAS, ladder=reference.QUICK)

    def forecast(*arguments, **options):
        """It depends on the settings alone, and would be most of the work."""
        if name not in _FORECASTS:
            _FORECASTS[name] = propagate(*arguments, **options)
        return _FORECASTS[name]

    with mock.patch("compare.projected.forecasts.propagate", forecast):
        result = compare.check(runs, claim, threads=1)
    study = store.Study.of(result, "controls with 4,096 replicas", f"{name} {seed}", is_right=False)
    return Judged([result.verdict == "disagrees"], [study])


SEARCHED = {
    "exact": (lambda n: stats.norm(), True),
    "a shift of 3/√n": (lambda n: stats.norm(3 / n**0.5), True),
    "a shift of n^(−1/4)": (lambda n: stats.norm(n**-0.25), True),
    "a shift of 0.1 that stays": (lambda n: stats.norm(0.1 + 1 / n**0.5), False),
    "a spread 3% off": (lambda n: stats.norm(1 / n**0.5, 1.03), False),
}
"""The law at each size, and whether it tends to N(0, 1)."""
HIDDEN = {"a gap that passes through 0": (lambda n: stats.norm(0.03 - 1 / n**0.5), False)}
"""It is exact near n = 1,100, and within the tolerance from there on. So it often agrees."""


def searched(name, seed):
    """A false verdict of `verify`, over all its looks. Then one of `check`, on a fixed ladder."""
    law, is_right = (SEARCHED | HIDDEN)[name]
    options = {"over": "horizon", "rng": generator("search", name, seed), "threads": 1}
    found = limitlab.verify(OneDraw(law), stats.norm(), progress=False, **options)
    runs = discrete.simulate(OneDraw(law), sizes=(100, 1000, 10_000), **options)
    results = (found, compare.check(runs, stats.norm(), threads=1))
    return [result.verdict == ("disagrees" if is_right else "agrees") for result in results]


def fails(sampler, options, rng):
    try:
        compare.assert_invariant(*sampler(), **options, rng=rng)
    except AssertionError:
        return [True]
    return [False]


def bug_caught(name, seed):
    return fails(BUGGY_SAMPLERS[name], {}, generator("bug", name, seed))


def falsely_failed(name, seed):
    return fails(*RIGHT_SAMPLERS[name], generator("invariant", name, seed))


def of_means(trial, name, seed):
    return trial(name, generator("means", trial.__name__, name, seed))


PARTS = {
    "coverage": (
        covers,
        COVERED,
        [
            f"{d}, {at}, {other}"
            for other in ("law", "sample")
            for d in ("KS", "W₁")
            for at in ("0", "away")
        ],
        [(0.95, 1)] * 8,
    ),
    "errors": (
        errs,
        FAMILIES,
        [
            *("disagrees: 200", "a ladder of 200", "32,768", "a ladder of 32,768"),
            *("agrees at twice", "exact draws fail", "on a ladder"),
        ],
        [(0, 0.01)] * 7,
    ),
    "unmixed": (unmixed, (0.99, 0.999, 0.9999, 0.99999), ["disagrees"], [(0, 0.01)]),
    "power": (
        caught,
        CONTROLS,
        ["disagrees"],
        [(0.95, 1)],
    ),
    "search": (searched, SEARCHED, ["verify is wrong", "check is wrong"], [(0, 0.01), (0, 1)]),
    "hidden": (searched, HIDDEN, ["verify is wrong", "check is wrong"], [(0, 0.25), (0, 1)]),
    "means": (
        partial(of_means, means.judged),
        means.JUDGED,
        ["a false verdict", "refused", "the ratio is covered"],
        [(0, 0.01), (0, 0.01), (0.95, 1)],
    ),
    "mean-power": (partial(of_means, means.refuted), means.REFUTED, ["named"], [(0.95, 1)]),
    "mean-fits": (
        partial(of_means, means.fitted),
        means.FITTED,
        ["C is covered", "the exponent is covered", "the kind is right"],
        [(0.95, 1)] * 3,
    ),
    "mean-search": (
        partial(of_means, means.searched),
        means.SEARCHED,
        ["verify is wrong", "verify is firm and right"],
        [(0, 0.01), (0.9, 1)],
    ),
    "bugs": (bug_caught, BUGGY_SAMPLERS, ["assert_invariant fails"], [(0.95, 1)]),
    "invariance": (falsely_failed, RIGHT_SAMPLERS, ["assert_invariant fails"], [(0, 0.001)]),
}
OF_COVERAGE = ("coverage", "means", "mean-fits")
COSTLY = {*BUGGY_SAMPLERS, "RWM on 64 t(5)"}
"""Cases that take seconds each, and get a twentieth of the repeats."""


def allowed(share, low, high, repeats, *, noise):
    """Coverage may fall short by its Monte Carlo error. The other bounds hold as they stand."""
    low = stats.binom.ppf(1e-3, repeats, low) / repeats if noise else low
    return np.isnan(share) or low <= share <= high


def prepare():
    threadpool_limits(1)
    warnings.simplefilter("ignore")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000)
    parser.add_argument("--only", choices=list(PARTS))
    parser.add_argument("--record", action="store_true", help="Store the measurements.")
    options, failed = parser.parse_args(), False
    with ProcessPoolExecutor(initializer=prepare) as pool:
        for part, (trial, cases, columns, bounds) in PARTS.items():
            if options.only not in (None, part):
                continue
            print(text.table([(f"{part:<28}", *columns)]), flush=True)
            studies = []
            for case in cases:
                repeats = max(options.repeats // 20, 1) if case in COSTLY else options.repeats
                outcomes = list(pool.map(partial(trial, case), range(repeats), chunksize=10))
                studies += [s for each in outcomes[:RECORDED] for s in getattr(each, "studies", ())]
                shares = np.mean(np.array(outcomes, float), axis=0)
                for share, bound in zip(shares, bounds, strict=True):
                    failed |= not allowed(share, *bound, repeats, noise=part in OF_COVERAGE)
                cells = (
                    f"{s:<{len(c)}.1%}".replace("nan%", "–   ")
                    for s, c in zip(shares, columns, strict=True)
                )
                print(f"{case!s:<28}", *cells, sep="  ", flush=True)
            if options.record and studies:
                store.write(f"calibration-{part}", studies)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
