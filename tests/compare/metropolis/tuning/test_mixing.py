import numpy as np
import pytest

from compare.metropolis.tuning.mixing import SAVES, mixing_of


def draws(dim=3, memory=0.0):
    """Stationary autoregressions, which are N(0, I) at every save."""
    states = np.random.default_rng(0).normal(size=(256, SAVES, dim))
    for k in range(1, SAVES):
        states[:, k] = memory * states[:, k - 1] + (1 - memory**2) ** 0.5 * states[:, k]
    return states


def failure(states, log_densities=None):
    if log_densities is None:
        log_densities = -np.sum(states**2, axis=2) / 2
    factor = np.diag(states.std(axis=(0, 1)))
    return mixing_of(states, log_densities, factor).failure


def test_chains_that_have_mixed_pass_whatever_their_tails_or_a_flat_density():
    assert not failure(draws(memory=0.2))
    assert not failure(np.sinh(5 * draws()))
    assert not failure(draws(), np.zeros((256, SAVES)))


def test_a_long_memory_is_caught():
    assert "R-hat" in failure(draws(memory=0.7))


def test_chains_with_equal_means_and_unequal_spreads_are_caught():
    states = draws()
    states[::2, :, 1] *= 3
    assert "the spread of x[1]" in failure(states, np.zeros((256, SAVES)))


def test_one_chain_in_another_mode_is_caught():
    states = draws()
    states[7, :, 2] += 10
    assert "1 of the 256 chains" in failure(states)


def test_a_small_common_drift_is_caught():
    states = draws()
    states[:, :, 0] += np.linspace(0, 0.4, SAVES)
    assert failure(states) == "x[0] is still drifting"


def test_modes_that_overlap_in_every_coordinate_are_caught():
    states = draws(dim=100)
    assert not failure(states)
    states[::2] += 0.15
    states[1::2] -= 0.15
    assert "a combination of the coordinates" in failure(states)


def test_r_hat_is_that_of_the_autoregressions_known_variance():
    half, memory = SAVES // 2, 0.7
    lags = np.abs(np.subtract.outer(np.arange(half), np.arange(half)))
    between = np.mean(memory**lags)
    within = (1 - between) * half / (half - 1)
    states = draws(dim=1, memory=memory)
    found = mixing_of(states, np.zeros((256, SAVES)), np.eye(1)).r_hat
    # The variance among 512 halves has a relative error of 6%, and so R-hat one of 0.01.
    assert found == pytest.approx(np.sqrt((half - 1) / half + between / within), abs=0.04)
