import numpy as np
import pytest
from scipy import stats

import discrete
from limitcore import InputError
from tests.sampling import Z, mean_z, moments_z


def scaled(x, rng):
    return x * rng.lognormal(0, 1, x.shape)


def scaled_log_density(y, x):
    return np.sum(-np.log(y) - np.log(y / x) ** 2 / 2, axis=1)


def test_an_asymmetric_proposal_needs_its_density():
    right, wrong = (
        discrete.metropolis_hastings(
            "2*log(x) - x",
            proposal=scaled,
            proposal_log_density=log_q,
            x0=1.0,
            save_at=[60],
            replicas=8192,
            rng=0,
        ).values.ravel()
        for log_q in (scaled_log_density, None)
    )
    assert stats.kstest(right, stats.gamma(3).cdf).pvalue > 1e-4
    assert stats.kstest(wrong, stats.gamma(3).cdf).pvalue < 1e-4


def test_a_symmetric_proposal_that_writes_into_its_argument():
    cov = np.array([[1, 0.6], [0.6, 2]])

    def proposal(x, rng):
        x += rng.uniform(-2, 2, x.shape)
        return x

    run = discrete.metropolis_hastings(
        stats.multivariate_normal([0, 1], cov).logpdf,
        proposal=proposal,
        x0=[0, 0],
        save_at=[0, 99, 100],
        replicas=4096,
        rng=0,
    )
    ends = run.values[:, -1]
    assert moments_z(ends, [0, 1], cov) < Z < moments_z(ends, [0, 1], 1.2 * cov)
    assert run.acceptance[2] == np.mean(ends[:, 0] != run.values[:, 1, 0])
    chances = np.exp(np.minimum(run.diagnostics.log_ratio[:, 2], 0))
    assert mean_z(chances - (ends[:, 0] != run.values[:, 1, 0]), 0) < Z


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x0": -1.0}, "outside the target's support for 9 of 9"),
        ({"x0": np.ones((3, 1))}, "one row for each of the 9"),
        ({"proposal": lambda x, rng: x[:, 0]}, r"must return shape \(9, 1\)"),
        ({"proposal": lambda x: x}, "proposal failed"),
        ({"proposal_log_density": lambda y, x: 0.0}, r"must return shape \(9,\)"),
        ({"proposal": lambda x, rng: x + rng.normal(), "replicas": 99}, "the same noise"),
        ({"save_at": [0.5]}, "whole numbers of steps"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    options = {"proposal": scaled, "x0": 1.0, "save_at": [2], "replicas": 9}
    with pytest.raises(InputError, match=message):
        discrete.metropolis_hastings("log(x) - x", **options | change)
