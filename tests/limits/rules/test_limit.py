"""x*, J and Σ as they are measured from a rule's code, against closed forms."""

import numpy as np
import pytest
from scipy import stats
from scipy.linalg import solve_continuous_lyapunov

import limits
from limitcore import InputError, Schedule, UpdateRule
from tests import rules as known
from tests.rules import linear, memoryless, noisy, normal
from tests.tiers import quick_only

SHEAR = np.array([[-1, -1.8], [0, -1]])


def within(found, exact, share=0.01):
    return np.abs(found - exact).max() <= share * np.abs(exact).max()


@pytest.mark.parametrize("compiled", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_td_has_the_long_run_covariance_and_not_that_of_one_step(compiled):
    limit = limits.rule_limit(known.td(), Schedule(eta0=1, alpha=0.7), compiled=compiled)
    for name, exact in {
        "optimum": known.TD_OPTIMUM,
        "jacobian": known.TD_JACOBIAN,
        "noise_cov": known.TD_NOISE,
    }.items():
        found, error = getattr(limit, name), getattr(limit, f"{name}_error")
        assert within(found, exact)
        assert (np.abs(found - exact) < 4 * error + 1e-5).all()
    assert within(limit.u.cov(), known.TD_STATIONARY, 0.015)
    assert within(limit.average.cov(), known.TD_AVERAGE, 0.02)
    assert not within(limit.noise_cov, known.TD_ONE_STEP, 1)
    assert "standard errors" in repr(limit)


@pytest.mark.slow
def test_skewed_noise_moves_adam_off_the_minimum():
    """Against a plain NumPy loop, which gave these to the digits shown."""
    limit = limits.rule_limit(known.ADAM)
    assert limit.optimum == pytest.approx([0.0153, 0.0460], abs=4e-4)
    assert within(limit.jacobian, np.array([[-2.07, -0.518], [-0.519, -1.04]]))
    assert within(limit.noise_cov, 1.03 * np.eye(2), 0.015)


def taking_turns(x, memory, eta, rng):
    return memory["k"][:, None] % 7 - x + normal(x, rng), {"k": memory["k"] + 1}


def telescoping(x, memory, eta, rng):
    return -x + (z := normal(x, rng)) - memory["z"] * [0, 1], {"z": z}


def slowly(x, memory, eta, rng):
    z = 0.99 * memory["z"] + 0.01 * normal(x, rng)
    return z - x, {"z": z}


def fading(x, memory, eta, rng):
    """Its memory has no noise, and takes thousands of steps to arrive."""
    m = memory["m"] + 0.003 * (5 - memory["m"])
    return m - x + normal(x, rng), {"m": m}


Q90 = stats.norm.ppf(0.9)
EXACT = {
    "shear": (linear(SHEAR, [3, 3], 1), [1, 1], SHEAR, np.eye(2)),
    "far sign": (memoryless(lambda x, r: -np.sign(x - 1 + normal(x, r)), [30]), 1, -0.79788, 1),
    "quantile": (
        memoryless(lambda x, r: 0.9 - (normal(x, r) < x), [0]),
        Q90,
        -stats.norm.pdf(Q90),
        0.09,
    ),
    "large units": (
        memoryless(lambda x, r: 0.5 - (1e6 + 1e5 * normal(x, r) < x), [0]),
        1e6,
        -3.9894e-6,
        0.25,
    ),
    "loud": (memoryless(lambda x, r: 30 * normal(x, r) - np.sin(x - 1), [3]), 1, -1, 900),
    "nearest well": (memoryless(lambda x, r: x - x**3 + normal(x, r), [-0.1]), -1, -2, 1),
    "singular": (
        memoryless(lambda x, r: 1 - x + r.normal(size=(len(x), 1)), [0, 0]),
        1,
        -np.eye(2),
        np.ones((2, 2)),
    ),
    "no noise at x*": (memoryless(lambda x, r: (1 - x) * (1 + normal(x, r)), [0]), 1, -1, 0),
    "t(3)": (memoryless(lambda x, r: 1 - x + r.standard_t(3, x.shape), [0]), 1, -1, 3),
    "a cycle": (UpdateRule(taking_turns, [0], {"k": 0}), 3, -1, 1),
    "telescoping": (UpdateRule(telescoping, [1, 1], {"z": [0, 0]}), 0, -np.eye(2), np.diag([1, 0])),
    "slow memory": (UpdateRule(slowly, [1], {"z": [0]}), 0, -1, 1),
    "late memory": (UpdateRule(fading, [0], {"m": [0]}), 5, -1, 1),
}


@pytest.mark.parametrize("name", quick_only(EXACT, "shear", "quantile"))
def test_the_measured_values_are_the_exact_ones(name):
    rule, optimum, jacobian, noise = EXACT[name]
    limit = limits.rule_limit(rule)
    assert limit.optimum == pytest.approx(optimum, rel=0.01, abs=1e-3)
    assert within(limit.jacobian, jacobian, 0.015)
    assert within(limit.noise_cov, noise, 0.02)
    assert len(limit.u.principal[0]) == np.linalg.matrix_rank(noise)


@pytest.mark.slow
def test_a_singular_noise_keeps_a_small_real_variance():
    sizes = np.array([1, 0.001, 0])
    limit = limits.rule_limit(memoryless(lambda x, r: sizes * normal(x, r) - x, [0, 0, 0]))
    assert limit.u.var() == pytest.approx(sizes**2 / 2, rel=0.01, abs=1e-15)


@pytest.mark.slow
def test_the_stationary_law_has_the_correction_at_alpha_1():
    rule = linear(SHEAR, [3, 3], 1)
    corrected = solve_continuous_lyapunov(SHEAR + np.eye(2) / 4, -np.eye(2))
    assert within(limits.rule_limit(rule, Schedule(eta0=2, alpha=1)).u.cov(), corrected)
    with pytest.raises(InputError, match=r"eta0 clearly above 0\.5"):
        limits.rule_limit(rule, Schedule(eta0=0.4, alpha=1))


@pytest.mark.slow
def test_the_ode_and_its_fluctuations_are_the_logistic_equations():
    limit = limits.rule_limit(memoryless(lambda x, r: x * (1 - x) + x * normal(x, r), [0.1]))
    t = np.linspace(0, 3, 3001)
    exact = 1 / (1 + 9 * np.exp(-t))
    assert limit.path(t[::500])[:, 0] == pytest.approx(exact[::500], abs=3e-4)
    speed = exact * (1 - exact)  # It solves the linearised equation.
    variance = speed[-1] ** 2 * np.trapezoid(exact**2 / speed**2, t)
    assert limit.fluctuation(3).var() == pytest.approx(variance, rel=0.005)


def growing(x, memory, eta, rng):
    total = memory["total"] + (g := x + normal(x, rng)) ** 2
    return -g / np.sqrt(total), {"total": total}


def at_the_rate_eta(x, memory, eta, rng):
    v = memory["v"] + eta * ((g := x + normal(x, rng)) ** 2 - memory["v"])
    return -g / np.sqrt(v), {"v": v}


def drawn_once(x, memory, eta, rng):
    offset = np.where(memory["offset"] == 0, normal(x, rng), memory["offset"])
    return offset - x, {"offset": offset}


def by_visits(x, memory, eta, rng):
    visited = (rng.random((len(x), 1)) < 0.3) == [True, False]
    visits = memory["visits"] + visited
    return visited * (normal(x, rng) - x) / np.maximum(visits, 1) / eta, {"visits": visits}


def in_float32(x, memory, eta, rng):
    return ((x - eta * (x - 1 + normal(x, rng))).astype(np.float32) - x) / eta, memory


def with_own_steps(power):
    def direction(x, memory, eta, rng):
        return (normal(x, rng) - x) * eta ** np.array([0, power]), memory

    return UpdateRule(direction, [1, 1])


def previous_iterate(x, memory, eta, rng):
    push = np.where(memory["begun"], 0.5 * (x - memory["x"]) / eta, 0)
    return push - x + normal(x, rng), {"x": x, "begun": np.ones(x.shape, bool)}


REFUSED = {
    "previous iterate": (
        UpdateRule(previous_iterate, [1], {"x": [0], "begun": [False]}),
        "previous direction",
    ),
    "finite differences": (
        UpdateRule(lambda x, m, eta, r: (normal(x, r) / eta ** (1 / 6) - x, m), [0]),
        r"noise of coordinate 0 is in proportion to eta\^-0\.17",
    ),
    "unlike units": (memoryless(lambda x, r: [1e4, 1e-4] * normal(x, r) - x, [0, 0]), "Rescale"),
    "no zero": (noisy(lambda x: 1 + x * x, [0]), "No zero"),
    "fading": (noisy(lambda x: np.exp(-x), [0]), "only fade"),
    "wrong sign": (linear([[1]], [1]), "unstable.*eigenvalue 1"),
    "on a saddle": (noisy(lambda x: x - x**3, [0]), "unstable"),
    "a cycle": (
        noisy(lambda x: x @ [[1, 2], [-2, 1]] - x * (x * x).sum(1)[:, None], [1, 0]),
        "1 ± 2i",
    ),
    "a rotation": (linear([[0, 1], [-1, 0]], [1, 0]), "not stable"),
    "flat": (noisy(lambda x: -(x**3), [1]), "it is flat there"),
    "a kink": (noisy(lambda x: -x - np.maximum(x, 0), [1]), "kink"),
    "from a kink": (noisy(lambda x: -x / 2 - 1.5 * np.maximum(x, 0), [0]), "it has a kink"),
    "a jump": (noisy(lambda x: -np.sign(x), [1]), "jumps by 2"),
    "t(1.5)": (memoryless(lambda x, r: r.standard_t(1.5, x.shape) - x, [0]), r"s\^−1\.5"),
    "adagrad": (UpdateRule(growing, [1], {"total": [1]}), "'total' is still growing"),
    "slow state": (UpdateRule(at_the_rate_eta, [1], {"v": [3]}), "'v' moves at the rate η"),
    "frozen": (UpdateRule(drawn_once, [1], {"offset": [0]}), "keeps the value"),
    "visits": (UpdateRule(by_visits, [0, 0], {"visits": [0.0, 0.0]}), "'visits' is still growing"),
    "float32": (UpdateRule(in_float32, [0]), "step in float32"),
    "a faster part": (with_own_steps(-1 / 3), r"coordinate 1 .* eta\^0\.67.*list of schedules"),
    "a slower part": (with_own_steps(1), r"coordinate 1 .* eta\^2.*list of schedules"),
    "langevin": (
        UpdateRule(lambda x, m, eta, r: (normal(x, r) / eta**0.5 - x, m), [0]),
        "diffusion",
    ),
}


@pytest.mark.filterwarnings("ignore:The rule in_float32 runs in NumPy")
@pytest.mark.parametrize("name", quick_only(REFUSED, "wrong sign", "no zero"))
def test_a_rule_with_no_such_limit_is_refused_with_its_cause(name):
    rule, words = REFUSED[name]
    with pytest.raises(InputError, match=words):
        limits.rule_limit(rule)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"schedule": Schedule(eta0=1, alpha=0.7, beta=0.2)}, "no projections"),
        ({"jacobian": np.eye(2)}, "check its sign"),
        ({"optimum": [0]}, "2 numbers"),
        ({"noise_cov": [[1, 2], [2, 1]]}, "indefinite"),
    ],
)
def test_bad_arguments_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        limits.rule_limit(linear(SHEAR, [3, 3], 1), **options)
