"""A rounded density has the answer of the exact one, or is refused for its rounding."""

import numpy as np
import pytest

import compare
from discrete.metropolis.densities.density import differences
from discrete.metropolis.densities.rounding import noise_of, noise_of_jumps
from limitcore import InputError
from tests.compare.metropolis.tuning import oracles
from tests.compare.metropolis.tuning.test_tune import assert_finds, gaussian, is_near

STATES = np.random.default_rng(0).normal(size=(256, 10))
OPTIONS = {"x0": np.zeros(10), "rng": 0, "max_steps": 20_000, "compiled": False}


def single(offset):
    return lambda x: (gaussian(x) - offset).astype(np.float32)


def cast_back(offset):
    return lambda x: single(offset)(x).astype(float) + offset


def double(offset):
    return lambda x: gaussian(np.asarray(x, float)) - offset


def beside_a_smooth_term(offset):
    return lambda x: 0.9 * cast_back(offset)(x) + 0.1 * gaussian(x)


@pytest.mark.parametrize(
    ("density", "spacing"),
    [
        (single(1e4), 2**-10),
        (single(1e9), 2**6),
        (cast_back(1e4), 2**-10),
        (cast_back(1e7), 1),
        (double(1e13), 2**-9),
        (lambda x: gaussian(x).round(1), 0.1),
    ],
)
def test_the_noise_is_that_of_a_uniform_error_within_the_spacing(density, spacing):
    assert noise_of(density, STATES, np.eye(10)) == pytest.approx(spacing / 12**0.5, rel=0.3)


@pytest.mark.parametrize(
    "density",
    [gaussian, lambda x: -np.abs(x).sum(axis=1), lambda x: gaussian(x) - (x[:, 0] > 0)],
)
def test_a_kink_or_a_single_jump_is_no_noise(density):
    assert noise_of(density, STATES, np.eye(10)) < 1e-12
    assert noise_of_jumps(density, STATES, np.eye(10)) < 1e-7


def test_a_difference_beside_an_edge_is_one_sided():
    def density(x):
        return np.where((x > 0).all(axis=1), -x @ [2, 3], -np.inf)

    slopes = differences(density, np.eye(2), np.array([[0.01, 1.0]]), step=0.1)
    assert slopes[0] == pytest.approx([-2, -3])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("density", "gradient"),
    [
        (single(1e4), None),
        (cast_back(1e5), None),
        (double(1e13), None),
        (single(50), np.negative),
        (single(1e5), np.negative),
    ],
)
def test_mala_on_a_rounded_gaussian_has_the_peak_of_the_quadrature(density, gradient):
    tuned = compare.tune(density, sampler="mala", gradient=gradient, **OPTIONS)
    assert_finds(tuned, oracles.best_of(oracles.gaussian_leapfrog(10), 0.5, 2.5))
    assert tuned.gradient == ("given" if gradient else "differences")
    assert not is_near(tuned.step, 0.731)  # That is the step when the gradient is noise.


@pytest.mark.slow
@pytest.mark.parametrize("offset", [1e3, 1e4])
def test_hmc_on_a_rounded_gaussian_has_the_peak_of_the_quadrature(offset):
    tuned = compare.tune(single(offset), sampler="hmc", length=2, **OPTIONS)
    assert_finds(tuned, oracles.best_hamiltonian(10, 2))
    assert not is_near(tuned.acceptance, 0.644)


@pytest.mark.slow
def test_rwm_bears_a_rounding_that_is_slight():
    tuned = compare.tune(single(2e5), **OPTIONS)
    assert_finds(tuned, oracles.best_of(oracles.gaussian_walk(10), 0.1, 5))
    assert not tuned.rule.failures


@pytest.mark.slow
@pytest.mark.parametrize(
    ("density", "options", "words"),
    [
        (single(1e6), {}, "rounded.*float64"),
        (single(1e9), {}, "rounded.*float64"),
        (cast_back(1e7), {}, "rounded.*float64"),
        (lambda x: gaussian(x) + 1e15, {"sampler": "mala"}, "rounded.*large constant"),
        (single(1e7), {"sampler": "mala", "gradient": np.negative}, "rounded.*float64"),
        (single(1e5), {"sampler": "hmc", "length": 20}, "rounded.*give gradient="),
        (beside_a_smooth_term(2e6), {"sampler": "mala"}, "rounded.*give gradient="),
        (single(1e4), {"sampler": "mala", "gradient": lambda x: -1.1 * x}, "does not match"),
    ],
)
def test_too_coarse_a_rounding_and_a_wrong_gradient_are_refused(density, options, words):
    with pytest.raises(InputError, match=words):
        compare.tune(density, **OPTIONS | options)
