"""What every form of LPSA must satisfy. The cases come from `VARIANTS`, so a new one is too."""

from dataclasses import replace

import numpy as np
import pytest

import discrete
import limits
from limitcore import InputError, Schedule
from limitcore.variants import VARIANTS
from tests import reference
from tests.discrete.projected.test_lpsa import PROBLEMS, assert_the_kernel_equals_the_numpy_path
from tests.reference import QUADRATIC
from tests.sampling import Z, moments_z

CALM = Schedule(eta0=0.2, alpha=0.7, beta=0.7, gamma=1)
"""For a variant that has no reference schedule. Even a step that looks ahead is stable here."""
PLANS = {
    name: reference.VARIANTS.get(name) or replace(CALM, variant=name)
    for name in (*VARIANTS, "interval")
}
each_plan = pytest.mark.parametrize("plan", PLANS.values(), ids=PLANS)


@each_plan
@pytest.mark.parametrize(
    "problem", ["reference", pytest.param("wide softmax", marks=pytest.mark.slow)]
)
def test_both_kernels_equal_the_numpy_path(plan, problem):
    assert_the_kernel_equals_the_numpy_path(PROBLEMS[problem](), plan)


@pytest.mark.slow
@each_plan
def test_moments_match_the_exact_forecast(plan):
    x0 = [1, 0, 1]
    run = discrete.lpsa(QUADRATIC, plan, x0=x0, save_at=[1000], replicas=2**17, rng=0)
    steps, both = [run.earlier_times[0], 1000], np.hstack([run.earlier[:, 0], run.values[:, 0]])

    def score(**changes):
        f = limits.lpsa_forecast(QUADRATIC, replace(plan, **changes), x0=x0, save_at=steps)
        cross = f.cross_cov(1, 0)
        return moments_z(both, f.mean.ravel(), np.block([[f.cov[0], cross.T], [cross, f.cov[1]]]))

    other = {"interval": plan.interval + 1} if plan.interval else {"gamma": 1.1 * plan.gamma}
    assert score() < Z < score(**other)
    if plan.variant != "plain":
        assert score(variant="plain") > Z


def test_no_variant_is_left_out_or_is_another_under_a_new_name():
    assert {plan.variant for plan in PLANS.values()} == set(VARIANTS)
    options = {"save_at": [50], "replicas": 4, "rng": 0, "compiled": False}
    runs = [discrete.lpsa(QUADRATIC, replace(CALM, variant=name), **options) for name in VARIANTS]
    assert len({run.values.tobytes() for run in runs}) == len(VARIANTS)


def test_an_unknown_variant_is_refused():
    with pytest.raises(InputError, match="Did you mean 'proxskip'"):
        replace(CALM, variant="proxskp")
