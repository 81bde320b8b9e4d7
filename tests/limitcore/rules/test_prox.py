"""The ready-made proximal maps, and a rule's prox in its kernel and in NumPy."""

import numpy as np
import pytest
from scipy.optimize import minimize

import discrete
from limitcore import InputError, Maximum, Schedule, UpdateRule, prox
from limitcore.rules.programs import prepare
from tests.tiers import quick_only

POINTS = 2 * np.random.default_rng(0).normal(size=(12, 3))
ROWS = np.array([[1.0, 1, 0], [0, 2, -1]])
MAPS = {
    "box": (
        prox.box([0, None, -1], [np.inf, 0.5, 1]),
        lambda x: [x[0], 0.5 - x[1], 1 - x[2], 1 + x[2]],
    ),
    "ball": (prox.ball(2, [1, 0, 0]), lambda x: 4 - np.sum((x - [1, 0, 0]) ** 2)),
    "simplex": (prox.simplex(2), lambda x: [*x, x.sum() - 2, 2 - x.sum()]),
    "affine": (prox.affine(ROWS, [1, 2]), lambda x: [*(ROWS @ x - [1, 2]), *([1, 2] - ROWS @ x)]),
}


@pytest.mark.parametrize("name", MAPS)
def test_a_projection_is_the_nearest_point_that_an_optimiser_finds(name):
    projection, margins = MAPS[name]
    for y, x in zip(POINTS, projection(POINTS, 0.1), strict=True):
        constraint = {"type": "ineq", "fun": lambda x: np.add(margins(x), 1e-9)}
        best = minimize(lambda x, y=y: np.sum((x - y) ** 2), y, constraints=constraint, tol=1e-12)
        assert x == pytest.approx(best.x, abs=1e-4)


def test_the_soft_threshold_minimises_the_penalised_distance():
    weights, grid = np.array([0, 1, 4.0]), np.linspace(-8, 8, 16_001)[:, None, None]
    best = ((grid - POINTS) ** 2 / 2 + 0.5 * weights * np.abs(grid)).argmin(axis=0)
    assert prox.soft_threshold(weights)(POINTS, 0.5) == pytest.approx(grid.ravel()[best], abs=1e-3)


def pulled(x, memory, eta, rng):
    return np.array([2.0, -1.0, 0.3]) - x, memory


def clipped(y, eta):
    """Of one replica, with a branch."""
    length = np.linalg.norm(y)
    return y / length if length > 1 else y


STEPPED = {name: pair[0] for name, pair in MAPS.items()} | {"lasso": prox.soft_threshold([1, 2, 3])}


@pytest.mark.parametrize("name", quick_only([*STEPPED, "one replica"], "lasso"))
def test_the_kernel_and_numpy_take_the_steps_of_a_plain_loop(name):
    one = STEPPED.get(name, clipped)
    rule = UpdateRule(pulled, [1.0, 1.0, 1.0], prox=one, vectorized=name in STEPPED)
    steps = [Schedule(eta0=2, alpha=0.7, offset=2.5), lambda n: 0.5 / n**0.7, lambda n: 1 / n**0.7]
    x, highest = rule.x0, rule.x0[0]
    for n in range(1, 21):
        eta = np.array([2 / (n + 2.5) ** 0.7, 0.5 / n**0.7, 1 / n**0.7])
        x = one(x + eta * pulled(x, {}, eta, None)[0], eta)
        highest = max(highest, x[0])
    assert prepare(rule, steps).compiled
    for compiled in (True, False) if name in STEPPED else (True,):
        options = {"replicas": 3, "compiled": compiled, "functionals": {"top": Maximum("x[0]")}}
        run = discrete.iterate(rule, steps, save_at=[20], average=False, **options)
        assert run.values[:, 0] == pytest.approx(np.tile(x, (3, 1)))
        assert run.quantities["top"] == pytest.approx(highest)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: prox.box(1, 0), "box is empty"),
        (lambda: prox.box([0, 0], [1, 1, 1]), "as many of each"),
        (lambda: prox.box(np.nan), "lower"),
        (lambda: prox.ball(0), "radius must be above 0"),
        (lambda: prox.affine([[1, 1], [2, 2]], [1, 1]), "No x meets"),
        (lambda: prox.soft_threshold(-1), "must not be negative"),
        (lambda: prox.box([0, 0]), "for 2 coordinates, but x has 3"),
        (lambda: lambda y: y, r"must take \(y, eta\)"),
        (lambda: lambda y, eta: (y, {}), "prox"),
        (lambda: lambda y, eta: y[:, 0], "new x alone"),
        (lambda: lambda y, eta: y.astype(np.float32), "float64"),
        (lambda: lambda y, eta: y / max(1, np.linalg.norm(y)), "its axis"),
        (lambda: lambda y, eta: y + np.random.default_rng().random(), "two results"),
    ],
)
def test_a_bad_prox_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        prepare(UpdateRule(pulled, [0.0, 0.0, 0.0], prox=make()))
