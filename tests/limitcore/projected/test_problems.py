"""Regressions, formulas, callables and generated data, against losses that are written out."""

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import null_space
from scipy.optimize import minimize
from scipy.special import logsumexp

import limits
from limitcore import (
    InputError,
    LeastSquares,
    Logistic,
    Objective,
    Quadratic,
    Schedule,
    Softmax,
    StochasticGradient,
)
from limitcore.projected import datasets
from tests.reference import HESSIAN, LINEAR, NOISE, QUADRATIC

RNG = np.random.default_rng(0)
ROWS, OWNERS = RNG.normal(size=(40, 3)), np.repeat([2, 0, 1], [30, 9, 1])
LABELS = {
    LeastSquares: RNG.normal(size=40),
    Logistic: RNG.integers(2, size=40),
    Softmax: RNG.integers(3, size=40),
}
LOSSES = {
    LeastSquares: lambda s, y: (s[:, 0] - y) ** 2 / 2,
    Logistic: lambda s, y: np.logaddexp(0, s[:, 0]) - y * s[:, 0],
    Softmax: lambda s, y: logsumexp(s, axis=1) - s[np.arange(len(y)), y],
}


def limit(problem, beta=0.7):
    return limits.lpsa_limit(problem, Schedule(eta0=1, alpha=0.8, beta=beta))


@pytest.mark.parametrize("weights", ["equal", "rows"])
@pytest.mark.parametrize("kind", LABELS)
def test_the_optimum_is_scipys_also_with_a_client_of_one_row(kind, weights):
    size = 9 if kind is Softmax else 3
    row_weights = 1 / (3 * np.bincount(OWNERS)[OWNERS]) if weights == "equal" else np.ones(40) / 40

    def f(w):
        return row_weights @ LOSSES[kind](ROWS @ w.reshape(-1, 3).T, LABELS[kind]) + 0.1 * w @ w

    point, free = np.full(size, 2 / size), null_space(np.ones((1, size)))
    best = point + free @ minimize(lambda z: f(point + free @ z), np.zeros(size - 1), tol=1e-12).x
    options = {"ridge": 0.2, "weights": weights, "constraints": [np.ones(size)], "rhs": [2]}
    problem = kind(ROWS, LABELS[kind], OWNERS, **options)
    assert_allclose(limit(problem).optimum, best, atol=1e-6)

    x, h = problem.feasible.spread(best), 1e-6 * np.eye(problem.dim)
    differences = (problem.gradient(x + h) - problem.gradient(x - h)) / 2e-6
    assert_allclose(problem.hessian_times(best, np.eye(problem.dim)), differences, atol=1e-8)
    blocks = differences.reshape(3, size, 3, size)
    mean = np.einsum("k,kikj->ij", problem.feasible.shares, blocks)
    assert_allclose(problem.hessian_at(best), mean, atol=1e-8)


@pytest.mark.parametrize("kind", [Logistic, Softmax])
@pytest.mark.parametrize("tied", [False, True], ids=["separable", "quasi-separable"])
def test_separable_data_need_a_ridge(kind, tied):
    table = {"x": [-2, -1, 1, 2, *[0, 0] * tied], "y": [0, 0, 1, 1, *[0, 1] * tied]}
    with pytest.raises(InputError, match=r"separable.*Add a ridge"):
        limit(kind.from_table(table, label="y", features=["x"], ridge=0))
    assert limit(kind.from_table(table, label="y", features=["x"], ridge=1e-3)).optimum[-1] > 1


@pytest.mark.slow
def test_softmax_without_a_ridge_is_the_logistic_fit_of_statsmodels():
    from statsmodels.api import Logit

    fitted = Logit(LABELS[Logistic], ROWS).fit(disp=0).params
    found = limit(Softmax(ROWS, np.array(["no", "yes"])[LABELS[Logistic]], ridge=0)).optimum
    assert_allclose(found, np.concatenate([-fitted, fitted]) / 2, atol=1e-8)


def test_a_constant_column_that_is_not_standardised_shares_the_intercept():
    table = pandas.DataFrame({"y": LABELS[LeastSquares], "x": ROWS[:, 0], "one": 1.0})
    options = {"label": "y", "ridge": 0, "standardize": False}
    slope, level = np.polyfit(table.x, table.y, 1)
    found = limit(LeastSquares.from_table(table, features=["x", "one"], **options))
    assert_allclose(found.optimum, [level / 2, slope, level / 2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [0, 1, 2]}, "labels must be 0 or 1"),
        ({"age": [1, np.nan, 3]}, "'age' has missing values: 1, the first at position 1"),
        ({"age": pandas.array([1, None, 3], "Int64")}, "'age' has missing values"),
        ({"age": [2, 2, 2]}, "'age' is constant"),
        ({"age": ["1", "2", "x"]}, "'age' must hold real numbers"),
        ({"site": ["a", None, "b"]}, "'site' has missing values"),
    ],
)
def test_a_bad_table_is_refused(change, message):
    table = pandas.DataFrame({"y": [0, 1, 1], "age": [1, 2, 4], "site": list("aab")} | change)
    with pytest.raises(InputError, match=message):
        Logistic.from_table(table, label="y", features=["age"], client="site", ridge=1)


def noisy_gradient(x, rng):
    return QUADRATIC.gradient(x) + rng.normal(size=x.shape) @ np.linalg.cholesky(NOISE).T


