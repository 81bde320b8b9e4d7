"""The limit of a rule with a prox, against closed forms."""

import numpy as np
import pytest
from scipy.optimize import brentq

import limits
from limitcore import InputError, Quadratic, Schedule, UpdateRule, prox, rules
from tests.rules import CONSTRAINED, DISC, H, memoryless, noisy, normal

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", CONSTRAINED)
def test_the_limit_lies_in_the_tangent_space(name):
    rule, optimum, jacobian, cov = CONSTRAINED[name]
    limit = limits.rule_limit(rule)
    basis = limit.tangent
    assert limit.optimum == pytest.approx(optimum, abs=4e-4)
    assert (basis.T @ limit.jacobian @ basis).item() == pytest.approx(jacobian, rel=1e-3)
    assert limit.u.cov() == pytest.approx(cov, rel=0.005, abs=1e-12)
    assert len(limit.active) == len(optimum) - 1
    assert limit.active[0] in str(limit.description)


def test_the_errors_of_the_curvature_cover_its_true_value():
    """On the circle, h = (3, 4) − x has the multiplier 4, and so J = −5 along the tangent."""
    limit = limits.rule_limit(noisy(lambda x: np.array([3, 4]) - x, [0, 0], prox=prox.ball(1)))
    exact = -5 * np.outer([0.8, -0.6], [0.8, -0.6])
    assert limit.jacobian == pytest.approx(exact, abs=2e-3)
    along = np.trace(limit.jacobian)
    assert abs(along + 5) < 4 * np.trace(limit.jacobian_error) < 0.01


@pytest.mark.parametrize(
    ("dim", "centre", "radius"), [(2, 0, 1), (6, 0, 1), (2, 1e4, 1), (3, 0, 1e3)]
)
def test_a_ball_from_its_centre_has_the_limit_of_its_lagrangian(dim, centre, radius):
    curvatures, push = np.linspace(1, 3, dim), 2 * radius * np.cos(np.arange(dim) / 4)
    rule = noisy(
        lambda x: push - curvatures * (x - centre),
        np.full(dim, centre),
        prox=prox.ball(radius, centre),
    )
    multiplier = brentq(lambda m: np.linalg.norm(push / (curvatures + m)) - radius, 0, 99)
    offset = push / (curvatures + multiplier)
    along = np.eye(dim) - np.outer(offset, offset) / radius**2
    exact = -along @ np.diag(curvatures + multiplier) @ along
    limit = limits.rule_limit(rule)
    assert limit.optimum == pytest.approx(centre + offset, abs=4e-4)
    assert (np.abs(limit.jacobian - exact) < 5 * limit.jacobian_error).all()
    assert limit.jacobian_error.max() < 0.005


def test_a_smooth_penalty_adds_to_the_pull():
    limit = limits.rule_limit(noisy(lambda x: 3 - x, [0], prox=lambda y, eta: y / (1 + 2 * eta)))
    assert limit.optimum == pytest.approx(1, abs=2e-4)
    assert abs(limit.jacobian + 3) < 4 * limit.jacobian_error < 1e-3
    assert limit.active == ()


def test_ojas_rule_by_normalising_has_the_eigengap_as_its_pull():
    def oja(x, rng):
        z = normal(x, rng) * [1, 0.5]
        return z * (z * x).sum(axis=1, keepdims=True)

    rule = memoryless(
        oja, [0.6, 0.8], prox=lambda y, eta: y / np.linalg.norm(y, axis=1, keepdims=True)
    )
    assert limits.rule_limit(rule).u.var() == pytest.approx([0, 0.25 / 1.5], rel=0.01, abs=1e-12)


def test_a_multiplier_of_0_gives_the_half_normal_law():
    limit = limits.rule_limit(noisy(lambda x: -x, [1], prox=prox.box(0)))
    assert limit.active == ("x[0] ≥ 0 is active with a multiplier of 0",)
    assert limit.optimum == 0
    assert limit.u.mean() == pytest.approx(np.pi**-0.5, abs=0.005)
    assert limit.u.var() + limit.u.mean() ** 2 == pytest.approx(0.5, abs=0.008)
    with pytest.raises(InputError, match="reflected"):
        _ = limit.average


