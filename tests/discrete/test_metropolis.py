import numpy as np
import pytest
from scipy import stats

import discrete
from limitcore import InputError, ProductTarget
from tests.reference import DOUBLE_WELL, GAUSSIAN
from tests.sampling import Z, mean_z


@pytest.mark.parametrize("x0", [2.0, "stationary"])
@pytest.mark.parametrize("dim", [1, 7, 8])
def test_the_kernel_equals_the_numpy_path(x0, dim):
    options = {
        "ell": 1,
        "dim": dim,
        "keep": dim,
        "x0": x0,
        "save_at": [0, 1, 5.3],
        "replicas": 45,
        "rng": 0,
    }
    fast = discrete.rwm(DOUBLE_WELL, **options)
    plain = discrete.rwm(ProductTarget(lambda x: x**4 / 4 - x**2 / 2), **options)
    np.testing.assert_allclose(fast.values, plain.values, atol=1e-9)


def test_the_chain_reaches_a_target_with_a_boundary():
    run = discrete.rwm(ProductTarget("x - log(x)"), ell=2, dim=2, x0=1.0, save_at=[200], rng=0)
    assert stats.kstest(run.values.ravel(), stats.gamma(2).cdf).pvalue > 1e-4
    assert stats.kstest(run.values.ravel(), stats.gamma(2.1).cdf).pvalue < 1e-4


def test_one_dimensional_acceptance_is_the_closed_form():
    run = discrete.rwm(GAUSSIAN, proposal_sd=3, dim=1, x0="stationary", save_at=[0, 1], rng=0)
    moved = np.diff(run.values[:, :, 0]) != 0
    assert mean_z(moved, 2 / np.pi * np.arctan(2 / 3)) < Z
    assert mean_z(moved, 2 / np.pi * np.arctan(2 / (3 * 2**0.5))) > Z


def test_the_path_is_linear_between_steps():
    x = discrete.rwm(
        GAUSSIAN, ell=1, dim=4, x0=2.0, save_at=[1, 1.05, 1.25], replicas=99, rng=0
    ).values
    np.testing.assert_allclose(x[:, 1], 0.8 * x[:, 0] + 0.2 * x[:, 2])


def test_a_run_prints_both_conventions():
    run = discrete.rwm(GAUSSIAN, proposal_sd=0.5, dim=8, x0=0.0, save_at=[1], replicas=1)
    assert "ell = 1 (classical ell 1.414), proposal_sd = 0.5" in repr(run)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"proposal_sd": 1}, "exactly one"),
        ({"x0": -1.0}, "outside the target's support"),
        ({"x0": "cold"}, "stationary"),
        ({"keep": 9}, "keep must be"),
        ({"dim": 2.5}, "dim must be a whole number"),
        ({"rng": -1}, "rng must be"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        discrete.rwm(
            ProductTarget("x - log(x)"), **{"ell": 1, "dim": 8, "x0": 1.0, "save_at": [1]} | change
        )
