import numpy as np
import pytest
import sdeint
from numpy.testing import assert_allclose

import limits
from limitcore import DivergenceError, InputError
from tests.sampling import Z, mean_z, moments_z

TIMES = np.linspace(-0.5, 0.5, 41)
A = np.array([[-0.5, -2.0], [2.0, -1.0]])


def f(y, t):
    return A @ y + np.sin(t)


def g(y, t):
    return np.array([[np.cos(y[1]), 0.3, t], [0.1 * y[0], 1.0, 0.0]])


@pytest.mark.parametrize(
    ("ours", "solver", "theirs"),
    [(limits.itoint, "euler", sdeint.itoEuler), (limits.stratint, "heun", sdeint.stratHeun)],
)
@pytest.mark.parametrize(
    "system",
    [
        (f, g, [1, 2]),
        (lambda y, t: -y * t, lambda y, t: float(np.cos(y)), 0.5),
        (lambda y, t: 1j * y, lambda y, t: np.diag(y) / 2, np.array([1, 1j])),
    ],
)
def test_with_the_same_increments_the_paths_equal_sdeints(ours, solver, theirs, system):
    noises = np.atleast_2d(system[1](np.asarray(system[2]), 0.0)).shape[1]
    dw = np.random.default_rng(0).normal(0, 0.025**0.5, (6, 40, noises))
    expected = np.array([theirs(*system, TIMES, dW=each) for each in dw])
    assert_allclose(ours(*system, TIMES, dW=dw[0], solver=solver), expected[0], atol=1e-13)
    assert_allclose(ours(*system, TIMES, dW=dw, solver=solver), expected, atol=1e-13)


def test_the_same_generator_gives_sdeints_euler_path_also_from_a_list_of_columns():
    columns = [lambda y, t, j=j: g(y, t)[:, j] for j in range(3)]
    ours = limits.itoint(f, columns, [1, 2], TIMES, np.random.default_rng(1), solver="euler")
    theirs = sdeint.itoEuler(f, g, [1, 2], TIMES, generator=np.random.default_rng(1))
    assert_allclose(ours, theirs, atol=1e-13)


@pytest.mark.parametrize(
    ("ours", "name"),
    [(limits.itoint, "itoSRI2"), (limits.stratint, "stratSRS2"), (limits.stratint, "stratKP2iS")],
)
def test_sdeints_own_schemes_can_be_selected(ours, name):
    expected = getattr(sdeint, name)(f, g, [1, 2], TIMES, generator=np.random.default_rng(0))
    assert_allclose(ours(f, g, [1, 2], TIMES, np.random.default_rng(0), solver=name), expected)


@pytest.mark.parametrize(("solver", "replicas"), [(None, 30_000), ("srk", 30_000), ("sdeint", 300)])
def test_an_uneven_grid_has_the_right_law(solver, replicas):
    times = np.array([1, 1.01, 1.5, 1.6, 3])
    options = {"replicas": replicas, "solver": solver}
    y = limits.itoint(lambda y, t: 2.0, lambda y, t: 1.0, 0, times, 0, **options)[..., 0]
    assert y.shape == (replicas, 5)
    assert moments_z(y, 2 * (times - 1), np.minimum.outer(times, times) - 1) < Z
    assert mean_z(y, np.arange(5)) > Z


def test_a_function_that_cannot_take_many_paths_is_called_for_each():
    def slow(y, t):  # On an array of paths this runs, and is wrong.
        return -y * np.linalg.norm(y)

    dw = np.random.default_rng(0).normal(0, 0.025**0.5, (5, 40, 3))
    expected = [sdeint.itoEuler(slow, g, [1, 2], TIMES, dW=each) for each in dw]
    found = limits.itoint(slow, g, [1, 2], TIMES, dW=dw, solver="euler")
    assert_allclose(found, expected, atol=1e-13)


def test_the_same_increments_give_the_same_path_although_areas_are_drawn():
    dw = np.random.default_rng(0).normal(0, 0.025**0.5, (40, 3))
    one, again, other = (limits.itoint(f, g, [1, 2], TIMES, k, dW=dw) for k in (None, None, 1))
    assert (one == again).all()
    assert (one != other).any()


@pytest.mark.parametrize(
    ("solver", "order"), [("euler", 0.5), ("milstein", 1), ("heun", 1), ("platen", 1), ("srk", 1.5)]
)
def test_paths_converge_to_geometric_brownian_motion_at_the_declared_order(solver, order):
    fine, errors = np.random.default_rng(0).normal(0, 1 / 16, (4000, 256, 1)), []
    exact = np.exp(0.5 - 0.32 + 0.8 * fine.sum(axis=1))
    for steps in (32, 256):
        dw, times = fine.reshape(4000, steps, -1, 1).sum(axis=2), np.linspace(0, 1, steps + 1)
        y = limits.itoint(
            lambda y, t: y / 2, lambda y, t: 0.8 * y, 1, times, 0, dW=dw, solver=solver
        )
        errors.append(np.abs(y[:, -1] - exact).mean())
    assert np.log2(errors[0] / errors[1]) / 3 == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"G": lambda y, t: y}, "numpy.diag"),
        ({"f": lambda y, t: y[:1]}, r"f returned shape \(1,\)"),
        ({"dW": np.zeros((41, 3))}, r"shape \(40, 3\)"),
        ({"tspan": [0, 1, 1]}, "increasing"),
        ({"solver": "stratHeun"}, "Call stratint"),
        ({"solver": "srk"}, "takes additive or diagonal"),
    ],
)
def test_bad_arguments_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        limits.itoint(**{"f": f, "G": g, "y0": [1, 2], "tspan": TIMES} | change)


def test_a_blow_up_names_its_time():
    with pytest.raises(
        DivergenceError, match=r"at time -0\.\d+\. Use a finer tspan, or limits.solve"
    ):
        limits.itoint(lambda y, t: -(y**3), lambda y, t: 1.0, 30.0, TIMES)


@pytest.mark.parametrize("since", [0.0, 0.3])
def test_a_function_that_reduces_over_y_gets_one_path_at_a_time(since):
    def f(y, t):
        return np.zeros(2) + 20.0 * (t >= since and np.all(y > 0.7))

    dw = np.random.default_rng(0).normal(0, 0.1, (60, 100, 2))
    given = (f, lambda y, t: np.eye(2), np.zeros(2), np.linspace(0, 1, 101))
    together = limits.itoint(*given, dW=dw, solver="euler")
    alone = [limits.itoint(*given, dW=w, solver="euler") for w in dw]
    np.testing.assert_allclose(together, alone)
    assert together.max() > 6
