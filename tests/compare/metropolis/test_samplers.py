from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import InputError, ProductTarget, Run
from limitcore.run import recorded
from tests.reference import DOUBLE_WELL, GAUSSIAN, LINEAR_BRIDGE, TRANSITION, chains

WATCHED = {"points": [0.25], "functionals": {"side": lambda path: np.tanh(path).mean(axis=1)}}
QUICK = {"sizes": (4, 16, 64), "replicas": 8192}


@cache
def walks():
    return chains(GAUSSIAN, 2.0, 0, keep=2)


def named(result, verdict):
    return {c.name.partition(" at t")[0] for c in result.checks if c.verdict == verdict}


def test_the_further_checks_agree_and_each_rejects_a_wrong_ell():
    result = compare.check(walks(), limits.rwm_limit(GAUSSIAN, ell=1, x0=2.0))
    further = {"acceptance rate", "log acceptance ratio"}
    assert result.verdict == "agrees"
    assert further | {"dependence of two coordinates in size"} < named(result, "agrees")
    wrong = compare.check(walks(), limits.rwm_limit(GAUSSIAN, ell=2.5, x0=2.0))
    assert further <= named(wrong, "disagrees")


def test_the_autocorrelation_sees_a_clock_that_is_a_fifth_too_fast():
    runs, speed = chains(GAUSSIAN, "stationary", 0), 1.2 * 0.4795
    right, fast = (
        compare.check(runs, limits.rwm_limit(GAUSSIAN, x0="stationary", **pace))
        for pace in ({"ell": 1}, {"coefficients": (speed, 2 * speed)})
    )
    found = next(check for check in right.checks if check.name.startswith("correlation"))
    assert found.rungs[-1].expected == pytest.approx(np.exp(-0.5 * 0.479500122187))
    assert right.verdict == "agrees"
    assert "correlation of Z with its value" in named(fast, "disagrees")


def test_a_wrong_acceptance_rate_alone_decides_and_is_quoted():
    def doctored(run):
        lowered = replace(run.diagnostics, log_ratio=run.diagnostics.log_ratio - 1)
        return recorded(**vars(run) | {"diagnostics": lowered})

    result = compare.check([*map(doctored, walks())], limits.rwm_limit(GAUSSIAN, ell=1, x0=2.0))
    assert named(result, "disagrees") == {"acceptance rate", "log acceptance ratio"}
    rate = next(check for check in result.checks if check.name.startswith("acceptance"))
    expected = limits.rwm_coefficients(1, 3.00782962, 1).acceptance
    assert rate.rungs[-1].expected == pytest.approx(expected)
    assert f"against {expected:.3g}" in rate.reason


@pytest.mark.parametrize(
    ("second", "caught"),
    [
        (lambda x, y: y, set()),
        (lambda x, y: y + 0.3 * x, {"dependence of two coordinates"}),
        (lambda x, y: (y - 1.5) * abs(x - 1.5), {"dependence of two coordinates in size"}),
    ],
)
def test_coordinates_that_stay_dependent_disagree(second, caught):
    def own(run):
        x, y = np.moveaxis(run.values, -1, 0)
        return Run(np.stack([x, second(x, y)], axis=-1), run.times, size=run.size)

    result = compare.check([*map(own, walks())], limits.rwm_limit(GAUSSIAN, ell=1, x0=2.0))
    assert caught <= named(result, "disagrees")
    assert result.verdict == ("disagrees" if caught else "agrees")


def test_a_schedule_from_a_law():
    ell, x0 = [[0, 1.5], [1, 0.6]], stats.uniform(1, 2)
    runs = chains(GAUSSIAN, x0, 0, ell)
    assert compare.check(runs, limits.rwm_limit(GAUSSIAN, ell=ell, x0=x0)).verdict == "agrees"
    assert compare.check(runs, limits.rwm_limit(GAUSSIAN, ell=1.5, x0=x0)).verdict == "disagrees"


