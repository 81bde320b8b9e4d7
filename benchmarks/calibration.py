"""The error rates of the intervals and of the verdicts. Exits with 1 if one is out of bounds.

uv run python -m benchmarks.calibration [--repeats 1000] [--only PART]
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
from limitcore import text
from limits.projected.forecast import propagate
from tests import invariant_samplers, reference
from tests.families import FAMILIES, Family, autoregression

DRAWS, AWAY = 1000, 0.3
SMALL, LARGE = 200, 32_768
CONTROL_REPLICAS = 4096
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


def errs(name, seed):
    """`disagrees` for the right law, three ways; `agrees` at twice the tolerance; a failure."""
    family, rng = FAMILIES[name], generator("verdict", name, seed)

    def verdict(shift, count, sizes=None):
        draw = partial(family.draw, shift, count, rng)
        return compare.judge({n: draw() for n in sizes} if sizes else draw(), family.law).verdict

    exact = verdict(0.0, LARGE)
    return [
        verdict(0.0, SMALL) == "disagrees",
        verdict(0.0, SMALL, (1, 10, 100)) == "disagrees",
        exact == "disagrees",
        verdict(twice(name), LARGE) == "agrees",
        exact != "agrees",
    ]


def unmixed(rho, seed):
    chain = autoregression(rho, 10_000, generator("unmixed", rho, seed))
    return [compare.judge(chain, FAMILIES["Gaussian"].law, chains=1).verdict == "disagrees"]


def caught(name, seed):
    runs, claim = CONTROLS[name](seed, replicas=CONTROL_REPLICAS, ladder=reference.QUICK)

    def forecast(*arguments, **options):
        """It depends on the settings alone, and would be most of the work."""
        if name not in _FORECASTS:
            _FORECASTS[name] = propagate(*arguments, **options)
        return _FORECASTS[name]

    with mock.patch("compare.projected.forecasts.propagate", forecast):
        return [compare.check(runs, claim).verdict == "disagrees"]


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
        ["disagrees: 200", "a ladder of 200", "32,768", "agrees at twice", "exact draws fail"],
        [(0, 0.01)] * 5,
    ),
    "unmixed": (unmixed, (0.99, 0.999, 0.9999, 0.99999), ["disagrees"], [(0, 0.01)]),
    "power": (
        caught,
        CONTROLS,
        ["disagrees"],
        [(0.95, 1)],
    ),
    "bugs": (bug_caught, BUGGY_SAMPLERS, ["assert_invariant fails"], [(0.95, 1)]),
    "invariance": (falsely_failed, RIGHT_SAMPLERS, ["assert_invariant fails"], [(0, 0.001)]),
}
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
    options, failed = parser.parse_args(), False
    with ProcessPoolExecutor(initializer=prepare) as pool:
        for part, (trial, cases, columns, bounds) in PARTS.items():
            if options.only not in (None, part):
                continue
            print(text.table([(f"{part:<28}", *columns)]), flush=True)
            for case in cases:
                repeats = max(options.repeats // 20, 1) if case in COSTLY else options.repeats
                outcomes = pool.map(partial(trial, case), range(repeats), chunksize=10)
                shares = np.mean(np.array(list(outcomes), float), axis=0)
                for share, bound in zip(shares, bounds, strict=True):
                    failed |= not allowed(share, *bound, repeats, noise=part == "coverage")
                cells = (
                    f"{s:<{len(c)}.1%}".replace("nan%", "–   ")
                    for s, c in zip(shares, columns, strict=True)
                )
                print(f"{case!s:<28}", *cells, sep="  ", flush=True)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