FORMULA = (
    "x[0]**2 + 0.75*x[1]**2 + 1.5*x[2]**2 + x[0]*x[1]/2 + 0.3*x[1]*x[2] + x[0] - 2*x[1] + x[2]/2"
)
PLANE = {"dim": 3, "constraints": [[1, 2, -1]]}


# Σ from 2²²/3 draws is off by about 0.002, and an optimum from 2²⁶/3 draws by about 0.0003.
@pytest.mark.parametrize(
    ("build", "error"),
    [
        (lambda: Objective(FORMULA, noise_cov=NOISE, **PLANE), 1e-10),
        (
            lambda: Objective(
                lambda x: np.sum(x * (x @ HESSIAN / 2 + LINEAR), 1), noise_cov=NOISE, **PLANE
            ),
            1e-6,
        ),
        (lambda: StochasticGradient(noisy_gradient, mean=QUADRATIC.gradient, **PLANE), 0.005),
        pytest.param(
            lambda: StochasticGradient(noisy_gradient, **PLANE), 0.005, marks=pytest.mark.slow
        ),
    ],
    ids=["formula", "callable", "sampled with its mean", "sampled"],
)
def test_every_way_to_give_the_reference_problem_has_its_limit(build, error):
    ours, reference = limit(build(), 0.5), limit(QUADRATIC, 0.5)
    assert_allclose(ours.optimum, reference.optimum, atol=error)
    assert_allclose(ours.u.mean(), reference.u.mean(), atol=error)
    assert_allclose(ours.u.cov(), reference.u.cov(), atol=error)


def test_an_affine_constraint_moves_the_optimum_as_lagrange_says():
    a = np.array([[1.0, 2, -1]])
    system = np.block([[HESSIAN, a.T], [a, np.zeros((1, 1))]])
    found = limit(Quadratic(HESSIAN, LINEAR, a, noise_cov=NOISE, rhs=[5]))
    assert_allclose(found.optimum, np.linalg.solve(system, [*-LINEAR, 5])[:3])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Objective("x**4/4 - x**2/2", noise_cov=1), "not a minimum.*Give `near`"),
        (lambda: Objective("exp(x)", noise_cov=1), "no minimum"),
        (lambda: Objective("x**4", noise_cov=1, near=[1]), "curvature"),
        (lambda: Objective(lambda x: x, noise_cov=1, dim=2), r"must return .* shape \(1,\)"),
        (
            lambda: StochasticGradient(lambda x, rng: x + RNG.normal(size=x.shape), dim=1),
            "argument rng",
        ),
        (lambda: StochasticGradient(noisy_gradient, mean=lambda x: x, dim=3), "not the average"),
        (
            lambda: Quadratic(np.eye(3), None, [[1, 0, 0]] * 2, noise_cov=1, rhs=[0, 1]),
            "contradict",
        ),
        (lambda: datasets.iid(clients=10**6), "over the limit"),
    ],
)
def test_a_problem_without_a_limit_names_the_cause(build, message):
    with pytest.raises(InputError, match=message):
        limit(build())


def test_near_picks_one_of_two_minima():
    wells = (Objective("x**4/4 - x**2/2", noise_cov=1, near=[x]) for x in (-0.2, 3))
    assert_allclose([limit(well).optimum[0] for well in wells], [-1, 1])


def test_the_generators_follow_the_papers_recipes():
    iid, lincons = datasets.iid(), datasets.lincons()
    assert (iid.dim, datasets.synthetic().dim, lincons.dim) == (61_000, 1_100, 610)
    assert lincons.feasible.rank == 210
    assert np.array_equal(iid.features, lincons.features)
    parts = np.split(iid.features[:, 1:], iid.offsets[1:-1])
    variances = np.mean([part.var(axis=0, ddof=1) for part in parts], axis=0)
    # Each rests on about 10,000 rows, so its relative standard error is 0.014.
    assert_allclose(variances, np.arange(1, 61) ** -1.2, rtol=4.5 * 0.014)


def sampled_least_squares(x, rng):
    a = rng.normal(size=x.shape)
    return a * (np.sum(a * (x - [1, 2, 4]), axis=1, keepdims=True) + rng.normal(size=(len(x), 1)))


@pytest.mark.slow
def test_a_pull_that_is_rounding_or_sampling_error_is_no_bias():
    turn = np.linalg.qr(ROWS[:3])[0]
    rotated = Quadratic(turn * [1, 2, 0] @ turn.T, turn.sum(axis=1), [turn[:, 2]], noise_cov=1)
    sampled = StochasticGradient(sampled_least_squares, dim=3, constraints=[[1, 1, 1]])
    for found in map(limit, (rotated, sampled)):
        assert (found.u_power, found.notes[-1][:7]) == (0.5, "PHg = 0")


@pytest.mark.slow
def test_numerical_hessians_find_the_functions_own_scale():
    median = StochasticGradient(lambda x, rng: (x > rng.normal(0, 0.02, x.shape)) - 0.5, dim=1)
    found = limit(median).hessian[0, 0]
    assert abs(found - stats.norm.pdf(0, scale=0.02)) < 5 * median.hessian_error < 2
    far = Objective(lambda x: np.hypot(1, x[:, 0] - 2000), noise_cov=1, dim=1, near=[1999])
    assert limit(far).hessian[0, 0] == pytest.approx(1, rel=1e-4)