@pytest.mark.parametrize(
    ("x0", "wrong"),
    [("line", {"coefficients": (0.4795, 0.959)}), ("stationary", {"ell": 2**0.5})],
)
def test_transition_paths_agree_and_a_wrong_twin_does_not(x0, wrong):
    runs = chains(TRANSITION, x0, 0, times=[0.5], sizes=(8, 32, 128), replicas=2**14, **WATCHED)
    right, twin = (
        compare.check(
            runs, limits.rwm_limit(TRANSITION, x0=x0, particles=2**15, **pace), tolerance=t
        )
        for pace, t in (({"ell": 1}, 0.035), (wrong, 0.02))
    )
    assert (right.verdict, twin.verdict) == ("agrees", "disagrees")
    assert {"mode 3", "path x(0.25)", "side", "mean of S"} < named(right, "agrees")


@pytest.mark.parametrize(("x0", "dim"), [("line", 32), ("sin(pi*t)", 512)])
def test_reference_sizes_at_which_mode_1_is_within_0_0125(x0, dim):
    # The reference is one measurement too, so its bound is taken as one on the interval's low end.
    values = discrete.rwm(LINEAR_BRIDGE, ell=1, dim=dim, x0=x0, save_at=[1], replicas=8192, rng=0)
    law = limits.rwm_limit(LINEAR_BRIDGE, ell=1, x0=x0, particles=2**15).law(1)
    assert compare.ks(values.values[:, 0, 0], law).confidence_interval().low < 0.0125
    early = discrete.rwm(LINEAR_BRIDGE, ell=1, dim=2, x0=x0, save_at=[1], replicas=8192, rng=0)
    assert compare.ks(early.values[:, 0, 0], law).confidence_interval().low > 0.0125


def test_a_ladder_on_which_psi_still_sways_the_chain_is_not_called_wrong():
    runs = chains(LINEAR_BRIDGE, "8*sin(pi*t)", 0, **QUICK)
    limit = limits.rwm_limit(LINEAR_BRIDGE, ell=1, x0="8*sin(pi*t)", particles=2**14)
    for ladder in (runs, [Run(run.values, run.times, size=run.size) for run in runs]):
        result = compare.check(ladder, limit)
        assert result.verdict == "inconclusive"
        assert "still sway each acceptance" in result.summary


def test_saves_between_the_few_steps_of_mala_are_not_held_against_it():
    options = {"ell": 0.5, "x0": "stationary"}
    runs = [discrete.mala(GAUSSIAN, dim=n, save_at=[0.6], rng=1, **options) for n in (32, 128, 512)]
    assert compare.check(runs, limits.mala_limit(GAUSSIAN, **options)).verdict != "disagrees"


@pytest.mark.parametrize("target", [GAUSSIAN, ProductTarget("log(cosh(x)) + x**2/4")])
def test_mala_agrees_with_its_limit_and_not_with_the_walks(target):
    options = {"ell": 0.9, "x0": "stationary"}
    runs = [
        discrete.mala(target, dim=n, save_at=[1], replicas=8192, rng=0, **options)
        for n in (64, 512, 1728)
    ]
    right, wrong = (
        compare.check(runs, limit(target, **options), tolerance=0.045)
        for limit in (limits.mala_limit, limits.rwm_limit)
    )
    assert (right.verdict, wrong.verdict) == ("agrees", "disagrees")


def test_runs_and_limits_that_do_not_belong_together_are_refused():
    options = {"dim": 4, "x0": "prior", "save_at": [1], "replicas": 9, "compiled": False}
    product = limits.rwm_limit(DOUBLE_WELL, ell=1, x0=0.0)
    with pytest.raises(InputError, match="same target"):
        compare.check(discrete.rwm(TRANSITION, ell=1, **options), product)
    with pytest.raises(InputError, match="count steps"):
        compare.check(discrete.pcn(TRANSITION, step=1, **options), product)
    with pytest.raises(InputError, match=r"only from.*can run"):
        limits.mala_limit(GAUSSIAN, ell=1, x0=0.0)
