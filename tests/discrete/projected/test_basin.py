"""Leaps on a formula with several wells: refused if replicas leave one, and otherwise unchanged."""

import numpy as np
import pytest

import discrete
from discrete.projected import basin
from discrete.projected.journey import LPSASetup
from discrete.projected.landscape import Landscape
from discrete.projected.lpsa import unchecked_leaps
from limitcore import InputError, Objective, Schedule
from tests.sampling import Z, moments_z

WELLS = Objective("x**4/4 - x**2/2 + 0.02*x", noise_cov=1, near=[-1])
LEFT, SADDLE, RIGHT = np.sort(np.roots([1, 0, -1, 0.02]))
HOT, COOL = Schedule(eta0=0.5, alpha=0.8), Schedule(eta0=0.05, alpha=0.6)
slow = pytest.mark.slow


def run(problem, plan, x0, saves=(10**10,), **options):
    options = {"replicas": 2048, "rng": 0} | options
    return discrete.lpsa(problem, plan, save_at=saves, x0=x0, **options)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "leaps"])
@pytest.mark.parametrize("saves", [[10**4, 10**10], [10**10]])
def test_replicas_in_another_well_are_not_pulled_out_of_it(saves, method):
    with pytest.raises(InputError, match=rf'outside it.*x = {RIGHT:.4g}\. Use method = "steps"'):
        run(WELLS, HOT, [0], saves, method=method)


def test_steps_keep_each_replica_in_its_well():
    right = run(WELLS, HOT, [0], [10**3, 10**5]).values[..., 0] > SADDLE
    assert np.array_equal(right[:, 0], right[:, 1])
    assert right.mean() == pytest.approx(0.48, abs=Z * 0.5 / 2048**0.5)


@pytest.mark.parametrize(
    ("plan", "x0", "saves"),
    [(COOL, [1], [10**10]), (HOT, [LEFT], [10**10]), (COOL, [0.1], [3])],
    ids=["all start elsewhere", "a few are thrown out", "an early save"],
)
def test_other_ways_out_of_the_basin_are_refused(plan, x0, saves):
    with pytest.raises(InputError, match="outside it"):
        run(WELLS, plan, x0, saves, method="leaps", record=lambda x: x**2)


def test_a_late_escape_is_foreseen():
    plan = Schedule.constant(0.05)
    right = run(WELLS, plan, [LEFT], [100, 10**5], method="steps").values[..., 0] > SADDLE
    assert right.any(axis=0).tolist() == [False, True]
    with pytest.raises(InputError, match=r"may still leave it.*0\.27 high"):
        run(WELLS, plan, [LEFT])


@pytest.mark.parametrize("x0", [LEFT, -0.9, -2.0])
@pytest.mark.slow
def test_a_run_that_stays_in_its_well_leaps_as_if_unchecked(x0):
    found = run(WELLS, COOL, [x0])
    unchecked = unchecked_leaps(LPSASetup(WELLS, COOL, np.array([x0])), [10**10], 2048, 0)
    assert found.leapt.all()
    assert np.array_equal(found.values, unchecked.values)
    variance = COOL.step_size(10**10) / (2 * (3 * LEFT**2 - 1))
    assert moments_z(found.values[:, 0], LEFT, np.array([[variance]])) < Z
    assert moments_z(found.values[:, 0], LEFT, np.array([[1.5 * variance]])) > Z


@pytest.mark.parametrize(
    "variant", ["plain", *(pytest.param(name, marks=slow) for name in ("debiased", "proxskip"))]
)
@pytest.mark.slow
def test_wells_under_a_constraint_and_rare_projections(variant):
    f = "x[0]**4/4 - x[0]**2/2 + (x[1] - x[0])**2/2 + x[2]**2/2 + x[2]"
    problem = Objective(f, noise_cov=1, constraints=[[0, 0, 1]], near=[-1, -1, 0])
    plan = Schedule(eta0=0.03, alpha=0.6, beta=0.6, variant=variant)
    options = {"saves": [10**7], "method": "leaps", "replicas": 256}
    with pytest.raises(InputError, match=r"towards x = \[1, 1, 0\]"):
        run(problem, plan, [0, 0, 0], **options)
    found = run(problem, plan, [-1, -1, 0], **options)
    assert np.abs(found.values[:, 0, :2] + 1).max() < 0.01


@slow
def test_replicas_on_a_plateau_are_not_taken_to_have_arrived(monkeypatch):
    monkeypatch.setattr(basin, "_PILOT_WORK", 1e6)
    with pytest.raises(InputError, match="not have come down"):
        run(Objective("-exp(-x**2)", noise_cov=1), COOL, [5])


@slow
def test_a_curved_valley_is_one_basin():
    valley = Objective("(1 - x[0])**2 + 10*(x[1] - x[0]**2)**2", noise_cov=1, near=[1, 1])
    found = run(valley, Schedule(eta0=0.01, alpha=0.5), [-1, 1], replicas=256, method="leaps")
    assert np.abs(found.values - 1).max() < 0.01


@pytest.mark.slow
def test_a_convex_formula_takes_no_pilot(monkeypatch):
    monkeypatch.setattr(basin, "_Pilot", None)
    found = run(Objective("log(cosh(x - 1))", noise_cov=1), HOT, [3])
    assert np.abs(found.values - 1).max() < 1e-3


@pytest.mark.parametrize(
    ("f", "near", "barrier"),
    [
        ("x**2/2 - x**3/3", [0], 1 / 6),
        ("-cos(x)", [0], 2),
        ("-exp(-x**2)", [0], 1),
        ("x[0]**4/4 - x[0]**2/2 + 5*(x[1] - x[0]**2)**2 + x[2]**2", [1, 1, 0], 1 / 4),
    ],
)
def test_the_barrier_is_the_lowest_way_out(f, near, barrier):
    landscape = Landscape(Objective(f, noise_cov=1, near=near), COOL, np.array(near, float))
    with np.errstate(all="ignore"):
        assert landscape.barrier == pytest.approx(barrier, rel=0.01)
