"""Each ready-made rule has the limit that a closed form gives."""

from itertools import combinations

import numpy as np
import pytest
from scipy.linalg import solve_discrete_lyapunov

import discrete
import limits
from limitcore import (
    InputError,
    LeastSquares,
    LimitWarning,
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
from tests.sampling import Z, mean_z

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
CHAIN = (known.MOVES, known.FEATURES, known.REWARDS, 0.5)
# Two states and two actions. A reward depends on the next state too.
MOVES = np.array([[[0.8, 0.2], [0.3, 0.7]], [[0.1, 0.9], [0.6, 0.4]]])
REWARDS = np.array([[[0.0, 1.0], [-1.0, 2.0]], [[0.5, 2.0], [1.0, -1.0]]])
POLICY = np.array([[0.6, 0.4], [0.3, 0.7]])


def stationary(moves):
    return np.linalg.matrix_power(moves, 1024)[0]


def q_learning_limit():
    """Give Q* by value iteration, with J and Σ. The errors at Q* are martingale differences."""
    q = np.zeros((2, 2))
    for _ in range(100):
        targets = REWARDS + 0.5 * q.max(axis=1)
        q = (MOVES * targets).sum(axis=2)
    visits = (stationary(np.einsum("sa,sat->st", POLICY, MOVES))[:, None] * POLICY).ravel()
    greedy = (MOVES[..., None] * np.eye(2)[q.argmax(axis=1)]).reshape(4, 4)
    variances = (MOVES * (targets - q[..., None]) ** 2).sum(axis=2).ravel()
    return q.ravel(), -visits[:, None] * (np.eye(4) - 0.5 * greedy), np.diag(visits * variances)


def gradient_td_limit(name, ratio):
    """At w = 0, each part's noise is a multiple of TD(0)'s."""
    a = -known.TD_JACOBIAN
    c = known.FEATURES.T * stationary(known.MOVES) @ known.FEATURES
    of_theta = {"tdc": [-a, a.T - c], "gtd2": [0 * a, a.T]}[name]
    multiples = np.array([name == "tdc", ratio])
    return (
        np.append(known.TD_OPTIMUM, [0, 0]),
        np.block([of_theta, [-ratio * a, -ratio * c]]),
        np.kron(np.outer(multiples, multiples), known.TD_NOISE),
    )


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
        lambda: rules.td(*CHAIN),
        known.TD_OPTIMUM,
        known.TD_JACOBIAN,
        known.TD_NOISE,
    ),
    "fedavg": (lambda: rules.fedavg(CLIENTS, 3, 1), FIT, -7.5, 3 * WITHIN + 9 * BETWEEN),
    "q-learning": (lambda: rules.q_learning(MOVES, REWARDS, 0.5, POLICY), *q_learning_limit()),
    "tdc": (lambda: rules.tdc(*CHAIN, ratio=2), *gradient_td_limit("tdc", 2)),
    "gtd2": (lambda: rules.gtd2(*CHAIN, ratio=2), *gradient_td_limit("gtd2", 2)),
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
    # PyTorch's buffer is 1 and then 1.35, and its steps are 0.1 × 1.5 and 0.1 × 1.525.
    assert steps(rules.nesterov(exact, 0.5, x0=1), 2) == pytest.approx([0.85, 0.6975])
    assert steps(rules.rmsprop(exact, 0.75, x0=1), 1) == pytest.approx([0.8])
    m, v = (0.25 + 0.45) / 0.75, (0.25 + 0.405) / 0.75
    assert steps(rules.adam(exact, 0.5, 0.5, x0=1), 2) == pytest.approx(
        [0.9, 0.9 - 0.1 * m / v**0.5]
    )
    assert steps(rules.fedavg(exact, 3, x0=1), 1) == pytest.approx([0.9**3])


@pytest.mark.slow
def test_nesterov_has_the_variance_of_pytorchs_parameter():
    """On x²/2 with unit noise, (x, v) is linear. Sutskever's iterate has the variance 0.269."""
    eta, beta = 0.1, 0.9
    step = np.array([[1 - eta * (1 + beta), -eta * beta**2], [1, beta]])
    kick = np.array([-eta * (1 + beta), 1])
    variance = solve_discrete_lyapunov(step, np.outer(kick, kick))[0, 0]
    assert variance == pytest.approx(0.322, abs=5e-4)
    rule = rules.nesterov(Quadratic([[1.0]], noise_cov=1.0), beta)
    options = {"save_at": [100], "replicas": 16_384, "rng": 0, "compiled": False}
    squares = discrete.iterate(rule, Schedule.constant(eta), **options).values[:, 0] ** 2
    assert mean_z(squares, variance) < Z < mean_z(squares, 0.269)


def exact_clients(labels, rows):
    """Client k has the gradient x − labels[k], with no noise, and a weight of rows[k]."""
    owners = np.repeat(np.arange(len(rows)), rows)
    features = np.ones((len(owners), 1))
    return LeastSquares(features, np.array(labels)[owners], owners, ridge=0, weights="rows")


@pytest.mark.slow
@pytest.mark.parametrize("sampled", [3, 4])
def test_fedavg_draws_each_set_of_clients_equally_often_and_keeps_their_weights(sampled):
    labels, rows = np.array([1.0, 10.0, 100.0, 1000.0]), np.array([1, 2, 3, 4])
    rule = rules.fedavg(exact_clients(labels, rows), 1, sampled)
    assert prepare(rule).compiled
    run = discrete.iterate(rule, Schedule.constant(1), save_at=[1], replicas=8192, rng=0)
    terms = 4 / sampled * labels * rows / rows.sum()
    outcomes = np.array([sum(chosen) for chosen in combinations(terms, sampled)])
    is_outcome = np.isclose(run.values[:, 0], outcomes)
    assert is_outcome.any(axis=1).all()  # A client that was drawn twice would give another sum.
    assert mean_z(is_outcome, 1 / len(outcomes)) < Z
    assert outcomes.mean() == pytest.approx(np.average(labels, weights=rows))


@pytest.mark.slow
def test_fedavg_compiles_with_many_clients():
    problem = exact_clients(np.arange(100.0), np.ones(100, int))
    assert prepare(rules.fedavg(problem, 1, 2)).compiled


def test_q_learning_warns_of_two_best_actions():
    with pytest.warns(LimitWarning, match="state 1, the actions 0 and 1 are both best"):
        rules.q_learning(np.full((2, 2, 2), 0.5), [[0, 1], [2, 2]], 0.5)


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
        (lambda: rules.fedavg(CLIENTS, 3, 3), "only 2 clients"),
        (lambda: rules.tdc(*CHAIN, ratio=0), "ratio must be above 0"),
        (lambda: rules.gtd2(*CHAIN, x0=[0, 0]), "x0"),
        (lambda: rules.q_learning(known.MOVES, REWARDS, 0.5), "states, actions, states"),
        (lambda: rules.q_learning(2 * MOVES, REWARDS, 0.5), "sum to 1"),
        (lambda: rules.q_learning(MOVES, [1, 2], 0.5), "rewards must have the shape"),
        (lambda: rules.q_learning(MOVES, REWARDS, 0.5, [0.5, 0.5]), "policy must have the shape"),
        (lambda: rules.q_learning(MOVES, REWARDS, 0.5, np.eye(2)), "never takes the action 1"),
        (lambda: rules.q_learning(MOVES * 0 + [0, 1], REWARDS, 0.5), "both ways"),
    ],
)
def test_bad_settings_are_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()
