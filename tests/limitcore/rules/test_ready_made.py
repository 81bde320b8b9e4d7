"""Each ready-made rule has the limit that a closed form gives."""

import numpy as np
import pytest

import discrete
import limits
from limitcore import (
    InputError,
    LeastSquares,
    Objective,
    Quadratic,
    Schedule,
    Softmax,
    StochasticGradient,
    rules,
)
from limitcore.rules.programs import prepare
from tests import rules as known
from tests.rules import H

NOISE = np.array([[1, 0.3], [0.3, 0.25]])
PROBLEM, OPTIMUM = Quadratic(H, [-2.5, -1.5], noise_cov=NOISE), np.ones(2)
SD = np.sqrt(NOISE.diagonal())
CORRELATION = NOISE / np.outer(SD, SD)
# Two clients with the rows (a, y). Their gradients at x are a(ax − y).
ROWS, LABELS = np.array([1.0, 1.0, 2.0, 2.0]), np.array([0.0, 2.0, 4.0, 8.0])
CLIENTS = LeastSquares(ROWS[:, None], LABELS, [0, 0, 1, 1], ridge=0)
FIT = ROWS @ LABELS / (ROWS @ ROWS)
GRADIENTS = (ROWS * (ROWS * FIT - LABELS)).reshape(2, 2)
WITHIN, BETWEEN = GRADIENTS.var(axis=1).mean(), GRADIENTS.mean(axis=1).var()

CLOSED_FORMS = {
    "heavy ball": (lambda: rules.heavy_ball(PROBLEM, 0.75), OPTIMUM, -4 * H, 16 * NOISE),
    "nesterov": (lambda: rules.nesterov(PROBLEM, 0.5), OPTIMUM, -2 * H, 4 * NOISE),
    "sign": (
        lambda: rules.sign_sgd(PROBLEM),
        OPTIMUM,
        -((2 / np.pi) ** 0.5) * H / SD[:, None],
        2 / np.pi * np.arcsin(CORRELATION),
    ),
    # As its decay rate nears 1, v is the gradient's variance. What is left is under 1% here.
    "rmsprop": (lambda: rules.rmsprop(PROBLEM, 0.996), OPTIMUM, -H / SD[:, None], CORRELATION),
    "adam": (lambda: rules.adam(PROBLEM, 0.5, 0.996), OPTIMUM, -H / SD[:, None], CORRELATION),
    "td": (
        lambda: rules.td(known.MOVES, known.FEATURES, known.REWARDS, 0.5),
        known.TD_OPTIMUM,
        known.TD_JACOBIAN,
        known.TD_NOISE,
    ),
    "fedavg": (lambda: rules.fedavg(CLIENTS, 3, 2), FIT, -7.5, (3 * WITHIN + 9 * BETWEEN) / 2),
    "gossip": (lambda: rules.gossip(CLIENTS, [[0.8, 0.2], [0.2, 0.8]]), FIT, -2.5, WITHIN / 2),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_the_limit_is_the_closed_form(name):
    make, optimum, jacobian, noise = CLOSED_FORMS[name]
    limit = limits.rule_limit(make())
    assert not limit.notes
    assert limit.optimum == pytest.approx(optimum, abs=0.003)
    for found, exact in ((limit.jacobian, jacobian), (limit.noise_cov, noise)):
        assert np.abs(found - exact).max() < 0.025 * np.abs(exact).max()


def steps(rule, count):
    plan = Schedule.constant(0.1)
    return discrete.iterate(
        rule, plan, save_at=range(1, count + 1), replicas=1, compiled=False
    ).values.ravel()


@pytest.mark.slow
def test_the_first_steps_are_the_textbooks():
    """On x²/2 from 1, with no noise and η = 0.1. The limits cannot tell these apart."""
    exact = Quadratic([[1.0]], noise_cov=0.0)
    assert steps(rules.heavy_ball(exact, 0.5, x0=1), 2) == pytest.approx([0.9, 0.76])
    assert steps(rules.nesterov(exact, 0.5, x0=1), 2) == pytest.approx([0.9, 0.765])
    assert steps(rules.rmsprop(exact, 0.75, x0=1), 1) == pytest.approx([0.8])
    m, v = (0.25 + 0.45) / 0.75, (0.25 + 0.405) / 0.75
    assert steps(rules.adam(exact, 0.5, 0.5, x0=1), 2) == pytest.approx(
        [0.9, 0.9 - 0.1 * m / v**0.5]
    )
    assert steps(rules.fedavg(exact, 3, x0=1), 1) == pytest.approx([0.9**3])


def problems():
    rng = np.random.default_rng(0)
    features, owners = rng.normal(size=(30, 2)), np.arange(30) // 20
    yield Softmax(features, np.arange(30) % 3, owners, ridge=0.1, batch=2, weights="rows")
    yield LeastSquares(features, rng.normal(size=30), owners, ridge=0.1)
    yield Objective("x[0]**4/4 + x[0]*x[1] + 2*x[1]", noise_cov=NOISE)
    yield StochasticGradient(
        lambda x, rng: x**3 + rng.normal(size=x.shape), dim=2, mean=lambda x: x**3
    )


@pytest.mark.slow
@pytest.mark.parametrize("problem", list(problems()))
def test_a_problems_gradient_is_unbiased_and_compiles(problem):
    feasible = problem.feasible
    model = np.linspace(0.2, 1, feasible.size)
    own = problem.gradient(feasible.spread(model)).reshape(feasible.clients, -1)
    for client, wanted in ((None, feasible.shares @ own), (feasible.clients - 1, own[-1])):
        drawn = problem.stochastic_gradient(
            np.tile(model, (40_000, 1)), np.random.default_rng(0), client
        )
        assert (np.abs(drawn.mean(axis=0) - wanted) < 4 * drawn.std(axis=0) / 200).all()
    assert prepare(rules.sign_sgd(problem)).compiled


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: rules.adam("x**2"), "must be a problem"),
        (lambda: rules.adam(Quadratic(H, None, [[1, 1]], noise_cov=1)), "has constraints"),
        (lambda: rules.heavy_ball(PROBLEM, 1), "below 1"),
        (lambda: rules.gossip(PROBLEM, np.eye(2)), "never agree"),
        (lambda: rules.gossip(PROBLEM, [[0.5, 0.5], [0.1, 0.9]]), "transpose of mixing"),
        (lambda: rules.gossip(CLIENTS, np.full((3, 3), 1 / 3)), "2 clients"),
        (lambda: rules.td([[0.5, 0.4], [0, 1]], [[1], [1]], [0, 1], 0.5), "sum to 1"),
        (lambda: rules.td(known.MOVES, [[1], [1]], known.REWARDS, 0.5), "a row for each"),
    ],
)
def test_bad_settings_are_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()