@pytest.mark.parametrize(
    ("field", "projection", "active"),
    [
        (lambda x: np.array([2, 0.49]) - x @ H, prox.box(0), "x[1] is held at 0"),
        (lambda x: (np.array([1, 0.01]) - x) @ H, prox.box(0), ""),
        (lambda x: (np.array([1, 0.5]) - x) @ H, prox.box(-1, 1), "x[0] ≤ 1 is active"),
        (lambda x: np.array([3, 1.5]) - x @ H, prox.soft_threshold(1), "x[1] ≥ 0 is active"),
    ],
)
def test_a_small_multiplier_and_a_near_bound_are_told_from_a_multiplier_of_0(
    field, projection, active
):
    limit = limits.rule_limit(noisy(field, [1, 1], prox=projection))
    assert "".join(limit.active).removesuffix(" with a multiplier of 0") == active


def test_the_wall_of_a_simplex_pushes_along_the_simplex():
    rule = noisy(lambda x: np.array([0.8, 0.6, 0.2]) - x, [1, 0, 0], prox=prox.simplex())
    (wall,) = limits.rule_limit(rule).walls
    assert (wall.coordinate, wall.position, wall.side) == (2, 0, 1)
    assert wall.push == pytest.approx([-0.5, -0.5, 1])


def test_from_a_start_the_path_slides_along_the_bound():
    """x₁ = 2e⁻ᵗ − 1 reaches 0 at log 2, and stays. x₀ follows it at the rate 1."""
    rule = noisy(lambda x: x[:, ::-1] * [1, 0] - x - [0, 1], [0, 1], prox=prox.box([-9, 0]))
    limit, t = limits.rule_limit(rule, stationary=False), np.linspace(0, 2, 41)
    free = np.minimum(t, np.log(2))
    first = ((2 * free + 1) * np.exp(-free) - 1) * np.exp(free - t)
    assert limit.path(t) == pytest.approx(np.c_[first, 2 * np.exp(-free) - 1], abs=1e-3)
    with pytest.raises(InputError, match="only the projected ODE"):
        limit.fluctuation(1)


def inside(projection, field, x0):
    def direction(x, memory, eta, rng):
        return (projection(x + eta * (field(x) + normal(x, rng)), eta) - x) / eta, memory

    return UpdateRule(direction, x0)


SCALES = [Schedule(eta0=1, alpha=0.9), Schedule(eta0=1, alpha=0.6)]
REFUSED = {
    "disc": (
        noisy(lambda x: np.array([0.6, 0.8]) - x, [0, 0], prox=prox.ball(1)),
        "multiplier of 0",
    ),
    "no eta": (noisy(lambda x: 3 - x, [1], prox=lambda y, eta: y / 2), "Multiply its threshold"),
    "mirror": (noisy(lambda x: -1 - x, [1], prox=lambda y, eta: np.abs(y)), "as a mirror does"),
    "affine inside": (inside(prox.affine([1, 1], 1), lambda x: 2 - x, [1, 0]), "projection.*prox="),
    "bound inside": (inside(prox.box(0), lambda x: -1 - x, [1]), "a bound does.*prox="),
    "lasso inside": (inside(prox.soft_threshold(1), lambda x: 0.5 - x, [1]), "threshold.*prox="),
    "subgradient": (noisy(lambda x: [3, 0.6] - x @ H - np.sign(x), [1, 1]), "jumps by 2.*prox="),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(name):
    rule, words = REFUSED[name]
    with pytest.raises(InputError, match=words):
        limits.rule_limit(rule)


def test_a_constraint_must_not_tie_two_time_scales():
    rule = noisy(lambda x: np.array([3, 4]) - x, [0, 0], prox=prox.ball(1))
    with pytest.raises(InputError, match="different time scales"):
        limits.rule_limit(rule, SCALES)


def test_a_stated_jacobian_may_be_in_the_tangent_space():
    assert limits.rule_limit(DISC, jacobian=-1).u.var() == pytest.approx([0, 0.5], abs=0.005)


@pytest.mark.parametrize(
    ("make", "projection", "linear"),
    [
        (rules.projected_sgd, prox.box(0), [-2, 1]),
        (rules.proximal_sgd, prox.soft_threshold(), [-3, -0.6]),
    ],
)
def test_the_ready_made_rules_have_the_variance_of_their_free_coordinate(make, projection, linear):
    limit = limits.rule_limit(
        make(Quadratic(H, linear=linear, noise_cov=np.diag([3, 1])), projection)
    )
    assert limit.optimum == pytest.approx([1, 0], abs=4e-4)
    assert limit.u.var() == pytest.approx([3 / (2 * H[0, 0]), 0], rel=0.005)
