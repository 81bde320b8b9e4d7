import numpy as np
import pytest

import compare
import limits
from limitcore import Run
from tests import reference
from tests.compare.outcomes import verdicts
from tests.reference import (
    LONG,
)

OU = limits.OrnsteinUhlenbeck([[1, 1], [0, 1]], np.eye(2))


@pytest.mark.parametrize(
    "process", [OU, limits.PoissonReset([1.0, -1.0], 2.0)], ids=["ou", "reset"]
)
def test_own_paths_with_perfect_marginals_but_no_motion_disagree(process):
    def ladder(freeze):
        for seed, size in enumerate(reference.LONG):
            values = limits.solve(process, x0="stationary", save_at=[1, 1.3], rng=seed).values
            yield Run(values[:, [0, 0]] if freeze else values, [1, 1.3], size=size)

    assert compare.check(list(ladder(False)), process).verdict == "agrees"
    frozen = compare.check(list(ladder(True)), process)
    assert (verdicts(frozen, "marginal"), frozen.verdict) == ({"agrees"}, "disagrees")


def test_own_paths_from_a_point_are_compared_with_the_law_at_that_time():
    solved = limits.solve(OU, x0=[2, 1], save_at=[0, 0.3, 0.6], rng=0)
    assert compare.check(Run(solved.values, solved.times), OU).verdict == "agrees"
    later = Run(solved.values[:, 1:], solved.times[1:])
    assert compare.check(later, OU, x0=[2, 1]).verdict == "agrees"
    assert compare.check(later, OU).verdict == "inconclusive"


def test_a_rotation_is_told_from_its_reverse():
    m = np.array([[1, 3], [-3, 1]])
    right, wrong = (limits.OrnsteinUhlenbeck(drift, np.eye(2)) for drift in (m, m.T))
    solved = (limits.solve(right, x0="stationary", save_at=[0.1, 0.25], rng=n) for n in LONG)
    runs = [Run(run.values, run.times, size=n) for run, n in zip(solved, LONG, strict=True)]
    assert compare.check(runs, right).verdict == "agrees"
    assert compare.check(runs, wrong).verdict == "disagrees"


def test_an_atom_that_is_missed_by_rounding_agrees():
    reset = limits.PoissonReset([1], 2)
    run = limits.solve(reset, x0=0.0, save_at=[0, 0.3], rng=0)
    assert compare.check(Run(run.values.astype(np.float32), run.times), reset).verdict == "agrees"
