"""Count the verdicts on right and wrong limits. Exits with 1 if any verdict is false.

It also does if fewer than half of the automatic ladders agree.

uv run python -m benchmarks.verdicts [--seeds 3] [--only samplers] [--record]
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import stats

import compare
import discrete
import limits
from benchmarks.replay import store
from discrete.projected.journey import LPSASetup
from limitcore import Bridge, HilbertTarget, ProductTarget, Quadratic, text
from limitcore.inputs import DEFAULT_REPLICAS
from limitlab.projected.ladder import choose_sizes
from tests import reference
from tests.reference import LONG, QUADRATIC, SHORT, STEPS, grid


def random_quadratic(rng):
    """Of dimension 1 to 5, with uneven curvatures, noise of any rank, and any regime."""
    dim = rng.integers(1, 6)
    rotation = np.linalg.qr(rng.normal(size=(dim, dim)))[0]
    curvatures = 10 ** rng.uniform(-1, 0.5, dim)
    noise = rng.normal(size=(dim, rng.integers(1, dim + 1))) * 10 ** rng.uniform(-1, 1)
    constraints = rng.normal(size=(rng.integers(dim), dim))
    hessian = rotation * curvatures @ rotation.T
    problem = Quadratic(hessian, rng.normal(size=dim), constraints, noise_cov=noise @ noise.T)
    alpha, beta = rng.choice([0.5, 0.8, 1]), rng.choice([0, 0.25, 0.45, 0.5, 0.55, 0.7, 0.9, 1])
    eta0 = rng.uniform(0.6, 3) / curvatures.min() if alpha == 1 else 10 ** rng.uniform(-1, 0)
    return problem, reference.schedule(alpha, beta, eta0, 10 ** rng.uniform(-0.7, 0.7))


def lpsa_settings(seed):
    """Each one's group, problem and schedule, and whether it also gets the short ladder."""
    rng = np.random.default_rng(seed)
    for _ in range(60):
        yield "random quadratics", *random_quadratic(rng), False
    for variant in ("debiased", "proxskip", "interval") * 12:
        problem, plan = random_quadratic(rng)
        if variant == "interval":
            plan = replace(plan, beta=0, gamma=1, interval=rng.integers(2, 30))
        else:
            plan = replace(plan, beta=min(plan.beta, 0.8), variant=variant)
        # Random debiased schedules often blow up, so η₀ is lowered until they start calmly.
        while plan.gain(1, problem.steepest(problem.start(None))) > 2:
            plan = replace(plan, eta0=plan.eta0 / 2, alpha=min(plan.alpha, 0.8))
        yield "random quadratics, variants", problem, plan, False
    families = {
        "quadratic, 43 settings": (QUADRATIC, reference.SETTINGS),
        "quadratic, β = 0.9 and 1": (QUADRATIC, grid(STEPS, (0.9, 1))),
        "anes96": (reference.anes(), grid([(1, 10), (0.6, 1)], (0, 0.4, 0.5, 0.8))),
    }
    for name, (problem, plans) in families.items():
        yield from ((name, problem, plan, True) for plan in plans)


def right_limits(seed):
    for name, problem, plan, also_short in lpsa_settings(seed):
        for ladder in (LONG, SHORT)[: 1 + also_short]:
            case = reference.lpsa_case(plan, seed, problem, ladder)
            yield f"{name}, to n = {ladder[-1]:,}", (problem, plan), *case


def automatic_ladders(seed):
    for name, problem, plan, _ in lpsa_settings(seed):
        setup = LPSASetup(problem, plan, problem.start(None))
        sizes = choose_sizes(setup, DEFAULT_REPLICAS, compare.Tolerance(), "auto").sizes
        yield f"{name}, automatic", (plan, sizes), *reference.lpsa_case(plan, seed, problem, sizes)


def wrong_limits(seed):
    for case in reference.WRONG_LIMITS:
        yield "wrong limits", case.__name__, *case(seed)
    for case, ladder in reference.FAR_LADDERS.items():
        yield "wrong limits, by leaps", case.__name__, *case(seed, ladder=ladder)


