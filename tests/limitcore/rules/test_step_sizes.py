"""A rule's steps: their clock, their κ and their time scales."""

import math

import numpy as np
import pytest

from limitcore import InputError, Schedule
from limitcore.rules.step_sizes import StepSizes


@pytest.mark.parametrize(
    "function", [lambda n: min(n / 100, 1) / math.sqrt(n), lambda n: np.log(n + 1) / (n + 3e4)]
)
def test_the_clock_of_a_function_is_the_sum_of_its_steps(function):
    sums = np.cumsum([0, *(function(float(n)) for n in range(1, 60_001))])
    first, last = np.array([0, 50, 16_000, 59_990]), np.array([7, 60_000, 17_000, 60_000])
    clock = StepSizes.of(function, 1).clocks[0]
    assert clock.between(first, last) == pytest.approx(sums[last] - sums[first], rel=1e-8)


@pytest.mark.parametrize(
    ("steps", "kappa"),
    [
        (Schedule(eta0=4, alpha=1, offset=100), 0.25),
        (lambda n: 4 / (n + 10 * n**0.5), 0.25),
        (lambda n: 1 / math.ceil(n / 100), 0.01),
        (lambda n: math.log(n + 1) / n, 0),
        (lambda n: 1 / np.log(n + 1), 0),
    ],
)
def test_kappa_is_the_limit_of_the_steps_of_one_over_eta(steps, kappa):
    assert StepSizes.of(steps, 2).kappas == pytest.approx([kappa, kappa])


def test_a_function_shows_its_offset():
    assert 1e6 <= StepSizes.of(lambda n: (n + 1e6) ** -0.7, 1).offset < 1.5e6


def test_coordinates_share_a_time_scale_if_their_ratio_settles():
    steps = [
        lambda n: 1 / (n + 5),
        Schedule(eta0=3, alpha=0.6),
        lambda n: 4 / n,
        lambda n: np.log(n + 1) / n,
    ]
    found = StepSizes.of(steps, 4)
    assert found.time_scales.ranks == (2, 0, 2, 1)
    assert found.time_scales.ratios == pytest.approx([0.25, 1, 1, 1])
    assert found.kappas == pytest.approx([0.25, 0, 0.25, 0])


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        (lambda n: 1 / (n * np.log(n + 1)), "faster than 1/n"),
        (lambda n: n**-1.5, "faster than 1/n"),
        (lambda n: 0.99**n, "they reach 0"),
        (lambda n: max(1 / n, 1e-3), "do not tend to 0"),
        (lambda n: 2 ** -np.floor(np.log2(n) / 2), "in jumps"),
        (lambda n: 1 / np.log(n), "gives inf at n = 1"),
        (lambda n: 0.1 - 1e-6 * n, "not negative"),
        (lambda n: [0.1, 0.01][int(n)], "failed at n = "),
        (lambda: 1, r"must take \(n\)"),
        (0.1, "must be a Schedule"),
        ([Schedule(eta0=1, alpha=1)], "lists 1 schedules, but x has 2"),
        ([Schedule.constant(0.1), Schedule(eta0=1, alpha=1)], "only falling steps"),
        ([lambda n: n**-0.6, lambda n: (1 + 1 / np.log(n + 1)) / n**0.6], "too slowly to part"),
    ],
)
def test_steps_with_no_limit_are_refused_with_the_reason(steps, words):
    with pytest.raises(InputError, match=words):
        _ = StepSizes.of(steps, 2).time_scales
