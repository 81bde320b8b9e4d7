"""Runs of a user's sampler are compared in one metric, or refused because they have none."""

import numpy as np
import pytest

import compare
import discrete
from limitcore import InputError
from tests.compare.metropolis.tuning import oracles

STEPS = (0.7, 1.1, 1.6, 2.4)
EYE = np.eye(3)


def walk(deviations, *, dim=3, steps=40, replicas=2000, seed=0, **options):
    return discrete.metropolis_hastings(
        lambda x: -(x**2).sum(axis=1) / 2,
        proposal=lambda x, rng: x + deviations * rng.normal(size=x.shape),
        x0=np.random.default_rng(seed).normal(size=(replicas, dim)),
        save_at=[steps],
        replicas=replicas,
        rng=seed,
        **options,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("stated", "unit"),
    [
        (lambda h: {"cov": h * h * EYE, "step_size": h}, 1),
        (lambda h: {"cov": h * h * EYE}, 1),
        (lambda h: {"cov": h * h * EYE, "step_size": 1}, 1),
        (lambda h: {"cov": h * EYE, "step_size": h**0.5}, 1),
        (lambda h: {"cov": 9 * EYE} if h > 1.5 else {}, 1),
        (lambda h: {"cov": 4 * EYE}, 2),
        (lambda h: {"cov": EYE, "step_size": h / 2}, 2),
    ],
)
def test_covariances_that_are_multiples_have_the_peak_of_the_quadrature(stated, unit):
    best = oracles.best_of(oracles.gaussian_walk(3), 0.1, 5)[0]
    runs = [walk(h, seed=seed, **stated(h)) for seed, h in enumerate(STEPS)]
    step = compare.efficiency(runs).curves[0].step
    assert abs(step.value - best / unit) <= step.high - step.low < 0.15 * step.value


@pytest.mark.parametrize("dim", [40, 100])
@pytest.mark.slow
def test_the_noise_of_a_measured_covariance_is_no_other_shape(dim):
    ells = {1.2: 512, 2.4: 700, 3.6: 1000}
    runs = [walk(ell / dim**0.5, dim=dim, replicas=count) for ell, count in ells.items()]
    step = compare.efficiency(runs).curves[0].step
    best = oracles.best_of(oracles.gaussian_walk(dim), 0.1, 5)[0]
    assert abs(step.value - best) <= step.high - step.low


@pytest.mark.parametrize(
    ("run", "words"),
    [
        (lambda h: {"deviations": np.array([h, 1, 1])}, "differ in shape"),
        (
            lambda h: {"deviations": np.array([h, 1, 1]), "cov": np.diag([h * h, 1, 1])},
            "differ in shape",
        ),
        (lambda h: {"deviations": h, "cov": np.diag([4, 1, 1])}, "cov of a run contradicts"),
        (lambda h: {"deviations": h, "cov": EYE, "step_size": h * h}, "step_size contradicts"),
        (lambda h: {"deviations": h, "step_size": h % 1}, "step_size contradicts"),
        (lambda h: {"deviations": 1.0, "step_size": h}, "step_size contradicts"),
    ],
)
def test_runs_with_no_common_metric_are_refused_for_that(run, words):
    runs = [walk(steps=2, **run(h)) for h in STEPS]
    with pytest.raises(InputError, match=words):
        compare.efficiency(runs)
