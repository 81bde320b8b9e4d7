from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import compare
import limits
from limitcore import InputError, LimitWarning, Quadratic, Schedule
from limits.projected.planning import steps_to_reach
from tests.reference import HESSIAN, LINEAR, NOISE, QUADRATIC, anes, federation


@pytest.mark.parametrize(
    "problem",
    [lambda: QUADRATIC, pytest.param(anes, marks=pytest.mark.slow)],
    ids=["quadratic", "anes96"],
)
@pytest.mark.slow
def test_the_plan_reaches_its_target_within_15_percent_of_its_cost(problem):
    plan = limits.lpsa_plan(problem(), target=3e-4, projection_price=30)
    trial = compare.try_plan(plan)
    assert 0.85 < trial.cost.low / plan.cost < trial.cost.high / plan.cost < 1.15
    hopeful = replace(plan, steps=round(0.7 * plan.steps))
    assert compare.try_plan(hopeful).cost.low > 1.15 * hopeful.cost


@pytest.mark.slow
def test_no_schedule_nearby_or_on_a_grid_is_cheaper():
    plan = limits.lpsa_plan(QUADRATIC, target=1e-3, projection_price=30)
    names, own = ("alpha", "beta", "eta0", "gamma"), plan.schedule
    grid = product((0.7, 1), (0.1, 0.5), (0.1, 0.5), (0.1, 0.5))
    others = [Schedule(**dict(zip(names, values, strict=True))) for values in grid]
    others += [replace(own, **{n: k * getattr(own, n)}) for n, k in product(names, (0.8, 1.25))]
    reaches = ((s, steps_to_reach(QUADRATIC, s, plan.x0, plan.target, 1e5)) for s in others)
    costs = [replace(plan, schedule=s, steps=steps).cost for s, steps in reaches if steps]
    assert len(costs) > len(others) / 2
    assert plan.cost < min(costs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "other"),
    [
        (
            Quadratic([[1, 0.8], [0.8, 1]], [1, 0.8], [[0, 1]], noise_cov=np.diag([0.01, 10])),
            (1, 1),
        ),
        (Quadratic(np.diag([1, 1, 1e5]), [1, 1, 1], [[0, 0, 1]], noise_cov=1), (1, 1)),
        (Quadratic(np.diag([1e-3, 1]), [1e-3, 1], noise_cov=0), (1.7, 0.02)),
    ],
    ids=["g = 0", "steep across the constraint", "no noise"],
)
def test_a_plan_is_no_dearer_than_the_obvious_choice(problem, other):
    plan = limits.lpsa_plan(problem, target=1e-3, projection_price=100)
    schedule = Schedule(eta0=other[0], alpha=other[1])
    steps = steps_to_reach(problem, schedule, plan.x0, plan.target, 1e6)
    assert plan.cost <= 1.02 * replace(plan, schedule=schedule, steps=steps).cost


def test_a_learning_rate_at_which_minibatches_diverge_is_warned_of():
    with pytest.warns(LimitWarning, match="may diverge"):
        limits.lpsa_intervals(federation(5, "equal"), eta0=0.2, steps=100)


@pytest.mark.slow
def test_plain_sgd_is_planned_near_the_cramer_rao_bound():
    inverse = np.linalg.inv(HESSIAN)
    plan = limits.lpsa_plan(Quadratic(HESSIAN, LINEAR, noise_cov=NOISE), target=1e-4)
    assert plan.projections == 0
    assert 1 < plan.steps * plan.target / np.trace(inverse @ NOISE @ inverse) < 1.5


@pytest.mark.parametrize(("eta0", "alpha"), [(0.05, 0), (0.4, 0.6)], ids=["constant", "decaying"])
def test_the_table_of_intervals_matches_a_simulation(eta0, alpha):
    rows = limits.lpsa_intervals(QUADRATIC, eta0=eta0, alpha=alpha, steps=1003, intervals=[1, 10])
    assert [(row.interval, row.rounds) for row in rows] == [(1, 1003), (10, 101)]
    for row, other in (rows, rows[::-1]):
        value, _, high = compare.try_interval(QUADRATIC, row, replicas=16_384)
        error = (high - value) / 1.96
        assert abs(row.excess_loss - value) < 4.5 * error < abs(other.excess_loss - value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 100}, "already meets"),
        pytest.param({"target": 1e-20}, "no schedule that reaches", marks=pytest.mark.slow),
        ({"target": 1e-3, "step_price": 0}, "step_price must be above 0"),
        ({"target": 1e-3, "variant": "debaised"}, "Did you mean 'debiased'"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(options, message):
    with pytest.raises(InputError, match=message):
        limits.lpsa_plan(QUADRATIC, **options)
