import numpy as np
import pytest

import discrete
import limits
from limitcore import InputError, Schedule, StochasticGradient
from limitcore.tails import index_without_variance

COUNT = 2**20


def spikes(chance, size):
    return lambda rng: rng.normal(size=COUNT) + (rng.random(COUNT) < chance) * size(rng)


HEAVY = {
    "Cauchy": (lambda rng: rng.standard_cauchy(COUNT), 1),
    "t(1.9)": (lambda rng: rng.standard_t(1.9, COUNT), 1.9),
    "Pareto": (lambda rng: rng.pareto(1.5, COUNT), 1.5),
    "rare Cauchy": (spikes(0.01, lambda rng: 100 * rng.standard_cauchy(COUNT)), 1),
}
LIGHT = {
    "t(2.5)": lambda rng: rng.standard_t(2.5, COUNT),
    "log-normal": lambda rng: rng.lognormal(0, 2, COUNT),
    "clipped": lambda rng: rng.standard_t(1.5, COUNT).clip(-1000, 1000),
    "rare event": lambda rng: 1.0 * (rng.random(COUNT) < 1e-4),
    "rare spikes": spikes(1e-4, lambda rng: 1000 * rng.normal(size=COUNT)),
    "spikes": spikes(1e-3, lambda rng: 100 * rng.lognormal(size=COUNT)),
}


@pytest.mark.parametrize("name", HEAVY)
def test_a_tail_with_no_variance_gets_its_index(name):
    """Hill's estimate from 2,048 draws has a relative error of 2.2%."""
    draw, index = HEAVY[name]
    assert index_without_variance(draw(np.random.default_rng(0))) == pytest.approx(index, rel=0.09)


@pytest.mark.parametrize("name", LIGHT)
def test_a_wild_noise_that_has_a_variance_passes(name):
    assert index_without_variance(LIGHT[name](np.random.default_rng(0))) is None


def student(degrees, mean):
    def sample(x, rng):
        return x + rng.standard_t([30, degrees], x.shape)

    return StochasticGradient(sample, dim=2, mean=mean)


@pytest.mark.slow
@pytest.mark.parametrize("mean", [lambda x: x, None])
def test_noise_with_no_variance_runs_but_gets_no_gaussian_limit(mean):
    problem, plan = student(1.5, mean), Schedule(eta0=1, alpha=0.7)
    with pytest.raises(InputError, match=r"tail too heavy.*coordinate 1.*s\^−1\.5"):
        limits.lpsa_limit(problem, plan)
    if mean:
        assert np.isfinite(discrete.lpsa(problem, plan, save_at=[5], replicas=8).values).all()


def test_student_noise_with_a_variance_gets_its_limit():
    limit = limits.lpsa_limit(student(3, lambda x: x), Schedule(eta0=1, alpha=0.7))
    assert limit.u.var()[1] == pytest.approx(1.5, rel=0.1)
