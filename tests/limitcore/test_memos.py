"""A model whose callable reads a constant that changes gives the new answer."""

import numpy as np
import pytest

import discrete
import limits
from limitcore import Objective, ProductTarget, Schedule, StochasticGradient


def test_a_product_target_follows_its_callable():
    settings = {"sigma": 1.0}
    target = ProductTarget(lambda x: (x / settings["sigma"]) ** 2 / 2)
    for settings["sigma"] in (1.0, 3.0):
        assert target.law is target.law
        assert target.law.std() == pytest.approx(settings["sigma"])
        assert target.information == pytest.approx(settings["sigma"] ** -2, rel=1e-5)
        run = discrete.rwm(
            target, dim=2, ell=1, x0="stationary", save_at=[0.5], replicas=4096, rng=0
        )
        assert run.values.std() == pytest.approx(
            settings["sigma"], rel=0.05
        )  # 4.5 standard errors.


@pytest.mark.parametrize("kind", ["objective", "sample"])
def test_a_problem_follows_its_callable(kind):
    centre = np.ones(1)
    problems = {
        "objective": Objective(lambda x: ((x - centre) ** 2).sum(axis=1) / 2, noise_cov=1, dim=1),
        "sample": StochasticGradient(
            lambda x, rng: x - centre + rng.normal(size=x.shape), dim=1, mean=lambda x: x - centre
        ),
    }
    for centre[0] in (1.0, 3.0):
        limit = limits.lpsa_limit(problems[kind], Schedule(eta0=1, alpha=0.7))
        assert limit.optimum == pytest.approx(centre)
