import numpy as np
import pytest
from scipy import stats

import compare
import limits
from limitcore import InputError, Run
from limits import Jump, JumpDiffusion

SIZES = (10, 100, 1000)


def ladder(paths, times):
    """`paths(rng)` gives the limit itself, on every rung."""
    return [Run(paths(np.random.default_rng(n)), times, size=n) for n in SIZES]


def gbm(rng, times=(0.5, 1.0)):
    w = rng.normal(0, 0.5**0.5, (32_768, 2)).cumsum(axis=1)
    return np.exp((1 - 0.125) * np.array(times) + 0.5 * w)


def test_a_simulated_law_is_as_accurate_as_asked_and_its_interval_covers():
    sde = JumpDiffusion(drift="x", diffusion="x/2")
    law, exact = sde.law(1, x0=1.0), stats.lognorm(0.5, scale=np.exp(0.875))
    assert compare.ks(law.draws, exact).statistic < 0.006
    sample = gbm(np.random.default_rng(0))[:, 1]
    assert compare.ks(sample, law).confidence_interval().low == 0
    assert compare.ks(1.04 * sample, law).confidence_interval().low > 0


@pytest.mark.slow
def test_the_step_follows_the_tolerance():
    runs, sde = ladder(gbm, [0.5, 1]), JumpDiffusion(drift="x", diffusion="abs(x)/2")
    results = [compare.check(runs[-1], sde, x0=1.0, tolerance=ks) for ks in (0.05, 0.02)]
    loose, tight = (float(r.notes[0].split("steps of ")[1].split()[0]) for r in results)
    assert tight < loose
    assert [r.verdict for r in results] == ["agrees"] * 2


@pytest.mark.slow
def test_the_wrong_interpretation_disagrees():
    sde = JumpDiffusion(drift="x", diffusion="x/2", interpretation="stratonovich")
    assert compare.check(ladder(gbm, [0.5, 1]), sde, x0=1.0).verdict == "disagrees"


@pytest.mark.slow
def test_a_rotation_is_told_from_its_reverse():
    ou = limits.OrnsteinUhlenbeck([[1, 2], [-2, 1]], np.eye(2))
    runs = ladder(
        lambda g: limits.solve(ou, x0="stationary", save_at=[0, 0.3], rng=g).values, [0, 0.3]
    )
    for turn, verdict in ((2, "agrees"), (-2, "disagrees")):
        drift = ["-x[0] - w*x[1]", "w*x[0] - x[1]"]
        sde = JumpDiffusion(drift=drift, diffusion=[1, 1], parameters={"w": turn})
        assert compare.check(runs, sde).verdict == verdict


@pytest.mark.slow
def test_an_atom_that_the_solver_misses_by_a_hair_is_no_disagreement():
    def decay(rng):  # Back to 1 at the rate 1, and falling like e^(−t) in between.
        return np.exp(-np.minimum(rng.exponential(size=(32_768, 1)), 1.0))

    for rate, verdict in ((1, "agrees"), (1.5, "disagrees")):
        sde = JumpDiffusion(drift="-x", jumps=Jump(rate="r", size="1 - x"), parameters={"r": rate})
        assert compare.check(ladder(decay, [1]), sde, x0=1.0).verdict == verdict


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"diffusion": 1}, "has not forgotten its start"),
        ({"drift": "sin(t) - x", "diffusion": 1}, "depends on t"),
        pytest.param(
            {"drift": "x**2", "diffusion": 1},
            "cannot be simulated, even in the shortest affordable steps",
            marks=pytest.mark.slow,
        ),
        ({"drift": ["-x[0]", "-x[1]"]}, "dimension 2"),
    ],
)
def test_a_claim_with_no_stationary_law_is_refused(terms, message):
    run = Run(np.random.default_rng(0).normal(size=(100, 1)), [1])
    with pytest.raises(InputError, match=message):
        compare.check(run, JumpDiffusion(**terms))