POTENTIALS = ("x**2/2", "x**4/4 - x**2/2", "log(cosh(x)) + x/2", "exp(x) - x", "2*log(1 + x**2)")
STARTS = (0.0, 2.0, 10.0, stats.uniform(-1, 4), "stationary")
WALK_STEPS = (0.5, 1.0, 2.5)
LANGEVIN_STEPS = (0.3, 0.8, 1.5)


def right_samplers(seed):
    for target, x0, ell in product(map(ProductTarget, POTENTIALS), STARTS, WALK_STEPS):
        runs = reference.chains(target, x0, seed, ell)
        yield "RWM, products", (target, x0, ell), runs, limits.rwm_limit(target, ell=ell, x0=x0)
    for target, ell in product(map(ProductTarget, POTENTIALS), LANGEVIN_STEPS):
        options = {"ell": ell, "x0": "stationary", "rng": seed}
        runs = [discrete.mala(target, dim=n, save_at=[1], **options) for n in (8, 64, 512)]
        yield "MALA", (target, ell), runs, limits.mala_limit(target, ell=ell)
    for target, x0, ell, observables in function_spaces():
        runs = reference.chains(target, x0, seed, ell, **observables)
        yield "RWM, Hilbert", (target, x0, ell), runs, limits.rwm_limit(target, ell=ell, x0=x0)


def function_spaces():
    """28 settings on bridges, and 12 on targets whose Ψ reads finitely many modes."""
    paths = ("line", "2*sin(pi*t)", "prior", "stationary")
    spaces = {
        reference.LINEAR_BRIDGE: paths,
        reference.TRANSITION: paths,
        Bridge("15*x**2/2", beta=1, ends=[0, 1]): paths,
        Bridge("(x[0]**2 - 1)**2 + (x[1] - x[0]**2)**2", beta=2, ends=[[-1, 1], [1, 1]]): (
            "line",
            "stationary",
        ),
        HilbertTarget("j**-1.5", "x[0]**4 - 2*x[0]*x[1]"): ([3, -1], "2*j**-0.75", "stationary"),
        HilbertTarget("2**-j", "10*(x[0] + x[2] - 1)**2"): (0, stats.uniform(0, 1), "stationary"),
    }
    for (target, starts), ell in product(spaces.items(), (0.6, 1.7)):
        observables = {"points": [0.3]} if isinstance(target, Bridge) else {}
        observables["functionals"] = {"square": "x[0]**2"}
        for x0 in starts:
            yield target, x0, ell, observables


KINDS = {
    "lpsa": right_limits,
    "automatic": automatic_ladders,
    "samplers": right_samplers,
    "wrong": wrong_limits,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", nargs="+", choices=list(KINDS))
    parser.add_argument("--verbose", action="store_true", help="Print every verdict.")
    parser.add_argument("--record", action="store_true", help="Store the measurements.")
    options = parser.parse_args()
    tally, false = defaultdict(Counter), 0
    for kind in options.only or KINDS:
        studies = []
        for seed in range(options.seeds):
            for number, (family, setting, runs, limit) in enumerate(KINDS[kind](seed)):
                result = compare.check(runs, limit)
                tally[family][result.verdict] += 1
                name = f"number {number}, seed {seed}"
                studies.append(store.Study.of(result, family, name, is_right=kind != "wrong"))
                if options.verbose:
                    print(
                        family, name, setting, result.verdict, result.summary, sep=": ", flush=True
                    )
                if (result.verdict == "disagrees") != (kind == "wrong"):
                    false += 1
                    print(f"False verdict, seed {seed}: {setting}\n{result.deciding}\n", flush=True)
        if options.record:
            store.write(f"verdicts-{kind}", studies)
    verdicts = list(compare.Verdict)[::-1]
    rows = [(family, *(str(counts[v]) for v in verdicts)) for family, counts in tally.items()]
    print(text.table([("", *verdicts), *rows]))
    automatic = sum((counts for name, counts in tally.items() if "automatic" in name), Counter())
    raise SystemExit(bool(false) or 2 * automatic["agrees"] < automatic.total())


if __name__ == "__main__":
    main()
