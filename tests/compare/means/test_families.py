"""Claims about a mean in each family, with the terms that are derived and their wrong twins."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import limitlab as ll
from discrete.rules.time_averages import AveragedRule
from tests.means import EXPONENTIAL, QUADRATIC, Langevin, mean_of_exponential_sgd

pytestmark = pytest.mark.slow


def outcome(algorithm, claim, **options):
    result = ll.verify(algorithm, claim, rng=0, progress=False, **options)
    return result.verdict, result.leading.mismatch


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        (ll.Expectation("x[0]", term=lambda eta: -eta / 4), ("agrees", None)),
        (ll.Expectation("x[0]", term="eta/4"), ("disagrees", "sign")),
        (ll.Expectation("x[0]", term="-0.3 * eta"), ("disagrees", "constant")),
        (ll.Expectation("x[0]", term="-eta**2"), ("disagrees", "exponent")),
        (ll.Expectation("x[0]", limit=0.01, term="-eta/4"), ("disagrees", "limit")),
    ],
)
def test_the_bias_of_a_constant_step(claim, expected):
    assert outcome(EXPONENTIAL, claim) == expected


def test_control_variates_keep_the_mean_and_remove_most_of_its_noise():
    averages = AveragedRule(EXPONENTIAL, "x[0]", None).run(0.1, 4096, 0, {}).time_averages
    plain, controlled = (each.mean(axis=1) for each in (averages.halves, averages.controlled()))
    error = stats.sem(controlled)
    assert abs(controlled.mean() - mean_of_exponential_sgd(0.1)) < 4 * error
    assert abs(controlled.mean() + 0.1 / 4) > 10 * error
    assert error < stats.sem(plain) / 8


def skewed_with_momentum(x, memory, eta, rng):
    """Its fixed point is 0, and its noise cannot be mirrored."""
    gradient = x - (rng.exponential(size=x.shape) - 1) + 0.3 * rng.normal(size=x.shape)
    velocity = (memory["velocity"] + gradient) / 2
    return -velocity, {"velocity": velocity}


def test_control_variates_hold_with_a_memory_and_a_skewed_noise():
    rule = ll.UpdateRule(skewed_with_momentum, x0=[0.0], memory={"velocity": [0.0]})
    assert outcome(rule, ll.Expectation("x**2", term="1.09 * eta/2")) == ("agrees", None)
    assert outcome(rule, ll.Expectation("x**2", term="eta/2")) == ("disagrees", "constant")


def test_a_rules_limit_gives_and_prints_its_bias():
    limit = ll.rule_limit(EXPONENTIAL)
    assert abs(limit.bias[0] + 0.25) < 4 * limit.bias_error[0] < 0.03
    assert "b = -0.2" in repr(limit)


def test_the_average_of_a_constant_step_has_its_limit_around_the_bias():
    runs = ll.iterate(EXPONENTIAL, step_sizes=[0.1, 0.02], average=True, rng=0)
    assert ll.check(runs, ll.rule_limit(EXPONENTIAL)).verdict == "agrees"
    assert ll.check(runs, stats.norm(0.25, 1)).verdict == "disagrees"  # It is centred at x*.
    w = runs[-1].values[:, 0, 0] / 0.02
    assert abs(w.mean() - mean_of_exponential_sgd(0.02) / 0.02) < 4 * stats.sem(w)


@pytest.mark.parametrize(
    ("iteration", "constant"),
    [
        (ll.Iteration(QUADRATIC, ll.Schedule(eta0=2, alpha=1)), 4 / 3),
        (ll.Iteration(QUADRATIC, ll.Schedule(eta0=1, alpha=0.6), average=True), 1),
    ],
)
def test_the_mean_squared_error_of_falling_steps(iteration, constant):
    right, wrong = (ll.Expectation(np.square, term=f"{c}/n") for c in (constant, 1.3 * constant))
    assert outcome(iteration, right) == ("agrees", None)
    assert outcome(iteration, wrong) == ("disagrees", "constant")


@pytest.mark.parametrize(("term", "verdict"), [("h/2", "agrees"), ("-h/2", "disagrees")])
def test_the_bias_of_unadjusted_langevin(term, verdict):
    claim = ll.Expectation("x**2", limit=1, term=term)
    assert outcome(Langevin(), claim, over="step size", burn_in=5)[0] == verdict


def test_a_check_of_a_law_says_which_terms_it_cannot_see():
    runs = ll.simulate(Langevin(), over="step size", sizes=[0.2, 0.06, 0.02], burn_in=5, rng=0)
    wrong_sign = ll.check(runs, lambda h: stats.norm(0, (1 - h / 2) ** 0.5))
    assert wrong_sign.verdict == "agrees"
    assert "Expectation" in wrong_sign.summary
    assert "Expectation" not in ll.check(runs, lambda h: stats.norm(0, 1)).summary


@pytest.mark.parametrize(("burn_in", "verdict"), [(3, "inconclusive"), (12, "agrees")])
def test_what_a_burn_in_leaves_is_not_taken_for_a_bias(burn_in, verdict):
    far = ll.UpdateRule(QUADRATIC.direction, x0=[3.0])
    runs = ll.iterate(far, step_sizes=[0.2, 0.06, 0.02], burn_in=burn_in, rng=0)
    result = ll.check(runs, ll.Expectation("x**2", term="eta/2"))
    assert result.verdict == verdict
    assert ("Raise burn_in" in result.summary) == (burn_in == 3)


@pytest.mark.parametrize(("rate", "verdict"), [(0.81, "agrees"), (0.8, "disagrees")])
def test_a_search_keeps_a_geometric_rate_above_the_rounding_error(rate, verdict):
    class Descent:
        def start(self, size, replicas, rng):
            return np.full(replicas, 2.3)

        def step(self, x, n, size, rng):
            return x - 0.1 * (x - 1.3)

        def clock(self, n, size):
            return 0.1 * n

        def rescale(self, x, n, size):
            return x

    claim = ll.Expectation("(x - 1.3)**2", term=lambda n: rate**n)
    assert outcome(Descent(), claim, over="steps")[0] == verdict


def test_lpsas_mean_squared_error_and_bias():
    problem = ll.Quadratic([[2, 1], [1, 2]], [-2, 0], constraints=[[0, 1]], noise_cov=1)
    schedule = ll.Schedule(eta0=1, alpha=0.8, beta=0.75)
    limit, lpsa = ll.lpsa_limit(problem, schedule), ll.LPSA(problem, schedule)
    assert outcome(lpsa, limit.mean_squared_error()) == ("agrees", None)
    assert outcome(lpsa, limit.mean_error()) == ("agrees", None)
    assert outcome(lpsa, replace(limit.mean_error(), term="-0.5 * n**-0.2")) == (
        "disagrees",
        "sign",
    )


@pytest.mark.parametrize(("limit", "verdict"), [(1, "agrees"), (1.5, "disagrees")])
def test_the_mean_of_a_sampler(limit, verdict):
    sampler = ll.RWM(ll.ProductTarget("x**2/2"), ell=1)
    assert outcome(sampler, ll.Expectation("x[0]**2", limit), tolerance=0.1)[0] == verdict


def test_a_curve_in_time_stands_in_for_an_ode():
    runs = ll.iterate(QUADRATIC, step_sizes=[0.2, 0.02, 0.002], times=[1], replicas=2048, rng=0)
    for rate, verdict in ((1, "agrees"), (1.5, "disagrees")):
        curve = f"exp(-{rate} * t)"
        assert ll.check(runs, ll.Trajectory(curve)).verdict == verdict
        assert ll.check(runs, ll.Expectation(limit=curve)).verdict == verdict


def test_the_client_drift_of_fedavg_with_no_noise():
    def fedavg(x, memory, eta, rng):
        total = np.zeros((len(x), 2))
        for _ in range(3):
            total = total + [1, 3] * (x - eta * total - [3, -1])
        return -total.mean(axis=1, keepdims=True), memory

    rule = ll.UpdateRule(fedavg, x0=[0.0])
    assert outcome(rule, ll.Expectation(term="1.5 * eta")) == ("agrees", None)
    assert outcome(rule, ll.Expectation(term="1.7 * eta")) == ("disagrees", "constant")


def test_the_usual_burn_in_does_not_shorten_a_bias():
    runs = ll.iterate(EXPONENTIAL, step_sizes=[0.2, 0.1], replicas=500_000, rng=0)
    result = ll.check(runs, ll.Expectation(term=mean_of_exponential_sgd))
    assert result.verdict == "agrees"
    assert runs[0].values.mean() / mean_of_exponential_sgd(0.2) < 0.98


def test_a_search_refuses_the_square_of_a_state_with_no_fourth_moment():
    rule = ll.UpdateRule(lambda x, memory, eta, rng: (rng.standard_t(3, x.shape) - x, {}), [0.0])
    with pytest.raises(ll.InputError, match="infinite variance"):
        outcome(rule, ll.Expectation("x**2", term="1.5 * eta"))


@pytest.mark.parametrize("term", ["2*h", "h"])
def test_a_search_does_not_trust_a_rung_that_saw_no_rare_event(term):
    class Rare:
        """Its mean is 2h."""

        def start(self, h, replicas, rng):
            return np.zeros(replicas)

        def step(self, x, n, h, rng):
            return h + (rng.random(x.shape) < h**3) / h**2

        def clock(self, n, h):
            return n

        def rescale(self, x, n, h):
            return x

    result = ll.verify(
        Rare(), ll.Expectation(term=term), over="step size", times=[1], rng=1, progress=False
    )
    assert result.verdict == "inconclusive"


@pytest.mark.parametrize(
    ("term", "expected"),
    [("2 * eta**2 / 3", ("agrees", None)), ("eta**2 / 3", ("disagrees", "constant"))],
)
def test_the_error_of_the_optimum_gives_no_false_term(term, expected):
    """The third moment is exactly 2η³/(1 − (1 − η)³)."""
    rule = ll.UpdateRule(lambda x, m, eta, rng: (rng.exponential(size=x.shape) - 1 - x, m), [0.0])
    assert outcome(rule, ll.Expectation("x**3", term=term)) == expected


def loud(x, memory, eta, rng):
    """J = −1, h″ = 1 and C = 9/2, so b = 9/4. Its mean is far from linear in η."""
    return -x + np.tanh(x) ** 2 / 2 + 3 * rng.standard_normal(x.shape), memory


def coupled(x, memory, eta, rng):
    """Lyapunov's equation and b = −J⁻¹(½ ∇²h : C) give b = [0.55, −0.225]."""
    bends = np.stack([np.tanh(x[:, 1]) ** 2 / 2, np.sin(x[:, 0]) * np.sin(x[:, 1])], axis=1)
    return bends - x @ np.array([[2, -0.5], [1, 1]]) + [1, 2] * rng.standard_normal(x.shape), memory


def test_a_wrong_constant_under_a_large_second_term():
    rule = ll.UpdateRule(loud, x0=[0.0])
    assert outcome(rule, ll.Expectation(term="2 * eta")) == ("disagrees", "constant")


@pytest.mark.parametrize(
    ("direction", "jacobian", "bias"),
    [(loud, [[-1]], [2.25]), (coupled, [[-2, -1], [0.5, -1]], [0.55, -0.225])],
)
def test_the_errors_of_a_curved_rule_cover_the_exact_values(direction, jacobian, bias):
    limit = ll.rule_limit(ll.UpdateRule(direction, x0=np.zeros(len(bias))))
    assert (np.abs(limit.bias - bias) < 4 * limit.bias_error).all()
    assert limit.bias_error.max() < 0.03 * np.abs(bias).max()
    assert (np.abs(limit.jacobian - jacobian) < 4 * limit.jacobian_error + 1e-9).all()
    assert limit.jacobian_error.max() < 1e-3
    assert "exact" not in repr(limit)
