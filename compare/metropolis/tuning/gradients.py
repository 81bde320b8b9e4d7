"""Allow for the rounding of a log density, in its values and in the gradient of its differences."""

import numpy as np

from discrete.metropolis.densities.density import (
    SHORTEST_DIFFERENCE,
    Density,
    difference_step,
    differences,
)
from discrete.metropolis.densities.rounding import noise_of, noise_of_jumps
from limitcore.errors import InputError
from limitcore.inputs import Array

LARGEST_NOISE = 0.01
"""A noise σ in the values lowers the acceptance rate of RWM or MALA by about σ²."""
LARGEST_NOISE_FOR_HMC = 0.003
"""HMC may accept nearly all at its best step, and then loses about σ/2."""
_LARGEST_ERROR = 0.05
"""The error that differences may put into a log acceptance ratio, whose own spread is about 1."""
_STATES = 256
_REMEDY = (
    "Compute log_density in float64 throughout, and leave out any large constant before it is "
    "added: a cast or a subtraction afterwards does not bring the digits back."
)


def rounding_in_words(noise: float) -> str:
    return (
        f"The values of log_density are rounded, with a noise of about {noise:.2g}, which is "
        f"enough to change what is accepted. {_REMEDY}"
    )


def require_precise_values(density: Density, states: Array, factor: Array, most: float) -> None:
    """Refuse a density whose rounding would change the acceptance rate, whatever the gradient."""
    noise = noise_of(density.log, states, factor)
    if noise > most:
        raise InputError(rounding_in_words(noise))


def noise_for_differences(density: Density, states: Array, factor: Array) -> float:
    """Measure the noise that differences must overcome. Jumps count, as they hide the slope."""
    return max(noise_of(density.log, states, factor), noise_of_jumps(density.log, states, factor))


def require_precise_differences(
    density: Density, states: Array, factor: Array, noise: float, reach: Array
) -> None:
    """Refuse differences that no step makes both free of the noise and true to the slope.

    An error e in the gradient changes the log acceptance ratio by about ‖e @ reach‖.
    """
    step = difference_step(noise, density.dim)
    if step == SHORTEST_DIFFERENCE:
        return
    x = states[:_STATES]
    finer = differences(density.log, factor, x, step)
    with np.errstate(all="ignore"):
        change = differences(density.log, factor, x, 2 * step) - finer
        errors = np.linalg.norm(change @ reach, axis=1)
    # An error above 1 costs no more than one rejection.
    measured = np.fmin(errors, 1.0).mean()
    expected = noise / (2**0.5 * step) * np.linalg.norm(np.linalg.solve(factor, reach))
    if max(measured, expected) > _LARGEST_ERROR:
        raise InputError(
            f"The values of log_density are rounded or jump, with a noise of about {noise:.2g}, so "
            f"differences cannot give its gradient well enough. {_REMEDY} Or give gradient=, or "
            'use sampler="rwm".'
        )


def check_gradient(density: Density, states: Array, factor: Array) -> None:
    """Hold a user's gradient against differences. A tenth of the states may lie on kinks."""
    assert density.gradient is not None
    x = states[:64]
    noise = noise_for_differences(density, states, factor)
    step = difference_step(noise, density.dim)
    with np.errstate(all="ignore"):
        wanted = differences(density.log, factor, x, step) @ factor
        coarser = differences(density.log, factor, x, 2 * step) @ factor
    is_smooth = (np.isfinite(wanted) & np.isfinite(coarser)).all(axis=1)
    wanted = wanted[is_smooth]
    errors = np.linalg.norm(density.gradient(x)[is_smooth] @ factor - wanted, axis=1)
    rounding = 3 * noise * (density.dim / 2) ** 0.5 / step
    truncation = np.linalg.norm(coarser[is_smooth] - wanted, axis=1)
    is_close = errors <= 0.01 * np.linalg.norm(wanted, axis=1) + 1e-3 + rounding + truncation
    if np.count_nonzero(~is_close) > len(x) / 10:
        raise InputError(
            "gradient does not match differences of log_density. It must be the gradient of the "
            "log density itself, not of its negative. Correct it, or leave it out."
        )
