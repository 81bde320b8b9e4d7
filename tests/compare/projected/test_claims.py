import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import InputError, Quadratic
from limits import JumpDiffusion
from tests.reference import (
    QUADRATIC,
    lpsa_case,
    schedule,
)


@pytest.mark.slow
def test_lpsa_against_its_reset_limit_as_an_equation():
    # At n = 10⁴ one replica in 100 has just been reset, which takes half the tolerance in KS.
    run, limit = lpsa_case(schedule(1, 0.6, 1.5, 2), 0, ladder=(100, 10**4, 10**6))
    right = limit.v_process
    assert compare.check(run, right).verdict == "agrees"
    for rate, verdict in ((2, "agrees"), (3, "disagrees")):
        size = [f"-x[{i}]" for i in range(3)]
        sde = JumpDiffusion(drift=right.drift, jump_rate=rate, jump_size=size)
        result = compare.check(run, sde, of="v")
        assert (result.verdict, result.checks[-1].name) == (verdict, "gap between projections")
    assert compare.sample_paths(run, sde, of="v").limit.min() >= 0


@pytest.mark.slow
def test_lpsa_against_a_nonlinear_equation():
    problem = Quadratic(hessian=[[1]], linear=[0], noise_cov=[[1]])
    run = discrete.lpsa(problem, schedule(1, 0, 2, 1), save_at=[100, 1000, 10_000], rng=0)
    for drift, verdict in (("-0.75*x - x**3/1000", "agrees"), ("-0.75*x**3", "disagrees")):
        result = compare.check(run, JumpDiffusion(drift=drift, diffusion=1))
        assert (result.verdict, result.marginals_only) == (verdict, False)


OU = limits.OrnsteinUhlenbeck([[1, 1], [0, 1]], np.eye(2))


@pytest.mark.parametrize(
    ("claim", "options", "message"),
    [
        (OU, {}, "dimension 2, but the run has dimension 3"),
        ("norm", {}, "must come from lpsa_limit"),
        (stats.norm(), {"of": "w"}, '"u" or "v"'),
        (stats.norm(), {"direction": [0, 0, 0]}, "direction is zero"),
        (limits.PoissonReset([1, 1, 1], 1), {"of": "u"}, "does not apply"),
    ],
)
def test_a_claim_that_does_not_fit_is_refused(claim, options, message):
    run = discrete.lpsa(QUADRATIC, schedule(0.8, 0.7, 0.5), save_at=[10], replicas=10)
    with pytest.raises(InputError, match=message):
        compare.check(run, claim, **options)
